"""Python: uv installs what the base declares, and builds the base once if it is a package."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path

import uv

from fixwright.domain.profile import Profile
from fixwright.domain.record import digest
from fixwright.domain.service_view import ServiceView
from fixwright.domain.tree import Entry, Tree, holds, own_part, tree_id, visible
from fixwright.languages.python.extensions import (
    Rebuilding,
    build_requirements,
    has_extensions,
    is_native,
)
from fixwright.languages.python.indexes import (
    addresses,
    installer_settings,
    require_declared,
    uv_configuration,
    with_our_logins,
)
from fixwright.languages.python.interpreters import Interpreter, interpreter_for, wanted_minors
from fixwright.languages.python.requirements import Requirements, requirements_of
from fixwright.sandbox.environment import IMPORTABLE, TestEnvironment
from fixwright.sandbox.folders import everything_in
from fixwright.sandbox.protocol import INSIDE, INTERPRETER, Folders
from fixwright.sandbox.toolchain import Installation, Toolchain

_INSTALLER = files(__package__).joinpath("installer.py").read_bytes()

_FETCHED = INSIDE.tmp / "uv"

# The host's uv may be built for another system, so the image's pip gets the same version.
_WITH_UV = f"""
set -e
if found=$(command -v uv); then
  mkdir -p {_FETCHED}/bin && ln -s "$found" {_FETCHED}/bin/uv
