"""Puts what has come in into its final group, and opens cases within the owner's limits."""

import logging
import time

from fixwright.capabilities.agents import InvestigateCase
from fixwright.capabilities.assessment import FindAssessments
from fixwright.capabilities.evidence import GetRoutes
from fixwright.capabilities.source import MappedStack, MapStacks, Stack
from fixwright.capabilities.supplied import review_job
from fixwright.domain.admission import (
    Backlog,
    admit,
    by_priority,
    hourly_limit,
    is_burst_ongoing,
    reasons_to_wait,
)
from fixwright.domain.crash import GATEWAY_STATUSES, is_infrastructure_failure, server_status
from fixwright.domain.errors import Refusal
from fixwright.domain.holds import Hold
from fixwright.domain.notice import Notice
from fixwright.domain.observation import Observation, Raised, without_ids
from fixwright.domain.profile import Profile
from fixwright.domain.trigger import (
    ExceptionTrigger,
    OutageTrigger,
    SampleTrigger,
    ServerErrorTrigger,
    Trigger,
    ViolationTrigger,
)
from fixwright.mesh.cases import first_job, new_case
from fixwright.mesh.node import Call, Node
from fixwright.mesh.tokens import Scope
from fixwright.store.waiting import backlogs_of, load_of
from fixwright_agents.coordinator.closing import close, ending_of

log = logging.getLogger(__name__)

GROUPED_AT_ONCE = 100

_public_routes: set[tuple[str, str]] = set()
"""Each service's routes, so that a group which waits does not have the repository read anew."""


def admit_backlogs(node: Node, profile: Profile) -> None:
    backlogs = _grouped_backlogs(node, profile.service)
    try:
        _open_by_priority(node, profile, _join_existing_cases(node, profile, backlogs))
    finally:  # above all when admission itself is what fails
        _hold_back(node, profile, backlogs)


def _join_existing_cases(node: Node, profile: Profile, backlogs: list[Backlog]) -> list[Backlog]:
    """Returns the backlogs that need a case of their own."""
    unanswered, digest = [], profile.digest
    for backlog in backlogs:
        stands = _assessment_stands(node, backlog)
        decision = admit(backlog, profile=digest, assessment_stands=stands)
        if decision == "open":
            unanswered.append(backlog)
        elif decision == "join":
            node.store.cases.join(backlog)
            if (ending := backlog.latest and backlog.latest.ending) and ending.outcome == "merged":
                node.store.schedule.wake(profile.service)  # it may have recurred
    return unanswered


def _open_by_priority(node: Node, profile: Profile, unanswered: list[Backlog]) -> None:
    store, service, now = node.store, profile.service, time.time()
    if not unanswered:
        return
    load = load_of(store, service)
    crashes = [each for each in unanswered if each.trigger.policy.is_crash]
    last_crash_at = store.crashes.last_received(service)
    if is_burst_ongoing(crashes, profile, load, last_crash_at, now):
        unanswered = [each for each in unanswered if not each.trigger.policy.is_crash]

    while store.observations.feed(service).collects(node.settings.collect):
        held = reasons_to_wait(unanswered, profile, load, node.settings.most_open_cases)
        free = [each for each in by_priority(unanswered, now) if each.trigger.key not in held]
        if not free:
            _announce_limits(node, profile, unanswered, held)
            return
        _open(node, profile, free[0])
        unanswered = [each for each in unanswered if each is not free[0]]
        load = load_of(store, service)


def _announce_limits(
    node: Node, profile: Profile, backlogs: list[Backlog], held: dict[str, Hold]
) -> None:
    """Once a day for each limit that keeps a defect waiting. Samples are expected to wait."""
    defects = (each.trigger for each in backlogs if not each.trigger.policy.is_unjudged)
    limits = {held[each.key].kind for each in defects if each.policy.is_defect}
    for limit in (
        limits & {"cases_per_hour", "open_drafts"} if profile.budget.cases_per_hour else ()
    ):
        about = {"service": profile.service, "case": "", "which": limit}
        node.store.notices.put(Notice(kind="held_back", at=time.time(), **about))


def _hold_back(node: Node, profile: Profile, backlogs: list[Backlog]) -> None:
    """Stop taking observations in while too many violations wait.

    Samples and crashes do not count, since they are pruned. Nor does anything if no case may open.
    """
    observations, service = node.store.observations, profile.service
    policies = {each.trigger.key: each.trigger.policy for each in backlogs}
    samples = [key for key, its in policies.items() if its.is_unjudged or its.is_crash]
    counts = len(backlogs) > len(samples) and profile.budget.cases_per_hour > 0
    is_full = (
        counts and observations.waiting(service, but_for=samples) >= node.settings.most_waiting
    )
    if is_full != observations.feed(service).held_back:
        log.warning("collecting %s: %s", service, "held back" if is_full else "going on")
        observations.hold_back(service, is_full)


