"""Edits as splices of a file's text, which leave every other byte as it was.

Mutations put marks around each operand in place of parentheses. Finding which of those are needed
means parsing the file again for each, so it is done only for an edit that passes.
"""

import ast
import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

from fixwright.domain.python_source import decoded, encoding_of
from fixwright.domain.text import differences
from fixwright.domain.tree import Entry, Tree, patch_between
from fixwright.languages.python.syntax import parse

_LINES = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_encoding_of = lru_cache(maxsize=64)(encoding_of)
OPEN, CLOSE = "\ufdd0", "\ufdd1"
"""Parentheses that may not be needed. Unicode reserves these code points for internal use."""
_UNPROVEN = "\ufdd2"
"""Goes on both sides of a new condition, which must later be shown to matter."""
_UNPROVEN_CONDITION = re.compile(f"{_UNPROVEN}[^{_UNPROVEN}]*{_UNPROVEN}")
_AS_PARENTHESES = str.maketrans(OPEN + CLOSE, "()", _UNPROVEN)
_TOKEN = re.compile(r"\w+|[-+*/%<>=!&|^]+")
_INNERMOST = re.compile(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}")


class Splice(NamedTuple):
    path: str
    start: int
    end: int
    text: str


def python_lines(text: str) -> list[str]:
    """The lines with their ends. Unlike `str.splitlines`, a form feed does not end one."""
    return _LINES.findall(text)


def applied(text: str, splices: Iterable[Splice]) -> str:
    """Positions count characters of the text before any splice."""
    for _, start, end, new in sorted(splices, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def spliced(tree: Tree, splices: Iterable[Splice]) -> Tree:
    """`tree` with every splice made, in each file's own encoding."""
    changed = dict(tree)
    for splice in sorted(splices, reverse=True):
        entry = changed[splice.path]
        changed[splice.path] = Entry(_spliced_bytes(entry.data, splice), entry.mode)
    return changed


def _spliced_bytes(data: bytes, splice: Splice) -> bytes:
    """Only the changed part is encoded, since some characters have two encodings."""
    encoding, text = _encoding_of(data), decoded(data)
    decoder = codecs.getincrementaldecoder(encoding)

    def offset(position: int) -> int:
        sizes = range(len(data))
        return bisect_left(sizes, position, key=lambda n: len(decoder("replace").decode(data[:n])))

    old, new = text[splice.start : splice.end], splice.text
    parts, kept_to = [], 0
    for start, end, first, last in differences(old, new):
        # A character that the encoding lacks can only be in a string, so an escape will do.
        written = new[first:last].encode(encoding, "backslashreplace")
        parts += [data[kept_to : offset(splice.start + start)], written]
        kept_to = offset(splice.start + end)
    return b"".join([*parts, data[kept_to:]])


def splices_between(base: Tree, head: Tree) -> list[Splice]:
    """One splice for each run of lines that `head` rewrites."""
    splices = []
    for path in patch_between(base, head):
        old, new = (python_lines(decoded(tree[path].data)) for tree in (base, head))
        starts = [0, *accumulate(map(len, old))]
        for start, end, first, last in differences(old, new):
            splices.append(Splice(path, starts[start], starts[end], "".join(new[first:last])))
    return splices


def for_the_sandbox(tree: Tree, splices: Iterable[Splice]) -> list[tuple[str, int, int, str, str]]:
    """The splices as JSON, each with its file's encoding."""
    return [(*each, _encoding_of(tree[each.path].data)) for each in splices]


def grouped(text: str) -> str:
    return f"{OPEN}{text}{CLOSE}"


def unproven(condition: str) -> str:
    return f"{_UNPROVEN}{condition}{_UNPROVEN}"


def with_parentheses(text: str) -> str:
    return text.translate(_AS_PARENTHESES)


@dataclass(frozen=True)
class Candidate:
    """One edit to try."""

    kind: str
    path: str
    line: int
    function: str | None
    marked: tuple[Splice, ...]
    cost: float
    """Lower for a likelier mutation at a more suspicious statement."""
    turn: int = 0
    """Its position in the order in which edits are generated."""

    @property
    def splices(self) -> list[Splice]:
        return [each._replace(text=with_parentheses(each.text)) for each in self.marked]

    @property
    def with_constant_condition(self) -> list[list[Splice]]:
        """The edit with its unproven condition always true, and always false, if it has one."""
        if not any(_UNPROVEN in each.text for each in self.marked):
            return []
        return [
            [
                e._replace(text=with_parentheses(_UNPROVEN_CONDITION.sub(truth, e.text)))
                for e in self.marked
            ]
            for truth in ("True", "False")
        ]

    @property
    def size(self) -> int:
        """In tokens, so that a short name is no smaller an edit than a long one."""
        return sum(len(_TOKEN.findall(each.text)) for each in self.marked)

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}"

    def applied_to(self, base: Tree) -> Tree:
        """`base` with this edit, keeping only the added parentheses that change its meaning."""
        old = decoded(base[self.path].data)
        text = applied(old, self.marked).replace(_UNPROVEN, "")
        meaning = _meaning(text)
        while group := _INNERMOST.search(text):
            before, after = text[: group.start()], text[group.end() :]
            bare = before + group[1] + after
            text = bare if _meaning(bare) == meaning else f"{before}({group[1]}){after}"
        return spliced(base, [Splice(self.path, 0, len(old), text)])

    def meaning(self, base: Tree) -> tuple[str, str | None]:
        """A key that is equal for edits that give the same program."""
        return self.path, _meaning(applied(decoded(base[self.path].data), self.marked))


def _meaning(text: str) -> str | None:
    root = parse(with_parentheses(text))
    return ast.dump(root) if root else None
