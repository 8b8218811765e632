"""Finds the test files that a change can affect, by what they import and what they mention."""

import difflib
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from fixwright.domain.tree import Tree, lines_of, text_at
from fixwright.gate.split import Split
from fixwright.languages.protocol import Runner
from fixwright.languages.registry import language_of_file, languages

FAR = 1_000


@dataclass(frozen=True)
class Selection:
    ranks: dict[str, int]
    """Of every test file. The lower, the likelier that it runs the change."""

    @cached_property
    def needed(self) -> frozenset[str]:
        """Those that changed, or are close to a changed file and named after it or its change."""
        return frozenset(path for path, rank in self.ranks.items() if rank <= 1)


def is_named_after(test_file: str, sources: Iterable[str]) -> bool:
    """As `test_orders.py` is after `orders.py`."""
    name = re.sub(r"^test[_-]|[._-](test|spec)s?$", "", PurePosixPath(test_file).stem)
    return any(PurePosixPath(path).stem == name for path in sources)


def changed_tests(change: Split, runner: Runner) -> list[str]:
    """The changed test files, and those that import one, as they may a helper that holds tests."""
    tests = {path: entry for path, entry in change.candidate.items() if runner.is_test_code(path)}
    importers = filter(runner.holds_tests, _distances(tests, change.test_files))
    return sorted({*change.test_files, *importers})


def select(change: Split, runner: Runner, files: list[str], named: Iterable[str]) -> Selection:
    """`named` are files that must run, whatever they import."""
    distances = _distances(change.candidate, change.source_files)
    functions = list(_changed_functions(change))
    changed = {*changed_tests(change, runner), *named}
    packages = set(map(posixpath.dirname, change.source_files))
    folders = {*packages, *map(posixpath.dirname, changed)}

    def rank(path: str) -> int:
        distance, is_named = distances.get(path, FAR), is_named_after(path, change.source_files)
        is_close = distance <= 2 or posixpath.dirname(path) in packages
        if path in changed or path in change.source_files or (is_named and is_close):
            return 0
        text = text_at(change.candidate, path)
        mentions = any(
            all(name in text and re.search(rf"\b{name}\b", text) for name in f) for f in functions
        )
        is_beside = posixpath.dirname(path) in folders
        if mentions:
            return 1 if is_close else 2
        return 3 if is_beside or is_named or distance == 1 else 3 + distance

    return Selection({path: rank(path) for path in files})


def _distances(tree: Tree, sources: Iterable[str]) -> dict[str, int]:
    """For each file that loads one of `sources`, through how many imports."""
    importers = defaultdict(set)
    for language in languages():
        for path, imported in language.imports(tree).items():
            for each in imported:
                importers[each].add(path)

    distances = dict.fromkeys(sources, 0)
    reached = list(distances)
    for path in reached:
        new = importers[path] - distances.keys()
        distances |= dict.fromkeys(new, distances[path] + 1)
        reached += new
    return distances


def _changed_functions(change: Split) -> Iterator[list[str]]:
    """The public names in each one's label: its own, and its class's."""
    for path in filter(change.candidate.__contains__, change.source_files):
        old, new = (lines_of(text_at(tree, path)) for tree in (change.base, change.candidate))
        edits = difflib.SequenceMatcher(None, old, new).get_opcodes()
        spans = [
            (start + 1, max(end, start + 1)) for tag, _, _, start, end in edits if tag != "equal"
        ]
        with suppress(SyntaxError, ValueError):  # it may be newer than our parser
            for function in language_of_file(path).functions(path, change.candidate[path].data):
                names = re.findall(r"\b[^\W_]\w*", function.label)
                if names and any(a <= function.last and function.first <= b for a, b in spans):
                    yield names
