"""Builds a project's compiled extensions again for each tree whose native code is not the base's.

That happens in the sandbox with no network, with the build tools that the installer put aside.
"""

import io
import posixpath
import re
import tomllib
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from threading import Lock
from typing import Any

from fixwright.domain.errors import Refusal
from fixwright.domain.text import excerpt
from fixwright.domain.tree import SUBMODULE, Entry, Tree, patched, text_at, tree_id
from fixwright.sandbox.environment import IMPORTABLE, Run, Wrapper

LARGEST_BYTES = 256 * 1024 * 1024

_NATIVE = (".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".inc", ".pyx", ".pxd", ".pxi", ".rs")
_BUILDS = re.compile(r"ext[-_]modules|cffi_modules|maturin|mesonpy|scikit.build|Rust")
_WHEEL = "built.whl"
_BUILD = f"""
. "$VIRTUAL_ENV/builder/settings" && unset PYTHONPATH &&
PATH=$VIRTUAL_ENV/builder/bin:$PATH python -I -m build --wheel --no-isolation \\
  --skip-dependency-check --outdir "$FIXWRIGHT_SCRATCH/wheels" >&2 &&
mv "$FIXWRIGHT_SCRATCH"/wheels/*.whl "$FIXWRIGHT_SCRATCH/{_WHEEL}"
"""


def is_native(path: str) -> bool:
    return path.endswith(_NATIVE)


def has_extensions(base: Tree) -> bool:
    settings = text_at(base, "pyproject.toml") + text_at(base, "setup.py")
    return bool(_BUILDS.search(settings)) and any(map(is_native, base))


def build_requirements(base: Tree) -> list[str]:
    if not has_extensions(base):
        return []
    pyproject = tomllib.loads(text_at(base, "pyproject.toml").removeprefix("\ufeff"))
    declared = pyproject.get("build-system", {})
    return ["build", *declared.get("requires", ["setuptools", "wheel"])]


@dataclass
class Rebuilding(Wrapper):
    base: Tree
    _builds: dict[str, Run] = field(default_factory=dict)
    _lock: Lock = field(default_factory=Lock)

    def run(self, tree: Tree, command: Sequence[str], **options: Any) -> Run:
        if _native_part(tree) == _native_part(self.base):
            return self.environment.run(tree, command, **options)

        build = self._built(tree)
        if _WHEEL not in build.files:
            self._require_base_to_build()
            return replace(build, exit_code=build.exit_code or 1)

        # One in a package goes beside its source. Any other comes before the base's on the path.
        modules = _compiled_modules(build.files[_WHEEL])
        places = {name: _place_in(tree, name) for name in modules}
        beside = {place: Entry(modules[name]) for name, place in places.items() if place}
        apart = {f"{IMPORTABLE}/{name}": modules[name] for name in modules if not places[name]}
        options["put"] = {**(options.get("put") or {}), **apart}
        return self.environment.run(patched(tree, beside), command, **options)

    def _built(self, tree: Tree) -> Run:
        key = tree_id(_native_part(tree))
        with self._lock:
            if key not in self._builds:
                source = patched(self.base, dict.fromkeys(_native_part(self.base)))
                source = patched(source, _native_part(tree))
                self._builds[key] = self.environment.run(source, ["sh", "-c", _BUILD], get=[_WHEEL])
            return self._builds[key]

    def _require_base_to_build(self) -> None:
        build = self._built(self.base)
        if _WHEEL not in build.files:
            raise Refusal(
                "dependencies_failed",
                "The change is to compiled code, and even the base's cannot be built without a "
                f"network. The build said:\n{excerpt(build.stderr.strip(), 2000)}",
            )


def _native_part(tree: Tree) -> Tree:
    return {path: e for path, e in tree.items() if is_native(path) or e.mode == SUBMODULE}


def _compiled_modules(wheel: bytes) -> Mapping[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(wheel)) as archive:
            members = [each for each in archive.infolist() if each.filename.endswith(".so")]
            if sum(each.file_size for each in members) > LARGEST_BYTES:
                raise zipfile.BadZipFile(f"its modules come to over {LARGEST_BYTES:,} bytes")
            return {each.filename: archive.read(each) for each in members}
    except zipfile.BadZipFile as error:
        raise Refusal("dependencies_failed", f"The built wheel cannot be read: {error}.") from None


def _place_in(tree: Tree, module: str) -> str | None:
    marker = f"/{module.partition('/')[0]}/__init__.py"
    packages = [path for path in tree if f"/{path}".endswith(marker)]
    if not packages:
        return None
    return posixpath.join(posixpath.dirname(posixpath.dirname(min(packages, key=len))), module)
