"""Reads what a Python project needs in order to run its tests, without running any of it."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from fixwright.domain.errors import Refusal
from fixwright.domain.record import Record
from fixwright.domain.tree import Tree

FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development")
LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")

_PURPOSE = f"(?:{'|'.join(FOR_TESTS)})"
_REQUIREMENTS_FILE = re.compile(
    rf"(?:tests?/)?(?:{_PURPOSE}[-_])?requirements(?:[-_.]{_PURPOSE})?\.txt"
    rf"|requirements/(?:base|common|main|{_PURPOSE})\.txt"
)
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_OWN_FOLDER = re.compile(r"\./?(?:\[(.*)\])?")


class Requirements(Record):
    """All that decides an environment, so that commits which change only source share one."""

    packages: list[str]
    constraints: list[str] = []
    indexes: list[str] = []
    """Index options from the project's requirements files."""


def requirements_of(tree: Tree) -> Requirements:
    found = _Found(tree)
    readers = {
        "pyproject.toml": found.read_pyproject,
        "setup.cfg": found.read_setup_cfg,
        "setup.py": found.read_setup_py,
        **dict.fromkeys(LOCK_FILES, found.read_lock),
        **dict.fromkeys(filter(_REQUIREMENTS_FILE.fullmatch, sorted(tree)), found.read_list),
    }
    for path, read in readers.items():
        try:
            if path in tree:
                read(path)
        except (ValueError, TypeError, LookupError, AttributeError, configparser.Error) as error:
            message = f"The dependencies in {path} cannot be read: {error}"
            raise Refusal("dependencies_failed", message) from None

    packages = {"pytest", *found.expanded([*found.lines, *found.of_extras(FOR_TESTS)])}
    return Requirements(
        packages=sorted(packages), constraints=sorted(found.constraints), indexes=found.indexes
    )


@dataclass
class _Found:
    tree: Tree
    name: str = ""
    lines: list[str] = field(default_factory=list)
    extras: dict[str, list[str]] = field(default_factory=dict)
    constraints: set[str] = field(default_factory=set)
    indexes: list[str] = field(default_factory=list)
    lists_read: set[str] = field(default_factory=set)

    def read_pyproject(self, path: str) -> None:
        document = tomllib.loads(self._text(path))
        project, tools = document.get("project", {}), document.get("tool", {})
        self._declare(
            project.get("name", ""),
            project.get("dependencies", []),
            project.get("optional-dependencies", {}),
        )
        self.lines += _grouped(document.get("dependency-groups", {}), FOR_TESTS, frozenset())
        self.lines += tools.get("uv", {}).get("dev-dependencies", [])
        self.lines += _poetry_names(tools.get("poetry", {}))

    def read_setup_cfg(self, path: str) -> None:
        config = configparser.ConfigParser(interpolation=None, strict=False)
        config.read_string(self._text(path))
        section = "options.extras_require"
        self._declare(
            config.get("metadata", "name", fallback=""),
            config.get("options", "install_requires", fallback=""),
            config[section] if config.has_section(section) else {},
        )

    def read_setup_py(self, path: str) -> None:
        """Only what is written out in the call; what the script computes is not seen."""
        given: dict[str | None, Any] = {}
        try:
            nodes = list(ast.walk(ast.parse(self._text(path))))
        except SyntaxError:
            return
        for call in nodes:
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("setup"):
                given = {keyword.arg: _literal(keyword.value) for keyword in call.keywords}
        extras = {
            "testing": given.get("tests_require") or [],
            **(given.get("extras_require") or {}),
        }
        self._declare(given.get("name") or "", given.get("install_requires") or [], extras)

    def read_lock(self, path: str) -> None:
        """Pin each package that the lock takes from an index at one version."""
        versions: dict[str, set[str]] = {}
        for package in tomllib.loads(self._text(path)).get("package", []):
            if "version" in package and "registry" in package.get("source", {"registry": ""}):
                versions.setdefault(package["name"], set()).add(package["version"])
        self.constraints |= {
            f"{name}=={min(each)}" for name, each in versions.items() if len(each) == 1
        }

    def read_list(self, path: str, *, constrains: bool = False) -> None:
        if path in self.lists_read:
            return
        self.lists_read.add(path)
        for line in _logical_lines(self._text(path)):
            option, value = found.groups() if (found := _OPTION.fullmatch(line)) else ("", line)
            if option in ("-r", "--requirement", "-c", "--constraint"):
                other = posixpath.normpath(posixpath.join(posixpath.dirname(path), value))
                self.read_list(other, constrains=constrains or option in ("-c", "--constraint"))
            elif option in ("-i", "--index-url", "--extra-index-url"):
                self.indexes.append(f"{option} {value}")
            elif option in ("", "-e", "--editable"):
                (self.constraints.add if constrains else self.lines.append)(value)

    def of_extras(self, names: Iterable[str]) -> list[str]:
        """Each extra is handed out once, which ends any cycle among them."""
        return [line for name in names for line in self.extras.pop(canonicalize_name(name), [])]

    def expanded(self, lines: Iterable[str]) -> Iterator[str]:
        """The project itself is never installed: tests must import the copy under test."""
        for line in lines:
            if own := _OWN_FOLDER.fullmatch(line):
                yield from self.expanded(self.of_extras(re.findall(r"[\w.-]+", own[1] or "")))
                continue
            try:
                requirement = Requirement(line)
            except InvalidRequirement:
                if "://" not in line or line.startswith("file:"):
                    message = f"The dependency {line!r} is neither a package nor an address."
                    raise Refusal("dependencies_failed", message) from None
                yield line
                continue
            if canonicalize_name(requirement.name) == self.name:
                yield from self.expanded(self.of_extras(requirement.extras))
            else:
                yield str(requirement)

    def _declare(self, name: str, required: Any, extras: Mapping[str, Any]) -> None:
        self.name = self.name or canonicalize_name(name)
        self.lines += _listed(required)
        for extra, lines in extras.items():
            self.extras.setdefault(canonicalize_name(extra), []).extend(_listed(lines))

    def _text(self, path: str) -> str:
        if path not in self.tree:
            raise ValueError(f"{path} is not in the project")
        return (self.tree[path].text or "").removeprefix("\ufeff")


def _logical_lines(text: str) -> list[str]:
    joined = re.sub(r"\\\r?\n", " ", text)
    lines = (re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line) for line in joined.splitlines())
    return [line.strip() for line in lines if line.strip()]


def _listed(value: Any) -> list[str]:
    lines = _logical_lines(value if isinstance(value, str) else "\n".join(value))
    return [line for line in lines if not line.startswith("file:")]


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def _grouped(groups: Mapping[str, Any], names: Iterable[str], seen: frozenset[str]) -> list[str]:
    lines: list[str] = []
    for name in set(names) - seen:
        for item in groups.get(name, []):
            is_line = isinstance(item, str)
            lines += [item] if is_line else _grouped(groups, [item["include-group"]], seen | {name})
    return lines


def _poetry_names(poetry: Mapping[str, Any]) -> Iterator[str]:
    """Poetry's ranges are its own dialect, so versions come from its lock alone."""
    tables = [poetry.get("dependencies", {}), poetry.get("dev-dependencies", {})]
    tables += [poetry.get("group", {}).get(name, {}).get("dependencies", {}) for name in FOR_TESTS]
    for table in tables:
        for name, wanted in table.items():
            details = wanted if isinstance(wanted, dict) else {}
            if name != "python" and details.keys().isdisjoint({"optional", "path", "git", "url"}):
                yield f"{name}[{','.join(details.get('extras', []))}]"
