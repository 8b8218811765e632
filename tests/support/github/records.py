"""What the double keeps beside git. Every `id` is also the moment at which it was made."""

from dataclasses import dataclass, field


@dataclass
class Comment:
    id: int
    by: str
    text: str


@dataclass
class Event:
    id: int
    by: str
    kind: str
    label: str | None = None
    rename: dict | None = None


@dataclass
class Edit:
    id: int
    by: str


@dataclass
class Review:
    id: int
    by: str
    state: str
    text: str
    commit: str
    comments: list
    """Each is (path, line, text)."""


@dataclass
class Status:
    id: int
    context: str
    state: str
    description: str | None


@dataclass
class CheckRun:
    id: int
    commit: str
    name: str
    conclusion: str | None
    summary: str
    annotations: list
    """Each is (path, line, text)."""
    app_id: int
    step: str
    log: str | None
    """None once it has expired."""


@dataclass(kw_only=True)
class Issue:
    id: int
    number: int
    url: str
    title: str
    body: str | None
    by: str
    updated: int
    state: str = "open"
    """Open, closed, or for a pull request also merged."""
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    edits: list = field(default_factory=list)


@dataclass(kw_only=True)
class Pull(Issue):
    source: object = field(repr=False)
    """The `Repo` that has its branch."""
    branch: str
    head: str
    base: str
    base_head: str
    draft: bool
    merge_commit: str | None = None
    reviewers: list = field(default_factory=list)
    """Who is asked and has not answered: logins, and teams as ORG/TEAM."""
    reviews: list = field(default_factory=list)


@dataclass
class WorkflowRun:
    id: int
    name: str
    commit: str
    branch: str
    event: str
    conclusion: str
    job: CheckRun
    junit: str | None
