import pytest

from fixwright.settings import Settings
from tests.mesh.network import TRANSPORTS, Toy


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", request_bytes=20_000, park_s=0.1)


@pytest.fixture
def toy():
    return Toy()


@pytest.fixture(params=TRANSPORTS)
def operator(request, settings, toy):
    with TRANSPORTS[request.param](settings, [toy.component]) as node:
        yield node
