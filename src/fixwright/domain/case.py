"""A case: one trigger, investigated once, with one outcome."""

import re
from typing import Literal, get_args

from fixwright.domain.gate import Verdict
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.trigger import Policy, Trigger

FixedElsewhere = Literal["existing_remediation", "already_fixed"]
"""An open pull request, or the base branch, already has a fix."""
Unresolved = Literal["needs_human", "over_budget", "failed"]
"""The agents stopped without an answer."""
NoRepair = Literal[
    "existing_remediation", "no_defect", "already_fixed", "not_reproduced", Unresolved
]
"""How a case ends when it has nothing to publish."""
TrafficResult = Literal["confirmed_fixed", "recurred"]
"""What production traffic showed after the merge."""
PullRequestState = Literal["draft_pr_opened", "declined", "merged", TrafficResult]
ApprovalState = Literal["awaiting_approval", "denied"]
"""Of a push or a destructive call that needs a person's approval."""
IncidentState = Literal[ApprovalState, "mitigated"]

# Schemas and menus list the outcomes in this order, so the best one is named first.
Outcome = Literal["draft_pr_opened", NoRepair, PullRequestState, IncidentState, Verdict]

FIXED_ELSEWHERE: tuple[FixedElsewhere, ...] = get_args(FixedElsewhere)
UNRESOLVED: tuple[Unresolved, ...] = get_args(Unresolved)
TRAFFIC_RESULTS: tuple[TrafficResult, ...] = get_args(TrafficResult)
PULL_REQUEST_STATES: tuple[PullRequestState, ...] = get_args(PullRequestState)
FIX_PENDING: tuple[Outcome, ...] = "awaiting_approval", "draft_pr_opened"
"""The case's own fix waits for a person: to approve its push, or to review its draft."""
HAS_OPEN_PULL_REQUEST: tuple[Outcome, ...] = "draft_pr_opened", "existing_remediation"
"""The case's own, or the one that it duplicates."""


class Usage(Record):
    model_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0
    """None when some call had no known price."""


class PullRequest(Record):
    number: int
    url: str
    repository: str
    base: str
    branch: str
    title: str
    body: str

    @property
    def page(self) -> str | None:
        """On a plain git remote it is only a branch, which no browser could open."""
        return self.url if is_web_page(self.url) else None

    @property
    def reference(self) -> str:
        """How a comment names it. On GitLab, `#1` would be an issue."""
        sign = "!" if self.url.endswith(f"/merge_requests/{self.number}") else "#"
        return f"{sign}{self.number}"


def is_web_page(url: str) -> bool:
    return bool(re.fullmatch(r"https?://[^\s<>|@#]+", url))


class Ending(Record):
    outcome: Outcome
    reason: str
    pull_request: PullRequest | None = None
    linked_case: str | None = None
    """The case that opened `pull_request`, if another did."""
    settles: list[str] | None = None
    """The ids of the observations that it resolves, if it does not resolve them all."""
    refusal: str | None = None
    """The code of the error that stopped the case, if one did."""

    @property
    def published(self) -> bool:
        """The case opened a pull request itself, whatever its state is now."""
        return self.outcome in PULL_REQUEST_STATES and self.linked_case is None

    def advanced_to(self, state: PullRequestState, reason: str) -> "Ending":
        """The same ending, with its pull request in a later state."""
        return self.model_copy(update={"outcome": state, "reason": reason})


class Case(Record):
    id: str
    trigger: Trigger
    profile: str
    """The digest of the profile that admitted it."""
    planner: str
    trace_id: str
    opened_at: float
    retry_of: str | None = None
    closed_at: float | None = None
    ending: Ending | None = None

    @property
    def service(self) -> str:
        return self.trigger.service

    @property
    def policy(self) -> Policy:
        return self.trigger.policy

    @property
    def has_ended(self) -> bool:
        """A case that awaits approval has an ending too, but resumes when a person answers."""
        return self.ending is not None and self.ending.outcome != "awaiting_approval"

    @property
    def asked_for(self) -> bool:
        return self.policy.is_asked_for or self.retry_of is not None

    @property
    def subject(self) -> str:
        return self.trigger.title


class Assessment(Record):
    id: int
    case: str
    group: str
    author: str
    decision: str
    facts: list[str]
    decided_at: str
    recheck_at: str
    expired: bool


class Runtime(Record):
    """Stored by each component that works on a case, since an upgrade may come between them."""

    component: str
    fixwright: str
    python: str
    platform: str
    image: str | None = None


class SpanBatch(Record):
    component: str
    spans: list[JsonObject]
