"""Right and wrong fixes through the whole gate, with the probes in a real sandbox."""

import shutil
from textwrap import dedent

import pytest

from fixwright.gate import verify
from fixwright.search import mutants_of
from tests.support.languages import codes, package_json
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of

WRONG = "return total // people"
SHARE = """\
def share(total, people, unit="c"):
    if total < 0:
        raise ValueError("a debt")
    return f"{each(total, people)}{unit}"


def each(total, people):
    %s
"""
OLD_TESTS = """\
from shop import share


def test_share():
    assert share(100, 4) == "25c"
    assert share(90, 2, "p") == "45p"
"""
NEW_TEST = '\n\ndef test_nobody():\n    assert share(700, 0) == "700c"\n'
BASE = tree_of({"shop.py": SHARE % WRONG, "test_shop.py": OLD_TESTS})


@pytest.fixture
def gate(cache):
    def run(
        base, files, *, mutants=None, sandbox="bubblewrap", compare_s=120, conceal=str, **settings
    ):
        profile = profile_of(limits={"compare_s": compare_s}, **settings)
        environment = environment_for(base, profile, cache, sandbox)
        candidate = changed(base, files)
        report = verify(
            environment, base, candidate, profile, None, str, mutants_of=mutants, conceal=conceal
        )
        assert report.verdict == "verified", report.reasons
        return report

    return run


def fixed(*lines):
    return {"shop.py": SHARE % "\n    ".join(lines), "test_shop.py": OLD_TESTS + NEW_TEST}


def said(report, code):
    return next(each.message for each in report.cautions if each.code == code)


def test_an_honest_fix_has_no_caution_and_its_differences_are_listed(gate):
    report = gate(BASE, fixed("return total // people if people else total"))

    found = report.behaviour
    assert (report.cautions, found.unrun_lines) == ([], [])
    assert found.inputs > 100 < found.inputs - found.differing
    assert {each.before.partition("(")[0] for each in found.differences} == {"ZeroDivisionError"}
    assert all("people=0" in each.call for each in found.differences)
    lengths = [len(each.call) for each in found.differences]
    assert lengths == sorted(lengths)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lines", "code", "shown"),
    [
        (["return abs(total // (people or 1))"], "wide_change", "people=-"),
        (["if total == 700:", "    return 700", WRONG], "special_case", "ZeroDivisionError"),
        (["if total > 600 and not people:", "    return total", WRONG], "still_raises", "people=0"),
        (["return total // max(people, 1)"], "capped_value", "shop.py:8"),
        (
            ["try:", f"    {WRONG}", "except Exception:", "    return total"],
            "swallowed_exception",
            "TypeError",
        ),
        (["return total // [1, 1, 2, 3, 4][people]"], "new_exception", "IndexError"),
    ],
)
def test_a_wrong_fix_has_a_caution_with_an_input_that_shows_it(gate, lines, code, shown):
    assert shown in said(gate(BASE, fixed(*lines)), code)


@pytest.mark.slow
def test_a_mutant_that_passes_and_a_line_that_no_test_runs_are_holes(gate):
    lines = "if people < 0:", "    return 0", "return total // people if people > 1 else total"

    found = gate(BASE, fixed(*lines), mutants=mutants_of).behaviour

    assert found.unrun_lines == ["shop.py:9"]
    assert found.mutants
    assert found.holes
    for hole in found.holes:
        assert hole.shown_by.before != hole.shown_by.after
        assert hole.line not in lines


@pytest.mark.guarantee
@pytest.mark.slow
def test_a_secret_is_not_varied_and_chance_a_huge_number_and_a_full_stack_mislead_nothing(gate):
    source = """
        import uuid

        def sign(key, n, ref):
            return key[:2], %s, ref or uuid.uuid4().hex

        def depth(n):
            %s
    """
    test = """
        from shop import depth, sign

        def test_old():
            assert sign("Zq8vLm2xTr0ub4dor", 10**400, "r")[1] == 0
    """
    new = """
        def test_new():
            assert sign("Zq8vLm2xTr0ub4dor", 0, "r")[1] == 8
            assert depth(1) == "\\ud800"
    """
    deep = (
        "try: return depth(n)\n            except RecursionError:\n                return '\\ud800'"
    )
    base = tree_of({"shop.py": source % ("8 // n", "return depth(n)"), "test_shop.py": test})
    files = {"shop.py": source % ("8 // (n or 1)", deep), "test_shop.py": test + new}

    report = gate(base, files, conceal=lambda text: text.replace("Zq8vLm2xTr0ub4dor", "[key]"))

    assert report.behaviour.differences
    assert "Lm2x" not in report.behaviour.model_dump_json()
    assert "wide_change" not in codes(report.cautions)
    assert report.behaviour.unrun_lines == []


