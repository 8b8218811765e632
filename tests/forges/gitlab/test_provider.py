"""Which remotes are GitLab's, which token they get, and which deliveries prompt a poll."""

import subprocess
import sys

import pytest

from fixwright import forges
from fixwright.domain.errors import Refusal
from fixwright.forges.gitlab.address import address_of
from fixwright.forges.gitlab.credentials import Tokens
from fixwright.forges.gitlab.provider import GitLabWebhook
from fixwright.forges.protocol import OurChange
from tests.support.projects import profile_of

OWN = "https://code.example:8443/git"
PUBLIC = "https://gitlab.com/a/b"


@pytest.mark.parametrize(
    ("remote", "url"),
    [
        ("https://gitlab.com/a/b/c.d.git", "https://gitlab.com/a/b/c.d"),
        ("git@gitlab.com:a/b/c.git", "https://gitlab.com/a/b/c"),
        ("ssh://git@altssh.gitlab.com:443/a/b", PUBLIC),
        ("https://me:secret@code.example:8443/git/a/b/c/", f"{OWN}/a/b/c"),
        ("ssh://git@code.example:2222/git/b.git", f"{OWN}/git/b"),
        ("https://code.example/git/a/b", None),
        ("https://code.example:8443/gitea/a/b", None),
        ("https://code.example:8443/git/../a/b", None),
        ("https://gitlab.com.example/a/b", None),
        ("https://gitlab.com/a", None),
        ("https://gitlab.com/a/b/-/tree/main", None),
        ("/srv/gitlab.com/a/b", None),
    ],
)
def test_a_remote_is_recognised_in_any_spelling(remote, url, monkeypatch):
    monkeypatch.setenv("GITLAB_URL", f"{OWN}/")

    address = address_of(remote)

    assert (address and address.url) == url


@pytest.mark.parametrize("page", ["-/issues/7", "issues/7/", "-/work_items/7#note_1"])
def test_an_issues_url_gives_its_project(page):
    assert forges.repository_of_issue(f"{PUBLIC}/c/{page}") == f"{PUBLIC}/c.git"


@pytest.mark.parametrize(
    ("environment", "credentials", "name"),
    [
        ({}, {}, "git"),
        ({"GITLAB_URL": "not an address"}, {}, "git"),
        ({"GITLAB_TOKEN": "a-token-to-write"}, {}, "gitlab"),
        ({"GITLAB_TOKEN": "a-token-to-write"}, {"git_token_env": "GITLAB_TOKEN"}, "git"),
        ({"GITLAB_TOKEN": "a-token-to-write", "GITLAB_URL": OWN}, {}, "git"),
        ({"GITLAB_TOKEN": "a-token-to-write", "GITLAB_HOST": "code.example"}, {}, "git"),
        ({"GITLAB_TOKEN": "a-token-to-write", "CI_SERVER_URL": OWN}, {}, "git"),
        ({}, {"gitlab_token_env": "SHOP_TOKEN"}, "gitlab"),
    ],
)
def test_with_no_token_for_its_host_it_is_a_plain_remote(
    environment, credentials, name, monkeypatch
):
    monkeypatch.delenv("CI_SERVER_URL", raising=False)
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    profile = profile_of(repository=PUBLIC, credentials=credentials)

    forges.require_usable_tokens(profile)

    assert forges.provider_for(profile).name == name


def test_a_profiles_token_is_never_replaced_or_sent_to_another_host(monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "the-installations-token")
    profile = profile_of(repository=PUBLIC, credentials={"gitlab_token_env": "SHOP_TOKEN"})
    tokens = Tokens(address_of(PUBLIC), profile)
    with pytest.raises(Refusal, match="SHOP_TOKEN is not set"):
        tokens.to_write()

    monkeypatch.setenv("SHOP_TOKEN", "the-shops-own-token")
    assert {tokens.to_write().name, tokens.to_fetch().name, tokens.to_read().name} == {"SHOP_TOKEN"}

    monkeypatch.setenv("GITLAB_URL", OWN)
    with pytest.raises(Refusal, match="only to GITLAB_URL"):
        tokens.to_fetch()


def test_a_branch_pushed_with_no_gitlab_token_is_still_followed_with_one(repo, forge, publish):
    request, fix, _ = publish(forge(credentials={"git_token_env": "GITLAB_TOKEN"}))
    assert (repo.branches[request.branch], repo.pulls) == (fix, [])
    repo.close(repo.open_pull({"note": "It has the same number.\n"}))

    following = forge().following(request)
    assert following.pulls is None
    assert following.has_request(request, fix)
    assert following.state_of(request, OurChange(fix)).state == "open"

    merge = repo.push("main", {"fee.py": "RATE = 2\n"})
    assert forge().following(request).state_of(request, OurChange(fix)).merge_commit == merge


def test_a_submodule_is_fetched_with_the_token_and_no_redirect(gitlab, repo, settings):
    library = gitlab.create("acme/shops/library")
    commit = library.push("main", {"rates.py": "RATE = 1\n"})

    sibling = forges.mirror_of(repo.url, settings.cache).sibling(library.url)
    sibling.fetch()

    assert (sibling.remote, sibling.commit_of("main")) == (f"{library.url}.git", commit)


def test_python_gitlab_is_imported_only_when_used():
    script = "import sys, fixwright.forges as f; f.providers(); sys.exit('gitlab' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("kind", "attributes", "source_branch", "repairs", "concerns"),
    [
        ("merge_request", {"source_branch": "fixwright/1"}, None, False, True),
        ("merge_request", {"source_branch": "feature"}, None, False, False),
        ("note", {"type": "DiffNote"}, "fixwright/1", False, True),
        ("note", {"type": None}, "fixwright/1", False, False),
        ("issue", {"action": "update"}, None, False, False),
        ("pipeline", {"ref": "fixwright/1", "status": "failed"}, None, False, True),
        ("pipeline", {"ref": "fixwright/1", "status": "running"}, None, True, False),
        ("pipeline", {"ref": "main", "status": "failed"}, None, False, False),
        ("pipeline", {"ref": "main", "status": "failed"}, None, True, True),
        ("pipeline", {"ref": "main", "status": "success"}, None, True, True),
        ("pipeline", {"ref": "feature", "status": "failed"}, None, True, False),
        ("pipeline", [], None, True, False),
        ("push", {}, None, True, False),
    ],
)
def test_only_some_deliveries_prompt_a_poll(kind, attributes, source_branch, repairs, concerns):
    payload = {
        "object_kind": kind,
        "project": {"path_with_namespace": "A/b", "default_branch": "main"},
        "object_attributes": attributes,
        "merge_request": source_branch and {"source_branch": source_branch},
    }
    profile = profile_of(repository=PUBLIC, ci={"repair": repairs})

    assert GitLabWebhook().concerns(profile, "Hook", payload) is concerns