else (
  index=${{UV_DEFAULT_INDEX:-$UV_INDEX_URL}}
  case ${{index%%://*}} in *=*) index=${{index#*=}};; esac
  if [ "$index" ]; then export PIP_INDEX_URL="$index"; fi
  if [ "$SSL_CERT_FILE" ]; then export PIP_CERT="$SSL_CERT_FILE"; fi
  python3 -m pip install --quiet --disable-pip-version-check --no-cache-dir \\
    --only-binary :all: --target {_FETCHED} "$1"
) fi
shift
exec "$@"
"""

GENERATED = "generated"
"""The environment's folder for the files that the build adds to the tree."""

_DECLARES_PACKAGE = {
    "pyproject.toml": re.compile(r"^\[(build-system|project)\]", re.MULTILINE),
    "setup.py": re.compile(r"setup\s*\("),
}
_BUILD_INPUTS = re.compile(
    r"pyproject\.toml|setup\.cfg|MANIFEST\.in|VERSION(\.txt)?|(setup|\w*build\w*)\.py"
    r"|.*\.(po|proto)"
)
_VERSION = re.compile(rb"^(?:__version\w*|VERSION|version)\b.*=.*", re.MULTILINE)

_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_DECLARING = re.compile(r"pyproject\.toml|[^/]*requirements[^/]*\.txt|requirements/[^/]*\.txt")
_BY_PATH = re.compile(
    r"""(?mx)
    (?: ^(?:-e|--editable)[ =]+ (?:file:)? | ^(?:file:)? (?=[\w.-]+/) | \bpath\ *=\ *["'] )
    ([\w./-]+)"""
)


class PythonToolchain(Toolchain):
    def __init__(
        self, base: Tree, profile: Profile, host_tools: bool, day: date | None = None
    ) -> None:
        self._base = base
        self._host_tools = host_tools
        self._python = (
            interpreter_for(base, day) if host_tools else Interpreter(wanted_minors(base)[0])
        )
        self._before = day and max(day + timedelta(days=1), self._python.has_wheels_from)
        self._indexes = profile.indexes
        self._checks = [check.command for check in profile.tests.checks]
        self._build = build_digest(own_part(base))
        self._shared = import_roots(base, profile)
        self._profile = profile
        self._tools = python_tools(host_tools=host_tools, python=self._python.path)

    @cached_property
    def _wanted(self) -> Requirements:
        """Read only when installing: an image may supply what could not be installed."""
        shared = projects_in(self._base, self._profile)
        oldest_pytest = 7 if self._python.minor >= 10 else 5  # an earlier one does not run there
        wanted = requirements_of(self._base, self._checks, shared, oldest_pytest)
        more = {
            "indexes": with_our_logins(wanted.indexes, self._indexes),
            "for_building": build_requirements(self._base),
            "before": self._before,
        }
        return wanted.model_copy(update=more)

    @property
    def _lock_files(self) -> Tree:
        names = [self._wanted.lock, "pyproject.toml"] if self._wanted.lock else []
        return {name: self._base[name] for name in names}

    def as_of(self, day: date) -> Toolchain | None:
        dated = PythonToolchain(self._base, self._profile, self._host_tools, day)
        return None if self._wanted.pins and dated._python == self._python else dated

    def around(self, environment: TestEnvironment, base: Tree) -> TestEnvironment:
        return Rebuilding(environment, base) if has_extensions(self._base) else environment

    def readable(self) -> Sequence[Path]:
        return self._python.readable if self._host_tools else []

    def cache_key(self) -> object:
        indexes = addresses(self._indexes)
        python = [str(self._python.path), self._python.version, self._python.minor]
        inputs = [self._build, tree_id(self._lock_files), digest(_INSTALLER)]
        return [self._wanted.plain(), inputs, indexes, python]

    def installation(self, inside: Folders) -> Installation:
        tools = self._tools
        project = visible(own_part(self._base)) if self._build else {}
        if pyproject := self._base.get("pyproject.toml"):
            require_declared(pyproject.text or "", self._indexes, self._wanted.indexes)
        configuration = uv_configuration(self._indexes)
        variables = {"UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
        return Installation(
            command=[*tools.prefix, tools.python, "install.py", tools.uv, str(inside.environment)],
            files={
                "install.py": Entry(_INSTALLER),
                "orders.json": Entry(self._wanted.model_dump_json().encode()),
                "uv.toml": Entry(configuration.encode()),
                **{f"locked/{path}": entry for path, entry in self._lock_files.items()},
                **{f"project/{path}": entry for path, entry in project.items()},
            },
            variables=variables | installer_settings(),
            advice="Check what it declares, and the profile's `indexes` or UV_DEFAULT_INDEX.",
            readable=tools.readable,
            logins=configuration,
        )

    def variables(self, tree: Tree, inside: Folders, owner: Mapping[str, str]) -> dict[str, str]:
        imports = [owner["PYTHONPATH"]] if "PYTHONPATH" in owner else []
        if "src/__init__.py" not in tree and any(path.startswith("src/") for path in tree):
            imports.append(str(inside.tree / "src"))
        imports += [os.path.normpath(inside.tree / each) for each in (".", *self._shared)]
        imports.append(str(inside.scratch / IMPORTABLE))

        return {
            "VIRTUAL_ENV": str(inside.environment),
            "PYTHONDONTWRITEBYTECODE": "1",
            "FIXWRIGHT_PROJECT": str(inside.tree),
            **owner,
            "PYTHONPATH": ":".join(imports),
        }

    def prepare_run(self, tree: Tree, folders: Folders, inside: Folders) -> list[Path]:
        return link_generated(folders, inside)


@dataclass(frozen=True)
class PythonTools:
    uv: str
    python: str
    prefix: Sequence[str] = ()
    """Goes before any command that uses `uv`."""
    readable: Sequence[Path] = ()


def python_tools(*, host_tools: bool, python: Path = INTERPRETER) -> PythonTools:
    if host_tools:
        installer = Path(uv.find_uv_bin()).resolve()
        return PythonTools(str(installer), str(python), readable=[installer])
    prefix = ["/bin/sh", "-c", _WITH_UV, "with-uv", f"uv=={version('uv')}"]
    return PythonTools(f"{_FETCHED}/bin/uv", "python3", prefix)


def build_digest(base: Tree) -> str | None:
    """A digest of the files that decide the build. None if the project is not a package."""
    texts = {path: base[path].text or "" for path in _DECLARES_PACKAGE if path in base}
    if not any(_DECLARES_PACKAGE[path].search(text) for path, text in texts.items()):
        return None

    inputs = {p: entry for p, entry in base.items() if _BUILD_INPUTS.fullmatch(p) or is_native(p)}
    for path in base.keys() - inputs.keys():
        if path.endswith(".py") and (versions := _VERSION.findall(base[path].data)):
            inputs[path] = Entry(b"\n".join(versions))
    return tree_id(inputs)


def link_generated(folders: Folders, inside: Folders) -> list[Path]:
    """The build ran the project's code, so what it left is listed here and never opened."""
    generated = folders.environment / GENERATED
    if generated.is_symlink():
        return []
    links = []
    for file in everything_in(generated):
        name = file.relative_to(generated)
        if not file.is_symlink() and file.is_file() and _is_free(folders.tree, name):
            (folders.tree / name).parent.mkdir(parents=True, exist_ok=True)
            (folders.tree / name).symlink_to(inside.environment / GENERATED / name)
            links.append(folders.tree / name)
    return links


def _is_free(tree: Path, name: Path) -> bool:
    """Whether `name` is unused in the tree, and lies behind no file, link or `.git`."""
    if ".git" in map(str.lower, name.parts):
        return False
    steps = [tree / step for step in (*reversed(name.parents), name)]
    return not any(step.is_symlink() or step.is_file() for step in steps) and not steps[-1].exists()


def projects_in(tree: Tree, profile: Profile) -> list[str]:
    """Folders that declare a package: the shared ones, and any that is depended on by its path."""
    folders = _folders(tree, profile)
    texts = (tree[path].text or "" for path in tree if _DECLARING.fullmatch(path))
    named = {posixpath.normpath(path) for text in texts for path in _BY_PATH.findall(text)}
    return sorted(
        {
            folder
            for folder, name in map(posixpath.split, tree)
            if name in _MANIFESTS
            if folder in named or folders & {folder, posixpath.dirname(folder)}
        }
    )


def import_roots(tree: Tree, profile: Profile) -> list[str]:
    """For each project its `src` or itself. For a plain package, the folder above it."""
    roots = [
        f"{each}/src" if holds(tree, f"{each}/src") else each for each in projects_in(tree, profile)
    ]
    for folder in sorted(_folders(tree, profile) - {*projects_in(tree, profile)}):
        is_package = f"{folder}/__init__.py" in tree
        roots.append(posixpath.dirname(folder) if is_package else folder)
    return list(dict.fromkeys(roots))


def _folders(tree: Tree, profile: Profile) -> set[str]:
    places = map(ServiceView.of(profile).from_root, profile.include)
    return {place for place in places if place not in tree}
