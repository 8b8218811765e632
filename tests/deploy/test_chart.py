"""The chart as Helm renders it. tests/cluster runs it."""

import json
import shutil
import subprocess
from copy import deepcopy
from functools import cache

import pytest
import yaml

from deployer import CHECKOUT
from fixwright.capabilities.contract import ANYONE, OPERATOR
from fixwright.intake.registered import receiving_intakes
from fixwright.mesh.component import installed_components, load_component
from fixwright.web.viewer.routes import VIEWS
from tests.support.parts import require

CHART = CHECKOUT / "charts" / "fixwright"
AGENTS = {"coordinator", "repair", "review", "incident"}
SERVICES = {
    "shop": "incidents: {deployments: [shop/web, shop/worker, '2024/web']}",
    "till": "incidents: {deployments: shop/web}\nmcp: [{name: pager}]",
    "plain": "version: 1",
}
BUNDLED = {"jaeger": {"bundled": True}, "loki": {"bundled": True}}
EVERYTHING = {"planner": "model", "services": SERVICES, **BUNDLED}
CONTROLLER = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "traefik"}}}
INGRESS = {"enabled": True, "host": "fix.example.com", "tlsSecret": "tls"}
PUBLIC = EVERYTHING | {"ingress": INGRESS, "network": {"ingressController": [CONTROLLER]}}
OIDC = {"enabled": True, "issuerUrl": "https://id.example.com", "emailDomains": ["example.com"]}
PROXIED = PUBLIC | {"oidc": OIDC | {"approvers": {"groups": ["leads", "$(POD_IP)"]}}}


@cache
def helm(values):
    require(shutil.which("helm"), "helm")
    command = ["helm", "template", "fixwright", CHART, "-n", "software-maintenance", "-f", "-"]
    return subprocess.run(command, input=values, capture_output=True, text=True)


@cache
def manifests(values):
    done = helm(values)
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each]


def rendered(*kinds, values=EVERYTHING):
    things = [deepcopy(each) for each in manifests(json.dumps(values)) if each["kind"] in kinds]
    return {each["metadata"]["name"].removeprefix("fixwright-"): each for each in things}


def pods(values=EVERYTHING):
    workloads = rendered("Deployment", "Job", values=values)
    return {name: each["spec"]["template"]["spec"] for name, each in workloads.items()}


def secrets_of(value):
    """Every Secret that a pod's spec names, in whatever way."""
    if isinstance(value, list):
        return {name for each in value for name in secrets_of(each)}
    if not isinstance(value, dict):
        return set()
    named = {value[key]["name"] for key in ("secretRef", "secretKeyRef") if key in value}
    return named | {value.get("secretName")} - {None} | secrets_of(list(value.values()))


def named_in(rules, side, port):
    rules = [rule for rule in rules if {"port": port} in rule.get("ports", [])]
    peers = [peer for rule in rules for peer in rule.get(side, [])]
    return {name for peer in peers for name in peer["podSelector"]["matchExpressions"][0]["values"]}


def test_every_component_has_a_deployment_with_probes_and_a_service():
    for name in installed_components():
        [container] = pods()[name]["containers"]
        assert container.keys() >= {"startupProbe", "readinessProbe", "livenessProbe", "lifecycle"}
        assert name in rendered("Service")


