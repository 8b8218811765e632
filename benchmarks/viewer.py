"""How fast the viewer answers with 100,000 cases. Exit status 1 if any page takes 200 ms.

    python benchmarks/viewer.py [--cases N] [--home DIR] [--database postgresql://HOST/EMPTY]

Each page is asked for through the registry's whole app, signed in, and rendered as HTML. The median
by the clock decides, so run nothing else meanwhile. `--home` keeps the data for next time.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from fastapi.testclient import TestClient
from sqlalchemy import JSON, Connection, bindparam, insert, text

from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.contract import Done
from fixwright.capabilities.source import Snapshot
from fixwright.capabilities.workspace import Candidate
from fixwright.domain.actions import Action, Brief, Consent
from fixwright.domain.case import Case, Ending, Outcome, PullRequest
from fixwright.domain.crash import Impact
from fixwright.domain.gate import GateReport, RunSummary
from fixwright.domain.proofs import Receipt, Review
from fixwright.domain.record import JsonObject, digest_of
from fixwright.domain.spend import DAY_S
from fixwright.domain.tree import Entry, pack, tree_id
from fixwright.domain.trigger import ViolationTrigger
from fixwright.mesh.component import load_component
from fixwright.mesh.host import Host
from fixwright.mesh.node import Node
from fixwright.mesh.signing import SigningKey
from fixwright.mesh.trust import ensure_identity, install_profiles, key_file
from fixwright.settings import Settings, load_settings
from fixwright.store import tables
from fixwright.store.cases import case_row, ending_row
from fixwright.store.harm import DAYS_KEPT
from fixwright.store.queue import Work
from fixwright.web.viewer.auth import Authenticator
from fixwright.web.viewer.cases.candidates import shown_change

LIMIT_MS = 200
REPEATS = 15
YEAR_S = 365 * 86_400
CASES_TO_A_GROUP = 5
SERVICES = "billing", "checkout", "inventory", "search", "shipping"
OPERATIONS = "create_order", "refund", "reserve_stock", "quote", "apply_coupon", "cancel"
RULES = "total-matches", "one-write", "never-negative", "promotion-once", "tax-rounding"
SHARES: dict[Outcome, int] = {
    "existing_remediation": 35,
    "confirmed_fixed": 15,
    "needs_human": 15,
    "no_defect": 10,
    "failed": 6,
    "merged": 5,
    "declined": 4,
    "draft_pr_opened": 4,
    "not_reproduced": 3,
    "over_budget": 2,
    "recurred": 1,
}
PUBLISHED = "confirmed_fixed", "merged", "declined", "draft_pr_opened", "recurred"
GAVE_UP = "I read the pricing module and tried three edits, and each broke an existing test. "
MENDED = "Replayed, the observations break the rules before it and keep them after."
ORDER = {"order_id": "order-1", "sku": "COFFEE-250", "quantity": 5, "promotion_code": "WELCOME100"}

TERMS = 60
"""Of each case that was worked on: a third are its own, and the rest are shared with many."""
CALLERS_A_DAY = 1_000
"""Of each of the worst groups, on every day."""

SUPERSEDE = (
    "UPDATE cases SET superseded = true WHERE EXISTS (SELECT 1 FROM cases later "
    "WHERE later.group_key = cases.group_key AND later.opened_at > cases.opened_at)"
)

# What lies beside each case, made inside the database since that is many times quicker.
_TIMES = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :times) "
_EACH = " FROM cases c CROSS JOIN n"
_OWN = "FROM cases WHERE linked_case IS NULL AND outcome IN"
BESIDE = {
    "INSERT INTO observations (service, id, revision, standing, body, group_key, case_id) "
    "SELECT service, c.id || i, 'r1', CASE WHEN i < 4 THEN 'violating' ELSE 'healthy' END, "
    f":observation, CASE WHEN i < 4 THEN group_key END, CASE WHEN i < 4 THEN c.id END {_EACH}": 6,
    "INSERT INTO model_calls (execution, case_id, service, name, model, prompt, billed, "
    "input_tokens, output_tokens, at, usd) SELECT c.id, c.id, service, 'plan' || i, 'model', "
    f":prompt, true, 4000, 300, opened_at + i, 0.004 * i {_EACH} WHERE linked_case IS NULL": 6,
    "INSERT INTO events (case_id, component, kind, text, at) "
    f"SELECT c.id, 'repair', 'step', 'read_file shop/pricing.py', opened_at + i {_EACH}": 10,
    "INSERT INTO files (case_id, kind, name, body, at) "
    f"SELECT c.id, 'log', '' || i, :nothing, opened_at {_EACH}": 10,
    "INSERT INTO jobs (id, component, work, state, available_at, fence, lapses) "
    "SELECT c.id, 'coordinator', :work, "
    f"CASE WHEN closed_at IS NULL THEN 'running' ELSE 'done' END, opened_at, 1, 0 {_EACH}": 1,
    "INSERT INTO terms (term, case_id) SELECT CASE WHEN i % 3 = 0 THEN 'order-' || c.id || i "
    f"ELSE 'word' || i END, c.id {_EACH} WHERE linked_case IS NULL": TERMS,
    "INSERT INTO milestones (case_id, outcome, service, at, took_s) SELECT id, 'draft_pr_opened', "
    f"service, closed_at, closed_at - opened_at {_OWN} {PUBLISHED}": 1,
    "INSERT INTO milestones (case_id, outcome, service, at, took_s) SELECT id, 'merged', "
    f"service, closed_at, 0 {_OWN} ('merged', 'confirmed_fixed', 'recurred')": 1,
    "INSERT INTO milestones (case_id, outcome, service, at, took_s) SELECT id, outcome, "
    f"service, closed_at, 0 {_OWN} ('declined', 'confirmed_fixed', 'recurred')": 1,
}


def case_id(number: int) -> str:
    return digest_of(number)[:10]


def made_cases(groups: list[ViolationTrigger], count: int) -> Iterator[JsonObject]:
    """Over the last year, oldest first. The last few are still running."""
    chance, start = random.Random(0), time.time() - YEAR_S
    for number, outcome in enumerate(chance.choices([*SHARES], [*SHARES.values()], k=count)):
        group, at = chance.choice(groups), start + YEAR_S * number / count
        about = {"profile": "p", "planner": "model", "trace_id": "0" * 32}
        case = Case(id=case_id(number), trigger=group, opened_at=at, **about)
        unended = dict.fromkeys(("closed_at", "outcome", "ending", "linked_case"))
        ended = {"closed_at": at + chance.uniform(20, 400)}
        ended |= ending_row(case, ending_of(case, outcome, number, case_id(count // 2)))
        yield case_row(case) | (ended if number < count - 3 else unended)


def ending_of(case: Case, outcome: Outcome, number: int, original: str) -> Ending:
    is_duplicate = outcome == "existing_remediation"
    if outcome not in PUBLISHED and not is_duplicate:
        return Ending(outcome=outcome, reason=GAVE_UP * 3)
    request = PullRequest(
        number=number,
        url=f"https://example.com/acme/{case.service}/pull/{number}",
        repository=f"acme/{case.service}",
        base="0" * 40,
        branch=f"fixwright/{case.id}",
        title=f"Keep {case.trigger.broken_rules[0]} in {case.trigger.about}",
        body=GAVE_UP * 36,
    )
    linked = original if is_duplicate else None
    return Ending(outcome=outcome, reason=MENDED, pull_request=request, linked_case=linked)


def seed(node: Node, count: int) -> None:
    groups = [
        ViolationTrigger(
            service=SERVICES[n % 5], operation=f"{OPERATIONS[n % 6]}_{n}", rules=[RULES[n % 7 % 5]]
        )
        for n in range(count // CASES_TO_A_GROUP + 1)
    ]
    observation = {"operation": "create_order", "request": ORDER, "result": ORDER}
    work = Work(id="", capability="", arguments={}, caller="", case=None, service=None).plain()
    bodies = {
        "observation": observation,
        "prompt": {"user": GAVE_UP * 10},
        "nothing": {},
        "work": work,
    }
    standings = {"healthy": 3 * count, "violating": 3 * count, "uncovered": count // 10}
    with node.store.database.write() as connection:
        if connection.dialect.name == "sqlite":
            connection.exec_driver_sql("PRAGMA cache_size = -400000")
        rows = [{"key": g.key, "service": g.service, "body": g.plain()} for g in groups]
        connection.execute(insert(tables.groups).values(retry_asked=False), rows)
        cases = made_cases(groups, count)
        while batch := list(islice(cases, 5_000)):
            connection.execute(insert(tables.cases), batch)
            hurt(connection, node, batch)
        connection.execute(text(SUPERSEDE))
        for group in groups[:40]:
            for day in range(DAYS_KEPT):
                at = time.time() - day * DAY_S
                callers = Impact(9_000, list(range(1, CALLERS_A_DAY)), at, at)
                node.store.harm.add_within(connection, group.service, [(group.key, callers)])
        for statement, times in BESIDE.items():
            given = (bindparam(n, v, JSON) for n, v in bodies.items() if f":{n}" in statement)
            connection.execute(text(_TIMES + statement).bindparams(*given), {"times": times})
        rows = [
            {"service": service, "name": name, "total": total // len(SERVICES)}
            for service in SERVICES
            for name, total in standings.items()
        ]
        connection.execute(insert(tables.tallies).values(kind="standing", example=""), rows)
    prove(node, case_id(count // 2))
    ask(node, count)
    with node.store.database.read() as connection:
        if connection.dialect.name == "postgresql":  # as autovacuum does within minutes
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql(
                "VACUUM ANALYZE"
            )


def hurt(connection: Connection, node: Node, cases: list[JsonObject]) -> None:
    recent = [each for each in cases if each["opened_at"] > time.time() - DAYS_KEPT * DAY_S]
    for service in SERVICES:
        own = (each for each in recent if each["service"] == service)
        impacts = (
            (each["group_key"], Impact.of_one(each["id"], each["opened_at"])) for each in own
        )
        node.store.harm.add_within(connection, service, impacts)


def ask(node: Node, count: int) -> None:
    """One case in twenty has a call that a person has answered. The newest case's still waits."""
    key = SigningKey.load(key_file(node.settings, Consent.signer))
    brief = Brief(**{name: f"High {name}: {MENDED}" for name in Brief.model_fields})
    about = {"capability": "cancel", "brief": brief}
    times = {"asked_at": time.time(), "lapses_at": time.time() + YEAR_S}
    action = Action.model_validate(
        about | times | {"id": "1", "role": "repair", "arguments": ORDER, "preview": None}
    )
    about |= {"call": action.id, "arguments": digest_of(ORDER), "shown": action.digest}
    answer = about | {"approved": True, "by": "Benchmark", "at": 0, "expires_at": 0}
    for case in map(case_id, range(0, count - 1, 20)):
        consent = Consent.model_validate(answer | {"case": case})
        node.store.records(case).actions.add(action.id, action)
        node.store.records(case).proofs(Consent).add(action.id, key.attest(consent))
    node.store.records(case_id(count - 1)).actions.add(action.id, action)


