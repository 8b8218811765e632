"""Months of cases on a virtual clock."""

import fcntl
import os
import time
from collections import Counter
from dataclasses import replace

import pytest
from sqlalchemy import func, select, text

from fixwright.admin.retention import Pruning
from fixwright.capabilities.contract import Done
from fixwright.capabilities.source import Snapshot
from fixwright.capabilities.workspace import Candidate
from fixwright.disk.files import held
from fixwright.domain.case import Ending, PullRequest, SpanBatch
from fixwright.domain.errors import Problem, Refusal
from fixwright.domain.follow_up import FollowUp
from fixwright.domain.incident import Alert
from fixwright.domain.profile import Budget
from fixwright.domain.record import digest
from fixwright.domain.spend import DAY_S, Cost, Reply
from fixwright.domain.trigger import ViolationTrigger
from fixwright.mesh.trust import TrustStore
from fixwright.settings import load_settings
from fixwright.store import tables
from fixwright.store.journal import Attempt, Execution, Opening
from fixwright.store.migrations import upgrade
from fixwright.store.pull_requests import Publication
from fixwright.store.retention import cases as case_retention
from fixwright.store.retention import observations as observation_retention
from fixwright.store.retention.cases import MARK
from tests.store.records import GAVE_UP, case, collect, together, violation, work
from tests.support.triggers import trigger_of

LONG = "source " * 500
BROKE = Problem(code="broke", message="It broke.")


class Months:
    def __init__(self, store, home, monkeypatch):
        self.store, self.home, self._ahead = store, home, 0
        real = time.time
        monkeypatch.setattr(time, "time", lambda: real() + self._ahead)
        monkeypatch.setattr(case_retention, "PAUSE_S", 0)

    def wait(self, days):
        self._ahead += days * DAY_S

    def prune(self, dry_run=False, **changed):
        settings = load_settings(home=self.home).model_copy(update=changed)
        pruning = Pruning(settings, self.store, dry_run=dry_run)
        pruning.observations(TrustStore(settings.config), "shop")
        pruning.history()
        return dict(+pruning.counts)

    def case(self, name, ending=GAVE_UP, *, origin="feed", changes=False, seen=0):
        """One with something in every table, all of its jobs done."""
        store, group = self.store, ViolationTrigger(service="shop", operation=name, rules=["total"])
        made = case(name).model_copy(update={"trigger": trigger_of(origin, name)})
        job = work(name).model_copy(update={"case": name})
        if seen:
            collect(store, *(replace(violation(f"{name}-{n}"), trigger=group) for n in range(seen)))
            store.cases.open(*store.cases.backlogs("shop"), made, "lane", job)
        else:
            store.cases.open_supplied(made, ("lane", job))
        store.queue.put("lane", job.model_copy(update={"id": f"step of {name}"}))
        while claimed := store.queue.claim("lane", 30):
            store.queue.finish(claimed, {})

        records, base = store.records(name), store.blobs.put(f"base of {name}".encode())
        records.snapshots.add("", Snapshot(commit="c", tree="t", blob=base))
        records.logs.add(store.blobs.put(f"log of {name}".encode()), Done())
        records.spans.add("1", SpanBatch(component="lane", spans=[{"name": LONG}]))
        if changes:
            written = store.blobs.put(f"change of {name}".encode())
            records.candidates.add("c1", Candidate(base="c", tree="u", written=written, deleted=[]))
        self._execute(made)
        store.assessments.record(name, made, "coordinator", "needs_human", [], DAY_S)
        if ending:
            store.cases.close(made, ending)
        store.notices.drop("shop")  # as the coordinator does, where there is no webhook
        return store.cases.get(name)

    def _execute(self, made):
        store, name, now = self.store, made.id, time.time()
        opening = Opening(guidance=LONG, skills={}, brief=LONG, recalled=[])
        about = {"role": "repair", "ordinal": 0, "planner": "model", "status": "running"}
        store.journal.begin(
            Execution(id=name, case_id=name, opening=opening, started_at=now, **about)
        )
        step = {
            "phase": 1,
            "step": "read",
            "capability": "read",
            "started_at": now,
            "ended_at": now,
        }
        for outcome in ({"problem": BROKE}, {"result": {"text": LONG, "lines": 9}}):
            store.journal.add_attempt(Attempt(execution=name, arguments={}, **step, **outcome))
        cost = Cost(input_tokens=10, output_tokens=5, usd=0.01)
        asked = {"execution": name, "name": "plan", "model": "m", "prompt": {"messages": [LONG]}}
        call = store.model_calls.reserve(made, Budget(), cost, **asked)
        store.model_calls.settle(call, cost, Reply(text="The plan."))
        store.journal.note(name, "repair", "error", "It broke.")

    def rows(self):
        counted = {
            n: select(func.count()).select_from(t) for n, t in tables.metadata.tables.items()
        }
        return Counter({name: self.store.database.row(query)[0] for name, query in counted.items()})

    def text(self):
        everything = map(select, tables.metadata.tables.values())
        return repr([self.store.database.rows(query) for query in everything])


