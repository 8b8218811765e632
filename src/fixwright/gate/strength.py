"""Cautions about a weak proof: parts of a fix that no test needs, and fixes fitted to a test."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fixwright.domain.gate import Note
from fixwright.domain.text import one_line
from fixwright.domain.tree import Entry, Tree, lines_of, patched, text_at
from fixwright.gate.notes import listed
from fixwright.gate.split import Split
from fixwright.languages.registry import language_of_file
from fixwright.languages.suite import file_of, function_of

LINES_BETWEEN = 3
LINES_MOVED = 10

_ORDINARY = (None, 0, 1, 2, "", "__main__", "undefined", "object", "function", "string", "number")


class _Edit(NamedTuple):
    old_start: int
    old_end: int
    start: int
    end: int


@dataclass(frozen=True)
class Hunk:
    place: str
    quote: str
    without: Tree
    """The candidate with only this hunk undone."""


def hunks(change: Split) -> list[Hunk]:
    """The source hunks that change what the code does, and can be undone alone."""
    found = []
    moved = {change.base[path] for path in change.source_files if path not in change.candidate}
    for path in _changed_code(change):
        if path in change.candidate and change.candidate[path] not in moved:
            old, new = (text_at(tree, path) for tree in (change.base, change.candidate))
            for line, quote, undone in _undone(path, lines_of(old), lines_of(new)):
                entry = Entry(undone.encode(), change.candidate[path].mode)
                found.append(
                    Hunk(f"{path}:{line}", quote, patched(change.candidate, {path: entry}))
                )
    return found


def _undone(path: str, old: list[str], new: list[str]) -> Iterator[tuple[int, str, str]]:
    """Each hunk's first line, its text, and the file without it.

    Close edits are one hunk, and so are the two ends of a short move.
    """

    def without(edit: _Edit) -> str:
        return "".join(new[: edit.start] + old[edit.old_start : edit.old_end] + new[edit.end :])

    def moves(source: _Edit, target: _Edit) -> bool:
        before = _words(old[source.old_start : source.old_end])
        after = _words(new[source.start : source.end])
        return after < before and before - after <= _words(new[target.start : target.end])

    def belong_together(first: _Edit, second: _Edit) -> bool:
        is_move = moves(first, second) or moves(second, first)
        return second.start - first.end <= (LINES_MOVED if is_move else LINES_BETWEEN)

    behaviour = language_of_file(path).behaviour
    code = behaviour("".join(new))
    edits: list[_Edit] = []
    for tag, *span in difflib.SequenceMatcher(None, old, new).get_opcodes():
        edit = _Edit(*span)
        if tag == "equal" or behaviour(without(edit)) == code:
            continue
        if edits and belong_together(edits[-1], edit):
            edit = edits.pop()._replace(old_end=edit.old_end, end=edit.end)
        edits.append(edit)

    for edit in edits:
        if behaviour(without(edit)) is not None:
            added, removed = new[edit.start : edit.end], old[edit.old_start : edit.old_end]
            quote = f"`{one_line(''.join(added or removed), 120)}`"
            yield edit.start + 1, quote if added else f"removing {quote}", without(edit)


def _words(lines: list[str]) -> set[str]:
    return set(re.findall(r"\w+", "".join(lines)))


def unneeded(spare: Sequence[Hunk]) -> Iterator[Note]:
    if quotes := {hunk.place: hunk.quote for hunk in spare}:
        yield Note(
            code="unneeded_hunk",
            message="The tests that cover the fix also pass without the change at "
            f"{listed(list(quotes), quotes.__getitem__)}. Drop it, or add a test that needs it.",
        )


def special_cases(change: Split, deciding: Sequence[str]) -> Iterator[Note]:
    """New comparisons in the source with values that the new or the deciding tests use."""
    tested = _tested_values(change, deciding)
    for path in _changed_code(change):
        language = language_of_file(path)
        old, new = text_at(change.base, path), text_at(change.candidate, path)
        # A word that the file already uses is its own, and the test took it from there.
        known: set[object] = {each for each in language.literals(old) if isinstance(each, str)}
        known.update(value for value, _ in language.compared_literals(old))
        fitted = {
            f"{value!r} at {path}:{line}"
            for value, line in language.compared_literals(new)
            if value in tested and value not in known and value not in _ORDINARY
        }
        if fitted:
            yield Note(
                code="special_case",
                message=f"The fix branches on values from its own test: {listed(sorted(fitted))}. "
                "Check that it fixes the defect for other inputs too.",
            )


def _tested_values(change: Split, deciding: Sequence[str]) -> set[object]:
    """The literals that the candidate adds to tests, and those of unchanged deciding tests."""
    values: set[object] = set()
    for test in set(map(function_of, deciding)):
        if (path := file_of(test)) not in change.edits:
            text = text_at(change.candidate, path)
            values.update(language_of_file(path).literals_of_test(text, test))
    for path in set(change.test_files) - set(change.doctest_files):
        literals = language_of_file(path).literals
        old, new = text_at(change.base, path), text_at(change.candidate, path)
        values.update(Counter(literals(new)) - Counter(literals(old)))
    return values


def _changed_code(change: Split) -> list[str]:
    return [path for path in change.source_files if language_of_file(path).is_executable(path)]
