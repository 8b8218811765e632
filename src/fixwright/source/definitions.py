"""Finds definitions: a file's outline, and where a name is defined and used."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fixwright.domain.tree import Tree, lines_of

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
_COMMENT_OR_ANNOTATION = re.compile(r"\s*(//|/\*|\*|@|#\[)")

LARGEST_FILE = 1024 * 1024

_CODE = re.compile(r"\.(py|go|[cm]?[jt]sx?|rb|rs|java|kt|cs|php|swift|scala|exs?|[ch](pp)?|sh)$")
_MAY_DEFINE = re.compile(r"(?m)(?:\b(?:def|class)\s+|^[ \t\ufeff]*(?=\w+ *[:=]))(\w+)")
_VENDORED = re.compile(r"(^|/)(node_modules|vendor|dist)/|\.min\.")


@dataclass(frozen=True)
class Definition:
    name: str
    """Qualified by its class, as in `Parser.parse`."""
    start: int
    end: int
    header: str

    def is_named(self, name: str) -> bool:
        return f".{self.name}".endswith(f".{name}")

    def overlaps(self, other: "Definition") -> bool:
        return self.start <= other.end and other.start <= self.end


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
    while index and _COMMENT_OR_ANNOTATION.match(lines[index - 1]):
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


def code_files(tree: Tree, under: str = "") -> dict[str, str]:
    return {
        path: entry.text or ""
        for path, entry in sorted(tree.items())
        if _CODE.search(path)
        and f"{path}/".startswith(under)
        and (under or not _VENDORED.search(path))
        and len(entry.data) <= LARGEST_FILE
    }


def find_definitions(
    files: dict[str, str], names: Iterable[str]
) -> Iterator[tuple[str, Definition]]:
    """The definitions of those names, each with its file."""
    names = list(names)
    words = {name.rpartition(".")[2] for name in names}
    for path, text in files.items():
        is_python = path.endswith(".py")  # parsing every file that has the word would be slow
        if words & set(_MAY_DEFINE.findall(text)) if is_python else any(w in text for w in words):
            yield from ((path, d) for d in definitions(path, text) if any(map(d.is_named, names)))


def innermost(known: Iterable[Definition], line: int) -> Definition | None:
    holding = (each for each in known if each.start <= line <= each.end)
    return min(holding, key=lambda each: each.end - each.start, default=None)


def lines_naming(name: str, text: str) -> list[int]:
    word = re.compile(rf"(?<![\w$]){re.escape(name)}(?![\w$])")
    lines = text.split("\n") if name in text else []
    return [number for number, line in enumerate(lines, 1) if word.search(line)]


def references(files: dict[str, str], name: str) -> Iterator[str]:
    """Each line of code that has the name, under its file and with the definition that holds it."""
    for path, text in files.items():
        numbers = lines_naming(name.rpartition(".")[2], text)
        known, lines = (definitions(path, text), text.split("\n")) if numbers else ([], [])
        code = [n for n in numbers if not lines[n - 1].lstrip().startswith(("# ", "//", "* "))]
        yield from [path] if code else []
        for number in code:
            holder = innermost(known, number)
            yield f"  {number}{f' in {holder.name}' if holder else ''}: {lines[number - 1].strip()}"
