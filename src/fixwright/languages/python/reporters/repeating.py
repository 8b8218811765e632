"""Takes a call from its frame, and makes it again with other arguments."""

from __future__ import annotations

import asyncio
import dis
import inspect
import os
import random
import signal
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from traceback import walk_tb
from types import CellType, FrameType, FunctionType
from typing import Any, NoReturn

from .values import KEYWORDS, MOST_ITEMS, REST, Recipe, as_called, cut, described

WORK_S, WAIT_S = 0.15, 1.5
"""The processor time and the wall time of one call."""
MESSAGE_LENGTH = 200

_fork, _wait, _exit = os.fork, os.waitpid, os._exit  # tests patch these


class _Overrun(BaseException):
    """Passes through the project's `except Exception`."""


def _overrun(*_: object) -> NoReturn:
    raise _Overrun


def in_fork(work: Callable[[], None], seconds: float = 0) -> None:
    if child := _fork():
        _wait(child, 0)
        return
    try:
        signal.signal(signal.SIGALRM, _overrun)
        signal.signal(signal.SIGVTALRM, _overrun)
        signal.signal(signal.SIGPROF, signal.SIG_DFL)  # for one step that never ends
        signal.setitimer(signal.ITIMER_PROF, seconds + WAIT_S)
        sys.call_tracing(work, ())
    finally:
        _exit(0)


@contextmanager
def lines_run(paths: Mapping[str, str]) -> Iterator[dict[str, set[int]]]:
    lines: dict[str, set[int]] = {}

    def trace(frame: FrameType, event: str, _argument: Any) -> Any:
        path = paths.get(frame.f_code.co_filename)
        if path and event == "line":
            lines.setdefault(path, set()).add(frame.f_lineno)
        return trace if path else None

    sys.settrace(trace)
    try:
        yield lines
    finally:
        sys.settrace(None)


@dataclass
class Call:
    name: str
    function: FunctionType
    arguments: dict[str, Any]
    defaults: Mapping[str, Any]

    @classmethod
    def at(cls, frame: FrameType) -> Call:
        """The function is made anew from its code, since no frame says which one it runs."""
        code, variables = frame.f_code, frame.f_locals
        cells = tuple(
            CellType(variables[name]) if name in variables else CellType()
            for name in code.co_freevars
        )
        function = FunctionType(code, frame.f_globals, closure=cells)
        parameters = inspect.signature(function).parameters
        arguments = {name: variables[name] for name in parameters}

        first = next(iter(arguments.values()), None)
        owner = first if isinstance(first, type) else type(first)
        is_method = code.co_varnames[:1] in (("self",), ("cls",))
        known = getattr(owner, code.co_name, None) if is_method else None
        known = inspect.unwrap(known or frame.f_globals.get(code.co_name, function))
        declared = inspect.signature(known if inspect.isroutine(known) else function).parameters
        defaults = {name: each.default for name, each in declared.items()}
        for each in parameters.values():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                defaults[each.name] = REST if each.kind is each.VAR_POSITIONAL else KEYWORDS
        name = f"{owner.__name__}.{code.co_name}" if is_method else code.co_name
        return cls(name, function, arguments, defaults)

    def recipe_of(self, result: Any) -> Recipe | None:
        if self.function.__name__ == "__new__":
            return None
        if self.function.__name__ != "__init__":
            return Recipe(result, self.name, self._invoke, self.arguments, self.defaults)
        (first, made), *others = self.arguments.items()

        def make(arguments: dict[str, Any]) -> object:
            bound = self._bound({first: None, **arguments})
            return type(made)(*bound.args[1:], **bound.kwargs)

        return Recipe(made, type(made).__name__, make, dict(others), self.defaults)

    def _bound(self, arguments: Any) -> inspect.BoundArguments:
        return inspect.BoundArguments(inspect.signature(self.function), arguments)

    def _invoke(self, arguments: dict[str, Any]) -> Any:
        bound = self._bound(arguments)
        return self.function(*bound.args, **bound.kwargs)

    def answer(self, arguments: dict[str, Any], sources: Collection[str]) -> dict[str, Any]:
        """Only in a fork."""
        is_new = self.function.__name__ == "__init__"  # so `self` cannot be described yet
        given = dict(islice(arguments.items(), is_new, None))
        call = as_called(self.name.replace(".__init__", ""), given, self.defaults)
        before = {name: described(value) for name, value in given.items()}
        random.seed(0)
        try:
            with _time_limit():
                result = self._invoke(arguments)
                if inspect.iscoroutine(result):
                    result = asyncio.run(result)
                if isinstance(result, Iterator):
                    result = list(islice(result, MOST_ITEMS))
        except _Overrun:
            return {"call": call, "hangs": True}
        except BaseException as error:
            return {"call": call, **_raised(error, sources)}

        after = {name: described(value) for name, value in arguments.items()}
        changes = (f", with {k} now {now}" for k, now in after.items() if now != before.get(k))
        return {"call": call, "result": described(result) + "".join(changes)}


@contextmanager
def _time_limit() -> Iterator[None]:
    timers = {signal.ITIMER_VIRTUAL: WORK_S, signal.ITIMER_REAL: WAIT_S}
    for timer, seconds in timers.items():
        signal.setitimer(timer, seconds)
    try:
        yield
    finally:
        for timer in timers:
            signal.setitimer(timer, 0)


def _raised(error: BaseException, sources: Collection[str]) -> dict[str, Any]:
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    own = [frame for frame in frames if frame.f_code.co_filename in sources]
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raise = last and dis.opname[frames[-1].f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return {
        "raised": type(error).__name__,
        "result": cut(str(error), MESSAGE_LENGTH),
        "origin": own[-1].f_code.co_name if own else "",
        "is_deliberate": bool(is_raise) and own[-1:] == frames[-1:],
    }
