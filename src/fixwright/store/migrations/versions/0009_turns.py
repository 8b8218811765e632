"""Whose each job is and when it moved, for fair turns; and how far behind each feed is."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

AT_ONCE = 1_000

jobs = sa.table(
    "jobs",
    *map(sa.column, ("id", "state", "available_at", "service", "case_id")),
    *map(sa.column, ("queued_at", "ended_at")),
    sa.column("work", sa.JSON),
)
cases = sa.table("cases", sa.column("id"), sa.column("service"))


def upgrade() -> None:
    op.add_column("services", sa.Column("caught_up_at", sa.Double))
    op.add_column("services", sa.Column("observed_at", sa.Double))
    op.add_column(
        "services", sa.Column("held_back", sa.Boolean, nullable=False, server_default=sa.false())
    )

    op.add_column("jobs", sa.Column("service", sa.Text))
    op.add_column("jobs", sa.Column("case_id", sa.Text))
    for name in ("queued_at", "claimed_at", "ended_at"):
        op.add_column("jobs", sa.Column(name, sa.Double))
    _copy_cases_from_work()
    of_its_case = sa.select(cases.c.service).where(cases.c.id == jobs.c.case_id).scalar_subquery()
    op.execute(jobs.update().values(service=of_its_case, queued_at=jobs.c.available_at))
    op.execute(jobs.update().where(jobs.c.state == "done").values(ended_at=time.time()))
    op.create_index("ix_jobs_case_id", "jobs", ["case_id"])
    op.create_index(
        "ix_jobs_component_service_claimed_at", "jobs", ["component", "service", "claimed_at"]
    )


def _copy_cases_from_work() -> None:
    """In Python: PostgreSQL cannot look inside JSON that holds a NUL, as any arguments may."""
    connection, after = op.get_bind(), ""
    batch = sa.select(jobs.c.id, jobs.c.work).order_by(jobs.c.id).limit(AT_ONCE)
    copy = jobs.update().where(jobs.c.id == sa.bindparam("job"))
    while rows := connection.execute(batch.where(jobs.c.id > after)).all():
        connection.execute(copy, [{"job": row.id, "case_id": row.work["case"]} for row in rows])
        after = rows[-1].id
