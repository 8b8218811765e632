"""Publication when the repository or the process lets it down."""

import pytest

from fixwright.domain.errors import Refusal
from fixwright.store.pull_requests import PullRequests
from fixwright_tools.publication.publisher import Publisher


def failing_once(monkeypatch, owner, name):
    original, failed = getattr(owner, name), []

    def method(*arguments):
        if not failed:
            failed.append(name)
            raise Refusal("database_unavailable", "Gone for a moment.", retryable=True)
        return original(*arguments)

    monkeypatch.setattr(owner, name, method)
    return failed


def test_a_push_whose_record_was_lost_is_found_and_not_repeated(garage, monkeypatch):
    failed = failing_once(monkeypatch, PullRequests, "mark_opened")
    garage.git("config", "core.logAllRefUpdates", "always")

    case = garage.run(one_shot=False)

    assert (failed, case["outcome"]) == (["mark_opened"], "draft_pr_opened")
    assert len(garage.git("reflog", "show", *garage.branches).splitlines()) == 1


@pytest.mark.slow
def test_a_refused_push_needs_a_person_and_is_no_pull_request(garage):
    hook = garage.repository / ".git/hooks/pre-receive"
    hook.parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho 'branches are frozen' >&2\nexit 1\n")
    hook.chmod(0o755)

    case = garage.run()

    assert (case["outcome"], case["pull_request"]) == ("needs_human", None)
    assert "branches are frozen" in case["reason"]


@pytest.mark.slow
def test_a_base_that_moves_meanwhile_is_noted_and_the_verified_one_is_kept(garage, monkeypatch):
    publish = Publisher.publish

    def after_a_commit(publisher, candidate):
        garage.commit({"NEWS": "Later.\n"})
        return publish(publisher, candidate)

    monkeypatch.setattr(Publisher, "publish", after_a_commit)

    request = garage.run()["pull_request"]

    assert garage.git("rev-parse", f"{request['branch']}^") == request["base"] == garage.serving
    assert "which has moved on since" in request["body"]
