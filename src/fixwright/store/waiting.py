"""The groups that wait for a case, and how much of its limits a service has used."""

import time
from dataclasses import replace

from sqlalchemy import ColumnElement, func, select

from fixwright.domain.admission import Backlog, Load, Opened
from fixwright.domain.case import FIX_PENDING
from fixwright.domain.holds import HOUR_S
from fixwright.domain.trigger import FlagTrigger, Quota
from fixwright.store.store import Store
from fixwright.store.tables import cases, policy_is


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
    running = (case.trigger for case in store.cases.listed(service, active=True))
    return Load(
        flags_at_work=frozenset(each.rule for each in running if isinstance(each, FlagTrigger)),
        at_work=count(at_work),
        outages=[each.at for each in opened_last_hour(store, service, "outages")],
        last_hour=opened_last_hour(store, service, "defects"),
        drafts=count(at_work) + count(holds_one),
        crash_drafts=count(at_work, is_crash) + count(holds_one, is_crash),
    )


def opened_last_hour(store: Store, service: str, quota: Quota) -> list[Opened]:
    own = cases.c.service == service, policy_is(lambda its: its.quota == quota)
    recent = select(*cases.c["group_key", "opened_at"]).where(*own)
    rows = store.database.rows(recent.where(cases.c.opened_at > time.time() - HOUR_S))
    return [Opened(*row) for row in rows]
