"""`fixwright verify`: the gate on any two commits. The repository is only read."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from fixwright.admin.events import EventFollower
from fixwright.capabilities.source import Snapshot
from fixwright.capabilities.supplied import JudgeChange
from fixwright.domain.case import Ending
from fixwright.domain.errors import BadInput, Outage, Refusal
from fixwright.domain.gate import GateReport, Note
from fixwright.domain.profile import Profile
from fixwright.domain.progress import NO_SANDBOX, Progress
from fixwright.domain.proofs import Receipt
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.service_view import ReadScope, ServiceView
from fixwright.domain.trigger import ChangeTrigger
from fixwright.forges import mirror_of
from fixwright.git.snapshots import snapshot_of
from fixwright.mesh.node import Node
from fixwright.mesh.tokens import Scope
from fixwright.one_shot.project import (
    DEEPEN,
    Project,
    Request,
    Restriction,
    own_case,
    own_components,
)
from fixwright.settings import Settings

# The limits on a candidate's size are for agents. A person's change may be as large as it likes.
_ANY_SIZE = {"candidate_files": 100_000, "candidate_bytes": 2**31}


@dataclass(frozen=True, kw_only=True)
class VerifyRequest(Request):
    head: str


class Verification(Record):
    case_id: str
    base: str
    head: str
    root: str
    report: GateReport

    def flattened(self) -> JsonObject:
        return self.model_dump(exclude={"report"}) | self.report.plain()


def run_verify(settings: Settings, progress: Progress, request: VerifyRequest) -> Verification:
    if settings.sandbox == "none":
        progress.warn(NO_SANDBOX)
    project = Project.at(settings, request.repository, request.root)
    base, head, unknown = _commits(project, request, progress)
    tests = {"select": request.suite or None, "runner": request.runner, "command": request.command}

    with tempfile.TemporaryDirectory(prefix="fixwright-") as folder:
        profile = project.profile(base, Path(folder), {"limits": _ANY_SIZE}, {"tests": tests})
        reach = ReadScope.of(project.remote, profile)
        if request.permission:
            request.permission.require(reach)
        project.require_suite(request.head, profile.root, request.suite)
        if work := project.uncommitted(head, profile.root):
            progress.warn(f"Commit {head[:12]} is judged, without {work}.")

        with own_components(settings, Path(folder), ["workspace"]) as node:
            trigger = ChangeTrigger(service=profile.service, commits=f"{base[:12]}..{head[:12]}")
            if unknown:
                with own_case(node, profile, trigger, reach) as case:
                    ending = Ending(outcome="inconclusive", reason=unknown.message)
                    node.store.cases.close(case, ending)
                case_id, report = case.id, GateReport(verdict="inconclusive", reasons=[unknown])
            else:
                outside = project.repository.changed_outside(base, head, profile.root)
                ask = JudgeChange(
                    base=_snapshot(node, project, base, base, profile),
                    head=_snapshot(node, project, head, base, profile),
                    allow_test_changes=request.allow_test_changes,
                    outside_root=_visible_paths(outside, project, request.permission),
                )
                progress.say((f"Verifying {trigger.commits}", "dim"))
                case_id, report = _judge(node, profile, trigger, reach, ask, progress)

    return Verification(case_id=case_id, base=base, head=head, root=profile.root, report=report)


def _commits(
    project: Project, request: VerifyRequest, progress: Progress
) -> tuple[str, str, Note | None]:
    """The commits to compare, and why the change between them is not known, if it is not."""
    base, head = project.commit("--base", request.base), project.commit("--head", request.head)
    # Against a base that has moved on, a branch would seem to undo everybody else's work.
    fork = project.repository.fork_point(base, head)
    if fork is None and project.repository.is_shallow:
        message = (
            f"{project.place} is a shallow clone, and lacks the history that shows where "
            f"{request.head} left {request.base}. To get their merge base, {DEEPEN}."
        )
        return base, head, Note(code="missing_history", message=message)
    if fork and fork not in (base, head):
        progress.say(f"{request.base} has moved on; comparing from the merge base, {fork[:12]}.")
        return fork, head, None
    return base, head, None


def _visible_paths(paths: list[str], project: Project, permission: Restriction | None) -> list[str]:
    shown = [path for path in paths if not permission or permission.covers(project.remote, path)]
    return shown if shown == paths else [*shown, "files beyond what `--allow` names"]


def _snapshot(node: Node, project: Project, commit: str, base: str, profile: Profile) -> Snapshot:
    view, keep = ServiceView.of(profile), node.store.blobs.put
    cache = node.settings.cache / "source"
    try:
        return snapshot_of(
            project.repository, commit, view, keep, base=base, cache=cache, mirror_of=mirror_of
        )
    except Outage:
        raise
    except Refusal as refusal:
        raise BadInput(str(refusal)) from None


def _judge(
    node: Node,
    profile: Profile,
    trigger: ChangeTrigger,
    reach: ReadScope,
    ask: JudgeChange,
    progress: Progress,
) -> tuple[str, GateReport]:
    with (
        own_case(node, profile, trigger, reach) as case,
        EventFollower(node.store, progress, case.id, "progress").live(),
    ):
        judged = node.mesh.ask(ask, Scope(case=case.id), call_id=case.id)
    if envelope := node.store.records(case.id).proofs(Receipt).get(judged.receipt or ""):
        return case.id, node.trust.open(envelope, Receipt).report
    return case.id, GateReport(verdict=judged.verdict, reasons=judged.reasons)
