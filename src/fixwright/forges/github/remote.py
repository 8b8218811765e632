"""Branches on GitHub, which may be in a fork. Each push is checked through the API."""

from functools import cached_property
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.profile.credentials import GITHUB
from fixwright.forges.api import Unanswered
from fixwright.forges.github.address import Address, address_of
from fixwright.forges.github.client import Client
from fixwright.forges.github.credentials import Api, git_config
from fixwright.forges.remote import Remote, service_mirror


class GitHubRemote(Remote):
    def __init__(self, api: Api, profile: Profile, cache: Path) -> None:
        def login() -> dict[str, str]:
            fetching = git_config(api.address, write=False, profile=profile)
            return fetching | git_config(self.target, write=True, profile=profile)

        url, variables = api.address.clone_url, profile.credentials.among(*GITHUB)
        super().__init__(profile, lambda: service_mirror(cache, url, login, variables))
        self._api = api

    @cached_property
    def target(self) -> Address:
        """The repository that our branches are pushed to."""
        return push_target(self._api.address, self.profile.publication.fork)

    @property
    def push_url(self) -> str:
        return self.target.clone_url

    def tip(self, branch: str) -> str | None:
        if self.target == self._api.address:
            return super().tip(branch)
        if tip := head_of(self._api.at(self.target).reader, branch):
            self.mirror.ensure(tip)  # ours, or else reached through its pull request
        return tip

    def ensure_branch(
        self, branch: str, commit: str, over: str | None = None, *, skip_ci: bool = False
    ) -> None:
        """GitHub has no push option that skips CI: a commit on top holds it instead."""
        super().ensure_branch(branch, commit, over)
        if tree_of(self._api.at(self.target).reader, commit) != self.mirror.tree_id(commit, "."):
            raise Refusal("wrong_tree", f"GitHub holds another tree for {commit} than was proved.")

    def push(self, branch: str, commit: str, over: str | None, *options: str) -> None:
        try:
            super().push(branch, commit, over, *options)
        except Refusal as refusal:
            if refusal.code != "push_refused" or "update workflow" not in str(refusal):
                raise
            advice = "A workflow file differs from the default branch's. Sync any fork, and retry."
            raise Refusal(refusal.code, f"{refusal} {advice}") from None


def push_target(address: Address, fork: str | None) -> Address:
    target = address if fork is None else address_of(fork)
    if target is None or target.api != address.api:
        message = f"`publication.fork` must be a remote such as {address.web}/OWNER/NAME."
        raise Refusal("forge_refused", message)
    return target


def tree_of(client: Client, commit: str) -> str:
    """The API can lag behind a push, so a commit that it lacks is worth asking for again."""

    def attempt() -> str:
        if found := client.find(client.path("git/commits", commit)):
            return str(found["tree"]["sha"])
        raise Unanswered(f"It does not show {commit} in {client.address.slug} yet.")

    return client.retry(attempt)


def head_of(client: Client, branch: str) -> str | None:
    ref = client.find(client.path("git/ref/heads", branch), absent=(404, 409))  # 409: it is empty
    return str(ref["object"]["sha"]) if ref else None
