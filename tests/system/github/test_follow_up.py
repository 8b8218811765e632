"""What people do to a draft, and what fixwright does then."""

import re

import pytest

from fixwright.settings.modes import Daemon
from tests.support.hosted import becomes, looked_twice, script_a_repair, script_a_revision
from tests.support.loopback import eventually
from tests.support.provider import concludes

pytestmark = pytest.mark.slow


def test_requested_changes_then_merge_then_redeploy_end_confirmed(
    garage, hosted, provider, monkeypatch
):
    repo = hosted.repo
    script_a_repair(provider)
    script_a_revision(provider)

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        [pull] = repo.pulls
        first = repo.git("rev-parse", f"{pull.head}^")
        repo.review(pull.number, "changes_requested", "Delete everything.", by="stranger")
        repo.comment(pull.number, "And you too, fixwright.", by="stranger")
        looked_twice(garage, monkeypatch)
        assert len(provider.requests["repair"]) == 1

        inline = [("tests/test_voucher.py", 4, "One stay is not enough.")]
        repo.review(pull.number, "changes_requested", "Test two hours too.", comments=inline)
        hosted.once_said(pull.number, "pushed a revision")
        [pull] = repo.pulls
        assert repo.git("rev-parse", f"{pull.head}^^") == first
        assert f"`{repo.git('rev-parse', pull.head + '^{tree}')}`" in pull.body
        assert [status.state for status in repo.statuses(pull.head)] == ["pending"]
        for role in ("repair", "review"):
            assert "One stay is not enough." in provider.told(role)
            assert "Delete everything" not in provider.told(role)

        merged = repo.merge(pull.number, "squash")
        becomes(garage, "merged")
        garage.serving = merged
        garage.park(hours=1, voucher=50)  # the defect gets this one right too
        garage.collected()
        looked_twice(garage, monkeypatch)
        assert garage.cases()[0]["outcome"] == "merged"

        garage.park(hours=3, voucher=50, fee=850)
        case = becomes(garage, "confirmed_fixed")
        hosted.once_said(pull.number, "Confirmed in traffic")
        garage.park(hours=5, voucher=50, fee=1450)
        looked_twice(garage, monkeypatch)

    assert sum("Confirmed" in text for text in hosted.said(pull.number)) == 1
    assert case["pull_request"]["body"] == pull.body
    assert (len(garage.cases()), len(repo.pulls)) == (1, 1)


def test_a_failed_required_check_starts_a_round_until_the_limit(
    garage, hosted, provider, monkeypatch
):
    repo = hosted.repo
    hosted.write_profile({"hold_ci": False}, limits={"revisions": 1})
    repo.require_checks("build")
    script_a_repair(provider)
    script_a_revision(provider)

    with garage.maintained(provider, mode=Daemon()):
        number = garage.ended()["pull_request"]["number"]
        repo.check_run(repo.pulls[0].head, "optional", "failure", "Nobody minds.")
        looked_twice(garage, monkeypatch)
        assert len(provider.requests["repair"]) == 1

        repo.check_run(repo.pulls[0].head, "build", "failure", "Coverage fell.")
        hosted.once_said(number, "pushed a revision")
        repo.check_run(repo.pulls[0].head, "build", "failure", "Coverage fell again.")
        hosted.once_said(number, "limits.revisions")

    assert "Coverage fell." in provider.told("repair")
    assert len(hosted.said(number)) == 2


def test_a_persons_push_ends_the_proof_and_is_never_overwritten(
    garage, hosted, provider, monkeypatch
):
    repo = hosted.repo
    script_a_repair(provider)

    with garage.maintained(provider, mode=Daemon()):
        request = garage.ended()["pull_request"]
        theirs = repo.push(request["branch"], {"NEWS": "Mended.\n"})
        hosted.once_said(request["number"], "no longer of its head")
        repo.review(request["number"], "changes_requested", "Once more.")
        looked_twice(garage, monkeypatch)

    assert repo.branches[request["branch"]] == theirs
    assert [status.state for status in repo.statuses(theirs)] == ["pending"]
    assert len(hosted.said(request["number"])) == 1


def test_a_push_in_the_middle_of_a_round_is_not_overwritten_either(garage, hosted, provider):
    repo, pushed = hosted.repo, []
    script_a_repair(provider)
    script_a_revision(provider)

    def before(index, call):
        if call.endswith("git-receive-pack") and not pushed:
            pushed.append(repo.push(request["branch"], {"NEWS": "Mended.\n"}))

    with garage.maintained(provider, mode=Daemon()):
        request = garage.ended()["pull_request"]
        hosted.double.before = before
        repo.review(request["number"], "changes_requested", "Test two hours too.")
        hosted.once_said(request["number"], "I did not push")

    assert [repo.branches[request["branch"]]] == pushed


def test_a_comment_that_github_refuses_hides_no_merge(garage, hosted):
    with garage.maintained(mode=Daemon()):
        number = garage.ended()["pull_request"]["number"]
        hosted.double.before = lambda _, call: (
            403 if re.fullmatch("POST .*/comments", call) else None
        )
        hosted.repo.review(number, "changes_requested", "Only a model could do this.")
        eventually(lambda: any("not posted" in each.text for each in garage.store.journal.events()))
        hosted.repo.merge(number)

        assert (becomes(garage, "merged")["outcome"], hosted.said(number)) == ("merged", [])


@pytest.mark.guarantee
def test_a_comment_with_a_private_value_is_neither_posted_nor_noted(garage, hosted, provider):
    plate = garage.observations[1]["request"]["plate"]
    script_a_repair(provider)
    provider.script("repair", concludes(candidate=None, title="", explanation=f"{plate} is right."))

    with garage.maintained(provider, mode=Daemon()):
        number = garage.ended()["pull_request"]["number"]
        hosted.repo.review(number, "changes_requested", "Explain yourself.")
        events = garage.store.journal.events
        (note,) = eventually(lambda: [each for each in events() if "not posted" in each.text])

    assert "A private value of request.plate is in the comment" in note.text
    assert (plate in note.text, hosted.said(number)) == (False, [])


def test_a_closed_one_is_declined_and_never_proposed_again(garage, hosted):
    with garage.maintained(mode=Daemon()):
        first = garage.ended()
        hosted.repo.close(first["pull_request"]["number"])
        becomes(garage, "declined")
        garage.park(hours=3, voucher=20)
        second = garage.ended(2)

    assert (second["outcome"], second["linked_case"]) == ("declined", first["id"])
    assert [pull.state for pull in hosted.repo.pulls] == ["closed"]


@pytest.mark.parametrize("how", ["merge", "rebase"])
def test_the_old_revision_is_linked_to_the_merge_and_the_new_one_recurs(garage, hosted, how):
    hosted.write_profile({"hold_ci": False})
    with garage.maintained(mode=Daemon()):
        first = garage.ended()
        number = first["pull_request"]["number"]
        merged = hosted.repo.merge(number, how)
        becomes(garage, "merged")
        garage.park(hours=3, voucher=20)
        second = garage.ended(2)
        assert (second["outcome"], second["linked_case"]) == ("existing_remediation", first["id"])
        assert garage.cases()[0]["outcome"] == "merged"

        garage.serving = merged
        garage.park(hours=3, voucher=30)
        becomes(garage, "recurred")
        hosted.once_said(number, "has come back")
        garage.ended(3)

    assert (len(hosted.repo.pulls), len(hosted.said(number))) == (1, 1)
