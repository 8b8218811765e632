from dataclasses import replace

import pytest

from fixwright.harness.preflight import planner_check
from fixwright.settings import load_settings
from tests.support.garage import ACCOUNT, APPROVES, PROPOSE, PUBLISH, REVIEW, stage_and_verify
from tests.support.projects import profile_of
from tests.support.provider import KEY, OPENAI, fails, plans, says

PRICES = dict.fromkeys(("big", "small"), (1, 2))
SIGNALS = {"requests_per_s": "requests", "p95_ms": "latency"}
INCIDENTS = {"prometheus": "http://127.0.0.1:9090", "signals": SIGNALS}


@pytest.fixture
def checked(provider):
    def run(key=KEY, **profile):
        models = {"plan_model": "big", "auxiliary_model": "small", "synthesis_model": "small"}
        settings = load_settings(
            OPENROUTER_API_KEY=key, model_base_url=provider.url, model_prices=PRICES, **models
        )
        found = planner_check(settings, profile_of(**profile))
        return found.status, found.detail

    return run


def test_each_role_and_each_model_is_asked(checked, provider):
    provider.credit = 12.5

    assert checked() == (
        "ok",
        f"big, small answered at {provider.url} (coordinator, repair, review, blind-tests); "
        "the key has $12.50 left",
    )
    asked = [(each["model"], "response_format" in each) for each in provider.requests["preflight"]]
    assert asked == [*[("big", True)] * 4, ("small", False), ("small", True)]


def test_an_incidents_agents_are_asked_where_there_are_incidents(checked, provider):
    status, detail = checked(incidents=INCIDENTS)

    assert status == "ok"
    assert "incident, performance, deployments, code" in detail
    assert all("response_format" in each for each in provider.requests["preflight"][:8])


@pytest.mark.slow
def test_what_it_sends_is_what_a_case_sends(garage, provider):
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify())
    provider.script("synthesis", ACCOUNT)
    provider.script("review", APPROVES)
    garage.run(provider)

    planner_check(garage.settings(provider), profile_of())

    coordinator, repair, review, _, _, synthesis = provider.requests["preflight"]
    tried = {"coordinator": coordinator, "repair": repair, "review": review, "synthesis": synthesis}
    for role, trial in tried.items():
        sent, apart = provider.requests[role][0], {"messages": [], "response_format": None}
        assert trial | apart == sent | apart
        assert all(step in steps_of(trial) for step in steps_of(sent))


def steps_of(request):
    """A case lists only the capabilities that are of use so far, and the trial all of them."""
    fields = request["response_format"]["json_schema"]["schema"]["properties"]
    return fields["steps"]["items"]["anyOf"] if "steps" in fields else [fields]


def test_a_schema_that_the_provider_refuses_is_named(checked, provider):
    provider.endpoint = replace(OPENAI, schema_error="The compiled grammar is too large.")

    status, detail = checked()

    assert status == "warning"
    assert "repair: big is asked without strict mode." in detail
    assert "The compiled grammar is too large." in detail


def test_too_little_credit_for_one_case_is_a_warning(checked, provider):
    provider.script("preflight", fails(503, "Busy"))
    provider.credit = 0.4

    assert checked() == ("warning", "The key has $0.40 of credit left, and a case may spend $1.00.")


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (fails(402, "Insufficient credits"), "The key is out of credit."),
        (fails(404, "No endpoints found"), "Check the model's name"),
        (says("Ready when you are!"), "not the JSON that was asked for"),
    ],
)
def test_a_model_that_cannot_be_used_is_named_with_the_reason(checked, provider, reply, said):
    provider.script("preflight", reply)

    status, detail = checked()

    assert (status, detail.partition(":")[0]) == ("failed", "big, for coordinator")
    assert said in detail


def test_a_wrong_key_fails(checked):
    status, detail = checked("sk-or-v1-wrong")

    assert (status, detail.endswith("Check OPENROUTER_API_KEY.")) == ("failed", True)
