"""No case and no service is without a cause and a next step."""

import re
from dataclasses import replace
from itertools import product
from typing import get_args

import pytest

from fixwright.domain import holds
from fixwright.domain.actions import Action
from fixwright.domain.case import Ending, Outcome, PullRequest
from fixwright.domain.errors import Problem
from fixwright.domain.status import STATES, Retry, Situation, status_of
from tests.store.records import case
from tests.support.incidents import BRIEF
from tests.support.triggers import trigger_of

PLACE = {
    "repository": "/srv/my shop",
    "base": "0",
    "branch": "fixwright/c",
    "title": "",
    "body": "",
}
BRANCH = PullRequest(number=7, url="file:///7.md", **PLACE)
PAGE = PullRequest(number=7, url="https://forge.example/pull/7", **PLACE)
ACTION = Action(
    id="1",
    role="r",
    capability="undo",
    arguments={},
    brief=BRIEF,
    preview=None,
    asked_at=0,
    lapses_at=60,
)
DOWN = Problem(code="unavailable", message="The model is down.")
ORIGINS = "feed", "fix", "verify", "submission", "issue", "alert", "finding", "ci"

# Every state, with what its next step says and what it offers, for a violation.
EXPECTED = {
    "running": ("Nothing to do yet", []),
    "parked": ("It resumes by itself", []),
    "awaiting_review": ("Its submitter asks", []),
    "awaiting_approval": ("approve or deny its push", ["decide"]),
    "draft_pr_opened": ("merge or close it", ["review"]),
    "existing_remediation": ("Merge and deploy that fix", ["review", "retry"]),
    "merged": ("Deploy it", []),
    "confirmed_fixed": ("Nothing to do", []),
    "recurred": ("The fix was not enough", ["retry"]),
    "declined": ("The fault is still there", ["retry"]),
    "denied": ("The fault is still there", ["retry"]),
    "already_fixed": ("Deploy the base branch", ["retry"]),
    "no_defect": ("if you agree", ["retry"]),
    "not_reproduced": ("if you agree", ["retry"]),
    "needs_human": ("Fix it by hand", ["retry"]),
    "failed": ("Put that right", ["retry"]),
    "over_budget": ("Raise that budget", ["retry"]),
    "mitigated": ("Open a repair case", ["repair"]),
    "verified": ("merge it", []),
    "rejected": ("Correct the change", ["retry"]),
    "inconclusive": ("what kept the gate from telling", ["retry"]),
}


def situation(state, origin="feed", request=PAGE, **facts):
    own = case("c").model_copy(update={"trigger": trigger_of(origin)})
    if state in get_args(Outcome):
        ending = Ending(outcome=state, reason="So it ended.", pull_request=request)
        own = own.model_copy(update={"ending": ending})
    else:
        facts |= {"progress": state, "parked_by": DOWN if state == "parked" else None}
    return Situation(own, **facts)


def kinds(status):
    return [each.kind for each in status.options]


@pytest.mark.parametrize("state", STATES)
def test_every_state_says_what_to_do(state):
    origin = "alert" if state == "mitigated" else "feed"
    held = "c1" if state == "awaiting_approval" else None
    status = status_of(situation(state, origin, held=held, has_observations=True, is_blamed=True))

    words, offered = EXPECTED[state]
    assert (words in status.next_step, kinds(status)) == (True, offered), status


def test_whatever_has_happened_there_is_a_cause_and_a_step_that_can_be_taken():
    happenings = [
        *({"absent": "coordinator"}, {"action": ACTION}, {"held": "c1"}, {"later": "l"}, {}),
        *({"retry": Retry("Ann", *more)} for more in ([], ["n"], [None, holds.open_drafts(1)])),
        *({"firing": 2}, {"is_blamed": True}, {"repair": case("r")}, {"request": BRANCH}),
    ]
    for state, origin, facts, has_any in product(STATES, ORIGINS, happenings, (True, False)):
        now = situation(state, origin, has_observations=has_any, **facts)
        status = status_of(now)

        assert re.fullmatch(r"\w.+\.", status.cause, re.DOTALL), now
        assert re.fullmatch(r"[A-Z].+\.", status.next_step), now
        assert all(each.command or each.url for each in status.options), now
        assert ("retry it" in status.next_step) <= ("retry" in kinds(status)), now
        if now.case.policy.instead_of_retry or (origin == "feed" and not has_any):
            assert "retry" not in kinds(status), now


def test_every_kind_of_hold_has_a_cause_and_a_next_step():
    made = [
        *(holds.no_profile("shop"), holds.not_running("coordinator"), holds.backlog_full()),
        *(holds.problem_with(part, "It is down.") for part in ("profile", "feed", "forge")),
        *(
            holds.paused("shop", by_default=a, is_used_up=b)
            for a, b in product([True, False], repeat=2)
        ),
        *(holds.daily_budget("It is spent."), holds.at_work(3), holds.open_drafts(5)),
        *(
            holds.hourly([1], 1),
            holds.hourly([], 0),
            holds.fair_share([1], 1, 2),
            holds.same_fault(),
        ),
    ]

    assert {each.kind for each in made} == set(get_args(holds.Kind))
    assert all(each.cause.endswith(".") and each.next_step.endswith(".") for each in made)


def test_the_hour_frees_when_enough_of_its_cases_have_aged():
    opened = [600, 0, 60]

    assert holds.hourly(opened, 4) is None
    assert "01:00:01Z" in holds.hourly(opened, 3).next_step
    assert "01:01:01Z" in holds.hourly(opened, 2).next_step  # the limit was lowered


@pytest.mark.parametrize(
    ("facts", "command"),
    [
        ({}, "git pull --no-rebase '/srv/my shop' fixwright/c"),
        (
            {"is_checkout": True, "base_branch": "main"},
            "cd '/srv/my shop' && git switch main && git merge fixwright/c",
        ),
    ],
)
def test_a_branch_comes_with_the_command_that_merges_it(facts, command):
    (option,) = status_of(situation("draft_pr_opened", request=BRANCH, **facts)).options
    assert option.command == command


@pytest.mark.parametrize(
    ("now", "words", "offered"),
    [
        (situation("draft_pr_opened", retry=Retry("Ann", "n")), "merge or close it", ["review"]),
        (situation("existing_remediation", original="declined"), "declined since", ["review"]),
        (
            situation("denied", "alert", firing=1, other_incident="o"),
            "Case o is looking",
            ["follow"],
        ),
    ],
)
def test_the_step_follows_what_has_happened_since(now, words, offered):
    assert (words in status_of(now).next_step, kinds(status_of(now))) == (True, offered)


def test_an_incident_leads_with_the_present():
    denied = situation("denied", "alert", firing=1, is_blamed=True)
    merged = situation("merged").case

    assert status_of(denied).cause.startswith("1 alert still fires. The defect is still in the")
    assert kinds(status_of(denied)) == ["repair", "retry"]
    assert kinds(status_of(replace(denied, firing=0, repair=case("r")))) == ["follow"]
    assert "still in" not in status_of(replace(denied, repair=merged)).cause
