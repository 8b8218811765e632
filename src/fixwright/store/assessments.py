"""Decisions, each with its facts and the date after which it must be checked again."""

import time

from sqlalchemy import ColumnElement, select

from fixwright.domain.case import Assessment, Case
from fixwright.domain.instants import instant
from fixwright.store.database import Database
from fixwright.store.tables import assessments


class AssessmentLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(
        self, call: str, case: Case, author: str, decision: str, facts: list[str], stands_s: float
    ) -> Assessment:
        """One for each `call`, however often that is repeated."""
        now = time.time()
        statement = self._database.insert_new(
            assessments,
            call=call,
            service=case.service,
            group_key=case.trigger.key,
            case_id=case.id,
            author=author,
            decision=decision,
            facts=facts,
            decided_at=now,
            recheck_at=now + stands_s,
        )
        self._database.change(statement)
        return self._newest(case.service, assessments.c.call == call, 1)[0]

    def get(self, service: str, assessment_id: int) -> Assessment | None:
        if assessment_id.bit_length() > 63:  # more than either database can compare
            return None
        return next(iter(self._newest(service, assessments.c.id == assessment_id, 1)), None)

    def of_group(self, service: str, group_key: str, limit: int) -> list[Assessment]:
        return self._newest(service, assessments.c.group_key == group_key, limit)

    def _newest(self, service: str, which: ColumnElement[bool], limit: int) -> list[Assessment]:
        query = select(assessments).where(assessments.c.service == service, which)
        return [
            Assessment(
                id=row.id,
                case=row.case_id,
                group=row.group_key,
                author=row.author,
                decision=row.decision,
                facts=row.facts,
                decided_at=instant(row.decided_at),
                recheck_at=instant(row.recheck_at),
                expired=row.recheck_at <= time.time(),
            )
            for row in self._database.rows(query.order_by(assessments.c.id.desc()).limit(limit))
        ]
