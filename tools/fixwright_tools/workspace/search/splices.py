"""Changes to a file's text by position, which touch no character outside themselves."""

import difflib
from collections.abc import Iterable, Iterator
from itertools import accumulate, takewhile
from typing import NamedTuple

from fixwright.domain.edits import Edit
from fixwright.domain.tree import Entry, Tree, lines_of, patch_between


class Splice(NamedTuple):
    path: str
    start: int
    end: int
    text: str


def spliced(tree: Tree, splices: Iterable[Splice]) -> Tree:
    """`tree` with every splice made. Positions count characters of the text as it was."""
    changed = dict(tree)
    for path, start, end, new in sorted(splices, reverse=True):
        text = changed[path].data.decode()
        changed[path] = Entry((text[:start] + new + text[end:]).encode(), changed[path].mode)
    return changed


def splices_between(base: Tree, head: Tree) -> list[Splice]:
    """One splice for each run of lines that `head` rewrites."""
    splices = []
    for path, old, new in _rewritten(base, head):
        starts = [0, *accumulate(map(len, old))]
        for start, end, lines in _differences(old, new):
            splices.append(Splice(path, starts[start], starts[end], "".join(lines)))
    return splices


def edits_between(base: Tree, head: Tree) -> list[Edit]:
    """Search-and-replace edits that rewrite the files of `base` as `head` has them."""
    return [edit for file in _rewritten(base, head) for edit in _hunks(*file)]


def _rewritten(base: Tree, head: Tree) -> Iterator[tuple[str, list[str], list[str]]]:
    for path, entry in patch_between(base, head).items():
        if entry:
            yield path, lines_of(base[path].data.decode()), lines_of(entry.data.decode())


def _differences(old: list[str], new: list[str]) -> list[tuple[int, int, list[str]]]:
    """Where each run of changed lines starts and ends in `old`, and what it becomes."""
    pairs = zip(old, new, strict=False)
    same = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    opcodes = difflib.SequenceMatcher(None, old[same:], new[same:], autojunk=False).get_opcodes()
    return [
        (same + start, same + end, new[same + first : same + last])
        for tag, start, end, first, last in opcodes
        if tag != "equal"
    ]


def _hunks(path: str, old: list[str], new: list[str]) -> Iterator[Edit]:
    """Last hunk first, each with just enough lines around it to occur once."""
    for start, end, lines in reversed(_differences(old, new)):
        text, after = "".join(old), [*old[:start], *lines, *old[end:]]
        first, last = start, end
        while not _occurs_once(search := "".join(old[first:last]), text):
            first, last = max(first - 1, 0), min(last + 1, len(old))
        replace = "".join(after[first : last + len(after) - len(old)])
        yield Edit(path=path, search=search, replace=replace)
        old = after


def _occurs_once(part: str, text: str) -> bool:
    return text.find(part) == text.rfind(part)
