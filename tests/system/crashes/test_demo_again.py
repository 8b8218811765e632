"""A second `demo retail` on the same home, after the first was killed."""

from contextlib import suppress

import psutil
import pytest

from tests.support.loopback import eventually

pytestmark = pytest.mark.guarantee

STOPS = [
    "store.Cases.open:after*",
    "model.synthesis:after*",
    "git.push:after*",
    "store.Cases.close:after*",
]


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.slow(sampled=False)
def test_each_demo_takes_up_where_the_last_was_killed(trial, points):
    family = []

    def kill_the_demo(pid):
        family[:] = demo.children(recursive=True)
        demo.kill()
        psutil.Process(pid).kill()

    points.arm(kill_the_demo, *STOPS)
    for _ in STOPS:
        demo = trial.start("demo", "retail")
        assert demo.wait() == -9, trial.output
        eventually(lambda: not any(map(is_alive, family)))  # the example service among them
    assert trial.start("demo", "retail").wait() == 0, trial.output

    first, second = trial.store.cases.listed()
    trial.repository = trial.home / "demo" / "retail" / "repository"
    trial.check([first])
    assert (second.ending.outcome, second.ending.linked_case) == ("existing_remediation", first.id)
    assert trial.model.asked.total() == 7  # six questions, and the one whose reply was not saved
