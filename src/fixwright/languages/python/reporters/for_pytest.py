"""The plugin for pytest, from version 5."""

from __future__ import annotations

import shutil
import warnings
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import Any

import pytest
from _pytest.doctest import DoctestModule, DoctestTextfile

from . import common
from .common import MESSAGE_LENGTH, ORDERS, ROOT, probe, write

_HAS_PATHLIB = hasattr(pytest, "Stash")  # both came in version 7
_PLANT = """\
def {name}():
    raise AssertionError("fixwright planted this test, and it is meant to fail")


{name}.__test__ = True  # whatever the project's tests are called
"""
_PRINTING_HOOKS = (
    "pytest_collectreport",
    "pytest_deselected",
    "pytest_runtest_logstart",
    "pytest_runtest_logreport",
    "pytest_runtest_logfinish",
    "pytest_warning_recorded",
    "pytest_warning_captured",  # before version 6
)

_only = set(ORDERS["only"] or ())
_only_files = {ROOT / test.partition("::")[0] for test in _only}
_plant_file = ROOT / f".{ORDERS['plant']}" / f"{ORDERS['plant']}.py"
_planted: list[pytest.Item] = []
_seconds: dict[str, float] = {}


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> Iterator[None]:
    """Whatever the project's options say: every test, once, in this process."""
    vars(config.option).update(
        maxfail=0,
        continue_on_collection_errors=True,
        stepwise=False,
        stepwise_skip=False,
        numprocesses=0,
        dist="no",
        benchmark_disable=True,
    )
    yield


def _ignore(collection_path: Path) -> bool | None:
    if ORDERS["only"] is None or collection_path in _only_files:
        return None
    return None if collection_path.name == "__init__.py" or collection_path.is_dir() else True


def _ignore_before_pathlib(path: Any) -> bool | None:
    return _ignore(Path(path))


# Version 5 would answer before any plugin that is named by `-p`.
pytest_ignore_collect = pytest.hookimpl(tryfirst=True)(
    _ignore if _HAS_PATHLIB else _ignore_before_pathlib
)


def _collector(kind: Any, session: Any, path: Path) -> Any:
    if _HAS_PATHLIB:
        return kind.from_parent(session, path=path)
    make = getattr(kind, "from_parent", kind)
    return make(parent=session, fspath=type(session.fspath)(path))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_collection_modifyitems(
    session: pytest.Session, items: list[pytest.Item]
) -> Iterator[None]:
    """Other plugins see what is added here, and cannot take it away."""
    doctests = list(
        _uncollected_doctests(session, {item.nodeid.partition("::")[0] for item in items})
    )
    items += doctests
    yield
    items[:] = [item for item in items if item not in doctests and item not in _planted] + doctests
    if ORDERS["only"] is not None:
        items[:] = filter(_is_wanted, items)
    # Last, so that whatever the code under test has done to pytest by then is done to it too.
    items += _planted
    for item in _planted:
        item.own_markers.clear()
    shutil.rmtree(_plant_file.parent, ignore_errors=True)  # a test may list the project's files
    common.collected(len(items))


def _is_wanted(item: pytest.Item) -> bool:
    parts = _without_case(item.nodeid).split("::")
    holders = ("::".join(parts[:depth]) for depth in range(1, len(parts) + 1))
    return not _only.isdisjoint((item.nodeid, *holders))


def _without_case(nodeid: str) -> str:
    file, mark, name = nodeid.partition("::")
    return file + mark + name.partition("[")[0]


def _uncollected_doctests(session: pytest.Session, collected: set[str]) -> Iterator[pytest.Item]:
    """Those that were asked for by name, though the project's options leave them out."""
    for name in ORDERS["doctests"]:
        if name not in collected:
            kind = DoctestModule if name.endswith(".py") else DoctestTextfile
            yield from session.genitems(_collector(kind, session, ROOT / name))


