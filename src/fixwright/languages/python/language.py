"""Python, as the gate sees it."""

import ast
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree, text_at
from fixwright.languages.crashes import Handler
from fixwright.languages.protocol import (
    DOES_NOT_PARSE,
    Change,
    EditedTests,
    EmbeddedTests,
    Language,
    ParseFault,
    SourceFunction,
    name_complained_of,
)
from fixwright.languages.python import doctests, driver
from fixwright.languages.python.changes import count_names, keywords_already_passed
from fixwright.languages.python.crashes import handlers_in
from fixwright.languages.python.imports import imports_in
from fixwright.languages.python.interpreters import OURS, wanted_minors
from fixwright.languages.python.pytest_runner import Pytest
from fixwright.languages.python.settings_files import describes_only, only_adds_fixtures
from fixwright.languages.python.syntax import Definition, compiles, module_files, nodes_in, parse
from fixwright.languages.python.tests import edited_tests
from fixwright.languages.python.toolchain import PythonToolchain
from fixwright.sandbox.environment import SCRATCH, Run, TestEnvironment

_MODULE = re.compile(r"(?<!\S)-m\s*([\w.]+)")
_IMPORTED_BY = {"flake8": ("pyflakes", "pycodestyle", "mccabe"), "pylint": ("astroid",)}
_BOOKKEEPING = re.compile(r"__(version|version_info|all|author|copyright)__|VERSION")
_EQUALITIES = ast.Eq | ast.NotEq | ast.In | ast.NotIn
_COMPLAINTS = re.compile(
    r"""
      cannot\ import\ name\ '(\w+)'
    | No\ module\ named\ '(?:\w+\.)*(\w+)'
    | (?<!'NoneType'\ object\ )has\ no\ attribute\ '(\w+)'
    | does\ not\ have\ the\ attribute\ '(\w+)'
    | NameError:\ name\ '(\w+)'
    | unexpected\ keyword\ argument\ '(\w+)'
    | hasattr\(.*,\ '(\w+)'\)
    | None\ =\ getattr\(.*,\ '(\w+)',\ None\)
    | (\w+\(\))\ (?:takes\ .*\ positional|missing\ \d+\ required)
    """,
    re.VERBOSE,
)

# What Python has gained from 3.10 to 3.14.
_LATEST_KNOWN = 14
_RECENT_PYTHON = re.compile(
    r"""^\s*(type\s+\w+|(async\s+def|def|class)\s+\w+\[|except\s*\*|except\s+[\w.]+\s*,
    |(match|case)\s.*:)|\b[rR]?[tT][rR]?["']|f-string""",
    re.VERBOSE | re.MULTILINE,
)
_LEAST_PYTHON = re.compile(r"""(?:requires-python|python_requires|\bpython)\s*=\W*3\.(\d+)""")
_PARSE = f"""
import sys
try:
    compile(open(sys.argv[1], "rb").read(), "", "exec", dont_inherit=True)
except (SyntaxError, ValueError) as error:
    print("3.%d line %s: %s" % (sys.version_info[1], getattr(error, "lineno", 1), error.args[0]))
    sys.exit({DOES_NOT_PARSE})
"""


