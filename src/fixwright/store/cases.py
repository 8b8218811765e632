"""Cases, and which observations belong to each."""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Executable,
    bindparam,
    cast,
    exists,
    func,
    insert,
    select,
    update,
)

from fixwright.capabilities.contract import Done
from fixwright.domain.admission import Backlog
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Case, Ending
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.holds import HOUR_S
from fixwright.domain.notice import notice_of
from fixwright.domain.record import JsonObject
from fixwright.domain.trigger import Quota, read_trigger
from fixwright.store.case_records import CHECKED_THROUGH, CaseRecords
from fixwright.store.database import AnyRow, Queries
from fixwright.store.links import Link, Links
from fixwright.store.metrics import Totals
from fixwright.store.notices import Notices
from fixwright.store.observations import take_allowance
from fixwright.store.queue import Queue, Work
from fixwright.store.search import Terms, shown_of_case
from fixwright.store.statistics import Statistics
from fixwright.store.tables import cases, files, groups, observations, policy_is

WORDS_BYTES = 1_500  # they are in an index, and PostgreSQL limits its rows

_CASES = select(*cases.c[*Case.model_fields])
_BY_ID = _CASES.where(cases.c.id == bindparam("case"))
_ANY_WAITING = (
    select(observations.c.group_key)
    .where(observations.c.service == bindparam("name"), observations.c.group_key.is_not(None))
    .where(observations.c.case_id.is_(None))
    .order_by(observations.c.group_key)
    .limit(1)
)
_RELEASE = update(observations).where(~observations.c.gone).values(case_id=None)


