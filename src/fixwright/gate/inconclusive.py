"""The reasons for an inconclusive verdict: what the runs could not show, either way."""

from collections.abc import Iterator, Mapping

from fixwright.domain.gate import Note
from fixwright.domain.text import counted
from fixwright.gate.comparison import RepeatedTest
from fixwright.gate.environment_errors import (
    UnreachableService,
    is_denied_by_sandbox,
    is_exhaustion,
    is_same_failure,
    is_skipped_for_dependency,
    is_unmet_assertion,
    lacks_a_module,
    unreachable_service,
)
from fixwright.gate.notes import listed
from fixwright.gate.runs import Runs
from fixwright.languages.suite import SuiteRun, file_of

TOO_MANY = 0.1
"""A smaller share of the tests is only named among what was left out."""


def inconclusive_reasons(runs: Runs) -> Iterator[Note]:
    if runs.partial and (files := runs.partial.needed):
        causes = {**dict.fromkeys(files, "there was no time"), **runs.partial.set_aside}
        yield Note(
            code="covering_test_not_run",
            message="These test files cover the change, and could not be run: "
            f"{listed(files, causes.__getitem__)}. Raise `limits.job_s`, or make them run.",
        )
    if tests := blocked_by_environment(runs):
        yield Note(
            code="environment_fault",
            message="These tests bear on the change, and the environment kept them from judging "
            f"it: {listed(tests, runs.green.message)}. Give them what they lack, under `tests` or "
            "`limits` in the profile, and try again.",
        )
    if tests := failing_alike(runs):
        yield Note(
            code="fails_on_both_sides",
            message="The candidate's own tests fail in the same way with and without its source, "
            f"so they say nothing of it: {listed(tests, runs.green.message)}. Either the fix does "
            "not reach the defect, or the tests lack something here.",
        )
    if detail := _unsettled(runs):
        yield Note(
            code="unsettled_test",
            message="Repeats could not tell whether the candidate makes these fail: "
            f"{listed(list(detail), detail.__getitem__)}. Make them steady, or leave them out with "
            "`tests.select`.",
        )


def blocked_by_environment(runs: Runs) -> list[str]:
    """Tests that a fault of the environment would otherwise have blamed, or excused."""
    green = runs.green
    unserved = without_service(green)

    def is_blocked(test: str) -> bool:
        message = green.message(test)
        if runs.must_pass(test) and not runs.baseline.passed(test):
            return is_exhaustion(message) or is_denied_by_sandbox(message)
        if not runs.baseline.failed(test) and runs.outcome(test) != "fails_at_base":
            return False
        is_reached = green.reached(test)
        could_not_start = green.results[test].status == "error"
        if is_exhaustion(message):
            return is_reached is not False or could_not_start
        if is_reached and (is_denied_by_sandbox(message) or lacks_a_module(message)):
            return True
        if is_reached or runs.is_named_after_the_change(test):
            is_unloaded = "::" not in test and lacks_a_module(message)
            return green.hung(test) or test in unserved or is_unloaded
        return False

    skipped = [t for t in green.skipped if is_skipped_for_dependency(green.results[t])]
    is_unproved = runs.red is not None and not runs.deciding()
    needed = [t for t in skipped if is_unproved and runs.is_own(t) and not runs.baseline.passed(t)]
    ran = set(map(file_of, [*green.passing, *green.failing]))
    unrun = [t for t in skipped if file_of(t) not in ran and not runs.baseline.passed(t)]
    needed += filter(runs.is_named_after_the_change, unrun)
    return [*filter(is_blocked, green.failing), *dict.fromkeys(needed)]


def failing_alike(runs: Runs) -> list[str]:
    """The candidate's tests that fail in the same way with and without its source.

    One that ran the change and found a wrong value is left out: it shows that the fix is wrong.
    """
    usual = {runs.baseline.message(test) for test in runs.baseline.failing}

    def is_alike(test: str) -> bool:
        before, after = runs.before(test), runs.green.results[test]
        if runs.is_named(test) or not (before and is_same_failure(before, after)):
            return False
        has_checked = is_unmet_assertion(after) and not runs.green.hung(test)
        return not has_checked or after.message in usual or runs.green.reached(test) is False

    known = set(blocked_by_environment(runs))
    return [t for t in runs.still_failing() if t not in known and runs.is_blamed(t) and is_alike(t)]


def _unsettled(runs: Runs) -> dict[str, str]:
    detail = _without_outcome(runs.guard_doubts) | _without_outcome(runs.doubts)
    for test, doubt in runs.doubts.items():
        has_turned = runs.baseline.passed(test) and not runs.green.passed(test)
        if has_turned and doubt.tally.outcome == "fails_at_base":
            detail[test] = f"{doubt.counts}, where it had passed"
    if runs.red_repeats:
        unseen = (t for t in runs.deciding() if not any(r.result(t) for r in runs.red_repeats))
        ending = next(filter(None, (run.cut_short for run in runs.red_repeats)), None)
        detail |= dict.fromkeys(unseen if ending else (), f"repeated at the base, {ending}")
    return detail


def _without_outcome(doubts: Mapping[str, RepeatedTest]) -> dict[str, str]:
    """Comparing stops once any test is blamed, and the others then need no mention."""
    outcomes = {test: doubt.tally.outcome for test, doubt in doubts.items()}
    if "worse" in outcomes.values():
        return {}
    return {test: doubts[test].counts for test, outcome in outcomes.items() if not outcome}


def without_service(run: SuiteRun) -> dict[str, UnreachableService]:
    """The tests that failed for want of a service."""
    found = ((test, unreachable_service(run.message(test))) for test in run.failing)
    return {test: service for test, service in found if service}


def lack_in(run: SuiteRun) -> str | None:
    """What kept the run from starting, or failed too many of its tests."""
    if detail := _unreachable_at_start(run):
        return detail
    tests = without_service(run)
    return _describe(tests) if tests and len(tests) >= TOO_MANY * len(run.results) else None


def service_unreachable(runs: Runs) -> Note | None:
    """A test that the candidate fixes is not counted: its subject may be just such an outage."""
    green, before = without_service(runs.green), without_service(runs.baseline)
    always = {test: green[test] for test in green if test in before}
    own = {test: green[test] for test in green if runs.is_own(test) or runs.is_named(test)}
    if runs.baseline.cut_short:
        message = lack_in(runs.baseline)
    elif own or (always and len(always) >= TOO_MANY * len(runs.baseline.results)):
        message = _describe(own | always)
    elif runs.red and _unreachable_at_start(
        runs.red
    ):  # the candidate's test is the first to need it
        message = _unreachable_at_start(runs.green)
    else:
        return None
    return Note(code="service_unreachable", message=message) if message else None


def _unreachable_at_start(run: SuiteRun) -> str | None:
    """Once tests have run, an error in the log may be one that they expected."""
    if run.cut_short and not run.passing and (service := unreachable_service(run.log)):
        return f"The suite could not reach {service}, and did not run. {service.advice}"
    return None


def _describe(tests: dict[str, UnreachableService]) -> str:
    service = next(iter(tests.values()))
    failed = f"{counted(len(tests), 'test')} failed: {listed(list(tests))}"
    return f"The suite could not reach {service}, so {failed}. {service.advice}"
