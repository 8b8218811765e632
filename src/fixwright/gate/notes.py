"""Turns a list of reasons into a verdict. A code that is not listed here is a rejection."""

from collections.abc import Callable, Sequence

from fixwright.domain.gate import Note, Verdict
from fixwright.domain.text import exact_line

SHOWN = 3

INCONCLUSIVE = frozenset(
    {
        "base_cannot_run",
        "suite_cannot_start",
        "service_unreachable",
        "wrong_copy_imported",
        "names_something_new",
        "not_reproduced",
        "check_cannot_run",
        "environment_fault",
        "fails_on_both_sides",
        "unsettled_test",
        "covering_test_not_run",
        "syntax_unchecked",
    }
)
"""Reasons that blame something other than the candidate's source. Any other is a rejection."""


def verdict_of(reasons: Sequence[Note]) -> Verdict:
    if not reasons:
        return "verified"
    return "inconclusive" if all(each.code in INCONCLUSIVE for each in reasons) else "rejected"


def listed(items: Sequence[str], detail: Callable[[str], str] | None = None) -> str:
    """The first few items, each with its detail, and how many more there are."""
    shown = [
        f"{each} ({exact_line(detail(each), 400)})" if detail else each for each in items[:SHOWN]
    ]
    more = f"; and {len(items) - SHOWN:,} more" if len(items) > SHOWN else ""
    return "; ".join(shown) + more
