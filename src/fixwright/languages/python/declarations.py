"""Reads the dependencies that a Python project declares, in each of the usual file formats."""

import ast
import configparser
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from fixwright.domain.errors import Refusal
from fixwright.domain.tree import Tree

FOR_TESTS = ("test", "tests", "testing", "dev", "develop", "development")
UNREADABLE = (ValueError, TypeError, LookupError, AttributeError, configparser.Error)

_PATH = re.compile(r"(?:[\w.-]+\s*@\s*)?(?:file:(?://)?)?([^\s\[;#]+).*")
_RUNTIME_FILE = re.compile(r"requirements(/(base|common|main))?\.txt")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_OWN_FOLDER = re.compile(r"\./?(?:\[(.*)\])?")

_NO_PROJECT = re.compile(r"\.|/.*|.*\.(whl|zip|gz)")

TOX_FILES = ("tox.ini", "tox.toml", "setup.cfg", "pyproject.toml")

_REFERENCE = re.compile(r"\{\[([^\]]+)\](\w+)\}")
_FOR_EACH_PYTHON = re.compile(r"(?m)^py[\d{},py]*:\s+(?=-r)")
_CONDITION = re.compile(r"[\w!.,{}-]+:\s")


@dataclass
class Declarations:
    """One project's requirement lines, gathered as its files are read."""

    tree: Tree
    name: str = ""
    lines: list[str] = field(default_factory=list)
    for_tests: list[str] = field(default_factory=list)
    in_any_extra: list[str] = field(default_factory=list)
    groups: Mapping[str, Any] = field(default_factory=dict)
    tools: Mapping[str, Any] = field(default_factory=dict)
    extras: dict[str, list[str]] = field(default_factory=dict)
    constraints: list[str] = field(default_factory=list)
    pins: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    lists_read: set[tuple[str, int]] = field(default_factory=set)
    shared: dict[str, "Declarations"] = field(default_factory=dict)
    """The other projects in the repository, by their folders."""

    def read_project(self, folder: str) -> None:
        for name, read in (
            ("pyproject.toml", self.read_pyproject),
            ("setup.cfg", self.read_setup_cfg),
            ("setup.py", self.read_setup_py),
        ):
            if (path := posixpath.normpath(f"{folder}/{name}")) in self.tree:
                self.read(path, read)

    def read(self, path: str, reader: Callable[[str], None]) -> None:
        try:
            reader(path)
        except UNREADABLE as error:
            message = f"The dependencies in {path} cannot be read: {error}"
            raise Refusal("dependencies_failed", message) from None

    def read_pyproject(self, path: str) -> None:
        document = tomllib.loads(self._text(path))
        project, tools = document.get("project", {}), document.get("tool", {})
        self._declare(
            project.get("name", ""),
            project.get("dependencies", []),
            project.get("optional-dependencies", {}),
        )
        self.groups = document.get("dependency-groups", {})
        self.tools = tools
        self.for_tests += group_lines(self.groups, FOR_TESTS)
        self.for_tests += tool_group_lines(tools, (*FOR_TESTS, "default", "hatch-test"))
        poetry = tools.get("poetry", {})
        self.name = self.name or canonicalize_name(poetry.get("name", ""))
        self.lines += poetry_names([poetry.get("dependencies", {})])
        self.lines += poetry_folders(poetry.get("dependencies", {}), posixpath.dirname(path))

    def read_tox(self, path: str) -> None:
        needs = tox_needs(path, self._text(path))
        self.for_tests += self.take_extras(needs.extras)
        self.for_tests += group_lines(self.groups, needs.groups)
        self._read_lines(path, "\n".join(needs.lines), self.for_tests)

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
        self.pins += (f"{name}=={min(each)}" for name, each in versions.items() if len(each) == 1)

    def read_list(self, path: str, into: list[str] | None = None) -> None:
        if into is None:
            into = self.lines if _RUNTIME_FILE.fullmatch(path) else self.for_tests
        if (path, id(into)) not in self.lists_read:
            self.lists_read.add((path, id(into)))
            self._read_lines(path, self._text(path), into)

    def _read_lines(self, path: str, text: str, into: list[str]) -> None:
        for line in _logical_lines(text):
            option, value = found.groups() if (found := _OPTION.fullmatch(line)) else ("", line)
            other = posixpath.normpath(posixpath.join(posixpath.dirname(path), value))
            if option in ("-r", "--requirement"):
                self.read_list(other, into)
            elif option in ("-c", "--constraint"):
                self.read_list(other, self.constraints)
            elif option in ("-i", "--index-url", "--extra-index-url"):
                self.indexes.append(f"{option} {value}")
            elif option in ("", "-e", "--editable"):
                into.append(value)

    def take_extras(self, names: Iterable[str]) -> list[str]:
        """Each extra is returned only once, which ends any cycle among them."""
        return [line for name in names for line in self.extras.pop(canonicalize_name(name), [])]

    def expanded(self, lines: Iterable[str], *, is_optional: bool = False) -> Iterator[str]:
        """The project itself stands for its extras: tests must import the copy under test."""
        for line in lines:
            if (needed := self._in_the_repository(line)) is not None:
                yield from self.expanded(needed, is_optional=is_optional)
                continue
            try:
                requirement = Requirement(line)
            except InvalidRequirement:
                if "://" in line and not line.startswith("file:"):
                    yield line
                elif not (is_optional or line.startswith("file:../")):
                    message = f"The dependency {line!r} is neither a package nor an address."
                    if line.startswith("../"):
                        message += " List its folder under `include`."
                    raise Refusal("dependencies_failed", message) from None
            else:
                yield str(requirement)

    def _in_the_repository(self, line: str) -> list[str] | None:
        """What a line stands for, if it names this project or a shared one."""
        if own := _OWN_FOLDER.fullmatch(line):
            return self.take_extras(re.findall(r"[\w.-]+", own[1] or ""))
        projects = {each.name: each for each in (*self.shared.values(), self) if each.name}
        path = _PATH.fullmatch(line)
        project = self.shared.get(posixpath.normpath(path[1])) if path else None
        project = project or projects.get(name_in(line))
        if project is None:
            return None

        extras = re.match(r"[^\[;]*\[([^\]]*)\]", line)
        needed = project.take_extras(re.findall(r"[\w.-]+", extras[1] if extras else ""))
        if project is not self:  # returned only once, as an extra is
            needed += project.lines
            project.lines = []
        return needed

    def _declare(self, name: str, required: Any, extras: Mapping[str, Any]) -> None:
        self.name = self.name or canonicalize_name(name)
        self.lines += _requirement_lines(required)
        for extra, lines in extras.items():
            self.extras.setdefault(canonicalize_name(extra), []).extend(_requirement_lines(lines))
            self.in_any_extra += _requirement_lines(lines)

    def _text(self, path: str) -> str:
        if path not in self.tree:
            raise ValueError(f"{path} is not in the project")
        return (self.tree[path].text or "").removeprefix("\ufeff")


