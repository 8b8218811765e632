"""Tells the harmless changes to files that configure the tests from those that could sway them."""

import ast
import configparser
import re
import sys
import tomllib
from pathlib import PurePosixPath
from typing import Any

from fixwright.domain.tree import Tree, patch_between, text_at
from fixwright.languages.python.syntax import parse

_DESCRIBES = (
    *("version", "description", "authors", "author", "author_email", "maintainers", "keywords"),
    *("classifiers", "urls", "url", "project_urls", "homepage", "repository", "license"),
)
_HARMLESS_DECORATOR = re.compile(
    r"(pytest(_asyncio)?\.)?fixture|(contextlib\.)?(async)?contextmanager"
)
_USUAL_MODULES = {*sys.stdlib_module_names, "pytest", "pytest_asyncio"}
_FIXTURE_OPTIONS = ("scope", "params", "ids")
_PYTESTS_OWN = re.compile(
    r"pytest.*|collect_ignore.*|__.*|tmp_?(path|dir).*|cap(sys|fd|log).*|monkeypatch|request|cache"
    r"|recwarn|doctest_namespace|event_loop.*|anyio_backend.*|_?django_.*|base_url"
    r"|fixture|contextlib|(async)?contextmanager"
)
_BY_STRING = re.compile(r"usefixtures|getfixturevalue|lazy_?fixture|fixture\([^)]*name *=")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


def describes_only(path: str, old: str, new: str) -> bool:
    read = {"pyproject.toml": _pyproject, "setup.cfg": _setup_cfg}.get(path.rpartition("/")[2])
    try:
        return read is not None and bool(old and new) and read(old) == read(new)
    except (ValueError, AttributeError, configparser.Error):
        return False


def _pyproject(text: str) -> dict[str, Any]:
    document = tomllib.loads(text.removeprefix("\ufeff"))
    for table in (document.get("project", {}), document.get("tool", {}).get("poetry", {})):
        for key in _DESCRIBES:
            table.pop(key, None)
    return document


def _setup_cfg(text: str) -> dict[tuple[str, str], str]:
    config = configparser.ConfigParser(interpolation=None)
    config.read_string(text.removeprefix("\ufeff"))
    return {
        (section, key): value
        for section in config
        for key, value in config[section].items()
        if section != "metadata" or key not in _DESCRIBES
    }


def only_adds_fixtures(base: Tree, candidate: Tree, path: str) -> bool:
    """Whether a conftest.py keeps all that it had, and gains nothing that runs unasked."""
    old, new = (parse(text_at(tree, path)) for tree in (base, candidate))
    if not (old and new and path in candidate and candidate[path].text is not None):
        return False

    kept = [ast.dump(node) for node in _statements(old)]
    added = []
    for node in _statements(new):
        if kept and ast.dump(node) == kept[0]:
            del kept[0]
        else:
            added.append(node)
    if kept or not all(_is_inert(node, candidate) for node in added):
        return False
    if path not in base and not any(map(_is_fixture, added)):
        return False  # all that it would do is put its folder on the import path
    written = {
        PurePosixPath(p.removesuffix("/__init__.py")).stem
        for p in patch_between(base, candidate)
        if "test" in p
    }
    imports = (node for node in added if isinstance(node, ast.Import | ast.ImportFrom))
    if any(written & set(re.findall(r"\w+", ast.unparse(node))) for node in imports):
        return False  # new test code would then run before every test

    # A fixture would take the place of any other of its name, in every test that asks for it.
    tests = (base[p].text or "" for p in base if p.endswith(".py") and "test" in p)
    asked_for = {name for text in tests for name in _parameters_and_strings(text)}
    own = set(re.findall(r"\w+", text_at(base, path)))
    names = {_name_bound_by(node) for node in added if not _is_usual_import(node)}
    return not (names & (own | asked_for) or any(map(_PYTESTS_OWN.fullmatch, names)))


def _is_fixture(node: ast.stmt) -> bool:
    decorators = node.decorator_list if isinstance(node, _Function) else []
    return any("fixture" in ast.unparse(each) for each in decorators)


def _is_usual_import(node: ast.stmt) -> bool:
    """Of pytest or the standard library, under its own name."""
    if isinstance(node, ast.Import):
        module = node.names[0].name
    elif isinstance(node, ast.ImportFrom) and not node.level:
        module = node.module or ""
    else:
        return False
    return not node.names[0].asname and module.partition(".")[0] in _USUAL_MODULES


def _statements(module: ast.Module) -> list[ast.stmt]:
    """Without the docstring, and with one name to each import."""
    found: list[ast.stmt] = []
    for node in module.body[ast.get_docstring(module) is not None :]:
        if isinstance(node, ast.Import):
            found += (ast.Import([name]) for name in node.names)
        elif isinstance(node, ast.ImportFrom):
            found += (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
        else:
            found.append(node)
    return found


def _is_inert(node: ast.stmt, candidate: Tree) -> bool:
    """Whether loading the file runs nothing of it but an import that brings no fixture along."""
    if isinstance(node, ast.Import):
        return True
    if isinstance(node, ast.ImportFrom):
        return node.names[0].name != "*" and (
            _is_usual_import(node) or not _may_be_fixture(node, candidate)
        )
    if isinstance(node, ast.Assign):
        return (
            isinstance(node.targets[0], ast.Name) and not node.targets[1:] and _is_plain(node.value)
        )
    if isinstance(node, _Function):
        heading = filter(None, [node.args, node.returns])
        return all(map(_is_plain, heading)) and all(map(_is_harmless, node.decorator_list))
    return False


def _may_be_fixture(node: ast.ImportFrom, candidate: Tree) -> bool:
    name = re.compile(rf"\b{node.names[0].name}\b")
    texts = (
        candidate[path].text or ""
        for path in candidate
        if path.endswith(".py") and not path.endswith("conftest.py")
    )
    return any("autouse" in text and name.search(text) for text in texts)


def _is_harmless(decorator: ast.expr) -> bool:
    if not isinstance(decorator, ast.Call):
        return bool(_HARMLESS_DECORATOR.fullmatch(ast.unparse(decorator)))
    options = all(k.arg in _FIXTURE_OPTIONS and _is_plain(k.value) for k in decorator.keywords)
    return _is_harmless(decorator.func) and options and not decorator.args


def _is_plain(node: ast.AST) -> bool:
    return not any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(node))


def _name_bound_by(node: ast.stmt) -> str:
    if isinstance(node, ast.Import | ast.ImportFrom):
        return node.names[0].asname or node.names[0].name
    return (
        ast.unparse(node.targets[0]) if isinstance(node, ast.Assign) else getattr(node, "name", "")
    )


def _parameters_and_strings(text: str) -> list[str]:
    """The words by which a file may ask for a fixture, or define one."""
    signatures = ",".join(re.findall(r"def +(\w+\([^)]*)", text))
    names = re.findall(r"(?m)(?:^|[(,])\s*(\w+)", signatures)
    return names + (re.findall(r"""["'](\w+)["']""", text) if _BY_STRING.search(text) else [])
