import pytest

from fixwright.domain.case import Ending, PullRequest
from fixwright.domain.errors import BadInput
from fixwright.store.pull_requests import Overtaken, Publication
from tests.store.records import GAVE_UP, case, collect, members, opened, together, violation, work


def waiting(store, *judged):
    collect(store, *judged)
    (backlog,) = store.cases.backlogs("shop")
    return backlog


def try_to_open(store, backlog, name):
    return store.cases.open(backlog, case(name), "coordinator", work(name))


def test_racing_coordinators_open_one_case_with_one_job(store):
    backlog = waiting(store, violation("a"), violation("b"))

    won = together(6, lambda n: try_to_open(store, backlog, str(n)))

    (only,) = store.cases.listed()
    assert won == [str(n) == only.id for n in range(6)]
    assert [n for n in "012345" if store.queue.get(n)] == [only.id]
    assert members(store, only.id) == ["a", "b"]


def test_a_group_with_an_active_case_gets_no_second(store):
    opened(store, "first", "a")
    backlog = waiting(store, violation("b"))

    assert not try_to_open(store, backlog, "second")
    store.cases.join(backlog)
    assert members(store, "first") == ["a", "b"]


def test_nothing_joins_a_case_that_ended_since_admission_looked(store):
    first = opened(store, "first", "a")
    backlog = waiting(store, violation("b"))
    store.cases.close(first, GAVE_UP)

    store.cases.join(backlog)

    assert members(store, "first") == ["a"]


def test_a_new_revision_never_slips_into_an_ended_case(store):
    store.cases.close(opened(store, "first", "a"), GAVE_UP)
    backlog = waiting(store, violation("b"))
    collect(store, violation("c", revision="r2"))

    store.cases.join(backlog)

    assert members(store, "first") == ["a", "b"]
    assert waiting(store).new_revision


def test_no_case_opens_on_a_backlog_that_another_has_taken(store):
    store.cases.close(opened(store, "first", "a"), GAVE_UP)
    backlog = waiting(store, violation("b"))
    store.cases.join(backlog)

    assert not try_to_open(store, backlog, "empty")


def test_the_first_ending_stands(store):
    first = opened(store, "first", "a")
    store.cases.close(first, GAVE_UP)
    store.cases.close(first, Ending(outcome="failed", reason="Late."), keep_only=[])

    assert store.cases.get("first").ending == GAVE_UP
    assert members(store, "first") == ["a"]


@pytest.mark.parametrize(
    ("keep", "kept"),
    [({"keep_only": ["b"]}, "b"), ({"keep_through": "b"}, "ab"), ({"keep_through": "?"}, "abc")],
)
def test_what_an_ending_does_not_answer_waits_for_another_case(store, keep, kept):
    store.cases.close(opened(store, "first", *"abc"), GAVE_UP, **keep)

    assert members(store, "first") == list(kept)
    assert bool(store.cases.backlogs("shop")) == (kept != "abc")


def test_a_retry_is_asked_once_and_spent_on_the_active_case(store):
    store.cases.close(opened(store, "first", "a"), GAVE_UP)
    opened(store, "second", "b")
    store.cases.retry(store.cases.get("first"), "Ann")
    assert not store.cases.retry(store.cases.get("first"), "Bo")

    assert waiting(store).retry_asked
    store.cases.join(waiting(store))
    assert members(store, "second") == ["a", "b"]
    assert not waiting(store, violation("c")).retry_asked


def test_a_case_is_found_by_a_literal_prefix(store):
    opened(store, "abc123", "a")

    assert store.cases.find("abc").id == "abc123"
    with pytest.raises(BadInput, match="no case"):
        store.cases.find("%")


def test_a_case_must_know_of_every_pull_request_before_it_intends_one(store):
    def intend(name, known):
        def numbered(number):
            words = dict.fromkeys(["url", "repository", "base", "branch", "title", "body"], name)
            request = PullRequest(number=number, **words)
            fields = {"group": "g", "candidate": "c", "commit": "0", "files": []}
            return Publication(case=name, pull_request=request, **fields)

        return store.pull_requests.intend(case(name), known, numbered).pull_request.number

    opened(store, "first", "a")

    assert together(3, lambda _: intend("first", 0)) == [1, 1, 1]
    with pytest.raises(Overtaken):
        intend("second", 0)
    assert intend("second", 1) == 2
