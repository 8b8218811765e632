"""A pytest plugin that tries many edits in one run, each in a fork that stops at its first failure.

A warm fork is made after collection, and the edited function is transplanted into it. A cold fork
is made before any of the project is loaded, and goes on as an ordinary run does. Either way the
edit is also on disk, for late imports and for processes that the tests start.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Generator, Iterator
from typing import Any, NamedTuple, NoReturn

import pytest

from .forks import Fork, allow, tell
from .project import SCRATCH, Project
from .sitting import Sitting
from .transplant import Functions

_job = json.loads((SCRATCH / "job.json").read_text())


class Errand(NamedTuple):
    """What one child has to do."""

    pipe: int
    function: Any
    steps: list[Any]


_errand: Errand | None = None


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests() -> Iterator[None]:
    global _errand
    if _job["cold"]:
        sys.dont_write_bytecode = False
        _errand = _next_errand()
        allow(_job["loading_s"])
    yield


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> NoReturn:
    try:
        if _errand:
            _examine(Sitting(session), _errand)
        else:
            functions = Functions()
            sitting = Sitting(session)
            errand = _next_errand()
            if _fits(functions, errand):
                _examine(sitting, errand)
    finally:
        os._exit(0)


def _fits(functions: Functions, errand: Errand) -> bool:
    try:
        if errand.function:
            functions.transplant(*errand.function)
    except ValueError:
        tell(errand.pipe, "misfit")
        return False
    return True


def _examine(sitting: Sitting, errand: Errand) -> None:
    for index, (place, allowed_s, role) in enumerate(errand.steps):
        tests = sitting.under(place)
        later = [step[0] for step in errand.steps[index + 1 : index + 2]]
        statuses = set()
        for number, test in enumerate(tests, 1):
            allow(allowed_s)
            statuses.add(sitting.run(test, next(iter(tests[number:] or later), None)))
        passed = statuses - {"skipped"} == {"passed"}
        tell(errand.pipe, "passed" if passed else "failed")
        if not passed and role != "hoped":
            return


def _next_errand() -> Errand:
    """Returns only in a child, once for each. The parent ends when the trials do."""
    for errand in _Trials().errands():
        return errand
    os._exit(0)


class _Trials:
    def __init__(self) -> None:
        self._project = Project()
        self._steady: dict[str, bool] = {}

    def errands(self) -> Iterator[Errand]:
        answers = os.open(SCRATCH / "answers.jsonl", os.O_WRONLY | os.O_CREAT)
        deadline = time.monotonic() + _job["patience_s"]
        for splices, function, plan in _job["trials"]:
            tell(answers, (yield from self._judged(splices, function, _job["plans"][plan])))
            if time.monotonic() > deadline:
                break

    def _judged(self, splices: Any, function: Any, plan: Any) -> Generator[Errand, None, Any]:
        """A test that passed in the survey blames an edit only if it also passes by itself."""
        while True:
            steps = [step for step in plan if self._steady.get(step[0], True)]
            statuses = yield from self._attempt(splices, function, steps)
            place, _, role = last = steps[len(statuses) - 1]
            if role == "kept" and statuses[-1] != "passed" and place not in self._steady:
                self._steady[place] = (yield from self._attempt([], None, [last])) == ["passed"]
                if not self._steady[place]:
                    continue
            return {"statuses": {steps[at][0]: status for at, status in enumerate(statuses)}}

    def _attempt(self, splices: Any, function: Any, steps: Any) -> Generator[Errand, None, Any]:
        self._project.splice(splices)
        fork = Fork(_job["memory_bytes"])
        if fork.is_child:
            yield Errand(fork.pipe, function, steps)

        statuses = list(fork.messages(max(_job["loading_s"], *(step[1] for step in steps))))
        self._project.restore() if _job["writes_files"] else self._project.unsplice(splices)
        gave_up = statuses and statuses[-1] != "passed" and steps[len(statuses) - 1][2] != "hoped"
        if len(statuses) < len(steps) and not gave_up:
            statuses.append("hung" if fork.hung else "crashed")
        return statuses
