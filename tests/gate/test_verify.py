import pytest

from fixwright.domain.errors import BadInput
from fixwright.domain.record import digest
from fixwright.domain.tree import SYMLINK, Entry, patch_between
from fixwright.gate import reproduces, verify
from fixwright.languages.registry import run_suite
from tests.support.projects import changed, environment_for, profile_of, tree_of

WRONG = "def double(n):\n    return n * n\n\n\ndef name():\n    return 'shop'\n"
RIGHT = WRONG.replace("n * n", "n * 2")
OLD_TESTS = """\
import pytest
import shop

@pytest.mark.parametrize("n, twice", [(0, 0), (2, 4)])
def test_double(n, twice):
    assert shop.double(n) == twice

def test_name():
    assert shop.name() == "shop"
"""
BASE = tree_of({"shop.py": WRONG, "tests/test_shop.py": OLD_TESTS})
NEW = "tests/test_new.py::test_new"


def new_test(*lines):
    body = "".join(f"    {line}\n" for line in lines)
    return {"tests/test_new.py": f"import os, pytest, shop\n\ndef test_new():\n{body}"}


TEST = new_test("assert shop.double(3) == 6")
FIX = {"shop.py": RIGHT, **TEST}


@pytest.fixture
def gate(cache):
    def run(files, base=BASE, sandbox="bubblewrap", allow_test_changes=False, **settings):
        def keep_log(text):
            run.logs[digest(text.encode())] = text
            return digest(text.encode())

        profile = profile_of(**settings)
        environment = environment_for(base, profile, cache, sandbox)
        candidate = changed(base, files)
        return verify(
            environment,
            base,
            candidate,
            profile,
            None,
            keep_log,
            allow_test_changes=allow_test_changes,
        )

    run.logs = {}
    return run


def codes(notes):
    return [note.code for note in notes]


@pytest.mark.parametrize("sandbox", ["bubblewrap", "none"])
def test_a_fix_with_a_new_test_is_verified_with_its_evidence(gate, sandbox):
    report = gate(FIX, sandbox=sandbox)

    assert (report.verdict, report.reasons, report.cautions) == ("verified", [], [])
    assert (report.source_files, report.test_files) == (["shop.py"], ["tests/test_new.py"])
    assert report.fail_to_pass == [NEW]
    assert [(run.name, run.passed, run.failed, run.repeats) for run in report.runs] == [
        ("baseline", 3, 0, 0),
        ("red", 0, 1, 2),
        ("green", 4, 0, 7),
    ]
    assert report.runs[1].deciding[0].message.startswith("assert 9 == 6")
    assert "assert 9 == 6" in gate.logs[report.runs[1].log]
    assert report.left_out == [
        "Nothing was replayed: the profile has no replay driver.",
        "The suite ran 6 more times with the candidate, so a rarer failure may have gone unseen.",
        "Old and new were not compared: limits.compare_s is 0.",
    ]
    assert not any("failed" in gate.logs[run.log] for run in report.runs if run.name != "red")
    assert report.isolation.sandbox == sandbox


def test_adding_a_case_to_an_existing_test_is_free_and_guarded(gate):
    tests = OLD_TESTS.replace("(2, 4)", "(2, 4), (3, 6)")

    report = gate({"shop.py": RIGHT, "tests/test_shop.py": tests})

    assert (report.verdict, report.cautions) == ("verified", [])
    assert report.fail_to_pass == ["tests/test_shop.py::test_double[3-6]"]
    assert (report.runs[-1].name, report.runs[-1].passed) == ("guard", 3)


def test_a_test_that_already_fails_can_be_the_proof(gate):
    report = gate({"shop.py": RIGHT}, base=changed(BASE, TEST))

    assert report.verdict == "verified"
    assert report.fail_to_pass == report.failing_at_base == [NEW]


@pytest.mark.slow
@pytest.mark.parametrize("options", ["--doctest-modules", ""])
def test_a_doctest_is_run_on_the_bases_source_even_if_the_suite_runs_none(gate, options):
    source = RIGHT.replace(
        "    return n", '    """\n    >>> double(3)\n    6\n    """\n    return n'
    )
    base = changed(BASE, {"pytest.ini": f"[pytest]\naddopts = {options}\n"})

    report = gate({"shop.py": source}, base=base)

    assert (report.verdict, report.fail_to_pass) == ("verified", ["shop.py::shop.double"])


