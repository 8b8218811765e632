"""A candidate with both of its proofs, and the commit and the text that follow from them alone."""

import textwrap
from functools import cached_property

from fixwright.capabilities.agents import PullRequestText
from fixwright.domain import markup
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.follow_up import Deferred, change_digest
from fixwright.domain.proofs import Approval, Review, reason_given, require_approved
from fixwright.domain.text import counted
from fixwright.forges.merges import CASE_TRAILER
from fixwright.forges.protocol import Forge
from fixwright.mesh.node import Call
from fixwright_tools.publication.private_data import PrivateDataGuard

TITLE_CHARACTERS = 100


class ProvenCandidate:
    """Making one is refused unless a signed receipt and review both name this very tree."""

    def __init__(self, call: Call, forge: Forge, candidate: str) -> None:
        self._call = call
        self._forge = forge
        self.candidate = candidate
        self.receipt, envelope = call.verified(candidate)
        review = call.proofs(Review).get(candidate)
        if review is None:
            raise Refusal("no_review", f"Candidate {candidate} has not been reviewed.")
        require_approved(review, self.receipt, envelope.digest)
        self.review = review

    def require_current(self) -> None:
        if self.receipt.profile != self._call.profile.standard:
            message = "The profile's rules, tests or scope have changed since this was verified."
            raise Refusal("stale_receipt", message)

    def approval(self) -> Approval | None:
        """A person's approval of these files. A denial is final, whatever the profile now says."""
        change = change_digest(self._call.records.patch(self.candidate))
        answers = [each for each in self._call.proofs(Approval).values() if each.change == change]
        if denial := next((each for each in answers if not each.approved), None):
            why = reason_given(denial.by, denial.reason)
            raise Refusal("denied", f"{denial.by} denied the push.{why}")
        return next(iter(answers), None)

    @cached_property
    def holds_ci(self) -> bool:
        """Not if a person has approved these files, or asked for them in their own words."""
        call = self._call
        if (
            not (call.profile.publication.hold_ci and self._forge.remote.is_server)
            or self.approval()
        ):
            return False
        if not call.case.policy.is_one_shot:
            return True
        report, issues = call.records.bug_report.get(), self._forge.issues
        if not (report and report.issue):
            return False
        link = report.issue
        return not (issues and issues.has(link) and issues.is_by_maintainer(link.number))

    def require_approval(self, *, is_draft: bool | None = None, is_revision: bool = False) -> None:
        """If the profile asks for one, or if nothing else can keep the owner's CI waiting."""
        wanted, case_id = self._call.profile.publication, self._call.case.id
        is_draft = wanted.draft if is_draft is None else is_draft
        if self.approval():
            return
        if wanted.hold:
            why = "`publication.hold` keeps it back"
        elif self.holds_ci and (
            files := self._forge.unstoppable_ci(is_draft=is_draft, is_revision=is_revision)
        ):
            why = f"pushing it would start {', '.join(files)} on code that no person has read"
        else:
            return
        raise self.defer(
            Deferred(candidate=self.candidate, why="held"),
            f"Candidate {self.candidate} is verified and reviewed, and {why}. Read it with "
            f"`fixwright case {case_id}`, then run `fixwright approve {case_id}` or `deny`.",
        )

    def defer(self, record: Deferred, message: str) -> Refusal:
        self._call.records.deferrals.add(f"{record.candidate} {record.why}", record)
        return Refusal(record.why, message)

    @property
    def account(self) -> PullRequestText:
        """A candidate that was carried to a newer base uses the account of its original."""
        call, accounts = self._call, self._call.records.accounts.all()
        fallback = PullRequestText(title=f"Fix {call.case.trigger.about}", cause="None was given.")
        account = accounts.get(self.candidate) or next(reversed(accounts.values()), fallback)
        title = call.profile.publication.subject(
            title=markup.plain(account.title, TITLE_CHARACTERS),
            service=call.case.service,
            case=call.case.id,
        )
        if not markup.skips_ci(call.profile.publication.commit_format):  # as `[{title}]` might
            title = markup.no_ci_skips(title)
        return PullRequestText(title=title, cause=account.cause)

    def commit(self, at: float, after: str | None = None) -> str:
        """Made again each time from the proofs, so a row never chooses what is pushed."""
        receipt, account, mirror = self.receipt, self.account, self._forge.remote.mirror
        cause = textwrap.fill(markup.plain(account.cause, 1_500), 72)
        message = f"{account.title}\n\n{cause}\n\n{CASE_TRAILER} {receipt.case}\n"
        for needed in filter(None, (receipt.base, after)):
            mirror.ensure(needed)  # it may be on no branch any more, and this cache may be new
        patch = self._call.records.patch(self.candidate)
        commit = mirror.commit(receipt.base, receipt.root, patch, message, at, after)
        if mirror.tree_id(commit, receipt.root) != receipt.tree:
            raise Refusal("wrong_tree", "The candidate's files are not the tree that was verified.")
        return commit

    def require_nothing_private(self, body: str) -> None:
        """Checks all that a push and a pull request would show."""
        account, patch = self.account, self._call.records.patch(self.candidate)
        files = {
            path: f"{path}\n{entry.data.decode(errors='replace')}"
            for path, entry in patch.items()
            if entry
        }
        said = {"the title": account.title, "the commit's message": account.cause}
        guard = PrivateDataGuard(self._call, self._forge, self._call.case.id)
        guard.require({**said, "the description": body, **files})

    def post_status(self, commit: str, hold: str | None) -> None:
        """Put the verdict on the commit. If the forge refuses, publication goes on."""
        if not (pulls := self._forge.pulls):
            return
        tests = counted(len(self.receipt.report.fail_to_pass), "test")
        verdict = f"Verified: {tests} from red to green"
        try:
            pulls.ensure_status(commit, "success", verdict)
            if hold:
                waits = "CI waits for a maintainer: see the description, and do not merge yet"
                pulls.ensure_status(hold, "pending", f"{verdict}. {waits}")
        except Outage:
            raise
        except Refusal as refusal:
            self._call.note("error", str(refusal))
