"""`fixwright demo`: finds an example's driver, and gives it a running fixwright to drive."""

import os
import runpy
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import httpx
import yaml
from pydantic import SecretStr

from fixwright.admin.events import EventFollower
from fixwright.admin.operator import decider_name
from fixwright.admin.supervisor import Supervisor, home_lock
from fixwright.admin.tokens import OWN_LINK_DAYS, own_link
from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.registry import CreateViewerToken, DecideAction
from fixwright.disk.files import bundled, write_whole
from fixwright.domain.admission import hourly_limit
from fixwright.domain.case import Case
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.privacy import FieldPolicy
from fixwright.domain.profile import PROFILE_FILE, Profile
from fixwright.domain.profile.file import load_profile
from fixwright.domain.progress import NO_SANDBOX, Progress
from fixwright.domain.record import JsonObject
from fixwright.domain.viewers import dsn_of
from fixwright.git import authored, git
from fixwright.harness.planners import planner_for
from fixwright.http_client import http_client
from fixwright.mesh.node import Call
from fixwright.mesh.serving import listen, url_of
from fixwright.mesh.signing import ProofT
from fixwright.mesh.tokens import Scope
from fixwright.mesh.trust import install_profiles
from fixwright.onboarding.preflight import sandbox_check
from fixwright.settings import Settings
from fixwright.settings.environment import inherited
from fixwright.store.approvals import waiting
from fixwright.store.store import Store
from fixwright.store.summary import summary
from fixwright.web.submissions import submit_token

POLL_S = 0.25
START_S = 60
QUIET_READS = 3
KILL_GROUP_ON_EOF = "/bin/sh", "-c", "read -r _; kill -s KILL 0"
"""Kills its own process group when its input closes, as it does however the demo ends."""
DRIVER, RECORDING = "demo.py", "recording.json"
REPLAYED = (
    "No model is called: the planner replays a model's recorded replies. The service, the tools "
    "and the tests really run."
)


@dataclass(frozen=True)
class DemoOptions:
    rules: bool
    defects: Sequence[str]
    decide: str
    """The answer to a destructive call: `approve`, `deny` or `none`."""
    keep: bool
    port: int


