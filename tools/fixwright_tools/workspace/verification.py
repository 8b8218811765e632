"""Puts a candidate through the gate, and signs the receipt.

The candidate may be an agent's, a change from outside, or a verified one on a base that has moved.
"""

import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from fixwright import gate, search
from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.source import MoveBase
from fixwright.capabilities.supplied import (
    JudgeChange,
    Judged,
    JudgeSubmission,
    Replacement,
    Submission,
)
from fixwright.capabilities.workspace import Carried
from fixwright.domain.case import Ending
from fixwright.domain.edits import Edit, apply_edits
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.gate import GateReport, Note, Verdict
from fixwright.domain.instants import instant
from fixwright.domain.proofs import Receipt
from fixwright.domain.record import digest
from fixwright.domain.text import counted, one_line
from fixwright.domain.tree import Tree, checked_path, patched, tree_id
from fixwright.gate.baselines import Baselines
from fixwright.gate.incomplete import judged_without
from fixwright.gate.notes import listed
from fixwright.gate.progress import Stage, Tracker
from fixwright.gate.scope import submodule_changes
from fixwright.git.command import MergeConflict, merge_entry
from fixwright.mesh.node import Call
from fixwright_tools.workspace.case_workspace import CaseWorkspace
from fixwright_tools.workspace.existing_fixes import FixCheck
from fixwright_tools.workspace.replaying import references


def receipt_for(
    workspace: CaseWorkspace,
    candidate: str,
    *,
    head: str | None = None,
    allow_test_changes: bool = False,
    cautions: Sequence[Note] = (),
) -> tuple[str, Receipt]:
    """The receipt and the name that it is stored under. A candidate is judged only once."""
    call, tree = workspace.call, workspace.tree(candidate)
    if earlier := call.proofs(Receipt).get(candidate):
        return candidate, earlier

    missing = workspace.missing_from(tree)
    report = gate.refused_unrun(workspace.base, tree, workspace.profile)
    if report is None:
        call.note("progress", f"{candidate}: running the tests")
        with (tracker := Tracker()).telling(
            lambda line: call.note("progress", f"{candidate}: {line}")
        ):
            report = _run_gate(workspace, tree, tracker, allow_test_changes)
    cautions = [*report.cautions, *submodule_changes(workspace.base, tree), *cautions]
    report = judged_without(missing, report.model_copy(update={"cautions": cautions}))
    receipt = Receipt(
        case=call.case.id,
        base=workspace.snapshot.commit,
        base_tree=tree_id(workspace.base),
        head=head,
        tree=tree_id(tree),
        candidate=candidate,
        root=workspace.profile.root,
        profile=workspace.profile.standard,
        at=instant(time.time()),
        report=workspace.public_report(report),
    )
    why = ", ".join([note.code for note in report.reasons] or report.fail_to_pass)
    call.note("gate", one_line(f"{candidate} is {report.verdict}: {why}"))

    # An inconclusive run is recorded under another name, so that it can be tried again.
    name = f"{candidate} at {receipt.at}" if report.verdict == "inconclusive" else candidate
    return name, call.attest(name, receipt)


def _run_gate(
    workspace: CaseWorkspace, tree: Tree, tracker: Tracker, allow_test_changes: bool
) -> GateReport:
    node = workspace.call.node
    with tracker.during(Stage("installing dependencies")):
        environment = workspace.environment
    return gate.verify(
        environment,
        workspace.base,
        tree,
        workspace.profile,
        workspace.replay_set,
        workspace.keep_log,
        allow_test_changes=allow_test_changes,
        named=workspace.named_tests,
        references=references(workspace),
        crash=workspace.crash_site,
        in_submodules=workspace.changed_in_submodules(tree),
        baselines=Baselines(node.settings.cache / "baselines", node.key.secret("baselines")),
        tracker=tracker,
        mutants_of=search.mutants_of,
        conceal=workspace.without_secrets,
    )


def judge_change(workspace: CaseWorkspace, ask: JudgeChange) -> Judged:
    workspace.call.records.snapshots.add("", ask.base)
    candidate = workspace.add_candidate(workspace.files_of(ask.head))
    message = f"These changed outside the root, and were not judged: {listed(ask.outside_root)}."
    judged = _judge(
        workspace,
        candidate,
        head=ask.head.commit,
        allow_test_changes=ask.allow_test_changes,
        cautions=[Note(code="outside_root", message=message)] if ask.outside_root else [],
    )
    _close(workspace, judged)
    return judged


def judge_submission(workspace: CaseWorkspace, ask: JudgeSubmission) -> Judged:
    """A verified submission stays open: it still awaits a review of its own."""
    if ask.unknown_fields:
        message = (
            f"A submission has no field {listed(ask.unknown_fields)}. It carries only its changes: "
            "checks and approval are the host's to give."
        )
        judged = _unjudged("rejected", Refusal("unknown_field", message))
    else:
        judged = _judge_replacements(workspace, ask.submission)
    if judged.verdict != "verified":
        _close(workspace, judged)
    return judged


