"""The leased queue.

A claim raises the job's fence and holds it until `available_at`. Recovery is no special path:
a job whose holder died simply becomes available again, and the old holder's writes then fail
because the fence has moved.

Services take turns. The next job is the oldest of the service that has the fewest running, and
among equals, of the one that has waited longest for a turn. So a backlog delays only its own.
"""

import time
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, bindparam, func, select, update

from fixwright.domain.errors import Problem
from fixwright.domain.record import JsonObject, Record
from fixwright.store.database import AnyRow, Database, Queries
from fixwright.store.tables import cases, jobs

JobState = Literal["queued", "running", "parked", "done"]

_IN_LANE = jobs.c.component == bindparam("lane")
_DUE = (
    _IN_LANE,
    jobs.c.state.in_(("queued", "running", "parked")),
    jobs.c.available_at <= bindparam("now"),
)
_HELD = jobs.c.id == bindparam("job"), jobs.c.fence == bindparam("claim"), jobs.c.state == "running"
_STILL_HELD = select(jobs.c.id).where(*_HELD).with_for_update(read=True)
_MOVE = update(jobs).where(*_HELD)
_PARKED = (
    select(cases.c.service, jobs.c.problem)
    .join(jobs, jobs.c.id == cases.c.id)
    .where(cases.c.closed_at.is_(None), jobs.c.state.concat("") == "parked")
)
_WAITING = (
    select(jobs.c.service)
    .where(*_DUE)
    .group_by(jobs.c.service)
    .order_by(func.min(jobs.c.available_at))
)
_RUNNING = (
    select(jobs.c.service, func.count().label("jobs"))
    .where(_IN_LANE, jobs.c.state == "running", jobs.c.available_at > bindparam("now"))
    .group_by(jobs.c.service)
)


class Work(Record):
    """A call that outlives the request that made it."""

    id: str
    capability: str
    arguments: JsonObject
    caller: str
    case: str | None
    service: str | None
    execution: str | None = None
    trace: dict[str, str] = {}


class Job(Record):
    work: Work
    state: JobState
    available_at: float
    fence: int
    lapses: int
    """How many holders in a row let their lease run out."""
    result: JsonObject | None
    problem: Problem | None


_COLUMNS = jobs.c[*Job.model_fields]
_BY_ID = select(*_COLUMNS).where(jobs.c.id == bindparam("job"))


class LeaseLost(Exception):
    """Another worker holds the job now. Stop, and write nothing more."""


class Queue(Queries):
    def put(self, component: str, work: Work) -> None:
        """Add the work, unless a job with its id exists."""
        with self._database.write() as connection:
            self.put_within(connection, component, work)

    def put_within(self, connection: Connection, component: str, work: Work) -> None:
        now = time.time()
        of_its_case = select(cases.c.service).where(cases.c.id == work.case).scalar_subquery()
        whose = {"case_id": work.case, "service": of_its_case if work.case else work.service}
        fresh = {"state": "queued", "available_at": now, "queued_at": now, "fence": 0, "lapses": 0}
        values = {"id": work.id, "component": component, "work": work.plain(), **whose, **fresh}
        self._database.insert_new(connection, jobs, **values)

    def get(self, job_id: str) -> Job | None:
        return self._database.record(Job, _BY_ID, job=job_id)

    def parked(self) -> list[tuple[str, Problem]]:
        """The service of each parked case, and what has parked it."""
        return [(row.service, Problem(**row.problem)) for row in self._database.rows(_PARKED)]

    def claim(self, component: str, lease_s: float) -> Job | None:
        asked = {"lane": component, "now": time.time()}
        with self._database.read() as connection:  # an idle worker takes no write lock
            services = _in_turn(connection, asked)
        if not services:
            return None

        due = select(*jobs.c["id", "state", "fence", "lapses"]).where(*_DUE)
        oldest = due.order_by(jobs.c.available_at).limit(1).with_for_update(skip_locked=True)
        with self._database.write() as connection:
            for service in services:
                if row := connection.execute(oldest.where(_of(service)), asked).first():
                    return _take(connection, row, lease_s)
        return None

    def renew(self, job: Job, lease_s: float) -> None:
        self._move(job, available_at=time.time() + lease_s)

    def hand_back(self, job: Job) -> None:
        self._move(job, state="queued", available_at=time.time())

    def park(self, job: Job, why: Problem, wait_s: float) -> None:
        self._move(job, state="parked", available_at=time.time() + wait_s, problem=why.plain())

    def wake(self, case_id: str) -> None:
        """What the case's parked jobs were waiting for may have come."""
        parked = update(jobs).where(jobs.c.case_id == case_id, jobs.c.state == "parked")
        self._database.change(parked.values(available_at=time.time()))

    def finish(self, job: Job, result: JsonObject) -> None:
        self._move(job, state="done", ended_at=time.time(), result=result)

    def fail(self, job: Job, problem: Problem) -> None:
        self._move(job, state="done", ended_at=time.time(), problem=problem.plain())

    def fenced(self, job: Job) -> Database:
        """The database as that claim's holder may use it: writable only while it holds."""

        def still_held(connection: Connection) -> None:
            if connection.execute(_STILL_HELD, _claim_of(job)).first() is None:
                raise LeaseLost(job.work.id)

        return self._database.guarded(still_held)

    def _move(self, job: Job, **values: Any) -> None:
        if not self._database.change(_MOVE, **_claim_of(job), **values):
            raise LeaseLost(job.work.id)


def _in_turn(connection: Connection, asked: JsonObject) -> list[str | None]:
    """The services that have a job due, the one whose turn it is first."""
    waiting: list[str | None] = list(connection.scalars(_WAITING, asked))
    if len(waiting) < 2:
        return waiting
    running = {row.service: row.jobs for row in connection.execute(_RUNNING, asked)}

    def place(service: str | None) -> tuple[int, float]:
        last_turn = select(func.max(jobs.c.claimed_at)).where(_IN_LANE, _of(service))
        return running.get(service, 0), connection.scalar(last_turn, asked) or 0

    return sorted(waiting, key=place)


def _take(connection: Connection, row: AnyRow, lease_s: float) -> Job:
    now = time.time()
    claimed = update(jobs).where(jobs.c.id == row.id).returning(*_COLUMNS)
    claimed = claimed.values(
        state="running",
        claimed_at=now,
        available_at=now + lease_s,
        fence=row.fence + 1,
        lapses=row.lapses + 1 if row.state == "running" else 0,
        problem=None,
    )
    return Job(**connection.execute(claimed).one()._mapping)


def _of(service: str | None) -> ColumnElement[bool]:
    return jobs.c.service == service


def _claim_of(job: Job) -> JsonObject:
    return {"job": job.work.id, "claim": job.fence}
