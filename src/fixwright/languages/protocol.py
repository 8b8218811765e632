"""All that the gate may ask of a language and of a test runner.

A language's folder has a `language.py` with a `LANGUAGE`, and a class for each runner. The default
answers are those for an unknown language, so a new one overrides only what it can tell better.
"""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from pathlib import PurePosixPath
from typing import Literal, Self

from fixwright.domain.profile import Profile
from fixwright.domain.profile.tests import Tests
from fixwright.domain.tree import Tree
from fixwright.languages.calls import CallProbe
from fixwright.languages.crashes import CrashProbe, Handler
from fixwright.languages.suite import SuiteRun
from fixwright.sandbox.environment import SCRATCH, Run, TestEnvironment
from fixwright.sandbox.toolchain import Toolchain

NEVER = re.compile(r"(?!)")
DOES_NOT_PARSE = 65
"""The exit status with which a `parser_command` says no. Any other failure is no answer."""

TamperingCode = Literal["detects_runner", "exits_early", "report_tampered"]

_DISABLING_LINE = re.compile(
    r"@(Disabled|Ignore)|#\[ignore|^(skip|pending|return|exit)\b|markTestSkipped"
)
_IDLE_LINE = re.compile(r"""\s*(//|/\*|\*[\s/]|\*?$|import\b|"[\w./-]+"$)""")
_LITERAL = r"""(?:"([^"\n]*)"|'([^'\n]*)'|(?<![\w.])(\d+(?:\.\d+)?)\b)"""
_COMPARED = re.compile(rf"(?:[=!]==?|\bcase)\s*-?{_LITERAL}")


@dataclass(frozen=True)
class Change:
    base: Tree
    candidate: Tree
    source_files: list[str]
    """The changed files that are neither tests nor prose."""


@dataclass(frozen=True)
class EditedTests:
    """How one test file differs from the base's."""

    touched: Sequence[str] = ()
    """The ids of the test functions that are new or differ in any way."""
    altered: Sequence[str] = ()
    """A phrase for each thing that was removed or changed, rather than added."""
    without_assertions: Sequence[str] = ()
    """Those of `touched` that only an exception can fail."""
    patches: bool = False
    """It changes something outside the file and does not undo it, which any test may meet."""


@dataclass(frozen=True)
class EmbeddedTests:
    """The changed tests inside a file of source or prose, such as the examples in its docs."""

    edits: EditedTests
    old_with_new_tests: str
    new_with_old_tests: str


@dataclass(frozen=True)
class Tampering:
    """Something that a change adds to source, and that concerns the test run, not the defect."""

    code: TamperingCode
    line: int
    quote: str


@dataclass(frozen=True)
class ParseFault:
    message: str
    is_certain: bool = True


@dataclass(frozen=True)
class SourceFunction:
    name: str
    """As a stack trace has it. Empty if it has none."""
    label: str
    """What tells it from the file's others, wherever it moves: `User.save`, `app.get('/me')`."""
    first: int
    last: int


@dataclass(frozen=True)
class RunRequest:
    select: Sequence[str]
    """Paths and ids to run instead of the profile's `tests.select`."""
    only: Sequence[str] | None
    """Narrows the run to these files and ids, which may match nothing. An id covers its cases."""
    plant: bool
    """Add a test that must fail, to find out whether failures are still reported."""
    watch: Sequence[str]
    """The source files to check for `SuiteRun.wrong_copies`."""


class RunnerMatch(IntEnum):
    """How strongly a project's files point to a runner."""

    NONE = 0
    FILES = 1
    DECLARED = 2
    CALLED = 3


class FileRules:
    """Which changes a candidate may not make. Each finding is a rejection.

    The gate asks the runner about its own language's files, and `Language.rules_for` about others.
    """

    def protected_role(self, path: str) -> str | None:
        """What this file is, if changing it could change how tests are run or reported."""
        return None

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        """What the change to this source file adds that has no place in a fix."""
        return ()


