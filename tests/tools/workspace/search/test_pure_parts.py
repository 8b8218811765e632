"""Properties of the parts that run nothing."""

import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.edits import apply_edits
from fixwright.domain.fields import same
from fixwright.domain.rules import Breach
from fixwright.domain.tree import Entry
from fixwright_tools.workspace.search.families import candidates
from fixwright_tools.workspace.search.literals import literal
from fixwright_tools.workspace.search.module import modules_of
from fixwright_tools.workspace.search.ranking import Spectrum, rank
from fixwright_tools.workspace.search.regression import assertions
from fixwright_tools.workspace.search.splices import edits_between, spliced
from tests.tools.workspace.search.services import tree_of

KEYS = st.sampled_from("abc")
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=120),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner),
)
LINES = st.lists(st.sampled_from(["a", "b", "", "a = b"]), min_size=1, max_size=8)
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b", "7"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["{} - {}", "({}) * {}", "min({}, {})", "{} // ({})", "({} or {})"]),
        inner,
        inner,
    ),
    max_leaves=4,
)


@given(JSON)
def test_a_literal_reads_back_as_its_value(value):
    assert same(ast.literal_eval(literal(value)), value)


@given(LINES, LINES, st.sampled_from(["\n", "\r\n"]))
def test_edits_rebuild_the_file_exactly(old, new, end):
    base, head = ({"a.py": Entry(end.join(["#", *lines]).encode())} for lines in (old, new))

    assert apply_edits(base, edits_between(base, head)) == head


@given(EXPRESSIONS, st.data())
def test_polishing_changes_no_meaning(expression, data):
    tree = tree_of({"a.py": f"def f(a, b):\n    return {expression}\n"})
    every = list(candidates(rank(modules_of(tree, tree).values(), [])))
    candidate = data.draw(st.sampled_from(every))

    tried, polished = spliced(tree, candidate.splices), candidate.polished(tree)

    assert ast.dump(ast.parse(polished["a.py"].data)) == ast.dump(ast.parse(tried["a.py"].data))


@given(JSON, JSON)
def test_assertions_pass_after_and_fail_before_by_asserting(old, new):
    before, after = {"x": old}, {"x": new}
    code = "\n".join(assertions([Breach(rule="r", field="result.x")], before, after, set()))

    exec(code, {"result": after})
    if old != new:
        with pytest.raises(AssertionError):
            exec(code, {"result": before})


def test_what_only_failing_runs_reach_comes_first_with_the_constant_that_it_reads():
    source = "FEE = 3\ndef f(n):\n    if n:\n        return FEE\n    return 0\n"
    tree = tree_of({"a.py": source})
    failing, passing = frozenset({1, 2, 3, 4}), frozenset({1, 2, 3, 5})
    spectra = [Spectrum(True, {"a.py": failing}), Spectrum(False, {"a.py": passing})]

    sites = rank(modules_of(tree, tree).values(), spectra)

    assert [site.statement.lineno for site in sites] == [4, 1, 3]


def test_what_a_failing_run_came_to_last_is_ranked_above_its_equals():
    tree = tree_of({"a.py": "def f(n):\n    n += 1\n    n *= 2\n    return n\n"})
    failing = Spectrum(True, {"a.py": frozenset({2, 3, 4})}, latest={"a.py": frozenset({4})})

    sites = rank(modules_of(tree, tree).values(), [failing])

    assert [site.statement.lineno for site in sites] == [4, 2, 3]
