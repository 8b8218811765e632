"""What a forge has to do, and what it may lack.

Every `ensure_` method looks before it writes, so it is safe to repeat after a crash or a lost
reply. Methods block, and raise `Refusal`, or `Outage` if it is worth trying again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from fixwright.capabilities.preflight import Check
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import BadInput
from fixwright.domain.forge import ChangeRequest, CiFailure, CiRun, Issue, IssueLink, Pull, State
from fixwright.domain.profile import Profile
from fixwright.forges.remote import Remote
from fixwright.git import Mirror
from fixwright.settings import Settings

Status = Literal["success", "pending"]

STATUS_NAME = "fixwright/verification"
MAX_RATE_LIMIT_WAIT_S = 120
"""The longest rate limit that a command waits out. A service parks its work instead."""


@dataclass(frozen=True)
class RequestState:
    state: State
    head: str
    merge_commit: str | None = None


@dataclass(frozen=True)
class OurChange:
    """What a forge that keeps no record of merges needs in order to find one in its history."""

    commit: str
    sources: Sequence[str] = ()
    """The fix's files, from the top of the repository."""
    rebuild: Callable[[], str | None] = lambda: None
    """Gives a commit with the same change, for when no copy of `commit` is left."""


class PullRequestApi(Protocol):
    """Pull requests as pages that people read and write on."""

    def get(self, number: int) -> Pull | None:
        """Anybody's pull request, or None if the forge does not show it."""

    def ensure_description(self, number: int, title: str, body: str) -> None: ...

    def ensure_labels(self, number: int, labels: Sequence[str]) -> None: ...

    def ensure_reviewers(self, number: int, reviewers: Sequence[str]) -> None: ...

    def ensure_status(self, commit: str, state: Status, description: str) -> None:
        """Show on the commit whether it is the one that was proved."""

    def ensure_comment(self, number: int, key: str, text: str) -> None:
        """Keep one comment of ours for that key, with that text."""

    def change_requests(self, number: int) -> list[ChangeRequest]:
        """The standing request of each reviewer who has write access."""

    def failed_checks(self, base_branch: str, commit: str) -> ChangeRequest | None:
        """The checks that `base_branch` requires and the commit failed."""


class IssueApi(Protocol):
    def labelled(self, label: str) -> list[Issue]:
        """The open issues that were last given `label` by someone with write access.

        One whose title or body anybody else has changed since then is left out.
        """

    def has(self, link: IssueLink) -> bool:
        """Whether that issue is in this repository."""

    def is_by_maintainer(self, number: int) -> bool:
        """Whether its author is known to have write access."""

    def ensure_comment(self, number: int, key: str, text: str) -> None: ...


class CiRelease(Protocol):
    """Detects a maintainer's request to run CI. A commit skips CI only on a forge with this."""

    def ensure_draft(self, number: int) -> bool:
        """Make it a draft again. False if the forge will not."""

    def last_ready_event(self, number: int) -> int:
        """The id of the event that last marked it ready for review, or 0."""

    def is_approved(self, number: int, commit: str) -> bool:
        """Whether someone with write access has approved that very commit."""


class CiRuns(Protocol):
    def finished(self, branch: str) -> list[CiRun]:
        """The branch's last hundred or so, the latest started first.

        A run for a pull request is none, even from a fork's branch of that name. Nor is one that
        was cancelled or skipped.
        """

    def failure_of(self, run: CiRun) -> CiFailure:
        """With credentials redacted. A log or a report that cannot be had is no error."""


class Forge(Protocol):
    """One service's repository on a forge. Making one asks nothing of the network."""

    name: str
    """The repository's address, with no credential in it."""
    remote: Remote
    """Its branches and commits."""
    pulls: PullRequestApi | None
    issues: IssueApi | None
    ci_release: CiRelease | None
    runs: CiRuns | None = None
    ci_docs: str = "docs/reference/github.md#your-ci"
    """Where an owner reads how CI is held."""

    def following(self, opened: PullRequest) -> "Forge":
        """The forge to ask about that request. It may be from before this one had a token."""
        return self

    def require_usable(self) -> None:
        """Refuse if the profile asks for what cannot be done here."""

    def preflight(self) -> list[Check]:
        """Checks of this forge's own, beside those that `preflight.py` makes of every forge."""

    def ensure_request(
        self, request: PullRequest, commit: str, hold: str | None = None, *, skip_ci: bool = False
    ) -> PullRequest:
        """Push the branch and open the request. Returns it with the forge's number and URL.

        `hold` is a commit on top of `commit`, to push in its place; only a forge with `ci_release`
        is given one.
        """

    def find_request(self, request: PullRequest, commit: str) -> PullRequest | None:
        """The request that we intended to open, if it really was opened."""

    def has_request(self, request: PullRequest, commit: str) -> bool:
        """Whether a recorded request is in this repository, and not in another clone or forge."""

    def state_of(self, request: PullRequest, change: OurChange) -> RequestState:
        """`merges.merge_of` finds a merge in the history, for a forge that records none."""

    def open_requests(self, is_known_case: Callable[[str], bool]) -> list[Pull]:
        """Those against the base branch, latest first. Known cases' own may be left out."""

    def unstoppable_ci(self, *, is_draft: bool, is_revision: bool = False) -> list[str]:
        """The owner's CI files that would run what is pushed, whatever we do."""

    def how_to_start_ci(self) -> str | None:
        """What a maintainer does to start CI that waits, or None if there is no such CI."""


class Webhook(Protocol):
    """How a forge's deliveries are signed and read. The route is `/webhooks/NAME`."""

    secret_variable: str
    signature_header: str
    delivery_header: str
    event_header: str

    def is_signed(self, secret: str, body: bytes, signature: str) -> bool: ...

    def json_in(self, body: bytes) -> bytes | str: ...

    def repository_in(self, payload: Any) -> str: ...

    def concerns(self, profile: Profile, event: str, payload: Any) -> bool:
        """Whether that service's repository should be polled now."""


@dataclass(frozen=True)
class Variables:
    """The environment variables that a forge's API is configured with."""

    prefix: str
    """Each of their names is this, an underscore, and more."""
    api_url: str
    tokens: tuple[str, ...]
    """The one that writes comes first."""
    other_logins: tuple[str, ...] = ()
    is_reserved: bool = True
    """False if a profile may name other variables with that prefix, for its own secrets."""


class Provider(Protocol):
    """One kind of forge. Every command imports its module, so that must be quick to import."""

    name: str
    title: str
    token_keys: tuple[str, str]
    """The keys under a profile's `credentials` that name a token to write, and one to read."""
    variables: Variables | None = None
    webhook: Webhook | None = None
    config_folders: Sequence[str] = ()
    """Where a repository configures the forge and its CI. No patch may change them."""
    imported_on_use: Sequence[str] = ()
    """Modules that are slow to import. `up` imports them once for all its processes."""

    def repository_url(self, remote: str) -> str | None:
        """One URL for every spelling of that remote, or None if it is not on this forge."""

    def serves(self, profile: Profile) -> bool:
        """False leaves a repository that is on this forge to be used as a plain git remote."""
        return True

    def mirror(self, remote: str, cache: Path, profile: Profile | None) -> Mirror:
        """A copy to read, with the profile's token if it names one, else the installation's."""

    def open(self, profile: Profile, settings: Settings) -> Forge: ...

    def repository_of_issue(self, url: str) -> str | None:
        """The remote to clone, if that is the URL of an issue on this forge."""
        return None

    def read_issue(self, url: str, settings: Settings) -> Issue:
        raise BadInput(f"{url} is no issue on {self.title}.")
