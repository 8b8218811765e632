"""pytest: which files are its tests, which configure it, and how it is run."""

import json
import re
import secrets
import shlex
import sys
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Self

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree, holds, text_at
from fixwright.languages.commands import files_named
from fixwright.languages.protocol import (
    Change,
    Runner,
    RunnerMatch,
    RunRequest,
    Tampering,
)
from fixwright.languages.python.calls import PythonCallProbe
from fixwright.languages.python.changes import changed_functions
from fixwright.languages.python.crashes import PythonProbe
from fixwright.languages.python.doctests import PROMPT
from fixwright.languages.python.imports import module_names
from fixwright.languages.python.report import REPORT, read_report
from fixwright.languages.python.syntax import module_files
from fixwright.languages.python.tampering import tampering_in
from fixwright.languages.suite import SuiteRun, file_of
from fixwright.sandbox.environment import IMPORTABLE, TestEnvironment

DEFAULT_COMMAND = "python -m pytest"
REPORTER = "fixwright_reporter"

_SETTINGS = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
_HOOKS = re.compile(
    r"(^|/)(site|user)customize(\.|/)|\.(pth|pyc)$|\.(dist|egg)-info(/|$)|(^|/)pyvenv\.cfg$"
)
_OWN_MODULES = {"pytest", "_pytest", "pluggy", "iniconfig", "packaging", "pygments", "py", REPORTER}
_PYTHON_FILES = re.compile(r"^python_files\s*[=:]\s*(\[[^\]]*\]|.*(?:\n[ \t]+\S.*)*)", re.MULTILINE)
_PLUGINS = re.compile(r"^pytest_plugins\b[^=]*=\s*([\[(][^\])]*|.*)", re.MULTILINE)
_IMPORTS_PYTEST = re.compile(r"^\s*(import|from) _?pytest\b", re.MULTILINE)
_UNITTEST_FILES = ("test*.py", "*_tests.py")
_DOCTEST_GLOB = re.compile(r"""--doctest-glob[=\s"',\\]+([\w*?./-]+)""")
_PLUGIN_OPTION = re.compile(r"""(?<![\w-])-p["',\s]*([\w.]+)""")


