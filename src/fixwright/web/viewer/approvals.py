"""`/approvals`: the calls and pushes that wait for a person, and what people have decided."""

import uuid
from functools import partial

from pydantic import ValidationError

from fixwright.domain.case import Case
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.instants import instant
from fixwright.domain.proofs import Approval, Envelope
from fixwright.domain.record import Record
from fixwright.domain.text import one_line
from fixwright.mesh import decisions
from fixwright.mesh.node import Call
from fixwright.mesh.tokens import Scope
from fixwright.store.approvals import ActionRecord, ApprovalList, PushRecord
from fixwright.web.viewer.cases.proofs import ActionView, Consents, action_view
from fixwright.web.viewer.views import ActionResult, Paged, ViewRequest, Views, paged

views = Views()


class Push(Record):
    case: str
    candidate: str
    service: str
    title: str


class HeldPush(Push):
    since: str
    is_revision: bool
    """It would go to a pull request that is already open."""
    written: list[str]
    deleted: list[str]


class SignedDecision(Record):
    approved: bool
    by: str
    at: str


class PastPush(Push):
    decision: SignedDecision | None
    """None if the stored decision is not signed by the registry for this case."""
    outcome: str | None


class ApprovalsPage(Record):
    waiting: Paged[HeldPush]
    decided: Paged[PastPush]
    actions: Paged[ActionView]
    past_actions: Paged[ActionView]


@views.page(
    "/approvals", "installation/approvals.html", ["waiting", "decided", "actions", "past_actions"]
)
def approvals(request: ViewRequest) -> ApprovalsPage:
    """What waits, oldest first, and what is past, newest first. Each list's name takes a page."""
    listed = ApprovalList(request.store.database)
    asked = listed.waiting_actions()
    past = partial(listed.actions, but=asked)
    action = partial(_action, request)
    return ApprovalsPage(
        waiting=paged(request, "waiting", listed.held, partial(_held, request)),
        decided=paged(request, "decided", listed.decisions, partial(_past, request)),
        actions=paged(request, "actions", lambda w: asked[w.offset :][: w.limit], action),
        past_actions=paged(request, "past_actions", past, action),
    )


@views.action("/approvals/{case_id}/approve", ["candidate", "action"])
def approve(request: ViewRequest, case_id: str) -> ActionResult:
    """Approve the held push of `candidate`, or the call whose digest is `action`."""
    return _answer(request, case_id, approved=True)


@views.action("/approvals/{case_id}/deny", ["candidate", "action", "reason"])
def deny(request: ViewRequest, case_id: str) -> ActionResult:
    """Deny for good the held push of `candidate`, or the call whose digest is `action`."""
    return _answer(request, case_id, approved=False)


def _answer(request: ViewRequest, case_id: str, *, approved: bool) -> ActionResult:
    candidate, action = request.fields.get("candidate"), request.fields.get("action")
    if bool(candidate) == bool(action):
        raise BadInput("Name what you have read: either a `candidate`, or an `action` by digest.")
    node = request.node
    call = Call(node, node.store, uuid.uuid4().hex, node.name, Scope(case=case_id))
    by, reason = request.person.name, request.fields.get("reason", "")
    with call.resumed("answer_action" if action else "decide_push"):
        if action:
            what = decisions.decide_action(
                call, by, approved=approved, seen=action, reason=reason
            ).summary
        else:
            decisions.decide_push(call, by, approved=approved, seen=candidate, reason=reason)
            what = f"Push candidate {candidate}."
    return request.done(f"{'Approved' if approved else 'Denied'}: {what}", f"/cases/{case_id}")


def _action(request: ViewRequest, asked: ActionRecord) -> ActionView:
    case = request.store.cases.get(asked.case_id)
    return action_view(request.store, case, asked.action, Consents(request.node, case.id))


def _held(request: ViewRequest, record: PushRecord) -> HeldPush:
    case = request.store.cases.get(record.case_id)
    patch = request.store.records(case.id).patch(record.candidate)
    return HeldPush(
        **dict(_push(request, case, record.candidate)),
        since=instant(record.at),
        is_revision=bool(case.ending and case.ending.published),
        written=sorted(path for path, entry in patch.items() if entry),
        deleted=sorted(path for path, entry in patch.items() if not entry),
    )


def _past(request: ViewRequest, record: PushRecord) -> PastPush:
    case = request.store.cases.get(record.case_id)
    return PastPush(
        **dict(_push(request, case, record.candidate)),
        decision=_signed(request, record),
        outcome=case.ending.outcome if case.ending else None,
    )


def _signed(request: ViewRequest, record: PushRecord) -> SignedDecision | None:
    try:
        proof = request.node.trust.open(Envelope.model_validate(record.body), Approval)
    except (Refusal, ValidationError):
        return None
    if proof.case != record.case_id:
        return None
    return SignedDecision(approved=proof.approved, by=proof.by, at=proof.at)


def _push(request: ViewRequest, case: Case, candidate: str) -> Push:
    """A rebased candidate uses the account of its original."""
    accounts = request.store.records(case.id).accounts.all()
    account = accounts.get(candidate) or next(reversed(accounts.values()), None)
    title = one_line(account.title if account else case.subject)
    return Push(case=case.id, candidate=candidate, service=case.service, title=title)
