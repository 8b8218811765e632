"""Runs collected pytest items one at a time, in any order, and keeps only their statuses."""

from __future__ import annotations

import gc
import sys

import pytest

_BEST_FIRST = ["passed", "skipped", "failed"]
_REPORTERS = ("fixwright_reporter.for_pytest", "lfplugin", "nfplugin")


class ItemRunner:
    def __init__(self, session: pytest.Session) -> None:
        self.items = {item.nodeid: item for item in session.items}
        self.setup_s = 0.0
        self._session = session
        self._outcomes: list[str] = []

        plugins = session.config.pluginmanager
        for plugin in filter(None, map(plugins.get_plugin, _REPORTERS)):
            plugins.unregister(plugin)
        plugins.register(self)
        for item in session.items:  # describing a failure costs far more than most tests do
            vars(item).update(repr_failure=_brief_failure, _repr_failure_py=_brief_failure)
        sys.settrace(None)  # turn off any coverage plugin
        gc.freeze()

    def under(self, place: str) -> list[str]:
        if place in self.items:
            return [place]
        file, mark, name = place.partition("::")
        place = file + mark + name.partition("[")[0]  # a case may have a new name in each run
        inside = tuple(place + mark for mark in ("/", "::", "["))
        return [test for test in self.items if test.startswith(inside)]

    def run(self, test: str, following: str | None) -> str:
        """The fixtures that it shares with `following` are kept alive."""
        item = self.items[test]
        self._outcomes = []
        doctest = getattr(item, "dtest", None)
        names = dict(doctest.globs) if doctest else {}
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self.items.get(following or ""))
        if doctest:  # it clears its globals if it passes, and leaves its own in them if it fails
            doctest.globs = names
        if getattr(item, "cls", None) and "_instance" in vars(item):  # or the next run reuses it
            vars(item).update(_obj=None)
            del vars(item)["_instance"]
        return max(self._outcomes, key=_BEST_FIRST.index, default="failed")

    def tear_down(self) -> bool:
        """Tear down the fixtures that the last test kept alive. False if that failed."""
        try:
            self._session._setupstate.teardown_exact(None)
        except BaseException:
            return False
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "setup":
            self.setup_s = report.duration
        is_subtest = hasattr(report, "context")
        if report.outcome in _BEST_FIRST and (report.failed or not is_subtest):
            self._outcomes.append(report.outcome)


def _brief_failure(*_: object, **__: object) -> str:
    return "failed"
