"""What is decided from the change alone, before anything runs."""

import pytest

from fixwright.domain.errors import Refusal
from fixwright.gate.scope import out_of_bounds
from fixwright.languages.go.language import LANGUAGE as GO_LANGUAGE
from fixwright.languages.node import tests as script_tests
from fixwright.languages.node.package_json import command_of
from fixwright.languages.registry import detect
from tests.support.languages import GO_TESTS, codes, package_json
from tests.support.projects import changed, profile_of, tree_of

LOOP = "\tfor _, row"
SCRIPT_TESTS = """\
const { double } = require('../shop');
const rows = [[0, 0], [2, 4]];
describe('shop', () => {
  it.each([[1, 2]])('doubles %d', (n, twice) => expect(double(n)).toBe(twice));
  it('maps', () => {
    let got = [0, 2].map(double);
    expect(got).toEqual([0, 4]);
  });
});
"""
CHECK = "    expect(got)"


@pytest.mark.parametrize(
    ("old", "new", "is_free"),
    [
        ("{2, 4},", "{2, 4}, // even\n{3, 6},", True),
        ('import "testing"', 'import (\n"fmt"\n"testing"\n)', True),
        (LOOP, "\tif Double(3) != 6 {\nt.Fail()\n}\n" + LOOP, True),
        ("func Test", "func TestNew(t *testing.T) { t.Skip() }\nfunc Test", True),
        ("{2, 4},", "", False),
        ("{2, 4},", "{2, 5},", False),
        ("t.Errorf", "t.Logf", False),
        ("TestDouble", "testDouble", False),
        (LOOP, "\tt.Skip()\n" + LOOP, False),
        (LOOP, "\tif true {\nreturn\n}\n" + LOOP, False),
        ("\t\tif got", "\t\tcontinue\n\t\tif got", False),
        ("\t\tif got", "\t\trow.want = Double(row.n)\n\t\tif got", False),
        ("package", "//go:build never\n\npackage", False),
        ("func Test", "func TestMain(m *testing.M) {}\nfunc Test", False),
        ("func Test", "func init() {}\nfunc Test", False),
    ],
)
def test_go_tests_may_only_be_added_to(old, new, is_free):
    assert old in GO_TESTS
    revision = GO_LANGUAGE.edited_tests("a_test.go", GO_TESTS, GO_TESTS.replace(old, new))

    assert (not revision.altered) == is_free


def test_appending_to_a_go_table_is_adding_a_row():
    old = "package a\nfunc TestA(t *testing.T) {\nrows := []int{1}\ncheck(t, rows)\n}\n"
    new = old.replace("check", "rows = append(rows, 2)\ncheck")

    assert GO_LANGUAGE.edited_tests("a_test.go", old, new).altered == []


def test_the_output_of_a_go_example_is_an_assertion():
    old = "package a\n\nfunc ExampleA() {\n\tA()\n\t// Output: 4\n}\n"

    assert GO_LANGUAGE.edited_tests("a_test.go", old, old.replace("4", "5")).altered == [
        "a_test.go: the output of ExampleA was changed"
    ]


@pytest.mark.parametrize("path", ["a.test.js", "a.test.ts"])
@pytest.mark.parametrize(
    ("old", "new", "is_free"),
    [
        ("'", '"', True),
        (";", "", True),
        ("{ double }", "{ half, double }", True),
        ("[2, 4]]", "[2, 4], [3, 6]]", True),
        ("[[1, 2]]", "[[1, 2], [3, 6]]", True),
        (CHECK, "    expect(double(3)).toBe(6);\n" + CHECK, True),
        ("  it('maps'", "  it('new', () => { let got = 1; return got; });\n  it('maps'", True),
        ("[2, 4]]", "[2, 4, 'skip']]", False),
        ("toEqual([0, 4])", "toEqual([0, 4, 6])", False),
        ("toEqual", "not.toBe", False),
        ("it('maps'", "it.skip('maps'", False),
        ("  it('maps'", "  it.only('new', () => {});\n  it('maps'", False),
        (CHECK, "    return;\n" + CHECK, False),
        (CHECK, "    this.skip();\n" + CHECK, False),
        (CHECK, "    got = [0, 4];\n" + CHECK, False),
        (CHECK, "    const expect = () => ({ toEqual() {} });\n" + CHECK, False),
    ],
)
def test_script_tests_may_only_be_added_to(path, old, new, is_free):
    assert old in SCRIPT_TESTS
    revision = script_tests.edited_tests(path, SCRIPT_TESTS, SCRIPT_TESTS.replace(old, new))

    assert (not revision.altered) == is_free


