"""Decides whether a check's failures show a defect, and not a cache or a writer that was not seen.

Nothing says that the traffic is whole, so one failure proves little. A failure is *certain* if
another writer is a far-fetched cause, as when a deleted item is back with its old content. Others
count only where reading an item twice shows that nobody changes it unseen.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from fixwright.checks.across.writes import Writes
from fixwright.checks.exchange import Exchange
from fixwright.domain.flag import Flag

ITEMS = 3
"""How many items must fail."""
WINDOW = 20
"""Uncertain failures count among so many comparisons."""
MANY, USUALLY = 8, 0.75
"""How many of those must fail, and what share, where too few items were read twice."""
STEADY_READS = 50
REMEMBERED_S = 3_600


@dataclass(slots=True, eq=False)
class Pair:
    """Two requests about one item. Comparing them means something only if no write came between."""

    item: str
    subjects: tuple[str, ...]
    """What such a write would name."""
    first: Exchange
    last: Exchange
    lead_s: float = 0
    """A write to the item so long before `last` spoils it too."""

    @property
    def age_s(self) -> float:
        return self.last.start - self.first.end

    def is_explained(self, writes: Writes) -> bool:
        return any(
            writes.between(each, self.first, self.last, self.lead_s if each == self.item else 0)
            for each in self.subjects
        )

    def is_sound(self, writes: Writes) -> bool:
        is_unknown = any(writes.may_have_forgotten(each, self.first) for each in self.subjects)
        return not (is_unknown or self.is_explained(writes))


@dataclass(slots=True, eq=False)
class Failure:
    pair: Pair
    flag: Flag
    field: str = ""
    is_certain: bool = False
    may_be_stale: bool = True
    is_reported: bool = False


class Lags:
    """For each route, the longest that its answers have lately taken to catch up with a write."""

    def __init__(self) -> None:
        self._longest: dict[str, Pair] = {}

    def add(self, pair: Pair) -> None:
        longest = self._longest.get(pair.last.route)
        is_old = longest is None or pair.last.start - longest.last.start > REMEMBERED_S
        if is_old or pair.age_s > self.of(pair.last.route):
            self._longest[pair.last.route] = pair

    def of(self, route: str) -> float:
        return self._longest[route].age_s if route in self._longest else 0


@dataclass
class _Route:
    recent: deque[Failure | None] = field(default_factory=lambda: deque(maxlen=WINDOW))
    """None is a comparison that passed."""
    settled: deque[Failure] = field(default_factory=lambda: deque(maxlen=WINDOW))


class Verdicts:
    """Of one check."""

    def __init__(self, writes: Writes, lags: Lags, stale_s: float) -> None:
        self.compared = 0
        self.unexplained = deque[Flag](maxlen=1_000)
        """The latest failures, whether or not they are enough to count."""
        self._writes, self._lags, self._stale_s = writes, lags, stale_s
        self._routes = defaultdict[str, _Route](_Route)
        self._steady_reads = 0
        self._changes = defaultdict[str, deque[Pair]](lambda: deque(maxlen=WINDOW))

    def allowance_s(self, route: str) -> float:
        return max(self._stale_s, 2 * self._lags.of(route))

    @property
    def longest_allowance_s(self) -> float:
        return max(map(self.allowance_s, self._routes), default=self._stale_s)

    def note(self, route: str, failure: Failure | None) -> None:
        self.compared += 1
        self._routes[route].recent.append(failure)

    def note_caught_up(self, pair: Pair) -> None:
        """An answer has lagged so long, and the write was not lost. So there is a cache."""
        self._lags.add(pair)

    def note_steady(self) -> None:
        self._steady_reads += 1

    def note_changed(self, name: str, pair: Pair) -> None:
        """A field differs between two reads."""
        if not pair.is_explained(self._writes):
            self._changes[name].append(pair)

    def stands(self, failure: Failure) -> bool:
        return not self._may_be_cached(failure) and failure.pair.is_sound(self._writes)

    def settle(self, failure: Failure) -> Iterator[Flag]:
        """Once the writes that may explain it have had time to arrive. Gives what is now proved."""
        route, now = self._routes[failure.pair.last.route], failure.pair.last.start
        if not self.stands(failure):
            return
        route.settled.append(failure)
        self.unexplained.append(failure.flag)
        certain = [each for each in route.settled if each.is_certain and self._counts(each, now)]
        proved = certain if _items(certain) >= ITEMS else self._proved_by_rate(route, now)
        for each in proved:
            if not each.is_reported:
                each.is_reported = True
                yield each.flag

    def _proved_by_rate(self, route: _Route, now: float) -> list[Failure]:
        def counts(failure: Failure) -> bool:
            return self._counts(failure, now) and not self._has_other_writers(failure.field, now)

        latest = [each for each in route.recent if each is None or self.stands(each)]
        failed = [each for each in latest if each and counts(each)]
        is_usual = _items(failed) >= MANY and len(failed) >= USUALLY * len(latest)
        is_controlled = _items(failed) >= ITEMS and self._steady_reads >= STEADY_READS
        return list(filter(counts, route.settled)) if is_usual or is_controlled else []

    def _counts(self, failure: Failure, now: float) -> bool:
        """It stood when it settled, but a cache may have shown itself since."""
        return not self._may_be_cached(failure) and now - failure.pair.last.start < REMEMBERED_S

    def _may_be_cached(self, failure: Failure) -> bool:
        pair = failure.pair
        return failure.may_be_stale and pair.age_s < self.allowance_s(pair.last.route)

    def _has_other_writers(self, name: str, now: float) -> bool:
        lately = (each for each in self._changes[name] if now - each.last.start < REMEMBERED_S)
        return any(not each.is_explained(self._writes) for each in lately)


def _items(failures: list[Failure]) -> int:
    return len({each.pair.subjects for each in failures})
