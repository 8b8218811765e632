"""ava, tape and node-tap, which print TAP. Each file gets a process of its own."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.resources import files
from typing import ClassVar

from pydantic import BaseModel

from fixwright.domain.gate import CheckResult
from fixwright.domain.tree import Tree, text_at
from fixwright.languages.node.runner import Plant, ScriptRunner
from fixwright.languages.node.tests import tests_in
from fixwright.languages.protocol import RunRequest
from fixwright.languages.suite import REPORT, SuiteRun, events_in, result_of
from fixwright.languages.tap import read_tap
from fixwright.sandbox.environment import SCRATCH, TestEnvironment

_DRIVER = "tap_driver.cjs"
_NOT_RUN = re.compile(
    r"(^|/)(_(?!_tests__)|fixtures?/|helpers?/(?!.*\.(test|spec)\.))|\.d\.ts$|\.test-d\.ts$"
)
_ENDS_ITSELF = re.compile(r"(?m)^\w+\.(plan|end)\(")
_ABOUT_THE_FILE = re.compile(
    r"::(Uncaught exception|Unhandled rejection|No tests found) in |exited "
)


class _File(BaseModel):
    file: str
    stdout: str
    stderr: str
    hung: bool
    failed: bool


class _TapRunner(ScriptRunner):
    by_comment: ClassVar[bool] = False

    def _program(self) -> Sequence[str]:
        return [*self._command.program, *self._command.options]

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        suite_files = self._suite(tree)
        narrowed = self._narrowed(suite_files, request)
        chosen = suite_files if narrowed is None else narrowed
        if not chosen:
            return SuiteRun({})

        planted = Plant(request.plant)
        open_ended = (path for path in chosen if not _ENDS_ITSELF.search(text_at(tree, path)))
        orders = {"files": chosen, "test_ms": self._test_ms}
        run = environment.run(
            planted.put_in(tree, open_ended, self.name.removeprefix("node-")),
            ["node", f"{SCRATCH}/{_DRIVER}", *self._program()],
            put={
                _DRIVER: files(__package__).joinpath(_DRIVER).read_bytes(),
                "orders.json": json.dumps(orders).encode(),
            },
            get=[REPORT],
        )
        ran = list(events_in(run.files.get(REPORT, b""), _File))
        results = [result for each in ran for result in self._results(each)]
        suite = self._suite_run([run], planted.others(results), len(ran) >= len(chosen))
        return replace(suite, missed_plant=planted.was_missed(results))

    def _suite(self, tree: Tree) -> list[str]:
        """A script may name one file that loads all the others, which are then run themselves."""
        loads = re.compile(rf"""["']{self.name.removeprefix("node-")}["']""")
        tests = [
            path
            for path in sorted(filter(self.holds_tests, tree))
            if not _NOT_RUN.search(path)
            if loads.search(text := text_at(tree, path)) or tests_in(path, text)
        ]
        return self._named_by_script(tests) or tests

    def _results(self, ran: _File) -> Iterator[CheckResult]:
        tap = read_tap(ran.stdout, ran.file, by_comment=self.by_comment)
        faults = [each for each in tap.results if _ABOUT_THE_FILE.search(each.id) and each.message]
        yield from (each for each in tap.results if each not in faults)

        is_explained = any(each.status == "failed" for each in tap.results)
        if ran.hung:
            yield result_of(ran.file, "error", "a test ran for longer than limits.test_s")
        elif faults or not tap.is_whole or (ran.failed and not is_explained):
            said = faults[0].message if faults else ran.stderr
            yield result_of(ran.file, "error", said or "it ended before its plan was met")


class Ava(_TapRunner):
    name = "ava"

    def _program(self) -> Sequence[str]:
        return [*super()._program(), "--tap", "--no-fail-fast", f"--timeout={self._test_ms}"]


class Tape(_TapRunner):
    name = "tape"
    by_comment = True


class NodeTap(_TapRunner):
    name = "node-tap"

    def _program(self) -> Sequence[str]:
        """A test file prints TAP by itself. The `tap` program adds coverage, and its own rules."""
        return [*self._command.program[:-1], "node"]
