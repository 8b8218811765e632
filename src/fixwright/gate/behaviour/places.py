"""Where a change lies: its lines, and the functions that hold them on each side."""

from fixwright.domain.text import differences
from fixwright.domain.tree import Tree, text_at
from fixwright.languages.calls import Lines
from fixwright.languages.protocol import Change, SourceFunction
from fixwright.languages.registry import language_of_file


def new_lines(old: Tree, new: Tree, path: str) -> set[int]:
    """The numbers of the lines in `new` that say something else than `old` does."""
    was, now = ([line.strip() for line in text_at(tree, path).split("\n")] for tree in (old, new))
    spans = (range(start, end) for _, _, start, end in differences(was, now))
    return {at + 1 for span in spans for at in span if now[at]}


def changed_functions(change: Change, path: str) -> set[str]:
    """The labels of those that differ, or hold one that does."""
    return {
        each.label
        for old, new in ((change.base, change.candidate), (change.candidate, change.base))
        for lines in [new_lines(old, new, path)]
        for each in _functions(new, path)
        if any(each.first <= line <= each.last for line in lines)
    }


def lines_of_functions(tree: Tree, path: str, labels: set[str]) -> list[Lines]:
    return [(each.first, each.last) for each in _functions(tree, path) if each.label in labels]


def _functions(tree: Tree, path: str) -> list[SourceFunction]:
    try:
        return list(language_of_file(path).functions(path, tree[path].data)) if path in tree else []
    except (SyntaxError, ValueError, RecursionError):  # the project's language may be newer
        return []
