"""The counts of crashes, the releases that telemetry names, and who asked in each observation."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("observations", sa.Column("caller", sa.Text))
    op.create_table(
        "stacks",
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("group_key", sa.Text),
        sa.Column("requests", sa.BigInteger, nullable=False),
        sa.Column("caller_hashes", sa.JSON, nullable=False),
        sa.Column("first_at", sa.Double, nullable=False),
        sa.Column("last_at", sa.Double, nullable=False),
        sa.Column("received_at", sa.Double, nullable=False),
        sa.Column("stored", sa.Integer, nullable=False),
        sa.Column("sampled_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("service", "fingerprint", name="pk_stacks"),
    )
    op.create_index("ix_stacks_group_key_service", "stacks", ["group_key", "service"])
    op.create_table(
        "crash_ids",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), autoincrement=True),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("seq", name="pk_crash_ids"),
        sa.UniqueConstraint("service", "id", name="uq_crash_ids_service_id"),
    )
    op.create_table(
        "releases",
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("first_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("service", "name", name="pk_releases"),
    )
