"""Streams observations from JSON Lines, a JSON array or CSV. A bad record stops nothing."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from fixwright.adapters.csv_records import csv_records
from fixwright.adapters.files import open_text
from fixwright.adapters.json_records import Located, json_lines, json_sequence
from fixwright.domain.errors import BadInput
from fixwright.domain.observation import Malformed, Observation, read_observation
from fixwright.domain.profile import Limits

HEAD_CHARACTERS = 16_384

_LIST_START = re.compile(r'\s*(\[|\{\s*"observations"\s*:\s*\[)(?=\s*[{\]])')
_SPREAD_OBJECT = re.compile(r'\s*\{[ \t]*\n\s*"')
_JSON_LINE = re.compile(r"^\s*\{", re.MULTILINE)


def read_observations(path: Path, limits: Limits) -> Iterator[tuple[int, Observation | Malformed]]:
    """Each record with the line on which it starts. The content decides the format."""
    with open_text(path) as stream:
        for line, raw, size in _records(path, stream, limits.observation_bytes):
            try:
                yield (
                    line,
                    raw if isinstance(raw, Malformed) else read_observation(raw, limits, size),
                )
            except Malformed as fault:
                yield line, fault


def _records(path: Path, stream: TextIO, limit: int) -> Iterator[Located]:
    head = stream.read(HEAD_CHARACTERS)
    whole: Any = _Rewound(head, stream)
    if "\0" in head[:100]:
        raise BadInput(f"{path}: this is not text. Save it as JSON Lines, JSON or CSV, in UTF-8.")
    if start := _LIST_START.match(head) or re.match(r"\s*\[", head):
        return json_sequence(whole, start.end(), limit, bracketed=True)
    if _SPREAD_OBJECT.match(head):
        return json_sequence(whole, 0, limit, bracketed=False)
    if _JSON_LINE.search(head[: len(head) if path.suffix != ".csv" else 0]) or not head.strip():
        return json_lines(whole, limit)
    return csv_records(path, whole, limit)


class _Rewound:
    """A stream with its first characters put back, since a pipe cannot seek."""

    def __init__(self, head: str, rest: TextIO) -> None:
        self._head, self._rest = io.StringIO(head), rest

    def read(self, size: int) -> str:
        return self._head.read(size) or self._rest.read(size)

    def readline(self, size: int) -> str:
        line = self._head.readline(size)
        if line.endswith("\n") or len(line) == size:
            return line
        return line + self._rest.readline(size - len(line))
