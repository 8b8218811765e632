"""Judges and stores what any intake has found. Admission makes cases of it later."""

import logging
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from itertools import islice

from fixwright.domain import traces
from fixwright.domain.errors import Outage, Parked, Refusal
from fixwright.domain.grouping import Batch, judge_failures, judge_observations, storable_for
from fixwright.domain.observation import Malformed, Observation
from fixwright.domain.profile import Profile
from fixwright.intake.protocol import Alerts, Found, Observed, Stored, Telemetry
from fixwright.mesh.node import Node
from fixwright.mesh.workers import as_refusal
from fixwright.store.schedule import repeating
from fixwright.store.store import Store

log = logging.getLogger(__name__)

PAGE = 500
FAULTS_SHOWN = 20
HELD_BACK_S = 60
HEARD_S = 10
TICK_S = 1


def store_found(node: Node, service: str, found: Found) -> Stored:
    """Only alerts may come with no `service`. They are then offered to every one."""
    match found:
        case Alerts():
            return _store_alerts(node, [service] if service else node.trust.services(), found)
        case Observed():
            return store_observed(node.store, node.trust.profile(service), found)
        case Telemetry():
            store_telemetry(node.store, node.trust.profile(service), [found])
            return Stored()


def require_room(store: Store, service: str) -> None:
    if store.observations.feed(service).held_back:
        message = f"Too many violations of {service} wait for a case (FIXWRIGHT_MOST_WAITING)."
        raise Parked("held_back", message, HELD_BACK_S)


def store_observed(store: Store, profile: Profile, observed: Observed) -> Stored:
    service, records, stored = profile.service, iter(observed.records), Stored()
    require_room(store, service)

    while page := list(islice(records, PAGE)):
        valid = [each for each in page if isinstance(each, Observation)]
        invalid = [str(each) for each in page if isinstance(each, Malformed)]
        new = store.observations.add(service, judge_unseen(store, profile, valid, invalid))
        stored.new += new
        stored.repeated += len(valid) - new
        stored.invalid += len(invalid)
        stored.faults += invalid[: FAULTS_SHOWN - len(stored.faults)]
    return stored


def judge_unseen(
    store: Store, profile: Profile, observations: Sequence[Observation], invalid: Sequence[str]
) -> Batch:
    unseen = store.observations.unseen(profile.service, observations, storable_for(profile))
    credit = store.observations.feed(profile.service).sample_credit
    known_among = partial(store.observations.sampled_shapes, profile.service)
    return judge_observations(profile, unseen, invalid, credit, known_among)


def _store_alerts(node: Node, services: Sequence[str], found: Alerts) -> Stored:
    wanted, unreadable = {}, []
    for service in services:
        try:
            if incidents := node.trust.profile(service).incidents:
                wanted[service] = incidents.match or {"service": service}
        except Refusal:  # one bad profile keeps no other service waiting
            unreadable.append(service)

    stored = Stored()
    for alert in found.alerts:
        matching = [name for name in wanted if wanted[name].items() <= alert.labels.items()]
        if not matching:
            stored.unmatched.append(alert.name)
        for service in matching:
            if node.store.alerts.deliver(service, alert):
                stored.new += 1
            else:
                stored.repeated += 1

    if stored.unmatched:  # a sender shows nobody the answer, so the log has to say it
        names = ", ".join(sorted({*stored.unmatched}))
        log.warning("no profile's `incidents.match` fits: %s", names)
    if stored.unmatched and unreadable:  # it is sent again after a 5xx, and not for hours otherwise
        names = ", ".join(unreadable)
        message = f"An alert may be of a service whose profile cannot be read: {names}."
        log.warning("%s", message)
        raise Outage("unavailable", message)
    return stored


def store_telemetry(store: Store, profile: Profile, found: Sequence[Telemetry]) -> None:
    """Whoever adds parts of traces also settles those that are due, so that they cannot pile up."""
    observations = [seen for each in found for seen in each.observations]
    _add_failures(store, profile, observations, [fault for each in found for fault in each.faults])
    if parts := [part for each in found for part in each.parts]:
        storable = storable_for(profile)
        parts = [p.model_copy(update={"observation": storable(p.observation)}) for p in parts]
        store.trace_parts.add(profile.service, parts)
        complete, now = traces.complete_among(parts), time.time()
        for start in range(0, len(complete), PAGE):
            _settle(store, profile, complete[start : start + PAGE], now)
        settle_due(store, profile, now)
    releases = frozenset(name for each in found for name in each.releases)
    _note_heard(store, profile.service, releases, time.time() // HEARD_S)


@lru_cache(maxsize=256)
def _note_heard(store: Store, service: str, releases: frozenset[str], _period: float) -> None:
    """A healthy service sends no crash, yet `preflight` and a merged case want to know that it
    reports. The cache keeps that to one write in each period."""
    store.releases.add(service, releases)
    store.observations.add(service, Batch(None, None))


def settle_due(store: Store, profile: Profile, now: float) -> None:
    """Make observations of the traces that have waited long enough for their other parts."""
    store.trace_parts.trim(profile.service, now)
    while due := store.trace_parts.due(profile.service, now, PAGE):
        _settle(store, profile, due, now)


def _settle(store: Store, profile: Profile, trace_ids: Collection[str], now: float) -> None:
    """If this is cut short it is done again, and gives observations with the same ids."""
    settled = [*map(traces.settle, store.trace_parts.of(profile.service, trace_ids, now))]
    _add_failures(store, profile, [each for observations, _ in settled for each in observations])
    store.trace_parts.settle(profile.service, [each for _, used in settled for each in used])


def _add_failures(
    store: Store, profile: Profile, observations: Sequence[Observation], faults: Sequence[str] = ()
) -> None:
    """An SDK shows nobody the answer, so what could not be read is tallied too."""
    if observations or faults:
        batch = judge_failures(profile, observations)
        batch.faults += [("standing", "invalid", fault) for fault in faults]
        store.observations.add(profile.service, batch)


def settling(node: Node) -> AbstractContextManager[None]:
    """Settles on a timer too: for traces that nothing follows, and those from before a restart."""
    problems: dict[str, str] = {}

    def attempt(about: str, work: Callable[[], None]) -> None:
        try:
            work()
            problems.pop(about, None)
        except Exception as error:
            if problems.get(about) != str(error):  # each is logged once
                log.warning("traces wait to be judged: %s", as_refusal(error))
            problems[about] = str(error)

    def settle(service: str) -> None:
        settle_due(node.store, node.trust.profile(service), time.time())

    def settle_all() -> None:
        for service in node.store.trace_parts.services():
            attempt(service, partial(settle, service))

    return repeating(partial(attempt, "", settle_all), TICK_S, "settling")
