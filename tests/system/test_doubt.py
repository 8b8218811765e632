"""A fault, or a kill, at every call to a forge in turn: always one branch, one draft, one comment.

One case suffers them all. A call is struck for each state that the repository has been in, and
each time that it comes up in one try, so every retry gets one strike further. A write is struck
before it acts and then after. A read changes nothing, so there the two are the same.
"""

import os
import signal
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import pytest
from sqlalchemy import text

from fixwright.admin.supervisor import Supervisor
from fixwright.cli.terminal import Terminal
from fixwright.mesh.component import installed_components
from fixwright.mesh.trust import install_profiles
from fixwright.settings.modes import Daemon
from tests.support.github import DROP, PRIMARY_LIMIT, SECONDARY_LIMIT, GitHub
from tests.support.gitlab import RATE_LIMIT, GitLab
from tests.support.hosted import Hosted, configured, script_a_repair
from tests.support.loopback import eventually

pytestmark = [pytest.mark.guarantee, pytest.mark.slow(sampled=False)]

REPEATS = 2
KILL = "kill"
PAUSE_S = 0.02
UNUSED = "incident", "operations", "bridge"
FETCHES = "/info/refs", "/git-upload-pack"


@dataclass
class Forge:
    double: type
    limits: tuple
    writes: tuple
    """The method and the path's end of calls that must have been struck."""
    sigil: str


FORGES = {
    "github": Forge(
        GitHub,
        (PRIMARY_LIMIT, SECONDARY_LIMIT),
        ("POST /pulls", "POST /labels", "POST /requested_reviewers", "POST /comments"),
        "#",
    ),
    "gitlab": Forge(
        GitLab,
        (RATE_LIMIT,),
        ("POST /merge_requests", "PUT /merge_requests/1", "POST /issues/1/notes"),
        "!",
    ),
}


def is_write(call):
    return not (call.startswith("GET") or call.endswith((*FETCHES, "/graphql")))


class Saboteur:
    """Every call suffers each of `before` in turn. A write then acts, and suffers `after`."""

    def __init__(self, hosted, issue, before, after, strike=lambda fault, call: fault):
        self._hosted, self._issue, self._strike = hosted, issue, strike
        self._faults, self._last = [("before", fault) for fault in before], ("after", after)
        self._in_this_try, self._struck, self._due = Counter(), Counter(), {}

    def start(self):
        self._hosted.double.before, self._hosted.double.after = self._before, self._after

    def _faults_of(self, call):
        return [*self._faults, self._last] if is_write(call) else self._faults

    def _before(self, index, call):
        with self._hosted.double.lock:
            self._in_this_try[call] += 1
            mark = self._state(), call, min(self._in_this_try[call], REPEATS)
            if not (left := self._faults_of(call)[self._struck[mark] :]):
                return None
            self._struck[mark] += 1
            self._in_this_try.clear()
            when, fault = left[0]
            if when == "after":
                self._due[index] = fault
                return None
        return self._strike(fault, call)

    def _after(self, index, call):
        if index not in self._due:
            return None
        fault = self._strike(self._due[index], call)
        del self._due[index]
        return fault

    def _state(self):
        repo = self._hosted.repo
        pulls = [
            (*pull.labels, *pull.reviewers, len(repo.statuses(pull.head))) for pull in repo.pulls
        ]
        return len(self._hosted.ours), *pulls, *self._hosted.said(self._issue)

    def has_ended(self):
        return any("working on this" not in text for text in self._hosted.said(self._issue))

    def stop(self):
        """A call takes effect a moment before `after` sees it, so the last one is waited for."""
        eventually(lambda: not self._due)
        self._hosted.double.before = None

    def assert_one_of_each(self, garage, forge):
        hosted = self._hosted
        [pull], [comment] = hosted.repo.pulls, hosted.said(self._issue)
        assert (hosted.ours, pull.draft, pull.labels) == ([pull.branch], True, ["bug"])
        assert (pull.reviewers, len(hosted.repo.statuses(pull.head))) == (["maintainer"], 1)
        assert f"{forge.sigil}{pull.number}" in comment
        assert [case["pull_request"]["url"] for case in garage.cases()] == [pull.url]

        with hosted.double.lock:
            struck = [(call, count) for (_, call, _), count in self._struck.items()]
        calls = {call for call, _ in struck}
        print(f"{sum(n for _, n in struck)} strikes at {len(struck)} places, {len(calls)} calls")
        acted = {call for call, count in struck if count > len(self._faults)}
        assert acted == set(filter(is_write, calls))
        for method, end in map(str.split, ("POST /git-receive-pack", *forge.writes)):
            assert any(call.startswith(method) and call.endswith(end) for call in acted), end