def _plant(session: pytest.Session) -> Any:
    """A real file, which pytest goes on to collect as any other, in sight of every plugin."""
    _plant_file.parent.mkdir(exist_ok=True)
    _plant_file.write_text(_PLANT.format(name=ORDERS["plant"]))
    return _collector(pytest.Module, session, _plant_file)


def _is_planted(subject: object) -> bool:
    """Of an item, a report or an id."""
    nodeid = getattr(subject, "nodeid", subject)
    return bool(ORDERS["plant"]) and isinstance(nodeid, str) and ORDERS["plant"] in nodeid


def pytest_itemcollected(item: pytest.Item) -> None:
    if _is_planted(item):
        _planted.append(item)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    """People read the output, so the terminal is the one plugin not told of the planted test."""
    plugins = session.config.pluginmanager
    terminal = plugins.get_plugin("terminalreporter")
    for name in _PRINTING_HOOKS:
        hook: Any = getattr(plugins.hook, name, None)
        for each in hook.get_hookimpls() if hook else ():
            if each.plugin is terminal:
                each.function = _without_plant(each.function)


def _without_plant(hook: Callable[..., object]) -> Callable[..., None]:
    def kept(argument: object) -> object:
        if isinstance(argument, list):
            return [item for item in argument if not _is_planted(item)]
        return argument

    def call(*arguments: object) -> None:
        if not any(map(_is_planted, arguments)):
            hook(*map(kept, arguments))

    return call


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> None:
    session.testscollected -= len(_planted)  # what the terminal's percentages are of
    if _planted:  # coverage warns that the file has gone
        warnings.filterwarnings("ignore", f"Couldn't parse .*{ORDERS['plant']}")


def _limited(item: pytest.Item | pytest.Collector) -> Generator[None, Any, None]:
    busy_s = ORDERS["busy_s"] if isinstance(item, pytest.Item) else None  # imports are slow
    with common.time_limit(_without_case(item.nodeid), busy_s or 0, pytest.fail):
        yield


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = pytest.hookimpl(
    hookwrapper=True
)(_limited)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report(collector: pytest.Collector) -> Generator[None, Any, None]:
    if isinstance(collector, pytest.File):
        yield from _limited(collector)
        return
    outcome = yield
    if isinstance(collector, pytest.Session) and ORDERS["plant"]:
        outcome.get_result().result.append(_plant(collector))


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        status = "skipped" if report.skipped else "error"
        write("result", id=report.nodeid or ".", status=status, message=_message(report))


def pytest_runtest_logstart(nodeid: str) -> None:
    probe.running = nodeid.partition("::")[0]
    common.started(nodeid)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    _seconds[report.nodeid] = _seconds.get(report.nodeid, 0) + max(report.duration, 0)
    if report.when == "setup":
        probe.running = _without_case(report.nodeid)
    if report.passed and report.when != "call":
        return
    if hasattr(report, "context") and not report.failed:  # a subtest can only fail its test
        return
    failure = "failed" if report.when == "call" else "error"
    status = report.outcome if report.passed or report.skipped else failure
    write("result", id=report.nodeid, status=status, message=_message(report))


def pytest_runtest_logfinish(nodeid: str) -> None:
    write("ended", id=nodeid, seconds=_seconds.pop(nodeid, 0))


def pytest_sessionfinish(exitstatus: int) -> None:
    common.finished(int(exitstatus))


@pytest.hookimpl(trylast=True)
def pytest_unconfigure() -> None:
    common.exit_within(common.GRACE_S)


def _message(report: pytest.TestReport | pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):  # a skip: file, line and reason
        return report.longrepr[2]
    if crash := getattr(report.longrepr, "reprcrash", None):
        return str(crash.message)[:MESSAGE_LENGTH]
    text = report.longreprtext
    marked = [line[1:].strip() for line in text.splitlines() if line.startswith("E ")]
    return ("\n".join(marked) or text)[-MESSAGE_LENGTH:]
