"""A labelled issue becomes one case, one draft and one comment."""

import json
import subprocess
import sys

import pytest
from sqlalchemy import text

from fixwright.settings.modes import Daemon
from tests.support.github import BOT
from tests.support.hosted import REPORT, WEBHOOK_SECRET, becomes, looked_twice, script_a_repair
from tests.support.loopback import eventually
from tests.support.provider import KEY


@pytest.mark.guarantee
@pytest.mark.slow
def test_a_labelled_issue_ends_in_one_draft_and_one_comment_kept_up_to_date(
    garage, hosted, provider
):
    number = hosted.labelled_issue()
    script_a_repair(provider)

    with garage.maintained(provider, mode=Daemon()):
        hosted.once_said(number, "working on this")
        case = garage.ended()
        [pull] = hosted.repo.pulls
        hosted.once_said(number, f"ready for review in #{pull.number}")
        hosted.repo.merge(pull.number, "squash")
        hosted.once_said(number, "is merged")

    assert (case["origin"], case["outcome"], pull.draft) == ("issue", "draft_pr_opened", False)
    assert REPORT in provider.told("repair")
    assert len(hosted.said(number)) == 1


@pytest.mark.slow
def test_a_stranger_starts_nothing(garage, hosted, deliver, monkeypatch):
    number = hosted.labelled_issue(by="stranger")
    hosted.repo.comment(number, "fixwright, fix this now", by="stranger")

    with garage.maintained(mode=Daemon()):
        for event in ("issues.labeled", "issue_comment.created"):
            assert (
                deliver(*hosted.double.delivery(event, number, WEBHOOK_SECRET)).status_code == 202
            )
        looked_twice(garage, monkeypatch)

        assert (garage.cases(), len(hosted.said(number))) == ([], 1)


@pytest.mark.slow
def test_only_a_signed_delivery_wakes_it_and_one_that_comes_twice_is_one_case(
    garage, hosted, deliver
):
    hosted.write_profile({"poll_s": 3600})
    del garage.observations[1:]
    with garage.maintained(mode=Daemon()):
        eventually(lambda: any("/issues" in call for call in hosted.double.calls))
        eventually(lambda: not held(garage))
        number = hosted.labelled_issue()

        assert deliver(*hosted.double.delivery("issues.labeled", number, "x")).status_code == 401
        assert garage.store.database.rows(text("SELECT * FROM deliveries")) == []
        assert garage.store.database.row(text("SELECT due_at FROM watches")).due_at > 0

        delivery = hosted.double.delivery("issues.labeled", number, WEBHOOK_SECRET)
        assert [deliver(*delivery).json()["duplicate"] for _ in range(2)] == [False, True]
        hosted.once_said(number, "This needs a person")

        eventually(lambda: not held(garage))
        assert deliver(
            *hosted.double.delivery("issue_comment.created", number, WEBHOOK_SECRET)
        ).is_success
        assert len(garage.cases()) == 1
    assert [comment.by for comment in hosted.repo.comments(number)] == [BOT]


def held(garage):
    return garage.store.database.row(text("SELECT holder FROM watches")).holder


@pytest.mark.slow
def test_labelling_again_asks_again_within_the_allowance(garage, hosted, monkeypatch):
    number = hosted.labelled_issue()
    with garage.maintained(mode=Daemon()):
        becomes(garage, "needs_human")
        garage.store.observations.pause("garage", True)
        hosted.repo.label(number, "fixwright")
        looked_twice(garage, monkeypatch)
        assert len(garage.cases()) == 1

        garage.store.observations.pause("garage", False, 1)
        hosted.once_said(number, garage.ended(2)["id"])
        assert garage.store.observations.feed("garage").paused
    assert len(hosted.said(number)) == 1


@pytest.mark.slow
def test_fix_takes_an_issues_url(garage, hosted, provider, monkeypatch):
    number = hosted.repo.open_issue("A voucher comes off every hour", REPORT)
    script_a_repair(provider)
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    monkeypatch.setenv("FIXWRIGHT_MODEL_BASE_URL", provider.url)
    monkeypatch.setenv("FIXWRIGHT_CACHE_DIR", str(garage.cache))
    url = f"{hosted.repo.url}/issues/{number}#issuecomment-1"

    command = [sys.executable, "-m", "fixwright", "fix", url, "--json", "--home", garage.home]
    done = subprocess.run(command, cwd=garage.folder, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    [pull] = hosted.repo.pulls
    assert json.loads(done.stdout)["pull_request"]["url"] == pull.url
    assert f"Fixes #{number}." in pull.body
    assert [f"#{pull.number}" in said for said in hosted.said(number)] == [True]
