import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager

SCHEMA = """
CREATE TABLE IF NOT EXISTS readers (
    id INTEGER PRIMARY KEY, email TEXT NOT NULL UNIQUE, salt BLOB NOT NULL, digest BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS sessions (
    digest BLOB PRIMARY KEY, reader_id INTEGER NOT NULL REFERENCES readers
);
CREATE TABLE IF NOT EXISTS books (
    id INTEGER PRIMARY KEY, reader_id INTEGER NOT NULL REFERENCES readers,
    title TEXT NOT NULL, pages INTEGER NOT NULL, rating INTEGER
);
"""


class Database:
    def __init__(self, path: str) -> None:
        self._path = path
        with self.transaction() as connection:
            connection.executescript(SCHEMA)

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path)) as connection, connection:
            connection.row_factory = sqlite3.Row
            yield connection
