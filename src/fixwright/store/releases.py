"""The revisions that a service's telemetry has named, also where nothing went wrong."""

import time
from collections.abc import Collection

from sqlalchemy import delete, select

from fixwright.store.database import Database
from fixwright.store.tables import releases

KEPT = 200


class Releases:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, service: str, names: Collection[str]) -> None:
        own, now = releases.c.service == service, time.time()
        newest = select(releases.c.name).where(own).order_by(releases.c.first_at.desc()).limit(KEPT)
        with self._database.write(lock=service) as connection:
            for name in sorted(names)[:KEPT]:
                row = {"service": service, "name": name, "first_at": now}
                connection.execute(self._database.insert_new(releases, **row))
            connection.execute(delete(releases).where(own, releases.c.name.not_in(newest)))

    def newest(self, service: str, limit: int) -> list[str]:
        """By when each was first heard of, the newest first."""
        query = select(releases.c.name).where(releases.c.service == service)
        rows = self._database.rows(query.order_by(releases.c.first_at.desc()).limit(limit))
        return [row.name for row in rows]
