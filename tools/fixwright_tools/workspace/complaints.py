"""Runs the tests that a person says fail, before anything is spent on mending them."""

import re
from collections.abc import Sequence

from fixwright.capabilities.workspace import Reproduced
from fixwright.domain.errors import BadInput, Refusal, did_you_mean
from fixwright.domain.text import excerpt
from fixwright.domain.tree import holds
from fixwright_tools.workspace.desk import Desk
from fixwright_tools.workspace.gate.patience import AT_LEAST_S, limited
from fixwright_tools.workspace.gate.runners import runner_for
from fixwright_tools.workspace.gate.suite import SuiteRun, file_of, function_of, is_under
from fixwright_tools.workspace.gate.syntax import text_at

OUTPUT_CHARACTERS = 4_000


def reproduce(desk: Desk, names: Sequence[str]) -> Reproduced:
    """With no names, this still shows that there is a sandbox, a runner and its dependencies."""
    runner, bench = runner_for(desk.base, desk.profile), desk.bench
    desk.call.note("sandbox", f"{bench.isolation.sandbox}, with the base's dependencies")
    if not names:
        return Reproduced(tests=[])

    every = sorted(filter(runner.holds_tests, desk.base))
    files = sorted({path for name in names for path in _files_of(desk, name, every)})
    are_ids = all("::" in name and file_of(name) in desk.base for name in names)
    run = _glance(desk, names if are_ids else files)
    if are_ids and not all(places(name, run) for name in names):
        run = _glance(desk, files)

    tests = list(dict.fromkeys(place for name in names for place in _found(name, run)))
    results = [
        result.model_copy(update={"message": desk.public(result.message)})
        for test, result in run.results.items()
        if any(is_under(test, place) or is_under(place, test) for place in tests)
    ]
    return Reproduced(
        tests=tests,
        failing=[each for each in results if run.failed(each.id)],
        passed=sum(run.passed(each.id) for each in results),
        output=excerpt(desk.public(run.log), OUTPUT_CHARACTERS),
    )


def places(name: str, run: SuiteRun) -> list[str]:
    """What a name stands for: itself if it is a path or an id, else the tests whose ids end so."""
    if any(is_under(test, name) for test in run.results) or run.failed(name):
        return [name]
    words = _words(name)
    spellings = (each for test in run.results for each in (function_of(test), test))
    found = [each for each in dict.fromkeys(spellings) if _words(each)[-len(words) :] == words]
    return [each for each in found if each == function_of(each) or function_of(each) not in found]


def _words(test: str) -> list[str]:
    """`tests/test_a.py::Case::test_b` and `tests.test_a.Case.test_b` have the same."""
    return re.findall(r"\w+", re.sub(r"\.\w+(?=::)", "", test, count=1))


def _files_of(desk: Desk, name: str, every: Sequence[str]) -> list[str]:
    if holds(desk.base, place := file_of(name)):
        return [path for path in every if is_under(path, place)] or [place]
    *_, last = ["", *_words(name.partition("[")[0])]
    return [path for path in every if last and last in path + text_at(desk.base, path)]


def _glance(desk: Desk, only: Sequence[str]) -> SuiteRun:
    """A test that outlasts this short limit is taken to hang. The gate has the last word on it."""
    for profile in (limited(desk.profile, AT_LEAST_S), desk.profile):
        run = runner_for(desk.base, profile).run(desk.bench, desk.base, only=only)
        if not run.cut_short and not any(run.hung(t) for t in run.results if "::" not in t):
            return run
    if run.failing:
        return run
    raise Refusal("base_cannot_run", f"The tests do not run: {desk.public(run.cut_short or '')}.")


def _found(name: str, run: SuiteRun) -> list[str]:
    if found := places(name, run):
        return found
    hint = did_you_mean(name, {*run.results, *map(function_of, run.results)})
    advice = " Is it committed, and does the suite collect it? --suite PATH chooses the suite."
    raise BadInput(f"--test: the base has no test {name}.{hint or advice}")
