"""The repairer as an agent: what it is told, and what it does when there is no model."""

from collections.abc import Sequence

from pydantic import Field

from fixwright.capabilities.agents import ProposeRepair
from fixwright.capabilities.evidence import GetSuspects
from fixwright.capabilities.source import ListFiles, ReadContract, ReadFile
from fixwright.capabilities.workspace import SearchForRepair, StageCandidate, VerifyCandidate
from fixwright.domain.errors import Refusal
from fixwright.domain.plan import Step
from fixwright.domain.proofs import Review
from fixwright.domain.record import Record
from fixwright.harness.agent import Agent, History, step
from fixwright.harness.templates import render
from fixwright.mesh.node import Call

PROMPTS = "fixwright_agents.repair"


class Repair(Record):
    candidate: str | None = Field(description="a verified one; null to give up")
    title: str = Field(description="for the pull request")
    explanation: str = Field(description="the cause and the fix, or else what you tried")


def repairer(call: Call, ask: ProposeRepair) -> Agent[Repair]:
    def brief() -> str:
        return render(
            PROMPTS,
            "brief",
            problem=ask.problem,
            profile=call.profile,
            wrong=[each for each in call.ask(GetSuspects()).sample if each.breaches],
            contract=call.ask(ReadContract()),
            files=call.ask(ListFiles()),
            reviews=call.proofs(Review).values(),
        )

    def objection(repair: Repair) -> str | None:
        try:
            if repair.candidate is not None:
                call.verified(repair.candidate)
        except Refusal as refusal:
            if refusal.problem.retryable:
                raise
            return f"{refusal} Name a candidate that verify_candidate has verified, or null."
        return None

    return Agent(
        instructions=render(PROMPTS, "instructions"),
        result=Repair,
        brief=brief,
        policy=lambda history: _policy(call, history),
        needs=[ReadFile, StageCandidate, VerifyCandidate],
        objection=objection,
    )


def _policy(call: Call, history: History) -> Sequence[Step] | Repair:
    def give_up(explanation: str) -> Repair:
        return Repair(candidate=None, title="", explanation=explanation)

    if call.profile.replay is None:
        return give_up("With no model, a repair needs the profile's `replay.command`.")
    if history.problems:
        return give_up(history.problems[0].message)

    found = history.latest(SearchForRepair)
    if found is None:
        return [step("search", SearchForRepair())]
    if found.candidate is None:
        return give_up(f"The search found no repair. {found.tried}")

    verification = history.latest(VerifyCandidate)
    if verification is None:
        return [step("verify", VerifyCandidate(candidate=found.candidate))]
    if verification.verdict != "verified":
        reasons = " ".join(reason.message for reason in verification.reasons)
        return give_up(f"The search's best edit is {verification.verdict}. {reasons} {found.tried}")
    return Repair(candidate=found.candidate, title=found.title, explanation=found.cause)
