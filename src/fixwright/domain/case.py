"""A case: one trigger, looked into once, with one outcome."""

from typing import Literal

from fixwright.domain.record import Record
from fixwright.domain.trigger import Policy, Trigger

Outcome = Literal[
    "draft_pr_opened",
    "existing_remediation",
    "no_defect",
    "already_fixed",
    "not_reproduced",
    "needs_human",
    "over_budget",
    "failed",
    "declined",
    "merged",
    "confirmed_fixed",
    "recurred",
    "awaiting_approval",
    "denied",
    "mitigated",
    "verified",
    "rejected",
    "inconclusive",
]

_OF_ITS_OWN_PULL_REQUEST = "draft_pr_opened", "declined", "merged", "confirmed_fixed", "recurred"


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


class Ending(Record):
    outcome: Outcome
    reason: str
    pull_request: PullRequest | None = None
    linked_case: str | None = None
    """The case that opened `pull_request`, if another did."""
    settles: list[str] | None = None
    """When it answers for only part of the group: those observations. The rest go on."""
    refusal: str | None = None
    """The code of the error that stopped the case, if one did."""

    @property
    def published(self) -> bool:
        """The case opened a pull request itself, whatever has become of that since."""
        return self.outcome in _OF_ITS_OWN_PULL_REQUEST and self.linked_case is None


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
