"""Makes a candidate's runs: first all that are independent, then those that the first call for."""

from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass, replace
from functools import cached_property

from fixwright.domain.profile import Profile
from fixwright.domain.record import digest_of
from fixwright.domain.tree import tree_id
from fixwright.gate.baselines import Baseline, Baselines
from fixwright.gate.batches import LARGE_BYTES, TOO_SLOW, Batches, Partial
from fixwright.gate.comparison import ENDING, RepeatedTest, aligned
from fixwright.gate.launcher import Launcher, Only
from fixwright.gate.repeats import Repeats
from fixwright.gate.runs import Runs
from fixwright.gate.selection import select
from fixwright.gate.split import Split, new_names
from fixwright.gate.strength import Hunk, hunks
from fixwright.gate.verdict import why_untrusted
from fixwright.languages.protocol import EditedTests
from fixwright.languages.registry import runners_digest
from fixwright.languages.suite import SuiteRun, file_of, files_within, function_of, joined, within

QUICK_SUITE_S = 5
TIMES_THE_SUITE = 4
AT_LEAST_S = 3
REHEARSED_FROM_S = 5
HUNKS_TRIED = 8


@dataclass
class RunScheduler:
    launcher: Launcher
    profile: Profile
    named: Sequence[str] = ()
    baselines: Baselines | None = None

    @property
    def change(self) -> Split:
        return self.launcher.change

    @cached_property
    def hunks(self) -> list[Hunk]:
        return hunks(self.change)

    def runs(self) -> Runs:
        baseline, green, guard, partial = self._first()
        repeats = Repeats(self.launcher, self.profile.limits.job_s, is_part=partial is not None)
        runs = self._run_to_the_end(self._first_runs(baseline, green, guard), baseline, repeats)
        runs = self._completed(replace(runs, partial=partial), repeats)

        base_again = [run for each in repeats.comparisons for run in each.base]
        seen = (
            (t, run.passed(t)) for run in base_again for t in run.results if t in baseline.results
        )
        if self.baselines and any(passed != baseline.passed(test) for test, passed in seen):
            self.baselines.forget(self._baseline_key())  # it is out of date, as when a day comes
        candidate_again = [run for each in repeats.comparisons for run in each.candidate]
        return replace(runs, base_again=base_again, candidate_again=candidate_again)

    def unneeded_hunks(self, runs: Runs) -> list[Hunk]:
        """Those that no test needs: neither the deciding ones, nor others that cover the change."""
        covering = runs.covering.only if runs.covering else None
        wider = None if covering is None else sorted({*covering, *self.launcher.changed_tests})

        def is_missed(run: SuiteRun) -> bool:
            run = aligned(run, runs.green)
            is_failing = any(map(run.failed, runs.green.passing))
            return is_failing or not all(map(run.passed, runs.fail_to_pass()))

        left = self._hunks_to_try
        for only in (runs.selection(runs.fail_to_pass()), wider):
            started = [(hunk, self.launcher.start(hunk.without, only)) for hunk in left]
            left = [hunk for hunk, run in started if not is_missed(run.result())]
        return left

    @property
    def _hunks_to_try(self) -> list[Hunk]:
        """Undoing the only one would be the red run again."""
        return self.hunks[:HUNKS_TRIED] if self.hunks[1:] else []

    def _first(self) -> tuple[SuiteRun, SuiteRun, Future[SuiteRun] | None, Partial | None]:
        """The baseline, green and guard runs: of the whole suite, if that fits."""
        known = self._known()
        if self.launcher.runner.can_narrow and (
            known.files is not None if known else self._is_large()
        ):
            return self._in_batches(known)

        self.launcher.expected = len(known.run.results) if known else 0
        green = self._start_green()
        self.launcher.busy_s = cpu_limit_at_base(green) if self.named else None
        started = self._start_baseline()
        guard = self._start_guard()
        if known and known.run.seconds > REHEARSED_FROM_S and not green.done():
            self._rehearse(known.run)

        baseline = started.result()
        stopped = filter(baseline.hung, baseline.results)
        if self.launcher.busy_s and not all(map(green.result().passed, stopped)):
            self.launcher.busy_s = None  # it may be a slow test that the candidate breaks
            baseline = self._start_baseline().result()
        was_cut = (
            baseline.timed_out
            or (baseline.cut_short and baseline.passing)
            or (self._is_near_the_limit(baseline) and green.result().timed_out)
        )
        if was_cut and self.launcher.runner.can_narrow and self._suite_files[1:]:
            wait([green, *filter(None, [guard])])
            return self._in_batches(None)
        if not self._known():
            self._keep(Baseline(baseline))
        return baseline, green.result(), guard, None

    def _in_batches(
        self, known: Baseline | None
    ) -> tuple[SuiteRun, SuiteRun, Future[SuiteRun] | None, Partial | None]:
        files, places = self._suite_files, [*self.named, *self.profile.tests.must_pass]
        named = files_within(files, places)
        selection = select(self.change, self.launcher.runner, files, named)
        known = known or Baseline(SuiteRun({}), [])
        batches = Batches(self.launcher, selection, self.profile.limits.job_s, known)
        partial = batches.run()
        self._keep(batches.known)

        self.launcher.batches = batches.files
        if not batches.files:
            ending = next(iter(partial.set_aside.values()), TOO_SLOW)
            return SuiteRun({}, cut_short=ending), SuiteRun({}), None, partial
        return batches.baseline, joined(batches.greens), self._start_guard(), partial

    def _rehearse(self, baseline: SuiteRun) -> None:
        """While the whole suite runs, learn from the changed tests alone what else will be run."""
        files = [
            path for path in self.launcher.changed_tests if self.launcher.runner.holds_tests(path)
        ]
        part = within(baseline, files)
        is_worth_it = files and 2 * len(part.results) < len(baseline.results)
        if not (is_worth_it and self.launcher.runner.can_narrow):
            return

        green = self.launcher.start(self.change.candidate, files, checked=True).result()
        runs = self._first_runs(part, green, None)
        if why_untrusted(runs) or not (likely := self._likely(runs)):
            return
        with self.launcher.rehearsal():
            runs = self._with_red_of(runs, likely)
            if deciding := runs.deciding():
                repeats = Repeats(self.launcher, self.profile.limits.job_s, is_part=True)
                repeats.start_deciding(runs)
                for hunk in self._hunks_to_try:
                    self.launcher.start(hunk.without, runs.selection(deciding))
                if green.reaching is not None:
                    repeats.start_covering(runs)

    def _first_runs(
        self, baseline: SuiteRun, green: SuiteRun, guard: Future[SuiteRun] | None
    ) -> Runs:
        baseline = aligned(baseline, green)
        return Runs(
            baseline=baseline,
            green=green,
            guard=aligned(guard.result(), baseline) if guard else None,
            edits=self._edits(baseline),
            source_files=self.change.source_files,
            new_names=new_names(self.change),
            required=self.profile.tests.must_pass,
            named=self.named,
            busy_s=self.launcher.busy_s,
        )

    def _run_to_the_end(self, runs: Runs, baseline: SuiteRun, repeats: Repeats) -> Runs:
        """A run that was cut short through no fault of the candidate's is made again."""
        green, guard, change = runs.green, runs.guard, self.change
        ending = green.cut_short or (guard and guard.cut_short)
        if not ending or baseline.cut_short:
            return runs

        if "job_s" in ending and self._is_near_the_limit(baseline):
            doubt = RepeatedTest()  # so near the limit, no number of runs would tell
        elif green.cut_short:
            doubt = repeats.of_ending(runs, change.candidate, None)
        else:
            doubt = repeats.of_ending(runs, change.guard, self._guarded())
        if doubt.tally.outcome == "no_worse":
            runs = self._first_runs(baseline, self._start_green().result(), self._start_guard())
        return replace(runs, doubts={ENDING: doubt})

    def _completed(self, runs: Runs, repeats: Repeats) -> Runs:
        if not why_untrusted(runs):
            runs = repeats.of_guard(repeats.of_failures(runs), self._guarded())
        runs = self._with_red(runs)
        if why_untrusted(runs):
            return runs

        runs = self._with_examples(runs)
        if not runs.deciding() or runs.broken() or runs.still_failing() or runs.unfixed():
            return runs
        return repeats.of_passes(runs)

    def _start_green(self) -> Future[SuiteRun]:
        return self.launcher.start(self.change.candidate, None, checked=True)

    def _start_guard(self) -> Future[SuiteRun] | None:
        only = self._guarded()
        return None if only == [] else self.launcher.start(self.change.guard, only, checked=True)

    def _guarded(self) -> Only:
        files = self._affected()
        return files and [path for path in files if path in self.change.base]

    def _affected(self) -> Only:
        """The files whose tests the change to the tests may reach."""
        return None if self.change.reaches_all else self.launcher.changed_tests

    @cached_property
    def _suite_files(self) -> list[str]:
        files = self.launcher.runner.suite_files({**self.change.base, **self.change.candidate})
        return sorted(files_within(files, self.profile.tests.select or ["."]))

    def _is_near_the_limit(self, run: SuiteRun) -> bool:
        return 2 * run.seconds > self.profile.limits.job_s

    def _is_large(self) -> bool:
        files = filter(self.launcher.runner.holds_tests, self._suite_files)
        entries = filter(None, map(self.change.base.get, files))
        return sum(len(entry.data) for entry in entries) > LARGE_BYTES

    def _with_red(self, runs: Runs) -> Runs:
        """First only the tests that are likely to decide; if none does, all that may."""
        if not self.change.test_files:
            return runs
        if (likely := self._likely(runs)) and (
            narrow := self._with_red_of(runs, likely)
        ).deciding():
            return narrow
        return self._with_red_of(runs, self._affected())

    def _likely(self, runs: Runs) -> list[str]:
        if likely := runs.likely_to_decide():
            likely += runs.still_failing()  # to see whether they fail in the same way
        return sorted({*likely, *map(function_of, likely)})

    def _with_red_of(self, runs: Runs, only: Only) -> Runs:
        red = self.launcher.start(self.change.red, only).result()
        return replace(runs, red=aligned(red, runs.green))

    def _with_examples(self, runs: Runs) -> Runs:
        """With no other proof, a doctest that the suite does not run may be the proof."""
        files = self._unrun_examples(runs.baseline)
        if runs.deciding() or not runs.red or not files:
            return runs

        started = self.launcher.start(self.change.candidate, files, checked=True)
        red, green = self.launcher.start(self.change.red, files).result(), started.result()
        turned = [test for test in green.passing if red.failed(test)]
        edits = {path: self.change.edits[path] for path in map(file_of, turned)}
        return replace(
            runs,
            red=_joined(runs.red, red, turned),
            green=_joined(runs.green, green, turned),
            edits={**runs.edits, **edits},
            examples=turned,
        )

    def _baseline_key(self) -> str:
        given = [self.launcher.environment.identity, tree_id(self.change.base)]
        return digest_of(
            [given, self.profile.tests.plain(), self.launcher.busy_s, runners_digest()]
        )

    def _known(self) -> Baseline | None:
        return self.baselines.get(self._baseline_key()) if self.baselines else None

    def _keep(self, baseline: Baseline) -> None:
        if self.baselines:
            self.baselines.keep(self._baseline_key(), baseline)

    def _start_baseline(self) -> Future[SuiteRun]:
        known = self._known()
        if not known or known.files is not None:
            return self.launcher.start(self.change.base, None, checked=True)
        ready: Future[SuiteRun] = Future()
        ready.set_result(known.run)
        return ready

    def _edits(self, baseline: SuiteRun) -> dict[str, EditedTests]:
        """An example in a docstring is only a test if the base's suite runs it."""
        return self.change.edits | dict.fromkeys(self._unrun_examples(baseline), EditedTests())

    def _unrun_examples(self, baseline: SuiteRun) -> list[str]:
        return sorted(set(self.change.doctest_files) - set(map(file_of, baseline.results)))


def _joined(run: SuiteRun, more: SuiteRun, tests: Sequence[str]) -> SuiteRun:
    results = {each.id: each for each in filter(None, map(more.result, tests))}
    return replace(run, results={**run.results, **results}, log=f"{run.log}\n{more.log}")


def cpu_limit_at_base(green: Future[SuiteRun]) -> float | None:
    """The processor time for one test at the base, if the whole green run ends quickly.

    A test that computes far longer than the fixed suite did is taken to loop for ever.
    """
    if not wait([green], QUICK_SUITE_S).done or green.result().cut_short:
        return None
    return max(AT_LEAST_S, round(TIMES_THE_SUITE * green.result().seconds))
