"""Whether a varied input is of the kind that the fix is for."""

import re
from collections.abc import Sequence

from fixwright.gate.behaviour.sides import Recorded, Varied
from fixwright.languages.calls import Value


def is_like(varied: Varied, source: Recorded, failing: Sequence[Recorded]) -> bool:
    """`source` is a call that the fix leaves alone, so the one varied value made the difference.

    It is like the failing input if that change sent it the same way through the old code, or gave
    it a trait of a failing value. A value that the failing calls do not have tells nothing.
    """
    ways = [call.old.lines for call in failing]
    if varied.old.lines in ways and source.old.lines not in ways:
        return True
    values = [value for call in failing for _, value in call.new.values]
    gained = traits(varied.now) - traits(varied.was)
    return any(gained & traits(value) for value in values)


def traits(value: Value) -> set[object]:
    if isinstance(value, str):
        words = re.findall(r"[^\W\d]{2,}", value.lower())
        kinds = (
            "0" if c.isdigit() else "A" if c.isupper() else "a" if c.islower() else c for c in value
        )
        return {*words, *kinds} if value else {("length", 0)}
    if isinstance(value, list):
        return {("length", min(len(value), 3)), ("repeats", len(set(value)) < len(value))}
    if value is None or isinstance(value, bool):
        return {("constant", value)}
    digits = f"{abs(value):e}".replace(".", "")[:2]
    return {("begins", digits), *([("sign", value < 0)] if value <= 0 else [])}
