"""Runs the OpenAPI file and the checks across requests over a service's traffic."""

from collections.abc import Iterator, Sequence

from fixwright.checks.across import CrossChecker
from fixwright.checks.conformance import Conformance
from fixwright.domain.flag import Flag
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck
from fixwright.domain.record import JsonObject


class Checker:
    def __init__(self, checks: Sequence[CrossCheck], openapi: JsonObject | None) -> None:
        self.across = CrossChecker(checks)
        self.conformance = None
        if openapi:
            from fixwright.checks.openapi import OpenApi  # slow to import, and few have a file

            self.conformance = Conformance(OpenApi(openapi))

    def add(self, seen: Observation, arrived_at: float = 0) -> bool:
        """Returns whether anything checks it."""
        is_described = self.conformance is not None and self.conformance.add(seen)
        return self.across.add(seen, arrived_at) or is_described

    def flags(self, arrived_before: float) -> Iterator[Flag]:
        """A failure across requests that arrived later is held, for a write that may explain it."""
        if self.conformance:
            yield from self.conformance.flags()
        yield from self.across.flags(arrived_before)

    @property
    def out_of_date(self) -> dict[str, str]:
        return self.conformance.out_of_date if self.conformance else {}
