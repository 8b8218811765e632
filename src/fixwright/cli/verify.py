"""`fixwright verify`: the gate on any two commits. The repository is only read."""

import os
import re
import secrets
import shutil
import tempfile
import textwrap
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from fixwright.adapters.files import write_whole
from fixwright.adapters.git import Mirror, Repository, inside
from fixwright.adapters.profile_file import is_remote, load_profile
from fixwright.capabilities.source import Snapshot
from fixwright.capabilities.supplied import JudgeChange, Judged
from fixwright.cli.terminal import NO_SANDBOX, Status, Terminal, columns
from fixwright.domain.case import Case, Ending, Group
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.gate import GateReport
from fixwright.domain.profile import PROFILE_FILE, Profile
from fixwright.domain.proofs import Envelope, Receipt
from fixwright.domain.record import JsonObject
from fixwright.domain.text import one_line
from fixwright.domain.tree import pack, tree_id
from fixwright.mesh.component import load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.node import Node
from fixwright.mesh.telemetry import trace_id
from fixwright.mesh.tokens import Scope
from fixwright.settings import Settings

TESTS_SHOWN = 10

# The limits on a candidate's size are for agents. A person's change may be as large as it likes.
_ANY_SIZE = {"candidate_files": 100_000, "candidate_bytes": 2**31}
_STATUS = {"verified": Status.DONE, "rejected": Status.NEGATIVE}


@dataclass(frozen=True)
class Request:
    repository: str
    base: str
    head: str
    root: str | None
    suite: list[str]
    runner: str | None
    command: str | None
    allow_test_changes: bool


def run_verify(settings: Settings, terminal: Terminal, request: Request) -> None:
    if settings.sandbox == "none":
        terminal.warn(NO_SANDBOX)
    repository, prefix = _open(settings, request.repository)
    base, head = _commits(repository, request, terminal)

    with tempfile.TemporaryDirectory(prefix="fixwright-") as folder:
        profile = _profile(repository, base, request, prefix, Path(folder))
        for place in request.suite:
            path = inside(
                profile.root, place.partition("::")[0].removesuffix("...").removeprefix("./")
            )
            if not repository.has(head, path):
                raise BadInput(f"--suite: {request.head} has no {path}. Name it from the root.")

        apart = {"realm": secrets.token_hex(4), "profiles_dir": Path(folder)}
        with in_process(settings.model_copy(update=apart), [load_component("workspace")]) as node:
            ask = JudgeChange(
                base=_snapshot(node, repository, base, profile.root),
                head=_snapshot(node, repository, head, profile.root),
                allow_test_changes=request.allow_test_changes,
                outside_root=repository.changed_outside(base, head, profile.root),
            )
            terminal.say((f"Verifying {base[:12]}..{head[:12]}", "dim"))
            case_id, judged = _judge(node, profile, ask)
            envelope = node.store.dossier(case_id).get(
                Receipt.kind(), judged.receipt or "", Envelope
            )
            report = GateReport(verdict=judged.verdict, reasons=judged.reasons)
            report = node.trust.open(envelope, Receipt).report if envelope else report

    data = {"case_id": case_id, "base": base, "head": head, "root": profile.root, **report.plain()}
    status = _STATUS.get(report.verdict, Status.COULD_NOT_TELL)
    terminal.answer(data, _lines(report, case_id), status)


def _open(settings: Settings, place: str) -> tuple[Repository, str]:
    """The repository, and the folder within it that `place` names."""
    if not Path(place).exists() and is_remote(place):
        mirror = Mirror(settings.cache / "source", place)
        mirror.fetch()
        mirror.run("symbolic-ref", "HEAD", f"refs/heads/{mirror.default_branch()}")
        return mirror, ""
    try:
        return Repository.holding(Path(place))
    except Refusal as refusal:
        raise BadInput(f"{place} cannot be read as a git repository. {refusal}") from None


def _commits(repository: Repository, request: Request, terminal: Terminal) -> tuple[str, str]:
    def commit(flag: str, revision: str) -> str:
        if found := repository.commit_of(revision):
            return found
        raise BadInput(f"{flag}: {request.repository} has no commit {revision}.")

    base, head = commit("--base", request.base), commit("--head", request.head)
    # Against a base that has moved on, a branch would seem to undo everybody else's work.
    fork = repository.merge_base(base, head)
    if fork and fork not in (base, head):
        terminal.say(f"{request.base} has moved on; comparing from the merge base, {fork[:12]}.")
        return fork, head
    return base, head


