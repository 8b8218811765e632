"""The incident agent's capabilities, and its admission of alerts."""

from fixwright.capabilities.incident import (
    CheckRecovery,
    InvestigateCode,
    InvestigateDeployments,
    InvestigateIncident,
    InvestigatePerformance,
    Measured,
    Mechanisms,
    Timing,
)
from fixwright.domain.case import Ending
from fixwright.domain.errors import Held, Outage, Refusal
from fixwright.domain.incident import Figures, IncidentFinding, Recovery
from fixwright.domain.record import Record
from fixwright.domain.redaction import redact
from fixwright.harness.loop import Harness
from fixwright.harness.model_client import write_prose
from fixwright.harness.steps import held_for
from fixwright.harness.templates import render
from fixwright.incidents import incident_settings
from fixwright.incidents.figures import numbers_in, objection_to
from fixwright.mesh.cases import with_own_planner
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright.store.approvals import standings, waiting
from fixwright_agents.incident import agent
from fixwright_agents.incident.admission import admitting
from fixwright_agents.incident.closing import await_recovery, close, last_sent

component = Component("incident", agents=lambda profile: agent.roles() if profile.incidents else [])
component.background(admitting)

ITSELF = ["incident"]


class Report(Record):
    text: str


@component.capability(effect="write", roles=ITSELF, planned=False, job=True)
def investigate_incident(call: Call, ask: InvestigateIncident) -> Ending:
    """See an incident to its outcome. Admission queues this for each case that it opens."""
    call = with_own_planner(call)
    if (ending := call.case.ending) and ending.outcome != "awaiting_approval":
        return ending
    if ending and (action := waiting(call.records)):
        raise held_for(action)
    call.store.cases.resume(call.case)
    if not call.store.journal.executions(call.case.id):
        call.note_once("opened", call.case.subject)

    try:
        return close(call, _investigate(call))
    except Held as held:
        call.store.cases.close(call.case, Ending(outcome="awaiting_approval", reason=str(held)))
        raise
    except Refusal as refusal:
        if call.node.settings.mode.waits_out(refusal.problem):
            raise
        return close(call, refusal)


@component.capability(effect="read", roles=ITSELF, job=True)
def investigate_performance(call: Call, ask: InvestigatePerformance) -> Measured:
    """Have an investigator find, from the raw samples, when the signals changed and by how much."""
    said = Harness(agent.performance(call), call).run()
    figures = call.proofs(Figures)[said.run].values
    return Measured(summary=said.summary, run=said.run, figures=figures)


@component.capability(effect="read", roles=ITSELF, job=True)
def investigate_deployments(call: Call, ask: InvestigateDeployments) -> Timing:
    """Have an investigator say which deployments fit the alert, on timing alone."""
    return Harness(agent.deployments(call), call).run()


@component.capability(effect="read", roles=ITSELF, job=True)
def investigate_code(call: Call, ask: InvestigateCode) -> Mechanisms:
    """Have an investigator read the recent diffs, and say how each could do harm."""
    return Harness(agent.code(call), call).run()


@component.capability(effect="read", roles=ITSELF, job=True)
def check_recovery(call: Call, ask: CheckRecovery) -> Recovery:
    """After a destructive step: wait until the signals have recovered, or their time is up."""
    return await_recovery(call)


def _investigate(call: Call) -> IncidentFinding:
    try:
        harness = Harness(agent.root(call, incident_settings(call.profile)), call)
        finding = harness.run()
    except Outage:
        raise
    except Refusal:
        _check_what_was_done(call)
        raise
    recovery = _check_what_was_done(call)

    facts = {"finding": finding, "actions": standings(call.records), "recovery": recovery}
    request = render(agent.PROMPTS, "report", incident=agent.incident_of(call), **facts)
    report = write_prose(harness.model_client, request, Report(text=finding.summary)).text.strip()
    if not report or objection_to(report, agent.analysed_numbers(call), numbers_in(request)):
        report = finding.summary
    return call.records.finding.set_once(finding.model_copy(update={"summary": redact(report)}))


def _check_what_was_done(call: Call) -> Recovery | None:
    """Check a rollback even if the agent forgot to, or ran out of budget."""
    sent = last_sent(call)
    return await_recovery(call) if sent and sent.state == "done" else None