class Cases(Queries):
    def get(self, case_id: str) -> Case:
        if case := self._database.record(Case, _BY_ID, case=case_id):
            return case
        raise Refusal("not_found", f"There is no case {case_id}.")

    def find(self, prefix: str) -> Case:
        """The one case whose id starts so."""
        query = _CASES.where(cases.c.id.startswith(prefix, autoescape=True)).limit(2)
        match self._database.records(Case, query):
            case [found]:
                return found
            case []:
                raise BadInput(f"There is no case {prefix}. `fixwright cases` lists them.")
        raise BadInput(f"More than one case starts with {prefix}.")

    def among(self, ids: Sequence[str]) -> list[Case]:
        """Those cases, in that order."""
        listed = self._database.records(Case, _CASES.where(cases.c.id.in_(ids))) if ids else []
        found = {case.id: case for case in listed}
        return [found[each] for each in dict.fromkeys(ids) if each in found]

    def listed(
        self, service: str | None = None, *, active: bool = False, limit: int | None = None
    ) -> list[Case]:
        """The newest `limit` cases, oldest first."""
        query = _CASES.order_by(cases.c.opened_at.desc()).limit(limit)
        if service:  # few are active, so for those the service's index must not be chosen
            its_service = cases.c.service.concat("") if active else cases.c.service
            query = query.where(its_service == service)
        if active:
            query = query.where(cases.c.closed_at.is_(None))
        return self._database.records(Case, query)[::-1]

    def opened_since(self, service: str, since: float, quota: Quota = "defects") -> int:
        return int(self._database.scalar(_count_since(service, since, quota)))

    def has_room(self, service: str, per_hour: int, quota: Quota = "defects") -> bool:
        return self.opened_since(service, time.time() - HOUR_S, quota) < per_hour

    def of_group(self, key: str, limit: int = 20) -> list[Case]:
        """The newest first."""
        query = _CASES.where(cases.c.group_key == key).order_by(cases.c.opened_at.desc())
        return self._database.records(Case, query.limit(limit))

    def backlogs(self, service: str) -> list[Backlog]:
        """The groups with observations that have no case. Its cost grows only with those."""
        if not self._database.row(_ANY_WAITING, name=service):
            return []
        row = observations.c
        waiting = (
            select(row.group_key, row.revision, func.min(row.stored_at).label("since"))
            .add_columns(func.count(row.caller.distinct()).label("callers"))
            .add_columns(func.count(row.shape).label("novel"))
            .where(row.service == service, row.group_key.is_not(None), row.case_id.is_(None))
            .group_by(row.group_key, row.revision)
            .subquery()
        )
        is_new = ~_holds(groups.c.key, groups.c.latest_case, waiting.c.revision)
        query = select(groups, *waiting.c["since", "callers", "novel"], is_new.label("is_new"))
        rows = self._database.rows(query.join(waiting, waiting.c.group_key == groups.c.key))

        ids = [row.latest_case for row in rows if row.latest_case]
        latest = {case.id: case for case in self.among(ids)}
        by_group = groupby(sorted(rows, key=attrgetter("key")), attrgetter("key"))
        return [_backlog([*revisions], latest) for _, revisions in by_group]

    def open(
        self,
        backlog: Backlog,
        case: Case,
        component: str,
        work: Work,
        *,
        per_hour: int | None = None,
        collect_by_default: bool = True,
    ) -> bool:
        """Make the case, give it the backlog and queue its work.

        False if another collector did first, or took the hour's last slot, or collection is off.
        """
        key = backlog.trigger.key
        with self._database.write(lock=case.service) as connection:
            active = backlog.latest and backlog.latest.closed_at is None
            waiting = connection.scalar(select(exists().where(_waiting(key))))
            if active or not waiting or not _unchanged(connection, backlog):
                return False
            if not _take_slot(connection, case, per_hour, collect_by_default):
                return False

            self._insert(connection, case)
            latest = update(groups).where(groups.c.key == key)
            connection.execute(latest.values(latest_case=case.id, retry_asked=False))
            connection.execute(update(observations).where(_waiting(key)).values(case_id=case.id))
            if backlog.retry_asked:
                Links(self._database).complete_within(connection, key, case.id)
            Queue(self._database).put_within(connection, component, work)
        return True

    def open_supplied(
        self,
        case: Case,
        job: tuple[str, Work] | None = None,
        *,
        per_hour: int | None = None,
        collect_by_default: bool = True,
        joining: Executable | None = None,
        link: Link | None = None,
    ) -> bool:
        """Make a case that has no observations, and queue its job; False if it already exists.

        With `per_hour` it is admitted as a case from the feed is, or not made. `joining` gives it
        what it is about, in the same transaction: if nothing is left to join, it is not made.
        `link` leads to it from an earlier case.
        """
        report = self._report(case)
        with self._database.write(lock=case.service) as connection:
            if connection.scalar(select(exists().where(cases.c.id == case.id))):
                return False
            is_limited = per_hour is not None
            if is_limited and not _take_slot(connection, case, per_hour, collect_by_default):
                return False
            self._insert(connection, case, report)
            if joining is not None and not connection.execute(joining).rowcount:
                connection.rollback()
                return False
            if link:
                Links(self._database).add_within(connection, link)
            if job:
                Queue(self._database).put_within(connection, *job)
        return True

    def _insert(self, connection: Connection, case: Case, report: BugReport | None = None) -> None:
        earlier = update(cases).where(cases.c.group_key == case.trigger.key, ~cases.c.superseded)
        connection.execute(earlier.values(superseded=True))
        connection.execute(insert(cases).values(**case_row(case, report)))
        Terms(self._database).add_within(connection, case.id, shown_of_case(case, None))

    def set_planner(self, case: Case, planner: str) -> None:
        self._database.change(update(cases).where(cases.c.id == case.id).values(planner=planner))

    def join(self, backlog: Backlog) -> None:
        """Add the backlog to its latest case, unless the facts have changed since it was read."""
        key, latest = backlog.trigger.key, backlog.latest
        with self._database.write(lock=backlog.trigger.service) as connection:
            if latest is None or not _unchanged(connection, backlog):
                return
            joining = update(observations).where(_waiting(key))
            if latest.ending is None:  # it gives them the fresh look that a retry asks for
                group = update(groups).where(groups.c.key == key)
                connection.execute(group.values(retry_asked=False))
                if backlog.retry_asked:
                    Links(self._database).complete_within(connection, key, latest.id)
            elif not backlog.new_revision:  # one that has come since deserves a case of its own
                joining = joining.where(_holds(key, latest.id, observations.c.revision))
            connection.execute(joining.values(case_id=latest.id))

    def close(
        self,
        case: Case,
        ending: Ending,
        *,
        keep_only: Collection[str] | None = None,
        keep_through: str | None = None,
        release: Collection[str] = (),
    ) -> None:
        """End the case, once. Observations that it does not keep wait for another."""
        own = observations.c.case_id == case.id
        releasing = _RELEASE.where(own)
        ended = ending_row(case, ending, self._report(case))
        with self._database.write(lock=case.service) as connection:
            closing = update(cases).where(cases.c.id == case.id, cases.c.closed_at.is_(None))
            if not connection.execute(closing.values(closed_at=time.time(), **ended)).rowcount:
                return
            self._announce(connection, case, ending)
            _release(connection, case.service, case.id, release)
            if keep_only is not None:
                connection.execute(releasing.where(observations.c.id.not_in(keep_only)))
            elif keep_through is not None:
                last = select(observations.c.seq).where(own, observations.c.id == keep_through)
                if (seq := connection.scalar(last)) is not None:
                    connection.execute(releasing.where(observations.c.seq > seq))

    def advance(self, case: Case, ending: Ending, releasing: Collection[str] = ()) -> bool:
        """Give an ended case a later ending; False if its outcome has changed meanwhile.

        Its observations of the revisions in `releasing` then wait for another case.
        """
        was = case.ending.outcome if case.ending else ""
        still = update(cases).where(cases.c.id == case.id, cases.c.outcome == was)
        ended = ending_row(case, ending, self._report(case))
        with self._database.write() as connection:
            moved = bool(connection.execute(still.values(**ended)).rowcount)
            if moved and ending.outcome != was:
                self._announce(connection, case, ending)
            if moved and releasing:
                own = observations.c.case_id == case.id, observations.c.revision.in_(releasing)
                connection.execute(_RELEASE.where(*own))
        return moved

    def resume(self, case: Case) -> None:
        """A case that was waiting for a person is running again."""
        held = update(cases).where(cases.c.id == case.id, cases.c.outcome == "awaiting_approval")
        self._database.change(held.values(closed_at=None, outcome=None, ending=None))

    def _announce(self, connection: Connection, case: Case, ending: Ending) -> None:
        Totals(self._database).add_within(
            connection, case.service, {("outcome", ending.outcome): 1}
        )
        Statistics(self._database).record_within(connection, case, ending)
        if ending.pull_request:
            Terms(self._database).add_within(connection, case.id, shown_of_case(case, ending))
        notice = notice_of(case, ending, time.time())
        if notice and not case.policy.is_one_shot:
            Notices(self._database).put_within(connection, notice)

    def _report(self, case: Case) -> BugReport | None:
        if case.policy.is_observed:
            return None
        return CaseRecords(self._database, case.id).bug_report.get()

    def exists(self, case_id: str) -> bool:
        return self._database.row(select(cases.c.id).where(cases.c.id == case_id)) is not None

    def retry(self, case: Case, by: str) -> bool:
        """Have its observations wait for a new case. False if someone has already asked."""
        with self._database.write(lock=case.service) as connection:
            if not Links(self._database).add_within(connection, Link.of(case, "retry", by)):
                return False
            released = _RELEASE.where(observations.c.case_id == case.id)
            if not connection.execute(released).rowcount:
                why = "they have expired, been erased or gone to another case"
                raise BadInput(f"Case {case.id} has no observations left: {why}.")
            asked = update(groups).where(groups.c.key == case.trigger.key)
            connection.execute(asked.values(retry_asked=True))
        return True


