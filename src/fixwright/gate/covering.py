"""Chooses the passing tests that may run the changed lines, and repeats them in one sandbox.

A sandbox costs seconds on a cluster, and a compiler's cache goes with it. Each repeat is a fresh
process, but they see each other's files and databases, so a failure in one only raises a doubt.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fixwright.domain.tree import Tree, text_at
from fixwright.gate.split import Split
from fixwright.languages.protocol import Runner
from fixwright.languages.registry import language_of_file, languages
from fixwright.languages.suite import SuiteRun, file_of, function_of
from fixwright.sandbox.environment import Run, TestEnvironment, Wrapper

SMALL_SUITE_S = 1
FAR_S, FAR_SHARE = 4, 0.1
"""Tests that nothing ties to the change fill only so long, or that share of the suite's time."""

_CHANCE = re.compile(r"\b(u?rand(om)?|uuid\d?|shuffle|getpid|sleep)\b")

# Another run starts only if, at the pace so far, it will end in time.
_LOOP = """
times=$1 seconds=$2 report=$FIXWRIGHT_SCRATCH/$3 began=$(date +%s) count=0
shift 3
while :; do
  "$@"
  status=$?
  touch "$report" && mv "$report" "$report.$count" && echo $status >"$report.$count.status"
  count=$((count + 1))
  [ $count -lt $times ] || break
  [ $(( ($(date +%s) - began) * (count + 1) / count )) -le $seconds ] || break
done
"""


@dataclass(frozen=True)
class Covering:
    only: Sequence[str] | None = None
    """What to run again. None for the whole suite."""
    count: int = 0
    left_out: Sequence[str] = ()
    """Those that there was no time for."""
    is_measured: bool = False
    """They were seen to run the changed code. Otherwise every test is taken to."""


def is_small(run: SuiteRun) -> bool:
    """Whether starting the runner is most of the cost, so that running less gains nothing."""
    return sum(_durations(run).values()) <= SMALL_SUITE_S


def covering(
    change: Split,
    green: SuiteRun,
    deciding: Sequence[str],
    seconds: float,
    at_most_s: float = 0,
    *,
    is_part: bool = False,
) -> Covering:
    """The deciding tests, and as many others as fit in `seconds`: nearest, then quickest.

    Those that were seen to run the change may fill `at_most_s`, at the cost of fewer repeats.
    `is_part` says that the run was not of the whole suite.
    """
    if is_small(green) and not is_part:
        return Covering(count=len(green.passing))

    durations = _durations(green)
    tests = list(dict.fromkeys(map(function_of, green.passing)))
    if green.reaching is not None:
        files = set(map(file_of, tests))
        unseen = {
            f
            for f in files
            if language_of_file(f).starts_process.search(text_at(change.candidate, f))
        }
        tests = [t for t in tests if green.reached(t) or file_of(t) in unseen]
    distances = {file: _distance(change, file) for file in set(map(file_of, tests))}
    tests.sort(key=lambda test: (distances[file_of(test)], durations[test]))

    # A runner that gives no durations may also be unable to run less than a file.
    unit = function_of if green.durations else file_of
    costs: dict[str, float] = defaultdict(float)
    for test in durations:
        costs[unit(test)] += durations[test]

    units = set(map(unit, deciding))
    spent = sum(costs[each] for each in units)
    far_s = seconds if involves_chance(change) else max(FAR_S, green.seconds * FAR_SHARE)
    for wanted, limit in (
        (list(filter(green.reached, tests)), max(at_most_s, seconds)),
        ([test for test in tests if distances[file_of(test)] < 2], seconds),
        (tests, min(far_s, seconds)),
    ):
        for each in map(unit, wanted):
            if each not in units and spent + costs[each] <= limit:
                units.add(each)
                spent += costs[each]
    chosen = dict.fromkeys(t for t in (*map(function_of, deciding), *tests) if unit(t) in units)
    left_out = [test for test in tests if test not in chosen]

    count = sum(function_of(test) in chosen for test in green.passing)
    is_whole = count == len(green.passing) and not (green.failing or is_part)
    return Covering(None if is_whole else list(chosen), count, left_out, green.reaching is not None)


def _durations(run: SuiteRun) -> dict[str, float]:
    """By test function. Where the runner gives none, each test has an equal share of the run."""
    share = run.seconds / max(len(run.results), 1)
    totals: dict[str, float] = defaultdict(float)
    for test in run.results:
        totals[function_of(test)] += run.durations.get(test, 0) if run.durations else share
    return totals


def _distance(change: Split, test_file: str) -> int:
    """0 for a test file that changed, or is named after a changed file or lies beside one."""
    stems = {posixpath.basename(path).partition(".")[0] for path in change.source_files}
    folders = set(map(posixpath.dirname, change.source_files))
    is_near = test_file in change.test_files or posixpath.dirname(test_file) in folders
    if is_near or any(stem in test_file for stem in stems):
        return 0
    text = text_at(change.candidate, test_file)
    return 1 if any(stem in text for stem in stems) else 2


def involves_chance(change: Split) -> bool:
    """Whether the change brings in chance, the clock or threads, and so deserves more repeats."""
    paths = {*change.source_files, *change.test_files}
    added = "\n".join(line for path in paths for line in change.added(path).values())
    signs = [_CHANCE, *(language.chance for language in languages())]
    return any(sign.search(added) for sign in signs)


def repeated(
    runner: Runner,
    environment: TestEnvironment,
    tree: Tree,
    only: Sequence[str] | None,
    times: int,
    seconds: float,
) -> list[SuiteRun]:
    """At least one run, and as many of `times` as end within `seconds`."""
    looping = _Looping(environment, times, seconds)
    runs = [runner.run(looping, tree, only=only)]
    while looping.waiting:
        looping.serves_next = True
        runs.append(runner.run(looping, tree, only=only))
    return runs


@dataclass
class _Looping(Wrapper):
    """Loops the first command, and hands its runs out to the runner one at a time."""

    times: int
    seconds: float
    waiting: list[Run] | None = None
    serves_next: bool = True
    """False while a runner sends further commands for one run, as to restart after a crash."""

    def run(
        self, tree: Tree, command: Sequence[str], *, get: Sequence[str] = (), **options: Any
    ) -> Run:
        if not self.serves_next:
            return self.environment.run(tree, command, get=get, **options)
        if self.waiting is None:
            self.waiting = self._looped(tree, command, get[0], options)
        self.serves_next = False
        return self.waiting.pop(0)

    def _looped(
        self, tree: Tree, command: Sequence[str], report: str, options: Mapping[str, Any]
    ) -> list[Run]:
        names = [f"{report}.{count}" for count in range(self.times)]
        loop = ["/bin/sh", "-c", _LOOP, "repeat", str(self.times), str(int(self.seconds)), report]
        wanted = [*names, *(f"{name}.status" for name in names)]
        whole = self.environment.run(tree, [*loop, *command], get=wanted, **options)

        runs = [
            Run(int(status), None, "", "", {report: whole.files.get(name, b"")}, 0)
            for name in names
            if (status := whole.files.get(f"{name}.status", b"").strip()[:3]).isdigit()
        ]
        if whole.stopped_by or not runs:
            runs.append(replace(whole, files={}))
        runs[-1] = replace(
            runs[-1], stdout=whole.stdout, stderr=whole.stderr, seconds=whole.seconds
        )
        return runs
