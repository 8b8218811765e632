"""What keeps a service from opening cases, and what a person can do about it."""

import shlex
from collections.abc import Sequence
from typing import Literal

from fixwright.domain.instants import to_the_second
from fixwright.domain.status import AFTER_DAILY_BUDGET, START_IT, Option, Status
from fixwright.domain.text import counted

HOUR_S = 3_600

Kind = Literal[
    "profile",
    "not_running",
    "paused",
    "feed",
    "forge",
    "backlog",
    "daily_budget",
    "at_work",
    "cases_per_hour",
    "open_drafts",
    "turn",
]

_CHECK = "Put that right: `fixwright preflight` checks it. It is tried again by itself."


class Hold(Status):
    kind: Kind


def no_profile(service: str) -> Hold:
    next_step = "To maintain it again, give `fixwright up` its `--profile`."
    return Hold(
        kind="profile", cause=f"No profile is installed for {service}.", next_step=next_step
    )


def problem_with(part: Literal["profile", "feed", "forge"], problem: str) -> Hold:
    return Hold(kind=part, cause=f"There is a problem with its {part}. {problem}", next_step=_CHECK)


def not_running(agent: str) -> Hold:
    return Hold(kind="not_running", cause=f"No {agent} agent is running.", next_step=START_IT)


def paused(service: str, *, by_default: bool, is_used_up: bool) -> Hold:
    cause = "Collection is paused."
    if is_used_up:
        cause = "Collection has paused itself, after the cases that `collect on --cases` allowed."
    elif by_default:
        cause = "Collection starts off here (`FIXWRIGHT_COLLECT`), and nobody has switched it on."
    command = shlex.join(["fixwright", "collect", "on", "--service", service])
    return Hold(
        kind="paused",
        cause=cause,
        next_step="No case opens until you resume it.",
        options=[Option(kind="resume", label="Resume", command=command)],
    )


def backlog_full() -> Hold:
    return Hold(
        kind="backlog",
        cause="So many violations wait for a case that no observation is taken in "
        "(`FIXWRIGHT_MOST_WAITING`).",
        next_step="It goes on by itself as cases open. If a rule is wrong, correct it.",
    )


def daily_budget(problem: str) -> Hold:
    return Hold(kind="daily_budget", cause=problem, next_step=AFTER_DAILY_BUDGET)


def at_work(count: int) -> Hold:
    return Hold(
        kind="at_work",
        cause=f"It has {counted(count, 'case')} at work, which is the limit "
        "(`FIXWRIGHT_MOST_OPEN_CASES`).",
        next_step="The next opens when one of them ends. See whether any is parked.",
    )


def hourly(opened: Sequence[float], limit: int, noun: str = "case") -> Hold | None:
    """`opened` has the time of each that counts. None if there is room for another."""
    if len(opened) < limit:
        return None
    if limit == 0:
        cause, next_step = "No case may open (`budget.cases_per_hour`).", "Raise that limit."
    else:
        cause = (
            f"It has had {counted(len(opened), noun)} in the last hour, and the limit is "
            f"{limit:,} (`budget.cases_per_hour`)."
        )
        next_step = f"The next can open at {_free_at(opened, limit)}, or sooner if you raise it."
    return Hold(kind="cases_per_hour", cause=cause, next_step=next_step)


def open_drafts(limit: int) -> Hold:
    return Hold(
        kind="open_drafts",
        cause=f"It may have {counted(limit, 'draft')} (`budget.open_drafts`), and as many are "
        "open, being made or kept for worse defects.",
        next_step="Merge or close one, or raise that limit.",
    )


def fair_share(opened: Sequence[float], share: int, whole: int) -> Hold:
    return Hold(
        kind="turn",
        cause=f"One fault has had {len(opened)} of the hour's {whole} cases, and the rest are kept "
        "for others.",
        next_step=f"Its next can open at {_free_at(opened, share)}, or at once if you retry it.",
    )


def same_fault() -> Hold:
    return Hold(
        kind="turn",
        cause="A case for the same fault in another operation is at work.",
        next_step="The next opens when that one ends, and first tries its fix.",
    )


def _free_at(opened: Sequence[float], limit: int) -> str:
    return to_the_second(sorted(opened)[-limit] + HOUR_S + 1)
