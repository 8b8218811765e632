"""The local forge: any git remote, with a pull request's state read from its branch."""

import re
from dataclasses import dataclass
from pathlib import Path

from fixwright.adapters.git import Mirror
from fixwright.adapters.profile_file import is_remote
from fixwright.capabilities.publication import State
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile

BRANCH_PREFIX = "fixwright/"

_GITHUB = re.compile(r"[/@]github\.com[/:]")
_COMMIT = re.compile(r"[0-9a-f]{40}")


def mirror_for(profile: Profile, cache: Path) -> Mirror:
    if profile.repository is None:
        raise Refusal("no_repository", f"The profile of {profile.service} names no repository.")
    return Mirror(cache, profile.repository)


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
    merge_base: str
    head: str


class LocalForge:
    """A view of the remote at the moment that it was made, or last pushed to."""

    def __init__(self, profile: Profile, cache: Path) -> None:
        self.mirror = mirror_for(profile, cache)
        self.mirror.fetch()
        self.base_branch, self.base_head = base_of(profile, self.mirror)

    def check_publishable(self) -> None:
        # A push to GitHub would start the owner's CI with no pull request to show for it.
        if is_remote(self.mirror.remote) and _GITHUB.search(self.mirror.remote):
            message = "fixwright cannot publish to GitHub yet. Use a local clone."
            raise Refusal("forge_unsupported", message)

    def rehearse(self) -> None:
        self.mirror.create_branch(f"{BRANCH_PREFIX}preflight", self.base_head, "--dry-run")

    def has_branch(self, branch: str, commit: str) -> bool:
        """Whether that commit arrived: people may have added to it, or merged it, since."""
        if not self.mirror.commit_of(commit):
            return False
        head = self.mirror.commit_of(f"refs/heads/{branch}")
        return any(tip and self.mirror.contains(tip, commit) for tip in (head, self.base_head))

    def ensure_branch(self, branch: str, commit: str) -> None:
        if not branch.startswith(BRANCH_PREFIX):
            raise Refusal("forbidden", f"fixwright writes only branches under {BRANCH_PREFIX}.")
        if self.has_branch(branch, commit):
            return
        if self.mirror.commit_of(f"refs/heads/{branch}"):
            raise Refusal("branch_taken", f"{branch} already exists and holds other work.")
        self.mirror.create_branch(branch, commit)
        self.mirror.fetch()

    def position(self, branch: str, base: str, published: str) -> Position:
        tip = self.mirror.commit_of(f"refs/heads/{branch}")
        head = tip or published
        if self.mirror.commit_of(head) and self.mirror.contains(self.base_head, head):
            return Position("merged", base, head)
        if tip is None:
            return Position("closed", base, head)
        return Position("open", self.mirror.merge_base(self.base_head, head) or base, head)
