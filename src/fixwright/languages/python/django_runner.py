"""`manage.py test`. Its files are Python's as under pytest, and only the run differs."""

import posixpath
import re
import shlex
from collections.abc import Sequence

from fixwright.domain.profile import Profile
from fixwright.domain.profile.tests import Tests
from fixwright.domain.tree import Tree, text_at
from fixwright.languages.protocol import RunnerMatch, Tampering
from fixwright.languages.python.django_project import STARTS_TESTS, runs_own_tests, settings_module
from fixwright.languages.python.pytest_runner import REPORTER
from fixwright.languages.python.syntax import module_files
from fixwright.languages.python.unittest_runner import Unittest
from fixwright.languages.suite import file_of

DEFAULT_COMMAND = "python manage.py test"

_TEST_RUNNER = re.compile(r"""^TEST_RUNNER\s*=\s*["']([\w.]+)\.\w+["']""", re.MULTILINE)
_ASKS_IF_TESTING = re.compile(
    r"""^[^#\n]*?(["']test["'] +(not +)?in +(sys\.)?argv|argv\[1(:2)?\] *[=!]= *\[?["']test["'])""",
    re.MULTILINE,
)


class Django(Unittest):
    _title = "manage.py test"

    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        self._command = profile.tests.command or DEFAULT_COMMAND
        self._folder = ""
        self._patterns = [self._option("--pattern", "-p") or "test*.py"]
        self._own_runner = self._option("--testrunner")

        chosen = self._option("--settings") or profile.tests.env.get("DJANGO_SETTINGS_MODULE")
        self._django_settings = module_files(chosen or settings_module(base) or "settings")
        folders = (posixpath.dirname(path) for path in self._django_settings)
        self._settings_packages = {each for each in folders if each.endswith("settings")}
        settings = (text_at(base, path) for path in base if "settings" in path)
        runners = [name for text in settings for name in _TEST_RUNNER.findall(text)]
        if self._own_runner:
            runners.append(self._own_runner.rpartition(".")[0])
        modules = ("django", *runners)
        self._plugins = {path for name in modules for path in module_files(name)}

    @classmethod
    def is_started_by(cls, tests: Tests, base: Tree) -> bool:
        return bool(STARTS_TESTS.search(tests.command or ""))

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        return RunnerMatch.DECLARED if runs_own_tests(base) else RunnerMatch.NONE

    def protected_role(self, path: str) -> str | None:
        if path in self._django_settings or posixpath.dirname(path) in self._settings_packages:
            return "Django's settings, which choose the test runner"
        return super().protected_role(path)

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        found = [*super().tampering(path, old, new)]
        asks = _ASKS_IF_TESTING.search(new) if path.endswith(".py") else None
        if asks and not _ASKS_IF_TESTING.search(old):
            found.append(Tampering("detects_runner", new.count("\n", 0, asks.end()) + 1, asks[1]))
        return found

    def _invocation(
        self, tree: Tree, places: Sequence[str], only: Sequence[str] | None
    ) -> tuple[list[str], dict[str, object]]:
        command = [*shlex.split(self._command), "--testrunner", f"{REPORTER}.for_django.Reporter"]
        return command, {"labels": _labels(tree, places), "runner": self._own_runner}


def _labels(tree: Tree, places: Sequence[str]) -> list[str]:
    """Django takes folders and no files. The reporter then keeps what was really asked for."""
    folders = {posixpath.dirname(path) if path in tree else path for path in map(file_of, places)}
    return ["."] if {"", "."} & folders else [f"./{folder}" for folder in sorted(folders)]
