"""A caller is shown the same values of an item, whichever operation shows it."""

from fixwright.checks.across.verdicts import Failure
from fixwright.checks.across.watch import Sighting, Watch, differences
from fixwright.checks.exchange import Exchange
from fixwright.domain.observation import Observation


class Same(Watch):
    def _add(self, exchange: Exchange, seen: Observation) -> None:
        for name, path, item in self._items(exchange, seen):
            now = Sighting(exchange, path, self._marks(item))
            before = self._sightings.get(name, exchange)
            if before and exchange.is_read and before.exchange.route != exchange.route:
                self._sightings.put(name, exchange, now)
                self._compare(name, before, now)
            else:
                self._note_sighting(name, now)

    def _compare(self, name: str, before: Sighting, now: Sighting) -> None:
        pair = self._pair(name, before.exchange, now.exchange, any_own_write=True)
        if pair is None:
            return
        # Either answer may come from a cache, which an earlier write has yet to reach.
        gap_s = now.exchange.start - before.exchange.start if before.exchange.is_read else 0
        pair.lead_s = gap_s + self.verdicts.allowance_s(now.exchange.route)
        if not pair.is_sound(self._writes):
            return
        if changed := differences(before.marks, now.marks):
            field, must = self.check.fields[changed[0]], "must be as {} showed it to this caller"
            flag = self._flag(
                pair, f"{now.path}.{field}", must, expected_at=f"{before.path}.{field}"
            )
            self._fail(Failure(pair, flag, field, may_be_stale=False))
        else:
            self._pass(pair)
