"""A case in a few fields, for a row of a list and for the top of its page."""

import time

from fixwright.domain.bug_report import SUMMARY_CHARACTERS
from fixwright.domain.case import Case, Usage
from fixwright.domain.record import Record
from fixwright.domain.status import Status
from fixwright.domain.text import one_line
from fixwright.domain.trigger import Policy
from fixwright.store.store import Store
from fixwright.store.summary import summary
from fixwright.web.viewer.views import ViewRequest

_COPIED = "id", "service", "reason", "observations", "usage", "linked_case"


class CaseSummary(Record):
    id: str
    service: str
    policy: Policy
    title: str
    subject: str
    state: str
    """Its outcome; until it has one, `running`, `parked` or `awaiting_review`."""
    ended: bool
    reason: str | None
    status: Status
    asks: str | None
    """The destructive call that waits for an answer."""
    observations: int
    usage: Usage
    opened_at: float
    seconds: float
    linked_case: str | None


def summary_of(request: ViewRequest, case: Case) -> CaseSummary:
    store = request.store
    fields = summary(store, case)
    asks = (each["summary"] for each in fields["actions"] if each["state"] == "waiting")
    may_ask = fields["outcome"] in (None, "awaiting_approval")
    return CaseSummary(
        title=_title(store, case),
        subject=case.subject,
        policy=case.policy,
        state=fields["outcome"] or fields["state"],
        ended=case.ending is not None,
        status=request.statuses.of_case(case),
        asks=next(asks, None) if may_ask else None,
        opened_at=case.opened_at,
        seconds=max(0, (case.closed_at or time.time()) - case.opened_at),
        **{name: fields[name] for name in _COPIED},
    )


def _title(store: Store, case: Case) -> str:
    if (ending := case.ending) and ending.published and ending.pull_request:
        return ending.pull_request.title
    if case.policy.agent == "incident":
        said = (alert.annotations.get("summary") for alert in store.alerts.of_case(case.id))
        return one_line(next(filter(None, said), case.subject), SUMMARY_CHARACTERS) or case.subject
    if case.policy.brief == "complaint" and (report := store.records(case.id).bug_report.get()):
        first_line = report.report.strip().partition("\n")[0]
        return one_line(first_line, SUMMARY_CHARACTERS) or report.summary or case.subject
    return case.subject
