"""`/cases`: what waits for a person, then every case, and the status of each service."""

from typing import get_args
from urllib.parse import urlencode

from fixwright.domain.case import Case, Outcome
from fixwright.domain.errors import BadInput, Refusal, did_you_mean
from fixwright.domain.record import Record
from fixwright.mesh.node import Node
from fixwright.store.case_list import PARKED, RUNNING, WAITS, CaseList, Filter
from fixwright.store.flags import remarks_in
from fixwright.store.model_calls import DaySpend
from fixwright.store.observations import CHECKS, Tally
from fixwright.store.orphans import close_orphans
from fixwright.store.waiting import Wait, waits_of
from fixwright.web.viewer.cases.summary import CaseSummary, summary_of
from fixwright.web.viewer.views import ViewRequest, Views

PAGE = 25
WAITING_SHOWN = 5
SEARCH_CHARACTERS = 200
STATES = RUNNING, PARKED, *get_args(Outcome)

views = Views()
DAYS = 14
_ALWAYS_SHOWN = "healthy", "violating", "uncovered"


class Query(Record):
    service: str = ""
    outcome: str = ""
    q: str = ""
    waiting: str = ""
    """With `outcome`: only those that still wait for a person."""

    @property
    def narrows(self) -> bool:
        return any(self.plain().values())

    def link(self, **more: str) -> str:
        fields = {name: value for name, value in (self.plain() | more).items() if value}
        return f"/cases?{urlencode(fields)}".removesuffix("?")


class Waiting(Record):
    count: int
    by_state: dict[str, int]
    first: list[CaseSummary]


class ServiceStatus(Record):
    name: str
    installed: bool
    paused: bool
    cases_left: int | None
    collected_at: float | None
    problems: dict[str, str]
    """Keyed by where the problem is: `profile`, `feed` or `forge`."""
    observations: dict[str, int]
    waiting: int
    """Observations that belong to no case yet."""
    waits: list[Wait]
    errors: list[Tally]
    checks: dict[str, int]
    openapi: list[str]
    reread: Tally | None
    spend: list[DaySpend]
    usd_per_day: float | None


class CaseListPage(Record):
    asked: Query
    waiting: Waiting | None
    """Only on the first page, and not for a search or an outcome, whose results come first."""
    cases: list[CaseSummary]
    newer: str | None
    """The id to give as `after` for the page before this one."""
    older: str | None
    """The id to give as `before` for the next page."""
    services: list[ServiceStatus]
    service_names: list[str]
    outcomes: list[str]


@views.page("/cases", "cases/list.html", [*Query.model_fields, "before", "after"])
def list_cases(request: ViewRequest) -> CaseListPage:
    """Newest first. Narrow by `service`, `outcome` and `q`; page with `before` or `after`."""
    store = request.store
    asked = _query(request)
    close_orphans(store)
    cases = CaseList(store.database)
    page, newer, older = _page(request, cases, asked)
    return CaseListPage(
        asked=asked,
        waiting=None if newer or asked.q or asked.outcome else _waiting(request, cases, asked),
        cases=[summary_of(store, case) for case in page],
        newer=page[0].id if page and newer else None,
        older=page[-1].id if page and older else None,
        services=_services(request.node, asked.service),
        service_names=sorted({*cases.services(), *request.node.trust.services()}),
        outcomes=list(STATES),
    )


def _query(request: ViewRequest) -> Query:
    asked = Query(**{name: request.fields.get(name, "").strip() for name in Query.model_fields})
    if asked.outcome and asked.outcome not in STATES:
        hint = did_you_mean(asked.outcome, STATES)
        raise BadInput(f"There is no outcome {asked.outcome[:60]!r}.{hint}")
    if asked.waiting and asked.outcome not in WAITS:
        raise BadInput(f"`waiting` goes with one of these outcomes: {', '.join(WAITS)}.")
    if len(asked.q) > SEARCH_CHARACTERS:
        raise BadInput(f"Search for up to {SEARCH_CHARACTERS} characters.")
    return asked


def _waiting(request: ViewRequest, cases: CaseList, asked: Query) -> Waiting:
    first, by_state = cases.waiting(asked.service, WAITING_SHOWN)
    summaries = [summary_of(request.store, case) for case in first]
    return Waiting(count=sum(by_state.values()), by_state=by_state, first=summaries)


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


def _services(node: Node, only: str) -> list[ServiceStatus]:
    installed = node.trust.services()
    names = {*installed, *(feed.name for feed in node.store.observations.feeds())}
    return [_service(node, n, n in installed) for n in sorted(names) if only in ("", n)]


def _service(node: Node, name: str, installed: bool) -> ServiceStatus:
    store = node.store
    feed, tallies = store.observations.feed(name), store.observations.tallies(name)
    problems = {"feed": feed.problem, "forge": store.schedule.problem(name)}
    try:
        profile = node.trust.profile(name) if installed else None
    except Refusal as refusal:
        profile, problems["profile"] = None, str(refusal)

    waits = waits_of(store, name, profile, node.settings.most_open_cases)
    counted = {each.name: each.total for each in tallies if each.kind == "standing"}
    return ServiceStatus(
        name=name,
        installed=installed,
        paused=not feed.collects(node.settings.collect),
        cases_left=feed.cases_left,
        collected_at=feed.collected_at,
        problems={where: problem for where, problem in problems.items() if problem},
        observations=dict.fromkeys(_ALWAYS_SHOWN, 0) | counted,
        waiting=store.observations.waiting(name),
        # Until it has its turn, a violation's group may be named by a private path.
        waits=[each for each in waits if each.harm],
        # An error's example may quote a private field, so only the operator's command shows it.
        errors=[each.model_copy(update={"example": ""}) for each in tallies if each.is_error],
        checks={each.name: each.total for each in tallies if each.kind == CHECKS},
        openapi=remarks_in(tallies, profile),
        reread=next((each for each in tallies if each.is_reread), None),
        spend=store.model_calls.daily(name, DAYS),
        usd_per_day=profile.budget.usd_per_day if profile else None,
    )
