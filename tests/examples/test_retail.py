"""The retail example: its own suite, its rules against its behaviour, and its routes over HTTP."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
import yaml

from fixwright.domain.observation import Observation, read_observation
from fixwright.domain.profile import Profile
from fixwright.domain.rules import RuleBook

RETAIL = Path(__file__).parents[2] / "examples" / "retail"
PROFILE = Profile.model_validate(yaml.safe_load((RETAIL / "fixwright.yaml").read_text()))
RULES = RuleBook(PROFILE.rules)
TOKENS = {"RETAIL_ORDER_TOKEN": "shop", "RETAIL_EVIDENCE_TOKEN": "evidence"}
SERVE = ("-m", "uvicorn", "--factory", "retail.app:create_app")


def python(*arguments, stdin="", **variables):
    return subprocess.run(
        [sys.executable, "-B", *arguments],
        cwd=RETAIL,
        env=os.environ | variables,
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


@pytest.fixture
def url(tmp_path):
    variables = TOKENS | {"RETAIL_DATABASE": str(tmp_path / "db"), "RETAIL_REVISION": "abc123"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = subprocess.Popen(
            [sys.executable, "-B", *SERVE, "--fd", str(listener.fileno())],
            cwd=RETAIL,
            env=os.environ | variables,
            pass_fds=[listener.fileno()],
        )
    try:
        httpx.get(f"{address}/healthz", timeout=60, trust_env=False).raise_for_status()
        yield address
    finally:
        server.terminate()
        server.wait()


def test_its_own_suite_passes():
    run = python("-m", "pytest", "-p", "no:cacheprovider")

    assert run.returncode == 0, run.stdout


def test_only_the_welcome_promotion_on_several_units_breaks_a_rule():
    requests = [
        {"order_id": f"{sku}-{quantity}-{code}", "sku": sku, "quantity": quantity}
        | ({"promotion_code": code} if code else {})
        for sku in ("COFFEE-250", "TEA-100", "FILTER-40", "MUG-01", "CAKE")
        for quantity in range(102)
        for code in (None, "WELCOME100", "STOCKUP15", "FREE")
    ]
    first = {"order_id": "again", "sku": "TEA-100", "quantity": 1}
    requests += [first, first, first | {"promotion_code": "WELCOME100"}]
    sent = "".join(json.dumps({"id": "x", "request": each}) + "\n" for each in requests)

    answers = map(json.loads, python("checks/replay.py", stdin=sent).stdout.splitlines())

    envelope = {"at": "2026-01-31T09:30:00Z", "revision": "r", "operation": "create_order"}
    for request, answer in zip(requests, answers, strict=True):
        judgement = RULES.judge(Observation(**envelope, **answer, request=request))
        accepted = answer["result"]["status"] == "accepted"
        wrong = (
            accepted and request.get("promotion_code") == "WELCOME100" and request["quantity"] > 1
        )
        assert judgement.broken_rules == (["promotion-once"] if wrong else []), request
        assert judgement.standing == ("violating" if wrong else "healthy"), request
    assert answer["result"] == {"status": "conflict", "writes": 1}


def test_the_test_driver_fills_the_feed_and_the_wrong_order_stores_4500(url):
    printed = [
        python("send_order.py", "--url", url, *flags, **TOKENS).stdout
        for flags in (["healthy"], ["wrong"], ["repeat"], ["--sku", "CAKE"])
    ]
    assert "5 x COFFEE-250 with WELCOME100: stored 4,500 cents, writes: 1" in printed[1]
    assert "1 x CAKE: refused (unknown_sku)" in printed[3]

    headers = {"Authorization": "Bearer evidence"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False) as client:
        start = client.get("/observations", params={"after": "", "limit": 4}).json()
        rest = client.get("/observations", params={"after": start["next"]}).json()
        end = client.get("/observations", params={"after": rest["next"]}).json()
        assert client.get("/release").json()["revision"] == "abc123"

    assert end == {"observations": [], "next": "7"}
    raw = start["observations"] + rest["observations"]
    seen = [read_observation(each, PROFILE.limits) for each in raw]
    assert {each.id: str(breach) for each in seen for breach in RULES.judge(each).breaches} == {
        "obs-5": "result.total_cents is 4500, expected 4900",
        "obs-6": "result.total_cents is 1650, expected 1850",
    }


def test_it_refuses_to_start_without_tokens():
    run = python("-c", "import retail.app as a; a.create_app()", RETAIL_ORDER_TOKEN="")

    assert "Set RETAIL_ORDER_TOKEN before starting the service." in run.stderr
