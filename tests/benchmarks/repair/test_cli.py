"""The benchmark as a command, over the real `fixwright fix` and a scripted model."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[3]


@pytest.mark.parametrize("words", [["benchmarks/repair"], ["-m", "benchmarks.repair"]])
def test_it_runs_as_a_folder_or_as_a_module(words):
    said = subprocess.check_output([sys.executable, *words, "--help"], cwd=CHECKOUT, text=True)

    assert "--clones DIR" in said


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--endpoint", "http://127.0.0.1:1"], "--endpoint needs a key"),
        (["--endpoint", "localhost"], "--endpoint: must be an http"),
        (["--replay", "nowhere"], "nowhere has no recording of voucher"),
        (["--replay", "run", "--out", "./run"], "--out would overwrite"),
        (["--clones", "nowhere"], "nowhere is not a folder"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(benchmark, case, flags, said):
    assert said in benchmark(2, [case], "--json", *flags)["error"]["message"]


@pytest.mark.slow
def test_check_tells_a_case_that_can_be_judged_from_one_that_cannot(benchmark, case):
    backwards = case | {"id": "backwards", "base": case["fix"], "fix": case["base"]}

    lines = benchmark(1, [case, backwards], "--check").splitlines()

    assert lines[1].split() == ["voucher", "1", "0", "repaired", "not_repaired"]
    assert lines[2].split() == ["backwards", "0", "0", "unjudgeable", "unjudgeable"]


def test_a_project_in_a_folder_is_judged_under_its_own_profile(benchmark, clone, case):
    profile = "version: 1\nservice: inner\ntests: {env: {WANTED: '2'}}\n"
    test = "import os, one\n\ndef test_it():\n    assert one.VALUE == int(os.environ['WANTED'])\n"
    base = clone.commit({"inner/fixwright.yaml": profile, "inner/one.py": "VALUE = 1\n"})
    fix = clone.commit({"inner/one.py": "VALUE = 2\n", "inner/test_one.py": test})
    inner = {"base": base, "fix": fix, "root": "inner", "test_files": ["inner/test_one.py"]}

    assert benchmark(0, [case | inner], "--check", "--json")["ok"]


def test_a_case_that_goes_wrong_is_a_row_and_the_run_goes_on(benchmark, case, tmp_path):
    cases = [case | {"test_files": ["tests/absent.py"]}, case | {"id": "other", "root": "absent"}]

    answer = benchmark(3, cases, "--json", "--out", "run", "--jobs", "2")

    first, second = (each["error"] for each in answer["cases"])
    assert "no tests/absent.py" in first
    assert "no folder absent" in second
    assert json.loads((tmp_path / "run/results.json").read_text()) == answer