def test_every_pod_is_restricted_and_has_its_own_account():
    for name, pod in pods(PROXIED).items():
        assert pod["serviceAccountName"] == f"fixwright-{name}"
        assert name in rendered("ServiceAccount", values=PROXIED)
        assert pod["securityContext"]["runAsNonRoot"]
        assert pod["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
        for container in pod["containers"]:
            assert container["resources"]["limits"]["memory"]
            assert container["securityContext"] == {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            }


def test_only_two_tools_and_the_hook_can_use_the_kubernetes_api():
    every = pods(PROXIED).items()
    with_token = {name for name, pod in every if pod.get("automountServiceAccountToken", True)}
    assert with_token == {"workspace", "operations", "keys"}


def test_each_secret_goes_only_to_those_that_need_it():
    holders = {}
    for name, pod in pods(PROXIED).items():
        for secret in secrets_of(pod):
            holders.setdefault(secret.removeprefix("fixwright-"), set()).add(name)

    assert holders.pop("model") == AGENTS
    assert holders.pop("signin") == {"signin", "registry"}
    assert holders.pop("alerts") == holders.pop("sentry") == {"registry"}
    assert holders.pop("metrics") == {"registry"}
    assert holders.pop("oidc") == {"signin"}
    assert holders.pop("forge") == {"forge", "publication"}
    assert holders.pop("telemetry") == set(installed_components())
    assert holders.pop("key-operator") == {"console"}
    assert holders.pop("postgresql") == {*installed_components(), "console", "postgresql"}
    assert holders == {secret: {secret.partition("-")[2]} for secret in holders}


def environment(pod):
    return {each["name"]: each.get("value") for each in pod["containers"][0]["env"]}


@pytest.mark.parametrize(("planner", "reaching"), [("offline", set()), ("per-service", AGENTS)])
def test_with_no_key_of_the_installations_only_a_services_own_reaches_a_model(planner, reaching):
    rules = {name: [{"ports": [{"port": port}]}] for name, port in (("model", 1), ("notify", 2))}
    values = {"planner": planner, "services": SERVICES, "network": rules}
    policies = rendered("NetworkPolicy", values=values).items()

    for purpose, wanted in (("model", reaching), ("notify", {"coordinator"})):
        egress = {name: each["spec"].get("egress") or [] for name, each in policies}
        assert {name for name in egress if rules[purpose][0] in egress[name]} == wanted
    assert "fixwright-model" not in secrets_of(list(pods(values).values()))
    given = environment(pods(values)["registry"])
    assert given.get("FIXWRIGHT_PLANNER", "per-service") == planner
    assert (given["FIXWRIGHT_COLLECT"], "per-service" in given.values()) == ("true", False)


def test_messages_link_to_the_ingress_and_prometheus_may_connect():
    values = PUBLIC | {"network": PUBLIC["network"] | {"scraper": [{"podSelector": {}}]}}

    link = environment(pods(values)["coordinator"])["FIXWRIGHT_VIEWER_URL"]
    [rule] = rendered("NetworkPolicy", values=values)["registry"]["spec"]["ingress"]
    assert (link, {"podSelector": {}} in rule["from"]) == ("https://fix.example.com", True)


def test_a_component_may_be_reached_by_exactly_the_roles_that_it_serves():
    policies = {name: each["spec"] for name, each in rendered("NetworkPolicy").items()}
    members = {*installed_components(), "console"}
    for name in installed_components():
        roles = {role for each in load_component(name).capabilities.values() for role in each.roles}
        roles = members if ANYONE in roles else roles - {name}
        roles |= {"incident": {"incident"}, "bridge": AGENTS}.get(name, set())  # by planners' steps
        callers = {"console" if role == OPERATOR else role for role in roles}

        assert named_in(policies[name]["ingress"], "from", 8080) == callers
        leaving = {m for m in members if name in named_in(policies[m]["egress"], "to", 8080)}
        assert leaving == callers


@pytest.mark.parametrize(
    ("values", "extra"),
    [
        ({"services": {"plain": "{incidents: null, mcp: []}"}}, set()),
        ({"services": {"shop": SERVICES["shop"]}}, {"incident", "operations"}),
        ({"components": {"bridge": {"enabled": True}}}, {"bridge"}),
    ],
)
def test_a_component_that_no_profile_needs_has_no_pod_and_no_key(values, extra):
    running, optional = pods({"planner": "offline", **values}), {"incident", "operations", "bridge"}

    assert optional & set(running) == extra
    assert optional & set(running["keys"]["containers"][0]["args"]) == extra


def test_operations_may_change_only_the_deployments_that_the_profiles_name():
    roles = {
        each["metadata"]["namespace"]: each["rules"]
        for each in manifests(json.dumps(EVERYTHING))
        if each["kind"] == "Role" and "operations" in each["metadata"]["name"]
    }

    named = {namespace: rules[0]["resourceNames"] for namespace, rules in roles.items()}
    assert named == {"shop": ["web", "worker"], "2024": ["web"]}
    assert [rule["verbs"] for rule in roles["shop"]] == [["get", "patch"], ["list"]]


def test_alertmanager_is_let_in_only_while_a_profile_has_incidents():
    def heard(services):
        values = {"planner": "offline", "network": {"alertmanager": [CONTROLLER]}}
        policy = rendered("NetworkPolicy", values=values | {"services": services})["registry"]
        return policy["spec"]["ingress"][0]["from"]

    assert CONTROLLER in heard(SERVICES)
    assert CONTROLLER not in heard({})


def test_a_chosen_namespace_may_send_crashes_to_the_address_that_a_dsn_names():
    shop = {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "shop"}}}
    values = {"planner": "offline", "network": {"registryClients": [shop]}}
    policies = rendered("NetworkPolicy", values=values)

    assert [name for name in policies if json.dumps(shop) in json.dumps(policies[name])] == [
        "registry"
    ]
    address = variables("console", values)["FIXWRIGHT_REGISTRY_URL"]
    assert address == "http://fixwright-registry.software-maintenance.svc:8080"