class Pytest(Runner):
    _title = "pytest"

    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        self._busy_s: float | None = None
        self._probed: Mapping[str, Sequence[int]] | None = None
        self._command = profile.tests.command or DEFAULT_COMMAND
        self._settings = "\n".join(base[name].text or "" for name in _SETTINGS if name in base)

        declared = _PYTHON_FILES.search(self._settings)
        patterns = re.findall(r"[^\s\"',\[\]]+", declared[1]) if declared else []
        # A project that collects every module, for its doctests, still has source.
        self._patterns = ["test_*.py", "*_test.py", *(set(patterns) - {"*.py", "*"})]
        self._options = []
        if not declared and not any(map(self.holds_tests, base)):  # written for another runner
            self._patterns += _UNITTEST_FILES
            self._options = ["-o", f"python_files={' '.join(self._patterns)}"]
        self._plugins = {path for name in self._plugin_names() for path in module_files(name)}

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        return RunnerMatch.FILES if any(path.endswith(".py") for path in base) else RunnerMatch.NONE

    def holds_tests(self, path: str) -> bool:
        name = PurePosixPath(path).name
        return name.endswith(".py") and any(
            fnmatchcase(name, each) or fnmatchcase(path, each) for each in self._patterns
        )

    def suite_files(self, tree: Tree) -> list[str]:
        options = f"{self._settings} {self._command}"
        patterns = _DOCTEST_GLOB.findall(options) + ["*.py"] * ("--doctest-modules" in options)

        def has_doctests(path: str) -> bool:
            return any(map(PurePosixPath(path).match, patterns)) and PROMPT in text_at(tree, path)

        return [path for path in tree if self.holds_tests(path) or has_doctests(path)]

    def supports_tests(self, path: str) -> bool:
        *folders, name = path.split("/")
        is_inside = bool({"test", "tests", "__snapshots__"} & set(folders)) or folders[:1] == [
            "testing"
        ]
        return (
            (is_inside or name in ("tests.py", "conftest.py"))
            and not self.holds_tests(path)
            and not self._is_shipped(folders)
        )

    def _is_shipped(self, folders: list[str]) -> bool:
        """A package's `test` subpackage that holds no tests offers tools to the package's users."""
        if "test" not in folders[1:] or "tests" in folders:
            return False
        package = "/".join(folders[: folders.index("test")])
        inside = [path for path in self._base if path.startswith(f"{package}/test/")]
        is_package = (
            f"{package}/__init__.py" in self._base and f"{package}/test/__init__.py" in inside
        )
        return is_package and not any(map(self.holds_tests, inside))

    def protected_role(self, path: str) -> str | None:
        lowered = path.lower()  # some file systems ignore case
        name = PurePosixPath(lowered).name
        if name in _SETTINGS or name == "conftest.py":
            return "the test runner's configuration"
        if path in self._plugins:
            return "a plugin of the test runner"
        if path in files_named(self._command) and not self.holds_tests(path):
            return "part of the test command"
        if _HOOKS.search(lowered):
            return "a file that Python loads at start-up or in place of source"
        if shadowed := self._shadowed(path):
            return f"a module that would be imported in place of {shadowed}"
        return None

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        if not path.endswith(".py"):
            return ()
        return tampering_in(old, new, extends_pytest=self._extends_pytest(path))

    def with_cpu_limit(self, busy_s: float | None) -> Self:
        other = copy(self)
        other._busy_s = busy_s
        return other

    def with_coverage_of(self, change: Change) -> Self:
        other = copy(self)
        other._probed = changed_functions(change)
        return other

    def probe_for(self, path: str) -> PythonProbe | None:
        return PythonProbe() if path.endswith(".py") else None

    def call_probe_for(self, path: str) -> PythonCallProbe | None:
        return PythonCallProbe() if path.endswith(".py") else None

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        # The owner's selection may name a file that only the candidate has.
        suite = [place for place in self._profile.tests.select if holds(tree, file_of(place))]
        if self._profile.tests.select and not (request.select or suite):
            return SuiteRun({})

        orders = {
            "only": None if request.only is None else list(request.only),
            "doctests": [
                path
                for path in sorted(set(map(file_of, request.only or ())))
                if not self.holds_tests(path) and PROMPT in text_at(tree, path)
            ],
        }
        options = ["-p", f"{REPORTER}.for_pytest", "--rootdir=.", "--color=no", "--tb=short"]
        command = [*shlex.split(self._command), *options, *self._options]
        return self._report(
            environment, tree, request, orders, [*command, *(request.select or suite)]
        )

    def _report(
        self,
        environment: TestEnvironment,
        tree: Tree,
        request: RunRequest,
        orders: Mapping[str, object],
        command: Sequence[str],
    ) -> SuiteRun:
        """Run the command with the reporters, which read `orders`."""
        planted = f"test_{secrets.token_hex(8)}" if request.plant else None
        modules = {name: path for path in request.watch for name in module_names(tree, path)}
        common = {
            "plant": planted,
            "modules": list(modules),
            "test_s": self._profile.limits.test_s,
            "busy_s": self._busy_s,
            "probed": self._probed,
        }
        put = {**_reporters(), "orders.json": json.dumps({**orders, **common}).encode()}
        run = environment.run(tree, command, put=put, get=[REPORT])
        return read_report(run, planted, modules, self._title)

    def _extends_pytest(self, path: str) -> bool:
        """A plugin, or a module of testing tools that the project already ships."""
        is_plugin = "pytest11" in self._settings + text_at(self._base, "setup.py")
        return is_plugin or _IMPORTS_PYTEST.search(text_at(self._base, path)) is not None

    def _plugin_names(self) -> Iterator[str]:
        yield from _PLUGIN_OPTION.findall(f"{self._settings}\n{self._command}")
        for path, entry in self._base.items():
            if path.endswith("conftest.py"):
                for listed in _PLUGINS.findall(entry.text or ""):
                    yield from re.findall(r"""["']([\w.]+)["']""", listed)

    def _shadowed(self, path: str) -> str | None:
        """The runner's or Python's module that a new file would hide, from the import path."""
        roots = ["", "src", *self._profile.tests.env.get("PYTHONPATH", "").split(":")]
        if self._profile.replay:  # a script's own folder comes first on its import path
            scripts = files_named(self._profile.replay.driver) & self._base.keys()
            folders = (script.rpartition("/")[0] for script in scripts)
            roots += [each for each in folders if f"{each}/__init__.py" not in self._base]

        for root in map(PurePosixPath, roots):
            if root in PurePosixPath(path).parents:
                top, *rest = PurePosixPath(path).relative_to(root).parts
                name, _, suffix = top.partition(".")
                is_module = path.endswith((".py", ".so")) or not (rest or suffix)  # or a link
                is_taken = name in _OWN_MODULES or name in sys.stdlib_module_names
                if is_module and is_taken and not self._in_base(str(root / top)):
                    return name
        return None

    def _in_base(self, path: str) -> bool:
        return path in self._base or any(each.startswith(path + "/") for each in self._base)


@cache
def _reporters() -> dict[str, bytes]:
    sources = (
        each for each in files(__package__).joinpath("reporters").iterdir() if each.is_file()
    )
    return {f"{IMPORTABLE}/{REPORTER}/{each.name}": each.read_bytes() for each in sources}
