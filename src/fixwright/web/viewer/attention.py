"""What needs a person now: the cases that wait, and whatever holds a service back."""

import time
from collections.abc import Iterable

from fixwright.domain.holds import Hold
from fixwright.domain.record import Record
from fixwright.store.case_list import CaseList, Dismissal
from fixwright.web.viewer.cases.summary import CaseSummary, summary_of
from fixwright.web.viewer.views import ViewRequest

LINGER_S = 60
"""A dismissed row keeps its place this long, so that a second click cannot hit the next one."""


class WaitingCase(CaseSummary):
    dismissal: Dismissal | None


class Waiting(Record):
    count: int
    by_state: dict[str, int]
    first: list[WaitingCase]
    """With any that were dismissed in the last minute, which are not counted."""


class ServiceHold(Hold):
    services: list[str]


def waiting_cases(request: ViewRequest, service: str, limit: int) -> Waiting:
    store = request.store
    first, by_state = CaseList(store.database).waiting(service, limit, time.time() - LINGER_S)
    rows = [
        WaitingCase(**dict(each), dismissal=store.dismissals.get(each.id, each.state))
        for each in (summary_of(request, case) for case in first)
    ]
    return Waiting(count=sum(by_state.values()), by_state=by_state, first=rows)


def holds_of(request: ViewRequest, services: Iterable[str]) -> list[ServiceHold]:
    """One that several share is listed once. A service that was taken away is not held back."""
    statuses = [each for each in map(request.statuses.of_service, services) if each.installed]
    distinct = {hold.model_dump_json(): hold for each in statuses for hold in each.holds}
    return [
        ServiceHold(**dict(hold), services=[s.feed.name for s in statuses if hold in s.holds])
        for hold in distinct.values()
    ]
