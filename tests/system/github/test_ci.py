"""The owner's CI runs no code until a maintainer acts, and always runs for the merge."""

import re
import shutil
import subprocess

import pytest

from fixwright.cli.terminal import Terminal
from fixwright.one_shot.fix import FixRequest, run_fix
from fixwright.settings.modes import Daemon
from fixwright.store.pull_requests import PullRequests
from tests.support.github import DROP
from tests.support.github.workflows import skips
from tests.support.hosted import (
    REPORT,
    WEBHOOK_SECRET,
    becomes,
    looked_twice,
    script_a_repair,
    script_a_revision,
)
from tests.support.loopback import eventually
from tests.support.provider import says

pytestmark = pytest.mark.slow

CI = "on: [push, pull_request]\njobs: {test: {steps: [{uses: actions/checkout@v4}]}}\n"
TARGET = """
on: [pull_request_target]
jobs:
  test:
    steps:
      - uses: actions/checkout@v4
        with: {ref: "${{ github.event.pull_request.head.sha }}"}
"""


@pytest.fixture
def repo(garage, hosted, provider):
    hosted.repo.workflows.add(CI)
    script_a_repair(provider)
    return hosted.repo


def ran_on(repo, branch):
    """The trees that CI has run there, in order."""
    with repo.github.lock:
        commits = [run.commit for run in repo.workflows.runs if run.branch == branch]
    return list(dict.fromkeys(tree_of(repo, commit) for commit in commits))


def tree_of(repo, commit):
    return repo.git("rev-parse", f"{commit}^{{tree}}")


def states(repo, commit):
    return [status.state for status in repo.statuses(commit)]


def skipping_in_main(repo):
    return list(filter(skips, repo.git("log", "-z", "--format=%B", "main").split("\0")))


@pytest.mark.guarantee
def test_ci_waits_for_a_maintainer_at_each_round_and_runs_for_the_merge(
    garage, hosted, repo, provider, monkeypatch
):
    hosted.labelled_issue()
    script_a_revision(provider)

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        [pull] = repo.pulls
        repo.review(pull.number, "approved", by="stranger")
        looked_twice(garage, monkeypatch)
        assert (pull.draft, repo.workflows.runs) == (True, [])
        assert states(repo, pull.head) == ["pending"]
        assert "ready for review" in pull.body.partition("\n")[0]

        first = tree_of(repo, pull.head)
        repo.mark_ready(pull.number)
        assert eventually(lambda: ran_on(repo, pull.branch)) == [first]
        assert states(repo, pull.head) == ["success"]

        repo.review(pull.number, "changes_requested", "Test two hours too.")
        hosted.once_said(pull.number, "CI waits")
        looked_twice(garage, monkeypatch)
        assert (pull.draft, ran_on(repo, pull.branch)) == (True, [first])

        repo.mark_ready(pull.number)
        eventually(lambda: len(ran_on(repo, pull.branch)) == 2)
        assert f"| Verified tree | `{ran_on(repo, pull.branch)[1]}`" in pull.body
        merged = repo.merge(pull.number)
        assert "Someone had pushed" not in becomes(garage, "merged")["reason"]

    assert (ran_on(repo, "main"), skipping_in_main(repo)) == ([tree_of(repo, merged)], [])
    assert len(hosted.said(pull.number)) == 1


