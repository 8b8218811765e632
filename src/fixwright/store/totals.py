"""Counters for the metrics. No row is ever deleted, so none goes back when its cases do."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from sqlalchemy import Connection, Executable, select

from fixwright.domain.errors import Refusal
from fixwright.store.database import Database
from fixwright.store.tables import totals

Name = Literal["outcome", "verdict", "model_call", "tokens", "usd", "credential", "message"]
Amounts = Mapping[tuple[Name, str], float]
"""By a counter's name and its one label."""


class Totals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add_within(self, connection: Connection, service: str, amounts: Amounts) -> None:
        rows = [
            {"service": service, "name": name, "label": label, "total": amount}
            for (name, label), amount in sorted(amounts.items())  # one order, so no deadlock
        ]
        connection.execute(self._database.prepared(_adding), rows)

    def count_credential(self, service: str, refusal: Refusal) -> None:
        """If one is at fault. A database that is away must not take the refusal's place."""
        if refusal.credential:
            with suppress(Refusal), self._database.write() as connection:
                self.add_within(connection, service, {("credential", refusal.credential): 1})

    def all(self) -> dict[tuple[str, str, str], float]:
        """By service, name and label."""
        rows = self._database.rows(select(totals))
        return {(row.service, row.name, row.label): row.total for row in rows}


def _adding(database: Database) -> Executable:
    new = database.insert(totals)
    more = {"total": totals.c.total + new.excluded.total}
    return new.on_conflict_do_update(index_elements=totals.primary_key, set_=more)
