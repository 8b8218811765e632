"""What every kind of check does: find its items in an answer, and remember them."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from fixwright.checks.across.verdicts import Failure, Lags, Pair, Verdicts
from fixwright.checks.across.writes import Writes, own
from fixwright.checks.exchange import Exchange, items_at, pattern_of
from fixwright.checks.recent import Recent
from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.flag import Flag
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck

T = TypeVar("T")

ANSWERS_TO_TELL = 20
WATCHED_S = 600
"""How long after a write, and its allowance for caches, answers are held to it."""

Marks = tuple[int | None, ...]
"""A hash of each field's value, or None where there is none to compare."""


class Sighting(NamedTuple):
    """An item as one answer showed it."""

    exchange: Exchange
    path: str
    marks: Marks


@dataclass
class Shared:
    """By all of a service's checks, so that memory is bounded however many there are."""

    writes: Writes
    lags: Lags
    read: Recent[int, Any]
    written: Recent[int, Any]
    """Apart, so that the many reads do not push out what a write has promised."""
    hold: Callable[["Watch", Failure], None]


@dataclass(frozen=True, eq=False)
class Memory(Generic[T]):
    """One thing about each item, or about each item and caller. Any may have been forgotten."""

    _all: Recent[int, Any]
    _is_per_caller: bool

    def get(self, item: object, exchange: Exchange) -> T | None:
        return self._all.get(hash((id(self), item, self._is_per_caller and exchange.caller)))

    def put(self, item: object, exchange: Exchange, value: T) -> None:
        self._all.put(hash((id(self), item, self._is_per_caller and exchange.caller)), value)


class Watch(ABC):
    def __init__(self, check: CrossCheck, shared: Shared) -> None:
        self.check, self.verdicts = check, Verdicts(shared.writes, shared.lags, check.stale_s)
        self.operations = {pattern_of(each): each for each in (*check.after, *check.shown)}
        self._hold, self._writes = shared.hold, shared.writes
        self._after = set(map(pattern_of, check.after))
        self._places = {pattern_of(at): place.split(".")[1:] for at, place in check.shown.items()}
        self._is_per_caller = check.per_caller or check.id is None or check.expect == "same"
        self._sightings: Memory[Sighting] = self._memory(shared.read)
        self.answers = 0
        self._never_shown = [*filter(None, [check.id]), *check.fields]

    @property
    def fault(self) -> str | None:
        """A misspelt field or place would make a check that cannot fail."""
        if self._never_shown and self.answers >= ANSWERS_TO_TELL:
            return f"no answer had an item with `{self._never_shown[0]}` where `shown` says"
        return None

    def add(self, exchange: Exchange, seen: Observation) -> None:
        if self._never_shown and exchange.succeeded and exchange.route in self._places:
            self.answers += 1
            for _, item in items_at(seen.result, self._places[exchange.route], ""):
                self._never_shown = [n for n in self._never_shown if _field(item, n) is MISSING]
        if exchange.caller or not self._is_per_caller:
            self._add(exchange, seen)

    @abstractmethod
    def _add(self, exchange: Exchange, seen: Observation) -> None: ...

    def _items(
        self, exchange: Exchange, seen: Observation
    ) -> Iterator[tuple[str, str, dict[str, Any]]]:
        """The id, the path and the content of each that a successful answer shows."""
        steps, id_field = self._places.get(exchange.route), self.check.id
        if steps is not None and exchange.succeeded:
            for path, item in items_at(seen.result, steps, "result"):
                name = _field(item, id_field) if id_field else ""
                if type(name) in (str, int):
                    yield str(name), path, item

    def _subject_of(self, write: Exchange, seen: Observation) -> tuple[str | None, dict[str, Any]]:
        """The id of the item that it wrote, and the item if its answer shows it."""
        for name, _, item in self._items(write, seen):
            return name, item
        return write.last_id if self.check.id else "", {}

    def _marks(self, item: dict[str, Any]) -> Marks:
        return tuple([mark(_field(item, name)) for name in self.check.fields])

    def _memory(self, kind: Recent[int, Any]) -> Memory[Any]:
        return Memory(kind, self._is_per_caller)

    def _pair(
        self, item: str, first: Exchange, last: Exchange, *, any_own_write: bool = False
    ) -> Pair | None:
        """None unless the first bears on the last. `any_own_write` of the caller's spoils it."""
        age_s = last.start - first.end
        if not 0 <= age_s <= WATCHED_S + self.verdicts.allowance_s(last.route):
            return None
        if first.revision != last.revision or not last.has_parents_of(first):
            return None
        if item and self.check.per_caller:
            item = own(last.caller, item)
        subjects = [item] if item else []
        if any_own_write or not item:
            subjects.append(own(last.caller))
        return Pair(item, tuple(subjects), first, last)

    def _note_sighting(self, item: str, now: Sighting) -> None:
        """Two reads of an item tell whether anybody changes it unseen."""
        before = self._sightings.get(item, now.exchange)
        self._sightings.put(item, now.exchange, now)
        if before is None or not (before.exchange.is_read and now.exchange.is_read):
            return
        if before.marks == now.marks:
            self.verdicts.note_steady()
        elif pair := self._pair(
            item, before.exchange, now.exchange, any_own_write=self._is_per_caller
        ):
            pair.subjects += (item,)  # a defect may well make it follow another caller's write
            for at in differences(before.marks, now.marks):
                self.verdicts.note_changed(self.check.fields[at], pair)

    def _flag(self, pair: Pair, field: str, must: str, **more: Any) -> Flag:
        about = {"observation": pair.last.id, "operation": self.operations[pair.last.route]}
        must = must.replace("{}", self.operations[pair.first.route])
        earlier = {"after": [pair.first.id]}
        return Flag(**about, rule=self.check.name, field=field, must=must, **earlier | more)

    def _fail(self, failure: Failure) -> None:
        self.verdicts.note(failure.pair.last.route, failure)
        self._hold(self, failure)

    def _pass(self, pair: Pair) -> None:
        self.verdicts.note(pair.last.route, None)


def _field(item: dict[str, Any], name: str) -> Any:
    return lookup(item, name) if "." in name else item.get(name, MISSING)


def mark(value: Any) -> int | None:
    """Equal for values that a service may give for one another: 5 and "5", a text trimmed or in
    another case, a list reordered."""
    if type(value) is str:
        return None if "[credential-" in value else hash(value.strip().casefold())
    if value is MISSING:
        return None
    if type(value) is list:
        return hash(frozenset(map(mark, value)))
    if type(value) is dict:
        return hash(frozenset((key, mark(item)) for key, item in value.items()))
    return hash(str(int(value) if type(value) is float and value.is_integer() else value).lower())


def differences(left: Marks, right: Marks) -> list[int]:
    """The numbers of the fields that both have, with different values."""
    pairs = enumerate(zip(left, right, strict=True))
    return [at for at, (a, b) in pairs if a != b and a is not None and b is not None]
