"""Links between cases, their milestones and search terms, harm by day, and ended sessions.

Each is filled in from what is stored, as far as that tells.
"""

from typing import Any

import sqlalchemy as sa
from alembic import op

from fixwright.domain.case import Case
from fixwright.store.search import SHOWN, shown_of_case, shown_of_record, term_rows

revision = "0017"
down_revision = "0016"

BATCH = 500
MERGED = "'merged', 'confirmed_fixed', 'recurred'"
REACHED_BY = {
    "draft_pr_opened": f"'draft_pr_opened', 'declined', {MERGED}",
    "declined": "'declined'",
    "merged": MERGED,
    "confirmed_fixed": "'confirmed_fixed'",
    "recurred": "'recurred'",
}

cases = sa.table(
    "cases",
    *map(sa.column, ("id", "profile", "planner", "trace_id", "opened_at")),
    *(sa.column(name, sa.JSON) for name in ("trigger", "ending")),
)
files = sa.table("files", sa.column("case_id"), sa.column("kind"), sa.column("body", sa.JSON))


def _table(name: str, key: dict[str, Any], others: dict[str, Any]) -> sa.Table:
    columns = (sa.Column(n, kind, nullable=n == "to_case") for n, kind in (key | others).items())
    return op.create_table(name, *columns, sa.PrimaryKeyConstraint(*key, name=f"pk_{name}"))


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))


def upgrade() -> None:
    text, time, count = sa.Text, sa.Double, sa.BigInteger
    _table(
        "links",
        {"case_id": text, "kind": text},
        {"group_key": text, "by": text, "at": time, "to_case": text},
    )
    _index("links", "to_case", "group_key")
    _table(
        "milestones",
        {"case_id": text, "outcome": text},
        {"service": text, "at": time, "took_s": time},
    )
    _index("milestones", "at", "service", "outcome", "took_s")
    _table(
        "harm",
        {"group_key": text, "day": sa.Integer, "service": text},
        {
            "requests": count,
            "callers": count,
            "caller_hashes": sa.LargeBinary,
            "first_at": time,
            "last_at": time,
        },
    )
    _index("harm", "day", "service", "group_key", "callers", "requests")
    terms = _table("terms", {"term": text, "case_id": text}, {})
    _table("sign_outs", {"session": text}, {"expires_at": time})
    counted = ["opened_at", "service", "kind", "outcome", "linked_case", "group_key"]
    op.create_index("ix_cases_counted", "cases", counted)

    _mark_superseded()
    _link_cases()
    _record_milestones()
    _count_harm()
    _index_cases(terms)
    _index("terms", "case_id")
    op.execute(  # a call that waits can no longer be dismissed
        "DELETE FROM dismissals WHERE state = 'awaiting_approval' "
        "AND case_id IN (SELECT case_id FROM files WHERE kind = 'action')"
    )


def _mark_superseded() -> None:
    column = sa.Column("superseded", sa.Boolean, nullable=False, server_default=sa.false())
    op.add_column("cases", column)
    op.execute(
        "UPDATE cases SET superseded = true WHERE EXISTS (SELECT 1 FROM cases later "
        "WHERE later.group_key = cases.group_key AND later.opened_at > cases.opened_at)"
    )
    op.create_index("ix_cases_waiting", "cases", ["outcome", "service", "superseded", "kind", "id"])


def _link_cases() -> None:
    """`retry_of` named the group's last case. That was the retried one if it has been emptied."""
    into = 'INSERT INTO links (case_id, kind, group_key, "by", at, to_case) '
    op.execute(
        f"{into} SELECT retry_of, 'retry', min(group_key), 'A person', min(opened_at), min(id) "
        "FROM cases c WHERE retry_of IS NOT NULL "
        "AND NOT EXISTS (SELECT 1 FROM observations o WHERE o.case_id = c.retry_of) "
        "GROUP BY retry_of"
    )
    repairs = sa.select(cases).where(sa.column("kind") == "finding")
    linking = sa.text(
        f"{into} SELECT id, 'repair', group_key, 'A person', :at, :repair FROM cases WHERE id = :id"
    )
    for row in op.get_bind().execute(repairs).all():
        op.execute(linking.bindparams(id=row.trigger["incident"], repair=row.id, at=row.opened_at))


def _record_milestones() -> None:
    for outcome, later in REACHED_BY.items():
        at = (
            "coalesce((SELECT min(at) FROM events e WHERE e.case_id = c.id AND e.kind = 'outcome' "
            f"AND e.text LIKE '{outcome}%'), closed_at, opened_at)"
        )
        op.execute(
            "INSERT INTO milestones (case_id, outcome, service, at, took_s) "
            f"SELECT id, '{outcome}', service, {at}, {at} - opened_at FROM cases c "
            f"WHERE linked_case IS NULL AND outcome IN ({later})"
        )


def _count_harm() -> None:
    """Without callers. A violation is put on the day it was stored, and a crash on its last."""
    violations = (
        "SELECT group_key, service, 1 + coalesce(folded, 0) AS requests, stored_at AS at "
        "FROM observations WHERE standing = 'violating'"
    )
    crashes = "SELECT group_key, service, requests, last_at FROM stacks"
    counting = sa.text(
        "INSERT INTO harm (group_key, day, service, requests, callers, caller_hashes, first_at, "
        "last_at) SELECT group_key, CAST(at AS BIGINT) / 86400 AS day, service, sum(requests), 0, "
        f":none, min(at), max(at) FROM ({violations} UNION ALL {crashes}) AS seen "
        "WHERE group_key IS NOT NULL AND at IS NOT NULL GROUP BY group_key, day, service"
    )
    op.execute(counting.bindparams(sa.bindparam("none", b"", sa.LargeBinary)))


def _index_cases(terms: sa.Table) -> None:
    connection, last = op.get_bind(), ""
    page = sa.select(cases).order_by(cases.c.id).limit(BATCH)
    records = sa.select(files).where(files.c.kind.concat("").in_([*SHOWN]))
    while batch := [
        Case(**row._mapping) for row in connection.execute(page.where(cases.c.id > last))
    ]:
        shown = [(case.id, shown_of_case(case, case.ending)) for case in batch]
        own = records.where(files.c.case_id.in_([case.id for case in batch]))
        shown += [(r.case_id, shown_of_record(r.kind, r.body)) for r in connection.execute(own)]
        found = {(r["term"], r["case_id"]): r for each in shown for r in term_rows(*each)}
        connection.execute(terms.insert(), [*found.values()])
        last = batch[-1].id
