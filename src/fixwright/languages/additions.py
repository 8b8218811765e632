"""Tells additions to test code from alterations, in any tree-sitter syntax tree.

The tables hold the names that the grammars give to each kind of node.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from fixwright.languages.syntax_trees import FUNCTIONS, Node

_BLOCKS = {"program", "statement_block", "block", "class_body", "expression_case", "default_case"}
_LISTS = {
    *("named_imports", "import_clause", "object_pattern", "export_clause", "object_type"),
    *("field_declaration_list", "var_spec_list", "const_declaration", "interface_body"),
}
_TABLES = {"array", "object", "literal_value"}
_ARGUMENTS = {"arguments", "argument_list"}
_TAKES_TABLE = re.compile(r"(\.each|\.for|Object\.(entries|keys|values|freeze)|^Map)$")
_LISTS_SKIPS = re.compile(r"(?i)\W?skip")
_JUMPS = {"return_statement", "continue_statement", "break_statement", "goto_statement"}
_LOOPS = frozenset({"for_statement", "for_in_statement", "while_statement", "switch_statement"})
_SKIPS = re.compile(r"(\.(Skip|Skipf|SkipNow|skip|todo|Goexit|Exit|exit)|^skip)$")
_BINDINGS = {
    "assignment_statement": "left",
    "short_var_declaration": "left",
    "var_spec": "name",
    "assignment_expression": "left",
    "augmented_assignment_expression": "left",
    "variable_declarator": "name",
}


def alteration(old: Node, new: Node, *, in_value: bool = False) -> Node | None:
    """The first part of `old` that `new` does not keep, or the addition that disables one.

    A table may gain rows. Inside a row or an argument (`in_value`), more is a different value.
    """
    if old == new:
        return None
    if old.kind != new.kind or old.value != new.value:
        return old

    if old.kind == "pair" and _LISTS_SKIPS.match(old.text_of("key")) and _gains_titles(old, new):
        return None  # if it comes to skip an old test, the runs show that test to have vanished

    in_value = in_value and old.kind not in FUNCTIONS
    if old.kind in _BLOCKS | _LISTS or (old.kind in _TABLES and not in_value):
        return _lost(old, new)
    if len(old.children) != len(new.children):
        return old

    is_table = bool(_TAKES_TABLE.search(old.text_of("function") or old.text_of("constructor")))
    for was, now in zip(old.children, new.children, strict=True):
        if is_table and was.kind == now.kind == "template_string":
            was, now = _cells(was), _cells(now)
        is_value = in_value or (was.kind in _ARGUMENTS and not is_table)
        if found := alteration(was, now, in_value=is_value):
            return found
    return None


def _gains_titles(old: Node, new: Node) -> bool:
    """Whether they differ only by strings that were added to arrays."""
    if (old.kind, old.value) != (new.kind, new.value):
        return False
    now = [
        c for c in new.children if old.kind != "array" or c.kind != "string" or c in old.children
    ]
    return len(now) == len(old.children) and all(map(_gains_titles, old.children, now))


def _cells(template: Node) -> Node:
    """A table that is written as a template, as the array of its cells."""
    cells = (each for each in template.children if each.kind == "template_substitution")
    return replace(template, kind="array", children=tuple(cells))


def _lost(old: Node, new: Node) -> Node | None:
    in_row = old.kind in _TABLES
    start = 0
    for index, was in enumerate(old.children):
        ahead = range(start, len(new.children))
        kept = (at for at in ahead if not alteration(was, new.children[at], in_value=in_row))
        at = next(kept, None)
        if at is None:
            return _closest_fault(was, new.children[start:], in_row)
        if old.kind in _BLOCKS:
            for added in new.children[start:at]:
                if _disables(added, old.children[index:]):
                    return added
        start = at + 1
    return None


def _closest_fault(was: Node, ahead: Sequence[Node], in_row: bool) -> Node:
    """Point inside a statement that is still there, rather than at the whole of it."""
    opening = was.text.partition("\n")[0]
    same = next((each for each in ahead if each.text.partition("\n")[0] == opening), None)
    return (same and alteration(was, same, in_value=in_row)) or was


def _disables(added: Node, later: Sequence[Node]) -> bool:
    """Whether a new statement stops the old ones after it, or changes their meaning."""
    if added.kind == "function_declaration":
        return _reads(later, added.text_of("name"))
    if any(node.kind in _JUMPS for node in added.walk(FUNCTIONS | _LOOPS)):
        return True

    nodes = list(added.walk(FUNCTIONS))
    if any(n.kind == "return_statement" or _SKIPS.search(n.text_of("function")) for n in nodes):
        return True
    outer = added.walk(FUNCTIONS | _LOOPS | {"block", "statement_block", "if_statement"})
    assigned = (node for node in nodes if "assignment" in node.kind)
    return any(_reads(later, name) for node in (*outer, *assigned) for name in _bound(node))


def _bound(node: Node) -> set[str]:
    target = node.part(_BINDINGS[node.kind]) if node.kind in _BINDINGS else None
    if target is None or node.text_of("right").startswith(f"append({target.text},"):  # a new row
        return set()
    is_several = target.kind in ("expression_list", "array_pattern", "object_pattern")
    return {each.text for each in (target.children if is_several else [target])} - {"_"}


def _reads(statements: Sequence[Node], name: str) -> bool:
    """Whether they use `name` before one of them gives it a value of its own."""
    for statement in statements:
        nodes = list(statement.walk())
        uses = sum(1 for node in nodes if _is_use(node, name))
        if uses:
            first = next((node for node in nodes if name in _bound(node)), None)
            if first is None or any(
                _is_use(node, name) and node.line < first.line for node in nodes
            ):
                return True
            if sum(1 for node in first.walk() if _is_use(node, name)) > 1:
                return True
            if any(node is first for node in statement.walk(FUNCTIONS | _LOOPS)):
                return False
    return False


def _is_use(node: Node, name: str) -> bool:
    is_name = node.kind.endswith(("expression", "pattern")) or node.kind == "identifier"
    return is_name and len(node.source) == len(name.encode()) and node.text == name
