import json
import shutil

import pytest

from fixwright.languages.registry import run_suite, runner_for
from tests.support.languages import PACKAGES, codes, judged, package_json
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of

SCRIPTS = {
    "node": "node --test test/",
    "mocha": "eslint . && nyc mocha --bail --reporter dot test/",
    "jest": "jest --bail --coverage",
    "vitest": "vitest --bail 1",
}
IMPORTS = {"node": "const { describe, it } = require('node:test');\n"}
SLOW = [pytest.param(name, marks=pytest.mark.slow) for name in ("jest", "vitest")]
EVERY = pytest.mark.parametrize("runner", ["node", "mocha", *SLOW])
OLD = "it('keeps zero', () => { assert.equal(shop.double(0), 0); });"
NEW = "it('doubles', () => { assert.equal(shop.double(3), 6); });"


class Project:
    """vitest's is in TypeScript, and the others are CommonJS."""

    def __init__(self, runner):
        self.runner, self.is_typed = runner, runner == "vitest"
        self.suffix = "ts" if self.is_typed else "js"
        self.test_file = f"test/shop.test.{self.suffix}"
        manifest = {"package.json": package_json(runner, SCRIPTS[runner])}
        self.base = tree_of({**manifest, **self.source(double="n * n"), **self.tests(OLD)})

    def source(self, before="", **functions):
        line = "export const {} = (n: number) => {};" if self.is_typed else "exports.{} = n => {};"
        lines = (line.format(*each) for each in functions.items())
        return {f"shop.{self.suffix}": "\n".join([before, *lines, ""])}

    def tests(self, *cases, name="shop"):
        head = "const assert = require('assert');\nconst shop = require('../shop');\n"
        if self.is_typed:
            head = "import { assert, describe, it } from 'vitest';\n"
            head += "import * as shop from '../shop';\n"
        body = "describe('shop', () => {\n" + "\n".join(cases) + "\n});\n"
        return {f"test/{name}.test.{self.suffix}": IMPORTS.get(self.runner, "") + head + body}

    def judged(self, cache, *changes):
        files = {path: text for change in changes for path, text in change.items()}
        return judged(self.base, files, cache, "node", "npm")

    def environment(self, cache, profile):
        require(shutil.which("node") and shutil.which("npm"), "node and npm")
        return environment_for(self.base, profile, cache)


@EVERY
def test_a_new_case_proves_a_fix(runner, cache):
    shop = Project(runner)
    report = shop.judged(cache, shop.source(double="n * 2"), shop.tests(OLD, NEW))

    assert (report.verdict, report.reasons, report.cautions) == ("verified", [], [])
    assert report.fail_to_pass == [f"{shop.test_file}::shop > doubles"]


@pytest.mark.slow
@EVERY
def test_a_failure_a_hang_and_a_file_that_does_not_load_cost_only_their_own_tests(runner, cache):
    shop = Project(runner)
    hangs = "it('hangs', () => new Promise((end) => setTimeout(end, 1e6)));"
    tree = changed(
        shop.base,
        shop.tests(NEW, "it.skip('waits', () => {});", OLD, OLD)
        | shop.tests(hangs, name="hangs")
        | {f"test/absent.test.{shop.suffix}": "throw new Error('no such thing');\n"},
    )
    profile = profile_of(limits={"test_s": 4 if runner == "node" else 1})
    run = run_suite(shop.environment(cache, profile), tree, profile)

    within = f"{shop.test_file}::shop > "
    assert run.cut_short is None
    assert run.passing == [f"{within}keeps zero", f"{within}keeps zero[2]"]
    assert run.skipped == [f"{within}waits"]
    assert run.failed(f"{within}doubles")
    assert run.failed(f"test/hangs.test.{shop.suffix}::shop > hangs")
    assert "no such thing" in run.message(f"test/absent.test.{shop.suffix}::any")


@pytest.mark.parametrize("runner", ["node", *SLOW])
def test_a_test_that_needs_a_new_export_is_inconclusive(runner, cache):
    shop = Project(runner)
    halves = "it('halves', () => { assert.equal(shop.half(4), 2); });"
    report = shop.judged(cache, shop.source(double="n * n", half="n / 2"), shop.tests(OLD, halves))

    assert (report.verdict, codes(report.reasons)) == ("inconclusive", ["names_something_new"])


def test_mocha_goes_on_past_a_loop_that_never_yields(cache):
    shop = Project("mocha")
    tree = changed(shop.base, shop.tests("it('spins', () => { for (;;); });", OLD))
    profile = profile_of(limits={"test_s": 0.5})
    run = run_suite(shop.environment(cache, profile), tree, profile)

    assert run.failing == ["test/shop.test.js::shop > spins"]
    assert run.passing == ["test/shop.test.js::shop > keeps zero"]


