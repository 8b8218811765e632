"""A file's definitions with their line ranges, for choosing what to read."""

import ast
import re
from collections.abc import Iterator

from fixwright.domain.tree import lines_of

_DEFINITION = re.compile(
    r"\s{0,4}(?:(?:export|default|public|private|static|async|pub)\s+)*"
    r"(?:def|class|func|function|fn|type|interface|struct|enum|impl)\b|#{1,6}\s"
)


def outline(path: str, text: str) -> list[str]:
    if path.endswith(".py"):
        try:
            return list(_python(ast.parse(text.removeprefix("\ufeff")).body, ""))
        except (SyntaxError, ValueError):
            pass
    lines = enumerate(lines_of(text), 1)
    return [f"{number}: {line.rstrip()[:120]}" for number, line in lines if _DEFINITION.match(line)]


def _python(body: list[ast.stmt], indent: str) -> Iterator[str]:
    for node in body:
        span = f"{node.lineno}-{node.end_lineno}: {indent}"
        if isinstance(node, ast.ClassDef):
            yield f"{span}class {node.name}"
            yield from _python(node.body, indent + "  ")
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            names = (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
            yield f"{span}def {node.name}({', '.join(names)})"
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not indent:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            yield f"{span}{ast.unparse(target)} ="