def _profile(
    repository: Repository, base: str, request: Request, prefix: str, folder: Path
) -> Profile:
    """The base revision's profile if it has one, under the caller's flags; written to `folder`."""
    root = inside(prefix, (request.root or "").removeprefix("./")) or None
    name = Path(root or request.repository).resolve().name.removesuffix(".git")
    service = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:63] or "project"
    settings = _committed(repository, base, root, folder) or {"version": 1, "service": service}

    flags = {"select": request.suite, "runner": request.runner, "command": request.command}
    settings["tests"] = settings.get("tests", {}) | {k: v for k, v in flags.items() if v}
    settings["limits"] = _ANY_SIZE | settings.get("limits", {})
    settings["root"] = root or settings.get("root", ".")

    path = folder / f"{settings['service']}.yaml"
    write_whole(path, yaml.safe_dump(settings))
    try:
        return load_profile(path)
    except BadInput as error:
        raise BadInput(re.sub(rf"{re.escape(str(path))}:\d+: ", "", str(error))) from None


def _committed(repository: Repository, base: str, root: str | None, folder: Path) -> JsonObject:
    for path in dict.fromkeys([inside(root or "", PROFILE_FILE), PROFILE_FILE]):
        if (data := repository.read(base, path)) is None:
            continue
        copy = folder / "committed"
        copy.write_bytes(data)
        try:
            profile = load_profile(copy)
        except BadInput as error:
            raise BadInput(str(error).replace(str(copy), f"{base[:12]}:{path}")) from None
        if path != PROFILE_FILE or root in (None, profile.root):
            return profile.model_dump(mode="json", exclude_unset=True, exclude={"repository"})
    return {}


def _snapshot(node: Node, repository: Repository, commit: str, root: str) -> Snapshot:
    try:
        tree = repository.tree(repository.tree_id(commit, root))
    except Refusal as refusal:
        raise BadInput(str(refusal)) from None
    return Snapshot(commit=commit, tree=tree_id(tree), blob=node.store.blobs.put(pack(tree)))


def _judge(node: Node, profile: Profile, ask: JudgeChange) -> tuple[str, Judged]:
    case_id = secrets.token_hex(5)
    change = f"{ask.base.commit[:12]}..{ask.head.commit[:12]}"
    with node.telemetry.span("verify", case_id, parent={}):
        case = Case(
            id=case_id,
            origin="verify",
            group=Group(service=profile.service, operation=change, rules=[]),
            profile=profile.digest,
            planner="none",
            trace_id=trace_id() or "",
            opened_at=time.time(),
        )
        node.store.cases.open_supplied(case)
        try:
            return case_id, node.mesh.ask(ask, Scope(case=case_id), call_id=case_id)
        except Refusal as refusal:
            node.store.cases.close(case, Ending(outcome="failed", reason=str(refusal)))
            raise
        except (KeyboardInterrupt, SystemExit):
            node.store.cases.close(case, Ending(outcome="failed", reason="It was interrupted."))
            shutil.rmtree(node.settings.profiles)
            os._exit(130)  # Python would wait for the runs; the sandbox ends them with us


def _lines(report: GateReport, case_id: str) -> Iterator[str]:
    yield report.verdict
    for kind, notes in (("reason", report.reasons), ("caution", report.cautions)):
        for note in notes:
            yield textwrap.indent(f"{kind} {note.code}: {note.message}", "  ")

    if report.runs:
        rows = [
            (run.name, str(run.passed), str(run.failed), str(run.skipped), f"{run.seconds:.1f}")
            for run in report.runs
        ]
        yield from ["", *columns([("RUN", "PASSED", "FAILED", "SKIPPED", "SECONDS"), *rows])]
    if turned := report.fail_to_pass:
        yield "\nFrom red to green:"
        yield from (f"  {one_line(test)}" for test in turned[:TESTS_SHOWN])
        yield from [f"  and {len(turned) - TESTS_SHOWN} more"] if turned[TESTS_SHOWN:] else []
    if report.left_out:
        yield from ["\nLeft out:", *(f"  {sentence}" for sentence in report.left_out)]
    yield f"\nLogs and the signed receipt: fixwright evidence export {case_id} FOLDER"
