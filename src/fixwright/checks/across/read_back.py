"""What was written reads back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fixwright.checks.across.verdicts import Failure, Pair
from fixwright.checks.across.watch import Marks, Memory, Shared, Sighting, Watch, differences, mark
from fixwright.checks.exchange import PARAMETER, Exchange, path_of
from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck

DISTINCTIVE = 12
"""Nobody writes a text of this length again by chance, as they may a status or a number."""
LIKELY_CACHE_S = 60


@dataclass(slots=True)
class _Written:
    write: Exchange
    path: str
    """Where its request has the item."""
    sent: Marks
    tidied: Marks
    """As the write's own answer had them, since a service may trim or convert a value."""
    before: Marks
    before_to: str | None
    """The caller to whom it was so."""
    stale_in: tuple[tuple[str, str | None], ...] = ()
    """The routes that have lagged, each with the caller who saw that, or None if any would."""
    compared_in: tuple[str, ...] = ()
    was_right: bool = False
    was_old: Pair | None = None


class ReadBack(Watch):
    def __init__(self, check: CrossCheck, shared: Shared) -> None:
        super().__init__(check, shared)
        self._written: Memory[_Written] = self._memory(shared.written)

    def _add(self, exchange: Exchange, seen: Observation) -> None:
        if exchange.route in self._after and exchange.succeeded:
            self._note_write(exchange, seen)
        elif exchange.is_read and exchange.status == 404 and exchange.route.endswith(PARAMETER):
            self._note_missing(exchange)
        elif exchange.is_read:
            for name, path, item in self._items(exchange, seen):
                now = Sighting(exchange, path, self._marks(item))
                self._note_sighting(name, now)
                written = self._written.get(name, exchange)
                if written and (pair := self._open_pair(name, written, exchange)):
                    self._compare(pair, written, now, item)

    def _note_write(self, write: Exchange, seen: Observation) -> None:
        path, item = sent_item(seen, self.check.fields)
        name, answer = self._subject_of(write, seen)
        if name is None or not item:
            return
        earlier = self._written.get(name, write)
        if earlier and earlier.write.start > write.start:
            return  # it has arrived late
        sent, (before, before_to) = self._marks(item), self._before(name, write, earlier)
        tidied = tuple(
            earlier.tidied[at]  # sending it again changes nothing, and is not ignored
            if earlier and earlier.sent[at] == sent[at]
            else mark(_tidied(lookup(item, field), lookup(answer, field), before[at]))
            for at, field in enumerate(self.check.fields)
        )
        self._written.put(name, write, _Written(write, path, sent, tidied, before, before_to))

    def _before(
        self, name: str, write: Exchange, earlier: _Written | None
    ) -> tuple[Marks, str | None]:
        """The item as it was last known, and to whom."""
        shown = self._sightings.get(name, write)
        since = earlier.write.start if earlier else 0
        if shown and since < shown.exchange.start and shown.exchange.end < write.start:
            return shown.marks, shown.exchange.caller
        if earlier:
            return earlier.tidied, earlier.write.caller
        return (None,) * len(self.check.fields), None

    def _compare(self, pair: Pair, written: _Written, now: Sighting, item: dict[str, Any]) -> None:
        wrong = {*differences(written.sent, now.marks)} & {*differences(written.tidied, now.marks)}
        if not wrong:
            self._note_right(written, pair)
            return

        at = min(wrong)
        name, value = self.check.fields[at], lookup(item, self.check.fields[at])
        must, expected_at = "must be what {} wrote", f"{written.path}.{name}"
        flag = self._flag(pair, f"{now.path}.{name}", must, expected_at=expected_at)
        # Each tenant may have an item with this id, so the writer must have seen the old value too.
        is_theirs = written.write.caller in (written.before_to, now.exchange.caller)
        is_old = is_theirs and written.before[at] == now.marks[at]
        is_certain = is_old and type(value) is str and len(value) >= DISTINCTIVE
        is_new = written.write.status == 201 and not any(written.before)  # so in no cache
        self._note_wrong(written, Failure(pair, flag, name, is_certain, may_be_stale=not is_new))

    def _note_missing(self, read: Exchange) -> None:
        """Only its writer surely may see it. Any write of theirs may have removed its parent."""
        name = (read.last_id or "") if self.check.id else ""
        written = self._written.get(name, read)
        if not (written and read.caller and read.caller == written.write.caller):
            return
        collection = path_of(written.write.route).removesuffix(f"/{PARAMETER}")
        if (
            path_of(read.route) != f"{collection}/{PARAMETER}"
        ):  # it asks for something else by its id
            return
        if pair := self._open_pair(name, written, read, any_own_write=True):
            flag = self._flag(pair, "result.status", "must be a success, since {} wrote it")
            self._note_wrong(written, Failure(pair, flag))

    def _open_pair(
        self, name: str, written: _Written, read: Exchange, *, any_own_write: bool = False
    ) -> Pair | None:
        """A write is compared once with each route, unless that has yet to catch up."""
        if read.route in written.compared_in and read.route not in dict(written.stale_in):
            return None
        pair = self._pair(name, written.write, read, any_own_write=any_own_write)
        return pair if pair and pair.is_sound(self._writes) else None

    def _note_right(self, written: _Written, pair: Pair) -> None:
        route = pair.last.route
        lagged = {(route, None), (route, pair.last.caller)}
        if not lagged.isdisjoint(written.stale_in):
            written.stale_in = tuple(each for each in written.stale_in if each[0] != route)
            self.verdicts.note_caught_up(pair)
        written.was_right = True
        self._note_if_cached(written)
        if route not in written.compared_in:
            written.compared_in += (route,)
            self._pass(pair)

    def _note_if_cached(self, written: _Written) -> None:
        """A write that one answer shows was not lost, so for a while another may lag."""
        if written.was_right and written.was_old and written.was_old.age_s < LIKELY_CACHE_S:
            self.verdicts.note_caught_up(written.was_old)

    def _note_wrong(self, written: _Written, failure: Failure) -> None:
        """A field may be hidden from some, so what another caller sees later shows no cache."""
        route, caller = failure.pair.last.route, failure.pair.last.caller
        stale = route, None if failure.is_certain else caller
        if failure.is_certain:
            written.was_old = failure.pair
            self._note_if_cached(written)
        if stale not in written.stale_in:
            written.stale_in = *written.stale_in[-7:], stale
        if route not in written.compared_in and self.verdicts.stands(failure):
            written.compared_in += (route,)
            self._fail(failure)


def _tidied(sent: Any, answered: Any, before: int | None) -> Any:
    """What a write answered, unless that shows it to have been ignored or cut short."""
    if sent is MISSING or answered is MISSING:
        return sent
    is_cut = type(sent) is type(answered) is str and sent.startswith(answered)
    return sent if is_cut or mark(answered) == before else answered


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
