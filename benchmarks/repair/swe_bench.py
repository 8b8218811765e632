"""Maps SWE-bench's names for tests onto the product's ids.

SWE-bench took the names from each runner's log, so they have that runner's form:

    pytest    tests/test_a.py::Class::test_x[case], which may be cut at its first space
    Django    test_x (module.Class), test_x (module.Class.test_x), or its docstring's first line
    SymPy     test_x
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from fixwright.domain.tree import Tree
from fixwright.languages.python.syntax import nodes_at
from fixwright.languages.suite import file_of

_UNITTEST = re.compile(r"(?P<method>\w+) \((?P<module>[\w.]+?)\.(?P<kind>\w+)(\.(?P=method))?\)")


class ListedTests:
    """`test_files` are all of the tree's. A name that gives no file is looked for in `changed`."""

    def __init__(
        self, names: Iterable[str], tree: Tree, test_files: Sequence[str], changed: Iterable[str]
    ) -> None:
        self._spellings = {name: _as_id(name, test_files) for name in names}
        places = set(map(file_of, self._spellings.values()))
        files = places & tree.keys()
        if places - files:
            files |= set(changed) & set(test_files)
        self.files = sorted(files)
        self._docstrings = {file: _docstrings(tree, file) for file in self.files}

    def among(self, tests: Iterable[str]) -> dict[str, list[str]]:
        """For each listed name, those of these ids that it stands for: none, one or several."""
        found = defaultdict(list)
        for test in tests:
            cut, bare = test.partition(" ")[0], test.partition("::")[2]
            for spelling in {test, cut, bare, *self._descriptions(test)}:
                found[spelling].append(test)
        return {name: found[spelling] for name, spelling in self._spellings.items()}

    def _descriptions(self, test: str) -> Iterable[str]:
        """A class that does not define the method may have it from any other in its file."""
        file, *holders = test.split("::")
        if len(holders) != 2:
            return []
        kind, method = holders
        by_class = self._docstrings.get(file, {}).get(method, {})
        return [by_class[kind]] if kind in by_class else by_class.values()


def _as_id(name: str, test_files: Sequence[str]) -> str:
    """unittest's name as an id, if its module is found. Any other name is left as it is."""
    if not (match := _UNITTEST.fullmatch(name)):
        return name
    ending = f"/{match['module'].replace('.', '/')}.py"
    file = min((each for each in test_files if f"/{each}".endswith(ending)), key=len, default=None)
    return f"{file}::{match['kind']}::{match['method']}" if file else name


def _docstrings(tree: Tree, file: str) -> dict[str, dict[str, str]]:
    """The first line of each method's, by method and then by class."""
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for kind in (node for node in nodes_at(tree, file) if isinstance(node, ast.ClassDef)):
        for method in kind.body:
            if isinstance(method, ast.FunctionDef | ast.AsyncFunctionDef):
                text = (ast.get_docstring(method) or "").strip()
                found[method.name][kind.name] = text.partition("\n")[0].strip()
    return found
