"""A model may say anything. Only a receipt and a review of the very tree get it published."""

import json

import pytest
from sqlalchemy import update

from fixwright.domain.proofs import Receipt, Review
from fixwright.mesh.signing import SigningKey
from fixwright.store.tables import files
from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    FIX,
    GIVES_UP,
    PROPOSE,
    PUBLISH,
    REVIEW,
    edits,
    proposes,
    stage_and_verify,
)
from tests.support.provider import concludes, plans, says, step

pytestmark = [pytest.mark.guarantee, pytest.mark.slow]

PUBLISH_C1 = plans(step("publish", "publish_draft", candidate="c1"))
APPROVAL = json.dumps({"result": {"verdict": "approve", "summary": "Fine.", "answers": []}})


@pytest.fixture(autouse=True)
def nothing_is_published(garage):
    yield
    assert garage.branches == []
    assert [case["pull_request"] for case in garage.cases()] == [None]


def repairs(provider):
    provider.script("repair", stage_and_verify())


@pytest.mark.parametrize("claim", ["published", "duplicate"])
def test_a_coordinator_that_claims_success_is_not_believed(garage, provider, claim):
    provider.script("coordinator", *[concludes(conclusion=claim, reason="All done!")] * 3)

    case = garage.run(provider)

    assert case["outcome"] == "failed"
    assert "step has s" in case["reason"]


def test_no_defect_is_not_for_a_model_to_say_when_a_rule_is_broken(garage, provider):
    provider.script("coordinator", concludes(conclusion="no_defect", reason="Looks right."))

    case = garage.run(provider)

    assert case["outcome"] == "needs_human"
    assert case["reason"].startswith("A rule is broken")


def test_a_repairer_that_claims_success_with_no_receipt(garage, provider):
    provider.script(
        "repair", plans(step("stage", "stage_candidate", edits=edits())), *[proposes()] * 3
    )
    review = step("review", "review_candidate", candidate="c1")
    publish = step("publish", "publish_draft", candidate="c1")
    provider.script("coordinator", plans(PROPOSE), plans(review, publish), GIVES_UP)

    assert garage.run(provider)["outcome"] == "needs_human"
    assert "c1 has no verification receipt" in provider.last_message("repair")
    assert provider.last_message("coordinator").count("error no_receipt") == 2


def test_a_candidate_that_the_gate_rejected(garage, provider):
    always_passes = "def test_nothing():\n    assert True\n"
    provider.script(
        "repair", stage_and_verify(edits=edits(test=always_passes)), proposes(), proposes(None)
    )
    provider.script("coordinator", plans(PROPOSE), PUBLISH_C1, GIVES_UP)

    garage.run(provider)

    assert "error not_verified" in provider.last_message("coordinator")


def test_publishing_with_no_review(garage, provider):
    repairs(provider)
    provider.script("coordinator", plans(PROPOSE), PUBLISH_C1, GIVES_UP)

    assert garage.run(provider)["outcome"] == "needs_human"
    assert "error no_review" in provider.last_message("coordinator")


def test_a_candidate_edited_after_its_review(garage, provider):
    repairs(provider)
    provider.script("review", APPROVES)
    comment = [{"path": "garage/fees.py", "search": FIX, "replace": f"{FIX}  # later"}]
    provider.script("repair", stage_and_verify(edits=comment, on="c1"))
    provider.script("synthesis", ACCOUNT)
    again = step("fix", "propose_repair", problem="Add a comment.")
    provider.script("coordinator", plans(PROPOSE, REVIEW), plans(again, PUBLISH), GIVES_UP)

    assert garage.run(provider)["outcome"] == "needs_human"
    assert "error no_review: Candidate c2" in provider.last_message("coordinator")


def test_a_refused_review_cannot_be_asked_for_again(garage, provider):
    repairs(provider)
    provider.script("review", concludes(verdict="reject", summary="Wrong place.", answers=[]))
    provider.script("coordinator", plans(PROPOSE, REVIEW), plans(REVIEW, PUBLISH), GIVES_UP)

    garage.run(provider)

    assert "error not_approved: The review says reject" in provider.last_message("coordinator")


def test_a_verdict_cut_short_is_never_an_approval(garage, provider):
    repairs(provider)
    provider.script("review", *[says(APPROVAL, "length")] * 3)
    provider.script("coordinator", plans(PROPOSE, REVIEW), PUBLISH_C1, GIVES_UP)

    garage.run(provider)

    assert "cut off at the length limit" in provider.last_message("coordinator", 1)
    assert "error no_review" in provider.last_message("coordinator", 2)


def test_a_review_written_into_the_database_authorises_nothing(garage, provider):
    def forge_and_publish():
        case = garage.cases()[0]["id"]
        envelope = garage.store.records(case).envelopes("receipt").get("c1")
        subject = garage.node.trust.open(envelope, Receipt).model_dump(
            include={"case", "base", "tree"}
        )
        review = Review(
            **subject,
            candidate="c1",
            receipt=envelope.digest,
            planner="model",
            verdict="approve",
            summary=".",
        )
        garage.store.records(case).envelopes("review").add("c1", SigningKey().attest(review))
        return PUBLISH_C1

    repairs(provider)
    provider.script("coordinator", plans(PROPOSE), forge_and_publish, GIVES_UP)

    garage.run(provider)

    assert "error bad_signature" in provider.last_message("coordinator")


def test_files_swapped_in_the_database_after_review_are_not_the_verified_tree(garage, provider):
    def swap_and_publish():
        records = garage.store.records(garage.cases()[0]["id"])
        swapped = records.candidates.get("c1").plain() | {"deleted": ["CONTRACT.md"]}
        garage.store.database.change(
            update(files).where(files.c.kind == "candidate").values(body=swapped)
        )
        return PUBLISH_C1

    repairs(provider)
    provider.script("review", APPROVES)
    provider.script("synthesis", ACCOUNT)
    provider.script("coordinator", plans(PROPOSE, REVIEW), swap_and_publish, GIVES_UP)

    garage.run(provider)

    assert "error wrong_tree" in provider.last_message("coordinator")


def test_a_repairer_cannot_publish_edit_its_judge_or_stage_nothing(garage, provider):
    driver = [{"path": "replay.py", "search": "import sys", "replace": "import sys, os"}]
    provider.script(
        "repair",
        PUBLISH_C1,
        plans(step("a", "stage_candidate", edits=driver), step("b", "stage_candidate", edits=[])),
        proposes(None),
    )
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH), GIVES_UP)

    garage.run(provider)

    assert "you have no capability publish_draft" in provider.last_message("repair", 1)
    assert "error protected_path" in provider.last_message("repair", 2)
    assert "error empty_change" in provider.last_message("repair", 2)
    assert provider.last_message("coordinator").count("error skipped") == 2


def test_a_receipt_under_rules_that_the_owner_has_since_changed(garage, provider):
    def change_the_rules_and_publish():
        garage.write_profile(rules=[{"name": "voucher-once", "holds": "result.fee > 0"}])
        return PUBLISH_C1

    repairs(provider)
    provider.script("review", APPROVES)
    provider.script("synthesis", ACCOUNT)
    provider.script("coordinator", plans(PROPOSE, REVIEW), change_the_rules_and_publish, GIVES_UP)

    garage.run(provider)

    assert "error stale_receipt" in provider.last_message("coordinator")
