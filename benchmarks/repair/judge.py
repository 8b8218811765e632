"""Judges a patch by the real fix's tests, in the product's sandbox."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Literal

from benchmarks.repair.cases import Bug, SweBenchBug
from benchmarks.repair.project import Project
from benchmarks.repair.swe_bench import ListedTests
from fixwright.domain.record import Record
from fixwright.domain.text import counted
from fixwright.domain.tree import Patch, Tree, patched
from fixwright.gate.comparison import aligned
from fixwright.gate.split import split
from fixwright.languages.environment import open_environment
from fixwright.languages.python.unittest_runner import Unittest
from fixwright.languages.registry import runner_for
from fixwright.languages.suite import SuiteRun


class Judgement(Record):
    verdict: Literal["repaired", "not_repaired", "no_patch", "unjudgeable"]
    reason: str
    hidden_tests: list[str] = []
    failures: dict[str, str] = {}
    """What went wrong with each test that counts against the patch."""
    left_out: dict[str, str] = {}
    """The tests that SWE-bench lists and that cannot count here, and why."""


class Judge(ABC):
    """Making one installs the base's dependencies. Nothing of the fix runs until `judge`."""

    def __init__(self, project: Project, cache: Path) -> None:
        self._project = project
        self._runner = runner_for(project.base, project.profile)
        self._environment = open_environment(
            project.base, project.profile, cache=cache, committed=project.committed
        )

    @abstractmethod
    def judge(self, published: Tree | None) -> Judgement: ...

    def source_of(self, tree: Tree) -> Tree:
        """`tree` with the base's tests, since its own could clash with the hidden ones by name."""
        return split(self._project.base, tree, self._runner).guard

    def _run_files(self, tree: Tree, files: Sequence[str]) -> SuiteRun:
        """With no files, the whole suite."""
        select = [f"./{path}" for path in files]  # so that no name can be read as an option
        return self._runner.run(
            self._environment, tree, select=select, only=files or None, plant=True
        )


def judge_for(bug: Bug, project: Project, cache: Path) -> Judge:
    if isinstance(bug, SweBenchBug):
        return SweBenchJudge(project, cache, bug.fail_to_pass, bug.pass_to_pass)
    return CommitJudge(project, cache)


class CommitJudge(Judge):
    """The hidden tests are those that fail on the base's source and pass on the real fix.

    A repair passes them all, and fails nothing in their files that the real fix passes.
    """

    def judge(self, published: Tree | None) -> Judgement:
        if doubt := _doubt(self._reference):
            return Judgement(verdict="unjudgeable", reason=f"With the real fix, {doubt}.")
        if not (hidden := self._hidden_tests):
            reason = "No test fails at the base and passes with the real fix."
            return Judgement(verdict="unjudgeable", reason=reason)
        if published is None:
            return Judgement(
                verdict="no_patch", reason="Nothing was published.", hidden_tests=hidden
            )

        run = self._run_hidden(published)
        unmet = [test for test in hidden if not run.passed(test)]
        broken = [test for test in self._reference.passing if run.failed(test)]
        if broken and not unmet:  # an unrelated test may be unsteady
            broken = list(filter(self._run_hidden(published).failed, broken))

        failures = {test: run.message(test) for test in unmet + broken}
        return _judgement(run, hidden, failures, left_out={})

    @cached_property
    def _hidden_files(self) -> Patch:
        project = self._project
        change = split(project.base, project.fixed, self._runner)
        # A module whose doctests changed is source too: laying it over a patch would mend it.
        changed = [path for path in change.test_files if path not in change.doctest_files]
        data = filter(self._runner.supports_tests, changed)
        return {path: project.fixed.get(path) for path in (*(project.test_files or changed), *data)}

    @cached_property
    def _reference(self) -> SuiteRun:
        return self._run(self._project.fixed)

    @cached_property
    def _hidden_tests(self) -> list[str]:
        if not self._hidden_files:
            return []
        red = self._run_hidden(self._project.base)
        return [
            test
            for test in self._reference.passing
            if red.failed(test) or (red.cut_short and test not in red.results)
        ]

    def _run_hidden(self, tree: Tree) -> SuiteRun:
        run = self._run(patched(self.source_of(tree), self._hidden_files))
        return aligned(run, self._reference)

    def _run(self, tree: Tree) -> SuiteRun:
        """The hidden test files, or the whole suite if the fix changed only their data."""
        present = (path for path, entry in self._hidden_files.items() if entry)
        return self._run_files(tree, list(filter(self._runner.holds_tests, present)))


