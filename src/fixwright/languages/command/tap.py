"""Runs any command that prints TAP. That names no files, so each id starts with `tap::`."""

import shlex

from fixwright.domain.tree import Tree
from fixwright.languages.command.runner import KILLED, CommandRunner
from fixwright.languages.protocol import RunRequest
from fixwright.languages.suite import REPORT, SuiteRun, ending, failures, numbered
from fixwright.languages.tap import names_tests_in_comments, read_tap
from fixwright.sandbox.environment import TestEnvironment

_TO_THE_REPORT = f'exec env "$@" >"$FIXWRIGHT_SCRATCH/{REPORT}"'


class TapCommand(CommandRunner):
    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        command = [*shlex.split(self._command), *(request.select or self._profile.tests.select)]
        run = environment.run(
            tree, ["/bin/sh", "-c", _TO_THE_REPORT, "tap", *command], get=[REPORT]
        )

        text = run.files.get(REPORT, b"").decode(errors="replace")
        tap = read_tap(text, "tap", by_comment=names_tests_in_comments(text))
        results = numbered(tap.results)
        is_whole = tap.is_whole and not (run.stopped_by or run.exit_code in KILLED)
        return SuiteRun(
            results=results,
            log=run.stderr + failures(results.values()),
            seconds=run.seconds,
            cut_short=None if is_whole else ending("the test command", run),
        )
