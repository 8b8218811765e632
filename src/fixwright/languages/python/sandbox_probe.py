"""The probe for Python, which runs in the sandbox as `sitecustomize`. The host never imports it.

When a probed file is imported, each function's body, and each block that could catch something, is
put in a `try` that reports the exception and raises it again. Unlike a trace function, that works
in every thread and process, costs nothing elsewhere, and does not compete with coverage.
"""

from __future__ import annotations

import ast
import builtins
import dis
import inspect
import json
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from traceback import walk_tb
from types import CodeType, TracebackType
from typing import Any

MESSAGE_LENGTH = 300
MOST_FRAMES = 100

_scratch = Path(__file__).parents[1]
_paths: list[str] = json.loads((_scratch / "probe.json").read_text())
_report = os.open(_scratch / "report.jsonl", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
_as_json, _append, _stat = json.JSONEncoder().encode, os.write, os.fstat  # tests patch these
_root = os.environ["FIXWRIGHT_PROJECT"]
_files = {os.path.realpath(Path(_root, path)): path for path in _paths}
_compile = SourceFileLoader.source_to_code
_MAY_RUN_PYTHON = re.compile(rf"python|\.py\b|\b(ba)?sh\b|{re.escape(sys.prefix)}/bin/")
_AWAITS = (
    "YIELD_FROM",
    "YIELD_VALUE",
    "SEND",
    "RESUME",
    "JUMP_BACKWARD_NO_INTERRUPT",
    "CLEANUP_THROW",
)


class _Probe:
    """What the rewritten code calls. It refers to a place by its index."""

    def __init__(self) -> None:
        self.places: list[dict[str, Any]] = []
        self.loaded: set[str] = set()
        self._called: set[int] = set()
        self._written: set[str] = set()
        self._size = 0

    def write(self, event: str, **facts: Any) -> None:
        """A line is repeated only after someone else has written, as when a new test starts."""
        line = _as_json({"event": event, **facts}) + "\n"
        if _stat(_report).st_size != self._size:
            self._written.clear()
        if line not in self._written:
            self._written.add(line)
            _append(_report, line.encode())
        self._size = _stat(_report).st_size

    def called(self, place: int) -> None:
        if place not in self._called:
            self._called.add(place)
            self.write("called", **self.places[place])

    def raised(self, place: int) -> None:
        kind, error, trace = sys.exc_info()
        if kind is None or trace is None or kind is GeneratorExit:
            return
        with suppress(RecursionError):  # a frame further out has room to report it
            deeper = [frame.f_code.co_filename for frame, _ in walk_tb(trace.tb_next)]
            self.write(
                "raised",
                **self.places[place],
                names=[re.sub(r"^builtins\.", "", f"{kind.__module__}.{kind.__qualname__}")],
                bases=[base.__name__ for base in kind.__mro__],
                message=_message(error),
                frames=list(dict.fromkeys(reversed(deeper)))[:MOST_FRAMES],
                injected=not deeper and _was_awaiting(trace),
            )

    def evaluate(self, place: int, body: Callable[[], Any]) -> Any:
        """A lambda has no room for a statement."""
        self.called(place)
        try:
            return body()
        except BaseException:
            self.raised(place)
            raise


def _message(error: BaseException | None) -> str:
    try:
        return str(error)[:MESSAGE_LENGTH]
    except Exception:
        return ""


def _was_awaiting(trace: TracebackType) -> bool:
    """Then no code raised it: it was made elsewhere, and set on a future."""
    code = trace.tb_frame.f_code
    is_coroutine = bool(code.co_flags & inspect.CO_COROUTINE)
    return is_coroutine and dis.opname[code.co_code[trace.tb_lasti]] in _AWAITS


class _Rewriter(ast.NodeTransformer):
    def __init__(self, path: str, lines: int) -> None:
        self._path = path
        self._function = ("<module>", 1, lines)
        self.functions = [self._function]

    def generic_visit(self, node: Any) -> Any:
        outer, kind = self._function, type(node).__name__
        if kind in ("FunctionDef", "AsyncFunctionDef", "Lambda"):
            self._function = (getattr(node, "name", "<lambda>"), node.lineno, node.end_lineno)
            self.functions.append(self._function)
        super().generic_visit(node)

        if kind in ("Module", "FunctionDef", "AsyncFunctionDef"):
            node.body = self._probed_body(node)
        elif kind in ("Try", "TryStar", "With", "AsyncWith"):
            node.body = [_reporting(node.body, self._place(node.lineno, node.end_lineno))]
        elif kind == "Lambda":
            place = self._place(*self._function[1:])
            call = _statement(f"fixwright_probe.evaluate({place}, lambda: 0)", node).value
            call.args[1].body, node.body = node.body, call
        self._function = outer
        return node

    def _probed_body(self, node: Any) -> list[Any]:
        """A docstring and `from __future__` must stay where they are."""
        start = int(ast.get_docstring(node) is not None)
        start += sum(getattr(each, "module", None) == "__future__" for each in node.body)
        kept, rest = node.body[:start], node.body[start:]
        if not rest:
            return list(kept)
        place = self._place(*self._function[1:])
        called = _statement(f"fixwright_probe.called({place})", rest[0])
        return [*kept, called, _reporting(rest, place)]

    def _place(self, first: int, last: int) -> int:
        place = {"path": self._path, "function": self._function, "block": (first, last)}
        _probe.places.append(place)
        return _probe.places.index(place)


def _reporting(body: list[Any], place: int) -> Any:
    node = _statement(f"try: pass\nexcept:\n fixwright_probe.raised({place})\n raise", body[0])
    node.body = body
    return node


def _statement(source: str, beside: ast.AST) -> Any:
    statement = ast.parse(source).body[0]
    for node in ast.walk(statement):
        ast.copy_location(node, beside)
    return statement


def _source_to_code(loader: Any, data: Any, file: Any, *more: Any, **options: Any) -> CodeType:
    path = _files.get(os.path.realpath(file))
    if path and isinstance(data, bytes):
        rewriter = _Rewriter(path, len(data.splitlines()))
        with suppress(SyntaxError, RecursionError):  # `_audit` then reports that it is not probed
            code = _compile(loader, rewriter.visit(ast.parse(data, file)), file, *more, **options)
            _probe.loaded.add(path)
            _probe.write("loaded", path=path, functions=rewriter.functions)
            return code
    return _compile(loader, data, file, *more, **options)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    """Says when the code may have run where the probe cannot see it."""
    if event == "exec" and isinstance(code := arguments[0], CodeType):
        for path in set(_paths) - _probe.loaded:
            tail = re.sub("^src/", "", path)
            is_copy = "/" in tail and code.co_filename.endswith(f"/site-packages/{tail}")
            if is_copy or code.co_filename in (path, f"./{path}", f"{_root}/{path}"):
                _probe.write("bypassed", path=path)
    elif event == "subprocess.Popen":
        variables = os.environ if arguments[3] is None else arguments[3]
        is_followed = str(_scratch) in str(variables.get("PYTHONPATH"))
        if not is_followed and _MAY_RUN_PYTHON.search(str(arguments[:2])):
            _probe.write("spawned")


_probe = vars(builtins)["fixwright_probe"] = _Probe()
SourceFileLoader.source_to_code = _source_to_code  # type: ignore[assignment, method-assign]
sys.addaudithook(_audit)
_probe.write("ready")
