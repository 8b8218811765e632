"""A failed run on the base branch: whether it still stands, and what running its tests showed."""

import re
from collections.abc import Sequence

from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Ending
from fixwright.domain.forge import CiRun
from fixwright.domain.record import Record
from fixwright.domain.text import counted, one_line

TESTS_NAMED = 5

_NOT_THE_CODE = re.compile(
    r"""(?ix)
      could\ ?n[o']t\ (?:resolve\ (?:host|proxy)|fetch|download|connect\ to)
    | (?:failed|unable)\ to\ (?:download|fetch|pull|connect\ to|access|establish\ a\ new)
    | temporary\ failure\ (?:in\ name\ resolution|resolving) | name\ or\ service\ not\ known
    | connection\ (?:reset|timed\ out) | network\ is\ unreachable | tls\ handshake\ timeout
    | read\ timed\ out | i/o\ timeout | \bE(?:CONNRESET|TIMEDOUT|NOTFOUND|AI_AGAIN)\b
    | \b50[234]\b.{0,20}(?:bad\ gateway|service\ unavailable|gateway\ time) | toomanyrequests
    | no\ space\ left | runner\ has\ received\ a\ shutdown | runner_system_failure
    | lost\ communication\ with\ the\ server | job\ failed\ \(system\ failure\)
    """
)


def still_failing(runs: Sequence[CiRun]) -> list[tuple[CiRun, str | None]]:
    """Of each name whose latest run failed: that run, and the commit at which it last passed."""
    latest = {run.name: run for run in reversed(runs)}
    green = {run.name: run.commit for run in reversed(runs) if run.passed}
    return [(run, green.get(name)) for name, run in latest.items() if not run.passed]


def green_since(runs: Sequence[CiRun], failed: CiRun) -> CiRun | None:
    """The latest of that name, if it passed. It may be the same run, started again."""
    latest = next((run for run in runs if run.name == failed.name), None)
    return latest if latest and latest.passed and latest.id >= failed.id else None


def outside_cause(text: str) -> str | None:
    """The last line that blames the network, a registry or the runner."""
    lines = reversed(text.splitlines())
    return next((one_line(line) for line in lines if _NOT_THE_CODE.search(line)), None)


class Commit(Record):
    id: str
    subject: str

    def __str__(self) -> str:
        return f"{self.id[:12]} ({one_line(self.subject, 100)})"


class Bisection(Record):
    first_bad: Commit | None = None
    untold: list[Commit] = []
    """Those just before it at which the tests could not be run. Any may be the first instead."""
    fails_since: Commit | None = None
    """The earliest that was tried, if the tests fail even there."""
    commits: int = 0
    runs: int = 0


class Diagnosis(Record):
    """What the sandbox showed at the run's commit."""

    broken: list[str] = []
    """The tests that fail every time."""
    bisection: Bisection = Bisection()
    flaky: dict[str, int] = {}
    """How often each failed, of `repeats`."""
    repeats: int = 0
    only_in_suite: list[str] = []
    """They fail with the whole suite, and pass alone."""
    passing: list[str] = []
    """CI says that they failed, and here they never did."""
    only_here: list[str] = []
    """They fail here even where CI passed, and CI does not name them, so they say nothing."""
    is_elsewhere: bool = False
    """CI names failing tests, and none of them is this service's."""
    outside_cause: str | None = None
    log_end: str = ""

    def is_same_breakage(self, other: "Diagnosis") -> bool:
        is_same_commit = self.bisection.first_bad == other.bisection.first_bad
        return is_same_commit and set(self.broken) == set(other.broken)


def report_of(diagnosis: Diagnosis, run: CiRun) -> BugReport:
    """It holds nothing of CI's log."""
    found = diagnosis.bisection
    said = f"CI's `{run.name}` fails on the base branch."
    if found.first_bad:
        said += f" Bisecting shows that these tests first fail at commit {found.first_bad}."
    if found.untold:
        others = ", ".join(each.id[:12] for each in found.untold[-TESTS_NAMED:])
        said += f" They could not be run at {others}, which may have broken them instead."
    if found.fails_since:
        said += (
            f" No commit can be named: these tests fail even at {found.fails_since}, the earliest "
            "that was run. The cause is no later than that, or is the date or a dependency."
        )
    return BugReport(report=said, tests=diagnosis.broken)


def ending_without_repair(diagnosis: Diagnosis, run: CiRun) -> Ending:
    """For a diagnosis in which no test is broken."""
    at = f"at {run.commit[:12]}"
    if diagnosis.flaky:
        times = f"of {diagnosis.repeats} times"
        rates = [f"`{test}` failed {n} {times}" for test, n in diagnosis.flaky.items()]
        reason = f"This is flaky. Run again and again {at}, {_some(rates)}."
        return Ending(outcome="needs_human", reason=reason)
    if diagnosis.only_in_suite:
        reason = f"Test order matters: {_tests(diagnosis.only_in_suite)} can only fail {at} after "
        return Ending(outcome="needs_human", reason=f"{reason}other tests, and not alone.")
    if diagnosis.outside_cause:
        reason = f"The failure is not the code's. CI's log says: {diagnosis.outside_cause}"
        return Ending(outcome="no_defect", reason=reason)
    if diagnosis.is_elsewhere:
        return Ending(outcome="no_defect", reason="The tests that failed are not this service's.")
    if diagnosis.passing:
        reason = (
            f"CI reports {_tests(diagnosis.passing)} as failing {at}. Nothing of that failed here, "
            f"in {counted(diagnosis.repeats, 'run')}."
        )
        return Ending(outcome="not_reproduced", reason=reason)
    reason = f"No test is newly failing {at}, so something else failed, such as a linter."
    if diagnosis.only_here:
        reason += f" The sandbox cannot judge {_tests(diagnosis.only_here)}."
    return Ending(outcome="not_reproduced", reason=f"{reason} {diagnosis.log_end}".strip())


def ending_after(green: CiRun, earlier: Ending | None = None) -> Ending:
    reason = f"CI's `{green.name}` has passed since, at {green.commit[:12]}."
    request = earlier.pull_request if earlier else None
    return Ending(outcome="already_fixed", reason=reason, pull_request=request)


def _tests(tests: Sequence[str]) -> str:
    return _some([f"`{test}`" for test in tests])


def _some(parts: Sequence[str]) -> str:
    more = f" and {len(parts) - TESTS_NAMED} more" if parts[TESTS_NAMED:] else ""
    return ", ".join(parts[:TESTS_NAMED]) + more
