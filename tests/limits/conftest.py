import pytest

from tests.limits.capped import rig_in


@pytest.fixture(scope="module")
def _shared_rig(tmp_path_factory, cache):
    with rig_in(tmp_path_factory.mktemp("capped"), cache) as rig:
        yield rig


@pytest.fixture
def rig(_shared_rig):
    _shared_rig.set({})
    yield _shared_rig
    assert not _shared_rig.dead()
