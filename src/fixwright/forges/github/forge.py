"""GitHub as a forge. Commits go by git, so a tree arrives byte for byte; all else goes by REST."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from fixwright.capabilities.preflight import Check
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Refusal
from fixwright.domain.forge import Pull
from fixwright.domain.profile import Profile
from fixwright.forges.cache import LruCache
from fixwright.forges.github.credentials import Api
from fixwright.forges.github.issues import GitHubIssues
from fixwright.forges.github.preflight import github_checks
from fixwright.forges.github.pulls import GitHubPulls
from fixwright.forges.github.remote import GitHubRemote
from fixwright.forges.github.runs import GitHubRuns
from fixwright.forges.github.workflows import Facts, unstoppable, workflows_at
from fixwright.forges.protocol import Forge, OurChange, RequestState

_IGNORING_SKIP_CI = "Jenkinsfile", "azure-pipelines.yml"
"""Azure Pipelines heeds the marker on a push, but not on a pull request."""

_merged: LruCache[RequestState] = LruCache(10_000)
"""A merge is final, so it need not be asked about again."""


class GitHubForge(Forge):
    remote: GitHubRemote
    pulls: GitHubPulls

    def __init__(self, api: Api, profile: Profile, cache: Path) -> None:
        self.name = api.address.clone_url
        self.remote = GitHubRemote(api, profile, cache)
        self.pulls = self.ci_release = GitHubPulls(api)
        self.issues = GitHubIssues(api)
        self.runs = GitHubRuns(api)
        self._api = api
        self._profile = profile

    def require_usable(self) -> None:
        branch = self.remote.base_branch
        if not self.remote.mirror.commit_of(f"refs/heads/{branch}"):
            raise Refusal("no_revision", f"{self.name} has no branch {branch}.")

    def preflight(self) -> list[Check]:
        branch = "main"
        with suppress(Refusal):  # the checks say why
            branch = self.remote.base_branch
        return github_checks(self._profile, self._api.address, branch, self._api.retry_s)

    def ensure_request(
        self, request: PullRequest, commit: str, hold: str | None = None, *, skip_ci: bool = False
    ) -> PullRequest:
        remote, branch = self.remote, request.branch
        if other := self.pulls.find(remote.target.owner, branch):
            if found := self.find_request(request, commit):
                return found
            raise Refusal("branch_taken", f"{branch} has had other work: see {other.url}.")
        # A parked case may have pushed its commit while CI was not being held.
        lacks_hold = hold and remote.tip(branch) == commit
        remote.ensure_branch(branch, hold or commit, over=commit if lacks_hold else None)
        pull = self.pulls.ensure(
            head_owner=remote.target.owner,
            branch=branch,
            base_branch=remote.base_branch,
            title=request.title,
            body=request.body,
            draft=self._profile.publication.draft,
        )
        return _as_opened(request, pull)

    def find_request(self, request: PullRequest, commit: str) -> PullRequest | None:
        """Another installation may have used the branch's name, so it must have our commit."""
        pull = self.pulls.find(self.remote.target.owner, request.branch)
        is_ours = pull and self.remote.leads_to(pull.head, commit)
        return _as_opened(request, pull) if pull and is_ours else None

    def has_request(self, request: PullRequest, commit: str) -> bool:
        """Also true if the repository has been renamed since."""
        if not request.url.endswith(f"/pull/{request.number}"):
            return False
        if request.repository.lower() == self.name.lower():
            return True
        pull = self.pulls.get(request.number)
        return pull is not None and pull.branch == request.branch

    def state_of(self, request: PullRequest, change: OurChange) -> RequestState:
        key = self._profile.service, request.url
        if known := _merged.get(key):
            return known
        pull = self.pulls.require(request.number)
        state = RequestState(pull.state, pull.head, pull.merge_commit)
        if pull.merge_commit:
            _merged.put(key, state)
        return state

    def open_requests(self, is_known_case: Callable[[str], bool]) -> list[Pull]:
        return self.pulls.open_against(self.remote.base_branch)

    def unstoppable_ci(self, *, is_draft: bool, is_revision: bool = False) -> list[str]:
        """Some events take their workflows from the default branch, whatever the base."""
        mirror, wanted = self.remote.mirror, self._profile.publication
        default = mirror.commit_of(f"refs/heads/{mirror.default_branch()}")
        facts = Facts(is_draft, is_revision, bool(wanted.fork), wanted.labels)
        found = set(self.remote.present_at_base(*_IGNORING_SKIP_CI))
        for commit in filter(None, {self.remote.base_head, default}):
            found.update(unstoppable(workflows_at(mirror, commit), facts))
        return sorted(found)

    def how_to_start_ci(self) -> str:
        is_draft = self._profile.publication.draft
        return "mark a draft ready for review" if is_draft else "approve a pull request"


def _as_opened(request: PullRequest, pull: Pull) -> PullRequest:
    return request.model_copy(update={"number": pull.number, "url": pull.url})
