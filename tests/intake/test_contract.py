"""What every registered intake must do.

A new one needs a valid input: in `BODIES` under its route's name, or in `REPLIES` under its own.
"""

import gzip
import hmac
import time
from contextlib import suppress
from unittest.mock import patch

import httpx
import pytest
import yaml

from fixwright.capabilities.evidence import FeedPage
from fixwright.capabilities.publication import Issues, Runs
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.forge import Issue, IssueLink
from fixwright.domain.record import canonical
from fixwright.domain.viewers import dsn_key
from fixwright.ingest import settle_due
from fixwright.intake.protocol import (
    JSON,
    DsnKey,
    ObserverToken,
    PollingIntake,
    ReceivingIntake,
    SharedToken,
    Signature,
)
from fixwright.intake.registered import intakes, receiving_intakes
from fixwright.mesh.trust import install_profiles
from fixwright.settings import load_settings
from fixwright_agents.coordinator.polling import run_poll
from tests.intake.test_alert import INCIDENTS, alert
from tests.intake.test_sentry import envelope, event, forwarded
from tests.support.projects import observed
from tests.support.triggers import ci_run
from tests.support.viewer import viewer_of

SECRET = "a-secret-of-the-contract"
LIMIT = 10_000

ROUTES = {route.name: route for intake in receiving_intakes() for route in intake.routes()}
POLLERS = {name: each for name, each in intakes().items() if isinstance(each, PollingIntake)}

