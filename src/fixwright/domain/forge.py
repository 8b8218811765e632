"""What people do on a forge, as fixwright sees it. All of their text is data."""

from typing import Literal

from fixwright.domain.record import Record

State = Literal["open", "merged", "closed"]


class Pull(Record):
    """Anybody's pull request."""

    number: int
    url: str
    title: str
    author: str
    state: State
    branch: str
    head: str
    from_fork: bool
    draft: bool = False
    merge_commit: str | None = None
    """Once merged: the base branch's commit that has the change, however it was merged."""


class ChangeRequest(Record):
    """A reason to revise a pull request."""

    key: str
    """The same whenever this request is seen again."""
    by: str
    text: str


class IssueLink(Record):
    repository: str
    """As OWNER/NAME."""
    number: int
    url: str


class Issue(Record):
    link: IssueLink
    title: str
    body: str
    label_event: int | None = None
    """The id of the event by which someone with write access last gave it the label."""

    @property
    def report(self) -> str:
        return f"{self.title}\n\n{self.body}".strip()


class CiRun(Record):
    """A pipeline or a workflow's run that has passed or failed, as it last ended."""

    id: int
    name: str
    """Runs with one name do the same work: a workflow's file, or a pipeline's kind."""
    url: str
    commit: str
    passed: bool
    attempt: str = ""
    """It changes when the run is started again."""


class ReportedTest(Record):
    """A failing test, as a JUnit report names it."""

    name: str
    classname: str = ""


class CiFailure(Record):
    log: str
    """For each job that failed: its name, and the end of its log or why that cannot be read."""
    tests: list[ReportedTest] = []
    """None are known if the run kept no JUnit report, or that cannot be read."""