def test_offline_nobody_has_the_models_key_or_a_way_to_it():
    values = {"planner": "offline", "network": {"model": [{"ports": [{"port": 4443}]}]}}
    assert "fixwright-model" not in secrets_of(list(pods(values).values()))
    assert "4443" not in json.dumps(rendered("NetworkPolicy", values=values))
    assert "4443" in json.dumps(rendered("NetworkPolicy", values=values | {"planner": "model"}))


@pytest.mark.parametrize(("planner", "collects"), [("offline", "true"), ("model", "false")])
def test_paid_collection_starts_off(planner, collects):
    env = pods({"planner": planner})["coordinator"]["containers"][0]["env"]
    assert {"name": "FIXWRIGHT_COLLECT", "value": collects} in env
    assert {"name": "FIXWRIGHT_PLANNER", "value": planner} in env


def test_a_team_may_bring_its_own_database_and_do_without_the_forge():
    values = {
        "planner": "offline",
        "postgresql": {"urlSecret": "ours"},
        "forge": {"bundled": False},
    }
    assert rendered("PersistentVolumeClaim", values=values) == {}
    assert "ours" in secrets_of(pods(values)["source"])
    assert {"fixwright-postgresql", "fixwright-forge"}.isdisjoint(
        secrets_of([*pods(values).values()])
    )


def test_a_profile_and_a_setting_stay_the_text_that_they_were():
    text = "service: shop\r\nbudget: {tokens_per_case: 2000000}\n# {{ .Release.Name }} 'é\"\n---\n"
    values = {"planner": "offline", "services": {"007": text}, "env": {"NOTE": "$(POD_IP)"}}

    assert rendered("ConfigMap", values=values)["profiles"]["data"] == {"007.yaml": text}
    assert {"name": "NOTE", "value": "$$(POD_IP)"} in pods(values)["source"]["containers"][0]["env"]


def variables(name, values):
    listed = pods(values)[name]["containers"][0]["env"]
    named = {each["name"]: each.get("value") for each in listed}
    assert len(named) == len(listed)
    return named


def backend(values, path):
    """The service to which the Ingress sends that path, if any."""
    [rule] = rendered("Ingress", values=values)["viewer"]["spec"]["rules"]
    for each in rule["http"]["paths"]:
        below = each["pathType"] == "Prefix" and path.startswith(each["path"].rstrip("/") + "/")
        if below or path == each["path"]:
            return each["backend"]["service"]["name"].removeprefix("fixwright-")
    return None


def test_nothing_is_public_and_no_proxy_is_believed_unless_asked_for():
    assert rendered("Ingress") == {}
    for values in (EVERYTHING, PUBLIC):
        assert "signin" not in pods(values)
        assert "FIXWRIGHT_PROXY_SECRET" not in variables("registry", values)


@pytest.mark.parametrize(("values", "people"), [(PUBLIC, "registry"), (PROXIED, "signin")])
def test_the_ingress_serves_every_screen_and_never_the_mesh(values, people):
    for path in ["/", "/signin", "/signout", "/static/viewer.css", *(view.path for view in VIEWS)]:
        assert backend(values, path) == people, path
    programs = ["/api/cases", "/submissions", "/submissions/shop/1", "/webhooks/github"]
    programs += ["/webhooks/gitlab"]
    programs += [route.path for intake in receiving_intakes() for route in intake.routes()]
    for path in programs:
        assert backend(values, path) == "registry"
    for path in ("/capabilities/decide_push", "/openapi.json", "/healthz"):
        assert backend(values, path) is None

    tls = rendered("Ingress", values=values)["viewer"]["spec"]["tls"]
    assert tls == [{"hosts": ["fix.example.com"], "secretName": "tls"}]


