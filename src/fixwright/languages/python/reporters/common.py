"""What the reporters share: the orders, the report, the time limit and the coverage probe."""

from __future__ import annotations

import ast
import builtins
import faulthandler
import gc
import json
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

MESSAGE_LENGTH = 2000
GRACE_S = 5
ROOT = Path.cwd()

# A function that is sent to another interpreter finds no probe there.
_PROBE = "try: _fixwright_reached()\nexcept NameError: pass"

_scratch = Path(os.environ["FIXWRIGHT_SCRATCH"])
ORDERS = json.loads((_scratch / "orders.json").read_text())
_report = os.open(_scratch / "report.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_position = os.open(_scratch / "position.json", os.O_WRONLY | os.O_CREAT)
_stderr = os.dup(2)  # taken before the runner captures it
# Tests patch these.
_as_json, _append, _overwrite = json.JSONEncoder(ensure_ascii=False).encode, os.write, os.pwrite
_counts = {"done": 0, "total": 0}
_hung: set[str] = set()
_freeze = getattr(gc, "freeze", lambda: None)  # PyPy has none

_freeze()  # the runner's own modules, which each full collection would search again


def write(event: str, **facts: Any) -> None:
    _append(_report, (_as_json({"event": event, **facts}) + "\n").encode(errors="replace"))


def collected(count: int) -> None:
    _counts.update(done=0, total=max(count - bool(ORDERS["plant"]), 0))
    write("collected", count=count)


def started(test: str) -> None:
    write("started", id=test)
    _overwrite(_position, _as_json(_counts).ljust(64).encode(), 0)
    _counts["done"] += 1
    if _watcher:
        _watcher.start(test)


def finished(status: int) -> None:
    if _watcher:
        _watcher.check()
    modules = {name: sys.modules.get(name) for name in ORDERS["modules"]}
    files = {name: vars(each).get("__file__") for name, each in modules.items() if each}
    outside = {n: f for n, f in files.items() if f and ROOT not in Path(f).resolve().parents}
    is_probed = bool(ORDERS["probed"]) and not probe.unloaded
    write("finished", status=status, outside=outside, probed=is_probed)
    _freeze()  # the report is whole, and pytest and Python each collect several times as they end


def exit_within(seconds: float) -> None:
    """A thread that a test left running would hold the process until the job's limit."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=_stderr)


@contextmanager
def time_limit(function: str, busy_s: float, fail: Callable[[str], object]) -> Iterator[None]:
    """Fail the test at the limit. If it will not be interrupted, end the run soon after."""
    # Or a single endless loop would cost the whole limit for every case of a test.
    share, why = (0.1, "; a tenth, as another case hung") if function in _hung else (1, "")
    seconds, busy_s = share * ORDERS["test_s"], share * busy_s

    def expire(number: int, _: object) -> None:
        _hung.add(function)
        if number == signal.SIGPROF:
            fail(f"timed out: still computing after {busy_s:g} s of processor time{why}")
        fail(f"timed out: still running after limits.test_s ({seconds:g} s{why})")

    timers = [(signal.SIGALRM, signal.ITIMER_REAL, seconds)]
    if busy_s:
        timers.append((signal.SIGPROF, signal.ITIMER_PROF, busy_s))
    for number, timer, limit in timers:
        signal.signal(number, expire)
        signal.setitimer(timer, limit, 1)
    faulthandler.dump_traceback_later(seconds + GRACE_S, exit=True, file=_stderr)
    try:
        yield
    finally:
        for _, timer, _ in timers:
            signal.setitimer(timer, 0)
        faulthandler.cancel_dump_traceback_later()


class _Probe:
    """Tells which tests call the changed functions, by a call put first in each as it is imported.

    A trace function would slow every test, and compete with the project's own coverage.
    """

    def __init__(self, functions: dict[str, list[int]]) -> None:
        self._lines = {str((ROOT / path).resolve()): lines for path, lines in functions.items()}
        self._reported: set[str] = set()
        self.unloaded = set(self._lines)
        self.running = ""
        """The test; its file while fixtures are made, as others may share them; else nothing."""

    def install(self) -> None:
        plain = SourceFileLoader.source_to_code

        def source_to_code(loader: Any, data: Any, path: Any, *more: Any, **options: Any) -> Any:
            if isinstance(data, bytes) and (file := os.path.realpath(path)) in self._lines:
                data = self._probed(ast.parse(data, path), self._lines[file])
                self.unloaded.discard(file)
            return plain(loader, data, path, *more, **options)

        SourceFileLoader.source_to_code = source_to_code  # type: ignore[assignment,method-assign]
        vars(builtins)["_fixwright_reached"] = self._reached

    def _probed(self, module: ast.Module, lines: list[int]) -> ast.Module:
        for node in list(ast.walk(module)):
            if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.lineno in lines:
                probe = ast.parse(_PROBE).body[0]
                for part in ast.walk(probe):
                    ast.copy_location(part, node.body[0])
                node.body.insert(int(ast.get_docstring(node) is not None), probe)
        return module

    def _reached(self) -> None:
        if self.running not in self._reported:
            self._reported.add(self.running)
            write("reached", id=self.running)


probe = _Probe(ORDERS["probed"] or {})
if ORDERS["probed"]:
    probe.install()

_watcher = None
if (_scratch / "calls.json").exists():
    from .calls import Watcher

    _watcher = Watcher(lambda: probe.running)
