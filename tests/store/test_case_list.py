"""The viewer's queries, on both databases."""

import time

import pytest
from sqlalchemy import insert, select, update

from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.evidence import Shown, ShownObservation
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Ending, PullRequest
from fixwright.domain.errors import Problem
from fixwright.domain.profile import Budget
from fixwright.domain.spend import DAY_S, Cost
from fixwright.domain.trigger import ViolationTrigger
from fixwright.store import tables
from fixwright.store.case_list import CaseList, Filter
from fixwright.store.store import Store
from tests.store.records import (
    GAVE_UP,
    case,
    collect,
    insert_older_case,
    older_schema,
    opened,
    violation,
    work,
)
from tests.support.triggers import trigger_of

PLACE = {"url": "", "repository": "", "base": "", "branch": "", "body": "Only in the body."}
REQUEST = PullRequest(number=1, title="Round the Total", **PLACE)


def add(store, name, outcome=None, *, about=None, service="shop", at=None, **ending):
    group = ViolationTrigger(service=service, operation=about or f"op-{name}", rules=["total"])
    made = case(name).model_copy(update={"trigger": group, "opened_at": at or time.time()})
    store.cases.open_supplied(made, ("coordinator", work(name)))
    if outcome:
        store.cases.close(made, Ending(**{"outcome": outcome, "reason": "", **ending}))
    return store.cases.get(name)


def found(store, **wanted):
    return [each.id for each in CaseList(store.database).older(Filter(**wanted), None, 50)]


def waiting(store, limit=50):
    first, counts = CaseList(store.database).waiting("", limit)
    return [each.id for each in first], counts


def test_paging_both_ways_misses_none_of_those_opened_together(store):
    made = [add(store, name, at=5) for name in "abcde"]
    cases = CaseList(store.database)

    assert cases.older(Filter(), None, 2) == [made[4], made[3]]
    assert cases.older(Filter(), made[3], 2) == [made[2], made[1]]
    assert cases.newer(Filter(), made[1], 2) == [made[2], made[3]]


def test_filters_and_search_narrow_together(store):
    add(store, "a1", "draft_pr_opened", pull_request=REQUEST, reason="100% of ÉCLAIRS")
    add(store, "b2", "failed", service="bank", reason="The provider\0 failed. " + "€" * 9_000)
    add(store, "c3", about="refund")

    assert CaseList(store.database).services == ["bank", "shop"]
    assert found(store, service="shop") == ["c3", "a1"]
    assert found(store, state="running") == found(store, search="REFUND") == ["c3"]
    assert found(store, search="total round") == found(store, search="éclairs") == ["a1"]
    assert found(store, search="%") == found(store, search="a1") == ["a1"]
    assert found(store, search="provider", service="bank", state="failed") == ["b2"]
    assert found(store, search="total", state="running") == ["c3"]
    assert (
        found(store, search="_") == found(store, search="body") == found(store, search="\0") == []
    )


def test_the_most_pressing_wait_first_and_all_are_counted(store):
    for outcome in ("awaiting_approval", "failed", "draft_pr_opened", "merged", "no_defect"):
        add(store, outcome, outcome)
    add(store, "parked")
    add(store, "running")
    while (job := store.queue.claim("coordinator", 60)).work.id != "parked":
        pass
    store.queue.park(job, Problem(code="unavailable", message="Down."), 60)

    first, counts = waiting(store, 3)

    assert first == ["awaiting_approval", "failed", "parked"]
    assert counts == dict.fromkeys([*first, "draft_pr_opened"], 1)


def test_a_later_case_supersedes_an_ending_but_not_an_open_draft(store):
    add(store, "gave-up", "needs_human", about="order", at=1)
    draft = add(store, "draft", "draft_pr_opened", about="order", at=2)
    again = add(store, "again", "existing_remediation", about="order", at=3, linked_case="draft")
    assert waiting(store)[0] == ["draft"]
    assert CaseList(store.database).duplicates("draft", 5) == ([again], 1)
    assert CaseList(store.database).later(draft) is None

    store.cases.advance(draft, Ending(outcome="recurred", reason=""))
    assert waiting(store)[0] == ["draft"]
    add(store, "afresh", about="order", at=4)
    assert waiting(store)[0] == []


def test_a_dismissal_is_the_first_persons_and_lasts_until_the_state_changes(store):
    draft, dismissals = add(store, "draft", "draft_pr_opened"), store.dismissals

    assert [dismissals.add("draft", "draft_pr_opened", by) for by in ("Ann", "Bo")] == [True, False]
    assert (dismissals.get("draft", "draft_pr_opened").by, waiting(store)) == ("Ann", ([], {}))

    store.cases.advance(draft, Ending(outcome="recurred", reason=""))
    assert CaseList(store.database).waits("draft", "recurred")


