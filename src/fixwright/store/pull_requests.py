"""The pull requests that fixwright opens, and how far each case has been followed up.

A pull request is recorded as an intent before its branch is pushed.
"""

from collections.abc import Callable

from sqlalchemy import ColumnElement, func, insert, select, update

from fixwright.domain.case import FIX_PENDING, Case, PullRequest
from fixwright.domain.errors import Outage
from fixwright.domain.follow_up import FollowUp
from fixwright.domain.record import Record
from fixwright.store.database import Queries
from fixwright.store.tables import cases, lives, policy_is, pull_requests


class Publication(Record):
    case: str
    group: str
    candidate: str
    commit: str
    files: list[str]
    pull_request: PullRequest
    """Until it is opened, its number is only ours; the forge then gives its own."""
    pending: str | None = None
    """The commit of a revision that is about to be pushed, or just has been."""
    earlier: list[str] = []
    """Our other commits. For a while after a push, a forge may still name the last one."""
    empty_commit: str | None = None
    """On top of `commit`. It skips CI, or starts CI where forced pushes are forbidden."""
    held_after: int | None = None
    """Set while CI is held: only a "ready for review" event with a greater id releases it."""

    @property
    def head(self) -> str:
        return self.empty_commit or self.commit

    def is_ours(self, head: str) -> bool:
        return head in (*self.earlier, self.commit, self.head, self.pending)

    def also_ours(self, *commits: str) -> "Publication":
        return self.model_copy(update={"earlier": [*dict.fromkeys([*self.earlier, *commits])]})

    def released_at(self, head: str) -> "Publication":
        released = {"empty_commit": None if head == self.commit else head, "held_after": None}
        return self.also_ours(self.head).model_copy(update=released)


class Overtaken(Outage):
    def __init__(self) -> None:
        super().__init__("unavailable", "Another case is publishing first.")


class PullRequests(Queries):
    def intend(self, case: Case, known: int, numbered: Callable[[int], Publication]) -> Publication:
        """The case's one publication: an earlier intent, or a new one with the next number.

        The caller has ruled out `known` pull requests as duplicates. If another case has opened
        one since, or is about to, it must look again.
        """
        with self._database.write(lock=case.service) as connection:
            own = select(pull_requests.c.body).where(pull_requests.c.case_id == case.id)
            if earlier := connection.scalar(own):
                return Publication(**earlier)

            active = select(cases.c.id).where(
                cases.c.closed_at.is_(None) | (cases.c.outcome == "awaiting_approval")
            )
            live = pull_requests.c.opened | pull_requests.c.case_id.in_(active)
            if connection.scalar(select(func.count()).where(_of(case.service), live)) != known:
                raise Overtaken

            last = select(func.max(pull_requests.c.number))
            number = 1 + (connection.scalar(last.where(_of(case.service))) or 0)
            publication = numbered(number)
            values = {"service": case.service, "number": number, "body": publication.plain()}
            connection.execute(
                insert(pull_requests).values(case_id=case.id, opened=False, **values)
            )
            return publication

    def mark_opened(self, case_id: str) -> None:
        own = update(pull_requests).where(pull_requests.c.case_id == case_id)
        self._database.change(own.values(opened=True))

    def replace(self, publication: Publication) -> None:
        own = update(pull_requests).where(pull_requests.c.case_id == publication.case)
        self._database.change(own.values(body=publication.plain()))

    def swap(self, old: Publication, new: Publication) -> None:
        """Refused if another worker has recorded anything else since `old` was read."""
        own = pull_requests.c.case_id == old.case
        with self._database.write(lock=old.case) as connection:
            stored = connection.execute(select(pull_requests.c.body).where(own)).scalar_one()
            if Publication(**stored) not in (old, new):
                message = f"Another worker has changed case {old.case}'s pull request."
                raise Outage("unavailable", message)
            connection.execute(update(pull_requests).where(own).values(body=new.plain()))

    def published(self, case_id: str) -> Publication | None:
        own = pull_requests.c.case_id == case_id
        return next(iter(self._where(own & pull_requests.c.opened)), None)

    def intended(self, case_id: str) -> Publication | None:
        return next(iter(self._where(pull_requests.c.case_id == case_id)), None)

    def opened(self, service: str) -> list[Publication]:
        """The newest first."""
        return self._where(_of(service) & pull_requests.c.opened)

    def _where(self, condition: ColumnElement[bool]) -> list[Publication]:
        query = select(pull_requests.c.body).where(condition)
        rows = self._database.rows(query.order_by(pull_requests.c.number.desc()))
        return [Publication(**row.body) for row in rows]


def _of(service: str) -> ColumnElement[bool]:
    return pull_requests.c.service == service


class FollowUps(Queries):
    def followed(self, service: str) -> dict[str, FollowUp]:
        """By case, oldest first: those that may yet change, or have something left to say."""
        may_publish = cases.c.outcome.in_([*FIX_PENDING, "merged"]) & policy_is(
            lambda its: its.agent != "incident"
        )
        begins = may_publish | policy_is(lambda its: its.has_issue or its.awaits_green)
        query = (
            select(cases.c.id, lives.c.body)
            .outerjoin(lives, lives.c.case_id == cases.c.id)
            .where(cases.c.service == service, (lives.c.over.is_(None) & begins) | ~lives.c.over)
            .order_by(cases.c.opened_at)
        )
        return {row.id: FollowUp(**row.body or {}) for row in self._database.rows(query)}

    def of(self, case_id: str) -> FollowUp:
        row = self._database.row(select(lives.c.body).where(lives.c.case_id == case_id))
        return FollowUp(**row.body) if row else FollowUp()

    def save(self, case_id: str, life: FollowUp, *, over: bool = False) -> None:
        row = {"case_id": case_id, "body": life.plain(), "over": over}
        self._database.change(self._database.upsert(lives), **row)
