"""Search-and-replace edits, which leave every byte that they do not name as it was."""

import difflib
from collections.abc import Iterable, Sequence

from pydantic import Field

from fixwright.domain.errors import Refusal, did_you_mean
from fixwright.domain.record import Record
from fixwright.domain.tree import Entry, Tree, checked_path, lines_of


class Edit(Record):
    path: str
    search: str = Field(description="text that occurs exactly once; empty to create the file")
    replace: str


def apply_edits(base: Tree, edits: Iterable[Edit], delete: Sequence[str] = ()) -> Tree:
    tree = dict(base)
    for path in delete:
        _existing(tree, path)
        del tree[path]
    for edit in edits:
        tree[edit.path] = _replace(tree, edit) if edit.search else _create(tree, edit, base)
    return tree


def _existing(tree: Tree, path: str) -> Entry:
    if path not in tree:
        raise Refusal("edit_failed", f"{path} does not exist.{did_you_mean(path, tree)}")
    return tree[path]


def _create(tree: Tree, edit: Edit, base: Tree) -> Entry:
    """A file that is deleted and written again keeps its mode and its line ends."""
    try:
        path = checked_path(edit.path)
    except ValueError as error:
        raise Refusal("edit_failed", str(error)) from None

    if path in tree and tree[path].data:
        raise Refusal("edit_failed", f"{path} exists: `search` for the text to replace in it.")
    for other in tree:
        if path.startswith(other + "/") or other.startswith(path + "/"):
            raise Refusal("edit_failed", f"{path} cannot be made while {other} exists.")
    if (old := base.get(path)) is None or old.text is None:
        return Entry(edit.replace.encode())
    data = _with_ends(edit.replace, b"\r\n") if _mostly_crlf(old) else edit.replace.encode()
    return Entry(data, old.mode)


def _mostly_crlf(entry: Entry) -> bool:
    return 2 * entry.data.count(b"\r\n") > entry.data.count(b"\n")


def _with_ends(text: str, end: bytes) -> bytes:
    return text.encode().replace(b"\r\n", b"\n").replace(b"\n", end)


def _replace(tree: Tree, edit: Edit) -> Entry:
    entry = _existing(tree, edit.path)
    if entry.text is None:
        raise Refusal("edit_failed", f"{edit.path} is not a text file.")

    # Edits are written with \n. Try the file's usual line end first, then the other.
    for end in (b"\r\n", b"\n") if _mostly_crlf(entry) else (b"\n", b"\r\n"):
        search, replace = _with_ends(edit.search, end), _with_ends(edit.replace, end)
        # A last line with no end is usually quoted with one. Lend it one, and take it back after.
        lent = end if search not in entry.data and not entry.data.endswith(b"\n") else b""
        data = entry.data + lent
        if (first := data.find(search)) < 0:
            continue
        if data.find(search, first + 1) >= 0:
            message = f"{edit.path}: `search` occurs more than once. Add a line next to it."
            raise Refusal("edit_failed", message)
        return Entry(data.replace(search, replace).removesuffix(lent), entry.mode)

    nearest = _nearest(entry.text, edit.search)
    raise Refusal("edit_failed", f"{edit.path}: `search` was not found. {nearest}")


def _nearest(text: str, search: str) -> str:
    lines, height = lines_of(text), len(lines_of(search))
    windows = ["".join(lines[start : start + height]) for start in range(len(lines))]
    close = difflib.get_close_matches(search, windows, n=1, cutoff=0.5)
    if not close:
        return "Nothing in the file is like it."
    return f"The nearest text starts at line {windows.index(close[0]) + 1}:\n{close[0]}"