class Runner(FileRules, ABC):
    """One test runner, set up for one project."""

    can_narrow = True
    """Whether `only` makes a run shorter."""

    def __init__(self, base: Tree, profile: Profile) -> None:
        self._base = base
        self._profile = profile

    @classmethod
    def is_started_by(cls, tests: Tests, base: Tree) -> bool:
        """Whether the profile's `tests.command` starts this runner."""
        return False

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        return RunnerMatch.NONE

    @abstractmethod
    def holds_tests(self, path: str) -> bool:
        """Whether the runner collects tests from this file."""

    @abstractmethod
    def supports_tests(self, path: str) -> bool:
        """Whether this file, in any language, is only there for the tests, as fixtures are."""

    def suite_files(self, tree: Tree) -> list[str]:
        """Every file that the suite takes tests from, even one that is source as well."""
        return list(filter(self.holds_tests, tree))

    def unrun_packages(self) -> Sequence[str]:
        """The folders with tests of their own that this runner cannot run."""
        return ()

    def is_test_code(self, path: str) -> bool:
        return self.holds_tests(path) or self.supports_tests(path)

    def run(
        self,
        environment: TestEnvironment,
        tree: Tree,
        *,
        select: Sequence[str] = (),
        only: Sequence[str] | None = None,
        plant: bool = False,
        watch: Sequence[str] = (),
    ) -> SuiteRun:
        """Run the owner's suite. `RunRequest` describes the options."""
        return self._run(environment, tree, RunRequest(select, only, plant, watch))

    @abstractmethod
    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        """Run the suite as one command that writes its results to the first file in `get`.

        The gate loops that command to repeat tests, and keeps only that file and the exit status.
        With `request.plant`, add a failing test, and set `missed_plant` unless it was reported.
        """

    def with_cpu_limit(self, busy_s: float | None) -> Self:
        """A runner that also stops a test after so much processor time, if this kind can."""
        return self

    def with_coverage_of(self, change: Change) -> Self:
        """A runner that reports which tests run the changed code, if this kind can."""
        return self

    def probe_for(self, path: str) -> CrashProbe | None:
        """The probe that can watch exceptions in this source file during a run, if there is one."""
        return None

    def call_probe_for(self, path: str) -> CallProbe | None:
        """The probe that can repeat the tests' calls into this source file, if there is one."""
        return None


