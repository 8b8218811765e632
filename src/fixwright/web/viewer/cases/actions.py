"""What an approver may do to a case or to a service's collection, and a case's downloads."""

from fastapi import Response

from fixwright.bundle.export import bundle_of, zipped
from fixwright.domain.errors import BadInput, Refusal, did_you_mean
from fixwright.domain.status import label_of
from fixwright.domain.tree import unified_diff
from fixwright.mesh.cases import open_repair, retry
from fixwright.store.case_list import WAITS
from fixwright.web.viewer.cases.candidates import stored_change
from fixwright.web.viewer.cases.summary import row_of
from fixwright.web.viewer.views import ActionResult, ViewRequest, Views, plain_text

views = Views()


@views.action("/cases/{case_id}/retry")
def retry_case(request: ViewRequest, case_id: str) -> ActionResult:
    """Have a new case look at its observations, its firing alerts or its finding."""
    case = request.store.cases.get(case_id)
    link = retry(request.node, request.store, case, request.person.name)
    said = f"Case {link.to_case} has taken over."
    if link.to_case is None:
        backlogs = request.store.cases.backlogs(case.service)
        if all(each.trigger != case.trigger for each in backlogs):
            raise BadInput(f"Case {case_id} was retried, and its observations have gone since.")
        said = "It waits for a new case."
    return request.done(f"Retried. {said}", f"/cases/{case_id}")


@views.action("/cases/{case_id}/repair")
def repair_finding(request: ViewRequest, case_id: str) -> ActionResult:
    """Open a repair case from an incident's finding."""
    incident = request.store.cases.get(case_id)
    repair = open_repair(request.node, request.store, incident, request.person.name)
    return request.done(f"Case {repair} is opened for its repair.", f"/cases/{case_id}")


@views.action("/cases/{case_id}/dismiss", ["state"])
def dismiss_case(request: ViewRequest, case_id: str) -> ActionResult:
    """Take the case off what waits for a person, until its state changes. Its outcome stays.

    With `state`, only if it is still in that one.
    """
    case = row_of(request.store, request.store.cases.get(case_id))
    if case.asks:
        raise BadInput(f"A call of case {case_id} waits for an answer. Approve or deny it.")
    if request.fields.get("state", case.state) != case.state:
        raise Refusal("conflict", f"Case {case_id} has changed: it is now {label_of(case.state)}.")
    if case.state not in WAITS:
        raise BadInput(f"Case {case_id} waits for nobody: it is now {label_of(case.state)}.")
    if request.store.dismissals.add(case_id, case.state, request.person.name):
        _note(request, case_id, "dismissed", f"dismissed it ({label_of(case.state)})")
    page = f"/cases/{case_id}"
    return request.done(f"Case {case_id} is dismissed.", page, undo=f"{page}/restore")


@views.action("/cases/{case_id}/restore")
def restore_case(request: ViewRequest, case_id: str) -> ActionResult:
    """Undo its dismissal."""
    if request.store.dismissals.undo(request.store.cases.get(case_id).id):
        _note(request, case_id, "restored", "undid its dismissal")
    return request.done(f"Case {case_id} is no longer dismissed.", f"/cases/{case_id}")


@views.action("/collection/{service}/pause")
def pause_collection(request: ViewRequest, service: str) -> ActionResult:
    """Stop reading and admitting. Open cases go on, and the feed waits at its cursor."""
    _switch(request, service, paused=True)
    said = f"Collection of {service} is paused. Open cases go on."
    return request.done(said, "/cases", undo=f"/collection/{service}/resume")


@views.action("/collection/{service}/resume")
def resume_collection(request: ViewRequest, service: str) -> ActionResult:
    """Read and admit again, with what is left of any allowance of cases."""
    _switch(request, service, paused=False)
    return request.done(f"Collection of {service} is on.", "/cases")


def _switch(request: ViewRequest, service: str, *, paused: bool) -> None:
    settings, installed = request.node.settings, request.node.trust.services()
    if service not in installed:
        hint = did_you_mean(service, installed)
        raise Refusal("not_found", f"No profile is installed for {service}.{hint}")
    cases_left = request.store.observations.feed(service).cases_left or None
    request.store.observations.pause(service, paused, cases_left, lasting=settings.switch_lasts)


def _note(request: ViewRequest, case_id: str, kind: str, did: str) -> None:
    request.store.journal.note(case_id, request.node.name, kind, f"{request.person.name} {did}")


@views.file("/cases/{case_id}/bundle.zip")
def download_bundle(request: ViewRequest, case_id: str) -> Response:
    node, case = request.node, request.store.cases.get(case_id)
    name = f"fixwright-{case.id}"
    archive = zipped(bundle_of(node.settings, node.store, case, node.key), name)
    headers = {"Content-Disposition": f'attachment; filename="{name}.zip"'}
    return Response(archive, headers=headers, media_type="application/zip")


@views.file("/cases/{case_id}/candidates/{candidate}/diff")
def whole_diff(request: ViewRequest, case_id: str, candidate: str) -> Response:
    return plain_text(unified_diff(*stored_change(request.store, case_id, candidate).trees()))


@views.file("/cases/{case_id}/logs/{digest}")
def whole_log(request: ViewRequest, case_id: str, digest: str) -> Response:
    """Only one of this case's logs: another blob may be anything."""
    if request.store.records(case_id).logs.get(digest) is None:
        raise Refusal("not_found", f"Case {case_id} has no such log.")
    return plain_text(request.store.blobs.get(digest).decode(errors="replace"))


@views.file("/cases/{case_id}/tables/{name}")
def whole_table(request: ViewRequest, case_id: str, name: str) -> Response:
    if (table := request.store.records(case_id).tables.get(name)) is None:
        raise Refusal("not_found", f"Case {case_id} has no such table.")
    return plain_text(table.csv)
