"""Every installed component as a process of this machine: started, watched and stopped."""

import multiprocessing
import multiprocessing.connection
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.context import ForkServerContext, SpawnContext
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import NoReturn

import httpx

from fixwright import forges
from fixwright.admin.events import EventFollower
from fixwright.admin.process import (
    STOP_S,
    TEMPORARY_FAILURE,
    failure_file,
    log_file,
    run_supervised,
)
from fixwright.admin.skills import seed_skills
from fixwright.admin.tokens import own_link
from fixwright.capabilities.contract import OPERATOR
from fixwright.disk.files import locked, write_whole
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.profile import PROFILE_FILE
from fixwright.domain.progress import NO_SANDBOX, Progress
from fixwright.domain.record import JsonObject
from fixwright.domain.text import one_line
from fixwright.harness.planners import planner_for
from fixwright.http_client import http_client
from fixwright.mesh.client import REGISTRY
from fixwright.mesh.component import Component, installed_components, load_component
from fixwright.mesh.in_process import START_S, wait_until_listed
from fixwright.mesh.node import Node
from fixwright.mesh.serving import listen, url_of
from fixwright.mesh.trust import TrustStore, ensure_identity, install_profiles
from fixwright.settings import Settings
from fixwright.settings.environment import inherited, require_the_meant_provider
from fixwright.store.store import Store

PROBE_S = 0.25
WATCH_S = 0.5
MAX_RESTARTS = 5
STEADY_S = 60
MAX_TMPDIR_BYTES = 75
"""The fork server's socket is 32 bytes further down, and a socket's path may have 107."""


def run_all(
    settings: Settings,
    progress: Progress,
    profiles: list[Path],
    port: int,
    ready: Callable[[JsonObject], None],
) -> None:
    """Runs every component until stopped. `ready` is told what is running, and where."""
    planner = planner_for(settings).name
    with home_lock(settings), suppress(KeyboardInterrupt, SystemExit):
        supervisor = Supervisor(settings, progress, port)  # first, so a busy port changes nothing
        if profiles or Path(PROFILE_FILE).exists():
            install_profiles(settings, profiles or [Path(PROFILE_FILE)])
        trust = TrustStore(settings.config)
        installed = [trust.profile(service) for service in trust.services()]
        planners = {each.service: settings.planner_name_for(each) for each in installed}
        for each in planners.values():
            require_the_meant_provider(each)
        if not installed:
            progress.warn("No service to maintain. Run `fixwright init`, then pass --profile.")
        if settings.sandbox == "none":
            progress.warn(NO_SANDBOX)

        events = EventFollower(Store.open(settings.database), progress)
        with supervisor.running() as operator, own_link(operator, supervisor.url) as viewer:
            where = {"url": supervisor.url, "viewer": viewer, "components": supervisor.components}
            ready(where | {"planner": planner, "services": list(planners), "planners": planners})
            supervisor.keep_running(events)


