"""Stored observations, and the state of each service's feed.

A batch and its cursor are saved together, or not at all.

A service that counts its ids starts at 1 again when it is redeployed. Cases refer to observations
by id, so a new one with an old id is stored under a longer one, such as `17~9f2c41d07ab3`. That
depends only on its time and its content, so it is found there if it comes again.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated, Any

from pydantic import BeforeValidator
from sqlalchemy import ColumnElement, Connection, bindparam, func, select, update

from fixwright.domain.deduplication import Checkpoint, content_of, mark_of
from fixwright.domain.fields import same
from fixwright.domain.grouping import Batch, Judged
from fixwright.domain.instants import seconds_of, to_the_second
from fixwright.domain.observation import Observation, with_mark
from fixwright.domain.record import Record
from fixwright.store.crashes import Crashes
from fixwright.store.database import Queries
from fixwright.store.harm import Harm, harm_of
from fixwright.store.tables import cases, groups, observations, services, tallies

Storable = Callable[[Observation], Observation]

REREAD = "feed", "reread"
"""The kind and the name of the tally of how often a feed was read again from its start."""

CHECKS, OPENAPI = "checks", "openapi"
"""Kinds of tally: what the checks have covered and flagged, and what is wrong with that file."""

_BODIES = select(observations.c.body).where(~observations.c.gone)
_SET = update(services).where(services.c.name == bindparam("service"))
_OF_CASE = observations.c.case_id == bindparam("case")
_OF_EACH = observations.c.case_id == cases.c.id
_STORED = select(func.count()).where(_OF_EACH)
_PRUNED = select(func.coalesce(func.sum(observations.c.folded), 0)).where(
    _OF_EACH, observations.c.folded.is_not(None)
)
_BY_ID = select(*observations.c["id", "body", "mark", "stored_at"]).where(
    observations.c.service == bindparam("service"),
    observations.c.id.in_(bindparam("ids", expanding=True)),
)
_COUNTS = select(cases.c.id, _STORED.scalar_subquery() + _PRUNED.scalar_subquery()).where(
    cases.c.id.in_(bindparam("ids", expanding=True))
)


class Tally(Record):
    kind: str
    name: str
    total: int
    example: str

    @property
    def is_reread(self) -> bool:
        return (self.kind, self.name) == REREAD

    @property
    def is_error(self) -> bool:
        return bool(self.example) and not self.is_reread and self.kind != OPENAPI


class Feed(Record):
    """The state of collection for one service."""

    name: str
    paused: bool = False
    sample_credit: float = 0
    cursor: str | None = None
    collected_at: float | None = None
    problem: str | None = None
    switched: bool = False
    """A person has run `collect on` or `collect off`, which overrides the global default."""
    cases_left: int | None = None
    """How many more cases may open before it pauses itself. None is no limit."""
    caught_up_at: float | None = None
    """When its feed was last read to the end, or it last posted."""
    observed_at: float | None = None
    """The service's own time for the newest observation of the last page that had any."""
    held_back: bool = False
    """So many violations wait for a case that no more observations are taken in."""
    bookmark: Annotated[Checkpoint, BeforeValidator(lambda stored: stored or {})] = Checkpoint()
    checked_through: int | None = None
    """The number of the last observation that the checks have read."""

    def collects(self, by_default: bool) -> bool:
        return not self.paused and (self.switched or by_default)


