"""Signs a person's decision on a held push or a destructive call.

The command line and the viewer both come here.
"""

import time

from fixwright.capabilities.registry import Answered, Decided
from fixwright.domain.actions import Consent
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.follow_up import HELD, change_digest
from fixwright.domain.instants import instant, to_the_second
from fixwright.domain.proofs import Approval, reason_given
from fixwright.domain.record import digest_of
from fixwright.domain.redaction import redact
from fixwright.domain.text import printable
from fixwright.domain.tree import tree_id
from fixwright.mesh.node import Call
from fixwright.store.approvals import standings
from fixwright.store.summary import held_candidate, last_base

REASON_CHARACTERS = 500


def decide_push(
    call: Call, by: str, *, approved: bool, seen: str | None = None, reason: str = ""
) -> Decided:
    """`seen` is the candidate that the person was shown, which must be the one that waits."""
    if not (held := call.records.deferred(HELD)):
        raise BadInput(f"Case {call.case.id} has no push that waits for approval.")
    candidate = held[-1]
    if seen not in (None, candidate):
        message = f"It is candidate {candidate} that waits. Read that one, and then decide."
        raise Refusal("conflict", message)

    receipt, _ = call.verified(candidate)
    if candidate not in call.proofs(Approval):
        if held_candidate(call.store, call.case) is None:
            raise BadInput(
                f"Case {call.case.id} has ended, so candidate {candidate} cannot be pushed."
            )
        if receipt.base_tree and receipt.base_tree != tree_id(last_base(call.store, call.case)):
            raise Refusal(
                "wrong_tree", "The diff on file is not against the base that was verified."
            )
    answer = Approval(
        case=receipt.case,
        base=receipt.base,
        tree=receipt.tree,
        change=change_digest(call.records.patch(candidate)),
        approved=approved,
        by=by,
        at=instant(time.time()),
        reason=_as_stored(reason),
    )
    stored = call.attest(candidate, answer)
    said = f"{stored.by} {'approved' if stored.approved else 'denied'} candidate {candidate}"
    if stored.approved != approved:
        raise BadInput(f"{said} already.")
    call.note_once("decision", said + reason_given(stored.by, stored.reason))
    call.store.schedule.wake(call.case.service)
    return Decided(candidate=candidate, approved=stored.approved)


def decide_action(call: Call, by: str, *, approved: bool, seen: str, reason: str = "") -> Answered:
    """`seen` is the digest of the action that the person was shown."""
    case = call.case
    standing = next((s for s in standings(call.records) if s.action.digest == seen), None)
    if standing is None:
        raise Refusal("conflict", f"Case {case.id} has no such action. Read it again, and decide.")
    action = standing.action
    if standing.consent is None and standing.state == "lapsed":
        raise BadInput("That request has lapsed: nobody answered within approvals.wait_s.")
    if standing.consent is None and case.has_ended:
        raise BadInput(f"Case {case.id} has ended, so nothing waits for an answer.")

    now = time.time()
    own = Consent(
        case=case.id,
        call=action.id,
        capability=action.capability,
        arguments=digest_of(action.arguments),
        shown=seen,
        brief=action.brief,
        approved=approved,
        by=by,
        at=now,
        expires_at=now + call.profile.approvals.valid_s,
        reason=_as_stored(reason),
    )
    consent = call.attest(action.id, own)
    said = f"{consent.by} {'approved' if consent.approved else 'denied'}"
    if consent.approved != approved:
        raise BadInput(f"{said} it already.")
    if standing.consent and standing.state == "lapsed":
        expired = to_the_second(consent.expires_at)
        raise BadInput(f"{said} it already, and that expired unused at {expired}.")
    if consent.at == now:
        call.note("decision", f"{said}: {action.summary}{reason_given(by, consent.reason)}")
    call.store.queue.wake(case.id)
    return Answered(action=action.id, summary=action.summary, approved=approved, by=consent.by)


def _as_stored(reason: str) -> str:
    if len(line := " ".join(reason.split())) > REASON_CHARACTERS:
        raise BadInput(f"Give the reason in up to {REASON_CHARACTERS} characters.")
    return redact(printable(line))