@pytest.mark.guarantee
def test_ci_runs_for_every_kind_of_merge_while_fixwright_is_stopped(garage, hosted, provider):
    repo = hosted.repo
    repo.workflows.add(CI)
    hosted.labelled_issue(f"{REPORT} [skip ci] [No CI]")
    cause = "`[ci skip]` [skip actions]\n\n\nskip-checks: true"
    script_a_repair(provider, says({"title": "Fix it [skip ci]", "cause": cause}))
    garage.run(provider)
    [pull], base = repo.pulls, repo.branches["main"]

    for how, body in [
        *(("squash", body) for body in ("COMMIT_MESSAGES", "PR_BODY", "BLANK")),
        ("rebase", None),
        *(("merge", body) for body in ("PR_TITLE", "PR_BODY")),
    ]:
        repo.git("update-ref", "refs/heads/main", base)
        pull.state, repo.squash_message, repo.merge_message = "open", "BLANK", "BLANK"
        setattr(repo, f"{how}_message", body)
        merged = repo.merge(pull.number, how)

        assert repo.workflows.runs[-1].commit == merged
        assert tree_of(repo, merged) == tree_of(repo, pull.head)
        assert how == "merge" or skipping_in_main(repo) == []
    assert ran_on(repo, pull.branch) == []

    with garage.maintained(provider, mode=Daemon()):
        assert "Someone had pushed" not in becomes(garage, "merged")["reason"]
        hosted.once_said(pull.number, "See that CI ran for the merge")
    assert repo.branches["main"] == merged


def test_a_release_survives_a_lost_reply_at_every_call_and_a_lost_record(
    garage, hosted, repo, provider, monkeypatch
):
    garage.run(provider)
    [pull], struck, swap = repo.pulls, set(), PullRequests.swap
    repo.mark_ready(pull.number)

    def once(index, call):
        mark = call, pull.head
        return None if mark in struck else struck.add(mark) or DROP

    def dying(*arguments):
        if "swap" not in struck:
            struck.add("swap")
            raise RuntimeError("killed")
        return swap(*arguments)

    hosted.double.after = once
    monkeypatch.setattr(PullRequests, "swap", dying)
    with garage.maintained(provider, mode=Daemon()):
        eventually(lambda: any("CI" in each.text for each in garage.store.journal.events()))
        looked_twice(garage, monkeypatch)

    assert [run.event for run in repo.workflows.runs] == ["push", "pull_request"]
    assert (hosted.said(pull.number), "swap" in struck) == ([], True)


def test_a_webhook_starts_ci_with_no_wait_for_the_next_look(
    garage, hosted, repo, provider, deliver
):
    hosted.write_profile({"poll_s": 3600})

    with garage.maintained(provider, mode=Daemon()):
        number = garage.ended()["pull_request"]["number"]
        repo.mark_ready(number)
        deliver(*hosted.double.delivery("pull_request.ready_for_review", number, WEBHOOK_SECRET))

        eventually(lambda: repo.workflows.runs)


def test_a_maintainers_push_during_the_release_is_kept(garage, hosted, repo, provider):
    garage.run(provider)
    [pull], pushed = repo.pulls, []
    repo.mark_ready(pull.number)

    def before(index, call):
        if call.endswith("git-receive-pack") and not pushed:
            pushed.append(repo.push(pull.branch, {"NEWS": "Fixed.\n"}))

    hosted.double.before = before
    with garage.maintained(provider, mode=Daemon()):
        hosted.once_said(pull.number, "no longer of its head")

    assert [repo.branches[pull.branch]] == pushed
    assert ran_on(repo, pull.branch) == [tree_of(repo, *pushed)]


def test_with_no_drafts_and_no_force_pushes_an_approval_of_each_head_starts_ci(
    garage, hosted, repo, provider, monkeypatch
):
    hosted.write_profile({"draft": False})
    repo.add_rule("*", "non_fast_forward")
    script_a_revision(provider)

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        [pull] = repo.pulls
        looked_twice(garage, monkeypatch)
        assert (repo.workflows.runs, "approve" in pull.body.partition("\n")[0]) == ([], True)

        repo.review(pull.number, "approved")
        eventually(lambda: ran_on(repo, pull.branch))
        repo.roles["other"] = "write"
        repo.review(pull.number, "changes_requested", "Test two hours too.", by="other")
        hosted.once_said(pull.number, "CI waits")
        looked_twice(garage, monkeypatch)
        assert len(ran_on(repo, pull.branch)) == 1

        repo.review(pull.number, "approved", by="other")
        eventually(lambda: len(ran_on(repo, pull.branch)) == 2)
        looked_twice(garage, monkeypatch)

    assert (states(repo, pull.head), len(hosted.said(pull.number))) == (["success"], 1)


