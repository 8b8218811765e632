import pytest

from fixwright.gate.behaviour.cautions import cautions_in
from fixwright.gate.behaviour.sides import Recorded, Varied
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
        ("return max(len(first_of(rows)), 1)", True),
        ("while rows and steps < n:\n        steps += 1", True),
        ("while steps < n:\n        steps += 1", False),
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


def codes_for(body, *calls):
    old, new = (tree_of({"a.py": f"def f(a, b):\n    {each}\n"}) for each in ("pass", body))
    return [each.code for each in cautions_in(Change(old, new, ["a.py"]), calls)]


@pytest.mark.parametrize(
    ("caught", "codes"), [("Exception", ["swallowed_exception"]), ("OverflowError", [])]
)
def test_a_handler_that_ignores_everything_is_named_though_the_old_code_did_not_raise(
    caught, codes
):
    body = f"try:\n        return a.text()\n    except {caught}:\n        pass"
    old, new = Answer(result="'Invalid'"), Answer(result="None", lines={"a.py": [2, 3, 4, 5]})

    assert codes_for(body, Recorded(old, new, is_failing=True)) == codes


@pytest.mark.parametrize(("after", "codes"), [("q|q c!|d", ["special_case"]), ("q!|q c!|d", [])])
def test_a_table_of_two_values_from_one_call_is_a_special_case(after, codes):
    values = [("a", "a|b"), ("b", "c|d")]
    varied = Varied(Answer(result="q|q c|d"), Answer(result=after), 0, "a", "a|b", "q|q")
    old, new = Answer(result="a|b c|d"), Answer(result="a!|b c!|d", values=values)

    call = Recorded(old, new, is_failing=True, varied=[varied])

    assert codes_for("return a in ('a|b', 'c|d')", call) == codes


@pytest.mark.parametrize(
    ("failing", "tried", "codes"),
    [
        ([2, 5, 12], [3, 10, 40], []),
        ([2, 5, 12], [0, -3, -4], ["wide_change"]),
        ([999_950, 999_990], [3, 40, 500], ["wide_change"]),
    ],
)
def test_numbers_that_fail_with_only_a_direction_in_common_stand_for_others(failing, tried, codes):
    def answers(n):
        about = {"call": f"f(a={n})", "values": [("a", n)], "is_outer": True}
        return Answer(result=str(100 * n), **about), Answer(result="100", **about)

    varied = [Varied(*answers(n), number, "a", 1, n) for number, n in enumerate(tried)]
    calls = [Recorded(*answers(n), is_failing=True) for n in failing]

    assert codes_for("return 100", *calls, Recorded(*answers(1), False, varied)) == codes
