"""What agents did before, and what they are doing now. It is context, and authorises nothing."""

import time

from sqlalchemy import bindparam, delete, select, update

from fixwright.domain.record import Record
from fixwright.store.database import Database
from fixwright.store.tables import activities, episodes

_RENEW = update(activities).where(activities.c.execution == bindparam("own"))


class Episode(Record):
    execution: str
    case_id: str
    service: str
    group_key: str
    role: str
    summary: str
    at: float


class Activity(Record):
    execution: str
    case_id: str
    service: str
    role: str
    doing: str
    expires_at: float


class Memory:
    def __init__(self, database: Database) -> None:
        self._database = database

    def remember(self, episode: Episode) -> None:
        self._database.change(self._database.insert_new(episodes, **episode.plain()))

    def recall(self, service: str, role: str, group_key: str, limit: int) -> list[Episode]:
        """That role's own episodes in that service: the same group's first, then the newest."""
        query = (
            select(episodes)
            .where(episodes.c.service == service, episodes.c.role == role)
            .order_by((episodes.c.group_key == group_key).desc(), episodes.c.at.desc())
        )
        return [Episode(**row._mapping) for row in self._database.rows(query.limit(limit))]

    def announce(self, activity: Activity) -> None:
        values = activity.plain()
        with self._database.write(flush=False) as connection:
            if not connection.execute(_RENEW, {"own": activity.execution, **values}).rowcount:
                connection.execute(self._database.upsert(activities, **values))

    def withdraw(self, execution: str) -> None:
        over = (activities.c.execution == execution) | (activities.c.expires_at <= time.time())
        self._database.change(delete(activities).where(over))

    def live(self, service: str) -> list[Activity]:
        current = activities.c.service == service, activities.c.expires_at > time.time()
        query = select(activities).where(*current).order_by(activities.c.execution)
        return [Activity(**row._mapping) for row in self._database.rows(query)]
