"""Search-and-replace edits, which leave every byte that they do not name as it was."""

import difflib
import re
from collections.abc import Iterable, Sequence

from pydantic import Field

from fixwright.domain.errors import Refusal, did_you_mean
from fixwright.domain.record import Record
from fixwright.domain.redaction import MARK, private_key_lines, redact, secrets_of, without_lines
from fixwright.domain.secret_files import holds_secrets
from fixwright.domain.tree import (
    Entry,
    Tree,
    checked_path,
    folders_above,
    lines_of,
    patch_between,
    patched,
)

PLACES_NAMED = 10
WINDOWS_COMPARED = 20


class Edit(Record):
    path: str
    search: str = Field(description="occurs exactly once; empty makes the file")
    replace: str


class Addition(Record):
    path: str
    text: str


class Rename(Record):
    path: str
    to: str


def apply_edits(
    base: Tree,
    edits: Iterable[Edit],
    delete: Sequence[str] = (),
    *,
    rename: Sequence[Rename] = (),
    append: Sequence[Addition] = (),
) -> Tree:
    """Deletions first, then renames, edits and additions: each sees those before it."""
    tree, folders = dict(base), {folder for path in base for folder in folders_above(path)}
    for path in delete:
        _existing(tree, path)
        del tree[path]
    for move in rename:
        entry = _existing(tree, move.path)
        if move.to in tree:
            raise Refusal("edit_failed", f"{move.path} cannot become {move.to}, which exists.")
        del tree[move.path]
        tree[_free_path(tree, folders, move.to)] = entry
    for edit in edits:
        tree[edit.path] = (
            _replace(tree, edit) if edit.search else _create(tree, folders, edit, base)
        )
    for addition in append:
        tree[addition.path] = _append(tree, addition)
    return patched(base, patch_between(base, tree))


def _existing(tree: Tree, path: str) -> Entry:
    if path.startswith("../"):
        raise Refusal("edit_failed", f"{path} is outside the service, and can only be read.")
    if path not in tree:
        raise Refusal("edit_failed", f"{path} does not exist.{did_you_mean(path, tree)}")
    if holds_secrets(path):
        raise Refusal("edit_failed", f"{path} holds secrets, so it cannot be read or changed.")
    return tree[path]


def _text_file(tree: Tree, path: str) -> Entry:
    if (entry := _existing(tree, path)).text is None:
        raise Refusal("edit_failed", f"{path} is not a text file.")
    return entry


def _free_path(tree: Tree, folders: set[str], path: str) -> str:
    """`folders` has each that ever held a file, so that few paths cost a search of the tree."""
    try:
        checked_path(path)
    except ValueError as error:
        raise Refusal("edit_failed", str(error)) from None
    above = (each for each in folders_above(path) if each in tree)
    below = (each for each in (tree if path in folders else ()) if each.startswith(path + "/"))
    if other := next(above, None) or next(below, None):
        raise Refusal("edit_failed", f"{path} cannot be made while {other} exists.")
    folders.update(folders_above(path))
    return path


def _create(tree: Tree, folders: set[str], edit: Edit, base: Tree) -> Entry:
    """A file that is deleted and written again keeps its mode and its line ends."""
    path = _free_path(tree, folders, edit.path)
    if path in tree and tree[path].data:
        raise Refusal("edit_failed", f"{path} exists: `search` for the text to replace in it.")
    if (old := base.get(path)) is None or old.text is None:
        return Entry(edit.replace.encode())
    if MARK in edit.replace and MARK not in old.text and MARK in redact(old.text):
        raise Refusal(
            "edit_failed", f"{path} holds a secret that you cannot see. Edit it in place."
        )
    data = _with_ends(edit.replace, b"\r\n") if _mostly_crlf(old) else edit.replace.encode()
    return Entry(data, old.mode)


def _append(tree: Tree, addition: Addition) -> Entry:
    entry = _text_file(tree, addition.path)
    is_open = entry.data and not entry.data.endswith(b"\n")
    text = ("\n" if is_open else "") + addition.text.removesuffix("\n") + "\n"
    return Entry(entry.data + _with_ends(text, _ends(entry)[0]), entry.mode)


def _mostly_crlf(entry: Entry) -> bool:
    return 2 * entry.data.count(b"\r\n") > entry.data.count(b"\n")


def _ends(entry: Entry) -> tuple[bytes, bytes]:
    """The file's usual line end, and the other."""
    return (b"\r\n", b"\n") if _mostly_crlf(entry) else (b"\n", b"\r\n")


def _with_ends(text: str, end: bytes) -> bytes:
    return text.encode().replace(b"\r\n", b"\n").replace(b"\n", end)


def _unredacted(edit: Edit, text: str) -> Edit:
    """A model quotes a file as it saw it. Each mark that it keeps becomes its secret again."""
    if MARK not in edit.search or edit.search in text or not (secrets := secrets_of(text)):
        return edit
    any_secret = f"({'|'.join(map(re.escape, [*secrets, MARK]))})"
    pattern = any_secret.join(map(re.escape, edit.search.split(MARK)))
    found = list(re.finditer(pattern, text.removesuffix("\n") + "\n"))
    if not found:
        return edit
    hidden, (first, *rest) = found[0].groups(), edit.replace.split(MARK)
    if found[1:] or len(rest) not in (0, len(hidden)):
        advice = "Quote enough to match once, and keep each such mark, in order."
        raise Refusal("edit_failed", f"{edit.path}: {MARK} stands for a secret. {advice}")
    replace = first + "".join(secret + after for secret, after in zip(hidden, rest, strict=False))
    return Edit(path=edit.path, search=found[0][0], replace=replace)


def _replace(tree: Tree, edit: Edit) -> Entry:
    entry = _text_file(tree, edit.path)
    text = (entry.text or "").replace("\r\n", "\n")
    edit = _unredacted(edit, text)
    for end in _ends(entry):  # edits are written with \n
        search, replace = _with_ends(edit.search, end), _with_ends(edit.replace, end)
        # A last line with no end is usually quoted with one, so add one while matching.
        added_end = end if search not in entry.data and not entry.data.endswith(b"\n") else b""
        data = entry.data + added_end
        starts = [each.start() for each in re.finditer(b"(?=%s)" % re.escape(search), data)]
        if len(starts) == 1:
            return Entry(data.replace(search, replace).removesuffix(added_end), entry.mode)
        if starts:
            lines = ", ".join(str(data.count(b"\n", 0, at) + 1) for at in starts[:PLACES_NAMED])
            message = f"`search` occurs more than once, at lines {lines}. Add a line next to it."
            raise Refusal("edit_failed", f"{edit.path}: {message}")

    nearest = _nearest(without_lines(text, private_key_lines(text)), edit.search)
    raise Refusal("edit_failed", f"{edit.path}: `search` was not found. {nearest}")


def _nearest(text: str, search: str) -> str:
    """Comparing by character is slow, so only the windows that share most words are compared."""
    lines, height, words = lines_of(text), len(lines_of(search)), set(re.findall(r"\w+", search))
    windows = ["".join(lines[start : start + height]) for start in range(len(lines))]
    likely = sorted(windows, key=lambda each: len(words ^ set(re.findall(r"\w+", each))))
    respaced = [each for each in likely if each.split() == search.split()]
    close = respaced or difflib.get_close_matches(search, likely[:WINDOWS_COMPARED], 1, 0.5)
    if not close:
        return "Nothing in the file is like it."
    how = ", and differs only in white space" if respaced else ""
    return f"The nearest text starts at line {windows.index(close[0]) + 1}{how}:\n{close[0]}"
