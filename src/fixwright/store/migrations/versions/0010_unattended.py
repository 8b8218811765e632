"""What pruning keeps track of, the messages that are due, and the metrics' counters."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    _for_pruning()
    _for_monitoring()


def _for_pruning() -> None:
    folded = sa.text("folded IS NOT NULL")
    op.add_column("observations", sa.Column("folded", sa.BigInteger))
    op.create_index(
        "ix_observations_folded",
        "observations",
        ["case_id", "service", "folded"],
        sqlite_where=folded,
        postgresql_where=folded,
    )
    op.add_column("blobs", sa.Column("used_at", sa.Double))
    op.create_index("ix_blobs_used_at_digest", "blobs", ["used_at", "digest"])
    op.create_table(
        "retention",
        sa.Column("began_at", sa.Double, nullable=False),
        sa.Column("last_observation", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("began_at", name="pk_retention"),
    )
    begin = sa.text("INSERT INTO retention SELECT :now, COALESCE(MAX(seq), 0) FROM observations")
    op.execute(begin.bindparams(now=time.time()))


def _for_monitoring() -> None:
    """Both start empty, so an upgrade announces no history."""
    op.create_table(
        "notices",
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double, nullable=False),
        sa.Column("tries", sa.Integer, nullable=False),
        sa.Column("in_doubt", sa.Boolean, nullable=False),
        sa.Column("problem", sa.Text),
        sa.Column("done_at", sa.Double),
        sa.PrimaryKeyConstraint("key", name="pk_notices"),
    )
    op.create_index("ix_notices_done_at_service_at", "notices", ["done_at", "service", "at"])
    op.create_table(
        "totals",
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("label", sa.Text, nullable=False),
        sa.Column("total", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("service", "name", "label", name="pk_totals"),
    )
