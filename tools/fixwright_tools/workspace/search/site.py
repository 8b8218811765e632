"""A statement that may hold the defect, with the vocabulary that an edit there can draw on."""

import ast
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fixwright_tools.workspace.search.candidate import grouped
from fixwright_tools.workspace.search.module import (
    Function,
    Module,
    names_read,
    names_written,
    parameters,
)
from fixwright_tools.workspace.search.splices import Splice

MOST_TERMS = 24
_NEVER_EDITED = frozenset({"annotation", "returns", "decorator_list", "bases", "type_params"})


@dataclass(frozen=True)
class Site:
    module: Module
    statement: ast.stmt
    suspicion: float = 1
    literals: Sequence[object] = ()
    """Numbers and strings that the oracle's own checks mention."""
    kindred: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each attribute, the others of the classes that have it."""

    @cached_property
    def function(self) -> Function | None:
        return self.module.function_of(self.statement)

    @cached_property
    def expressions(self) -> list[ast.expr]:
        """The values that the statement itself computes, outermost first."""
        return list(own_expressions(self.statement))

    @cached_property
    def variables(self) -> list[str]:
        """The function's parameters, and the names that it binds up to this statement."""
        if not self.function:
            return []
        bound = {
            node.id
            for node in ast.walk(self.function)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
            if node.lineno < self.statement.lineno
        }
        given = [each.arg for each in parameters(self.function)]
        inner = names_written(self.statement) & names_read(self.statement)
        return list(dict.fromkeys([*given, *sorted(bound | inner)]))

    @cached_property
    def terms(self) -> list[str]:
        """Variables, and the reads of them that this file makes anywhere, the nearest first."""
        known = set(self.variables)
        reads = [
            node
            for node in ast.walk(self.module.root)
            if is_term(node) and not self._is_called(node)
            if (names := names_read(node)) and names <= known | {"len"}
            if isinstance(node, ast.expr)
        ]
        reads.sort(key=lambda node: abs(node.lineno - self.statement.lineno))
        constants = sorted(name for name in names_read(self.module.root) if name.isupper())
        every = dict.fromkeys([*map(self.module.source, reads), *self.variables, *constants])

        # A record is no substitute for one of its own fields.
        records = {name for name in known for term in every if _reads_field(term, name)}
        return [term for term in every if term not in {"self", "cls", *records}][:MOST_TERMS]

    def _is_called(self, node: ast.AST) -> bool:
        parent = self.module.parents[node]
        return isinstance(parent, ast.Call) and parent.func is node

    @cached_property
    def values(self) -> list[ast.expr]:
        """The expressions that are used as values, not called or reached into."""
        return [node for node in self.expressions if not self._is_head(node)]

    def _is_head(self, node: ast.expr) -> bool:
        parent = self.module.parents[node]
        reached = isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is node
        return reached or self._is_called(node) or isinstance(node, ast.Slice | ast.Starred)

    def source(self, node: ast.expr) -> str:
        return self.module.source(node)

    def operand(self, node: ast.expr) -> str:
        """The node's text, safe to put beside any operator."""
        return grouped(self.module.source(node))

    def rewrite(self, node: ast.expr, text: str) -> Splice:
        """Put `text` for `node`. Parentheses that only grouped the old operation go with it."""
        path, start, end, _ = self.module.replace(node, text)
        before, after = self.module.text[:start], self.module.text[end:]
        parent = self.module.parents[node]
        if isinstance(parent, ast.BinOp | ast.BoolOp | ast.UnaryOp | ast.Compare) and (
            before.endswith("(")
            and after.startswith(")")
            and self.module.start(parent) < start
            and end < self.module.end(parent)
        ):
            start, end = start - 1, end + 1
        return Splice(path, start, end, grouped(text))


def own_expressions(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if name in _NEVER_EDITED or not isinstance(child, ast.AST):
                continue
            if isinstance(child, ast.stmt | ast.JoinedStr | ast.pattern):
                continue
            if isinstance(child, ast.expr) and not isinstance(getattr(child, "ctx", 0), ast.Store):
                yield child
            yield from own_expressions(child)


def is_term(node: ast.AST) -> bool:
    """Whether it only reads: `a`, `a.b`, `a["b"]`, `a.get("b")` or `len(a)`."""
    match node:
        case ast.Name(ctx=ast.Load()):
            return True
        case ast.Attribute(value=value, ctx=ast.Load()):
            return is_term(value)
        case ast.Subscript(value=value, slice=ast.Constant() | ast.Name(), ctx=ast.Load()):
            return is_term(value)
        case ast.Call(func=ast.Attribute(value=value, attr="get"), args=[ast.Constant(), *_]):
            return is_term(value)
        case ast.Call(func=ast.Name(id="len"), args=[value]):
            return is_term(value)
    return False


def _reads_field(term: str, name: str) -> bool:
    return term.startswith((f"{name}.", f'{name}["', f"{name}['"))


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def kindred_attributes(modules: Iterable[Module]) -> dict[str, list[str]]:
    kindred: dict[str, set[str]] = {}
    for module in modules:
        for node in ast.walk(module.root):
            members = _members(node) if isinstance(node, ast.ClassDef) else set()
            for member in members:
                kindred.setdefault(member, set()).update(members - {member})
    return {member: sorted(others)[:MOST_TERMS] for member, others in kindred.items()}


def _members(owner: ast.ClassDef) -> set[str]:
    members = {
        node.attr
        for node in ast.walk(owner)
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
    }
    for statement in owner.body:
        members |= {statement.name} if isinstance(statement, Function) else names_written(statement)
    return {member for member in members if not member.startswith("__")}
