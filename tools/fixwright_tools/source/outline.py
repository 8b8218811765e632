"""A file's definitions with their line ranges, for choosing what to read."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from fixwright.domain.tree import lines_of

HEADER_CHARACTERS = 120

_MODIFIERS = r"(?:(?:export|default|public|private|protected|static|async|pub|abstract|final)\s+)*"
_KEYWORD = r"(?:def|class|func|function\*?|fn|type|interface|struct|enum|impl|trait|module)"
_BY_KEYWORD = re.compile(
    rf"\s{{0,4}}{_MODIFIERS}{_KEYWORD}\s+(?:\(\w*\s*\*?(?P<owner>\w+)[^)]*\)\s*)?(?P<name>[\w$]+)"
)
_BY_ASSIGNMENT = re.compile(
    rf"{_MODIFIERS}(?:(?:const|let|var)\s+|(?:(?P<owner>[\w$]+)\.)(?:prototype\.|exports\.)?)"
    r"(?P<name>[\w$]+)\b[^=(]*=(?!=)"
)
_METHOD = re.compile(
    rf"\s{{1,4}}{_MODIFIERS}(?:[\w<>\[\]]+\s+)?(?!(?:if|for|while|switch|catch|func|function)\b)"
    r"(?P<owner>)(?P<name>[\w$#]+)\s*\([^()]*\)[^;=()]*\{\s*$"
)
_SUITE = re.compile(r"""\s{0,4}(?P<owner>)(?:describe|suite|test)\(\s*["'`](?P<name>[^"'`]+)""")
_HEADING = re.compile(r"(?P<owner>)#{1,6}\s+(?P<name>.+)")
_CLOSES = re.compile(r"\s*([})\]]|end\b)")
_LEADS_IN = re.compile(r"\s*(//|/\*|\*|@|#\[)")


@dataclass(frozen=True)
class Definition:
    name: str
    """With whatever holds it, as in `Parser.parse`."""
    start: int
    end: int
    header: str

    def is_named(self, name: str) -> bool:
        return f".{self.name}".endswith(f".{name}")


def outline(path: str, text: str) -> list[str]:
    return [f"{each.start}-{each.end}: {each.header}" for each in definitions(path, text)]


def definitions(path: str, text: str) -> list[Definition]:
    """Python is parsed. Other languages are read by their keywords and their indentation."""
    if path.endswith(".py"):
        try:
            return list(_python(ast.parse(text.removeprefix("\ufeff")).body, []))
        except (SyntaxError, ValueError, RecursionError):
            pass
    return list(_by_layout(lines_of(text), is_prose=path.endswith(".md")))


def _python(body: list[ast.stmt], owners: list[str]) -> Iterator[Definition]:
    def found(node: ast.stmt, name: str, header: str) -> Definition:
        start = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
        indented = "  " * len(owners) + header
        return Definition(".".join([*owners, name]), start, node.end_lineno or start, indented)

    for node in body:
        if isinstance(node, ast.ClassDef):
            yield found(node, node.name, f"class {node.name}")
            yield from _python(node.body, [*owners, node.name])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            names = (each.arg for each in ast.walk(node.args) if isinstance(each, ast.arg))
            yield found(node, node.name, f"def {node.name}({', '.join(names)})")
        elif isinstance(node, ast.Assign | ast.AnnAssign) and not owners:
            name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
            yield found(node, name, f"{name} =")
        elif isinstance(node, ast.If | ast.Try):
            handlers = (each for h in getattr(node, "handlers", []) for each in h.body)
            yield from _python([*node.body, *handlers, *node.orelse], owners)


def _by_layout(lines: list[str], *, is_prose: bool) -> Iterator[Definition]:
    shapes = [_HEADING] if is_prose else [_BY_KEYWORD, _BY_ASSIGNMENT, _SUITE, _METHOD]
    holder: Definition | None = None
    for index, line in enumerate(lines):
        short = line[: 4 * HEADER_CHARACTERS]  # a minified line is one long backtrack
        if found := next(filter(None, (shape.match(short) for shape in shapes)), None):
            is_held = holder and index < holder.end
            owner = found["owner"] or (holder.name if holder and is_held else "")
            definition = Definition(
                name=f"{owner}.{found['name']}".lstrip("."),
                start=_first_line(lines, index),
                end=_last_line(lines, index),
                header=line.rstrip()[:HEADER_CHARACTERS],
            )
            holder = holder if is_held else definition
            yield definition


def _first_line(lines: list[str], index: int) -> int:
    """Its comment and its annotations belong to a definition."""
    while index and _LEADS_IN.match(lines[index - 1]):
        index -= 1
    return index + 1


def _last_line(lines: list[str], index: int) -> int:
    """The last of the lines that are indented further, or that close what the first one opened."""
    depth, last = _indentation(lines[index]), index
    for at in range(index + 1, len(lines)):
        line = lines[at].rstrip()
        if not line:
            continue
        is_label = line.endswith(":") and " " not in line.strip()
        if _indentation(line) <= depth and not (_CLOSES.match(line) or line == "{" or is_label):
            break
        last = at if _indentation(line) >= depth else last
        if _indentation(line) <= depth and not line.endswith(("{", "(", ":")):
            break
    return last + 1


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())
