"""`/overview`: whether fixwright earns its keep, and what hurts the services' callers most."""

import time
from collections import Counter
from statistics import fmean, median
from typing import Literal

from fixwright.domain.case import Case
from fixwright.domain.errors import BadInput
from fixwright.domain.record import Record
from fixwright.domain.spend import DAY_S, start_of_day
from fixwright.store.case_list import RUNNING, CaseList, Filter
from fixwright.store.harm import DAYS_KEPT, GroupHarm
from fixwright.store.store import Store
from fixwright.web.viewer.attention import ServiceHold, Waiting, holds_of, waiting_cases
from fixwright.web.viewer.cases.summary import CaseRow, rows_of
from fixwright.web.viewer.views import ViewRequest, Views

PERIODS = 7, 30, DAYS_KEPT
USUAL_DAYS = 30
CASES_SHOWN = 3
WORST_SHOWN = 8
CHANGE = 1.25
"""The least ratio that is a rise or a fall."""

Trend = Literal["new", "rising", "steady", "falling", "quiet"]

views = Views()


class Results(Record):
    """Each is counted on the day that it happened."""

    noticed: int
    drafts: int
    merged: int
    declined: int
    confirmed: int
    seconds_to_draft: float | None
    """The median, from when the defect was first seen."""
    usd: float
    """All that models cost in the period, also in cases that led to nothing."""
    unpriced_calls: int
    usd_per_merge: float | None


class Hurting(Record):
    title: str
    service: str
    is_crash: bool
    requests: int
    callers: int
    """0 where the service does not say who asked."""
    is_exact: bool
    last_at: float
    daily: list[int]
    """The requests hurt on each day of the period."""
    trend: Trend
    case: str | None
    state: str | None
    """Of that case, its latest."""


class OverviewPage(Record):
    service: str
    days: int
    since: float
    service_names: list[str]
    periods: list[int]
    holds: list[ServiceHold]
    waiting: Waiting
    at_work: list[CaseRow]
    total: Results
    services: dict[str, Results]
    worst: list[Hurting]


@views.page("/overview", "overview.html", ["service", "days"])
def overview(request: ViewRequest) -> OverviewPage:
    """Of one `service` or of all, for the last `days` in UTC, from 1 to 90, with today."""
    store, service, days = request.store, request.fields.get("service", "").strip(), _days(request)
    since = start_of_day(time.time()) - (days - 1) * DAY_S
    cases = CaseList(store.database)
    known = sorted({*cases.services, *request.statuses.services()})
    names = [name for name in known if service in ("", name)]
    total, services = _results(request, names, since)
    at_work = rows_of(store, cases.older(Filter(service, RUNNING), None, CASES_SHOWN))
    return OverviewPage(
        service=service,
        days=days,
        since=since,
        service_names=known,
        periods=sorted({*PERIODS, days}),
        holds=holds_of(request, names),
        waiting=waiting_cases(request, service, CASES_SHOWN),
        at_work=[each for each in at_work if each.state == RUNNING],
        total=total,
        services=services,
        worst=_worst(store, service, days),
    )


def _days(request: ViewRequest) -> int:
    asked = request.fields.get("days", str(USUAL_DAYS))
    if asked not in map(str, range(1, DAYS_KEPT + 1)):
        raise BadInput(f"`days` is a number from 1 to {DAYS_KEPT}.")
    return int(asked)


def _results(
    request: ViewRequest, names: list[str], since: float
) -> tuple[Results, dict[str, Results]]:
    """Of those services together, and of each."""
    statistics = request.store.statistics
    defects, pull_requests = statistics.defects(since), statistics.pull_requests(since)
    seconds = statistics.seconds_to_draft(since)
    spend = {name: request.store.model_calls.since(name, since) for name in names}

    def of(*services: str) -> Results:
        counts = sum((pull_requests.get(name, Counter()) for name in services), Counter[str]())
        times = [each for name in services for each in seconds.get(name, [])]
        usd = round(sum(spend[name].usd for name in services), 8)
        return Results(
            noticed=sum(defects.get(name, 0) + _without_a_case(request, name) for name in services),
            drafts=counts["draft_pr_opened"],
            merged=counts["merged"],
            declined=counts["declined"],
            confirmed=counts["confirmed_fixed"],
            seconds_to_draft=median(times) if times else None,
            usd=usd,
            unpriced_calls=sum(spend[name].unpriced_calls for name in services),
            usd_per_merge=usd / counts["merged"] if counts["merged"] else None,
        )

    return of(*names), {name: of(name) for name in names}


def _without_a_case(request: ViewRequest, service: str) -> int:
    """The defects that wait for their first."""
    backlogs = request.statuses.of_service(service).backlogs
    policies = (each.trigger.policy for each in backlogs if each.latest is None)
    return sum(each.is_defect and not each.is_unjudged for each in policies)


def _worst(store: Store, service: str, days: int) -> list[Hurting]:
    """A duplicate stands for its original, which has the news."""
    groups = store.harm.worst(service, days, WORST_SHOWN)
    latest = store.cases.among([each.latest_case or "" for each in groups])
    links = {case.id: case.ending.linked_case or "" for case in latest if case.ending}
    originals = {case.id: case for case in store.cases.among([*links.values()])}
    cases = {case.id: originals.get(links.get(case.id, ""), case) for case in latest}
    return [_hurting(group, cases.get(group.latest_case or "")) for group in groups]


def _hurting(group: GroupHarm, case: Case | None) -> Hurting:
    trigger, impact = group.trigger, group.impact
    # Until it has had a case, a violation's group may be named by a private path.
    is_public = case or trigger.policy.is_crash
    return Hurting(
        title=trigger.title if is_public else f"An answer breaks {', '.join(trigger.broken_rules)}",
        service=trigger.service,
        is_crash=trigger.policy.is_crash,
        requests=impact.requests,
        callers=impact.callers,
        is_exact=impact.is_exact,
        last_at=impact.last_at,
        daily=group.daily,
        trend=trend_of(group.daily),
        case=case.id if case else None,
        state=(case.ending.outcome if case.ending else RUNNING) if case else None,
    )


def trend_of(daily: list[int]) -> Trend:
    """The later half of the period against the earlier, without today, which is not over."""
    if not any(daily[-max(2, len(daily) // 6) :]):
        return "quiet"
    half = len(daily) // 2
    if not any(daily[:half]):
        return "new"
    before, lately = fmean(daily[:half]), fmean(daily[half:-1] or daily[half:])
    if lately > CHANGE * before:
        return "rising"
    return "falling" if before > CHANGE * lately else "steady"
