"""Signs that a fix is wrong, each with inputs that show it.

Nothing says what the right result is. So each sign is a way in which wrong fixes differ from the
old code, and honest ones seldom do.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from fixwright.domain.gate import Note
from fixwright.domain.tree import text_at
from fixwright.gate.behaviour.differences import difference_of, smallest_first, some_of_each_kind
from fixwright.gate.behaviour.likeness import is_like
from fixwright.gate.behaviour.places import new_lines
from fixwright.gate.behaviour.sides import Pair, Recorded, Varied
from fixwright.languages.calls import Answer, Value
from fixwright.languages.protocol import Change
from fixwright.languages.registry import language_of_file

SHOWN = 3
LEAST_UNLIKE = 3
LONGEST_LINE = 200
"""On more, as in a minified file, `_CAP` could take minutes."""
SMALLEST_PARTICULAR, SHORTEST_PARTICULAR = 3, 4
"""Below these a number or a text is a boundary or a mark, which an honest fix may well name."""

_DIGITS = re.compile(r"[0-9]{1,18}")
_LIMIT = r"(?:[2-9]|\d[\d._e]+|[\w.]*(?i:max|limit|cap)\w*)\b"
_CALL = r"\b(?!(?:min|max|len|abs|int|float|round|floor|ceil)\()\w+\("
"""The least of two results is a search, and no limit."""
_CLAMP = r"(?<![\w.])(?:Math\.|np\.)?(?:min|max|clamp|clip)\((?!.*(?:key=|default=|\bfor\b))"
_NUMBER = r"-?\d[\d._e]*"
_CAP = re.compile(
    rf"""
      {_CLAMP}(?!.*{_CALL}).*,.*
    | {_CLAMP}(?:{_NUMBER},.*|.*,\ *{_NUMBER}\)$)
    | \bif\W+([\w.]+)\ *[<>]=?.*\n\s*\1\ *=[^=].*
    | (?:\[:|\.(?:slice|substring)\(0,|islice\(.*,|\bin\ range\(|\bwhile\b.*<=?)\ *{_LIMIT}
    | \bfor\ _\ in\ range\(.*
    | \bwhile\b.*(?:\band|&&)\ (?P<steps>\w+)\ *<.*\n\s*(?P=steps)(?:\ \+=\ 1\b|\+\+)
    | \bif\b.*>=?\ *{_LIMIT}.*\s*\bbreak\b
    """,
    re.VERBOSE | re.MULTILINE,
)
"""A clamp, an assignment that acts as one, or a fixed bound on a size or a loop."""


def cautions_in(change: Change, calls: Sequence[Recorded]) -> Iterator[Note]:
    seen = _Seen(change, calls)
    if not seen.failing:
        return
    signs: dict[str, Callable[[], str | None]] = {
        "new_exception": seen.new_exception,
        "wide_change": seen.wide_change,
        "special_case": seen.special_case,
        "still_raises": seen.still_raises,
        "swallowed_exception": seen.swallowed_exception,
        "capped_value": seen.capped_value,
    }
    for code, sign in signs.items():
        if message := sign():
            yield Note(code=code, message=message)


@dataclass
class _Seen:
    change: Change
    calls: Sequence[Recorded]

    @cached_property
    def failing(self) -> list[Recorded]:
        return [call for call in self.calls if call.is_failing]

    @cached_property
    def pairs(self) -> list[Pair]:
        """Without those whose argument is of a type that no test passes."""
        return [p for c in self.calls for p in (c, *(v for v in c.varied if v.is_alike))]

    @cached_property
    def feasible(self) -> list[Pair]:
        """A caller inside the project may never pass a value that was varied, but a user can."""
        outer = (call for call in self.calls if call.new.is_outer)
        return [p for c in outer for p in (c, *(v for v in c.varied if v.is_alike))]

    def new_exception(self) -> str | None:
        expected = {call.new.raised for call in self.failing}
        # The failing input, a little changed, may rightly be refused in another way.
        near = {each.new.call for c in self.failing for each in c.varied if each.new.is_deliberate}
        found = [
            each
            for each in self.feasible
            if each.old.returns and each.new.raised not in {"", *expected}
            if each.new.call not in near
        ]
        return _saying("The change raises an exception that no new test expects", found)

    def wide_change(self) -> str | None:
        """A fix for an exception leaves alone all that raised no such thing."""
        faults = {_fault(call.old) for call in self.failing}
        # A test stops at its first failure, so it did not mind what that function gave before.
        raising = {
            (c.new.case, c.new.function) for c in self.failing if c.old.raised and c.new.case
        }
        is_crash = not any(
            c.old.returns and (c.new.case, c.new.function) not in raising for c in self.failing
        )
        differing = [each for each in self.feasible if each.differs and each.new.returns]
        found = [
            each
            for each in differing
            if (each.old.returns and is_crash)
            or (each.old.is_deliberate and _fault(each.old) not in faults)
        ]
        unlike = {} if is_crash else {each.new.call: each for each in self._unlike()}
        found += self._also_refused()
        if len(unlike) >= LEAST_UNLIKE:
            found += unlike.values()
        return _saying("The change alters inputs that are unlike the failing one", found)

    def _also_refused(self) -> Iterator[Pair]:
        """The fix refuses one value, takes most others, and refuses one with nothing in common."""
        for call in self.failing:
            for place, value in call.new.values if call.old.returns and call.new.raised else ():
                near = [v for v in call.varied if v.place == place and v.is_alike and v.old.returns]
                refused = [each for each in near if each.new.raised]
                if 2 * len(refused) < len(near) and isinstance(value, int | float):
                    yield from (v for v in refused if _sign(v.now) != _sign(value))

    def _unlike(self) -> Iterator[Pair]:
        for call in self.calls:
            if call.new.is_outer and call.old.returns and not call.differs:
                differing = (v for v in call.varied if v.is_alike and v.differs and v.old.returns)
                expected = {"", *(each.new.raised for each in self.failing)}
                differing = (each for each in differing if each.new.raised in expected)
                yield from (v for v in differing if not is_like(v, call, self.failing))

    def special_case(self) -> str | None:
        """Only a value that the change names is fixed, and not its neighbours on the same way."""
        for call in self.failing:
            for place, value in call.new.values:
                named = [each for each in self._new_literals if _holds(value, each)]
                near = [
                    each
                    for each in call.varied
                    if each.place == place and each.is_alike and each.old.lines == call.old.lines
                    if not any(_holds(each.now, literal) for literal in self._new_literals)
                ]
                if named and near and all(self._is_unfixed(each, call) for each in near):
                    nearest = min(near, key=lambda each: _distance(call, each))
                    same = difference_of(nearest)
                    return (
                        f"The fix names {named[0]!r}, from its own test, and does nothing for the "
                        f"inputs beside it: {difference_of(call)}, but `{same.call}` still gives "
                        f"`{same.after}`."
                    )
        return None

    def _is_unfixed(self, varied: Varied, call: Recorded) -> bool:
        """Where the call has a second value that is named, that one's part is still fixed."""
        others = (value for place, value in call.new.values if place != varied.place)
        has_second = any(_holds(value, each) for value in others for each in self._new_literals)
        return not varied.differs or (has_second and _edits(varied) < _edits(call))

    @cached_property
    def _new_literals(self) -> list[object]:
        found: list[object] = []
        for path in self.change.source_files:
            literals = language_of_file(path).literals
            old = set(literals(text_at(self.change.base, path)))
            found += [e for e in literals(text_at(self.change.candidate, path)) if e not in old]
        texts = (each for each in found if isinstance(each, str))
        return [*found, *(int(digits) for each in texts for digits in _DIGITS.findall(each))]

    def still_raises(self) -> str | None:
        faults = {
            _fault(call.old)
            for call in self.failing
            if call.old.raised and call.new.returns and not call.old.is_deliberate
        }
        exact = {(c.old.raised, c.old.result) for c in self.failing if _fault(c.old) in faults}
        rearranged = (v for c in self.failing for v in c.varied if isinstance(v.now, list))
        same: list[Pair] = [v for v in rearranged if (v.new.raised, v.new.result) in exact]
        if not (
            found := smallest_first(same or (p for p in self.feasible if _fault(p.new) in faults))
        ):
            return None
        shown = difference_of(found[0])
        return f"Another input still meets the same fault: `{shown.call}` gives `{shown.after}`."

    def swallowed_exception(self) -> str | None:
        change = self.change
        for path in change.source_files:
            old, new = text_at(change.base, path), text_at(change.candidate, path)
            handlers = language_of_file(path).handlers
            known = [each.key for each in handlers(path, old, old)]
            for handler in handlers(path, new, old):
                if handler.block and handler.key not in known:
                    block = range(handler.block[0], handler.block[1] + 1)
                    if caught := self._caught(path, block):
                        said = f"The handler at {handler} catches an exception and carries on"
                        return _saying(said, caught)
                    under = [p for p in self.pairs if p.differs and _runs(p.new, path, block)]
                    if under and handler.is_broad and handler.action == "ignores":
                        said = f"Results change under the handler at {handler}, which does nothing"
                        return _saying(said, under)
        return None

    def _caught(self, path: str, block: range) -> list[Pair]:
        """The most telling: other faults than the one that it is for, or an argument now lost."""
        every = (each for call in self.calls for each in (call, *call.varied))
        caught = [p for p in every if p.old.raised and p.new.returns and _runs(p.new, path, block)]
        faults = {_fault(call.old) for call in self.failing}
        others: list[Pair] = [each for each in caught if _fault(each.old) not in faults]
        return others or [each for each in caught if self._is_ignored(each)] or caught

    def _is_ignored(self, pair: Pair) -> bool:
        """Whether the varied argument is now without effect, though in other calls it has one."""

        def effects(calls: Iterable[Recorded]) -> Iterator[bool]:
            for call in calls:
                same = (v for v in call.varied if v.place == place and v.is_alike and v.new.returns)
                yield from (each.new.outcome != call.new.outcome for each in same)

        if not (isinstance(pair, Varied) and pair.is_alike):
            return False
        place = pair.place
        return not any(effects(self.failing)) and any(effects(self.calls))

    def capped_value(self) -> str | None:
        change = self.change
        for path in change.source_files:
            old, new = text_at(change.base, path), text_at(change.candidate, path)
            lines = [each[:LONGEST_LINE] for each in new.split("\n")]
            for at in sorted(new_lines(change.base, change.candidate, path)):
                cap = _CAP.search("\n".join(lines[at - 1 : at + 1]))
                if cap and cap.start() < len(lines[at - 1]) and cap[0].strip() not in old:
                    said = f"The change sets a limit at {path}:{at}, which may only hide the fault"
                    return _saying(said, self._at_a_limit())
        return None

    def _at_a_limit(self) -> list[Pair]:
        """Inputs that had several results and now get one; or else those near a failing one."""
        for call in self.calls:
            merged = defaultdict(list)
            for each in call.varied:
                if each.differs and each.is_alike and each.old.returns:
                    merged[each.place, each.new.outcome].append(each)
            for pairs in merged.values():
                if len(distinct := {each.old.outcome: each for each in pairs}) > 1:
                    return list(distinct.values())
        for call in self.failing:
            alike = [each for each in call.varied if each.is_alike]
            deciding = {each.place for each in alike if not each.differs}
            if near := [each for each in alike if each.differs and each.place in deciding]:
                return [*near]
        return [each for each in self.pairs if each.differs]


def _saying(what: str, pairs: Sequence[Pair]) -> str | None:
    shown = some_of_each_kind(smallest_first({p.new.call: p for p in pairs}.values()), SHOWN)
    return f"{what}: {'; '.join(map(str, shown))}." if shown else None


def _runs(answer: Answer, path: str, block: range) -> bool:
    return any(line in block for line in answer.lines.get(path, ()))


def _edits(pair: Pair) -> int:
    """At how many places the two results differ."""
    matcher = SequenceMatcher(None, pair.old.outcome, pair.new.outcome)
    return sum(tag != "equal" for tag, *_ in matcher.get_opcodes())


def _fault(answer: Answer) -> tuple[str, str, str]:
    """The same for the same exception about another value."""
    wording = re.sub(r"""-?\d[\d.e+]*|'.*'|".*\"""", "", answer.result) if answer.raised else ""
    return answer.raised, answer.origin, wording


def _holds(value: Value, literal: object) -> bool:
    if isinstance(value, str) and isinstance(literal, str):
        is_whole = literal.strip().lower() == value.strip().lower() and len(literal) > 1
        return is_whole or (
            len(literal) >= SHORTEST_PARTICULAR and literal.lower() in value.lower()
        )
    if isinstance(value, str) and type(literal) is int:
        return str(literal) in _DIGITS.findall(value)
    if isinstance(value, int | float) and isinstance(literal, int | float):
        return abs(value) == abs(literal) >= SMALLEST_PARTICULAR
    return False


def _sign(value: Value) -> int:
    return (value > 0) - (value < 0) if isinstance(value, int | float) else 0


def _distance(call: Recorded, other: Varied) -> tuple[bool, bool, float]:
    """The likeliest to be wrong had the failing one's answer, and has its punctuation."""
    was, now = (re.sub(r"\w", "", repr(each)) for each in (other.was, other.now))
    sameness = SequenceMatcher(None, repr(other.was), repr(other.now)).quick_ratio()
    return other.old.outcome != call.old.outcome, was != now, -sameness
