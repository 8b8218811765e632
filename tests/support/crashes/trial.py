"""One retail service from wrong orders to pull requests, with every component a real process."""

import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import yaml
from sqlalchemy import update

from fixwright.domain.errors import Refusal
from fixwright.domain.notice import MAY_REPEAT
from fixwright.domain.profile import PROFILE_FILE
from fixwright.git import git
from fixwright.settings import Settings
from fixwright.store.store import Store
from fixwright.store.tables import jobs, notices, watches
from fixwright_agents.coordinator.collector import RESCHEDULE_S
from tests.support.crashes import shop
from tests.support.crashes.model import Recorded
from tests.support.crashes.points import kill
from tests.support.github import GitHub
from tests.support.loopback import Response, eventually, http_server
from tests.support.parts import require
from tests.support.provider import KEY, USD

ARMED = Path(__file__).with_name("armed.py")
CHECKOUT = ARMED.parents[3]
ONE, TWO = ["promotion-per-unit"], ["promotion-per-unit", "rounding-down"]
LEASE_S = 10
"""Long enough for a busy machine. `Trial.kill` spares the wait for it."""
POLL_S = 1
BUSY_POLL_S = 4
"""Of the feed and the forge, until the cases have ended. Each poll costs processor time."""
QUIET_S = 180
"""With no point struck and no event noted for this long, the work is stuck."""
MOST_TRIALS = 12
MAX_TOKENS = 2_000
QUICK = {
    "FIXWRIGHT_LEASE_S": str(LEASE_S),
    "FIXWRIGHT_MOST_LAPSES": "100",
    "FIXWRIGHT_RETRY_S": "0.02",
    "FIXWRIGHT_PARK_S": "0.3",
    "FIXWRIGHT_MODEL_MAX_TOKENS": str(MAX_TOKENS),
}


