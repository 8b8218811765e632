"""The coordinator as an agent: its prompts, and the fixed policy that it follows with no model."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from fixwright.capabilities.agents import ProposeRepair, ReviewCandidate
from fixwright.capabilities.assessment import FindAssessments
from fixwright.capabilities.contract import Ask
from fixwright.capabilities.evidence import GetRelease, GetRules, GetStoredRecord
from fixwright.capabilities.publication import (
    ListRemediations,
    PublishDraft,
    ReadRemediation,
    Remediation,
)
from fixwright.capabilities.workspace import CheckRemediation, ReproduceComplaint
from fixwright.domain.follow_up import BASE_MOVED, HELD
from fixwright.domain.plan import Step
from fixwright.harness.agent import Agent, History, step
from fixwright.harness.briefs import Evidence
from fixwright.harness.templates import render
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.closing import FORGE_FAULTS, Conclusion
from fixwright_agents.coordinator.precheck import not_fixing

PROMPTS = "fixwright_agents.coordinator"

# No other plan could get past these refusals of publication. Plain code or the owner handles them.
_NOT_FOR_A_PLANNER = {BASE_MOVED, HELD, "private_value", *FORGE_FAULTS}


def coordinator(call: Call) -> Agent[Conclusion]:
    report, evidence = call.records.bug_report.get(), Evidence(call)
    is_crash = call.case.policy.is_crash

    @cache
    def requests() -> list[Remediation]:
        ask = ListRemediations() if report or is_crash else ListRemediations(state="all")
        return call.ask(ask).pull_requests

    def brief() -> str:
        told = {"evidence": evidence, "requests": requests()}
        if is_crash:
            return render(PROMPTS, "crash", **told, **_replay_context(call))
        if report:
            reproduced = call.ask(ReproduceComplaint())
            return render(PROMPTS, "complaint", **told, reproduced=reproduced)
        return render(PROMPTS, "brief", **told, **_replay_context(call))

    def unlisted(history: History) -> list[type[Ask[Any]]]:
        needless = evidence.needless
        if call.case.policy.is_unjudged and not history.phases:  # most samples end at once
            needless += [GetRelease, GetRules, FindAssessments, ListRemediations]
            needless += [ReviewCandidate, PublishDraft]
            needless += [] if call.profile.evidence.record else [GetStoredRecord]
        if history.problems or requests():
            return needless
        return [*needless, CheckRemediation, ListRemediations, ReadRemediation]

    return Agent(
        instructions=render(
            PROMPTS,
            "instructions",
            complaint=report,
            crash=is_crash,
            rounds=call.profile.limits.rounds,
        ),
        result=Conclusion,
        brief=brief,
        policy=lambda history: _policy(call, history),
        needs=[ProposeRepair, ReviewCandidate, PublishDraft],
        omits=[GetRelease, GetRules, GetStoredRecord, FindAssessments] if report else [],
        unlisted=unlisted,
        objection=_objection,
        settled=_settled,
    )


def _replay_context(call: Call) -> dict[str, object]:
    return {
        "case": call.case,
        "replay": call.records.replay_uses.latest(),
        "not_fixing": not_fixing(call),
    }


def _settled(history: History) -> Conclusion | None:
    if published := history.latest(PublishDraft):
        return Conclusion(conclusion="published", reason=f"Pull request {published.number}.")
    if (covered := history.latest(CheckRemediation)) and covered.covers:
        return Conclusion(conclusion="duplicate", reason="An existing pull request fixes it.")
    if duplicate := next((each for each in history.problems if each.code == "duplicate"), None):
        return Conclusion(conclusion="duplicate", reason=duplicate.message)
    if stop := next((each for each in history.problems if each.code in _NOT_FOR_A_PLANNER), None):
        return Conclusion(conclusion="needs_human", reason=stop.message)
    if (proposal := history.latest(ProposeRepair)) and proposal.dismissed:
        return Conclusion(conclusion=proposal.dismissed, reason=proposal.explanation)
    return None


def _objection(claim: Conclusion) -> str | None:
    """Rejects an unproved claim. With a proof, `_settled` would already have ended the run."""
    if claim.conclusion == "published":
        return "Nothing is published: no publish_draft step has succeeded."
    if claim.conclusion == "duplicate":
        return "No duplicate is proved: no check_remediation step has said that it covers the case."
    if claim.conclusion == "not_reproduced":
        return "Nothing shows that: only the repairer can try to reproduce it."
    return None


def _policy(call: Call, history: History) -> Sequence[Step] | Conclusion:
    def give_up(reason: str) -> Conclusion:
        return Conclusion(conclusion="needs_human", reason=reason)

    if call.case.policy.is_unjudged:
        return give_up("No rule is broken, and only a model can judge by the prose contract.")
    if history.problems:
        return give_up(history.problems[0].message)

    proposal = history.latest(ProposeRepair)
    if proposal is None:
        return [step("repair", ProposeRepair(problem=call.case.subject))]
    if proposal.candidate is None:
        return give_up(proposal.explanation)

    review = history.latest(ReviewCandidate)
    if review is None:
        return [step("review", ReviewCandidate(candidate=proposal.candidate))]
    if review.verdict != "approve":
        return give_up(review.summary)
    return [step("publish", PublishDraft(candidate=review.candidate))]
