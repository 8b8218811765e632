"""Runs any command that writes JUnit XML."""

import posixpath
import shlex
from collections import defaultdict
from collections.abc import Sequence
from fnmatch import fnmatchcase
from xml.etree.ElementTree import Element

from fixwright.domain.gate import CheckResult, Status
from fixwright.domain.junit import cases_in
from fixwright.domain.profile import Profile
from fixwright.domain.profile.tests import Tests
from fixwright.domain.tree import Tree
from fixwright.languages.command.runner import KILLED, CommandRunner
from fixwright.languages.protocol import RunRequest
from fixwright.languages.suite import REPORT, SuiteRun, ending, failures, numbered, result_of
from fixwright.sandbox.environment import SCRATCH, TestEnvironment

_WRITTEN = "junit.xml"

# The reports come back as one file, with a NUL after each, since their names are not known here.
_GATHER = f"""
pattern=$1
shift
"$@"
status=$?
gather() {{ find "$@" -type f -exec sh -c 'for f; do cat "$f"; printf "\\0"; done' sh {{}} +; }}
if [ -n "$pattern" ]; then gather . -path "./$pattern"; else gather "$FIXWRIGHT_SCRATCH/{_WRITTEN}"
fi >"$FIXWRIGHT_SCRATCH/{REPORT}"
exit $status
"""

_WORST_FIRST: dict[str, Status] = {"failure": "failed", "error": "error", "skipped": "skipped"}


class JUnit(CommandRunner):
    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        self._reports = (profile.tests.report or "").replace("**/", "*")

    @classmethod
    def is_started_by(cls, tests: Tests, base: Tree) -> bool:
        return bool(tests.report) or "{report}" in (tests.command or "")

    def protected_role(self, path: str) -> str | None:
        if fnmatchcase(path, self._reports):
            return "where the test command writes its report"
        return super().protected_role(path)

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        words = [w.replace("{report}", f"{SCRATCH}/{_WRITTEN}") for w in shlex.split(self._command)]
        command = ["env", *words, *(request.select or self._profile.tests.select)]
        fresh = {path: tree[path] for path in tree if not fnmatchcase(path, self._reports)}
        run = environment.run(
            fresh, ["/bin/sh", "-c", _GATHER, "junit", self._reports, *command], get=[REPORT]
        )

        documents = list(filter(None, run.files.get(REPORT, b"").split(b"\0")))
        tests = list(filter(self.is_test_code, tree))
        found = read_junit(documents, tests)
        results = numbered(found or ())
        was_killed = run.stopped_by or run.exit_code in KILLED  # some reports may be whole
        return SuiteRun(
            results=results,
            log=run.stdout + run.stderr + failures(results.values()),
            seconds=run.seconds,
            cut_short=ending("the test command", run) if found is None or was_killed else None,
        )


def read_junit(documents: Sequence[bytes], test_files: Sequence[str]) -> list[CheckResult] | None:
    """None unless there is a document, and each is whole."""
    reports = [cases_in(document) for document in documents]
    if not reports or None in reports:
        return None

    by_stem: dict[str, list[str]] = defaultdict(list)
    for file in test_files:
        by_stem[posixpath.basename(file).partition(".")[0]].append(file)
    return [_result(case, suite, by_stem) for cases in reports for case, suite in cases or ()]


def _result(case: Element, suite: Element, by_stem: dict[str, list[str]]) -> CheckResult:
    holder = case.get("classname") or suite.get("name") or "tests"
    clues = filter(None, (case.get("file"), suite.get("file"), holder, suite.get("name")))
    file = next(filter(None, (_file(clue, by_stem) for clue in clues)), None)

    # A class that is not named after the file tells apart tests that share a name in it.
    kind, name = holder.rpartition(".")[2], case.get("name", "")
    is_apart = file and kind not in file
    test = f"{file or holder}::{kind}::{name}" if is_apart else f"{file or holder}::{name}"

    for tag, status in _WORST_FIRST.items():
        if (found := case.find(tag)) is not None:
            return result_of(test, status, f"{found.get('message', '')}\n{found.text or ''}")
    return result_of(test, "skipped" if case.get("status") in ("notrun", "disabled") else "passed")


def _file(clue: str, by_stem: dict[str, list[str]]) -> str | None:
    """The test file that shares the most with a path, or with a dotted name of a class."""
    words = clue.replace("/", ".").replace("::", ".").replace("$", ".").split(".")
    named = (file for word in words for file in by_stem.get(word, ()))
    return max(named, key=lambda file: len({*file.split("/")} & {*words}), default=None)
