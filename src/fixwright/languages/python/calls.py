"""Python's part in comparing old with new. The reporters hold the probe itself."""

import ast
from collections.abc import Sequence

from fixwright.domain.tree import Tree
from fixwright.languages.calls import CallProbe, Lines, Orders
from fixwright.languages.crashes import Probed
from fixwright.languages.python.syntax import Definition, nodes_in

_LEAVES_NO_TRACE = (
    Definition | ast.Global | ast.Nonlocal | ast.Try | ast.Pass | ast.Continue | ast.Break
)


class PythonCallProbe(CallProbe):
    def install(self, tree: Tree, orders: Orders) -> Probed:
        return Probed(tree, {})

    def command(self, command: Sequence[str]) -> Sequence[str]:
        return ["env", "PYTHONHASHSEED=0", *command]  # or a set's order would differ between runs

    def statements(self, path: str, text: str) -> list[Lines]:
        functions = (
            n for n in nodes_in(text) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)
        )
        inside = {node for each in functions for node in ast.walk(each)}
        return sorted(_heading(n) for n in inside if isinstance(n, ast.stmt) and _is_traced(n))


def _is_traced(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Constant()) | ast.AnnAssign(value=None) | ast.While(ast.Constant()):
            return False
    return not isinstance(node, _LEAVES_NO_TRACE)


def _heading(node: ast.stmt) -> Lines:
    body = getattr(node, "body", None)
    return node.lineno, max(body[0].lineno - 1 if body else node.end_lineno or 0, node.lineno)