def test_the_proxy_hears_only_the_controller_and_reaches_only_the_registry():
    policies = rendered("NetworkPolicy", values=PROXIED)
    proxy, [heard] = policies["signin"]["spec"], policies["registry"]["spec"]["ingress"]

    assert [rule["from"] for rule in proxy["ingress"]] == [[CONTROLLER]]
    assert named_in(proxy["egress"], "to", 8080) == {"registry"}
    assert CONTROLLER in heard["from"]
    assert '["signin"]' in json.dumps(heard)
    assert backend(PROXIED, "/oauth2/callback") == "signin"
    assert variables("registry", PROXIED)["FIXWRIGHT_APPROVER_GROUPS"] == "leads,$$(POD_IP)"


def test_the_proxys_cookie_is_secure_unless_tls_is_waived():
    plain = PROXIED | {"ingress": INGRESS | {"tlsSecret": "", "allowPlainHttp": True}}
    for values, scheme, secure in ((PROXIED, "https", "true"), (plain, "http", "false")):
        flags = pods(values)["signin"]["containers"][0]["args"]
        assert f"--redirect-url={scheme}://fix.example.com/oauth2/callback" in flags
        assert f"--cookie-secure={secure}" in flags


def test_the_console_knows_the_public_address_where_it_takes_tokens():
    assert variables("console", PUBLIC)["FIXWRIGHT_VIEWER_URL"] == "https://fix.example.com"
    assert "FIXWRIGHT_VIEWER_URL" not in variables("console", PROXIED)


def test_the_viewer_can_query_telemetry_and_link_to_jaeger():
    own = {"planner": "offline", "jaeger": {"bundled": True, "link": "https://j.example.com"}}
    bundled, policies = variables("registry", EVERYTHING), rendered("NetworkPolicy")

    assert bundled["FIXWRIGHT_LOKI_URL"] == "http://fixwright-loki:3100"
    assert bundled["FIXWRIGHT_JAEGER_LINK"] == "http://127.0.0.1:16686"
    assert variables("registry", own)["FIXWRIGHT_JAEGER_LINK"] == "https://j.example.com"
    assert "FIXWRIGHT_JAEGER_LINK" not in variables("registry", {"planner": "offline"})
    assert named_in(policies["registry"]["spec"]["egress"], "to", 16686) == {"jaeger"}
    assert "registry" in named_in(policies["jaeger"]["spec"]["ingress"], "from", 16686)


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({}, "planner"),
        (PUBLIC | {"ingress": INGRESS | {"tlsSecret": ""}}, "ingress.tlsSecret"),
        (PUBLIC | {"ingress": INGRESS | {"allowPlainHttp": True}}, "not both"),
        (PUBLIC | {"ingress": INGRESS | {"host": ""}}, "ingress.host"),
        (PUBLIC | {"network": {}}, "network.ingressController"),
        (EVERYTHING | {"oidc": OIDC}, "ingress.enabled"),
        (PUBLIC | {"oidc": OIDC | {"emailDomains": []}}, "oidc.emailDomains"),
        (PUBLIC | {"oidc": OIDC | {"issuerUrl": "http://id.example.com"}}, "issuerUrl"),
        (PUBLIC | {"oidc": OIDC | {"approvers": {"groups": ["a,b"]}}}, "groups"),
        ({"planner": "offline", "replica": 2}, "replica"),
        ({"planner": "offline", "loki": {"otlpUrl": "loki:3100"}}, "otlpUrl"),
        ({"planner": "offline", "services": {"shop": {"version": 1}}}, "shop"),
        (EVERYTHING | {"services": {"a": "incidents: {deployments: [web]}"}}, "NAMESPACE/NAME"),
        (
            EVERYTHING | {"services": {"a": "incidents: {deployments: [software-maintenance/b]}"}},
            "the release's namespace",
        ),
    ],
)
def test_wrong_values_are_refused_by_name(values, named):
    done = helm(json.dumps(values))
    assert done.returncode != 0
    assert named in done.stderr
