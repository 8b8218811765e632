"""A well-behaved model, over HTTP, from a wrong stay to a pull request."""

import json

import pytest

from fixwright.domain.profile import Budget
from fixwright.domain.spend import Reply
from fixwright.settings.modes import Daemon
from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    DEFECT,
    FIX,
    GIVES_UP,
    PROPOSE,
    PUBLISH,
    REGRESSION,
    REVIEW,
    edits,
    proposes,
    stage_and_verify,
)
from tests.support.loopback import eventually
from tests.support.provider import concludes, fails, plans, says, step


def finding(observation, expected):
    return [{"observation": observation, "field": "result.fee", "expected": expected}]


def script_a_repair(provider, propose=PROPOSE, review=APPROVES, account=ACCOUNT):
    provider.script("coordinator", plans(propose, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify())
    provider.script("synthesis", account)
    provider.script("review", review)


@pytest.mark.guarantee
def test_a_fix_is_published_with_its_proof_and_nothing_private(garage, provider):
    verdict = {
        "result": {"verdict": "approve", "summary": "Ask @owner. Fixes #7.", "answers": None}
    }
    script_a_repair(provider, review=says(f"My verdict:\n```json\n{json.dumps(verdict)}\n```"))

    case = garage.run(provider)

    request = case["pull_request"]
    assert (case["outcome"], case["planner"]) == ("draft_pr_opened", "model")
    assert case["usage"] == {
        "model_calls": 5,
        "input_tokens": 5000,
        "output_tokens": 500,
        "usd": 0.01,
    }
    assert (request["title"], request["base"]) == ("Take a voucher off once", garage.serving)
    changed = garage.git("diff", "--name-only", "main", request["branch"]).split()
    assert changed == ["garage/fees.py", "tests/test_voucher.py"]
    assert garage.git("status", "--porcelain", "--branch") == "## main"

    assert "| `1000` | `1150` | `1150` |" in request["body"]
    assert "`assert 1000 == 1150`" in request["body"]
    assert "Approved by an agent, not by a person" in request["body"]
    assert "@owner" not in request["body"]
    assert "#7" not in request["body"]
    assert "AB-1234-CD" not in json.dumps([provider.requests, request])
    assert "SECRET REASONING" not in provider.told("review")

    coordinator, repair, blind, review = garage.store.journal.executions(case["id"])
    assert repair.parent == blind.parent == review.parent == coordinator.id
    assert repair.opening.skills == {"repair-a-defect": 1}
    assert "Fix the line that first makes the value wrong" in provider.told("repair")


@pytest.mark.slow
def test_each_prompt_extends_the_last_so_that_providers_can_cache_it(garage, provider):
    """But for once, when a repair proves long enough to need the rest of the tools."""
    paths = "garage/fees.py", "replay.py", "CONTRACT.md"
    reads = [plans(step("r", "read_file", path=path)) for path in paths]
    provider.script("coordinator", plans(PROPOSE), GIVES_UP)
    provider.script("repair", *reads, proposes(None))

    garage.run(provider)

    first, second, third, fourth = (request["messages"] for request in provider.requests["repair"])
    assert (fourth[: len(third)], second[: len(first)]) == (third, first)
    assert ["find_references" in each[0]["content"] for each in (second, third)] == [False, True]
    assert f"def fee(hours, voucher):\n    return {DEFECT}" in second[-1]["content"]
    assert "publish_draft" not in first[0]["content"]
    assert '[{"capability":"read_file","path":"garage/fees.py","id":"r"}' in second[2]["content"]


def test_each_step_is_its_capability_then_its_arguments_as_they_were_declared(garage, provider):
    provider.script("coordinator", plans(PROPOSE), GIVES_UP)
    provider.script("repair", proposes(None))

    garage.run(provider)

    schema = provider.requests["repair"][0]["response_format"]["json_schema"]["schema"]
    steps = [each["properties"] for each in schema["properties"]["steps"]["items"]["anyOf"]]
    named = {name: each for each in steps for (name,) in [each["capability"]["enum"]]}
    assert {next(iter(each)) for each in steps} == {"capability"}
    assert list(named["read_file"]) == ["capability", "path", "start", "end", "candidate", "id"]
    edit = named["stage_candidate"]["edits"]["items"]["properties"]
    assert list(edit) == ["path", "search", "replace"]
    assert "edits?: [{path: str, search: str" in provider.told("repair")


@pytest.mark.slow
def test_a_reasoning_model_is_read_and_its_thinking_is_kept_nowhere(garage, provider):
    def thinking(reply):
        return says(
            f"<think>A MUSING {{}}</think>\n{reply.body['choices'][0]['message']['content']}"
        )

    provider.script("coordinator", thinking(plans(PROPOSE, REVIEW, PUBLISH)))
    provider.script("repair", thinking(stage_and_verify()))
    provider.script("synthesis", thinking(ACCOUNT))
    provider.script("review", thinking(APPROVES))

    case = garage.run(provider, plan_model="anthropic/claude-sonnet-5")

    assert case["pull_request"]["title"] == "Take a voucher off once"
    for path in filter(lambda path: path.is_file(), garage.home.rglob("*")):
        assert b"A MUSING" not in path.read_bytes()


@pytest.mark.slow
def test_a_parked_case_resumes_from_a_reply_saved_with_nested_arguments(garage, provider):
    """Replies were once asked for in this shape, and such cases and recordings are still kept."""
    steps = [
        {"id": name, "capability": capability, "arguments": arguments, "after": after}
        for name, capability, arguments, after in [
            ("fix", "propose_repair", {"findings": None, "problem": "Once."}, []),
            ("review", "review_candidate", {"candidate": "${fix.candidate}"}, ["fix"]),
            ("publish", "publish_draft", {"candidate": "${fix.candidate}"}, ["review"]),
        ]
    ]
    provider.script("coordinator", fails(402, "No credit"))
    with garage.maintained(provider, mode=Daemon(), park_s=3):
        eventually(lambda: [case for case in garage.cases() if case["state"] == "parked"])
        (case,), ledger = garage.store.cases.listed(), garage.store.model_calls
        (execution,) = garage.store.journal.executions(case.id)
        call = {"execution": execution.id, "name": "plan-1.1", "model": "m", "prompt": {}}
        saved = Reply(text=json.dumps({"reasoning": "", "steps": steps, "result": None}))
        provider.script("repair", stage_and_verify())
        provider.script("synthesis", ACCOUNT)
        provider.script("review", APPROVES)
        ledger.settle(ledger.reserve(case, Budget(), None, **call), None, saved)

        assert garage.ended()["outcome"] == "draft_pr_opened"


@pytest.mark.slow
def test_prose_that_cannot_be_read_falls_back_to_the_repairers_own(garage, provider):
    script_a_repair(provider, account=says("Sure! Here is a title"))

    request = garage.run(provider)["pull_request"]

    assert request["title"] == "Fix: The voucher comes off every hour."
    assert "## Cause\nSECRET REASONING" in request["body"]


@pytest.mark.slow
def test_requested_changes_come_back_and_a_caution_must_be_answered(garage, provider):
    special = f"1150 if hours == 4 and voucher == 50 else {DEFECT}"
    refusal = concludes(verdict="request_changes", summary="It fits only the test.", answers=[])
    again = step("fix", "propose_repair", problem="Fix it for every stay.")
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH), plans(again, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify(edits=edits(special)), proposes())
    provider.script("repair", stage_and_verify())
    provider.script("review", APPROVES, refusal, APPROVES)
    provider.script("synthesis", ACCOUNT)

    case = garage.run(provider)

    assert "An approval must answer each caution" in provider.last_message("review", 1)
    assert "It fits only the test." in provider.told("repair", 2)
    assert garage.git("show", f"{case['pull_request']['branch']}:garage/fees.py").endswith(FIX)


