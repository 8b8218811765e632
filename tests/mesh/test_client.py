from contextlib import ExitStack

from fixwright.capabilities.registry import Instance
from fixwright.mesh import client
from fixwright.mesh.component import load_component
from fixwright.mesh.in_process import wait_until_listed
from fixwright.mesh.trust import ensure_identity
from tests.mesh.network import ask, hosted, operator_of, refusal_of


def test_what_nobody_offers_is_worth_asking_again(operator):
    refusal = refusal_of(ask, operator, "whisper")

    assert (str(refusal), refusal.problem.retryable) == ("No component offers whisper.", True)


def test_replicas_that_do_not_answer_are_passed_over(operator):
    (toy,) = operator.mesh.catalog().instances
    for url in ("nonsense", "http://127.0.0.1:port", operator.settings.registry_url):
        broken = Instance(**dict(toy) | {"instance": url, "url": url})
        operator.store.registrations.add(broken, 600)

    assert len(operator.mesh.catalog().instances) == 4
    assert ask(operator, "shout") == "HI"


def test_a_listing_counts_for_nothing_once_configuration_withdraws_it(operator, settings):
    ensure_identity(settings, "toy", ["ponder"])

    assert refusal_of(ask, operator, "shout").code == "unavailable"


def test_a_known_tool_stays_within_reach_while_the_registry_is_away(settings, toy, monkeypatch):
    monkeypatch.setattr(client, "ADDRESSES_FRESH_S", 0)
    with ExitStack() as registry:
        url = registry.enter_context(hosted(load_component("registry"), settings))
        with operator_of(settings, url) as node, hosted(toy.component, node.settings) as tool:
            wait_until_listed(node.mesh, [tool])
            registry.close()

            assert ask(node, "shout") == "HI"
            assert refusal_of(node.mesh.catalog).problem.retryable
