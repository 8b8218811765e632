"""Runs `go test`, and reads the events of its `-json` output package by package.

A panic or a time-out ends a package's whole test binary. The test at fault is then recorded as
failing, and the package is started again without the tests that already have a result.
"""

import posixpath
import re
import secrets
import shlex
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel, Field

from fixwright.domain.gate import CheckResult, Status
from fixwright.domain.profile import Limits, Profile
from fixwright.domain.profile.tests import Tests
from fixwright.domain.tree import Entry, Tree, text_at
from fixwright.languages.commands import files_named
from fixwright.languages.go.language import (
    CONSTRAINT,
    DOES_NOT_COMPILE,
    LANGUAGE,
    tests_in,
)
from fixwright.languages.go.toolchain import is_built, module_path, package_name
from fixwright.languages.protocol import Runner, RunnerMatch, RunRequest, Tampering
from fixwright.languages.suite import (
    REPORT,
    SuiteRun,
    ending,
    events_in,
    failures,
    files_within,
    function_of,
    result_of,
)
from fixwright.sandbox.environment import Run, TestEnvironment

_FOR_TESTS = re.compile(r"(^|/)(testdata|tests?|fixtures|test(util|helper)s?)/|\.golden$")

_TO_REPORT = ("/bin/sh", "-c", f'exec "$@" >"$FIXWRIGHT_SCRATCH/{REPORT}"', "go")
_PLANT = """package {package}

import {name}_testing "testing"

func {name}(t *{name}_testing.T) {{ t.Fail() }}
"""

_STATUSES: dict[str, Status] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_FRAMING = ("=== ", "--- ")
_NOT_BUILT = ("[build failed]", "[setup failed]")


class GoTest(Runner):
    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        words = shlex.split(profile.tests.command or "go test")
        start = words.index("test") if "test" in words else len(words)
        packages = [w for w in words[start:] if w == "." or w.startswith("./")]
        self._command = words[:start] + [word for word in words[start:] if word not in packages]
        self._suite = profile.tests.select or packages or ["."]
        self._other_modules = tuple(p.removesuffix("go.mod") for p in base if p.endswith("/go.mod"))

    @classmethod
    def is_started_by(cls, tests: Tests, base: Tree) -> bool:
        return bool(re.search(r"\bgo test\b", tests.command or ""))

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        return RunnerMatch.FILES if any(map(is_built, base)) else RunnerMatch.NONE

    def holds_tests(self, path: str) -> bool:
        return path.endswith("_test.go") and is_built(path)

    def supports_tests(self, path: str) -> bool:
        return bool(_FOR_TESTS.search(path)) and not self.holds_tests(path)

    def protected_role(self, path: str) -> str | None:
        if path in files_named(shlex.join(self._command)):
            return "part of the test command"
        return LANGUAGE.protected_role(path)

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        return LANGUAGE.tampering(path, old, new) if path.endswith(".go") else ()

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        every = [p for p in tree if self.holds_tests(p) and not p.startswith(self._other_modules)]
        chosen = files_within(sorted(every), request.select or self._suite)
        places = request.select or self._suite if request.only is None else request.only
        chosen = files_within(chosen, places)
        folders = set(map(posixpath.dirname, chosen))

        beside = [file for file in sorted(every) if posixpath.dirname(file) in folders]
        run = GoRun(environment, tree, self._command, beside, self._profile.limits)
        if request.plant:
            run.plant()
        return run.finish(_names(tree, chosen, places))


def _names(tree: Tree, files: Sequence[str], places: Sequence[str]) -> list[str] | None:
    """The test functions that `places` name; None for all those of their packages."""
    names = []
    for place in places:
        file, _, name = function_of(place.removeprefix("./")).partition("::")
        if file in files:
            found = [re.escape(name)] if name else tests_in(text_at(tree, file))
            if not found:  # it holds only what other files' tests use
                return None
            names += found
        elif files_within(files, [place]):
            return None
    return names


