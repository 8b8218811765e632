"""From a place in compiled JavaScript to its source, by version 3 of the source map format."""

import json
import posixpath
from collections.abc import Iterator

_DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"


def original(source_map: bytes, line: int, column: int | None) -> tuple[str, int] | None:
    """The source's path, as the map spells it, and its line. Lines and columns count from 1."""
    try:
        document = json.loads(source_map)
        segments = [each for each in _segments(document["mappings"], line) if each[0] == line]
        before = [each for each in segments if each[1] <= (column or 0)]
        *_, source, source_line = before[-1] if before else segments[0]
        path = posixpath.join(document.get("sourceRoot") or "", document["sources"][source])
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return path, source_line


def _segments(mappings: str, last_line: int) -> Iterator[tuple[int, int, int, int]]:
    """Line, column, source and source line. Each number is stored as a step from the last."""
    source, source_line = 0, 1
    for line, text in enumerate(mappings.split(";")[:last_line], 1):
        column = 1
        for steps in map(_numbers, filter(None, text.split(","))):
            column += steps[0]
            if len(steps) > 1:
                source, source_line = source + steps[1], source_line + steps[2]
                yield line, column, source, source_line


def _numbers(segment: str) -> list[int]:
    """Base 64 VLQ: five bits a digit, the lowest first, and the sign in the lowest of all."""
    numbers, value, shift = [], 0, 0
    for digit in map(_DIGITS.index, segment):
        value |= (digit & 31) << shift
        shift += 5
        if not digit & 32:
            numbers.append(-(value >> 1) if value & 1 else value >> 1)
            value = shift = 0
    return numbers