def prove(node: Node, case: str) -> None:
    """Give a case a change to a project of 300 files, with logs, a receipt and a review."""
    blobs, records = node.store.blobs, node.store.records(case)
    source = "".join(
        f"def price_{n}(each, count):\n    return each * count\n\n\n" for n in range(60)
    )
    base = {f"shop/part_{n}.py": Entry(source.encode()) for n in range(300)}
    written = {
        "shop/part_7.py": Entry(source.replace("price_30(each", "price_30(unit").encode()),
        "tests/test_part.py": Entry(source[:800].encode()),
    }
    about = {"base": "0" * 40, "tree": tree_id(base | written)}
    snapshot = Snapshot(commit=about["base"], tree=tree_id(base), blob=blobs.put(pack(base)))
    records.snapshots.add("", snapshot)
    records.candidates.add("c1", Candidate(written=blobs.put(pack(written)), deleted=[], **about))
    records.accounts.add("c1", PullRequestText(title="Take it off once", cause=GAVE_UP))
    log = blobs.put(b"tests/test_part.py::test_price PASSED\n" * 2_000)
    records.logs.add(log, Done())

    counts = {"passed": 2_000, "failed": 0, "skipped": 0, "seconds": 9, "log": log}
    runs = [RunSummary.model_validate({"name": name, **counts}) for name in ("red", "green")]
    report = GateReport(verdict="verified", fail_to_pass=["test_price"], runs=runs)
    named = {"case": case, "candidate": "c1", **about}
    receipt = Receipt.model_validate(
        named | {"root": ".", "profile": "", "at": "", "report": report}
    )
    envelope = SigningKey.load(key_file(node.settings, Receipt.signer)).attest(receipt)
    said = {"planner": "model", "verdict": "approve", "summary": MENDED, "receipt": envelope.digest}
    review = Review.model_validate(named | said)
    records.proofs(Receipt).add("c1", envelope)
    records.proofs(Review).add(
        "c1", SigningKey.load(key_file(node.settings, "review")).attest(review)
    )


