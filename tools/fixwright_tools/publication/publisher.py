"""Opens a case's one draft pull request, and adds a revision to it.

The order is what makes it safe to kill at any line: check both proofs, record the intent, push
without overwriting, open it, and only then call it open. A later attempt looks before it acts.
"""

from datetime import datetime
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_fixed

from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.publication import Remediation, recent
from fixwright.capabilities.workspace import CheckDuplicate
from fixwright.disk.files import write_whole
from fixwright.domain import markup
from fixwright.domain.case import PullRequest
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.follow_up import Deferred
from fixwright.domain.record import JsonObject
from fixwright.forges import forge_for
from fixwright.forges.preflight import require_publishable
from fixwright.mesh.node import Call
from fixwright.store.pull_requests import Overtaken, Publication
from fixwright_tools.publication.body import write_body
from fixwright_tools.publication.candidate import ProvenCandidate
from fixwright_tools.publication.ci_hold import CiHold
from fixwright_tools.publication.existing import ExistingRequests, forge_of_case, state_of
from fixwright_tools.publication.private_data import PrivateDataGuard

INTENT_ATTEMPTS = 20
MAX_CARRY_OVERS = 2
"""How often a candidate is carried over to a newer base."""


class Publisher:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._records = call.store.pull_requests
        self._forge = forge_of_case(call, forge_for(call.profile, call.node.settings), call.case.id)
        self._hold = CiHold(call, self._forge, call.case.id)

    def publish(self, candidate: str) -> PullRequest:
        call, case = self._call, self._call.case
        proven = ProvenCandidate(call, self._forge, candidate)
        earlier = self._records.intended(case.id)
        if earlier and earlier.candidate != candidate:
            message = f"This case has already published candidate {earlier.candidate}."
            raise Refusal("already_published", message)
        if done := self.reconcile():
            return done.pull_request

        if case.has_ended:
            raise Refusal("case_closed", "The case has ended, so nothing more is published for it.")
        proven.approval()  # refuses if a person has denied it
        require_publishable(self._forge, proven.review.planner)
        proven.require_current()

        commit = proven.commit(case.opened_at)
        intent = earlier or self._record_intent(proven, commit)
        if intent.commit != commit:
            raise Refusal("wrong_tree", "The recorded intent is not of the verified commit.")
        proven.require_approval()
        if proven.holds_ci or intent.empty_commit:
            intent = self._with_hold(intent, proven)
        request = self._forge.ensure_request(
            intent.pull_request, commit, intent.empty_commit, skip_ci=proven.holds_ci
        )
        return self._finish_opening(intent, request).pull_request

    def _with_hold(self, intent: Publication, proven: ProvenCandidate) -> Publication:
        request, is_draft = intent.pull_request, self._call.profile.publication.draft
        hold = self._hold.commit_on(intent.commit, proven.receipt.base)
        body = self._hold.with_notice(request.body, request.branch, intent.commit, hold, is_draft)
        request = request.model_copy(update={"body": markup.no_ci_skips(body)})
        held = intent.model_copy(
            update={
                "pull_request": request,
                "empty_commit": hold,
                "held_after": 0 if hold else None,
            }
        )
        self._records.swap(intent, held)
        return held

    def reconcile(self) -> Publication | None:
        """The case's publication, if it really reached the forge."""
        if done := self._records.published(self._call.case.id):
            return done
        intent = self._records.intended(self._call.case.id)
        found = intent and self._forge.find_request(intent.pull_request, intent.commit)
        return self._finish_opening(intent, found) if intent and found else None

    def revise(self, candidate: str) -> PullRequest:
        """One more commit on our last one, whose files are exactly the newly verified tree."""
        call, current = self._call, self._records.published(self._call.case.id)
        proven = ProvenCandidate(call, self._forge, candidate)
        if current is None or proven.receipt.base != current.pull_request.base:
            raise Refusal("not_found", "This case has no pull request on that base.")
        if current.candidate == candidate:
            return current.pull_request

        request = current.pull_request
        verified_at = datetime.fromisoformat(proven.receipt.at).timestamp()
        commit = proven.commit(verified_at, after=current.commit)
        first, revised = self._first_account(), proven.account.cause
        body = write_body(call, self._forge, proven.receipt, proven.review, first, revised=revised)
        proven.require_nothing_private(body)
        hold = self._push_revision(proven, current, commit)

        held_after = None
        if hold and self._forge.ci_release:  # what a maintainer said until now was about other code
            is_draft = self._hold.ensure_draft(request.number)
            held_after = self._forge.ci_release.last_ready_event(request.number)
            body = self._hold.with_notice(body, request.branch, commit, hold, is_draft)
        request = request.model_copy(update={"body": body})
        if self._forge.pulls:
            self._forge.pulls.ensure_description(request.number, request.title, body)
        proven.post_status(commit, hold)
        update: JsonObject = {
            "candidate": candidate,
            "commit": commit,
            "files": proven.receipt.report.source_files,
            "pull_request": request,
            "pending": None,
            "empty_commit": hold,
            "held_after": held_after,
        }
        self._write_page(request)
        call.note_once("published", f"candidate {candidate} on {request.branch}")
        current = current.also_ours(current.commit, current.head)
        self._records.replace(current.model_copy(update=update))
        return request

    def _push_revision(
        self, proven: ProvenCandidate, current: Publication, commit: str
    ) -> str | None:
        """Return the commit on top of it that holds CI, if there is one."""
        remote, request = self._forge.remote, current.pull_request
        if remote.has_arrived(request.branch, commit):
            remote.ensure_branch(request.branch, commit, over=current.head)  # checks the tree
            return None if current.pending == commit else current.pending

        if (state := state_of(self._call, self._forge, current).state) != "open":
            raise Refusal("not_open", f"Pull request {request.number} is {state}.")
        proven.require_current()
        proven.require_approval(is_revision=True)
        over = current.commit if remote.tip(request.branch) == current.commit else current.head
        remote.require_at(request.branch, over)

        hold = self._hold.commit_on(commit, current.head) if proven.holds_ci else None
        if hold and not self._hold.ensure_draft(request.number):
            proven.require_approval(is_draft=False, is_revision=True)
        self._records.replace(current.model_copy(update={"pending": hold or commit}))
        remote.ensure_branch(request.branch, hold or commit, over, skip_ci=proven.holds_ci)
        return hold

    def _first_account(self) -> PullRequestText:
        first = next(iter(self._call.records.rounds.all().values()))
        return ProvenCandidate(self._call, self._forge, first.candidate).account

    def _require_same_files(self, proven: ProvenCandidate) -> None:
        """What has changed outside the service and what it includes cannot alter the proof."""
        remote, receipt = self._forge.remote, proven.receipt
        mirror, head = remote.mirror, remote.base_head
        changed = mirror.changed(receipt.base, head, receipt.root, *self._call.profile.include)
        if not changed and mirror.contains(head, receipt.base):
            return
        moved = f"{remote.base_branch} has moved to {head[:12]}, with changes to the service"
        if len(self._call.records.revisions.all()) > MAX_CARRY_OVERS:
            message = f"{moved}, after the change was carried over {MAX_CARRY_OVERS} times."
            raise Refusal("base_keeps_moving", f"{message} Retry the case.")
        raise proven.defer(Deferred(candidate=proven.candidate, why="base_moved"), f"{moved}.")

    def _record_intent(self, proven: ProvenCandidate, commit: str) -> Publication:
        """Another case may publish at the same moment. Its pull request is then looked at too."""
        self._require_same_files(proven)
        retrying = Retrying(
            retry=retry_if_exception_type(Overtaken),
            stop=stop_after_attempt(INTENT_ATTEMPTS),
            wait=wait_fixed(self._call.node.settings.retry_s),
            reraise=True,
        )
        return retrying(self._try_intent, proven, commit)

    def _try_intent(self, proven: ProvenCandidate, commit: str) -> Publication:
        call, known = self._call, self._records.opened(self._call.case.service)
        self._forge.remote.mirror.fetch()  # so that it has the branch of each one that is known
        checked = self._rule_out_duplicates(proven)
        body = write_body(
            call, self._forge, proven.receipt, proven.review, proven.account, checked=checked
        )
        proven.require_nothing_private(body)
        proven.require_approval()

        def numbered(number: int) -> Publication:
            branch = call.profile.publication.branch_prefix + call.case.id
            page = self._page(number)
            return Publication(
                case=call.case.id,
                group=call.case.trigger.key,
                candidate=proven.candidate,
                commit=commit,
                files=proven.receipt.report.source_files,
                pull_request=PullRequest(
                    number=number,
                    url=page.as_uri() if page else f"{self._forge.name}#{branch}",
                    repository=self._forge.name,
                    base=proven.receipt.base,
                    branch=branch,
                    title=proven.account.title,
                    body=body,
                ),
            )

        return self._records.intend(call.case, len(known), numbered)

    def _rule_out_duplicates(self, proven: ProvenCandidate) -> list[Remediation]:
        """Whatever the planner believed, a pull request that passes our tests is the same fix."""
        case, existing = self._call.case, ExistingRequests(self._call, self._forge)

        def may_be_the_same(other: Remediation) -> bool:
            if other.case == case.id:  # another replica has just opened it
                return False
            if other.state == "closed":
                return not case.asked_for
            return other.state == "open" or not existing.locate(other.number).in_base

        others = [each for each in recent(existing.listed()) if may_be_the_same(each)]
        if case.policy.is_one_shot:  # a person waits, and may have many branches open
            ours = set(proven.receipt.report.source_files)
            others = [each for each in others if ours.intersection(each.files)]
        ruled_out = [other for other in others if self._is_ruled_out(other, proven)]
        return PrivateDataGuard(self._call, self._forge, case.id).mask_fields(ruled_out, "title")

    def _is_ruled_out(self, other: Remediation, proven: ProvenCandidate) -> bool:
        """Raise if it is a duplicate. False if it is a person's and cannot be run, else true."""
        try:
            ask = CheckDuplicate(pull_request=other.number, candidate=proven.candidate)
            covers = self._call.ask(ask).covers
        except Refusal as refusal:
            if isinstance(refusal, Outage) or not other.author:
                raise
            self._call.note("error", f"pull request {other.number} cannot be tried: {refusal}")
            return False
        if covers:
            message = f"Pull request {other.number} already makes this candidate's tests pass."
            raise Refusal("duplicate", message)
        return True

    def _finish_opening(self, intent: Publication, request: PullRequest) -> Publication:
        self._add_labels_and_reviewers(request.number)
        proven = ProvenCandidate(self._call, self._forge, intent.candidate)
        proven.post_status(intent.commit, intent.empty_commit)
        self._write_page(request)

        publication = intent.model_copy(update={"pull_request": request})
        self._records.replace(publication)
        opened = f"draft pull request {request.number} on {request.branch}"
        self._call.note_once("published", opened)
        self._records.mark_opened(publication.case)
        return publication

    def _add_labels_and_reviewers(self, number: int) -> None:
        if not (pulls := self._forge.pulls):
            return
        wanted = self._call.profile.publication
        for ensure, names in (
            (pulls.ensure_labels, wanted.labels),
            (pulls.ensure_reviewers, wanted.reviewers),
        ):
            try:
                if names:
                    ensure(number, names)
            except Outage:
                raise
            except Refusal as refusal:
                self._call.note("error", str(refusal))

    def _page(self, number: int) -> Path | None:
        """The file that shows a request on a plain remote. Nobody could read one in a pod."""
        settings = self._call.node.settings
        if settings.mode.on_cluster:
            return None
        return settings.home / "pull-requests" / self._call.case.service / f"{number}.md"

    def _write_page(self, request: PullRequest) -> None:
        heading = f"# Draft: {markup.prose(request.title)}\n\nBranch {markup.code(request.branch)}"
        if (page := self._page(request.number)) and request.url == page.as_uri():
            write_whole(page, f"{heading}\n\n{request.body}")
