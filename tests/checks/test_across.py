import math

import pytest

from fixwright.checks import across
from fixwright.checks.across import HOLD_S, CrossChecker
from fixwright.checks.exchange import pattern_of
from fixwright.domain.profile import CrossCheck
from tests.support.notes import ALL, CHECKS, ONE, Notes, exchange


def flags_of(arrivals, checks=CHECKS):
    checker, flags = CrossChecker(checks), []
    for at, seen in arrivals:
        checker.add(seen, at)
        flags += checker.flags(at - HOLD_S)
    return [*flags, *checker.flags(math.inf)]


def scripted(script, items=10, checks=CHECKS):
    """The flags when `script(n)` is played for each item, with times from that item's start."""
    steps = [(100 * n + at, *step) for n in range(1, items + 1) for at, *step in script(n)]
    seen = [
        exchange(number, *step[:-1], **step[-1])
        if "caller" in str(step[-1])
        else exchange(number, *step)
        for number, step in enumerate(steps)
    ]
    return flags_of([(0, each) for each in seen], checks)


def note(n, text="the first long text", **more):
    return {"id": n, "text": text, **more}


@pytest.mark.parametrize(
    ("defect", "check", "operations"),
    [
        ("lost", "read_back", {ONE, ALL}),
        ("cut", "read_back", {ONE, ALL}),
        ("listed", "gone", {ALL}),
        ("counted twice", "unchanged", {"PUT /notes/{id}/star"}),
        ("anybody's", "same", {ONE, ALL}),
    ],
)
def test_a_defect_is_flagged_by_its_check_alone(defect, check, operations):
    flags = flags_of(Notes(defect=defect, late_s=1).arrivals(1_500))

    assert {each.rule for each in flags} == {check}
    assert {each.operation for each in flags} <= operations


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {"late_s": 20},
        {"cache_s": 3},
        {"cache_s": 30},
        {"share": 0.7},
        {"share": 0.2},
        {"job": 0.02},
        {"job": 0.5},
        {"cache_s": 15, "share": 0.5, "job": 0.05, "late_s": 5},
    ],
    ids=str,
)
def test_a_correct_service_raises_no_alarm(conditions, seed):
    assert flags_of(Notes(seed, **conditions).arrivals(1_500)) == []


@pytest.mark.parametrize("defect", ["lost", "listed"])
def test_what_no_other_writer_explains_is_found_in_half_of_the_traffic(defect):
    assert flags_of(Notes(defect=defect, share=0.5, job=0.02).arrivals(2_500))


def lost_edit(n):
    yield 0, f"GET /notes/{n}", None, {"note": note(n)}
    yield 1, f"PUT /notes/{n}", {"text": "the second long text"}, None, 204
    yield 10, f"GET /notes/{n}", None, {"note": note(n)}


def test_a_flag_names_the_write_and_holds_no_value():
    flag, *_ = scripted(lost_edit, 3)

    assert flag.plain() == {
        "observation": "o-2",
        "operation": ONE,
        "rule": "read_back",
        "field": "result.body.note.text",
        "must": "must be what PUT /notes/{id} wrote",
        "after": ["o-1"],
        "expected_at": "request.body.text",
    }


def test_two_items_are_too_few():
    assert scripted(lost_edit, 2) == []


@pytest.mark.parametrize(
    "explanation",
    [
        lambda n: (5, f"PUT /notes/{n}", {"done": True}, None, 500, {"caller": "bob"}),
        lambda n: (5, "POST /restore", {"note_ids": [n]}, None, 200, {"caller": "bob"}),
        lambda n: (
            0.9,
            f"POST /notes/{n}/undo",
            None,
            None,
            200,
            {"caller": "bob", "duration_ms": 500},
        ),
        lambda n: (30, f"GET /notes/{n}", None, {"note": note(n, "the second long text")}),
        lambda n: (12, "GET /notes", None, {"notes": [note(n, "the second long text")]}),
    ],
    ids=[
        "a failed write",
        "a bulk write",
        "an overlapping write",
        "a cache that catches up",
        "a fresh list",
    ],
)
def test_what_arrives_later_may_explain_a_failure(explanation):
    assert scripted(lambda n: [*lost_edit(n), explanation(n)]) == []


def test_a_refused_write_explains_nothing():
    refused = 5, "PUT /notes/%d", {"done": True}, None, 403, {"caller": "bob"}
    assert scripted(lambda n: [*lost_edit(n), (5, refused[1] % n, *refused[2:])])


