"""A case in a few fields, for a row of a list and for the top of its page."""

import time
from collections.abc import Sequence

from fixwright.domain.bug_report import SUMMARY_CHARACTERS
from fixwright.domain.case import Case, Usage
from fixwright.domain.record import Record
from fixwright.domain.status import Status
from fixwright.domain.text import one_line
from fixwright.domain.trigger import Policy
from fixwright.store.approvals import waiting
from fixwright.store.store import Store
from fixwright.store.summary import progress_of
from fixwright.web.viewer.views import ViewRequest


class CaseRow(Record):
    id: str
    service: str
    policy: Policy
    title: str
    subject: str
    state: str
    """Its outcome; until it has one, `running`, `parked` or `awaiting_review`."""
    ended: bool
    reason: str | None
    asks: str | None
    """The destructive call that waits for an answer."""
    observations: int
    usage: Usage
    opened_at: float
    seconds: float
    linked_case: str | None


class CaseSummary(CaseRow):
    status: Status


def summary_of(request: ViewRequest, case: Case) -> CaseSummary:
    return CaseSummary(**dict(row_of(request.store, case)), status=request.statuses.of_case(case))


def row_of(store: Store, case: Case) -> CaseRow:
    return rows_of(store, [case])[0]


def rows_of(store: Store, cases: Sequence[Case]) -> list[CaseRow]:
    ids = [case.id for case in cases]
    usages, counts = store.model_calls.usages(ids), store.observations.counts(ids)
    return [_row(store, case, usages[case.id], counts.get(case.id, 0)) for case in cases]


def _row(store: Store, case: Case, usage: Usage, observations: int) -> CaseRow:
    ending, impact = case.ending, store.crashes.of_case(case)
    state, problem = (ending.outcome, None) if ending else progress_of(store, case)
    action = None if case.has_ended else waiting(store.records(case.id))
    return CaseRow(
        id=case.id,
        service=case.service,
        policy=case.policy,
        title=_title(store, case),
        subject=case.subject,
        state=state,
        ended=ending is not None,
        reason=ending.reason if ending else problem.message if problem else None,
        asks=action.summary if action else None,
        observations=impact.requests if impact else observations,
        usage=usage,
        opened_at=case.opened_at,
        seconds=max(0, (case.closed_at or time.time()) - case.opened_at),
        linked_case=ending.linked_case if ending else None,
    )


def _title(store: Store, case: Case) -> str:
    if (ending := case.ending) and ending.published and ending.pull_request:
        return ending.pull_request.title
    if case.policy.agent == "incident":
        said = (alert.annotations.get("summary") for alert in store.alerts.of_case(case.id))
        return one_line(next(filter(None, said), case.subject), SUMMARY_CHARACTERS) or case.subject
    is_reported = case.policy.brief == "complaint" and not case.policy.awaits_green
    if is_reported and (report := store.records(case.id).bug_report.get()):
        first_line = report.report.strip().partition("\n")[0]
        return one_line(first_line, SUMMARY_CHARACTERS) or report.summary or case.subject
    return case.subject
