"""Signs that a fix does more than its tests ask, or is fitted to them. Only ever cautions."""

import ast
import difflib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from fixwright.domain.gate import Note
from fixwright.domain.tree import Entry, Tree, lines_of, patched
from fixwright_tools.workspace.gate.notes import listed
from fixwright_tools.workspace.gate.split import Split
from fixwright_tools.workspace.gate.syntax import nodes_at, parse, text_at

_ORDINARY = (None, 0, 1, 2, "", "__main__")
_EQUALITIES = ast.Eq | ast.NotEq | ast.In | ast.NotIn


@dataclass(frozen=True)
class Hunk:
    place: str
    without: Tree
    """The candidate with only this hunk undone."""


def hunks(change: Split) -> list[Hunk]:
    """The source hunks that change code and can be undone alone."""
    found = []
    for path in change.source_files:
        if not path.endswith(".py") or path not in change.candidate:
            continue
        old, new = (lines_of(text_at(tree, path)) for tree in (change.base, change.candidate))
        code = _code("".join(new))
        steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
        for tag, old_start, old_end, start, end in steps:
            undone = "".join(new[:start] + old[old_start:old_end] + new[end:])
            if tag != "equal" and _code(undone) not in (None, code):
                entry = Entry(undone.encode(), change.candidate[path].mode)
                found.append(Hunk(f"{path}:{start + 1}", patched(change.candidate, {path: entry})))
    return found


def unneeded(places: list[str]) -> Iterator[Note]:
    if places:
        yield Note(
            code="unneeded_hunk",
            message="The tests that prove the fix also pass without the change at "
            f"{listed(places)}. Drop it, or add a test that needs it.",
        )


def special_cases(change: Split) -> Iterator[Note]:
    """New comparisons in the source with values that the new tests use."""
    tested: Counter[object] = Counter()
    for path in set(change.test_files) - set(change.doctest_files):
        now, was = (Counter(_values(nodes_at(t, path))) for t in (change.candidate, change.base))
        tested += now - was

    for path in change.source_files:
        known = {value for value, _ in _compared(change.base, path)}
        fitted = {
            f"{value!r} at {path}:{line}"
            for value, line in _compared(change.candidate, path)
            if value in tested and value not in known and value not in _ORDINARY
        }
        if fitted:
            yield Note(
                code="special_case",
                message=f"The fix branches on values from its own test: {listed(sorted(fitted))}. "
                "Check that it mends the defect for other inputs too.",
            )


def _compared(tree: Tree, path: str) -> Iterator[tuple[object, int]]:
    for node in nodes_at(tree, path):
        if isinstance(node, ast.MatchValue) or (
            isinstance(node, ast.Compare) and isinstance(node.ops[0], _EQUALITIES)
        ):
            yield from ((value, node.lineno) for value in _operands(node))


def _operands(node: ast.AST) -> Iterator[object]:
    """The literals on either side, and not the keys or arguments that lead to a value."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Constant):
            yield child.value
        elif isinstance(child, ast.Tuple | ast.List | ast.Set | ast.UnaryOp):
            yield from _operands(child)


def _values(nodes: list[ast.AST]) -> list[object]:
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _code(text: str) -> str | None:
    """The source without its comments, layout and docstrings."""
    module = parse(text)
    if module is None:
        return None
    for node in ast.walk(module):
        if isinstance(body := getattr(node, "body", None), list):
            body[:] = [
                each
                for each in body
                if not (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
            ]
    return ast.dump(module)
