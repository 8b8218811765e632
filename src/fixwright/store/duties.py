"""Recurring work that one replica does at a time, such as reading a service's feed.

The replicas share its schedule as well as its lease, so adding one does not make it more frequent.
A lease only spares repeated work: whatever a duty writes has to be safe if two overlap.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import ColumnElement, select, update

from fixwright.domain.errors import Refusal
from fixwright.store.database import Database
from fixwright.store.tables import watches

LEASE_S = 30


class Duties:
    """A service's bare name is the look at its forge. Any other duty's name has a space in it."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def holding(self, name: str, *, lease_s: float = LEASE_S, every_s: float = 0) -> Iterator[bool]:
        """Whether it is this caller's turn. If so, the lease is renewed until the block ends."""
        holder = uuid.uuid4().hex
        if not self.take(name, holder, lease_s=lease_s, every_s=every_s):
            yield False
            return
        try:
            with _repeating(lambda: self.renew(name, holder, lease_s), lease_s / 3):
                yield True
        finally:
            with suppress(Refusal):  # failing that, the lease runs out
                self.release(name, holder)

    def take(self, name: str, holder: str, *, lease_s: float, every_s: float) -> bool:
        """False unless it is due. One whose holder died is due again."""
        now, own, until = time.time(), watches.c.service == name, watches.c.held_until
        overdue = (watches.c.due_at <= now) | (watches.c.due_at > now + every_s)
        due = (until.is_(None) & overdue) | (until < now)
        known = self._database.row(select(due.label("is_due")).where(own))
        if known and not known.is_due:  # an idle timer takes no write lock
            return False
        with self._database.write() as connection:
            if not known:
                connection.execute(self._database.insert_new(watches, service=name, due_at=0))
            taken = {"holder": holder, "held_until": now + lease_s, "due_at": now + every_s}
            return bool(connection.execute(update(watches).where(own, due).values(taken)).rowcount)

    def renew(self, name: str, holder: str, lease_s: float) -> None:
        held = update(watches).where(_held(name, holder))
        self._database.change(held.values(held_until=time.time() + lease_s))

    def release(self, name: str, holder: str) -> None:
        held = update(watches).where(_held(name, holder))
        self._database.change(held.values(holder=None, held_until=None))


def _held(name: str, holder: str) -> ColumnElement[bool]:
    return (watches.c.service == name) & (watches.c.holder == holder)


@contextmanager
def _repeating(renew: Callable[[], None], every_s: float) -> Iterator[None]:
    stop = threading.Event()

    def keep() -> None:
        while not stop.wait(every_s):
            with suppress(Refusal):
                renew()

    threading.Thread(target=keep, name="duty", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
