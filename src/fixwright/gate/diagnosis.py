"""Which tests a failed CI run is about, whether they always fail, and since which commit."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from fixwright.domain.errors import Refusal
from fixwright.domain.failed_runs import Bisection, Commit, Diagnosis, outside_cause
from fixwright.domain.forge import CiFailure
from fixwright.domain.text import one_line
from fixwright.domain.tree import Tree
from fixwright.gate.covering import repeated
from fixwright.gate.named_tests import matches, run_named
from fixwright.languages.protocol import Runner
from fixwright.languages.suite import SuiteRun, file_of, function_of
from fixwright.sandbox.environment import TestEnvironment

MOST_TESTS = 50
STEADY_AFTER = 8
FEWEST_RUNS = 4
"""However slow the tests are, since one failure does not show that they always fail."""
REPEATS = 40
"""A test that fails one time in five passes so many once in 7,500."""
SUITE_REPEATS = 20
REPEAT_S = 120
MOST_UNTOLD = 4
"""Bisecting gives up after so many commits at which the tests cannot be run."""

_SAYS_FAILED = re.compile(r"(?im)^.*(?:\bfail|\berror\b|\bnot ok\b|[✕✖✗×●]).*$")  # noqa: RUF001


@dataclass(frozen=True)
class Suite:
    """The tests of one commit, with that commit's own dependencies."""

    environment: TestEnvironment
    runner: Runner
    tree: Tree

    def run(self, only: Sequence[str] | None) -> SuiteRun:
        return self.runner.run(self.environment, self.tree, only=only)

    def repeat(self, only: Sequence[str] | None, times: int) -> list[SuiteRun]:
        runs = repeated(self.runner, self.environment, self.tree, only, times, REPEAT_S)
        return [_whole(each) for each in runs[:1]] + [r for r in runs[1:] if not r.cut_short]


SuiteAt = Callable[[str], Suite]


def diagnose(failure: CiFailure, commits: Sequence[Commit], suite_at: SuiteAt) -> Diagnosis:
    """`commits` are the oldest first. The last is the run's, and the first should be good."""
    suite = suite_at(commits[-1].id)
    said = Diagnosis(
        outside_cause=outside_cause(failure.log),
        log_end=f"Its log ends: {one_line(failure.log[-300:], 300)}" if failure.log else "",
    )
    named = _reported(suite, failure) if failure.tests else []
    whole = None if named else _whole(suite.run(None))
    if whole:
        named = _named_in(failure.log, whole)
        if failure.tests and not named:
            said = said.model_copy(update={"is_elsewhere": True})

    suspects = list(dict.fromkeys([*named, *(whole.failing if whole else ())]))[:MOST_TESTS]
    if not suspects and (said.outside_cause or said.is_elsewhere):
        return said
    runs = _repeats(suite, suspects)
    suspects = suspects or list(dict.fromkeys(test for run in runs for test in run.failing))
    if whole and any(whole.passed(t) and all(run.failed(t) for run in runs) for t in suspects):
        runs.append(whole)
    counts = {test: sum(run.failed(test) for run in runs) for test in suspects}
    steady = [test for test, count in counts.items() if count == len(runs)]

    broken, bisection = _bisect(steady, named, commits, suite_at) if steady else ([], Bisection())
    if bisection.fails_since and said.outside_cause:  # as a test that downloads something does
        return said
    passing = [test for test, count in counts.items() if not count]
    if passing and not any(counts.values()):
        whole = whole or _whole(suite.run(None))
    in_suite = [test for test in passing if whole and whole.failed(test)]
    found = {
        "broken": broken,
        "bisection": bisection,
        "flaky": {test: n for test, n in counts.items() if n and test not in steady},
        "repeats": len(runs),
        "only_in_suite": in_suite,
        "passing": [test for test in passing if test not in in_suite],
        "only_here": [test for test in steady if test not in broken],
    }
    return said.model_copy(update=found)


