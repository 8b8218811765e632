import re

import pytest

from fixwright.forges.gitlab import pipelines
from tests.support.gitlab.records import Job

MUST_SUCCEED = {"only_allow_merge_if_pipeline_succeeds": True}
MAY_SKIP = MUST_SUCCEED | {"allow_merge_on_skipped_pipeline": True}
CI = """
branch: {script: pytest}
request: {script: pytest, only: [merge_requests]}
"""
LOG = (
    "2026-01-02T03:04:05.678901Z 00O section_start:1:step_script\r\x1b[0K$ pytest\n"
    "2026-01-02T03:04:06.678901Z 01O \x1b[31massert 1 == 2\x1b[0m glcbt-64_abcdefghijklmnopqrst\n"
    "section_end:2:step_script\r\x1b[0K" + "Uploading artifacts\n" * 500 + "ERROR: Job failed: 1\n"
)
JUNIT = """<testsuite><testcase classname="test_fee" name="test_ok"/>
<testcase classname="test_fee" name="test_rate" file="test_fee.py"><failure/></testcase>
</testsuite>"""


def test_no_pipeline_runs_until_the_hold_is_released(repo, forge, publish):
    repo.push("main", {".gitlab-ci.yml": CI})
    before = len(repo.pipelines.runs)
    assert forge().unstoppable_ci(is_draft=True) == []

    request, fix, hold = publish(forge(), held=True)
    forge().pulls.ensure_status(hold, "pending", "CI waits")
    assert repo.pipelines.runs[before:] == []
    assert [each.state for each in repo.statuses(hold)] == ["pending"]

    forge().remote.ensure_head(request.branch, fix, over=hold)
    assert [each.commit for each in repo.pipelines.runs[before:]] == [fix, fix]


def test_ci_that_a_hold_cannot_stop_or_would_skip_on_the_base_is_named(repo, forge):
    usual, remote = dict(repo.settings), forge().remote

    def unstoppable(**settings):
        repo.settings, ours = usual | settings, forge()
        ours.remote = remote
        return " ".join(ours.unstoppable_ci(is_draft=True))

    assert unstoppable(merge_method="ff") == ""
    usual["ci_config_path"] = "ci.yml@acme/templates"
    assert "fast-forward" in unstoppable(merge_method="ff")
    assert "fast-forward" in unstoppable(merge_method="ff", **MAY_SKIP)
    assert unstoppable(merge_method="ff", **MUST_SUCCEED) == ""
    assert unstoppable(merge_method="ff", squash_option="always") == ""

    repo.pipelines.merged_results = True
    assert "ci.yml@acme/templates (a merged results" in unstoppable()
    assert "Auto DevOps" in unstoppable(ci_config_path="", auto_devops_enabled=True)
    assert unstoppable(builds_access_level="disabled") == ""


@pytest.mark.parametrize(
    ("rules", "states"), [({}, ["success"]), (MUST_SUCCEED, ["skipped"]), (MAY_SKIP, [])]
)
def test_our_status_alone_never_lets_a_request_be_merged(rules, states, repo, forge):
    repo.settings |= rules
    commit = repo.push("topic", {"note": "Ours.\n"})

    for _ in range(2):
        forge().pulls.ensure_status(commit, "success", "Verified")

    assert [each.state for each in repo.pipelines.all] == states
    assert forge().runs.finished("topic") == []


def test_our_status_neither_passes_a_skipped_pipeline_nor_stalls_a_real_one(repo, forge):
    skipped = repo.push("topic", {".gitlab-ci.yml": CI}, message="Wait [skip ci]")
    forge().pulls.ensure_status(skipped, "success", "Verified")
    theirs = repo.push("topic", {"note": "Mine.\n"})
    forge().pulls.ensure_status(theirs, "pending", "Not verified")
    repo.finish_run(theirs, True, "topic")

    assert [each.state for each in repo.pipelines.all] == ["skipped", "success"]
    assert [each.description for each in repo.statuses(theirs)] == ["Not verified"]


