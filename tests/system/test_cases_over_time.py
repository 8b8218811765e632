"""With no model: what becomes of further violations as pull requests and revisions come and go."""

import pytest

from tests.support.garage import DEFECT, FILES, FIX

MENDED = {"garage/fees.py": FILES["garage/fees.py"].replace(DEFECT, FIX)}


def assessments(garage):
    group = garage.store.cases.listed()[0].trigger
    return garage.store.assessments.of_group("garage", group.key, 10)


@pytest.mark.slow
def test_a_repeat_is_proved_a_duplicate_even_after_the_assessment_has_expired(garage):
    garage.write_profile(assessments={"recheck_after_s": 0.001})
    with garage.maintained():
        first = garage.ended()
        assert [each.expired for each in assessments(garage)] == [True]
        garage.write_profile(assessments={"recheck_after_s": 3600})
        garage.park(hours=3, voucher=20)
        second = garage.ended(2)

        for hours in range(2, 1200):
            garage.park(hours, voucher=5)
        garage.collected()

    assert (first["outcome"], second["outcome"]) == ("draft_pr_opened", "existing_remediation")
    assert "No model wrote or reviewed this change" in first["pull_request"]["body"]
    assert (second["pull_request"], second["linked_case"]) == (first["pull_request"], first["id"])
    assert garage.store.journal.executions(second["id"]) == []
    assert [each.expired for each in assessments(garage)] == [False, True]
    assert [case["observations"] for case in garage.cases()] == [1, 1199]


@pytest.mark.slow
def test_a_merged_pull_request_is_linked_while_the_old_revision_still_serves(garage):
    with garage.maintained():
        first = garage.ended()
        garage.git("merge", "--quiet", "--no-ff", "-m", "Merge", *garage.branches)
        garage.git("branch", "--quiet", "-d", *garage.branches)
        garage.park(hours=3, voucher=20)
        second = garage.ended(2)

    assert (second["outcome"], second["linked_case"]) == ("existing_remediation", first["id"])
    assert garage.branches == []


@pytest.mark.slow
def test_a_closed_pull_request_is_not_proposed_again_until_a_person_retries(garage):
    with garage.maintained():
        garage.ended()
        garage.git("branch", "--quiet", "-D", *garage.branches)
        garage.park(hours=3, voucher=20)
        declined = garage.ended(2)
        assert (declined["outcome"], garage.branches) == ("declined", [])

        garage.store.cases.retry(garage.store.cases.get(declined["id"]), "Ann")
        assert garage.ended(3)["outcome"] == "draft_pr_opened"


@pytest.mark.slow
def test_a_second_defect_in_the_same_group_gets_its_own_pull_request(garage):
    weeks = "    if hours == 168:\n        return hours + RATE\n    return"
    source = FILES["garage/fees.py"].replace("    return", weeks)
    garage.serving = garage.observations[1]["revision"] = garage.commit({"garage/fees.py": source})

    def both_kinds():
        garage.feed_down = True  # so that all arrive in one page
        for number in range(30):
            garage.park(hours=3 + number, voucher=20)
            garage.park(hours=168, fee=468, plate=f"WEEK-{number}")
        garage.feed_down = False

    with garage.maintained():
        garage.ended()
        both_kinds()
        second = garage.ended(2)
        both_kinds()
        third = garage.ended(3)

    assert second["outcome"] == "draft_pr_opened"
    assert DEFECT in garage.git("show", f"{second['pull_request']['branch']}:garage/fees.py")
    assert (third["outcome"], third["observations"]) == ("existing_remediation", 60)
    assert "Pull request 1 covers others." in third["reason"]


@pytest.mark.slow
def test_a_fix_that_was_merged_and_then_reverted_is_proposed_again(garage):
    with garage.maintained():
        garage.ended()
        garage.git("merge", "--quiet", *garage.branches)
        garage.git("revert", "--no-edit", "HEAD")
        garage.park(hours=3, voucher=20)

        assert garage.ended(2)["outcome"] == "draft_pr_opened"


@pytest.mark.slow
def test_a_serving_revision_older_than_the_replay_driver_does_not_block_the_repair(garage):
    driver = (garage.repository / "replay.py").read_text()
    garage.git("rm", "--quiet", "replay.py")
    garage.observations[1]["revision"] = garage.commit({"NEWS": "No driver yet.\n"})
    garage.commit({"replay.py": driver})

    assert garage.run()["outcome"] == "draft_pr_opened"


def test_a_fix_that_is_on_the_base_but_not_deployed_is_already_fixed(garage):
    garage.commit(MENDED)

    assert garage.run()["outcome"] == "already_fixed"


@pytest.mark.slow
def test_after_an_ending_violations_only_count_until_the_revision_changes(garage):
    garage.serving = garage.commit(MENDED)
    garage.observations.clear()
    garage.park(hours=4, voucher=50)
    with garage.maintained():
        first = garage.ended()
        assert (first["outcome"], "Replay was not used" in first["reason"]) == ("needs_human", True)
        garage.park(hours=5, voucher=50)
        garage.collected()
        assert [case["observations"] for case in garage.cases()] == [2]

        garage.serving = garage.commit({"NEWS": "A release.\n"})
        garage.park(hours=6, voucher=50)
        assert garage.ended(2)["observations"] == 1


@pytest.mark.slow
def test_where_the_search_finds_nothing_the_case_says_what_was_tried(garage):
    wanted = {"name": "receipt", "expect": {"result.receipt": '"paid " + string(result.fee)'}}
    garage.write_profile(rules=[wanted], limits={"search_s": 20})

    case = garage.run()

    assert (case["outcome"], garage.branches) == ("needs_human", [])
    assert "The search proved no repair" in case["reason"]
    assert "garage/fees.py" in case["reason"]


def test_offline_a_sample_needs_a_person(garage):
    garage.write_profile(rules=[], evidence={"sample": 1})

    case = garage.run()

    assert (case["outcome"], case["usage"]["model_calls"]) == ("needs_human", 0)
    assert "only a model can judge" in case["reason"]


@pytest.mark.slow
def test_a_broken_driver_is_the_owners_to_mend_and_its_words_stay_private(garage):
    garage.commit({"replay.py": "import sys\nsys.exit('cannot read ' + sys.stdin.read())\n"})
    garage.serving = garage.observations[1]["revision"] = garage.git("rev-parse", "HEAD")

    case = garage.run()

    assert case["outcome"] == "needs_human"
    assert "cannot read" in case["reason"]
    assert "AB-1234-CD" not in case["reason"]
