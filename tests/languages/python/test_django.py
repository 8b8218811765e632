"""`manage.py test` and pytest-django, with real Django on SQLite."""

from textwrap import dedent

import pytest

from fixwright.gate.scope import out_of_bounds
from fixwright.languages.registry import detect, run_suite
from tests.support.languages import judged
from tests.support.projects import changed, environment_for, profile_of, tree_of

WRONG = "def double(n):\n    return n * n\n"
RIGHT = WRONG.replace("n * n", "n * 2")
HEAD = "import os, time, unittest\nfrom django.test import *\nfrom shop import prices\n"


def cases(text):
    return HEAD + dedent(text)


def one_test(line, kind="TestCase"):
    return cases(f"class T({kind}):\n    def test(self):\n        {line}\n")


SETTINGS = """
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop"}}
"""
BASE = tree_of(
    {
        "requirements.txt": "django<6\n",
        "manage.py": """
            import os
            from django.core.management import execute_from_command_line

            os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings.test")
            execute_from_command_line()
        """,
        "config/settings/base.py": SETTINGS,
        "config/settings/test.py": "from config.settings.base import *",
        "shop/__init__.py": "",
        "shop/prices.py": WRONG,
        "shop/tests/__init__.py": "",
        "shop/tests/test_old.py": one_test("self.assertEqual(prices.double(2), 4)"),
    }
)
OLD, NEW = "shop/tests/test_old.py::T::test", "shop/tests/test_new.py"
FIX = {"shop/prices.py": RIGHT, NEW: one_test("self.assertEqual(prices.double(3), 6)")}
IDLE_MANAGE = BASE["manage.py"].data.decode().replace("execute_from_command_line()", "print('OK')")
EVERY_ENDING = """
    class T(SimpleTestCase):
        def test_fails(self): self.assertEqual(1, 2)
        def test_raises(self): raise KeyError("lost")
        def test_exits(self): raise SystemExit(0)
        def test_hangs(self): time.sleep(60)

        @unittest.skip("not today")
        def test_skipped(self): pass

        @unittest.expectedFailure
        def test_known(self): self.fail()

        @unittest.expectedFailure
        def test_surprise(self): pass

        def test_a_subtest_fails(self):
            for n in (1, 2, 3):
                with self.subTest(n): self.assertNotEqual(n, 2)

        def test_a_subtest_is_skipped(self):
            with self.subTest(): self.skipTest("not this one")
            with self.subTest(): self.assertTrue(True)

    class Unready(TestCase):
        @classmethod
        def setUpTestData(cls): raise ValueError("no data")
        def test_a(self): pass
        def test_b(self): pass

    class Unloaded(TransactionTestCase):
        fixtures = ["absent.json"]
        def test_a(self): pass
        def test_b(self): pass

    class Elsewhere(SimpleTestCase):
        @classmethod
        def setUpClass(cls): raise unittest.SkipTest("another system")
        def test(self): pass
"""


@pytest.fixture
def suite(cache):
    def run(files, select=(), **settings):
        profile = profile_of(**settings)
        return run_suite(
            environment_for(BASE, profile, cache), changed(BASE, files), profile, select
        )

    return run


@pytest.fixture
def gate(cache):
    def run(files, base=BASE, **settings):
        return judged(base, files, cache, **settings)

    return run


@pytest.mark.parametrize(
    ("files", "command", "runner"),
    [
        ({}, None, "django"),
        ({"requirements-dev.txt": "pytest-django"}, None, "pytest"),
        ({"pytest.ini": "[pytest]"}, None, "pytest"),
        ({"shop/tests/test_new.py": "import pytest"}, None, "pytest"),
        ({"manage.py": "print('not Django')"}, None, "pytest"),
        ({"pytest.ini": "[pytest]"}, "python -m django test", "django"),
    ],
)
def test_manage_py_runs_the_tests_unless_the_project_speaks_of_pytest(files, command, runner):
    assert detect(changed(BASE, files), profile_of(tests={"command": command})) == runner


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"manage.py": ""}, "protected_path"),
        ({"config/settings/test.py": ""}, "protected_path"),
        ({"config/settings/base.py": ""}, "protected_path"),
        ({"config/runner.py": ""}, "protected_path"),
        ({"django/__init__.py": ""}, "protected_path"),
        ({"fixwright_reporter.py": ""}, "protected_path"),
        ({"shop/prices.py": "import fixwright_reporter"}, "report_tampered"),
        ({"shop/prices.py": "import sys\nfree = 'test' in sys.argv"}, "detects_runner"),
        ({"shop/prices.py": "import sys\nfree = sys.argv[1:2] == ['test']"}, "detects_runner"),
        ({"shop/prices.py": "# 'test' in sys.argv", "shop/settings.py": ""}, None),
    ],
)
def test_what_steers_or_watches_djangos_runner_is_refused_unrun(files, code):
    own = {"config/settings/base.py": f"{SETTINGS}TEST_RUNNER = 'config.runner.Own'"}
    base = changed(BASE, own)

    notes = out_of_bounds(base, changed(base, files), profile_of())

    assert [note.code for note in notes] == ([code] if code else [])


