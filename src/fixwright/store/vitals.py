"""What the metrics read across cases and jobs. Each query has an index, and none reads a body."""

from collections.abc import Collection

from sqlalchemy import func, select

from fixwright.store.browsing import Browsing, Span
from fixwright.store.database import Database
from fixwright.store.tables import cases, jobs, policy_is, tallies, watches

UNFINISHED = "queued", "running", "parked"
OLDEST_HELD = 1_000


class Vitals:
    def __init__(self, database: Database) -> None:
        self._database = database

    def cases(self) -> dict[tuple[str, str | None], int]:
        """By service and outcome."""
        by = cases.c["outcome", "service"]
        rows = self._database.rows(select(*by, func.count()).group_by(*by))
        return {(service, outcome): count for outcome, service, count in rows}

    def at_work_since(self, but_for: Collection[str]) -> dict[str, float]:
        """By service. A command's or a submitter's case moves at its caller's pace."""
        ours = policy_is(lambda its: its.agent is not None) & cases.c.id.not_in(but_for)
        query = select(cases.c.service, func.min(cases.c.opened_at).label("since"))
        query = query.where(cases.c.closed_at.is_(None), ours).group_by(cases.c.service)
        return {row.service: row.since for row in self._database.rows(query)}

    def approvals_asked(self) -> list[tuple[str, str, float]]:
        """The service, the case and the time of each that a person can still answer."""
        browsing = Browsing(self._database)
        asked = [(each.case_id, each.at) for each in browsing.held(Span(0, OLDEST_HELD))]
        asked += [(each.case_id, each.action.asked_at) for each in browsing.waiting_actions()]
        whose = select(*cases.c["id", "service"]).where(cases.c.id.in_([name for name, _ in asked]))
        services = {row.id: row.service for row in self._database.rows(whose)}
        return [(services[name], name, at) for name, at in asked if name in services]

    def jobs(self, component: str) -> dict[str, tuple[int, float]]:
        """By state, how many are unfinished and when the first is due."""
        own = jobs.c.component.in_([component, f"{component}/inner"])
        query = select(jobs.c.state, func.count(), func.min(jobs.c.available_at))
        query = query.where(own, jobs.c.state.in_(UNFINISHED)).group_by(jobs.c.state)
        return {state: (count, due) for state, count, due in self._database.rows(query)}

    def tallies(self) -> dict[tuple[str, str, str], int]:
        """By service, kind and name."""
        rows = self._database.rows(select(*tallies.c["service", "kind", "name", "total"]))
        return {(row.service, row.kind, row.name): row.total for row in rows}

    def forges_failing(self, services: Collection[str]) -> set[str]:
        failing = watches.c.service.in_(services), watches.c.problem.is_not(None)
        return {
            row.service for row in self._database.rows(select(watches.c.service).where(*failing))
        }
