"""Each service's timers: poll its intakes, group what has come in, and admit it. No model runs."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler

from fixwright.admin.retention import PRUNE_EVERY_S, prune_if_due
from fixwright.domain.errors import Refusal
from fixwright.intake.registered import polling_intakes
from fixwright.mesh.node import Node
from fixwright_agents.coordinator.admission import admit_backlogs, close_abandoned, group_crashes
from fixwright_agents.coordinator.checking import check_stored
from fixwright_agents.coordinator.follow_up import TICK_S, follow
from fixwright_agents.coordinator.polling import run_poll
from fixwright_agents.coordinator.recheck import recheck_new_violations

log = logging.getLogger(__name__)

RESCHEDULE_S = 1
EARLY = 0.8  # of a poll. A timer that fires a little early is not made to wait for its next
THREADS = 64  # so that a few feeds which hang keep no other waiting

Timer = tuple[Callable[[Node, str], None], str]


@contextmanager
def collecting(node: Node) -> Iterator[None]:
    """The timers of each installed profile, kept in step with it."""
    scheduler = BackgroundScheduler(
        timezone=UTC,
        job_defaults={"misfire_grace_time": None},
        executors={"default": ThreadPoolExecutor(THREADS)},
    )
    logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)  # an overrun is not an error
    intervals: dict[Timer, float] = {}

    def reschedule() -> None:
        wanted: dict[Timer, float] = {}
        for service in node.trust.services():
            with _reported(node, service):
                profile = node.trust.profile(service)
                wanted[tick, service] = profile.evidence.poll_s
                wanted[recheck_new_violations, service] = profile.evidence.poll_s
                if profile.has_checks:
                    wanted[check_stored, service] = profile.evidence.poll_s
                wanted[follow, service] = min(TICK_S, profile.publication.poll_s)
        for (work, service), _ in intervals.items() - wanted.items():
            scheduler.remove_job(f"{work.__name__} {service}")
            del intervals[work, service]
        for (work, service), seconds in wanted.items() - intervals.items():
            timing = {"seconds": seconds, "next_run_time": datetime.now(UTC)}
            name = f"{work.__name__} {service}"
            scheduler.add_job(work, "interval", [node, service], id=name, **timing)
            intervals[work, service] = seconds

    scheduler.add_job(reschedule, "interval", seconds=RESCHEDULE_S, next_run_time=datetime.now(UTC))
    scheduler.add_job(
        prune_if_due, "interval", [node], seconds=PRUNE_EVERY_S, next_run_time=datetime.now(UTC)
    )
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


def tick(node: Node, service: str) -> None:
    """One coordinator at a time, and once in each poll however many there are."""
    with _reported(node, service):
        every_s = node.trust.profile(service).evidence.poll_s * EARLY
        lease_s = node.settings.lease_s
        with node.store.schedule.holding(
            f"feed {service}", lease_s=lease_s, every_s=every_s
        ) as is_ours:
            is_behind = is_ours
            while is_behind:
                is_behind = _collect(node, service)


def _collect(node: Node, service: str) -> bool:
    """Returns whether the feed has more. Pausing stops reading and admitting, and loses nothing."""
    with _reported(node, service):
        close_abandoned(node, service)
    feed, profile = node.store.observations.feed(service), node.trust.profile(service)
    if not feed.collects(node.settings.collect):
        group_crashes(node, service)  # they are still taken in, and `cases` lists them
        return False

    has_more = has_failed = False
    for intake in [] if feed.held_back else polling_intakes("service"):
        try:
            has_more |= run_poll(node, profile, intake)
        except Refusal as refusal:
            has_failed = True
            _report(node, service, refusal)
    try:
        group_crashes(node, service)
    finally:
        admit_backlogs(node, profile)
    is_feed_read = profile.evidence.feed and not feed.held_back
    if feed.problem and not (is_feed_read or has_failed):
        node.store.observations.report_problem(service, None)  # no page of a feed will clear it
    return has_more


@contextmanager
def _reported(node: Node, service: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        _report(node, service, refusal)


def _report(node: Node, service: str, refusal: Refusal) -> None:
    """The next tick tries again. Until then the problem shows in `fixwright cases`."""
    with suppress(Refusal):
        if node.store.observations.feed(service).problem != str(refusal):
            log.warning("collecting %s: %s", service, refusal)
            node.store.observations.report_problem(service, str(refusal))
