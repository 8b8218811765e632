"""The parts of traces that wait for each other."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.create_table(
        "trace_parts",
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("trace", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("signature", sa.Text),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("stored_at", sa.Double, nullable=False),
        sa.Column("due_at", sa.Double),
        sa.PrimaryKeyConstraint("service", "trace", "id", name="pk_trace_parts"),
    )
    op.create_index("ix_trace_parts_service_stored_at", "trace_parts", ["service", "stored_at"])
    op.create_index("ix_trace_parts_service_due_at", "trace_parts", ["service", "due_at"])
    op.create_index("ix_trace_parts_signature_at", "trace_parts", ["signature", "at"])
