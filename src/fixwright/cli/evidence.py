"""`fixwright evidence export` and `check`. Neither needs a service, and `check` needs no home."""

import os
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from fixwright.adapters.installation import scrubber_for
from fixwright.adapters.signing import SigningKey
from fixwright.bundle.check import Checked, check_bundle
from fixwright.bundle.keys import read_key
from fixwright.bundle.manifest import PAGE
from fixwright.bundle.statements import KINDS
from fixwright.capabilities.contract import OPERATOR
from fixwright.cli.terminal import Status, Terminal
from fixwright.domain.errors import Refusal
from fixwright.domain.record import JsonObject
from fixwright.domain.redaction import MARK
from fixwright.domain.scrubbing import Scrubber
from fixwright.domain.text import counted
from fixwright.settings import Settings

_SECRET_VARIABLE = re.compile(r"(?:TOKEN|SECRET|PASSWORD|_KEY)$")
SHORTEST_SECRET = 12


def run_export(settings: Settings, terminal: Terminal, prefix: str, folder: Path) -> None:
    # Checking has no use for the database, which is slow to import.
    from fixwright.bundle.contents import contents
    from fixwright.bundle.export import assemble, require_free, write_bundle
    from fixwright.cli.cases import summary
    from fixwright.mesh.trust import Trust, enrol, key_file
    from fixwright.store.store import Store

    require_free(folder)
    store = Store.open(settings.database)
    with closing(store.database):
        case = summary(store, store.cases.find(prefix))
        originals = contents(store, case, settings.home / "traces")

    if not key_file(settings, OPERATOR).exists():
        enrol(settings, OPERATOR)
    key, trust, keys = SigningKey.load(key_file(settings, OPERATOR)), Trust(settings.config), {}
    for kind in KINDS:
        with suppress(Refusal):  # it never ran here
            keys[kind.signer] = trust.identity(kind.signer).public_key
    write_bundle(assemble(case["id"], originals, _scrubber(settings, case), key, keys), folder)

    checked = check_bundle(folder)
    lines = [
        f"Exported case {case['id']} to {folder}. Read {folder / PAGE}.",
        f"Signed by {checked.fingerprint}; whoever checks it passes that as --key.",
        *_findings(checked),
    ]
    terminal.answer(checked.plain() | {"folder": str(folder)}, lines, _status(checked))


def _scrubber(settings: Settings, case: JsonObject) -> Scrubber:
    """The profile that named the service's token may be gone, so any variable like one counts."""
    known = {
        value: MARK
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name) and len(value) >= SHORTEST_SECRET
    }
    repository = (case["pull_request"] or {}).get("repository", "")
    if repository.startswith("/"):
        known[repository] = "[repository]"
    return scrubber_for(settings).knowing(known)


def run_check(terminal: Terminal, folder: Path, key: str | None) -> None:
    checked = check_bundle(folder, None if key is None else read_key(key))
    terminal.answer(checked.plain(), _told(checked), _status(checked))


def _told(checked: Checked) -> Iterator[str]:
    if checked.ok:
        held = f"{counted(checked.files, 'file')}, {counted(checked.proofs, 'signed proof')}"
        yield f"The bundle of case {checked.case} is intact: {held}."
    else:
        yield f"The bundle fails, with {counted(len(checked.problems), 'problem')}."
    yield from _findings(checked)

    if checked.key_matched:
        yield f"Signed by {checked.fingerprint}, the key that you required."
    elif checked.fingerprint and checked.key_matched is None:
        yield f"Signed by {checked.fingerprint}."
        yield "Without --key this proves only integrity: anyone can sign a bundle with a new key."


def _findings(checked: Checked) -> list[str]:
    return [f"  {finding}" for finding in (*checked.problems, *checked.notes)]


def _status(checked: Checked) -> Status:
    return Status.DONE if checked.ok else Status.NEGATIVE
