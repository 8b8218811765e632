"""Changes to a file's text by position, which touch no character outside themselves."""

import difflib
from collections.abc import Iterable, Iterator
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
    """One splice for each file that `head` rewrites."""
    return [
        Splice(path, 0, len(base[path].data.decode()), entry.data.decode())
        for path, entry in patch_between(base, head).items()
        if entry
    ]


def edits_between(base: Tree, head: Tree) -> list[Edit]:
    """Search-and-replace edits that rewrite the files of `base` as `head` has them."""
    return [
        edit
        for path, _, _, text in splices_between(base, head)
        for edit in _hunks(path, lines_of(base[path].data.decode()), lines_of(text))
    ]


def _hunks(path: str, old: list[str], new: list[str]) -> Iterator[Edit]:
    """Last hunk first, each with just enough lines around it to occur once."""
    opcodes = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    for tag, start, end, new_start, new_end in reversed(opcodes):
        if tag == "equal":
            continue
        text, after = "".join(old), [*old[:start], *new[new_start:new_end], *old[end:]]
        first, last = start, end
        while not _occurs_once(search := "".join(old[first:last]), text):
            first, last = max(first - 1, 0), min(last + 1, len(old))
        replace = "".join(after[first : last + len(after) - len(old)])
        yield Edit(path=path, search=search, replace=replace)
        old = after


def _occurs_once(part: str, text: str) -> bool:
    return text.find(part) == text.rfind(part)
