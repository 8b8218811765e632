"""SIGKILL at each fault point in turn. `TEST_POINT='git.push:after*'` picks some by a pattern."""

import os
from contextlib import contextmanager

import pytest

from tests.support.crashes.points import kill
from tests.support.crashes.trial import ONE, TWO, Trial, sweep

pytestmark = pytest.mark.guarantee

CHOSEN = os.environ.get("TEST_POINT")
LOCAL = "file.*", "cache.*", "git.*", "store.PullRequests.*"
QUICK_RESTARTS = {"FIXWRIGHT_PARK_S": "0.1"}


@pytest.mark.slow
def test_a_case_outlives_kills_around_a_model_call_and_the_push(trial, points):
    chosen = "model.synthesis:after*", "store.ModelCalls.settle:after*review", "git.push:after*"
    points.arm(kill, *chosen)
    trial.env["FIXWRIGHT_LEASE_S"] = "3"  # here the leases run out by themselves
    trial.open_shop()

    trial.finish()

    assert len(points.struck) == trial.output.count("ended with status -9") == 3
    assert [question.name for question, n in trial.model.asked.items() if n > 1] == ["synthesis"]


@pytest.mark.slow(sampled=False)
def test_a_kill_at_every_point_of_two_cases(points, tmp_path, cache, postgres):
    """On PostgreSQL and GitHub."""

    @contextmanager
    def trial_of(number):
        database = postgres.new_database()
        with Trial(tmp_path / str(number), cache, points, database=database) as trial:
            points.arm(None)
            trial.env |= QUICK_RESTARTS
            trial.open_shop(TWO if number == 1 else ONE, on_github=True)
            trial.start_paused()
            points.arm(trial.kill, CHOSEN or "*", but="call.*")
            trial.collect()
            yield trial

    sweep(points, trial_of)

    assert_struck(points, "store.Cases.open", "store.ModelCalls.settle", "model.plan", "github.*")


@pytest.mark.slow(sampled=False)
def test_a_kill_at_every_point_of_the_start_and_of_one_machines_files(points, trial):
    """On SQLite and the local forge, with nothing cached: what the sweep above does not reach."""
    (trial.home / "cache" / "environments").unlink()
    trial.env |= QUICK_RESTARTS
    trial.open_shop()
    points.arm(trial.kill, CHOSEN or "*", but="call.*", each_component=False)
    trial.start_paused()
    points.arm(trial.kill, *([CHOSEN] if CHOSEN else LOCAL))
    trial.collect()

    trial.finish()

    assert_struck(points, "file.*", "cache.environment", "git.push", "store.PullRequests.intend")


def assert_struck(points, *effects):
    for effect in [] if CHOSEN else effects:
        assert points.hit(f"{effect}:before*")
        assert points.hit(f"{effect}:after*")


@pytest.mark.slow(sampled=False)
@pytest.mark.parametrize(("side", "rollbacks"), [("before", 0), ("after", 1)])
def test_a_rollback_that_was_cut_off_is_never_sent_again(side, rollbacks, trial, points):
    points.arm(trial.kill, f"destructive.*:{side}*")
    trial.env["FIXWRIGHT_PLANNER"] = "offline"

    trial.start("demo", "incident", "--decide", "approve").wait()

    (case,) = trial.store.cases.listed()
    assert len(points.struck) == 1
    assert f"Rollbacks in the estate's own log: {rollbacks}." in trial.output
    assert case.ending.outcome == "needs_human"
    assert "Nobody knows whether" in case.ending.reason
