"""The runs that compare old with new, in order, within one limit of time."""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import islice

from fixwright.domain.errors import Outage
from fixwright.domain.gate import Behaviour, Hole, Note
from fixwright.domain.text import counted
from fixwright.domain.tree import Tree, text_at
from fixwright.gate.behaviour.cautions import cautions_in
from fixwright.gate.behaviour.differences import other_differences, some_of_each_kind
from fixwright.gate.behaviour.mutants import Mutant, MutantTrial
from fixwright.gate.behaviour.places import changed_functions, new_lines
from fixwright.gate.behaviour.sides import Prober, Recorded, Side, recorded, with_variations
from fixwright.gate.behaviour.variations import in_turn, variations
from fixwright.gate.launcher import Launcher
from fixwright.gate.notes import listed
from fixwright.gate.progress import Tracked
from fixwright.gate.runs import Runs
from fixwright.languages.calls import CallProbe, Orders, Value, Variations
from fixwright.languages.protocol import Change
from fixwright.languages.registry import language_of_file
from fixwright.languages.suite import SuiteRun, file_of, function_of
from fixwright.sandbox.environment import TimeLimited

log = logging.getLogger(__name__)

TESTS_WATCHED, TESTS_S = 40, 1.5
RECORDING_S = 1.5
FAILING_CALLS, PASSING_CALLS, CALLS_REPEATED = 4, 10, 30
VARIATIONS, VARYING_S = 150, 0.2
FAILING_SHARE = 4
"""A failing call gets so many times the variations and the time of another."""
CONSTANTS = 12
MUTANTS = 6
ENDING_S = 2
"""Kept back from the limit, for a run that is stopped to end."""


@dataclass(frozen=True)
class Examined:
    behaviour: Behaviour | None = None
    cautions: Sequence[Note] = ()
    left_out: Sequence[str] = ()


