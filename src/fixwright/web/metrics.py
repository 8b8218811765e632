"""The installation's metrics, read from the database so that replicas and restarts agree.

Labels come only from the installed profiles and components, and from fixed lists. Every series is
there from the start, at zero: a rule cannot see the first rise of one that was absent.
"""

import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import product
from types import SimpleNamespace
from typing import get_args

import anyio
from fastapi import APIRouter, Request, Response
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from fixwright.domain.case import Outcome
from fixwright.domain.errors import Credential, Refusal
from fixwright.domain.gate import Verdict
from fixwright.domain.notice import daily_budget_key
from fixwright.domain.profile import Profile
from fixwright.domain.rules import Standing
from fixwright.mesh.client import REGISTRY
from fixwright.mesh.component import installed_components
from fixwright.mesh.node import Node
from fixwright.mesh.routes import bearer_token, refusal_response, refusals
from fixwright.mesh.workers import as_refusal
from fixwright.store.approvals import ApprovalList
from fixwright.store.metrics import UNFINISHED, Gauges
from fixwright.store.notices import Result
from fixwright.store.observations import REREAD, Feed
from fixwright.web.receiver import require_token

ACTIVE = "active"

Values = Mapping[str, float] | Mapping[tuple[str, str], float]

# The name in the store, the metric's, its help, its label and that label's values.
_TOTALS = (
    ("outcome", "case_outcomes", "Outcomes that cases reached.", "outcome", get_args(Outcome)),
    ("verdict", "verdicts", "Receipts that the gate signed.", "verdict", get_args(Verdict)),
    ("model_call", "model_calls", "Model calls that ended.", "result", ("answered", "failed")),
    ("tokens", "model_tokens", "Tokens of those calls.", "direction", ("input", "output")),
    (
        "credential",
        "credential_failures",
        "Calls that failed for a missing or refused credential.",
        "credential",
        get_args(Credential),
    ),
    ("message", "messages", "Tries at the webhook, and drops.", "result", get_args(Result)),
)

log = logging.getLogger(__name__)

METRICS_TOKEN = "FIXWRIGHT_METRICS_TOKEN"
TIMEOUT_S = 8
"""Prometheus gives up after 10 s, and would then know less."""


def database_up(is_up: bool) -> Metric:
    text = "Whether the database answered. Without it there is no other metric."
    return GaugeMetricFamily("fixwright_database_up", text, is_up)


