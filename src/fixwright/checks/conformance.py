"""Tells answers that break the OpenAPI file from a file that is out of date.

An answer is held until enough others of its operation and revision show which of the two it is.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from fixwright.checks.recent import Recent
from fixwright.domain.flag import Flag
from fixwright.domain.observation import Observation

if TYPE_CHECKING:
    from fixwright.checks.openapi import Checked, Mismatch, OpenApi

NEARLY_ALL = 0.9
ENOUGH, PLENTY = 20, 100
"""Answers: to say that nearly all disagree, and to settle a share that is close to that."""
AGREEING = 5
OPERATIONS, PLACES, HELD = 2_000, 20, 100


@dataclass(slots=True)
class _Share:
    answers: int = 0
    disagreeing: int = 0

    def add(self, *, disagrees: bool) -> None:
        self.answers += 1
        self.disagreeing += disagrees

    @property
    def is_nearly_all(self) -> bool:
        return self.answers >= ENOUGH and self.disagreeing >= NEARLY_ALL * self.answers

    @property
    def is_only_some(self) -> bool:
        agreeing = self.answers - self.disagreeing
        is_clear = self.answers >= PLENTY or agreeing >= 2 * (1 - NEARLY_ALL) * self.answers
        return agreeing >= AGREEING and is_clear and not self.is_nearly_all


@dataclass
class _Place:
    """An empty list breaks nothing that is asked of its items, so it has no say about them."""

    within: list[str]
    """The steps to the items of the innermost list or map on the way to it."""
    share: _Share
    held: deque[Flag] = field(default_factory=lambda: deque(maxlen=HELD))


@dataclass
class _Operation:
    share: _Share = field(default_factory=_Share)
    places: dict[str, _Place] = field(default_factory=dict)
    is_out_of_date: bool = False

    @property
    def shares(self) -> list[_Share]:
        return [self.share, *(place.share for place in self.places.values())]

    @property
    def is_believed(self) -> bool:
        return all(each.is_only_some for each in self.shares)


class Conformance:
    def __init__(self, api: "OpenApi") -> None:
        self.out_of_date: dict[str, str] = {}
        """For each operation that the file no longer describes, a sentence that says so."""
        self._stale_status: dict[str, int] = {}
        self._api = api
        self._operations = Recent[tuple[str, int, str], _Operation](OPERATIONS)
        self._proved: list[Flag] = []

    def add(self, seen: Observation) -> bool:
        """Returns whether the file describes its answer."""
        if (checked := self._api.check(seen)) is None:
            return False
        key = checked.operation, checked.status, seen.revision
        operation = self._operations.get(key) or _Operation()
        self._operations.put(key, operation)
        if operation.is_out_of_date:
            return True

        found = {each.place: each for each in checked.mismatches}
        for name in found.keys() - operation.places.keys():
            if len(operation.places) < PLACES:
                operation.places[name] = _new_place(found[name], operation.share)
        operation.share.add(disagrees=bool(found))

        for name, place in operation.places.items():
            if mismatch := found.get(name):
                place.held.append(_flag(seen, checked.operation, mismatch))
            if mismatch or _has_any(seen.result, place.within):
                place.share.add(disagrees=bool(mismatch))
        if any(place.held for place in operation.places.values()):
            self._decide(checked, operation)
        is_fit = operation.share.answers == ENOUGH and operation.is_believed
        if is_fit and self._stale_status.get(checked.operation) == checked.status:
            self.out_of_date.pop(checked.operation, None)  # another revision has put it right
        return True

    def flags(self) -> Iterator[Flag]:
        """Those that are proved since it was last asked."""
        proved, self._proved = self._proved, []
        return iter(proved)

    @property
    def undecided(self) -> int:
        """How many answers disagree, of operations with too few to tell why."""
        places = (place for each in self._operations.values() for place in each.places.values())
        return len({flag.observation for place in places for flag in place.held})

    def _decide(self, checked: "Checked", operation: _Operation) -> None:
        """A file that is wrong in one place of an operation is not believed in the others."""
        name, places = checked.operation, operation.places
        if any(each.is_nearly_all for each in operation.shares):
            worst = max(places, key=lambda each: places[each].share.disagreeing)
            self.out_of_date.setdefault(name, f"nearly every answer disagrees, as at {worst}")
            operation.is_out_of_date, self._stale_status[name] = True, checked.status
            places.clear()
        elif operation.is_believed:
            for place in places.values():
                self._proved += place.held
                place.held.clear()


def _new_place(mismatch: "Mismatch", so_far: _Share) -> _Place:
    named = mismatch.place.rpartition(":")[0].split(".")
    steps = ["body", *(step if step in named else "*" for step in mismatch.field.split(".")[2:])]
    if "*" not in named:
        steps.clear()
    while steps and steps[-1] != "*":
        steps.pop()
    return _Place(steps, _Share(0 if steps else so_far.answers))


def _has_any(value: Any, steps: list[str]) -> bool:
    if not steps:
        return True
    if steps[0] != "*":
        return type(value) is dict and steps[0] in value and _has_any(value[steps[0]], steps[1:])
    items = value.values() if type(value) is dict else value if type(value) is list else ()
    return any(_has_any(each, steps[1:]) for each in items)


def _flag(seen: Observation, operation: str, mismatch: "Mismatch") -> Flag:
    return Flag(
        observation=seen.id,
        operation=operation,
        rule=f"OpenAPI {mismatch.place}",
        field=mismatch.field,
        must=mismatch.must,
    )
