"""Rewrites the schemas of any version of OpenAPI as JSON Schema 2020-12, and compiles them.

Only keywords that assert something are kept, so the validator never sees an address. A union
becomes `{"if": {"anyOf": ...}, "else": false}`. That accepts a value that fits two branches of a
`oneOf`, and stops the validator from listing the errors of every branch of every nested union.
"""

from collections.abc import Iterator
from typing import Any, Literal

import jsonschema_rs

from fixwright.checks.openapi.keywords import (
    HOLD_LIST,
    HOLD_MAP,
    HOLD_ONE,
    assertions,
    check_keys,
    is_nullable,
    property_names,
)
from fixwright.checks.openapi.node import (
    INCLUDED,
    MOST_HOPS,
    Node,
    is_reference,
    steps_of,
)
from fixwright.checks.openapi.patterns import FORMATS, LIMITS, spare_long_texts, usable_pattern
from fixwright.domain.fields import child
from fixwright.domain.privacy.credentials import marks_credential
from fixwright.domain.record import JsonObject

Schema = JsonObject | bool

MOST_COMBINED = 10_000
"""How many schemas may apply to one value, which references can multiply."""

_ANYWHERE = HOLD_ONE | HOLD_MAP | HOLD_LIST
_IN_PLACE = {"allOf", "anyOf", "not", "if", "then", "else", "dependentSchemas"}


class Schemas:
    """Those of answers, which need no `writeOnly` property, or of requests, no `readOnly` one."""

    def __init__(self, document: JsonObject, unsent: Literal["writeOnly", "readOnly"]) -> None:
        self._root, self._unsent = Node(document, document), unsent
        self._siblings_apply = str(document.get("openapi")).startswith("3.1")
        self._numbers: dict[str, int] = {}
        self._references: list[str] = []
        self._definitions: dict[str, Schema] = {}
        self._weights: dict[str, int] = {}
        self._validators: dict[int, tuple[Schema, jsonschema_rs.Validator]] = {}

    def rewrite(self, nodes: list[Node]) -> Schema:
        """A schema that accepts what any of them does."""
        schemas = [self._rewrite(node, set()) for node in nodes]
        return schemas[0] if len(schemas) == 1 else _union(schemas)

    def definition(self, reference: str) -> Schema:
        """What a `$ref` of a rewritten schema refers to."""
        if reference not in self._definitions:
            self._definitions[reference] = self._rewrite(self._source(reference), set())
        return self._definitions[reference]

    def definitions(self, schema: Schema) -> dict[str, Schema]:
        """All that it needs, by name. Raises `Flaw` if any is unclear."""
        found: dict[str, Schema] = {}
        pending = list(_references_in(schema, _ANYWHERE))
        while pending:
            reference = pending.pop()
            if (name := reference.rpartition("/")[2]) not in found:
                self._weigh(reference, 0)
                found[name] = self.definition(reference)
                pending += _references_in(found[name], _ANYWHERE)
        return found

    def validator(self, schema: Schema) -> jsonschema_rs.Validator:
        if id(schema) not in self._validators:
            whole = {"allOf": [schema], "$defs": self.definitions(schema)}
            compiled = jsonschema_rs.Draft202012Validator(
                whole, formats=FORMATS, validate_formats=True, pattern_options=LIMITS, offline=True
            )
            self._validators[id(schema)] = schema, compiled
        return self._validators[id(schema)][1]

    def _source(self, reference: str) -> Node:
        return self._root.at(self._references[int(reference.rpartition("/")[2])])

    def _refer(self, pointer: str) -> JsonObject:
        if pointer not in self._numbers:
            self._numbers[pointer] = len(self._references)
            self._references.append(pointer)
        return {"$ref": f"#/$defs/{self._numbers[pointer]}"}

    def _weigh(self, reference: str, hops: int) -> int:
        if reference not in self._weights:
            self._weights[reference] = 0  # the validator does not go round a circle twice
            inner = (
                _references_in(self.definition(reference), _IN_PLACE) if hops < MOST_HOPS else ()
            )
            weight = 1 + sum(self._weigh(each, hops + 1) for each in inner)
            if weight > MOST_COMBINED or hops == MOST_HOPS:
                self._source(reference).refuse(
                    f"over {MOST_COMBINED:,} schemas, or a chain of {MOST_HOPS}, apply here."
                )
            self._weights[reference] = weight
        return self._weights[reference]

    def _rewrite(self, node: Node, unsent: set[str]) -> Schema:
        if isinstance(node.value, bool):
            return node.value
        if not isinstance(node.value, dict):
            node.refuse("must be a schema, such as `type: string`.")

        schema = {}
        if is_reference(node.value):
            node.resolved()  # refuses a circle
            schema = self._refer(node.value["$ref"])
        if not schema or self._siblings_apply:
            check_keys(node)
            unsent = unsent | self._unsent_properties(node)
            schema |= assertions(node) | self._subschemas(node, unsent)
            spare_long_texts(schema)
            if "required" in schema:
                schema["required"] = [name for name in schema["required"] if name not in unsent]
        return {"if": {"type": "null"}, "else": schema} if is_nullable(node) else schema

    def _subschemas(self, node: Node, unsent: set[str]) -> JsonObject:
        parts = _with_current_names(node)
        schema: JsonObject = {}
        for key in sorted(parts.keys() & HOLD_ONE):
            schema[key] = self._rewrite(parts[key], set())
        for key in sorted(parts.keys() & HOLD_MAP):
            entries = parts[key].entries().items()
            schema[key] = {name: self._rewrite(each, set()) for name, each in entries}
        for key in sorted(parts.keys() & HOLD_LIST):
            inherited = set() if key == "prefixItems" else unsent
            if branches := [self._rewrite(each, inherited) for each in parts[key].items()]:
                if key in ("anyOf", "oneOf"):
                    key, branches = "allOf", [self._choice(node, parts[key], branches)]
                schema[key] = schema.get(key, []) + branches
        if "dependencies" in parts:
            for name, needs in parts["dependencies"].entries().items():
                is_list = isinstance(needs.value, list)
                then = (
                    {"required": property_names(needs)} if is_list else self._rewrite(needs, set())
                )
                schema.setdefault("dependentSchemas", {})[name] = then
        if "patternProperties" in schema:
            _respell_pattern_properties(schema, parts["patternProperties"])
        _drop_unreliable_conditions(schema, node)
        return schema

    def _choice(self, node: Node, listed: Node, branches: list[Schema]) -> Schema:
        """Where a discriminator's value names a schema, that one alone applies."""
        name = node["discriminator"]["propertyName"].value
        if not isinstance(name, str):
            return _union(branches)
        mapping = {tag: to.text() for tag, to in node["discriminator"]["mapping"].entries().items()}
        for pointer in (each.value["$ref"] for each in listed.items() if is_reference(each.value)):
            if pointer not in mapping.values():
                mapping.setdefault(_name_of(pointer), pointer)

        def tagged(*tags: str) -> JsonObject:
            return {"type": "object", "required": [name], "properties": {name: {"enum": [*tags]}}}

        cases = [{"if": tagged(tag), "then": self._refer(mapping[tag])} for tag in sorted(mapping)]
        if not cases:
            return _union(branches)
        return {"if": tagged(*mapping), "then": {"allOf": cases}, "else": _union(branches)}

    def _unsent_properties(self, node: Node) -> set[str]:
        if not node.value.keys() & {"required", "allOf", "anyOf", "oneOf"}:
            return set()
        return {
            name
            for part in _parts(node)
            for name, each in part["properties"].entries().items()
            if any(inner[self._unsent].value is True for inner in _parts(each))
        }