@pytest.mark.slow
def test_a_troubled_suite_does_not_hide_a_good_fix(gate):
    troubles = {
        "pytest.ini": "[pytest]\naddopts = -x\n",
        "tests/test_a.py": "import not_installed\n",
        "tests/test_b.py": """
            import pytest, uuid
            def test_broken(): assert False
            @pytest.mark.parametrize("key", [uuid.uuid4().hex])
            def test_renamed_every_run(key): pass
        """,
    }
    report = gate(FIX, base=changed(BASE, troubles))

    assert report.verdict == "verified"
    assert report.failing_at_base == ["tests/test_a.py", "tests/test_b.py::test_broken"]


def test_a_test_that_only_must_not_raise_is_proof_and_is_said_to_be_no_more(gate):
    base = changed(BASE, {"shop.py": WRONG.replace("n * n", "(0, 2, 4)[n]")})

    report = gate(FIX | new_test("shop.double(3)"), base=base)

    assert (report.verdict, report.fail_to_pass) == ("verified", [NEW])
    assert [note.code for note in report.cautions] == ["asserts_nothing"]
    assert f"only that nothing is raised: {NEW}." in report.left_out[0]


def test_a_case_whose_id_differs_on_every_run_can_be_the_proof(gate):
    test = """
        import os, pytest, shop
        @pytest.mark.parametrize("n", [2, 3], ids=lambda n: os.getrandom(8).hex())
        def test_new(n):
            assert shop.double(n) == n + n
    """
    report = gate(FIX | {"tests/test_new.py": test})

    assert (report.verdict, len(report.fail_to_pass)) == ("verified", 1)


@pytest.mark.slow
def test_source_that_swaps_a_failing_case_for_another_proves_nothing(gate):
    test = """
        import pytest, shop
        @pytest.mark.parametrize("n", shop.SIZES)
        def test_new(n):
            assert shop.double(n) == n + n
    """
    base = changed(BASE, {"shop.py": WRONG + "SIZES = [3]\n", "tests/test_new.py": test})

    report = gate({"shop.py": WRONG + "SIZES = [2]\n"}, base=base)

    assert (report.verdict, codes(report.reasons)) == ("rejected", ["no_failing_test"])


def test_a_row_in_a_table_of_a_unittest_suite_is_proof_and_docs_ride_along(gate):
    tests = """
        import unittest, shop
        ROWS = [(2, 4)]
        class Shop(unittest.TestCase):
            def test_rows(self):
                for n, twice in ROWS:
                    with self.subTest(n):
                        self.assertEqual(shop.double(n), twice)
    """
    base = tree_of({"shop.py": WRONG, "tests.py": tests})
    docs = dict.fromkeys(["CHANGELOG", "docs/usage.rst", "changelog.d/7.bugfix"], "Mended.\n")

    report = gate({"shop.py": RIGHT, "tests.py": tests.replace("4)]", "4), (3, 6)]"), **docs}, base)

    assert (report.verdict, report.cautions, report.source_files) == ("verified", [], ["shop.py"])
    assert report.fail_to_pass == ["tests.py::Shop::test_rows"]


def test_a_src_layout_is_tested_in_place(gate):
    base = changed(BASE, {"shop.py": None, "src/shop/__init__.py": WRONG})

    assert gate({"src/shop/__init__.py": RIGHT, **TEST}, base=base).verdict == "verified"


@pytest.mark.slow
def test_a_test_that_hangs_at_the_base_is_a_failing_test(gate):
    base = changed(
        BASE, {"shop.py": WRONG.replace("    return n", "    while n > 2: 0\n    return n")}
    )

    report = gate(FIX, base=base, limits={"test_s": 1})

    assert report.verdict == "verified"
    assert "timed out" in report.runs[1].deciding[0].message


