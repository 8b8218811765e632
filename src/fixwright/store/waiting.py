"""The groups that wait for a case, and how much of its limits a service has used."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from sqlalchemy import bindparam, func, select

from fixwright.domain.admission import Backlog, Load, Opened
from fixwright.domain.case import FIX_PENDING, Case
from fixwright.domain.holds import HOUR_S
from fixwright.domain.trigger import FlagTrigger, Policy, Quota, kinds_where
from fixwright.store.store import Store
from fixwright.store.tables import cases

_PENDING = (
    select(cases.c.kind, func.count().label("cases"))
    .where(cases.c.outcome.in_(FIX_PENDING), cases.c.service == bindparam("name"))
    .group_by(cases.c.kind)
)
_RECENT = select(*cases.c["kind", "group_key", "opened_at"]).where(
    cases.c.service == bindparam("name"), cases.c.opened_at > bindparam("since")
)


def backlogs_of(store: Store, service: str) -> list[Backlog]:
    backlogs = store.cases.backlogs(service)
    crashes = [each.trigger.key for each in backlogs if each.trigger.policy.is_crash]
    impacts = store.crashes.impacts(crashes) if crashes else {}
    return [replace(each, impact=impacts.get(each.trigger.key)) for each in backlogs]


def load_of(store: Store, service: str, running: Sequence[Case] | None = None) -> Load:
    """`running` has the service's active cases, if the caller has read them."""
    if running is None:
        running = store.cases.listed(service, active=True)
    recent = store.database.rows(_RECENT, name=service, since=time.time() - HOUR_S)
    at_work = [case.policy for case in running if case.policy.quota == "defects"]
    pending = {row.kind: row.cases for row in store.database.rows(_PENDING, name=service)}

    def drafts(counts: Callable[[Policy], bool]) -> int:
        kinds = kinds_where(lambda its: its.quota == "defects" and counts(its))
        return sum(map(counts, at_work)) + sum(pending.get(kind, 0) for kind in kinds)

    def opened(quota: Quota) -> list[Opened]:
        kinds = kinds_where(lambda its: its.quota == quota)
        return [Opened(row.group_key, row.opened_at) for row in recent if row.kind in kinds]

    triggers = (case.trigger for case in running)
    return Load(
        flags_at_work=frozenset(each.rule for each in triggers if isinstance(each, FlagTrigger)),
        at_work=len(at_work),
        outages=[each.at for each in opened("outages")],
        incidents=[each.at for each in opened("incidents")],
        runs=[each.at for each in opened("runs")],
        last_hour=opened("defects"),
        drafts=drafts(lambda its: True),
        crash_drafts=drafts(lambda its: its.is_crash),
    )