class DemoContext:
    """What an example's `demo.py` is given: a repository, a service, and fixwright watching it."""

    def __init__(
        self,
        example: Path,
        settings: Settings,
        progress: Progress,
        stack: ExitStack,
        options: DemoOptions,
    ) -> None:
        self._example = example
        self._settings = settings
        self._progress = progress
        self._stack = stack
        self._options = options
        self.defects = options.defects
        """Which of the driver's `DEFECTS` the service is to have."""
        self.profile: Profile = load_profile(example / PROFILE_FILE)
        self.folder = settings.home / "demo" / self.profile.service
        self.repository = self.folder / "repository"
        self.store = Store.open(settings.database)
        self._alert_token = secrets.token_urlsafe()
        if self.profile.incidents:
            settings = settings.model_copy(update={"alert_token": SecretStr(self._alert_token)})
        self._supervisor = Supervisor(settings, progress, options.port)
        self._events = EventFollower(self.store, progress)
        self.viewer: str | None = None
        """With `--keep`, the link that signs in, once fixwright is watching."""
        self.commands: dict[str, str] = {}
        """With `--keep`, command lines to paste into a shell, by what each does."""
        self.findings: JsonObject = {}
        self.lines: list[str] = []

    def say(self, text: str) -> None:
        self._progress.say(text)

    def report(self, findings: JsonObject, lines: Sequence[str]) -> None:
        """Add to the demo's answer: these keys to its JSON, these lines to its text."""
        self.findings, self.lines = findings, ["", *lines]

    def offer(
        self, what: str, command: Sequence[str], env: Mapping[str, str] | None = None
    ) -> None:
        """With `--keep`, end by printing this command. It is never stored, so may hold tokens."""
        if self._options.keep:
            variables = (f"{name}={shlex.quote(value)}" for name, value in (env or {}).items())
            self.commands[what] = " ".join([*variables, shlex.join(command)])

    def result(self) -> JsonObject:
        cases = self.store.cases.listed(self.profile.service)
        data = {
            "cases": [summary(self.store, case) for case in cases],
            "components": self._supervisor.components,
            "home": str(self._settings.home),
            "planner": self._settings.planner_name,
        }
        kept = {"viewer": self.viewer, "commands": self.commands} if self.viewer else {}
        return data | kept | self.findings

    def watch(self) -> None:
        """Report new events, and restart any component that has died."""
        self._supervisor.restart_dead()
        self._events.show_new()

    def submitter(self) -> httpx.Client:
        """A client for `/submissions`, as an outside agent would have it."""
        headers = {"Authorization": f"Bearer {submit_token(self._settings)}"}
        client = http_client(START_S, internal=True, base_url=self._supervisor.url, headers=headers)
        return self._stack.enter_context(client)

    def make_repository(
        self, leave_out: Sequence[str], rewrite: Mapping[str, str] | None = None
    ) -> str:
        """The example as a git repository of one commit, whose id is returned. Made once.

        `rewrite` gives other text for some paths. Git never sees what they held before.
        """
        if not self.repository.exists():
            draft = self.folder / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            ignored = shutil.ignore_patterns("__pycache__", ".*_cache", ".venv", *leave_out)
            shutil.copytree(self._example, draft, ignore=ignored)
            for path, text in (rewrite or {}).items():
                write_whole(draft / path, text)
            env = {"GIT_CONFIG_GLOBAL": os.devnull, **authored(time.time())}
            git(draft, "init", "--quiet", f"--initial-branch={self.profile.base_branch or 'main'}")
            git(draft, "add", "--all", env=env)
            message = f"Add the {self.profile.service} service"
            git(draft, "commit", "--quiet", "-m", message, env=env)
            if self.profile.contract.revision:
                git(draft, "tag", self.profile.contract.revision, env=env)
            draft.rename(self.repository)
        return git(self.repository, "rev-parse", "HEAD").decode().strip()

    def serve(self, command: Callable[[int], Sequence[str]], env: Mapping[str, str]) -> str:
        """Run `command(socket descriptor)` in the repository; return its URL once it answers."""
        log = self.folder / "service.log"
        watchdog = subprocess.Popen(KILL_GROUP_ON_EOF, stdin=subprocess.PIPE, process_group=0)
        self._stack.enter_context(watchdog)
        with listen("127.0.0.1", 0) as listener, log.open("a") as output:
            url = url_of(listener)
            service = subprocess.Popen(
                command(listener.fileno()),
                cwd=self.repository,
                env={"PATH": inherited().get("PATH", ""), "PYTHONDONTWRITEBYTECODE": "1", **env},
                pass_fds=[listener.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=watchdog.pid,
            )
        self._stack.callback(service.wait)
        self._stack.callback(service.kill)
        try:
            with http_client(START_S, internal=True) as http:
                http.get(url)
        except httpx.HTTPError:
            raise Refusal("unavailable", f"The example did not start. See {log}.") from None
        return url

    def maintain(self, url: str = "", env: Mapping[str, str] | None = None) -> None:
        """Start fixwright on the example's own profile, pointed at the service at `url`."""
        profile = self.profile.model_dump(mode="json", exclude_defaults=True)
        profile["repository"] = str(self.repository)
        evidence = profile.get("evidence", {}) | {"poll_s": POLL_S}
        for route in evidence.keys() & {"feed", "record", "release"}:
            evidence[route] = f"{url}/{evidence[route].split('/', 3)[3]}"
        if self.profile.incidents:
            profile["incidents"]["prometheus"] = url
        if not self._options.rules:
            read = FieldPolicy.of(self.profile).read  # the model must now judge these itself
            profile["rules"] = []
            evidence |= {"sample": 1, "public": read}
        if len(self.defects) > 1:
            room = self.profile.budget.cases_per_hour * len(self.defects)
            profile["budget"] = profile.get("budget", {}) | {"cases_per_hour": room}
        path = self.folder / PROFILE_FILE
        write_whole(path, yaml.safe_dump(profile | {"evidence": evidence}, sort_keys=False))

        self.profile = load_profile(path)
        os.environ.update(env or {})  # noqa: TID251
        install_profiles(self._settings, [path])
        self._operator = self._stack.enter_context(self._supervisor.running())
        names = ", ".join(each["name"] for each in self._supervisor.components)
        self.say(f"Watching with the {self._settings.planner_name} planner: {names}.")
        if self._options.keep:
            self.viewer = self._stack.enter_context(own_link(self._operator, self._supervisor.url))
            self._progress.say(("Watch it live: ", "bold"), self.viewer)

    def dsn(self) -> str:
        """Where the service's Sentry SDK is to send, once fixwright is watching."""
        ask = CreateViewerToken(name=self.profile.service, role="observer", days=OWN_LINK_DAYS)
        return dsn_of(self._supervisor.url, self._operator.mesh.ask(ask).token)

    def follow(self) -> list[Case]:
        """Wait until what the service has sent has a case, and every case has ended."""
        deadline = time.monotonic() + START_S
        while True:
            cases = self.store.cases.listed(self.profile.service)
            self.watch()
            if cases and all(case.ending for case in cases):
                return cases
            if not cases and time.monotonic() > deadline:
                why = "Collection is off, or the service sent nothing."
                raise Refusal("unavailable", f"No case was opened. {why}")
            time.sleep(POLL_S / 4)

    def alert(self, webhook: JsonObject) -> None:
        """Deliver it as Alertmanager would, and wait until it has a case."""
        url = f"{self._supervisor.url}/webhooks/alertmanager"
        headers = {"Authorization": f"Bearer {self._alert_token}"}
        deadline = time.monotonic() + START_S
        with http_client(START_S, internal=True) as http:
            sent = http.post(url, json=webhook, headers=headers)
        if not sent.is_success or sent.json()["unmatched"]:
            raise Refusal("unavailable", f"The alert was not taken: {sent.text}")
        while self.store.alerts.waiting(self.profile.service):
            if time.monotonic() > deadline:
                why = "Collection is off, or budget.cases_per_hour is spent."
                raise Refusal("unavailable", f"The alert got no case. {why}")
            time.sleep(POLL_S / 4)

    def incident(self) -> Case:
        """The latest one, once it has ended or waits for a person."""
        while True:
            cases = self.store.cases.listed(self.profile.service)
            case = next(each for each in reversed(cases) if each.policy.agent == "incident")
            is_held = case.ending and case.ending.outcome == "awaiting_approval"
            is_at_rest = waiting(self.store.records(case.id)) if is_held else case.ending
            self.watch()
            if is_at_rest:
                return case
            time.sleep(POLL_S / 4)

    def proofs(self, case: Case, kind: type[ProofT]) -> list[ProofT]:
        """The case's signed statements of that kind, oldest first."""
        call = Call(self._operator, self.store, case.id, OPERATOR, Scope(case=case.id))
        return list(call.proofs(kind).values())

    def answer(self, case: Case) -> bool:
        """Answer the waiting call as `--decide` says. False if there is no call, or no answer."""
        action = waiting(self.store.records(case.id))
        if action is None or self._options.decide == "none":
            return False
        approved = self._options.decide == "approve"
        ask = DecideAction(seen=action.digest, approved=approved, by=decider_name(None))
        self._operator.mesh.ask(ask, Scope(case=case.id))
        return True

    def keep_running(self) -> None:
        """Leave everything running until Ctrl-C."""
        with suppress(KeyboardInterrupt, SystemExit):
            self._supervisor.keep_running(self._events)

    def settle(self) -> list[Case]:
        """Wait until the feed is read to its end and every case has ended; return them all."""
        service, cases = self.profile.service, self.store.cases
        reads: set[float | None] = set()
        busy_at = time.monotonic()
        while True:
            # In the order that work moves, so that none is missed between two reads.
            feed, backlogs = self.store.observations.feed(service), cases.backlogs(service)
            listed = cases.listed(service)
            self.watch()

            reads.add(feed.collected_at)
            if not all(case.ending for case in listed):
                reads, busy_at = set(), time.monotonic()
            elif backlogs and not cases.has_room(
                service, hourly_limit(self.profile, backlogs[0].trigger)
            ):
                self._progress.warn(
                    f"budget.cases_per_hour leaves {backlogs[0].trigger.title} waiting."
                )
                return listed
            elif len(reads) >= QUIET_READS and not backlogs:
                return listed
            elif not feed.collects(self._settings.collect) or time.monotonic() - busy_at > START_S:
                raise Refusal("unavailable", feed.problem or "Collection is off, or not running.")
            time.sleep(POLL_S / 4)


@contextmanager
def running_demo(
    settings: Settings, progress: Progress, name: str, options: DemoOptions
) -> Iterator[DemoContext]:
    """Runs the example's driver, and yields while everything that it started is still up."""
    example = _find(name)
    driver = _load(example)
    defects = _chosen_defects(options.defects, list(driver.get("DEFECTS", ())), example.name)
    settings = _with_recording(settings, example)
    planner_for(settings)
    settings = _with_sandbox(_with_own_home(settings, example.name, defects), progress, example)
    if settings.planner_name == "replay":
        progress.say((REPLAYED, "bold"))

    with home_lock(settings), ExitStack() as stack:
        if defects:
            write_whole(_defects_file(settings, example.name), ",".join(defects))
        context = DemoContext(example, settings, progress, stack, replace(options, defects=defects))
        driver["run"](context)
        yield context


def _find(name: str) -> Path:
    examples = {path.parent.name: path.parent for path in bundled("examples").glob(f"*/{DRIVER}")}
    if name in examples:
        return examples[name]
    if "/" in name and (Path(name) / DRIVER).is_file():
        return Path(name).resolve()
    raise BadInput(f"There is no example {name}. Choose from: {', '.join(sorted(examples))}.")


def _load(example: Path) -> dict[str, Any]:
    """A driver has `run(demo)`, and may name the `DEFECTS` that it can plant, the usual first."""
    sys.path.insert(0, str(example))
    sys.dont_write_bytecode = True
    return runpy.run_path(str(example / DRIVER))


def _chosen_defects(flags: Sequence[str], offered: Sequence[str], example: str) -> list[str]:
    """In the example's own order, so that the same choice always makes the same demo."""
    asked = [name.strip() for flag in flags for name in flag.split(",")]
    if asked and not offered:
        raise BadInput(f"The example {example} has no defects to choose from. Leave out --defect.")
    for name in asked:
        if name not in offered:
            raise BadInput(
                f'The example {example} has no defect "{name}". Choose from: {", ".join(offered)}.'
            )
    return [name for name in offered if name in (asked or offered[:1])]


def _defects_file(settings: Settings, name: str) -> Path:
    """Where a home notes which defects its copy of that example has."""
    return settings.home / "demo" / f"{name}.defects"


def _with_own_home(settings: Settings, name: str, defects: Sequence[str]) -> Settings:
    """A demo gets a new home of its own, unless one is named that it can safely reuse.

    That is one with no real service, and no copy of the example that has other defects.
    """
    profiles = (path.resolve() for path in settings.config.glob("profiles/*.yaml"))
    only_demos = all(path.is_relative_to(settings.home.resolve() / "demo") for path in profiles)
    planted = _defects_file(settings, name)
    same_defects = not planted.exists() or planted.read_text() == ",".join(defects)
    if "home" in settings.model_fields_set and only_demos and same_defects:
        return settings
    demos = settings.home / "demos"
    demos.mkdir(parents=True, exist_ok=True)
    home = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=demos))
    own = {"home": home, "cache_dir": settings.cache, "database_url": None}
    return settings.model_copy(update=own)


def _with_recording(settings: Settings, example: Path) -> Settings:
    """With no key and no planner named, an example that has a recording replays it."""
    if settings.planner or settings.model_api_key or not (example / RECORDING).is_file():
        return settings
    return settings.model_copy(update={"planner": "replay", "recording": example / RECORDING})


def _with_sandbox(settings: Settings, progress: Progress, example: Path) -> Settings:
    """With no model, the only code that runs is the example's, so a demo may do without."""
    planner = settings.planner_name
    is_own_recording = planner == "replay" and settings.recording == example / RECORDING
    is_own = planner == "offline" or is_own_recording
    if settings.sandbox != "none" and (found := sandbox_check(settings)).status == "failed":
        if settings.sandbox != "auto" or not is_own:
            raise Refusal("no_sandbox", found.detail)
        progress.warn(found.detail)
        settings = settings.model_copy(update={"sandbox": "none"})
    if settings.sandbox == "none":
        progress.warn(NO_SANDBOX)
    return settings
