"""Every installed component as a process of this machine: started, watched and stopped."""

import multiprocessing
import os
import signal
import socket
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from multiprocessing.process import BaseProcess
from pathlib import Path

from fixwright.adapters.files import locked, write_whole
from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.registry import ListSkills
from fixwright.cli.skills import read_skill_files, sync_skills
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.record import JsonObject
from fixwright.mesh.client import REGISTRY
from fixwright.mesh.component import installed_components, load_component
from fixwright.mesh.in_process import wait_until_listed
from fixwright.mesh.node import Node
from fixwright.mesh.serving import listen, serve, url_of
from fixwright.mesh.trust import enrol
from fixwright.settings import Settings

STOP_S = 10
MOST_RESTARTS = 5
STEADY_S = 60

# Import once and fork, where forking is safe. The fork server has no threads or connections.
if sys.platform == "linux":
    _PROCESSES = multiprocessing.get_context("forkserver")
else:
    _PROCESSES = multiprocessing.get_context("spawn")


class Fleet:
    def __init__(self, settings: Settings, terminal: Terminal, port: int) -> None:
        self._terminal, self._modules = terminal, installed_components()
        self._listeners = {
            name: listen("127.0.0.1", port if name == REGISTRY else 0)
            for name in sorted(self._modules, key=lambda name: name != REGISTRY)
        }
        self.url = url_of(self._listeners[REGISTRY])
        self.settings = settings.model_copy(update={"registry_url": self.url})
        self._processes: dict[str, BaseProcess] = {}
        self._started_at: dict[str, float] = {}
        self._restarts: Counter[str] = Counter()

    @property
    def components(self) -> list[JsonObject]:
        return [
            {"name": name, "pid": process.pid, "url": url_of(self._listeners[name])}
            for name, process in self._processes.items()
        ]

    @contextmanager
    def running(self) -> Iterator[Node]:
        """Yields the operator's node once every component is in the catalog."""
        settings = self.settings
        with ExitStack() as stack:
            enrol(settings, OPERATOR)
            operator = stack.enter_context(closing(Node(OPERATOR, settings)))  # and migrate, once
            model = ["fixwright.planners.openai_compatible"] * (settings.planner_name == "model")
            _PROCESSES.set_forkserver_preload([__name__, *self._modules.values(), *model])
            write_whole(settings.registry_file, self.url + "\n")
            stack.callback(settings.registry_file.unlink, missing_ok=True)
            stack.callback(self._stop)

            self._start(REGISTRY)
            self._wait_for(operator, [])
            if not operator.mesh.ask(ListSkills()).latest:
                sync_skills(operator.mesh, read_skill_files(None))

            # Agents start work as soon as they are up, so their tools go first.
            others = [name for name in self._listeners if name != REGISTRY]
            last = [name for name in others if load_component(name).backgrounds]
            for wave in ([name for name in others if name not in last], last):
                for name in wave:
                    self._start(name)
                self._wait_for(operator, wave)
            yield operator

    def revive(self) -> None:
        """Start again whatever has died. One that keeps dying stops everything, with the reason."""
        for name, process in self._processes.items():
            if process.is_alive():
                continue
            steady = time.monotonic() - self._started_at[name] > STEADY_S
            self._restarts[name] = 1 if steady else self._restarts[name] + 1
            if self._restarts[name] > MOST_RESTARTS:
                raise Refusal("unavailable", f"{name} keeps stopping. See {self._log(name)}.")
            self._terminal.warn(f"{name} ended with status {process.exitcode}; starting it again.")
            self._start(name)

    def _log(self, name: str) -> Path:
        return self.settings.home / "logs" / f"{name}.jsonl"

    def _start(self, name: str) -> None:
        self._log(name).parent.mkdir(exist_ok=True)
        arguments = name, self.settings, self._listeners[name], self._log(name), dict(os.environ)
        process = _PROCESSES.Process(target=_run, args=arguments, name=name)
        process.start()
        self._processes[name], self._started_at[name] = process, time.monotonic()

    def _wait_for(self, operator: Node, names: list[str]) -> None:
        urls = [url_of(self._listeners[name]) for name in names]
        wait_until_listed(operator.mesh, urls, meanwhile=self.revive)

    def _stop(self) -> None:
        """The registry goes last, so that the others can leave it."""
        for listener in self._listeners.values():
            listener.close()
        others = [process for name, process in self._processes.items() if name != REGISTRY]
        for wave in (others, [each for each in self._processes.values() if each not in others]):
            for process in wave:
                process.terminate()
            for process in wave:
                process.join(STOP_S)
                process.kill()


@contextmanager
def sole_fleet(settings: Settings) -> Iterator[None]:
    settings.home.mkdir(parents=True, exist_ok=True, mode=0o700)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(settings.home / "up.lock", wait=False))
        except BlockingIOError:
            raise BadInput(f"fixwright is already running in {settings.home}.") from None
        yield


def _run(
    name: str, settings: Settings, listener: socket.socket, log: Path, env: dict[str, str]
) -> None:
    os.setsid()  # Ctrl-C reaches only the parent, which stops everyone in order
    os.environ.clear()
    os.environ.update(env)
    with log.open("a") as stream:
        for descriptor in (1, 2):
            os.dup2(stream.fileno(), descriptor)
    threading.Thread(target=_follow_parent, daemon=True).start()

    component = load_component(name)
    enrol(settings, name, component.capabilities)
    serve(component, settings, listener, url_of(listener))


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
