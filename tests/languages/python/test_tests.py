import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.languages.python import doctests
from fixwright.languages.python.tests import edited_tests

OLD = """\
import pytest
from shop import total

CASES = [(1, 2)]

@pytest.mark.parametrize("n", [1, 2])
def test_total(n):
    got = total(n)
    assert got in [2, 4]
    with pytest.raises(ValueError):
        total(-n)

class TestMore:
    @pytest.mark.xfail
    def test_one(self):
        for n in (1, 2):
            assert total(n)
"""
ASSERTION = "    assert got in [2, 4]\n"


def altered(search, replace):
    assert search in OLD
    return edited_tests("t.py", OLD, OLD.replace(search, replace)).altered


@pytest.mark.parametrize(
    ("search", "replace"),
    [
        ("[1, 2]", "[1, 3, 2]"),
        ("[(1, 2)]", "[(1, 2), (3, 6)]"),
        ("in (1, 2)", "in (1, 2, 3)"),
        ("import total", "import tax, total"),
        ("total(n)\n    assert", "total(\n        n,  # why\n    )\n    assert"),
        (ASSERTION, ASSERTION + "    got = total(3)\n    assert got == 6\n"),
        ("    @pytest.mark.xfail\n", ""),
        ("class TestMore", "LIMIT = 3\ndef test_new():\n    pytest.skip()\nclass TestMore"),
    ],
)
def test_adding_or_reformatting_is_free(search, replace):
    assert altered(search, replace) == []


@pytest.mark.parametrize(
    ("search", "replace", "said"),
    [
        ("[1, 2]", "[1]", "test_total: its decorators or cases"),
        ("[2, 4]", "[2, 4, 5]", "`assert got in [2, 4]` was removed or changed"),
        ("ValueError", "Exception", "`with pytest.raises(ValueError)"),
        ("[(1, 2)]", "[(1, 3)]", "`CASES = [(1, 2)]`"),
        ("test_one", "check_one", "TestMore::test_one was removed"),
        (ASSERTION, "    return\n" + ASSERTION, "the new `return`"),
        (ASSERTION, "    got = 2\n" + ASSERTION, "the new `got = 2`"),
        (ASSERTION, "    pytest.skip()\n" + ASSERTION, "the new `pytest.skip()`"),
        (ASSERTION, "    if False:\n    " + ASSERTION, "was removed or changed"),
        ("def test_total", "@pytest.mark.skip\ndef test_total", "its decorators"),
        ("CASES", "pytestmark = pytest.mark.skip\nCASES", "the new `pytestmark"),
        ("CASES", "total = abs\nCASES", "the new `total = abs`"),
        ("from shop", "from fake", "total no longer means shop.total"),
        ("class TestMore", "def test_total(n): pass\nclass TestMore", "t.py::test_total"),
        ("CASES =", "CASES = =", "lines were removed or changed"),
    ],
)
def test_removing_or_weakening_is_named(search, replace, said):
    (phrase,) = altered(search, replace)

    assert said in phrase


@given(st.lists(st.integers(0, 9), unique=True), st.data())
def test_assertions_may_be_added_anywhere_and_removed_nowhere(numbers, data):
    def file(values):
        return "def test_it():\n    pass\n" + "".join(f"    assert f({n})\n" for n in values)

    fewer = [n for n in numbers if data.draw(st.booleans())]
    grown = edited_tests("t.py", file(fewer), file(numbers))

    assert grown.altered == []
    assert grown.touched == (["t.py::test_it"] if fewer != numbers else [])
    assert bool(edited_tests("t.py", file(numbers), file(fewer)).altered) == (fewer != numbers)


@pytest.mark.parametrize(
    "code",
    [
        "def f(é): return 1\n",
        "def f(é):\n    'Old.'  # note\n    return 1\n",
        "def f(é):\n    @staticmethod\n    def g(): pass\n    return 1\n",
    ],
)
def test_doctests_move_to_another_version_of_the_code(code):
    examples = 'def f(é):\n    """>>> f(0)\n2"""\n    return 2\n'
    names = {}

    exec(doctests.with_examples("m.py", code, examples), names)

    assert (names["f"](0), names["f"].__doc__) == (1, ">>> f(0)\n2")


def test_a_doctest_may_be_added_and_not_altered():
    old = '"""\n>>> 1\n1\n"""\n'

    assert doctests.edited_tests("m.py", old, old + "x = 1\n") is None
    assert doctests.edited_tests("m.py", old, old.replace("\n1\n", "\n1\n>>> 2\n2\n")).altered == []
    assert doctests.edited_tests("m.py", old, old.replace("\n1\n", "\n2\n")).altered == [
        "m.py: a doctest of the module was removed or changed"
    ]


def test_matching_the_lines_of_a_run_is_an_assertion():
    test = "def test_it(pytester): pytester.runpytest().stdout.fnmatch_lines(['1 passed'])"

    assert edited_tests("t.py", "", test).without_assertions == []
