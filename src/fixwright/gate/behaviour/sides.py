"""Runs tests with the probe in them, and pairs the old code's answers with the new code's."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fixwright.domain.tree import Tree
from fixwright.gate.behaviour.places import lines_of_functions
from fixwright.gate.behaviour.variations import LARGEST, is_alike
from fixwright.languages.calls import ORDERS, REPORT, Answer, CallProbe, Orders, Value
from fixwright.languages.protocol import Runner
from fixwright.languages.suite import SuiteRun, events_in
from fixwright.sandbox.environment import Instrumented, TestEnvironment

BUSY_S = 3
"""A test that hangs at the base has made its calls by then."""


@dataclass(frozen=True)
class Side:
    """What one run of the probe reported."""

    run: SuiteRun
    answers: Mapping[tuple[str, int | None], Answer]
    """By key and variation. A call that was answered in two ways is left out."""
    lines: set[tuple[str, int]]
    """Those of the changed files that the tests themselves ran."""
    is_blind: bool
    """The probe may have missed some."""


@dataclass(frozen=True)
class Prober:
    environment: TestEnvironment
    runner: Runner
    probe: CallProbe
    functions: Mapping[str, set[str]]
    """The changed files, each with the labels of its changed functions."""
    deadline: float
    public: Callable[[str], str]

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self.deadline

    def run(self, tree: Tree, only: Sequence[str] | None, orders: Orders) -> Side:
        changed = {p: lines_of_functions(tree, p, names) for p, names in self.functions.items()}
        sources = [path for path in tree if not self.runner.is_test_code(path)]
        orders = orders.model_copy(update={"changed": changed, "sources": sources})
        probed = self.probe.install(tree, orders)
        files = {**probed.scratch_files, ORDERS: json.dumps(orders.model_dump()).encode()}
        probing = Instrumented(self.environment, self.probe.command, files, REPORT, self.deadline)
        runner = self.runner if orders.task == "lines" else self.runner.with_cpu_limit(BUSY_S)
        run = runner.run(probing, probed.tree, only=only)
        report = b"".join(each.files.get(REPORT, b"") for each in probing.runs)
        return read_side(run, map(self._masked, events_in(report, Answer)))

    def _masked(self, answer: Answer) -> Answer:
        """Masking knows a secret only whole, so none is varied, or cut before it is masked."""
        values = [
            (place, value if _may_vary(value, self.public) else [])
            for place, value in answer.values
        ]
        texts = {"call": self.public(answer.call), "result": self.public(answer.result)}
        return answer.model_copy(update={**texts, "values": values})


def _may_vary(value: Value, public: Callable[[str], str]) -> bool:
    if isinstance(value, str):
        return public(value) == value
    return not isinstance(value, int | float) or abs(value) < LARGEST


def read_side(run: SuiteRun, report: Iterable[Answer]) -> Side:
    answers: dict[tuple[str, int | None], Answer] = {}
    unsteady, lines, is_blind = set(), set(), False
    for each in report:
        name = each.key, each.variation
        is_blind |= each.is_blind
        if not each.key:
            lines |= {(path, line) for path in each.lines for line in each.lines[path]}
        elif answers.setdefault(name, each).outcome != each.outcome:
            unsteady.add(name)
    steady = {name: answers[name] for name in answers if name not in unsteady}
    return Side(run, steady, lines, is_blind)


@dataclass(frozen=True)
class Pair:
    """One call, on both sides."""

    old: Answer
    new: Answer

    @property
    def differs(self) -> bool:
        return self.old.outcome != self.new.outcome


@dataclass(frozen=True)
class Varied(Pair):
    number: int
    place: str
    was: Value
    now: Value

    @property
    def is_alike(self) -> bool:
        return is_alike(self.was, self.now)


@dataclass(frozen=True)
class Recorded(Pair):
    """A call as a test made it."""

    is_failing: bool
    """It differs, in a test that went from red to green: it is what the fix is for."""
    varied: Sequence[Varied] = ()


def recorded(old: Side, new: Side, deciding: Sequence[str]) -> Iterator[Recorded]:
    for name, answer in new.answers.items():
        if before := old.answers.get(name):
            is_deciding = not answer.test or answer.test in deciding
            yield Recorded(before, answer, is_deciding and before.outcome != answer.outcome)


def with_variations(call: Recorded, orders: Orders, old: Side, new: Side) -> Recorded | None:
    """None unless it gave the same answers again, as one that reads the clock does not."""
    key, varied = call.new.key, []
    if key not in orders.variations:
        return None if call.differs else call
    for side, first in ((old, call.old), (new, call.new)):
        if (again := side.answers.get((key, None))) is None or again.outcome != first.outcome:
            return None
    for number, (at, value) in enumerate(orders.variations[key].changes):
        before, after = (side.answers.get((key, number)) for side in (old, new))
        if before and after and not after.hangs and (call.old.hangs or not before.hangs):
            varied.append(Varied(before, after, number, *call.new.values[at], value))
    return replace(call, varied=varied)
