"""Connections and transactions.

Every difference between SQLite and PostgreSQL is in this file, or for backups in backup.py.
"""

import copy
import json
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Executable,
    Row,
    Select,
    Table,
    Text,
    bindparam,
    cast,
    column,
    create_engine,
    event,
    func,
    literal,
    select,
)
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as NoFreeConnection

from fixwright import faults
from fixwright.domain.errors import BadInput, Outage, Refusal
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.text import one_line

BUSY_TIMEOUT_S = 30
CONNECT_TIMEOUT_S = 10

AnyRow = Row[*tuple[Any, ...]]
RecordT = TypeVar("RecordT", bound=Record)

_STRICT = json.JSONEncoder(allow_nan=False)
_LOCK = select(func.pg_advisory_xact_lock(bindparam("number", type_=BigInteger)))


class Window(NamedTuple):
    """Which rows of a long list to read."""

    offset: int
    limit: int

    def of(self, query: Select[*tuple[Any, ...]]) -> Executable:
        return query.offset(self.offset).limit(self.limit)


class Database:
    def __init__(self, address: str) -> None:
        url = _url(address)
        # An error's text is logged, and a statement's values may be private.
        shared: dict[str, Any] = {"hide_parameters": True, "json_serializer": _strict_json}
        self._sqlite = url.get_backend_name() == "sqlite"
        self._guard: Callable[[Connection], None] | None = None
        self._upserts: dict[object, Executable] = {}
        self._thread = threading.local()
        if self._sqlite:
            Path(url.database or ".").parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            options = {"timeout": BUSY_TIMEOUT_S, "isolation_level": None}
            self._engine = create_engine(url, connect_args=options, max_overflow=-1, **shared)
            event.listen(self._engine, "connect", _use_wal)
        else:
            query = {"connect_timeout": str(CONNECT_TIMEOUT_S), **url.query}
            url = url.set(drivername="postgresql+psycopg", query=query)
            self._engine = create_engine(url, pool_pre_ping=True, pool_size=2, **shared)

    def guarded(self, guard: Callable[[Connection], None]) -> "Database":
        """The same database, where each write first has to pass `guard` in its transaction."""
        guarded = copy.copy(self)
        guarded._guard = guard
        return guarded

    @contextmanager
    def one_connection(self) -> Iterator[None]:
        """This thread's reads share a connection meanwhile, which saves three round trips each."""
        with self._connected() as connection:
            if not self._sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            self._thread.connection = connection
            try:
                yield
            finally:
                self._thread.connection = None

    def read(self) -> AbstractContextManager[Connection]:
        return self._connected(getattr(self._thread, "connection", None))

    @contextmanager
    def _connected(self, shared: Connection | None = None) -> Iterator[Connection]:
        try:
            with nullcontext(shared) if shared else self._engine.connect() as connection:
                yield connection
        except NoFreeConnection as error:
            raise _unavailable("every connection is in use") from error
        except DBAPIError as error:
            if isinstance(error, OperationalError | InterfaceError) or error.connection_invalidated:
                raise _unavailable(str(error.orig)) from error
            if type(error.orig) is sqlite3.DatabaseError:
                raise BadInput(f"{self._engine.url.database}: {error.orig}.") from error
            raise

    @contextmanager
    def write(self, lock: str | None = None, *, flush: bool = True) -> Iterator[Connection]:
        """A transaction. Those that name the same `lock` run one at a time.

        Without `flush` it does not wait for the disk: it outlasts a killed process, but a power cut
        can undo it until a later one has been flushed.
        """
        with self._connected() as connection, connection.begin() as transaction:
            self._begin(connection, lock, flush=flush)
            yield connection
            if transaction.is_active:  # or the block has rolled it back
                with faults.around(f"store.{faults.caller_of(__name__)}"):
                    transaction.commit()

    def require_writable(self) -> None:
        """Raise what a write would, and write nothing."""
        with self._connected() as connection, connection.begin() as transaction:
            self._begin(connection, None)
            transaction.rollback()

    def _begin(self, connection: Connection, lock: str | None, *, flush: bool = True) -> None:
        if self._sqlite:
            if connection.info.get("flush", True) != flush:
                connection.exec_driver_sql(f"PRAGMA synchronous={'FULL' if flush else 'NORMAL'}")
                connection.info["flush"] = flush
            # A transaction that reads first cannot wait for the write lock later.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(_settings(BUSY_TIMEOUT_S, flush))
            if lock:
                connection.execute(_LOCK, {"number": zlib.crc32(lock.encode())})
        if self._guard:
            self._guard(connection)

    def rows(self, query: Executable, /, **values: Any) -> list[AnyRow]:
        """A statement that runs often is built once, with `bindparam`, and given `values` here."""
        with self.read() as connection:
            return list(connection.execute(query, values))

    def row(self, query: Executable, /, **values: Any) -> AnyRow | None:
        with self.read() as connection:
            return connection.execute(query, values).first()

    def scalar(self, query: Executable, /, **values: Any) -> Any:
        """The first column of the first row, or None."""
        with self.read() as connection:
            return connection.scalar(query, values)

    def scalars(self, query: Executable, /, **values: Any) -> list[Any]:
        with self.read() as connection:
            return list(connection.scalars(query, values))

    def records(self, shape: type[RecordT], query: Executable, /, **values: Any) -> list[RecordT]:
        return [shape(**row._mapping) for row in self.rows(query, **values)]

    def record(self, shape: type[RecordT], query: Executable, /, **values: Any) -> RecordT | None:
        row = self.row(query, **values)
        return shape(**row._mapping) if row else None

    def change(self, statement: Executable, /, **values: Any) -> int:
        """Run one statement in a transaction of its own; return how many rows it touched."""
        with self.write() as connection:
            return connection.execute(statement, values).rowcount

    def insert(self, table: Table) -> sqlite.Insert | postgresql.Insert:
        """An insert that can be told what to do `on_conflict`."""
        return sqlite.insert(table) if self._sqlite else postgresql.insert(table)

    def insert_all_new(self, connection: Connection, table: Table, rows: list[JsonObject]) -> None:
        """Inserts them in order, skipping those that exist. No text may hold a NUL."""
        if not rows:
            return
        if self._sqlite:
            connection.execute(self.insert(table).on_conflict_do_nothing(), rows)
        else:
            connection.execute(_from_one_document(table, rows).on_conflict_do_nothing())

    def insert_new(self, connection: Connection, table: Table, **values: Any) -> bool:
        insert = self.insert(table).values(**values).on_conflict_do_nothing()
        return connection.execute(insert.returning(*table.primary_key)).first() is not None

    def upsert(self, table: Table, adding: str | None = None) -> Executable:
        """Takes whole rows. Each replaces the one with its key, but adds to the column `adding`."""
        if (table, adding) not in self._upserts:
            new = self.insert(table)
            changed: dict[str, Any] = {c.name: c for c in new.excluded if not c.primary_key}
            if adding:
                changed[adding] += table.c[adding]
            statement = new.on_conflict_do_update(index_elements=table.primary_key, set_=changed)
            self._upserts[table, adding] = statement
        return self._upserts[table, adding]

    def drop_old_pages(self) -> None:
        """SQLite's log keeps what was overwritten. PostgreSQL sees to that by its own vacuum."""
        if self._sqlite:
            with self.read() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._engine.dispose()