class _Event(BaseModel):
    action: str = Field(alias="Action")
    package: str = Field("", alias="Package")
    test: str = Field("", alias="Test")
    output: str = Field("", alias="Output")
    building: str = Field("", alias="ImportPath")
    failed_build: str = Field("", alias="FailedBuild")


@dataclass
class Package:
    """What one test binary did. Tests go by Go's own names, such as `TestSum/empty`."""

    statuses: dict[str, Status] = field(default_factory=dict)
    output: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    running: set[str] = field(default_factory=set)
    """Started, and neither paused nor ended."""
    ended: Status | None = None
    reached_end: bool = False
    """It printed its own last line, and so did not panic, time out or exit."""
    timed_out: bool = False
    not_built: str | None = None

    def output_of(self, test: str = "") -> str:
        return "".join(self.output[test])

    def record(self, event: _Event) -> None:
        test = event.test
        if event.action == "output":
            self.reached_end |= not test and event.output in ("PASS\n", "FAIL\n")
            self.timed_out |= event.output.startswith("panic: test timed out")
            if not event.output.lstrip().startswith(_FRAMING):
                self.output[test].append(event.output)
        elif not test:
            self.ended = _STATUSES.get(event.action, self.ended)
        elif event.action in ("run", "cont"):
            self.running.add(test)
        elif event.action == "pause":
            self.running.discard(test)
        elif event.action in _STATUSES:
            self.running.discard(test)
            if self.statuses.get(test) != "failed":
                self.statuses[test] = _STATUSES[event.action]


def read_packages(run: Run) -> dict[str, Package]:
    packages: dict[str, Package] = defaultdict(Package)
    build_output: dict[str, str] = defaultdict(str)
    for event in events_in(run.files.get(REPORT, b""), _Event):
        if event.action == "build-output":
            build_output[event.building] += event.output
        elif event.package:
            package = packages[event.package]
            package.record(event)
            if event.failed_build:
                package.not_built = _build_error(build_output[event.failed_build] or run.stderr)

    # Before Go 1.24, the compiler wrote to standard error and `go` wrote a line that is not JSON.
    for line in run.files.get(REPORT, b"").decode(errors="replace").splitlines():
        if line.startswith("FAIL\t") and line.endswith(_NOT_BUILT):
            packages[line.split()[1]].ended = "failed"
            packages[line.split()[1]].not_built = _build_error(run.stderr)
    for package in packages.values():
        if not package.not_built and package.output_of().strip().endswith(_NOT_BUILT):
            package.not_built = _build_error(run.stderr)
    return dict(packages)


def _build_error(output: str) -> str:
    lines = (line for line in output.splitlines() if not line.startswith(("#", "go: ")))
    return DOES_NOT_COMPILE + "\n".join(lines)


