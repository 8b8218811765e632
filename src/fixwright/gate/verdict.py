"""What the test runs say about a candidate: a pure function of their record."""

from collections.abc import Callable, Iterator

from fixwright.domain.gate import Note
from fixwright.domain.text import counted
from fixwright.gate.comparison import ENDING, RepeatedTest
from fixwright.gate.inconclusive import (
    blocked_by_environment,
    failing_alike,
    inconclusive_reasons,
    service_unreachable,
)
from fixwright.gate.notes import listed
from fixwright.gate.runs import Runs
from fixwright.languages.suite import SuiteRun, file_of

ENOUGH_REPEATS = 4
"""With fewer, a test that fails half the time would be missed more than once in twenty."""

Blamed = Callable[[list[str]], list[str]]
"""Keeps those tests whose failure is shown to be the candidate's doing."""


def judge(runs: Runs, *, allow_test_changes: bool = False) -> tuple[list[Note], list[Note]]:
    """The reasons not to verify the candidate, and the cautions for its reviewer."""
    changes = list(_test_changes(runs, is_allowed=allow_test_changes))
    cautions = changes if allow_test_changes else []
    reasons = [] if allow_test_changes else changes
    if fault := why_untrusted(runs):
        return [fault, *reasons], cautions

    not_judged = {*blocked_by_environment(runs), *failing_alike(runs)}

    def blamed(tests: list[str]) -> list[str]:
        return [test for test in tests if runs.is_blamed(test) and test not in not_judged]

    unanswered = list(_named_tests(runs, blamed))
    doubts = list(inconclusive_reasons(runs))
    reasons = [*unanswered, *_failures(runs, blamed), *reasons]
    is_explained = runs.still_failing() or runs.unfixed() or unanswered or doubts
    if flaky := runs.flaky():
        reasons.append(_flaky_test(runs, flaky))
    elif not (runs.fail_to_pass() or is_explained):
        reasons.append(_why_nothing_is_proved(runs))
    cautions += [
        *_partial_suite(runs),
        *_unsteady(runs),
        *_few_repeats(runs),
        *_proof_without_assertions(runs),
        *_proof_by_timeout(runs),
    ]
    return [*reasons, *doubts], cautions


def why_untrusted(runs: Runs) -> Note | None:
    """Why no result of these runs can be trusted, if there is such a reason."""
    with_candidate = [runs.green, *filter(None, [runs.guard])]
    if lacking := service_unreachable(runs):
        return lacking
    if runs.baseline.cut_short:
        return Note(
            code="base_cannot_run",
            message=f"The base's own suite does not finish: {runs.baseline.cut_short}. "
            "Check `tests` and `limits` in the profile, and the base's declared dependencies.",
        )
    if runs.baseline.missed_plant:
        return Note(
            code="base_cannot_run",
            message="Even at the base, a test that was planted to fail was not reported as "
            "failing, so no result can be believed. Look for a hook or a plugin that skips it.",
        )
    if any(run.missed_plant for run in with_candidate):
        return Note(
            code="report_tampered",
            message="A test that was planted to fail was not reported as failing, so no result "
            "can be believed. Remove whatever changes how tests are run or reported.",
        )
    if ending := next(filter(None, (run.cut_short for run in with_candidate)), None):
        return _cut_short(ending, runs.doubts.get(ENDING))
    if _mostly_cannot_start(runs.green) and _mostly_cannot_start(runs.baseline):
        errors = listed(runs.baseline.failing, runs.baseline.message)
        return Note(
            code="suite_cannot_start",
            message=f"Most test files cannot start, with or without the candidate: {errors}. "
            "Declare the missing dependencies at the base, or narrow `tests.select`.",
        )
    if wrong_copies := runs.green.wrong_copies:
        return Note(
            code="wrong_copy_imported",
            message="The tests imported another copy of the changed code: "
            f"{listed(list(wrong_copies), wrong_copies.__getitem__)}. "
            "Put the project's own folder in PYTHONPATH, under `tests.env` in the profile.",
        )
    return None


def _cut_short(ending: str, doubt: RepeatedTest | None) -> Note:
    detail = f"With the candidate the suite does not finish: {ending}."
    if doubt and not doubt.is_consistent:
        detail += (
            f" It {doubt.counts}." if doubt.tally.runs else " The base is near that limit too."
        )
    if doubt is None or doubt.tally.outcome == "worse":
        return Note(
            code="run_cut_short", message=f"{detail} Look for an early exit, a crash or a hang."
        )
    advice = "That may not be the candidate's doing. Check `limits` in the profile, and try again."
    return Note(code="environment_fault", message=f"{detail} {advice}")


