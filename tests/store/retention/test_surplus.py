import time
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select, text

from fixwright.capabilities.evidence import Sample
from fixwright.domain.case import Ending
from fixwright.domain.grouping import Batch
from fixwright.domain.trigger import SampleTrigger
from fixwright.store.retention import cases as case_retention
from fixwright.store.retention import observations as observation_retention
from fixwright.store.retention.observations import SurplusObservations
from fixwright.store.store import Store
from fixwright.store.tables import observations
from tests.store.records import (
    GAVE_UP,
    case,
    collect,
    members,
    older_schema,
    opened,
    together,
    violation,
    work,
)


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(case_retention, "AT_ONCE", 2)
    monkeypatch.setattr(case_retention, "PAUSE_S", 0)


def healthy(name, related=None):
    return replace(violation(name, related=related), standing="healthy", trigger=None)


def cap(store, most=2, expired_before=0, **flags):
    thin = SurplusObservations(store.database, "shop", **flags)
    return thin.cap(loose=most, grouped=most, expired_before=expired_before)


def kept(store, service="shop"):
    return "".join(each.id for each in store.observations.newest(service, 100))


def ended(store, ids, ending=GAVE_UP):
    """As when its job has finished too."""
    store.cases.close(opened(store, "case", *ids), ending)
    store.queue.finish(store.queue.claim("coordinator", 30), {})
    return store.cases.get("case")


def joined(store, *judged):
    collect(store, *judged)
    store.cases.join(*store.cases.backlogs("shop"))


def test_the_newest_of_each_standing_stay_and_the_totals_stand(store):
    collect(store, replace(healthy("U"), standing="uncovered"), *map(healthy, "abcdefg"))
    store.observations.add("depot", Batch(None, 0, [*map(healthy, "abc")]))

    assert (cap(store, dry_run=True), kept(store)) == (5, "Uabcdefg")
    assert (cap(store), kept(store), kept(store, "depot")) == (5, "Ufg", "abc")
    assert [each.total for each in store.observations.tallies("shop")] == [7, 1]


def test_an_ended_case_keeps_its_count_and_knows_its_revisions(store):
    opened(store, "case", "a", "b")
    joined(store, *(violation(name, "r2") for name in "cde"))
    joined(store, *(violation(name, "r3") for name in "fgh"))
    store.cases.close(store.cases.get("case"), GAVE_UP)
    store.queue.finish(store.queue.claim("coordinator", 30), {})

    assert (cap(store, dry_run=True), cap(store), cap(store)) == (3, 3, 0)

    assert (kept(store), store.observations.count("case")) == ("acfgh", 8)
    collect(store, violation("i", "r1"), violation("j", "r2"))
    assert [each.new_revision for each in store.cases.backlogs("shop")] == [False]


def test_a_retry_takes_the_whole_count_to_the_new_case(store):
    old = ended(store, "abcdef")
    cap(store)

    store.cases.retry(old, "Ann")
    store.cases.open(*store.cases.backlogs("shop"), case("again"), "coordinator", work("again"))

    assert (store.observations.count("case"), store.observations.count("again")) == (0, 6)


@pytest.mark.slow
def test_replicas_that_prune_at_once_count_each_observation_once(store):
    ended(store, map(str, range(40)))

    assert sum(together(3, lambda _: cap(store))) == 37
    assert store.observations.count("case") == 40


def test_violations_that_wait_for_a_case_stay_and_only_the_newest_samples_do(store):
    sampled = SampleTrigger(service="shop", operation="refund")
    collect(store, *map(violation, "abcd"))
    collect(store, *(replace(healthy(name), trigger=sampled) for name in "efgh"))

    assert (cap(store), kept(store)) == (2, "abcdgh")


@pytest.mark.parametrize("outlives_keep_days", [False, True])
def test_a_parked_case_levels_off_and_would_choose_from_the_same_pool(
    store, monkeypatch, outlives_keep_days
):
    monkeypatch.setattr(observation_retention, "POOL", 4)
    opened(store, "case", *"abc")
    store.erasure.erase("shop", {"a"})
    for flood in ("defg", "hijk"):
        joined(store, *map(violation, flood))
        pool = store.observations.of_case("case", 4)
        cap(store, expired_before=outlives_keep_days * (time.time() + 1))
        assert store.observations.of_case("case", 4) == pool

    assert (kept(store), store.observations.count("case")) == ("bcjk", 11)


