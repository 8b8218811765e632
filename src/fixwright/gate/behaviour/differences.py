"""Chooses which differences to show, and shortens them to the part that differs."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypeVar

from fixwright.domain.gate import Difference
from fixwright.domain.text import printable
from fixwright.gate.behaviour.sides import Pair, Recorded, Varied
from fixwright.gate.behaviour.variations import in_turn
from fixwright.languages.calls import Answer

PairT = TypeVar("PairT", bound=Pair)

LISTED = 5
CALL_CHARACTERS, RESULT_CHARACTERS, LEAD_IN = 240, 100, 30


def smallest_first(pairs: Iterable[PairT]) -> list[PairT]:
    return sorted(pairs, key=lambda each: (len(each.new.call), each.new.call))


def other_differences(calls: Sequence[Recorded]) -> list[Pair]:
    """Those that no deciding test shows, each input once."""
    tested = {call.new.call for call in calls if call.is_failing}
    every = (each for call in calls for each in (call, *(v for v in call.varied if v.is_alike)))
    found = {each.new.call: each for each in every if each.differs}
    return smallest_first(each for text, each in found.items() if text not in tested)


def some_of_each_kind(pairs: Sequence[Pair], most: int = LISTED) -> list[Difference]:
    """A kind is a varied value, and a way through the changed files."""
    kinds = defaultdict(list)
    for each in pairs:
        place = each.place if isinstance(each, Varied) else ""
        kinds[place, each.old.raised, each.new.raised, repr(each.new.lines)].append(each)
    return list(map(difference_of, smallest_first(islice(in_turn(kinds.values()), most))))


def difference_of(pair: Pair) -> Difference:
    old, new = _text(pair.old), _text(pair.new)
    is_long = max(len(old), len(new)) > RESULT_CHARACTERS
    parts_at = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), 0)
    start = max(parts_at - LEAD_IN, 0) if is_long else 0
    return Difference(
        call=_part(pair.new.call, 0, CALL_CHARACTERS),
        before=_part(old, start, RESULT_CHARACTERS),
        after=_part(new, start, RESULT_CHARACTERS),
    )


def _text(answer: Answer) -> str:
    return f"{answer.raised}({answer.result!r})" if answer.raised else answer.outcome


def _part(text: str, start: int, length: int) -> str:
    part = "…" * bool(start) + text[start : start + length] + "…" * bool(text[start + length :])
    return printable(part).replace("\n", "\\n")
