"""What a person is told without asking."""

from typing import Literal

from fixwright.domain.case import Ending, Outcome
from fixwright.domain.record import Record
from fixwright.domain.spend import DAY_S

Kind = Literal[
    "draft_pr_opened",
    "held_push",
    "held_call",
    "needs_human",
    "failed",
    "recurred",
    "over_budget",
    "daily_budget",
]

# `awaiting_approval` is not among them: each approval is announced as it is asked for.
_ANNOUNCED: dict[Outcome, Kind] = {
    "draft_pr_opened": "draft_pr_opened",
    "needs_human": "needs_human",
    "failed": "failed",
    "recurred": "recurred",
    "over_budget": "over_budget",
}


class Notice(Record):
    kind: Kind
    service: str
    case: str
    at: float
    which: str = ""
    """Tells a case's approvals apart."""
    detail: str = ""
    """A person's, a model's or an error's own words."""
    pull_request: str | None = None
    """Its address."""

    @property
    def key(self) -> str:
        """One for each event."""
        if self.kind == "daily_budget":
            return daily_budget_key(self.service, self.at)
        return f"{self.kind} {self.case} {self.which}".rstrip()


def daily_budget_key(service: str, at: float) -> str:
    return f"daily_budget {service} {int(at // DAY_S)}"


def notice_of(ending: Ending, service: str, case: str, at: float) -> Notice | None:
    if (kind := _ANNOUNCED.get(ending.outcome)) is None:
        return None
    request = ending.pull_request if kind == "draft_pr_opened" else None
    detail, url = (request.title, request.url) if request else (ending.reason, None)
    return Notice(kind=kind, service=service, case=case, at=at, detail=detail, pull_request=url)
