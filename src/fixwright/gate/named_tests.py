"""Finds the tests that a person names: by a path, an id, or only the end of an id."""

import re
from collections.abc import Iterator, Sequence

from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.tree import Tree, holds, text_at
from fixwright.languages.protocol import Runner
from fixwright.languages.suite import SuiteRun, file_of, function_of, is_under
from fixwright.sandbox.environment import TestEnvironment

BUSY_S = 6
"""A test that computes for longer is taken to loop for ever. The gate has the last word on it."""


def run_named(
    environment: TestEnvironment, runner: Runner, base: Tree, names: Sequence[str]
) -> SuiteRun:
    """Run ever more of the suite, until every name is found among the results."""
    run, files = SuiteRun({}), sorted(filter(runner.holds_tests, base))
    for only in filter(None, dict.fromkeys(_selections(base, files, names))):
        run = runner.with_cpu_limit(BUSY_S).run(environment, base, only=only)
        if all(matches(name, run, base) for name in names):
            break
    return run


def resolve_name(name: str, run: SuiteRun, base: Tree) -> list[str]:
    """The tests that a name stands for, as the runner spells them. Refuses if there are none."""
    if found := matches(name, run, base):
        return found
    hint = did_you_mean(name, {*run.results, *map(function_of, run.results)}, cutoff=0.9)
    advice = " Is it committed, and does the suite collect it? --suite PATH chooses the suite."
    raise BadInput(f"--test: the base has no test {name}.{hint or advice}")


def matches(name: str, run: SuiteRun, base: Tree) -> list[str]:
    """What a name stands for: itself if it is a path or an id, else the tests whose ids end so.

    A file that cannot be loaded has no ids. It stands for its tests if it holds the name.
    """
    if any(is_under(test, name) for test in run.results) or run.failed(name):
        return [name]
    words = _words(name)
    if not words:
        return []
    spellings = dict.fromkeys(each for test in run.results for each in (function_of(test), test))
    found = [each for each in spellings if _words(each)[-len(words) :] == words]
    unloaded = [test for test in run.failing if words[-1] in _words(text_at(base, test))]
    return [t for t in found if t == function_of(t) or function_of(t) not in found] or unloaded


def _words(test: str) -> list[str]:
    """Split an id, so that `tests/test_a.py::A::test_b` matches `tests.test_a.A.test_b`."""
    return re.findall(r"\w+", re.sub(r"\.\w+(?=::)", "", test, count=1))


def _selections(base: Tree, files: list[str], names: Sequence[str]) -> Iterator[tuple[str, ...]]:
    """What to run, narrowest first. A generated test has only some of its words in its file."""

    def holding(name: str, words: list[str]) -> list[str]:
        if holds(base, place := file_of(name)):
            return [path for path in files if is_under(path, place)] or [place]
        if re.search(r"/.*\.\w+$", place):  # a file that is not there
            return []
        return [path for path in files if any(w in path + text_at(base, path) for w in words)]

    if all("::" in name and file_of(name) in base for name in names):
        yield tuple(names)
    for last in (slice(-1, None), slice(None)):
        found = (holding(name, _words(name.partition("[")[0])[last]) for name in names)
        yield tuple(sorted({path for paths in found for path in paths}))