@dataclass
class Examination:
    launcher: Launcher
    runs: Runs
    limit_s: float
    """Half of the suite's time is allowed instead, if that is more."""
    public: Callable[[str], str]
    mutants_of: Callable[[Change], Iterable[Mutant]] | None = None
    _left_out: list[str] = field(default_factory=list)

    def run(self) -> Examined:
        """The verdict is already reached, so a fault in here must not lose it."""
        try:
            return self._examine()
        except Outage:
            raise
        except Exception as error:
            log.exception("Comparing old with new failed")
            return Examined(left_out=[f"Comparing old with new failed: {type(error).__name__}."])

    def _examine(self) -> Examined:
        launcher, change = self.launcher, self.launcher.change
        probes = {path: launcher.runner.call_probe_for(path) for path in change.source_files}
        paths = [path for path in probes if probes[path]]
        probe = next(filter(None, probes.values()), None)
        if probe is None or not self.limit_s or launcher.environment.isolation.network:
            return Examined(left_out=[f"Old and new were not compared: {self._why_not(probe)}."])

        began = time.monotonic()
        environment = Tracked(launcher.environment, launcher.tracker, "old beside new")
        functions = {path: changed_functions(change, path) for path in paths}
        deadline = began + max(self.limit_s, self.runs.green.seconds / 2) - ENDING_S
        prober = Prober(
            environment, launcher.runner, probe, functions, deadline, cache(self.public)
        )

        orders = Orders(deciding=self._deciding, seconds=RECORDING_S)
        old, new = self._both(prober, self._watched, orders)
        one_run_s = time.monotonic() - began
        unrun = launcher.pool.submit(self._unrun_lines, prober, new)
        calls = list(recorded(old, new, self._deciding))
        calls, holes, mutants = self._varied(prober, calls, one_run_s)

        different = other_differences(calls)
        behaviour = Behaviour(
            inputs=sum(1 + len(call.varied) for call in calls),
            differing=len(different),
            differences=some_of_each_kind(different),
            mutants=mutants,
            holes=holes,
            unrun_lines=unrun.result(),
            seconds=round(time.monotonic() - began, 1),
        )
        return Examined(behaviour, list(cautions_in(change, calls)), self._left_out)

    def _why_not(self, probe: CallProbe | None) -> str:
        if not self.limit_s:
            return "limits.compare_s is 0"
        if probe is None:
            return "that needs a change to Python or JavaScript, under a runner of that language"
        return "made-up inputs are tried only in a sandbox"

    @cached_property
    def _deciding(self) -> list[str]:
        return list(dict.fromkeys(map(function_of, self.runs.fail_to_pass())))

    @cached_property
    def _covering(self) -> list[str]:
        chosen = self.runs.covering.only if self.runs.covering else None
        return list(dict.fromkeys(map(function_of, chosen or self.runs.green.passing)))

    @property
    def _is_all(self) -> bool:
        """Whether no test that may run the change is missing from `_covering`."""
        return not (self.runs.covering and self.runs.covering.left_out)

    @cached_property
    def _watched(self) -> list[str]:
        """The deciding tests, and a few quick others: those beside them first."""
        green, files = self.runs.green, set(map(file_of, self._deciding))
        seconds: dict[str, float] = defaultdict(float)
        for test, duration in green.durations.items():
            seconds[function_of(test)] += duration
        others = (
            t for t in self._covering if t not in self._deciding and green.reached(t) is not False
        )
        chosen, spent = list(self._deciding), 0.0
        for test in sorted(others, key=lambda test: file_of(test) not in files):
            if len(chosen) < TESTS_WATCHED and spent + seconds[test] <= TESTS_S:
                chosen.append(test)
                spent += seconds[test]
        return chosen

    def _both(self, prober: Prober, only: Sequence[str], orders: Orders) -> tuple[Side, Side]:
        change, pool = self.launcher.change, self.launcher.pool
        old, new = (
            pool.submit(prober.run, t, only, orders) for t in (change.red, change.candidate)
        )
        return old.result(), new.result()

    def _varied(
        self, prober: Prober, calls: list[Recorded], one_run_s: float
    ) -> tuple[list[Recorded], list[Hole], int]:
        """The calls with their variations, the holes, and how many mutants were tried."""
        if not any(call.is_failing for call in calls):
            why = "there was no time" if prober.is_late else "no call was seen to show the fix"
            self._left_out.append(f"No other input was compared with the failing one: {why}.")
        if not calls:
            return [], [], 0

        chosen = [*_chosen(calls, True, FAILING_CALLS), *_chosen(calls, False, PASSING_CALLS)]
        differing = sorted((c for c in calls if c.differs), key=lambda call: not call.is_failing)
        repeated = [*differing[:CALLS_REPEATED], *chosen]
        tried = {call.new.key: Variations(changes=(), seconds=0) for call in repeated}
        tried |= {call.new.key: self._variations(call, calls) for call in chosen}
        orders = Orders(deciding=self._deciding, task="vary", variations=tried)
        tests = {call.new.test for call in repeated}
        only = sorted(tests) if "" not in tests else self._watched
        old, new = self._both(prober, only, orders)

        calls = list(filter(None, (with_variations(call, orders, old, new) for call in calls)))
        if not any(call.varied for call in calls):
            why = "there was no time" if prober.is_late else "none could be"
            self._left_out.append(f"No argument of the changed code was varied: {why}.")
            return calls, [], 0
        return calls, *self._holes(prober, calls, only, orders, one_run_s)

    def _variations(self, call: Recorded, calls: Sequence[Recorded]) -> Variations:
        same = (each for each in calls if each.new.function == call.new.function)
        failing_first = sorted(same, key=lambda each: not each.is_failing)
        peers = [value for each in failing_first for value in each.new.values]
        share = FAILING_SHARE if call.is_failing else 1
        changes = variations(call.new.values, peers, self._constants, share * VARIATIONS)
        return Variations(changes=changes, seconds=share * VARYING_S)

    @cached_property
    def _constants(self) -> Sequence[Value]:
        """Those that the change adds or removes. Old and new most often part near them."""
        change = self.launcher.change
        found: list[object] = []
        for path in change.source_files:
            literals = language_of_file(path).literals
            was, now = (
                Counter(literals(text_at(t, path))) for t in (change.base, change.candidate)
            )
            found += [*(now - was), *(was - now)]
        plain = (each for each in found if isinstance(each, int | float | str))
        short = (each for each in plain if len(repr(each)) < 40)
        return [each for each in short if self.public(str(each)) == str(each)][:CONSTANTS]

    def _holes(
        self,
        prober: Prober,
        calls: Sequence[Recorded],
        only: Sequence[str],
        orders: Orders,
        one_run_s: float,
    ) -> tuple[list[Hole], int]:
        def passes(tests: Sequence[str], tree: Tree) -> bool:
            limited = TimeLimited(prober.environment, max(prober.deadline - time.monotonic(), 0.01))
            runner = prober.runner.with_cpu_limit(TESTS_S * 2)
            return self._passes(runner.run(limited, tree, only=tests))

        change = self.launcher.change
        if prober.is_late:
            self._left_out.append("There was no time to try mutants of the change.")
            return [], 0
        mutants = list(islice(self.mutants_of(change) if self.mutants_of else (), MUTANTS))
        trial = MutantTrial(
            calls,
            passes_deciding=lambda tree: passes(self._deciding, tree),
            answers=lambda tree: prober.run(tree, only, orders),
            passes_covering=lambda tree: passes(self._covering, tree),
            deadline=prober.deadline,
            needs_s=2 * one_run_s,
        )
        holes = trial.holes(mutants)
        if not mutants:
            self._left_out.append("No mutant was made: only changed lines of Python are edited.")
        elif not holes and trial.tried < len(mutants):
            untried = counted(len(mutants) - trial.tried, "mutant")
            self._left_out.append(f"There was no time to try {untried} of the change.")
        if holes and not self._is_all:
            self._left_out.append("A mutant was tried only with the tests that were repeated.")
        return holes, trial.tried

    def _passes(self, run: SuiteRun) -> bool:
        has_failed = not all(map(self.runs.green.failed, run.failing))
        return bool(run.passing) and not (has_failed or run.cut_short)

    def _unrun_lines(self, prober: Prober, watched: Side) -> list[str]:
        """Only a run of all the tests that cover the change can show that none runs a line."""
        if not (suspected := set(self._not_in(watched, prober))):
            return []
        change = self.launcher.change
        side = prober.run(change.candidate, self._covering, Orders(task="lines"))
        unrun = [place for place in dict.fromkeys(self._not_in(side, prober)) if place in suspected]

        files = set(map(file_of, self._covering))
        is_unseen = any(
            language_of_file(file).starts_process.search(text_at(change.candidate, file))
            for file in files
        )
        is_whole = side.lines and self._passes(side.run) and not side.is_blind and self._is_all
        if unrun and (is_unseen or not is_whole):
            self._left_out.append(f"It is not known whether any test runs {listed(unrun)}.")
            return []
        return unrun

    def _not_in(self, side: Side, prober: Prober) -> Iterator[str]:
        change = self.launcher.change
        for path in prober.functions:
            new = new_lines(change.base, change.candidate, path)
            for first, last in prober.probe.statements(path, text_at(change.candidate, path)):
                lines = range(first, last + 1)
                if new.intersection(lines) and not any((path, n) in side.lines for n in lines):
                    yield f"{path}:{first}"


def _chosen(calls: Sequence[Recorded], is_failing: bool, most: int) -> list[Recorded]:
    """Some from each function, and from each way through the changed files."""
    failing = {call.new.function for call in calls if call.is_failing}
    kinds: dict[tuple[str, str], list[Recorded]] = {}
    distinct = {call.new.call: call for call in reversed(calls) if call.is_failing == is_failing}
    for call in sorted(distinct.values(), key=lambda c: (not c.new.is_outer, len(c.new.call))):
        is_related = call.new.function in failing or (
            call.new.is_outer and (call.new.lines or not failing)
        )
        if call.new.values and is_related:
            kinds.setdefault((call.new.function, repr(call.new.lines)), []).append(call)
    nearest = sorted(kinds, key=lambda kind: kind[0] not in failing)
    return list(islice(in_turn(kinds[kind] for kind in nearest), most))
