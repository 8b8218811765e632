"""One deployment, looked after as its owner would. The tests build on each other, in order."""

import re
import shutil
import subprocess

import httpx
import pytest

from deployer import CHECKOUT, NAMESPACE
from tests.support.deployment import ALWAYS_RUNNING, SANDBOX, fresh_deployment
from tests.support.garage import TOKEN, Garage
from tests.support.index import package_index, wheel

CONNECTS = """
import socket, sys
try:
    socket.create_connection((sys.argv[1], int(sys.argv[2])), timeout=3).close()
    print("connected")
except OSError:
    print("blocked")
"""
CALLS_PUBLICATION = """
from fixwright.capabilities.publication import ListRemediations
from fixwright.domain.errors import Refusal
from fixwright.mesh.node import Node
from fixwright.settings import load_settings
try:
    Node("repair", load_settings()).mesh.ask(ListRemediations())
except Refusal as refusal:
    print(refusal.code)
"""


@pytest.fixture(scope="module")
def deployment(site, tmp_path_factory):
    tariff = wheel("garage-tariff", "1.0", {"garage_tariff.py": "HOURLY = 300\n"})
    with (
        package_index(site.host, tariff) as index,
        fresh_deployment(site, tmp_path_factory.mktemp("owner")) as fresh,
    ):
        fresh.set(UV_DEFAULT_INDEX=index)
        fresh.deploy()
        yield fresh


def connection(deployment, component, host, port):
    return deployment.within(component, "python3", "-c", CONNECTS, host, str(port)).strip()


def pod_names(deployment):
    pods = [pod for pod in deployment.get("pods") if "deletionTimestamp" not in pod["metadata"]]
    return {
        pod["metadata"]["labels"]["app.kubernetes.io/component"]: pod["metadata"]["name"]
        for pod in pods
    }


def replaced(before, after):
    return {name for name in before if before[name] != after[name]}


def test_deploying_again_changes_nothing(deployment):
    before = pod_names(deployment)

    deployment.deploy()

    assert pod_names(deployment) == before
    assert "not ready" not in deployment.setup("status")


def test_only_the_flows_that_are_needed_are_open(deployment):
    assert connection(deployment, "coordinator", "fixwright-publication", 8080) == "connected"
    assert connection(deployment, "repair", "fixwright-source", 8080) == "connected"

    assert connection(deployment, "repair", "fixwright-publication", 8080) == "blocked"
    assert connection(deployment, "repair", "fixwright-forge", 8080) == "blocked"
    assert connection(deployment, "repair", "retail.fixwright-retail", 8080) == "blocked"
    python = "/opt/fixwright/bin/python"
    assert deployment.within("repair", python, "-c", CALLS_PUBLICATION).strip() == "unavailable"


def test_without_its_policy_the_sandbox_runs_nothing_until_that_is_back(deployment):
    deployment.kubectl("delete", "networkpolicy", "default-deny", namespace=SANDBOX)
    deployment.setup("order")

    deployment.logged("parked:")
    [case] = deployment.ask("cases")["cases"]
    assert (case["outcome"], case["pull_request"]) == (None, None)
    assert re.search("polic", deployment.setup("preflight", status=1), re.IGNORECASE)
    assert not any(deployment.ask("case", case["id"])["proofs"].values())

    deployment.deploy()
    [case] = deployment.cases_once(ended=1)
    assert case["outcome"] == "draft_pr_opened"


def test_smoke_follows_an_order_to_its_trace_and_its_logs(deployment):
    said = deployment.setup("smoke")

    assert re.findall(r"^ok +(\w+)", said, re.MULTILINE)[-3:] == ["case", "jaeger", "loki"]
    case = re.search(r"admission +case (\w+)", said)[1]
    assert "existing_remediation" in deployment.setup("logs", "--case", case)
    assert "existing_remediation" in deployment.setup("logs", "coordinator", "--case", case[:6])


def test_the_link_that_open_prints_signs_in_to_every_screen(deployment):
    case = deployment.ask("case", deployment.ask("cases")["cases"][0]["id"])
    execution = f"/executions/{case['executions'][0]['id']}"
    screens = "/cases?q=promotion", "/approvals", "/registry", "/skills", "/memory", execution

    with (
        deployment.opened() as said,
        httpx.Client(base_url="http://localhost:8420", trust_env=False, timeout=60) as browser,
    ):
        assert browser.get("/cases").status_code == 401
        browser.get(re.search(r"http://\S+/signin\S+", said)[0])

        assert {path: browser.get(path).status_code for path in screens} == dict.fromkeys(
            screens, 200
        )
        assert "Every signature holds" in browser.get(f"/cases/{case['id']}").text
        assert "called by coordinator" in browser.get(f"{execution}/logs").text
        assert browser.get(f"/cases/{case['id']}/bundle.zip").content.startswith(b"PK")


