"""Each event gets one notice and one count, however it is repeated or raced."""

import time
from contextlib import closing, suppress

import pytest
from sqlalchemy import delete

from fixwright import faults
from fixwright.domain.actions import Action
from fixwright.domain.case import Ending
from fixwright.domain.errors import Problem, Refusal
from fixwright.domain.follow_up import Deferred
from fixwright.domain.gate import GateReport
from fixwright.domain.profile import Budget
from fixwright.domain.proofs import Receipt
from fixwright.domain.spend import DAY_S, Cost, Reply
from fixwright.mesh.signing import SigningKey
from fixwright.store import tables
from fixwright.store.cases import ending_row
from fixwright.store.store import Store
from tests.store.records import GAVE_UP, case, insert_older_case, older_schema, together
from tests.support.briefs import BRIEF
from tests.support.triggers import trigger_of


def supplied(store, name="a", **fields):
    store.cases.open_supplied(case(name).model_copy(update=fields))
    return store.cases.get(name)


def announced(store):
    found = []
    while waiting := store.notices.first("shop"):
        found.append((waiting.notice.kind, waiting.notice.case))
        store.notices.mark_sent(waiting)
    return found


def counted(store, name):
    return {label: total for (_, n, label), total in store.totals.all().items() if n == name}


def reserve(store, own, **limits):
    call = {"execution": "run", "name": "plan", "model": "m", "prompt": {}}
    wanted = Cost(input_tokens=80, output_tokens=20, usd=0.25)
    with suppress(Refusal):
        return store.model_calls.reserve(own, Budget(**limits), wanted, **call)


def test_only_the_endings_that_need_someone_are_announced(store):
    loud = ["draft_pr_opened", "needs_human", "failed", "over_budget", "mitigated"]
    for outcome in [*loud, "existing_remediation", "no_defect", "awaiting_approval", "denied"]:
        store.cases.close(supplied(store, outcome), Ending(outcome=outcome, reason="So."))
    store.cases.close(supplied(store, "by-hand", trigger=trigger_of("fix")), GAVE_UP)

    assert announced(store) == [(outcome, outcome) for outcome in loud]


def test_racing_and_repeated_endings_are_announced_and_counted_once(store):
    own = supplied(store)
    together(4, lambda _: store.cases.close(own, Ending(outcome="draft_pr_opened", reason="")))
    for outcome in "draft_pr_opened", "merged", "recurred":  # a revision repeats the first
        was, later = store.cases.get("a"), Ending(outcome=outcome, reason="")
        together(3, lambda _, was=was, later=later: store.cases.advance(was, later))

    assert announced(store) == [("draft_pr_opened", "a"), ("recurred", "a")]
    assert counted(store, "outcome") == {"draft_pr_opened": 1, "merged": 1, "recurred": 1}


def test_an_ending_that_is_not_stored_is_not_announced(store):
    def fail(point):
        raise OSError(point)

    own = supplied(store)
    faults.watch(fail)
    try:
        with pytest.raises(OSError, match=":before"):
            store.cases.close(own, GAVE_UP)
    finally:
        faults.watch(None)

    assert (announced(store), counted(store, "outcome")) == ([], {})


def test_each_approval_of_a_case_is_announced(store):
    records = store.records(supplied(store).id)
    asked = {"role": "incident", "capability": "undo", "arguments": {}, "preview": None}
    for name in "c1", "c1", "c2":
        records.deferrals.add(f"{name} held", Deferred(candidate=name, why="held"))
        records.deferrals.add(f"{name} base_moved", Deferred(candidate=name, why="base_moved"))
        records.actions.add(name, Action(id=name, brief=BRIEF, asked_at=0, lapses_at=1, **asked))

    assert announced(store) == [("held_push", "a"), ("held_call", "a")] * 2


def test_the_daily_budget_is_announced_once_a_day(store, monkeypatch):
    own = [supplied(store, name) for name in "abcd"]
    together(4, lambda n: reserve(store, own[n], usd_per_day=0.1))
    assert [kind for kind, _ in announced(store)] == ["daily_budget"]
    reserve(store, own[0], usd_per_day=0.1)
    assert announced(store) == []

    tomorrow = time.time() + DAY_S
    monkeypatch.setattr(time, "time", lambda: tomorrow)
    reserve(store, own[1], usd_per_day=0.1)
    assert announced(store) == [("daily_budget", "b")]


def test_a_cases_budget_is_announced_by_its_ending_or_by_a_revision_that_meets_it(store):
    reserve(store, own := supplied(store), usd_per_case=0.1)
    assert announced(store) == []

    store.cases.close(own, Ending(outcome="draft_pr_opened", reason=""))
    for _ in range(2):
        reserve(store, store.cases.get("a"), usd_per_case=0.1)
    assert announced(store) == [("draft_pr_opened", "a"), ("over_budget", "a")]


def test_spend_and_verdicts_are_counted_and_outlast_their_rows(store):
    own = supplied(store)
    cost = Cost(input_tokens=7, output_tokens=3, usd=0.5)
    for call in [reserve(store, own)] * 2:  # as when the first commit's answer is lost
        store.model_calls.settle(call, cost, Reply(text="Yes."))
    store.model_calls.settle(reserve(store, own), None, None, Problem(code="lost", message=""))
    about = dict.fromkeys(("case", "base", "tree", "candidate", "root", "profile", "at"), "a")
    for name, verdict in ("c1", "rejected"), ("c1", "rejected"), ("c2", "verified"):
        receipt = Receipt(report=GateReport(verdict=verdict), **about)
        store.records("a").proofs(Receipt).add(name, SigningKey().attest(receipt))
    for table in tables.model_calls, tables.files, tables.cases:
        store.database.change(delete(table))

    assert counted(store, "usd") == {"": 0.75}
    assert counted(store, "tokens") == {"input": 87, "output": 23}
    assert counted(store, "model_call") == {"answered": 1, "failed": 1}
    assert counted(store, "verdict") == {"rejected": 1, "verified": 1}


def test_one_of_several_senders_gets_a_notice(store):
    store.cases.close(supplied(store), GAVE_UP)
    waiting = store.notices.first("shop")

    assert sum(together(4, lambda _: store.notices.claim(waiting, 30))) == 1


def test_an_upgrade_announces_no_history(address):
    with older_schema(address, "0008") as connection:
        ended = ending_row(case("old"), GAVE_UP)
        insert_older_case(connection, case("old"), **ended, closed_at=time.time())

    store = Store.open(address)
    with closing(store.database):
        assert (store.cases.exists("old"), store.notices.backlogs()) == (True, {})
