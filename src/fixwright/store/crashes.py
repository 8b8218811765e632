"""Crashes are counted by their fingerprint as they come, and only a few of each are stored.

A fingerprint stands in for the group's key until the coordinator has mapped its frames to the
repository. So taking a crash in never waits for a repository.
"""

import time
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import (
    ColumnElement,
    Connection,
    bindparam,
    delete,
    exists,
    func,
    select,
    update,
)

from fixwright.domain.case import Case
from fixwright.domain.crash import Impact
from fixwright.domain.deduplication import mark_of
from fixwright.domain.errors import Parked
from fixwright.domain.grouping import Batch, Judged
from fixwright.domain.observation import Observation, with_mark
from fixwright.domain.trigger import Trigger
from fixwright.store.database import AnyRow, Queries
from fixwright.store.harm import Harm, harm_of
from fixwright.store.tables import cases, crash_ids, groups, observations, stacks

SAMPLES = 20
"""So many of each fingerprint are stored at once. After them, one now and then."""
RESAMPLE_S = 60
IDS_KEPT = 50_000
"""A crash that is sent again is recognised if fewer than this many have come since."""
MOST_STACKS = 5_000
RETRY_S = 60

_OWN = stacks.c.service == bindparam("name")
_BY_FINGERPRINT = select(stacks).where(
    _OWN, stacks.c.fingerprint.in_(bindparam("fingerprints", expanding=True))
)
_UNGROUPED = select(func.count()).where(_OWN, stacks.c.group_key.is_(None))
_KNOWN_IDS = select(crash_ids.c.id).where(
    crash_ids.c.service == bindparam("name"), crash_ids.c.id.in_(bindparam("ids", expanding=True))
)
_REMEMBER_IDS = crash_ids.insert()
_NEWEST_ID = select(func.max(crash_ids.c.seq)).scalar_subquery()
_FORGET_IDS = delete(crash_ids).where(crash_ids.c.seq <= _NEWEST_ID - bindparam("kept"))
_WAITS = select(
    exists().where(observations.c.group_key == bindparam("key"), observations.c.case_id.is_(None))
)


