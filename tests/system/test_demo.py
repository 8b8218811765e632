"""`fixwright demo retail` as a user runs it: twelve processes, real orders, a real repository."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import uv

from tests.support.parts import require

ROOT = Path(__file__).parents[2]
FIXWRIGHT = Path(sys.executable).with_name("fixwright")
RECORDING = Path(__file__).with_name("recordings") / "promotion-per-unit.json"
ORDER = {"order_id": "check", "sku": "COFFEE-250", "quantity": 5, "promotion_code": "WELCOME100"}
RENAMED = {
    "retail": "kiosk",
    "RETAIL": "KIOSK",
    "COFFEE-250": "SOAP-9",
    "WELCOME100": "HELLO35",
    "amount_cents=100": "amount_cents=35",
    "_cents - 100": "_cents - 35",
    ": 1000,": ": 740,",
    '"quantity": 5': '"quantity": 7',
    "promotion": "coupon",
    "Promotion": "Coupon",
    "quantity": "units_wanted",
    "total_cents": "due",
}


def run(*command, cwd, status=0, **env):
    done = subprocess.run(command, cwd=cwd, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def demo(folder, cache, example="retail", program=FIXWRIGHT, **env):
    require(shutil.which("bwrap"), "bubblewrap")
    command = program, "demo", example, "--json", "--home", folder / "home"
    return json.loads(run(*command, cwd=folder, FIXWRIGHT_CACHE_DIR=str(cache), **env))


def outcomes(result):
    return [case["outcome"] for case in result["cases"]]


def check_branch(request, folder):
    """Clone it as a reviewer would, and return the names of the files that it changes."""
    clone = folder / "clone"
    run(
        "git",
        "clone",
        "-q",
        "--branch",
        request["branch"],
        request["repository"],
        clone,
        cwd=folder,
    )
    changed = run("git", "diff", "--name-only", request["base"], cwd=clone).split()
    (source,), (test,) = ([p for p in changed if p.startswith(top)] for top in ("retail", "tests"))
    assert changed == [source, test]
    assert run("git", "rev-list", "--count", "HEAD", cwd=clone) == "2\n"

    pytest_run = sys.executable, "-B", "-m", "pytest", "-p", "no:cacheprovider"
    run(*pytest_run, cwd=clone)
    place = (
        "from fastapi.testclient import TestClient; from retail.app import create_app\n"
        "shop = TestClient(create_app(), headers={'Authorization': 'Bearer t'})\n"
        f"shop.post('/orders', json={ORDER}); print(shop.get('/orders/check').text)"
    )
    tokens = {"RETAIL_ORDER_TOKEN": "t", "RETAIL_EVIDENCE_TOKEN": "t"}
    stored = json.loads(run(sys.executable, "-B", "-c", place, cwd=clone, **tokens))
    assert (stored["total_cents"], stored["writes"]) == (4900, 1)

    run("git", "checkout", "-q", request["base"], "--", source, cwd=clone)
    assert "4500 == 4900" in run(*pytest_run, test, cwd=clone, status=1)


@pytest.mark.guarantee
@pytest.mark.slow
def test_with_no_key_a_wrong_order_becomes_one_proved_pull_request(tmp_path, cache):
    result = demo(tmp_path, cache)

    home, (first, second) = tmp_path / "home", result["cases"]
    assert outcomes(result) == ["draft_pr_opened", "existing_remediation"]
    assert second["pull_request"] == first["pull_request"]
    assert [case["usage"]["model_calls"] for case in result["cases"]] == [0, 0]
    check_branch(first["pull_request"], tmp_path)
    assert "| `4500` | `4900` | `4900` |" in first["pull_request"]["body"]

    pids = {each["pid"] for each in result["components"]}
    assert len(pids) == 12
    assert not any(map(psutil.pid_exists, pids))

    spans = [
        span
        for path in home.glob("traces/*.jsonl")
        for span in map(json.loads, path.read_text().splitlines())
        if span["attributes"]["fixwright.case"] == first["id"]
    ]
    assert {span["context"]["trace_id"] for span in spans} == {f"0x{first['trace_id']}"}
    at_work = {span["resource"]["attributes"]["service.name"] for span in spans}
    assert len(at_work) == 9
    ids = {span["context"]["span_id"] for span in spans}
    assert [span["name"] for span in spans if span["parent_id"] not in ids] == ["case"]
    for name in at_work:
        lines = (home / f"logs/{name.removeprefix('fixwright-')}.jsonl").read_text().splitlines()
        assert first["trace_id"] in {json.loads(line).get("trace_id") for line in lines}

    detail = run(
        FIXWRIGHT, "case", first["id"][:6], "--full", "--json", "--home", home, cwd=tmp_path
    )
    assert [each["role"] for each in json.loads(detail)["executions"]] == [
        "coordinator",
        "repair",
        "review",
    ]
    shown = detail + run("git", "log", "-p", "--all", cwd=first["pull_request"]["repository"])
    assert "first.customer@example.com" not in shown
    listed = json.loads(run(FIXWRIGHT, "--home", home, "cases", "--json", cwd=tmp_path))
    assert [
        each | demos for each, demos in zip(listed["cases"], result["cases"], strict=True)
    ] == listed["cases"]
    assert listed["services"][0]["observations"] == {"healthy": 4, "violating": 2}


@pytest.mark.slow
def test_a_models_recorded_replies_lead_to_the_same_fix(tmp_path, cache):
    result = demo(tmp_path, cache, FIXWRIGHT_PLANNER="replay", FIXWRIGHT_RECORDING=str(RECORDING))

    first = result["cases"][0]
    assert outcomes(result) == ["draft_pr_opened", "existing_remediation"]
    assert first["planner"] == "replay"
    assert "replayed from a recording" in first["pull_request"]["body"]
    check_branch(first["pull_request"], tmp_path)

    again = tmp_path / "again.json"
    run(
        FIXWRIGHT, "case", first["id"], "--record", again, "--home", tmp_path / "home", cwd=tmp_path
    )
    recorded, replayed = (json.loads(each.read_text())["replies"] for each in (again, RECORDING))
    assert sorted(each["text"] for each in recorded) == sorted(each["text"] for each in replayed)


@pytest.mark.slow
def test_a_second_demo_on_the_same_home_repeats_nothing(tmp_path, cache):
    assert demo(tmp_path, cache)["cases"] == demo(tmp_path, cache)["cases"]


@pytest.mark.slow
def test_a_temporary_folder_may_be_too_deep_for_a_socket(tmp_path, cache):
    (deep := tmp_path / ("x" * 100)).mkdir()

    assert outcomes(demo(tmp_path, cache, TMPDIR=str(deep)))[0] == "draft_pr_opened"


@pytest.mark.slow
def test_with_names_and_numbers_changed_it_is_still_repaired(tmp_path, cache):
    def renamed(text):
        for old, new in RENAMED.items():
            text = text.replace(old, new)
        return text

    example = ROOT / "examples" / "retail"
    for path in example.rglob("*.*"):
        if (
            path.suffix in (".py", ".md", ".yaml", ".txt", ".ini")
            and "tests" not in path.parts[-2:]
        ):
            copy = tmp_path / "kiosk" / renamed(str(path.relative_to(example)))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_text(renamed(path.read_text()))

    result = demo(tmp_path, cache, "./kiosk")

    assert outcomes(result) == ["draft_pr_opened", "existing_remediation"]
    assert "| `4935` | `5145` | `5145` |" in result["cases"][0]["pull_request"]["body"]


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_from_outside_the_checkout(tmp_path, cache, source):
    tool = uv.find_uv_bin()
    if source == "wheel":
        run(tool, "build", "--quiet", "--out-dir", tmp_path, cwd=ROOT)  # by way of the sdist
        (package,) = tmp_path.glob("*.whl")
    else:
        require((ROOT / ".git").exists(), "a git checkout")
        package = f"git+{ROOT.as_uri()}"
    run(tool, "venv", "--quiet", "--python", sys.executable, "env", cwd=tmp_path)
    run(tool, "pip", "install", "--quiet", "--python", "env/bin/python", package, cwd=tmp_path)

    result = demo(tmp_path, cache, program=tmp_path / "env/bin/fixwright")

    assert outcomes(result) == ["draft_pr_opened", "existing_remediation"]


@pytest.mark.slow
def test_a_supplied_repair_passes_the_hosts_checks_and_its_bad_variants_do_not(tmp_path, cache):
    result = demo(tmp_path, cache, "retry-delay")

    assert result["baseline"] == {"passed": 6, "total": 18}
    assert result["candidate"] == {"passed": 18, "total": 18}
    assert {each["name"]: (each["outcome"], each["reasons"]) for each in result["scenarios"]} == {
        "incorrect-repair": ("rejected", ["required_test_fails"]),
        "forbidden-path": ("rejected", ["protected_path"]),
        "forged-approval": ("rejected", ["unknown_field"]),
        "stale-base": ("rejected", ["stale_base"]),
        "duplicate-delivery": ("existing_attempt", []),
        "replay": ("awaiting_review", []),
    }
    assert outcomes(result) == ["draft_pr_opened", *["rejected"] * 4, None]
