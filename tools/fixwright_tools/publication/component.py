"""The publication tool's capabilities."""

from fixwright.adapters.git import inside
from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.preflight import Checks, Preflight, check
from fixwright.capabilities.publication import (
    Changes,
    ListRemediations,
    Located,
    LocateRemediation,
    PublishDraft,
    Published,
    ReadRemediation,
    Reconciled,
    ReconcilePublication,
    Remediations,
)
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_tools.publication.publisher import Publisher

component = Component("publication")


@component.capability(effect="read", roles=["coordinator"])
def list_remediations(call: Call, ask: ListRemediations) -> Remediations:
    """This service's pull requests; by default the open ones."""
    found = Publisher(call).remediations()
    return Remediations(pull_requests=[each for each in found if ask.state in ("all", each.state)])


@component.capability(effect="read", roles=["coordinator"])
def read_remediation(call: Call, ask: ReadRemediation) -> Changes:
    """A pull request's diff."""
    publisher = Publisher(call)
    at, folder = publisher.locate(ask.number), inside(call.profile.root, "") or "."
    options = "--no-color", "--no-ext-diff"
    diff = publisher.forge.mirror.run("diff", *options, at.merge_base, at.head, "--", folder)
    return Changes(diff=diff)


@component.capability(effect="read", roles=["coordinator", "workspace"], planned=False)
def locate_remediation(call: Call, ask: LocateRemediation) -> Located:
    """A pull request's state, its head, and where that leaves the base branch."""
    return Publisher(call).locate(ask.number)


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


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def preflight_publication(call: Call, ask: Preflight) -> Checks:
    """Try a push that changes nothing."""

    def forge() -> str:
        found = Publisher(call).forge
        found.check_publishable()
        found.rehearse()
        return f"drafts go to fixwright/* in {found.mirror.remote}"

    return Checks(checks=[check("forge", forge)])
