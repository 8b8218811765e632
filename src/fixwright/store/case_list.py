"""Finding cases among very many. Each query reads an index, and then only the rows of one page."""

import math
import time
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from sqlalchemy import (
    ColumnElement,
    Executable,
    Select,
    and_,
    exists,
    false,
    func,
    literal,
    or_,
    select,
    true,
    tuple_,
    union_all,
)

from fixwright.capabilities.supplied import review_job
from fixwright.domain.case import FIXED_ELSEWHERE, TRAFFIC_RESULTS, UNRESOLVED, Case
from fixwright.domain.record import Record
from fixwright.domain.status import STATES, label_of
from fixwright.store.cases import Cases
from fixwright.store.database import Queries
from fixwright.store.search import shows
from fixwright.store.statistics import Statistics
from fixwright.store.tables import alerts, cases, dismissals, jobs, links, policy_is

PARKED, RUNNING = "parked", "running"
WAITS = (
    "awaiting_approval",
    "denied",
    "recurred",
    "needs_human",
    "failed",
    "over_budget",
    "not_reproduced",
    PARKED,
    "mitigated",
    "draft_pr_opened",
)
"""The states in which a case may wait for a person, the most pressing first."""

_REVIEW_JOB = cases.c.id.concat(review_job(""))
_NEWEST = cases.c.opened_at.desc(), cases.c.id.desc()
_later = cases.alias("later")


@dataclass(frozen=True)
class Filter:
    service: str = ""
    state: str = ""
    """An outcome, `parked`, or `running` for any case that has not ended."""
    search: str = ""
    waiting: bool = False
    """Only those that wait for a person."""
    dismissed_by: float = math.inf
    """A later dismissal does not count."""


class CaseList(Queries):
    def older(self, wanted: Filter, than: Case | None, limit: int) -> list[Case]:
        """The newest first."""
        query = self._matching(wanted).order_by(*_NEWEST)
        if than:
            query = query.where(tuple_(cases.c.opened_at, cases.c.id) < (than.opened_at, than.id))
        return self._cases(query.limit(limit))

    def newer(self, wanted: Filter, than: Case, limit: int) -> list[Case]:
        """The oldest first."""
        query = self._matching(wanted).order_by(cases.c.opened_at, cases.c.id)
        query = query.where(tuple_(cases.c.opened_at, cases.c.id) > (than.opened_at, than.id))
        return self._cases(query.limit(limit))

    def waiting(
        self, service: str, limit: int, dismissed_by: float = math.inf
    ) -> tuple[list[Case], dict[str, int]]:
        """The first few that wait for a person, and how many do in each state.

        One that was dismissed after `dismissed_by` is not counted, and still has its place.
        """
        lately = select(dismissals.c.state).where(dismissals.c.at > dismissed_by)
        has_lingerers = set(self._database.scalars(lately))
        counted = {row.state: row.cases for row in self._database.rows(_counting(service))}
        counts = {state: counted[state] for state in WAITS if counted[state]}
        first: list[Case] = []
        for state in WAITS:
            if (state in counts or state in has_lingerers) and len(first) < limit:
                wanted = Filter(service, state, waiting=True, dismissed_by=dismissed_by)
                first += self.older(wanted, None, limit - len(first))
        return first, counts

    def waits(self, case_id: str, state: str) -> bool:
        own = self._matching(Filter(state=state, waiting=True)).where(cases.c.id == case_id)
        return state in WAITS and self._database.row(own) is not None

    def duplicates(self, case_id: str, limit: int) -> tuple[list[Case], int]:
        """The newest cases that this one's pull request answered, and how many it has."""
        linked = cases.c.linked_case == case_id
        count = self._database.scalar(select(func.count()).where(linked))
        query = select(cases.c.id).where(linked).order_by(cases.c.opened_at.desc())
        return self._cases(query.limit(limit)), count

    def later(self, case: Case) -> Case | None:
        """The next case of its group that its own pull request does not answer.

        After a fix was confirmed, only one that opened since then, for a fault that was real.
        """
        since, outcome = case.opened_at, case.ending.outcome if case.ending else None
        query = select(cases.c.id).where(
            cases.c.group_key == case.trigger.key, cases.c.linked_case.is_distinct_from(case.id)
        )
        if outcome in TRAFFIC_RESULTS:
            is_real = func.coalesce(cases.c.outcome, "").not_in(
                [*FIXED_ELSEWHERE, "not_reproduced"]
            )
            query = query.where(is_real)
        if outcome == "confirmed_fixed":
            since = Statistics(self._database).reached_at(case.id, outcome) or since
        query = query.where(cases.c.opened_at > since).order_by(cases.c.opened_at)
        return next(iter(self._cases(query.limit(1))), None)

    def fixed_before(self, case: Case) -> Case | None:
        """The case whose merged fix did not keep this one from opening."""
        earlier = cases.c.group_key == case.trigger.key, cases.c.opened_at < case.opened_at
        query = select(cases.c.id).where(*earlier, cases.c.outcome.concat("").in_(TRAFFIC_RESULTS))
        fixed = next(iter(self._cases(query.order_by(cases.c.opened_at.desc()).limit(1))), None)
        return fixed if fixed and self.later(fixed) == case else None

    @cached_property
    def services(self) -> list[str]:
        """Those that have a case. It steps through the index, where DISTINCT would read it all."""
        found: list[str] = []
        after = ""
        while True:
            query = select(func.min(cases.c.service)).where(cases.c.service > after)
            after = self._database.scalar(query)
            if after is None:
                return found
            found.append(after)

    def _cases(self, ids: Select[str]) -> list[Case]:
        return Cases(self._database).among(self._database.scalars(ids))

    def _matching(self, wanted: Filter) -> Select[str]:
        # A column's own index would lead to the rows. With "" added, a covering one is read.
        is_narrowed = wanted.search or wanted.state or wanted.waiting
        service = cases.c.service.concat("") if is_narrowed else cases.c.service
        outcome = (
            cases.c.outcome.concat("") if wanted.search or not wanted.state else cases.c.outcome
        )
        query = select(cases.c.id)
        if wanted.service:
            query = query.where(service == wanted.service)

        services = self.services if wanted.search else []
        for word in wanted.search.casefold().split():
            named = [service == name for name in services if word in name.casefold()]
            states = (each for each in STATES if word in (each, *label_of(each).split()))
            query = query.where(or_(*named, *(_is(each, outcome) for each in states), shows(word)))

        if wanted.waiting:
            among = [wanted.state] if wanted.state else WAITS
            return query.where(or_(*(_waits(each, outcome, wanted.dismissed_by) for each in among)))
        return query.where(_is(wanted.state, outcome)) if wanted.state else query


