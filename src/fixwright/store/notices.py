"""The outbox: notices wait here until a webhook has accepted them, each service's in order.

A notice is added in the transaction that makes it true, so a crash cannot lose or repeat one.
"""

import time
from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, delete, func, select, update

from fixwright.domain.notice import Notice
from fixwright.domain.spend import DAY_S
from fixwright.store.database import Queries
from fixwright.store.metrics import Totals
from fixwright.store.tables import notices

KEPT_S = 2 * DAY_S
"""How long a notice is kept once it is done, so that its event is not announced again."""

Result = Literal["sent", "failed", "dropped"]

_WAITING = notices.c.done_at.is_(None)


@dataclass(frozen=True)
class Waiting:
    notice: Notice
    due_at: float
    tries: int
    in_doubt: bool
    """An earlier try may have arrived."""
    problem: str | None


class Notices(Queries):
    def put(self, notice: Notice) -> None:
        if not self.has(notice.key):  # so that a repeat takes no write lock
            with self._database.write() as connection:
                self.put_within(connection, notice)

    def put_within(self, connection: Connection, notice: Notice) -> None:
        """Add it, unless its event has one."""
        fresh = {"at": notice.at, "due_at": 0, "tries": 0, "in_doubt": False}
        row = {"key": notice.key, "service": notice.service, "body": notice.plain(), **fresh}
        self._database.insert_new(connection, notices, **row)

    def has(self, key: str) -> bool:
        return self._database.row(select(notices.c.key).where(notices.c.key == key)) is not None

    def backlogs(self) -> dict[str, tuple[int, float]]:
        """By service, how many wait and since when."""
        query = select(notices.c.service, func.count(), func.min(notices.c.at)).where(_WAITING)
        rows = self._database.rows(query.group_by(notices.c.service))
        return {service: (count, since) for service, count, since in rows}

    def first(self, service: str) -> Waiting | None:
        query = select(notices).where(_WAITING, notices.c.service == service)
        if (row := self._database.row(query.order_by(notices.c.at).limit(1))) is None:
            return None
        return Waiting(Notice(**row.body), row.due_at, row.tries, row.in_doubt, row.problem)

    def claim(self, waiting: Waiting, lease_s: float) -> bool:
        """False if another has tried it since it was read. It is in doubt until it is marked."""
        claimed = {"tries": waiting.tries + 1, "in_doubt": True, "due_at": time.time() + lease_s}
        unchanged = _own(waiting) & (notices.c.tries == waiting.tries)
        return bool(self._database.change(update(notices).where(unchanged).values(claimed)))

    def mark_sent(self, waiting: Waiting) -> None:
        self._move(waiting.notice.service, _own(waiting), "sent", done_at=time.time(), body={})

    def retry_later(self, waiting: Waiting, problem: str, wait_s: float, *, in_doubt: bool) -> None:
        later = {"due_at": time.time() + wait_s, "in_doubt": in_doubt or waiting.in_doubt}
        still_ours = _own(waiting) & (notices.c.tries == waiting.tries + 1)
        self._move(waiting.notice.service, still_ours, "failed", problem=problem, **later)

    def drop(self, service: str) -> None:
        """The service has no webhook. One that it gets later will not hear of these."""
        own = _WAITING & (notices.c.service == service)
        self._move(service, own, "dropped", done_at=time.time(), body={})

    def _move(
        self, service: str, which: ColumnElement[bool], result: Result, **values: Any
    ) -> None:
        with self._database.write(lock="notices") as connection:
            if moved := connection.execute(update(notices).where(which).values(values)).rowcount:
                Totals(self._database).add_within(connection, service, {("message", result): moved})
            connection.execute(delete(notices).where(notices.c.done_at < time.time() - KEPT_S))


def _own(waiting: Waiting) -> ColumnElement[bool]:
    return _WAITING & (notices.c.key == waiting.notice.key)
