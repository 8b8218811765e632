"""The schema. Times are Unix seconds; every constraint is named, so that SQLite can migrate it."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    false,
    text,
)

from fixwright.domain.trigger import Policy, kinds_where

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class Prose(TypeDecorator[str]):
    """Any text, even a name to look up, may hold a NUL or half a character. Neither is kept."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


Json = JSON(none_as_null=True)
Serial = BigInteger().with_variant(Integer(), "sqlite")


def _key(name: str, kind: Any = Prose) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=kind is Serial)


def _required(name: str, kind: Any = Prose) -> Column[Any]:
    return Column(name, kind, nullable=False)


_WAITING = text("group_key IS NOT NULL AND case_id IS NULL")
_NEW = text("shape IS NOT NULL")
_FOLDED = text("folded IS NOT NULL")

services = Table(
    "services",
    metadata,
    _key("name"),
    _required("paused", Boolean),
    _required("sample_credit", Double),
    Column("cursor", Json),  # the feed's own, so it is kept exactly
    Column("collected_at", Double),
    Column("problem", Prose),
    Column("switched", Boolean, nullable=False, server_default=false()),
    Column("cases_left", Integer),
    Column("caught_up_at", Double),
    Column("observed_at", Double),
    Column("held_back", Boolean, nullable=False, server_default=false()),
    Column("bookmark", Json),
    Column("checked_through", BigInteger),
)
tallies = Table(
    "tallies",
    metadata,
    _key("service"),
    _key("kind"),
    _key("name"),
    _required("total", BigInteger),
    _required("example"),
)
observations = Table(
    "observations",
    metadata,
    _key("seq", Serial),
    _required("service"),
    _required("id"),
    _required("revision"),
    _required("standing"),
    _required("body", Json),
    Column("related", Prose),
    Column("group_key", Prose),
    Column("case_id", Prose),
    Column("stored_at", Double),
    Column("gone", Boolean, nullable=False, server_default=false()),  # its body is blank
    Column("caller", Prose),
    Column("folded", BigInteger),  # how many more like it were pruned, and are counted here
    Column("mark", Prose),  # outlasts the body, to tell a repeat from an id that is used again
    Column("uncapped", Boolean),  # stored before there were limits on number, so it goes by age
    Column("flags", Json),
    Column("shape", BigInteger),  # only of a sample that was the first of its shape
    UniqueConstraint("service", "id"),
    Index(None, "service", "seq"),
    Index("ix_observations_shapes", "service", "shape", sqlite_where=_NEW, postgresql_where=_NEW),
    Index(None, "service", "gone", "stored_at"),
    Index(None, "service", "standing", "seq"),
    Index(None, "service", "related", "seq"),
    Index(None, "group_key", "case_id", "revision"),
    Index(None, "case_id", "seq"),
    Index(
        "ix_observations_waiting",
        *("service", "group_key", "case_id"),
        sqlite_where=_WAITING,
        postgresql_where=_WAITING,
    ),
    Index(
        "ix_observations_folded",
        *("case_id", "service", "folded"),
        sqlite_where=_FOLDED,
        postgresql_where=_FOLDED,
    ),
)
stacks = Table(
    "stacks",
    metadata,
    _key("service"),
    _key("fingerprint"),
    _required("revision"),  # empty in the row that adds up a group's old fingerprints
    Column("group_key", Prose),
    _required("requests", BigInteger),
    _required("caller_hashes", Json),
    _required("first_at", Double),
    _required("last_at", Double),
    _required("received_at", Double),
    _required("stored", Integer),
    _required("sampled_at", Double),
    Index(None, "group_key", "service"),
)
harm = Table(
    "harm",
    metadata,
    _key("group_key"),  # or a fingerprint that has no group yet
    _key("day", Integer),
    _key("service"),
    _required("requests", BigInteger),
    _required("callers", BigInteger),
    _required("caller_hashes", LargeBinary),
    _required("first_at", Double),
    _required("last_at", Double),
    Index(None, "day", "service", "group_key", "callers", "requests"),
)
releases = Table("releases", metadata, _key("service"), _key("name"), _required("first_at", Double))
crash_ids = Table(
    "crash_ids",
    metadata,
    _key("seq", Serial),
    _required("service"),
    _required("id"),
    UniqueConstraint("service", "id"),
)
groups = Table(
    "groups",
    metadata,
    _key("key"),
    _required("service"),
    _required("body", Json),
    _required("retry_asked", Boolean),
    Column("latest_case", Prose),
)
cases = Table(
    "cases",
    metadata,
    _key("id"),
    _required("service"),
    _required("group_key"),
    _required("profile"),
    _required("planner"),
    _required("trace_id"),
    _required("opened_at", Double),
    _required("kind"),
    Column("trigger", Json),
    Column("retry_of", Prose),
    Column("closed_at", Double),
    Column("outcome", Prose),
    Column("ending", Json),
    Column("linked_case", Prose),
    Column("words", Prose),  # what a search finds it by
    Column("superseded", Boolean, nullable=False, server_default=false()),  # by a later case
    Index(None, "service", "opened_at"),
    Index(None, "group_key", "opened_at"),
    Index(None, "closed_at", "opened_at"),
    Index(None, "linked_case", "opened_at"),
    # An ending holds a pull request's whole text, so these have all that a page filters by.
    Index("ix_cases_listed", "opened_at", "id", "service", "outcome", "words"),
    Index("ix_cases_by_outcome", "outcome", "opened_at", "id", "service", "group_key"),
    Index("ix_cases_waiting", "outcome", "service", "superseded", "kind", "id"),
    Index(
        "ix_cases_counted", "opened_at", "service", "kind", "outcome", "linked_case", "group_key"
    ),
)
links = Table(
    "links",
    metadata,
    _key("case_id"),
    _key("kind"),
    _required("group_key"),
    _required("by"),
    _required("at", Double),
    Column("to_case", Prose),
    Index(None, "to_case", "group_key"),
)
milestones = Table(
    "milestones",
    metadata,
    _key("case_id"),
    _key("outcome"),
    _required("service"),
    _required("at", Double),
    _required("took_s", Double),  # since the defect was first seen
    Index(None, "at", "service", "outcome", "took_s"),
)
terms = Table("terms", metadata, _key("term"), _key("case_id"), Index(None, "case_id"))
dismissals = Table(
    "dismissals", metadata, _key("case_id"), _key("state"), _required("by"), _required("at", Double)
)
jobs = Table(
    "jobs",
    metadata,
    _key("id"),
    _required("component"),
    _required("work", Json),
    _required("state"),
    _required("available_at", Double),
    _required("fence", Integer),
    _required("lapses", Integer),
    Column("result", Json),
    Column("problem", Json),
    Column("service", Prose),
    Column("case_id", Prose),
    Column("queued_at", Double),
    Column("claimed_at", Double),
    Column("ended_at", Double),
    Index(None, "component", "state", "available_at"),
    Index(None, "component", "service", "claimed_at"),
    Index(None, "case_id"),
)
files = Table(
    "files",
    metadata,
    _key("seq", Serial),
    _required("case_id"),
    _required("kind"),
    _required("name"),
    _required("body", Json),
    _required("at", Double),
    UniqueConstraint("case_id", "kind", "name"),
    Index(None, "kind", "seq"),
)
blobs = Table(
    "blobs",
    metadata,
    _key("digest"),
    _required("data", LargeBinary),
    Column("used_at", Double),
    Index(None, "used_at", "digest"),
)
executions = Table(
    "executions",
    metadata,
    _key("id"),
    _required("case_id"),
    _required("role"),
    _required("ordinal", Integer),
    _required("planner"),
    _required("opening", Json),
    _required("status"),
    _required("started_at", Double),
    Column("parent", Prose),
    Column("result", Json),
    Column("problem", Json),
    Column("ended_at", Double),
    Index(None, "case_id"),
)
phases = Table(
    "phases",
    metadata,
    _key("execution"),
    _key("number", Integer),
    _required("plan", Json),
    _required("at", Double),
)
attempts = Table(
    "attempts",
    metadata,
    _key("seq", Serial),
    _required("execution"),
    _required("phase", Integer),
    _required("step"),
    _required("capability"),
    _required("arguments", Json),
    _required("started_at", Double),
    _required("ended_at", Double),
    Column("result", Json),
    Column("problem", Json),
    Index(None, "execution", "phase", "step"),
)
model_calls = Table(
    "model_calls",
    metadata,
    _key("seq", Serial),
    _required("execution"),
    _required("case_id"),
    _required("service"),
    _required("name"),
    _required("model"),
    _required("prompt", Json),
    _required("billed", Boolean),
    _required("input_tokens", BigInteger),
    _required("output_tokens", BigInteger),
    _required("at", Double),
    Column("usd", Double),
    Column("reply", Json),
    Column("problem", Json),
    Column("ended_at", Double),
    Index(None, "execution", "name"),
    Index(None, "case_id"),
    Index(None, "service", "at", "usd"),
)
events = Table(
    "events",
    metadata,
    _key("seq", Serial),
    _required("case_id"),
    _required("component"),
    _required("kind"),
    _required("text"),
    _required("at", Double),
    Column("execution", Prose),
    Index(None, "case_id", "seq"),
)
episodes = Table(
    "episodes",
    metadata,
    _key("execution"),
    _required("case_id"),
    _required("service"),
    _required("group_key"),
    _required("role"),
    _required("summary"),
    _required("at", Double),
    Index(None, "service", "role", "at"),
)
activities = Table(
    "activities",
    metadata,
    _key("execution"),
    _required("case_id"),
    _required("service"),
    _required("role"),
    _required("doing"),
    _required("expires_at", Double),
)
assessments = Table(
    "assessments",
    metadata,
    _key("id", Serial),
    _required("call"),
    _required("service"),
    _required("group_key"),
    _required("case_id"),
    _required("author"),
    _required("decision"),
    _required("facts", Json),
    _required("decided_at", Double),
    _required("recheck_at", Double),
    UniqueConstraint("call"),
    Index(None, "service", "group_key"),
)
pull_requests = Table(
    "pull_requests",
    metadata,
    _key("case_id"),
    _required("service"),
    _required("number", Integer),
    _required("body", Json),
    _required("opened", Boolean),
    UniqueConstraint("service", "number"),
)
lives = Table(
    "lives", metadata, _key("case_id"), _required("body", Json), _required("over", Boolean)
)
watches = Table(
    "watches",
    metadata,
    _key("service"),  # or the name of another periodic task
    _required("due_at", Double),
    Column("holder", Prose),
    Column("held_until", Double),
    Column("problem", Prose),
)
deliveries = Table(
    "deliveries",
    metadata,
    _key("id"),
    _required("event"),
    _required("repository"),
    _required("at", Double),
    Index(None, "at"),
)
alerts = Table(
    "alerts",
    metadata,
    _key("service"),
    _key("fingerprint"),
    _key("starts_at"),
    Column("ends_at", Prose),
    _required("body", Json),
    _required("deliveries", Integer),
    _required("at", Double),
    Column("case_id", Prose),
    Index(None, "case_id", "service", "ends_at"),
)
trace_parts = Table(
    "trace_parts",
    metadata,
    _key("service"),
    _key("trace"),
    _key("id"),
    _required("body", Json),
    Column("signature", Prose),
    _required("at", Double),
    _required("stored_at", Double),
    Column("due_at", Double),
    Index(None, "service", "stored_at"),
    Index(None, "service", "due_at"),
    Index(None, "signature", "at"),
)
notices = Table(
    "notices",
    metadata,
    _key("key"),
    _required("service"),
    _required("body", Json),
    _required("at", Double),
    _required("due_at", Double),
    _required("tries", Integer),
    _required("in_doubt", Boolean),
    Column("problem", Prose),
    Column("done_at", Double),
    Index(None, "done_at", "service", "at"),
)
totals = Table(
    "totals", metadata, _key("service"), _key("name"), _key("label"), _required("total", Double)
)
viewer_tokens = Table(
    "viewer_tokens",
    metadata,
    _key("id"),
    _required("name"),
    _required("role"),
    _required("created_at", Double),
    Column("expires_at", Double),
    Column("revoked_at", Double),
)
sign_outs = Table("sign_outs", metadata, _key("session"), _required("expires_at", Double))
registrations = Table(
    "registrations",
    metadata,
    _key("component"),
    _key("instance"),
    _required("body", Json),
    _required("expires_at", Double),
)
skills = Table("skills", metadata, _key("name"), _key("version", Integer), _required("body", Json))
skill_bindings = Table(
    "skill_bindings", metadata, _key("role"), _key("name"), _required("version", Integer)
)


def policy_is(holds: Callable[[Policy], bool]) -> ColumnElement[bool]:
    """The cases whose trigger's policy satisfies the predicate."""
    return cases.c.kind.in_(kinds_where(holds))
