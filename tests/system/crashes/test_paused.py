"""A worker is stopped with SIGSTOP, loses its job to a replica, and is then woken."""

import os
import signal
import time
from contextlib import ExitStack
from fnmatch import fnmatch

import psutil
import pytest
from sqlalchemy import select

from fixwright.disk.files import locked
from fixwright.store.tables import jobs
from tests.support.crashes.trial import Trial
from tests.support.loopback import eventually

pytestmark = pytest.mark.guarantee

HOUSEKEEPING = "call.*", "store.Queue.*", "git.fetch*", "cache.*"
"""A job's end and its renewal are writes that the fence turns into no change at all."""


@pytest.mark.slow(sampled=False)
@pytest.mark.parametrize(("side", "requests"), [("before", 1), ("after", 2)])
def test_a_woken_worker_neither_writes_nor_pushes_nor_pays(
    side, requests, points, tmp_path, cache, postgres
):
    with Trial(tmp_path, cache, points, database=postgres.new_database()) as trial:
        asleep = {}

        def pause(pid):
            """Between its other threads' fetches, since the replica shares their mirror's lock."""
            component = points.component_of(pid)
            with ExitStack() as mirrors:
                for lock in (trial.home / "cache" / component).glob("*.lock"):
                    mirrors.enter_context(locked(lock))
                os.kill(pid, signal.SIGSTOP)
                eventually(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
            asleep[component] = pid

        def replace_and_wake(component):
            sleeper = trial.run_until(lambda: asleep.get(component))
            trial.end_leases(component, time.time())
            trial.start("serve", component)
            taken_over = jobs.c.component == component, jobs.c.fence > 1, jobs.c.state == "done"
            trial.run_until(lambda: trial.store.database.row(select(jobs.c.id).where(*taken_over)))

            woken_at, log = len(points.reached), trial.home / "logs" / f"{component}.jsonl"
            os.kill(sleeper, signal.SIGCONT)
            trial.run_until(lambda: "is now another worker's" in log.read_text())
            since = {each.name for each, pid in points.reached[woken_at:] if pid == sleeper}
            done = {name for name in since if name.endswith(":after")}
            assert not {name for name in done if not any(fnmatch(name, p) for p in HOUSEKEEPING)}

        points.arm(pause, f"model.plan:{side}*review", f"git.push:{side}*publication")
        trial.open_shop(on_github=True)

        replace_and_wake("review")
        replace_and_wake("publication")
        trial.finish()

    asked = trial.model.requests  # the review begins with its second opinion
    assert (len(asked["second-opinion"]), len(asked["review"])) == (requests, 1)
    assert trial.github.calls.count("POST /acme/retail.git/git-receive-pack") == 1
