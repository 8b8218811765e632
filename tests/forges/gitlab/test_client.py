from types import SimpleNamespace

import pytest

from fixwright import lease
from fixwright.domain.errors import Outage, Parked, Refusal
from fixwright.forges import mirror_of
from fixwright.forges.gitlab.address import address_of
from fixwright.forges.gitlab.client import Client
from fixwright.forges.gitlab.credentials import Tokens
from tests.support.github.messages import Answer
from tests.support.github.transport import http_server
from tests.support.gitlab import DROP, RATE_LIMIT


@pytest.fixture
def client(repo):
    return lambda max_wait_s=0: Client(Tokens(address_of(repo.url)), 0, max_wait_s)


@pytest.fixture
def slept(monkeypatch):
    """The rate limits' time moves only by sleeping."""
    pauses = []
    virtual = SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append)
    monkeypatch.setattr("fixwright.forges.api.time", virtual)
    return pauses


def once_each(fault):
    seen = set()

    def hook(_, call):
        first = call not in seen
        seen.add(call)
        return fault if first else None

    return hook


@pytest.mark.parametrize(("when", "fault"), [("before", 502), ("after", DROP)])
def test_a_fault_at_every_call_does_nothing_twice(when, fault, gitlab, repo, forge, propose):
    setattr(gitlab, when, once_each(fault))
    pulls, pull = forge().pulls, propose()

    for _ in range(2):
        pulls.ensure_labels(pull.number, ["bug"])
        pulls.ensure_reviewers(pull.number, ["maintainer"])
        pulls.ensure_description(pull.number, "Mend", "More proof")
        pulls.ensure_comment(pull.number, "status", "Done")
        pulls.ensure_status(pull.head, "pending", "It waits")

    (made,) = repo.pulls
    assert (made.title, made.labels, made.reviewers) == ("Draft: Mend", ["bug"], ["maintainer"])
    assert (len(repo.comments(pull.number)), len(repo.statuses(pull.head))) == (1, 1)
    assert sum(call.startswith("PUT") for call in gitlab.calls) == 3 + (when == "before")


@pytest.mark.parametrize(("asked", "wait_s"), [(30, 30), (None, 60)])
def test_a_rate_limit_parks_a_service_and_a_command_waits(asked, wait_s, gitlab, client, slept):
    gitlab.limit_s, gitlab.before = asked, once_each(RATE_LIMIT)

    for _ in range(2):
        with pytest.raises(Parked) as parked:
            client().get("/user")
    assert (parked.value.wait_s, len(gitlab.calls), slept) == (wait_s, 1, [])

    assert client(max_wait_s=120).get("/user")["bot"]
    assert slept == [wait_s]


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ((400, {"message": {"title": ["is too long"]}}), "forge_refused", "title is too long"),
        ((422, {"message": ["One", "Two"]}), "forge_refused", "One; Two"),
        ((403, {"error": "insufficient_scope"}), "forge_refused", "the scope api"),
        ((401, {"error": "invalid_token", "error_description": "Expired"}), "no_token", "Expired"),
        (403, "forge_refused", "no explanation"),
        (200, "repository_unavailable", "not JSON"),
        (503, "repository_unavailable", "4 times"),
    ],
)
def test_each_shape_of_error_is_explained(fault, code, words, gitlab, client):
    gitlab.before = lambda *_: fault

    with pytest.raises(Refusal, match=words) as refused:
        client().get("/user")

    assert refused.value.code == code


def test_a_job_that_lost_its_lease_writes_nothing(repo, propose):
    def lost():
        raise Outage("unavailable", "The lease is lost.")

    with lease.enforced(lost), pytest.raises(Outage, match="lease"):
        propose()

    assert repo.pulls == []


def test_a_token_follows_no_redirect_and_no_link_to_another_host(monkeypatch, settings):
    asked_elsewhere, asked = [], []

    def other(request):
        asked_elsewhere.append(request.path)
        return Answer([])

    def own(request):
        asked.append(request.path)
        if not request.path.endswith("/issues"):
            return Answer(b"Moved", 302, {"Location": elsewhere + request.path})
        link = {"Link": f'<{elsewhere}/issues?page=2>; rel="next"'} if len(asked) == 1 else {}
        return Answer(b"[1]", 200, link)

    with http_server(other, "127.0.0.1") as elsewhere, http_server(own, "127.0.0.1") as host:
        monkeypatch.setenv("GITLAB_URL", f"{host}/git")
        monkeypatch.setenv("GITLAB_TOKEN", "a-token-for-one-host")
        client = Client(Tokens(address_of(f"{host}/git/a/b")), 0, 0)

        assert list(client.each(client.path("issues"))) == [1, 1]
        with pytest.raises(Refusal, match="has moved"):
            client.get(client.path())
        with pytest.raises(Refusal, match="302"):
            mirror_of(f"{host}/git/a/b", settings.cache).fetch()

    assert (asked[0], asked_elsewhere) == ("/git/api/v4/projects/a%2Fb/issues", [])