class Crashes(Queries):
    def count(
        self, connection: Connection, service: str, page: Batch
    ) -> tuple[list[Judged], list[Judged]]:
        """Under the service's lock. Returns those that are new, and those of them to store."""
        if not page.crashes:
            return [], []

        def identity(seen: Observation) -> str:
            return with_mark(seen.id, mark_of(seen)) if page.ids_may_recur else seen.id

        by_id = {identity(each.observation): each for each in page.crashes}
        seen = set(connection.scalars(_KNOWN_IDS, {"name": service, "ids": [*by_id]}))
        new = [each for name, each in by_id.items() if name not in seen]
        rows = [{"service": service, "id": name} for name in by_id if name not in seen]
        if rows:
            connection.execute(_REMEMBER_IDS, rows)
            connection.execute(_FORGET_IDS, {"kept": IDS_KEPT})

        alike = defaultdict[str, list[Judged]](list)
        for each in new:
            alike[each.group_key or ""].append(each)
        found = connection.execute(_BY_FINGERPRINT, {"name": service, "fingerprints": [*alike]})
        known = {row.fingerprint: row for row in found}
        if alike.keys() - known.keys():
            _require_room(connection, service)
        kept, hurt = [], list[tuple[str, Impact]]()
        for fingerprint, more in alike.items():
            before = known.get(fingerprint)
            impacts = [harm_of(each.observation.caller, each.observation.at) for each in more]
            kept += self._add(connection, service, fingerprint, before, more, impacts)
            hurt += (((before and before.group_key) or fingerprint, each) for each in impacts)
        Harm(self._database).add_within(connection, service, hurt)
        return new, kept

    def _add(
        self,
        connection: Connection,
        service: str,
        fingerprint: str,
        before: AnyRow | None,
        more: list[Judged],
        impacts: list[Impact],
    ) -> list[Judged]:
        now = time.time()
        group_key = before.group_key if before else None
        stored, sampled_at = (before.stored, before.sampled_at) if before else (0, now)

        kept = more[: max(0, SAMPLES - stored)]
        if not kept and now - sampled_at >= RESAMPLE_S:  # admission has to hear that it goes on
            sampled_at = now
            if not connection.scalar(_WAITS, {"key": group_key or fingerprint}):
                kept = more[-1:]
        connection.execute(
            self._database.upsert(stacks),
            {
                "service": service,
                "fingerprint": fingerprint,
                "revision": more[0].observation.revision,
                "group_key": group_key,
                "stored": stored + len(kept),
                "sampled_at": sampled_at,
                "received_at": now,
                **vars(Impact.total([*impacts, _impact(before)] if before else impacts)),
            },
        )
        return [replace(each, group_key=group_key or fingerprint) for each in kept]

    def ungrouped(self, service: str, limit: int) -> dict[str, Observation]:
        """One stored crash for each fingerprint that has no group yet, the oldest first."""
        pending = select(stacks.c.fingerprint).where(_OWN, stacks.c.group_key.is_(None))
        firsts = select(func.min(observations.c.seq).label("seq"))
        firsts = firsts.where(observations.c.group_key.in_(pending), ~observations.c.gone)
        firsts = firsts.group_by(observations.c.group_key).order_by("seq").limit(limit)
        query = select(*observations.c["group_key", "body"]).where(observations.c.seq.in_(firsts))
        rows = self._database.rows(query.order_by(observations.c.seq), name=service)
        return {row.group_key: Observation(**row.body) for row in rows}

    def regroup(self, service: str, triggers: dict[str, Trigger]) -> None:
        """Move what waits under each fingerprint, or under a provisional key, to its group."""
        with self._database.write(lock=service) as connection:
            for old, trigger in triggers.items():
                group = {"key": trigger.key, "service": service, "body": trigger.plain()}
                self._database.insert_new(connection, groups, retry_asked=False, **group)
                waiting = observations.c.group_key == old, observations.c.case_id.is_(None)
                connection.execute(
                    update(observations).where(*waiting).values(group_key=trigger.key)
                )
                own = stacks.c.service == service, stacks.c.fingerprint == old
                connection.execute(update(stacks).where(*own).values(group_key=trigger.key))
                if old != trigger.key:  # a provisional group is named by a customer's path
                    Harm(self._database).move_within(connection, service, old, trigger.key)
                    unused = (~exists().where(t.c.group_key == old) for t in (observations, cases))
                    connection.execute(delete(groups).where(groups.c.key == old, *unused))

    def impacts(self, group_keys: Collection[str]) -> dict[str, Impact]:
        return self._totals("group_key", stacks.c.group_key.in_(group_keys))

    def of_case(self, case: Case) -> Impact | None:
        """The crash's impact in the revisions that this case's observations come from."""
        if not case.policy.is_crash:
            return None
        own = select(observations.c.revision).where(observations.c.case_id == case.id).distinct()
        met = set(self._database.scalars(own))
        impacts = self.by_revision(case.trigger.key)
        counted = met if met <= impacts.keys() else {*met, ""}  # old ones have been added up
        parts = [impacts[name] for name in counted & impacts.keys()]
        return Impact.total(parts) if parts else None

    def by_revision(self, group_key: str) -> dict[str, Impact]:
        return self._totals("revision", stacks.c.group_key == group_key)

    def _totals(self, by: str, which: ColumnElement[bool]) -> dict[str, Impact]:
        parts = defaultdict[str, list[Impact]](list)
        for row in self._database.rows(select(stacks).where(which)):
            parts[getattr(row, by)].append(_impact(row))
        return {key: Impact.total(each) for key, each in parts.items()}

    def revisions_before(self, group_key: str, at: float) -> set[str]:
        """Those in which the group had crashed by then."""
        then = observations.c.group_key == group_key, observations.c.stored_at <= at
        return set(self._database.scalars(select(observations.c.revision).where(*then).distinct()))

    def last_received(self, service: str) -> float:
        latest = select(func.max(stacks.c.received_at)).where(_OWN)
        return self._database.scalar(latest, name=service) or 0

    def compact(self, service: str, before: float) -> None:
        """Add up the fingerprints that are old, or too many, into one row for each group."""
        own = select(stacks).where(_OWN, stacks.c.revision != "")
        surplus = own.where(stacks.c.group_key.is_not(None)).order_by(stacks.c.received_at.desc())
        queries = surplus.offset(MOST_STACKS), own.where(stacks.c.received_at < before)
        if not any(self._database.row(each, name=service) for each in queries):
            return
        with self._database.write(lock=service) as connection:
            for query in queries:
                for row in connection.execute(query, {"name": service}).all():
                    self._retire(connection, row)

    def _retire(self, connection: Connection, row: AnyRow) -> None:
        own = stacks.c.service == row.service
        connection.execute(delete(stacks).where(own, stacks.c.fingerprint == row.fingerprint))
        if row.group_key:
            earlier = connection.execute(
                select(stacks).where(own, stacks.c.fingerprint == row.group_key)
            )
            impact = Impact.total(map(_impact, [row, *earlier]))
            values = {**row._mapping, **vars(impact), "fingerprint": row.group_key, "revision": ""}
            connection.execute(self._database.upsert(stacks), values)


def _require_room(connection: Connection, service: str) -> None:
    if connection.execute(_UNGROUPED, {"name": service}).scalar_one() >= MOST_STACKS:
        message = (
            f"{MOST_STACKS:,} different crashes of {service} wait to be grouped. "
            "`fixwright cases` says if the repository cannot be read."
        )
        raise Parked("held_back", message, RETRY_S)


def _impact(row: AnyRow) -> Impact:
    return Impact(row.requests, row.caller_hashes, row.first_at, row.last_at)