@pytest.fixture(params=FORGES)
def forge(request):
    return FORGES[request.param]


@pytest.fixture
def hosted(garage, forge, tmp_path, monkeypatch):
    with configured(forge.double(tmp_path / "forge"), monkeypatch) as double:
        yield Hosted(garage, double)


@pytest.fixture
def issue(hosted, provider):
    publication = {"labels": ["bug"], "reviewers": ["maintainer"], "poll_s": 0.1}
    hosted.write_profile(publication, evidence={"poll_s": 5}, limits={"compare_s": 0})
    script_a_repair(provider)
    return hosted.labelled_issue()


def suffer(saboteur, garage, provider, forge):
    saboteur.start()
    with garage.maintained(provider, mode=Daemon(), park_s=PAUSE_S, without=UNUSED):
        eventually(saboteur.has_ended, 900)
        saboteur.stop()
    saboteur.assert_one_of_each(garage, forge)


def test_every_fault_at_every_call(garage, hosted, forge, provider, issue, monkeypatch):
    monkeypatch.setattr("fixwright.forges.api.LONGEST_WAIT_S", PAUSE_S)
    monkeypatch.setattr("fixwright.mesh.workers.IDLE_POLL_S", 2 * PAUSE_S)
    saboteur = Saboteur(hosted, issue, before=[502, DROP, *forge.limits], after=DROP)

    suffer(saboteur, garage, provider, forge)


def test_an_error_after_every_write(garage, hosted, forge, provider, issue):
    suffer(Saboteur(hosted, issue, before=[], after=502), garage, provider, forge)


def test_a_kill_at_every_call(garage, hosted, forge, provider, issue, monkeypatch):
    used = {name: each for name, each in installed_components().items() if name not in UNUSED}
    monkeypatch.setattr("fixwright.admin.supervisor.installed_components", lambda: used)
    monkeypatch.setattr("fixwright.admin.supervisor.MAX_RESTARTS", 10_000)
    settings = garage.settings(provider, mode=Daemon(), park_s=PAUSE_S)
    install_profiles(settings, [garage.profile])
    supervisor = Supervisor(settings, Terminal(as_json=True), port=0)

    def kill(fault, call):
        callers = ("publication", "source") if call.endswith(FETCHES) else ("publication",)
        for each in supervisor.components:
            if each["name"] in callers and each["pid"]:
                with suppress(ProcessLookupError):
                    os.kill(each["pid"], signal.SIGKILL)
        # Its lease is ended for it, and is not counted towards giving the job up as a crasher.
        own = "component = 'publication' AND state = 'running'"
        garage.store.database.change(
            text(f"UPDATE jobs SET state = 'queued', available_at = 0 WHERE {own}")
        )
        return DROP

    saboteur = Saboteur(hosted, issue, before=[KILL], after=KILL, strike=kill)
    hosted.repo.unlabel(issue, "fixwright")
    with supervisor.running() as garage.node:
        saboteur.start()
        hosted.repo.label(issue, "fixwright")
        deadline = time.monotonic() + 1800
        while not saboteur.has_ended():
            assert time.monotonic() < deadline, "it never ended"
            supervisor.restart_dead()
            time.sleep(PAUSE_S)
        saboteur.stop()
        saboteur.assert_one_of_each(garage, forge)
