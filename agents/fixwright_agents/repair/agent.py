"""The repair agent: its brief, the checks on its result, and its policy when there is no model."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pydantic import Field

from fixwright.capabilities.agents import Dismissal, ProposeRepair
from fixwright.capabilities.contract import Ask
from fixwright.capabilities.evidence import GetRules
from fixwright.capabilities.source import (
    FindLeads,
    FindReferences,
    ListFiles,
    OutlineFile,
    ReadConventions,
    ReadFile,
    ReadHistory,
)
from fixwright.capabilities.workspace import (
    GetReviewBundle,
    ReadArtifact,
    ReplaySuspects,
    ReproduceComplaint,
    RunExperiment,
    SearchForRepair,
    StageCandidate,
    Verification,
    VerifyCandidate,
)
from fixwright.domain.plan import Step, StepResult
from fixwright.domain.proofs import Receipt, Review
from fixwright.domain.record import Record
from fixwright.harness.agent import Agent, History, refusal_of, step
from fixwright.harness.briefs import Evidence
from fixwright.harness.templates import render
from fixwright.mesh.node import Call

PROMPTS = "fixwright_agents.repair"

FIRST_PLANS = 2
_FOR_THE_REVIEWER = ("test_changed", "old_test_fails", "partial_suite", "few_repeats")
"""Cautions about what the owner allowed, or about the suite's size. No edit would answer them."""


class Repair(Record):
    candidate: str | None = Field(description="a verified one; null to give up")
    title: str
    explanation: str = Field(description="the cause, or what you tried")
    dismissed: Dismissal | None = None


def repairer(call: Call, ask: ProposeRepair) -> Agent[Repair]:
    evidence = Evidence(call)
    return Agent(
        instructions=render(PROMPTS, "instructions"),
        result=Repair,
        brief=lambda: _brief(call, ask, evidence),
        policy=lambda history: _policy(call, history),
        needs=[ReadFile, StageCandidate, VerifyCandidate],
        omits=_omitted(call),
        unlisted=lambda history: [*evidence.needless, *_not_yet_useful(call, history)],
        is_ordered=False,
        phases=None,
        objection=lambda repair: _objection(call, repair),
        settled=lambda history: _settled(call, history),
        fallback=lambda history: _last_verified(call, history),
    )


def _omitted(call: Call) -> list[type[Ask[Any]]]:
    use = call.records.replay_uses.latest()
    policy = call.case.policy
    has_no_rule = policy.is_one_defect or policy.is_unjudged
    if has_no_rule and not (use and use.suspects):
        return [GetRules, ReplaySuspects, SearchForRepair]
    return [GetRules, ReplaySuspects] if call.records.bug_report.get() else []


def _not_yet_useful(call: Call, history: History) -> Iterator[type[Ask[Any]]]:
    """A small repair needs few tools, and each one is paid for in every call."""
    verified, tried = history.latest(VerifyCandidate), history.latest(RunExperiment)
    if not ((verified and verified.logs) or (tried and "log" in tried.summary)):
        yield ReadArtifact
    is_nearly_done = verified is not None and _is_clean(verified)
    if is_nearly_done or len(history.phases) < FIRST_PLANS:
        yield from (ListFiles, OutlineFile, FindReferences, ReadHistory)
        if (bug_report := call.records.bug_report.get()) and not bug_report.tests:
            yield SearchForRepair


