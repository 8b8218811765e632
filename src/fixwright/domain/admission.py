"""Which observations are worth a look, and when waiting ones become a case."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fixwright.domain.case import Case
from fixwright.domain.profile import Profile
from fixwright.domain.rules import Standing
from fixwright.domain.trigger import Trigger

_ROUNDING = 1e-9


def sample(standings: Sequence[Standing], share: float, credit: float) -> tuple[set[int], float]:
    """Pick `share` of those that break no rule; return their indices and the credit left.

    The credit carries over, so that the share holds however the feed is cut into pages. An
    observation that no rule vouches for may borrow against it, and so goes before healthy ones.
    """
    rest = [index for index, standing in enumerate(standings) if standing != "violating"]
    credit += share * len(rest)
    chosen = set()
    for index in sorted(rest, key=lambda index: standings[index] == "healthy"):
        needed = 1 - _ROUNDING if standings[index] == "healthy" else _ROUNDING
        if share and credit >= needed:
            chosen.add(index)
            credit -= 1
    return chosen, credit


@dataclass(frozen=True)
class Backlog:
    """A group with observations that belong to no case yet."""

    trigger: Trigger
    latest: Case | None
    new_revision: bool
    """Some come from a revision that the latest case never saw."""
    retry_asked: bool


def admit(
    backlog: Backlog, *, profile: str, assessment_stands: bool, room: bool
) -> Literal["join", "open", "wait"]:
    """`join` adds them to the latest case; if that has ended, they only raise its count."""
    latest, sampled = backlog.latest, backlog.trigger.policy.is_unjudged
    if latest and latest.ending is None:
        return "wait" if sampled else "join"

    if latest and latest.ending and not sampled:
        if latest.ending.outcome == "awaiting_approval" and not backlog.retry_asked:
            return "join"
        leaves_work = latest.ending.published or latest.ending.settles
        changed = backlog.new_revision or backlog.retry_asked or latest.profile != profile
        if assessment_stands and not leaves_work and not changed:
            return "join"
    return "open" if room else "wait"


def hourly_limit(profile: Profile, trigger: Trigger) -> int:
    """Samples never run out, so where there are rules, half of the room is kept for violations."""
    limit = profile.budget.cases_per_hour
    return limit // 2 if trigger.policy.is_unjudged and profile.rules else limit
