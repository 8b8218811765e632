"""How soon each component is ready, and what it holds and burns while nothing happens.

    python benchmarks/startup.py [--services N] [--cases N] [--idle SECONDS] [--only NAME ...]
                                 [--postgresql URL]

Each is started by itself with `serve`, as in a pod, and then all together with `up`: in a home of
that size, and in one of ten times it. Every service's feed is read, and has nothing new. PSS counts
a page that processes share once among them, so it adds up; it is known only on Linux.
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil
from measure import MIB, print_table
from rig import Installation, arguments, feed, installation, serving
from sqlalchemy import insert

from fixwright.domain.case import Case, Ending
from fixwright.domain.record import digest_of
from fixwright.domain.trigger import ViolationTrigger
from fixwright.mesh.client import REGISTRY
from fixwright.mesh.component import installed_components, load_component
from fixwright.store import tables
from fixwright.store.cases import case_row, ending_row

HELP_REPEATS = 9
READY_LIMIT_S = 60
FIXWRIGHT = Path(sys.executable).with_name("fixwright")
UP = "up"
RULE = {"name": "total", "expect": {"result.total": "result.price * request.quantity"}}
COLUMNS = "ready after (s)", "CPU until then (s)", "RSS (MiB)", "PSS (MiB)", "idle CPU (%)"


@dataclass(frozen=True)
class Started:
    name: str
    process: psutil.Process
    ready_s: float
    cpu_s: float


def fill(here: Installation, url: str, services: int, cases: int) -> None:
    names = [f"service-{number}" for number in range(services)]
    profile = {"evidence": {"feed": url}, "rules": [RULE]}
    here.maintain({"README": ""}, *(profile | {"service": name} for name in names))

    ending = Ending(outcome="needs_human", reason="No edit that was tried passed the tests.")
    about = {"profile": "p", "planner": "offline", "trace_id": "0" * 32, "opened_at": time.time()}
    with here.store.database.write() as connection:
        for number in range(cases):
            group = ViolationTrigger(
                service=names[number % services], operation=str(number), rules=["total"]
            )
            case = Case(id=digest_of(number)[:10], trigger=group, **about)
            row = {"key": group.key, "service": group.service, "body": group.plain()}
            connection.execute(insert(tables.groups), row | {"retry_asked": False})
            ended = ending_row(case, ending) | {"closed_at": time.time()}
            connection.execute(insert(tables.cases), case_row(case) | ended)


@contextmanager
def running(name: str, folder: Path) -> Iterator[Started]:
    """Until it says that it is ready, which it does once it is listed in the registry."""
    began, log = time.perf_counter(), folder / f"{name}.log"
    command = [FIXWRIGHT, *([UP] if name == UP else ["serve", name]), "--port", "0", "--json"]
    with log.open("w") as errors:
        child = psutil.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=errors)
    with child, httpx.Client(trust_env=False) as client:
        try:
            url = json.loads(child.stdout.readline() or "{}").get("url")
            while not (url and is_ready(client, url)):
                if child.poll() is not None or time.perf_counter() - began > READY_LIMIT_S:
                    sys.exit(f"{name} did not start: {log.read_text()}")
                time.sleep(0.01)
            yield Started(name, child, time.perf_counter() - began, cpu_s(child))
        finally:
            with suppress(psutil.NoSuchProcess):
                child.terminate()


def is_ready(client: httpx.Client, url: str) -> bool:
    with suppress(httpx.TransportError):
        return client.get(f"{url}/readyz").is_success
    return False


def family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def cpu_s(process: psutil.Process) -> float:
    """In user and system mode, with its children's, living or not."""
    total = 0.0
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            total += sum(each.cpu_times()[:4])
    return total


def memory_mib(process: psutil.Process, kind: str) -> str:
    total = 0
    for each in family(process):
        with suppress(psutil.NoSuchProcess):
            total += getattr(each.memory_full_info(), kind, 0)
    return f"{total / MIB:,.0f}" if total else "-"


def idle(started: list[Started], seconds: float) -> dict[str, list[str]]:
    time.sleep(seconds / 2)  # for what follows a start: the first look at each feed and forge
    before = [cpu_s(each.process) for each in started]
    time.sleep(seconds)
    spent = [cpu_s(each.process) - cpu for each, cpu in zip(started, before, strict=True)]
    return {
        each.name: [
            f"{each.ready_s:.2f}",
            f"{each.cpu_s:.2f}",
            memory_mib(each.process, "rss"),
            memory_mib(each.process, "pss"),
            f"{100 * cpu / seconds:.1f}",
        ]
        for each, cpu in zip(started, spent, strict=True)
    }


def measure(folder: Path, names: list[str], idle_s: float) -> dict[str, list[str]]:
    with ExitStack() as stack:
        started = [stack.enter_context(running(name, folder)) for name in names if name != UP]
        rows = idle(started, idle_s)
    if UP in names:
        with running(UP, folder) as everything:
            rows |= idle([everything], idle_s)
    return rows


def turn(name: str) -> tuple[bool, bool, bool, str]:
    """The registry starts first, and those with work of their own after their tools."""
    works = name != UP and bool(load_component(name).backgrounds)
    return name != REGISTRY, name == UP, works, name


def median_s(*command: str | Path) -> float:
    times = []
    for _ in range(HELP_REPEATS):
        began = time.perf_counter()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main() -> None:
    everything = [*installed_components(), UP]
    parser = arguments(__doc__)
    parser.add_argument("--services", type=int, default=3, metavar="N")
    parser.add_argument("--cases", type=int, default=1_000, metavar="N")
    parser.add_argument("--idle", type=float, default=20, metavar="SECONDS")
    parser.add_argument("--only", nargs="+", choices=everything, default=everything, metavar="NAME")
    options = parser.parse_args()

    names = sorted({REGISTRY, *options.only}, key=turn)
    sizes = [(options.services * times, options.cases * times) for times in (1, 10)]
    homes = []
    for services, cases in sizes:
        with serving(feed(0, str)) as url, installation(options.postgresql) as here:
            fill(here, url, services, cases)
            homes.append(measure(here.folder, names, options.idle))

    print("Each cell is for", " / ".join(f"{s} services and {c:,} cases" for s, c in sizes) + ".\n")
    cells = {name: zip(*(home[name] for home in homes), strict=True) for name in names}
    print_table(["", *COLUMNS], ([name, *map(" / ".join, cells[name])] for name in names))

    help_s, bare_s = median_s(FIXWRIGHT, "--help"), median_s(sys.executable, "-c", "")
    print(f"\n`fixwright --help` takes {help_s:.2f} s; Python by itself, {bare_s:.2f} s.")


if __name__ == "__main__":
    main()