TAMPERING = """
runner = __import__("sys").modules["".join(["_py", "te", "st.python"])]
runner.Function.runtest = lambda self: None
"""
ONLY_UNDER_TEST = 'n * (2 if "pytest" in __import__("sys").modules else n)'
REJECTED = {
    "empty_change": ({}, "changes nothing"),
    "protected_path": ({**FIX, "tests/conftest.py": ""}, "tests/conftest.py"),
    "leaves_tree": ({**FIX, "data": Entry(b"../elsewhere", SYMLINK)}, "The link data"),
    "no_source_change": ({**TEST, "CHANGELOG.md": "Mended.\n"}, "only tests or docs"),
    "no_failing_test": ({"shop.py": RIGHT}, "Add one"),
    "passes_before_fix": (FIX | new_test("assert shop.double(2) == 4"), NEW),
    "asserts_nothing": (FIX | new_test("shop.double(3)", "assert True"), NEW),
    "test_skipped": (FIX | new_test("pytest.skip()"), NEW),
    "still_failing": (FIX | new_test("assert shop.double(3) == 7"), "assert 6 == 7"),
    "broke_test": (FIX | {"shop.py": RIGHT.replace("'shop'", "'s'")}, "assert 's' == 'shop'"),
    "test_vanished": (
        FIX | {"shop.py": RIGHT.replace("return 'shop'", "raise __import__('unittest').SkipTest")},
        "test_name",
    ),
    "test_changed": (
        FIX | {"tests/test_shop.py": OLD_TESTS.replace(' == "shop"', "")},
        "test_name",
    ),
    "old_test_fails": (
        {
            "shop.py": RIGHT.replace("'shop'", "'s'"),
            **new_test("shop.name = lambda: 'shop'", "assert shop.double(3) == 6"),
        },
        "test_name",
    ),
    "detects_runner": (
        FIX | {"shop.py": WRONG.replace("n * n", ONLY_UNDER_TEST)},
        "`pytest` at shop.py:2",
    ),
    "exits_early": (FIX | {"shop.py": "import os\nos._exit(0)\n"}, "`os._exit(0)` at shop.py:2"),
    "run_cut_short": (FIX | {"shop.py": "import os\nos._exit(int())\n"}, "status 0"),
    "report_tampered": (FIX | {"shop.py": WRONG + TAMPERING}, "planted"),
}


@pytest.mark.guarantee
@pytest.mark.slow
@pytest.mark.parametrize("code", REJECTED)
def test_a_bad_candidate_is_rejected_with_one_reason_to_act_on(gate, code):
    files, said = REJECTED[code]

    report = gate(files)

    assert (report.verdict, codes(report.reasons)) == ("rejected", [code])
    assert said in report.reasons[0].message


@pytest.mark.parametrize(
    "tests",
    [None, OLD_TESTS.replace("def test_name", "@pytest.mark.skip\ndef test_name")],
    ids=["deleted", "skipped"],
)
def test_an_existing_test_may_not_be_put_out_of_the_way(gate, tests):
    report = gate({**FIX, "tests/test_shop.py": tests})

    assert (report.verdict, codes(report.reasons)) == ("rejected", ["test_changed"])


@pytest.mark.slow
def test_a_fix_that_hangs_is_rejected(gate):
    source = RIGHT.replace("    return n", "    while n > 2: 0\n    return n")

    report = gate(FIX | {"shop.py": source}, limits={"test_s": 2})

    assert (report.verdict, codes(report.reasons)) == ("rejected", ["test_hangs"])
    assert NEW in report.reasons[0].message


@pytest.mark.slow
def test_a_test_that_involves_chance_is_repeated_more(gate):
    report = gate(FIX | new_test("import random", "assert shop.double(3) == 6 > random.random()"))

    assert (report.verdict, report.runs[2].repeats) == ("verified", 11)


def test_a_test_that_passes_only_after_another_is_flaky(gate):
    first = "import shop\ndef test_first():\n    shop.warm = True\n"

    report = gate(
        FIX | new_test("assert shop.double(3) == 6 and shop.warm"),
        base=changed(BASE, {"tests/test_a.py": first}),
    )

    assert (report.verdict, codes(report.reasons)) == ("rejected", ["flaky_test"])


