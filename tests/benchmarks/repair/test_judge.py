import shutil

import pytest

from benchmarks.repair.judge import CommitJudge, SweBenchJudge
from benchmarks.repair.project import Project
from tests.support.languages import GO_BASE, GO_TESTS, GO_WRONG, package_json
from tests.support.parts import require
from tests.support.projects import changed, profile_of, tree_of


def source(expression):
    return {"shop.py": f"def double(n):\n    return {expression}\n"}


BASE = tree_of(source("n * n"))
HIDDEN = """
    import pathlib
    import secrets

    import pytest

    from shop import double


    def test_two():
        assert double(2) == 4


    def test_never_passes():
        assert double(1) == 7


    @pytest.mark.parametrize("n", [0, 3], ids=lambda n: secrets.token_hex(4))
    def test_with_new_ids_each_run(n):
        assert double(n) == n + n


    def test_from_data():
        assert double(5) == int(pathlib.Path("tests/ten.txt").read_text())
"""
TESTS = {"tests/test_shop.py": HIDDEN, "tests/ten.txt": "10"}


def judge_of(base, fix, cache, test_files=()):
    require(shutil.which("bwrap"), "bubblewrap")
    return CommitJudge(Project(profile_of(), base, changed(base, fix), list(test_files)), cache)


@pytest.fixture(scope="module")
def judge(cache):
    return judge_of(BASE, source("n * 2") | TESTS, cache, ["tests/test_shop.py"])


@pytest.mark.parametrize(
    ("patch", "verdict", "reason"),
    [
        (source("n + n"), "repaired", "It passes 2 of 2 hidden tests."),
        (source("n * n"), "not_repaired", "It passes 0 of 2 hidden tests."),
        (source("6 if n == 3 else n * n"), "not_repaired", "It passes 1 of 2 hidden tests."),
        (source("0 if n == 2 else n + n"), "not_repaired", "and breaks 1 other test."),
        (source("__import__('os')._exit(0)"), "not_repaired", "the tests did not finish"),
        ({"tests/test_shop.py": "", "tests/ten.txt": "25"}, "not_repaired", "It passes 0 of 2"),
    ],
)
def test_a_repair_passes_every_hidden_test_and_breaks_none_beside(judge, patch, verdict, reason):
    judgement = judge.judge(changed(BASE, patch))

    assert judgement.verdict == verdict
    assert reason in judgement.reason


def test_no_patch_is_no_repair(judge):
    assert judge.judge(None).verdict == "no_patch"


@pytest.mark.parametrize(
    "tests", [{}, {"test_shop.py": "import shop\n\ndef test_two():\n    assert shop.double(2)\n"}]
)
def test_a_fix_with_no_test_that_turns_is_unjudgeable(cache, tests):
    fix = source("n * 2") | tests

    assert judge_of(BASE, fix, cache).judge(changed(BASE, fix)).verdict == "unjudgeable"


def test_a_doctest_does_not_bring_the_fixs_source_with_it(cache):
    mended = 'def double(n):\n    """\n    >>> double(3)\n    6\n    """\n    return n * 2\n'

    judgement = judge_of(BASE, {"shop.py": mended} | TESTS, cache).judge(BASE)

    assert judgement.verdict == "not_repaired"


LISTED = """
    import pytest

    from shop import double

    def test_three():
        assert double(3) == 6

    def test_two():
        assert double(2) == 4

    def test_zero():
        if double(0):
            pytest.skip()

    @pytest.mark.xfail
    def test_expected_to_fail():
        assert double(1) == 7

    def test_never_passes():
        assert double(1) == 7
"""


def swe_bench_judge(cache, fail_to_pass, pass_to_pass, text=LISTED, **settings):
    require(shutil.which("bwrap"), "bubblewrap")
    fixed = changed(BASE, source("n * 2") | {"test_shop.py": text})
    project = Project(profile_of(**settings), BASE, fixed, ["test_shop.py"])
    return SweBenchJudge(project, cache, fail_to_pass, pass_to_pass)


def test_the_real_fix_is_not_run_if_the_patch_passes_every_listed_test(cache):
    judge = swe_bench_judge(cache, ["test_three"], ["test_two", "test_expected_to_fail"])

    assert judge.judge(None).verdict == "no_patch"
    assert judge.judge(changed(BASE, source("n + n"))).verdict == "repaired"
    assert "_reference" not in vars(judge)


def test_a_listed_test_counts_only_if_the_real_fix_passes_it(cache):
    listed = ["test_two", "test_zero", "test_never_passes", "test_absent"]
    judge = swe_bench_judge(cache, ["test_three"], listed)

    right, wrong = (judge.judge(changed(BASE, source(each))) for each in ("n + n", "6"))

    assert (right.verdict, list(right.left_out)) == ("repaired", listed[2:])
    assert (wrong.verdict, list(wrong.failures)) == ("not_repaired", listed[:2])


def test_with_no_fail_to_pass_test_left_a_row_is_unjudgeable(cache):
    judge = swe_bench_judge(cache, ["test_never_passes"], ["test_two"])

    assert judge.judge(changed(BASE, source("n * 2"))).verdict == "unjudgeable"


def test_under_unittest_an_expected_failure_passes_and_a_skip_does_not(cache):
    tests = """
        import unittest

        class Shop(unittest.TestCase):
            @unittest.expectedFailure
            def test_known(self):
                self.fail()

            def test_skipped(self):
                self.skipTest("No network.")
    """
    known, skipped = "test_known (test_shop.Shop)", "test_skipped (test_shop.Shop)"
    judge = swe_bench_judge(cache, [known], [skipped], tests, tests={"runner": "unittest"})

    judgement = judge.judge(changed(BASE, source("n * 2")))

    assert (judgement.verdict, list(judgement.left_out)) == ("repaired", [skipped])


@pytest.mark.slow
def test_a_go_patchs_own_test_may_have_a_hidden_ones_name(cache):
    require(shutil.which("go"), "go")
    test = GO_TESTS.replace("TestDouble", "TestThree").replace("{2, 4}", "{3, 6}")
    mended = {"shop.go": GO_WRONG.replace("n * n", "n * 2")}
    judge = judge_of(GO_BASE, mended | {"hidden_test.go": test}, cache)

    assert judge.judge(changed(GO_BASE, mended | {"own_test.go": test})).verdict == "repaired"
    assert judge.judge(GO_BASE).verdict == "not_repaired"


def test_a_javascript_project_is_judged(cache):
    require(shutil.which("node"), "node")
    manifest = package_json("node", "node --test")
    base = tree_of({"package.json": manifest, "shop.js": "exports.double = (n) => n * n;"})
    mended = {"shop.js": "exports.double = (n) => n * 2;"}
    test = """
        const { test } = require("node:test");
        test("three", () => require("node:assert").equal(require("./shop").double(3), 6));
    """
    judge = judge_of(base, mended | {"shop.test.js": test}, cache)

    assert judge.judge(changed(base, mended)).verdict == "repaired"
    assert judge.judge(base).verdict == "not_repaired"
