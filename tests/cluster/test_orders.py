"""An order becomes one draft pull request, whatever plans it and whichever pods are lost."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.deployment import ALWAYS_RUNNING, SANDBOX, fresh_deployment
from tests.support.github import GitHub
from tests.support.provider import KEY, Provider, says

RECORDING = Path(__file__).parents[1] / "system" / "recordings" / "promotion-per-unit.json"


@pytest.fixture
def deployment(site, tmp_path):
    with fresh_deployment(site, tmp_path) as fresh:
        yield fresh


@pytest.fixture
def model(site, deployment):
    """The provider's double, outside the pods, giving a model's recorded replies."""
    with Provider().serving(site.host) as provider:
        for reply in json.loads(RECORDING.read_text())["replies"]:
            role = "synthesis" if reply["call"] == "synthesis" else reply["role"]
            provider.script(role, says(reply["text"]))
        deployment.set(OPENROUTER_API_KEY=KEY, FIXWRIGHT_MODEL_BASE_URL=provider.url)
        yield provider


def one_pull_request_and_a_duplicate(deployment):
    [first] = deployment.cases_once(ended=1)
    assert first["outcome"] == "draft_pr_opened", first["reason"]
    assert "| kubernetes, without a network |" in first["pull_request"]["body"]

    assert "stored 1,650 cents" in deployment.setup("order", "repeat")
    _, second = deployment.cases_once(ended=2)
    assert (second["outcome"], second["linked_case"]) == ("existing_remediation", first["id"])
    assert second["usage"]["model_calls"] == 0

    with deployment.opened() as said:
        clone = re.search(r"git clone \S+", said)[0]
        subprocess.run(clone.split(), cwd=deployment.folder, check=True)
    branch = f"origin/{first['pull_request']['branch']}"
    assert git(deployment, "branch", "-r", "--list", "origin/fixwright/*").split() == [branch]
    assert "retail/promotions.py" in git(deployment, "diff", "--name-only", "origin/main", branch)

    deployment.wait_for(lambda: not deployment.get("jobs,pods", namespace=SANDBOX))
    return first


def git(deployment, *arguments):
    return subprocess.check_output(["git", *arguments], cwd=deployment.folder / "retail", text=True)


def assert_one_connected_trace(telemetry, case):
    spans = [span for span in telemetry.spans if span.attributes["fixwright.case"] == case["id"]]
    assert {span.trace_id for span in spans} == {case["trace_id"]}
    ids = {span.span_id for span in spans}
    assert [span.name for span in spans if span.parent_id not in ids] == ["case"]
    everyone = {f"fixwright-{name}" for name in ALWAYS_RUNNING}
    assert {span.resource["service.name"] for span in spans} == everyone

    lines = [line for line in telemetry.logs if line.trace_id == case["trace_id"]]
    assert {line.resource["service.name"] for line in lines} == everyone
    assert telemetry.refused == []
    return spans


def test_offline(deployment):
    assert "The sandbox is isolated" in deployment.deploy()
    assert "stored 4,500 cents" in deployment.setup("order")

    case = one_pull_request_and_a_duplicate(deployment)

    assert case["planner"] == "offline"
    assert_one_connected_trace(deployment.telemetry, case)


def test_with_a_model_nothing_is_spent_until_collection_is_on(deployment, model):
    assert "collect on" in deployment.deploy()
    assert "Collection is off" in deployment.setup("order")
    assert deployment.ask("cases")["cases"] == []
    assert not model.requests

    deployment.setup("collect", "on", "--cases", "2")
    case = one_pull_request_and_a_duplicate(deployment)

    assert (case["planner"], case["usage"]["model_calls"]) == ("model", 6)
    spans = assert_one_connected_trace(deployment.telemetry, case)
    assert sum(span.attributes.get("gen_ai.operation.name") == "chat" for span in spans) == 5
    assert "failed  collector  Collection is off" in deployment.setup("smoke", status=1)


def test_with_a_github_repository_the_draft_is_against_the_demos_own_branch(
    site, deployment, model
):
    with GitHub(deployment.folder / "github").serving(site.host) as github:
        repo = github.create("acme/playground")
        main = repo.push("main", {"README": "The owner's own.\n"})
        deployment.set(
            GITHUB_API_URL=github.api,
            GITHUB_TOKEN=github.token.value,
            FIXWRIGHT_DEMO_REPOSITORY="acme/playground",
        )
        deployment.deploy()
        served = repo.branches["fixwright-demo/retail"]
        assert repo.branches == {"main": main, "fixwright-demo/retail": served}
        assert "failed" not in deployment.setup("preflight")

        deployment.setup("collect", "on", "--cases", "1")
        deployment.setup("order")
        [case] = deployment.cases_once(ended=1)

        [pull] = repo.pulls
        assert (case["outcome"], case["pull_request"]["url"]) == ("draft_pr_opened", pull.url)
        assert (pull.draft, pull.base, pull.base_head) == (True, "fixwright-demo/retail", served)
        assert f"| Serving revision | `{served}`" in pull.body
        assert github.token.value not in deployment.within("repair", "env")

        repo.merge(pull.number, "squash")
        deployment.setup("rebuild", "retail")
        deployment.setup("collect", "on")
        assert "stored 4,900 cents" in deployment.setup("order")
        deployment.logged("outcome: confirmed_fixed")
        deployment.wait_for(lambda: repo.comments(pull.number))


@pytest.mark.parametrize("planner", ["offline", "model"])
def test_two_replicas_outlive_the_loss_of_their_pods(deployment, planner, request):
    """Offline they are killed outright, one component at a time; with a model, asked to stop."""
    if planner == "model":
        request.getfixturevalue("model")
    deployment.deploy("--replicas", "2")
    assert {len(deployment.pods(name)) for name in ALWAYS_RUNNING} == {2}
    deployment.setup("collect", "on")
    deployment.setup("order")

    if planner == "offline":
        steps = {"coordinator": "propose_repair", "repair": "search_for_repair"}
        manner = "--grace-period=0", "--force"
    else:
        steps, manner = dict.fromkeys(["coordinator", "repair"], "verify_candidate"), ()
    for component, step in (steps | {"workspace": "verify_candidate"}).items():
        deployment.logged(f"step: {step}")
        selector = f"--selector=app.kubernetes.io/component={component}"
        deployment.kubectl("delete", "pods", selector, "--wait=false", *manner)
    assert [case["outcome"] for case in deployment.ask("cases")["cases"]] == [None]

    case = one_pull_request_and_a_duplicate(deployment)

    assert case["usage"]["model_calls"] == (6 if planner == "model" else 0)