def _backlog(revisions: list[AnyRow], cases: dict[str, Case]) -> Backlog:
    group = revisions[0]
    return Backlog(
        trigger=read_trigger(group.body),
        latest=cases.get(group.latest_case),
        new_revision=any(each.is_new for each in revisions),
        retry_asked=group.retry_asked,
        since=min(each.since or 0 for each in revisions),
        known_callers=max(each.callers for each in revisions),
        is_novel=any(each.novel for each in revisions),
    )


def _count_since(service: str, since: float, quota: Quota | None) -> Executable:
    """Incidents are counted apart, so that a run of defects cannot keep one waiting."""
    recent = select(func.count()).where(cases.c.service == service, cases.c.opened_at > since)
    return recent.where(policy_is(lambda its: its.quota == quota))


def _take_slot(
    connection: Connection, case: Case, per_hour: int | None, collect_by_default: bool
) -> bool:
    recent = _count_since(case.service, time.time() - HOUR_S, case.policy.quota)
    if per_hour is not None and connection.execute(recent).scalar_one() >= per_hour:
        return False
    return take_allowance(connection, case.service, collect_by_default)


def _waiting(group_key: object) -> ColumnElement[bool]:
    return (observations.c.group_key == group_key) & observations.c.case_id.is_(None)


def _holds(group_key: object, case_id: object, revision: object) -> ColumnElement[bool]:
    """Whether that case has an observation from that revision."""
    seen = observations.alias().c
    return exists().where(
        seen.group_key == group_key, seen.case_id == case_id, seen.revision == revision
    )


