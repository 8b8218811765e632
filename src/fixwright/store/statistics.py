"""What each service has had from fixwright in a period. Each query reads only an index."""

import time
from collections import Counter, defaultdict

from sqlalchemy import BigInteger, Connection, Text, and_, case, cast, func, or_, select

from fixwright.domain.case import PULL_REQUEST_STATES, Case, Ending, Outcome
from fixwright.store.database import Queries
from fixwright.store.tables import cases, milestones, observations, policy_is

_NO_NEW_DEFECT: tuple[Outcome, ...] = "existing_remediation", "no_defect", "not_reproduced"


class Statistics(Queries):
    def record_within(self, connection: Connection, own: Case, ending: Ending) -> None:
        """When the case's own pull request first came to that state."""
        if not ending.published:
            return
        first = select(observations.c.stored_at).where(observations.c.case_id == own.id)
        seen_at = connection.scalar(first.order_by(observations.c.seq).limit(1))
        now = time.time()
        about = {"case_id": own.id, "outcome": ending.outcome, "service": own.service}
        took_s = now - min(seen_at or now, own.opened_at)
        self._database.insert_new(connection, milestones, at=now, took_s=took_s, **about)

    def reached_at(self, case_id: str, outcome: Outcome) -> float | None:
        own = milestones.c.case_id == case_id, milestones.c.outcome == outcome
        at: float | None = self._database.scalar(select(milestones.c.at).where(*own))
        return at

    def pull_requests(self, since: float) -> dict[str, Counter[str]]:
        """By service, how many came to each state."""
        by = milestones.c["service", "outcome"]
        found = defaultdict[str, Counter[str]](Counter)
        query = select(*by, func.count()).where(milestones.c.at >= since).group_by(*by)
        for service, outcome, count in self._database.rows(query):
            found[service][outcome] = count
        return found

    def seconds_to_draft(self, since: float) -> dict[str, list[float]]:
        """By service: for each draft, from when its defect was first seen."""
        drafts = milestones.c.at >= since, milestones.c.outcome == "draft_pr_opened"
        # As one text, since thousands of rows take several times as long to fetch.
        millis = cast(cast(milestones.c.took_s * 1_000, BigInteger), Text)
        query = select(milestones.c.service, func.aggregate_strings(millis, " ")).where(*drafts)
        rows = self._database.rows(query.group_by(milestones.c.service))
        return {service: [int(each) / 1_000 for each in text.split()] for service, text in rows}

    def defects(self, since: float) -> dict[str, int]:
        """By service. A group's cases are one defect, or as many as they opened pull requests.

        A sample is none until a draft has shown it to be one.
        """
        outcome = func.coalesce(cases.c.outcome, "")
        is_published = outcome.in_(PULL_REQUEST_STATES)
        is_judged = policy_is(lambda its: not its.is_unjudged)
        by = cases.c.group_key.concat("").label("key"), cases.c.service.concat("").label("service")
        groups = (
            select(*by, func.sum(case((is_published, 1), else_=0)).label("drafts"))
            .where(cases.c.opened_at >= since, policy_is(lambda its: its.is_defect))
            .where(func.coalesce(cases.c.linked_case, "") == "")
            .where(or_(is_published, and_(is_judged, outcome.not_in(_NO_NEW_DEFECT))))
            .group_by(*by)
            .subquery()
        )
        each = case((groups.c.drafts > 1, groups.c.drafts), else_=1)
        query = select(groups.c.service, func.sum(each)).group_by(groups.c.service)
        return {service: int(count) for service, count in self._database.rows(query)}
