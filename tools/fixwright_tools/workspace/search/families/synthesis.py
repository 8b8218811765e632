"""Edits that add something: a call around a value, a term beside it, a new expression for it."""

import ast
from collections.abc import Iterator
from itertools import permutations

from fixwright_tools.workspace.search.candidate import grouped
from fixwright_tools.workspace.search.site import Site, is_term
from fixwright_tools.workspace.search.splices import Splice

CALLS = ("abs({})", "max({}, 0)", "int({})", "round({})", "round({}, 2)", "len({})", "sorted({})")
SUFFIXES = (".strip()", ".lower()", ".upper()", "[1:]", "[:-1]", ".copy()")
NEAREST = 8


def _computed(site: Site) -> list[ast.expr]:
    statement = site.statement
    unused = statement.value if isinstance(statement, ast.Expr) else None
    return [
        node
        for node in site.values
        if node is not unused and (is_term(node) or isinstance(node, ast.BinOp | ast.Call))
    ]


def roundings(site: Site) -> Iterator[list[Splice]]:
    """Division that rounds half up, or up, where it rounded down."""
    for node in site.expressions:
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv):
            left, right = site.operand(node.left), site.operand(node.right)
            biases = [f"{right} // 2", f"{right} - 1"]
            if isinstance(node.right, ast.Constant) and isinstance(node.right.value, int):
                biases = [str(node.right.value // 2), str(node.right.value - 1)]
            for bias in biases:
                yield [site.rewrite(node.left, f"{left} + {bias}")]
        elif isinstance(node, ast.Call) and site.source(node.func) == "int" and node.args:
            yield [site.rewrite(node.args[0], f"{site.operand(node.args[0])} + 0.5")]


def wrappings(site: Site) -> Iterator[list[Splice]]:
    for node in _computed(site):
        yield from ([site.rewrite(node, call.format(site.source(node)))] for call in CALLS)
        yield [site.rewrite(node, f"-{site.operand(node)}")]
        if not isinstance(node, ast.BinOp):
            yield from ([site.rewrite(node, site.operand(node) + end)] for end in SUFFIXES)


def longer_lists(site: Site) -> Iterator[list[Splice]]:
    for node in site.expressions:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            yield from _one_more(site, node.elts, site.terms)


def more_arguments(site: Site) -> Iterator[list[Splice]]:
    for node in site.expressions:
        if isinstance(node, ast.Call):
            yield from _one_more(site, node.args, site.terms[:NEAREST])


def _one_more(site: Site, items: list[ast.expr], terms: list[str]) -> Iterator[list[Splice]]:
    if items and not isinstance(last := items[-1], ast.GeneratorExp):
        present = set(map(site.source, items))
        for term in terms:
            if term not in present:
                yield [site.module.replace(last, f"{site.source(last)}, {term}")]


def added_terms(site: Site) -> Iterator[list[Splice]]:
    for node in _computed(site):
        for term in site.terms:
            for operator in "-+*":
                yield [site.rewrite(node, f"{site.operand(node)} {operator} {term}")]


def bounds(site: Site) -> Iterator[list[Splice]]:
    for node in _computed(site):
        for term in site.terms:
            for bound in ("min", "max") if term != site.source(node) else ():
                yield [site.rewrite(node, f"{bound}({site.source(node)}, {term})")]


def new_expressions(site: Site) -> Iterator[list[Splice]]:
    for node in _computed(site):
        for left, right in permutations(site.terms[:NEAREST], 2):
            for operator in ("-", "//", "+", "*") if left < right else ("-", "//"):
                yield [site.rewrite(node, f"{grouped(left)} {operator} {grouped(right)}")]
