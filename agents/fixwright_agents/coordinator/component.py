"""The coordinator's one capability, and its collector."""

from fixwright.capabilities.agents import InvestigateCase
from fixwright.domain.case import Ending
from fixwright.domain.errors import Refusal
from fixwright.harness.loop import Harness
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.agent import coordinator
from fixwright_agents.coordinator.closing import close, ending_of
from fixwright_agents.coordinator.collector import collecting
from fixwright_agents.coordinator.known import known_ending

component = Component("coordinator")
component.background(collecting)


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def investigate_case(call: Call, ask: InvestigateCase) -> Ending:
    """See a case to its outcome. Admission queues this for each case that it opens."""
    if call.case.ending:
        return call.case.ending
    try:
        ending = _investigate(call)
    except Refusal as refusal:
        if refusal.problem.retryable and not call.node.settings.one_shot:
            raise
        ending = ending_of(call, refusal)
    close(call, ending)
    return ending


def _investigate(call: Call) -> Ending:
    # A resumed case may have published by now, and must not take its own work for a duplicate.
    if not call.store.journal.executions(call.case.id):
        call.note("opened", str(call.case.group))
        if ending := known_ending(call):
            return ending
    return ending_of(call, Harness(coordinator(call), call).run())
