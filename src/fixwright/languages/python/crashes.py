"""Python's part in the proof of a crash: installing the probe, and reading exception handlers."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from importlib.resources import files

from fixwright.domain.tree import Tree
from fixwright.languages.crashes import (
    HOUSEKEEPING_NAME,
    PLAIN_ERROR,
    REPLY_FUNCTION,
    Action,
    CrashProbe,
    Handler,
    Probed,
    action_by_status,
    app_wide,
    strongest,
)
from fixwright.languages.python.report import REPORT
from fixwright.languages.python.syntax import parse
from fixwright.sandbox.environment import IMPORTABLE

_REGISTERS = re.compile(r"(?i)(error|exception)_?handler$")
_MISTAKES = ("TypeError", "AttributeError", "NameError", "UnboundLocalError")
"""Catching one of these is as broad as catching everything: any slip in the code raises them."""


class PythonProbe(CrashProbe):
    report = REPORT
    mock_frame = re.compile(
        r"/unittest/mock\.py$|/site-packages/(mock|pytest_mock|flexmock|mockito|responses|respx"
        r"|requests_mock|pytest_httpx|aioresponses)[/.]"
    )
    library_frame = re.compile(r"/(site-packages|lib/python[\d.t]+)/|^<")

    def install(self, tree: Tree, paths: Sequence[str], test_files: Sequence[str]) -> Probed:
        probe = files(__package__).joinpath("sandbox_probe.py").read_bytes()
        orders = json.dumps(paths).encode()
        return Probed(tree, {f"{IMPORTABLE}/sitecustomize.py": probe, "probe.json": orders})

    def is_fixture_file(self, path: str) -> bool:
        return path.endswith("conftest.py")


def handlers_in(path: str, text: str, old: str) -> Iterator[Handler]:
    module = parse(text)
    nodes = list(ast.walk(module)) if module else []
    lines = text.split("\n")

    def action(node: ast.stmt | ast.ExceptHandler, body: list[ast.stmt]) -> Action:
        source = "\n".join(lines[body[0].lineno - 1 : node.end_lineno])
        return action_by_status(source, old) or _action(body, getattr(node, "name", None))

    for node in nodes:
        if isinstance(node, ast.Try | ast.TryStar):
            block, guarded = _lines(node), tuple(map(ast.dump, node.body))
            for clause in node.handlers:
                does, types = action(clause, clause.body), _types([clause.type])
                is_broad = not types or any(each in _MISTAKES for each in types)
                key = guarded, ast.dump(clause)
                yield Handler(path, clause.lineno, does, block, types, is_broad, key)
            for last in (each for each in node.finalbody if isinstance(each, ast.Return)):
                yield Handler(path, last.lineno, "ignores", block, key=guarded)
        elif isinstance(node, ast.With | ast.AsyncWith):
            for call in (item.context_expr for item in node.items):
                if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("suppress"):
                    block, types = _lines(node), _types(call.args)
                    yield Handler(path, node.lineno, "ignores", block, types, key=ast.dump(node))

    for function in _registered(nodes):
        does = action(function, function.body)
        has_status = re.search(r"status|code|abort|error_response", ast.unparse(function))
        does = "ignores" if does == "falls_back" and not has_status else app_wide(does)
        yield Handler(path, function.lineno, does, key=ast.dump(function))


def _registered(nodes: Sequence[ast.AST]) -> Iterator[ast.FunctionDef | ast.AsyncFunctionDef]:
    """The handlers of a whole app: Flask's, Starlette's, and Django's middleware."""
    calls = [n for n in nodes if isinstance(n, ast.Call) and _REGISTERS.search(ast.unparse(n.func))]
    names = {"process_exception", *(ast.unparse(call.args[-1]) for call in calls if call.args)}
    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and (
            node.name in names or any(each in calls for each in node.decorator_list)
        ):
            yield node


def _lines(node: ast.stmt) -> tuple[int, int]:
    return node.lineno, node.end_lineno or node.lineno


def _types(nodes: Sequence[ast.expr | None]) -> list[str]:
    listed = (e for n in nodes if n for e in (n.elts if isinstance(n, ast.Tuple) else [n]))
    names = [ast.unparse(each).rpartition(".")[2] for each in listed]
    return [] if {"Exception", "BaseException"} & set(names) else names


def _action(body: Sequence[ast.stmt], caught: str | None) -> Action:
    actions: list[Action] = []
    for node in body:
        if isinstance(node, ast.If):
            actions.append(_action([*node.body, *node.orelse], caught))
        elif isinstance(node, ast.Raise):
            raised = ast.unparse(node.exc) if node.exc else ""
            is_a_crash = raised in ("", caught) or PLAIN_ERROR.match(raised)
            actions.append("fails" if is_a_crash else "answers")
        elif isinstance(node, ast.Return | ast.Assign | ast.AnnAssign):
            is_none = node.value is None or ast.unparse(node.value) == "None"
            is_constant = node.value is not None and _is_constant(node.value)
            given: Action = "gives_constant" if is_constant else "falls_back"
            actions.append("gives_none" if is_none else given)
        elif not _is_idle(node):
            actions.append("falls_back")
    return strongest(actions)


def _is_idle(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        call = node.value.value if isinstance(node.value, ast.Await) else node.value
        return not isinstance(call, ast.Call) or bool(
            HOUSEKEEPING_NAME.search(ast.unparse(call.func))
        )
    return isinstance(node, ast.Pass | ast.Continue | ast.Break | ast.Import | ast.ImportFrom)


def _is_constant(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        arguments = [*node.args, *node.keywords]
        return bool(REPLY_FUNCTION.search(ast.unparse(node.func))) and all(
            map(_is_constant, arguments)
        )
    return not isinstance(node, ast.Name) and all(map(_is_constant, ast.iter_child_nodes(node)))
