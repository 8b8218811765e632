"""A repeated idempotent request changes nothing."""

from dataclasses import dataclass

from fixwright.checks.across.verdicts import Failure
from fixwright.checks.across.watch import Memory, Shared, Sighting, Watch, differences, mark
from fixwright.checks.exchange import Exchange
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck
from fixwright.domain.record import canonical

IDEMPOTENCY_KEY = "idempotency-key"


@dataclass(slots=True)
class _Sent:
    """The latest write to an item."""

    write: Exchange
    request: int
    """A hash of it, and of who sent it."""
    left: Sighting | None = None
    """The item as its caller has seen it since."""
    repeats: "_Sent | None" = None
    """The write before it, if that was the same and the two have yet to be compared."""


class Unchanged(Watch):
    def __init__(self, check: CrossCheck, shared: Shared) -> None:
        super().__init__(check, shared)
        self._sent: Memory[_Sent] = self._memory(shared.written)

    def _add(self, exchange: Exchange, seen: Observation) -> None:
        is_write = exchange.route in self._after and exchange.succeeded
        key = idempotency_key(seen) if is_write else None
        if is_write and (name := key or self._subject_of(exchange, seen)[0]) is not None:
            self._note_write(name, exchange, seen)

        for own_name, path, item in self._items(exchange, seen):
            name, now = key or own_name, Sighting(exchange, path, self._marks(item))
            self._note_sighting(name, now)
            sent = self._sent.get(name, exchange)
            if sent and sent.write.caller == exchange.caller:
                if sent.repeats and sent.repeats.left:
                    self._compare(name, sent.repeats.write, sent.repeats.left, sent.write, now)
                sent.left, sent.repeats = now, None

    def _note_write(self, name: str, write: Exchange, seen: Observation) -> None:
        body = canonical([seen.request.get("body"), seen.request.get("text")])
        sent = _Sent(write, hash((write.route, write.address, write.caller, body)))
        first = self._sent.get(name, write)
        self._sent.put(name, write, sent)
        if first and first.left and first.request == sent.request:
            # A read that came too soon may still show the item as it was before the first.
            read = first.left.exchange
            wait_s = self.verdicts.allowance_s(read.route) if read.is_read else 0
            pair = self._pair(name, first.write, write)
            if pair and read.end - first.write.end >= wait_s and pair.is_sound(self._writes):
                sent.repeats = first

    def _compare(
        self, name: str, first: Exchange, left: Sighting, repeat: Exchange, now: Sighting
    ) -> None:
        pair = self._pair(name, first if now.exchange is repeat else repeat, now.exchange)
        if not (pair and pair.is_sound(self._writes)):
            return
        if changed := differences(left.marks, now.marks):
            field = self.check.fields[changed[0]]
            writes = {first.id, repeat.id} - {now.exchange.id, left.exchange.id}
            earlier = {
                "after": [*sorted(writes), left.exchange.id],
                "expected_at": f"{left.path}.{field}",
            }
            flag = self._flag(
                pair, f"{now.path}.{field}", "must not change when {} is repeated", **earlier
            )
            self._fail(Failure(pair, flag, field, may_be_stale=False))
        else:
            self._pass(pair)


def idempotency_key(seen: Observation) -> str | None:
    headers = seen.request.get("headers")
    key = headers.get(IDEMPOTENCY_KEY) if type(headers) is dict else None
    return key if type(key) is str and mark(key) is not None else None