def branches_of(schema: Any) -> list[Schema]:
    """Those of a rewritten union."""
    branches = child(child(schema, "if"), "anyOf")
    return branches if isinstance(branches, list) else []


def _union(branches: list[Schema]) -> Schema:
    return branches[0] if len(branches) == 1 else {"if": {"anyOf": branches}, "else": False}


def _name_of(pointer: str) -> str:
    steps = steps_of(pointer)
    if steps[:1] == (INCLUDED,):
        steps = steps_of(steps[1]) or (steps[1].rpartition("/")[2].partition(".")[0],)
    return "".join(steps[-1:])


def _parts(node: Node) -> Iterator[Node]:
    """Itself, and all that `$ref` and `allOf` add to it."""
    pending, visited = [node], set()
    while pending:
        part = pending.pop()
        if isinstance(part.value, dict) and id(part.value) not in visited:
            visited.add(id(part.value))
            yield part
            pending += part["allOf"].items() if "allOf" in part.value else []
            pending += [part.at(part.value["$ref"])] if is_reference(part.value) else []


def _references_in(schema: Any, keywords: set[str]) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    for key, value in schema.items():
        if key == "$ref":
            yield value
        elif key in keywords:
            for inner in (
                value.values() if key in HOLD_MAP else value if key in HOLD_LIST else [value]
            ):
                yield from _references_in(inner, keywords)


def _with_current_names(node: Node) -> dict[str, Node]:
    parts = {key: node[key] for key, value in node.value.items() if value is not None}
    if isinstance(node["items"].value, list):
        parts["prefixItems"] = parts.pop("items")
        if "additionalItems" in parts:
            parts["items"] = parts["additionalItems"]
    return parts


def _respell_pattern_properties(schema: JsonObject, node: Node) -> None:
    written = schema["patternProperties"].items()
    usable = {usable_pattern(node[pattern], pattern): inner for pattern, inner in written}
    if None in usable:
        del usable[None]
        schema["additionalProperties"] = True  # it is not known which those are
    schema["patternProperties"] = usable


def _drop_unreliable_conditions(schema: JsonObject, node: Node) -> None:
    """Those that turn on a keyword that is not asserted, or on a credential, which is replaced."""
    for key in schema.keys() & {"not", "if"}:
        is_lost = any(node[key][k].value and k not in schema[key] for k in ("format", "pattern"))
        if is_lost or any(map(marks_credential, node[key]["properties"].entries())):
            del schema[key]