class SweBenchJudge(Judge):
    """A repair passes every listed test that the real fix passes here.

    The real fix is run only to tell whether a test that the patch does not pass should count.
    """

    def __init__(
        self, project: Project, cache: Path, fail_to_pass: list[str], pass_to_pass: list[str]
    ) -> None:
        super().__init__(project, cache)
        self._fail_to_pass = list(dict.fromkeys(fail_to_pass))
        test_files = list(filter(self._runner.holds_tests, project.fixed))
        names = fail_to_pass + pass_to_pass
        self._listed = ListedTests(names, project.fixed, test_files, project.test_files)

    def judge(self, published: Tree | None) -> Judgement:
        if published is None:
            return Judgement(verdict="no_patch", reason="Nothing was published.")
        if not (self._fail_to_pass and self._listed.files):
            return Judgement(verdict="unjudgeable", reason="No FAIL_TO_PASS test can be found.")

        run = self._run_hidden(published)
        if self._passes_all(run):
            return _judgement(run, self._fail_to_pass, failures={}, left_out={})
        reference = self._reference
        if doubt := _doubt(reference):
            return Judgement(verdict="unjudgeable", reason=f"With the real fix, {doubt}.")

        failures, left_out = {}, {}
        for name, tests in self._listed.among(reference.results).items():
            required = [test for test in tests if self._passed(reference, test)]
            if not tests:
                left_out[name] = "it was not found"
            elif not required:
                left_out[name] = f"with the real fix: {reference.message(tests[0])}"
            elif unmet := [test for test in required if not self._passed(run, test)]:
                failures[name] = run.message(unmet[0])

        if hidden := [name for name in self._fail_to_pass if name not in left_out]:
            return _judgement(run, hidden, failures, left_out)
        reason = "No FAIL_TO_PASS test passes here with the real fix."
        return Judgement(verdict="unjudgeable", reason=reason, left_out=left_out)

    @cached_property
    def _reference(self) -> SuiteRun:
        return self._run_files(self._project.fixed, self._listed.files)

    def _run_hidden(self, tree: Tree) -> SuiteRun:
        fixed = self._project.fixed
        hidden_files = {path: fixed.get(path) for path in self._project.test_files}
        tested = patched(self.source_of(tree), hidden_files)
        return self._reference if tested == fixed else self._run_files(tested, self._listed.files)

    def _passes_all(self, run: SuiteRun) -> bool:
        """A name may stand for tests in several files, so every file must have loaded."""
        if _doubt(run) or any("::" not in test for test in run.results):
            return False
        found = self._listed.among(run.results).values()
        return all(found) and all(self._passed(run, test) for tests in found for test in tests)

    def _passed(self, run: SuiteRun, test: str) -> bool:
        """An expected failure counts. It is reported as a skip, and only its message differs."""
        if test not in run.results or run.results[test].status != "skipped":
            return run.passed(test)
        if isinstance(self._runner, Unittest):
            return run.message(test) == "expected to fail"
        return not run.message(test).startswith("Skipped")


def _judgement(
    run: SuiteRun, hidden: list[str], failures: dict[str, str], left_out: dict[str, str]
) -> Judgement:
    unmet = len(failures.keys() & set(hidden))
    reason = f"It passes {len(hidden) - unmet} of {counted(len(hidden), 'hidden test')}"
    if others := len(failures) - unmet:
        reason += f", and breaks {counted(others, 'other test')}"
    if left_out:
        reason += f", with {counted(len(left_out), 'listed test')} left out"
    if doubt := _doubt(run):
        reason += f"; {doubt}"
    return Judgement(
        verdict="not_repaired" if failures or doubt else "repaired",
        reason=f"{reason}.",
        hidden_tests=hidden,
        failures=failures,
        left_out=left_out,
    )


def _doubt(run: SuiteRun) -> str | None:
    """Why this run proves nothing, if it does not."""
    if run.missed_plant:
        return "a test that was planted to fail was not reported as failing"
    return run.cut_short and f"the tests did not finish: {run.cut_short.rstrip('.')}"