def _unchanged(connection: Connection, backlog: Backlog) -> bool:
    """Whether the facts on which admission decided still hold."""
    now = connection.execute(
        select(groups.c.latest_case, cases.c.closed_at, groups.c.retry_asked)
        .outerjoin(cases, cases.c.id == groups.c.latest_case)
        .where(groups.c.key == backlog.trigger.key)
    ).one()
    latest = (backlog.latest.id, backlog.latest.closed_at) if backlog.latest else (None, None)
    return tuple(now) == (*latest, backlog.retry_asked)


def case_row(case: Case, report: BugReport | None = None) -> JsonObject:
    stored = case.model_dump(exclude={"closed_at", "ending"})
    return stored | {
        "service": case.service,
        "group_key": case.trigger.key,
        "kind": case.trigger.kind,
        "words": _search_words(case, report),
    }


def ending_row(case: Case, ending: Ending, report: BugReport | None = None) -> JsonObject:
    title = ending.pull_request.title if ending.pull_request else ""
    return {
        "outcome": ending.outcome,
        "ending": ending.plain(),
        "linked_case": ending.linked_case,
        "words": _search_words(case, report, title, ending.reason),
    }


def _search_words(case: Case, report: BugReport | None, *more: str) -> str:
    summary = report.summary if report else ""
    text = " ".join((case.id, case.trigger.about, *case.trigger.broken_rules, summary, *more))
    words = " ".join(text.casefold().replace("\0", " ").split())
    return words.encode(errors="replace")[:WORDS_BYTES].decode(errors="ignore")


@dataclass(frozen=True)
class Unchecked:
    """An ended case that violations have joined since it was last checked."""

    case: str
    after: int
    checked_at: float


class Rechecks(Queries):
    """The violations that a case holds, oldest first, and how far they have been replayed."""

    def held(self, case_id: str, after: int, limit: int) -> dict[int, str]:
        """The ids of its next violations, by their numbers."""
        own = observations.c.case_id == case_id, observations.c.seq > after, ~observations.c.gone
        query = select(*observations.c["seq", "id"]).where(*own).order_by(observations.c.seq)
        return {row.seq: row.id for row in self._database.rows(query.limit(limit))}

    def newest(self, case_id: str) -> int:
        own = observations.c.case_id == case_id, ~observations.c.gone
        query = select(observations.c.seq).where(*own).order_by(observations.c.seq.desc())
        return self._database.scalar(query.limit(1)) or 0

    def mark(self, case_id: str, through: int) -> None:
        CaseRecords(self._database, case_id).checked_through.add(str(through), Done())

    def unchecked(self, service: str, outcomes: Collection[str], since: float) -> list[Unchecked]:
        """Among the cases that were ever marked, and ended with those outcomes since then."""
        marks = (
            select(
                cases.c.id,
                func.max(cast(files.c.name, BigInteger)).label("through"),
                func.max(files.c.at).label("at"),
            )
            .join(files, (files.c.case_id == cases.c.id) & (files.c.kind == CHECKED_THROUGH))
            .where(cases.c.service == service, cases.c.outcome.in_(outcomes))
            .where(cases.c.closed_at > since)
            .group_by(cases.c.id)
            .subquery()
        )
        later = observations.c.case_id == marks.c.id, observations.c.seq > marks.c.through
        query = select(marks).where(exists().where(*later, ~observations.c.gone))
        return [Unchecked(*row) for row in self._database.rows(query)]

    def release(self, service: str, case_id: str, ids: Collection[str]) -> None:
        with self._database.write(lock=service) as connection:
            _release(connection, service, case_id, ids)


def _release(connection: Connection, service: str, case_id: str, ids: Collection[str]) -> None:
    """Takes those observations from the case, so that they wait for another."""
    named = observations.c.service == service, observations.c.id == bindparam("name")
    own = observations.c.case_id.concat("") == case_id  # so that its index is not chosen
    if ids:
        release = update(observations).where(*named, own).values(case_id=None)
        connection.execute(release, [{"name": name} for name in ids])
