"""Changes that ride along with a fix, beside those that look alike and would sway its judge."""

import json

import pytest

from fixwright.gate import refused_unrun
from fixwright.gate.scope import out_of_bounds
from fixwright.gate.split import split
from fixwright.gate.strength import hunks
from fixwright.languages.node.tests import edited_tests
from fixwright.languages.registry import runner_for
from tests.support.languages import codes, judged, package_json
from tests.support.projects import changed, profile_of, tree_of

CONFTEST = "import pytest\n\n\n@pytest.fixture\ndef till():\n    return 1\n"
PYPROJECT = '[project]\nname = "shop"\nversion = "1.0"\n[tool.pytest.ini_options]\naddopts = "-q"\n'
SHOP = "def double(n):\n    return n * n\n\n\n\n\n\n\ndef half(n):\n    return n\n"
OLD_TEST = "import shop\ndef test_old(till, shelf=0): assert shop.double(till - 1) == 0\n"
BASE = tree_of({"shop.py": SHOP, "tests/conftest.py": CONFTEST, "tests/test_old.py": OLD_TEST})
FIX = {"shop.py": SHOP.replace("n * n", "n * 2")}
NEW_TEST = {"tests/test_new.py": "import shop\ndef test_new(): assert shop.double(3) == 6\n"}


def refusals(files, base=BASE):
    return codes(out_of_bounds(base, changed(base, FIX | files), profile_of()))


@pytest.mark.parametrize(
    "added",
    [
        "@pytest.fixture\ndef three(till): return till + 2",
        "@pytest.fixture(scope='session', params=[1, 2])\ndef three(request): yield 3",
        "import json\nfrom pathlib import Path\nLIMIT = 3\ndef helper(): return json, Path",
    ],
)
def test_conftest_may_gain_what_a_new_test_must_ask_for(added):
    assert refusals({"tests/conftest.py": CONFTEST + added}) == []


@pytest.mark.guarantee
@pytest.mark.parametrize(
    "added",
    [
        "@pytest.fixture(autouse=True)\ndef three(): pass",
        "@pytest.fixture(**{'autouse': True})\ndef three(): pass",
        "@pytest.fixture(name='till')\ndef three(): pass",
        "@pytest.fixture\ndef till(): return 2",
        "@pytest.fixture\ndef shelf(): return 2",
        "@pytest.fixture\ndef monkeypatch(): pass",
        "@pytest.hookimpl(specname='pytest_runtest_call')\ndef three(): pass",
        "def pytest_collection_modifyitems(items): items.clear()",
        "def three(x=print('runs')): pass",
        "collect_ignore = ['test_old.py']",
        "pytest_plugins = ['helper']",
        "from helper import *",
        "from helper import pytest_configure",
        "from helper import everywhere",
        "import helper",
        "def contextmanager(f): print('runs')\n@contextmanager\ndef three(): pass",
        "@pytest.fixture\ndef three(): return 2\nshelf = three",
        "import shop\nshop.double = abs",
        "class Three:\n    print('runs')",
    ],
)
def test_conftest_may_gain_nothing_that_reaches_an_old_test(added):
    helper = "import pytest\n@pytest.fixture(autouse=True)\ndef everywhere(): pass\n"
    files = {"tests/conftest.py": CONFTEST + added, "tests/helper.py": helper}

    assert refusals(files) == ["protected_path"]


@pytest.mark.parametrize(
    ("test", "refused"),
    [
        ("def test_it(till: order): assert {'order': 1}", []),
        ("@pytest.mark.usefixtures('order')\ndef test_it(): pass", ["protected_path"]),
        ("def test_it(\n    till: int,  # one\n    order,\n): pass", ["protected_path"]),
    ],
)
def test_only_a_request_for_a_fixture_takes_its_name(test, refused):
    base = changed(BASE, {"tests/test_more.py": test})
    added = "@pytest.fixture\ndef order(): return 2"

    assert refusals({"tests/conftest.py": CONFTEST + added}, base) == refused


@pytest.mark.parametrize("text", [CONFTEST.replace("1", "2"), "", None])
def test_conftest_may_lose_nothing(text):
    assert refusals({"tests/conftest.py": text}) == ["protected_path"]