def test_a_value_that_is_tidied_to_what_it_was_is_not_lost():
    def script(n):
        tidy = {"note": note(n, "&lt;b&gt; is escaped")}
        yield 0, f"PUT /notes/{n}", {"text": "<b> is escaped"}, tidy
        yield 1, f"PUT /notes/{n}", {"text": "<b> is escaped"}, tidy
        yield 10, f"GET /notes/{n}", None, tidy
        yield 11, f"PUT /notes/{n}", {"text": " &LT;B&GT; is escaped"}, tidy
        yield 20, f"GET /notes/{n}", None, tidy

    assert scripted(script) == []


def test_a_queued_write_promises_nothing():
    assert scripted(lambda n: [(*s[:4], 202) if len(s) > 4 else s for s in lost_edit(n)]) == []


@pytest.mark.parametrize(("reader", "is_flagged"), [("ann", True), ("bob", False)])
def test_a_new_item_must_be_found_by_its_writer(reader, is_flagged):
    def script(n):
        yield 0, "POST /notes", {"text": "a"}, {"note": note(n, "a")}, 201
        yield 10, f"GET /notes/{n}", None, None, 404, {"caller": reader}

    assert bool(scripted(script)) == is_flagged


@pytest.mark.parametrize(
    ("listed", "more", "is_flagged"),
    [
        ("the first long text", {}, True),
        ("another item with that id", {}, False),
        ("the first long text", {"revision": "r2"}, False),
    ],
)
def test_a_deleted_item_is_known_by_its_content(listed, more, is_flagged):
    def script(n):
        yield 0, "GET /notes", None, {"notes": [note(n)]}
        yield 1, f"DELETE /notes/{n}", None, None, 204
        yield 10, "GET /notes", None, {"notes": [note(n, listed)]}, 200, {"caller": "bob", **more}

    assert bool(scripted(script)) == is_flagged


@pytest.mark.parametrize("mark", [{"deleted_at": "2026-01-01"}, {"status": "cancelled"}])
def test_an_item_that_says_it_was_deleted_is_gone(mark):
    def script(n):
        yield 0, "GET /notes", None, {"notes": [note(n, status="open")]}
        yield 1, f"DELETE /notes/{n}", None, None, 204
        yield 10, "GET /notes", None, {"notes": [note(n, status="open") | mark]}

    assert scripted(script) == []


@pytest.mark.parametrize("write", [("DELETE", None), ("PUT", {"text": "ann's own long text"})])
def test_each_tenant_may_have_an_item_with_the_same_id(write):
    def script(n):
        theirs = f"GET /notes/{n}", None, {"note": note(n)}, 200, {"caller": "bob"}
        yield 0, *theirs
        yield 1, f"{write[0]} /notes/{n}", write[1], None, 204
        yield 10, *theirs

    assert scripted(script, 7) == []


def test_a_field_that_is_hidden_from_others_is_no_sign_of_a_cache():
    def script(n):
        yield from lost_edit(n)
        yield 20, f"PUT /notes/{n + 50}", {"text": "mine"}, None, 204
        yield 21, f"GET /notes/{n + 50}", None, {"note": note(n + 50, None)}, 200, {"caller": "bob"}
        yield 90, f"GET /notes/{n + 50}", None, {"note": note(n + 50, "mine")}

    assert len(scripted(script)) == 10


@pytest.mark.parametrize(
    ("per_caller", "writer", "is_flagged"),
    [(True, "bob", True), (True, "ann", False), (False, "bob", False)],
)
def test_what_is_per_caller_is_not_explained_by_another_s_write(per_caller, writer, is_flagged):
    def script(n):
        yield 0, f"GET /notes/{n}", None, {"note": note(n, starred=False)}
        yield 1, f"PUT /notes/{n}/star", None, None, 204, {"caller": writer}
        yield 2, "GET /notes", None, {"notes": [note(n, starred=True)]}

    same = CHECKS[-1].model_copy(update={"per_caller": per_caller})
    assert bool(scripted(script, checks=[same])) == is_flagged


@pytest.mark.parametrize(("follower", "is_flagged"), [("bob", True), ("ann", False)])
def test_only_one_s_own_write_brings_back_what_one_has_left(follower, is_flagged):
    about = {"after": "DELETE /follows/{id}", "shown": {"GET /feed": "result.body.*.by"}}
    check = CrossCheck(name="left", expect="gone", id="id", per_caller=True, **about)

    def script(n):
        yield 0, f"DELETE /follows/{n}", None, None, 204
        yield 1, f"POST /follows/{n}", None, None, 204, {"caller": follower}
        yield from [(2, f"POST /follows/{n}", None, None, 204, {"caller": "cy"})] * 9
        yield 10, "GET /feed", None, [{"by": {"id": n}}]

    assert bool(scripted(script, checks=[check])) == is_flagged


