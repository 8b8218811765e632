"""Makes the runs that a crash's proof needs, and has them judged."""

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import takewhile

from fixwright.domain.crash import CrashSite
from fixwright.domain.gate import Note
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.bench import Bench
from fixwright_tools.workspace.gate.crash.handlers import CLIENT_ERROR, new_handlers
from fixwright_tools.workspace.gate.crash.observer import can_probe, observe
from fixwright_tools.workspace.gate.crash.sightings import Observed, Sighting
from fixwright_tools.workspace.gate.crash.verdict import (
    CrashVerdict,
    Finding,
    Handling,
    best,
    finding_in,
    finding_in_output,
    judge_green,
    judge_red,
    moved,
)
from fixwright_tools.workspace.gate.languages.script_report import path_in
from fixwright_tools.workspace.gate.notes import listed
from fixwright_tools.workspace.gate.split import Split
from fixwright_tools.workspace.gate.suite import Runner, SuiteRun, file_of, function_of
from fixwright_tools.workspace.gate.syntax import text_at

FILES_OBSERVED = 4

_MOCKING = re.compile(
    r"""/unittest/mock\.py$ | ^node:internal/test_runner/mock
    | /site-packages/(mock|pytest_mock|flexmock|mockito|responses|respx|requests_mock|pytest_httpx
        |aioresponses)[/.]
    | /node_modules/(jest-mock|sinon|tinyspy|@vitest/spy|testdouble|nock)/""",
    re.VERBOSE,
)
_LIBRARY = re.compile(r"/(site-packages|node_modules|lib/python[\d.t]+)/|^node:|^<")
_REACHES_PROBE = re.compile(r"(?i)fixwright_?(probe|scratch)|__fixwright|sitecustomize|/scratch/")
_EXPECTS_4XX = re.compile(
    r"(?i)(==|expect\(|toBe\(|equals?\(|status\(|status\w*,|code=)\s*(4[0-2]\d\b|[\w.]*HTTP_4)"
    r"|\(4[0-2]\d,\s*[\w.]*status"
)


def check_crash(
    bench: Bench,
    runner: Runner,
    change: Split,
    site: CrashSite,
    red: SuiteRun,
    tests: Sequence[str],
) -> CrashVerdict:
    """Judge `tests`, which fail in `red` and pass with the change, as the proof of a crash."""
    if tampering := _tampering(change):
        return CrashVerdict(reasons=[tampering])

    handling = _handling(change)
    tests = sorted(tests, key=lambda test: file_of(test) not in change.revisions)
    paths = sorted({site.path, *(handler.path for handler in handling.handlers)})
    at_base = _Observer(bench, runner, change.red, change.base)
    with_fix = _Observer(bench, runner, change.candidate, change.base)
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(with_fix.runs, paths, tests if can_probe(runner, site.path) else ())
        findings, greens = at_base.findings(site, red, tests), started.result()

    finding = best(findings)
    reasons, cautions = judge_red(site, finding)
    if reasons:
        return CrashVerdict(finding.proof(site), reasons)

    showing = [each.test for each in findings if each.status == finding.status]
    observed = {test: greens[test] for test in showing if _passed(greens.get(test), test)}
    now = moved(site, text_at(change.base, site.path), text_at(change.candidate, site.path))
    is_known = finding.raised and observed
    still_raised, reasons, more = judge_green(
        now, finding.raised or site.type, observed if is_known else None, handling
    )
    return CrashVerdict(finding.proof(site, still_raised), reasons, [*cautions, *more])


def look_for(
    bench: Bench, runner: Runner, base: Tree, tree: Tree, site: CrashSite, run: SuiteRun
) -> str:
    """Say whether any test that failed in `run`, of `tree`, shows the crash."""
    if not run.failing:
        return "No test fails, so none shows the crash."
    site = moved(site, text_at(base, site.path), text_at(tree, site.path))
    findings = _Observer(bench, runner, tree, base).findings(site, run, run.failing)
    return best(findings).explained(site)


@dataclass(frozen=True)
class _Observer:
    bench: Bench
    runner: Runner
    tree: Tree
    base: Tree

    def runs(self, paths: Sequence[str], tests: Sequence[str]) -> Mapping[str, Observed]:
        """Each test's run, for the first few of their files."""
        runs: dict[str, Observed] = {}
        for file in list(dict.fromkeys(map(file_of, tests)))[:FILES_OBSERVED]:
            own = [test for test in tests if file_of(test) == file]
            only = sorted(set(map(function_of, own)))  # a case's id may not last
            runs |= dict.fromkeys(own, observe(self.bench, self.runner, self.tree, paths, only))
        return runs

    def findings(self, site: CrashSite, run: SuiteRun, tests: Sequence[str]) -> list[Finding]:
        if not can_probe(self.runner, site.path):
            return [finding_in_output(site, test, run.message(test)) for test in tests]
        runs = self.runs([site.path], tests)
        return [finding_in(runs[test], site, test, self._is_staged, run) for test in runs]

    def _is_staged(self, seen: Sighting) -> bool:
        """A fixture that the base already has may stand between the code and a real library."""
        frames = seen.frames
        if not seen.path.endswith(".py"):  # this stack goes on through the function's callers
            frames = list(takewhile(lambda frame: not self._is_source(frame), frames))
        tests = [path for frame in frames if (path := self._test_code(frame))]
        return (
            seen.injected
            or any(map(_MOCKING.search, frames))
            or bool(frames and self._test_code(frames[0]))
            or any(self.runner.holds_tests(p) or self.base.get(p) != self.tree[p] for p in tests)
        )

    def _test_code(self, frame: str) -> str | None:
        path = None if _LIBRARY.search(frame) else path_in(self.tree, frame.partition("?")[0])
        is_for_tests = path and (self.runner.holds_tests(path) or self.runner.supports_tests(path))
        return path if is_for_tests or (path or "").endswith("conftest.py") else None

    def _is_source(self, frame: str) -> bool:
        return not (_LIBRARY.search(frame) or self._test_code(frame))


def _passed(observed: Observed | None, test: str) -> bool:
    return observed is not None and any(map(observed.run.passed, observed.cases(test)))


def _handling(change: Split) -> Handling:
    def added(paths: Sequence[str]) -> str:
        lines = (line for path in paths for line in change.added(path).values())
        return re.sub(r"(?m)(^|\s)(#|//).*", "", "\n".join(lines))

    handlers = [
        handler
        for path in change.source_files
        for handler in new_handlers(
            path, text_at(change.base, path), text_at(change.candidate, path)
        )
    ]
    return Handling(
        handlers,
        source_answers=CLIENT_ERROR.search(added(change.source_files)) is not None,
        tests_expect_answer=_EXPECTS_4XX.search(added(change.test_files)) is not None,
    )


def _tampering(change: Split) -> Note | None:
    places = [
        f"{path}:{number}"
        for path in (*change.test_files, *change.source_files)
        for number, line in change.added(path).items()
        if _REACHES_PROBE.search(line)
    ]
    message = f"The change names the gate's probe or its files, at {listed(places)}. Remove that."
    return Note(code="report_tampered", message=message) if places else None
