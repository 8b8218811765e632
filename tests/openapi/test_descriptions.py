"""Schemathesis over the description that each installed component serves."""

import socket
from contextlib import ExitStack

import pytest

from fixwright.mesh.component import installed_components
from tests.openapi.fence import Fence
from tests.support.postgres import postgres_server

# Spans get their ids from `random`, in the components' threads, while Hypothesis draws.
pytestmark = pytest.mark.filterwarnings("ignore:Do not use the `random` module")


def faults_of(folder, cache, components, seed, *, deep, database=None):
    from tests.openapi.installation import installation  # these are slow to import
    from tests.openapi.trial import Trial

    faults = {}
    with installation(folder, cache, deep=deep, database=database) as installed:
        for component in components:
            faults |= Trial(installed, component, seed, deep=deep).run().faults
    return faults


def test_every_component_keeps_to_its_description(tmp_path, cache):
    assert faults_of(tmp_path, cache, sorted(installed_components()), "0", deep=False) == {}


@pytest.mark.slow(sampled=False)
@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_in_depth_within_cases_that_have_come_a_long_way(tmp_path, cache, database, pytestconfig):
    seed, components = pytestconfig.getoption("--seed"), sorted(installed_components())
    with ExitStack() as stack:
        url = (
            None if database == "sqlite" else stack.enter_context(postgres_server()).new_database()
        )

        assert faults_of(tmp_path, cache, components, seed, deep=True, database=url) == {}


def test_the_fence_lets_through_only_what_was_started_inside_it(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as earlier,
        Fence(tmp_path / "empty") as fence,
        socket.create_server(("127.0.0.1", 0)) as inside,
        socket.socket() as client,
    ):
        socket.create_connection(inside.getsockname()).close()
        with pytest.raises(PermissionError):
            socket.create_connection(earlier.getsockname())
        with pytest.raises(PermissionError):
            client.connect(earlier.getsockname())

        assert fence.crossings() == [earlier.getsockname()] * 2