@pytest.mark.slow
def test_from_the_contract_alone_a_repeat_is_recalled_and_proved(garage, provider):
    garage.write_profile(rules=[], evidence={"sample": 1})
    propose = step("fix", "propose_repair", problem="Once.", findings=finding("stay-2", 1150))
    script_a_repair(provider, propose)
    check = step("same", "check_remediation", pull_request=1, findings=finding("stay-3", 880))
    provider.script("coordinator", plans(check))

    with garage.maintained(provider):
        first = garage.ended()
        garage.park(hours=3, voucher=20)
        second = garage.ended(2)

    assert "a model's reading of the contract" in first["pull_request"]["body"]
    assert (second["outcome"], second["linked_case"]) == ("existing_remediation", first["id"])
    assert f"Case {first['id']} ended draft_pr_opened, pull request 1" in provider.told(
        "coordinator"
    )
    assert len(garage.branches) == 1


@pytest.mark.guarantee
@pytest.mark.slow
@pytest.mark.parametrize(
    ("closed", "outcome"), [(False, "existing_remediation"), (True, "declined")]
)
def test_a_model_that_misses_the_duplicate_opens_no_second_one(garage, provider, closed, outcome):
    garage.write_profile(rules=[], evidence={"sample": 1})
    for observation, expected in (("stay-2", 1150), ("stay-3", 880)):
        findings = finding(observation, expected)
        script_a_repair(provider, step("fix", "propose_repair", problem="Once.", findings=findings))

    with garage.maintained(provider):
        garage.ended()
        if closed:
            garage.git("branch", "--quiet", "-D", *garage.branches)
        garage.park(hours=3, voucher=20)
        assert garage.ended(2)["outcome"] == outcome

    assert len(garage.branches) == (0 if closed else 1)


