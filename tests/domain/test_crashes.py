from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fixwright.domain.admission import (
    HOUR_S,
    Backlog,
    Load,
    Opened,
    by_priority,
    is_burst_ongoing,
    reasons_to_wait,
)
from fixwright.domain.crash import Impact, is_infrastructure_failure
from fixwright.domain.observation import Frame, Raised, route_matches, without_ids
from fixwright.domain.profile import Profile
from fixwright.domain.revisions import guessed_names
from fixwright.domain.trigger import (
    OutageTrigger,
    SampleTrigger,
    ServerErrorTrigger,
    ViolationTrigger,
)

PROFILE = Profile(version=1, service="shop")
OUTAGE = Backlog(OutageTrigger(service="shop", symptom="Timeout"), None, False, False)
IDLE = Load(at_work=0, last_hour=[], drafts=0, crash_drafts=0)


@pytest.mark.parametrize(
    ("kind", "message", "expected"),
    [
        ("sqlalchemy.exc.OperationalError", "connection to server at x, port 5432 failed", True),
        ("sqlite3.OperationalError", "unable to open database file", True),
        ("sqlite3.OperationalError", "no such column: user.age", False),
        ("SequelizeConnectionRefusedError", "", True),
        ("Error", "connect ECONNREFUSED 127.0.0.1:5432", True),
        ("ECONNRESET", "", True),
        ("starlette.requests.ClientDisconnect", "", True),
        ("httpx.ReadTimeout", "", True),
        ("*net.OpError", "dial tcp: i/o timeout", True),
        ("MongooseError", "Operation `users.findOne()` buffering timed out after 10000ms", True),
        ("QueryFailedError", "Connection terminated unexpectedly", True),
        ("AxiosError", "timeout of 500ms exceeded", True),
        ("*fmt.wrapError", "query: dial tcp: connection refused", True),
        (
            "django.utils.connection.ConnectionDoesNotExist",
            "The connection 'x' doesn't exist",
            False,
        ),
        ("StripeConnectError", "", False),
        ("SessionTimeout", "", False),
        ("Error", "Cannot connect a node to itself", False),
        ("ValueError", "invalid literal for int(): 'connection refused'", False),
        ("TypeError", "Cannot read properties of undefined (reading 'timeout')", False),
    ],
)
def test_an_outage_is_told_from_a_defect(kind, message, expected):
    raised = Raised(type=kind, message=message)

    assert (
        is_infrastructure_failure(raised)
        == is_infrastructure_failure(Raised(type="Wrapped", cause=raised))
        == expected
    )


@pytest.mark.parametrize(
    ("function", "name"),
    [
        ("async UserService.find [as get]", "find"),
        ("new Cart", "Cart"),
        ("main.(*Server).handle", "handle"),
        ("main.routes.func1", ""),
        ("Object.<anonymous>", ""),
        ("<listcomp>", ""),
        ("?", ""),
    ],
)
def test_a_frames_function_is_named_as_the_source_names_it(function, name):
    assert Frame(path="a", function=function).name == name


def test_a_release_may_be_named_as_sentry_advises():
    assert {"1.4.0", "v1.4.0"} <= set(guessed_names("shop@1.4.0"))
    assert "4f2a9c1" in guessed_names("@acme/shop@4f2a9c1")


@given(st.integers(0) | st.uuids())
def test_an_id_does_not_split_a_route(name):
    operation = f"GET /v2/users/{name}/posts?page=2"

    assert without_ids(operation) == "GET /v2/users/{id}/posts"
    assert route_matches("GET /v2/users/{id}/posts", operation)
    assert not route_matches("GET /v2/users/{id}", operation)


@given(st.lists(st.lists(st.none() | st.sampled_from("abcdef"), min_size=1), min_size=1))
def test_harm_adds_up_however_it_is_split(parts):
    totals = [Impact.total(Impact.of_one(each, 1) for each in part) for part in parts]
    whole, callers = Impact.total(totals), [each for part in parts for each in part]

    assert (whole.requests, whole.callers) == (len(callers), len({*callers} - {None}))


