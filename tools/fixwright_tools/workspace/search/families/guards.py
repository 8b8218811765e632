"""Edits that add a condition. None compares with a value from a request: that is a special case."""

import ast
from collections.abc import Iterable, Iterator
from itertools import permutations

from fixwright_tools.workspace.search.module import names_read
from fixwright_tools.workspace.search.site import Site
from fixwright_tools.workspace.search.splices import Splice

NEAREST = 6
_PLAIN = ast.Constant | ast.Name | ast.List | None


def narrower_conditions(site: Site) -> Iterator[list[Splice]]:
    """What the statement itself reads comes first: a guard is most often there to protect that."""
    own = (
        names_read(site.statement) if not site.tests else set().union(*map(names_read, site.tests))
    )
    terms = sorted(site.terms, key=lambda term: term not in own)
    forms = ("{} is None", "{} is not None", "not {}", "{}")
    return _joined(site, [form.format(term) for term in terms for form in forms])


def comparisons(site: Site) -> Iterator[list[Splice]]:
    """Between two variables. A named constant would be a value to branch on, like any other."""
    variables = [term for term in site.terms if not term.isupper()]
    tests = [
        f"{left} {operator} {right}"
        for left, right in permutations(variables[:NEAREST], 2)
        for operator in (("<", "<=", "==", "!=") if left < right else ("<", "<="))
    ]
    return _joined(site, tests)


def _joined(site: Site, tests: Iterable[str]) -> Iterator[list[Splice]]:
    for node in site.tests:
        old = site.operand(node)
        for test in tests if not isinstance(node, ast.Constant) else ():
            yield from ([site.rewrite(node, f"{test} {joint} {old}")] for joint in ("and", "or"))


def early_exits(site: Site) -> Iterator[list[Splice]]:
    """Leave, in a way that the function already does, when a value is missing or empty."""
    module, statement = site.module, site.statement
    if not site.function or not module.stands_alone(statement):
        return
    if site.is_elif:
        return

    exits = [
        module.source(node)
        for node in ast.walk(site.function)
        if isinstance(node, ast.Return) and isinstance(node.value, _PLAIN)
    ]
    if any(isinstance(each, ast.For | ast.While) for each in module.ancestors(statement)):
        exits.append("continue")
    step = module.indent(site.function.body[0]).removeprefix(module.indent(site.function))
    for term in site.terms[:NEAREST]:
        for test in (f"not {term}", f"{term} is None", f"{term} < 0"):
            for leave in dict.fromkeys([*exits, "return 0", "return None"]):
                yield [module.insert_before(statement, [f"if {test}:", step + leave])]
