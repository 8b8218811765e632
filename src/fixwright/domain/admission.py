"""When waiting observations become a case: whether they need one, in what order, and the limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from fixwright.domain import holds
from fixwright.domain.case import (
    FIXED_ELSEWHERE,
    HAS_OPEN_PULL_REQUEST,
    TRAFFIC_RESULTS,
    Case,
    Outcome,
)
from fixwright.domain.crash import Impact
from fixwright.domain.holds import HOUR_S, Hold
from fixwright.domain.profile import Budget, Profile
from fixwright.domain.trigger import FlagTrigger, Trigger

CRASH_DRAFTS = 5
LONGEST_BURST_S = 60


@dataclass(frozen=True)
class Backlog:
    """A group with observations that belong to no case yet."""

    trigger: Trigger
    latest: Case | None
    new_revision: bool
    """Some come from a revision that the latest case never saw."""
    retry_asked: bool
    since: float = 0
    """When the oldest of them came."""
    known_callers: int = 0
    impact: Impact | None = None
    """Of a crash, of which only a sample is stored."""
    is_novel: bool = False
    """One of its samples is the first of its revision, operation or shape."""

    @property
    def callers(self) -> int:
        return self.impact.callers if self.impact else self.known_callers


def admit(
    backlog: Backlog, *, profile: str, assessment_stands: bool
) -> Literal["join", "open", "wait"]:
    """`join` adds them to the latest case; if that has ended, they only raise its count."""
    latest, policy = backlog.latest, backlog.trigger.policy
    if latest and latest.ending is None:
        return "wait" if policy.is_unjudged else "join"
    if latest is None or latest.ending is None or policy.is_unjudged or backlog.retry_asked:
        return "open"

    ending, stands = latest.ending, assessment_stands and latest.profile == profile
    if ending.outcome == "awaiting_approval":
        is_answered = True
    elif policy.is_one_defect:
        is_answered = _is_defect_answered(ending.outcome, stands, backlog.new_revision)
    else:  # defects that break the same rules share a group, so only a run tells them apart
        is_answered = stands and not (ending.published or ending.settles or backlog.new_revision)
    return "join" if is_answered else "open"


def _is_defect_answered(outcome: Outcome, stands: bool, new_revision: bool) -> bool:
    """A deployment alone is no reason to pay for another look at the same defect."""
    if outcome in ("draft_pr_opened", "declined", "denied"):
        return True
    if outcome in TRAFFIC_RESULTS:
        return False
    if outcome in FIXED_ELSEWHERE:
        return stands and not new_revision
    return stands


class Opened(NamedTuple):
    group: str
    at: float


@dataclass(frozen=True)
class Load:
    """How much of its limits a service has used."""

    at_work: int
    last_hour: list[Opened]
    drafts: int
    """Pull requests that are open, and cases that may yet open one."""
    crash_drafts: int
    outages: Sequence[float] = ()
    """When each of the last hour's opened. They count apart, so as to keep no defect waiting."""
    incidents: Sequence[float] = ()
    runs: Sequence[float] = ()
    flags_at_work: frozenset[str] = frozenset()
    """The checks, and the places in the OpenAPI file, that running cases are about."""


def hourly_limit(profile: Profile, trigger: Trigger) -> int:
    """Samples never run out, so where there are rules, half of the room is kept for violations."""
    limit = profile.budget.cases_per_hour
    return limit // 2 if trigger.policy.is_unjudged and profile.finds_violations else limit


def by_priority(backlogs: Sequence[Backlog], now: float) -> list[Backlog]:
    """By callers hurt and hours waited, so that none waits for ever; then the oldest first.

    Samples come last, and of those what is new first.
    """

    def order(backlog: Backlog) -> tuple[bool, bool, float, float]:
        urgency = max(1, backlog.callers) * (1 + (now - backlog.since) // HOUR_S)
        return backlog.trigger.policy.is_unjudged, not backlog.is_novel, -urgency, backlog.since

    return sorted(backlogs, key=order)


def reasons_to_wait(
    backlogs: Sequence[Backlog], profile: Profile, load: Load, most_at_work: int
) -> dict[str, Hold]:
    """By group: why it can have no case now. `backlogs` are all that want one."""
    limit, drafts = _drafts(profile.budget, load)
    contenders = by_severity([each for each in backlogs if _needs_a_draft(each, profile.budget)])
    found = {
        each.trigger.key: holds.open_drafts(limit)
        for rank, each in enumerate(contenders)
        if drafts + rank >= limit
    }
    for backlog in backlogs:
        if why := _limit_reached(backlog, profile, load, most_at_work):
            found.setdefault(backlog.trigger.key, why)
    return found


def by_severity(backlogs: Sequence[Backlog]) -> list[Backlog]:
    """A person's retry goes before all. A sample may be no defect, so it goes last."""

    def order(each: Backlog) -> tuple[bool, bool, int, int, float]:
        requests = each.impact.requests if each.impact else 0
        is_sample = each.trigger.policy.is_unjudged
        return not each.retry_asked, is_sample, -each.callers, -requests, each.since

    return sorted(backlogs, key=order)


def is_burst_ongoing(
    crashes: Sequence[Backlog], profile: Profile, load: Load, last_crash_at: float, now: float
) -> bool:
    """Wait for a burst to end, so that crashes are ranked by harm and not by arrival."""
    if not crashes or now - min(each.since for each in crashes) >= LONGEST_BURST_S:
        return False
    limit, drafts = _drafts(profile.budget, load)
    is_contended = drafts + len(crashes) > limit
    latest = last_crash_at if is_contended else max(each.since for each in crashes)
    return now - latest < profile.evidence.poll_s / 2


def _drafts(budget: Budget, load: Load) -> tuple[int, int]:
    """The limit, and how many count against it."""
    if budget.open_drafts is None:
        return CRASH_DRAFTS, load.crash_drafts
    return budget.open_drafts, load.drafts


def _needs_a_draft(backlog: Backlog, budget: Budget) -> bool:
    """Not an outage, nor a group whose open pull request will most likely answer its next case."""
    trigger, ending = backlog.trigger, backlog.latest and backlog.latest.ending
    has_one = ending and ending.outcome in HAS_OPEN_PULL_REQUEST
    if trigger.policy.is_outage or (has_one and not (ending and ending.settles)):
        return False
    return trigger.policy.is_crash or budget.open_drafts is not None


def service_limit(load: Load, per_hour: int, most_at_work: int) -> Hold | None:
    """The limit that keeps any defect from getting a case now, if one does."""
    if load.at_work >= most_at_work:
        return holds.at_work(load.at_work)
    return holds.hourly([each.at for each in load.last_hour], per_hour)


def _limit_reached(
    backlog: Backlog, profile: Profile, load: Load, most_at_work: int
) -> Hold | None:
    trigger, per_hour = backlog.trigger, hourly_limit(profile, backlog.trigger)
    if trigger.policy.is_outage and load.at_work < most_at_work:
        return holds.hourly(load.outages, per_hour, "outage")
    if reached := service_limit(load, per_hour, most_at_work):
        return reached
    # Many operations may share the faulty code. With a draft to try, the others cost one call each.
    if isinstance(trigger, FlagTrigger) and trigger.rule in load.flags_at_work:
        return holds.same_fault()

    own = [each.at for each in load.last_hour if each.group == trigger.key]
    whole = profile.budget.cases_per_hour
    share = max(1, whole - max(1, whole // 3))
    if len(own) >= share and not backlog.retry_asked:
        return holds.fair_share(own, share, whole)
    return None