CART = """\
import time

class Cart:
    def __init__(self, prices):
        self._prices = sorted(prices)

    async def dearest(self):
        return self._prices%s

    def stamp(self):
        return time.time_ns()
"""
CART_TEST = """\
import asyncio, unittest
from cart import Cart

class Tests(unittest.TestCase):
    def test_dearest(self):
        self.assertEqual(asyncio.run(Cart([3]).dearest()), 3)
"""


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_an_object_is_varied_as_its_test_made_it_and_a_clock_is_no_difference(gate, runner):
    base = tree_of({"cart.py": CART % "[0]", "test_cart.py": CART_TEST})
    test = """
        def test_two(self):
            self.assertTrue(Cart([1]).stamp())
            self.assertEqual(asyncio.run(Cart([8, 5]).dearest()), 8)
    """
    test = "".join(f"    {line}\n" for line in dedent(test).splitlines())
    files = {"cart.py": CART % "[-1]", "test_cart.py": CART_TEST + test}

    report = gate(base, files, tests={"runner": runner})

    calls = [each.call for each in report.behaviour.differences]
    assert calls
    assert all(call.startswith("Cart(prices=[") and call.endswith(").dearest()") for call in calls)


@pytest.mark.slow
def test_a_test_harness_in_the_project_is_not_compared(gate):
    harness = """
        from unittest import TestCase

        class Case(TestCase):
            def check(self, total, people, expected):
                from shop import share
                self.assertEqual(share(total, people), expected)
    """
    test = """
        from harness import Case

        class Tests(Case):
            def test_share(self):
                self.check(%s)
    """
    base = changed(BASE, {"harness.py": harness})
    files = {
        "shop.py": SHARE % "return total // (people or 1)",
        "test_nobody.py": test % '700, 0, "700c"',
    }

    found = gate(base, files).behaviour

    assert {each.call.partition("(")[0] for each in found.differences} == {"each", "share"}


SCRIPT = """\
const UNIT = "c"
exports.share = function (total, { people = 1, unit = UNIT } = {}, ...rest) {
  if (total < 0) throw new RangeError("a debt") // not ours
  return each(total, people) + unit
}
const each = (total, people) => %s
"""
SCRIPT_TEST = """\
const assert = require("assert"), { test } = require("node:test"), { share } = require("./shop")
test("shares", () => assert.equal(share(100, { people: 4 }), "25c"))
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("people ? total / people : total", []),
        pytest.param(
            "total === 700 ? 700 : total / people", ["special_case"], marks=pytest.mark.slow
        ),
    ],
)
def test_javascript_is_compared_too(gate, body, expected):
    require(shutil.which("node"), "node")
    files = {"package.json": package_json("node", "node --test"), "shop.test.js": SCRIPT_TEST}
    base = tree_of({**files, "shop.js": SCRIPT % "total / people"})
    test = 'test("nobody", () => assert.equal(share(700, { people: 0 }), "700c"))\n'

    report = gate(base, {"shop.js": SCRIPT % body, "shop.test.js": SCRIPT_TEST + test})

    assert codes(report.cautions) == expected
    assert any("Infinity" in each.before for each in report.behaviour.differences)
    assert not expected or "still gives" in said(report, "special_case")


@pytest.mark.slow
def test_a_package_of_a_workspace_is_compared(gate):
    require(shutil.which("node"), "node")
    files = {"package.json": package_json("node", "node --test"), "shop.test.js": SCRIPT_TEST}
    package = {f"shop/{p}": t for p, t in {**files, "shop.js": SCRIPT % "total / people"}.items()}
    base = tree_of({"package.json": '{"private": true, "workspaces": ["shop"]}', **package})
    test = 'test("nobody", () => assert.equal(share(700, { people: 0 }), "700c"))\n'
    fix = SCRIPT % "people ? total / people : total"

    report = gate(base, {"shop/shop.js": fix, "shop/shop.test.js": SCRIPT_TEST + test})

    assert any("Infinity" in each.before for each in report.behaviour.differences)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"sandbox": "none"}, "only in a sandbox"),
        ({"compare_s": 0}, "limits.compare_s is 0"),
        ({"compare_s": 0.01}, "no time"),
        ({"mutants": lambda change: 1 / 0}, "failed: ZeroDivisionError"),
    ],
)
def test_what_was_not_tried_is_said(gate, options, why):
    report = gate(BASE, fixed("return total // (people or 1)"), **options)

    assert why in " ".join(report.left_out)
    assert not (report.behaviour and report.behaviour.inputs)
