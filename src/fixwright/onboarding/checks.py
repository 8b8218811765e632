"""The checks across requests that `init` proposes, each with what it makes of the sample."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from fixwright.checks.across.verdicts import ITEMS
from fixwright.checks.exchange import PARAMETER, pattern_of
from fixwright.checks.inference import infer_checks
from fixwright.checks.trial import Tried, try_checks
from fixwright.domain.observation import ID_PLACEHOLDER, Observation
from fixwright.domain.privacy import route_of, vocabulary_of
from fixwright.domain.record import JsonObject, compact
from fixwright.onboarding.rules import Trial, source_in

_SAYS = {
    "read_back": "What was written reads back.",
    "gone": "What was deleted is gone.",
    "unchanged": "A repeated request changes nothing.",
    "same": "One caller is shown the same values everywhere.",
}


def propose_checks(
    folder: Path, seen: Sequence[Observation], openapi: JsonObject | None
) -> list[Trial]:
    """A route or a key is written into a check only if the service's source spells it."""
    if not any(pattern_of(each.operation) for each in seen):
        return []
    words = vocabulary_of(source_in(folder), [compact(openapi)] if openapi else [])

    @cache
    def public(operation: str) -> str:
        return route_of((pattern_of(operation) or "").replace(PARAMETER, ID_PLACEHOLDER), words)

    # Its ids are read from its path, so one that has none of its own keeps the operation's.
    routed = [
        each.model_copy(
            update={
                "operation": public(each.operation),
                "request": {"path": each.operation.partition(" ")[2], **each.request},
            }
        )
        for each in seen
    ]
    return [_trial(each) for each in try_checks(infer_checks(routed, words.is_key), seen)]


def _trial(tried: Tried) -> Trial:
    first, is_tried = next(iter(tried.flags), None), tried.compared >= ITEMS
    return Trial(
        name=tried.check.name,
        says=_SAYS[tried.check.expect],
        check=tried.check,
        problem=None if is_tried else "The sample has too few such requests to try it.",
        covers=tried.compared,
        flags=[each.observation for each in tried.flags],
        example=first and f"{first.observation}: in {first.operation}, {first}",
    )
