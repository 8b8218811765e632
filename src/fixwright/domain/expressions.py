"""The owner's CEL expressions: compiled once, and read for the fields that they touch."""

import re
from collections.abc import Iterator
from typing import Any

import cel

from fixwright.domain.errors import did_you_mean
from fixwright.domain.fields import MISSING, child

VARIABLES = ("id", "at", "revision", "operation", "request", "result", "record_id")
EACH = "*"

_STEP = r"""\.\s*([A-Za-z_]\w*)\b(?!\s*\()|\[\s*(?:"([^"]*)"|'([^']*)'|(\d+))\s*\]"""
_TOKEN = re.compile(
    r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
    rf"| (?P<guard>\bhas\s*\(\s*)? (?<![\w.]) (?P<name>[A-Za-z_]\w*) (?P<steps>(?:{_STEP})*)"
    r"  (?: \s*\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s* (?P<binds>\w+) )?",
    re.VERBOSE,
)
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s*(\w+)")


class Expression:
    def __init__(self, source: str) -> None:
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            column = re.search(r"<input>:\d+:(\d+)", str(error))
            where = f" near column {column[1]}" if column else ""
            raise ValueError(f"{source!r} is not valid CEL{where}") from None

        for name in set(self._program.variables()) - {*VARIABLES, *_BOUND.findall(source)}:
            hint = did_you_mean(name, VARIABLES) or f' If it is text, write "{name}" in quotes.'
            raise ValueError(f"{source!r} reads {name}, which observations do not have.{hint}")

        self.source = source
        self.paths = sorted(set(_paths(source)))

    def evaluate(self, context: cel.Context) -> Any:
        return self._program.execute(context)

    def missing_result_field(self, error: Exception, result: Any) -> str | None:
        """The absent `result` field that explains `error`, if one does.

        CEL names only the last key of a failed read, not whose key it was.
        """
        for root, *path in self.paths:
            for parent, key in _gaps(result, path) if root == "result" else ():
                if (
                    (isinstance(error, KeyError) and error.args == (key,))
                    or (isinstance(error, IndexError) and isinstance(parent, list))
                    or (isinstance(error, TypeError) and not isinstance(parent, dict | list))
                ):
                    return ".".join([root, *path])
        return None


def _paths(source: str) -> Iterator[tuple[str, ...]]:
    """The paths that `source` reads outside `has()`; a macro's variable is `*` of its list."""
    roots: dict[str, tuple[str, ...]] = {"request": ("request",), "result": ("result",)}
    for token in _TOKEN.finditer(source):
        if token["name"] in roots:
            steps = ("".join(groups) for groups in re.findall(_STEP, token["steps"]))
            path = (*roots[token["name"]], *steps)
            if token["binds"]:
                roots[token["binds"]] = (*path, EACH)
            if not token["guard"]:
                yield path


def _gaps(value: Any, path: list[str]) -> Iterator[tuple[Any, str]]:
    """Each place where `path` cannot be followed: the value reached, and the key it lacks."""
    if not path:
        return
    key, *rest = path
    if key == EACH:
        for item in value if isinstance(value, list) else ():
            yield from _gaps(item, rest)
    elif (found := child(value, key)) is MISSING:
        yield value, key
    else:
        yield from _gaps(found, rest)