def test_helm_upgrade_keeps_the_cases_and_the_keys(deployment):
    def keys():
        secrets = deployment.get("secrets", "--selector=app.kubernetes.io/name=fixwright")
        return {each["metadata"]["name"]: each["data"] for each in secrets}

    cases, before, pods = deployment.ask("cases")["cases"], keys(), pod_names(deployment)
    chart, change = CHECKOUT / "charts" / "fixwright", "--set-string=env.FIXWRIGHT_WORKERS=3"

    options = f"--namespace={NAMESPACE}", "--reuse-values", "--wait"
    deployment.site.helm("upgrade", "fixwright", chart, change, *options)
    deployment.kubectl("rollout", "restart", "deployment/fixwright-postgresql")
    deployment.kubectl("rollout", "status", "deployment/fixwright-postgresql")

    assert {"workspace", "review", "postgresql"} <= replaced(pods, pod_names(deployment))
    assert keys() == before
    assert "fixwright-key-workspace" in before
    assert deployment.ask("cases")["cases"] == cases
    assert deployment.ask("evidence", "export", cases[0]["id"], "/tmp/bundle")["ok"]
    assert "job verify_candidate" in deployment.within("console", "cat", "/tmp/bundle/trace.json")


def test_keys_rotate_with_no_restart_and_an_upgrade_keeps_the_retired_ones(deployment):
    def mounted():
        return deployment.within("workspace", "cat", "/etc/fixwright/keys/workspace.pem")

    def states():
        keys = deployment.ask("keys", "list")["keys"]
        return [key["state"] for key in keys if key["component"] == "workspace"]

    deployment.deploy()  # the last test changed a setting behind its back
    case, old, pods = deployment.ask("cases")["cases"][0]["id"], mounted(), pod_names(deployment)

    deployment.setup("keys", "rotate", "--all")
    deployment.wait_for(lambda: mounted() != old and states() == ["current", "retired"])
    deployment.deploy()

    assert pod_names(deployment) == pods
    assert deployment.setup("keys", "list").count("retired") == len(ALWAYS_RUNNING) + 1
    assert deployment.ask("evidence", "export", case, "/tmp/rotated")["proofs"]
    assert deployment.ask("evidence", "check", "/tmp/rotated")["ok"]
    deployment.setup("preflight")


def test_skills_are_checked_and_synced_from_this_machine(deployment, tmp_path):
    assert "No drift." in deployment.setup("skills-check")
    own = shutil.copytree(CHECKOUT / "skills", tmp_path / "skills")
    with next(own.glob("*/SKILL.md")).open("a") as skill:
        skill.write("\nPrefer the smaller change.\n")

    assert "differs" in deployment.setup("skills-check", "--dir", own, status=1)
    assert " v2" in deployment.setup("skills-sync", "--dir", own)
    assert "No drift." in deployment.setup("skills-check", "--dir", own)


def test_rebuild_replaces_one_component(deployment):
    before = pod_names(deployment)

    deployment.setup("rebuild", "review")

    assert replaced(before, pod_names(deployment)) == {"review"}


def test_a_merged_fix_is_served_after_a_rebuild(deployment):
    branch = deployment.ask("cases")["cases"][0]["pull_request"]["branch"]
    token = deployment.within("forge", "printenv", "FIXWRIGHT_FORGE_OWNER_TOKEN").strip()
    with deployment.opened() as said:
        url = re.search(r"git clone (\S+)", said)[1].replace("://", f"://owner:{token}@")
        subprocess.run(["git", "clone", url], cwd=deployment.folder, check=True)
        merge = ["git", "push", "origin", f"origin/{branch}:main"]
        subprocess.run(merge, cwd=deployment.folder / "retail", check=True)

    deployment.setup("rebuild", "retail")

    assert "stored 4,900 cents" in deployment.setup("order")


def test_a_service_of_ones_own_gets_its_package_from_the_index(deployment):
    with Garage(deployment.folder, None).serving_feed(deployment.site.host) as garage:
        fees = (garage.repository / "garage/fees.py").read_text()
        fees = fees.replace("RATE = 300", "from garage_tariff import HOURLY as RATE")
        garage.serving = garage.commit(
            {"garage/fees.py": fees, "requirements.txt": "garage-tariff"}
        )
        garage.write_profile(evidence={"poll_s": 1})
        garage.park(hours=2)
        assert "GARAGE_TOKEN" in deployment.setup("service", "add", "fixwright.yaml", status=2)

        deployment.set(GARAGE_TOKEN=TOKEN)
        assert "1 test passed" in deployment.setup("service", "add", "fixwright.yaml")
        garage.park(hours=4, voucher=50)
        case = deployment.cases_once(ended=3)[-1]

    assert (case["service"], case["outcome"]) == ("garage", "draft_pr_opened"), case["reason"]
    assert TOKEN not in deployment.site.helm("get", "all", "fixwright", f"--namespace={NAMESPACE}")
    assert TOKEN not in deployment.within("repair", "env")


def test_teardown_keeps_the_cases_for_the_next_deployment(deployment):
    cases = deployment.ask("cases")["cases"]

    for _ in range(2):
        deployment.setup("teardown", "--context", deployment.site.context)
    assert deployment.get("deployments") == []
    assert "not deployed" in deployment.setup("status", status=2)
    deployment.deploy()

    assert deployment.ask("cases")["cases"] == cases
