"""Chooses the packages that a Python project's tests and extra checks need, without running it.

Beyond what it declares, only well-known packages are added: a name in an import could be anyone's.
"""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import date

from packaging.utils import canonicalize_name

from fixwright.domain.record import Record
from fixwright.domain.tree import Tree, own_part
from fixwright.languages.commands import started_by
from fixwright.languages.hints import job_that_tests
from fixwright.languages.python.declarations import (
    FOR_TESTS,
    TOX_FILES,
    UNREADABLE,
    Declarations,
    group_lines,
    name_in,
    tool_group_lines,
    tool_group_names,
)
from fixwright.languages.python.own_commands import RUNS_TESTS

LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")

_PURPOSE = f"(?:{'|'.join(FOR_TESTS)})"
_REQUIREMENTS_FILE = re.compile(
    rf"(?:tests?/)?(?:{_PURPOSE}[-_])?requirements(?:[-_.]{_PURPOSE})?\.txt"
    rf"|requirements/(?:base|common|main|{_PURPOSE})\.txt"
)
_LOCK = re.compile(rf"(\.\./)*({'|'.join(map(re.escape, LOCK_FILES))})")
_ANY_REQUIREMENTS_FILE = re.compile(r"[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt")

_INSTALLS = re.compile(r"\b(pip3?|poetry|pdm) install\b|\b(uv|pdm) (sync|run)\b")

_SETTINGS = re.compile(r"\.?pytest\.(ini|toml)|pyproject\.toml|tox\.ini|setup\.cfg")
_PYTESTS_SECTION = re.compile(r"^\[(?:tool[.:])?pytest[^\]\n]*\]\s*$(.*?)(?=^\[|\Z)", re.M | re.S)
_TEST_CODE = re.compile(r"(.*/)?(test(s|ing)?/.*|test[^/]*|[^/]*_tests?|conftest)\.py")

_BY_OPTION = {
    "pytest-cov": r"--(no-)?cov\b",
    "pytest-xdist": r"""[\s"'=](-n\s*=?(auto|logical|\d)|-n["']|--numprocesses|--dist\b)""",
    "pytest-timeout": r"--timeout|^timeout\s*=",
    "pytest-asyncio": r"asyncio[-_]mode",
    "pytest-benchmark": r"--benchmark-",
    "pytest-django": r"DJANGO_SETTINGS_MODULE|--ds\b",
    "pytest-rerunfailures": r"--reruns",
    "pytest-doctestplus": r"--doctest-(plus|rst)|^doctest_plus",
    "pytest-env": r"^env\s*=",
    "pytest-socket": r"--disable-socket",
}
_IMPORTED = ("mock", "hypothesis", "freezegun", "parameterized", "responses", "pytz", "six")
_BY_USE = {
    "pytest-mock": r"\bmocker\.(patch|spy|Mock|MagicMock)",
    "pytest-asyncio": r"mark\.asyncio\b",
    "pytest-django": r"mark\.django_db\b",
    **{name: rf"^(import|from) {name}\b" for name in _IMPORTED},
}
_TOOLS = re.compile(
    r"(tox|nox|twine|build|pre-commit|ruff|flake8|pylint|black|isort|mypy|pyright|sphinx|furo"
    r"|mkdocs|coveralls|codecov|hatch|towncrier|bump2?version|ipython|jupyter)(-.*)?"
)

_LINTER = re.compile(
    r"\b(ruff|flake8|pylint|black|isort|mypy|pyright|bandit|pycodestyle|pydocstyle|pyflakes"
    r"|codespell|vulture|lint-imports)\b"
)
_PACKAGE_OF = {"lint-imports": "import-linter", "dmypy": "mypy", "sphinx-build": "sphinx"}
_TYPE_CHECKERS = frozenset({"mypy", "pyright", "basedpyright", "ty", "pyrefly"})
_STUBS = re.compile(r"types-.*|.*-stubs")


class Requirements(Record):
    """All that decides an environment, so that commits which change only source share one."""

    packages: list[str]
    optional: list[str] = []
    """Those of `packages` that only tests or developers need. The suite may do without one."""
    constraints: list[str] = []
    lock: str | None = None
    """The lock file beside pyproject.toml, whose own tool is asked for the versions."""
    pins: list[str] = []
    """What any lock plainly pins, for one that is shared or that its tool will not read."""
    before: date | None = None
    """Nothing that was published on this day or later is installed."""
    for_building: list[str] = []
    """What builds the project's extensions."""
    indexes: list[str] = []
    """Index options from the project's requirements files."""
    shared: list[str] = []
    """The names of packages that lie in the repository. No index is asked for one."""


class SuiteNeeds:
    """Corrects what a project declares by what its tests are seen to use."""

    def __init__(self, tree: Tree) -> None:
        settings = (tree[path].text or "" for path in filter(_SETTINGS.fullmatch, tree))
        self._options = "\n".join(s for text in settings for s in _PYTESTS_SECTION.findall(text))
        self._code = "\n".join(tree[path].text or "" for path in filter(_TEST_CODE.fullmatch, tree))

    def packages(self) -> set[str]:
        """The plugins that pytest's options need, and the libraries that the tests use."""
        return {
            name
            for signs, text in ((_BY_OPTION, self._options), (_BY_USE, self._code))
            for name, sign in signs.items()
            if re.search(sign, text, re.MULTILINE)
        }

    def is_unused_tool(self, package: str) -> bool:
        """A linter or a tool for docs or releases, which no test imports or starts."""
        tool = _TOOLS.fullmatch(package)
        if tool is None:
            return False
        name = tool[1].replace("-", "[-_]")
        return not re.search(rf"""(?i)(import |from |["']){name}\b""", self._code)


