"""What stands between a verified candidate and a pull request, with a scripted model."""

import pytest

from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    PROPOSE,
    PUBLISH,
    REGRESSION,
    REVIEW,
    edits,
    stage_and_verify,
)
from tests.support.provider import KEY, concludes, fails, plans, says, step

REPORT = "fee(4, 50) gives 1000. I expected 1150."
WHOLE_WAY = plans(PROPOSE, REVIEW, PUBLISH)
BLIND = """\
from garage.fees import fee

def test_once():
    assert fee(2, 10) == 590

def test_never_negative():
    assert f"a  {fee(1, 400)}" == "a  0"
"""
WRITES = concludes(path="tests/test_blind.py", content=BLIND)


@pytest.fixture(autouse=True)
def _model(provider, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    monkeypatch.setenv("FIXWRIGHT_MODEL_BASE_URL", provider.url)


def approves(**more):
    return concludes(verdict="approve", summary="It is right.", **more)


@pytest.mark.guarantee
def test_a_disagreement_reaches_the_repairer_and_then_the_pull_request(provider, fixwright):
    peeks = plans(step("peek", "read_file", path="garage/fees.py", candidate="c1"))
    broken = concludes(path="tests/test_blind.py", content="import nothing_like_it\n")
    answer = [{"caution": "second_opinion", "answer": "The contract sets no floor."}]
    provider.script(
        "coordinator", WHOLE_WAY, plans({**PROPOSE, "problem": "Again."}, REVIEW, PUBLISH)
    )
    provider.script(
        "repair", stage_and_verify(), stage_and_verify(edits=edits(test=REGRESSION + "\n"))
    )
    provider.script("second-opinion", peeks, broken, WRITES)
    provider.script("review", concludes(verdict="request_changes", summary="Look again."))
    provider.script("review", APPROVES, approves(answers=answer, still_wrong="A fee can be <0."))
    provider.script("synthesis", ACCOUNT)

    body = fixwright(0, "fix", "repository", "--report", REPORT)["pull_request"]["body"]

    blind = provider.told("second-opinion")
    assert "- voucher * hours" in blind
    assert "- voucher\n" not in blind
    assert "'candidate' was unexpected" in provider.last_message("second-opinion", 1)
    assert "nothing_like_it" in provider.last_message("second-opinion", 2)
    assert "test_never_negative (fails at the base)" in provider.told("repair", 1)
    assert "Unanswered: second_opinion" in provider.last_message("review")
    assert "A fee can be <0." in provider.told("synthesis")
    assert "**Also changes:** Other inputs than the test's, such as `fee(" in body
    assert "**Still wrong:** A fee can be \\<0. It fails 1 test of the second opinion" in body
    assert "The change passes 1, of which 1 fail on the base." in body
    assert "It **fails** `tests/test_blind.py::test_never_negative`" in body
    assert "'a  -100' == 'a  0'" in body
    assert "The contract sets no floor." in body


@pytest.mark.slow
def test_a_hole_is_put_to_the_repairer_and_its_failure_then_loses_nothing(provider, fixwright):
    fix = "hours * RATE - voucher if voucher < 5000 else 0"
    provider.script("coordinator", WHOLE_WAY)
    provider.script("repair", stage_and_verify(edits=edits(fix)), fails(400, "No such model."))
    provider.script("second-opinion", fails(400, "No such model."))
    provider.script("review", APPROVES)
    provider.script("synthesis", ACCOUNT)

    body = fixwright(0, "fix", "repository", "--report", REPORT)["pull_request"]["body"]

    assert "the tests still pass" in provider.last_message("repair")
    assert "the tests still pass" in body
    assert "There is no second opinion" in body


@pytest.mark.slow
def test_a_verified_fix_is_reviewed_before_the_repairer_can_spend_the_rest(provider, fixwright):
    def costing(usd, reply):
        return says(reply.body["choices"][0]["message"]["content"], usd=usd)

    with_a_hole = edits("hours * RATE - voucher if voucher < 5000 else 0")
    provider.script("coordinator", WHOLE_WAY)
    provider.script("repair", costing(0.6, stage_and_verify(edits=with_a_hole)))
    provider.script("repair", costing(0.15, plans(step("s", "search_code", pattern="x"))))
    provider.script("review", APPROVES)
    provider.script("synthesis", ACCOUNT)

    assert fixwright(0, "fix", "repository", "--report", REPORT)["pull_request"]

    assert "40% of its budget left" in provider.last_message("repair")


@pytest.mark.slow
def test_the_repairer_reads_and_runs_a_candidate_for_as_long_as_it_likes(
    garage, provider, fixwright
):
    (garage.repository / "garage/AGENTS.md").symlink_to("../docs/guide.md")
    garage.commit({"docs/guide.md": "Count in pence.\n", "other/AGENTS.md": "Count in pounds.\n"})
    script = "from garage.fees import fee\nprint(fee(1, 0))\nprint(fee(4, 50))"
    looks = plans(
        step("stage", "stage_candidate", edits=edits()),
        step("read", "read_file", path="tests/test_voucher.py", candidate="${stage.candidate}"),
        step("search", "search_code", pattern="voucher$", candidate="${stage.candidate}"),
        step("uses", "find_references", name="fee", candidate="${stage.candidate}"),
        step("shell", "run_experiment", command="ls tests | wc -l", candidate="${stage.candidate}"),
        step(
            "both",
            "run_experiment",
            script=script,
            candidate="${stage.candidate}",
            beside_base=True,
        ),
    )
    more = [plans(step("s", "search_code", pattern=f"x{n}")) for n in range(13)]
    provider.script("coordinator", WHOLE_WAY)
    provider.script("repair", looks, *more, stage_and_verify())
    provider.script("review", APPROVES)
    provider.script("synthesis", ACCOUNT)

    fixwright(0, "fix", "repository", "--report", REPORT)

    brief, seen = provider.told("repair", 0), provider.last_message("repair", 1)
    assert "Count in pence." in brief
    assert "Count in pounds." not in brief
    assert '["other/AGENTS.md"]' in brief
    assert "fee(4, 50) == 1150" in seen
    assert "garage/fees.py:5:    return hours * RATE - voucher" in seen
    assert "5 in test_voucher_once: assert fee" in seen
    assert "\n2\n" in seen
    assert " 300\n-1000\n+1150" in seen
