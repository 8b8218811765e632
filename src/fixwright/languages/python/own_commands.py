"""Finds how a project that does not use pytest starts its tests: unittest, or a script."""

import posixpath
import re

from fixwright.domain.tree import Tree, text_at
from fixwright.languages.hints import job_that_tests

RUNS_TESTS = re.compile(r"(?<![\w-])(pytest(?![\w-])|unittest|run_?tests\.py|manage\.py +test)")
STARTS_UNITTEST = re.compile(r"-m +unittest\b|\brun_?tests\.py\b")

_SCRIPT = re.compile(r"(tests?/)?run_?tests\.py")
_WITH_UNITTEST = re.compile(r"django|unittest")
# A call that names its tests may be only a part of the suite.
_DISCOVERY = re.compile(
    r"""(?m)-m +unittest((?: +-\w+)*(?: +discover(?: +(?:[\w./*=-]|'[^'\n]*'|"[^"\n]*")+)*)?)"""
    r" *(?:\{posargs\} *)?\r?$"
)
_ELSEWHERE = re.compile(r"\bcd +\w|\bchange_?dir *=")
_ON_PYTEST = re.compile(r"(?im)pytest[-_]django|^\[(tool[.:])?pytest|^(import|from) pytest\b")
_MAY_NAME_PYTEST = re.compile(
    r"[^/]*\.(toml|ini|cfg)|.*requirements.*\.txt|(.*/)?(conf)?test[^/]*\.py"
)


def uses_pytest(tree: Tree) -> bool:
    texts = (tree[path].text or "" for path in filter(_MAY_NAME_PYTEST.fullmatch, tree))
    return any(map(_ON_PYTEST.search, texts))


def own_command(tree: Tree) -> str | None:
    """Its script for running tests, or the call of unittest that its CI or tox makes."""
    hints = "\n".join([*job_that_tests(tree, RUNS_TESTS), text_at(tree, "tox.ini")])
    if re.search(r"(?<![\w-])py\.?test(?![\w-])", hints):
        return None
    for path in sorted(filter(_SCRIPT.fullmatch, tree)):
        text = text_at(tree, path)
        if _WITH_UNITTEST.search(text) and "pytest" not in text:
            return f"python {path}"
    found = _DISCOVERY.search(hints.replace("{toxinidir}", "."))
    return f"python -m unittest{found[1]}" if found and not _ELSEWHERE.search(hints) else None


def folder_of_script(words: list[str]) -> str:
    """A script that lies among the tests runs no others, and names them from there."""
    script = next((word for word in words if word.endswith(".py")), "")
    folder = posixpath.dirname(posixpath.normpath(script))
    return f"{folder}/" if folder in ("test", "tests") else ""
