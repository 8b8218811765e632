"""Observations from a table whose columns are dotted paths, such as `request.quantity`."""

import csv
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

from fixwright.adapters.json_records import Located, bounded_lines, too_large, undecoded
from fixwright.domain.errors import BadInput
from fixwright.domain.observation import Malformed, Observation

DELIMITERS = ",;\t|"
LINES_BEFORE_HEADER = 20

_TOO_LONG = "\0"
_PARTS = ("request", "result")
_REQUIRED = ("id", "at", "revision", "operation")
_NUMBER = re.compile(r"[+-]?(0|[1-9]\d*)(\.\d+)?([eE][+-]\d{1,2})?")
_LOCAL_NUMBER = re.compile(r"[+-]?\d{1,3}([., '\u00a0\u202f]\d{3})+([.,]\d+)?|[+-]?\d+,\d+")


def csv_records(path: Path, stream: TextIO, limit: int) -> Iterator[Located]:
    lines = (_TOO_LONG if line is None else line for line in bounded_lines(stream, limit))
    above, delimiter, header = _find_header(path, lines)
    columns = _columns(header)
    for name, count in Counter(filter(None, columns)).items():
        if count > 1:
            raise BadInput(f"{path}:{above}: two columns are named {name}.")

    csv.field_size_limit(max(csv.field_size_limit(), limit))
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t")
    while True:
        line = above + rows.line_num + 1
        try:
            cells = [cell.strip() for cell in next(rows)]
            if any(cells) and _columns(cells) != columns:  # joined files repeat the header
                yield line, _record(columns, cells, limit), None
        except StopIteration:
            return
        except csv.Error as error:
            yield line, Malformed(f"not CSV: {error}"), None
        except Malformed as fault:
            yield line, fault, None


def _find_header(path: Path, lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Exports put titles and blank rows above the header, and choose their own delimiter."""
    for number, line in enumerate(itertools.islice(lines, LINES_BEFORE_HEADER), 1):
        for delimiter in DELIMITERS:
            cells = next(
                csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            missing = [name for name in _REQUIRED if name not in _columns(cells)]
            if not missing:
                return number, delimiter, next(csv.reader([line], delimiter=delimiter))
            if len(missing) <= len(_REQUIRED) // 2:
                raise BadInput(f"{path}:{number}: the header has no column {missing[0]}.")
    raise BadInput(
        f"{path}: this is neither JSON nor CSV with a header such as "
        f"{','.join(_REQUIRED)},request.quantity,result.total."
    )


def _columns(header: list[str]) -> list[str]:
    """The envelope's names in any case; a column that is no part of an observation is blank."""
    columns = []
    for cell in header:
        part, dot, rest = cell.strip(' \t\ufeff\u00a0"').partition(".")
        part = part.lower().replace(" ", "_")
        known = part in _PARTS or (part in Observation.model_fields and not dot)
        columns.append(part + dot + rest if known else "")
    return columns


def _record(columns: list[str], cells: list[str], limit: int) -> dict[str, Any]:
    if any(_TOO_LONG in cell for cell in cells):
        raise too_large(limit)
    if fault := undecoded("".join(cells)):
        raise fault
    if any(cells[len(columns) :]):
        raise Malformed(f"{len(cells)} cells under {len(columns)} columns; quote cells with commas")

    record: dict[str, Any] = {}
    for column, cell in zip(columns, cells, strict=False):
        if column and cell:  # an empty cell is a field that the observation does not have
            _place(record, column, _value(column, cell) if column.startswith(_PARTS) else cell)
    return {part: {} for part in _PARTS} | {name: _lists(item) for name, item in record.items()}


def _place(record: dict[str, Any], column: str, value: Any) -> None:
    *parents, name = re.sub(r"\[(\d+)\]", r".\1", column).split(".")
    for parent in parents:
        record = record.setdefault(parent, {})
        if not isinstance(record, dict):
            raise Malformed(f"{column} lies inside {parent}, which already has a value")
    if name in record:
        raise Malformed(f"{column} has a value, and so do columns inside it")
    record[name] = value


def _lists(value: Any) -> Any:
    """Columns `lines.0.sku` and `lines.1.sku` describe a list."""
    if not isinstance(value, dict):
        return value
    items = {key: _lists(item) for key, item in value.items()}
    indices = [str(index) for index in range(len(items))]
    return [items[index] for index in indices] if items and set(indices) == set(items) else items


def _value(column: str, cell: str) -> Any:
    """A cell that is JSON is that value. A leading zero, as in `007`, marks text."""
    if cell.lower() in ("true", "false", "null"):
        return json.loads(cell.lower())
    if _NUMBER.fullmatch(cell) or cell[0] in '[{"':
        try:
            return json.loads(cell.removeprefix("+"))
        except (ValueError, RecursionError):
            return cell
    if _LOCAL_NUMBER.fullmatch(cell):
        raise Malformed(
            f"{column} is {cell}, which could be more than one number; write it like 1234.5, "
            'or as text inside "double quotes"'
        )
    return cell
