"""Suites that do not fit the time limit, and baselines that outlive the process."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from fixwright.domain.gate import CheckResult
from fixwright.domain.markup import prose
from fixwright.gate import scheduler, verify
from fixwright.gate.baselines import Baseline, Baselines
from fixwright.gate.batches import Partial
from fixwright.gate.launcher import Launcher
from fixwright.gate.scheduler import RunScheduler
from fixwright.gate.selection import select
from fixwright.gate.split import split
from fixwright.gate.verdict import judge
from fixwright.gate.verification import _not_run
from fixwright.languages.python.pytest_runner import Pytest
from fixwright.languages.suite import SuiteRun, files_within
from tests.support.languages import codes
from tests.support.projects import changed, environment_for, profile_of, tree_of

PADDING = "#" * 100_000
TAX = "def rate():\n    return 1\n\n\ndef other():\n    return 0\n"
FAR = [f"tests/far/test_{number:02}.py" for number in range(40)]
BASE = tree_of(
    {
        "shop/__init__.py": "",
        "shop/tax.py": TAX,
        "shop/cart.py": "from . import tax",
        "tests/test_tax.py": "from shop import tax\ndef test_old(): assert tax.other() == 0\n",
        "tests/calls/test_invoice.py": "from shop.tax import rate\ndef test_it(): assert rate()\n",
        "tests/imports/test_other.py": "import shop.tax\ndef test_it(): assert shop.tax\n",
        "tests/through/test_cart.py": "from shop import cart\ndef test_it(): assert cart\n",
        **dict.fromkeys(FAR, f"def test_it(): assert __name__\n{PADDING}"),
    }
)
FIX = {
    "shop/tax.py": TAX.replace("1", "2"),
    "tests/test_new.py": "from shop import tax\ndef test_new(): assert tax.rate() == 2\n",
}


class Timed(Pytest):
    """Each file has one test, and takes 10 s unless `seconds` says otherwise. Nothing is run."""

    def __init__(self, seconds=(), ends_the_run=(), breaks=(), fails=()):
        super().__init__(BASE, profile_of())
        self._seconds, self._ends, self._breaks = dict(seconds), set(ends_the_run), breaks
        self._fails, self.at_base = fails, []

    def _seconds_of(self, file):
        return self._seconds.get(file, 10)

    def run(self, environment, tree, *, only=None, **_):
        files = files_within(filter(self.holds_tests, tree), only or ["."])
        seconds = sum(map(self._seconds_of, files))
        self.at_base += files if tree is BASE else []
        if seconds > getattr(environment, "timeout_s", 600):
            ending, slowest = "stopped by the limit job_s", max(files, key=self._seconds_of)
            result = CheckResult(id=f"{slowest}::test", status="failed", message=ending)
            return SuiteRun({result.id: result}, cut_short=ending, seconds=60)
        if self._ends & set(files):
            return SuiteRun({}, cut_short="pytest ended with status 1", seconds=1)
        failing = ["tests/test_new.py"] if tree["shop/tax.py"].text == TAX else self._breaks
        failing = {*failing, *self._fails}
        results = (
            CheckResult(id=f"{file}::test", status="failed" if file in failing else "passed")
            for file in files
        )
        return SuiteRun({each.id: each for each in results}, seconds=seconds)


class Anywhere:
    identity = "anywhere"


def scheduled(runner, baselines=None, **profile):
    change = split(BASE, changed(BASE, FIX), runner)
    with ThreadPoolExecutor(1) as pool:
        launcher = Launcher(Anywhere(), runner, change, pool)
        return RunScheduler(launcher, profile_of(**profile), baselines=baselines).runs()


def test_files_are_ranked_by_what_they_import_and_mention():
    runner = Pytest(BASE, profile_of())
    change = split(BASE, changed(BASE, FIX), runner)

    selection = select(change, runner, list(filter(runner.holds_tests, change.candidate)), [])

    assert selection.needed == {
        "tests/test_new.py",
        "tests/test_tax.py",
        "tests/calls/test_invoice.py",
    }
    ranks = [
        selection.ranks[path]
        for path in ("tests/imports/test_other.py", "tests/through/test_cart.py", FAR[0])
    ]
    assert ranks == sorted(set(ranks))


@pytest.mark.parametrize(
    "files",
    [
        {"shop/test_beside.py": "def test_it(): assert rate()"},
        {"shop/api.py": "from .tax import rate", "test_api.py": "from shop.api import rate"},
    ],
    ids=["in its package", "exported again"],
)
def test_a_file_that_calls_the_change_without_importing_its_module_is_needed(files):
    base, test = changed(BASE, files), list(files)[-1]
    runner = Pytest(base, profile_of())

    assert test in select(split(base, changed(base, FIX), runner), runner, [test], []).needed


def test_a_large_suite_runs_its_nearest_files_and_as_many_more_as_fit():
    runs = scheduled(Timed())

    reasons, cautions = judge(runs)
    ran = {test.partition("::")[0] for test in runs.green.results}
    assert (reasons, codes(cautions)[0]) == ([], "partial_suite")
    assert {"tests/calls/test_invoice.py", "tests/through/test_cart.py", FAR[0]} <= ran
    assert set(runs.partial.for_time) == set(FAR) - ran != set()


def test_a_test_that_the_change_breaks_in_a_later_batch_rejects_it():
    assert codes(judge(scheduled(Timed(breaks=[FAR[1]])))[0]) == ["broke_test"]


@pytest.mark.parametrize(
    "runner",
    [Timed({"tests/calls/test_invoice.py": 700}), Timed(ends_the_run=["tests/test_tax.py"])],
    ids=["too slow", "cannot start"],
)
def test_a_file_that_covers_the_change_and_cannot_be_run_leaves_no_verdict(runner):
    assert "covering_test_not_run" in codes(judge(scheduled(runner))[0])


def test_a_far_file_that_ends_the_run_costs_only_itself():
    runs = scheduled(Timed(ends_the_run=["tests/through/test_cart.py"]))

    assert judge(runs)[0] == []
    assert list(runs.partial.set_aside) == ["tests/through/test_cart.py"]
    assert runs.green.passed("tests/imports/test_other.py::test")


def test_a_far_file_that_is_too_slow_costs_only_itself():
    runs = scheduled(Timed({"tests/through/test_cart.py": 500}))

    assert list(runs.partial.set_aside) == ["tests/through/test_cart.py"]
    assert runs.green.passed("tests/imports/test_other.py::test")


def test_a_required_test_that_could_not_be_run_rejects_nothing():
    runs = scheduled(Timed({FAR[5]: 700}), tests={"must_pass": [FAR[5]]})

    assert codes(judge(runs)[0]) == ["covering_test_not_run"]


def test_a_test_that_fails_beside_other_files_on_both_sides_is_not_blamed(tmp_path):
    class Stale(Baselines):
        def get(self, key):
            result = CheckResult(id=f"{FAR[0]}::test", status="passed")
            return Baseline(SuiteRun({result.id: result}), [FAR[0]])

    assert judge(scheduled(Timed(fails=[FAR[0]]), Stale(tmp_path, b"secret")))[0] == []


def test_a_suite_that_looks_small_and_times_out_is_run_in_batches(monkeypatch):
    monkeypatch.setattr(scheduler, "LARGE_BYTES", 10**9)

    reasons, cautions = judge(scheduled(Timed(dict.fromkeys(FAR, 15))))

    assert (reasons, codes(cautions)[0]) == ([], "partial_suite")


def test_what_is_known_of_the_base_is_not_run_again(tmp_path):
    first, second = Timed(), Timed()

    scheduled(first, Baselines(tmp_path, b"secret"))
    runs = scheduled(second, Baselines(tmp_path, b"secret"))

    assert judge(runs)[0] == []
    assert first.at_base
    assert not set(first.at_base) & set(second.at_base)


@pytest.mark.guarantee
def test_a_baseline_counts_only_as_it_was_signed_and_for_its_own_key(tmp_path):
    result = CheckResult(id="test_a.py::test_a", status="passed")
    baseline, key, other = Baseline(SuiteRun({result.id: result})), "a" * 64, "b" * 64
    ours, file = Baselines(tmp_path, b"secret"), tmp_path / key[:32]
    ours.keep(key, baseline)
    (tmp_path / other[:32]).write_bytes(file.read_bytes())

    assert ours.get(key) == baseline
    assert ours.get(other) is None
    assert Baselines(tmp_path, b"another").get(key) is None
    file.write_text(file.read_text().replace("passed", "failed"))
    assert ours.get(key) is None


def test_a_failure_in_an_old_baseline_excuses_nothing(tmp_path):
    class Stale(Baselines):
        def get(self, key):
            result = CheckResult(id=f"{FAR[0]}::test", status="failed")
            return Baseline(SuiteRun({result.id: result}), [FAR[0]])

    runs = scheduled(Timed(breaks=[FAR[0]]), Stale(tmp_path, b"secret"))

    assert codes(judge(runs)[0]) == ["broke_test"]


def test_the_report_names_each_file_that_was_left_out(cache, tmp_path):
    base = changed(BASE, {"tests/exits/test_it.py": "import os\nos._exit(3)\n"})
    environment = environment_for(base, profile_of(), cache)

    report = verify(environment, base, changed(base, FIX), profile_of(), None, lambda log: "log")

    assert (report.verdict, codes(report.cautions)) == ("verified", ["partial_suite"])
    assert "1 test file gave no results at the base: tests/exits/." in report.left_out


def test_a_doctest_that_the_suite_collects_still_guards_in_batches(cache):
    example = TAX.replace("return 0", '"""\n    >>> rate()\n    1\n    """\n    return 0')
    settings = {"pytest.ini": "[pytest]\naddopts = --doctest-modules"}
    exits = {"tests/test_zz.py": "import os\ndef test_it(): os._exit(3)\n"}
    base = changed(BASE, dict.fromkeys(FAR) | settings | exits | {"shop/tax.py": example})
    candidate = changed(base, FIX | {"shop/tax.py": example.replace("return 1", "return 2")})
    environment = environment_for(base, profile_of(), cache)

    report = verify(environment, base, candidate, profile_of(), None, str)

    assert codes(report.reasons) == ["broke_test"]
    assert "partial_suite" in codes(report.cautions)


@pytest.mark.slow
def test_a_rehearsal_changes_no_verdict(cache, tmp_path, monkeypatch):
    monkeypatch.setattr(scheduler, "REHEARSED_FROM_S", 0)
    base = changed(BASE, dict.fromkeys(FAR[3:]))
    environment, baselines = environment_for(base, profile_of(), cache), Baselines(tmp_path, b"s")

    def reasons(files):
        candidate = changed(base, FIX | files)
        return codes(
            verify(
                environment, base, candidate, profile_of(), None, str, baselines=baselines
            ).reasons
        )

    assert reasons({}) == reasons({}) == []
    assert reasons({"shop/tax.py": FIX["shop/tax.py"].replace("0", "5")}) == ["broke_test"]


def test_a_long_list_of_files_that_were_left_out_survives_the_pull_request():
    files = [f"tests/test-{number:03}.py" for number in range(300)]

    sentences = _not_run(Partial([*files, "tests/test_near.py"], files, {}, []))

    shown = " ".join(map(prose, sentences))
    assert [file for file in files if file not in shown] == []
