"""The names that Python files are imported by, and which files import which."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterator

from fixwright.domain.tree import Tree

# Read as text: parsing each file of a large project would take as long as many of its tests.
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from +([\w.]+) +import *(\([^)]*\)|.*)|import +([\w., ]+))")


def imports_in(tree: Tree) -> dict[str, set[str]]:
    paths = [path for path in tree if path.endswith(".py")]
    files: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        for name in {*module_names(tree, path), _dotted(path)}:
            files[name].add(path)

    def imported(path: str) -> set[str]:
        beside = _dotted(posixpath.dirname(path))  # a runner may put a test's folder on the path
        names = _imported_names(path, tree[path].text or "")
        return {f for name in names for f in files[name] or files[f"{beside}.{name}"]}

    return {path: imported(path) for path in paths}


def _imported_names(path: str, text: str) -> Iterator[str]:
    for module, members, plain in _IMPORT.findall(text.replace("\\\n", " ")):
        if level := len(module) - len(module.lstrip(".")):
            module = ".".join([*path.split("/")[:-level], module[level:]]).strip(".")
        yield from re.findall(r"[\w.]+", plain) if plain else [module]
        yield from (f"{module}.{name}" for name in re.findall(r"\w+", members))


def _dotted(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".").removesuffix(".__init__")


def module_names(tree: Tree, path: str) -> set[str]:
    """The names that a source file goes by: from the root, from `src`, or from its top package."""
    if not path.endswith(".py"):
        return set()
    parts = path.removesuffix(".py").split("/")
    starts = {0, 1} if parts[0] == "src" else {0}
    for depth in range(1, len(parts)):
        if "/".join([*parts[:depth], "__init__.py"]) in tree:
            starts.add(depth - 1)
            break
    names = {".".join(parts[start:]).removesuffix(".__init__") for start in starts}
    return {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}
