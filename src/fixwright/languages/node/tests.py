"""The tests in a JavaScript or TypeScript file, and how they differ from the base's."""

import re
from collections import Counter
from collections.abc import Iterator

import tree_sitter_javascript
import tree_sitter_typescript

from fixwright.domain.text import one_line
from fixwright.languages.additions import alteration
from fixwright.languages.protocol import EditedTests
from fixwright.languages.suite import function_of
from fixwright.languages.syntax_trees import FUNCTIONS, Grammar, Node, parse_with

BETWEEN_TITLES = " > "

_SUITE = re.compile(r"[xf]?(describe|suite|context)\b")
_TEST = re.compile(r"([xf]?(it|test|specify)|t(ap)?\.test|tape)\b")
_FOCUS = re.compile(r"f(it|describe)$|(describe|suite|context|it|test|specify)\b[\w.]*\.only$")
_ASSERTS = re.compile(r"assert|expect|should|throw|equal|check|verify|\bok\b|done|\bt\.", re.I)


def grammar_of(path: str) -> Grammar:
    if path.endswith(".tsx"):
        return tree_sitter_typescript.language_tsx
    if re.search(r"\.[cm]?ts$", path):
        return tree_sitter_typescript.language_typescript
    return tree_sitter_javascript.language


def parse(path: str, text: str) -> Node:
    return parse_with(grammar_of(path), text)


def tests_in(path: str, text: str) -> dict[str, Node]:
    """By id. A title that is computed is given as it is written."""
    return {function_of(f"{path}::{name}"): test for name, test in _tests(parse(path, text), ())}


def focused(path: str, text: str) -> Counter[str]:
    """Each use of `.only`, which silences every other test."""
    callees = (node.text_of("function") for node in parse(path, text).walk())
    return Counter(filter(_FOCUS.match, callees))


def edited_tests(path: str, old: str, new: str) -> EditedTests:
    was, now = tests_in(path, old), tests_in(path, new)
    touched = [test for test in now if was.get(test) != now[test]]

    added = focused(path, new) - focused(path, old)
    altered = [f"{path}: {call} keeps other tests from running" for call in added]
    if old and (part := alteration(parse(path, old), parse(path, new))):
        altered.append(f"{path}:{part.line} was changed at `{one_line(part.text, 60)}`")
    weak = [test for test in touched if _asserts_nothing(now[test])]
    return EditedTests(touched, altered, weak, patches=not was and not now)  # a shared helper


def _tests(holder: Node, titles: tuple[str, ...]) -> Iterator[tuple[str, Node]]:
    within = titles
    for node in holder.children:
        call = node.children[0] if node.kind == "expression_statement" and node.children else node
        callee, arguments = call.text_of("function"), call.part("arguments")
        is_test = bool(_TEST.match(callee))
        if not (arguments and arguments.children and (is_test or _SUITE.match(callee))):
            yield from _tests(node, within)
            continue

        title = arguments.children[0].value or arguments.children[0].text.strip("`")
        if is_test:
            yield BETWEEN_TITLES.join((*within, title)), call
        elif len(arguments.children) == 1:  # in mocha's qunit style, it holds the tests after it
            within = (*titles, title)
        yield from _tests(arguments, (*within, title))


def _asserts_nothing(test: Node) -> bool:
    arguments = test.part("arguments")
    bodies = [each for each in arguments.children if each.kind in FUNCTIONS] if arguments else []
    return bool(bodies) and not any(_ASSERTS.search(body.text) for body in bodies)
