"""Assigns a case's outcome from signed proofs. A model's conclusion only explains their absence."""

from collections.abc import Collection
from typing import Annotated, Literal

from pydantic import WithJsonSchema

from fixwright.capabilities.assessment import RecordAssessment
from fixwright.capabilities.publication import LocateRemediation, ReconcilePublication
from fixwright.domain.case import Ending, Outcome, Unresolved
from fixwright.domain.errors import Refusal
from fixwright.domain.gate import Replayed
from fixwright.domain.proofs import Coverage
from fixwright.domain.record import Record
from fixwright.domain.redaction import redact
from fixwright.domain.spend import OVER_BUDGET
from fixwright.domain.text import counted
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.recheck import try_recheck

FORGE_FAULTS = {"no_drafts", "forge_refused", "push_refused", "branch_taken", "base_keeps_moving"}

# The owner has to fix these, so the case ends `needs_human` and not `failed`.
_SETUP_PROBLEMS = {
    "no_sandbox",
    "dependencies_failed",
    "replay_failed",
    "no_revision",
    "planner_changed",
    "no_runner",
    "base_cannot_run",
    "no_token",
    "service_failed",
    "private_value",
    "observations_gone",
    *FORGE_FAULTS,
}


class Conclusion(Record):
    # Only runs can prove the first three, so a planner is offered only the others.
    conclusion: Annotated[
        Literal["published", "duplicate", "not_reproduced", "no_defect", "needs_human"],
        WithJsonSchema({"type": "string", "enum": ["no_defect", "needs_human"]}),
    ]
    reason: str


def ending_of(call: Call, result: Conclusion | Refusal) -> Ending:
    ending = _published(call) or _covered(call)
    report = call.records.bug_report.get()
    if not ending and isinstance(result, Conclusion) and (report or call.case.policy.is_crash):
        ending = _dismissed(result, has_failing_tests=bool(report and report.tests))
    return ending or _unproved(result, sampled=call.case.policy.is_unjudged)


def _dismissed(result: Conclusion, *, has_failing_tests: bool) -> Ending | None:
    """A report or a crash may be no defect, so an agent may dismiss it, unless a test fails."""
    reason = redact(result.reason)
    if result.conclusion not in ("not_reproduced", "no_defect"):
        return None
    if has_failing_tests:
        preface = "A test fails, but the agent finds no defect. Check the test."
        return Ending(outcome="needs_human", reason=f"{preface} {reason}")
    if result.conclusion == "not_reproduced":
        return Ending(outcome="not_reproduced", reason=f"The repairer ran it: {reason}")
    return Ending(outcome="no_defect", reason=f"As a model judges it: {reason}")


def _unproved(result: Conclusion | Refusal, *, sampled: bool) -> Ending:
    if isinstance(result, Refusal):
        if result.code == OVER_BUDGET:
            return Ending(outcome="over_budget", reason=str(result), refusal=result.code)
        outcome: Unresolved = "needs_human" if result.code in _SETUP_PROBLEMS else "failed"
        return Ending(outcome=outcome, reason=str(result), refusal=result.code)

    reason = redact(result.reason)
    if result.conclusion == "no_defect" and sampled:
        return Ending(outcome="no_defect", reason=f"As a model reads the contract: {reason}")
    preface = {
        "no_defect": "A rule is broken, but the agent finds no defect. Check the rule. ",
        "published": "The agent claimed a pull request, but none was published. ",
        "duplicate": "The agent claimed a duplicate, but no run proved it. ",
    }
    return Ending(outcome="needs_human", reason=preface.get(result.conclusion, "") + reason)


def _published(call: Call) -> Ending | None:
    done = call.ask(ReconcilePublication())
    if done.pull_request is None or done.candidate is None:
        return None
    report = call.verified(done.candidate)[0].report
    tests = counted(len(report.fail_to_pass), "test")
    return Ending(
        outcome="draft_pr_opened",
        reason=f"Verified and reviewed: {tests} went from red to green.",
        pull_request=done.pull_request,
        settles=_fixed_part(report.replay.suspects if report.replay else []),
    )


def _covered(call: Call) -> Ending | None:
    for proof in reversed(call.proofs(Coverage).values()):
        if proof.pull_request is not None and proof.covers:
            run = "replayed observations are" if proof.fixed else "reproducing tests are"
            how = f"The {run} wrong before it and right after."
            if ending := linked(call, proof.pull_request, how):
                return ending
    return None


def linked(call: Call, number: int, how: str) -> Ending | None:
    """The ending of a case that an earlier pull request answers; `how` says what showed that.

    None if it was a person's, and is no longer open.
    """
    try:
        at = call.ask(LocateRemediation(number=number))
    except Refusal as refusal:
        if refusal.code != "not_found":
            raise
        return None
    outcome: Outcome = "existing_remediation"
    reason = f"Pull request {number} already fixes this. {how}"
    if at.state == "closed":
        outcome = "declined"
        reason = f"A person closed pull request {number}. {how} Retry this case for a new one."
    author = at.case or None
    return Ending(outcome=outcome, reason=reason, pull_request=at.pull_request, linked_case=author)


def _fixed_part(suspects: list[Replayed]) -> list[str] | None:
    """The observations that now pass, if some others still fail."""
    if any(suspect.after for suspect in suspects):
        return [suspect.id for suspect in suspects if not suspect.after]
    return None


def close(call: Call, ending: Ending) -> None:
    """The assessment goes first: admission reads it as soon as the case has ended."""
    case = call.case
    recheck = try_recheck(call, ending)
    ending = recheck.ending if recheck else ending
    facts = [case.subject, ending.reason]
    call.ask(RecordAssessment(decision=ending.outcome, facts=facts))
    call.store.journal.abandon(case.id, Refusal("case_closed", ending.reason).problem)
    call.note_once("outcome", f"{ending.outcome}: {ending.reason}")

    if recheck:
        call.store.rechecks.mark(case.id, recheck.through)
    if recheck and recheck.through:
        call.store.cases.close(case, ending, release=recheck.released)
    else:
        _close_unchecked(call, ending)
    call.store.schedule.wake(case.service)


def _close_unchecked(call: Call, ending: Ending) -> None:
    case = call.case
    # Nothing was proved about observations outside the sample, so some go on to another case.
    sample = call.records.sample.get()
    keep_only, keep_through = ending.settles, None
    if sample and keep_only is None and case.policy.is_unjudged:
        keep_only = sample.suspects
    elif sample and ending.outcome == "draft_pr_opened" and not case.policy.is_one_defect:
        keep_through = sample.through
    call.store.cases.close(case, ending, keep_only=keep_only, keep_through=keep_through)


def advance(call: Call, ending: Ending, releasing: Collection[str] = ()) -> None:
    """A later ending, as when a pull request is merged."""
    case = call.case
    if case.ending and case.ending.outcome != ending.outcome:
        call.ask(RecordAssessment(decision=ending.outcome, facts=[case.subject, ending.reason]))
        call.note_once("outcome", f"{ending.outcome}: {ending.reason}")
    call.store.cases.advance(case, ending, releasing)