class Trial(ExitStack):
    """Each model call is quoted, and charged, exactly `USD`."""

    def __init__(self, folder, cache, points, *, home=None, database=None):
        super().__init__()
        require(shutil.which("bwrap"), "bubblewrap")
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.home, self.points = folder, home or folder / "home", points
        self.hosted, self.github, self.up, self._family = None, None, None, []
        self.messages = []
        self.defects, self.profile = ONE, yaml.safe_load((shop.RETAIL / PROFILE_FILE).read_text())
        for shared in (cache / "environments", self.home / "cache"):
            shared.mkdir(parents=True, exist_ok=True)
        (self.home / "cache" / "environments").symlink_to(cache / "environments")

        settings = Settings(home=self.home, database_url=database)
        self.store = Store.open(settings.database)
        self.callback(self.store.database.close)
        self.model = self.enter_context(Recorded().serving())
        self.model.store = self.store
        price = {"prompt": "0", "completion": str(USD / MAX_TOKENS)}
        self.model.prices = dict.fromkeys([settings.plan_model, settings.synthesis_model], price)
        self.env = os.environ | QUICK | shop.TOKENS
        self.env |= {
            "FIXWRIGHT_HOME": str(self.home),
            "FIXWRIGHT_DATABASE_URL": database or "",
            "FIXWRIGHT_MODEL_BASE_URL": self.model.url,
            "OPENROUTER_API_KEY": KEY,
            "FIXWRIGHT_NOTIFY_URL": self.enter_context(http_server(self._take_message)),
            "PYTHONPATH": os.pathsep.join(map(str, [CHECKOUT, folder])),
            "TEST_FAULTS_AT": points.address,
        }

    def _take_message(self, method, path, headers, body):
        self.messages.append(json.loads(body)["text"])
        return Response(b"ok")

    def __exit__(self, *error):
        for process in list(self._family):
            self._remember(process)
        for process in self._family:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            if isinstance(process, psutil.Popen):
                process.wait()
        return super().__exit__(*error)

    def open_shop(self, defects=ONE, *, on_github=False, **budget):
        self.defects, self.repository = defects, self.folder / "repository"
        shop.make_repository(self.repository, defects)
        self.profile = self.enter_context(shop.serving(self.repository, defects))
        self.profile["repository"] = str(self.repository)
        self.profile["evidence"]["poll_s"] = BUSY_POLL_S
        self.profile["publication"] = {"poll_s": BUSY_POLL_S}
        if on_github:
            self.github = self.enter_context(GitHub(self.folder / "github").serving())
            self.hosted = self.github.create("acme/retail", self.repository)
            self.profile["repository"] = self.hosted.url
            self.profile["publication"]["labels"] = ["bug"]
            self.env |= self.github.env
        self.set_budget(**{"tokens_per_case": 1_000_000, **budget})

    def set_budget(self, **budget):
        self.profile["budget"] |= budget
        self._write_profile()

    def _write_profile(self):
        (draft := self.folder / "draft.yaml").write_text(yaml.safe_dump(self.profile))
        draft.replace(self.folder / PROFILE_FILE)

    def start(self, *arguments):
        with (self.folder / "output").open("a") as output:
            process = psutil.Popen(
                [sys.executable, ARMED, *arguments],
                cwd=self.folder,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        self._family.append(process)
        return process

    def start_paused(self):
        """Bring `up` through its start. It reads no feed until `collect`."""
        self.env["FIXWRIGHT_COLLECT"] = "false"
        self.run_until(lambda: self._is_up)

    def collect(self):
        self.store.observations.pause("retail", paused=False)

    @property
    def _is_up(self):
        return "components are up" in self.output[self._at_start[1] :]

    def kill(self, pid):
        """SIGKILL. Its leases then end at once."""
        component, now = self.points.component_of(pid), time.time()
        kill(pid)
        self.end_leases(component, now)

    def end_leases(self, component, now):
        """Those that it took before `now`, as if their time had passed."""
        held = jobs.c.component == component, jobs.c.state == "running", jobs.c.claimed_at < now
        self.store.database.change(update(jobs).where(*held).values(available_at=now))
        if component == "coordinator":
            duties = update(watches).where(watches.c.held_until.is_not(None))
            self.store.database.change(duties.values(held_until=now))
            sending = notices.c.in_doubt, notices.c.due_at.between(now, now + LEASE_S)
            self.store.database.change(update(notices).where(*sending).values(due_at=now))

    def _remember(self, process):
        with suppress(psutil.NoSuchProcess):
            self._family += {*process.children(recursive=True)} - {*self._family}

    @property
    def output(self):
        return (self.folder / "output").read_text()

    def run_until(self, condition):
        """Keep `up` running, as a service manager would. Only a fault may end it."""
        progress, moved_at = None, time.monotonic()
        while True:
            if self.up is None or self.up.poll() is not None:
                self._start_again()
            assert not self.model.complaints, self.model.complaints
            with suppress(Refusal):
                if found := condition():
                    return found
                now = len(self.points.struck), self.store.journal.last_event()
                if now != progress:
                    progress, moved_at = now, time.monotonic()
            assert time.monotonic() - moved_at < QUIET_S, self.output
            time.sleep(0.3)

    def _start_again(self):
        """It fails, with the reason, if the registry drops a call of its own as it starts."""
        if self.up:
            assert len(self.points.struck) > self._at_start[0], self.output
            assert self.up.returncode == -9 or not self._is_up, self.output
        self._at_start = len(self.points.struck), len(self.output) if self.up else 0
        self.up = self.start("up", "--port", "0", "--profile", PROFILE_FILE)

    def finish(self):
        """Run until every case and its job have ended and the faults have stopped, and check."""

        def all_done():
            cases = self.store.cases.listed()
            jobs = [self.store.queue.get(case.id) for case in cases if case.ending]
            return len(jobs) >= len(self.defects) and all(job.state == "done" for job in jobs)

        self.run_until(all_done)
        self.profile["evidence"]["poll_s"] = self.profile["publication"]["poll_s"] = POLL_S
        self._write_profile()
        self.run_until(lambda: not self.store.notices.first("retail"))
        struck = None
        while struck != len(self.points.struck):  # the forge is looked at, to follow what is open
            struck, until = len(self.points.struck), time.monotonic() + RESCHEDULE_S + 3 * POLL_S
            self.run_until(lambda until=until: time.monotonic() > until)
        self.check(eventually(self._cases))

    def _cases(self):
        with suppress(Refusal):
            return self.store.cases.listed()

    def check(self, cases):
        outcomes = [case.ending and case.ending.outcome for case in cases]
        assert outcomes == ["draft_pr_opened"] * len(self.defects), self.output
        self._check_forge(cases)
        self.check_spend(cases)
        for case in cases:
            noted = Counter(event.kind for event in self.store.journal.events(case_id=case.id))
            assert [noted[kind] for kind in ("opened", "published", "outcome")] == [1, 1, 1]
            ready = [text for text in self.messages if "is ready" in text]
            told = [t for t in ready if case.id in t or case.ending.pull_request.url in t]
            assert told
            assert all(MAY_REPEAT in text for text in told[1:])
            executions = self.store.journal.executions(case.id)
            assert all(each.opening.skills for each in executions if each.role != "blind-tests")
            assert [(each.role, each.status) for each in executions] == [
                (role, "completed") for role in ("coordinator", "repair", "blind-tests", "review")
            ]

    def _check_forge(self, cases):
        requests = [case.ending.pull_request for case in cases]
        remote = self.hosted.path if self.hosted else self.repository
        listing = "for-each-ref", "--format=%(refname:short)", "refs/heads/fixwright"
        assert git(remote, *listing).decode().split() == sorted(each.branch for each in requests)
        for request in requests:
            commits = "--count", "--no-merges", f"main..{request.branch}"
            assert git(remote, "rev-list", *commits) == b"1\n"
        numbers = sorted(each.number for each in requests)
        if self.hosted:
            assert [pull.number for pull in self.hosted.pulls] == numbers
            assert all(pull.labels == ["bug"] for pull in self.hosted.pulls)
        else:
            pages = self.home.glob("pull-requests/retail/*.md")
            assert sorted(int(page.stem) for page in pages) == numbers

    def check_spend(self, cases):
        """The provider's own count is within the ledger's, and that within the budget."""
        budget, today = self.profile["budget"], 0
        for case in cases:
            usage = self.store.model_calls.usage(case.id)
            sent = sum(n for question, n in self.model.asked.items() if question.case == case.id)
            assert round(sent * USD, 8) <= usage.usd <= budget["usd_per_case"]
            assert usage.input_tokens + usage.output_tokens <= budget["tokens_per_case"]
            today += usage.usd
        assert today <= budget["usd_per_day"]
        counted = self.store.totals.all().get(("retail", "model_call", "answered"), 0)
        assert counted <= self.model.asked.total()


def sweep(points, trial_of):
    """Run trials until one reaches no place that had not been struck before it began.

    Recovery passes some points by, and has some of its own, so one trial cannot strike them all.
    """
    for number in range(1, MOST_TRIALS + 1):
        before = points.places
        with trial_of(number) as trial:
            trial.finish()
        print(f"trial {number}: {len(points.struck)} faults so far, at {len(points.places)} places")
        if points.places == before:
            assert before, "no point was reached"
            return
    raise AssertionError(f"There are still new places: {points.places - before}")
