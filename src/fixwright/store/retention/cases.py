"""Prunes finished cases, rows that belong to no case, and blobs that no record names.

An old case first loses its working detail, and then, if the owner has set a limit, everything. The
first step keeps each proof with all that it names, every failure, and what was spent.
"""

import base64
import re
import time
from collections.abc import Collection, Iterator, Sequence
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Table,
    Text,
    cast,
    delete,
    exists,
    func,
    insert,
    or_,
    select,
    tuple_,
    update,
)

from fixwright.domain.case import FIX_PENDING
from fixwright.domain.record import JsonObject, compact
from fixwright.store import tables
from fixwright.store.case_records import SPANS
from fixwright.store.database import Database, Queries
from fixwright.store.tables import (
    alerts,
    assessments,
    attempts,
    blobs,
    cases,
    events,
    executions,
    files,
    groups,
    jobs,
    lives,
    model_calls,
    observations,
    phases,
    policy_is,
    pull_requests,
    stacks,
    terms,
)

AT_ONCE = 1_000
PAUSE_S = 0.02  # SQLite has one writer, and no queue for the next

PRUNED = "pruned"
MARK = "[pruned: older than FIXWRIGHT_KEEP_DETAIL_DAYS]"
LONGEST_KEPT = 200
CASES_AT_ONCE = 10
BLOBS_AT_ONCE = 20

_NOTE = (
    "Prompts, long arguments and results of steps, spans, and logs and files that no proof needs "
    "were removed for their age. Proofs, changes, plans, replies, failures and spend stay."
)
_NO_PROMPT = {"messages": [{"role": "system", "content": MARK}], "schema": None}
_IS_TRIMMED = exists().where(files.c.case_id == cases.c.id, files.c.kind == PRUNED)
_DIGEST = re.compile("[0-9a-f]{64}")

T = TypeVar("T")

_its_follow_up = lives.c.case_id == cases.c.id

IS_ACTIVE: ColumnElement[bool] = or_(
    cases.c.closed_at.is_(None),
    cases.c.outcome.in_(FIX_PENDING),
    exists().where(_its_follow_up, ~lives.c.over),
    ((cases.c.outcome == "merged") | policy_is(lambda its: its.has_issue or its.awaits_green))
    & ~exists().where(_its_follow_up),
    ~policy_is(lambda its: its.is_one_shot)  # nobody takes over a killed command's jobs
    & exists().where(jobs.c.case_id == cases.c.id, jobs.c.state != "done"),
)
"""A case that is running, waits for a person, is followed, or has a job left."""


def batches(items: Sequence[T], size: int | None = None) -> Iterator[list[T]]:
    """Each is for a transaction of its own, with room for other writers between them."""
    size = size or AT_ONCE
    for start in range(0, len(items), size):
        time.sleep(PAUSE_S if start else 0)
        yield list(items[start : start + size])


class OldCases(Queries):
    def to_trim(self, before: float) -> list[str]:
        return self._finished(before, ~_IS_TRIMMED)

    def to_delete(self, before: float) -> list[str]:
        return self._finished(before, _is_deletable())

    def trim(self, ids: list[str]) -> int:
        total = 0
        for batch in batches(ids, CASES_AT_ONCE):
            with self._database.write(lock="events") as connection:  # as the journal's writers
                still = select(cases.c.id).where(cases.c.id.in_(batch), ~IS_ACTIVE, ~_IS_TRIMMED)
                for case_id in connection.scalars(still).all():
                    _trim(connection, case_id)
                    total += 1
        return total

    def delete(self, case_id: str) -> str | None:
        """Returns its service, unless it has gone already or is still needed."""
        own = select(cases.c.service).where(cases.c.id == case_id)
        if (row := self._database.row(own)) is None:
            return None
        with self._database.write(lock=row.service) as connection:
            service: str | None = connection.scalar(own.where(~IS_ACTIVE, _is_deletable()))
            if service:
                _delete(connection, case_id)
        return service

    def _finished(self, before: float, also: ColumnElement[bool]) -> list[str]:
        """Its age counts from the last thing that happened to it, such as a merge."""
        lately = events.c.case_id == cases.c.id, events.c.at >= before, events.c.kind != PRUNED
        due = cases.c.closed_at < before, also, ~IS_ACTIVE, ~exists().where(*lately)
        return self._database.scalars(select(cases.c.id).where(*due))


