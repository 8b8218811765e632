"""How many requests and callers each crash and violation has hurt, day by day in UTC."""

import struct
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, func, select

from fixwright.domain.crash import Impact
from fixwright.domain.instants import seconds_of
from fixwright.domain.spend import DAY_S
from fixwright.domain.trigger import Trigger, read_trigger
from fixwright.store.database import AnyRow, Queries
from fixwright.store.tables import groups, harm

DAYS_KEPT = 90
CONTENDERS = 2
"""For each place in a ranking, so many groups have their callers counted across days."""

_KNOWN = select(harm).where(
    harm.c.group_key.in_(bindparam("keys", expanding=True)),
    harm.c.day.in_(bindparam("days", expanding=True)),
    harm.c.service == bindparam("name"),
)


class _Daily(Impact):
    """A page reads thousands of these, so it is smaller. It counts callers to within about 6%."""

    exact_callers = 256


def day_of(at: float) -> int:
    return int(at // DAY_S)


def harm_of(caller: str | None, at: str) -> Impact:
    """Of one request. A service's clock may be ahead of ours."""
    return Impact.of_one(caller, min(time.time(), seconds_of(at)))


@dataclass(frozen=True)
class GroupHarm:
    trigger: Trigger
    latest_case: str | None
    impact: Impact
    daily: list[int]
    """The requests hurt on each day, up to today."""


class Harm(Queries):
    def add_within(
        self, connection: Connection, service: str, hurt: Iterable[tuple[str, Impact]]
    ) -> None:
        """Under the service's lock. Each comes with its group's key, and lies within one day."""
        parts = defaultdict[tuple[str, int], list[Impact]](list)
        for key, impact in hurt:
            parts[key, day_of(impact.last_at)].append(impact)
        if not parts:
            return
        keys, days = ([*set(each)] for each in zip(*parts, strict=True))
        for row in connection.execute(_KNOWN, {"name": service, "keys": keys, "days": days}):
            if (row.group_key, row.day) in parts:
                parts[row.group_key, row.day].append(_impact(row))
        rows = [_row(service, *place, _Daily.total(each)) for place, each in parts.items()]
        connection.execute(self._database.upsert(harm), rows)

    def move_within(self, connection: Connection, service: str, old: str, new: str) -> None:
        taken = delete(harm).where(harm.c.group_key == old, harm.c.service == service)
        rows = connection.execute(taken.returning(harm)).all()
        self.add_within(connection, service, ((new, _impact(row)) for row in rows))

    def worst(self, service: str, days: int, limit: int) -> list[GroupHarm]:
        """By callers, and then by requests. With no `service`, of all.

        Where a service does not say who asked, each request counts as a caller.
        """
        today = day_of(time.time())
        period = range(today - days + 1, today + 1)
        within = harm.c.day >= period.start
        key = harm.c.group_key.concat("").label("key")  # so that its index is not chosen
        callers = func.coalesce(func.nullif(harm.c.callers, 0), harm.c.requests)
        totals = func.sum(callers).desc(), func.sum(harm.c.requests).desc()
        ranked = select(key).where(within).group_by("key").order_by(*totals, "key")
        if service:
            ranked = ranked.where(harm.c.service == service)
        keys = self._database.scalars(ranked.limit(CONTENDERS * limit))

        by_day = defaultdict[str, dict[int, Impact]](dict)
        for row in self._database.rows(select(harm).where(harm.c.group_key.in_(keys), within)):
            by_day[row.group_key][row.day] = _impact(row)
        found = [
            GroupHarm(
                trigger=read_trigger(group.body),
                latest_case=group.latest_case,
                impact=_Daily.total(own.values()),
                daily=[own[day].requests if day in own else 0 for day in period],
            )
            for group in self._database.rows(select(groups).where(groups.c.key.in_(keys)))
            if (own := by_day[group.key])
        ]
        return sorted(found, key=_worst_first)[:limit]

    def prune(self, service: str) -> None:
        old = harm.c.day <= day_of(time.time()) - DAYS_KEPT, harm.c.service == service
        if self._database.row(select(harm.c.day).where(*old).limit(1)):
            self._database.change(delete(harm).where(*old))


def _worst_first(group: GroupHarm) -> tuple[int, int, str]:
    impact = group.impact
    return -(impact.callers or impact.requests), -impact.requests, group.trigger.key


def _row(service: str, group_key: str, day: int, impact: Impact) -> dict[str, object]:
    return {
        "service": service,
        "group_key": group_key,
        "day": day,
        "requests": impact.requests,
        "callers": impact.callers,
        "caller_hashes": struct.pack(f"<{len(impact.caller_hashes)}Q", *impact.caller_hashes),
        "first_at": impact.first_at,
        "last_at": impact.last_at,
    }


def _impact(row: AnyRow) -> Impact:
    hashes = struct.unpack(f"<{len(row.caller_hashes) // 8}Q", row.caller_hashes)
    return _Daily(row.requests, list(hashes), row.first_at, row.last_at)