class Queries:
    """The queries about one subject. `Store` has an instance for each."""

    def __init__(self, database: Database) -> None:
        self._database = database


def _url(address: str) -> URL:
    with suppress(ArgumentError, ValueError):
        url = make_url(address.replace("postgres://", "postgresql://", 1))
        in_a_file = url.drivername == "sqlite" and url.database not in (None, "", ":memory:")
        if in_a_file or url.get_backend_name() == "postgresql":
            return url
    raise BadInput("FIXWRIGHT_DATABASE_URL: use sqlite:///PATH or postgresql://HOST/NAME.")


def _from_one_document(table: Table, rows: list[JsonObject]) -> postgresql.Insert:
    """Half the cost of a statement for each row. JSON goes as text, where it may spell a NUL."""
    kinds = {name: table.c[name].type for name in rows[0]}
    nested = [name for name, kind in kinds.items() if isinstance(kind, JSON)]
    document = json.dumps([row | {n: _strict_json(row[n]) for n in nested} for row in rows])
    records = func.json_to_recordset(cast(literal(document), JSON))
    given = records.table_valued(*(column(name, Text) for name in kinds))
    typed = map(cast, given.render_derived(with_types=True).c, kinds.values())
    return postgresql.insert(table).from_select([*kinds], select(*typed))


@cache
def _settings(timeout_s: float, flush: bool) -> Executable:
    """Nobody waits for ever on a process that froze in mid-transaction: its session is ended."""
    values = dict.fromkeys(("lock_timeout", "idle_in_transaction_session_timeout"), f"{timeout_s}s")
    if not flush:
        values["synchronous_commit"] = "off"
    return select(*(func.set_config(name, value, True) for name, value in values.items()))


def _unavailable(why: str) -> Refusal:
    message = f"The database is unavailable: {one_line(why)}"
    return Outage("database_unavailable", message)


def _strict_json(value: Any) -> str:
    """NaN and the infinities become null. They are not JSON, and PostgreSQL refuses them."""
    try:
        return _STRICT.encode(value)
    except ValueError:
        return json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None))


def _use_wal(connection: sqlite3.Connection, _record: Any) -> None:
    """When several open a new file at once, SQLite refuses some without waiting."""
    deadline = time.monotonic() + BUSY_TIMEOUT_S
    while True:
        try:
            connection.execute("PRAGMA journal_mode=WAL")
            connection.execute("PRAGMA secure_delete=ON")
            return
        except sqlite3.OperationalError as error:
            if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
