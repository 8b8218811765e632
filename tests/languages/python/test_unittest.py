import pytest

from fixwright.languages.python.own_commands import own_command
from fixwright.languages.registry import detect, runner_for
from tests.support.languages import codes, judged
from tests.support.projects import changed, profile_of, tree_of

TESTS = """\
import unittest, shop

class Double(unittest.TestCase):
    def test_zero(self):
        self.assertEqual(shop.double(0), 0)
"""
NEW = "\n    def test_three(self):\n        self.assertEqual(shop.double(3), 6)\n"
WORKFLOW = "jobs: {test: {steps: [{run: python -m unittest discover -v -s tests}]}}"
SCRIPT = """
    import sys, unittest
    names = sys.argv[1:] or ["test_shop"]
    suite = unittest.defaultTestLoader.loadTestsFromNames(names)
    sys.exit(not unittest.TextTestRunner(failfast=True).run(suite).wasSuccessful())
"""
SOURCE = tree_of({"shop.py": "def double(n):\n    return n * n\n", "tests/test_shop.py": TESTS})
WAYS = {"module": {".github/workflows/ci.yml": WORKFLOW}, "script": {"tests/runtests.py": SCRIPT}}
FIX = {"shop.py": "def double(n):\n    return n * 2\n", "tests/test_shop.py": TESTS + NEW}


@pytest.mark.parametrize("way", WAYS)
def test_a_fix_is_proved_the_way_that_the_project_runs_its_tests(way, cache):
    base = changed(SOURCE, WAYS[way])

    report = judged(base, FIX, cache)

    assert detect(base, profile_of()) == "unittest"
    assert (report.reasons, report.cautions) == ([], [])
    assert report.fail_to_pass == ["tests/test_shop.py::Double::test_three"]


def test_the_script_is_part_of_the_judge(cache):
    report = judged(changed(SOURCE, WAYS["script"]), FIX | {"tests/runtests.py": "pass"}, cache)

    assert codes(report.reasons) == ["protected_path"]


def test_a_script_among_the_tests_makes_no_test_of_source_that_is_named_like_one():
    runner = runner_for(changed(SOURCE, WAYS["script"]), profile_of())

    assert not runner.is_test_code("shop/testing_tools.py")


def test_a_project_that_also_uses_pytest_is_run_by_pytest():
    base = changed(SOURCE, WAYS["script"] | {"tests/test_more.py": "import pytest"})

    assert detect(base, profile_of()) == "pytest"


def test_a_job_that_runs_one_test_is_not_taken_for_the_suite():
    one = "jobs: {a: {steps: [{run: python -m unittest tests.test_shop.Double.test_zero}]}}"
    base = changed(SOURCE, {".github/workflows/version.yml": one})
    tox = "[testenv]\r\ncommands = coverage run -m unittest discover {toxinidir}/tests\r\n"

    assert own_command(base) is None
    assert own_command(changed(base, {"tox.ini": tox})) == "python -m unittest discover ./tests"


@pytest.mark.parametrize(
    "step",
    [
        "run: cd tests && python -m unittest discover",
        "run: python -m unittest discover, working-directory: tests",
        """run: 'sh -c "python -m unittest discover -s tests"'""",
    ],
)
def test_a_call_that_is_made_elsewhere_is_not_made_at_the_root(step):
    workflow = f"jobs: {{a: {{steps: [{{{step}}}]}}}}"

    assert own_command(changed(SOURCE, {".github/workflows/test.yml": workflow})) is None


def test_discovery_takes_its_pattern_by_position_too():
    tox = '[testenv]\ncommands = python -m unittest discover tests "*_check.py"\n'

    assert runner_for(changed(SOURCE, {"tox.ini": tox}), profile_of()).holds_tests("a_check.py")
