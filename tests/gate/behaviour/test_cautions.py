import pytest

from fixwright.gate.behaviour.cautions import cautions_in
from fixwright.gate.behaviour.sides import Recorded
from fixwright.languages.calls import Answer
from fixwright.languages.protocol import Change
from tests.support.projects import tree_of


@pytest.mark.parametrize(
    ("line", "is_a_cap"),
    [
        ("return min(n, 999)", True),
        ("if n > 9:\n        n = 9", True),
        ("return rows[:MAX_ROWS]", True),
        ("for _ in range(len(rows)): pass", True),
        ("return max(rows, default=None)", False),
        ("return max(rows, key=len)", False),
        ("return min(n, cost_of(rows))", False),
        ("return 0 if n >= 10 else n", False),
    ],
)
def test_a_clamp_or_a_fixed_bound_is_a_cap_and_a_search_or_a_threshold_is_not(line, is_a_cap):
    old, new = (tree_of({"a.py": f"def f(n, rows):\n    {each}\n"}) for each in ("pass", line))
    before, after = (Answer(key="k", call="f(n=1000)", result=each) for each in ("1000", "999"))

    found = cautions_in(Change(old, new, ["a.py"]), [Recorded(before, after, is_failing=True)])

    assert [each.code for each in found] == ["capped_value"] * is_a_cap
