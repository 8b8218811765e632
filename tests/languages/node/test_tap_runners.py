import json
import shutil

import pytest

from fixwright.languages.registry import run_suite
from fixwright.languages.suite import file_of
from tests.support.languages import judged
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of

RUNNERS = {
    "tape": ("5.9.0", "tape 'test/*.js' | tap-spec", "const test = require('tape');", "equal"),
    "ava": ("6.4.1", "xo && ava", "const test = require('ava');", "is"),
    "tap": ("16.3.10", "tap test/*.js", "const { test } = require('tap');", "equal"),
}
EVERY = pytest.mark.parametrize(
    "package", ["tape", *(pytest.param(name, marks=pytest.mark.slow) for name in ("ava", "tap"))]
)


def file_with(package, *cases):
    _, _, head, equal = RUNNERS[package]
    test = "test('of {0}', async t => {{ t.{2}(require('../shop')({0}), {1}) }});"
    return "\n".join([head, *(test.format(*case, equal) for case in cases), ""])


def project(package):
    version, script, _, _ = RUNNERS[package]
    manifest = {"scripts": {"test": script}, "devDependencies": {package: version}}
    files = {"shop.js": "module.exports = n => n * n;", "test/shop.js": file_with(package, (0, 0))}
    return tree_of({"package.json": json.dumps(manifest), **files})


@EVERY
def test_a_new_test_proves_a_fix(package, cache):
    tests = file_with(package, (0, 0), (3, 6))
    files = {"shop.js": "module.exports = n => n * 2;", "test/shop.js": tests}

    report = judged(project(package), files, cache, "node", "npm")

    assert (report.reasons, report.cautions) == ([], [])
    assert report.fail_to_pass == ["test/shop.js::of 3"]


@pytest.mark.slow
@EVERY
def test_a_file_that_crashes_or_hangs_costs_only_its_own_tests(package, cache):
    require(shutil.which("npm"), "npm")
    base, profile, tests = (
        project(package),
        profile_of(limits={"test_s": 10}),
        file_with(package, (0, 0)),
    )
    tree = changed(
        base,
        {"test/a.js": f"{tests}throw new Error('no such thing')", "test/b.js": f"{tests}for (;;);"},
    )

    run = run_suite(environment_for(base, profile, cache), tree, profile)

    assert (run.cut_short, run.passed("test/shop.js::of 0")) == (None, True)
    assert set(map(file_of, run.failing)) == {"test/a.js", "test/b.js"}
    assert any("no such thing" in test + run.message(test) for test in run.failing)