class Supervisor:
    def __init__(self, settings: Settings, progress: Progress, port: int) -> None:
        self._progress = progress
        self._modules = installed_components()
        self._listeners = {
            name: listen("127.0.0.1", port if name == REGISTRY else 0)
            for name in sorted(self._modules, key=lambda name: name != REGISTRY)
        }
        self._urls = {name: url_of(listener) for name, listener in self._listeners.items()}
        self.url = self._urls[REGISTRY]
        self.settings = settings.model_copy(update={"registry_url": self.url})
        self._context = _context()
        self._processes: dict[str, BaseProcess] = {}
        self._started_at: dict[str, float] = {}
        self._due_at: dict[str, float] = {}
        self._deaths: Counter[str] = Counter()
        self._failures: Counter[str] = Counter()

    @property
    def components(self) -> list[JsonObject]:
        return [
            {"name": name, "pid": process.pid, "url": self._urls[name]}
            for name, process in self._processes.items()
        ]

    @contextmanager
    def running(self) -> Iterator[Node]:
        """Yields the operator's node once every component is in the catalog."""
        settings = self.settings
        components = {name: load_component(name) for name in self._listeners}
        _require_distinct(components.values())
        with ExitStack() as stack:
            ensure_identity(settings, OPERATOR)
            operator = stack.enter_context(closing(Node(OPERATOR, settings)))  # and migrate, once
            seed_skills(operator.store.skills)
            self._context.set_forkserver_preload(self._shared_modules())
            write_whole(settings.registry_file, self.url + "\n")
            stack.callback(settings.registry_file.unlink, missing_ok=True)
            stack.callback(self._stop)

            self._start(REGISTRY)
            self._wait_until_serving([REGISTRY])

            # Agents start work as soon as they are up, so their tools go first.
            others = [name for name in self._listeners if name != REGISTRY]
            last = [name for name in others if components[name].backgrounds]
            for wave in ([name for name in others if name not in last], last):
                for name in wave:
                    self._start(name)
                self._wait_until_serving(wave)
                urls = [self._urls[name] for name in wave]
                wait_until_listed(operator.mesh, urls, meanwhile=self._require_alive)
            yield operator

    def _shared_modules(self) -> list[str]:
        """For the fork server to preload. Each child imports the main script too."""
        modules = ["fixwright.admin.preloaded", "fixwright.cli.app", __name__]
        trust = TrustStore(self.settings.config)
        for service in trust.services():
            with suppress(Refusal):  # the collector reports a bad profile
                modules += forges.provider_for(trust.profile(service)).imported_on_use
        if self.settings.planner_name == "model":
            modules += [
                "fixwright.harness.planners.openai_compatible",
                "openai.resources.chat",
                "httpcore2",
            ]
        if self.settings.database_url:
            modules.append("psycopg")
        return modules

    def keep_running(self, events: EventFollower) -> NoReturn:
        while True:
            self.restart_dead()
            with suppress(Refusal):  # the components go on while the database is down
                events.show_new()
                events.show_problems()
            self._wait_for_a_change()

    def _wait_for_a_change(self) -> None:
        """Until a component dies or is due to start again, and for `WATCH_S` at most."""
        alive = [
            each.sentinel for name, each in self._processes.items() if name not in self._due_at
        ]
        due_s = [due_at - time.monotonic() for due_at in self._due_at.values()]
        multiprocessing.connection.wait(alive, max(min([WATCH_S, *due_s]), 0))

    def restart_dead(self, *, only_killed: bool = False) -> None:
        """Start again whatever has died, each time after a longer wait.

        One that keeps failing by its own fault stops everything, with the reason. One that is
        killed, or finds the database or the disk unusable, is restarted without limit.
        """
        for name, process in self._processes.items():
            if (status := process.exitcode) is None or (only_killed and status >= 0):
                continue
            if name not in self._due_at:
                self._due_at[name] = time.monotonic() + self._restart_delay(name, status)
            if time.monotonic() >= self._due_at[name]:
                del self._due_at[name]
                self._start(name)

    def _restart_delay(self, name: str, status: int) -> float:
        if time.monotonic() - self._started_at[name] > STEADY_S:
            self._deaths[name] = self._failures[name] = 0
        self._deaths[name] += 1
        if status >= 0 and status != TEMPORARY_FAILURE:  # a negative status is a signal
            self._failures[name] += 1
        if self._failures[name] > MAX_RESTARTS:
            raise Refusal("unavailable", f"{name} keeps stopping: {self._failure_reason(name)}")
        self._progress.warn(f"{name} ended with status {status}; starting it again.")
        doubled = self.settings.retry_s * (2.0 ** min(self._deaths[name] - 1, 20) - 1)
        return min(doubled, self.settings.park_s)

    def _start(self, name: str) -> None:
        log_file(self.settings, name).parent.mkdir(exist_ok=True)
        failure_file(self.settings, name).unlink(missing_ok=True)
        arguments = name, self.settings, self._listeners[name], dict(inherited())
        process = self._context.Process(target=run_supervised, args=arguments, name=name)
        self._processes[name], self._started_at[name] = process, time.monotonic()
        process.start()

    def _wait_until_serving(self, names: list[str]) -> None:
        """Its socket is ours, so a call to one that has died would wait rather than fail."""
        deadline = time.monotonic() + START_S
        with http_client(PROBE_S, internal=True) as client:
            for name in names:
                while not _answers(client, self._urls[name]):
                    self._require_alive()
                    if time.monotonic() > deadline:
                        where = log_file(self.settings, name)
                        message = f"{name} did not start in {START_S} s. See {where}."
                        raise Refusal("unavailable", message)

    def _require_alive(self) -> None:
        """One that was killed is started again. One that ended by itself has a reason."""
        for name, process in self._processes.items():
            if (status := process.exitcode) is not None and status >= 0:
                raise Refusal("unavailable", f"{name} cannot start: {self._failure_reason(name)}")
        self.restart_dead(only_killed=True)

    def _failure_reason(self, name: str) -> str:
        reason = f"it ended with status {self._processes[name].exitcode}"
        with suppress(FileNotFoundError):
            reason = one_line(failure_file(self.settings, name).read_text(encoding="utf-8"))
        return f"{reason.rstrip('.')}. See {log_file(self.settings, name)}."

    def _stop(self) -> None:
        """The registry goes last, so that the others can leave it."""
        for listener in self._listeners.values():
            listener.close()
        started = [process for process in self._processes.values() if process.pid]
        try:
            _terminate([process for process in started if process.name != REGISTRY])
            _terminate([process for process in started if process.name == REGISTRY])
        finally:  # also on a second Ctrl-C, or Python would wait for them as it exits
            for process in started:
                process.kill()


def _context() -> ForkServerContext | SpawnContext:
    """Import once and fork, where forking is safe. The fork server has no threads of its own."""
    if sys.platform == "linux" and len(os.fsencode(tempfile.gettempdir())) <= MAX_TMPDIR_BYTES:
        return multiprocessing.get_context("forkserver")
    return multiprocessing.get_context("spawn")


def _terminate(processes: list[BaseProcess]) -> None:
    deadline = time.monotonic() + STOP_S
    for process in processes:
        process.terminate()
    for process in processes:
        process.join(max(0, deadline - time.monotonic()))


def _answers(client: httpx.Client, url: str) -> bool:
    try:
        return client.get(f"{url}/healthz").is_success
    except httpx.TransportError:
        return False


def _require_distinct(components: Iterable[Component]) -> None:
    """The registry would refuse whichever came second, for as long as it kept asking."""
    owners: dict[str, str] = {}
    for component in components:
        for name in component.capabilities:
            if (owner := owners.setdefault(name, component.name)) != component.name:
                raise BadInput(f"{owner} and {component.name} both offer {name}. Remove one.")


@contextmanager
def home_lock(settings: Settings) -> Iterator[None]:
    """Only one `up`, demo or restore may use a home at a time."""
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(settings.home / "up.lock", wait=False))
        except BlockingIOError:
            raise BadInput(f"fixwright is already running in {settings.home}.") from None
        yield
