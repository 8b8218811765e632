import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deployer.configuration import DATABASE_SECRET, INDEX_SECRET, MODEL_SECRET, configure
from deployer.flows import is_on_this_machine, rules_for
from deployer.target import Target
from fixwright.domain.errors import BadInput
from fixwright.settings import Settings, load_settings

KEY = "sk-or-v1-0123456789abcdef"


@pytest.fixture
def configured(monkeypatch):
    def run(context=None, **environment):
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        return configure(Target(context=context), load_settings(), environment)

    return run


def test_with_no_settings_kind_is_offline_with_everything_bundled(configured):
    made = configured()

    assert made.values["planner"] == "offline"
    assert made.values["jaeger"] == made.values["loki"] == {"bundled": True}
    assert "postgresql" not in made.values
    assert made.warnings == []


def test_another_cluster_is_told_that_it_has_no_telemetry(configured):
    made = configured("staging")

    assert {"jaeger", "loki"}.isdisjoint(made.values)
    assert ["FIXWRIGHT_JAEGER_OTLP_URL" in each for each in made.warnings] == [True, False]


def test_no_secret_is_among_the_values(configured):
    made = configured(
        OPENROUTER_API_KEY=KEY,
        FIXWRIGHT_PLAN_MODEL="a/b",
        FIXWRIGHT_DATABASE_URL="postgresql://me:hunter22@db.example:6432/x",
        UV_DEFAULT_INDEX="https://me:hunter22@index.example:8443/simple",
        UNRELATED_TOKEN="hunter22",
    )

    assert KEY not in json.dumps(made.values)
    assert "hunter22" not in json.dumps(made.values)
    assert made.secrets[MODEL_SECRET] == {"api-key": KEY}
    assert [*made.secrets[INDEX_SECRET], *made.secrets[DATABASE_SECRET]] == [
        "UV_DEFAULT_INDEX",
        "url",
    ]
    assert made.values["env"] == {"FIXWRIGHT_PLAN_MODEL": "a/b"}
    assert made.values["network"]["database"] == [{"ports": [{"port": 6432}]}]
    assert {"ports": [{"port": 8443}]} in made.values["network"]["index"]


def test_a_setting_reaches_the_pods_unless_it_is_a_secret_or_a_folder(configured):
    tuned = {"FIXWRIGHT_TELEMETRY_PER_S": "10", "FIXWRIGHT_MODEL_EFFORT": "low"}
    kept_back = {
        f"FIXWRIGHT_{name.upper()}": "https://example.org/a"
        for name, field in Settings.model_fields.items()
        if re.search("SecretStr|Path", str(field.annotation))
    }

    assert {"FIXWRIGHT_HOME", "FIXWRIGHT_NOTIFY_URL"} < kept_back.keys()
    assert configured(**tuned, **kept_back).values["env"] == tuned


def test_an_offline_cluster_is_not_given_the_key(configured):
    made = configured(OPENROUTER_API_KEY=KEY, FIXWRIGHT_PLANNER="offline")

    assert (made.values["planner"], made.secrets[MODEL_SECRET]) == ("offline", {})


def test_settings_for_this_machine_are_passed_over_and_named(configured):
    made = configured(
        FIXWRIGHT_DATABASE_URL="postgresql://me@127.0.0.1/x",
        OTEL_EXPORTER_OTLP_ENDPOINT="http://localhost:4318",
        PIP_EXTRA_INDEX_URL="file:///wheels",
    )

    assert "postgresql" not in made.values
    assert made.values["jaeger"] == {"bundled": True}
    assert made.secrets[INDEX_SECRET] == {}
    assert [each.split()[0] for each in made.warnings] == [
        *("FIXWRIGHT_DATABASE_URL", "OTEL_EXPORTER_OTLP_ENDPOINT", "PIP_EXTRA_INDEX_URL")
    ]


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"FIXWRIGHT_PLANNER": "model"}, "OPENROUTER_API_KEY"),
        ({"FIXWRIGHT_PLANNER": "replay"}, "FIXWRIGHT_PLANNER"),
        ({"FIXWRIGHT_LOKI_OTLP_URL": "https://me:hunter22@loki"}, "OTEL_EXPORTER_OTLP_HEADERS"),
        ({"FIXWRIGHT_LOKI_OTLP_URL": "loki:3100"}, "FIXWRIGHT_LOKI_OTLP_URL"),
        ({"OPENROUTER_API_KEY": KEY, "FIXWRIGHT_MODEL_BASE_URL": "http://[::1]:1"}, "host.docker"),
    ],
)
def test_what_cannot_work_in_a_pod_is_refused(configured, settings, named):
    with pytest.raises(BadInput, match=named):
        configured(**settings)


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        ("https://shop.example/feed", {"ports": [{"port": 443}]}),
        (
            "http://10.1.2.3/x",
            {"to": [{"ipBlock": {"cidr": "10.1.2.3/32"}}], "ports": [{"port": 80}]},
        ),
        (
            "http://shop.sales.svc.cluster.local:80/orders/{record_id}",
            {
                "to": [
                    {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "sales"}}}
                ]
            },
        ),
        ("postgresql+psycopg://me:p/#?ss@db/x", {"ports": [{"port": 5432}]}),
    ],
)
def test_an_address_gives_its_rule(url, rule):
    assert rules_for([url]) == [rule]


@given(st.lists(st.builds("http://{}:{}".format, st.ip_addresses(v=4), st.integers(1, 65535))))
def test_rules_only_grow_and_only_once(urls):
    rules = rules_for(urls)

    assert len(rules) == len(set(urls))
    assert rules_for(urls, rules) == rules


@pytest.mark.parametrize("url", ["http://127.0.0.1.example", "http://localhost.example"])
def test_a_name_that_only_looks_local_is_not(url):
    assert not is_on_this_machine(url)


def test_jaegers_link_is_for_a_browser_so_it_may_be_on_this_machine(configured):
    made = configured(FIXWRIGHT_JAEGER_LINK="http://127.0.0.1:9")
    assert made.values["jaeger"] == {"bundled": True, "link": "http://127.0.0.1:9"}

    with pytest.raises(BadInput, match="FIXWRIGHT_JAEGER_LINK"):
        configured(FIXWRIGHT_JAEGER_LINK="jaeger:16686")
