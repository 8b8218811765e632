"""What the JavaScript runners share: their test files, configuration, planted test and events."""

import posixpath
import re
import secrets
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import ClassVar, Literal

from pathspec import GitIgnoreSpec
from pydantic import BaseModel

from fixwright.domain.gate import CheckResult, Status
from fixwright.domain.profile import Profile
from fixwright.domain.profile.tests import Tests
from fixwright.domain.tree import Entry, Tree, text_at
from fixwright.languages.node.calls import NodeCallProbe
from fixwright.languages.node.crashes import NodeProbe
from fixwright.languages.node.language import LANGUAGE
from fixwright.languages.node.package_json import (
    SCRIPT,
    command_of,
    is_script,
    manifest_of,
    runner_call,
    section,
)
from fixwright.languages.node.tests import BETWEEN_TITLES, focused, tests_in
from fixwright.languages.protocol import Runner, RunnerMatch, RunRequest, Tampering
from fixwright.languages.suite import (
    SuiteRun,
    ending,
    failures,
    file_of,
    files_within,
    numbered,
    result_of,
)
from fixwright.sandbox.environment import Run

_NAMED_AS_TEST = re.compile(r"((^|[/._-])(test|spec)|(^|[/.])tests)\.\w+$|(^|/)test-[^/]+$")
_FOR_TESTS = re.compile(r"(^|/)(tests?|__(tests|fixtures|snapshots|mocks)__)/|^specs?/|\.snap$")
_AS_DEFAULT = ("ava", "tape")
_SETUP = re.compile(
    r"""(?:setupFiles\w*|global(?:Setup|Teardown)|testEnvironment|testRunner|resolver|--require
        |\b(?:require|import|file)(?=["']?\s*:))["']?\s*:?\s*(\[[^\]]*\]|(?:-\s+\S+\s*)+|\S+)""",
    re.VERBOSE,
)
_CHOICE = re.compile(r"\{([^{}]*)\}")
_PATH = re.compile(r"(?:<rootDir>/)?([\w./@-]+)")


class ScriptRunner(Runner):
    name: ClassVar[str]
    """Its name in the profile, which but for `node-` is that of its package and its program."""
    follow_tests: ClassVar[str | None] = None
    """A statement that makes a test file tell the crash probe which test is running."""

    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        self._command = command = command_of(base, profile, self.name)
        self._test_ms = max(1, round(profile.limits.test_s * 1000))

        # A script may name a folder that holds source too, so only files with tests in them count.
        patterns = [each.removeprefix("./").rstrip("/") for each in command.paths]
        self._named = {
            path
            for path in filter(is_script, base)
            if any(fnmatchcase(path, each) or path.startswith(f"{each}/") for each in patterns)
            and tests_in(path, text_at(base, path))
        }
        named = [*command.program, *command.options, *_SETUP.findall(command.settings)]
        self._setup = {posixpath.normpath(each) for each in _PATH.findall(" ".join(named))}

    @classmethod
    def is_started_by(cls, tests: Tests, base: Tree) -> bool:
        call = runner_call(base, tests.command)
        return call is not None and call.runner == cls.name

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        if (call := runner_call(base)) and call.runner == cls.name:
            return RunnerMatch.CALLED
        return cls._evidence_without_script(base)

    @classmethod
    def _evidence_without_script(cls, base: Tree) -> RunnerMatch:
        manifest = manifest_of(base)
        declared = section(manifest, "dependencies") | section(manifest, "devDependencies")
        return (
            RunnerMatch.DECLARED if cls.name.removeprefix("node-") in declared else RunnerMatch.NONE
        )

    def holds_tests(self, path: str) -> bool:
        is_usual = bool(_NAMED_AS_TEST.search(path) or _FOR_TESTS.search(path))
        return is_script(path) and (is_usual or path in self._named)

    def supports_tests(self, path: str) -> bool:
        return bool(_FOR_TESTS.search(path)) and not self.holds_tests(path)

    def protected_role(self, path: str) -> str | None:
        if role := LANGUAGE.protected_role(path):
            return role
        if path in self._setup or (is_script(path) and SCRIPT.sub("", path) in self._setup):
            return "a file that the test runner loads before the tests"
        return None

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        return LANGUAGE.tampering(path, old, new) if is_script(path) else ()

    def probe_for(self, path: str) -> NodeProbe | None:
        return NodeProbe(self.follow_tests) if is_script(path) else None

    def call_probe_for(self, path: str) -> NodeCallProbe | None:
        return NodeCallProbe() if is_script(path) and LANGUAGE.is_executable(path) else None

    def _named_by_script(self, files: list[str]) -> list[str]:
        patterns = (each for path in self._command.paths for each in _spelled_out(path))
        spec = GitIgnoreSpec.from_lines(f"/{each.removeprefix('./')}" for each in patterns)
        return files if "." in self._command.paths else list(filter(spec.match_file, files))

    def _narrowed(self, files: Iterable[str], request: RunRequest) -> list[str] | None:
        """Those of `files` that are selected. None if nothing narrows the run."""
        select = request.select or self._profile.tests.select
        if not select and request.only is None:
            return None
        selected = files_within(files, select or ["."])
        return selected if request.only is None else files_within(selected, request.only)

    def _suite_run(
        self, runs: Sequence[Run], results: Iterable[CheckResult], is_whole: bool
    ) -> SuiteRun:
        found = numbered(results)
        return SuiteRun(
            results=found,
            log="".join(run.stdout + run.stderr for run in runs) + failures(found.values()),
            seconds=sum(run.seconds for run in runs),
            cut_short=None if is_whole and not runs[-1].stopped_by else ending(self.name, runs[-1]),
        )