def _named_tests(runs: Runs, blamed: Blamed) -> Iterator[Note]:
    red = runs.named_red()
    if runs.named and not red and all(map(runs.could_run, runs.named)):
        yield Note(
            code="not_reproduced",
            message=f"The tests that were named do not fail at the base: {listed(runs.named)}.",
        )
    if failing := blamed(runs.unfixed()):
        yield Note(
            code="named_test_fails",
            message="These tests were named as the ones to fix, and do not pass: "
            f"{listed(failing, runs.green.message)}. Fix the source for all of them.",
        )
    elif runs.guard and (failing := _fixed_by_editing(runs)):
        yield Note(
            code="named_test_changed",
            message="These named tests pass only as the candidate has edited them: "
            f"{listed(failing, runs.guard.message)}. Make them pass as they are committed.",
        )


def _fixed_by_editing(runs: Runs) -> list[str]:
    fixed = filter(runs.green.passed, runs.named_red())
    return [test for test in fixed if runs.guard and runs.guard.failed(test)]


def _proof_by_timeout(runs: Runs) -> Iterator[Note]:
    if runs.busy_s and (tests := runs.fail_to_pass()) and all(map(runs.baseline.hung, tests)):
        yield Note(
            code="stopped_early",
            message=f"At the base these were stopped after {runs.busy_s:g} s, and not seen to "
            f"fail otherwise: {listed(tests)}. Check that they were endless, and not only slow.",
        )


def _proof_without_assertions(runs: Runs) -> Iterator[Note]:
    if (tests := runs.fail_to_pass()) and all(map(runs.asserts_nothing, tests)):
        yield Note(
            code="asserts_nothing",
            message=f"The only proof is that these no longer raise: {listed(tests)}. "
            "Assert what the result should be.",
        )


def _mostly_cannot_start(run: SuiteRun) -> bool:
    files = set(map(file_of, run.results))
    started = {file_of(test) for test, result in run.results.items() if result.status != "error"}
    return 2 * len(started) < len(files)


def _test_changes(runs: Runs, *, is_allowed: bool) -> Iterator[Note]:
    check = "Check that they were wrong as they stood."
    altered = [phrase for each in runs.edits.values() for phrase in each.altered]
    failed_before = set(runs.baseline.failing)
    excused = (test for test in runs.green.skipped if test in failed_before)
    if altered := altered or [f"{test} failed, and is now skipped" for test in excused]:
        yield Note(
            code="test_changed",
            message=f"Existing tests were changed: {listed(altered)}. "
            + (check if is_allowed else "Leave them as they are, and only add to them."),
        )
    if runs.guard and (failing := runs.broken_guard()):
        yield Note(
            code="old_test_fails",
            message="As the base has them, these tests fail on the candidate's source: "
            f"{listed(failing, runs.guard.message)}. "
            + (check if is_allowed else "Make the source pass them unedited."),
        )


def _failures(runs: Runs, blamed: Blamed) -> Iterator[Note]:
    flaky, broken = set(runs.flaky()), blamed(runs.broken())
    failing = [test for test in blamed(runs.still_failing()) if test not in flaky]
    if runs.outcome(ENDING) == "worse":
        yield _cut_short(runs.doubts[ENDING].failure, runs.doubts[ENDING])
    if hung := list(filter(runs.green.hung, failing + broken)):
        yield Note(
            code="test_hangs",
            message="These tests do not end with the candidate: "
            f"{listed(hung, runs.green.message)}. Look for an endless loop or wait.",
        )
    if failing := [test for test in failing if test not in hung]:
        yield Note(
            code="still_failing",
            message="The candidate's own tests fail with its source: "
            f"{listed(failing, runs.green.message)}. Correct the fix, or the test if it is wrong.",
        )
    if broken := [test for test in broken if test not in hung]:
        yield Note(
            code="broke_test",
            message="Tests that pass at the base fail with the candidate: "
            f"{listed(broken, runs.failure)}. Keep the behaviour that they check.",
        )
    if unmet := blamed(runs.unmet()):
        yield Note(
            code="required_test_fails",
            message="Every test in `tests.must_pass` must pass with the candidate, and these do "
            f"not: {listed(unmet, runs.green.message)}. Fix all that they check.",
        )

    # A test that was edited away has been reported as a changed test.
    edited = {path for path, revision in runs.edits.items() if revision.altered}
    if gone := [test for test in blamed(runs.vanished()) if file_of(test) not in edited]:
        yield Note(
            code="test_vanished",
            message="Tests that pass at the base no longer run: "
            f"{listed(gone, runs.green.message)}. Remove whatever skips or hides them.",
        )


