"""Whether a varied input is of the kind that the fix is for."""

import re
from collections.abc import Sequence
from decimal import Decimal

from fixwright.gate.behaviour.sides import Recorded, Varied
from fixwright.languages.calls import Value


def is_like(varied: Varied, source: Recorded, failing: Sequence[Recorded]) -> bool:
    """`source` is a call that the fix leaves alone, so the one varied value made the difference.

    It is like a failing input if it has the same results, if that value sent it the same way
    through the old code, or if the value gained a trait that a failing one has.
    """
    if any(
        (varied.old.outcome, varied.new.outcome) == (c.old.outcome, c.new.outcome) for c in failing
    ):
        return True
    ways = [call.old.lines for call in failing]
    if varied.old.lines in ways and (source.old.lines not in ways or _is_a_trend(varied, failing)):
        return True

    def gained(value: Value) -> set[object]:
        return {_kind_of(trait) for trait in traits(value) - traits(varied.was)}

    own = gained(varied.now)
    return not own or any(own & gained(value) for call in failing for _, value in call.new.values)


def _is_a_trend(varied: Varied, failing: Sequence[Recorded]) -> bool:
    """If 2, 5 and 12 fail where 1 does not, the fix is for more than one, and so for 3 too."""
    was, now = varied.was, varied.now
    if not (isinstance(was, int | float) and isinstance(now, int | float)):
        return False
    here = (value for call in failing for place, value in call.new.values if place == varied.place)
    beyond = [each for each in here if isinstance(each, int | float) and each != was]
    alike = [traits(each) for each in beyond if (each > was) == (now > was)]
    return bool(alike) and not set.intersection(*alike)


def _kind_of(trait: object) -> object:
    """A fix for one word, or one mark of punctuation, is rightly a fix for others."""
    if not isinstance(trait, str):
        return trait
    return "word" if trait[1:] else trait if trait.isalnum() else "mark"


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
    digits = f"{Decimal(abs(value)):e}".replace(".", "")[:2]
    return {("begins", digits), *([("sign", value < 0)] if value <= 0 else [])}
