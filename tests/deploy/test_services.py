import json

import pytest

from deployer.github import credentials, demo_address
from deployer.services import kept_for, open_flows, read_service, what_is_left
from fixwright.domain.errors import BadInput

FEED = {"feed": "http://garage.parking.svc/feed", "record": None}
TOKENS = {"GARAGE_TOKEN": " secret-1\n"}
SIGNALS = {"p95_ms": "latency", "requests_per_s": "traffic"}
INCIDENTS = {"prometheus": "http://prometheus.monitoring.svc:9090", "signals": SIGNALS}
PAGER = {"name": "pager", "url": "https://pager.example:8443/mcp"}


def test_a_folder_is_to_be_copied_into_the_forge(garage):
    garage.write_profile(evidence=FEED)

    service = read_service(garage.profile, TOKENS)

    assert (service.local, service.token) == (garage.repository, "secret-1")
    assert service.profile.repository == "http://fixwright-forge:8080/garage.git"
    assert service.profile.base_branch == "main"


def test_the_source_tool_gets_the_read_token_and_publication_the_other(garage):
    garage.write_profile(evidence=FEED, repository="https://git.example/a/b.git")
    tokens = {"FIXWRIGHT_GIT_TOKEN": "w/@", "FIXWRIGHT_GIT_READ_TOKEN": "r"}

    assert read_service(garage.profile, TOKENS | tokens).git_logins == {
        "publication": "https://fixwright:w%2F%40@git.example/a/b.git",
        "source": "https://fixwright:r@git.example/a/b.git",
    }


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"evidence": {}}, r"evidence\.feed: a pod cannot reach"),
        ({"evidence": FEED | {"token_env": "OTHER"}}, "OTHER is not set"),
        ({"repository": "git@git.example:a/b.git"}, "FIXWRIGHT_GIT_TOKEN"),
        ({"repository": "https://me:token@git.example/a.git"}, "no login"),
        ({"repository": "nowhere"}, "not a git repository"),
        ({"base_branch": "trunk"}, "base_branch"),
        ({"service": "café"}, "ASCII"),
        ({"incidents": INCIDENTS}, "FIXWRIGHT_ALERT_TOKEN"),
        ({"incidents": INCIDENTS | {"token_env": "METRICS"}}, "METRICS is not set"),
        ({"incidents": INCIDENTS | {"prometheus": "http://localhost"}}, "prometheus: a pod cannot"),
        ({"indexes": {"url": "https://a.example", "password_env": "INDEX"}}, "INDEX is not set"),
        ({"indexes": {"url": "http://localhost:3141"}}, "indexes.0.url: a pod cannot"),
        ({"mcp": [PAGER | {"token_env": "PAGER"}]}, "PAGER is not set"),
        ({"mcp": [{"name": "wiki", "command": "wiki", "env": ["WIKI"]}]}, "WIKI is not set"),
    ],
)
def test_what_cannot_work_on_a_cluster_is_refused_first(garage, settings, said):
    garage.write_profile(**{"evidence": FEED, **settings})

    with pytest.raises(BadInput, match=said):
        read_service(garage.profile, TOKENS)


def test_exactly_the_flows_of_the_profiles_are_open():
    profile = (
        "{version: 1, service: a, repository: 'https://g:8443/a', evidence: {feed: 'http://a'}}"
    )
    values = {"services": {"a": profile}, "network": {"git": [{"ports": [{"port": 22}]}]}}

    open_flows(values)

    assert values["network"] == {
        "git": [{"ports": [{"port": 8443}]}],
        "services": [{"ports": [{"port": 80}]}],
        "index": [{"ports": [{"port": 443}]}],
        **{name: [] for name in ("prometheus", "mcp", "alertmanager")},
    }


def test_prometheus_and_mcp_servers_are_reached_and_alertmanager_is_let_in():
    servers = [PAGER, {"name": "wiki", "command": "wiki"}]
    profile = {"version": 1, "service": "a", "incidents": INCIDENTS, "mcp": servers}
    values = {"services": {"a": json.dumps(profile)}}

    open_flows(values)

    beside = [{"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "monitoring"}}}]
    assert values["network"]["prometheus"] == [{"to": beside}]
    assert values["network"]["alertmanager"] == beside
    assert values["network"]["mcp"] == [{"ports": [{"port": 8443}]}, {"ports": [{"port": 443}]}]


def test_a_profiles_index_is_reached_and_its_password_outlasts_a_deployment():
    index = {"url": "https://a.example:3141/simple", "password_env": "INDEX"}
    values = {"services": {"a": json.dumps({"version": 1, "service": "a", "indexes": index})}}

    open_flows(values)

    assert values["network"]["index"][-1] == {"ports": [{"port": 3141}]}
    assert kept_for("workspace", values, {"INDEX": "x", "UV_INDEX": "old"}) == {"INDEX": "x"}


def test_on_github_the_source_tool_gets_only_the_read_token():
    given = {"GITHUB_TOKEN": "w", "GITHUB_READ_TOKEN": "r", "GITHUB_WEBHOOK_SECRET": "s"}

    assert credentials(given) == {
        "publication": {"GITHUB_TOKEN": "w", "GITHUB_READ_TOKEN": "r"},
        "source": {"GITHUB_READ_TOKEN": "r"},
        "registry": {"GITHUB_WEBHOOK_SECRET": "s"},
    }


@pytest.mark.parametrize(
    "spelling", ["a/b", "github.com/a/b", "https://github.com/a/b/", "git@github.com:a/b.git"]
)
def test_the_demos_repository_may_be_spelt_in_any_way(spelling):
    given = {"FIXWRIGHT_DEMO_REPOSITORY": spelling}

    assert demo_address(given | {"GITHUB_TOKEN": "w"}).clone_url == "https://github.com/a/b.git"
    with pytest.raises(BadInput, match="GITHUB_TOKEN"):
        demo_address(given)


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ({}, ["token create shop", "registryClients"]),
        ({"network": {"registryClients": [{"podSelector": {}}]}}, ["token create shop"]),
        ({"ingress": {"enabled": True}, "planner": "model"}, ["token create shop", "collect on"]),
    ],
)
def test_the_owner_is_told_what_a_crash_still_needs(values, wanted):
    said = what_is_left("shop", {"planner": "offline", "network": {}} | values)

    assert all(words in line for words, line in zip(wanted, said, strict=True))
