"""The benchmarks of a running installation still run, and their own checks pass."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.postgres import postgres_server

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"

pytestmark = pytest.mark.slow(sampled=False)


def value_of(module, expression):
    code = f"import json; from {module} import *; print(json.dumps({expression}))"
    return json.loads(subprocess.check_output([sys.executable, "-c", code], cwd=BENCHMARKS))


def test_violations_of_one_defect_make_one_case_and_one_model_call():
    _, violations, _, _, cases, calls, *_ = value_of("collector", "row(None, 3000, True)")

    assert (violations, cases, calls) == ("3,000", 1, 1)


def test_two_coordinators_do_each_case_once():
    with postgres_server() as server:
        row = value_of("workers", f"row({server.new_database()!r}, 12, 2)")

    assert row[:2] == ["12", 2]


def test_the_harness_is_measured_with_each_planner():
    command = [sys.executable, BENCHMARKS / "harness.py", "--steps", "1"]

    rows = subprocess.check_output(command, text=True).splitlines()[2:]

    assert [row.split()[1] for row in rows] == ["offline"] * 2 + ["model"] * 4


def test_copies_of_one_crash_make_one_case_and_no_further_model_call():
    ((count, _, cases, further, *_),) = value_of("crashes", "list(copies(None, [2000]))")

    assert (count, cases, further) == ("2,000", 1, 0)


def test_the_worst_five_crashes_get_drafts():
    assert value_of("crashes", "first_day(None, 12)") == [12, 5, "12, 11, 10, 9, 8", 7]
