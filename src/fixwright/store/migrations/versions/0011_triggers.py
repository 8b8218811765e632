"""Each case holds its trigger, in place of an origin and a group. No group's key changes."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_cases = sa.table("cases", sa.column("group_key"), sa.column("kind"), sa.column("trigger", sa.JSON))
_groups = sa.table("groups", sa.column("key"), sa.column("body", sa.JSON))

_KIND_AND_FIELD = {
    "fix": ("report", "summary"),
    "verify": ("change", "commits"),
    "alert": ("alert", "name"),
    "finding": ("finding", "incident"),
    "submission": ("submission", "task_key"),
}


def upgrade() -> None:
    op.execute("ALTER TABLE cases RENAME COLUMN origin TO kind")
    op.add_column("cases", sa.Column("trigger", sa.JSON))

    connection = op.get_bind()
    bodies = {row.key: row.body for row in connection.execute(sa.select(_groups))}
    for key, origin in connection.execute(sa.select(*_cases.c[:2]).distinct()).all():
        trigger = _trigger(origin, **bodies[key])
        its_cases = sa.update(_cases).where(_cases.c.group_key == key, _cases.c.kind == origin)
        connection.execute(its_cases.values(kind=trigger["kind"], trigger=trigger))

    # Only observations need a group now.
    op.execute(
        "DELETE FROM groups WHERE latest_case IS NULL"
        " AND NOT EXISTS (SELECT 1 FROM observations WHERE group_key = groups.key)"
    )
    for key, body in connection.execute(sa.select(_groups)).all():
        own = sa.update(_groups).where(_groups.c.key == key)
        connection.execute(own.values(body=_trigger("feed", **body)))


def _trigger(origin: str, service: str, operation: str, rules: list[str]) -> dict[str, Any]:
    if origin == "feed" and rules:
        return {"kind": "violation", "service": service, "operation": operation, "rules": rules}
    if origin == "feed":
        return {"kind": "sample", "service": service, "operation": operation}
    if origin == "issue":
        repository, _, number = operation.rpartition("#")
        return {
            "kind": "issue",
            "service": service,
            "repository": repository,
            "number": int(number),
        }
    kind, field = _KIND_AND_FIELD[origin]
    return {"kind": kind, "service": service, field: operation}