def test_spend_is_by_day_and_says_what_had_no_price(store):
    own = opened(store, "a", "o1")
    for name, usd in (("old", 0.25), ("new", 0.5), ("unpriced", None)):
        call = {"execution": "e", "name": name, "model": "m", "prompt": {}}
        store.model_calls.reserve(own, Budget(), Cost(usd=usd), **call)
    calls = tables.model_calls
    store.database.change(update(calls).where(calls.c.name == "old").values(at=calls.c.at - DAY_S))
    collect(store, violation("o2"), cursor="later")

    days = [(day.usd, day.unpriced_calls) for day in store.model_calls.daily("shop", 3)]

    assert days == [(0, 0), (0.25, 0), (0.5, 1)]
    assert store.observations.waiting("shop") == 1


@pytest.mark.parametrize("origin", ["feed", "issue"])
def test_cases_from_the_last_release_are_found_as_new_ones_are(address, origin):
    ending = Ending(outcome="declined", reason="Shut\0.", pull_request=REQUEST, linked_case="z")
    complaint = BugReport(report="Totals are Wrong")
    old = case("old").model_copy(update={"trigger": trigger_of(origin)})
    with older_schema(address, "0004") as connection:
        insert_older_case(connection, old, ending=ending.plain(), outcome="declined")
        if origin == "issue":
            record = {"kind": "complaint", "name": "", "body": complaint.plain(), "at": 0}
            connection.execute(insert(tables.files).values(case_id="old", **record))

    store = Store.open(address)
    described = select(tables.cases.c.words, tables.cases.c.linked_case)
    migrated = store.database.row(described)
    store.cases.advance(store.cases.get("old"), ending)

    assert migrated == store.database.row(described)
    assert found(store, search="round shut") == found(store, search="#1") == ["old"]
    assert found(store, search="wrong") == ["old"] * (origin == "issue")
    store.database.close()


def test_a_search_finds_what_a_row_or_a_page_shows(store):
    request = REQUEST.model_copy(update={"branch": "fixwright/first"})
    add(store, "first", "draft_pr_opened", service="retail", pull_request=request)
    add(store, "second", "existing_remediation", pull_request=request, linked_case="first")
    add(store, "third", "merged", pull_request=REQUEST.model_copy(update={"number": 12}))
    about = {"operation": "order", "result": {}, "breaches": [], "at": "", "revision": "r"}
    orders = [
        ShownObservation(id=name, request={"order_id": name.upper()}, suspect=is_wrong, **about)
        for name, is_wrong in (("order-51", True), ("order-52", False))
    ]
    store.records("third").shown.set_once(Shown(observations=orders))
    store.records("third").accounts.add("c1", PullRequestText(title="T", cause="In `a/fees.py`."))

    for words, cases in {
        "RETAIL": ["first"],
        "duplicate": ["second"],
        "draft opened": ["first"],
        "#1": ["second", "first"],
        "fixwright/first": ["second", "first"],
        "order-51 merged": ["third"],
        "a/fees.py": ["third"],
        "fees": ["third"],
        "order-52": [],
        "order-5": [],
        "retail duplicate": [],
    }.items():
        assert found(store, search=words) == cases, words


def test_a_fault_that_returns_is_linked_to_its_confirmed_fix_and_no_other_case_is(store):
    cases, fix = CaseList(store.database), Ending(outcome="merged", reason="", pull_request=REQUEST)
    add(store, "fixed", **fix.plain(), about="order")
    add(store, "another-defect", "failed", about="order")
    store.cases.advance(store.cases.get("fixed"), fix.advanced_to("confirmed_fixed", ""))
    old_replica = add(store, "old-replica", "already_fixed", about="order")
    fixed = store.cases.get("fixed")
    assert (cases.later(fixed), cases.fixed_before(old_replica)) == (None, None)

    back, retried = (
        add(store, "back", "failed", about="order"),
        add(store, "retried", about="order"),
    )

    assert (cases.later(fixed), cases.fixed_before(back)) == (back, fixed)
    assert cases.fixed_before(retried) is None


def test_a_retry_names_the_case_that_got_its_observations(store):
    store.cases.close(older := opened(store, "older", "o1"), GAVE_UP)
    collect(store, violation("o2", revision="r2"), cursor="2")
    store.cases.close(opened(store, "newer"), GAVE_UP)

    assert [store.cases.retry(older, by) for by in ("Ann", "Bo")] == [True, False]
    assert store.links.pending(older.trigger.key) == "older"
    running = opened(store, "took-over")
    store.cases.retry(store.cases.get("newer"), "Bo")
    store.cases.join(*store.cases.backlogs("shop"))

    assert store.links.retried_into(running.id) == ["older", "newer"]
    assert store.links.get("older", "retry").by == "Ann"
