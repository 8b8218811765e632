import pytest

from fixwright import forges
from fixwright.domain.case import PullRequest
from fixwright.domain.tree import Entry
from fixwright.settings import Settings
from tests.support.gitlab import GitLab
from tests.support.projects import profile_of


@pytest.fixture
def gitlab(tmp_path, monkeypatch):
    with GitLab(tmp_path / "gitlab").serving() as double:
        for name, value in double.env.items():
            monkeypatch.setenv(name, value)
        yield double


@pytest.fixture
def repo(gitlab):
    made = gitlab.create("acme/shops/garage")
    made.push("main", {"garage.py": "RATE = 1\n"})
    return made


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home", cache_dir=tmp_path / "cache", retry_s=0.001)


@pytest.fixture
def forge(repo, settings):
    """Gives a new one each time, as each call to the publication tool has."""
    return lambda **profile: forges.forge_for(profile_of(repository=repo.url, **profile), settings)


@pytest.fixture
def propose(repo, forge):
    """Opens a draft from a branch that is there already."""
    repo.push("fixwright/1", {"garage.py": "RATE = 2\n"})
    usual = {"branch": "fixwright/1", "base_branch": "main", "draft": True}
    return lambda **changed: forge().pulls.ensure(
        **usual | {"title": "Fix", "body": "Proof"} | changed
    )


@pytest.fixture
def publish():
    """Pushes a fix and opens its request. Gives that, the fix, and any commit that holds CI."""

    def published(forge, *, held=False):
        mirror, base = forge.remote.mirror, forge.remote.base_head
        fix = mirror.commit(base, ".", {"fee.py": Entry(b"RATE = 2\n")}, "Fix", 1)
        hold = mirror.empty_merge(fix, base, "Hold CI [skip ci]") if held else None
        branch = "fixwright/0123456789"
        about = {"number": 1, "url": f"{forge.name}#{branch}", "repository": forge.name}
        intent = PullRequest(**about, base=base, branch=branch, title="Fix", body="Proof")
        return forge.ensure_request(intent, fix, hold, skip_ci=held), fix, hold

    return published
