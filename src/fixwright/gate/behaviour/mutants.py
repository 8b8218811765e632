"""Finds holes in the tests: small edits of the fix that pass them, and yet behave differently."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from fixwright.domain.gate import Hole
from fixwright.domain.tree import Tree
from fixwright.gate.behaviour.differences import difference_of, smallest_first
from fixwright.gate.behaviour.sides import Pair, Recorded, Side
from fixwright.languages.calls import Answer

AT_ONCE = 2
MOST_HOLES = 2


@dataclass(frozen=True)
class Mutant:
    place: str
    line: str
    """As the edit leaves it."""
    tree: Tree


@dataclass
class MutantTrial:
    calls: Sequence[Recorded]
    passes_deciding: Callable[[Tree], bool]
    answers: Callable[[Tree], Side]
    passes_covering: Callable[[Tree], bool]
    deadline: float
    needs_s: float
    """No mutant is begun with less time left."""
    tried: int = 0

    def holes(self, mutants: Iterable[Mutant]) -> list[Hole]:
        found: dict[str, Hole] = {}

        def attempt(mutant: Mutant) -> None:
            has_enough = mutant.place in found or len(found) >= MOST_HOLES
            if not has_enough and time.monotonic() + self.needs_s < self.deadline:
                if hole := self._hole(mutant):
                    found.setdefault(mutant.place, hole)
                self.tried += bool(hole) or time.monotonic() < self.deadline

        with ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(attempt, mutants))
        return [found[place] for place in sorted(found)]

    def _hole(self, mutant: Mutant) -> Hole | None:
        """The cheapest run comes first, and ends most mutants."""
        if not self.passes_deciding(mutant.tree):
            return None
        differing = smallest_first(self._differing(self.answers(mutant.tree)))
        if not differing or not self.passes_covering(mutant.tree):
            return None
        return Hole(place=mutant.place, line=mutant.line, shown_by=difference_of(differing[0]))

    def _differing(self, side: Side) -> Iterator[Pair]:
        for call in self.calls:
            for each in call.varied:
                answer = side.answers.get((call.new.key, each.number))
                is_usual = each.is_alike and (each.new.returns or each.new.is_deliberate)
                if (
                    answer
                    and is_usual
                    and not answer.hangs
                    and _content(answer) != _content(each.new)
                ):
                    yield Pair(each.new, answer)


def _content(answer: Answer) -> str:
    """A tuple for a list is no hole worth a test."""
    return answer.outcome.translate(str.maketrans("()", "[]"))
