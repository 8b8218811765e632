"""Pull requests: those that exist, and the one that a case may open."""

from typing import Literal

from fixwright.capabilities.contract import Ask, Done
from fixwright.domain.case import PullRequest
from fixwright.domain.forge import ChangeRequest, CiFailure, CiRun, Issue, State
from fixwright.domain.record import Record

ENDED_CHECKED = 10


class Remediation(Record):
    number: int
    state: State
    title: str
    case: str
    group: str
    files: list[str]
    author: str | None = None
    """The person who opened it. It then has no case and no group."""


def recent(requests: list[Remediation]) -> list[Remediation]:
    """The ones worth a run in the sandbox: every open one, and the last few that have ended."""
    ended = [each for each in requests if each.state != "open"]
    return [each for each in requests if each.state == "open"] + ended[:ENDED_CHECKED]


class Remediations(Record):
    pull_requests: list[Remediation]


class ListRemediations(Ask[Remediations]):
    state: State | Literal["all"] = "open"


class Changes(Record):
    diff: str


class ReadRemediation(Ask[Changes]):
    number: int


class PullRequestRefs(Record):
    pull_request: PullRequest
    case: str
    """Empty for a person's pull request, as `candidate` is."""
    candidate: str
    state: State
    in_base: bool
    """Merged, and before the asking case was pinned."""
    merge_base: str
    head: str


class LocateRemediation(Ask[PullRequestRefs]):
    number: int


class Published(Record):
    number: int
    url: str


class PublishDraft(Ask[Published]):
    candidate: str


class Reconciled(Record):
    pull_request: PullRequest | None
    candidate: str | None


class ReconcilePublication(Ask[Reconciled]):
    pass


class PublishRevision(Ask[PullRequest]):
    candidate: str


class PullRequestProgress(Record):
    """A pull request of ours, as people have left it."""

    candidate: str
    state: State
    head: str
    is_ours: bool
    """Nobody else has pushed to it, so the proof is of its head."""
    requests: list[ChangeRequest] = []
    merge_commit: str | None = None
    is_ci_held: bool = False
    """Open: CI waits for a maintainer. Merged: it still had the commit that held CI."""


class LookAtPullRequest(Ask[PullRequestProgress]):
    case: str


class Released(Record):
    released: bool


class ReleaseCi(Ask[Released]):
    case: str


class Serving(Record):
    revisions: list[str]


class FindFixedRevisions(Ask[Serving]):
    case: str
    among: list[str]


class Issues(Record):
    issues: list[Issue]


class FindIssues(Ask[Issues]):
    pass


class Runs(Record):
    runs: list[CiRun]


class FindRuns(Ask[Runs]):
    pass


class ReadFailure(Ask[CiFailure]):
    run: CiRun


class Comment(Ask[Done]):
    case: str
    on: Literal["issue", "pull_request"]
    key: str
    text: str
