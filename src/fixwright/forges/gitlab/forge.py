"""GitLab as a forge. Commits go by git, so a tree arrives byte for byte; all else goes by REST."""

from collections.abc import Callable
from pathlib import Path

from fixwright.capabilities.preflight import Check
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.forge import Pull
from fixwright.domain.profile import Profile
from fixwright.forges.branches import BranchForge
from fixwright.forges.cache import LruCache
from fixwright.forges.gitlab.client import Client
from fixwright.forges.gitlab.issues import GitLabIssues
from fixwright.forges.gitlab.merge_requests import GitLabMergeRequests
from fixwright.forges.gitlab.pipelines import GitLabPipelines
from fixwright.forges.gitlab.preflight import gitlab_checks
from fixwright.forges.merges import merge_of
from fixwright.forges.protocol import Forge, OurChange, RequestState
from fixwright.forges.remote import Remote, service_mirror

_CI_FILE = ".gitlab-ci.yml"
_IGNORING_SKIP_CI = "Jenkinsfile", "azure-pipelines.yml"

_merged: LruCache[RequestState] = LruCache(10_000)
"""A merge is final, so it need not be asked about again."""


class GitLabForge(Forge):
    pulls: GitLabMergeRequests
    ci_docs = "docs/reference/gitlab.md#your-ci"

    def __init__(self, client: Client, profile: Profile, cache: Path) -> None:
        tokens = client.tokens

        def login() -> dict[str, str]:
            return tokens.git_config(tokens.to_write())

        self.name = client.address.clone_url
        self.remote = Remote(profile, lambda: service_mirror(cache, self.name, login, tokens.named))
        self.pulls = self.ci_release = GitLabMergeRequests(client)
        self.issues = GitLabIssues(client)
        self.runs = GitLabPipelines(client)
        self._client = client
        self._profile = profile

    def following(self, opened: PullRequest) -> Forge:
        """What was pushed with no token is only a branch, and its number is no merge request's."""
        is_a_branch = opened.url.startswith("file:") or opened.url.endswith(f"#{opened.branch}")
        return BranchForge(self.remote) if is_a_branch else self

    def require_usable(self) -> None:
        if self._profile.publication.fork:
            raise Refusal("forge_refused", "`publication.fork` needs a repository on GitHub.")
        if not self.remote.tip(branch := self.remote.base_branch):
            raise Refusal("no_revision", f"{self.name} has no branch {branch}.")

    def preflight(self) -> list[Check]:
        return gitlab_checks(self._client, self._profile)

    def ensure_request(
        self, request: PullRequest, commit: str, hold: str | None = None, *, skip_ci: bool = False
    ) -> PullRequest:
        remote, branch = self.remote, request.branch
        if other := self.pulls.find(branch):
            if found := self.find_request(request, commit):
                return found
            raise Refusal("branch_taken", f"{branch} has had other work: see {other.url}.")
        # A parked case may have pushed its commit while CI was not being held.
        over = commit if hold and remote.tip(branch) == commit else None
        remote.ensure_branch(branch, hold or commit, over, skip_ci=skip_ci)
        pull = self.pulls.ensure(
            branch=branch,
            base_branch=remote.base_branch,
            title=request.title,
            body=request.body,
            draft=self._profile.publication.draft,
        )
        return request.model_copy(update={"number": pull.number, "url": pull.url})

    def find_request(self, request: PullRequest, commit: str) -> PullRequest | None:
        """Another installation may have used the branch's name, so it must have our commit."""
        pull = self.pulls.find(request.branch)
        if pull is None or not self.remote.leads_to(self._head_of(pull), commit):
            return None
        return request.model_copy(update={"number": pull.number, "url": pull.url})

    def has_request(self, request: PullRequest, commit: str) -> bool:
        """Also true if the project has been renamed since."""
        if not request.url.endswith(f"/merge_requests/{request.number}"):
            return False
        if request.repository.lower() == self.name.lower():
            return True
        pull = self.pulls.get(request.number)
        return pull is not None and pull.branch == request.branch

    def state_of(self, request: PullRequest, change: OurChange) -> RequestState:
        key = self._profile.service, request.url, request.branch, change.commit
        if known := _merged.get(key):
            return known
        pull = self.pulls.require(request.number)
        if pull.merge_commit is None:
            head = self._head_of(pull) if pull.state == "open" else pull.head
            return RequestState(pull.state, head)
        landed = self._landed_as(pull.merge_commit, pull.head, change)
        state = RequestState("merged", pull.head, landed or pull.merge_commit)
        if landed:
            _merged.put(key, state)
        return state

    def _head_of(self, pull: Pull) -> str:
        if head := pull.head or self.remote.tip(pull.branch):
            return head
        raise Outage("repository_unavailable", f"GitLab has not yet prepared {pull.url}.")

    def _landed_as(self, named: str, head: str, change: OurChange) -> str | None:
        """GitLab may rebase as it fast-forwards, and then does not name the commit that it made."""
        mirror = self.remote.mirror
        mirror.fetch()
        if (base := self.remote.tip(self.remote.base_branch)) is None:
            return None
        if mirror.commit_of(named) and mirror.contains(base, named):
            return named
        mirror.ensure(head)
        return merge_of(mirror, base, head, change.sources)

    def open_requests(self, is_known_case: Callable[[str], bool]) -> list[Pull]:
        return self.pulls.open_against(self.remote.base_branch)

    def unstoppable_ci(self, *, is_draft: bool, is_revision: bool = False) -> list[str]:
        """`[skip ci]` on the head stops its branch's pipeline and its merge request's."""
        found, project = self.remote.present_at_base(*_IGNORING_SKIP_CI), self._client.project
        if (config := self._ci_config()) and project.get("merge_pipelines_enabled"):
            found.append(f"{config} (a merged results pipeline ignores [skip ci])")
        elif config and self._may_land_the_hold():
            found.append(f"{config} (a fast-forward could put [skip ci] on the base branch)")
        return found

    def _ci_config(self) -> str | None:
        project = self._client.project
        if project.get("builds_access_level") == "disabled":
            return None
        if elsewhere := project.get("ci_config_path"):
            return str(elsewhere)
        if self.remote.present_at_base(_CI_FILE):
            return _CI_FILE
        return "Auto DevOps" if project.get("auto_devops_enabled") else None

    def _may_land_the_hold(self) -> bool:
        """Whether the commit that holds CI could become the base branch's head."""
        project = self._client.project
        needs_a_pipeline = project.get("only_allow_merge_if_pipeline_succeeds") and not project.get(
            "allow_merge_on_skipped_pipeline"
        )
        is_squashed = project.get("squash_option") == "always"
        return project.get("merge_method") == "ff" and not (is_squashed or needs_a_pipeline)

    def how_to_start_ci(self) -> str:
        is_draft = self._profile.publication.draft
        return "mark a draft as ready" if is_draft else "approve a merge request"
