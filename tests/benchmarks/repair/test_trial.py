"""Whole cases, through the real `fixwright fix` and a scripted model."""

import json

import pytest

from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    FIX,
    GIVES_UP,
    PROPOSE,
    PUBLISH,
    REVIEW,
    edits,
    stage_and_verify,
)
from tests.support.provider import INPUT_TOKENS, KEY, plans

FITS_ONE_STAY = "hours * RATE - voucher * (hours // 4 or 1)"


@pytest.fixture
def endpoint(provider, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    return "--endpoint", provider.url


def script_a_patch(provider, fix):
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify(edits=edits(fix)))
    provider.script("synthesis", ACCOUNT)
    provider.script("review", APPROVES)


@pytest.mark.slow
def test_a_repair_is_counted_kept_and_replayed(benchmark, case, provider, endpoint, tmp_path):
    script_a_patch(provider, FIX)

    answer = benchmark(0, [case], *endpoint, "--out", "run", "--json")

    (result,) = answer["cases"]
    calls = sum(map(len, provider.requests.values()))
    assert (result["outcome"], result["judgement"]["verdict"]) == ("draft_pr_opened", "repaired")
    assert result["fail_to_pass"] == ["tests/test_voucher.py::test_voucher_once"]
    assert answer["totals"]["median_input_tokens"] == calls * INPUT_TOKENS
    assert case["report"] in provider.told("repair")
    assert "test_hidden" not in json.dumps(provider.requests)

    kept = {file.name: file.read_text() for file in (tmp_path / "run/voucher").iterdir()}
    assert json.loads(kept["result.json"]) == result
    assert json.loads(kept["case.json"])["usage"] == result["usage"]
    assert f"+    return {FIX}\n" in kept["patch.diff"]
    assert kept["transcript.md"].count("1,000 tokens in, 100 out") == calls

    unrecorded = case | {"id": "unrecorded"}
    (again,) = benchmark(0, [case, unrecorded], "--replay", "run", "--json")["cases"]
    assert (again["planner"], again["usage"]["model_calls"]) == ("replay", 0)
    assert again["judgement"] == result["judgement"]


@pytest.mark.slow
def test_a_swe_bench_row_is_cloned_judged_and_predicted(
    benchmark, clone, row, provider, endpoint, github, tmp_path
):
    script_a_patch(provider, FIX)
    clone.git("clone", "--quiet", "--bare", ".", github / f"acme/{clone.serving}.git")
    row["repo"] = f"acme/{clone.serving}"  # the cache outlives the test

    (result,) = benchmark(0, [row], *endpoint, "--out", "run", "--json", clones=())["cases"]

    assert result["judgement"]["verdict"] == "repaired"
    assert row["hints_text"] not in json.dumps(provider.requests)
    by_role = result["input_tokens_by_role"]
    assert by_role["repair"] == INPUT_TOKENS
    assert sum(by_role.values()) == result["usage"]["input_tokens"]
    assert "test_voucher_once" in (tmp_path / "run/voucher/pull-request.md").read_text()

    prediction = json.loads((tmp_path / "run/predictions.jsonl").read_text())
    assert (prediction["instance_id"], prediction["model_patch"].strip()) == (
        "voucher",
        row["patch"],
    )


@pytest.mark.slow
def test_a_verified_patch_can_fail_the_hidden_tests(benchmark, case, provider, endpoint):
    script_a_patch(provider, FITS_ONE_STAY)

    totals = benchmark(0, [case], *endpoint, "--json")["totals"]

    assert (totals["repaired"], totals["verified"], totals["verified_but_wrong"]) == (0, 1, 1)


@pytest.mark.slow
def test_a_case_that_is_given_up_still_shows_its_spend(
    benchmark, case, provider, endpoint, tmp_path
):
    provider.script("coordinator", GIVES_UP)

    row = benchmark(0, [case], *endpoint, "--out", "run").splitlines()[1]

    assert row.split()[:6] == ["voucher", "needs_human", "1", "1,000", "100", "$0.0020"]
    assert json.loads((tmp_path / "run/predictions.jsonl").read_text())["model_patch"] == ""


@pytest.mark.slow
def test_what_fix_refuses_is_the_cases_error(benchmark, case):
    (result,) = benchmark(3, [case | {"suite": "absent"}], "--json")["cases"]

    assert "--suite" in result["error"]
