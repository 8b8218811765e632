"""A component that can check its part of a profile offers `preflight_NAME` to the operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fixwright.capabilities.contract import Ask
from fixwright.domain.errors import Refusal
from fixwright.domain.record import Record

PREFIX = "preflight_"


class Check(Record):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str


class Preflight(Record):
    pass


class Checks(Record):
    checks: list[Check]


class ProbeSandbox(Ask[Check]):
    pass


class CheckPlanner(Ask[Check]):
    pass


@dataclass(frozen=True)
class Role:
    """The part of an agent that needs no case: enough to try its request on a provider."""

    name: str
    instructions: str
    result: type[Record]
    only: Sequence[type[Ask[Any]]] | None = None
    """All that it may use, if that is less than its component may."""


class CheckWarning(Exception):
    """Makes a check a warning: work can go on, but the owner should know."""


def check(name: str, examine: Callable[[], str]) -> Check:
    """`examine` says what it found, or raises a `CheckWarning` or a `Refusal`."""
    try:
        return Check(name=name, status="ok", detail=examine())
    except CheckWarning as doubt:
        return Check(name=name, status="warning", detail=str(doubt))
    except Refusal as refusal:
        return Check(name=name, status="failed", detail=str(refusal))


# On a cluster only the coordinator has the webhook's address, so the operator asks it.
class CheckWebhook(Ask[Check]):
    pass


class SendTrialMessage(Ask[Check]):
    pass
