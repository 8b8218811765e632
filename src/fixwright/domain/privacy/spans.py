"""The parts of a text that are private."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

_PRIVATE, _CREDENTIAL = b"p", b"c"


class Span(NamedTuple):
    start: int
    end: int
    is_credential: bool = False


def shifted(spans: Iterable[Span], by: int) -> Iterator[Span]:
    return (Span(start + by, end + by, is_credential) for start, end, is_credential in spans)


def merged(spans: Iterable[Span], size: int) -> list[Span]:
    """In order, and none overlapping. A credential within a longer span stays a span of its own."""
    marks = bytearray(size)
    for start, end, is_credential in sorted(spans, key=lambda span: span.is_credential):
        marks[start:end] = (_CREDENTIAL if is_credential else _PRIVATE) * (end - start)
    runs = re.finditer(b"%b+|%b+" % (_PRIVATE, _CREDENTIAL), marks)
    return [Span(*run.span(), run[0].startswith(_CREDENTIAL)) for run in runs]


def rewritten(text: str, spans: Iterable[Span], other: Callable[[str, bool], str]) -> str:
    """`other` is given each span's text, and whether that is a credential."""
    pieces, done = list[str](), 0
    for start, end, is_credential in merged(spans, len(text)):
        pieces += text[done:start], other(text[start:end], is_credential)
        done = end
    return "".join(pieces) + text[done:]