@pytest.fixture
def months(store, tmp_path, monkeypatch):
    return Months(store, tmp_path / "home", monkeypatch)


def has_blob(store, data):
    try:
        return store.blobs.get(digest(data)) == data
    except Refusal:
        return False


def test_an_old_case_loses_its_detail_and_says_so_and_keeps_its_failures_and_spend(months, store):
    months.case("old")
    months.case("mended", changes=True)
    spent = store.model_calls.usage("old")
    months.wait(29)
    assert months.prune() == {}

    months.wait(2)
    before = months.text()
    assert (months.prune(dry_run=True), months.text()) == ({"trimmed_cases": 2, "blobs": 3}, before)
    assert (months.prune(), months.prune()) == ({"trimmed_cases": 2, "blobs": 3}, {})

    assert LONG not in months.text()
    assert [each.kind for each in store.journal.events(case_id="old")] == ["error", "pruned"]
    assert [(each.problem, each.result) for each in store.journal.attempts("old")] == [
        (BROKE, None),
        (None, {"text": MARK, "lines": 9}),
    ]
    assert (store.model_calls.usage("old"), store.cases.get("old").ending) == (spent, GAVE_UP)
    assert (bool(store.queue.get("old")), store.queue.get("step of old")) == (True, None)
    blobs = b"base of old", b"base of mended", b"change of mended"
    assert [has_blob(store, data) for data in blobs] == [False, True, True]


def test_nothing_goes_of_a_case_that_has_not_come_to_rest(months, store):
    months.case("at work", None)
    for outcome in ("awaiting_approval", "draft_pr_opened", "merged"):
        months.case(outcome, Ending(outcome=outcome, reason="It goes on."))
    months.case("unanswered", origin="issue")
    store.follow_ups.save(months.case("followed").id, FollowUp())
    months.case("busy")
    store.queue.put("lane", work("round").model_copy(update={"case": "busy"}))
    months.wait(400)
    before = months.text()

    assert (months.prune(keep_case_days=1), months.text()) == ({}, before)


@pytest.mark.slow
def test_the_jobs_that_a_killed_command_left_do_not_keep_its_case_from_resting(months, store):
    months.case("killed", origin="verify")
    store.queue.put("its own realm", work("gate").model_copy(update={"case": "killed"}))
    months.wait(31)

    assert (months.prune()["trimmed_cases"], store.queue.get("gate")) == (1, None)


def upgrade_now(store):
    """As if schema 0010, which brought pruning, had only just been applied to what is stored."""
    with store.database.write() as connection:
        for statement in (
            "ALTER TABLE observations DROP COLUMN uncapped",
            "UPDATE blobs SET used_at = NULL",
            "UPDATE alembic_version SET version_num = '0014'",
            "CREATE TABLE retention (began_at FLOAT, last_observation BIGINT)",
            f"INSERT INTO retention VALUES ({time.time()}, 0)",
        ):
            connection.execute(text(statement))
        upgrade(connection, "0015")


def test_age_counts_from_the_last_event_and_from_the_upgrade(months, store):
    months.case("merged late")
    months.case("quiet")
    store.blobs.put(b"named by nothing")
    months.wait(100)
    upgrade_now(store)

    months.wait(29)
    assert months.prune(keep_case_days=30) == {}
    store.journal.note("merged late", "coordinator", "outcome", "confirmed_fixed")
    months.wait(2)
    assert months.prune() == {"trimmed_cases": 1, "blobs": 3}
    kinds = [each.kind for each in store.journal.events(case_id="quiet")]
    assert kinds == ["error", "upgraded", "pruned"]


def test_rows_of_no_case_count_their_age_from_the_upgrade(months, store):
    store.records("never admitted").bug_report.set_once(Done())
    store.journal.note("never admitted", "coordinator", "error", "It broke.")
    store.queue.put("lane", work("preflight"))
    store.queue.finish(store.queue.claim("lane", 30), {})
    times = {"starts_at": "2026-01-01T00:00:00Z", "ends_at": "2026-01-02T00:00:00Z"}
    store.alerts.deliver("shop", Alert(fingerprint="resolved", labels={}, annotations={}, **times))
    months.wait(100)
    upgrade_now(store)

    months.wait(29)
    assert months.prune() == {}
    months.wait(2)
    assert months.prune() == {"stray_rows": 4}


def test_a_blob_that_is_put_again_is_spared(months, store):
    store.blobs.put(b"wanted again")
    store.blobs.put(b"forgotten")
    months.wait(31)

    store.blobs.put(b"wanted again")

    assert (months.prune(), has_blob(store, b"wanted again")) == ({"blobs": 1}, True)


