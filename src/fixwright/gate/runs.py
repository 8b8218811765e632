"""The record of a candidate's runs, and what can be read from it without running anything."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fixwright.domain.gate import CheckResult
from fixwright.gate.batches import Partial
from fixwright.gate.comparison import ENDING, Outcome, RepeatedTest
from fixwright.gate.covering import Covering
from fixwright.gate.selection import is_named_after
from fixwright.gate.split import missing_name
from fixwright.languages.protocol import EditedTests
from fixwright.languages.suite import (
    SuiteRun,
    file_of,
    files_within,
    function_of,
    innermost,
    is_under,
)


@dataclass(frozen=True)
class Runs:
    baseline: SuiteRun
    """The base as it is."""
    green: SuiteRun
    """The candidate as it is."""
    red: SuiteRun | None = None
    """The candidate's tests on the base's source. If no test changed, the baseline serves."""
    guard: SuiteRun | None = None
    """The base's tests on the candidate's source."""
    red_repeats: Sequence[SuiteRun] = ()
    green_repeats: Sequence[SuiteRun] = ()
    """The deciding tests on their own, and then each run of those in `covering`."""
    covering: Covering | None = None
    doubts: Mapping[str, RepeatedTest] = field(default_factory=dict)
    """What repeats on both sides showed of each test that did not pass with the candidate."""
    guard_doubts: Mapping[str, RepeatedTest] = field(default_factory=dict)
    base_again: Sequence[SuiteRun] = ()
    candidate_again: Sequence[SuiteRun] = ()
    """The runs that `doubts` and `guard_doubts` were counted from."""
    edits: Mapping[str, EditedTests] = field(default_factory=dict)
    examples: Sequence[str] = ()
    """Doctests that are the proof though the suite does not run them, so they must be named."""
    source_files: Sequence[str] = ()
    new_names: frozenset[str] = frozenset()
    required: Sequence[str] = ()
    """The profile's `tests.must_pass`."""
    named: Sequence[str] = ()
    """Existing tests that a person asked to have fixed."""
    busy_s: float | None = None
    """The processor time after which a test was stopped at the base, if there was such a limit."""
    partial: Partial | None = None
    """What was left out, if the suite was run in batches."""

    def before(self, test: str) -> CheckResult | None:
        """How the candidate's version of this test does on the base's source."""
        found = self.red.result(test) if self.red else None
        return found if found or file_of(test) in self.edits else self.baseline.result(test)

    def is_own(self, test: str) -> bool:
        """Whether the candidate wrote or edited this test."""
        revision = self.edits.get(file_of(test))
        return revision is not None and (
            test not in self.baseline.results or function_of(test) in revision.touched
        )

    def is_named(self, test: str) -> bool:
        return any(is_under(test, place) for place in self.named)

    def must_pass(self, test: str) -> bool:
        """Whether it must pass with the candidate even if it fails at the base."""
        is_required = any(is_under(test, place) for place in self.required)
        is_ours = self._is_ours(test) and not self._fails_alike(test)
        return is_required or is_ours or self.is_named(test) or self._was_skipped(test)

    def is_named_after_the_change(self, test: str) -> bool:
        return is_named_after(file_of(test), self.source_files)

    def doubted(self) -> list[str]:
        """The tests that did not pass in the green run, and must be repeated to be judged."""
        edited = {path for path, revision in self.edits.items() if revision.altered}
        gone = [test for test in self.vanished() if file_of(test) not in edited]
        failing = [t for t in self.green.failing if self.baseline.failed(t) or self.must_pass(t)]
        return list(dict.fromkeys([*failing, *self.newly_failing(), *gone]))

    def failing_in(self, repeats: Sequence[SuiteRun]) -> list[str]:
        """What passed in the green run and not in these, and is not yet blamed."""
        tests = [t for t in self.green.passing if any(run.failed(t) for run in repeats)]
        tests += [t for t in self.deciding() if not _always_passes(t, repeats)]
        if any(run.cut_short for run in repeats):
            tests.append(ENDING)
        return [test for test in dict.fromkeys(tests) if self.outcome(test) != "worse"]

    def outcome(self, test: str) -> Outcome | None:
        return self.doubts[test].tally.outcome if test in self.doubts else None

    def is_blamed(self, test: str) -> bool:
        """Whether this test's failure still counts against the candidate after any repeats."""
        return test not in self.doubts or self.outcome(test) == "worse"

    def failure(self, test: str) -> str:
        """A test's message with the candidate, and how often it failed if it did not always."""
        doubt = self.doubts.get(test)
        if doubt is None or doubt.is_consistent:
            return doubt.failure if doubt and self.green.passed(test) else self.green.message(test)
        return f"{doubt.counts}: {doubt.failure or self.green.message(test)}"

    def named_red(self) -> list[str]:
        """The named tests that fail at the base. Where a file cannot load, the name itself."""
        seen = [t for t in (*self.baseline.results, *self.green.results) if self.is_named(t)]
        unseen = [place for place in self.named if not any(is_under(t, place) for t in seen)]
        return innermost(list(filter(self.baseline.failed, dict.fromkeys([*seen, *unseen]))))

    def unfixed(self) -> list[str]:
        return [test for test in self.named_red() if not self.green.passed(test)]

    def asserts_nothing(self, test: str) -> bool:
        revision = self.edits.get(file_of(test))
        return revision is not None and function_of(test) in revision.without_assertions

    def likely_to_decide(self) -> list[str]:
        """Those that pass with the candidate, and that it brings or that fail at the base."""
        return [t for t in self.green.passing if self._is_ours(t) or self.baseline.failed(t)]

    def selection(self, tests: Sequence[str]) -> list[str]:
        """Selectors for these tests. One whose parameters' id changes is selected by function."""
        return list(dict.fromkeys(function_of(t) if self._was_paired(t) else t for t in tests))

    def red_to_green(self) -> dict[str, str | None]:
        """Each test that went from red to green, with the new name that it lacked, if any."""
        passing = (test for test in self.green.passing if not self._is_another_case(test))
        results = filter(None, map(self.before, passing))
        failures = (each for each in results if each.status in ("failed", "error"))
        return {each.id: self._missing_name(each) for each in failures}

    def deciding(self) -> list[str]:
        """The tests that went from red to green, and not only for lack of a new name."""
        return [test for test, lacked in self.red_to_green().items() if lacked is None]

    def is_steady(self, test: str) -> bool:
        reds = _runs_reaching(test, self.red_repeats)
        always_red = all(run.failed(test) for run in reds) and bool(reds or not self.red_repeats)
        if self.outcome(test) == "no_worse" and self.doubts[test].must_pass:
            return always_red
        return always_red and _always_passes(test, self.green_repeats)

    def fail_to_pass(self) -> list[str]:
        return [test for test in self.deciding() if self.is_steady(test)]

    def still_failing(self) -> list[str]:
        """The candidate's own tests, and cases that it brings, which fail with it."""
        return [t for t in self.green.failing if self._is_ours(t) and not self._fails_alike(t)]

    def newly_failing(self) -> list[str]:
        """Tests that the candidate left alone, which passed at the base and fail with it."""
        return [t for t in self.baseline.passing if self.green.failed(t) and not self.is_own(t)]

    def broken(self) -> list[str]:
        """Tests that the candidate left alone, and that fail more often with it."""
        worse = (t for t in self.doubts if t != ENDING and self.outcome(t) == "worse")
        theirs = (t for t in worse if not (self.doubts[t].must_pass and self.baseline.failed(t)))
        tests = dict.fromkeys([*filter(self.is_blamed, self.newly_failing()), *theirs])
        reported = {*self.still_failing(), *self.vanished(), *self.flaky()}
        return [test for test in tests if test not in reported]

    def flaky(self) -> list[str]:
        """Tests that must pass, and are shown to go both ways on one side."""
        proof = list(filter(self.must_pass, self.deciding()))
        at_base = [t for t in proof if any(run.passed(t) for run in self.red_repeats)]
        with_the_fix = [
            test
            for test, doubt in self.doubts.items()
            if doubt.tally.outcome == "worse" and (test in proof or self._is_ours(test))
            if self.green.passed(test) or not doubt.is_consistent
        ]
        return list(dict.fromkeys(at_base + with_the_fix))

    def vanished(self) -> list[str]:
        """Tests that passed at the base and no longer run. Parametrized ones are counted."""
        ran = (test for test in self.green.results if test not in self.baseline.results)
        renamed = Counter(function_of(test) for test in ran if self.green.passed(test))
        gone = []
        for test in self.baseline.passing:
            if not self.green.passed(test) and not self.green.failed(test):
                is_renamed = test not in self.green.results and renamed[function_of(test)] > 0
                if is_renamed:
                    renamed[function_of(test)] -= 1
                else:
                    gone.append(test)
        return gone

    def failing_guard(self) -> list[str]:
        """Old tests that the candidate's source fails, though the green run does not show it."""
        guard = self.guard
        shown = set(self.newly_failing())
        shown |= {test for test in self.doubts if not self.is_own(test) and self.is_blamed(test)}
        return [t for t in self.baseline.passing if guard and guard.failed(t) and t not in shown]

    def broken_guard(self) -> list[str]:
        cleared = {t for t, doubt in self.guard_doubts.items() if doubt.tally.outcome != "worse"}
        return [test for test in self.failing_guard() if test not in cleared]

    def covering_repeats(self) -> int:
        return sum(not run.cut_short for run in self.green_repeats[1:])

    def could_run(self, place: str) -> bool:
        return not (self.partial and files_within(self.partial.needed, [place]))

    def unmet(self) -> list[str]:
        """The required tests that do not pass with the candidate, and places that hold none."""
        results = self.green.results
        unmet = []
        for place in filter(self.could_run, self.required):
            tests = [test for test in results if is_under(test, place)] or [place]
            unmet += [test for test in tests if not self.green.passed(test)]
        return list(dict.fromkeys(unmet))

    def _missing_name(self, failure: CheckResult) -> str | None:
        """A test that a person named may well ask for something that is not written yet."""
        touched = self.edits.get(file_of(failure.id), EditedTests()).touched
        is_theirs = self.is_named(failure.id) and function_of(failure.id) not in touched
        return None if is_theirs else missing_name(failure.message, self.new_names)

    def _is_ours(self, test: str) -> bool:
        return self.is_own(test) or self._is_new(test)

    def _was_skipped(self, test: str) -> bool:
        return test in self.baseline.results and self.baseline.results[test].status == "skipped"

    def _fails_alike(self, test: str) -> bool:
        """It fails with the candidate, as it does at the base, or as its test's other cases do."""
        if self.is_own(test):
            return self.green.failed(test) and self.baseline.failed(test)
        is_known = self.baseline.failed(test) or function_of(test) in self._failing_functions
        return self.green.failed(test) and is_known

    @cached_property
    def _failing_functions(self) -> set[str]:
        return set(map(function_of, self.baseline.failing))

    def _is_new(self, test: str) -> bool:
        return "::" in test and test not in self.baseline.results

    def _was_paired(self, test: str) -> bool:
        return test in (self.red if self.red and self.red.result(test) else self.baseline).renamed

    def _is_another_case(self, test: str) -> bool:
        """Its id lasts from run to run, so the case that it was paired with is not this one."""
        lasts = any(test in run.results and test not in run.renamed for run in self.green_repeats)
        return lasts and self._was_paired(test)


def _runs_reaching(test: str, runs: Sequence[SuiteRun]) -> list[SuiteRun]:
    """A run that was cut short before a test says nothing about it."""
    return [run for run in runs if run.result(test) or not run.cut_short]


def _always_passes(test: str, runs: Sequence[SuiteRun]) -> bool:
    return all(run.passed(test) for run in _runs_reaching(test, runs))