class CheckNeeds:
    """Picks, from all that a project declares, what the profile's extra checks need."""

    def __init__(self, tree: Tree, commands: Sequence[str]) -> None:
        started = started_by(commands)
        scripts = started.files | ({"Makefile"} if "make" in started.programs else set())
        texts = (tree[path].text or "" for path in scripts if path in tree)
        programs = {*started.programs, *_LINTER.findall("\n".join(texts))}
        self._packages: set[str] = {
            _PACKAGE_OF.get(each) or canonicalize_name(each.partition(".")[0]) for each in programs
        }

    def wants(self, package: str) -> bool:
        """A check's program, a plugin that is named after it, or a type checker's stubs."""
        if _STUBS.fullmatch(package) and self._packages & _TYPE_CHECKERS:
            return True
        return any(package == each or package.startswith(f"{each}-") for each in self._packages)


def requirements_of(
    tree: Tree, checks: Sequence[str] = (), shared: Sequence[str] = (), oldest_pytest: int = 7
) -> Requirements:
    """`checks` are the commands of the profile's extra checks, and `shared` its other projects."""
    found = Declarations(tree)
    found.read_project(".")
    for folder in shared:
        found.shared[folder] = Declarations(tree, shared=found.shared)
        found.shared[folder].read_project(folder)
    for path in sorted(tree):
        if _LOCK.fullmatch(path):
            found.read(path, found.read_lock)
        elif _REQUIREMENTS_FILE.fullmatch(path):
            found.read(path, found.read_list)
    for path in filter(tree.__contains__, TOX_FILES):
        with suppress(*UNREADABLE):
            found.read_tox(path)
    with suppress(*UNREADABLE):
        _read_ci(found)

    needs = SuiteNeeds(own_part(tree))
    required = {*found.expanded([*found.lines, "pytest"])}
    optional = {
        *found.expanded([*found.for_tests, *found.take_extras(FOR_TESTS)], is_optional=True),
        *(needs.packages() - {found.name}),
    }
    optional = {line for line in optional - required if not needs.is_unused_tool(name_in(line))}
    if checks:
        optional |= _for_checks(found, CheckNeeds(tree, checks), required | optional)

    def usable(lines: Iterable[str]) -> list[str]:
        return sorted({line for line in lines if not _pins_pytest_below(oldest_pytest, line)})

    return Requirements(
        packages=usable(required | optional),
        optional=usable(optional),
        constraints=[
            *usable(found.constraints),
            *([] if found.name == "pytest" else [f"pytest>={oldest_pytest}"]),
        ],
        lock=next((name for name in LOCK_FILES if name in tree and "pyproject.toml" in tree), None),
        pins=usable(found.pins),
        indexes=found.indexes,
        shared=sorted({each.name for each in found.shared.values() if each.name}),
    )


def _read_ci(found: Declarations) -> None:
    """The extras, groups, lists and plugins that the project's CI installs before it tests."""
    for line in filter(_INSTALLS.search, job_that_tests(found.tree, RUNS_TESTS)):
        extras = _names(r"(?:\.\[|--extras?[ =]|-E )([\w,.-]+)", line)
        groups = _names(r"(?:--group|--with|-G)[ =]([\w,.-]+)", line)
        found.for_tests += found.take_extras([*found.extras] if "--all-extras" in line else extras)
        found.for_tests += group_lines(found.groups, groups)
        found.for_tests += tool_group_lines(found.tools, groups)
        found.for_tests += re.findall(r"(?<=\s)pytest-[a-z-]+(?=\s|$)", line)
        for path in filter(found.tree.__contains__, _names(r"\s-r ?(?:\./)?([\w./-]+)", line)):
            found.read_list(path, found.for_tests)


def _names(pattern: str, line: str) -> list[str]:
    return [name for listed in re.findall(pattern, line) for name in listed.split(",")]


def _for_checks(found: Declarations, needs: CheckNeeds, taken: set[str]) -> set[str]:
    """A linter may be declared under any name, so every group, extra and list is looked at."""
    lines = [*found.for_tests, *found.in_any_extra]
    apart = Declarations(found.tree)  # the constraints and indexes of other lists are not taken
    for path in filter(_ANY_REQUIREMENTS_FILE.fullmatch, sorted(found.tree)):
        with suppress(*UNREADABLE):
            apart.read_list(path, lines)
    with suppress(*UNREADABLE):
        lines += group_lines(found.groups, found.groups)
    with suppress(*UNREADABLE):
        lines += tool_group_lines(found.tools, tool_group_names(found.tools))

    wanted = (line for line in lines if needs.wants(name_in(line)))
    return set(found.expanded(wanted, is_optional=True)) - taken


def _pins_pytest_below(oldest: int, line: str) -> bool:
    bounds = re.findall(r"(==|~=|<=|<)\s*(\d+)", line.partition(";")[0])
    return name_in(line) == "pytest" and any(
        int(major) < oldest or (sign == "<" and int(major) == oldest) for sign, major in bounds
    )
