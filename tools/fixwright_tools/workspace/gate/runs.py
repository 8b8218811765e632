"""The record of a candidate's runs, and what can be read from it without running anything."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fixwright.domain.gate import CheckResult
from fixwright_tools.workspace.gate.new_names import missing_name
from fixwright_tools.workspace.gate.suite import (
    Revision,
    SuiteRun,
    file_of,
    function_of,
    innermost,
    is_under,
)


@dataclass(frozen=True)
class Runs:
    baseline: SuiteRun
    green: SuiteRun
    red: SuiteRun | None = None
    """None when no test changed: the baseline is then the red run."""
    guard: SuiteRun | None = None
    red_repeats: Sequence[SuiteRun] = ()
    green_repeats: Sequence[SuiteRun] = ()
    recheck: tuple[SuiteRun, SuiteRun] | None = None
    """The whole suite once more, at the base and on the candidate."""
    revisions: Mapping[str, Revision] = field(default_factory=dict)
    new_names: frozenset[str] = frozenset()
    required: Sequence[str] = ()
    """The profile's `tests.must_pass`."""
    named: Sequence[str] = ()
    """Existing tests that a person asked to have mended."""
    busy_s: float | None = None
    """The processor time after which a test was stopped at the base, if there was such a limit."""

    def before(self, test: str) -> CheckResult | None:
        """How the candidate's version of this test does on the base's source."""
        found = self.red.result(test) if self.red else None
        return found if found or file_of(test) in self.revisions else self.baseline.result(test)

    def is_own(self, test: str) -> bool:
        """Whether the candidate wrote or edited this test."""
        revision = self.revisions.get(file_of(test))
        return revision is not None and (
            test not in self.baseline.results or function_of(test) in revision.touched
        )

    def is_named(self, test: str) -> bool:
        return any(is_under(test, place) for place in self.named)

    def named_red(self) -> list[str]:
        """The named tests that fail at the base. Where a file cannot load, the name itself."""
        seen = [t for t in (*self.baseline.results, *self.green.results) if self.is_named(t)]
        unseen = [place for place in self.named if not any(is_under(t, place) for t in seen)]
        return innermost(list(filter(self.baseline.failed, dict.fromkeys([*seen, *unseen]))))

    def unmended(self) -> list[str]:
        return [test for test in self.named_red() if not self.green.passed(test)]

    def is_hollow(self, test: str) -> bool:
        revision = self.revisions.get(file_of(test))
        return revision is not None and function_of(test) in revision.hollow

    def likely_to_decide(self) -> list[str]:
        """Those that pass with the candidate, and that it wrote or that fail at the base."""
        return [t for t in self.green.passing if self.is_own(t) or self.baseline.failed(t)]

    def selection(self, tests: Sequence[str]) -> list[str]:
        """How to ask for these tests again: a case with no lasting id goes by its function."""
        return list(dict.fromkeys(function_of(t) if self._was_paired(t) else t for t in tests))

    def turned(self) -> dict[str, str | None]:
        """Each test that went from red to green, with the new name that it lacked, if any."""
        passing = (test for test in self.green.passing if not self._is_another_case(test))
        results = filter(None, map(self.before, passing))
        failures = (each for each in results if each.status in ("failed", "error"))
        return {each.id: self._lacked(each) for each in failures}

    def deciding(self) -> list[str]:
        return [test for test, lacked in self.turned().items() if lacked is None]

    def is_steady(self, test: str) -> bool:
        always_red = all(run.failed(test) for run in self.red_repeats)
        return always_red and all(run.passed(test) for run in self.green_repeats)

    def fail_to_pass(self) -> list[str]:
        return [test for test in self.deciding() if self.is_steady(test)]

    def still_failing(self) -> list[str]:
        """The candidate's own tests, and cases that it brings, which fail with it."""
        known = set(map(function_of, self.baseline.failing))
        return [
            test
            for test in self.green.failing
            if not self.baseline.failed(test)
            and (self.is_own(test) or (self._is_new(test) and function_of(test) not in known))
        ]

    def newly_failing(self) -> list[str]:
        """Tests that the candidate left alone, which passed at the base and fail with it."""
        return [t for t in self.baseline.passing if self.green.failed(t) and not self.is_own(t)]

    def broken(self) -> list[str]:
        """The newly failing tests, without those that a second look shows to be unsteady."""
        if self.recheck is None:
            return self.newly_failing()
        base, candidate = self.recheck
        return [t for t in self.newly_failing() if not (base.failed(t) or candidate.passed(t))]

    def vanished(self) -> list[str]:
        """Tests that passed at the base and no longer run. Cases are counted, not named."""
        ran = (test for test in self.green.results if test not in self.baseline.results)
        renamed = Counter(function_of(test) for test in ran if self.green.passed(test))
        gone = []
        for test in self.baseline.passing:
            if not self.green.passed(test) and not self.green.failed(test):
                is_renamed = test not in self.green.results and renamed[function_of(test)] > 0
                renamed[function_of(test)] -= is_renamed
                gone += [] if is_renamed else [test]
        return gone

    def failing_guard(self) -> list[str]:
        """Old tests that the candidate's source fails, though the green run does not show it."""
        guard, shown = self.guard, set(self.newly_failing())
        return [t for t in self.baseline.passing if guard and guard.failed(t) and t not in shown]

    def unmet(self) -> list[str]:
        """The required tests that do not pass with the candidate, and places that hold none."""
        results = self.green.results
        unmet = []
        for place in self.required:
            tests = [test for test in results if is_under(test, place)] or [place]
            unmet += [test for test in tests if not self.green.passed(test)]
        return list(dict.fromkeys(unmet))

    def _lacked(self, failure: CheckResult) -> str | None:
        """A test that a person named may well ask for something that is not written yet."""
        touched = self.revisions.get(file_of(failure.id), Revision()).touched
        is_theirs = self.is_named(failure.id) and function_of(failure.id) not in touched
        return None if is_theirs else missing_name(failure.message, self.new_names)

    def _is_new(self, test: str) -> bool:
        return "::" in test and test not in self.baseline.results

    def _was_paired(self, test: str) -> bool:
        return test in (self.red if self.red and self.red.result(test) else self.baseline).renamed

    def _is_another_case(self, test: str) -> bool:
        """Its id lasts from run to run, so the case that it was paired with is not this one."""
        lasts = any(test in run.results and test not in run.renamed for run in self.green_repeats)
        return lasts and self._was_paired(test)
