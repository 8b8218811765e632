"""What the first page counts, on both databases."""

import time
from dataclasses import replace

from sqlalchemy import update

from fixwright.domain.case import Ending
from fixwright.domain.flag import Flag
from fixwright.domain.grouping import Batch, Judged
from fixwright.domain.instants import instant
from fixwright.domain.spend import DAY_S
from fixwright.domain.trigger import OutageTrigger, SampleTrigger, ServerErrorTrigger
from fixwright.store import tables
from tests.store.records import GROUP, case, collect, opened, violation
from tests.store.test_case_list import REQUEST, add
from tests.support.triggers import trigger_of

CRASH = ServerErrorTrigger(service="shop", operation="pay", status=500)


def seen(name, caller=None, days_ago=0, **changes):
    judged = violation(name)
    when = {"at": instant(time.time() - days_ago * DAY_S), "caller": caller}
    return replace(judged, observation=judged.observation.model_copy(update=when), **changes)


def crash(store, *seen_ones, fingerprint="f"):
    crashes = [Judged(each.observation, "crashed", None, None, fingerprint) for each in seen_ones]
    store.observations.add("shop", Batch(None, None, crashes=crashes))


def worst(store, days=7, limit=9):
    found = store.harm.worst("shop", days, limit)
    return [(each.trigger.about, each.impact.callers, each.daily) for each in found]


def test_a_pull_request_counts_once_for_each_state_on_the_day_it_got_there(store):
    own = opened(store, "own", "o1")
    store.database.change(update(tables.observations).values(stored_at=time.time() - 600))
    draft = Ending(outcome="draft_pr_opened", reason="", pull_request=REQUEST)
    store.cases.close(own, draft)
    store.database.change(update(tables.milestones).values(at=tables.milestones.c.at - 9 * DAY_S))
    for state in ("merged", "merged", "confirmed_fixed"):
        store.cases.advance(store.cases.get("own"), draft.advanced_to(state, ""))
    add(store, "its-duplicate", "declined", pull_request=REQUEST, linked_case="own")

    statistics, week = store.statistics, time.time() - 7 * DAY_S
    assert statistics.pull_requests(week) == {"shop": {"merged": 1, "confirmed_fixed": 1}}
    assert statistics.pull_requests(0)["shop"]["draft_pr_opened"] == 1
    assert statistics.seconds_to_draft(week) == {}
    assert 600 <= statistics.seconds_to_draft(0)["shop"][0] < 900


def test_a_defect_is_counted_once_however_many_cases_it_takes(store):
    for name, outcome in (("a", "failed"), ("b", "needs_human"), ("c", "merged")):
        add(store, name, outcome, about="retried")
    for name in "de":
        add(store, name, "draft_pr_opened", about="two defects in one group")
    add(store, "running")
    add(store, "old", "merged", at=1)
    add(store, "duplicate", "existing_remediation", linked_case="c")
    add(store, "fine", "no_defect")
    add(store, "elsewhere", "failed", service="bank")
    others = (
        OutageTrigger(service="shop", symptom="x"),
        SampleTrigger(service="shop", operation="x"),
    )
    for number, trigger in enumerate([*others, *map(trigger_of, ("verify", "alert"))]):
        store.cases.open_supplied(case(f"n{number}").model_copy(update={"trigger": trigger}))

    assert store.statistics.defects(100) == {"shop": 4, "bank": 1}


def test_a_caller_who_is_hurt_on_several_days_is_one_caller(store):
    collect(store, *(seen(f"v{day}{who}", who, day) for day in (0, 2, 8) for who in "ab"))
    collect(
        store,
        seen("sample", trigger=SampleTrigger(service="shop", operation="x")),
    )
    crash(store, *(seen(f"c{who}", who, 1) for who in "abc"))
    assert worst(store) == [("order", 2, [0, 0, 0, 0, 2, 0, 2])]  # the crash has no group yet

    crash(store, seen("other-line", "d", 1), fingerprint="g")
    store.crashes.regroup("shop", {"f": CRASH, "g": CRASH})
    crash(store, seen("later", "a"), seen("from-the-future", "a", -5))

    assert worst(store, limit=1) == [("pay", 4, [0, 0, 0, 0, 0, 4, 2])]
    assert store.harm.worst("bank", 7, 9) == []


def test_where_callers_are_unknown_requests_rank_and_a_flag_counts_once(store):
    crash(store, seen("c", "a"))
    store.crashes.regroup("shop", {"f": CRASH})
    healthy = [seen(f"o{n}", standing="healthy", trigger=None) for n in range(2)]
    healthy[0].observation.request["q"] = "PostgreSQL cannot look into JSON that spells a \0"
    collect(store, *healthy)
    about = {"operation": "list", "rule": "schema", "field": "result", "must": "be a list"}
    flags = [Flag(observation=f"o{n}", **about) for n in range(2)]
    for _ in range(2):
        store.flags.save("shop", flags, 1, 0)

    assert worst(store, days=1) == [("list", 0, [2]), ("pay", 1, [1])]


def test_harm_is_pruned_after_the_longest_period(store):
    collect(store, seen("kept", days_ago=89), seen("old", days_ago=90))
    store.harm.prune("shop")

    (group,) = store.harm.worst("", 365, 9)
    assert (group.trigger, group.impact.requests) == (GROUP, 1)
