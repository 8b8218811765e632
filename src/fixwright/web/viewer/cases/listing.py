"""`/cases`: what waits for a person, then every case, and the status of each service."""

from urllib.parse import urlencode

from fixwright.domain.case import Case
from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.record import Record
from fixwright.domain.status import STATES
from fixwright.status import Wait
from fixwright.store.case_list import CaseList, Filter
from fixwright.store.flags import remarks_in
from fixwright.store.model_calls import Spend
from fixwright.store.observations import CHECKS, Tally
from fixwright.store.orphans import close_orphans
from fixwright.web.viewer.attention import ServiceHold, Waiting, holds_of, waiting_cases
from fixwright.web.viewer.cases.summary import CaseRow, rows_of
from fixwright.web.viewer.views import ViewRequest, Views

PAGE = 25
WAITING_SHOWN = 5
SEARCH_CHARACTERS = 200

views = Views()
DAYS = 14
_ALWAYS_SHOWN = "healthy", "violating", "uncovered"


class Query(Record):
    service: str = ""
    outcome: str = ""
    q: str = ""
    waiting: str = ""
    """Any value: only those that wait for a person."""

    @property
    def narrows(self) -> bool:
        return any(self.plain().values())

    def link(self, **more: str) -> str:
        fields = {name: value for name, value in (self.plain() | more).items() if value}
        return f"/cases?{urlencode(fields)}".removesuffix("?")


class ServiceCard(Record):
    name: str
    installed: bool
    paused: bool
    cases_left: int | None
    collected_at: float | None
    observations: dict[str, int]
    waiting: int
    """Observations that belong to no case yet."""
    waits: list[Wait]
    errors: list[Tally]
    checks: dict[str, int]
    openapi: list[str]
    reread: Tally | None
    spend: list[Spend]
    usd_per_day: float | None


class CaseListPage(Record):
    asked: Query
    holds: list[ServiceHold]
    waiting: Waiting | None
    """Only on the first page, and not for a search or an outcome, whose results come first."""
    cases: list[CaseRow]
    newer: str | None
    """The id to give as `after` for the page before this one."""
    older: str | None
    """The id to give as `before` for the next page."""
    services: list[ServiceCard]
    service_names: list[str]
    outcomes: list[str]


@views.page("/cases", "cases/list.html", [*Query.model_fields, "before", "after"])
def list_cases(request: ViewRequest) -> CaseListPage:
    """Newest first. Page with `before` or `after`; the other fields narrow it."""
    store = request.store
    asked = _query(request)
    close_orphans(store)
    cases = CaseList(store.database)
    page, newer, older = _page(request, cases, asked)
    known = request.statuses.services()
    names = [name for name in known if asked.service in ("", name)]
    is_narrow = newer or asked.q or asked.outcome or asked.waiting
    return CaseListPage(
        asked=asked,
        holds=holds_of(request, names),
        waiting=None if is_narrow else waiting_cases(request, asked.service, WAITING_SHOWN),
        cases=rows_of(store, page),
        newer=page[0].id if page and newer else None,
        older=page[-1].id if page and older else None,
        services=[_service(request, name) for name in names],
        service_names=sorted({*cases.services, *known, asked.service} - {""}),
        outcomes=list(STATES),
    )


def _query(request: ViewRequest) -> Query:
    asked = Query(**{name: request.fields.get(name, "").strip() for name in Query.model_fields})
    if asked.outcome and asked.outcome not in STATES:
        hint = did_you_mean(asked.outcome, STATES)
        raise BadInput(f"There is no outcome {asked.outcome[:60]!r}.{hint}")
    if len(asked.q) > SEARCH_CHARACTERS:
        raise BadInput(f"Search for up to {SEARCH_CHARACTERS} characters.")
    return asked


def _page(request: ViewRequest, cases: CaseList, asked: Query) -> tuple[list[Case], bool, bool]:
    """Its cases, and whether there are newer and older ones."""
    wanted = Filter(asked.service, asked.outcome, asked.q, bool(asked.waiting))
    if after := request.fields.get("after"):
        found = cases.newer(wanted, request.store.cases.get(after), PAGE + 1)
        if len(found) > PAGE:
            return found[:PAGE][::-1], True, True
    before = None if after else request.fields.get("before")
    found = cases.older(wanted, request.store.cases.get(before) if before else None, PAGE + 1)
    return found[:PAGE], bool(before), len(found) > PAGE


def _service(request: ViewRequest, name: str) -> ServiceCard:
    store, status = request.store, request.statuses.of_service(name)
    feed, profile, tallies = status.feed, status.profile, store.observations.tallies(name)
    counted = {each.name: each.total for each in tallies if each.kind == "standing"}
    return ServiceCard(
        name=name,
        installed=status.installed,
        paused=status.paused,
        cases_left=feed.cases_left,
        collected_at=feed.collected_at,
        observations=dict.fromkeys(_ALWAYS_SHOWN, 0) | counted,
        waiting=store.observations.waiting(name) if status.backlogs else 0,
        # Until it has its turn, a violation's group may be named by a private path.
        waits=[each for each in status.waits if each.harm],
        # An error's example may quote a private field, so only the operator's command shows it.
        errors=[each.model_copy(update={"example": ""}) for each in tallies if each.is_error],
        checks={each.name: each.total for each in tallies if each.kind == CHECKS},
        openapi=remarks_in(tallies, profile),
        reread=next((each for each in tallies if each.is_reread), None),
        spend=store.model_calls.daily(name, DAYS),
        usd_per_day=profile.budget.usd_per_day if profile else None,
    )
