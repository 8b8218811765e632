"""What the double keeps beside git. Every `id` is also the moment at which it was made."""

import re
from dataclasses import dataclass, field

DRAFT = re.compile(r"(?i)\A(?:\s*(?:\[draft\]|\(draft\)|draft:))+\s*")

_DANGLING = {
    *("webide", "parent_pipeline", "ondemand_dast_scan", "ondemand_dast_validation"),
    *("security_orchestration_policy", "container_registry_push", "duo_workflow"),
    *("pipeline_execution_policy_schedule", "dependency_management_security_update"),
}


class IssueNumber(int):
    """Issues and merge requests are numbered apart. This says which of the two a test means."""


@dataclass
class Note:
    id: int
    by: str
    text: str
    updated: int
    thread: int
    """The id of the first note of its discussion."""
    system: bool = False
    kind: str | None = None
    """DiscussionNote or DiffNote, which can be resolved."""
    position: dict | None = None
    resolved_by: str | None = None


@dataclass
class LabelEvent:
    id: int
    by: str
    action: str
    label: str


@dataclass
class Version:
    id: int
    head: str
    base_head: str


@dataclass(kw_only=True)
class Issue:
    id: int
    number: int
    url: str
    title: str
    body: str | None = None
    by: str
    updated: int
    state: str = "open"
    """Open, closed, or for a merge request also merged. The API says "opened"."""
    confidential: bool = False
    labels: list = field(default_factory=list)
    notes: list = field(default_factory=list)
    label_events: list = field(default_factory=list)


@dataclass(kw_only=True)
class Pull(Issue):
    source: object = field(repr=False)
    """The `Repo` that has its branch."""
    branch: str
    base: str
    versions: list
    stale_reads: int = 0
    """How many more answers show the version before the last."""
    merge_commit: str | None = None
    squash_commit: str | None = None
    squash: bool = False
    remove_source_branch: bool = False
    review_states: dict = field(default_factory=dict)
    """By reviewer. One who has answered stays a reviewer."""
    approvals: dict = field(default_factory=dict)
    """When each approved. A push takes none away, as on the free tier."""

    @property
    def head(self):
        return self.versions[-1].head

    @property
    def draft(self):
        return bool(DRAFT.match(self.title))

    @property
    def reviewers(self):
        return list(self.review_states)


@dataclass
class Job:
    id: int
    name: str
    state: str
    log: str | None = ""
    """With None, its download fails."""
    junit: str | None = None
    allow_failure: bool = False
    failure_reason: str = "script_failure"
    retried: bool = False


@dataclass
class Status:
    id: int
    context: str
    state: str
    by: str
    description: str | None = None
    target_url: str | None = None
    retried: bool = False
    allow_failure = False


@dataclass
class Pipeline:
    id: int
    number: int
    source: str
    ref: str
    branch: str
    commit: str
    by: str
    jobs: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    """Those posted from outside. They count towards its state, as jobs do."""
    name: str | None = None

    @property
    def is_dangling(self):
        """Such a one is listed, but is no part of its commit's status, and takes no status."""
        return self.source in _DANGLING

    @property
    def state(self):
        current = [each for each in (*self.jobs, *self.statuses) if not each.retried]
        states = {
            "success" if each.allow_failure and each.state == "failed" else each.state
            for each in current
        }
        if "pending" in states and len(states) > 1:
            return "running"
        order = "running", "pending", "manual", "canceled", "failed", "success"
        return next((each for each in order if each in states), "skipped")
