"""The git side of every forge: a service's login, its base branch, and pushes under a lease."""

import base64
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import SplitResult, urlsplit

from fixwright import lease
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.profile.file import is_remote
from fixwright.git import Mirror
from fixwright.git.mirror import Login

NO_HELPER = {"credential.helper": ""}
"""Or, when a service's token is refused, git would fetch the installation's login and erase it."""

PORTS = {"http": 80, "https": 443}

_SCHEMES = {*PORTS, "ssh", "git", "git+ssh"}
_SCP = re.compile(r"((?:[^@/:]+@)?[^@/:]+):(?!//)/?(.+)")
_COMMIT = re.compile(r"[0-9a-f]{40}")


def service_mirror(cache: Path, remote: str, login: Login, variables: Sequence[str]) -> Mirror:
    """A copy for each set of tokens, so that what one fetched cannot be read with another."""
    return Mirror(cache, remote, login, key=" ".join([remote, *variables]))


def basic_login(url: str, user_and_token: str, conceal: Callable[[str], None]) -> dict[str, str]:
    """Git's configuration that sends a token to that URL alone."""
    encoded = base64.b64encode(user_and_token.encode()).decode()
    conceal(encoded)
    return {f"http.{url}.extraHeader": f"Authorization: Basic {encoded}"}


def remote_of(profile: Profile) -> str:
    if profile.repository is None:
        raise Refusal("no_repository", f"The profile of {profile.service} names no repository.")
    return profile.repository


def is_local(remote: str) -> bool:
    """Whether it is a folder on this machine, where a push starts nothing and nobody sees it."""
    return remote.startswith("file://") or not is_remote(remote)


def split_url(url: str) -> SplitResult | None:
    try:
        parts = urlsplit(url)
        return parts if parts.hostname and parts.port != 0 else None
    except ValueError:
        return None


def split_remote(remote: str) -> SplitResult | None:
    """None unless it is on a server. `git@HOST:PATH` is taken as a URL for SSH."""
    scp = _SCP.fullmatch(remote)
    url = split_url(f"ssh://{scp[1]}/{scp[2]}" if scp else remote)
    return url if url and url.scheme in _SCHEMES else None


def is_at(remote: SplitResult, web: SplitResult) -> bool:
    """Whether a remote is on the server that has those web pages. SSH may use any port."""
    if remote.hostname != web.hostname:
        return False
    return remote.scheme not in PORTS or _unusual_port(remote) == _unusual_port(web)


def _unusual_port(url: SplitResult) -> int | None:
    return None if url.port == PORTS[url.scheme] else url.port


def base_of(profile: Profile, mirror: Mirror) -> tuple[str, str]:
    """The base branch and its head, as of the last fetch."""
    branch = profile.base_branch or mirror.default_branch()
    if head := mirror.commit_of(f"refs/heads/{branch}"):
        return branch, head
    if _COMMIT.fullmatch(branch):  # a base that never moves
        mirror.ensure(branch)
        return branch, branch
    raise Refusal("no_revision", f"{mirror.remote} has no branch {branch}.")


class Remote:
    """A service's repository as it was at first use, or after our last push."""

    def __init__(
        self, profile: Profile, open_mirror: Callable[[], Mirror], *push_options: str
    ) -> None:
        self.profile = profile
        self.is_server = not is_local(remote_of(profile))
        self._open_mirror = open_mirror
        self._push_options = push_options

    @cached_property
    def mirror(self) -> Mirror:
        mirror = self._open_mirror()
        mirror.fetch()
        return mirror

    @cached_property
    def _base(self) -> tuple[str, str]:
        return base_of(self.profile, self.mirror)

    @property
    def base_branch(self) -> str:
        return self.profile.base_branch or self._base[0]

    @property
    def base_head(self) -> str:
        return self._base[1]

    @property
    def push_url(self) -> str:
        return self.mirror.remote

    def present_at_base(self, *paths: str) -> list[str]:
        return self.mirror.run("ls-tree", "--name-only", self.base_head, "--", *paths).splitlines()

    def tip(self, branch: str) -> str | None:
        return self.mirror.commit_of(f"refs/heads/{branch}")

    def require_at(self, branch: str, commit: str | None) -> None:
        if self.tip(branch) != commit:
            raise Refusal("branch_taken", f"{branch} holds other work, which stays as it is.")

    def has_arrived(self, branch: str, commit: str) -> bool:
        """Whether that commit was pushed. People may have added to it, or merged it, since."""
        tips = filter(None, (self.tip(branch), self.base_head))
        return bool(self.mirror.commit_of(commit)) and any(
            self.mirror.contains(tip, commit) for tip in tips
        )

    def leads_to(self, head: str, commit: str) -> bool:
        """Whether a pull request's head is that commit, or has it in its history."""
        if head == commit:
            return True
        self.mirror.ensure(head)
        return bool(self.mirror.commit_of(commit)) and self.mirror.contains(head, commit)

    def ensure_branch(
        self, branch: str, commit: str, over: str | None = None, *, skip_ci: bool = False
    ) -> None:
        """Put `commit` on the branch, which must be absent, or else exactly at `over`."""
        if over is None and not branch.startswith(self.profile.publication.branch_prefix):
            raise Refusal("forbidden", f"{branch} is not under `publication.branch_prefix`.")
        self._push_unless(partial(self.has_arrived, branch, commit), branch, commit, over, skip_ci)

    def ensure_head(self, branch: str, commit: str, over: str) -> None:
        """Move the branch from exactly `over` to `commit`, even backwards."""
        self._push_unless(lambda: self.tip(branch) == commit, branch, commit, over, False)

    def push(self, branch: str, commit: str, over: str | None, *options: str) -> None:
        self.mirror.push(self.push_url, branch, commit, over, *options, *self._push_options)

    def _push_unless(
        self, is_done: Callable[[], bool], branch: str, commit: str, over: str | None, skip_ci: bool
    ) -> None:
        if is_done():
            return
        self.require_at(branch, over)
        push = self._push_skipping_ci if skip_ci else self.push
        try:
            with lease.outside_effect("git.push"):
                push(branch, commit, over)
        except Refusal:  # its answer may be lost, or a replica may have just pushed the same
            self.mirror.fetch()
            if not is_done():
                raise
        else:
            self.mirror.fetch()

    def _push_skipping_ci(self, branch: str, commit: str, over: str | None) -> None:
        """GitLab's option leaves nothing in a commit. Only trying tells if a server takes it."""
        try:
            self.push(branch, commit, over, "--push-option=ci.skip")
        except Refusal as refusal:
            if "does not support push options" not in str(refusal):
                raise
            self.push(branch, commit, over)
