"""A fault, or a kill, at every call to GitHub in turn: always one branch, one draft, one comment.

One case suffers them all. A call is struck once for each state that the repository has been in, and
each time that it comes up in one try, so every retry gets one call further.
"""

import os
import signal
from collections import Counter
from contextlib import suppress

import pytest
from sqlalchemy import text

from fixwright.admin.supervisor import Supervisor
from fixwright.cli.terminal import Terminal
from fixwright.mesh.trust import install_profiles
from fixwright.settings.modes import Daemon
from tests.support.github import DROP, PRIMARY_LIMIT, SECONDARY_LIMIT
from tests.support.hosted import script_a_repair
from tests.support.loopback import eventually

pytestmark = [pytest.mark.guarantee, pytest.mark.slow(sampled=False)]

REPEATS = 2
WRITES = "git-receive-pack", "/pulls", "/labels", "/requested_reviewers", "/comments"


class Saboteur:
    def __init__(self, hosted, issue, strike):
        self._hosted, self._issue, self._strike = hosted, issue, strike
        self._in_this_try, self.struck = Counter(), set()

    def __call__(self, index, call):
        with self._hosted.github.lock:
            self._in_this_try[call] += 1
            mark = self._state(), call, min(self._in_this_try[call], REPEATS)
            if mark in self.struck:
                return None
            self.struck.add(mark)
            self._in_this_try.clear()
        return self._strike()

    def _state(self):
        repo = self._hosted.repo
        pulls = [
            (*pull.labels, *pull.reviewers, len(repo.statuses(pull.head))) for pull in repo.pulls
        ]
        return len(self._hosted.ours), *pulls, *self._hosted.said(self._issue)

    def has_ended(self):
        return any("working on this" not in text for text in self._hosted.said(self._issue))

    def calls_struck(self):
        with self._hosted.github.lock:
            return {call for _, call, _ in self.struck}

    def stop(self):
        """A call takes effect a moment before `after` sees it, so the last one is waited for."""
        github = self._hosted.github
        made = set(github.calls)
        eventually(lambda: made <= self.calls_struck())
        github.before = github.after = None

    def assert_one_of_each(self, garage):
        hosted, calls = self._hosted, self.calls_struck()
        [pull], [comment] = hosted.repo.pulls, hosted.said(self._issue)
        assert (hosted.ours, pull.draft, pull.labels) == ([pull.branch], True, ["bug"])
        assert (pull.reviewers, len(hosted.repo.statuses(pull.head))) == (["maintainer"], 1)
        assert f"#{pull.number}" in comment
        assert [case["pull_request"]["url"] for case in garage.cases()] == [pull.url]
        print(f"{len(self.struck)} strikes, on {len(calls)} different calls")
        assert all(any(c.startswith("POST") and c.endswith(end) for c in calls) for end in WRITES)


@pytest.fixture
def issue(hosted, provider):
    hosted.write_profile({"labels": ["bug"], "reviewers": ["maintainer"]}, evidence={"poll_s": 5})
    script_a_repair(provider)
    return hosted.labelled_issue()


@pytest.mark.parametrize(
    ("when", "fault"),
    [
        ("before", 502),
        ("after", 502),
        ("after", DROP),
        ("before", PRIMARY_LIMIT),
        ("before", SECONDARY_LIMIT),
    ],
)
def test_a_fault_at_every_call(garage, hosted, provider, issue, when, fault):
    saboteur = Saboteur(hosted, issue, lambda: fault)
    setattr(hosted.github, when, saboteur)

    with garage.maintained(provider, mode=Daemon()):
        eventually(saboteur.has_ended, 900)
        saboteur.stop()

    saboteur.assert_one_of_each(garage)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_kill_at_every_call(garage, hosted, provider, issue, when, monkeypatch):
    monkeypatch.setattr("fixwright.admin.supervisor.MAX_RESTARTS", 10_000)
    settings = garage.settings(provider, mode=Daemon())
    install_profiles(settings, [garage.profile])
    supervisor = Supervisor(settings, Terminal(as_json=True), port=0)

    def kill():
        for each in supervisor.components:
            if each["name"] in ("publication", "source") and each["pid"]:
                with suppress(ProcessLookupError):
                    os.kill(each["pid"], signal.SIGKILL)
        # Its lease is ended for it, and is not counted towards giving the job up as a crasher.
        own = "component = 'publication' AND state = 'running'"
        garage.store.database.change(
            text(f"UPDATE jobs SET state = 'queued', available_at = 0 WHERE {own}")
        )
        return DROP

    def has_ended():
        supervisor.restart_dead()
        return saboteur.has_ended()

    saboteur = Saboteur(hosted, issue, kill)
    hosted.repo.unlabel(issue, "fixwright")
    with supervisor.running() as garage.node:
        setattr(hosted.github, when, saboteur)
        hosted.github.calls.clear()
        hosted.repo.label(issue, "fixwright")
        eventually(has_ended, 1800)
        saboteur.stop()
        saboteur.assert_one_of_each(garage)
