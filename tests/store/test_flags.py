import pytest

from fixwright.domain.flag import Flag
from fixwright.domain.grouping import judge_observations
from fixwright.domain.profile import Profile
from fixwright.ingest import judge_unseen
from fixwright.store.retention.observations import SurplusObservations
from tests.support.notes import ONE, exchange

PROFILE = Profile(
    version=1, service="notes", rules=[{"name": "ok", "holds": "result.status < 300"}]
)


@pytest.fixture(autouse=True)
def _traffic(store):
    seen = [exchange(n, n, "GET /notes/1", status=404 if n == 3 else 200) for n in range(10)]
    store.observations.add("notes", judge_observations(PROFILE, seen, [], 0))


def flag(name, rule="gone", after=()):
    about = {"operation": ONE, "field": "result.status", "must": "must be gone"}
    return Flag(observation=name, rule=rule, after=after, **about)


def tallies(store, kind):
    found = store.observations.tallies("notes")
    return {each.name: each.example or each.total for each in found if each.kind == kind}


def test_flagging_twice_changes_nothing_and_a_broken_rule_keeps_its_group(store):
    flags = [flag("o-2", "same"), flag("o-2"), flag("o-3")]
    store.flags.save("notes", flags, 10, 10)
    store.flags.save("notes", flags, 10, 0)

    titles = sorted(each.trigger.title for each in store.cases.backlogs("notes"))
    assert titles == ["GET /notes/:id breaks ok", f"{ONE} breaks gone"]
    assert store.flags.of("notes", ["o-2", "o-3"]) == [flag("o-2"), flag("o-2", "same")]
    assert tallies(store, "checks") == {"covered": 10, "flagged": 1}


def test_reading_resumes_with_an_overlap(store):
    eighth = store.flags.after("notes", 0, 8)[-1].seq
    start = store.flags.start_for("notes", eighth, overlap=2)

    assert [each.observation.id for each in store.flags.after("notes", start, 3)] == [
        "o-6",
        "o-7",
        "o-8",
    ]


def test_pruning_keeps_the_request_that_shows_a_flag_and_erasing_takes_the_flag(store):
    store.flags.save("notes", [flag("o-5", after=["o-1"])], 10, 10)
    SurplusObservations(store.database, "notes").cap(loose=1, grouped=5, expired_before=0)
    kept = [each.id for each in store.observations.newest("notes", 10)]
    store.erasure.erase("notes", ["o-5"])

    assert kept == ["o-1", "o-3", "o-5", "o-9"]
    assert store.flags.of("notes", ["o-5"]) == []


def test_a_remark_is_made_once_and_goes_with_its_version(store):
    for remarks in ({"a": "A is old."}, {"a": "A is old.", "b": "B is old."}, {}):
        store.flags.remark("notes", "v1", remarks)
    said = tallies(store, "openapi")
    store.flags.remark("notes", "v2", {})

    assert [*said.values()] == ["A is old.", "B is old."]
    assert (store.notices.backlogs()["notes"][0], tallies(store, "openapi")) == (1, {})


def test_a_shape_is_new_only_once_and_its_group_says_so(store):
    profile = Profile(version=1, service="notes", evidence={"sample": 0.001})
    for number, line in enumerate(["GET /a", "GET /a", "GET /b"]):
        seen = [exchange(f"s{number}", number, line)]
        store.observations.add("notes", judge_unseen(store, profile, seen, []))

    novel = [each.trigger.title for each in store.cases.backlogs("notes") if each.is_novel]
    assert (sorted(novel), store.observations.waiting("notes")) == (
        ["GET /a, sampled", "GET /b, sampled"],
        3,
    )