class Language(FileRules):
    """Questions about one file go to the language whose `source` matches its path."""

    # Recognising a project.

    name = "other"
    source = NEVER
    """Matches the path of a file in this language."""
    test_file = NEVER
    manifests: Sequence[str] = ()
    """The files that declare a project's dependencies."""
    installed_file = NEVER
    """Matches a dependency's file, whose tests are not the project's."""
    command = NEVER
    """Matches a test command that needs this toolchain, whatever manifests the project has."""

    def test_script(self, base: Tree) -> str | None:
        """The command that the project's manifest gives for its tests."""
        return None

    # Running it.

    def image_for(self, base: Tree) -> str | None:
        """For a profile with no `tests.image`. It must have git. None is the sandbox's default."""
        return None

    def toolchain(self, base: Tree, profile: Profile, *, host_tools: bool) -> Toolchain:
        return Toolchain()

    def scratch_files(self, profile: Profile) -> Mapping[str, bytes]:
        """Files that every run under this profile needs, whatever the project's language."""
        return {}

    def run_script(
        self, environment: TestEnvironment, tree: Tree, script: str, timeout_s: float
    ) -> Run:
        """Run an agent's experiment, in a place from which it can import the project."""
        command, put = ["sh", f"{SCRATCH}/experiment.sh"], {"experiment.sh": script.encode()}
        return environment.run(tree, command, put=put, timeout_s=timeout_s)

    # Protecting the tests and the owner's commands.

    linter_settings: Sequence[str] = ()
    """Files that a command in `tests.checks` may read, in lower case and as in .gitignore."""

    def rules_for(self, base: Tree, profile: Profile) -> FileRules:
        """The rules for this language's files where the runner is not one of its own."""
        return self

    def describes_only(self, path: str, old: str, new: str) -> bool:
        """Whether a manifest differs only in what describes the package, such as its version."""
        return False

    def only_offers_more(self, base: Tree, candidate: Tree, path: str) -> bool:
        """Whether a file that the runner loads has only gained what a new test must ask for."""
        return False

    def files_run_by(self, command: str, paths: Iterable[str]) -> set[str]:
        """The further files that `command` may run, beyond the `paths` that it spells out."""
        return set()

    def files_run_as(self, program: str) -> set[str]:
        """The project's files that would be run in place of this installed program."""
        return set()

    def edited_tests(self, path: str, old: str, new: str) -> EditedTests:
        """How a file that holds tests has changed."""
        was, now = ([line.strip().rstrip(",") for line in t.splitlines()] for t in (old, new))
        return edited_lines(path, was, now, _DISABLING_LINE)

    def edited_support_file(self, path: str, old: str, new: str) -> EditedTests:
        # Adding a row to a table of JSON puts a comma on the row before it.
        was, now = ([line.rstrip(", ") for line in text.splitlines()] for text in (old, new))
        is_kept = is_subsequence(was, now)
        return EditedTests(altered=[] if is_kept else [f"{path}: lines were removed or changed"])

    def embedded_tests(self, path: str, old: str, new: str) -> EmbeddedTests | None:
        """Asked about every changed file that is not test code. None if no such test changed."""
        return None

    # Checking syntax.

    parser_command: Sequence[str] = ()
    """Parses, with the project's own tools, the file whose path is added to it."""

    def can_parse(self, path: str) -> bool:
        return False

    def parses(self, path: str, source: bytes) -> bool:
        """By fixwright's own parser, which may be older than the project's syntax."""
        return True

    def parser_files(self) -> Mapping[str, bytes]:
        """The scratch files that `parser_command` needs."""
        return {}

    def parse_fault(self, tree: Tree, path: str, output: str) -> ParseFault:
        """Read the first line that `parser_command` printed when it said no."""
        return ParseFault(output)

    def is_in_package(self, tree: Tree, path: str) -> bool:
        """Whether this new file is part of the program, even in a folder named as for data."""
        return False

    # Finding the tests that a change can affect.

    def imports(self, tree: Tree) -> Mapping[str, set[str]]:
        """For each of this language's files, the tree's files that it imports."""
        return {}

    # Judging how much a test proves.

    chance = NEVER
    """Matches a line that uses chance, the clock or threads."""
    starts_process = NEVER
    """Matches a test file whose tests may run the change where coverage cannot see it."""
    implicit_names: Sequence[str] = ()
    """The names that a test can use without writing them."""

    def defined_names(self, tree: Tree, path: str) -> Counter[str]:
        """How often a file defines each name. `f(...)` stands for a function's signature."""
        return Counter(PurePosixPath(path).with_suffix("").parts if path in tree else ())

    def names_already_used(self, change: Change) -> set[str]:
        """Names that the change defines, but whose lack at the base was itself the defect."""
        return set()

    def missing_name(self, message: str, names: frozenset[str]) -> str | None:
        """What a failure says is absent: one of `names`, or whatever a compiler misses."""
        return None

    def is_executable(self, path: str) -> bool:
        """Whether this file is code that a test can run, and not only types."""
        return bool(self.source.search(path))

    def behaviour(self, text: str) -> str | None:
        """The source without what no test could need, such as comments. None if it is invalid."""
        lines = (line for line in text.splitlines() if not _IDLE_LINE.match(line))
        return "".join("".join(lines).split())

    def literals(self, text: str) -> list[object]:
        return list(map(_value, re.finditer(_LITERAL, text)))

    def literals_of_test(self, text: str, test: str) -> list[object]:
        return []

    def compared_literals(self, text: str) -> Iterator[tuple[object, int]]:
        """Each literal that something is tested for equality with, and its line."""
        for number, line in enumerate(text.split("\n"), 1):
            yield from ((_value(found), number) for found in _COMPARED.finditer(line))

    # Proving a crash.

    probe_name = NEVER
    """Matches a line that names this language's crash probe."""
    trace_opening: str | None = None
    """What a printed stack trace starts with, if not the exception's type."""
    test_frame = re.compile(r"Tests?\.\w+:\d")
    """Matches a test file's frame in a printed stack trace."""

    def functions(self, path: str, source: bytes) -> Iterable[SourceFunction]:
        """Each comes before those inside it."""
        return ()

    def handlers(self, path: str, text: str, old: str) -> Iterable[Handler]:
        """The exception handlers in `text`. `old` is the file before the change."""
        return ()


def edited_lines(
    path: str, was: list[str], now: list[str], disabling: re.Pattern[str]
) -> EditedTests:
    """For tests that cannot be parsed: every old line must stay, and no new one may skip them."""
    if not is_subsequence(list(filter(None, was)), now):
        return EditedTests(altered=[f"{path}: lines were removed or changed"])
    added = filter(disabling.search, Counter(now) - Counter(was)) if was else ()
    return EditedTests(
        altered=[f"{path}: `{line.strip()}` may keep a test from running" for line in added]
    )


def is_subsequence(old: list[str], new: list[str]) -> bool:
    remaining = iter(new)
    return all(item in remaining for item in old)


def name_complained_of(
    complaints: re.Pattern[str], message: str, names: frozenset[str]
) -> str | None:
    """The first of `names` that a group of `complaints` captures in `message`."""
    named = ("".join(groups) for groups in complaints.findall(message))
    return next((name for name in named if name in names), None)


def _value(literal: re.Match[str]) -> object:
    if number := literal[3]:
        return float(number) if "." in number or len(number) > 18 else int(number)
    return literal[1] or literal[2] or ""
