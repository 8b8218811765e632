"""node's own runner, `node --test`, which starts a process for each file."""

import re
from dataclasses import replace
from importlib.resources import files

from fixwright.domain.tree import Tree
from fixwright.languages.node.language import LANGUAGE
from fixwright.languages.node.package_json import is_script
from fixwright.languages.node.runner import Event, Plant, ScriptRunner
from fixwright.languages.protocol import RunnerMatch, RunRequest
from fixwright.languages.suite import REPORT, SuiteRun, events_in
from fixwright.sandbox.environment import SCRATCH, TestEnvironment

_REPORTER = "node_reporter.cjs"
_BY_DEFAULT = re.compile(r"(^|/)test/|(^|[/._-])test\.\w+$|(^|/)test-[^/]+$")


class NodeTest(ScriptRunner):
    name = "node"
    follow_tests = "process.fixwrightProbe.follow()"

    @classmethod
    def _evidence_without_script(cls, base: Tree) -> RunnerMatch:
        tests = (base[path] for path in base if is_script(path) and LANGUAGE.test_file.search(path))
        return (
            RunnerMatch.FILES
            if any(b"node:test" in each.data for each in tests)
            else RunnerMatch.NONE
        )

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        suite_files = self._suite(tree)
        narrowed = self._narrowed(suite_files, request)
        chosen = suite_files if narrowed is None else narrowed
        if not chosen:
            return SuiteRun({})

        planted = Plant(request.plant)
        run = environment.run(
            planted.put_in(tree, chosen, "node:test"),
            [
                *(*self._command.program, *self._command.options, "--test"),
                f"--test-timeout={self._test_ms}",
                f"--test-reporter={SCRATCH}/{_REPORTER}",
                f"--test-reporter-destination={SCRATCH}/{REPORT}",
                *(f"./{file}" for file in chosen),
            ],
            put={_REPORTER: files(__package__).joinpath(_REPORTER).read_bytes()},
            get=[REPORT],
        )
        events = list(events_in(run.files.get(REPORT, b""), Event))
        results = [event.result for event in events if event.event == "result"]
        is_whole = any(event.event == "finished" for event in events)
        suite = self._suite_run([run], planted.others(results), is_whole)
        return replace(suite, missed_plant=is_whole and planted.was_missed(results))

    def _suite(self, tree: Tree) -> list[str]:
        """Chosen here, since node's versions disagree about folders and patterns."""
        tests = sorted(path for path in tree if self.holds_tests(path) and ".d.ts" not in path)
        if not self._command.paths:
            return [path for path in tests if _BY_DEFAULT.search(path)]
        return self._named_by_script(tests)