def _brief(call: Call, ask: ProposeRepair, evidence: Evidence) -> str:
    bug_report = call.records.bug_report.get()
    reproduced = call.ask(ReproduceComplaint()) if bug_report else None
    revising = call.records.rounds.latest()
    reviews = list(call.proofs(Review).values())
    if revising:  # reviews from before the pull request's own candidate have been answered
        reviews = reviews[[each.candidate for each in reviews].index(revising.candidate) :]
    reviews = [each for each in reviews if each.verdict != "approve"]

    said = [evidence.words, reproduced.output if reproduced else ask.problem]
    last = reviews[-1].candidate if reviews else None
    if revising:
        said += [each.text for each in revising.requests]
        last = last or revising.candidate
    leads = call.ask(FindLeads(text="\n".join(said)))
    crash = evidence.crash(with_source=True)
    frames = call.records.crash.excerpts if crash and call.records.crash else []
    at_hand = [*leads.likeliest, *(each.path for each in leads.sources + leads.tests)]
    at_hand += [each.path for each in frames]
    return render(
        PROMPTS,
        "brief",
        problem=ask.problem,
        evidence=evidence,
        crash=crash,
        profile=call.profile,
        replay=call.records.replay_uses.latest(),
        reproduced=reproduced,
        guides=call.ask(ReadConventions(paths=at_hand)),
        leads=leads,
        sources=[*([] if frames or last else leads.sources), *([] if last else leads.tests)],
        reviews=reviews,
        blind_tests=call.records.blind_tests.get(),
        revising=revising,
        last=last,
        last_diff=call.ask(GetReviewBundle(candidate=last, context=3)).diff if last else "",
    )


def _objection(call: Call, repair: Repair) -> str | None:
    if repair.candidate is None:
        has_run = call.records.experiments.all() or call.proofs(Receipt)
        if repair.dismissed == "not_reproduced" and not has_run:
            return "You have run nothing. Try what was reported, with run_experiment."
        return None
    why = refusal_of(partial(call.verified, repair.candidate))
    return why and f"{why} Name a candidate that verify_candidate has verified, or null."


def _settled(call: Call, history: History) -> Repair | None:
    """With no caution and no hole there is nothing to decide, so no call is spent on it.

    Holes are put to the repairer once: closing one may always open another.
    """
    verified = history.latest(VerifyCandidate)
    if verified is None or not _is_clean(verified):
        return None
    with_holes = sum(bool(each.value and each.value.get("holes")) for each in history.results)
    is_first_round = not call.proofs(Review)
    if verified.holes and with_holes == 1 and is_first_round:
        return None
    return _last_verified(call, history)


def _is_clean(verification: Verification) -> bool:
    codes = (each.code for each in verification.cautions)
    return verification.verdict == "verified" and all(each in _FOR_THE_REVIEWER for each in codes)


def _last_verified(call: Call, history: History) -> Repair | None:
    """One that a later candidate failed to improve is still worth a review."""
    each = (
        Verification(**r.value)
        for r in reversed(history.results)
        if _is_verification(r) and r.value
    )
    verified = next((one for one in each if one.verdict == "verified"), None)
    if verified is None or verified.candidate in call.proofs(Review):
        return None
    if (found := history.latest(SearchForRepair)) and found.candidate == verified.candidate:
        return Repair(candidate=found.candidate, title=found.title, explanation=found.cause)
    return Repair(candidate=verified.candidate, title="", explanation=_reasoning(history))


def _is_verification(result: StepResult) -> bool:
    return result.step.capability == VerifyCandidate.capability()


def _reasoning(history: History) -> str:
    """What the planner said each time that it had a change verified."""
    verify = VerifyCandidate.capability()
    plans = (plan for plan, _ in history.phases if any(s.capability == verify for s in plan.steps))
    return " ".join(dict.fromkeys(plan.reasoning for plan in plans)).strip()


def _policy(call: Call, history: History) -> Sequence[Step] | Repair:
    def give_up(explanation: str) -> Repair:
        return Repair(candidate=None, title="", explanation=explanation)

    if call.case.policy.is_flagged:
        return give_up("Only a model can repair what the OpenAPI file or a check has found.")
    if call.profile.replay is None and not call.records.bug_report.get():
        return give_up(
            "With no model, a repair needs the profile's `replay.app` or `replay.command`."
        )
    if history.problems:
        return give_up(history.problems[0].message)

    found = history.latest(SearchForRepair)
    if found is None:
        return [step("search", SearchForRepair())]
    if found.candidate is None:
        return give_up(f"The search proved no repair. {found.tried}")

    verification = history.latest(VerifyCandidate)
    if verification is None:
        return [step("verify", VerifyCandidate(candidate=found.candidate))]
    if verification.verdict != "verified":
        reasons = " ".join(reason.message for reason in verification.reasons)
        return give_up(f"The search's best edit is {verification.verdict}. {reasons} {found.tried}")
    return Repair(candidate=found.candidate, title=found.title, explanation=found.cause)
