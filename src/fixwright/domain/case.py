"""A case: one group of observations, looked into once, with one outcome."""

from functools import lru_cache
from typing import Literal

from fixwright.domain.record import Record, digest_of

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
Origin = Literal["feed", "submission", "verify", "fix", "issue", "alert", "finding"]

_OF_ITS_OWN_PULL_REQUEST = "draft_pr_opened", "declined", "merged", "confirmed_fixed", "recurred"


class Group(Record):
    """Observations that go wrong in the same way. Input values play no part in it."""

    service: str
    operation: str
    rules: list[str]
    """The broken rules; none for observations that were sampled for a model to judge."""

    @property
    def key(self) -> str:
        return _key_of(self.service, self.operation, *self.rules)

    @property
    def sampled(self) -> bool:
        return not self.rules

    def __str__(self) -> str:
        if self.sampled:
            return f"{self.operation}, sampled"
        return f"{self.operation} breaks {', '.join(self.rules)}"


@lru_cache(maxsize=1024)
def _key_of(service: str, operation: str, *rules: str) -> str:
    return digest_of([service, operation, rules])[:24]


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
    group: Group
    profile: str
    """The digest of the profile that admitted it."""
    planner: str
    trace_id: str
    opened_at: float
    origin: Origin = "feed"
    """Outside the feed, the group's `operation` is a task key, commits, a complaint, an issue,
    an alert's name, or the incident whose finding is to be repaired."""
    retry_of: str | None = None
    closed_at: float | None = None
    ending: Ending | None = None

    @property
    def service(self) -> str:
        return self.group.service

    @property
    def sampled(self) -> bool:
        return self.origin == "feed" and self.group.sampled

    @property
    def is_one_shot(self) -> bool:
        """It lives only as long as the command that opened it."""
        return self.origin in ("verify", "fix")

    @property
    def asked_for(self) -> bool:
        """A person wants this very case, so a pull request that was closed does not answer it."""
        return self.origin in ("fix", "issue", "finding") or self.retry_of is not None

    @property
    def subject(self) -> str:
        return str(self.group) if self.origin == "feed" else f"{self.origin} {self.group.operation}"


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
