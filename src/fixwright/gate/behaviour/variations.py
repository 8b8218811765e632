"""Values near those that a test passes: boundaries, neighbours, empty ones and larger ones."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import TypeVar

from fixwright.languages.calls import Value

T = TypeVar("T")

LARGEST = 10**30
PIECES_CHANGED = 12

_PIECE = re.compile(r"\d+|[^\W\d_]+|\s+|.", re.DOTALL)
_PATH = re.compile(r"/(tmp|project|scratch|dev|proc|home|root|usr|var|etc)\b")
_MARKS = " -_./,:;=+&%#?'\"\\\n\té"


def variations(
    values: Sequence[tuple[str, Value]],
    peers: Sequence[tuple[str, Value]],
    stated: Sequence[Value],
    most: int,
) -> list[tuple[int, Value]]:
    """Each changes one value. `peers` come from other calls, and `stated` from the changed code."""
    streams = [
        [(at, each) for each in near(value, [v for name, v in peers if name == place], stated)]
        for at, (place, value) in enumerate(values)
    ]
    return list(islice(in_turn(streams), most))


def near(value: Value, peers: Sequence[Value], stated: Sequence[Value]) -> list[Value]:
    """The likeliest to matter come first."""
    own: Iterable[Value]
    if value == [] or _is_path(value):
        return []
    if isinstance(value, list):
        own, peers = _collections(value), ()
    elif value is None or isinstance(value, bool):
        own = [] if value is None else [not value]
    elif isinstance(value, str):
        own = _texts(value, [each for each in stated if isinstance(each, str)])
    else:
        own = _numbers(value, [each for each in stated if isinstance(each, int | float)])
    seen_elsewhere = (each for each in peers if not (isinstance(each, list) or _is_path(each)))
    odd = [None, 0 if isinstance(value, str) else "x"] if value is not None else []
    found = {repr(each): each for each in chain(in_turn([own, seen_elsewhere]), odd)}
    return [each for text, each in found.items() if text != repr(value)]


def _is_path(value: Value) -> bool:
    """A call might remove it."""
    return isinstance(value, str) and bool(_PATH.match(value))


def is_alike(value: Value, other: Value) -> bool:
    """Whether a function that takes the one can be expected to take the other."""
    return type(value) is type(other) or (type(value) is float and type(other) is int)


def in_turn(streams: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first of each, then the second of each, and so on."""
    rows = zip_longest(*([(each,) for each in stream] for stream in streams), fillvalue=())
    return (each for row in rows for cell in row for each in cell)


def _numbers(value: float, stated: Sequence[float]) -> Iterator[float]:
    if not abs(value) < LARGEST:
        return
    steps = (value + step for step in (1, -1, 2, -2, 10, -10, 100, -100))
    scaled = (value * by for by in (0, -1, 2, 10, 1000, 0.5, 0.1, 0.999, 1.001, 0.99, 0.9, 1e6))
    edges = (each + step for each in stated for step in (0, 1, -1))
    for each in in_turn([steps, scaled, edges, (1, -1, value * 10 + 9, value * 1000 + 999)]):
        if abs(each) < LARGEST:
            yield int(each) if isinstance(value, int) else float(each)
    yield from (value + 0.5, float(value))


def _texts(value: str, stated: Sequence[str]) -> Iterator[str]:
    whole = ("", value + "x", value[:-1], value.swapcase(), f" {value} ", value * 2, value[1:])
    pieces = _PIECE.findall(value)
    words = [at for at, piece in enumerate(pieces) if not piece.isspace()]
    chosen = words[:: max(1, len(words) // PIECES_CHANGED)]
    edited = in_turn(
        ["".join([*pieces[:at], new, *pieces[at + 1 :]]) for new in _instead_of(pieces[at])]
        for at in chosen
    )
    middle = len(value) // 2
    added = in_turn(
        (value + each, each + value, value[:middle] + each + value[middle:], each)
        for each in (*stated, *_MARKS)
    )
    return in_turn([(*whole, value.lower(), value.upper(), value * 20), edited, added])


def _instead_of(piece: str) -> list[str]:
    if piece.isdecimal() and len(piece) < 20:
        number = int(piece)
        return [str(number + 1), "0", f"{piece}000", str(abs(number - 1)), ""]
    if piece.isalpha():
        return [("q" if piece.islower() else "Q") * len(piece), "", piece.swapcase(), piece + "x"]
    return ["", piece * 2, "_" if piece == "-" else "-", " "]


def _collections(items: list[int]) -> list[list[int]]:
    return [[], items[:1], items[:-1], items[1:], items[::-1], items + items[-1:], items * 5]