def _spelled_out(pattern: str) -> list[str]:
    """`*.{js,ts}` as `*.js` and `*.ts`."""
    choice = _CHOICE.search(pattern)
    if choice is None:
        return [pattern]
    before, after = pattern[: choice.start()], pattern[choice.end() :]
    return [each for one in choice[1].split(",") for each in _spelled_out(before + one + after)]


class Plant:
    """A failing test at the end of each test file, where the candidate's source is loaded too."""

    def __init__(self, wanted: bool) -> None:
        self.title = f"test_{secrets.token_hex(8)}" if wanted else None
        self._files: set[str] = set()

    def put_in(self, tree: Tree, files: Iterable[str], module: str | None) -> Tree:
        """`module` is where `test` comes from, unless it is a global."""
        planted = dict(tree)
        for path in files if self.title else ():
            text = text_at(tree, path)
            if tests_in(path, text) and not focused(path, text):
                added = self._statements(module, path, text).encode()
                planted[path] = Entry(tree[path].data + added, tree[path].mode)
                self._files.add(path)
        return planted

    def others(self, results: Iterable[CheckResult]) -> list[CheckResult]:
        return [each for each in results if not (self.title and self.title in each.id)]

    def was_missed(self, results: Sequence[CheckResult]) -> bool:
        """Whether it passed, or a file that holds it reported success and never mentioned it."""
        own = [each for each in results if self.title and self.title in each.id]
        caught = {file_of(each.id) for each in own}
        broken = {each.id for each in results if each.status == "error"}
        passing = {file_of(each.id) for each in results if each.status == "passed"}
        is_silent = bool(passing & self._files - caught - broken)
        return is_silent or any(each.status == "passed" for each in own)

    def _statements(self, module: str | None, path: str, text: str) -> str:
        is_module = module == "vitest" or path.endswith(".mjs") or re.search(r"(?m)^import\b", text)
        if module is None:
            before, test = "", '(typeof test === "function" ? test : it)'
        elif is_module:
            name = self.title if module in _AS_DEFAULT else f"{{ test as {self.title} }}"
            before, test = f'import {name} from "{module}"', f"{self.title}"
        else:
            before, test = "", f'require("{module}")' + ("" if module in _AS_DEFAULT else ".test")
        # Under a TAP runner, an exception may end the file's process.
        is_tap = module in (*_AS_DEFAULT, "tap")
        body = "t => { t.fail(); t.end && t.end() }" if is_tap else "() => { throw new Error() }"
        return f'\n;\n// @ts-ignore\n{before};{test}("{self.title}", {body});\n'


class Event(BaseModel):
    event: Literal["loading", "loaded", "unplanted", "started", "result", "hung", "finished"]
    file: str = ""
    titles: list[str] = []
    status: Status = "error"
    message: str = ""

    @property
    def test(self) -> str:
        return f"{self.file}::{BETWEEN_TITLES.join(self.titles)}" if self.titles else self.file

    @property
    def result(self) -> CheckResult:
        return result_of(self.test, self.status, self.message)
