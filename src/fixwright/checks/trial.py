"""Tries checks across requests on a sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fixwright.checks.across import HOLD_S, CrossChecker
from fixwright.domain.flag import Flag
from fixwright.domain.instants import seconds_of
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck


@dataclass(frozen=True)
class Tried:
    check: CrossCheck
    """With the allowance for caches that the sample asks for."""
    compared: int
    flags: list[Flag]
    failures: list[Flag]
    """Also those that are too few to open a case."""
    fault: str | None


def try_checks(checks: Sequence[CrossCheck], sample: Sequence[Observation]) -> list[Tried]:
    """Twice, since the first run may find a cache only after it has flagged its answers."""
    patient = [
        watch.check.model_copy(update={"stale_s": round(watch.verdicts.longest_allowance_s, 1)})
        for watch in _run(checks, sample)[0].watches
    ]
    checker, flags = _run(patient, sample)
    return [
        Tried(
            watch.check,
            watch.verdicts.compared,
            [each for each in flags if each.rule == watch.check.name],
            list(watch.verdicts.unexplained),
            watch.fault,
        )
        for watch in checker.watches
    ]


def _run(
    checks: Sequence[CrossCheck], sample: Sequence[Observation]
) -> tuple[CrossChecker, list[Flag]]:
    checker, flags = CrossChecker(checks), list[Flag]()
    for seen in sorted(sample, key=lambda each: each.at):
        checker.add(seen, now := seconds_of(seen.at))
        flags += checker.flags(now - HOLD_S)
    return checker, [*flags, *checker.flags(math.inf)]