def _logical_lines(text: str) -> list[str]:
    joined = re.sub(r"\\\r?\n", " ", text)
    lines = (re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line) for line in joined.splitlines())
    return [line.strip() for line in lines if line.strip()]


def _requirement_lines(value: Any) -> list[str]:
    lines = _logical_lines(value if isinstance(value, str) else "\n".join(value))
    return [line for line in lines if not line.startswith("file:")]


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except ValueError:
        return None


def name_in(line: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", line)[0])


def group_lines(
    groups: Mapping[str, Any], names: Iterable[str], seen: frozenset[str] = frozenset()
) -> list[str]:
    """The lines of those `[dependency-groups]`, and of the groups that they include."""
    lines: list[str] = []
    for name in set(names) - seen:
        for item in groups.get(name, []):
            if isinstance(item, str):
                lines.append(item)
            else:
                lines += group_lines(groups, [item["include-group"]], seen | {name})
    return lines


def tool_group_names(tools: Mapping[str, Any]) -> list[str]:
    tables = (("hatch", "envs"), ("pdm", "dev-dependencies"), ("poetry", "group"))
    return [name for tool, table in tables for name in tools.get(tool, {}).get(table, {})]


def tool_group_lines(tools: Mapping[str, Any], names: Iterable[str]) -> Iterator[str]:
    """What uv, PDM, Hatch and Poetry are told to install for those groups, in their own tables."""
    poetry = tools.get("poetry", {})
    yield from tools.get("uv", {}).get("dev-dependencies", [])
    yield from poetry_names([poetry.get("dev-dependencies", {})])
    for name in names:
        hatch = tools.get("hatch", {}).get("envs", {}).get(name, {})
        yield from (*hatch.get("dependencies", []), *hatch.get("extra-dependencies", []))
        yield from (f".[{feature}]" for feature in hatch.get("features", []))
        yield from tools.get("pdm", {}).get("dev-dependencies", {}).get(name, [])
        yield from poetry_names([poetry.get("group", {}).get(name, {}).get("dependencies", {})])


def poetry_folders(table: Mapping[str, Any], folder: str) -> Iterator[str]:
    paths = (each["path"] for each in table.values() if isinstance(each, dict) and "path" in each)
    places = (posixpath.normpath(posixpath.join(folder, path)) for path in paths)
    return (f"file:{place}" for place in places if not _NO_PROJECT.fullmatch(place))


def poetry_names(tables: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Poetry's ranges are its own dialect, so versions come from its lock alone."""
    for table in tables:
        for name, wanted in table.items():
            details = wanted if isinstance(wanted, dict) else {}
            if name != "python" and details.keys().isdisjoint({"optional", "path", "git", "url"}):
                yield f"{name}[{','.join(details.get('extras', []))}]"


@dataclass(frozen=True)
class ToxNeeds:
    lines: list[str]
    """As in a requirements file."""
    extras: list[str]
    groups: list[str]


def tox_needs(path: str, text: str) -> ToxNeeds:
    read = _from_toml if path.endswith(".toml") else _from_ini
    lines, extras, groups = (read(text, key) for key in ("deps", "extras", "dependency_groups"))
    lines = [re.sub(r"\{(toxinidir|tox_root)\}(/|\{/\})", "", line) for line in lines]
    return ToxNeeds([line for line in lines if "{" not in line], _names(extras), _names(groups))


def _from_toml(text: str, key: str) -> list[str]:
    document = tomllib.loads(text)
    settings = document.get("tool", {}).get("tox", document)
    if "legacy_tox_ini" in settings:
        return _from_ini(settings["legacy_tox_ini"], key)
    return [item for item in settings.get("env_run_base", {}).get(key, []) if isinstance(item, str)]


def _from_ini(text: str, key: str) -> list[str]:
    """A line that only some environments get is left out, but for a list that each Python gets."""
    config = configparser.ConfigParser(interpolation=None, strict=False)
    config.read_string(text)
    value = config.get("testenv", key, fallback="")
    value = _REFERENCE.sub(lambda named: config.get(named[1], named[2], fallback=""), value)
    lines = _FOR_EACH_PYTHON.sub("", value).splitlines()
    return [line for line in lines if line and not _CONDITION.match(line)]


def _names(lines: list[str]) -> list[str]:
    return re.findall(r"[\w.-]+", " ".join(lines))
