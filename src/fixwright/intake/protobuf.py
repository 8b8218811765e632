"""A message's own fields, one at a time. The library can only parse all of a message at once."""

from collections.abc import Iterator
from contextlib import suppress

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


def fields_of(message: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Each one's number and bytes. It stops where the message is malformed."""
    at = 0
    with suppress(IndexError):
        while at < len(message):
            tag, at = _varint(message, at)
            number, kind = divmod(tag, 8)
            value, at = _varint(message, at) if kind in (_VARINT, _SIZED) else (0, at)
            size = value if kind == _SIZED else _FIXED_BYTES.get(kind, 0)
            yield number, message[at : at + size]
            at += size


def _varint(message: memoryview, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count in range(10):
        value |= (message[start + count] & 0x7F) << 7 * count
        if message[start + count] < 0x80:
            return value, start + count + 1
    raise IndexError("a varint has ten bytes at most")
