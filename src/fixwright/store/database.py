"""Connections and transactions. Every difference between SQLite and PostgreSQL is in this file."""

import copy
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Executable, Row, Table, create_engine, event, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError, InterfaceError, OperationalError

from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.text import one_line

BUSY_TIMEOUT_S = 30

AnyRow = Row[*tuple[Any, ...]]


class Database:
    def __init__(self, address: str) -> None:
        try:
            url = make_url(address.replace("postgres://", "postgresql://", 1))
        except (ArgumentError, ValueError):
            url = None
        if url is None or url.get_backend_name() not in ("sqlite", "postgresql"):
            raise BadInput("FIXWRIGHT_DATABASE_URL: use sqlite:///PATH or postgresql://HOST/NAME.")

        self._sqlite = url.get_backend_name() == "sqlite"
        self._guard: Callable[[Connection], None] | None = None
        if self._sqlite:
            Path(url.database or ".").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            options = {"timeout": BUSY_TIMEOUT_S, "isolation_level": None}
            self._engine = create_engine(url, connect_args=options, max_overflow=-1)
            event.listen(self._engine, "connect", _use_wal)
        else:
            url = url.set(drivername="postgresql+psycopg")
            self._engine = create_engine(url, pool_pre_ping=True, pool_size=2)

    def guarded(self, guard: Callable[[Connection], None]) -> "Database":
        """The same database, where each write first has to pass `guard` in its transaction."""
        twin = copy.copy(self)
        twin._guard = guard
        return twin

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except (OperationalError, InterfaceError) as error:
            message = f"The database is unavailable: {one_line(str(error.orig))}"
            raise Refusal("database_unavailable", message, retryable=True) from error

    @contextmanager
    def write(self, lock: str | None = None) -> Iterator[Connection]:
        """A transaction. Those that name the same `lock` run one at a time."""
        with self.read() as connection, connection.begin():
            if self._sqlite:
                # A transaction that reads first cannot wait for the write lock later.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock:
                connection.execute(select(func.pg_advisory_xact_lock(zlib.crc32(lock.encode()))))
            if self._guard:
                self._guard(connection)
            yield connection

    def rows(self, query: Executable) -> list[AnyRow]:
        with self.read() as connection:
            return list(connection.execute(query))

    def row(self, query: Executable) -> AnyRow | None:
        with self.read() as connection:
            return connection.execute(query).first()

    def change(self, statement: Executable) -> int:
        """Run one statement in a transaction of its own; return how many rows it touched."""
        with self.write() as connection:
            return connection.execute(statement).rowcount

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can be told what to do `on_conflict`."""
        return sqlite.insert(table) if self._sqlite else postgresql.insert(table)

    def insert_new(self, table: Table, **values: Any) -> Executable:
        return self.insert(table).values(**values).on_conflict_do_nothing()

    def upsert(self, table: Table, **values: Any) -> Executable:
        statement = self.insert(table).values(**values)
        return statement.on_conflict_do_update(index_elements=table.primary_key, set_=values)

    def close(self) -> None:
        self._engine.dispose()


def _use_wal(connection: Any, _record: Any) -> None:
    connection.execute("PRAGMA journal_mode=WAL")
