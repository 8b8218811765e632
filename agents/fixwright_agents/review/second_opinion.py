"""Tests that the reviewer writes before it has seen any fix. Code runs them on both sides."""

from dataclasses import replace

from pydantic import Field

from fixwright.capabilities.preflight import Role
from fixwright.capabilities.source import (
    FindLeads,
    ReadContract,
    ReadDefinition,
    ReadFile,
    SearchCode,
)
from fixwright.capabilities.workspace import BlindTests, RunBlindTests, RunExperiment
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.proofs import Review, SecondOpinion
from fixwright.domain.record import Record
from fixwright.harness.agent import Agent, refusal_of
from fixwright.harness.briefs import Evidence
from fixwright.harness.loop import AGENT_FAILED, Harness
from fixwright.harness.planners.planner import MODEL_FAILED
from fixwright.harness.templates import render
from fixwright.mesh.node import Call

PROMPTS = "fixwright_agents.review"
PHASES = 4


class TestFile(Record):
    path: str = Field(description="a new file; empty if nothing can be tested")
    content: str = Field(description="or else why not")


ROLE = Role(
    "blind-tests",
    render(PROMPTS, "blind"),
    TestFile,
    only=[ReadFile, ReadDefinition, SearchCode, RunExperiment, ReadContract],
)


def second_opinion(call: Call, candidate: str) -> SecondOpinion | None:
    """The tests are written once for a case, so a later candidate cannot have shaped them."""
    evidence = Evidence(call)
    has_grounds = evidence.report or evidence.wrong or call.case.policy.is_crash
    if call.case.planner == "offline" or not has_grounds:
        return None
    try:
        tests = call.records.blind_tests.get_or_create(lambda: _written(call, evidence))
    except Refusal as refusal:
        if isinstance(refusal, Outage) or refusal.code not in (AGENT_FAILED, MODEL_FAILED):
            raise
        call.note("error", f"No second opinion: {refusal}")  # a provider's words are not published
        return SecondOpinion(left_out="The model gave no tests that run.")
    if not tests.path:
        return SecondOpinion(left_out=tests.content or "The model wrote no test.")

    result = call.ask(RunBlindTests(tests=tests, candidate=candidate))
    earlier = (each for each in call.proofs(Review).values() if each.verdict != "approve")
    was_shown = any(each.second_opinion and each.second_opinion.disagreements for each in earlier)
    return result.model_copy(update={"was_shown": was_shown})


def _written(call: Call, evidence: Evidence) -> BlindTests:
    def brief() -> str:
        leads = call.ask(FindLeads(text=evidence.words))
        return render(PROMPTS, "blind_brief", evidence=evidence, leads=leads, profile=call.profile)

    def objection(file: TestFile) -> str | None:
        trial = RunBlindTests(tests=BlindTests(**file.plain()))
        return refusal_of(lambda: call.ask(trial)) if file.path else None

    agent = Agent(
        instructions=ROLE.instructions,
        result=TestFile,
        brief=brief,
        policy=lambda history: TestFile(path="", content="No model was asked."),
        objection=objection,
        role=ROLE.name,
        only=ROLE.only,
        unlisted=lambda history: evidence.needless,
        withheld=["candidate", "beside_base"],
        is_ordered=False,
        phases=PHASES,
    )
    return BlindTests(**Harness(agent, replace(call, id=f"{call.id}.blind")).run().plain())
