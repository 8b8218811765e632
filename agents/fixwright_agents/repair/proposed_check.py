"""For a defect that only a model saw: the rule or check that would catch it with none."""

from dataclasses import replace

from pydantic import Field

from fixwright.capabilities.evidence import GetSuspects, TryCheck
from fixwright.capabilities.preflight import Role
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.record import Record
from fixwright.harness.agent import Agent, refusal_of
from fixwright.harness.loop import Harness
from fixwright.harness.templates import render
from fixwright.mesh.node import Call
from fixwright_agents.repair.agent import PROMPTS


class Addition(Record):
    yaml: str = Field(description="empty if no rule or check can catch it")


ROLE = Role("propose-check", render(PROMPTS, "check"), Addition, only=[])


def propose_check(call: Call, problem: str) -> None:
    """Once for a case. The repair stands without it, so a failure here is only noted."""
    if call.records.proposed_check.get():
        return

    def keep_if_sound(addition: Addition) -> None:
        if addition.yaml:
            call.records.proposed_check.set_once(call.ask(TryCheck(text=addition.yaml)))

    agent = Agent(
        instructions=ROLE.instructions,
        result=Addition,
        brief=lambda: render(
            PROMPTS, "check_brief", problem=problem, suspects=call.ask(GetSuspects())
        ),
        policy=lambda history: Addition(yaml=""),
        objection=lambda addition: refusal_of(lambda: keep_if_sound(addition)),
        role=ROLE.name,
        only=ROLE.only,
        is_ordered=False,
        phases=1,
    )
    try:
        Harness(agent, replace(call, id=f"{call.id}.check")).run()
    except Outage:
        raise
    except Refusal as refusal:
        call.note_once("error", f"No check is proposed: {refusal}")
