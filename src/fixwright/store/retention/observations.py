"""Removes observations: on request, by age, and past the limits on their number.

Receipts, pull requests and bundles hold only stand-ins, so none of them needs the raw observation.
One that is erased or expires leaves a blank row with its id, a short hash, its revision and its
case, so that counts stay right and it is not taken in again.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    delete,
    exists,
    false,
    func,
    select,
    update,
)
from sqlalchemy import case as when

from fixwright.capabilities.evidence import EARLIER, POOL, Sample
from fixwright.domain.observation import stem_of
from fixwright.domain.trigger import Trigger, read_trigger
from fixwright.store.case_records import SAMPLE
from fixwright.store.database import Database, Queries
from fixwright.store.retention.cases import IS_ACTIVE, batches
from fixwright.store.tables import cases, files, groups, observations, tallies

ERASED_AT_ONCE = 2_000
IDS_KEPT = 1_000
"""The newest ids stay though their content has gone, since a feed's last page is read again."""

_row = observations.c
_its_case = cases.c.id == _row.case_id
_OF_AN_ENDED_CASE = exists().where(_its_case, cases.c.closed_at.is_not(None))
_HELD_BY_AN_ACTIVE_CASE = exists().where(_its_case, IS_ACTIVE, _row.stored_at <= cases.c.closed_at)


