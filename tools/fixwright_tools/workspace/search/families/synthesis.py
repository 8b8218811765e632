"""Edits that add something: a call around a value, a term beside it, a new expression for it."""

import ast
from collections.abc import Iterator
from itertools import permutations

from fixwright_tools.workspace.search.candidate import grouped
from fixwright_tools.workspace.search.module import is_term, names_read, parameters
from fixwright_tools.workspace.search.site import Site
from fixwright_tools.workspace.search.splices import Splice

CALLS = (
    *("str({})", "list({})"),
    *("abs({})", "max({}, 0)", "int({})", "round({})", "round({}, 2)", "len({})", "sorted({})"),
)
SUFFIXES = (".strip()", ".lower()", ".upper()", "[1:]", "[:-1]", "[::-1]", ".copy()")
SCALINGS = (" * 2", " // 2", " ** 2")
NEAREST = 8


def _computed(site: Site) -> list[ast.expr]:
    return [n for n in site.quantities if is_term(n) or isinstance(n, ast.BinOp | ast.Call)]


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
        yield from ([site.rewrite(node, site.operand(node) + end)] for end in SCALINGS)
        if not isinstance(node, ast.BinOp):
            yield from ([site.rewrite(node, site.operand(node) + end)] for end in SUFFIXES)


def longer_lists(site: Site) -> Iterator[list[Splice]]:
    for node in site.expressions:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            yield from _one_more(site, node.elts, site.terms)
        if isinstance(node, ast.List) and not node.elts:
            yield from ([site.module.replace(node, f"[{term}]")] for term in site.terms[:NEAREST])


def more_arguments(site: Site) -> Iterator[list[Splice]]:
    for node in site.expressions:
        if isinstance(node, ast.Call):
            yield from _one_more(site, node.args, [*site.terms[:NEAREST], "0", "1"])
            if not node.args and not node.keywords:
                at = site.module.end(node) - 1
                yield from (
                    [Splice(site.module.path, at, at, e)] for e in ["0", *site.terms[:NEAREST]]
                )


def forwarded_options(site: Site) -> Iterator[list[Splice]]:
    """Pass on, by name, a parameter of the function that the call was not given."""
    given = [each.arg for each in parameters(site.function)] if site.function else []
    for node in site.expressions:
        if isinstance(node, ast.Call) and (items := [*node.args, *node.keywords]):
            passed = names_read(node) | {"self", "cls", *(each.arg for each in node.keywords)}
            options = [f"{name}={name}" for name in given if name not in passed]
            options += ["reverse=True"] if site.source(node.func) == "sorted" else []
            at = max(map(site.module.end, items))
            yield from ([Splice(site.module.path, at, at, f", {option}")] for option in options)


def slices(site: Site) -> Iterator[list[Splice]]:
    """Only part of a sequence: up to or from a variable, or with a bound that was left open."""
    names = [term for term in site.terms if term in site.variables][:NEAREST]
    for node in site.expressions:
        if isinstance(node, ast.Slice) and not node.step:
            low, high = (site.source(each) if each else "" for each in (node.lower, node.upper))
            parts = [f"{high}:{low}", *([f"{low}:", f":{high}"] if low and high else [])]
            parts += [f"{end}:{high}" for end in ["1", *names] if not low]
            parts += [f"{low}:{end}" for end in ["-1", *names] if not high]
            yield from ([site.module.replace(node, part)] for part in parts)
        elif is_term(node) and node in site.quantities:
            for name in (name for name in names if name != site.source(node)):
                for part in (f"[{name}:]", f"[:{name}]"):
                    yield [site.rewrite(node, site.source(node) + part)]


def _one_more(site: Site, items: list[ast.expr], terms: list[str]) -> Iterator[list[Splice]]:
    if items and not isinstance(last := items[-1], ast.GeneratorExp):
        present = set(map(site.source, items))
        for term in terms:
            if term not in present:
                yield [site.module.replace(last, f"{site.source(last)}, {term}")]


def added_terms(site: Site) -> Iterator[list[Splice]]:
    sequences = [node for node in site.quantities if isinstance(node, ast.List | ast.ListComp)]
    for term in site.terms:
        for node in _computed(site):
            for operator in "-+*":
                yield [site.rewrite(node, f"{site.operand(node)} {operator} {term}")]
        for node in sequences:  # their order matters
            yield [site.rewrite(node, f"{term} + {site.operand(node)}")]
            yield [site.rewrite(node, f"{site.operand(node)} + {term}")]


def bounds(site: Site) -> Iterator[list[Splice]]:
    for term in site.terms:
        for node in _computed(site):
            for bound in ("min", "max") if term != site.source(node) else ():
                yield [site.rewrite(node, f"{bound}({site.source(node)}, {term})")]


def new_expressions(site: Site) -> Iterator[list[Splice]]:
    for node in _computed(site):
        for left, right in permutations(site.terms[:NEAREST], 2):
            for operator in ("-", "//", "+", "*") if left < right else ("-", "//"):
                yield [site.rewrite(node, f"{grouped(left)} {operator} {grouped(right)}")]
