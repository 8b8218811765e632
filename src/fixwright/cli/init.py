"""`fixwright init`: a first profile, with what the repository shows and comments for the rest."""

import json
import re
from pathlib import Path

from fixwright.adapters.files import write_whole
from fixwright.adapters.git import git
from fixwright.adapters.profile_file import load_profile
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import PROFILE_FILE

_DRAFT = """\
# How fixwright maintains this service. `fixwright preflight` checks it.
version: 1
service: {service}
root: {root}

# What the service promises, in prose. Agents read it from the repository, so commit it.
contract: {{path: {contract}}}

# evidence:
#   token_env: SERVICE_EVIDENCE_TOKEN
#   feed: http://127.0.0.1:8080/observations
#   record: http://127.0.0.1:8080/records/{{record_id}}
#   release: http://127.0.0.1:8080/release
#   private: [request.email]

# Checks on each observation, in CEL. Try them with `fixwright triage FILE`.
# rules:
#   - name: total-is-price-times-quantity
#     when: operation == "checkout"
#     expect: {{result.total: result.price * request.quantity}}

# Reads observations on standard input and writes {{"id", "result"}} for each, as JSON Lines.
# replay: {{command: python checks/replay.py}}

tests: {{runner: pytest}}
changes: {{allow: {allow}}}
budget: {{tokens_per_case: 200000, usd_per_case: 1.00, usd_per_day: 10, cases_per_hour: 6}}
"""
_CONTRACTS = ("contract", "spec", "specification", "api", "readme")
_NOT_THE_SERVICE = {"docs", "doc", "examples", "scripts", "checks", "setup.py", "conftest.py"}
_GENERATED = {"venv", "env", "build", "dist", "node_modules"}


def run_init(terminal: Terminal, folder: Path, force: bool) -> None:
    asked = "rev-parse", "--is-inside-work-tree"
    if not folder.is_dir() or git(folder, *asked, allow=(0, 128)).strip() != b"true":
        raise BadInput(f"{folder.absolute()} is not a folder of a git repository.")
    path = folder / PROFILE_FILE
    if path.exists() and not force:
        raise BadInput(f"{path} already exists. Pass --force to replace it.")

    listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    files = listed.decode(errors="replace").split("\0")[:-1]
    root = git(folder, "rev-parse", "--show-prefix").decode().strip().rstrip("/") or "."
    service = re.sub(r"[^a-z0-9]+", "-", folder.resolve().name.lower()).strip("-")[:63] or "service"
    values = {
        "service": service,
        "root": root,
        "contract": _contract(files),
        "allow": _allow(files),
    }
    quoted = {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}
    write_whole(path, _DRAFT.format(**quoted))

    lines = [
        f"Wrote {path}. Fill in `evidence`, `rules` and `replay`, then run `fixwright preflight`."
    ]
    profile = load_profile(path).model_dump(mode="json", exclude_unset=True)
    terminal.answer({"path": str(path), "profile": profile}, lines)


def _contract(files: list[str]) -> str:
    for stem in _CONTRACTS:
        for path in sorted(files, key=len):
            if re.fullmatch(rf"(docs?/)?{stem}\.(md|rst|txt)", path, re.IGNORECASE):
                return path
    return "CONTRACT.md"


def _allow(files: list[str]) -> list[str]:
    """The folders that hold Python, and somewhere for a regression test."""
    tops = {path.partition("/")[0] for path in files if path.endswith(".py")}
    tops -= _NOT_THE_SERVICE | _GENERATED
    patterns = {"/*.py" if top.endswith(".py") else f"{top}/**" for top in tops if top[0] != "."}
    if not patterns:
        return ["**"]
    return sorted(patterns if "test/**" in patterns else patterns | {"tests/**"})
