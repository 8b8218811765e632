import pytest

from tests.support.gitlab import GitLab
from tests.support.hosted import Hosted, configured


@pytest.fixture
def gitlab(tmp_path, monkeypatch):
    with configured(GitLab(tmp_path / "gitlab"), monkeypatch) as double:
        yield double


@pytest.fixture
def hosted(garage, gitlab):
    hosted = Hosted(garage, gitlab, "acme/team/garage")
    hosted.write_profile(limits={"compare_s": 0})
    return hosted
