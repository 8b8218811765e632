"""JavaScript's part in comparing old with new: it makes the changed files call `call_probe.cjs`.

A function's body becomes an arrow function of its parameters, which the probe can call again.
"""

import json
from collections.abc import Iterator, Sequence
from importlib.resources import files

from fixwright.domain.tree import Entry, Tree, text_at
from fixwright.languages.calls import CallProbe, Lines, Orders
from fixwright.languages.crashes import Function, Probed
from fixwright.languages.node.rewriting import (
    ALL_FUNCTIONS,
    Edit,
    functions_under,
    preloading,
    rewritten,
)
from fixwright.languages.node.tests import parse
from fixwright.languages.syntax_trees import Node

_PROBE = "call_probe.cjs"
_HELPER = """
function __fixwright() {
  const idle = { line() {}, call: (_n, _c, _s, given, body) => body(...Object.values(given)) };
  return (globalThis.process && globalThis.process["fixwrightCalls"]) || idle;
}
"""
_RUN_IN_PLACE = {
    *("expression_statement", "return_statement", "throw_statement", "if_statement"),
    *("lexical_declaration", "variable_declaration", "for_statement", "for_in_statement"),
    *("while_statement", "switch_statement", "break_statement", "continue_statement"),
}
_BLOCKS = ("statement_block", "switch_case", "switch_default")
_NAMES = ("identifier", "shorthand_property_identifier_pattern")
_NOT_BOUND = ("right", "value", "type", "key", "decorator")


class NodeCallProbe(CallProbe):
    def install(self, tree: Tree, orders: Orders) -> Probed:
        probed = dict(tree)
        for path in filter(tree.__contains__, orders.changed):
            text = text_at(tree, path)
            edits = _edits(path, parse(path, text), orders.changed[path])
            probed[path] = Entry(rewritten(text, edits, _HELPER), tree[path].mode)
        return Probed(probed, {_PROBE: files(__package__).joinpath(_PROBE).read_bytes()})

    def command(self, command: Sequence[str]) -> Sequence[str]:
        return preloading(_PROBE, command)

    def statements(self, path: str, text: str) -> list[Lines]:
        return sorted((node.line, _heading(node)) for node, _ in _statements(parse(path, text)))


def _edits(path: str, root: Node, changed: Sequence[Lines]) -> list[Edit]:
    """Of what ends at one offset, the innermost is closed first, and before anything opens.

    A node may end in a comment, so what closes it begins a line.
    """
    around = [
        _as_arrow(node, function, any(last == function.last for _, last in changed))
        for node, function in functions_under(root)
        if _can_be_repeated(node, function)
    ]
    for node, is_in_block in _statements(root):
        is_throw = json.dumps(node.kind == "throw_statement")
        mark = f";__fixwright().line({json.dumps(path)}, {node.line}, {is_throw});"
        opening, closing = ("", "") if is_in_block else ("{", "\n}")
        around.append((node.start, opening + mark, node.end, closing))

    around.sort(key=lambda each: (each[0], -each[2]))
    closings = [(end, end, closing) for _, _, end, closing in reversed(around)]
    return closings + [(start, start, opening) for start, opening, _, _ in around]


def _can_be_repeated(node: Node, function: Function) -> bool:
    is_generator = "generator" in node.kind or any(each.kind == "*" for each in node.children)
    is_named = function.name not in ("", "constructor")
    parameters, body = node.part("parameters"), node.part("body")
    names = list(_bound(parameters)) if parameters else []
    has_directive = body is None or any(map(_is_directive, body.children[:1]))
    return is_named and not (is_generator or has_directive) and len(set(names)) == len(names)


def _is_directive(node: Node) -> bool:
    return node.kind == "expression_statement" and node.children[0].kind == "string"


def _as_arrow(node: Node, function: Function, is_changed: bool) -> tuple[int, str, int, str]:
    parameters = node.part("parameters") or node.part("parameter")
    names = ", ".join(_bound(parameters)) if parameters else ""
    kinds = {each.kind for each in node.children}
    owner = "this" if any(each.kind == "this" for each in node.walk()) else "undefined"
    opening = (
        f"__fixwright().call({json.dumps(function.name)}, {json.dumps(is_changed)}, {owner}, "
        f"{{{names}}}, {'async ' * ('async' in kinds)}({names}) => "
    )
    body = node.part("body") or node
    if body.kind == "statement_block":
        return body.start, f"{{return {opening}", body.end, "\n)}"
    return body.start, opening, body.end, "\n)"


def _bound(node: Node) -> Iterator[str]:
    """The names that parameters bind."""
    if node.kind in _NAMES:
        yield node.value
    for child in node.children:
        is_pattern = node.kind == "pair_pattern" and child.role == "value"
        if is_pattern or child.role not in _NOT_BOUND:
            yield from _bound(child)


def _statements(root: Node) -> Iterator[tuple[Node, bool]]:
    """Those in functions, and whether another statement may stand beside each."""
    outermost = (node for node in root.walk(ALL_FUNCTIONS) if node.kind in ALL_FUNCTIONS)
    for parent in (node for function in outermost for node in function.walk()):
        for node in parent.children:
            is_in_block = parent.kind in _BLOCKS
            is_branch = node.role in ("body", "consequence") or parent.kind == "else_clause"
            is_exempt = parent.kind == "labeled_statement" or node.text.startswith("super(")
            is_exempt |= _is_directive(node)
            if node.kind in _RUN_IN_PLACE and (is_in_block or is_branch) and not is_exempt:
                yield node, is_in_block


def _heading(node: Node) -> int:
    inner = node.part("consequence") or node.part("body")
    return max(inner.line - 1, node.line) if inner else node.last_line
