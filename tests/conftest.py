"""Options and fixtures that every test shares."""

import gc
import json
import os
import random
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from fixwright.cli.app import app
from tests.support.garage import TOKEN, Garage
from tests.support.known_runs import remembered_in, shared_secret
from tests.support.library import Library
from tests.support.parts import require
from tests.support.provider import Provider

SLOW_SHARE = 0.01

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=60,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="run every slow test")
    parser.addoption("--seed", default="0", help="picks the sample of slow tests")
    parser.addoption("--cluster", action="store_true", help="collect tests/cluster too")


def pytest_ignore_collect(collection_path, config):
    if collection_path == Path(__file__).with_name("cluster") and not config.getoption("--cluster"):
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all") and not config.getoption("--cluster"):
        left_out = _not_sampled(config, items)
        config.hook.pytest_deselected(items=[item for item in items if item.nodeid in left_out])
        items[:] = [item for item in items if item.nodeid not in left_out]
    # Files with tests that take minutes start first, or the run would end with one worker busy.
    longest = {item.path for item in items if _takes_minutes(item)}
    items.sort(key=lambda item: item.path not in longest)


def pytest_collection_finish():
    """What was imported lives to the end. Searching it for cycles again and again is slow."""
    gc.freeze()
    gc.set_threshold(20_000)


def _not_sampled(config, items):
    slow = [item for item in items if item.get_closest_marker("slow")]
    if os.environ.get("CI") or "guarantee" in config.getoption("markexpr"):
        slow = [item for item in slow if not item.get_closest_marker("guarantee")]
    among = sorted(item.nodeid for item in slow if not _takes_minutes(item))
    sample = random.Random(config.getoption("--seed")).sample(among, round(len(among) * SLOW_SHARE))
    return {item.nodeid for item in slow} - set(sample)


def _takes_minutes(item):
    mark = item.get_closest_marker("slow")
    return bool(mark) and not mark.kwargs.get("sampled", True)


@pytest.fixture(autouse=True, scope="session")
def _own_environment():
    """No test sees the developer's keys, home or telemetry endpoint."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("FIXWRIGHT_", "OPENROUTER_", "GITHUB_", "GITLAB_", "OTEL_")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def cache():
    """Prepared dependencies, shared between tests and runs because installing them is slow."""
    folder = Path(__file__).parents[1] / ".pytest_cache" / "fixwright"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def known_runs(tmp_path_factory, worker_id, monkeypatch):
    """See tests/support/known_runs.py. All workers of one run share the folder."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "known-runs"
    folder.mkdir(exist_ok=True)
    for replacement in remembered_in(folder):
        monkeypatch.setattr(*replacement)
    monkeypatch.setenv("TEST_KNOWN_RUNS", str(folder))


@pytest.fixture
def provider():
    with Provider().serving() as double:
        yield double


@pytest.fixture
def receiver(monkeypatch):
    from tests.support.otlp import Receiver  # slow to import

    with Receiver().serving() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        yield receiver
    assert not receiver.refused


@pytest.fixture
def garage(tmp_path, cache, monkeypatch, known_runs):
    """A service whose feed holds a healthy stay and, as `stay-2`, one charged wrongly."""
    monkeypatch.setenv("GARAGE_TOKEN", TOKEN)
    monkeypatch.setattr("fixwright.mesh.signing.SigningKey.secret", shared_secret)
    with Garage(tmp_path, cache).serving_feed() as service:
        service.park(hours=2)
        service.park(hours=4, voucher=50)
        yield service


@pytest.fixture
def library(tmp_path, cache, known_runs):
    """A service with a crash that has not been reported yet."""
    service = Library(tmp_path, cache)
    service.write_profile()
    return service


@pytest.fixture
def fixwright(garage, monkeypatch):
    """Runs a command beside the garage's repository, and gives its JSON."""
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.chdir(garage.folder)
    monkeypatch.setenv("FIXWRIGHT_CACHE_DIR", str(garage.cache))

    def run(status, *arguments):
        result = CliRunner().invoke(
            app, [*map(str, arguments), "--json", "--home", str(garage.home)]
        )
        assert result.exit_code in (status if isinstance(status, tuple) else [status]), (
            result.output
        )
        return json.loads(result.stdout)

    return run
