"""Real Deployments, rolled back through the gate with no right but the chart's own Role."""

import json
import secrets
from dataclasses import dataclass

import pytest
import yaml

from deployer import CHECKOUT
from fixwright.capabilities.operations import (
    GetDeploymentDiff,
    GetServiceHealth,
    ListDeployments,
    RollbackDeployment,
)
from fixwright.domain.instants import seconds_of
from fixwright.domain.profile import Incidents
from fixwright.incidents import rollback
from fixwright.incidents.cluster import cluster_of
from tests.support.loopback import eventually
from tests.support.operations import APPROVER, operations, profile, refusal
from tests.support.workloads import Workloads

NAMED = "web", "stale", "raced", "undone"


@dataclass
class Estate:
    shop: Workloads
    account: str
    profile: dict

    def back(self, name, current, target):
        deployment = f"{self.shop.namespace}/{name}"
        return RollbackDeployment(deployment=deployment, from_revision=current, to_revision=target)


@pytest.fixture(scope="module")
def estate(site, tmp_path_factory):
    """The operations tool's account, in a kubeconfig that has nothing else."""
    folder, home = tmp_path_factory.mktemp("estate"), f"fixwright-{secrets.token_hex(3)}"
    with (
        Workloads(site, home).namespaced() as ours,
        Workloads(site, f"shop-{secrets.token_hex(3)}").namespaced() as shop,
        pytest.MonkeyPatch.context() as patch,
    ):
        named = profile(deployments=[f"{shop.namespace}/{name}" for name in NAMED])
        (folder / "profile").write_text(yaml.safe_dump(named))
        values = "--set=planner=offline", f"--set-file=services.shop={folder / 'profile'}"
        only = f"--namespace={home}", "--show-only=templates/operations.yaml"
        role = site.helm("template", CHECKOUT / "charts" / "fixwright", *values, *only)
        site.kubectl("apply", "--filename=-", stdin=role)
        ours.kubectl("create", "serviceaccount", "fixwright-operations")

        config = json.loads(
            site.kubectl("config", "view", "--minify", "--flatten", "--output=json")
        )
        token = ours.kubectl("create", "token", "fixwright-operations").strip()
        config["users"][0]["user"] = {"token": token}
        (folder / "kubeconfig").write_text(json.dumps(config))
        patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))

        for name in (*NAMED, "payments"):
            for timeout in (250, 30_000):
                shop.deploy(name, timeout, replicas=int(name in ("web", "undone")))
        yield Estate(shop, f"system:serviceaccount:{home}:fixwright-operations", named)


@pytest.fixture(scope="module")
def open_case(estate, tmp_path_factory):
    with operations(tmp_path_factory.mktemp("home"), estate.profile) as open_case:
        yield open_case


def rollouts(case, name):
    found = case.ask(ListDeployments()).rollouts
    return [each for each in found if each.deployment.endswith(f"/{name}")]


def test_an_approved_rollback_reaches_the_pods_and_is_on_record(estate, open_case):
    case, shop, back = open_case(), estate.shop, estate.back("web", 2, 1)
    diff = GetDeploymentDiff(deployment=back.deployment, revision=2)
    changed = case.ask(diff)
    assert "-      value: '250'\n+      value: '30000'\n" in changed.template
    assert refusal(case.ask, back).code == "approval_required"
    assert shop.timeout_of("web") == 30_000

    call = case.approved(back)
    done = case.ask(back, call)
    shop.kubectl("rollout", "status", "deployment/web")

    eventually(lambda: shop.kubectl("logs", "deployment/web").strip() == "250")
    recorded = shop.get("web")["metadata"]["annotations"]
    assert (recorded[rollback.APPROVED_BY], recorded[rollback.CASE]) == (APPROVER, case.case.id)
    assert APPROVER in shop.kubectl("rollout", "history", "deployment/web")
    assert (case.ask(back, call), shop.timeout_of("web")) == (done, 250)

    latest, *earlier = rollouts(case, "web")
    assert (latest.revision, latest.at, latest.at_is_exact) == (3, done.at, True)
    assert [(each.revision, each.previous) for each in earlier] == [(2, 1), (1, None)]
    assert case.ask(diff) == changed
    health = case.ask(GetServiceHealth()).deployments[0]
    assert (health.revision, health.ready, health.troubles) == (3, 1, [])

    shop.deploy("web", 500, replicas=1)
    assert [bool(each.cause) for each in rollouts(case, "web")] == [False, True, False, False]


def test_a_deployment_made_after_the_approval_is_left_alone(estate, open_case):
    case, back = open_case(), estate.back("stale", 2, 1)
    call = case.approved(back)
    estate.shop.deploy("stale", 400)

    assert refusal(case.ask, back, call).code == "stale_revision"
    assert estate.shop.timeout_of("stale") == 400


def test_the_api_refuses_the_patch_if_a_deployment_slips_in_before_it(estate):
    with cluster_of(Incidents(**estate.profile["incidents"])) as cluster:
        send = cluster.patch
        cluster.patch = lambda *it: estate.shop.deploy("raced", 400) or send(*it)

        problem = refusal(rollback.roll_back, cluster, estate.back("raced", 2, 1), {"a": "b"})

    assert (problem.code, problem.retryable) == ("conflict", False)
    assert estate.shop.timeout_of("raced") == 400


def test_somebody_elses_undo_is_dated_by_when_it_was_done(estate, open_case):
    estate.shop.kubectl("rollout", "undo", "deployment/undone")
    estate.shop.kubectl("rollout", "status", "deployment/undone")

    latest, _, first = rollouts(open_case(), "undone")

    assert (latest.revision, latest.at_is_exact) == (3, True)
    assert seconds_of(latest.at) > seconds_of(first.at)


def test_the_role_allows_nothing_more(estate):
    def rights(namespace, account):
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
        asked = json.dumps(review | {"spec": {"namespace": namespace}})
        options = f"--as={account}", "--validate=false", "--filename=-", "--output=json"
        return json.loads(estate.shop.kubectl("create", *options, stdin=asked))["status"]

    def granted(namespace):
        anybodys = rights(namespace, f"{estate.account}-not")["resourceRules"]
        rules = rights(namespace, estate.account)["resourceRules"]
        return [
            (r["resources"], r["verbs"], r.get("resourceNames")) for r in rules if r not in anybodys
        ]

    assert granted(estate.shop.namespace) == [
        (["deployments"], ["get", "patch"], sorted(NAMED)),
        (["replicasets"], ["list"], None),
    ]
    assert granted("default") == []

    payments = f"{estate.shop.namespace}/payments"
    with cluster_of(Incidents(**profile(deployments=[payments])["incidents"])) as cluster:
        assert refusal(cluster.deployment, payments).code == "no_access"
        assert refusal(cluster.patch, payments, []).code == "no_access"
