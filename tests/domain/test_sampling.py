import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.sampling import AHEAD, SESSION, Candidate, sample
from tests.support.notes import exchange

STANDINGS = st.sampled_from(["healthy", "violating", "uncovered", "errored"])
KNOWN = 1


def familiar(*standings):
    return [Candidate(each, KNOWN) for each in standings]


@given(st.lists(st.lists(STANDINGS, max_size=20), max_size=10), st.floats(0.001, 1))
def test_the_share_holds_however_the_feed_is_cut_into_pages(pages, share):
    credit, picked = 0.0, []
    for page in pages:
        chosen, credit = sample(familiar(*page), share, credit, [KNOWN])
        picked += [page[index] for index in chosen]

    rest = sum(standing != "violating" for page in pages for standing in page)
    assert abs(len(picked) - share * rest) <= 1
    assert "violating" not in picked


def test_what_is_new_goes_first_and_then_what_no_rule_covers():
    page = familiar("healthy", "healthy", "healthy", "uncovered")

    assert sample(page, 0.25, 0, [KNOWN]) == ({3: None}, 0)
    assert sample([*page, *[Candidate("healthy", 2)] * 4], 0.125, 0, [KNOWN]) == ({4: 2}, 0)


def test_endless_new_shapes_get_only_so_far_ahead_of_the_share():
    chosen, _ = sample([Candidate("healthy", n, SESSION) for n in range(1_000)], 0.001, 0, [])

    assert len(chosen) == AHEAD + 1


@pytest.mark.parametrize(
    ("line", "answer", "more", "is_new"),
    [
        ("GET /notes/8", {"tags": ["b", "c"], "size": 2.5}, {}, False),
        ("GET /notes/7", {"tags": ["a"], "size": 1}, {"revision": "r2"}, True),
        ("GET /books/7", {"tags": ["a"], "size": 1}, {}, True),
        ("GET /notes/7", {"tags": ["a"], "size": None}, {}, True),
        ("GET /notes/7", {"tags": ["a"], "size": 1}, {"status": 203}, True),
    ],
)
def test_a_revision_an_operation_or_a_shape_is_new_and_a_value_is_not(line, answer, more, is_new):
    first = exchange(1, 0, "GET /notes/7", None, {"tags": ["a"], "size": 1})
    second = exchange(2, 1, line, None, answer, **more)

    assert (Candidate.of(first, "healthy") != Candidate.of(second, "healthy")) == is_new