def test_a_flooded_case_keeps_its_sample_and_still_hands_on_what_came_after(store, monkeypatch):
    monkeypatch.setattr(observation_retention, "POOL", 2)
    collect(store, violation("a"), violation("b", related="cart"), violation("c"))
    at_work = opened(store, "case")
    joined(store, violation("S", related="cart"), violation("T"))
    store.records("case").sample.set_once(Sample(suspects=["S"], healthy=[], through="T"))
    joined(store, *map(violation, "defg"))

    assert (cap(store, dry_run=True), cap(store), kept(store)) == (3, 3, "abSTfg")

    store.cases.close(at_work, GAVE_UP, keep_through="T")
    assert (members(store, "case"), store.observations.waiting("shop")) == ([*"abST"], 2)


@pytest.mark.parametrize("is_opened", [False, True])
def test_those_that_a_retry_takes_after_they_were_chosen_stay(store, monkeypatch, is_opened):
    old = ended(store, "abcdef")

    def retried_first(items):
        if items:
            store.cases.retry(old, "Ann")
            if is_opened:
                opened(store, "again")
        return case_retention.batches(items)

    monkeypatch.setattr(observation_retention, "batches", retried_first)

    assert (cap(store), kept(store)) == (0, "abcdef")


@pytest.mark.parametrize("outcome", ["awaiting_approval", "draft_pr_opened", "merged"])
def test_a_case_that_goes_on_keeps_all_that_it_had_and_only_counts_later_ones(store, outcome):
    ended(store, "abc", Ending(outcome=outcome, reason="It goes on."))
    joined(store, *map(violation, "defgh"))

    assert (cap(store), kept(store), store.observations.count("case")) == (3, "abcgh", 8)


def test_what_a_replay_needs_outlasts_a_flood(store, monkeypatch):
    monkeypatch.setattr(observation_retention, "EARLIER", 2)
    collect(store, *(healthy(name, "cart") for name in "abc"), healthy("d", "other"))
    collect(store, healthy("e", "other"), healthy("f", "nobody's"), violation("V", related="cart"))
    assert (cap(store, 3), kept(store)) == (1, "abdefV")

    at_work = opened(store, "case")
    store.records("case").sample.set_once(Sample(suspects=["V"], healthy=["e"], through="V"))
    collect(store, *map(healthy, "ghij"))
    cap(store)
    assert kept(store) == "abdeVij"

    store.cases.close(at_work, GAVE_UP)
    store.queue.finish(store.queue.claim("coordinator", 30), {})
    cap(store)
    assert kept(store) == "Vij"


def test_blank_rows_go_but_the_count_and_the_newest_ids_stay(store, monkeypatch):
    monkeypatch.setattr(observation_retention, "IDS_KEPT", 2)
    collect(store, healthy("x"))
    store.erasure.erase("shop", {"x"})
    ended(store, "abcdef")
    assert SurplusObservations(store.database, "shop").drop_blanks(time.time() - 60) == 0

    store.erasure.expire("shop", time.time() + 1)
    SurplusObservations(store.database, "shop").drop_blanks(time.time() + 1)

    assert {row.id for row in store.database.rows(select(observations.c.id))} == {*"aef"}
    assert (store.observations.count("case"), members(store, "case")) == (6, [])


def test_an_upgrade_prunes_nothing_that_was_stored_before_it_for_its_number(address, monkeypatch):
    monkeypatch.setattr(observation_retention, "IDS_KEPT", 1)
    insert = text(
        "INSERT INTO observations (service, id, revision, standing, body, stored_at, gone) "
        "VALUES ('shop', :id, 'r1', 'healthy', :body, 1, :gone)"
    )
    with older_schema(address, "0008") as connection:
        for name in "xabc":
            body = healthy(name).observation.model_dump_json()
            connection.execute(insert, {"id": name, "body": body, "gone": name == "x"})

    store = Store.open(address)
    with closing(store.database):
        collect(store, *map(healthy, "defg"))
        assert (cap(store), kept(store)) == (2, "abcfg")
        assert SurplusObservations(store.database, "shop").drop_blanks(time.time() - 60) == 0
        assert SurplusObservations(store.database, "shop").drop_blanks(time.time()) == 1
