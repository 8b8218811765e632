"""Edits to operators: another one, the other side of a boundary, or one operand fewer."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from fixwright_tools.workspace.search.site import Site
from fixwright_tools.workspace.search.splices import Splice

BOUNDARIES = {"<": ["<="], "<=": ["<"], ">": [">="], ">=": [">"]}
_ARITHMETIC = {
    "+": ["-", "*"],
    "-": ["+", "*"],
    "*": ["+", "-", "//", "/", "**"],
    "/": ["//", "*"],
    "//": ["/", "*", "%"],
    "%": ["//"],
    "**": ["*"],
    "&": ["|", "^"],
    "|": ["&", "^"],
    "^": ["&", "|"],
    "<<": [">>"],
    ">>": ["<<"],
}
OTHERS = {
    **_ARITHMETIC,
    **{f"{old}=": [*(f"{new}=" for new in news), "="] for old, news in _ARITHMETIC.items()},
    "=": ["+=", "-="],
    "<": [">", ">=", "==", "!="],
    "<=": [">=", ">", "=="],
    ">": ["<", "<=", "==", "!="],
    ">=": ["<=", "<", "=="],
    "==": ["!=", "<=", ">="],
    "!=": ["==", "<", ">"],
    "in": ["not in"],
    "not in": ["in"],
    "is": ["is not", "=="],
    "is not": ["is", "!="],
    "and": ["or"],
    "or": ["and"],
}
_OPPOSITE_PAIRS = [
    ("min", "max"),
    ("any", "all"),
    ("floor", "ceil"),
    ("int", "round"),
    ("lower", "upper"),
    ("startswith", "endswith"),
    ("append", "extend"),
    ("ROUND_DOWN", "ROUND_HALF_UP"),
    ("ROUND_HALF_EVEN", "ROUND_HALF_UP"),
]
_TOKEN = re.compile(r"#.*|(not in|is not|[^\s()\\#]+)")


def boundaries(site: Site) -> Iterator[list[Splice]]:
    return _swaps(site, BOUNDARIES)


def other_operators(site: Site) -> Iterator[list[Splice]]:
    return _swaps(site, OTHERS)


def _swaps(site: Site, table: Mapping[str, Sequence[str]]) -> Iterator[list[Splice]]:
    module = site.module
    for node in [site.statement, *site.expressions]:
        for left, right in pairwise(_operands(node)):
            between = _TOKEN.finditer(module.text, module.end(left), module.start(right))
            if token := next((found for found in between if found[1]), None):
                for other in table.get(token[1], ()):
                    yield [Splice(module.path, *token.span(), other)]


def _operands(node: ast.AST) -> list[ast.expr]:
    match node:
        case ast.BinOp(left=left, right=right) | ast.AugAssign(target=left, value=right):
            return [left, right]
        case ast.Assign(targets=[left], value=right):
            return [left, right]
        case ast.Compare():
            return [node.left, *node.comparators]
        case ast.BoolOp():
            return node.values
    return []


def dropped_operands(site: Site) -> Iterator[list[Splice]]:
    for node in site.expressions:
        for kept in _parts(node):
            yield [site.rewrite(node, site.source(kept))]
        if isinstance(node, ast.BoolOp) and len(node.values) > 2:
            joint = " and " if isinstance(node.op, ast.And) else " or "
            for dropped in node.values:
                rest = (site.operand(value) for value in node.values if value is not dropped)
                yield [site.rewrite(node, joint.join(rest))]


def _parts(node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.BinOp(left=left, right=right) | ast.BoolOp(values=[left, right]):
            return [left, right]
        case ast.IfExp():
            return [node.body, node.orelse]
        case ast.UnaryOp(operand=only) | ast.Subscript(value=only, slice=ast.Slice()):
            return [only]
    return []


def dropped_calls(site: Site) -> Iterator[list[Splice]]:
    """`x` for `f(x)` or `x.f()`."""
    for node in site.expressions:
        if isinstance(node, ast.Call) and not isinstance(site.module.parents[node], ast.Expr):
            receiver = [node.func.value] if isinstance(node.func, ast.Attribute) else []
            for kept in node.args or receiver:
                if not isinstance(kept, ast.Constant | ast.Starred):
                    yield [site.rewrite(node, site.source(kept))]


def opposites(site: Site) -> Iterator[list[Splice]]:
    """`max` for `min`, `break` for `continue`, a condition for its negation."""
    module, statement = site.module, site.statement
    if isinstance(statement, ast.Break | ast.Continue):
        other = "continue" if isinstance(statement, ast.Break) else "break"
        yield [module.replace(statement, other)]

    for node in [statement, *site.expressions]:
        if isinstance(node, ast.If | ast.While | ast.IfExp) and not isinstance(
            node.test, ast.Compare | ast.UnaryOp
        ):
            yield [module.replace(node.test, f"not {site.operand(node.test)}")]
        elif isinstance(node, ast.Constant) and isinstance(node.value, bool):
            yield [module.replace(node, str(not node.value))]
        elif isinstance(node, ast.Name | ast.Attribute):
            name, end = node.id if isinstance(node, ast.Name) else node.attr, module.end(node)
            for pair in _OPPOSITE_PAIRS:
                if name in pair:
                    yield [Splice(module.path, end - len(name), end, pair[name == pair[0]])]
