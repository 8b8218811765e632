"""Alerts as they are delivered, and the case that each has joined."""

import time

from sqlalchemy import ColumnElement, Executable, select, update

from fixwright.domain.incident import Alert
from fixwright.store.database import AnyRow, Queries
from fixwright.store.links import Links
from fixwright.store.tables import alerts, cases


class Alerts(Queries):
    def deliver(self, service: str, alert: Alert) -> bool:
        """Keep it; False if it is a repeat. Once resolved, a late repeat leaves it so."""
        key = {"service": service, "fingerprint": alert.fingerprint, "starts_at": alert.starts_at}
        row = {
            "ends_at": alert.ends_at,
            "body": alert.model_dump(include={"labels", "annotations"}),
            "deliveries": 1,
            "at": time.time(),
        }
        again = {
            "deliveries": alerts.c.deliveries + 1,
            "ends_at": alert.ends_at or alerts.c.ends_at,
        }
        statement = self._database.insert(alerts).values(**key, **row)
        statement = statement.on_conflict_do_update(index_elements=alerts.primary_key, set_=again)
        with self._database.write() as connection:
            return bool(connection.scalar(statement.returning(alerts.c.deliveries)) == 1)

    def waiting(self, service: str) -> list[Alert]:
        """Those that still fire and have no case, the earliest first."""
        return self._where(_waiting(service))

    def of_case(self, case_id: str) -> list[Alert]:
        """A retry takes them over, and they are still those of the case that was retried."""
        if own := self._where(alerts.c.case_id == case_id):
            return own
        last = Links(self._database).last_retry(case_id)
        return [] if last == case_id else self._where(alerts.c.case_id == last)

    def open_incident(self, service: str) -> str | None:
        """The case that a new alert joins: a running one, or one that waits for a person while an
        alert of its own still fires."""
        is_waiting = (cases.c.outcome == "awaiting_approval") & alerts.c.ends_at.is_(None)
        query = select(cases.c.id).join(alerts, alerts.c.case_id == cases.c.id)
        query = query.where(alerts.c.service == service, cases.c.closed_at.is_(None) | is_waiting)
        newest: str | None = self._database.scalar(query.order_by(cases.c.opened_at.desc()))
        return newest

    def join(self, service: str, case_id: str) -> None:
        self._database.change(joining(service, case_id))

    def _where(self, *conditions: ColumnElement[bool]) -> list[Alert]:
        query = select(alerts).where(*conditions).order_by(*alerts.c["starts_at", "fingerprint"])
        return [_alert(row) for row in self._database.rows(query)]


def joining(service: str, case_id: str) -> Executable:
    """Gives that case every alert that waits."""
    return update(alerts).where(_waiting(service)).values(case_id=case_id)


def moving(old: str, new: str) -> Executable:
    """Gives the new case every alert of the old."""
    return update(alerts).where(alerts.c.case_id == old).values(case_id=new)


def _waiting(service: str) -> ColumnElement[bool]:
    return alerts.c.case_id.is_(None) & (alerts.c.service == service) & alerts.c.ends_at.is_(None)


def _alert(row: AnyRow) -> Alert:
    fields = {name: getattr(row, name) for name in ("fingerprint", "starts_at", "ends_at")}
    return Alert(**fields, deliveries=row.deliveries, **row.body)
