"""One of our pull requests after it was opened: its state, its CI hold, and our comments."""

from contextlib import suppress

from fixwright.capabilities.publication import Comment, PullRequestProgress
from fixwright.domain import markup
from fixwright.domain.errors import Refusal
from fixwright.forges import forge_for
from fixwright.mesh.node import Call
from fixwright.store.pull_requests import Publication
from fixwright_tools.publication.body import issue_of
from fixwright_tools.publication.ci_hold import CiHold
from fixwright_tools.publication.existing import forge_of_case, state_of
from fixwright_tools.publication.private_data import PrivateDataGuard


class PullRequestStatus:
    """Calls are scoped to the service and not the case, so that a poll leaves no span or log."""

    def __init__(self, call: Call, case_id: str) -> None:
        self._call = call
        self._case = call.store.cases.get(case_id)
        if self._case.service != call.profile.service:
            raise Refusal("forbidden", f"Case {case_id} is of another service.")
        self._host = forge_for(call.profile, call.node.settings)
        self._forge = forge_of_case(call, self._host, case_id)
        self._guard = PrivateDataGuard(call, self._forge, case_id)
        self._hold = CiHold(call, self._forge, case_id)

    def current(self) -> PullRequestProgress:
        at = state_of(self._call, self._forge, self._publication())
        after = self._publication()  # a revision may have been pushed meanwhile
        is_ours = after.is_ours(at.head)

        requests, pulls = [], self._forge.pulls
        if pulls and at.state == "open":
            if at.head in (after.commit, after.head):
                failed = pulls.failed_checks(self._forge.remote.base_branch, at.head)
                requests = pulls.change_requests(after.pull_request.number)
                if failed:
                    requests.append(failed)
            elif not is_ours:
                with suppress(Refusal):  # the comment says it too
                    stale = f"Not verified: the proof is of {after.commit[:12]}, an earlier commit"
                    pulls.ensure_status(at.head, "pending", stale)

        is_held = after.held_after is not None
        if at.state == "merged":
            is_held = self._hold.is_in_history_of(after, at.head)
        return PullRequestProgress(
            candidate=after.candidate,
            state=at.state,
            head=at.head,
            is_ours=is_ours,
            requests=self._guard.mask_fields(requests, "text"),
            merge_commit=at.merge_commit,
            is_ci_held=is_held,
        )

    def release_ci(self) -> bool:
        return self._hold.release(self._publication())

    def fixed_among(self, revisions: list[str]) -> list[str]:
        """The revisions whose commit has the merge in its history."""
        publication, mirror = self._publication(), self._forge.remote.mirror
        merge = state_of(self._call, self._forge, publication).merge_commit
        if merge is None:
            return []
        mirror.ensure(merge)
        forms = self._call.profile.revisions
        commits = {revision: mirror.reported(revision, forms) for revision in revisions}
        return [
            name for name, commit in commits.items() if commit and mirror.contains(commit, merge)
        ]

    def comment(self, ask: Comment) -> None:
        if ask.on == "issue":
            number = issue_of(self._call.store.records(self._case.id).bug_report.get(), self._host)
        else:
            number = self._publication().pull_request.number
        if not number:
            return
        self._guard.require({"the comment": ask.text})  # even unposted, it goes into the case's log
        if api := self._host.issues if ask.on == "issue" else self._forge.pulls:
            api.ensure_comment(number, ask.key, markup.fitted(ask.text))

    def _publication(self) -> Publication:
        found = self._call.store.pull_requests.published(self._case.id)
        if found is None or not self._forge.has_request(found.pull_request, found.commit):
            raise Refusal("elsewhere", f"Case {self._case.id} has no pull request on this forge.")
        return found
