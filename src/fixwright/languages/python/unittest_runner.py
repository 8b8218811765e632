"""`python -m unittest`, or a script such as `runtests.py` that ends in unittest's runner."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from fixwright.domain.profile import Profile
from fixwright.domain.profile.tests import Tests
from fixwright.domain.tree import Tree, holds, text_at
from fixwright.languages.protocol import RunnerMatch, RunRequest
from fixwright.languages.python.own_commands import (
    STARTS_UNITTEST,
    folder_of_script,
    own_command,
    uses_pytest,
)
from fixwright.languages.python.pytest_runner import REPORTER, Pytest
from fixwright.languages.suite import SuiteRun, file_of, files_within
from fixwright.sandbox.environment import TestEnvironment

DEFAULT_COMMAND = "python -m unittest discover"

_PYTHON = re.compile(r"(.*/)?python[\d.]*")
_TAKES_NAMES = re.compile(r"""sys\.argv|nargs=["']\*""")


class Unittest(Pytest):
    """Its files are Python's as under pytest, and only the run differs."""

    _title = "unittest"
    _folder = ""

    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        self._command = profile.tests.command or own_command(base) or DEFAULT_COMMAND
        self._folder = folder_of_script(shlex.split(self._command))
        by_place = next((word for word in shlex.split(self._command) if "*" in word), "test*.py")
        self._patterns = [self._option("--pattern", "-p") or by_place]

    @classmethod
    def is_started_by(cls, tests: Tests, base: Tree) -> bool:
        command = tests.command or ""
        words = shlex.split(command)
        starts_pytest = any("pytest" in text_at(base, posixpath.normpath(word)) for word in words)
        return bool(STARTS_UNITTEST.search(command)) and not starts_pytest

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        is_own = own_command(base) and not uses_pytest(base)
        return RunnerMatch.DECLARED if is_own else RunnerMatch.NONE

    def holds_tests(self, path: str) -> bool:
        return path.startswith(self._folder) and super().holds_tests(posixpath.basename(path))

    def supports_tests(self, path: str) -> bool:
        return path.startswith(self._folder) and super().supports_tests(path)

    def _option(self, *names: str) -> str | None:
        words = [part for word in shlex.split(self._command) for part in word.split("=", 1)]
        return next((value for name, value in pairwise(words) if name in names), None)

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        asked = request.select or self._profile.tests.select
        places = [_normal(place) for place in asked if holds(tree, file_of(place))]
        if asked and not places:
            return SuiteRun({})

        only = None if request.only is None else list(map(_normal, request.only))
        command, more = self._invocation(tree, places, only)
        files = [path for path in tree if self.holds_tests(path) or "__init__" in path]
        orders = {"select": places or None, "only": only, "files": files, **more}
        return self._report(environment, tree, request, orders, command)

    def _invocation(
        self, tree: Tree, places: Sequence[str], only: Sequence[str] | None
    ) -> tuple[list[str], dict[str, object]]:
        """The command, and more orders. The reporter keeps only what was asked for."""
        words = shlex.split(self._command)
        start = next((at for at, w in enumerate(words) if w == "-m" or w.endswith(".py")), 0)
        python = (
            words[:start]
            if any(map(_PYTHON.fullmatch, words[:start]))
            else [*words[:start], "python"]
        )
        command = ["env", "DJANGO_TEST_PROCESSES=1", *python, "-m", REPORTER, *words[start:]]

        # A script that is told the modules need not set up all the others.
        script = text_at(tree, posixpath.normpath(words[start]))
        if _TAKES_NAMES.search(script) and (wanted := only or places):
            files = files_within(filter(self.holds_tests, tree), wanted)
            modules = (path.removeprefix(self._folder).removesuffix(".py") for path in files)
            command += sorted(module.replace("/", ".") for module in modules)
        return command, {}


def _normal(place: str) -> str:
    file, mark, name = place.partition("::")
    return posixpath.normpath(file) + mark + name
