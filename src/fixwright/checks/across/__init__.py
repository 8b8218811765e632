"""The checks across requests, run over a service's traffic in bounded memory.

Each kind of check is a `Watch`. It compares pairs of requests, and its `Verdicts` decide whether
the failures are a defect. Observations arrive late and out of order, so a failure is first held,
in case a write turns up that explains it.
"""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from fixwright.checks.across.gone import Gone
from fixwright.checks.across.read_back import ReadBack
from fixwright.checks.across.same import Same
from fixwright.checks.across.unchanged import Unchanged
from fixwright.checks.across.verdicts import Failure, Lags
from fixwright.checks.across.watch import Shared, Watch
from fixwright.checks.across.writes import Writes
from fixwright.checks.exchange import Exchange
from fixwright.checks.recent import Recent
from fixwright.domain.flag import Flag
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck

REMEMBERED = 40_000
HOLD_S, MOST_HELD = 60, 5_000

_KINDS: dict[str, type[Watch]] = {
    "read_back": ReadBack,
    "gone": Gone,
    "unchanged": Unchanged,
    "same": Same,
}


class CrossChecker:
    def __init__(self, checks: Sequence[CrossCheck]) -> None:
        id_fields = {each.id.rpartition(".")[2] for each in checks if each.id}
        self._writes = Writes(id_fields, by_caller=any(each.per_caller for each in checks))
        self._held = deque[tuple[float, Watch, Failure]]()
        self._arrived_at = 0.0
        shared = Shared(self._writes, Lags(), Recent(REMEMBERED), Recent(REMEMBERED), self._hold)
        self.watches = [_KINDS[each.expect](each, shared) for each in checks]
        self._by_route = defaultdict[str | None, list[Watch]](list)
        for watch in self.watches:
            for route in watch.operations:
                self._by_route[route].append(watch)

    def add(self, seen: Observation, arrived_at: float) -> bool:
        """Returns whether some check is about its operation."""
        if not self.watches or (exchange := Exchange.of(seen)) is None:
            return False
        self._arrived_at = arrived_at
        if not exchange.is_read and not 400 <= exchange.status < 500:
            self._writes.add(exchange, seen)
        watches = self._by_route.get(exchange.route, ())
        for watch in watches:
            watch.add(exchange, seen)
        return bool(watches)

    def flags(self, arrived_before: float) -> Iterator[Flag]:
        """Of the failures that have been held since before then, those that show a defect."""
        held = self._held
        while held and (held[0][0] < arrived_before or len(held) > MOST_HELD):
            _, watch, failure = held.popleft()
            yield from watch.verdicts.settle(failure)

    def _hold(self, watch: Watch, failure: Failure) -> None:
        self._held.append((self._arrived_at, watch, failure))