def test_very_many_callers_are_estimated_in_bounded_room():
    impact = Impact.total(Impact.of_one(str(n % 20_000), n) for n in range(40_000))

    assert impact.callers == pytest.approx(20_000, rel=0.1)
    assert (len(impact.caller_hashes), impact.first_at, impact.last_at) == (1_025, 0, 39_999)
    assert str(impact).startswith("40,000 requests from about ")


def violating(name, since=0, callers=0):
    trigger = ViolationTrigger(service="shop", operation=name, rules=["total"])
    return Backlog(trigger, None, False, False, since, callers)


def crashing(name, requests):
    trigger = ServerErrorTrigger(service="shop", operation=name, status=500)
    return Backlog(trigger, None, False, False, impact=Impact(requests, [], 0, 0))


def held(backlogs, load=IDLE, **budget):
    found = reasons_to_wait(backlogs, Profile(version=1, service="shop", budget=budget), load, 20)
    return [each.trigger.about for each in backlogs if each.trigger.key in found]


def test_turns_go_by_callers_hurt_and_by_age():
    now = 10 * HOUR_S
    sample = replace(violating(""), trigger=SampleTrigger(service="shop", operation="sample"))
    waiting = [
        sample,
        violating("new", now - 1),
        violating("older", now - 2),
        violating("hurts five", now, callers=5),
        violating("has waited all day", 0),
    ]

    assert [each.trigger.about for each in by_priority(waiting, now)] == [
        "has waited all day",
        "hurts five",
        "older",
        "new",
        "sample",
    ]


def test_the_last_drafts_go_to_the_worst_crashes_and_hold_nothing_else_back():
    waiting = [crashing("few", 1), crashing("many", 9), OUTAGE, violating("v")]
    load = replace(IDLE, drafts=9, crash_drafts=4)

    assert held(waiting, load) == ["few"]
    assert held(waiting, load, open_drafts=9) == ["few", "many", "v"]
    assert held(waiting, load, open_drafts=12) == []


def test_one_group_cannot_use_up_the_hour_unless_a_person_asks():
    noisy, quiet = violating("noisy"), violating("quiet")
    load = replace(IDLE, last_hour=[Opened(noisy.trigger.key, 0)] * 4)

    assert held([noisy, quiet], load) == ["noisy"]
    assert held([replace(noisy, retry_asked=True)], load) == []
    assert held([noisy, quiet], load, cases_per_hour=4) == ["noisy", "quiet"]


def test_crashes_that_compete_are_ranked_once_their_burst_has_ended_or_after_a_minute():
    many = [crashing(str(n), 1) for n in range(6)]

    assert is_burst_ongoing(many, PROFILE, IDLE, last_crash_at=29, now=30)
    assert not is_burst_ongoing(many, PROFILE, IDLE, last_crash_at=20, now=30)
    assert not is_burst_ongoing(many, PROFILE, IDLE, last_crash_at=60, now=61)
    assert not is_burst_ongoing(many[:5], PROFILE, IDLE, last_crash_at=29, now=30)


def test_outages_and_defects_do_not_keep_each_other_waiting():
    waiting = [OUTAGE, crashing("defect", 1)]

    assert held(waiting, replace(IDLE, outages=[0] * 6)) == ["Timeout, an outage"]
    assert held(waiting, replace(IDLE, last_hour=[Opened(each, 0) for each in "abcdef"])) == [
        "defect"
    ]


def test_a_mistake_in_handling_an_outage_is_a_defect():
    down = Raised(type="ECONNREFUSED")

    assert not is_infrastructure_failure(Raised(type="UnboundLocalError", cause=down))
    assert is_infrastructure_failure(Raised(type="TypeError", message="fetch failed", cause=down))
