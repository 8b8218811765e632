"""Two of every component that a repair needs, as processes on PostgreSQL, with two services."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager

import pytest
from sqlalchemy import select

from fixwright.mesh.trust import install_profiles
from fixwright.store.store import Store
from fixwright.store.tables import jobs
from tests.support.garage import TOKEN, Garage
from tests.support.loopback import eventually
from tests.support.parts import require
from tests.support.postgres import postgres_server

pytestmark = pytest.mark.guarantee

TOOLS = "evidence", "assessment", "source", "workspace", "publication"
AGENTS = "repair", "review", "coordinator"


@contextmanager
def serving(name, folder, cache, env):
    """As in a pod, it shares no mirror with its twin, and has one worker."""
    (folder / "cache").mkdir(parents=True)
    (cache / "environments").mkdir(exist_ok=True)
    (folder / "cache" / "environments").symlink_to(cache / "environments")
    env = env | {"FIXWRIGHT_CACHE_DIR": str(folder / "cache"), "FIXWRIGHT_WORKERS": "1"}
    command = [sys.executable, "-m", "fixwright", "serve", name, "--json"]
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, stderr=log) as child,
    ):
        try:
            yield child
        finally:
            child.terminate()


@pytest.mark.slow(sampled=False)
def test_each_service_gets_one_pull_request_and_no_job_is_done_twice(tmp_path, cache):
    require(shutil.which("bwrap"), "bubblewrap")
    with ExitStack() as stack:
        database, garages = stack.enter_context(postgres_server()).new_database(), {}
        for name in ("north", "south"):
            (tmp_path / name).mkdir()
            garages[name] = stack.enter_context(Garage(tmp_path / name, cache).serving_feed())
            garages[name].write_profile(
                service=name, evidence={"poll_s": 2}, limits={"compare_s": 0}
            )
        settings = garages["north"].settings(home=tmp_path / "home")
        install_profiles(settings, [each.profile for each in garages.values()])
        store = Store.open(database)
        stack.enter_context(closing(store.database))

        own = {"FIXWRIGHT_HOME": str(settings.home), "FIXWRIGHT_DATABASE_URL": database}
        env = os.environ | own | {"GARAGE_TOKEN": TOKEN}
        for number, name in enumerate(["registry", *[*TOOLS, *AGENTS] * 2]):
            child = stack.enter_context(serving(name, tmp_path / f"{name}-{number}", cache, env))
            assert json.loads(child.stdout.readline())["name"] == name
        eventually(lambda: len(store.registrations.alive()) == 2 * len([*TOOLS, *AGENTS]))

        for garage in garages.values():
            garage.park(hours=2)
            garage.park(hours=4, voucher=50)
        eventually(lambda: sum(bool(case.ending) for case in store.cases.listed()) == 2, 600)

        first, second = store.cases.listed()
        assert [case.ending.outcome for case in (first, second)] == ["draft_pr_opened"] * 2
        assert {name: each.branches for name, each in garages.items()} == {
            case.service: [f"fixwright/{case.id}"] for case in (first, second)
        }
        assert {row.fence for row in store.database.rows(select(jobs.c.fence))} == {1}
        assert [sum(each.total for each in store.observations.tallies(n)) for n in garages] == [
            2,
            2,
        ]
        # With a worker each, only two coordinators could have had both under way at once.
        began = [store.journal.executions(case.id)[0].started_at for case in (first, second)]
        assert max(began) < min(first.closed_at, second.closed_at)
