"""What was written reads back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fixwright.checks.across.verdicts import Failure, Pair
from fixwright.checks.across.watch import Marks, Sighting, Watch, differences, mark
from fixwright.checks.exchange import PARAMETER, Exchange
from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.observation import Observation

DISTINCTIVE = 12
"""Nobody writes a text of this length again by chance, as they may a status or a number."""


@dataclass(slots=True)
class _Written:
    write: Exchange
    path: str
    """Where its request has the item."""
    sent: Marks
    tidied: Marks
    """As the write's own answer had them, since a service may trim or convert a value."""
    before: Marks
    stale_in: tuple[str, ...] = ()
    compared_in: tuple[str, ...] = ()


class ReadBack(Watch):
    def _add(self, exchange: Exchange, seen: Observation) -> None:
        if exchange.route in self._after and exchange.succeeded:
            self._note_write(exchange, seen)
        elif exchange.is_read and exchange.status == 404 and exchange.route.endswith(PARAMETER):
            self._note_missing(exchange)
        elif exchange.is_read:
            for name, path, item in self._items(exchange, seen):
                now = Sighting(exchange, path, self._marks(item))
                self._note_reread(name, self._recall("shown", name, exchange), now)
                self._remember("shown", name, exchange, now)
                written = self._recall("written", name, exchange)
                if written and (pair := self._open_pair(name, written, exchange)):
                    self._compare(pair, written, now, item)

    def _note_write(self, write: Exchange, seen: Observation) -> None:
        path, item = sent_item(seen, self.check.fields)
        name, answer = self._subject_of(write, seen)
        if name is None or not item:
            return
        earlier: _Written | None = self._recall("written", name, write)
        if earlier and earlier.write.start > write.start:
            return  # it has arrived late
        sent, before = self._marks(item), self._before(name, write, earlier)
        tidied = tuple(
            earlier.tidied[at]  # sending it again changes nothing, and is not ignored
            if earlier and earlier.sent[at] == sent[at]
            else mark(_tidied(lookup(item, field), lookup(answer, field), before[at]))
            for at, field in enumerate(self.check.fields)
        )
        self._remember("written", name, write, _Written(write, path, sent, tidied, before))

    def _before(self, name: str, write: Exchange, earlier: _Written | None) -> Marks:
        """The item as it was last known."""
        shown: Sighting | None = self._recall("shown", name, write)
        since = earlier.write.start if earlier else 0
        if shown and since < shown.exchange.start and shown.exchange.end < write.start:
            return shown.marks
        return earlier.tidied if earlier else (None,) * len(self.check.fields)

    def _compare(self, pair: Pair, written: _Written, now: Sighting, item: dict[str, Any]) -> None:
        wrong = {*differences(written.sent, now.marks)} & {*differences(written.tidied, now.marks)}
        if not wrong:
            self._note_right(written, pair)
            return

        at = min(wrong)
        name, value = self.check.fields[at], lookup(item, self.check.fields[at])
        must, expected_at = "must be what {} wrote", f"{written.path}.{name}"
        flag = self._flag(pair, f"{now.path}.{name}", must, expected_at=expected_at)
        is_old = written.before[at] == now.marks[at]
        is_certain = is_old and type(value) is str and len(value) >= DISTINCTIVE
        is_new = written.write.status == 201 and not any(written.before)  # so in no cache
        self._note_wrong(written, Failure(pair, flag, name, is_certain, may_be_stale=not is_new))

    def _note_missing(self, read: Exchange) -> None:
        """Only its writer surely may see it. Any write of theirs may have removed its parent."""
        name = (read.last_id or "") if self.check.id else ""
        written: _Written | None = self._recall("written", name, read)
        if not (written and read.caller and read.caller == written.write.caller):
            return
        if pair := self._open_pair(name, written, read, any_own_write=True):
            flag = self._flag(pair, "result.status", "must be a success, since {} wrote it")
            self._note_wrong(written, Failure(pair, flag))

    def _open_pair(
        self, name: str, written: _Written, read: Exchange, *, any_own_write: bool = False
    ) -> Pair | None:
        """A write is compared once with each route, unless that has yet to catch up."""
        if read.route in written.compared_in and read.route not in written.stale_in:
            return None
        pair = self._pair(name, written.write, read, any_own_write=any_own_write)
        return pair if pair and pair.is_sound(self._writes) else None

    def _note_right(self, written: _Written, pair: Pair) -> None:
        route = pair.last.route
        if route in written.stale_in:
            written.stale_in = tuple(each for each in written.stale_in if each != route)
            self.verdicts.note_caught_up(pair)
        written.compared_in += (route,)
        self._pass(pair)

    def _note_wrong(self, written: _Written, failure: Failure) -> None:
        route = failure.pair.last.route
        written.stale_in = tuple({*written.stale_in, route})
        if route not in written.compared_in and self.verdicts.stands(failure):
            written.compared_in += (route,)
            self._fail(failure)


def _tidied(sent: Any, answered: Any, before: int | None) -> Any:
    """What a write answered, unless that shows it to have been ignored or cut short."""
    if sent is MISSING or answered is MISSING:
        return sent
    if type(sent) is type(answered) is str:
        if sent.strip().casefold() == answered.casefold():
            return answered
        if sent.startswith(answered):
            return sent
    return sent if mark(answered) == before else answered


def sent_item(seen: Observation, fields: Sequence[str] = ()) -> tuple[str, dict[str, Any]]:
    """The request's body, or the one object that it wraps, with its path."""
    body = seen.request.get("body")
    if type(body) is not dict:
        return "", {}
    if len(body) == 1:
        [(key, inner)] = body.items()
        if type(inner) is dict and not any(each.partition(".")[0] == key for each in fields):
            return f"request.body.{key}", inner
    return "request.body", body
