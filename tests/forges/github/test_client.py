from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from fixwright.domain.errors import Parked, Refusal
from fixwright.forges.cache import LruCache
from fixwright.forges.github import transport
from fixwright.forges.github.credentials import Api
from fixwright.forges.github.remote import head_of
from tests.support.github import DROP, PRIMARY_LIMIT, SECONDARY_LIMIT


@pytest.fixture
def clock(monkeypatch):
    """The rate limits' time, which moves only by sleeping."""
    slept = []
    virtual = SimpleNamespace(monotonic=lambda: sum(slept), sleep=slept.append)
    monkeypatch.setattr(transport, "time", virtual)
    monkeypatch.setattr("fixwright.forges.api.time", virtual)
    return virtual


def once_each(fault):
    seen = set()

    def hook(_, call):
        first = call not in seen
        seen.add(call)
        return fault if first else None

    return hook


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("fault", [DROP, 502])
def test_a_fault_at_every_call_does_nothing_twice(when, fault, github, repo, pulls, propose):
    setattr(github, when, once_each(fault))
    pull = propose()
    pulls.ensure_labels(pull.number, ["bug"])
    pulls.ensure_reviewers(pull.number, ["maintainer"])
    pulls.ensure_status(pull.head, "success", "Verified")
    pulls.ensure_comment(pull.number, "status", "Done")

    (made,) = repo.pulls
    assert (made.labels, made.reviewers) == (["bug"], ["maintainer"])
    assert len(repo.comments(pull.number)) == len(repo.statuses(pull.head)) == 1
    assert sum(call.startswith("POST") for call in github.calls) == (5 if when == "after" else 10)


def test_a_pull_request_opened_meanwhile_is_adopted(github, repo, propose):
    def race(_, call):
        if call.startswith("POST"):
            repo.add_pull(repo, "fixwright/1", "main", title="First", body=None, by="maintainer")

    github.before = race
    assert propose().title == "First"


@pytest.mark.parametrize("fault", [DROP, 503, 200])
def test_an_outage_is_worth_trying_again_later(fault, github, api):
    github.before = lambda *_: fault
    with pytest.raises(Refusal) as refusal:
        head_of(api.reader, "main")
    assert (refusal.value.code, refusal.value.problem.retryable) == ("repository_unavailable", True)
    assert len(github.calls) == 4


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize("limit", [PRIMARY_LIMIT, SECONDARY_LIMIT])
def test_a_rate_limit_parks_all_use_of_the_credential(limit, status, clock, github, address, api):
    github.before, github.limit_status, github.limit_s = once_each(limit), status, 900
    for user in (api, Api(address, retry_s=0, max_wait_s=60)):
        with pytest.raises(Parked) as parked:
            head_of(user.reader, "main")
    assert len(github.calls) == 1
    assert 600 < parked.value.wait_s <= 900

    clock.sleep(parked.value.wait_s)
    assert head_of(api.reader, "main")


def test_a_limit_that_names_no_time_is_waited_for_longer_each_time(clock, github, address):
    github.before, github.limit_s = lambda *_: SECONDARY_LIMIT, None
    with pytest.raises(Parked) as parked:
        head_of(Api(address, retry_s=0, max_wait_s=120).reader, "main")
    assert (clock.monotonic(), parked.value.wait_s) == (60 + 120, 240)


def test_a_missing_permission_is_named(github, repo, pulls):
    github.token.permissions["statuses"] = "read"
    with pytest.raises(Refusal, match="needs the permission statuses=write") as refusal:
        pulls.ensure_status(repo.branches["main"], "success", "Verified")
    assert (refusal.value.code, refusal.value.problem.retryable) == ("forge_refused", False)
    assert github.complaints.pop()


def test_threads_get_their_own_answers(repo, issues):
    numbers = [repo.open_issue(str(n)) for n in range(16)]
    with ThreadPoolExecutor(4) as pool:
        assert [issue.link.number for issue in pool.map(issues.get, numbers)] == numbers


def test_the_cache_forgets_what_was_used_longest_ago():
    cache = LruCache(10)
    cache.put("a", 1, 4)
    cache.put("b", 2, 4)
    cache.get("a")
    cache.put("c", 3, 4)
    assert [cache.get(key) for key in "abc"] == [1, None, 3]
