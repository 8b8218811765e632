"""Edits that add a condition. None compares with a value from a request: that is a special case."""

import ast
from collections.abc import Iterable, Iterator
from itertools import permutations

from fixwright_tools.workspace.search.site import Site
from fixwright_tools.workspace.search.splices import Splice

NEAREST = 6


def narrower_conditions(site: Site) -> Iterator[list[Splice]]:
    forms = ("{}", "not {}", "{} is None", "{} is not None")
    return _joined(site, [form.format(term) for term in site.terms for form in forms])


def comparisons(site: Site) -> Iterator[list[Splice]]:
    tests = [
        f"{left} {operator} {right}"
        for left, right in permutations(site.terms[:NEAREST], 2)
        for operator in (("<", "<=", "==", "!=") if left < right else ("<", "<="))
    ]
    return _joined(site, tests)


def _joined(site: Site, tests: Iterable[str]) -> Iterator[list[Splice]]:
    for node in [site.statement, *site.expressions]:
        if isinstance(node, ast.If | ast.While | ast.IfExp):
            old = site.operand(node.test)
            for test in tests:
                for joint in ("and", "or"):
                    yield [site.rewrite(node.test, f"{test} {joint} {old}")]


def early_exits(site: Site) -> Iterator[list[Splice]]:
    """Leave, in a way that the function already does, when a value is missing or empty."""
    module, statement = site.module, site.statement
    if not site.function or not module.stands_alone(statement):
        return
    if module.source(statement).startswith("elif"):
        return

    exits = [
        module.source(node)
        for node in ast.walk(site.function)
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Constant | ast.Name | None)
    ]
    if any(isinstance(each, ast.For | ast.While) for each in module.ancestors(statement)):
        exits.append("continue")
    step = module.indent(site.function.body[0]).removeprefix(module.indent(site.function))
    for term in site.terms[:NEAREST]:
        for test in (f"not {term}", f"{term} is None", f"{term} < 0"):
            for leave in dict.fromkeys([*exits, "return 0"]):
                yield [module.insert_before(statement, [f"if {test}:", step + leave])]
