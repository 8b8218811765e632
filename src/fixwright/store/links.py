"""Where a person sent a case on to: its retry, or the repair of an incident's finding."""

import time
from typing import Literal

from sqlalchemy import Connection, select, update

from fixwright.domain.case import Case
from fixwright.domain.record import Record
from fixwright.store.database import Queries
from fixwright.store.tables import links

Kind = Literal["retry", "repair"]


class Link(Record):
    case_id: str
    kind: Kind
    group_key: str
    by: str
    at: float
    to_case: str | None
    """None while a retry's observations wait for admission."""

    @classmethod
    def of(cls, case: Case, kind: Kind, by: str, to_case: str | None = None) -> "Link":
        about = {"case_id": case.id, "group_key": case.trigger.key}
        return cls(kind=kind, by=by, at=time.time(), to_case=to_case, **about)


class Links(Queries):
    def add(self, link: Link) -> None:
        with self._database.write() as connection:
            self.add_within(connection, link)

    def add_within(self, connection: Connection, link: Link) -> bool:
        """False if the case has one of that kind."""
        return self._database.insert_new(connection, links, **link.plain())

    def complete_within(self, connection: Connection, group_key: str, to_case: str) -> None:
        """That case has been given the observations of the group's retries."""
        pending = links.c.group_key == group_key, links.c.to_case.is_(None)
        connection.execute(update(links).where(*pending).values(to_case=to_case))

    def get(self, case_id: str, kind: Kind) -> Link | None:
        own = select(links).where(links.c.case_id == case_id, links.c.kind == kind)
        return self._database.record(Link, own)

    def pending(self, group_key: str) -> str | None:
        """The last of the group's cases to be retried, if no case has taken over yet."""
        query = select(links).where(links.c.group_key == group_key, links.c.to_case.is_(None))
        link = self._database.record(Link, query.order_by(links.c.at.desc()))
        return link.case_id if link else None

    def retried_into(self, case_id: str) -> list[str]:
        query = select(links.c.case_id).where(links.c.to_case == case_id, links.c.kind == "retry")
        return self._database.scalars(query.order_by(links.c.at))

    def last_retry(self, case_id: str) -> str:
        """The case itself, if it has never been retried."""
        while (link := self.get(case_id, "retry")) and link.to_case:
            case_id = link.to_case
        return case_id
