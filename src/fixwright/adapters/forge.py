"""The local forge: any git remote, with a pull request's state read from its branch.

It is also what every forge has in common. Each write is an `ensure`: it looks first, so it is safe
to repeat after a crash or a lost reply.
"""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Literal

from fixwright import faults
from fixwright.adapters.git import Mirror
from fixwright.adapters.github.address import address_of
from fixwright.adapters.github.credentials import git_config
from fixwright.adapters.remotes import own_mirror
from fixwright.capabilities.preflight import Check, check
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Refusal
from fixwright.domain.forge import ChangeRequest, Issue, IssueLink, Pull, State
from fixwright.domain.profile import Profile, Publishing
from fixwright.domain.redaction import redact

BRANCH_PREFIX = Publishing().branch_prefix

_COMMIT = re.compile(r"[0-9a-f]{40}")


def mirror_of(remote: str, cache: Path) -> Mirror:
    """For reading. With no credential for GitHub, git's own apply, such as a key for SSH."""
    if (address := address_of(remote)) and git_config(address, write=False):
        return Mirror(cache, address.clone_url, partial(git_config, address, write=False))
    return Mirror(cache, remote)


def remote_of(profile: Profile) -> str:
    if profile.repository is None:
        raise Refusal("no_repository", f"The profile of {profile.service} names no repository.")
    return profile.repository


def mirror_for(profile: Profile, cache: Path) -> Mirror:
    remote = remote_of(profile)
    return own_mirror(profile, remote, cache, write=False) or mirror_of(remote, cache)


def base_of(profile: Profile, mirror: Mirror) -> tuple[str, str]:
    """The base branch and its head, as of the last fetch."""
    branch = profile.base_branch or mirror.default_branch()
    if head := mirror.commit_of(f"refs/heads/{branch}"):
        return branch, head
    if _COMMIT.fullmatch(branch):  # a base that never moves
        mirror.ensure(branch)
        return branch, branch
    raise Refusal("no_revision", f"{mirror.remote} has no branch {branch}.")


@dataclass(frozen=True)
class Position:
    state: State
    head: str
    merge_commit: str | None = None


class LocalForge:
    """A view of the remote from its first use, or from its last push."""

    def __init__(self, profile: Profile, cache: Path) -> None:
        self._profile, self._cache = profile, cache
        self.name = redact(remote_of(profile))

    @cached_property
    def mirror(self) -> Mirror:
        mirror = self._mirror()
        mirror.fetch()
        return mirror

    def _mirror(self) -> Mirror:
        remote = remote_of(self._profile)
        own = own_mirror(self._profile, remote, self._cache, write=True)
        return own or Mirror(self._cache, remote)

    @cached_property
    def _base(self) -> tuple[str, str]:
        return base_of(self._profile, self.mirror)

    @property
    def base_branch(self) -> str:
        return self._profile.base_branch or self._base[0]

    @property
    def base_head(self) -> str:
        return self._base[1]

    def check_publishable(self, planner: str | None = None) -> None:
        """Refuse unless what that planner made may be published here."""
        if self._profile.publication.fork:
            raise Refusal("forge_refused", "`publication.fork` needs a repository on GitHub.")
        self.mirror.ensure(self.base_head)

    def checks(self, planner: str) -> list[Check]:
        def rehearse() -> str:
            self.check_publishable(planner)
            prefix = self._profile.publication.branch_prefix
            self._push(f"{prefix}preflight", self.base_head, None, "--dry-run")
            return f"drafts go to {prefix}* in {self.name}"

        return [check("forge", rehearse)]

    def holds(self, request: PullRequest, commit: str) -> bool:
        """`fix` may be run on any clone of a service."""
        return request.repository == self.name or bool(self.mirror.commit_of(commit))

    def find(self, request: PullRequest, commit: str) -> PullRequest | None:
        """The pull request that was intended, if it was really opened."""
        return request if self.has_branch(request.branch, commit) else None

    def ensure_open(self, request: PullRequest, commit: str) -> PullRequest:
        self.ensure_branch(request.branch, commit)
        return request

    def ensure_described(self, request: PullRequest) -> None:
        """Show this title and body."""

    def ensure_conventions(self, request: PullRequest) -> list[str]:
        """Add the owner's labels and reviewers; return what could not be added."""
        return []

    def ensure_status(self, commit: str, state: Literal["success", "pending"], text: str) -> None:
        """Say on the commit whether it is the one that was proved."""

    def ensure_comment(self, number: int, key: str, text: str) -> None:
        """Here the case's own record is the only place for a comment."""

    def has_branch(self, branch: str, commit: str) -> bool:
        """Whether that commit arrived: people may have added to it, or merged it, since."""
        tips = filter(None, (self._tip(branch), self.base_head))
        return bool(self.mirror.commit_of(commit)) and any(
            self.mirror.contains(tip, commit) for tip in tips
        )

    def ensure_branch(self, branch: str, commit: str, over: str | None = None) -> None:
        """Have `commit` on the branch, which must be absent, or else exactly at `over`."""
        if over is None and not branch.startswith(self._profile.publication.branch_prefix):
            raise Refusal("forbidden", f"{branch} is not under `publication.branch_prefix`.")
        if self.has_branch(branch, commit):
            return
        if self._tip(branch) != over:
            raise Refusal("branch_taken", f"{branch} holds other work, which stays as it is.")
        try:
            with faults.outside("git.push"):
                self._push(branch, commit, over)
        except Refusal:  # its answer may be lost, or a replica may have just pushed the same
            self.mirror.fetch()
            if not self.has_branch(branch, commit):
                raise
        else:
            self.mirror.fetch()

    def _tip(self, branch: str) -> str | None:
        return self.mirror.commit_of(f"refs/heads/{branch}")

    def _push(self, branch: str, commit: str, over: str | None, *options: str) -> None:
        self.mirror.push(self.mirror.remote, branch, commit, over, *options)

    def position(self, request: PullRequest, published: str) -> Position:
        tip = self._tip(request.branch)
        head = tip or published
        if self.mirror.commit_of(head) and self.mirror.contains(self.base_head, head):
            return Position("merged", head, merge_commit=head)
        return Position("open" if tip else "closed", head)

    def pull(self, number: int) -> Pull | None:
        """Anybody's."""
        return None

    def open_pulls(self) -> list[Pull]:
        """Anybody's, against the base branch, the most recently changed first."""
        return []

    def change_requests(self, request: PullRequest, head: str) -> list[ChangeRequest]:
        return []

    def labelled_issues(self) -> list[Issue]:
        return []

    def has_issue(self, link: IssueLink) -> bool:
        return False
