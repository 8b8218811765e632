"""Starts the gate's runs. One that was made in a rehearsal serves, once, for the same request."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from fixwright.domain.tree import Tree
from fixwright.gate.covering import repeated
from fixwright.gate.progress import Tracked, Tracker
from fixwright.gate.selection import changed_tests
from fixwright.gate.split import Split
from fixwright.languages.protocol import Runner
from fixwright.languages.suite import SuiteRun, file_of, is_under, joined
from fixwright.sandbox.environment import TestEnvironment, TimeLimited

Only = Sequence[str] | None
"""Files and ids. None is the whole suite, or as much of it as is run."""

Result = TypeVar("Result")


@dataclass
class Launcher:
    environment: TestEnvironment
    runner: Runner
    change: Split
    pool: Executor
    tracker: Tracker = field(default_factory=Tracker)
    busy_s: float | None = None
    """The processor time that one test gets without the whole fix, if that is limited."""
    expected: int = 0
    """How many tests the suite has, if that is known."""
    batches: Sequence[Sequence[str]] | None = None
    """The files that stand for the suite, where it is not run whole."""
    _is_rehearsal: bool = False
    _spare: dict[Hashable, list[Future[Any]]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def changed_tests(self) -> list[str]:
        return changed_tests(self.change, self.runner)

    def start(
        self, tree: Tree, only: Only, *, checked: bool = False, timeout_s: float | None = None
    ) -> Future[SuiteRun]:
        """A `checked` run has a planted failing test, and sees where changed files are found."""
        change, runner = self.change, self.runner
        watch: Sequence[str] = ()
        if tree is not change.candidate and tree is not change.guard:
            runner = runner.with_cpu_limit(self.busy_s)
        elif checked:
            watch = [*change.source_files, *change.in_submodules]
            runner = runner.with_coverage_of(change) if tree is change.candidate else runner

        expected = self.expected if only is None and not self.batches else 0
        stage = self._stage(tree, checked)
        environment: TestEnvironment = Tracked(self.environment, self.tracker, stage, expected)
        if timeout_s:
            environment = TimeLimited(environment, timeout_s)
        parts: Sequence[Only] = (
            self.batches if only is None and self.batches else [self._with_importers(only)]
        )

        def run() -> SuiteRun:
            return joined(
                [
                    runner.run(environment, tree, only=each, plant=checked, watch=watch)
                    for each in parts
                ]
            )

        return self._submit((id(tree), checked), only, run)

    def repeat(self, only: Only, times: int, seconds: float) -> Future[list[SuiteRun]]:
        """The candidate's tests, several times in one sandbox."""
        if only is None and self.batches:
            only = [file for batch in self.batches for file in batch]
        environment = Tracked(self.environment, self.tracker, "repeats")
        arguments = (
            self.runner,
            environment,
            self.change.candidate,
            self._with_importers(only),
            times,
            seconds,
        )
        return self._submit(times, only, lambda: repeated(*arguments))

    def around(self, tests: Sequence[str]) -> Only:
        """What to run for these to have the same tests before them as they first had."""
        places = set(map(file_of, tests))
        holding = (b for b in self.batches or () if any(is_under(f, p) for f in b for p in places))
        return [file for batch in holding for file in batch] or None

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        self._is_rehearsal = True
        try:
            yield
        finally:
            self._is_rehearsal = False

    def _with_importers(self, only: Only) -> Only:
        """A helper's tests may be named after it, and yet run only through another file."""
        if only and any("::" in each and file_of(each) in self.change.edits for each in only):
            return [*only, *(path for path in self.changed_tests if path not in self.change.edits)]
        return only

    def _submit(self, what: Hashable, only: Only, run: Callable[[], Result]) -> Future[Result]:
        spare = self._spare[what, None if only is None else frozenset(only)]
        if spare and not self._is_rehearsal:
            return spare.pop()
        started = self.pool.submit(run)
        if self._is_rehearsal:
            spare.append(started)
        return started

    def _stage(self, tree: Tree, checked: bool) -> str:
        change = self.change
        if tree is change.base or tree is change.candidate:
            name = "baseline" if tree is change.base else "green"
            return name if checked else f"{name} again"
        return "red" if tree is change.red else "guard" if tree is change.guard else "a hunk undone"