def test_only_the_latest_pipelines_own_failure_asks_for_a_change(repo, forge):
    commit = repo.branches["main"]

    def after(passed, **job):
        repo.finish_run(commit, passed, **job)
        return forge().pulls.failed_checks("main", commit)

    assert after(False, log=LOG).text == (
        "The job test failed (script_failure).\nThe end of the job's log:\n"
        "$ pytest\nassert 1 == 2 [redacted]\nERROR: Job failed: 1"
    )
    assert "could not be read" in after(False, log=None).text
    assert after(True) is None
    assert after(False, allow_failure=True) is None
    assert after(False, failure_reason="runner_system_failure") is None


def test_another_cis_failure_asks_for_a_change(repo, forge):
    commit = repo.branches["main"]
    external = repo.pipelines.add("external", "main", "main", commit, "developer")
    repo.pipelines.post_status(external, "jenkins", "failed", "developer")

    assert "jenkins" in forge().pulls.failed_checks("main", commit).text


def test_a_child_pipelines_jobs_and_tests_are_read(repo, forge):
    commit = repo.branches["main"]
    child = repo.finish_run(commit, False, "child", log="assert 1 == 2\n", junit=JUNIT, name="unit")
    parent = repo.finish_run(commit, False)
    usual = {"allow_failure": False, "failure_reason": "unknown_failure"}
    bridges = [
        usual
        | {"id": 1, "name": "own", "downstream_pipeline": {"id": child, "project_id": repo.id}},
        usual | {"id": 2, "name": "deploy", "downstream_pipeline": {"id": 1, "project_id": 1}},
    ]
    runs = forge().runs
    listed = runs._client.each
    runs._client.each = lambda path, **query: (
        bridges if path.endswith(f"{parent}/bridges") else listed(path, **query)
    )

    failure = runs.failure_of(runs.finished("main")[0])

    assert re.findall(r"The job (\w+) failed", failure.log) == ["test", "deploy", "unit"]
    assert [test.name for test in failure.tests] == ["test_rate"]


def test_a_merged_results_pipeline_is_found_by_the_head(repo, forge, propose):
    repo.pipelines.merged_results = True
    repo.push("fixwright/1", {".gitlab-ci.yml": "lint: {script: x, only: [merge_requests]}"})
    pull = propose()
    repo.finish_run(repo.pipelines.runs[-1].commit, False, pull.branch, name="lint")

    forge().pulls.ensure_status(pull.head, "success", "Verified")

    assert "lint" in forge().pulls.failed_checks("main", pull.head).text
    assert repo.statuses(pull.head) == []


def test_the_base_branchs_runs_have_their_logs_and_failing_tests(repo, forge, monkeypatch):
    monkeypatch.setattr(pipelines, "LOG_BYTES", 1000)
    commit, runs = repo.branches["main"], forge().runs
    passed = [repo.finish_run(commit, True) for _ in range(3)]
    repo.finish_run(commit, False, branch="topic")
    failed = repo.finish_run(commit, False, log="early\n" + "x\n" * 600 + "late\n", junit=JUNIT)

    found = runs.finished("main")
    failure = runs.failure_of(found[0])

    assert [run.id for run in found] == [failed, *reversed(passed)]
    assert [run.passed for run in found] == [False, True, True, True]
    assert failure.log.endswith("late")
    assert "early" not in failure.log
    assert [test.plain() for test in failure.tests] == [
        {"name": "test_rate", "classname": "test_fee"}
    ]


@pytest.mark.parametrize("passed", [True, False])
def test_a_pipeline_that_waits_to_deploy_is_judged_by_the_jobs_that_ran(repo, forge, passed):
    commit = repo.branches["main"]
    repo.finish_run(commit, not passed)
    waiting = repo.finish_run(commit, passed)
    repo.pipelines.all[-1].jobs.append(Job(repo.gitlab.tick(), "deploy", "manual"))

    latest = forge().runs.finished("main")[0]

    assert (repo.pipelines.all[-1].state, latest.id, latest.passed) == ("manual", waiting, passed)


def test_a_security_scans_pipeline_is_not_the_commits_ci(repo, forge):
    commit = repo.push("topic", {"note": "Ours.\n"})
    own = repo.finish_run(commit, True, "topic")
    repo.finish_run(commit, False, "topic")
    repo.pipelines.all[-1].source = "security_orchestration_policy"

    forge().pulls.ensure_status(commit, "success", "Verified")

    assert [run.id for run in forge().runs.finished("topic")] == [own]
    assert forge().pulls.failed_checks("main", commit) is None
