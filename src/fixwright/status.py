"""Answers "why is nothing happening, and what can I do?" for a case and for a service.

This gathers the facts. The words are in `domain/status.py` and `domain/holds.py`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from fixwright.domain import holds
from fixwright.domain.admission import Backlog, by_severity, reasons_to_wait, service_limit
from fixwright.domain.case import FIX_PENDING, Case
from fixwright.domain.errors import Problem, Refusal
from fixwright.domain.holds import Hold
from fixwright.domain.profile import Profile
from fixwright.domain.record import Record
from fixwright.domain.spend import OVER_BUDGET
from fixwright.domain.status import Retry, Situation, Status, status_of
from fixwright.mesh.trust import TrustStore
from fixwright.settings import Settings
from fixwright.store.approvals import waiting
from fixwright.store.case_list import CaseList
from fixwright.store.observations import Feed
from fixwright.store.store import Store
from fixwright.store.summary import held_candidate, progress_of
from fixwright.store.waiting import backlogs_of, load_of


class Wait(Record):
    """A group or an alert that has no case yet."""

    title: str
    why: str = ""
    harm: str = ""
    """Of a crash: how many requests and callers it has hurt."""


@dataclass(frozen=True)
class ServiceStatus:
    feed: Feed
    installed: bool
    profile: Profile | None
    paused: bool
    forge_problem: str | None
    holds: list[Hold]
    backlogs: list[Backlog]
    """The worst first."""
    delays: dict[str, Hold]
    """By group."""
    waits: list[Wait]


class Statuses:
    """For one page, command or message: what it has read once, it does not read again."""

    def __init__(self, store: Store, settings: Settings, trust: TrustStore | None = None) -> None:
        self._store, self._settings = store, settings
        self._trust = trust or TrustStore(settings.config)
        self.of_service = cache(self._of_service)

    @cached_property
    def _running(self) -> set[str]:
        return self._store.registrations.components()

    @cached_property
    def _feeds(self) -> dict[str, Feed]:
        return {feed.name: feed for feed in self._store.observations.feeds()}

    @cached_property
    def _active(self) -> list[Case]:
        return self._store.cases.listed(active=True)

    @cached_property
    def _parked(self) -> list[tuple[str, Problem]]:
        return self._store.queue.parked()

    def services(self) -> list[str]:
        return sorted({*self._trust.services(), *self._feeds})

    def of_case(self, case: Case) -> Status:
        store, records = self._store, self._store.records(case.id)
        now = Situation(case)
        if case.ending is None or case.ending.outcome in FIX_PENDING:
            now = replace(now, action=waiting(records), held=held_candidate(store, case))
        if not case.has_ended:
            progress, problem = progress_of(store, case)
            agent = "" if case.policy.is_one_shot else case.policy.agent or ""
            absent = agent if agent not in self._running else ""
            return status_of(replace(now, progress=progress, parked_by=problem, absent=absent))

        now = replace(now, retry=self._retry(case))
        if case.policy.agent == "incident":
            return status_of(self._with_incident(now))
        if case.ending and case.ending.outcome == "draft_pr_opened":
            return status_of(self._with_branch(now))
        if case.ending and case.ending.linked_case:
            endings = (each.ending for each in store.cases.among([case.ending.linked_case]))
            now = replace(now, original=next((each.outcome for each in endings if each), None))
        later = None if case.policy.is_unjudged else CaseList(store.database).later(case)
        now = replace(now, has_observations=store.observations.has_any(case.id))
        return status_of(replace(now, later=later.id if later else None))

    def _retry(self, case: Case) -> Retry | None:
        link = self._store.links.get(case.id, "retry")
        if link is None or link.to_case:
            return Retry(link.by, link.to_case) if link else None
        service = self.of_service(case.service)
        if all(each.trigger != case.trigger for each in service.backlogs):
            return None  # its observations expired while they waited
        return Retry(link.by, delay=service.delays.get(case.trigger.key))

    def _with_incident(self, now: Situation) -> Situation:
        store, case = self._store, now.case
        finding, link = store.records(case.id).finding.get(), store.links.get(case.id, "repair")
        repairs = store.cases.among([store.links.last_retry(link.to_case or "")]) if link else []
        return replace(
            now,
            firing=sum(alert.ends_at is None for alert in store.alerts.of_case(case.id)),
            is_blamed=bool(finding and finding.deployment),
            repair=next(iter(repairs), None),
            other_incident=store.alerts.open_incident(case.service),
        )

    def _with_branch(self, now: Situation) -> Situation:
        request = now.case.ending.pull_request if now.case.ending else None
        if request is None or request.page:
            return now
        revisions, folder = self._store.records(now.case.id).revisions.latest(), request.repository
        is_named = revisions and revisions.branch != revisions.base
        return replace(
            now,
            base_branch=revisions.branch if revisions and is_named else "",
            is_checkout=Path(folder).is_absolute() and _exists(Path(folder, ".git")),
        )

    def _of_service(self, name: str) -> ServiceStatus:
        store, settings = self._store, self._settings
        feed, forge_problem = self._feeds.get(name, Feed(name=name)), store.schedule.problem(name)
        installed, profile, found = name in self._trust.services(), None, list[Hold]()
        try:
            profile = self._trust.profile(name)
        except Refusal as refusal:
            found.append(
                holds.problem_with("profile", str(refusal)) if installed else holds.no_profile(name)
            )
        backlogs = by_severity(backlogs_of(store, name))
        alerts = store.alerts.waiting(name) if profile is None or profile.incidents else []

        limits: dict[str, Hold] = {}
        if profile:
            found += self._stoppages(profile, feed, forge_problem)
            load = load_of(store, name, [each for each in self._active if each.service == name])
            per_hour = profile.budget.cases_per_hour
            limits = reasons_to_wait(backlogs, profile, load, settings.most_open_cases)
            found += filter(None, [service_limit(load, per_hour, settings.most_open_cases)])
            full = holds.hourly(load.incidents, per_hour, "incident")
            if full and alerts and not store.alerts.open_incident(name):
                found.append(limits.setdefault("alerts", full))
            if profile.ci.repair:
                found += filter(None, [holds.hourly(load.runs, per_hour, "failed run")])

        delays = {
            each.trigger.key: hold
            for each in backlogs
            if (hold := _stop(found, "coordinator") or limits.get(each.trigger.key))
        }
        if hold := _stop(found, "incident") or limits.get("alerts"):
            delays["alerts"] = hold
        for each in backlogs:  # samples never run out, so that they wait is no news
            hold = None if each.trigger.policy.is_unjudged else limits.get(each.trigger.key)
            found += [hold] if hold and hold not in found else []

        def why(key: str) -> str:
            return delays[key].cause if key in delays else ""

        waits = [
            Wait(title=each.trigger.title, why=why(each.trigger.key), harm=str(each.impact or ""))
            for each in backlogs
        ]
        return ServiceStatus(
            feed=feed,
            installed=installed,
            profile=profile,
            paused=not feed.collects(settings.collect),
            forge_problem=forge_problem,
            holds=found,
            backlogs=backlogs,
            delays=delays,
            waits=[*waits, *(Wait(title=f"alert {a.name}", why=why("alerts")) for a in alerts)],
        )

    def _stoppages(self, profile: Profile, feed: Feed, forge_problem: str | None) -> Iterator[Hold]:
        """What holds the whole service back, other than admission's limits."""
        agents = ["coordinator", "incident"] if profile.incidents else ["coordinator"]
        yield from (holds.not_running(each) for each in agents if each not in self._running)
        if not feed.collects(self._settings.collect):
            is_used_up = feed.cases_left == 0
            yield holds.paused(feed.name, by_default=not feed.paused, is_used_up=is_used_up)
        if feed.problem:
            yield holds.problem_with("feed", feed.problem)
        if forge_problem:
            yield holds.problem_with("forge", forge_problem)
        if feed.held_back:
            yield holds.backlog_full()
        problems = (problem for service, problem in self._parked if service == feed.name)
        if spent := next((each for each in problems if each.code == OVER_BUDGET), None):
            yield holds.daily_budget(spent.message)


def _stop(found: list[Hold], agent: str) -> Hold | None:
    """What keeps that agent from admitting anything at all."""
    stops = (h for h in found if h.kind in ("profile", "paused") or h == holds.not_running(agent))
    return next(stops, None)


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:  # the viewer's user may not be allowed to look
        return False
