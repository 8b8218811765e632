"""Reports on unittest's runs, whoever starts them."""

from __future__ import annotations

import re
import runpy
import sys
import time
import traceback
import unittest
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from . import common
from .common import MESSAGE_LENGTH, ORDERS, ROOT, probe, write

_clock = time.perf_counter  # tests patch it
_limit = ExitStack()
_files: dict[str, str | None] = {}
_collected: dict[str, str] = {}
"""Our id for each test, by unittest's."""
_started: dict[str, float] = {}
_file_after: dict[str, str] = {}


def _id_of(test: Any) -> str:
    """`file::Class::method`; for a module that cannot be loaded, its file or folder."""
    kind = type(test)
    if _is_planted(test):  # it counts only with a test's id
        return f"{__name__}::{kind.__name__}::{test._testMethodName}"
    if kind.__module__ == "unittest.loader":
        stem = "/" + test._testMethodName.replace(".", "/")
        files = (
            f for f in ORDERS["files"] if f"/{f}".endswith((f"{stem}.py", f"{stem}/__init__.py"))
        )
        return re.sub(r"/__init__\.py$", "", min(files, key=len, default=stem[1:]))
    file = _file_of(kind.__module__)
    return f"{file}::{kind.__name__}::{test._testMethodName}" if file else str(test.id())


def _file_of(module: str) -> str | None:
    if module not in _files:
        file = Path(getattr(sys.modules.get(module), "__file__", None) or "/").resolve()
        _files[module] = file.relative_to(ROOT).as_posix() if ROOT in file.parents else None
    return _files[module]


def _among(tests: list[Any], places: list[str] | None) -> list[Any]:
    """Those that a place holds, and the modules that hold a place and could not be loaded."""
    if places is None or "." in places:
        return tests
    wanted, around = set(places), {each for place in places for each in _holders(place)}
    ids = map(_id_of, tests)
    return [t for t, name in zip(tests, ids) if name in around or wanted & _holders(name)]


def _holders(test: str) -> set[str]:
    return {test[: mark.start()] for mark in re.finditer("/|::|$", test)}


def selected(suite: Any) -> list[Any]:
    tests = _among(_among(list(_flattened(suite)), ORDERS["select"]), ORDERS["only"])
    if ORDERS["plant"]:
        tests.append(_planted(ORDERS["plant"]))
    _collected.update((test.id(), _id_of(test)) for test in tests)
    files = [_id_of(test).partition("::")[0] for test in tests]
    _file_after.update((test.id(), file) for test, file in zip(tests, [*files[1:], *files[-1:]]))
    probe.running = files[0] if files else ""
    common.collected(len(set(_collected.values())))
    return tests


def _flattened(suite: Any) -> Iterator[Any]:
    for each in suite:
        yield from _flattened(each) if isinstance(each, unittest.TestSuite) else [each]


def _planted(name: str) -> unittest.TestCase:
    def fail(_: object) -> None:
        raise AssertionError("fixwright planted this test, and it is meant to fail")

    test: unittest.TestCase = type("Planted", (unittest.TestCase,), {name: fail})(name)
    return test


def _is_planted(test: Any) -> bool:
    return type(test).__module__ == __name__


def _fail(message: str) -> None:
    raise AssertionError(message)


def _message(error: Any) -> str:
    text = "".join(traceback.format_exception_only(error[0], error[1])).strip()
    return text[-MESSAGE_LENGTH:] if "Traceback" in text else text[:MESSAGE_LENGTH]


def _write_result(test: Any, status: str, message: str = "") -> None:
    if hasattr(test, "_testMethodName"):
        whole = test.test_case if type(test).__name__ == "_SubTest" else test
        name = _id_of(whole)
        if whole is not test and status == "skipped":  # a subtest can only fail its test
            status, message = "passed", ""
        if status == "failed" and type(test).__module__ == "unittest.loader":
            status = "error"
        if status == "failed" and name not in _started:  # Django could not load its fixtures
            _give_up(name, "error", message)
        else:
            write("result", id=name, status=status, message=message)
        return

    # A class or a module could not be set up or torn down: "setUpClass (package.module.Class)".
    holder = re.sub(r".*\((.*)\)", r"\1.", test.id())
    for name in (ours for theirs, ours in _collected.items() if theirs.startswith(holder)):
        _give_up(name, "error" if status == "failed" else status, message)


def _give_up(name: str, status: str, message: str) -> None:
    """unittest says no more of a test that it never starts."""
    write("result", id=name, status=status, message=message)
    if name not in _started:
        _started[name] = _clock()
        write("ended", id=name)


def reporting(base: Any) -> Any:
    def method(name: str, tell: Any) -> Any:
        def both(self: Any, test: Any, *more: Any) -> None:
            tell(test, *more)
            if not _is_planted(test):  # `base` counts and prints, and people read that
                getattr(base, name)(self, test, *more)

        return both

    def start(test: Any) -> None:
        probe.running = name = _id_of(test)
        _started[name] = _clock()
        common.started(name)
        _limit.enter_context(common.time_limit(name, ORDERS["busy_s"] or 0, _fail))

    def stop(test: Any) -> None:
        _limit.close()
        probe.running = _file_after.get(test.id(), "")  # a class may be set up before the next
        name = _id_of(test)
        write("ended", id=name, seconds=max(_clock() - _started.get(name, _clock()), 0))

    def end_subtest(test: Any, _: Any, error: Any) -> None:
        if error:
            _write_result(test, "failed", _message(error))

    hooks = {
        "startTest": start,
        "stopTest": stop,
        "addSuccess": lambda test: _write_result(test, "passed"),
        "addFailure": lambda test, error: _write_result(test, "failed", _message(error)),
        "addError": lambda test, error: _write_result(test, "failed", _message(error)),
        "addSubTest": end_subtest,
        "addDuration": lambda test, _: None,
        "addSkip": lambda test, why: _write_result(test, "skipped", why),
        "addExpectedFailure": lambda test, _: _write_result(test, "skipped", "expected to fail"),
        "addUnexpectedSuccess": lambda test: _write_result(
            test, "failed", "expected to fail, and passed"
        ),
    }
    return type("Reporting", (base,), {name: method(name, tell) for name, tell in hooks.items()})


def finished() -> None:
    common.finished(0)
    common.exit_within(4 * common.GRACE_S)


def main() -> None:
    """Only the outermost run is the suite's: a test may start a runner of its own."""
    plain = unittest.TextTestRunner.run

    def run(runner: Any, suite: Any) -> Any:
        unittest.TextTestRunner.run = plain  # type: ignore[method-assign]
        runner.failfast, runner.resultclass = False, reporting(runner.resultclass)
        result = plain(runner, unittest.TestSuite(selected(suite)))
        finished()
        unittest.TextTestRunner.run = run  # type: ignore[assignment,method-assign]
        return result

    unittest.TextTestRunner.run = run  # type: ignore[assignment,method-assign]
    del sys.argv[0]
    if sys.argv[0] == "-m":
        del sys.argv[0]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
        runpy.run_path(str(Path(sys.argv[0]).resolve()), run_name="__main__")
