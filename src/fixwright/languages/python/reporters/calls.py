"""The probe that compares old with new. `fixwright.languages.calls` gives its orders and report.

A call is made again at the moment when the test makes it, in a fork. So it has the test's own
fixtures, and what it does to them is lost.
"""

from __future__ import annotations

import inspect
import json
import os
import sys
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path
from types import FrameType
from typing import Any
from unittest import TestCase, TestResult, TestSuite

from .repeating import Call, in_fork, lines_run
from .values import can_be_copied, changed, copied, recipes, values_in

MOST_VALUES = 30
CALLS_OF_A_FUNCTION, CALLS_OF_A_TEST = 6, 14
DECIDING_SHARE = 4
MOST_RECIPES = 5000
_HARNESS = TestCase, TestResult, TestSuite
"""A project may hold its own test runner, whose result is a test's and not the code's."""

_scratch = Path(os.environ["FIXWRIGHT_SCRATCH"])
_orders = json.loads((_scratch / "calls.json").read_text())
_report = os.open(_scratch / "calls.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_as_json, _append, _times = json.JSONEncoder().encode, os.write, os.times  # tests patch these
_root = Path.cwd()
_sources = {str(_root / path) for path in _orders["sources"]}
_changed = {str(_root / path): path for path in _orders["changed"]}


def _write(**facts: Any) -> None:
    _append(_report, (_as_json(facts) + "\n").encode())


class Watcher:
    def __init__(self, running: Callable[[], str]) -> None:
        self._running = running
        self._counts: Counter[object] = Counter()
        self._case: Counter[object] = Counter()
        """As `_counts`, in one case of a test. Any case of a deciding test may be the new one."""
        self._lines: set[tuple[str, int]] = set()
        self._outer: dict[int, tuple[FrameType, Call | None]] = {}
        """For each thread, the call into the project that is under way."""
        self._left_s = {False: _orders["seconds"], True: DECIDING_SHARE * _orders["seconds"]}
        self._started = ""
        if _orders["task"] == "lines":
            sys.settrace(self._on_call)  # a function may run only on import

    def start(self, case: str) -> None:
        """Before each test, since the project's coverage takes the trace over."""
        self.check()
        self._case.clear()
        self._started = case
        threading.settrace(self._on_call)
        sys.settrace(self._on_call)

    def check(self) -> None:
        """Python drops a trace function that meets a full stack."""
        if self._started and sys.gettrace() != self._on_call:
            _write(is_blind=True)

    def _on_call(self, frame: FrameType, _event: str, _argument: Any) -> Any:
        code = frame.f_code
        if code.co_filename not in _sources:
            return None
        path = _changed.get(code.co_filename)
        is_function = bool(code.co_flags & inspect.CO_OPTIMIZED) and code.co_name.isidentifier()
        is_outer = is_function and threading.get_ident() not in self._outer
        spans = _orders["changed"][path] if path and is_function else ()
        if is_outer or any(first == code.co_firstlineno for first, _ in spans):
            call = None
            if _orders["task"] != "lines" and frame.f_trace is None:  # else it is only resumed
                with suppress(Exception):  # the test must go on, whatever its objects do
                    call = Call.at(frame)
                    self._consider(call, is_outer)
            if is_outer:
                self._outer[threading.get_ident()] = frame, call
        frame.f_trace_lines = bool(path)
        return self._in_frame if path or is_outer else None

    def _in_frame(self, frame: FrameType, event: str, result: Any) -> Any:
        if event == "line":
            line = _changed[frame.f_code.co_filename], frame.f_lineno
            if line not in self._lines:
                self._lines.add(line)
                _write(lines={line[0]: [line[1]]})
        elif event == "return" and self._outer.get(threading.get_ident(), [None])[0] is frame:
            _, call = self._outer.pop(threading.get_ident())
            if call and len(recipes) < MOST_RECIPES:
                _keep_recipe(call, result)
        return self._in_frame

    def _consider(self, call: Call, is_outer: bool) -> None:
        if any(isinstance(each, _HARNESS) for each in call.arguments.values()):
            return
        test = self._running()
        is_deciding = test in _orders["deciding"]
        counts, share = (self._case, DECIDING_SHARE) if is_deciding else (self._counts, 1)
        if counts[test, call.name] >= share * CALLS_OF_A_FUNCTION:
            return
        if is_outer and counts[test] >= share * CALLS_OF_A_TEST:
            return

        values = list(islice(values_in(call.arguments), MOST_VALUES))
        named = [(".".join(map(str, place)), value) for place, value in values]
        identity = _as_json([test, call.name, named])
        counts.update([(test, call.name), test])
        self._counts[identity] += 1
        key = sha256(f"{identity}{self._counts[identity]}".encode()).hexdigest()[:16]

        if _orders["task"] == "record" and self._left_s[is_deciding] > 0:
            facts = {"key": key, "test": test, "function": call.name, "is_outer": is_outer}
            facts["case"] = self._started
            began = _times().elapsed
            in_fork(lambda: _write(**facts, values=named, **_answer(call, call.arguments)))
            self._left_s[is_deciding] -= _times().elapsed - began
        elif key in _orders["variations"]:
            seconds = _orders["variations"][key]["seconds"]
            in_fork(lambda: _vary(call, key, [place for place, _ in values]), seconds)


def _keep_recipe(call: Call, result: Any) -> None:
    recipe = call.recipe_of(result)
    if recipe and type(recipe.made).__module__ != "builtins":
        is_given = any(recipe.made is each for each in recipe.arguments.values())
        if not is_given:
            recipes.setdefault(id(recipe.made), recipe)


def _answer(call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
    with lines_run(_changed) as lines:
        answer = call.answer(arguments, _sources)
    return {**answer, "lines": {path: sorted(each) for path, each in lines.items()}}


def _vary(call: Call, key: str, places: list[tuple[Any, ...]]) -> None:
    def attempt(number: int, arguments: dict[str, Any]) -> None:
        at, value = orders["changes"][number]
        with suppress(Exception):  # no such object can be made
            varied = changed(arguments, places[at], value)
            _write(key=key, variation=number, **_answer(call, varied))

    orders = _orders["variations"][key]
    in_fork(lambda: _write(key=key, **_answer(call, call.arguments)))
    deadline = _times().elapsed + orders["seconds"]
    is_copied = bool(orders["changes"]) and can_be_copied(call.arguments)
    for number in range(len(orders["changes"])):
        if _times().elapsed > deadline:
            return
        for _ in range(2):
            if is_copied:
                attempt(number, copied(call.arguments))
            else:
                in_fork(partial(attempt, number, call.arguments))
