"""Pull requests: those that exist, and the one that a case may open."""

from typing import Literal

from fixwright.capabilities.contract import Ask
from fixwright.domain.case import PullRequest
from fixwright.domain.record import Record

State = Literal["open", "merged", "closed"]

ENDED_CHECKED = 10


class Remediation(Record):
    number: int
    state: State
    title: str
    case: str
    group: str
    files: list[str]


def recent(requests: list[Remediation]) -> list[Remediation]:
    """Those worth a run in the sandbox: every open one, and the last few that have ended."""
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


class Located(Record):
    pull_request: PullRequest
    case: str
    candidate: str
    state: State
    in_base: bool
    """Merged, and before the asking case was pinned."""
    merge_base: str
    head: str


class LocateRemediation(Ask[Located]):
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