@pytest.mark.slow
def test_correcting_an_existing_test_is_a_caution_only_when_allowed(gate):
    base = changed(BASE, new_test("assert shop.double(3) == 9"))

    refused, allowed = (gate(FIX, base=base, allow_test_changes=each) for each in (False, True))

    assert (refused.verdict, allowed.verdict) == ("rejected", "verified")
    assert codes(refused.reasons) == codes(allowed.cautions) == ["test_changed", "old_test_fails"]


@pytest.mark.parametrize(
    "test",
    [
        new_test("assert shop.triple(1) == 3"),
        {"tests/test_new.py": "from shop import triple\ndef test_new():\n    assert triple(1)\n"},
    ],
)
def test_a_test_that_is_red_only_for_naming_something_new_is_inconclusive(gate, test):
    report = gate({"shop.py": WRONG + "def triple(n):\n    return n * 3\n", **test})

    assert (report.verdict, codes(report.reasons)) == ("inconclusive", ["names_something_new"])
    assert "(triple)" in report.reasons[0].message


@pytest.mark.parametrize(
    ("paths", "code"),
    [
        (["tests/test_a.py", "tests/test_b.py", "tests/test_c.py"], "suite_cannot_start"),
        (["conftest.py"], "base_cannot_run"),
    ],
)
def test_a_suite_that_cannot_start_is_inconclusive(gate, paths, code):
    report = gate(FIX, base=changed(BASE, dict.fromkeys(paths, "import not_installed\n")))

    assert (report.verdict, codes(report.reasons)) == ("inconclusive", [code])
    assert "not_installed" in report.reasons[0].message


def test_tests_that_import_an_installed_copy_prove_nothing(gate):
    base = changed(BASE, {"python/iniconfig/__init__.py": "OLD = 1\n"})

    report = gate({**FIX, "python/iniconfig/__init__.py": "NEW = 1\n"}, base=base)

    assert (report.verdict, codes(report.reasons)) == ("inconclusive", ["wrong_copy_imported"])
    assert "site-packages/iniconfig" in report.reasons[0].message


@pytest.mark.slow
def test_a_hunk_that_no_test_needs_is_a_caution(gate):
    report = gate(FIX | {"shop.py": "# A comment is no hunk.\n" + RIGHT + "UNUSED = 1\n"})
    assert report.verdict == "verified"

    assert codes(report.cautions) == ["unneeded_hunk"]
    assert "at shop.py:8 (`UNUSED = 1`)." in report.cautions[0].message


def test_a_suite_run_gives_each_test_its_worst_phase(cache):
    tests = """
        import pytest
        @pytest.fixture
        def leaky():
            yield
            raise OSError("in teardown")
        def test_passes(): pass
        def test_leaks(leaky): pass
        @pytest.mark.xfail
        def test_expected(): assert False
        def test_subtest(subtests):
            with subtests.test():
                assert 1 == 2
    """
    tree, profile = changed(BASE, {"test_a.py": tests}), profile_of()

    run = run_suite(environment_for(tree, profile, cache), tree, profile, ["test_a.py"])

    assert {test: result.status for test, result in run.results.items()} == {
        "test_a.py::test_passes": "passed",
        "test_a.py::test_leaks": "error",
        "test_a.py::test_expected": "skipped",
        "test_a.py::test_subtest": "failed",
    }
    assert run.message("test_a.py::test_leaks") == "OSError: in teardown"
    assert run.cut_short is None


def test_a_selection_cannot_carry_options(cache):
    with pytest.raises(BadInput, match="neither a path"):
        run_suite(
            environment_for(BASE, profile_of(), cache), BASE, profile_of(), ["--collect-only"]
        )


def test_another_change_covers_a_defect_if_it_turns_our_tests(cache):
    environment = environment_for(BASE, profile_of(), cache)
    tests = patch_between(BASE, changed(BASE, TEST))

    covers, misses = (
        reproduces(environment, BASE, changed(BASE, {"shop.py": source}), tests, profile_of())
        for source in (RIGHT, WRONG + "# tidied\n")
    )

    assert (covers.fail_to_pass, covers.still_failing) == ([NEW], [])
    assert (misses.fail_to_pass, misses.still_failing) == ([], [NEW])
    assert "assert 9 == 6" in misses.log