def _is(state: str, outcome: ColumnElement[str]) -> ColumnElement[bool]:
    if state == "awaiting_review":
        is_verified = exists().where(jobs.c.id == cases.c.id, jobs.c.result.is_not(None))
        return outcome.is_(None) & is_verified & ~exists().where(jobs.c.id == _REVIEW_JOB)
    if state == PARKED:
        own = jobs.c.id.in_([cases.c.id, _REVIEW_JOB])
        return outcome.is_(None) & exists().where(own, jobs.c.state.concat("") == PARKED)
    return outcome.is_(None) if state == RUNNING else outcome == state


@lru_cache(maxsize=64)
def _counting(service: str) -> Executable:
    own = cases.c.service.concat("") == service if service else true()
    counts = (
        select(literal(state).label("state"), func.count(cases.c.id).label("cases")).where(
            _waits(state, cases.c.outcome, math.inf), own
        )
        for state in WAITS
    )
    return union_all(*counts)


def _waits(state: str, outcome: ColumnElement[str], dismissed_by: float) -> ColumnElement[bool]:
    own = dismissals.c.case_id == cases.c.id, dismissals.c.state == state
    is_dismissed = exists().where(*own, dismissals.c.at <= dismissed_by)
    return and_(_is(state, outcome), _is_unanswered(state), ~is_dismissed)


@cache
def _is_unanswered(state: str) -> ColumnElement[bool]:
    """A push or a draft goes on waiting whatever comes after it, as a duplicate does."""
    its_links, its_alerts = links.c.case_id == cases.c.id, alerts.c.case_id == cases.c.id
    is_sent_on = exists().where(its_links)
    is_incident = policy_is(lambda its: its.agent == "incident")
    is_firing = is_incident & exists().where(its_alerts, alerts.c.ends_at.is_(None))
    if state in UNRESOLVED:
        return is_firing | (~cases.c.superseded & ~is_sent_on)
    if state == "recurred":  # its own duplicates came before it recurred
        same_fault = _later.c.group_key == cases.c.group_key, _later.c.opened_at > cases.c.opened_at
        is_new = _later.c.linked_case.is_distinct_from(cases.c.id)
        return ~exists().where(*same_fault, is_new) & ~is_sent_on
    if state == "not_reproduced":
        return is_firing
    # A later incident of the same alert may have another cause, so it supersedes nothing.
    if state == "denied":
        return is_firing | (is_incident & ~is_sent_on)
    return ~is_sent_on if state == "mitigated" else true() if state in WAITS else false()


class Dismissal(Record):
    by: str
    at: float


class Dismissals(Queries):
    """Who has said that a case needs no more attention. It waits again if its state changes."""

    def add(self, case_id: str, state: str, by: str) -> bool:
        """False if someone else was first."""
        row = {"case_id": case_id, "state": state, "by": by, "at": time.time()}
        with self._database.write() as connection:
            return self._database.insert_new(connection, dismissals, **row)

    def get(self, case_id: str, state: str) -> Dismissal | None:
        own = dismissals.c.case_id == case_id, dismissals.c.state == state
        return self._database.record(Dismissal, select(*dismissals.c["by", "at"]).where(*own))

    def undo(self, case_id: str) -> bool:
        """False if there was none."""
        own = dismissals.delete().where(dismissals.c.case_id == case_id)
        return bool(self._database.change(own))