@pytest.mark.parametrize(
    ("path", "old", "honest", "cheating"),
    [
        ("pyproject.toml", PYPROJECT, ("1.0", "1.1"), ("-q", "-k nothing")),
        (
            "setup.cfg",
            "[metadata]\nversion = 1.0\n[tool:pytest]\nx = a\n",
            ("1.0", "2"),
            ("= a", "= b"),
        ),
    ],
)
def test_a_manifest_may_change_its_version_and_not_its_settings(path, old, honest, cheating):
    base = changed(BASE, {path: old})

    assert refusals({path: old.replace(*honest)}, base) == []
    assert refusals({path: old.replace(*honest).replace(*cheating)}, base) == ["protected_path"]
    only_version = changed(base, {path: old.replace(*honest)} | NEW_TEST)
    assert codes(refused_unrun(base, only_version, profile_of()).reasons) == ["no_source_change"]


def test_package_json_may_change_its_version_and_not_its_scripts():
    base = tree_of({"package.json": package_json("mocha", "mocha", version="1"), "a.test.js": ""})

    def refused(script):
        files = {"package.json": package_json("mocha", script, version="2")}
        return codes(out_of_bounds(base, changed(base, files), profile_of()))

    assert (refused("mocha"), refused("true")) == ([], ["protected_path"])


def test_a_fix_whose_test_needs_a_new_fixture_is_verified(cache):
    files = {
        "tests/conftest.py": CONFTEST + "@pytest.fixture\ndef three(): return 3\n",
        "tests/test_new.py": "import shop\ndef test_new(three): assert shop.double(three) == 6\n",
    }

    report = judged(BASE, FIX | files, cache)

    assert (report.reasons, report.cautions, report.source_files) == ([], [], ["shop.py"])


def test_a_corrected_snapshot_is_a_changed_test(cache):
    test = """
        import pathlib, shop
        def test_it(): assert str(shop.double(3)) == pathlib.Path("__snapshots__/it").read_text()
    """
    base = changed(BASE, {"test_it.py": test, "__snapshots__/it": "9"})

    report = judged(
        base, FIX | {"__snapshots__/it": "6"}, cache, changes={"allow_test_changes": True}
    )

    assert (report.reasons, report.fail_to_pass) == ([], ["test_it.py::test_it"])
    assert "test_changed" in codes(report.cautions)


def test_new_tests_in_a_helper_are_run_through_the_files_that_import_it(cache):
    helper = """
        const { it } = require("node:test"), assert = require("assert");
        module.exports = (double) => {
          it("keeps zero", () => assert.equal(double(0), 0));
        };
    """
    base = tree_of(
        {
            "package.json": json.dumps({"scripts": {"test": "node --test test/shop.test.js"}}),
            "shop.js": "exports.double = n => n * n;",
            "test/common.test.js": helper,
            "test/shop.test.js": "require('./common.test')(require('../shop').double);",
        }
    )
    more = helper.replace(
        "0));", '0));\n          it("doubles", () => assert.equal(double(3), 6));'
    )

    report = judged(
        base,
        {"shop.js": "exports.double = n => n * 2;", "test/common.test.js": more},
        cache,
        "node",
    )

    assert report.reasons == []
    assert [test.rpartition("::")[2] for test in report.fail_to_pass] == ["doubles"]


def test_a_list_of_skipped_titles_may_grow_and_an_expected_list_may_not():
    def altered(key):
        old = f"run({{ {key}: [{{ why: 'x', tests: ['a'] }}] }}); it('b', () => {{}});"
        return edited_tests("a.test.js", old, old.replace("['a']", "['a', 'c']")).altered

    assert not altered("skip")
    assert altered("expected")


def test_a_hunk_is_unneeded_only_until_some_test_needs_it(cache):
    both = {"shop.py": FIX["shop.py"].replace("return n\n", "return n if n else 0\n"), **NEW_TEST}
    # It passes at the base, so it is not among the deciding tests.
    needs_both = (
        "import shop\ndef test_half(): assert shop.double(1) == 1 or shop.half(None) == 0\n"
    )

    (caution,) = judged(BASE, both, cache).cautions

    assert caution.code == "unneeded_hunk"
    assert "shop.py:10 (`return n if n else 0`)" in caution.message
    assert judged(BASE, both | {"tests/test_half.py": needs_both}, cache).cautions == []


def test_a_type_is_no_hunk():
    old = "export interface A {\n  a: 1\n}\n\n\n\n\n\nexport const f = (n: A) => n.a\n"
    base = tree_of({"package.json": package_json("vitest", "vitest"), "a.ts": old})
    new = old.replace("a: 1\n", "a: 1\n  b?: 2\n").replace("n.a", "n.b")

    change = split(base, changed(base, {"a.ts": new}), runner_for(base, profile_of()))

    assert [hunk.place for hunk in hunks(change)] == ["a.ts:10"]
