"""Reports each case's events as they happen, from whichever process they come."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fixwright.domain.errors import Refusal
from fixwright.domain.progress import Progress
from fixwright.domain.text import one_line
from fixwright.store.store import Store

POLL_S = 0.25

_STYLES = {
    "opened": "bold",
    "outcome": "bold",
    "held": "bold",
    "published": "green",
    "gate": "cyan",
    "review": "cyan",
    "skipped": "dim",
    "progress": "dim",
    "error": "yellow",
    "invalid": "yellow",
    "retry": "yellow",
    "parked": "yellow",
}


class EventFollower:
    """Reports the events of one case, or of all. With `kind`, only those."""

    def __init__(
        self, store: Store, progress: Progress, case_id: str | None = None, kind: str | None = None
    ) -> None:
        self._kind = kind
        self._store = store
        self._progress = progress
        self._case_id = case_id
        self._seen = store.journal.last_event()
        self._problems: dict[str, str | None] = {}

    @contextmanager
    def live(self) -> Iterator[None]:
        """Keep showing events while the caller waits for something else."""
        done = threading.Event()

        def follow() -> None:
            while not done.wait(POLL_S):
                with suppress(Refusal):  # the work goes on while the database is down
                    self.show_new()

        follower = threading.Thread(target=follow, daemon=True)
        follower.start()
        try:
            yield
        finally:
            done.set()
            follower.join()
            self.show_new()

    def show_new(self) -> None:
        # SQLite reuses event numbers once pruning has removed the newest events.
        if (last := self._store.journal.last_event()) <= self._seen:
            self._seen = last
            return
        for event in self._store.journal.events(case_id=self._case_id, after=self._seen):
            self._seen = event.seq
            if event.kind != "hook" and self._kind in (None, event.kind):
                where = f"{event.case_id}  {event.component:<12}{event.kind:<10}"
                self._progress.say(
                    (where, "dim"), (one_line(event.text), _STYLES.get(event.kind, ""))
                )

    def show_problems(self) -> None:
        for feed in self._store.observations.feeds():
            if feed.problem and feed.problem != self._problems.get(feed.name):
                self._progress.warn(f"collecting {feed.name}: {feed.problem}")
            self._problems[feed.name] = feed.problem
