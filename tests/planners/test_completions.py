import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.spend import Cost
from fixwright.planners.completions import read_completion, read_prices, refused
from fixwright.planners.planner import NoReply

KEYS = ["choices", "message", "content", "usage", "error", "finish_reason", "prompt_tokens", "cost"]
documents = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
)


def completion(usage):
    choice = {"finish_reason": "stop", "message": {"content": "hi"}}
    return b"\n\n" + json.dumps({"choices": [choice], "usage": usage}).encode()


@pytest.mark.parametrize(
    ("extra", "price", "usd"),
    [
        ({"cost": 0.5}, (1, 1), 0.5),
        ({}, (0.25, 2), 6.5),
        ({}, None, None),
        ({"cost": -1}, None, None),
    ],
)
def test_cost_is_the_providers_else_the_prices_else_unknown(extra, price, usd):
    reply = read_completion(
        completion({"prompt_tokens": 10, "completion_tokens": 2, **extra}), price
    )

    assert reply.cost == Cost(input_tokens=10, output_tokens=2, usd=usd)


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0}])
def test_usage_that_nobody_counted_leaves_the_reservation_standing(usage):
    assert read_completion(completion(usage), (1, 1)).cost is None


@given(documents)
def test_any_body_gives_text_or_a_named_fault(document):
    try:
        outcome = read_completion(json.dumps(document).encode(), None).text
    except NoReply as fault:
        outcome = str(fault)
    assert outcome


@pytest.mark.parametrize(
    ("status", "error", "retry_after", "retryable", "wait_s"),
    [
        (400, {}, None, False, 0),
        (402, {}, None, False, 0),
        (402, {}, "3", True, 3),
        (429, {}, "Wed, 21 Oct 2026 07:28:00 GMT", True, 0),
        (503, {"availability": {"retryable": False}}, None, False, 0),
        (404, {"availability": {"retryable": True}}, None, True, 0),
    ],
)
def test_which_refusals_are_worth_another_try(status, error, retry_after, retryable, wait_s):
    fault = refused(status, json.dumps({"error": error}).encode(), retry_after)

    assert (fault.problem.retryable, fault.wait_s) == (retryable, wait_s)


def test_a_routers_negative_price_is_no_price():
    models = [
        {"id": "a", "pricing": {"prompt": "0.1", "completion": "0"}},
        {"id": "auto", "pricing": {"prompt": "-1", "completion": "-1"}},
        "junk",
    ]

    assert read_prices(json.dumps({"data": models}).encode()) == {"a": (0.1, 0)}