def _assessment_stands(node: Node, backlog: Backlog) -> bool:
    if backlog.latest is None or backlog.latest.ending is None:
        return False
    scope = Scope(service=backlog.trigger.service)
    found = node.mesh.ask(FindAssessments(group=backlog.trigger.key), scope).assessments
    return bool(found) and not found[0].expired


def _open(node: Node, profile: Profile, backlog: Backlog) -> None:
    retry_of = None
    if backlog.latest and backlog.retry_asked:
        retry_of = node.store.links.pending(backlog.trigger.key) or backlog.latest.id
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


def group_crashes(node: Node, service: str) -> None:
    """A crash is stored under its fingerprint. Its group takes a look at the repository."""
    crashes = node.store.crashes
    while pending := crashes.ungrouped(service, GROUPED_AT_ONCE):
        stacks = {
            fingerprint: Stack(
                revision=each.revision, exception=_without_private_values(each.exception)
            )
            for fingerprint, each in pending.items()
            if each.exception
        }
        ask, scope = MapStacks(stacks=[*stacks.values()]), Scope(service=service)
        mapped = dict(zip(stacks, node.mesh.ask(ask, scope).stacks if stacks else (), strict=True))
        routes = _routes(node, service, {each.operation for each in pending.values()})
        triggers = {
            fingerprint: _trigger(service, each, mapped.get(fingerprint), routes[each.operation])
            for fingerprint, each in pending.items()
        }
        crashes.regroup(service, triggers)


def _grouped_backlogs(node: Node, service: str) -> list[Backlog]:
    """Regroup waiting observations by route, so that no id or name reaches a case's title."""
    backlogs = backlogs_of(node.store, service)
    paths = {
        each.trigger.key: trigger for each in backlogs if (trigger := _trigger_with_raw_path(each))
    }
    routes = _routes(node, service, {each.operation for each in paths.values()})
    moved: dict[str, Trigger] = {
        key: trigger.model_copy(update={"operation": routes[trigger.operation]})
        for key, trigger in paths.items()
        if routes[trigger.operation] != trigger.operation
    }
    if not moved:
        return backlogs
    node.store.crashes.regroup(service, moved)
    checked = {*paths, *(each.key for each in moved.values())} - {*moved}
    backlogs = backlogs_of(node.store, service)
    return [
        each for each in backlogs if each.trigger.key in checked or not _trigger_with_raw_path(each)
    ]


def _trigger_with_raw_path(backlog: Backlog) -> ViolationTrigger | SampleTrigger | None:
    """Its trigger, if that may be a path as the service reported it, and has had no case."""
    trigger = backlog.trigger
    if isinstance(trigger, ViolationTrigger | SampleTrigger) and backlog.latest is None:
        return None if trigger.operation.isidentifier() else trigger
    return None


def _routes(node: Node, service: str, operations: set[str]) -> dict[str, str]:
    routes = {each: each for each in operations if (service, each) in _public_routes}
    if unknown := sorted(operations - routes.keys()):
        ask = GetRoutes(operations=[without_ids(each) for each in unknown])
        found = node.mesh.ask(ask, Scope(service=service)).routes
        routes |= zip(unknown, found, strict=True)
        _public_routes.update((service, each) for each in found)
    return routes


def _trigger(service: str, seen: Observation, stack: MappedStack | None, route: str) -> Trigger:
    if stack is None or seen.exception is None:
        status = server_status(seen) or 500
        bare = ServerErrorTrigger(service=service, operation=route, status=status)
        if status in GATEWAY_STATUSES:
            return OutageTrigger(service=service, symptom=bare.title)
        return bare
    if is_infrastructure_failure(seen.exception):
        return OutageTrigger(service=service, symptom=stack.type)
    operation = "" if stack.places and stack.places[0].function else route
    return ExceptionTrigger(
        service=service, type=stack.type, places=stack.places, operation=operation
    )


def _without_private_values(raised: Raised) -> Raised:
    frames = [each.model_copy(update={"variables": {}}) for each in raised.frames]
    return Raised(
        type=raised.type,
        frames=frames,
        cause=raised.cause and _without_private_values(raised.cause),
    )
