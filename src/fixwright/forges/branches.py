"""A forge with no API. A pull request is only a branch, and its state is read from history.

There are no issues, comments or statuses here, and no way to see a maintainer ask for CI.
"""

import re
from collections.abc import Callable

from fixwright.capabilities.preflight import Check
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Refusal
from fixwright.domain.forge import Pull
from fixwright.domain.redaction import redact
from fixwright.forges.cache import LruCache
from fixwright.forges.merges import merge_of
from fixwright.forges.protocol import Forge, OurChange, RequestState
from fixwright.forges.remote import Remote, remote_of

SPARE_NUMBERS_FROM = 1_000_000
"""Above any number that the store or a forge gives."""

_GITLAB_CI = ".gitlab-ci.yml"
_OTHER_CI = (
    *(".gitea/workflows", ".forgejo/workflows", ".github/workflows", ".circleci", ".buildkite"),
    *(".woodpecker", ".woodpecker.yml", ".woodpecker.yaml", ".drone.yml", ".travis.yml"),
    *("bitbucket-pipelines.yml", "azure-pipelines.yml", "Jenkinsfile", ".build.yml", ".builds"),
)

_merges: LruCache[str] = LruCache(10_000)
"""By the base's head, ours and the fix's files: the commit that merged it, or "" for none."""


class BranchForge(Forge):
    pulls = issues = ci_release = None

    def __init__(self, remote: Remote) -> None:
        self.name = redact(remote_of(remote.profile))
        self.remote = remote
        self._wanted = remote.profile.publication

    def require_usable(self) -> None:
        if self._wanted.fork:
            raise Refusal("forge_refused", "`publication.fork` needs a repository on GitHub.")
        self.remote.mirror.ensure(self.remote.base_head)

    def preflight(self) -> list[Check]:
        return []

    def ensure_request(
        self, request: PullRequest, commit: str, hold: str | None = None, *, skip_ci: bool = False
    ) -> PullRequest:
        self.remote.ensure_branch(request.branch, commit, skip_ci=skip_ci)
        return request

    def find_request(self, request: PullRequest, commit: str) -> PullRequest | None:
        return request if self.remote.has_arrived(request.branch, commit) else None

    def has_request(self, request: PullRequest, commit: str) -> bool:
        """`fix` may be run on any clone of a service."""
        return request.repository == self.name or bool(self.remote.mirror.commit_of(commit))

    def state_of(self, request: PullRequest, change: OurChange) -> RequestState:
        mirror, base = self.remote.mirror, self.remote.base_head
        tip, ours = self.remote.tip(request.branch), mirror.commit_of(change.commit)
        head = tip or change.commit
        if tip == request.base:  # emptied, which is as good as deleted
            tip = None
        if (last := tip or ours) and mirror.contains(base, last):
            return RequestState("merged", head, merge_commit=last)
        for commit in dict.fromkeys(filter(None, (tip, ours or change.rebuild()))):
            key = base, commit, *change.sources
            if (merge := _merges.get(key)) is None:
                merge = merge_of(mirror, base, commit, change.sources) or ""
                _merges.put(key, merge)
            if merge:
                return RequestState("merged", head, merge)
        return RequestState("open" if tip else "closed", head)

    def open_requests(self, is_known_case: Callable[[str], bool]) -> list[Pull]:
        """The branches of cases that this home has lost, as after a restore."""
        mirror, base, found = self.remote.mirror, self.remote.base_head, []
        options = f"--no-merged={base}", "--format=%(objectname) %(refname:strip=2)"
        for row in mirror.run("for-each-ref", *options, "refs/heads").splitlines():
            head, branch = row.split()
            case = re.fullmatch(rf"{re.escape(self._wanted.branch_prefix)}([0-9a-f]{{10}})", branch)
            if case and not is_known_case(case[1]) and not merge_of(mirror, base, head, ()):
                lost = Pull(
                    number=SPARE_NUMBERS_FROM + int(case[1][:5], 16),
                    url=f"{self.name}#{branch}",
                    title=branch,
                    author="fixwright",
                    state="open",
                    branch=branch,
                    head=head,
                    from_fork=False,
                )
                found.append(lost)
        return found

    def unstoppable_ci(self, *, is_draft: bool, is_revision: bool = False) -> list[str]:
        """GitLab can be told to skip a push's pipeline, but not that of an open merge request."""
        paths = (*_OTHER_CI, _GITLAB_CI) if is_revision else _OTHER_CI
        return self.remote.present_at_base(*paths)

    def how_to_start_ci(self) -> str | None:
        is_gitlab = self.remote.present_at_base(_GITLAB_CI)
        return "open a merge request, or run a pipeline" if is_gitlab else None