def _reported(suite: Suite, failure: CiFailure) -> list[str]:
    """The report's tests as the runner spells them. Reporters differ in what a class's name is."""
    tests = failure.tests[:MOST_TESTS]
    run = _whole(run_named(suite.environment, suite.runner, suite.tree, [t.name for t in tests]))
    found = (
        matches(f"{test.classname} {test.name}", run, suite.tree)
        or matches(test.name, run, suite.tree)
        or [file for file in run.failing if _as_module(file).endswith(f".{test.name}")]
        for test in tests
    )
    return list(dict.fromkeys(test for each in found for test in _results_under(each, run)))


def _as_module(file: str) -> str:
    """A report may name a file that cannot be loaded so."""
    return "." + file.rpartition(".")[0].replace("/", ".")


def _results_under(places: Sequence[str], run: SuiteRun) -> list[str]:
    """A function stands for its cases. If some of those fail here, only for those."""
    own = [test for test in run.results if test in places or function_of(test) in places]
    return [test for test in own if run.failed(test)] or own or list(places)


def _named_in(log: str, run: SuiteRun) -> list[str]:
    """The tests whose names stand on a line of the log that speaks of a failure."""
    lines = "\n".join(_SAYS_FAILED.findall(log))
    names = {test: function_of(test).rpartition("::")[2] for test in run.results}
    return [t for t, name in names.items() if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", lines)]


def _repeats(suite: Suite, suspects: list[str]) -> list[SuiteRun]:
    """With no suspect, the whole suite is repeated, in case any of it is flaky."""
    if not suspects:
        return suite.repeat(None, SUITE_REPEATS)
    runs = suite.repeat(suspects, STEADY_AFTER)
    while len(runs) < FEWEST_RUNS:
        runs += suite.repeat(suspects, FEWEST_RUNS - len(runs))
    if any(all(run.failed(test) for run in runs) for test in suspects):
        return runs
    return runs + suite.repeat(suspects, REPEATS - len(runs))


def _bisect(
    tests: list[str], named: list[str], commits: Sequence[Commit], suite_at: SuiteAt
) -> tuple[list[str], Bisection]:
    """The tests that are really broken, and the first commit at which any of them fails.

    A test may only be missing something in the sandbox. So it counts if CI names it, or if it is
    seen to pass at the good commit.
    """
    runs = 0

    def run_at(commit: Commit, only: list[str]) -> SuiteRun | None:
        nonlocal runs
        runs += 1
        try:
            run = suite_at(commit.id).run(only)
        except Refusal as refusal:
            if refusal.problem.retryable:
                raise
            return None
        return None if run.cut_short else run

    start = run_at(commits[0], tests) if commits[1:] else None
    if not (new := _new_since(start, tests, named)):
        return [t for t in tests if t in named], Bisection(fails_since=commits[0], runs=runs)

    good, bad, untold = 0, len(commits) - 1, set[int]()
    while len(untold) < MOST_UNTOLD and (left := sorted(set(range(good + 1, bad)) - untold)):
        middle = left[len(left) // 2]
        if (run := run_at(commits[middle], new)) is None:
            untold.add(middle)
        elif any(map(run.failed, new)):
            bad = middle
        else:
            good = middle
    if not (start or good):
        return new, Bisection(fails_since=commits[bad], runs=runs)
    between = list(commits[good + 1 : bad])
    return new, Bisection(
        first_bad=commits[bad], untold=between, commits=len(commits) - 1, runs=runs
    )


def _new_since(start: SuiteRun | None, tests: list[str], named: list[str]) -> list[str]:
    """Those worth bisecting. None are, if all that CI names failed at the start too."""
    wanted = [test for test in tests if test in named]
    if start is None:
        return wanted
    if wanted and all(map(start.failed, wanted)):
        return []
    passed = {place for test in start.passing for place in (test, file_of(test))}
    return [test for test in tests if not start.failed(test) and (test in named or test in passed)]


def _whole(run: SuiteRun) -> SuiteRun:
    if run.cut_short:
        raise Refusal("base_cannot_run", f"The tests do not run: {run.cut_short}.")
    return run