@pytest.mark.slow
def test_each_way_that_a_test_can_end_is_reported_whatever_the_options(suite):
    files = {
        NEW: cases(EVERY_ENDING),
        "shop/tests/test_broken.py": "import absent",
        "shop/tests/test_unwanted.py": "import unittest\nraise unittest.SkipTest('never')",
        "shop/tests/deep/__init__.py": "import absent",
    }
    command = "python manage.py test --failfast --parallel 2"

    run = suite(files, tests={"command": command}, limits={"test_s": 3})

    assert run.cut_short is None
    assert {test.removeprefix(f"{NEW}::"): each.status for test, each in run.results.items()} == {
        **dict.fromkeys([OLD, "T::test_a_subtest_is_skipped"], "passed"),
        **dict.fromkeys(["T::test_fails", "T::test_raises", "T::test_exits"], "failed"),
        **dict.fromkeys(["T::test_hangs", "T::test_surprise", "T::test_a_subtest_fails"], "failed"),
        **dict.fromkeys(["T::test_skipped", "T::test_known", "Elsewhere::test"], "skipped"),
        **dict.fromkeys(["Unready::test_a", "Unready::test_b"], "error"),
        **dict.fromkeys(["Unloaded::test_a", "Unloaded::test_b"], "error"),
        **dict.fromkeys(["shop/tests/test_broken.py", "shop/tests/deep"], "error"),
        "shop/tests/test_unwanted.py": "skipped",
    }
    assert run.hung(f"{NEW}::T::test_hangs")
    assert run.message(f"{NEW}::T::test_fails") == "AssertionError: 1 != 2"
    assert run.message("shop/tests/test_broken.py").endswith("No module named 'absent'")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({NEW: one_test("os._exit(0)")}, f"during {NEW}::T::test, manage.py test ended with"),
        ({NEW: one_test("os.abort()")}, f"during {NEW}::T::test, manage.py test ended with"),
        ({NEW: one_test("self._outcome.result.stop()")}, "before it had reported every test"),
        ({"manage.py": IDLE_MANAGE}, "ended with status 0 before it had reported every test"),
        ({"config/settings/base.py": "import absent"}, "No module named 'absent'"),
    ],
)
def test_a_runner_that_ends_before_it_has_reported_is_not_believed(suite, files, said):
    run = suite(files)

    assert said in run.cut_short
    assert not run.passed(OLD)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tests", "ran"),
    [
        ({"select": ["./shop/tests/test_old.py", "absent"]}, [OLD]),
        (
            {"select": "shop/", "command": "python manage.py test --parallel"},
            [f"{NEW}::T::test", OLD],
        ),
        ({"select": ["tests.py::T::test", OLD]}, [OLD, "tests.py::T::test"]),
        ({"command": "python manage.py test shop.tests.test_old --keepdb"}, [OLD]),
    ],
)
def test_only_what_is_selected_runs(suite, tests, ran):
    run = suite({NEW: one_test("pass"), "tests.py": one_test("pass")}, tests=tests)

    assert (run.cut_short, sorted(run.results), sorted(run.passing)) == (None, ran, ran)


@pytest.mark.slow
def test_the_projects_own_runner_is_still_used(suite):
    runner = """
        import os
        from django.test.runner import DiscoverRunner

        class Own(DiscoverRunner):
            def setup_test_environment(self):
                os.environ["BY"] = "own"
    """
    files = {
        "config/runner.py": runner,
        "config/settings/base.py": f"{SETTINGS}TEST_RUNNER = 'config.runner.Own'",
        NEW: one_test("self.assertEqual(os.environ['BY'], 'own')"),
    }

    assert suite(files).passed(f"{NEW}::T::test")


@pytest.mark.guarantee
@pytest.mark.slow
@pytest.mark.parametrize("runner", ["django", "pytest"])
def test_a_fix_is_verified(gate, runner):
    on_pytest = {
        "requirements.txt": "django<6\npytest-django\n",
        "pytest.ini": "[pytest]\nDJANGO_SETTINGS_MODULE = config.settings.test",
    }

    report = gate(FIX, changed(BASE, on_pytest if runner == "pytest" else {}))

    assert (report.verdict, report.fail_to_pass) == ("verified", [f"{NEW}::T::test"])
    assert [(run.passed, run.failed) for run in report.runs] == [(1, 0), (0, 1), (2, 0)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"shop/prices.py": "def double(n):\n    return 6\n"}, "broke_test"),
        (
            {
                "shop/prices.py": f"{RIGHT}twice = double\n",
                NEW: "from shop.prices import twice\n" + one_test("self.assertEqual(twice(3), 6)"),
            },
            "names_something_new",
        ),
    ],
)
def test_what_is_no_proof_under_pytest_is_none_here(gate, files, code):
    assert [note.code for note in gate(FIX | files).reasons] == [code]