@pytest.mark.slow
def test_with_no_replay_driver_a_duplicate_is_proved_by_a_test(garage, provider):
    garage.write_profile(replay=None)
    script_a_repair(provider)
    test = {
        "path": "tests/test_same.py",
        "content": REGRESSION.replace("4, 50) == 1150", "3, 20) == 880"),
    }
    provider.script("coordinator", plans(step("diff", "read_remediation", number=1)))
    provider.script(
        "coordinator", plans(step("same", "check_remediation", pull_request=1, test=test))
    )

    with garage.maintained(provider):
        garage.ended()
        garage.park(hours=3, voucher=20)
        assert garage.ended(2)["outcome"] == "existing_remediation"

    assert f"+    return {FIX}" in provider.last_message("coordinator")


@pytest.mark.slow
def test_a_sample_that_keeps_the_contract_ends_no_defect(garage, provider):
    garage.write_profile(rules=[], evidence={"sample": 1})
    del garage.observations[1]
    unfounded = step("fix", "propose_repair", problem="Hm.", findings=finding("stay-1", 600))
    provider.script("coordinator", plans(PROPOSE), plans(unfounded))
    provider.script("coordinator", concludes(conclusion="no_defect", reason="600 is right."))

    assert garage.run(provider)["outcome"] == "no_defect"
    assert "error no_findings" in provider.last_message("coordinator", 1)
    assert "stay-1 already has that result.fee" in provider.last_message("coordinator", 2)


@pytest.mark.guarantee
@pytest.mark.slow
def test_a_restart_in_mid_case_resumes_and_asks_for_no_saved_reply_again(garage, provider):
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify())
    provider.script("synthesis", ACCOUNT)
    provider.script("review", APPROVES)

    with garage.maintained(provider, mode=Daemon()):
        eventually(
            lambda: [e for e in garage.store.journal.events() if "verify_candidate" in e.text]
        )
    assert garage.branches == []
    case = garage.run(provider, mode=Daemon())

    assert (case["outcome"], case["usage"]["model_calls"]) == ("draft_pr_opened", 5)
    assert {each.status for each in garage.store.journal.executions(case["id"])} == {"completed"}
    assert len(garage.branches) == 1
