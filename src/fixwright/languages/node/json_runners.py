"""jest and vitest, which write the same report."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import resources
from typing import ClassVar

from pydantic import AliasPath, BaseModel, Field, ValidationError

from fixwright.domain.gate import CheckResult, Status
from fixwright.domain.tree import Tree
from fixwright.languages.node.package_json import declared_major
from fixwright.languages.node.runner import Plant, ScriptRunner
from fixwright.languages.node.tests import BETWEEN_TITLES
from fixwright.languages.protocol import RunRequest
from fixwright.languages.suite import REPORT, SuiteRun, numbered, path_in, result_of
from fixwright.sandbox.environment import SCRATCH, Run, TestEnvironment

_PROGRESS = "progress_reporter.cjs"
_WORST_FIRST = ("failed", "error", "passed", "skipped")
_STATUSES: dict[str, Status] = {"passed": "passed", "failed": "failed"}


class _JsonRunner(ScriptRunner):
    options: ClassVar[Sequence[str]]
    by_path: ClassVar[Sequence[str]] = ()
    """The options that make it take arguments as paths rather than as patterns."""
    module: ClassVar[str | None] = None

    def _settings(self, major: int | None) -> list[str]:
        """The options that depend on its version, which is None if the project does not say."""
        return ["--bail=0", f"--testTimeout={self._test_ms}"]

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        files = sorted(filter(self.holds_tests, tree))
        paths = self._command.paths
        if (narrowed := self._narrowed(files, request)) is not None:
            if not narrowed:
                return SuiteRun({})
            files = narrowed
            paths = [*self.by_path, *(f"./{file}" for file in files)]

        planted = Plant(request.plant)
        ours = ["--passWithNoTests", *self._settings(declared_major(self._base, self.name))]
        command = [*self._command.program, *self.options, *paths, *self._command.options, *ours]
        run = environment.run(
            planted.put_in(tree, files, self.module),
            [*command, f"--outputFile={SCRATCH}/{REPORT}"],
            put={_PROGRESS: resources.files(__package__).joinpath(_PROGRESS).read_bytes()},
            get=[REPORT],
        )
        results = _read_report(run, tree)
        suite = self._suite_run([run], planted.others(results or ()), results is not None)
        return replace(suite, missed_plant=planted.was_missed(results or ()))


class Jest(_JsonRunner):
    name = "jest"
    options = ("--json", "--ci", "--coverage=false", "--watchman=false", "--forceExit")
    by_path = ("--runTestsByPath",)
    follow_tests = "process.fixwrightProbe.follow(globalThis)"

    def _settings(self, major: int | None) -> list[str]:
        reporter = f"--reporters={SCRATCH}/{_PROGRESS}"  # jest's own would print the planted test
        if major is not None and major < 25:
            return ["--no-bail", "--verbose", reporter]  # verbose, or what tests print is lost
        return [*super()._settings(major), reporter]

    def protected_role(self, path: str) -> str | None:
        role = super().protected_role(path)
        if not role and re.match(r"(src/)?__mocks__/", path):
            return "a mock that jest may put in place of a package, in every test"
        return role


class Vitest(_JsonRunner):
    name = "vitest"
    options = ("run", "--reporter=json", "--coverage.enabled=false")
    module = "vitest"
    follow_tests = (
        'import * as __fixwright from "vitest";process.fixwrightProbe.follow(__fixwright)'
    )

    def _settings(self, major: int | None) -> list[str]:
        progress = [f"--reporter={SCRATCH}/{_PROGRESS}"] if (major or 0) >= 3 else []
        no_types = ["--typecheck.enabled=false"] if "typecheck" in self._command.settings else []
        return [*super()._settings(major), *progress, *no_types]


class _Test(BaseModel):
    within: list[object] = Field([], alias="ancestorTitles")
    title: object
    """Old versions of jest pass on whatever the test was given."""
    status: str
    messages: list[str] | None = Field(None, alias="failureMessages")
    only_checks_types: object = Field(None, validation_alias=AliasPath("meta", "typecheck"))
    """vitest reports such a test as passed without running it."""


class _File(BaseModel):
    name: str
    status: str
    message: str = ""
    tests: list[_Test] = Field(alias="assertionResults")


class _Report(BaseModel):
    files: list[_File] = Field(alias="testResults")


def _read_report(run: Run, tree: Tree) -> list[CheckResult] | None:
    try:
        report = _Report.model_validate_json(run.files.get(REPORT, b""))
    except ValidationError:
        return None

    # A file comes once for each project that runs it.
    worst: dict[str, CheckResult] = {}
    for file in report.files:
        if any(test.only_checks_types for test in file.tests):
            continue
        for test, result in numbered(_results(file, tree)).items():
            worst[test] = min(
                worst.get(test, result), result, key=lambda r: _WORST_FIRST.index(r.status)
            )
    return list(worst.values())


def _results(file: _File, tree: Tree) -> Iterator[CheckResult]:
    path = path_in(tree, file.name.partition("/project/")[2] or file.name) or file.name
    for test in file.tests:
        name = BETWEEN_TITLES.join(map(str, [*filter(None, test.within), test.title]))
        status = _STATUSES.get(test.status, "skipped")
        yield result_of(f"{path}::{name}", status, "\n".join(test.messages or ()))
    if file.status == "failed" and not any(test.status == "failed" for test in file.tests):
        yield result_of(path, "error", file.message)