def _is_deletable() -> ColumnElement[bool]:
    """Without its case, an issue would be worked on again, or a pull request number reused."""
    own, later = pull_requests.alias().c, pull_requests.alias().c
    has_a_later = exists().where(later.service == own.service, later.number > own.number)
    stands = assessments.c.service == cases.c.service, assessments.c.recheck_at > time.time()
    its_own = assessments.c.group_key == cases.c.group_key, assessments.c.case_id == cases.c.id
    return (
        ~policy_is(lambda its: its.has_issue)
        & ~exists().where(own.case_id == cases.c.id, ~has_a_later)
        & ~exists().where(observations.c.case_id == cases.c.id, ~observations.c.gone)
        & ~exists().where(*its_own, *stands)
    )


def _unneeded_files(connection: Connection, case_id: str) -> list[int]:
    """Logs that no proof names, and the base's files if no candidate changes them."""
    own = files.c.case_id == case_id, files.c.kind != SPANS
    rows = connection.execute(select(*files.c["seq", "kind", "name", "body"]).where(*own)).all()
    signed = b"".join(_signed_part(row.body) for row in rows)
    is_changed = any(row.kind == "candidate" for row in rows)
    return [
        row.seq
        for row in rows
        if (row.kind == "log" and row.name.encode() not in signed)
        or (row.kind == "snapshot" and not is_changed)
    ]


def _signed_part(body: Any) -> bytes:
    try:
        return base64.b64decode(body["payload"])
    except (ValueError, LookupError, TypeError):
        return b""


def _trim(connection: Connection, case_id: str) -> None:
    spare = (files.c.kind == SPANS) | files.c.seq.in_(_unneeded_files(connection, case_id))
    connection.execute(delete(files).where(files.c.case_id == case_id, spare))
    # The jobs that are named after the case are how a submission is read, and known again.
    of_steps = ~jobs.c.id.startswith(case_id, autoescape=True), jobs.c.problem.is_(None)
    connection.execute(delete(jobs).where(jobs.c.case_id == case_id, *of_steps))
    calls = update(model_calls).where(model_calls.c.case_id == case_id)
    connection.execute(calls.values(prompt=_NO_PROMPT))

    runs = select(*executions.c["id", "opening"]).where(executions.c.case_id == case_id)
    for run in connection.execute(runs).all():
        opening = run.opening | {name: MARK for name in ("brief", "guidance") if run.opening[name]}
        own = update(executions).where(executions.c.id == run.id)
        connection.execute(own.values(opening=opening))
        steps = select(*attempts.c["seq", "arguments", "result"])
        steps = steps.where(attempts.c.execution == run.id)
        for seq, arguments, result in connection.execute(steps).all():
            short = {"arguments": _short(arguments), "result": result and _short(result)}
            connection.execute(update(attempts).where(attempts.c.seq == seq).values(short))

    marker = {"case_id": case_id, "kind": PRUNED, "at": time.time()}
    connection.execute(insert(files).values(name="", body={}, **marker))
    connection.execute(insert(events).values(component="retention", text=_NOTE, **marker))


def _short(values: JsonObject) -> JsonObject:
    return {k: v if len(compact(v)) <= LONGEST_KEPT else MARK for k, v in values.items()}


def _delete(connection: Connection, case_id: str) -> None:
    runs = select(executions.c.id).where(executions.c.case_id == case_id)
    for table in (phases, attempts):
        connection.execute(delete(table).where(table.c.execution.in_(runs)))
    for table in tables.metadata.tables.values():
        if "case_id" in table.c:
            connection.execute(delete(table).where(table.c.case_id == case_id))
    key = connection.scalar(delete(cases).where(cases.c.id == case_id).returning(cases.c.group_key))
    its_group = groups.c.key == key, groups.c.latest_case == case_id
    connection.execute(update(groups).where(*its_group).values(latest_case=None))


