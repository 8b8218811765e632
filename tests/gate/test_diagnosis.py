"""What a failed run is put down to, by really running a project's tests at each commit."""

import pytest

from fixwright.domain.errors import Refusal
from fixwright.domain.failed_runs import Commit, ending_without_repair, report_of
from fixwright.domain.forge import CiFailure, ReportedTest
from fixwright.gate.diagnosis import Suite, diagnose
from fixwright.languages.registry import runner_for
from tests.support.projects import environment_for, profile_of, tree_of
from tests.support.triggers import ci_run

GOOD = {
    "shop.py": "PRICE = 2\n",
    "tests/test_shop.py": "import shop\n\ndef test_price():\n    assert shop.PRICE == 2\n",
    "tests/test_other.py": "def test_other():\n    assert 1 + 1 == 2\n",
}
BAD = {**GOOD, "shop.py": "PRICE = 3\n"}
PRICE = "tests/test_shop.py::test_price"
NO_DATABASE = {"tests/test_db.py": "def test_db():\n    raise ConnectionError\n"}


@pytest.fixture
def diagnosed(cache):
    """From each commit's files, the oldest first. With None, its dependencies cannot be had."""
    profile = profile_of()

    def run(*history, log="", tests=()):
        def suite_at(commit):
            if (files := history[int(commit)]) is None:
                raise Refusal("base_cannot_run", "No such package.")
            tree = tree_of(files)
            return Suite(environment_for(tree, profile, cache), runner_for(tree, profile), tree)

        commits = [Commit(id=str(n), subject=f"Change {n}") for n in range(len(history))]
        return diagnose(CiFailure(log=log, tests=list(tests)), commits, suite_at)

    return run


def said(diagnosis):
    ending = ending_without_repair(diagnosis, ci_run())
    return ending.outcome, ending.reason


def test_bisecting_100_commits_runs_only_the_failing_test_at_most_10_times(diagnosed, monkeypatch):
    asked, run = [], Suite.run
    monkeypatch.setattr(Suite, "run", lambda suite, only: asked.append(only) or run(suite, only))
    reported = ReportedTest(name="test_price", classname="tests.test_shop")

    found = diagnosed(*[GOOD] * 37, *[BAD] * 64, tests=[reported])

    assert (found.broken, found.bisection.first_bad.id) == ([PRICE], "37")
    assert asked == [[PRICE]] * found.bisection.runs
    assert found.bisection.runs <= 10


@pytest.mark.slow
def test_a_test_that_came_later_does_not_hide_the_commit_that_broke_an_older_one(diagnosed):
    later = {"tests/test_new.py": "import shop\n\ndef test_new():\n    assert shop.PRICE < 3\n"}

    found = diagnosed(GOOD, GOOD, BAD, BAD, BAD, BAD | later, log="FAILED test_new")

    assert (len(found.broken), found.bisection.first_bad.id) == (2, "2")


@pytest.mark.slow
@pytest.mark.parametrize("path", ["tests/test_new.py", "tests/test_other.py"])
def test_a_test_that_never_passed_is_put_down_to_the_commit_that_added_it(diagnosed, path):
    added = GOOD | {path: GOOD.get(path, "") + "def test_new():\n    assert 1 == 2\n"}

    found = diagnosed(GOOD, GOOD, added, added, log="FAILED test_new")

    assert (found.broken, found.bisection.first_bad.id) == ([f"{path}::test_new"], "2")
    assert found.bisection.untold == []


@pytest.mark.slow
@pytest.mark.parametrize("tests", [[], [ReportedTest(name="tests.test_shop")]])
def test_a_module_that_no_longer_loads_is_bisected(diagnosed, tests):
    broken = GOOD | {"shop.py": "PRICE = (\n"}

    found = diagnosed(GOOD, GOOD, broken, broken, tests=tests)

    assert (found.broken, found.bisection.first_bad.id) == (["tests/test_shop.py"], "2")


@pytest.mark.slow
def test_a_commit_that_cannot_be_run_is_named_as_a_doubt(diagnosed):
    report = report_of(diagnosed(GOOD, GOOD, None, BAD), ci_run()).report

    assert "first fail at commit 3 (Change 3). They could not be run at 2," in report


@pytest.mark.slow
def test_a_test_that_only_the_sandbox_fails_is_not_taken_for_the_failure(diagnosed):
    assert diagnosed(GOOD | NO_DATABASE, BAD | NO_DATABASE).broken == [PRICE]

    lint = diagnosed(GOOD | NO_DATABASE, GOOD | NO_DATABASE, log="shop.py:1: E501")
    assert (lint.broken, said(lint)[0]) == ([], "not_reproduced")
    assert "cannot judge `tests/test_db.py::test_db`" in said(lint)[1]


@pytest.mark.slow
@pytest.mark.parametrize("green", [GOOD, None])
def test_a_test_that_was_never_seen_to_pass_counts_only_if_ci_names_it(diagnosed, green):
    assert diagnosed(green, GOOD | NO_DATABASE, log="shop.py:1: E501").broken == []


@pytest.mark.slow
def test_a_slow_test_is_not_called_broken_after_one_failure(diagnosed, monkeypatch):
    monkeypatch.setattr("fixwright.gate.diagnosis.REPEAT_S", 0)

    assert diagnosed(GOOD, BAD).repeats == 4


@pytest.mark.slow
@pytest.mark.parametrize("green", [BAD, None])
def test_no_commit_is_blamed_unless_cis_test_was_seen_to_pass_before_it(diagnosed, green):
    other = {"tests/test_other.py": "def test_other():\n    raise ConnectionError\n"}

    found = diagnosed(green, BAD, BAD | other, log=f"FAILED {PRICE}")

    assert (found.broken, found.bisection.first_bad) == ([PRICE], None)
    assert "No commit can be named" in report_of(found, ci_run()).report


@pytest.mark.slow
def test_a_test_that_fails_only_after_another_is_said_to(diagnosed):
    first = {"tests/test_a.py": "import shop\n\ndef test_a():\n    shop.PRICE = 9\n"}

    outcome, reason = said(diagnosed(GOOD, GOOD | first))

    assert (outcome, reason.startswith(f"Test order matters: `{PRICE}`")) == ("needs_human", True)


@pytest.mark.slow
def test_the_tests_of_another_service_are_left_to_it(diagnosed):
    theirs = ReportedTest(name="renders_the_basket", classname="web.basket")

    assert said(diagnosed(GOOD, GOOD, tests=[theirs]))[0] == "no_defect"
