"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "services",
        sa.Column("name", sa.Text),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("sample_credit", sa.Double, nullable=False),
        sa.Column("cursor", sa.JSON),
        sa.Column("collected_at", sa.Double),
        sa.Column("problem", sa.Text),
        sa.PrimaryKeyConstraint("name", name="pk_services"),
    )
    op.create_table(
        "tallies",
        sa.Column("service", sa.Text),
        sa.Column("kind", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.Column("example", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("service", "kind", "name", name="pk_tallies"),
    )
    op.create_table(
        "observations",
        sa.Column("seq", SERIAL),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("revision", sa.Text, nullable=False),
        sa.Column("standing", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("related", sa.Text),
        sa.Column("group_key", sa.Text),
        sa.Column("case_id", sa.Text),
        sa.PrimaryKeyConstraint("seq", name="pk_observations"),
        sa.UniqueConstraint("service", "id", name="uq_observations_service_id"),
    )
    op.create_index("ix_observations_case_id_seq", "observations", ["case_id", "seq"])
    op.create_index(
        "ix_observations_group_key_case_id_revision",
        "observations",
        ["group_key", "case_id", "revision"],
    )
    op.create_index(
        "ix_observations_service_related_seq", "observations", ["service", "related", "seq"]
    )
    op.create_index(
        "ix_observations_service_standing_seq", "observations", ["service", "standing", "seq"]
    )
    op.create_table(
        "groups",
        sa.Column("key", sa.Text),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("retry_asked", sa.Boolean, nullable=False),
        sa.Column("latest_case", sa.Text),
        sa.PrimaryKeyConstraint("key", name="pk_groups"),
    )
    op.create_table(
        "cases",
        sa.Column("id", sa.Text),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("group_key", sa.Text, nullable=False),
        sa.Column("profile", sa.Text, nullable=False),
        sa.Column("planner", sa.Text, nullable=False),
        sa.Column("trace_id", sa.Text, nullable=False),
        sa.Column("opened_at", sa.Double, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("retry_of", sa.Text),
        sa.Column("closed_at", sa.Double),
        sa.Column("outcome", sa.Text),
        sa.Column("ending", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_cases"),
    )
    op.create_index("ix_cases_service_opened_at", "cases", ["service", "opened_at"])
    op.create_table(
        "jobs",
        sa.Column("id", sa.Text),
        sa.Column("component", sa.Text, nullable=False),
        sa.Column("work", sa.JSON, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("available_at", sa.Double, nullable=False),
        sa.Column("fence", sa.Integer, nullable=False),
        sa.Column("lapses", sa.Integer, nullable=False),
        sa.Column("result", sa.JSON),
        sa.Column("problem", sa.JSON),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
    )
    op.create_index(
        "ix_jobs_component_state_available_at", "jobs", ["component", "state", "available_at"]
    )
    op.create_table(
        "files",
        sa.Column("seq", SERIAL),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("seq", name="pk_files"),
        sa.UniqueConstraint("case_id", "kind", "name", name="uq_files_case_id_kind_name"),
    )
    op.create_table(
        "blobs",
        sa.Column("digest", sa.Text),
        sa.Column("data", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_blobs"),
    )
    op.create_table(
        "executions",
        sa.Column("id", sa.Text),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("ordinal", sa.Integer, nullable=False),
        sa.Column("planner", sa.Text, nullable=False),
        sa.Column("opening", sa.JSON, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("parent", sa.Text),
        sa.Column("result", sa.JSON),
        sa.Column("problem", sa.JSON),
        sa.Column("ended_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="pk_executions"),
    )
    op.create_index("ix_executions_case_id", "executions", ["case_id"])
    op.create_table(
        "phases",
        sa.Column("execution", sa.Text),
        sa.Column("number", sa.Integer),
        sa.Column("plan", sa.JSON, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("execution", "number", name="pk_phases"),
    )
    op.create_table(
        "attempts",
        sa.Column("seq", SERIAL),
        sa.Column("execution", sa.Text, nullable=False),
        sa.Column("phase", sa.Integer, nullable=False),
        sa.Column("step", sa.Text, nullable=False),
        sa.Column("capability", sa.Text, nullable=False),
        sa.Column("arguments", sa.JSON, nullable=False),
        sa.Column("started_at", sa.Double, nullable=False),
        sa.Column("ended_at", sa.Double, nullable=False),
        sa.Column("result", sa.JSON),
        sa.Column("problem", sa.JSON),
        sa.PrimaryKeyConstraint("seq", name="pk_attempts"),
    )
    op.create_index("ix_attempts_execution_phase_step", "attempts", ["execution", "phase", "step"])
    op.create_table(
        "model_calls",
        sa.Column("seq", SERIAL),
        sa.Column("execution", sa.Text, nullable=False),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("model", sa.Text, nullable=False),
        sa.Column("prompt", sa.JSON, nullable=False),
        sa.Column("billed", sa.Boolean, nullable=False),
        sa.Column("input_tokens", sa.BigInteger, nullable=False),
        sa.Column("output_tokens", sa.BigInteger, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("usd", sa.Double),
        sa.Column("reply", sa.JSON),
        sa.Column("problem", sa.JSON),
        sa.Column("ended_at", sa.Double),
        sa.PrimaryKeyConstraint("seq", name="pk_model_calls"),
    )
    op.create_index("ix_model_calls_case_id", "model_calls", ["case_id"])
    op.create_index("ix_model_calls_execution_name", "model_calls", ["execution", "name"])
    op.create_index("ix_model_calls_service_at", "model_calls", ["service", "at"])
    op.create_table(
        "events",
        sa.Column("seq", SERIAL),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("component", sa.Text, nullable=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("text", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.Column("execution", sa.Text),
        sa.PrimaryKeyConstraint("seq", name="pk_events"),
    )
    op.create_index("ix_events_case_id_seq", "events", ["case_id", "seq"])
    op.create_table(
        "episodes",
        sa.Column("execution", sa.Text),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("group_key", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("execution", name="pk_episodes"),
    )
    op.create_index("ix_episodes_service_role_at", "episodes", ["service", "role", "at"])
    op.create_table(
        "activities",
        sa.Column("execution", sa.Text),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("role", sa.Text, nullable=False),
        sa.Column("doing", sa.Text, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("execution", name="pk_activities"),
    )
    op.create_table(
        "assessments",
        sa.Column("id", SERIAL),
        sa.Column("call", sa.Text, nullable=False),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("group_key", sa.Text, nullable=False),
        sa.Column("case_id", sa.Text, nullable=False),
        sa.Column("author", sa.Text, nullable=False),
        sa.Column("decision", sa.Text, nullable=False),
        sa.Column("facts", sa.JSON, nullable=False),
        sa.Column("decided_at", sa.Double, nullable=False),
        sa.Column("recheck_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_assessments"),
        sa.UniqueConstraint("call", name="uq_assessments_call"),
    )
    op.create_index("ix_assessments_service_group_key", "assessments", ["service", "group_key"])
    op.create_table(
        "pull_requests",
        sa.Column("case_id", sa.Text),
        sa.Column("service", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("opened", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("case_id", name="pk_pull_requests"),
        sa.UniqueConstraint("service", "number", name="uq_pull_requests_service_number"),
    )
    op.create_table(
        "registrations",
        sa.Column("component", sa.Text),
        sa.Column("instance", sa.Text),
        sa.Column("body", sa.JSON, nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("component", "instance", name="pk_registrations"),
    )
    op.create_table(
        "skills",
        sa.Column("name", sa.Text),
        sa.Column("version", sa.Integer),
        sa.Column("body", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("name", "version", name="pk_skills"),
    )
    op.create_table(
        "skill_bindings",
        sa.Column("role", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("version", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("role", "name", name="pk_skill_bindings"),
    )