def publish(months, name):
    store, made = months.store, months.case(name, Ending(outcome="declined", reason="No."))

    def numbered(number):
        texts = dict.fromkeys(("url", "repository", "base", "branch", "title", "body"), "x")
        about = {"case": name, "group": "g", "candidate": "c1", "commit": "c", "files": []}
        return Publication(pull_request=PullRequest(number=number, **texts), **about)

    number = store.pull_requests.intend(made, len(store.pull_requests.opened("shop")), numbered)
    store.pull_requests.mark_opened(name)
    page = months.home / "pull-requests" / "shop" / f"{number.pull_request.number}.md"
    page.parent.mkdir(parents=True, exist_ok=True)
    page.touch()
    return page


@pytest.mark.slow
def test_whole_cases_go_only_when_asked_and_never_one_that_prevents_a_repeat(months, store):
    months.case("plain", changes=True, seen=3)
    pages = [publish(months, name) for name in ("first", "last")]
    store.follow_ups.save(months.case("issue", origin="issue").id, FollowUp(), over=True)
    store.assessments.record("long", months.case("assessed"), "me", "no_defect", [], 999 * DAY_S)
    months.wait(100)
    assert "deleted_cases" not in months.prune()
    store.assessments.record("new", months.case("joined", seen=1), "me", "no_defect", [], 1)
    months.wait(3)

    foreseen = months.prune(dry_run=True, keep_case_days=2)
    assert foreseen == months.prune(keep_case_days=2) == {"deleted_cases": 2, "blobs": 2}

    assert [each.id for each in store.cases.listed()] == ["last", "issue", "assessed", "joined"]
    assert [page.exists() for page in pages] == [False, True]
    assert months.prune() == {"stray_rows": 1}  # the group of "plain"
    store.database.change(tables.notices.delete())  # they go in their own time
    assert "'plain'" not in months.text()


@pytest.mark.slow
def test_rows_of_no_case_go_unless_they_still_wait(months, store):
    store.records("never admitted").bug_report.set_once(Done())
    store.queue.put("lane", work("preflight"))
    store.queue.finish(store.queue.claim("lane", 30), {})
    store.queue.put("lane", work("queued"))
    for name, end in (("resolved", "2026-01-02T00:00:00Z"), ("firing", None)):
        times = {"starts_at": "2026-01-01T00:00:00Z", "ends_at": end}
        store.alerts.deliver("shop", Alert(fingerprint=name, labels={}, annotations={}, **times))
    months.wait(31)
    store.records("about to be admitted").bug_report.set_once(Done())

    assert months.prune(dry_run=True) == months.prune() == {"stray_rows": 3}
    assert [months.rows()[name] for name in ("files", "jobs", "alerts")] == [1, 1, 1]
    assert (len(store.alerts.waiting("shop")), store.queue.get("queued").state) == (1, "queued")


@pytest.mark.slow
def test_replicas_that_prune_at_once_trim_each_case_once(months, store):
    for name in "abc":
        months.case(name)
    months.wait(31)

    counts = together(3, lambda _: Counter(months.prune()))

    assert sum(counts, Counter()) == {"trimmed_cases": 3, "blobs": 6}


@pytest.mark.slow
def test_a_demos_home_goes_once_it_is_old_unless_it_is_running(months):
    homes = [months.home / "demos" / name for name in ("old", "running", "recent")]
    for home in homes:
        home.mkdir(parents=True)
        (home / "up.lock").touch()
    months.wait(31)
    os.utime(homes[2] / "up.lock", (time.time(),) * 2)

    with held(homes[1] / "up.lock", fcntl.LOCK_EX):
        assert months.prune(dry_run=True) == months.prune() == {"demos": 1}
    assert [home.exists() for home in homes] == [False, True, True]


@pytest.mark.slow
def test_every_table_levels_off_over_three_months_and_the_counts_stay_right(
    months, store, monkeypatch
):
    monkeypatch.setattr(observation_retention, "IDS_KEPT", 50)
    limits = {"keep_observations": 200, "keep_violations": 20, "keep_case_days": 45}
    sizes, days = {}, range(5, 91, 5)
    for day in days:
        traffic = (violation(f"{day}.{number}") for number in range(day * 10))  # ever busier
        collect(store, *(replace(each, standing="healthy", trigger=None) for each in traffic))
        months.case(f"day-{day}", changes=day % 2, seen=30 + day)
        months.wait(5.001)
        months.prune(**limits)
        sizes[day] = months.rows(), len(months.text()) if day in (60, 90) else 0

    assert sizes[90][0] == sizes[60][0]
    assert sizes[90][1] < sizes[60][1] * 1.02
    assert {each.id: store.observations.count(each.id) for each in store.cases.listed()} == {
        f"day-{day}": 30 + day for day in days if day > 50
    }
    totals = {each.name: each.total for each in store.observations.tallies("shop")}
    assert totals == {"healthy": 10 * sum(days), "violating": 30 * len(days) + sum(days)}
