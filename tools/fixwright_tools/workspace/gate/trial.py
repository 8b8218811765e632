"""Makes a candidate's runs: first all that are independent, then those that the first call for."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass, replace
from threading import Lock

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree, tree_id
from fixwright_tools.workspace.bench import Bench
from fixwright_tools.workspace.gate.case_names import aligned
from fixwright_tools.workspace.gate.chance import involves_chance
from fixwright_tools.workspace.gate.new_names import new_names
from fixwright_tools.workspace.gate.patience import patience
from fixwright_tools.workspace.gate.runs import Runs
from fixwright_tools.workspace.gate.split import Split
from fixwright_tools.workspace.gate.strength import Hunk
from fixwright_tools.workspace.gate.suite import Revision, Runner, SuiteRun, file_of, function_of
from fixwright_tools.workspace.gate.verdict import unbelievable

REPEATS = 2
REPEATS_WITH_CHANCE = 10
BASELINES_KEPT = 16

# In memory only: a result that could be written to disk by something else would not be evidence.
_baselines: dict[tuple[Bench, str, str, float | None], SuiteRun] = {}
_baselines_lock = Lock()


@dataclass
class Trial:
    bench: Bench
    runner: Runner
    profile: Profile
    change: Split
    pool: Executor
    named: Sequence[str] = ()
    busy_s: float | None = None
    """The processor time that one test gets without the whole fix, if that is limited."""

    def runs(self) -> Runs:
        green = self._start(self.change.candidate, None, is_candidate=True)
        self.busy_s = patience(green) if self.named else None
        started = self.pool.submit(self._baseline)
        guard = self._start_guard()

        baseline = started.result()
        stopped = filter(baseline.hung, baseline.results)
        if self.busy_s and not all(map(green.result().passed, stopped)):
            self.busy_s = None  # it may be a slow test that the candidate breaks
            baseline = self._baseline()

        runs = self._with_red(baseline, green.result())
        if not unbelievable(runs):
            runs = self._second_look(self._with_examples(runs))
        return replace(runs, guard=aligned(guard.result(), runs.baseline)) if guard else runs

    def passing_without(self, hunks: Sequence[Hunk], runs: Runs) -> list[str]:
        """The places of the hunks that the deciding tests do not need."""
        tests = runs.fail_to_pass()
        started = [(hunk, self._start(hunk.without, runs.selection(tests))) for hunk in hunks]
        ended = ((hunk, aligned(run.result(), runs.green)) for hunk, run in started)
        return [hunk.place for hunk, run in ended if all(map(run.passed, tests))]

    def _start_guard(self) -> Future[SuiteRun] | None:
        change = self.change
        existing = [path for path in change.test_files if path in change.base]
        if not existing and not change.reaches_all:
            return None
        only = None if change.reaches_all else existing
        return self._start(change.guard, only, is_candidate=True)

    def _with_red(self, baseline: SuiteRun, green: SuiteRun) -> Runs:
        """First only the tests that are likely to decide; if none does, all that may."""
        change = self.change
        runs = Runs(
            baseline=aligned(baseline, green),
            green=green,
            revisions=self._revisions(baseline),
            new_names=new_names(change),
            required=self.profile.tests.must_pass,
            named=self.named,
            busy_s=self.busy_s,
        )
        if not change.test_files:
            return runs

        def with_red(only: Sequence[str] | None) -> Runs:
            return replace(runs, red=aligned(self._start(change.red, only).result(), green))

        if likely := runs.likely_to_decide():
            narrow = with_red(sorted({*likely, *map(function_of, likely)}))
            if narrow.deciding():
                return narrow
        return with_red(None if change.reaches_all else change.test_files)

    def _with_examples(self, runs: Runs) -> Runs:
        """With no other proof, a doctest that the suite does not run may be the proof."""
        files = self._unrun_examples(runs.baseline)
        if runs.deciding() or not runs.red or not files:
            return runs

        started = self._start(self.change.candidate, files, is_candidate=True)
        red, green = self._start(self.change.red, files).result(), started.result()
        turned = [test for test in green.passing if red.failed(test)]
        revisions = {path: self.change.revisions[path] for path in map(file_of, turned)}
        return replace(
            runs,
            red=_joined(runs.red, red, turned),
            green=_joined(runs.green, green, turned),
            revisions={**runs.revisions, **revisions},
        )

    def _second_look(self, runs: Runs) -> Runs:
        change = self.change
        if runs.newly_failing():  # the whole suite, since order may be what breaks them
            started = self._start(change.base, None), self._start(change.candidate, None)
            base, candidate = (aligned(run.result(), runs.green) for run in started)
            runs = replace(runs, recheck=(base, candidate))
        if not runs.deciding() or runs.broken() or runs.still_failing() or runs.unmended():
            return runs

        only = runs.selection(runs.deciding())
        times = REPEATS_WITH_CHANCE if involves_chance(change) else REPEATS
        reds = [self._start(change.red, only) for _ in range(REPEATS)]
        greens = [self._start(change.candidate, only, is_candidate=True) for _ in range(times)]
        return replace(
            runs,
            red_repeats=[aligned(run.result(), runs.green) for run in reds],
            green_repeats=[aligned(run.result(), runs.green) for run in greens],
        )

    def _start(
        self, tree: Tree, only: Sequence[str] | None, *, is_candidate: bool = False
    ) -> Future[SuiteRun]:
        watch = self.change.source_files if is_candidate else ()
        is_whole = is_candidate or tree is self.change.candidate
        runner = self.runner if is_whole else self.runner.hurried(self.busy_s)
        return self.pool.submit(
            runner.run, self.bench, tree, only=only, plant=is_candidate, watch=watch
        )

    def _baseline(self) -> SuiteRun:
        key = (self.bench, tree_id(self.change.base), self.profile.digest, self.busy_s)
        if known := _baselines.get(key):
            return known

        run = self.runner.hurried(self.busy_s).run(self.bench, self.change.base)
        if not run.cut_short:
            with _baselines_lock:
                _baselines[key] = run
                if len(_baselines) > BASELINES_KEPT:
                    del _baselines[next(iter(_baselines))]
        return run

    def _revisions(self, baseline: SuiteRun) -> dict[str, Revision]:
        """An example in a docstring is only a test if the base's suite runs it."""
        return self.change.revisions | dict.fromkeys(self._unrun_examples(baseline), Revision())

    def _unrun_examples(self, baseline: SuiteRun) -> list[str]:
        return sorted(set(self.change.doctest_files) - set(map(file_of, baseline.results)))


def _joined(run: SuiteRun, more: SuiteRun, tests: Sequence[str]) -> SuiteRun:
    results = {each.id: each for each in filter(None, map(more.result, tests))}
    return replace(run, results={**run.results, **results}, log=f"{run.log}\n{more.log}")
