"""Opens cases. Each is the root of its own trace."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from fixwright.capabilities.agents import InvestigateCase
from fixwright.capabilities.contract import Ask
from fixwright.capabilities.incident import InvestigateIncident
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Case, Ending
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import Profile
from fixwright.domain.record import digest_of
from fixwright.domain.trigger import FindingTrigger, Trigger
from fixwright.mesh.node import Call, Node
from fixwright.mesh.telemetry.logs import trace_id
from fixwright.mesh.telemetry.tracing import trace_headers
from fixwright.store.alerts import moving
from fixwright.store.approvals import standings
from fixwright.store.links import Link
from fixwright.store.queue import Work
from fixwright.store.store import Store


@contextmanager
def new_case(
    node: Node,
    profile: Profile,
    trigger: Trigger,
    *,
    case_id: str | None = None,
    retry_of: str | None = None,
) -> Iterator[Case]:
    """Yields the case, not yet stored. Work that is started inside the block joins its trace."""
    case_id = case_id or secrets.token_hex(5)
    policy = trigger.policy
    has_no_agent = policy.is_one_shot and policy.brief is None
    with node.telemetry.span("case" if policy.is_observed else policy.origin, case_id, parent={}):
        yield Case(
            id=case_id,
            trigger=trigger,
            profile=profile.digest,
            planner="none" if has_no_agent else node.settings.planner_name_for(profile),
            trace_id=trace_id() or "",
            opened_at=time.time(),
            retry_of=retry_of,
        )


def first_job(node: Node, case: Case, ask: type[Ask[Ending]]) -> Work:
    """The job that takes a case to its outcome. It has the case's id."""
    return Work(
        id=case.id,
        capability=ask.capability(),
        arguments={},
        caller=node.name,
        case=case.id,
        service=None,
        trace=trace_headers(),
    )


def with_own_planner(call: Call) -> Call:
    """A person's case is opened by a command or the viewer, which may not have the agent's key."""
    case, planner = call.case, call.node.settings.planner_name_for(call.profile)
    if case.asked_for and case.planner != planner and not call.store.journal.executions(case.id):
        call.store.cases.set_planner(case, planner)
        return replace(call)
    return call


def open_repair(node: Node, store: Store, incident: Case, by: str) -> str:
    """Open a repair case for an incident's finding, since a rollback leaves the defect in place.

    Returns its id. Calling this again opens no second case.
    """
    records = store.records(incident.id)
    finding = records.finding.get()
    if finding is None or finding.deployment is None:
        raise BadInput(f"Case {incident.id} has no finding that blames a change.")

    if (link := store.links.get(incident.id, "repair")) and link.to_case:
        return link.to_case

    blamed = f"Revision {finding.revision} of {finding.deployment} caused an incident."
    mechanisms = [each.action.brief.mechanism for each in standings(records)][-1:]
    report = "\n\n".join([blamed, *mechanisms, finding.summary])
    case_id = digest_of(["finding", incident.id])[:10]
    store.records(case_id).bug_report.set_once(BugReport(report=report))

    trigger = FindingTrigger(service=incident.service, incident=incident.id)
    _open_linked(node, store, trigger, Link.of(incident, "repair", by, case_id))
    return case_id


def inherit_repair(store: Store, incident: Case) -> None:
    """An incident that was asked again, and blames the same change, has the same repair."""

    def blamed(case_id: str) -> tuple[str | None, int | None] | None:
        finding = store.records(case_id).finding.get()
        return (finding.deployment, finding.revision) if finding else None

    earlier = incident.retry_of
    link = store.links.get(earlier, "repair") if earlier else None
    if link and blamed(incident.id) in (None, (None, None), blamed(link.case_id)):
        store.links.add(Link.of(incident, "repair", link.by, link.to_case))


def retry(node: Node, store: Store, case: Case, by: str) -> Link:
    """Have a new case look at the same thing. Calling this again opens no second one."""
    if case.policy.instead_of_retry:
        raise BadInput(f"Case {case.id} cannot be retried. {case.policy.instead_of_retry}")
    if earlier := store.links.get(case.id, "retry"):
        return earlier
    if case.ending is None or not (case.has_ended or case.policy.is_observed):
        raise BadInput(f"Case {case.id} has not ended yet.")

    if case.policy.is_observed:
        is_first = store.cases.retry(case, by)
    else:
        is_first = _open_again(node, store, case, by)
    if is_first:
        store.journal.note(case.id, node.name, "retry", f"{by} asked for another look")
    link = store.links.get(case.id, "retry")
    assert link
    return link


def _open_again(node: Node, store: Store, case: Case, by: str) -> bool:
    """At once: what a person asks for during an incident does not wait for the hourly limit."""
    case_id = digest_of(["retry", case.id])[:10]
    if case.policy.agent == "incident":
        if all(alert.ends_at for alert in store.alerts.of_case(case.id)):
            raise BadInput(f"No alert of case {case.id} still fires. A new one opens a new case.")
        if (other := store.alerts.open_incident(case.service)) not in (None, case_id):
            raise BadInput(f"Case {other} is looking into {case.service} now.")
    if (report := store.records(case.id).bug_report.get()) and not case.policy.awaits_green:
        store.records(case_id).bug_report.set_once(report)
    return _open_linked(node, store, case.trigger, Link.of(case, "retry", by, case_id))


def _open_linked(node: Node, store: Store, trigger: Trigger, link: Link) -> bool:
    agent, profile = trigger.policy.agent, node.trust.profile(trigger.service)
    assert agent
    retry_of = link.case_id if link.kind == "retry" else None
    with new_case(node, profile, trigger, case_id=link.to_case, retry_of=retry_of) as case:
        is_incident = agent == "incident"
        job = agent, first_job(node, case, InvestigateIncident if is_incident else InvestigateCase)
        alerts = moving(link.case_id, case.id) if is_incident else None
        return store.cases.open_supplied(case, job, joining=alerts, link=link)
