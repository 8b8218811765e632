"""Every store test runs on both databases."""

from contextlib import closing

import pytest

from fixwright.store.store import Store
from tests.support.postgres import postgres_server


@pytest.fixture(scope="session")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def address(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(address):
    store = Store.open(address)
    with closing(store.database):
        yield store