def _judge_replacements(workspace: CaseWorkspace, submission: Submission) -> Judged:
    base = workspace.base  # a failure to read it must not reject the submission
    try:
        tree = workspace.as_added(_replaced(base, submission.changes))
    except Outage:
        raise
    except Refusal as refusal:
        return _unjudged("rejected", refusal)
    candidate = workspace.add_candidate(tree)
    title = submission.title or f"Apply the submitted repair {submission.task_key}"
    account = PullRequestText(
        title=title, cause=submission.explanation or "The submitter gave none."
    )
    workspace.call.records.accounts.add(candidate, account)
    return _judge(workspace, candidate)


def _replaced(base: Tree, changes: list[Replacement]) -> Tree:
    times = Counter(change.path for change in changes)
    for change in changes:
        try:
            old = base.get(checked_path(change.path))
        except ValueError as error:
            raise Refusal("leaves_tree", f"{error}. Name a file inside it.") from None
        if times[change.path] > 1:
            raise Refusal("edit_failed", f"{change.path} is replaced twice. Give each file once.")

        expected = change.expected_sha256 and change.expected_sha256.lower().removeprefix("sha256:")
        if expected != (digest(old.data) if old else None):
            now = f"has SHA-256 {digest(old.data)}" if old else "does not exist"
            message = f"{change.path} {now} at the base. Read it again, and submit under a new key."
            raise Refusal("stale_base", message)

    edits = [
        Edit(path=change.path, search="", replace=change.replacement)
        for change in changes
        if change.replacement is not None
    ]
    return apply_edits(base, edits, [path for path in times if path in base])


def _judge(workspace: CaseWorkspace, candidate: str, **options: Any) -> Judged:
    """Without a sandbox, a runner or its dependencies, the verdict is `inconclusive`."""
    try:
        name, receipt = receipt_for(workspace, candidate, **options)
    except Refusal as refusal:
        if workspace.call.node.settings.mode.waits_out(refusal.problem):
            raise
        return _unjudged("inconclusive", refusal)
    return Judged(verdict=receipt.report.verdict, reasons=receipt.report.reasons, receipt=name)


def _unjudged(verdict: Verdict, refusal: Refusal) -> Judged:
    return Judged(verdict=verdict, reasons=[Note(code=refusal.code, message=str(refusal))])


def _close(workspace: CaseWorkspace, judged: Judged) -> None:
    call = workspace.call
    reason = " ".join(note.message for note in judged.reasons)
    if judged.verdict == "verified":
        turned = call.proofs(Receipt)[judged.receipt or ""].report.fail_to_pass
        reason = f"{counted(len(turned), 'test')} went from red to green, and nothing broke."
    call.note("outcome", f"{judged.verdict}: {reason}")
    call.store.cases.close(call.case, Ending(outcome=judged.verdict, reason=reason))


def carry_over(call: Call, candidate: str) -> Carried:
    """Rebase a verified candidate onto the base branch as it is now, and verify it there."""
    receipt, _ = call.verified(candidate)
    base = call.ask(MoveBase(off=receipt.base)).base
    workspace = CaseWorkspace(call)
    patch = call.records.patch(candidate)
    old = workspace.at(receipt.base)
    call.note("carry", f"{candidate} from {receipt.base[:12]} to {base[:12]}")

    if _base_is_fixed(workspace, patched(old, patch), receipt.report, receipt.base):
        return Carried(gone=True, explanation=f"The base has moved to {base[:12]}, which is right.")
    moved = f"The base has moved to {base[:12]}, where"
    new = workspace.base
    try:
        merged = {p: merge_entry(p, old.get(p), patch[p], new.get(p)) for p in patch}
        tree = workspace.as_added(patched(new, merged))
    except MergeConflict as conflict:
        return Carried(explanation=f"{moved} the change conflicts with another in {conflict}.")
    except Outage:
        raise
    except Refusal as refusal:
        return Carried(explanation=f"{moved} {refusal}")

    carried = workspace.add_candidate(tree)
    report = receipt_for(workspace, carried)[1].report
    if report.verdict != "verified":
        reasons = " ".join(reason.message for reason in report.reasons)
        return Carried(explanation=f"{moved} the change is {report.verdict}. {reasons}")
    return Carried(candidate=carried)


def _base_is_fixed(workspace: CaseWorkspace, tree: Tree, report: GateReport, before: str) -> bool:
    """Replay decides if it can, because our own tests may depend on how we fixed it."""
    by_replay = report.replay is not None and any(each.is_fixed for each in report.replay.suspects)
    try:
        if by_replay and not (covered := FixCheck(workspace).of_base(before)).untold:
            return covered.covers
        return FixCheck.by_proof(workspace, tree, report).of_base(before).covers
    except Refusal as refusal:
        if refusal.code != "replay_failed":
            raise
        return False  # the gate will say what is wrong with the new base