def test_a_write_from_the_future_stops_nothing(monkeypatch):
    monkeypatch.setattr(across.writes, "SUBJECTS", 6)

    assert scripted(lambda n: [*[(9**9, "POST /a/999")] * (n == 1), *lost_edit(n)])


def test_an_item_that_moves_to_a_later_page_is_no_sign_of_a_cache():
    def script(n):
        yield 0, "GET /notes", None, {"notes": [note(n + 50), note(n)]}
        yield 1, f"DELETE /notes/{n}", None, None, 204
        yield 10, "GET /notes", None, {"notes": [note(n + 50), note(n)]}
        yield 20, "GET /notes", None, {"notes": [note(n + 80), note(n + 50)]}

    assert len(scripted(script)) == 10


@pytest.mark.parametrize(("book", "is_flagged"), [(1000, True), (2000, False)])
def test_an_id_holds_only_under_its_own_parent(book, is_flagged):
    check = CrossCheck(
        name="pages",
        expect="gone",
        id="id",
        after=["DELETE /books/<int:book>/pages/<int:page>"],
        shown={"GET /books/:book/pages": "result.body.*"},
    )

    def script(n):
        yield 0, "GET /books/1000/pages", None, [note(n)]
        yield 1, f"DELETE /books/1000/pages/{n}", None, None, 204
        yield 10, f"GET /books/{book}/pages", None, [note(n)]

    assert bool(scripted(script, checks=[check])) == is_flagged


@pytest.mark.parametrize(("reader", "is_flagged"), [("ann", True), ("bob", False)])
def test_with_no_id_each_caller_has_an_item_of_their_own(reader, is_flagged):
    shown = {"GET /me": "result.body"}
    check = CrossCheck(name="me", expect="read_back", after="PUT /me", shown=shown, fields="bio")

    def script(n):
        yield 0, "PUT /me", {"bio": f"new {n}"}, None, 204, {"caller": f"ann{n}"}
        yield 10, "GET /me", None, {"bio": "old"}, 200, {"caller": f"{reader}{n}"}

    assert bool(scripted(script, checks=[check])) == is_flagged


@pytest.mark.parametrize(("step", "is_flagged"), [(1, True), (0, False)])
def test_a_repeated_idempotency_key_makes_no_second_item(step, is_flagged):
    about = {"after": "POST /pay", "shown": {"POST /pay": "result.body"}, "fields": "id"}
    check = CrossCheck(name="pay", expect="unchanged", id="id", **about)
    arrivals = []
    for n in range(20):
        seen = exchange(n, n, "POST /pay", {"cents": 5}, {"id": 100 + (n if step else n // 2)}, 201)
        seen.request["headers"] = {"idempotency-key": f"k{n // 2}"}
        arrivals.append((0, seen))

    assert bool(flags_of(arrivals, [check])) == is_flagged


def test_memory_stays_within_its_limits(monkeypatch):
    monkeypatch.setattr(across, "REMEMBERED", 50)
    monkeypatch.setattr(across.writes, "SUBJECTS", 10)
    checker = CrossChecker(CHECKS)
    for at, seen in Notes(callers=500).arrivals(1_500):
        checker.add(seen, at)

    watch = checker.watches[0]
    kept = watch._sightings._all, watch._written._all, watch._writes._by_subject
    assert [*map(len, kept)] == [50, 50, 10]
    assert list(checker.flags(math.inf)) == []


@pytest.mark.parametrize(
    "operation",
    [
        "GET /a/{id}/b",
        "GET /a/:id/b/",
        "GET /a/<int:pk>/b",
        "GET /a/17/b?page=2",
        r"GET /^a/(?P<pk>[^/.]+)/b/$",
        r"GET /a/:id(\d+)/b",
    ],
)
def test_every_framework_s_spelling_is_one_route(operation):
    assert pattern_of(operation) == "GET /a/{}/b"


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"expect": "gone", "after": "DELETE /a/{id}"}, "needs `id`"),
        ({"expect": "read_back", "fields": "a"}, "needs `after`"),
        ({"expect": "read_back", "after": "PUT /a"}, "needs `fields`"),
        ({"expect": "same", "fields": "a"}, "needs two operations"),
        ({"expect": "read_back", "after": "GET /a", "fields": "a"}, "has a GET in `after`"),
        ({"expect": "read_back", "after": "/a", "fields": "a"}, "a method and a route"),
        (
            {"expect": "read_back", "after": "PUT /a", "fields": "result.body.a"},
            "field of the item",
        ),
    ],
)
def test_a_check_that_could_never_fail_is_refused(given, fault):
    with pytest.raises(ValueError, match=fault):
        CrossCheck(name="c", shown={"GET /a": "result.body"}, **given)
