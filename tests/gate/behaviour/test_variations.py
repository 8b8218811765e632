import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.gate.behaviour.likeness import traits
from fixwright.gate.behaviour.variations import in_turn, is_alike, near, variations

positions = st.integers(0, 5).map(lambda length: list(range(length)))
values = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.just(10**400)
    | st.floats(allow_nan=False)
    | st.text()
)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (40, [39, 41, 0, -40, 400, 99, 100, 101]),
        ("ab-12", ["", "AB-12", "ab-13", "ab12", " ab-12 ", "ab-12kB"]),
        ([0, 1], [[], [1, 0], [0, 1, 1]]),
        (True, [False]),
    ],
)
def test_boundaries_neighbours_empty_and_larger_values_are_tried(value, expected):
    found = near(value, peers=[], stated=[100, "kB"])

    assert [each for each in expected if each not in found] == []


def test_a_path_is_never_varied():
    assert "/tmp/a" not in near("x", ["/tmp/a"], [])
    assert near("/tmp/pytest-0/data", peers=["/"], stated=[".."]) == []


@given(values | positions, st.lists(values | positions, max_size=3), st.lists(values, max_size=3))
def test_each_variation_is_new_and_names_only_items_that_exist(value, peers, stated):
    found = near(value, peers, stated)

    assert len({repr(value), *map(repr, found)}) == len(found) + 1
    for each in found:
        assert not isinstance(each, list) or set(each) <= set(value)
        assert traits(each)


def test_every_argument_gets_a_turn_before_any_gets_two():
    chosen = variations([("a", 5), ("b", "x"), ("c", True)], [("a", 77)], [], most=4)

    assert chosen == [(0, 6), (1, ""), (2, False), (0, 77)]


@given(st.lists(st.lists(st.none() | st.integers())))
def test_taking_turns_loses_nothing(streams):
    assert sorted(in_turn(streams), key=repr) == sorted(sum(streams, []), key=repr)  # noqa: RUF017


def test_a_value_of_another_type_is_not_held_against_a_fix():
    assert (is_alike(1.5, 2), is_alike(2, 1.5), is_alike("a", None)) == (True, False, False)
