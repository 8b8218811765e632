"""Repairs a defect with no model, by generating small edits and validating them.

1. `localize` ranks statements by coverage.
2. `generate` makes edits at those statements, the likeliest first.
3. `run` tries them in the sandbox, where the programs of `inside` do the work.
4. `compare` tests the plausible edits against each other, and chooses one only if they agree.
5. `regression` writes the test, and `report` the explanation.

`engine` drives these stages. An `oracle` tells it whether an edit passes: by the failing tests
(`suite_oracle`), or by replaying observations against the rules (`replay_oracle`).
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from fixwright.domain.profile import Profile
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.tree import Tree
from fixwright.languages.registry import detect
from fixwright.sandbox.environment import TestEnvironment
from fixwright.search.engine import Search, SearchResult
from fixwright.search.mutants import mutants_of
from fixwright.search.oracle import CannotSearch, Oracle, Subject
from fixwright.search.replay_oracle import ReplayOracle
from fixwright.search.suite_oracle import SuiteOracle

__all__ = ["mutants_of", "search_by_tests", "search_for_repair"]


def search_for_repair(
    environment: TestEnvironment, base: Tree, profile: Profile, replay_set: ReplaySet
) -> SearchResult:
    """A fix and its regression test, or else a report of what was tried."""
    result = _search(
        Subject(environment, base, profile), partial(ReplayOracle, replay_set=replay_set)
    )
    return replace(result, tried=replay_set.masker.text(result.tried))


def search_by_tests(
    environment: TestEnvironment, base: Tree, profile: Profile, tests: Sequence[str]
) -> SearchResult:
    """A fix that makes the failing `tests` pass. Each is a folder, a file or a test's id."""
    if (runner := detect(base, profile)) != "pytest":
        limit = (
            "needs pytest to follow a failing test" if runner == "django" else "edits only Python"
        )
        tried = f"The search {limit}, and this project's tests run with {runner}."
        return SearchResult(tried=tried)
    return _search(Subject(environment, base, profile), partial(SuiteOracle, places=tests))


def _search(subject: Subject, make_oracle: Callable[[Subject, float], Oracle]) -> SearchResult:
    deadline = time.monotonic() + subject.profile.limits.search_s
    try:
        return Search(subject, make_oracle(subject, deadline), deadline).run()
    except CannotSearch as reason:
        return SearchResult(tried=str(reason))
