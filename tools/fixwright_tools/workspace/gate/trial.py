"""Makes a candidate's runs: first all that are independent, then those that the first call for."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from threading import Lock

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree, tree_id
from fixwright_tools.workspace.bench import Bench
from fixwright_tools.workspace.gate.new_names import new_names
from fixwright_tools.workspace.gate.runs import Runs
from fixwright_tools.workspace.gate.split import Split
from fixwright_tools.workspace.gate.strength import Hunk
from fixwright_tools.workspace.gate.suite import Revision, Runner, SuiteRun, file_of
from fixwright_tools.workspace.gate.verdict import unbelievable

REPEATS = 2
BASELINES_KEPT = 16

# In memory only: a result that could be written to disk by something else would not be evidence.
_baselines: dict[tuple[Bench, str, str], SuiteRun] = {}
_baselines_lock = Lock()


@dataclass(frozen=True)
class Trial:
    bench: Bench
    runner: Runner
    profile: Profile
    change: Split
    pool: Executor

    def runs(self) -> Runs:
        first = self._first_runs()
        return first if unbelievable(first) else self._second_look(first)

    def passing_without(self, hunks: Sequence[Hunk], tests: Sequence[str]) -> list[str]:
        """The places of the hunks that `tests` do not need."""
        started = [(hunk, self._start(hunk.without, tests)) for hunk in hunks]
        return [hunk.place for hunk, run in started if all(map(run.result().passed, tests))]

    def _first_runs(self) -> Runs:
        change = self.change
        existing = [path for path in change.test_files if path in change.base]

        green = self._start(change.candidate, None, is_candidate=True)
        baseline = self.pool.submit(self._baseline)
        red = guard = None
        if change.test_files:
            red = self._start(change.red, None if change.reaches_all else change.test_files)
        if existing:
            only = None if change.reaches_all else existing
            guard = self._start(change.guard, only, is_candidate=True)

        return Runs(
            baseline=baseline.result(),
            green=green.result(),
            red=red.result() if red else None,
            guard=guard.result() if guard else None,
            revisions=self._revisions(baseline.result()),
            new_names=new_names(change),
            required=self.profile.tests.must_pass,
        )

    def _second_look(self, runs: Runs) -> Runs:
        change, deciding = self.change, runs.deciding()
        if runs.newly_failing():  # the whole suite, since order may be what breaks them
            base, candidate = self._start(change.base, None), self._start(change.candidate, None)
            runs = replace(runs, recheck=(base.result(), candidate.result()))
        if not deciding or runs.broken() or runs.still_failing():
            return runs

        reds = [self._start(change.red, deciding) for _ in range(REPEATS)]
        greens = [self._start(change.candidate, deciding, is_candidate=True) for _ in reds]
        return replace(
            runs,
            red_repeats=[run.result() for run in reds],
            green_repeats=[run.result() for run in greens],
        )

    def _start(
        self, tree: Tree, only: Sequence[str] | None, *, is_candidate: bool = False
    ) -> Future[SuiteRun]:
        watch = self.change.source_files if is_candidate else ()
        return self.pool.submit(
            self.runner.run, self.bench, tree, only=only, plant=is_candidate, watch=watch
        )

    def _baseline(self) -> SuiteRun:
        key = (self.bench, tree_id(self.change.base), self.profile.digest)
        if known := _baselines.get(key):
            return known

        run = self.runner.run(self.bench, self.change.base)
        if not run.cut_short:
            with _baselines_lock:
                _baselines[key] = run
                if len(_baselines) > BASELINES_KEPT:
                    del _baselines[next(iter(_baselines))]
        return run

    def _revisions(self, baseline: SuiteRun) -> dict[str, Revision]:
        """An example in a docstring is only a test if the base's suite runs it."""
        not_run = set(self.change.doctest_files) - set(map(file_of, baseline.results))
        revisions = self.change.revisions
        return {path: Revision() if path in not_run else revisions[path] for path in revisions}
