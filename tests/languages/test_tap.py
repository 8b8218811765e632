import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.languages.tap import names_tests_in_comments, read_tap
from tests.support.languages import judged
from tests.support.projects import tree_of

NESTED = """\
TAP version 14
# Subtest: adds
    not ok 1 - should be equal
      ---
      found: 9
      ...
    1..1
not ok 1 - adds # time=3ms

ok 2 - waits # SKIP no database
not ok 3 - later # TODO
ok 4 issue \\#12
1..4
"""
TAPE = """\
TAP version 13
# adds
ok 1 should be equal
not ok 2 should be equal
  ---
    actual: 9
    at: Test.<anonymous> (/project/test.js:3:5)
  ...
# keeps zero
ok 3 should be equal

1..3
# tests 3
"""


def statuses(tap):
    return {each.id.partition("::")[2]: each.status for each in tap.results}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_outermost_points_are_the_tests(end):
    tap = read_tap(NESTED.replace("\n", end), "a")

    expected = {"adds": "failed", "waits": "skipped", "later": "skipped", r"issue \#12": "passed"}
    assert (statuses(tap), tap.is_whole) == (expected, True)
    assert "found: 9" in tap.results[0].message


def test_tapes_assertions_belong_to_the_test_in_the_comment():
    tap = read_tap(TAPE, "a", by_comment=names_tests_in_comments(TAPE))

    assert statuses(tap) == {"adds": "failed", "keeps zero": "passed"}
    assert "actual: 9" in tap.results[0].message
    assert not names_tests_in_comments(NESTED)


@pytest.mark.parametrize("text", ["", "ok 1\n", "1..2\nok 1\n", "1..1\nok 1\nBail out!\n"])
def test_output_that_does_not_meet_its_plan_is_not_whole(text):
    assert not read_tap(text, "a").is_whole


@given(st.lists(st.booleans()))
def test_every_point_keeps_its_result(passes):
    lines = (f"{'' if ok else 'not '}ok {n} - case {n}\n" for n, ok in enumerate(passes, 1))
    tap = read_tap(f"1..{len(passes)}\n{''.join(lines)}", "a")

    assert tap.is_whole
    assert [each.status == "passed" for each in tap.results] == passes


def test_any_command_that_prints_tap_can_prove_a_fix(cache):
    case = '[ "$(sh double.sh {0})" = {1} ] && echo "ok - of {0}" || echo "not ok - of {0}"\n'
    base = tree_of(
        {
            "double.sh": "echo $(($1 * $1))",
            "run.sh": 'for each in tests/*; do sh "$each"; done; echo "1..$(ls tests | wc -l)"',
            "tests/zero_test.sh": case.format(0, 0),
        }
    )
    files = {"double.sh": "echo $(($1 * 2))", "tests/three_test.sh": case.format(3, 6)}

    report = judged(base, files, cache, tests={"runner": "tap", "command": "sh run.sh"})

    assert (report.reasons, report.fail_to_pass) == ([], ["tap::of 3"])
