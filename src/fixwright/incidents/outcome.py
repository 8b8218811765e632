"""Decides an incident's outcome, from the actions taken and the workspace's signed figures."""

import time
from collections.abc import Sequence

from fixwright.domain.actions import APPROVAL_REQUIRED, Standing
from fixwright.domain.case import Ending, Unresolved
from fixwright.domain.errors import Refusal
from fixwright.domain.incident import ChangePoint, IncidentFinding, Recovery
from fixwright.domain.instants import to_the_second
from fixwright.domain.proofs import reason_given
from fixwright.domain.redaction import redact
from fixwright.domain.spend import OVER_BUDGET
from fixwright.incidents.figures import levels


def ending_of(
    actions: Sequence[Standing],
    recovery: Recovery | None,
    change: ChangePoint | None,
    conclusion: IncidentFinding | Refusal,
    obstacle: str | None = None,
) -> Ending:
    """`recovery` follows the last action that was sent. `obstacle` delayed the last action."""
    summary = str(conclusion) if isinstance(conclusion, Refusal) else redact(conclusion.summary)
    if sent := [each for each in actions if each.state in ("done", "unknown")]:
        return _ending_after(sent[-1], recovery, summary)

    if actions and actions[-1].state == "denied":
        return Ending(outcome="denied", reason=f"{_decision(actions[-1])} {summary}")
    if isinstance(conclusion, Refusal):
        outcome: Unresolved = "over_budget" if conclusion.code == OVER_BUDGET else "failed"
        return Ending(outcome=outcome, reason=summary, refusal=conclusion.code)
    if actions:
        why = _why_not_done(actions[-1], obstacle)
        return Ending(outcome="needs_human", reason=f"Nothing was done. {why} {summary}")
    if change and change.verdict in ("steady", "passed"):
        return Ending(outcome="not_reproduced", reason=summary)
    return Ending(outcome="needs_human", reason=summary)


def _ending_after(sent: Standing, recovery: Recovery | None, summary: str) -> Ending:
    if sent.state == "unknown":
        problem = sent.result.problem if sent.result else None
        result = (problem and problem.message) or "Nobody knows whether it took effect."
    elif recovery is None:
        result = f"It was done, but the signals could not be checked. {summary}"
    elif recovery.verdict == "recovered":
        result = f"The signals recovered: {levels(recovery.signals)}."
        return Ending(outcome="mitigated", reason=f"{_decision(sent)} {result}")
    elif recovery.verdict == "degraded":
        result = f"It was done, but the signals have not recovered: {levels(recovery.signals)}."
    else:
        result = "It was done, but there are too few samples since to tell whether it helped."
    return Ending(outcome="needs_human", reason=f"{_decision(sent)} {result}")


def _decision(standing: Standing) -> str:
    consent = standing.consent
    who = f"{consent.by} {'approved' if consent.approved else 'denied'}: " if consent else ""
    why = reason_given(consent.by, consent.reason) if consent else ""
    return who + standing.action.summary + why


def _why_not_done(standing: Standing, obstacle: str | None) -> str:
    problem = standing.result.problem if standing.result else None
    if problem and not (obstacle and problem.code == APPROVAL_REQUIRED):
        return problem.message
    if (consent := standing.consent) is None:
        return "Nobody answered in time."
    if time.time() >= consent.expires_at:
        expired = f"{consent.by} approved it, but the approval expired at "
        expired += to_the_second(consent.expires_at)
        return f"{expired}, while the call waited. {obstacle}" if obstacle else f"{expired}."
    if obstacle:
        return f"{consent.by} approved it, but it could not be sent. {obstacle}"
    return f"{consent.by} approved it, but too late: the agent had gone on without it."
