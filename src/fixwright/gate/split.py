"""Splits a candidate into its tests and its source, and crosses each half with the base."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from fixwright.domain.tree import Entry, Tree, patch_between, patched, text_at
from fixwright.languages.protocol import Change, EditedTests, Runner
from fixwright.languages.registry import language_of_file, languages
from fixwright.languages.text_files import is_prose


@dataclass(frozen=True)
class Split(Change):
    red: Tree
    """The base's source with the candidate's tests."""
    guard: Tree
    """The candidate's source with the base's tests."""
    edits: dict[str, EditedTests]
    """Every file whose tests, or whose part in the tests, changed."""
    doctest_files: list[str] = field(default_factory=list)
    reaches_all: bool = False
    """Something changed that any test may use, so no test can be left out of red or guard."""
    in_submodules: Sequence[str] = ()
    """The files that differ within submodules, which these trees hold only as commits."""

    @property
    def test_files(self) -> list[str]:
        return list(self.edits)

    def added(self, path: str) -> dict[int, str]:
        """The candidate's lines, by number, that are in the file more often than at the base."""
        was, now = (text_at(tree, path).split("\n") for tree in (self.base, self.candidate))
        more = Counter(now) - Counter(was)
        return {number: line for number, line in enumerate(now, 1) if line in more}


def split(base: Tree, candidate: Tree, runner: Runner) -> Split:
    to_red: dict[str, Entry | None] = {}
    to_guard: dict[str, Entry | None] = {}
    edits: dict[str, EditedTests] = {}
    source_files, doctest_files = [], []
    reaches_all = False

    for path, new in patch_between(base, candidate).items():
        old = base.get(path)
        was, now = text_at(base, path), text_at(candidate, path)
        if runner.is_test_code(path):
            to_red[path], to_guard[path] = new, old
            edits[path] = _edited_tests(runner, path, old, new)
            reaches_all |= not runner.holds_tests(path) and any(e and e.data for e in (old, new))
            reaches_all |= edits[path].patches
            continue

        if is_prose(path) or describes_only(base, candidate, path):
            to_red[path] = new  # so that no test turns green for the sake of a manual
        else:
            source_files.append(path)
        for language in languages():
            if embedded := language.embedded_tests(path, was, now):
                edits[path] = embedded.edits
                doctest_files.append(path)
                if old and new:
                    to_red[path] = Entry(embedded.old_with_new_tests.encode(), old.mode)
                    to_guard[path] = Entry(embedded.new_with_old_tests.encode(), new.mode)

    red, guard = patched(base, to_red), patched(candidate, to_guard)
    return Split(base, candidate, source_files, red, guard, edits, doctest_files, reaches_all)


def describes_only(base: Tree, candidate: Tree, path: str) -> bool:
    """Whether a manifest differs only in what describes the package, such as its version."""
    was, now = text_at(base, path), text_at(candidate, path)
    return any(language.describes_only(path, was, now) for language in languages())


def _edited_tests(runner: Runner, path: str, old: Entry | None, new: Entry | None) -> EditedTests:
    was = old.text if old else ""
    if new is None:
        return EditedTests(altered=[f"{path} was deleted"] if old and old.data else [])
    if was is None or new.text is None:
        return EditedTests(altered=[f"{path} was replaced"] if old else [])
    language = language_of_file(path)
    compare = language.edited_tests if runner.holds_tests(path) else language.edited_support_file
    return compare(path, was, new.text)


def new_names(change: Split) -> frozenset[str]:
    """The names that the candidate's source adds and its tests mention. `f()` is a signature.

    A test that fails at the base only for lack of one would fail on any base, so it shows nothing.
    """
    mentioned = {name for language in languages() for name in language.implicit_names}
    for path in change.test_files:
        mentioned.update(re.findall(r"\w+", text_at(change.candidate, path)))

    added: set[str] = set()
    for path in change.source_files:
        defined = language_of_file(path).defined_names
        added.update(defined(change.candidate, path) - defined(change.base, path))
    for language in languages():
        added -= language.names_already_used(change)
    names = {name.partition("(")[0] + "()" if "(" in name else name for name in added}
    return frozenset(name for name in names if name.removesuffix("()") in mentioned)


def missing_name(message: str, names: frozenset[str]) -> str | None:
    """The new name whose absence a failure's message complains of."""
    found = (language.missing_name(message, names) for language in languages())
    return next(filter(None, found), None)
