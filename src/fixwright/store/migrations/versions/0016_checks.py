"""What the checks have flagged and how far they have read, and which samples are new."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.add_column("services", sa.Column("checked_through", sa.BigInteger))
    op.add_column("observations", sa.Column("flags", sa.JSON))
    op.add_column("observations", sa.Column("shape", sa.BigInteger))
    op.create_index("ix_observations_service_seq", "observations", ["service", "seq"])
    is_new = sa.text("shape IS NOT NULL")
    only_new = {"sqlite_where": is_new, "postgresql_where": is_new}
    op.create_index("ix_observations_shapes", "observations", ["service", "shape"], **only_new)  # type: ignore[arg-type]