class GoRun:
    def __init__(
        self,
        environment: TestEnvironment,
        tree: Tree,
        command: Sequence[str],
        files: Sequence[str],
        limits: Limits,
    ) -> None:
        """`files` are the test files of every package that is to run."""
        self._environment = environment
        self._tree = dict(tree)
        self._command = command
        self._limits = limits
        self._module = module_path(tree)
        self._files: dict[str, list[str]] = defaultdict(list)
        for file in files:
            self._files[posixpath.dirname(file)].append(file)

        self._plant = f"Test_{secrets.token_hex(8)}"
        self._planted: set[str] = set()
        self._done: dict[str, set[str]] = defaultdict(set)
        self._results: dict[str, CheckResult] = {}
        self._log = ""
        self._seconds = 0.0
        self._missed_plant = False

    def plant(self) -> None:
        """Put a failing test in each package, since each is a process of its own."""
        for folder, files in self._files.items():
            texts = (text_at(self._tree, file) for file in files)
            names = (package_name(text) for text in texts if not CONSTRAINT.search(text))
            if package := next(filter(None, names), None):
                text = _PLANT.format(package=package, name=self._plant)
                path = posixpath.join(folder, f"z{self._plant.lower()}_test.go")
                self._tree[path] = Entry(text.encode())
                self._planted.add(folder)

    def finish(self, names: Iterable[str] | None) -> SuiteRun:
        """Run the tests with these names, or all."""
        chosen = [] if names is None else [f"-run={_any_of([*names, self._plant])}"]
        pending = [list(self._files)] if self._files else []
        cut_short = None
        while pending and not cut_short:
            folders = pending.pop()
            done = [f"-skip={_any_of(self._done[f])}" for f in folders if self._done[f]]
            packages, cut_short = self._attempt([*chosen, *done], folders)
            for folder, package in packages.items():
                must_restart = self._record(folder, package)
                if must_restart:
                    pending.append([folder])

        return SuiteRun(
            results=self._results,
            log=self._log + failures(self._results.values()),
            seconds=self._seconds,
            cut_short=cut_short,
            missed_plant=self._missed_plant,
        )

    def _attempt(
        self, options: Sequence[str], folders: Sequence[str]
    ) -> tuple[dict[str, Package], str | None]:
        fixed = ["-json", "-count=1", "-vet=off", "-failfast=false"]
        command = [*_TO_REPORT, *self._command, *fixed, f"-timeout={self._limits.test_s:f}s"]
        run = self._environment.run(
            self._tree,
            [*command, *options, *(f"./{folder}" for folder in folders)],
            get=[REPORT],
            timeout_s=max(self._limits.job_s - self._seconds, 0.001),
        )
        self._log += run.stderr
        self._seconds += run.seconds

        reported = read_packages(run)
        named = {folder: posixpath.join(self._module, folder).rstrip("/") for folder in folders}
        packages = {folder: reported[name] for folder, name in named.items() if name in reported}
        is_whole = len(packages) == len(folders) and all(p.ended for p in packages.values())
        return packages, None if is_whole and not run.stopped_by else ending("go test", run)

    def _record(self, folder: str, package: Package) -> bool:
        """Keep the package's results, and say whether it must be started again."""
        statuses = dict(package.statuses)
        has_progressed = any("/" not in test for test in statuses)
        if not (package.reached_end or (package.timed_out and has_progressed)):
            # Otherwise the time went to earlier tests, and these deserve a limit of their own.
            statuses |= dict.fromkeys(package.running, "failed")

        finished = {test for test in statuses if "/" not in test} - self._done[folder]
        self._done[folder] |= finished
        self._keep(folder, package, {t: s for t, s in statuses.items() if _top(t) in finished})
        self._missed_plant |= statuses.get(self._plant, "failed") != "failed"

        if package.ended == "failed" and not package.reached_end and finished:
            return True
        if package.ended == "failed" and not (
            package.reached_end and "failed" in statuses.values()
        ):
            self._fail_files(folder, package.not_built or package.output_of())
        elif package.ended:
            self._missed_plant |= folder in self._planted and self._plant not in self._done[folder]
        return False

    def _keep(self, folder: str, package: Package, statuses: dict[str, Status]) -> None:
        files = self._files[folder]
        file_by_test = {
            name: file for file in files for name in tests_in(text_at(self._tree, file))
        }
        for name, status in statuses.items():
            top, _, case = name.partition("/")
            if top != self._plant:
                test = f"{file_by_test.get(top, files[0])}::{top}" + (f"[{case}]" if case else "")
                within = (
                    each for each in list(package.output) if f"{each}/".startswith(f"{name}/")
                )
                output = "" if status == "passed" else "".join(map(package.output_of, within))
                if status == "failed":  # the package's last lines may be due to the planted test
                    output = output or package.output_of()
                self._results[test] = result_of(test, status, output)

    def _fail_files(self, folder: str, message: str) -> None:
        if "build constraints exclude all" not in message:
            for file in self._files[folder]:
                self._results[file] = result_of(file, "error", message)


def _any_of(names: Iterable[str]) -> str:
    return f"^({'|'.join(sorted(set(names)))})$"


def _top(test: str) -> str:
    return test.partition("/")[0]