SEEN = observed("a", {"item": "tea"}, {"total": 1})
THROWN = [{"key": "exception.type", "value": {"stringValue": "KeyError"}}]
SPAN = {
    "traceId": "1" * 32,
    "spanId": "2" * 16,
    "events": [{"name": "exception", "attributes": THROWN}],
}
LOG = {"timeUnixNano": "1700000000000000000", "attributes": THROWN}
BODIES = {
    "sentry_envelope": envelope(event()),
    "sentry_event": canonical(event()),
    "sentry_webhook": canonical({"data": {"error": forwarded("shop")}}),
    "otlp_traces": canonical({"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]}),
    "otlp_logs": canonical({"resourceLogs": [{"scopeLogs": [{"logRecords": [LOG]}]}]}),
    "post_observations": canonical(SEEN.plain()),
    "alertmanager": canonical({"alerts": [alert(service="shop")]}),
}
"""By route: a body that holds one thing to store."""

LINK = IssueLink(repository="acme/shop", number=7, url="https://forge.example/7")
REPLIES = {
    "ci": Runs(runs=[ci_run()]),
    "feed": FeedPage(observations=[SEEN], invalid=[], next=None),
    "issue": Issues(issues=[Issue(link=LINK, title="Tea is free", body="", label_event=1)]),
}
"""By intake: what the capability that it asks gives, with one thing to store."""


def routes_where(holds):
    return pytest.mark.parametrize("name", [name for name in ROUTES if holds(ROUTES[name])])


every_route = pytest.mark.parametrize("name", ROUTES)


class Registry:
    def __init__(self, viewer):
        self.node, self.store, self.url = viewer.node, viewer.node.store, viewer.url
        self.token = viewer.token("observer", "shop")

    def post(self, name, body=None, *, secret=None, **headers):
        """With a valid credential, unless `secret` takes its place."""
        route, query = ROUTES[name], {}
        body = BODIES.get(name, b"{}") if body is None else body
        headers = {key.replace("_", "-"): value for key, value in headers.items()}
        match credential := route.credential:
            case ObserverToken():
                headers["Authorization"] = f"Bearer {secret or self.token}"
            case DsnKey():
                query[credential.parameter] = secret or dsn_key(self.token)
            case SharedToken():
                headers["Authorization"] = f"Bearer {secret or SECRET}"
            case Signature():
                key = (secret or SECRET).encode()
                headers[credential.header] = hmac.new(key, body, "sha256").hexdigest()
        url = self.url + route.path.format_map(dict.fromkeys(route.parameters, "1"))
        headers["Content-Type"] = JSON
        return httpx.post(url, content=body, params=query, headers=headers, trust_env=False)

    def poll(self, name, ask):
        with patch.object(self.node.mesh, "ask", ask):
            run_poll(self.node, self.node.trust.profile("shop"), POLLERS[name])

    def stored(self):
        """How many things it holds, once no trace waits for more."""
        settle_due(self.store, self.node.trust.profile("shop"), time.time() + 60)
        observations = self.store.observations.newest("shop", 100)
        return len([*observations, *self.store.alerts.waiting("shop"), *self.store.cases.listed()])


@pytest.fixture
def environment():
    variables = (getattr(route.credential, "variable", None) for route in ROUTES.values())
    return dict.fromkeys(filter(None, variables), SECRET) | {"FIXWRIGHT_REQUEST_BYTES": str(LIMIT)}


@pytest.fixture
def start(tmp_path, monkeypatch, environment):
    profile = {"version": 1, "service": "shop", "incidents": INCIDENTS, "ci": {"repair": True}}
    profile["evidence"] = {"feed": "http://127.0.0.1:9/feed"}
    (tmp_path / "shop.yaml").write_text(yaml.safe_dump(profile))

    def started(**changed):
        for name, value in (environment | changed).items():
            monkeypatch.setenv(name, value)
        settings = load_settings(home=tmp_path / "home")
        install_profiles(settings, [tmp_path / "shop.yaml"])
        return viewer_of(settings)

    return started


@pytest.fixture
def registry(start):
    with start() as viewer:
        yield Registry(viewer)


def test_each_intake_receives_or_polls_and_no_two_share_a_route():
    routes = [route for intake in receiving_intakes() for route in intake.routes()]
    paths = [path for route in routes for path in (route.path, *route.aliases)]

    assert all(isinstance(each, ReceivingIntake | PollingIntake) for each in intakes().values())
    assert (len(ROUTES), len(set(paths))) == (len(routes), len(paths))


def test_each_route_is_described_with_its_credential_and_its_body(registry):
    paths = httpx.get(f"{registry.url}/openapi.json", trust_env=False).json()["paths"]

    for route in ROUTES.values():
        described = paths[route.path]["post"]
        assert (described["description"], len(described["security"])) == (route.description, 1)
        assert described["requestBody"]["content"].keys() == route.accepts.keys()
        assert {str(route.status.value), "401", "413"} <= described["responses"].keys()


@every_route
def test_what_is_not_authenticated_too_large_or_unreadable_is_not_stored(registry, name):
    large = b" " * (LIMIT + 1)

    assert registry.post(name, secret="wrong").status_code == 401
    assert registry.post(name, large).status_code == 413
    compressed = registry.post(name, gzip.compress(large), Content_Encoding="gzip")
    assert compressed.status_code == (413 if ROUTES[name].accepts_compressed else 415)
    for body in (b"", b"\x89PNG\0\xff", b"{", b"[" * 5_000, b"null", b"[1]", b"{}"):
        assert registry.post(name, body).status_code < 500
    assert registry.stored() == 0


@routes_where(lambda route: isinstance(route.credential, SharedToken | Signature))
def test_a_route_is_not_served_until_its_secret_is_set(start, name):
    variable = ROUTES[name].credential.variable
    with start(**{variable: " "}) as viewer:
        answer = Registry(viewer).post(name)

    assert (answer.status_code, variable in answer.text) == (404, True)


@routes_where(lambda route: route.name in BODIES)
def test_it_answers_only_what_it_has_stored_and_a_repeat_adds_nothing(registry, name):
    def unavailable(*_, **__):
        raise Outage("database_unavailable", "No answer from db.internal.")

    with patch.object(registry.store.database, "write", unavailable):
        refused = registry.post(name)

    assert (refused.status_code, "db.internal" in refused.text) == (503, False)
    for _ in range(2):
        assert (registry.post(name).status_code, registry.stored()) == (ROUTES[name].status, 1)


@routes_where(
    lambda route: route.name in BODIES and isinstance(route.credential, ObserverToken | DsnKey)
)
def test_a_token_that_is_revoked_stops_at_once(registry, name):
    assert registry.post(name).status_code == ROUTES[name].status
    (token,) = registry.store.viewer_tokens.listed()
    registry.store.viewer_tokens.revoke(token.id)

    assert [registry.post(name).status_code for _ in range(2)] == [401, 401]


@routes_where(lambda route: route.name in BODIES and route.is_telemetry)
def test_telemetry_past_its_rate_is_told_when_to_send_again(start, name):
    with start(FIXWRIGHT_TELEMETRY_PER_S="1") as viewer:
        registry = Registry(viewer)
        answers = (registry.post(name) for _ in range(20))
        refused = next(each for each in answers if each.is_error)

    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")


@pytest.mark.parametrize("name", POLLERS)
def test_a_poll_stores_nothing_while_its_source_is_down_and_asks_nothing_while_paused(
    registry, name
):
    asked = []

    def down(ask, scope):
        asked.append(scope.service)
        raise Outage("service_unavailable", "It is down.")

    with suppress(Refusal):
        registry.poll(name, down)
    assert (registry.stored(), set(asked) <= {"shop"}) == (0, True)

    asked.clear()
    registry.store.observations.pause("shop", True)
    registry.poll(name, down)
    assert asked == []


@pytest.mark.parametrize("name", REPLIES)
def test_what_two_polls_find_is_stored_once(registry, name):
    for _ in range(2):
        registry.poll(name, lambda ask, scope: REPLIES[name])
        assert registry.stored() == 1


def test_every_intake_has_a_valid_input_here():
    routes = {route.name for intake in receiving_intakes() for route in intake.routes()}
    polled = {name for name, intake in intakes().items() if isinstance(intake, PollingIntake)}

    assert (routes, polled) == (set(BODIES), set(REPLIES))