def pages(count: int) -> dict[str, str]:
    return {
        "the first page": "/overview",
        "the same, for 90 days": "/overview?days=90",
        "the same, of one service": "/overview?days=90&service=billing",
        "the list": "/cases",
        "one service": "/cases?service=billing",
        "a rare outcome of one service": "/cases?service=billing&outcome=recurred",
        "all that still need a person": "/cases?outcome=needs_human&waiting=yes",
        "all that wait, in any state": "/cases?waiting=yes",
        "a search for an order's id": f"/cases?q=order-{case_id(0)}3",
        "a search for a word of every page": "/cases?q=word1+duplicate",
        "a search with many matches": "/cases?q=promotion-once+refund",
        "a search for the oldest id": f"/cases?q={case_id(0)}",
        "a search with no match": "/cases?q=nothing-has-this",
        "the same, filtered": "/cases?q=nothing-has-this&service=billing&outcome=needs_human",
        "a page near the end": f"/cases?before={case_id(count // 100)}",
        "a proved case, its diff not cached": f"/cases/{case_id(count // 2)}",
        "a running case": f"/cases/{case_id(count - 1)}",
        "approvals": "/approvals",
    }


def measure(client: TestClient, path: str) -> list[float]:
    """Milliseconds, after a first request that compiles the templates."""
    times = []
    for _ in range(1 + REPEATS):
        shown_change.cache_clear()
        began = time.perf_counter()
        client.get(path).raise_for_status()
        times.append(1_000 * (time.perf_counter() - began))
    return times[1:]