class Observations(Queries):
    def feed(self, service: str) -> Feed:
        own = select(services).where(services.c.name == service)
        return self._database.record(Feed, own) or Feed(name=service)

    def feeds(self) -> list[Feed]:
        return self._database.records(Feed, select(services).order_by(services.c.name))

    def pause(
        self, service: str, paused: bool, cases_left: int | None = None, *, lasting: bool = True
    ) -> None:
        """Pause or resume collection, and reset `cases_left`. `lasting` overrides the default."""
        with self._database.write(lock=service) as connection:
            self._set(connection, service, paused=paused, switched=lasting, cases_left=cases_left)

    def report_problem(self, service: str, problem: str | None) -> None:
        with self._database.write() as connection:
            self._set(connection, service, problem=problem)

    def unseen(
        self, service: str, arrived: Sequence[Observation], storable: Storable
    ) -> list[Observation]:
        """Those that are not stored, once each. It saves judging the others."""
        with self._database.read() as connection:
            names = _ids_to_store(connection, service, arrived, storable)
        return list(compress(arrived, names))

    def rewind(self, before: Feed, bookmark: Checkpoint, why: str) -> None:
        """Have the feed read from its start, unless another collector has moved the cursor."""
        with self._database.write(lock=before.name) as connection:
            if self._has_cursor(connection, before):
                self._set(connection, before.name, cursor=None, bookmark=bookmark.plain())
                faults = [(*REREAD, f"at {to_the_second(time.time())}, as {why}")]
                self._add_tallies(connection, before.name, Batch(None, None, faults=faults))

    def hold_back(self, service: str, held_back: bool) -> None:
        with self._database.write() as connection:
            self._set(connection, service, held_back=held_back)

    def save(
        self, before: Feed, batch: Batch, *, is_last: bool = False, problem: str | None = None
    ) -> bool:
        """Returns False, saving nothing, if another collector has moved the cursor meanwhile."""
        service = before.name
        with self._database.write(lock=service) as connection:
            if not self._has_cursor(connection, before):
                return False

            # A feed's last page leaves the cursor where it was, so two may both get this far.
            place = {"cursor": batch.cursor, "bookmark": before.bookmark.plain()}
            self._add(connection, service, batch, is_last, problem=problem, **place)
        return True

    def _has_cursor(self, connection: Connection, feed: Feed) -> bool:
        cursor = select(services.c.cursor).where(services.c.name == feed.name)
        return bool(connection.scalar(cursor) == feed.cursor)

    def add(self, service: str, batch: Batch) -> int:
        """Observations that came from no feed. Returns how many were new."""
        with self._database.write(lock=service) as connection:
            return self._add(connection, service, batch, is_last=True)

    def _add(
        self, connection: Connection, service: str, batch: Batch, is_last: bool, **state: object
    ) -> int:
        crashes, samples = Crashes(self._database).count(connection, service, batch)
        samples = [replace(each, observation=batch.storable(each.observation)) for each in samples]
        judged = [*batch.judged, *samples]
        arrived = [each.observation for each in judged]
        names = _ids_to_store(connection, service, arrived, batch.storable)
        named = {name: each for name, each in zip(names, judged, strict=True) if name}
        self._add_observations(connection, service, named)
        new = [*compress(batch.judged, names), *crashes]
        self._add_tallies(connection, service, replace(batch, judged=new))

        state["collected_at"] = time.time()
        if batch.sample_credit is not None:
            state["sample_credit"] = batch.sample_credit
        if is_last:
            state["caught_up_at"] = state["collected_at"]
        if new:
            state["observed_at"] = seconds_of(max(each.observation.at for each in new))
        self._set(connection, service, **state)
        return len(new)

    def tallies(self, service: str) -> list[Tally]:
        query = select(*tallies.c["kind", "name", "total", "example"])
        query = query.where(tallies.c.service == service).order_by(*tallies.primary_key)
        return self._database.records(Tally, query)

    def get(self, service: str, ids: Collection[str]) -> list[Observation]:
        """Those observations, in the order they came."""
        return self._oldest(_of(service) & observations.c.id.in_(ids), len(ids))

    def count(self, case_id: str) -> int:
        return self.counts([case_id]).get(case_id, 0)

    def counts(self, case_ids: Sequence[str]) -> dict[str, int]:
        return {name: int(count) for name, count in self._database.rows(_COUNTS, ids=case_ids)}

    def has_any(self, case_id: str) -> bool:
        """Whether the case has one that has neither expired nor been erased."""
        own = select(observations.c.seq).where(_OF_CASE, ~observations.c.gone)
        return self._database.row(own.limit(1), case=case_id) is not None

    def waiting(self, service: str, but_for: Collection[str] = ()) -> int:
        """How many violations and samples belong to no case yet, leaving out those groups."""
        waits = observations.c.group_key.is_not(None), observations.c.case_id.is_(None)
        counted = observations.c.group_key.not_in(but_for)
        return int(self._database.scalar(select(func.count()).where(_of(service), *waits, counted)))

    def of_case(self, case_id: str, limit: int) -> list[Observation]:
        """Up to `limit` of the case's observations: the oldest half, and the newest."""
        own = observations.c.case_id == case_id
        both = [*self._oldest(own, limit - limit // 2), *self._newest(own, limit // 2)]
        return list({each.id: each for each in both}.values())

    def newest(self, service: str, limit: int) -> list[Observation]:
        return self._newest(_of(service), limit)

    def healthy(self, service: str, limit: int) -> list[Observation]:
        return self._newest(_of(service) & (observations.c.standing == "healthy"), limit)

    def sampled_shapes(self, service: str, among: Collection[int]) -> list[int]:
        shape = observations.c.shape
        query = select(shape).where(_of(service), shape.is_not(None), shape.in_(among))
        return self._database.scalars(query)

    def novel(self, case_id: str, limit: int) -> list[Observation]:
        """The case's samples that were the first of their shape."""
        is_novel = (observations.c.shape + 0).is_not(None)  # so that its index is not chosen
        return self._newest((observations.c.case_id == case_id) & is_novel, limit)

    def nearby(self, service: str, seen: Observation, limit: int) -> list[Observation]:
        """Those that came just before and after it, and its caller's from ten times as far."""
        row = observations.c
        seq = self._database.scalar(select(row.seq).where(_of(service), row.id == seen.id)) or 0
        before, after = _of(service) & (row.seq < seq), _of(service) & (row.seq > seq)
        found = [*self._newest(before, limit), *self._oldest(after, limit // 2)]
        if seen.caller:
            own = (row.caller == seen.caller) & row.seq.between(seq - 10 * limit, seq + 10 * limit)
            found += [
                *self._newest(before & own, limit // 10),
                *self._oldest(after & own, limit // 10),
            ]
        return list({each.id: each for each in found}.values())

    def earlier(self, service: str, observation_id: str, limit: int) -> list[Observation]:
        """Those before it for which the profile's `related_by` gave the same value."""
        own = select(*observations.c["seq", "related"])
        row = self._database.row(own.where(_of(service), observations.c.id == observation_id))
        if row is None or row.related is None:
            return []
        related = (observations.c.related == row.related) & (observations.c.seq < row.seq)
        return self._oldest(_of(service) & related, limit)

    def _oldest(self, condition: ColumnElement[bool], limit: int) -> list[Observation]:
        query = _BODIES.where(condition).order_by(observations.c.seq)
        return [Observation(**row.body) for row in self._database.rows(query.limit(limit))]

    def _newest(self, condition: ColumnElement[bool], limit: int) -> list[Observation]:
        query = _BODIES.where(condition).order_by(observations.c.seq.desc())
        return [Observation(**row.body) for row in self._database.rows(query.limit(limit))][::-1]

    def _set(self, connection: Connection, service: str, **values: object) -> None:
        if not connection.execute(_SET, {"service": service, **values}).rowcount:
            self._database.insert_new(connection, services, **Feed(name=service).plain())
            connection.execute(_SET, {"service": service, **values})

    def _add_observations(
        self, connection: Connection, service: str, named: Mapping[str, Judged]
    ) -> None:
        triggers = {each.trigger.key: each.trigger for each in named.values() if each.trigger}
        for key, trigger in triggers.items():
            values = {"key": key, "service": service, "body": trigger.plain(), "retry_asked": False}
            self._database.insert_new(connection, groups, **values)

        now = time.time()
        rows = [
            {
                "service": service,
                "id": name,
                "mark": mark_of(each.observation),
                "revision": each.observation.revision,
                "standing": each.standing,
                "body": _body(each.observation, name),
                "related": each.related,
                "stored_at": now,
                "group_key": each.trigger.key if each.trigger else each.group_key,
                "caller": each.observation.caller,
                "shape": each.new_shape,
            }
            for name, each in named.items()
        ]
        self._database.insert_all_new(connection, observations, rows)
        hurt = (
            (each.trigger.key, harm_of(each.observation.caller, each.observation.at))
            for each in named.values()
            if each.trigger and not each.trigger.policy.is_unjudged
        )
        Harm(self._database).add_within(connection, service, hurt)

    def _add_tallies(self, connection: Connection, service: str, batch: Batch) -> None:
        noted = [("standing", str(each.standing), "") for each in batch.judged] + batch.faults
        examples = {(kind, name): example for kind, name, example in noted}
        for (kind, name), total in Counter((kind, name) for kind, name, _ in noted).items():
            key = {"service": service, "kind": kind, "name": name}
            row = key | {"total": total, "example": examples[kind, name]}
            connection.execute(self._database.upsert(tallies, adding="total"), row)


def take_allowance(connection: Connection, service: str, by_default: bool) -> bool:
    """Count one case, under the service's lock; False if its collection is off."""
    own = services.c.name == service
    row = connection.execute(select(services).where(own)).first()
    feed = Feed(**row._mapping) if row else Feed(name=service)
    if not feed.collects(by_default):
        return False
    if feed.cases_left is not None:
        left = feed.cases_left - 1
        connection.execute(update(services).where(own).values(cases_left=left, paused=left <= 0))
    return True


def _of(service: str) -> ColumnElement[bool]:
    return observations.c.service == service


def _body(observation: Observation, stored_as: str) -> dict[str, object]:
    """As `model_dump`, which would copy the request and the result for nothing."""
    raised = observation.exception
    fields = vars(observation) | {"id": stored_as, "exception": raised and raised.plain()}
    return {name: value for name, value in fields.items() if value is not None}


@dataclass(frozen=True, slots=True)
class _Stored:
    body: dict[str, Any]
    """Empty once it has been erased."""
    mark: str | None = None
    stored_at: float = 0

    def matches(self, seen: Observation, storable: Storable) -> bool:
        if not self.body and not self.mark:  # stored by a release that made no marks
            return seconds_of(seen.at) <= self.stored_at
        return self._equals(seen) or self._equals(storable(seen))

    def _equals(self, seen: Observation) -> bool:
        if not self.body:
            return self.mark == mark_of(seen)
        return same(content_of(Observation.model_validate(self.body)), content_of(seen))


def _ids_to_store(
    connection: Connection, service: str, arrived: Sequence[Observation], storable: Storable
) -> list[str | None]:
    """For each, the id to store it under; or None if it is stored, or is earlier in `arrived`."""
    choices = [[each.id, with_mark(each.id, each.at)] for each in arrived]
    stored = _stored(connection, service, [name for names in choices for name in names])
    chosen: list[str | None] = []
    for seen, names in zip(arrived, choices, strict=True):
        is_repeat = any(stored[name].matches(seen, storable) for name in names if name in stored)
        if not is_repeat and names[-1] in stored:  # one id and one time, but two bodies
            names.append(with_mark(seen.id, mark_of(seen)))
            stored |= _stored(connection, service, names[-1:])
            is_repeat = names[-1] in stored
        name = None if is_repeat else next(each for each in names if each not in stored)
        if name:
            stored[name] = _Stored(vars(seen))
        chosen.append(name)
    return chosen


def _stored(connection: Connection, service: str, ids: Collection[str]) -> dict[str, _Stored]:
    rows = connection.execute(_BY_ID, {"service": service, "ids": ids}) if ids else ()
    return {row.id: _Stored(row.body, row.mark, row.stored_at) for row in rows}
