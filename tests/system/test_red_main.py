"""A failed run on the base branch ends in a draft, or with its cause, on each forge."""

import re

import pytest

from fixwright.settings.modes import Daemon
from tests.support.garage import (
    ACCOUNT,
    APPROVES,
    DEFECT,
    FIX,
    PROPOSE,
    PUBLISH,
    REGRESSION,
    REVIEW,
    edits,
    stage_and_verify,
)
from tests.support.github import GitHub
from tests.support.gitlab import GitLab
from tests.support.hosted import MENDED, Hosted, becomes, looked_twice
from tests.support.provider import plans
from tests.support.viewer import viewer_of

BROKEN = {"garage/fees.py": MENDED["garage/fees.py"].replace(FIX, DEFECT)}
VOUCHER = "tests/test_voucher.py::test_voucher_once"
FAILED = f"FAILED {VOUCHER} - assert 1000 == 1150"
JUNIT = """<testsuites><testsuite name="pytest">
<testcase classname="tests.test_fees" name="test_an_hour_costs_300"/>
<testcase classname="tests.test_voucher" name="test_voucher_once"><failure message="no"/></testcase>
</testsuite></testsuites>"""
FLAKY = "import random\n\n\ndef test_barrier_lifts():\n    assert random.random() >= 0.2\n"


@pytest.fixture(params=[GitHub, GitLab])
def hosted(request, garage, tmp_path, monkeypatch):
    """The garage without its defect, after a green run."""
    del garage.observations[:]
    garage.commit({**MENDED, "tests/test_voucher.py": REGRESSION})
    with request.param(tmp_path / "forge").serving() as forge:
        for name, value in forge.env.items():
            monkeypatch.setenv(name, value)
        hosted = Hosted(garage, forge)
        hosted.write_profile(ci={"repair": True})
        hosted.repo.finish_run(hosted.repo.branches["main"], True)
        yield hosted


def push(hosted, files):
    hosted.repo.push("main", files)
    return hosted.repo.branches["main"]


def script(provider):
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify(edits=edits()[:1]))
    provider.script("synthesis", ACCOUNT)
    provider.script("review", APPROVES)


@pytest.mark.slow
def test_a_commit_that_breaks_a_test_is_named_in_a_draft_that_a_green_run_makes_needless(
    garage, hosted, provider
):
    push(hosted, {"README.md": "Parking.\n"})
    culprit = push(hosted, BROKEN)
    hosted.repo.finish_run(push(hosted, {"NOTES.md": "x\n"}), False, log="1 failed", junit=JUNIT)
    script(provider)

    with garage.maintained(provider, mode=Daemon()):
        case = garage.ended()
        [pull] = hosted.repo.pulls
        assert (case["origin"], case["outcome"], pull.draft) == ("ci", "draft_pr_opened", True)
        assert re.search(rf"first fail at commit {culprit[:12]}", pull.body)
        assert culprit[:12] in provider.told("repair")

        hosted.repo.finish_run(mended := push(hosted, MENDED), True)
        assert mended[:12] in becomes(garage, "already_fixed")["reason"]
        hosted.once_said(pull.number, "may no longer be needed")

    with viewer_of(garage.settings()) as viewer:
        page = viewer.client().get(f"/cases/{case['id']}").text
    assert re.search(rf"(?s)What failed.*{culprit[:12]}.*3 commits, in \d runs", page)


@pytest.mark.slow
def test_a_test_that_fails_one_time_in_five_is_called_flaky_with_its_rate(garage, hosted, provider):
    commit = push(hosted, {"tests/test_barrier.py": FLAKY})
    hosted.repo.finish_run(commit, False, log="FAILED tests/test_barrier.py::test_barrier_lifts")

    case = garage.run(provider, mode=Daemon())

    said = re.search(r"flaky.*test_barrier_lifts` failed (\d+) of 40 times", case["reason"])
    assert (case["outcome"], hosted.repo.pulls, provider.requests) == ("needs_human", [], {})
    assert 0 < int(said[1]) < 24


def test_a_failed_download_is_not_the_codes_and_its_log_is_masked(garage, hosted, provider):
    secret = "ghp_" + "a1B2" * 9
    log = f"pip install .\nERROR: Failed to download https://ci:{secret}@index.example/x.whl\n"
    hosted.repo.finish_run(push(hosted, {"README.md": "Parking.\n"}), False, log=log)

    with garage.maintained(provider, mode=Daemon()):
        case = garage.ended()
        stored = garage.store.records(case["id"]).diagnosis.get().model_dump_json()

    assert (case["outcome"], hosted.repo.pulls, provider.requests) == ("no_defect", [], {})
    assert re.search("not the code's.*Failed to download", case["reason"])
    assert secret not in case["reason"] + stored


@pytest.mark.slow
def test_more_red_runs_open_no_second_case_and_our_own_merge_counts_as_merged(
    garage, hosted, provider, monkeypatch
):
    hosted.repo.finish_run(push(hosted, BROKEN), False, log=None)
    script(provider)

    with garage.maintained(provider, mode=Daemon()):
        becomes(garage, "draft_pr_opened")
        hosted.repo.finish_run(push(hosted, {"README.md": "Parking.\n"}), False, log=FAILED)
        looked_twice(garage, monkeypatch)
        assert len(garage.cases()) == 1

        [pull] = hosted.repo.pulls
        hosted.repo.mark_ready(pull.number)
        hosted.repo.merge(pull.number, "squash")
        becomes(garage, "merged")
        looked_twice(garage, monkeypatch)  # the branch's last run is still the red one
        hosted.repo.finish_run(hosted.repo.branches["main"], True)
        looked_twice(garage, monkeypatch)

        assert garage.cases()[0]["outcome"] == "merged"
        assert len(hosted.repo.pulls) == 1


@pytest.mark.slow
def test_another_failure_at_the_same_commit_gets_its_own_case(garage, hosted):
    head = hosted.repo.branches["main"]
    hosted.repo.finish_run(head, False, log="Could not resolve host: index.example")

    with garage.maintained(mode=Daemon()):
        assert "index.example" in garage.ended()["reason"]
        hosted.repo.finish_run(head, False, log="No space left on device")
        assert "No space" in garage.ended(2)["reason"]


@pytest.mark.slow
def test_it_is_off_until_the_profile_switches_it_on(garage, hosted, monkeypatch):
    hosted.write_profile()
    hosted.repo.finish_run(push(hosted, BROKEN), False, log=FAILED)

    with garage.maintained(mode=Daemon()):
        looked_twice(garage, monkeypatch)

        assert garage.cases() == []