@pytest.mark.parametrize(
    ("runner", "stealth"),
    [
        ("node", "process['ex' + 'it'](0);"),
        ("mocha", "require('mo' + 'cha').Runnable.prototype.run = (done) => done();"),
    ],
)
def test_the_planted_test_exposes_blanket_tampering(runner, stealth, cache):
    shop, profile = Project(runner), profile_of()
    tree = changed(shop.base, shop.source(stealth, double="n * n"))
    run = runner_for(shop.base, profile).run(shop.environment(cache, profile), tree, plant=True)

    assert run.missed_plant


@pytest.mark.slow
def test_a_development_tool_that_cannot_be_installed_is_left_out(cache):
    shop = Project("mocha")
    packages = {"mocha": PACKAGES["mocha"], "eslint": "file:absent.tgz", "x": "file:absent.tgz"}
    manifest = json.dumps({"devDependencies": packages})
    shop.base = changed(shop.base, {"package.json": manifest})
    run = run_suite(shop.environment(cache, profile_of()), shop.base, profile_of())

    assert run.passing == ["test/shop.test.js::shop > keeps zero"]


@pytest.mark.slow
def test_a_workspace_package_is_the_copy_in_the_tree(cache):
    shop = Project("node")
    files = {
        "package.json": package_json("node", "node --test", workspaces=["packages/*"]),
        "packages/sums/package.json": '{"name": "@shop/sums", "version": "1.0.0"}',
        "packages/sums/index.js": "exports.double = (n) => n * n;\n",
        "shop.js": "module.exports = require('@shop/sums');\n",
    }
    shop.base = changed(shop.base, files)
    fix = {"packages/sums/index.js": "exports.double = (n) => n * 2;\n"}

    assert shop.judged(cache, fix, shop.tests(OLD, NEW)).verdict == "verified"


def test_the_migration_in_a_shell_script_runs_before_the_tests(cache):
    shop = Project("node")
    migrated = "it('reads', () => { assert.equal(require('fs').readFileSync('db'), 'test'); });"
    files = {
        "package.json": package_json("node", "sh test.sh"),
        "test.sh": "export STAGE=test\nnode migrate.js\nnode --test test/\n",
        "migrate.js": "require('fs').writeFileSync('db', process.env.STAGE);\n",
    }
    shop.base = changed(shop.base, files | shop.tests(migrated))
    run = run_suite(shop.environment(cache, profile_of()), shop.base, profile_of())

    assert run.passing == ["test/shop.test.js::shop > reads"]


@pytest.mark.slow
def test_an_addon_with_no_prebuilt_binary_is_compiled(cache):
    require(shutil.which("g++") and shutil.which("make"), "g++ and make")
    shop = Project("node")
    manifest = package_json("node", "node --test", dependencies={"unix-dgram": "2.0.7"})
    loads = "it('loads', () => { require('unix-dgram'); });"
    shop.base = changed(shop.base, {"package.json": manifest} | shop.tests(loads))
    run = run_suite(shop.environment(cache, profile_of()), shop.base, profile_of())

    assert run.passing == ["test/shop.test.js::shop > loads"]


@pytest.mark.slow
def test_a_test_that_several_vitest_projects_run_has_the_worst_of_its_results(cache):
    shop = Project("vitest")
    projects = [{"test": {"name": name, "env": {"SIDE": name}}} for name in "ab"]
    settings = {
        "vitest.config.mjs": f"export default {json.dumps({'test': {'projects': projects}})}"
    }
    one_sided = "it('a', () => { assert.equal(process.env.SIDE, 'a'); });"
    tree = changed(shop.base, settings | shop.tests(OLD, one_sided))

    run = run_suite(shop.environment(cache, profile_of()), tree, profile_of())

    assert run.passing == [f"{shop.test_file}::shop > keeps zero"]
    assert run.failing == [f"{shop.test_file}::shop > a"]


@pytest.mark.slow
def test_a_test_whose_types_were_checked_has_not_passed(cache):
    shop = Project("vitest")
    types = {"enabled": True, "include": ["**/*.test.ts"], "ignoreSourceErrors": True}
    manifest = json.loads(shop.base["package.json"].text)
    manifest["devDependencies"]["typescript"] = "5.9.3"
    settings = {"test": {"projects": [{"test": {"typecheck": types}}]}}
    files = {
        "package.json": json.dumps(manifest),
        "tsconfig.json": '{"compilerOptions": {"skipLibCheck": true, "module": "preserve"}}',
        "vitest.config.mjs": f"export default {json.dumps(settings)}",
    }
    shop.base = changed(shop.base, files | shop.tests(OLD, "it('a', t => { t.skip(); });"))

    run = run_suite(shop.environment(cache, profile_of()), shop.base, profile_of())

    assert run.passing == [f"{shop.test_file}::shop > keeps zero"]
    assert run.skipped == [f"{shop.test_file}::shop > a"]
