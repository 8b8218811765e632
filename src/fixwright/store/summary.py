"""A case as every command, page and bundle gives it."""

from fixwright.capabilities.supplied import review_job
from fixwright.domain.actions import Standing
from fixwright.domain.case import FIX_PENDING, Case
from fixwright.domain.errors import Problem
from fixwright.domain.follow_up import HELD
from fixwright.domain.instants import instant
from fixwright.domain.proofs import Approval
from fixwright.domain.record import JsonObject
from fixwright.domain.status import Progress
from fixwright.domain.tree import Tree, patched, unified_diff, unpack
from fixwright.store.approvals import standings
from fixwright.store.store import Store


def summary(store: Store, case: Case) -> JsonObject:
    ending = case.ending
    state, problem = ("ended", None) if ending else progress_of(store, case)
    impact = store.crashes.of_case(case)
    return {
        "id": case.id,
        "origin": case.policy.origin,
        "service": case.service,
        "operation": case.trigger.about,
        "rules": case.trigger.broken_rules,
        "state": state,
        "outcome": ending.outcome if ending else None,
        "reason": ending.reason if ending else problem and problem.message,
        "planner": case.planner,
        "usage": store.model_calls.usage(case.id).plain(),
        "pull_request": ending.pull_request.plain() if ending and ending.pull_request else None,
        "linked_case": ending.linked_case if ending else None,
        "observations": impact.requests if impact else store.observations.count(case.id),
        "impact": impact.plain() if impact else None,
        "actions": [_action(each) for each in standings(store.records(case.id))],
        "trace_id": case.trace_id,
        "opened_at": instant(case.opened_at),
        "closed_at": instant(case.closed_at) if case.closed_at else None,
    }


def _action(standing: Standing) -> JsonObject:
    action, consent, result = standing.action, standing.consent, standing.result
    return {
        **action.model_dump(mode="json", include={"id", "capability", "arguments", "brief"}),
        "summary": action.summary,
        "warnings": action.preview.warnings if action.preview else [],
        "digest": action.digest,
        "state": standing.state,
        "by": consent.by if consent else None,
        "result": result.value if result else None,
        "problem": result.problem.message if result and result.problem else None,
    }


def progress_of(store: Store, case: Case) -> tuple[Progress, Problem | None]:
    """Of a case that has not ended. The problem is what has parked it."""
    job = store.queue.get(review_job(case.id)) or store.queue.get(case.id)
    if job and job.state == "parked" and job.problem:
        return "parked", job.problem
    return "awaiting_review" if job and job.result else "running", None


def held_candidate(store: Store, case: Case) -> str | None:
    """The one that waits for a person's answer, while it could still be pushed."""
    if case.ending and case.ending.outcome not in FIX_PENDING:
        return None
    records = store.records(case.id)
    last = records.deferred(HELD)[-1:]
    return next((name for name in last if not records.proofs(Approval).get(name)), None)


def held(store: Store, case: Case) -> JsonObject | None:
    """The change that waits for `approve`, whole, for a person to read."""
    if (candidate := held_candidate(store, case)) is None:
        return None
    base = last_base(store, case)
    diff = unified_diff(base, patched(base, store.records(case.id).patch(candidate)))
    return {"candidate": candidate, "diff": diff}


def last_base(store: Store, case: Case) -> Tree:
    *_, snapshot = store.records(case.id).snapshots.all().values()
    return unpack(store.blobs.get(snapshot.blob))
