"""The groups that wait for a case, and what holds each back."""

import time
from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import ColumnElement, func, select

from fixwright.domain.admission import HOUR_S, Backlog, Load, by_severity, reasons_to_wait
from fixwright.domain.case import FIX_PENDING
from fixwright.domain.profile import Profile
from fixwright.domain.record import Record
from fixwright.domain.trigger import FlagTrigger
from fixwright.store.store import Store
from fixwright.store.tables import cases, policy_is


class Wait(Record):
    title: str
    why: str = ""
    harm: str = ""
    """Of a crash: how many requests and callers it has hurt."""


def backlogs_of(store: Store, service: str) -> list[Backlog]:
    backlogs = store.cases.backlogs(service)
    crashes = [each.trigger.key for each in backlogs if each.trigger.policy.is_crash]
    impacts = store.crashes.impacts(crashes) if crashes else {}
    return [replace(each, impact=impacts.get(each.trigger.key)) for each in backlogs]


def load_of(store: Store, service: str) -> Load:
    def count(*conditions: ColumnElement[bool]) -> int:
        return int(store.database.scalar(select(func.count()).where(*own, *conditions)))

    own = cases.c.service == service, policy_is(lambda its: its.quota == "defects")
    at_work, holds_one = cases.c.closed_at.is_(None), cases.c.outcome.in_(FIX_PENDING)
    is_crash = policy_is(lambda its: its.is_crash)
    recent = select(cases.c.group_key).where(*own, cases.c.opened_at > time.time() - HOUR_S)
    running = (case.trigger for case in store.cases.listed(service, active=True))
    return Load(
        flags_at_work=frozenset(each.rule for each in running if isinstance(each, FlagTrigger)),
        at_work=count(at_work),
        outages=store.cases.opened_since(service, time.time() - HOUR_S, "outages"),
        last_hour=store.database.scalars(recent),
        drafts=count(at_work) + count(holds_one),
        crash_drafts=count(at_work, is_crash) + count(holds_one, is_crash),
    )


def waits_of(store: Store, service: str, profile: Profile | None, most_at_work: int) -> list[Wait]:
    """The worst first. With no profile, or nothing in its way, no reason is given."""
    backlogs: Sequence[Backlog] = by_severity(backlogs_of(store, service))
    why = {}
    if profile and backlogs:
        why = reasons_to_wait(backlogs, profile, load_of(store, service), most_at_work)
    return [
        Wait(
            title=each.trigger.title, why=why.get(each.trigger.key, ""), harm=str(each.impact or "")
        )
        for each in backlogs
    ]
