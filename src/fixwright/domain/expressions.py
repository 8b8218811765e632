"""The owner's CEL expressions: compiled once, and read for the fields that they touch."""

import re
from collections.abc import Iterator
from typing import Any

from fixwright.domain import cel
from fixwright.domain.errors import did_you_mean
from fixwright.domain.fields import MISSING, child

VARIABLES = ("id", "at", "revision", "operation", "request", "result", "record_id")
EACH = "*"

_TYPES = ("bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint")

_STEP = r"""\.\s*([A-Za-z_]\w*)\b(?!\s*\()|\[\s*(?:"([^"]*)"|'([^']*)'|(\d+))\s*\]"""
_TOKEN = re.compile(
    r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """
    rf"| (?P<guard>\bhas\s*\(\s*)? (?<![\w.]) (?P<name>[A-Za-z_]\w*) (?P<steps>(?:{_STEP})*)"
    r"  (?: \s*\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s* (?P<binds>\w+) )?",
    re.VERBOSE,
)
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|map|filter)\s*\(\s*(\w+)")
_PYTHONS = {"True": "true", "False": "false", "None": "null"}
_HABITS = {
    "[\u2013\u2014\u2018\u2019\u201c\u201d\u00a0]": "Retype its typographic quote, dash or space.",
    r"\b(and|or|not)\b": "Write && for `and`, || for `or` and ! for `not`.",
    r"(?<![=!<>])=(?!=)|===": "Compare with == or !=.",
    r"""["']""": "A quote is left open. YAML ends a value at ` #`, outside 'single quotes'.",
}


class Expression:
    def __init__(self, source: str) -> None:
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            column = re.search(r"<input>:\d+:(\d+)", str(error))
            where = f" near column {column[1]}" if column else ""
            raise ValueError(f"{source!r} is not valid CEL{where}{_advice(source)}") from None

        self.variables = set(self._program.variables())
        types = _TYPES if re.search(r"\btype\s*\(", source) else ()
        for name in sorted(self.variables - {*VARIABLES, *types, *_BOUND.findall(source)}):
            quote = f""" If it is text, write '"{name}"': YAML takes off one pair of quotes."""
            hint = did_you_mean(name, VARIABLES, cutoff=0.75) or quote
            hint = f" Write {_PYTHONS[name]}." if name in _PYTHONS else hint
            raise ValueError(f"{source!r} reads {name}, which observations do not have.{hint}")

        self.source = source
        self.paths = sorted({path for path, tested in _paths(source) if not tested})
        self._tested = {path for path, tested in _paths(source) if tested}

    def keys_of(self, variable: str) -> set[str] | None:
        """The only keys of `variable` that it can touch, or None if it may touch any."""
        keys = re.findall(rf"\b{variable}\b(?:\.([A-Za-z_]\w*)\b(?!\s*[(/]))?", self.source)
        return set(keys) if all(keys) else None

    def evaluate(self, context: cel.Context) -> Any:
        return self._program.execute(context)

    def missing_result_field(
        self, error: Exception, result: Any, request: Any = None
    ) -> str | None:
        """The absent `result` field that explains `error`, if one does.

        CEL names only the last key of a failed read, not whose key it was. So a field that the
        expression tests with `has()` is not blamed for a key that the `request` lacks as well.
        """
        request_explains = any(
            _explains(error, request, path) for root, *path in self.paths if root == "request"
        )
        for root, *path in self.paths:
            excused = request_explains and (root, *path) in self._tested
            if root == "result" and not excused and _explains(error, result, path):
                return ".".join([root, *path])
        return None


def _advice(source: str) -> str:
    code = re.sub(r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """, "", source, flags=re.VERBOSE)
    return next((f". {advice}" for habit, advice in _HABITS.items() if re.search(habit, code)), "")


def _explains(error: Exception, value: Any, path: list[str]) -> bool:
    return any(
        (isinstance(error, KeyError) and error.args == (key,))
        or (isinstance(error, IndexError) and isinstance(parent, list))
        or (isinstance(error, TypeError) and not isinstance(parent, dict | list))
        for parent, key in _gaps(value, path)
    )


def _paths(source: str) -> Iterator[tuple[tuple[str, ...], bool]]:
    """Each path, and whether `has()` only tests it. A macro's variable is `*` of its list."""
    roots: dict[str, tuple[str, ...]] = {"request": ("request",), "result": ("result",)}
    for token in _TOKEN.finditer(source):
        if token["name"] in roots:
            steps = ("".join(groups) for groups in re.findall(_STEP, token["steps"]))
            path = (*roots[token["name"]], *steps)
            if token["binds"]:
                roots[token["binds"]] = (*path, EACH)
            yield path, bool(token["guard"])
            if token["guard"] and len(path) > 2 and path[-2] != EACH:
                yield path[:-1], False  # `has(result.a.b)` reads `result.a`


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
