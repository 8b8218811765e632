from hypothesis import given, settings
from hypothesis import strategies as st

from fixwright.checks.sessions import CHARACTERS, sample_around
from fixwright.checks.transcript import transcript
from tests.support.notes import Notes, exchange

TRAFFIC = Notes().traffic(300)


def test_a_session_is_its_caller_s_requests_and_the_writes_to_its_item_in_order():
    traffic = [
        exchange("other-item", 0, "PUT /notes/8", {}, caller="bob"),
        exchange("other-write", 1, "PUT /notes/7/star", caller="bob"),
        exchange("other-read", 2, "GET /notes/7", caller="bob"),
        exchange("own", 3, "GET /notes"),
        anchor := exchange("anchor", 4, "GET /notes/7"),
        exchange("later", 5, "DELETE /notes/9"),
        exchange("next-release", 6, "GET /notes", revision="r2"),
        exchange("next-day", 90_000, "GET /notes"),
    ]

    chosen = sample_around([anchor], lambda _: traffic)

    assert [each.id[2:] for each in chosen] == ["other-write", "own", "anchor", "later"]


def test_with_no_caller_it_is_the_item_s_history():
    traffic = [exchange(n, n, f"GET /notes/{7 + n % 2}", caller=None) for n in range(4)]

    assert sample_around([traffic[2]], lambda _: traffic) == [traffic[0], traffic[2]]


@settings(max_examples=15)
@given(st.sampled_from(TRAFFIC))
def test_a_sample_holds_its_pick_and_fits_its_budget(anchor):
    chosen = sample_around([anchor], lambda _: TRAFFIC)

    assert anchor in chosen
    assert len(transcript(chosen)) <= CHARACTERS
    assert chosen == sorted(chosen, key=lambda each: each.at)
    meanwhile = (each for each in TRAFFIC if chosen[0].at <= each.at <= chosen[-1].at)
    own = (each for each in meanwhile if each.caller == anchor.caller)
    assert all(each in chosen for each in own if each.request["method"] != "GET")


def test_a_transcript_keeps_indices_and_shows_what_has_changed():
    def note(n, **more):
        return {
            "id": n,
            "text": "lorem ipsum " * 9,
            "made": "2026-01-01T10:00:00Z",
            "seen": False,
            **more,
        }

    traffic = [
        exchange(1, 0, "GET /notes/4", None, note(4, stars=1)),
        exchange(2, 1.5, "GET /notes", None, [note(n, stars=2) for n in range(2, 9)], caller="bob"),
        exchange(3, 2, "POST /notes", {"text": "a\nb"}, {"error": "Too short"}, 400),
    ]

    assert transcript(traffic, {"o-2": [("result.body.2.stars", "too many")]}).splitlines() == [
        '#1 caller1 +0.0s GET /notes/4 -> 200 {"id":4,"text":"lorem ipsum lorem ipsum …(108)",'
        '"made":"…","seen":false,"stars":1}',
        '#2 caller2 +1.5s GET /notes -> 200 ["…","…",{"id":4,"seen":false,"stars":2,"…":"as #1"},'
        '"…4 more"]',
        "   WRONG: too many",
        '#3 caller1 +2.0s POST /notes {"text":"a\\nb"} -> 400',
    ]


def test_one_huge_answer_fits_too():
    huge = {f"a{n}": {f"b{m}": {"c": m} for m in range(50)} for n in range(50)}

    assert len(transcript([exchange(1, 0, "GET /sums", None, huge)])) < CHARACTERS