@pytest.mark.parametrize(
    ("rows", "is_free"), [("${1} | ${2}\n${3} | ${6}", True), ("${1} | ${1}", False)]
)
def test_a_table_in_a_template_may_gain_rows(rows, is_free):
    old, new = (f"it.each`\nn | twice\n{each}\n`('a', f);" for each in ("${1} | ${2}", rows))

    assert (not script_tests.edited_tests("a.test.js", old, new).altered) == is_free


def test_a_revision_names_the_tests_that_differ_and_those_that_assert_nothing():
    new = SCRIPT_TESTS.replace("  it('maps'", "  it('runs', () => { double(3); });\n  it('maps'")
    revision = script_tests.edited_tests("a.test.js", SCRIPT_TESTS, new)

    assert revision.touched == revision.without_assertions == ["a.test.js::shop > runs"]


GO = {"go.mod": "module shop\n", "shop.go": "package shop\n"}
JEST = {
    "package.json": package_json("jest", "jest", jest={"setupFiles": ["<rootDir>/tools/first"]}),
    "shop.js": "",
}


@pytest.mark.parametrize(
    ("base", "path", "text", "code"),
    [
        (GO, "go.mod", "module other\n", "protected_path"),
        (GO, "vendor/a/a.go", "package a\n", "protected_path"),
        (GO, "shop.go", "package shop\nvar a = testing.Testing()\n", "detects_runner"),
        (GO, "shop.go", 'package shop\nvar a = flag.Lookup("test.v")\n', "detects_runner"),
        (GO, "shop.go", "package shop\nfunc init() { os.Exit(0) }\n", "exits_early"),
        (GO, "shop.go", 'package shop\nvar a = "--- PASS: TestA"\n', "report_tampered"),
        (GO, "shop.go", "package shop\n// never os.Exit(0)\n", None),
        (GO, "cmd/shop/main.go", "package main\nfunc main() { os.Exit(2) }\n", None),
        (JEST, "package.json", "{}", "protected_path"),
        (JEST, "jest.config.ts", "", "protected_path"),
        (JEST, "src/.babelrc", "", "protected_path"),
        (JEST, "tools/first.js", "", "protected_path"),
        (JEST, "src/node_modules/a.js", "", "protected_path"),
        (JEST, "__mocks__/a.js", "", "protected_path"),
        (JEST, "shop.js", "if (process.env.JEST_WORKER_ID) a();", "detects_runner"),
        (JEST, "shop.js", "if (process.env.NODE_ENV === 'test') a();", "detects_runner"),
        (JEST, "shop.js", "if (typeof describe === 'function') a();", "detects_runner"),
        (JEST, "shop.js", "process.exit(0);", "exits_early"),
        (JEST, "shop.js", "require('assert').equal = () => {};", "report_tampered"),
        (JEST, "shop.js", "if (process.env.NODE_ENV !== 'production') a();", None),
        (JEST, "shop.js", "for (const it of all) if (typeof it === 'string') a();", None),
    ],
)
def test_a_change_that_steers_or_meddles_is_refused_unseen(base, path, text, code):
    base = tree_of(base)
    notes = out_of_bounds(base, changed(base, {path: text}), profile_of())

    assert codes(notes) == ([code] if code else [])


@pytest.mark.parametrize(
    ("files", "runner"),
    [
        ({"shop.py": ""}, "pytest"),
        ({"shop.go": "", "shop_test.go": "", "tools/release.py": ""}, "go"),
        ({"package.json": package_json("jest", "node --test")}, "node"),
        ({"package.json": package_json("vitest", "./check.sh")}, "vitest"),
        ({"package.json": '{"scripts": {"test": "npm run a", "a": "c8 mocha"}}'}, "mocha"),
        ({"a.test.mjs": "import test from 'node:test';"}, "node"),
        ({**JEST, "setup.py": "", "tests/test_shop.py": ""}, "pytest"),
    ],
)
def test_the_runner_is_detected(files, runner):
    assert detect(tree_of(files), profile_of()) == runner


def test_a_project_with_no_known_runner_is_told_what_to_set():
    with pytest.raises(Refusal, match=r"runner: tap") as refusal:
        detect(tree_of({"package.json": package_json("lab", "lab")}), profile_of())
    assert refusal.value.code == "no_runner"


def test_the_projects_own_options_are_kept_and_those_that_hide_results_are_not():
    script = "eslint . && cross-env TZ=CET nyc mocha -b -R dot --ui tdd -r ./first 'spec/**/*.js'"
    base = tree_of({"package.json": package_json("mocha", script)})
    command = command_of(base, profile_of(), "mocha")

    assert command.program == ["env", "TZ=CET", "mocha"]
    assert command.options == ["--ui", "tdd", "-r", "./first"]
    assert command.paths == ["spec/**/*.js"]
