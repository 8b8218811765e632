import pytest

from fixwright.forges.github.runs import GitHubRuns

FAILING = '<testcase classname="a.b" name="tést"><error/></testcase><testcase name="fine"/>'


@pytest.fixture
def runs(api):
    return GitHubRuns(api)


def test_only_the_branchs_own_runs_count(repo, runs):
    head = repo.branches["main"]
    repo.finish_run(head, True, name="nightly.yml", event="schedule")
    repo.finish_run(head, False)
    repo.finish_run(head, False, name="fork.yml", event="pull_request")
    repo.finish_run(head, False, name="topic.yml", branch="topic")

    listed = [(run.name, run.passed, run.commit) for run in runs.finished("main")]

    assert listed == [("ci.yml", False, head), ("nightly.yml", True, head)]


@pytest.mark.parametrize(
    ("report", "names"),
    [
        (f"<testsuite>{FAILING}</testsuite>", ["tést"]),
        (f'\ufeff<?xml version="1.0"?>\r\n<a><testsuite>{FAILING}</testsuite></a>', ["tést"]),
        (f'\n<?xml version="1.0"?><testsuite>{FAILING}</testsuite>', ["tést"]),
        (f'<!DOCTYPE a [<!ENTITY b "c">]><testsuite>{FAILING}</testsuite>', []),
        (f"<testsuite>{FAILING}", []),
        (None, []),
    ],
)
def test_a_report_names_the_failing_tests_or_none(github, repo, runs, report, names):
    repo.finish_run(repo.branches["main"], False, log=f"No {github.token.value}", junit=report)

    failure = runs.failure_of(runs.finished("main")[0])

    assert [test.name for test in failure.tests] == names
    assert failure.log.endswith("No [redacted]")
    assert set(github.logs.asked) == {None}  # the token goes to no other host
