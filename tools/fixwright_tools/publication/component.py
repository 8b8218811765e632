"""The publication tool's capabilities."""

from fixwright.capabilities.contract import OPERATOR, Done
from fixwright.capabilities.preflight import Checks, Preflight
from fixwright.capabilities.publication import (
    Changes,
    Comment,
    FindFixedRevisions,
    FindIssues,
    FindRuns,
    Issues,
    ListRemediations,
    LocateRemediation,
    LookAtPullRequest,
    PublishDraft,
    Published,
    PublishRevision,
    PullRequestProgress,
    PullRequestRefs,
    ReadFailure,
    ReadRemediation,
    Reconciled,
    ReconcilePublication,
    ReleaseCi,
    Released,
    Remediations,
    Runs,
    Serving,
)
from fixwright.domain.case import PullRequest
from fixwright.domain.forge import CiFailure
from fixwright.domain.redaction import redact
from fixwright.domain.service_view import ServiceView
from fixwright.forges import forge_for
from fixwright.forges.preflight import preflight
from fixwright.forges.protocol import Forge
from fixwright.forges.runs import counted_runs, runs_of
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_tools.publication.existing import ExistingRequests
from fixwright_tools.publication.private_data import PrivateDataGuard
from fixwright_tools.publication.publisher import Publisher
from fixwright_tools.publication.status import PullRequestStatus

component = Component("publication")


@component.capability(effect="read", roles=["coordinator"])
def list_remediations(call: Call, ask: ListRemediations) -> Remediations:
    """This service's pull requests; by default the open ones."""
    forge = _forge(call)
    listed = ExistingRequests(call, forge).listed()
    found = PrivateDataGuard(call, forge, call.scope.case).mask_fields(listed, "title")
    return Remediations(pull_requests=[each for each in found if ask.state in ("all", each.state)])


@component.capability(effect="read", roles=["coordinator"])
def read_remediation(call: Call, ask: ReadRemediation) -> Changes:
    """A pull request's diff."""
    forge = _forge(call)
    at = ExistingRequests(call, forge).locate(ask.number)
    diff = forge.remote.mirror.diff(at.merge_base, at.head, ServiceView.of(call.profile))
    return Changes(diff=redact(PrivateDataGuard(call, forge, call.scope.case).mask(diff)))


@component.capability(effect="read", roles=["coordinator", "workspace"], planned=False)
def locate_remediation(call: Call, ask: LocateRemediation) -> PullRequestRefs:
    """A pull request's state, its head, and where that leaves the base branch."""
    return ExistingRequests(call, _forge(call)).locate(ask.number)


@component.capability(effect="write", roles=["coordinator"], job=True)
def publish_draft(call: Call, ask: PublishDraft) -> Published:
    """Open the draft pull request. Refused without a verified receipt and an approving review
    of that very candidate."""
    pull_request = Publisher(call).publish(ask.candidate)
    return Published(number=pull_request.number, url=pull_request.url)


@component.capability(effect="write", roles=["coordinator"], planned=False)
def reconcile_publication(call: Call, ask: ReconcilePublication) -> Reconciled:
    """What this case has really published, looking at the repository where that is in doubt."""
    if done := Publisher(call).reconcile():
        return Reconciled(pull_request=done.pull_request, candidate=done.candidate)
    return Reconciled(pull_request=None, candidate=None)


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def publish_revision(call: Call, ask: PublishRevision) -> PullRequest:
    """Add a candidate to the case's open pull request. It needs its own receipt and review."""
    return Publisher(call).revise(ask.candidate)


@component.capability(effect="write", roles=["coordinator"], planned=False)
def look_at_pull_request(call: Call, ask: LookAtPullRequest) -> PullRequestProgress:
    """What people have done to a case's pull request. A head of theirs is marked as unproved."""
    return PullRequestStatus(call, ask.case).current()


@component.capability(effect="write", roles=["coordinator"], planned=False)
def release_ci(call: Call, ask: ReleaseCi) -> Released:
    """Start the owner's CI on a case's pull request, if a maintainer has asked for that."""
    return Released(released=PullRequestStatus(call, ask.case).release_ci())


@component.capability(effect="read", roles=["coordinator"], planned=False)
def find_fixed_revisions(call: Call, ask: FindFixedRevisions) -> Serving:
    """Those of these revisions that have the case's merged pull request in them."""
    return Serving(revisions=PullRequestStatus(call, ask.case).fixed_among(ask.among))


@component.capability(effect="read", roles=["coordinator"], planned=False)
def find_issues(call: Call, ask: FindIssues) -> Issues:
    """The open issues to which someone with write access has given the profile's label."""
    forge = _forge(call)
    found = forge.issues.labelled(call.profile.publication.issue_label) if forge.issues else []
    return Issues(issues=PrivateDataGuard(call, forge, None).mask_fields(found, "title", "body"))


@component.capability(effect="read", roles=["coordinator"], planned=False)
def find_runs(call: Call, ask: FindRuns) -> Runs:
    """The base branch's finished runs of CI, the latest first."""
    return Runs(runs=counted_runs(_forge(call)))


@component.capability(effect="read", roles=["coordinator"], planned=False, job=True)
def read_failure(call: Call, ask: ReadFailure) -> CiFailure:
    """The end of each failed job's log, and the tests that the run's JUnit reports name."""
    forge = _forge(call)
    failure = runs_of(forge).failure_of(ask.run)
    return PrivateDataGuard(call, forge, call.scope.case).mask_fields([failure], "log")[0]


@component.capability(effect="write", roles=["coordinator", OPERATOR], planned=False)
def comment(call: Call, ask: Comment) -> Done:
    """Have one comment under that key on the case's own issue or pull request, with this text."""
    PullRequestStatus(call, ask.case).comment(ask)
    return Done()


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def preflight_publication(call: Call, ask: Preflight) -> Checks:
    """Check the forge, and try a push that changes nothing."""
    planner = call.node.settings.planner_name_for(call.profile)
    return Checks(checks=preflight(_forge(call), planner))


def _forge(call: Call) -> Forge:
    return forge_for(call.profile, call.node.settings)