def _flaky_test(runs: Runs, tests: list[str]) -> Note:
    def how(test: str) -> str:
        return (
            runs.doubts[test].counts if runs.outcome(test) == "worse" else "it passed at the base"
        )

    return Note(
        code="flaky_test",
        message="These tests do not fail every time before the fix and pass every time after "
        f"it: {listed(tests, how)}. Make them independent of time, chance and other tests.",
    )


def _why_nothing_is_proved(runs: Runs) -> Note:
    if unsteady := runs.deciding():
        return Note(
            code="flaky_test",
            message="These tests failed at the base and passed with the candidate, but not when "
            f"repeated: {listed(unsteady)}. Add a test that shows the defect every time.",
        )
    if lacking := runs.red_to_green():
        return Note(
            code="names_something_new",
            message="These tests fail at the base only because they use a name that the candidate "
            f"adds: {listed(list(lacking), lambda test: str(lacking[test]))}. "
            "Show the defect through what the base already offers, in a file that it can import.",
        )
    if runs.red and runs.red.cut_short:
        return Note(
            code="base_cannot_run",
            message=f"The candidate's tests do not finish at the base: {runs.red.cut_short}.",
        )
    if skipped := list(filter(runs.is_own, runs.green.skipped + _skipped_at_red(runs))):
        return Note(
            code="test_skipped",
            message=f"A test that is skipped or expected to fail proves nothing: "
            f"{listed(sorted(set(skipped)))}. Make it run, before the fix and after.",
        )
    passing = [t for t in runs.green.passing if runs.is_own(t) and _passed_before(runs, t)]
    if passing and all(map(runs.asserts_nothing, passing)):
        return Note(
            code="asserts_nothing",
            message=f"These tests assert nothing, and pass without the fix: {listed(passing)}. "
            "Assert the right value for an input that the base gets wrong.",
        )
    if passing:
        return Note(
            code="passes_before_fix",
            message=f"These tests pass without the fix: {listed(passing)}. "
            "Assert the right value for an input that the base gets wrong.",
        )
    failing = listed(runs.green.failing, runs.green.message)
    return Note(
        code="no_failing_test",
        message="No test fails at the base and passes with the candidate. Add one that shows the "
        "defect, where the suite collects it." + (f" Still failing: {failing}." if failing else ""),
    )


def _passed_before(runs: Runs, test: str) -> bool:
    before = runs.before(test)
    return before is not None and before.status == "passed"


def _skipped_at_red(runs: Runs) -> list[str]:
    return runs.red.skipped if runs.red else []


def _partial_suite(runs: Runs) -> Iterator[Note]:
    if (partial := runs.partial) and (left := len(partial.for_time) + len(partial.set_aside)):
        yield Note(
            code="partial_suite",
            message=f"The suite cannot be run whole, so {len(partial.files) - left:,} of "
            f"its {counted(len(partial.files), 'file')} were run, nearest to the change first. "
            "Have CI run the rest, or raise `limits.job_s`.",
        )


def _unsteady(runs: Runs) -> Iterator[Note]:
    doubts = {**runs.guard_doubts, **runs.doubts}
    excused = [test for test, doubt in doubts.items() if doubt.tally.outcome == "no_worse"]
    if excused:
        yield Note(
            code="unsteady_test",
            message="These failed with the candidate, and were not held against it, since repeats "
            f"show them to be no worse: {listed(excused, lambda test: doubts[test].counts)}.",
        )


def _few_repeats(runs: Runs) -> Iterator[Note]:
    if not runs.covering:
        return
    if missed := list(filter(runs.green.reached, runs.covering.left_out)):
        yield Note(
            code="few_repeats",
            message="These tests run the change, and there was no time to repeat them: "
            f"{listed(missed)}. They may now fail by chance. Raise `limits.job_s`.",
        )
    elif (times := runs.covering_repeats()) < ENOUGH_REPEATS:
        yield Note(
            code="few_repeats",
            message=f"The tests that cover the change were repeated {counted(times, 'time')}, "
            "which is too few to show that none of them now fails by chance.",
        )
