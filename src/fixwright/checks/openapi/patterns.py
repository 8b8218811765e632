"""Which of a schema's `pattern` and `format` are asserted, and how."""

import re
import warnings
from collections.abc import Callable
from functools import lru_cache

import jsonschema_rs

from fixwright.checks.openapi.node import Node
from fixwright.domain.record import JsonObject

LIMITS = jsonschema_rs.FancyRegexOptions(backtrack_limit=20_000)
"""Only lookaround and backreferences backtrack. Other patterns take linear time."""
BACKTRACKED_CHARACTERS = 1_000


def _matcher(pattern: str) -> Callable[[str], bool]:
    fullmatch = re.compile(pattern, re.ASCII | re.IGNORECASE).fullmatch
    return lambda text: fullmatch(text) is not None


_DATE = r"\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
FORMATS = {
    "date": _matcher(_DATE),
    # RFC 3339 needs the offset, but the frameworks that write these files often leave it out.
    "date-time": _matcher(_DATE + r"[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d(:?\d\d)?)?"),
    "uuid": _matcher(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}"),
}

_BACKTRACKS = re.compile(r"\(\?<?[=!]|\\[1-9k]")
_BETWEEN_SLASHES = re.compile(r"/(\^.*|.*\$)/[a-z]*")
_HYPHEN_AFTER_CLASS = re.compile(r"(\\[wds])-")


def usable_pattern(node: Node, pattern: str) -> str | None:
    """As the validator spells it. None for a sound pattern that the validator cannot run."""
    if _BETWEEN_SLASHES.fullmatch(pattern):
        node.refuse("write the pattern without the slashes around it.")
    respelled = _HYPHEN_AFTER_CLASS.sub(r"\1\\-", pattern).replace("[^]", r"[\s\S]")
    if usable := next(filter(_compiles, [pattern, respelled]), None):
        return usable
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(re.sub(r"\\[pP]\{[^}]*\}|\(\?<\w+>", _stand_in, respelled))
    except (re.error, OverflowError, RecursionError) as error:
        node.refuse(f"this is not a regular expression: {error}.")
    return None


def spare_long_texts(schema: JsonObject) -> None:
    """Within its limit, a pattern that backtracks can still take seconds on a long text."""
    if _BACKTRACKS.search(schema.get("pattern", "")):
        is_short, rule = {"maxLength": BACKTRACKED_CHARACTERS}, {"pattern": schema.pop("pattern")}
        schema.setdefault("allOf", []).append({"if": is_short, "then": rule})


def _stand_in(unknown_to_python: re.Match[str]) -> str:
    return "(" if unknown_to_python[0].startswith("(") else "a"


@lru_cache(maxsize=1_024)
def _compiles(pattern: str) -> bool:
    try:
        jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=LIMITS)
    except ValueError:
        return False
    return True
