"""The checks across requests that `init` proposes, each with what it makes of the sample."""

from collections.abc import Sequence

from fixwright.checks.across.verdicts import ITEMS
from fixwright.checks.inference import Tried, infer_checks, try_checks
from fixwright.domain.observation import Observation
from fixwright.onboarding.rules import Trial

_SAYS = {
    "read_back": "What was written reads back.",
    "gone": "What was deleted is gone.",
    "unchanged": "A repeated request changes nothing.",
    "same": "One caller is shown the same values everywhere.",
}


def propose_checks(seen: Sequence[Observation]) -> list[Trial]:
    return [_trial(each) for each in try_checks(infer_checks(seen), seen)]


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