class Leftovers:
    """Rows that belong to no case, and blobs that no record names."""

    def __init__(self, database: Database, before: float, *, dry_run: bool = False) -> None:
        self._database, self._before, self._dry_run = database, before, dry_run

    def drop_rows(self) -> int:
        total = sum(self._drop(table, which) for table, which in self._rows())
        for service in self._database.scalars(select(groups.c.service).distinct()):
            empty = (
                (groups.c.service == service)
                & ~exists().where(cases.c.group_key == groups.c.key)
                & ~exists().where(observations.c.group_key == groups.c.key)
            )
            total += self._drop(groups, empty, lock=service)
            counts = (stacks.c.service == service) & stacks.c.group_key.is_not(None)
            has_a_group = exists().where(groups.c.key == stacks.c.group_key)
            total += self._drop(stacks, counts & ~has_a_group, lock=service)
        return total

    def _rows(self) -> Iterator[tuple[Table, ColumnElement[bool]]]:
        before = self._before
        ended_at = func.coalesce(*jobs.c["ended_at", "available_at"])
        yield jobs, jobs.c.case_id.is_(None) & (jobs.c.state == "done") & (ended_at < before)
        resolved = alerts.c.ends_at.is_not(None) & (alerts.c.at < before)
        yield alerts, alerts.c.case_id.is_(None) & resolved
        asked = files.alias().c  # what follows is of a case that was never admitted
        is_unknown = ~exists().where(cases.c.id == asked.case_id)
        reports = select(asked.case_id).where(asked.kind == "complaint", asked.at < before)
        yield terms, terms.c.case_id.in_(reports.where(is_unknown))
        for table in (files, events):
            named = table.alias().c.case_id
            unknown = select(named).where(~exists().where(cases.c.id == named))
            yield table, table.c.case_id.in_(unknown) & (table.c.at < before)
        marks = files.alias().c  # a span may reach the database after its case was pruned
        trimmed = select(marks.case_id).where(marks.kind == PRUNED)
        yield files, (files.c.kind == SPANS) & files.c.case_id.in_(trimmed)

    def drop_blobs(self, *, trimmed: Collection[str] = (), deleted: Collection[str] = ()) -> int:
        """A dry run names the cases that it would have trimmed or deleted by now.

        Whoever is about to name a blob puts it first, which makes it new again.
        """
        is_old = blobs.c.used_at < self._before
        spare = set(self._database.scalars(select(blobs.c.digest).where(is_old)))
        if spare:
            spare.difference_update(self._named(trimmed, set(deleted)))
        if self._dry_run:
            return len(spare)
        return sum(
            self._database.change(delete(blobs).where(blobs.c.digest.in_(batch), is_old))
            for batch in batches(sorted(spare), BLOBS_AT_ONCE)
        )

    def _named(self, trimmed: Collection[str], deleted: set[str]) -> Iterator[str]:
        """Any digest in any record counts, since a third party's tool may store its own kinds."""
        with self._database.read() as connection:
            gone = {seq for case in trimmed for seq in _unneeded_files(connection, case)}
        waiting = select(cast(jobs.c.work, Text)).where(jobs.c.state != "done")
        for text in self._database.scalars(waiting):
            yield from _DIGEST.findall(text)

        records = select(*files.c["seq", "case_id", "name"], cast(files.c.body, Text))
        page = records.where(files.c.kind != SPANS).order_by(files.c.seq).limit(500)
        after = 0
        while rows := self._database.rows(page.where(files.c.seq > after)):
            for seq, case, name, text in rows:
                if seq not in gone and case not in deleted:
                    yield from _DIGEST.findall(f"{name} {text}")
            after = rows[-1].seq

    def _drop(self, table: Table, which: ColumnElement[bool], lock: str | None = None) -> int:
        found = self._database.rows(select(*table.primary_key).where(which))
        keys = [tuple(row) for row in found]
        if self._dry_run:
            return len(keys)
        total = 0
        for batch in batches(keys, 200):
            with self._database.write(lock=lock) as connection:
                these = tuple_(*table.primary_key).in_(batch)
                total += connection.execute(delete(table).where(these, which)).rowcount
        return total
