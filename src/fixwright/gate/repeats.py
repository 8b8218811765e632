"""The runs that follow the first ones, so that no verdict rests on a result that was seen once."""

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial

from fixwright.domain.tree import Tree
from fixwright.gate.comparison import ENDING, LEAST_RUNS, Comparison, RepeatedTest, aligned, compare
from fixwright.gate.covering import Covering, covering, involves_chance, is_small
from fixwright.gate.launcher import Launcher
from fixwright.gate.runs import Runs
from fixwright.languages.suite import SuiteRun, file_of, function_of, is_under

RED_REPEATS = 2
SANDBOXES = 2
TIMES_IN_EACH = 3
TIMES_IN_EACH_WITH_CHANCE = 5
COVERING_S = 30
"""What the covering tests' repeats may take; or as long as the suite did, if that is longer."""


@dataclass
class Repeats:
    launcher: Launcher
    job_s: float
    is_part: bool = False
    """The runs are of a part of the suite."""
    comparisons: list[Comparison] = field(default_factory=list)

    def of_ending(self, runs: Runs, tree: Tree, only: Sequence[str] | None) -> RepeatedTest:
        """Repeat a run that was cut short, to see whether the candidate is the cause."""
        return self._compared(runs, {ENDING: RepeatedTest()}, only, tree).doubts[ENDING]

    def of_failures(self, runs: Runs) -> Runs:
        """Tests that did not pass in the green run. Those that are excused get a later result.

        Run on its own a test can be blamed, but not excused: the suite's order may be the cause.
        """
        broken_before = self._always_failing_at_base(runs)
        tests = (test for test in runs.doubted() if test not in broken_before)
        doubts = {test: RepeatedTest(must_pass=runs.must_pass(test)) for test in tests}
        alone = {}
        if not is_small(runs.green):
            alone = self._compared(runs, doubts, list({*map(function_of, doubts)})).doubts
        outcomes = {test: doubt.tally.outcome for test, doubt in alone.items()}
        if "worse" in outcomes.values():
            return replace(runs, doubts={**runs.doubts, **alone})

        always_failing = {
            t for t in alone if outcomes[t] == "fails_at_base" and runs.baseline.failed(t)
        }
        # A slow suite cannot be run twenty times for a test that is not seen to run the change.
        is_slow = runs.green.seconds > COVERING_S
        steady = (test for test in alone if outcomes[test] == "no_worse")
        flaky = {
            test
            for test in steady
            if alone[test].tally.base_failures or (is_slow and not runs.green.reached(test))
        }
        rest = {test: doubt for test, doubt in doubts.items() if test not in always_failing}
        whole = self._compared(runs, rest, self.launcher.around(list(rest)), until_passed=flaky)

        tallies = {test: doubt.tally for test, doubt in whole.doubts.items()}
        cleared = {test for test in flaky if tallies[test].failures < tallies[test].runs}
        settled = whole.doubts | {test: alone[test] for test in always_failing | cleared}
        runs = replace(runs, doubts={**runs.doubts, **settled})
        return replace(runs, green=_with_later_results(runs, list(settled), whole.candidate))

    def _always_failing_at_base(self, runs: Runs) -> set[str]:
        """Old tests that fail on both sides, and do at the base again: the baseline may be old.

        Once is enough for those that hang, or that were seen not to run the change.
        """
        both = (test for test in runs.green.failing if runs.baseline.failed(test))
        failing = {test for test in both if not runs.must_pass(test)}
        comparison = Comparison({})
        self.comparisons.append(comparison)

        def repeat(tests: set[str], times: int) -> None:
            only = runs.selection(sorted(tests))
            for started in [
                self.launcher.start(self.launcher.change.base, only)
                for _ in range(times if only else 0)
            ]:
                comparison.base.append(run := aligned(started.result(), runs.green))
                failing.difference_update(test for test in tests if not run.failed(test))

        repeat({*failing}, 1)
        reaching = {
            t for t in failing if runs.green.reached(t) is not False and not runs.green.hung(t)
        }
        repeat(reaching, LEAST_RUNS - 1)
        return failing

    def of_guard(self, runs: Runs, only: Sequence[str] | None) -> Runs:
        doubts = {test: RepeatedTest() for test in runs.failing_guard()}
        compared = self._compared(runs, doubts, only, self.launcher.change.guard)
        return replace(runs, guard_doubts={**runs.guard_doubts, **compared.doubts})

    def of_passes(self, runs: Runs) -> Runs:
        """The deciding tests on their own, and all that cover the change in the suite's order."""
        deciding = runs.deciding()
        only = runs.selection(deciding)
        chosen, batches = self.start_covering(runs)
        *reds, started = self.start_deciding(runs)
        alone = aligned(started.result(), runs.green)
        together = [aligned(run, runs.green) for each in batches for run in each.result()]
        runs = replace(
            runs,
            red_repeats=[aligned(run.result(), runs.green) for run in reds],
            green_repeats=[alone, *together],
            covering=chosen,
        )

        # An old test that is the only proof is held to what a new one would be.
        proof = [t for t in deciding if all(run.failed(t) for run in runs.red_repeats)]
        if any(map(runs.must_pass, proof)):
            proof = []
        for selection, repeats in ((only, [alone]), (chosen.only, together)):
            tests = runs.failing_in(repeats)
            doubts = {t: RepeatedTest(must_pass=t in proof or runs.must_pass(t)) for t in tests}
            compared = self._compared(runs, doubts, selection)
            runs = replace(runs, doubts={**runs.doubts, **compared.doubts})
        return runs

    def start_covering(self, runs: Runs) -> tuple[Covering, list[Future[list[SuiteRun]]]]:
        change, green = self.launcher.change, runs.green
        times = TIMES_IN_EACH_WITH_CHANCE if involves_chance(change) else TIMES_IN_EACH
        seconds = COVERING_S if self.is_part else max(COVERING_S, green.seconds)
        limit_s = min(2 * seconds, self.job_s / 2)  # with room for starting, and for more load
        chosen = covering(
            change, green, runs.deciding(), seconds / times, limit_s, is_part=self.is_part
        )
        if runs.examples and chosen.only is None:
            chosen = replace(chosen, only=runs.selection(list(green.passing)))
        return chosen, [self.launcher.repeat(chosen.only, times, limit_s) for _ in range(SANDBOXES)]

    def start_deciding(self, runs: Runs) -> list[Future[SuiteRun]]:
        """Without the fix, and last with it."""
        change, only = self.launcher.change, runs.selection(runs.deciding())
        sides = [*[change.red] * RED_REPEATS, change.candidate]
        return [self.launcher.start(side, only) for side in sides]

    def _compared(
        self,
        runs: Runs,
        doubts: dict[str, RepeatedTest],
        only: Sequence[str] | None,
        tree: Tree | None = None,
        until_passed: Collection[str] = (),
    ) -> Comparison:
        def start(side: Tree) -> Callable[[], SuiteRun]:
            started = self.launcher.start(side, only)
            return lambda: aligned(started.result(), runs.green)

        change = self.launcher.change
        sides = partial(start, change.base), partial(start, tree or change.candidate)
        comparison = compare(doubts, *sides, time.monotonic() + self.job_s, until_passed)
        self.comparisons.append(comparison)
        return comparison


def _with_later_results(runs: Runs, tests: Sequence[str], later: Sequence[SuiteRun]) -> SuiteRun:
    """A test that also fails at the base keeps its failure, or it would count as the proof."""
    results = dict(runs.green.results)
    for test in tests:
        if runs.outcome(test) == "no_worse" and (
            runs.must_pass(test) or runs.baseline.passed(test)
        ):
            results.pop(file_of(test), None)  # the file may not have loaded
            for run in later:
                results |= {t: run.results[t] for t in run.passing if is_under(t, test)}
    return replace(runs.green, results=results)
