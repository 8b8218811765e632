"""Runs a suite that is too large, or does not end: its nearest files, and as many more as fit.

Each batch of files runs at the base and with the candidate, and counts only if the base's ends.
"""

import posixpath
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from itertools import accumulate

from fixwright.gate.baselines import Baseline
from fixwright.gate.launcher import Launcher
from fixwright.gate.selection import Selection
from fixwright.languages.suite import SuiteRun, file_of, joined, within

LARGE_BYTES = 3_000_000
"""So much test code is not even tried whole, since finding that out would take `job_s`."""
SHARE_OF_JOB = 1 / 4
"""The part of `job_s` after which only needed files are run."""
BATCHES = 6
FIRST_BATCH_BYTES = 60_000
MOST_GROWTH = 2
TIMES_AS_LONG = 4
"""A batch that is not needed is given up when it takes so much longer than was meant."""

TOO_SLOW = "it does not end in time at the base"


@dataclass(frozen=True)
class Partial:
    """What was left out of a suite."""

    files: Sequence[str]
    """All that it has."""
    for_time: Sequence[str]
    set_aside: dict[str, str]
    """The files that gave no results at the base, each with the cause."""
    needed: Sequence[str]
    """Those of all these that cover the change."""


@dataclass
class _Batch:
    files: list[str]
    base: Future[SuiteRun] | None
    green: Future[SuiteRun]


@dataclass
class Batches:
    launcher: Launcher
    selection: Selection
    job_s: float
    known: Baseline
    """It grows as files are run at the base."""
    files: list[list[str]] = field(default_factory=list)
    greens: list[SuiteRun] = field(default_factory=list)
    _waiting: list[str] = field(default_factory=list)
    _spent_s: float = 0
    _batch_bytes: float = FIRST_BATCH_BYTES

    def run(self) -> Partial:
        ranks, needed = self.selection.ranks, self.selection.needed
        aside = {path: why for path, why in self.known.set_aside.items() if path not in needed}
        self.known = Baseline(self.known.run, self.known.files, aside)
        self._waiting = [path for path in ranks if path not in aside]
        while self._waiting and not any(run.cut_short for run in self.greens):
            self._sort()
            if self._spent_s >= self.job_s * (1 if self._waiting[0] in needed else SHARE_OF_JOB):
                break
            started = [self._start(self._take())]
            if self._waiting and not started[0].base:  # there is room for two
                started.append(self._start(self._take()))
            for batch in started:
                self._finish(batch)

        aside = {path: why for path, why in self.known.set_aside.items() if path in ranks}
        lost = [path for path in (*aside, *self._waiting) if path in needed]
        return Partial(list(ranks), self._waiting, aside, lost)

    @property
    def baseline(self) -> SuiteRun:
        return within(self.known.run, [file for batch in self.files for file in batch])

    def _sort(self) -> None:
        """A file moves up if it lies beside a test that was seen to run the change."""
        reaching = (test for run in self.greens for test in run.reaching or ())
        folders = {posixpath.dirname(file_of(test)) for test in reaching}
        ranks, known = self.selection.ranks, set(self.known.files or ())

        def order(path: str) -> tuple[int, bool, str]:
            rank = min(ranks[path], 3) if posixpath.dirname(path) in folders else ranks[path]
            return rank, path not in known, path

        self._waiting.sort(key=order)

    def _take(self) -> list[str]:
        """Needed files have batches of their own, which are given all the time that they take."""
        waiting, sizes = self._waiting, self.launcher.change.candidate
        files: list[str] = []
        room, needed = self._batch_bytes, self.selection.needed
        is_needed = waiting[0] in needed
        while waiting and room > 0 and (waiting[0] in needed) == is_needed:
            files.append(waiting.pop(0))
            room -= len(sizes[files[-1]].data) if files[-1] in sizes else 0
        return files

    @property
    def _batch_s(self) -> float:
        return self.job_s * SHARE_OF_JOB / BATCHES

    def _start(self, files: list[str]) -> _Batch:
        change, start = self.launcher.change, self.launcher.start
        limit = None if files[0] in self.selection.needed else TIMES_AS_LONG * self._batch_s
        unknown = sorted((change.base.keys() & files).difference(self.known.files or ()))
        base = start(change.base, unknown, checked=True, timeout_s=limit) if unknown else None
        limit = limit and limit + TIMES_AS_LONG * self._known_s(files)
        return _Batch(files, base, start(change.candidate, files, checked=True, timeout_s=limit))

    def _known_s(self, files: Sequence[str]) -> float:
        known = within(self.known.run, files)
        return max(known.seconds, sum(known.durations.values()))

    def _finish(self, batch: _Batch) -> None:
        green, known = batch.green.result(), self.known
        base = batch.base.result() if batch.base else SuiteRun({})
        self._spent_s += max(green.seconds, base.seconds)
        if base.cut_short:
            self._set_aside(batch.files, base)
            return
        if green.timed_out and batch.files[0] not in self.selection.needed:
            change = self.launcher.change
            green = self.launcher.start(change.candidate, batch.files, checked=True).result()
            self._spent_s += green.seconds

        at_base = self.launcher.change.base.keys() & batch.files
        is_pieced_together = not at_base.isdisjoint(known.files or ())
        if is_pieced_together and any(map(known.run.passed, green.failing)):
            # It passed beside other files, and may fail beside these at the base too.
            again = self.launcher.start(self.launcher.change.base, sorted(at_base), checked=True)
            base = base if again.result().cut_short else again.result()
        files = sorted(at_base.union(known.files or ()))
        self.known = Baseline(joined([known.run, base]), files, known.set_aside)
        self.files.append(batch.files)
        self.greens.append(green)

        size = sum(len(self.launcher.change.base[path].data) for path in at_base)
        fitting = size * self._batch_s / max(green.seconds, 0.1)
        self._batch_bytes = min(
            max(fitting, self._batch_bytes / MOST_GROWTH), self._batch_bytes * MOST_GROWTH
        )

    def _set_aside(self, files: list[str], base: SuiteRun) -> None:
        """Look by halves for what ends the run: a file, or a folder that cannot start."""
        running = {file_of(test) for test in base.failing if base.was_stopped(test)}
        if slow := [path for path in files if path in running]:
            self._waiting += [path for path in files if path not in slow]
            files = slow
        is_together = "/" in posixpath.commonpath(files) and self.selection.needed.isdisjoint(files)
        is_found = not files[1:] or (is_together and not base.results)
        if base.timed_out or is_found:
            why = TOO_SLOW if base.timed_out else str(base.cut_short)
            aside = {**self.known.set_aside, **dict.fromkeys(files, why)}
            self.known = Baseline(self.known.run, self.known.files, aside)
            self._batch_bytes /= 2 if base.timed_out else 1
            return
        for half in _halves(sorted(files)):
            self._finish(self._start(half))


def _halves(files: list[str]) -> tuple[list[str], list[str]]:
    """Cut between the outermost folders that differ, as near to the middle as that allows."""
    depth = len(posixpath.commonpath(files).split("/")) if posixpath.commonpath(files) else 0
    sizes = Counter(path.split("/")[depth] for path in files)
    cuts = list(accumulate(sizes.values()))[:-1]
    cut = min(cuts, key=lambda at: abs(2 * at - len(files)))
    return files[:cut], files[cut:]