class Scrape:
    def __init__(self, node: Node) -> None:
        self._node, self._store, self._gauges = node, node.store, Gauges(node.store.database)
        self._now, self._services = time.time(), node.trust.services()
        self._profiles: dict[str, Profile] = {}
        for service in self._services:
            with suppress(Refusal):
                self._profiles[service] = node.trust.profile(service)

    def metrics(self) -> list[Metric]:
        parts = self._components, self._collection, self._cases, self._totals, self._messages
        return [database_up(True), *(metric for part in parts for metric in part())]

    def _components(self) -> Iterator[Metric]:
        names = [name for name in sorted(installed_components()) if self._is_deployed(name)]
        realm, alive = self._node.settings.mode.realm, self._store.registrations.alive()
        live = Counter(each.component for each in alive if each.realm == realm)
        instances = {name: live[name] for name in names}
        yield _gauge("component_instances", "Replicas that hold a lease.", instances, "component")

        jobs = {name: self._gauges.jobs(name) for name in names}
        counts = {(n, s): jobs[n].get(s, (0, 0))[0] for n, s in product(names, UNFINISHED)}
        yield _gauge("jobs", "Unfinished jobs.", counts, "component", "state")
        ages = {name: self._age(due for _, due in jobs[name].values()) for name in names}
        text = "How long the oldest due job has waited for a worker."
        yield _gauge("queue_age_seconds", text, ages, "component")

    def _is_deployed(self, component: str) -> bool:
        """One that is not has no key."""
        with suppress(Refusal):
            return component != REGISTRY and bool(self._node.trust.identity(component))
        return False

    def _collection(self) -> Iterator[Metric]:
        services, by_default = self._services, self._node.settings.collect
        yield GaugeMetricFamily("fixwright_services", "Installed profiles.", len(services))
        sources = {(name, _source(self._profiles.get(name))): 1 for name in services}
        text = "Where observations come from: feed, posted, none, or unreadable_profile."
        yield _gauge("service_info", text, sources, "service", "source")

        stored = {feed.name: feed for feed in self._store.observations.feeds()}
        feeds = {name: stored.get(name) or Feed(name=name) for name in services}
        enabled = {name: feed.collects(by_default) for name, feed in feeds.items()}
        yield _gauge("collection_enabled", "0 while it is paused.", enabled)
        problems = {name: bool(feed.problem) for name, feed in feeds.items()}
        yield _gauge("collection_failing", "1 while reading or admitting fails.", problems)
        held_back = {name: feed.held_back for name, feed in feeds.items()}
        yield _gauge("collection_held_back", "1 while too many violations wait.", held_back)
        last = {name: feed.collected_at or 0 for name, feed in feeds.items()}
        text = "When a page of the feed, or a post, was last stored. 0 is never."
        yield _gauge("collection_last_success_timestamp_seconds", text, last)

        lags = {
            name: self._age([through])
            for name, feed in feeds.items()
            if (name, "feed") in sources and (through := _read_through(feed))
        }
        yield _gauge("feed_lag_seconds", "How far reading is behind the present.", lags)
        failing = self._gauges.forges_failing(services)
        text = "1 while pull requests and issues cannot be followed."
        yield _gauge("forge_failing", text, {name: name in failing for name in services})
        yield from self._tallies()

    def _tallies(self) -> Iterator[Metric]:
        tallies, standings = self._gauges.tallies(), [*get_args(Standing), "crashed", "invalid"]
        seen = {
            (service, standing): tallies.get((service, "standing", standing), 0)
            for service, standing in product(self._services, standings)
        }
        yield _counter("observations", "Observations taken in.", seen, "service", "standing")
        rereads = {name: tallies.get((name, *REREAD), 0) for name in self._services}
        yield _counter("feed_rereads", "Readings from the start, after a reset.", rereads)

    def _cases(self) -> Iterator[Metric]:
        services, stored = self._services, self._gauges.cases()
        counts = {
            (service, outcome or ACTIVE): stored.get((service, outcome), 0)
            for service, outcome in product(services, [None, *get_args(Outcome)])
        }
        yield _gauge("cases", "Stored cases, by present outcome.", counts, "service", "outcome")
        asked = ApprovalList(self._store.database).pending()
        since = self._gauges.at_work_since(but_for=[case for _, case, _ in asked])
        ages = {name: self._age([since.get(name, self._now)]) for name in services}
        yield _gauge("case_age_seconds", "Of the oldest at work that awaits no approval.", ages)

        times = {name: [at for whose, _, at in asked if whose == name] for name in services}
        waiting = {name: len(each) for name, each in times.items()}
        yield _gauge("approvals_waiting", "Held pushes and destructive calls.", waiting)
        ages = {name: self._age(each) for name, each in times.items()}
        yield _gauge("approval_age_seconds", "Of the oldest of those.", ages)

    def _totals(self) -> Iterator[Metric]:
        services, store, totals = self._services, self._store, self._store.totals.all()
        for stored, name, text, label, values in _TOTALS:
            counts = {(s, v): totals.get((s, stored, v), 0) for s, v in product(services, values)}
            yield _counter(name, text, counts, "service", label)

        spent = {name: totals.get((name, "usd", ""), 0) for name in services}
        yield _counter("spend_usd", "Dollars for the model calls that ended.", spent)
        today = {name: store.model_calls.daily(name, 1)[0].usd for name in services}
        yield _gauge("spend_today_usd", "Since 00:00 UTC, with what is reserved.", today)
        limits = {name: each.budget.usd_per_day for name, each in self._profiles.items()}
        yield _gauge("daily_budget_usd", "The profile's budget.usd_per_day.", limits)
        met = {name: store.notices.has(daily_budget_key(name, self._now)) for name in services}
        yield _gauge("daily_budget_spent", "1 if it has refused a call today.", met)

    def _messages(self) -> Iterator[Metric]:
        backlogs = self._store.notices.backlogs()
        own = {name: backlogs.get(name, (0, self._now)) for name in self._services}
        waiting = {name: count for name, (count, _) in own.items()}
        yield _gauge("messages_waiting", "Messages that no webhook has taken yet.", waiting)
        ages = {name: self._age([since]) for name, (_, since) in own.items()}
        yield _gauge("message_age_seconds", "Of the oldest of those.", ages)

    def _age(self, times: Iterable[float]) -> float:
        """Of the earliest. None, or one that is still to come, has no age."""
        return round(self._now - min([self._now, *times]), 3)


def _read_through(feed: Feed) -> float:
    """A busy feed may never be read to its end. An observation's own date may be in the future."""
    observed_at = feed.observed_at or 0
    is_credible = observed_at <= (feed.collected_at or 0)
    return max(feed.caught_up_at or 0, observed_at if is_credible else 0)


def _source(profile: Profile | None) -> str:
    if profile is None:
        return "unreadable_profile"
    if profile.evidence.feed:
        return "feed"
    return "posted" if profile.finds_violations or profile.evidence.sample else "none"


def _gauge(name: str, text: str, values: Values, *labels: str) -> Metric:
    family = GaugeMetricFamily(f"fixwright_{name}", text, labels=labels or ["service"])
    return _filled(family, values)


def _counter(name: str, text: str, values: Values, *labels: str) -> Metric:
    family = CounterMetricFamily(f"fixwright_{name}", text, labels=labels or ["service"])
    return _filled(family, values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Values) -> Metric:
    for key, value in values.items():
        family.add_metric([key] if isinstance(key, str) else key, value)
    return family


def routes(node: Node) -> APIRouter:
    """Its token is not in the database, so a scrape can report that the database is down."""
    token = bearer_token("metrics_token", f"The value of {METRICS_TOKEN}.")
    router = APIRouter(responses=refusals(), dependencies=[token])

    @router.get(
        "/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}}
    )
    async def metrics(request: Request) -> Response:
        """The installation's metrics for Prometheus, with FIXWRIGHT_METRICS_TOKEN as the bearer."""
        try:
            require_token(node.settings, request, METRICS_TOKEN)
            found = await _read(node)
            text = generate_latest(SimpleNamespace(collect=lambda: found))
        except Exception as error:
            return refusal_response(as_refusal(error))
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    return router


async def _read(node: Node) -> list[Metric]:
    why = f"The database did not answer in {TIMEOUT_S} s."
    try:
        with anyio.move_on_after(TIMEOUT_S):
            return await anyio.to_thread.run_sync(
                lambda: Scrape(node).metrics(), abandon_on_cancel=True
            )
    except Refusal as refusal:
        why = str(refusal)
    log.warning("no metrics: %s", why)
    return [database_up(False)]