def installation(home: Path, database: str | None = None) -> Settings:
    settings = load_settings(home=home, database_url=database or f"sqlite:///{home}/fixwright.db")
    ensure_identity(settings, "registry", load_component("registry").capabilities)
    for signer in (Receipt.signer, Review.signer):
        ensure_identity(settings, signer)
    for service in SERVICES:
        (home / f"{service}.yaml").write_text(f"version: 1\nservice: {service}\n")
    install_profiles(settings, home.glob("*.yaml"))
    return settings


def run(home: Path, count: int, database: str | None) -> bool:
    settings = installation(home, database)
    with closing(Node("registry", settings)) as node:
        if not node.store.cases.exists(case_id(0)):
            began = time.process_time()
            seed(node, count)
            print(f"Made {count:,} cases in {time.process_time() - began:.0f} s of CPU.")

    with closing(Node("registry", settings)) as node:  # with no page cache left from seeding
        signed_in = {
            "Authorization": f"Bearer {Authenticator(node).issue('Benchmark', 'approver')}"
        }
        client = TestClient(Host(load_component("registry"), node).app, headers=signed_in)
        print(f"{'ms, of ' + str(REPEATS):<36}{'median':>8}{'worst':>8}")
        medians = []
        for name, path in pages(count).items():
            times = measure(client, path)
            medians.append(statistics.median(times))
            print(f"{name:<36}{medians[-1]:>8.0f}{max(times):>8.0f}")
    return max(medians) < LIMIT_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--home", type=Path)
    parser.add_argument("--database")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = (options.home or Path(folder)).resolve()
        sys.exit(0 if run(home, options.cases, options.database) else 1)


if __name__ == "__main__":
    main()