class Python(Language):
    name = "python"
    source = re.compile(r"\.py$")
    test_file = re.compile(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$")
    manifests = ("pyproject.toml", "setup.py", "setup.cfg", "requirements.txt")
    command = re.compile(r"\b(python|pytest)\b")
    linter_settings = (
        *("pyproject.toml", "setup.cfg", "tox.ini", "ruff.toml", ".ruff.toml", ".flake8"),
        *("mypy.ini", ".mypy.ini", "pyrightconfig.json", "ty.toml", "pyrefly.toml", ".bandit"),
        *("pylintrc", "pylintrc.toml", ".pylintrc*", ".isort.cfg", ".pycodestyle", ".pydocstyle*"),
        *(".importlinter", ".ruff_cache", ".mypy_cache"),
    )
    parser_command = ("python3", "-I", "-c", _PARSE)
    chance = re.compile(
        r"\b(secrets|threading|time\.time|time_ns|monotonic|perf_counter|datetime\.now)\b|\bhash\("
    )
    starts_process = re.compile(r"subprocess|multiprocessing|ProcessPool|pexpect|os\.(system|fork)")
    implicit_names = ("__init__",)  # a constructor is called by its class's name
    probe_name = re.compile(r"(?i)sitecustomize")

    def image_for(self, base: Tree) -> str | None:
        """The sandbox's default has our own version."""
        minor = wanted_minors(base)[0]
        return None if minor == OURS else f"docker.io/library/python:3.{minor}"

    def toolchain(self, base: Tree, profile: Profile, *, host_tools: bool) -> PythonToolchain:
        return PythonToolchain(base, profile, host_tools)

    def scratch_files(self, profile: Profile) -> Mapping[str, bytes]:
        return driver.files() if profile.replay and profile.replay.app else {}

    def run_script(
        self, environment: TestEnvironment, tree: Tree, script: str, timeout_s: float
    ) -> Run:
        command, put = ["python", f"{SCRATCH}/experiment.py"], {"experiment.py": script.encode()}
        return environment.run(tree, command, put=put, timeout_s=timeout_s)

    def rules_for(self, base: Tree, profile: Profile) -> Pytest:
        return Pytest(base, profile)

    def describes_only(self, path: str, old: str, new: str) -> bool:
        return describes_only(path, old, new)

    def only_offers_more(self, base: Tree, candidate: Tree, path: str) -> bool:
        is_conftest = posixpath.basename(path) == "conftest.py"
        return is_conftest and only_adds_fixtures(base, candidate, path)

    def imports(self, tree: Tree) -> Mapping[str, set[str]]:
        return imports_in(tree)

    def files_run_by(self, command: str, paths: Iterable[str]) -> set[str]:
        modules = {path for name in _MODULE.findall(command) for path in module_files(name)}
        return modules | {f"{path}/__main__.py" for path in paths}

    def files_run_as(self, program: str) -> set[str]:
        """The tree comes first on the import path, so a new `mypy.py` would be run as mypy."""
        modules = (program, *_IMPORTED_BY.get(program, ()))
        return {path for name in modules for path in module_files(name)}

    def edited_tests(self, path: str, old: str, new: str) -> EditedTests:
        return edited_tests(path, old, new)

    edited_support_file = edited_tests

    def embedded_tests(self, path: str, old: str, new: str) -> EmbeddedTests | None:
        return doctests.embedded_tests(path, old, new)

    def can_parse(self, path: str) -> bool:
        return path.endswith((".py", ".pyi"))

    def parses(self, path: str, source: bytes) -> bool:
        return compiles(source)

    def parse_fault(self, tree: Tree, path: str, output: str) -> ParseFault:
        """The fault is certain unless the project may be written for a later Python."""
        found = re.match(r"3\.(\d+) (line (\d+)?.*)", output)
        if not found:
            return ParseFault(output, is_certain=False)

        settings = "\n".join(
            text_at(tree, name) for name in ("pyproject.toml", "setup.cfg", "setup.py")
        )
        least = _LEAST_PYTHON.search(settings) or re.match(
            r"3\.(\d+)", text_at(tree, ".python-version")
        )
        line = "".join(text_at(tree, path).split("\n")[int(found[3] or 1) - 1 :][:1])
        if least and int(least[1]) <= int(found[1]):
            return ParseFault(found[2])
        if _RECENT_PYTHON.search(f"{line}\n{output}") or (least and int(least[1]) > _LATEST_KNOWN):
            return ParseFault(f"Python {output}", is_certain=False)
        return ParseFault(found[2])

    def is_in_package(self, tree: Tree, path: str) -> bool:
        return f"{posixpath.dirname(path)}/__init__.py" in tree

    def defined_names(self, tree: Tree, path: str) -> Counter[str]:
        return count_names(tree, path, super().defined_names(tree, path))

    def names_already_used(self, change: Change) -> set[str]:
        return keywords_already_passed(change)

    def missing_name(self, message: str, names: frozenset[str]) -> str | None:
        return name_complained_of(_COMPLAINTS, message, names)

    def behaviour(self, text: str) -> str | None:
        """Imports, types and version numbers are left out too."""
        module = parse(text)
        if module is None:
            return None
        for node in ast.walk(module):
            if isinstance(body := getattr(node, "body", None), list):
                body[:] = [each for each in body if not _is_idle(each)]
            for name in {"annotation", "returns"}.intersection(node._fields):
                setattr(node, name, None)
        return ast.dump(module)

    def literals(self, text: str) -> list[object]:
        return _constants(nodes_in(text))

    def literals_of_test(self, text: str, test: str) -> list[object]:
        definitions = (node for node in nodes_in(text) if isinstance(node, Definition))
        own = (node for node in definitions if test.endswith(f"::{node.name}"))
        return _constants(inner for node in own for inner in ast.walk(node))

    def compared_literals(self, text: str) -> Iterator[tuple[object, int]]:
        for node in nodes_in(text):
            if isinstance(node, ast.MatchValue) or (
                isinstance(node, ast.Compare) and isinstance(node.ops[0], _EQUALITIES)
            ):
                yield from ((value, node.lineno) for value in _operands(node))

    def functions(self, path: str, source: bytes) -> Iterator[SourceFunction]:
        return _functions(ast.parse(source), "")

    def handlers(self, path: str, text: str, old: str) -> Iterator[Handler]:
        return handlers_in(path, text, old)


LANGUAGE = Python()


def _is_idle(node: ast.AST) -> bool:
    if isinstance(node, ast.Assign):
        return all(_BOOKKEEPING.fullmatch(ast.unparse(each)) for each in node.targets)
    if isinstance(node, ast.If):
        return ast.unparse(node.test).endswith("TYPE_CHECKING") and not node.orelse
    is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_text or isinstance(node, ast.Import | ast.ImportFrom)


def _operands(node: ast.AST) -> Iterator[object]:
    """The literals on either side, and not the keys or arguments that lead to a value."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Constant):
            yield child.value
        elif isinstance(child, ast.Tuple | ast.List | ast.Set | ast.UnaryOp):
            yield from _operands(child)


def _constants(nodes: Iterable[ast.AST]) -> list[object]:
    return [node.value for node in nodes if isinstance(node, ast.Constant)]


def _functions(node: ast.AST, owner: str) -> Iterator[SourceFunction]:
    for child in ast.iter_child_nodes(node):
        label = owner
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            label = ".".join(filter(None, (owner, child.name)))
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef):
            first = min(each.lineno for each in [child, *child.decorator_list])
            yield SourceFunction(child.name, label, first, child.end_lineno or first)
        yield from _functions(child, label)
