"""Turns waiting observations into cases, within the owner's limits."""

import logging
from functools import cache, partial

from fixwright.capabilities.agents import InvestigateCase
from fixwright.capabilities.assessment import FindAssessments
from fixwright.capabilities.supplied import review_job
from fixwright.domain.admission import Backlog, admit, hourly_limit
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.mesh.node import Call, Node
from fixwright.mesh.opening import first_job, new_case
from fixwright.mesh.tokens import Scope
from fixwright_agents.coordinator.closing import close, ending_of

log = logging.getLogger(__name__)


def is_collected(node: Node, service: str) -> bool:
    return node.store.intake.feed(service).collects(node.settings.collect)


def has_room(node: Node, service: str, per_hour: int) -> bool:
    """While its cases are slow to end, a service opens no more, whatever the owner would allow."""
    cases = node.store.cases
    is_keeping_up = cases.at_work(service) < node.settings.most_open_cases
    return is_keeping_up and cases.has_room(service, per_hour)


def admit_backlogs(node: Node, profile: Profile) -> None:
    backlogs = node.store.cases.backlogs(profile.service)
    try:
        _admit_each(node, profile, backlogs)
    finally:  # above all when admission itself is what fails
        _hold_back(node, profile, backlogs)


def _admit_each(node: Node, profile: Profile, backlogs: list[Backlog]) -> None:
    service, digest = profile.service, profile.digest
    room = cache(partial(has_room, node, service))
    for backlog in sorted(
        backlogs, key=lambda each: each.trigger.policy.is_unjudged
    ):  # broken rules first
        decision = admit(
            backlog,
            profile=digest,
            assessment_stands=_assessment_stands(node, backlog),
            room=room(hourly_limit(profile, backlog.trigger)),
        )
        if decision == "join":
            node.store.cases.join(backlog)
        elif decision == "open" and is_collected(node, service):
            _open(node, profile, backlog)
            room.cache_clear()


def _hold_back(node: Node, profile: Profile, backlogs: list[Backlog]) -> None:
    """Not for samples, which never run out, nor where no case is allowed to end the wait."""
    intake, service = node.store.intake, profile.service
    samples = [each.trigger.key for each in backlogs if each.trigger.policy.is_unjudged]
    counts = len(backlogs) > len(samples) and profile.budget.cases_per_hour > 0
    is_full = counts and intake.waiting(service, but_for=samples) >= node.settings.most_waiting
    if is_full != intake.feed(service).held_back:
        log.warning("collecting %s: %s", service, "held back" if is_full else "going on")
        intake.hold_back(service, is_full)


def _assessment_stands(node: Node, backlog: Backlog) -> bool:
    if backlog.latest is None or backlog.latest.ending is None:
        return False
    scope = Scope(service=backlog.trigger.service)
    found = node.mesh.ask(FindAssessments(group=backlog.trigger.key), scope).assessments
    return bool(found) and not found[0].expired


def _open(node: Node, profile: Profile, backlog: Backlog) -> None:
    retry_of = backlog.latest.id if backlog.latest and backlog.retry_asked else None
    with new_case(node, profile, backlog.trigger, retry_of=retry_of) as case:
        node.store.cases.open(
            backlog,
            case,
            node.name,
            first_job(node, case, InvestigateCase),
            per_hour=hourly_limit(profile, backlog.trigger),
            collect_by_default=node.settings.collect,
        )


def close_abandoned(node: Node, service: str) -> None:
    """A case whose job failed outright, by a bug or by crashing every time, must still end."""
    for case in node.store.cases.listed(service, active=True):
        job = node.store.queue.get(review_job(case.id)) or node.store.queue.get(case.id)
        is_ours = not case.policy.is_one_shot and case.policy.agent != "incident"
        if is_ours and job and job.state == "done" and job.problem:
            call = Call(node, node.store, case.id, node.name, Scope(case=case.id))
            with node.telemetry.span("close", case.id, parent=job.work.trace):
                close(call, ending_of(call, Refusal.of(job.problem)))