class SurplusObservations:
    """Limits a service's observations by number.

    One that belongs to a case is counted, once it goes, on the first row of the same case and
    revision. That row stays, so the case's count is right and admission knows its revisions.
    """

    def __init__(self, database: Database, service: str, *, dry_run: bool = False) -> None:
        self._database, self._service, self._dry_run = database, service, dry_run
        self._own = _row.service == service

    def cap(self, *, loose: int, grouped: int, expired_before: float) -> int:
        """Keep the newest so many of each standing, and of each group. Returns how many went.

        Violations that wait for a case are not pruned: past their own limit, the feed waits.
        """
        unexpired = _row.stored_at >= expired_before  # or a dry run would count them twice
        surplus = [unexpired & alike for alike in self._standings(loose)]
        for group, older in self._groups(grouped):
            is_spare = _OF_AN_ENDED_CASE & ~_HELD_BY_AN_ACTIVE_CASE
            if group.policy.is_unjudged or group.policy.is_crash:
                is_spare |= _row.case_id.is_(None)
            surplus.append(older & ((unexpired & is_spare) | self._beyond_sample_pool(group)))

        may_go = ~_row.gone & _row.uncapped.is_(None)
        needed = self._needed() if surplus else set()  # after, so it has any sample taken before
        return sum(self._remove(may_go & each & ~_precedes_a_suspect(), needed) for each in surplus)

    def drop_blanks(self, before: float) -> int:
        """The rows that erasure has left, once they are as old as any that it would remove."""
        is_old = _row.stored_at < before
        blank = self._own & _row.gone & is_old & (_row.case_id.is_(None) | _OF_AN_ENDED_CASE)
        if not self._database.row(select(_row.seq).where(blank).limit(1)):
            return 0
        cutoff = self._cutoff(self._own, IDS_KEPT)
        blank &= ~_is_sampled(self._database, self._service)
        return self._remove(blank & (_row.seq <= cutoff), set()) if cutoff else 0

    def _standings(self, most: int) -> Iterator[ColumnElement[bool]]:
        seen = tallies.c.service == self._service, tallies.c.kind == "standing"
        names = select(tallies.c.name).where(*seen, tallies.c.total > most)
        for standing in self._database.scalars(names):
            alike = self._own & (_row.standing == standing)
            if cutoff := self._cutoff(alike, most):
                is_loose = _row.group_key.concat("").is_(None)  # so that its index is not chosen
                yield alike & (_row.seq <= cutoff) & is_loose

    def _groups(self, most: int) -> Iterator[tuple[Trigger, ColumnElement[bool]]]:
        own = _row.group_key.in_(select(groups.c.key).where(groups.c.service == self._service))
        keys = select(_row.group_key).where(own).group_by(_row.group_key)
        bodies = select(groups.c.body).where(groups.c.key.in_(keys.having(func.count() > most)))
        for group in map(read_trigger, self._database.scalars(bodies)):
            if cutoff := self._cutoff(_row.group_key == group.key, most):
                yield group, (_row.group_key == group.key) & (_row.seq <= cutoff)

    def _beyond_sample_pool(self, group: Trigger) -> ColumnElement[bool]:
        """Matches the open case's observations, except the oldest, which it may sample."""
        running = cases.c.group_key == group.key, cases.c.closed_at.is_(None)
        if case := self._database.row(select(cases.c.id).where(*running)):
            its_own: ColumnElement[bool] = _row.case_id == case.id
            oldest = select(_row.seq).where(its_own, ~_row.gone).order_by(_row.seq)
            if first := self._database.scalar(oldest.offset(POOL - POOL // 2).limit(1)):
                return its_own & (_row.seq >= int(first))
        return false()

    def _cutoff(self, among: ColumnElement[bool], newest: int) -> int | None:
        """The highest number among those rows, once the `newest` are left out."""
        query = select(_row.seq).where(among).order_by(_row.seq.desc()).offset(newest).limit(1)
        seq: int | None = self._database.scalar(query)
        return seq

    def _needed(self) -> set[int]:
        """What a case that may still replay has chosen, and what is sent before those."""
        needed = set[int]()
        named = self._own & _is_sampled(self._database, self._service)
        for seq, related in self._database.rows(select(*_row["seq", "related"]).where(named)):
            needed.add(seq)
            if related is not None:
                earlier = self._own & (_row.related == related) & (_row.seq < seq) & ~_row.gone
                query = select(_row.seq).where(earlier).order_by(_row.seq).limit(EARLIER)
                needed.update(self._database.scalars(query))
        return needed | self._before_flags()

    def _before_flags(self) -> set[int]:
        """The requests that show a flag, until its case has chosen its sample."""
        waiting = self._own & _row.group_key.is_not(None) & _row.case_id.is_(None)
        oldest = select(_row.flags).where(waiting, _row.flags.is_not(None)).order_by(_row.seq)
        flags = (flag for each in self._database.scalars(oldest.limit(1_000)) for flag in each)
        names = {name for flag in flags for name in flag["after"]}
        return set(self._database.scalars(select(_row.seq).where(self._own, _row.id.in_(names))))

    def _remove(self, which: ColumnElement[bool], needed: set[int]) -> int:
        with self._database.read() as connection:
            chosen = connection.execute(select(*_row["seq", "case_id"]).where(which))
            case_of = {row.seq: row.case_id for row in chosen}
            due = case_of.keys() - needed
            owners = select(_row.case_id).where(which, _row.case_id.is_not(None))
            if due:
                due -= set(_firsts(connection, _row.case_id.in_(owners.correlate(None))).values())
        if self._dry_run:
            return len(due)

        total = 0
        for batch in batches(sorted(due)):
            with self._database.write(lock=self._service) as connection:
                total += _fold(connection, batch, case_of)
        return total


def _is_sampled(database: Database, service: str) -> ColumnElement[bool]:
    """Whether an active case's sample names it. Its row then stays, so its id is not reused."""
    active = select(cases.c.id).where(cases.c.service == service, IS_ACTIVE)
    stored = select(files.c.body).where(files.c.case_id.in_(active), files.c.kind == SAMPLE)
    samples = (Sample(**row.body) for row in database.rows(stored))
    named = {name for each in samples for name in (*each.named, each.through)}
    return _row.id.in_(named - {None})


def _precedes_a_suspect() -> ColumnElement[bool]:
    """Whether a replay would send it before one that waits for a case, or has a running one."""
    sooner, later = observations.alias().c, observations.alias().c
    alike = sooner.service == _row.service, sooner.related == _row.related, ~sooner.gone
    last = select(sooner.seq).where(*alike).order_by(sooner.seq).offset(EARLIER - 1).limit(1)
    running = select(cases.c.id).where(cases.c.closed_at.is_(None))
    its_case = later.case_id.concat("")
    is_suspect = later.group_key.concat("").is_not(None) & (
        its_case.is_(None) | its_case.in_(running)
    )
    follows = later.service == _row.service, later.related == _row.related, later.seq > _row.seq
    # In this order, or a value that all of them share would be searched once for each.
    return when(
        (_row.related.is_(None), false()),
        (_row.seq > last.scalar_subquery(), false()),
        else_=exists().where(*follows, is_suspect),
    )


def _firsts(connection: Connection, among: ColumnElement[bool]) -> dict[tuple[str, str], int]:
    by = _row.case_id, _row.revision
    rows = connection.execute(select(*by, func.min(_row.seq)).where(among).group_by(*by))
    return {(case, revision): seq for case, revision, seq in rows}


def _fold(connection: Connection, batch: list[int], case_of: Mapping[int, str | None]) -> int:
    """Deletes the rows, and counts them on the first of their case and revision.

    One case_of case has changed since it was chosen stays.
    """
    columns = _row["seq", "group_key", "case_id", "revision", "folded"]
    found = connection.execute(select(*columns).where(_row.seq.in_(batch)))
    rows = [row for row in found if row.case_id == case_of[row.seq]]
    firsts = {
        (key, case, revision): connection.scalar(
            select(func.min(_row.seq)).where(
                _row.group_key == key, _row.case_id == case, _row.revision == revision
            )
        )
        for key, case, revision in {tuple(row[1:4]) for row in rows if row.case_id}
    }
    removed = []
    counts = Counter[int]()
    for row in rows:
        first = firsts.get(tuple(row[1:4]))
        if first != row.seq:
            removed.append(row.seq)
            if first:
                counts[first] += 1 + (row.folded or 0)

    for first, more in counts.items():
        folded = func.coalesce(_row.folded, 0) + more
        connection.execute(update(observations).where(_row.seq == first).values(folded=folded))
    return connection.execute(delete(observations).where(_row.seq.in_(removed))).rowcount


class Erasure(Queries):
    def erase(self, service: str, ids: Collection[str]) -> set[str]:
        """Returns those that were known, whether or not they had gone before.

        An id that the service has used more than once stands for each of its observations.
        """
        stems = {stem_of(name): name for name in ids if "~" not in name[len(stem_of(name)) :]}
        marked = select(_row.id).where(_row.service == service, _row.id.contains("~"))
        stored = self._database.scalars(marked)
        later = {name: stems[stem_of(name)] for name in stored if stem_of(name) in stems}
        found = set(later.values())
        for batch in batches(sorted({*ids, *later}), ERASED_AT_ONCE):
            named = (_row.service == service) & _row.id.in_(batch)
            with self._database.write(lock=service) as connection:
                connection.execute(_blank(named))
                found.update(connection.scalars(select(_row.id).where(named)))
        self._database.drop_old_pages()
        return found

    def expire(self, service: str, before: float) -> int:
        """Those of a case that is still running stay until it ends. Returns how many went."""
        due = _due(service, before)
        # SQLite would hand out the newest row's number again, and a cursor may have passed it.
        newest = select(func.max(observations.alias().c.seq)).scalar_subquery()
        is_unnamed = ~_is_sampled(self._database, service)
        total = 0
        while batch := self._database.scalars(select(_row.seq).where(due).limit(ERASED_AT_ONCE)):
            these = _row.seq.in_(batch) & due
            with self._database.write(lock=service) as connection:
                loose = these & _row.case_id.is_(None) & (_row.seq < newest) & is_unnamed
                total += connection.execute(delete(observations).where(loose)).rowcount
                total += connection.execute(_blank(these)).rowcount
        if total:
            self._database.drop_old_pages()
        return total

    def due(self, service: str, before: float) -> int:
        """How many `expire` would take."""
        return int(self._database.scalar(select(func.count()).where(_due(service, before))))


def _due(service: str, before: float) -> ColumnElement[bool]:
    running = select(cases.c.id).where(cases.c.closed_at.is_(None))
    is_free = _row.case_id.is_(None) | _row.case_id.not_in(running)
    return (_row.service == service) & ~_row.gone & (_row.stored_at < before) & is_free


def _blank(which: ColumnElement[bool]) -> Executable:
    """One that waits for a case waits no more."""
    group = when((_row.case_id.is_(None), None), else_=_row.group_key)
    chosen = update(observations).where(which)
    cleared = dict.fromkeys(("related", "caller", "flags", "shape"))
    return chosen.values(body={}, **cleared, gone=True, group_key=group)
