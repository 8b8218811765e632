"""The SQLite ledger: orders, and an observation of every attempt to place one."""

import json
import sqlite3
import threading
import time
from contextlib import contextmanager

SCHEMA = """
CREATE TABLE IF NOT EXISTS orders (id TEXT, digest TEXT, body TEXT, customer_email TEXT);
CREATE INDEX IF NOT EXISTS orders_by_id ON orders (id);
CREATE TABLE IF NOT EXISTS observations (number INTEGER PRIMARY KEY, body TEXT);
"""


class Ledger:
    def __init__(self, database: str = ":memory:", revision: str = "unknown") -> None:
        self._db = sqlite3.connect(database, check_same_thread=False)
        self._db.executescript(SCHEMA)
        self._lock = threading.RLock()
        self._revision = revision

    @contextmanager
    def transaction(self):
        with self._lock, self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def add(self, order_id: str, digest: str, order: dict, email: str | None) -> None:
        row = (order_id, digest, json.dumps(order), email)
        self._run("INSERT INTO orders VALUES (?, ?, ?, ?)", *row)

    def order(self, order_id: str) -> dict | None:
        rows = self._run("SELECT body FROM orders WHERE id = ?", order_id)
        return json.loads(rows[0][0]) if rows else None

    def digest(self, order_id: str) -> str | None:
        rows = self._run("SELECT digest FROM orders WHERE id = ?", order_id)
        return rows[0][0] if rows else None

    def writes(self, order_id: str) -> int:
        return len(self._run("SELECT 1 FROM orders WHERE id = ?", order_id))

    def observe(self, operation: str, request: dict, result: dict) -> None:
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        seen = {
            "at": time.strftime(f"%Y-%m-%dT%H:%M:%S.{nanoseconds:09}Z", time.gmtime(seconds)),
            "revision": self._revision,
            "operation": operation,
            "request": request,
            "result": result,
        }
        if result["writes"]:
            seen["record_id"] = request["order_id"]
        self._run("INSERT INTO observations (body) VALUES (?)", json.dumps(seen))

    def feed(self, after: int, limit: int) -> dict:
        query = "SELECT number, body FROM observations WHERE number > ? ORDER BY number LIMIT ?"
        rows = self._run(query, after, limit)
        page = [{"id": f"obs-{number}", **json.loads(body)} for number, body in rows]
        return {"observations": page, "next": str(rows[-1][0] if rows else after)}

    def _run(self, query: str, *values) -> list[tuple]:
        with self._lock:
            return self._db.execute(query, values).fetchall()
