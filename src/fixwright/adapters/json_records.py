"""JSON records from a stream, in bounded memory, picking up again after a broken one."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO, TypeAlias

from fixwright.domain.observation import Malformed

Located: TypeAlias = tuple[int, Any, int | None]
"""A record's line, its value or else a `Malformed`, and its size in bytes if known."""

_DECODER = json.JSONDecoder()
_GAP = re.compile(r"[\s,\ufeff]*")
_UNDECODED = re.compile("[\udc80-\udcff]")


def too_large(limit: int) -> Malformed:
    return Malformed(f"larger than limits.observation_bytes ({limit:,})")


def undecoded(text: str) -> Malformed | None:
    if not text.isascii() and _UNDECODED.search(text):
        return Malformed("not UTF-8; save the file as UTF-8")
    return None


def bounded_lines(stream: TextIO, limit: int) -> Iterator[str | None]:
    """Each line, or None for one too long to hold."""
    while line := stream.readline(limit + 2):
        if len(line) < limit + 2 or line.endswith("\n"):
            yield line
            continue
        while line and not line.endswith("\n"):
            line = stream.readline(limit)
        yield None


def json_lines(stream: TextIO, limit: int) -> Iterator[Located]:
    for number, line in enumerate(bounded_lines(stream, limit), 1):
        if line is None:
            yield number, too_large(limit), None
        elif text := line.strip().strip("\ufeff\x1a,"):
            try:
                yield number, undecoded(text) or json.loads(text), _size(text)
            except (ValueError, RecursionError) as error:
                yield number, _not_json(error), None


def json_sequence(stream: TextIO, skip: int, limit: int, *, bracketed: bool) -> Iterator[Located]:
    """The items of an array that opens within `skip` characters, or objects one after another."""
    window = _Window(stream, ahead=4 * limit)  # indentation may make a record look larger
    window.move_to(skip)
    while (first := window.next_character()) not in ("", "]"):
        line, start = window.line, window.position
        try:
            value, end = _DECODER.raw_decode(window.text, start)
        except (ValueError, RecursionError) as error:
            cut_off = not window.exhausted and _ran_out(error, window.text)
            yield line, too_large(limit) if cut_off else _not_json(error), None
            if not window.skip_broken_record():
                return
        else:
            text = window.text[start:end]
            size = _size(text)
            yield line, undecoded(text) or value, size if size <= limit else None
            window.move_to(end)

    if bracketed and not first:
        yield window.line, Malformed("the array never closes; the file may be cut short"), None
    elif first:
        window.move_to(window.position + 1)
        if window.next_character() == "[":  # another file's array, appended to this one
            yield window.line, Malformed("a second array follows; join them into one"), None


class _Window:
    """A cursor over a stream that always has `ahead` characters in view, if there are so many."""

    def __init__(self, stream: TextIO, ahead: int) -> None:
        self._stream, self._ahead = stream, ahead
        self.text, self.position, self.line, self.exhausted = "", 0, 1, False
        self.move_to(0)

    def move_to(self, position: int) -> None:
        self.line += self.text.count("\n", self.position, position)
        self.position = position
        while not self.exhausted and len(self.text) - self.position < self._ahead:
            more = self._stream.read(self._ahead)
            behind = min(self.position, 200)  # enough to tell a record's indentation
            self.text, self.position = self.text[self.position - behind :] + more, behind
            self.exhausted = not more

    def next_character(self) -> str:
        while (gap := _GAP.match(self.text, self.position)) and gap.end() > self.position:
            self.move_to(gap.end())
        return self.text[self.position : self.position + 1]

    def skip_broken_record(self) -> bool:
        """Move to the next brace that is indented as this record is, or that opens a whole one."""
        indent = self._indent()
        while True:
            brace = self.text.find("{", self.position + 1)
            if brace < 0 and self.exhausted:
                return False
            self.move_to(brace if brace >= 0 else len(self.text) - 1)
            if brace >= 0 and ((indent is not None and self._indent() == indent) or self._whole()):
                return True

    def _indent(self) -> str | None:
        before = self.text[max(0, self.position - 200) : self.position].rpartition("\n")[2]
        return None if before.strip() else before

    def _whole(self) -> bool:
        try:
            value, _ = _DECODER.raw_decode(self.text, self.position)
        except (ValueError, RecursionError):
            return False
        return "request" in value and "result" in value


def _size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _ran_out(error: Exception, text: str) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.pos >= len(text) - len("false")
    )


def _not_json(error: Exception) -> Malformed:
    if isinstance(error, RecursionError):
        return Malformed("nested deeper than limits.observation_depth")
    return Malformed(f"not JSON: {getattr(error, 'msg', error)}")
