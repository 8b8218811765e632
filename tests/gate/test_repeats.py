"""No verdict rests on a result that was seen once. The runs here follow a script."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from fixwright.domain.gate import CheckResult
from fixwright.gate.launcher import Launcher
from fixwright.gate.notes import verdict_of
from fixwright.gate.scheduler import RunScheduler
from fixwright.gate.split import split
from fixwright.gate.verdict import judge
from fixwright.languages.python.pytest_runner import Pytest
from fixwright.languages.suite import SuiteRun, is_under
from tests.support.projects import changed, profile_of, tree_of

OLD, NEW = "test_old.py::test_old", "test_new.py::test_new"
BASE = tree_of({"shop.py": "RATE = 1\n", "test_old.py": "def test_old(): assert 1 == 1\n"})
FIX = {"shop.py": "RATE = 2\n", "test_new.py": "def test_new(): assert 2 == 2\n"}
RESULTS = {
    ".": ("passed", ""),
    "F": ("failed", "assert 1 == 2"),
    "G": ("failed", "assert 3 == 2"),
    "K": ("failed", "KeyError: 'HOME'"),
    "D": ("failed", "OSError: [Errno 28] No space left on device"),
    "N": ("failed", "OSError: [Errno 101] Network is unreachable"),
    "T": ("failed", "Failed: timed out: still running after limits.test_s (60 s)"),
    "s": ("skipped", "Skipped: unconditional skip"),
    "i": ("skipped", "Skipped: could not import 'lxml': No module named 'lxml'"),
}


class Scripted(Pytest):
    """A script has a letter for each run of a test: those before `|` once, and the rest for ever.

    `X` ends the run. A pair is the script in the whole suite, and the script otherwise.
    """

    def __init__(self, scripts, seconds, reaching):
        super().__init__(BASE, profile_of())
        self._scripts, self._seconds, self._reaching = scripts, seconds, reaching
        self._turns = Counter()

    def run(self, environment, tree, *, only=None, **_):
        side = "base" if tree["shop.py"] == BASE["shop.py"] else "fixed"
        results = {}
        for test in (OLD, NEW):
            if test.partition("::")[0] in tree and any(is_under(test, p) for p in only or ["."]):
                letter = self._next(test, side, only is None)
                if letter == "X":
                    return SuiteRun({}, cut_short="pytest was stopped by the limit memory_mib")
                status, message = RESULTS[letter]
                results[test] = CheckResult(id=test, status=status, message=message)
        return SuiteRun(results, seconds=self._seconds, reaching=self._reaching)

    def _next(self, test, side, is_whole):
        script = self._scripts[test][side == "fixed"]
        script = script if isinstance(script, str) else script[not is_whole]
        once, _, again = script.rpartition("|")
        turn = self._turns[test, side, script]
        self._turns[test, side, script] += 1
        return once[turn] if turn < len(once) else again[(turn - len(once)) % len(again)]


def judged(old=(".", "."), new=("F", "."), seconds=0.1, reaching=None, **settings):
    runner = Scripted({OLD: old, NEW: new}, seconds, reaching)
    change = split(BASE, changed(BASE, FIX), runner)
    with ThreadPoolExecutor(1) as pool:
        launcher = Launcher(object(), runner, change, pool)
        return judge(RunScheduler(launcher, profile_of(**settings)).runs())


def told(notes):
    reasons, cautions = notes
    codes = (note.code for note in (*reasons, *cautions) if note.code != "few_repeats")
    return " ".join([verdict_of(reasons), *codes])


EXCUSED, TENTH = "verified unsteady_test", "....F....."


@pytest.mark.parametrize("seconds", [0.1, 9], ids=["small suite", "large suite"])
@pytest.mark.parametrize(
    ("base", "fixed", "expected"),
    [
        (".", ".", "verified"),
        (".", "F", "rejected broke_test"),
        (".", "F.", "rejected broke_test"),
        (".", ".F", "rejected broke_test"),
        (".", "F|.", EXCUSED),
        (".", "FF|.", EXCUSED),
        (".", "T|.", EXCUSED),
        (".", "D|.", EXCUSED),
        (".", "s|.", EXCUSED),
        (".", "X|.", EXCUSED),
        (".", "s", "rejected test_vanished"),
        (".", "X", "rejected run_cut_short"),
        (".", ".X", "rejected run_cut_short"),
        (".|X", "X", "inconclusive environment_fault"),
        (TENTH, f"F|{TENTH}", EXCUSED),
        (".", f"F|{TENTH}", "inconclusive unsettled_test"),
        ("F", "F", "verified"),
        (".|F", "F", "inconclusive unsettled_test"),
        (".|T", "T", "inconclusive unsettled_test"),
        ("s", "F", "rejected broke_test"),
        ("s", "N", "inconclusive environment_fault"),
        ("s", "s", "verified"),
        ("F|.", "F", "rejected broke_test"),
        ("D|.", "F", "rejected broke_test"),
        ("D", "D", "inconclusive environment_fault"),
        (".", ("F", "."), "rejected broke_test"),
        (".", ("F.", "."), "rejected broke_test"),
        (TENTH, ("F", TENTH), "rejected broke_test"),
        ((".", "F"), "F", "rejected broke_test"),
    ],
)
def test_an_old_test_is_blamed_or_excused_only_after_repeats(base, fixed, expected, seconds):
    assert told(judged(old=(base, fixed), seconds=seconds)) == expected


@pytest.mark.parametrize("seconds", [0.1, 9], ids=["small suite", "large suite"])
@pytest.mark.parametrize(
    ("base", "fixed", "expected"),
    [
        ("F", "G", "rejected still_failing"),
        ("F", "F", "rejected still_failing"),
        ("F", "T", "rejected test_hangs"),
        ("F", "G|.", EXCUSED),
        ("F", ".G|.", EXCUSED),
        ("F", "G.", "rejected flaky_test"),
        ("F", ".G", "rejected flaky_test"),
        ("F.", ".", "rejected flaky_test"),
        ("FX|F", ".", "verified"),
        ("F|X", ".", "inconclusive unsettled_test"),
        ("K", "K", "inconclusive fails_on_both_sides"),
        ("T", "T", "inconclusive fails_on_both_sides"),
        ("F", "N", "inconclusive environment_fault"),
        ("F", "D", "inconclusive environment_fault"),
        ("i", "i", "inconclusive environment_fault"),
        ("s", "s", "rejected test_skipped"),
    ],
)
def test_the_candidates_own_test_is_repeated_too(base, fixed, expected, seconds):
    assert told(judged(new=(base, fixed), seconds=seconds)) == expected


@pytest.mark.parametrize(
    ("fixed", "expected"),
    [(".", "verified"), (".F|.", EXCUSED), (".F", "rejected flaky_test")],
)
def test_so_is_an_old_test_that_is_the_only_proof(fixed, expected):
    assert told(judged(old=("F", fixed), new=(".", "."))) == expected


def test_what_could_not_be_told_is_named_with_its_counts():
    (reason,), _ = judged(old=(".", f"F|{TENTH}"))

    assert (
        f"{OLD} (failed 6 of 60 more runs with the candidate and 0 at the base)" in reason.message
    )


def test_with_no_time_left_there_are_still_four_runs_on_each_side():
    hurried = {"limits": {"job_s": 1e-6}}

    assert told(judged(old=(".", "F"), **hurried)) == "rejected broke_test"
    assert told(judged(old=(".", "FF|."), **hurried)) == "inconclusive unsettled_test"


@pytest.mark.parametrize("seconds", [0.1, 100])
def test_while_neither_side_fails_the_runs_go_on_to_an_answer(seconds):
    assert told(judged(old=(".", "F|."), seconds=seconds, limits={"job_s": 1e-6})) == EXCUSED


def test_a_slow_test_that_is_seen_to_run_the_change_is_repeated():
    notes = judged(old=(".", ".F"), seconds=24, reaching=frozenset({OLD, NEW}))

    assert told(notes) == "rejected broke_test"


def test_one_that_there_is_no_time_for_is_named_in_a_caution():
    _, (caution,) = judged(seconds=50, reaching=frozenset({OLD, NEW}), limits={"job_s": 60})

    assert (caution.code, OLD in caution.message) == ("few_repeats", True)


@pytest.mark.parametrize(
    ("scripts", "reaching", "expected"),
    [
        ({"old": ("T", "T")}, {OLD, NEW}, "inconclusive environment_fault"),
        ({"old": ("T", "T")}, {NEW}, "verified"),
        ({"old": ("D", "D")}, {NEW}, "verified"),
        ({"new": ("F", "F")}, {OLD}, "inconclusive fails_on_both_sides"),
        ({"new": ("F", "F")}, {NEW}, "rejected still_failing"),
    ],
)
def test_a_failure_on_both_sides_matters_if_the_test_runs_the_change(scripts, reaching, expected):
    assert told(judged(**scripts, reaching=frozenset(reaching))) == expected


def test_too_few_repeats_of_the_covering_tests_are_a_caution():
    _, (caution,) = judged()  # a scripted runner uses no sandbox, so each batch is one run

    assert (caution.code, "repeated 2 times" in caution.message) == ("few_repeats", True)