@pytest.mark.parametrize("credential", ["app", "token that cannot convert to a draft"])
def test_marking_ready_before_a_revision_does_not_release_it(
    garage, hosted, repo, provider, monkeypatch, credential
):
    if credential == "app":
        for name, value in hosted.double.app_env.items():
            monkeypatch.setenv(name, value)
    script_a_revision(provider)

    with garage.maintained(provider, mode=Daemon()):
        garage.ended()
        [pull] = repo.pulls
        repo.drafts = credential == "app"
        with hosted.double.lock:
            repo.mark_ready(pull.number)
            repo.review(pull.number, "changes_requested", "Test two hours too.")
        hosted.once_said(pull.number, "CI waits")
        looked_twice(garage, monkeypatch)

    assert pull.draft == (credential == "app")
    assert tree_of(repo, pull.head) not in ran_on(repo, pull.branch)


def test_the_profile_can_opt_out(garage, hosted, repo, provider):
    hosted.write_profile({"hold_ci": False})

    garage.run(provider)

    [pull] = repo.pulls
    assert (ran_on(repo, pull.branch), "CI " in pull.body) == ([tree_of(repo, pull.head)], False)


def test_a_workflow_that_cannot_be_held_keeps_the_push_back_until_it_is_approved(
    garage, hosted, repo, provider
):
    repo.workflows.add(TARGET)
    repo.workflows.runs.clear()

    case = garage.run(provider)

    assert (case["outcome"], hosted.ours, repo.workflows.runs) == ("awaiting_approval", [], [])
    assert ".github/workflows/2.yml" in case["reason"]


def test_a_draft_that_an_earlier_version_meant_to_open_is_held_too(
    garage, hosted, repo, provider, monkeypatch
):
    """It had pushed its commit, and was stopped before it opened the pull request."""
    hosted.write_profile({"hold_ci": False})
    hosted.double.before = lambda _, call: 502 if re.fullmatch("POST .*/pulls", call) else None
    with garage.maintained(provider, mode=Daemon()):
        eventually(lambda: hosted.ours)
    hosted.write_profile()
    hosted.double.before = None
    repo.workflows.runs.clear()

    assert garage.run(provider, mode=Daemon())["outcome"] == "draft_pr_opened"
    assert repo.workflows.runs == []


def fix(garage, provider, repository, report=None):
    unset = dict.fromkeys(("report_file", "root", "runner", "command"))
    request = FixRequest(
        repository=repository,
        report=report,
        tests=[],
        base="HEAD",
        suite=[],
        allow_test_changes=False,
        **unset,
    )
    run_fix(garage.settings(provider), Terminal(as_json=True), request)


@pytest.mark.parametrize("source", ["report", "maintainer's issue"])
def test_fix_holds_nothing_on_a_persons_own_words(garage, repo, provider, source):
    if source == "report":
        fix(garage, provider, repo.url, REPORT)
    else:
        fix(garage, provider, f"{repo.url}/issues/{repo.open_issue('Fee', REPORT, 'maintainer')}")

    [pull] = repo.pulls
    assert (ran_on(repo, pull.branch), "CI " in pull.body) == ([tree_of(repo, pull.head)], False)


def test_fix_on_a_strangers_issue_gives_the_command_that_starts_ci(garage, hosted, repo, provider):
    fix(garage, provider, f"{repo.url}/issues/{repo.open_issue('Fee', REPORT)}")
    [pull] = repo.pulls
    assert repo.workflows.runs == []

    command = re.search("`(git .*?)`", pull.body.partition("\n")[0])[1]
    as_maintainer = command.replace(f"{repo.url}.git", str(repo.path))
    subprocess.run([shutil.which("sh"), "-c", as_maintainer], cwd=garage.repository, check=True)

    assert [tree_of(repo, repo.pulls[0].head)] == ran_on(repo, pull.branch)
    assert states(repo, pull.head) == ["success"]
