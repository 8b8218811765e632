"""Reads the keywords of one schema, as any version of OpenAPI spells them."""

from typing import Any

import jsonschema_rs

from fixwright.checks.openapi.node import Node, is_reference, misspelling
from fixwright.checks.openapi.patterns import FORMATS, usable_pattern
from fixwright.domain.errors import did_you_mean
from fixwright.domain.fields import child
from fixwright.domain.record import JsonObject, compact

TYPES = {
    "object": "an object",
    "array": "a list",
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "null": "null",
}
_NUMBERS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_COUNTS = {
    f"{end}{what}"
    for end in ("min", "max")
    for what in ("Length", "Items", "Properties", "Contains")
}
_VALUES = {"type", "enum", "const", "required", "dependentRequired", "uniqueItems"}
HOLD_ONE = {
    *("items", "contains", "additionalProperties", "propertyNames", "not", "if", "then", "else"),
    *("unevaluatedItems", "unevaluatedProperties"),
}
HOLD_MAP = {"properties", "patternProperties", "dependentSchemas"}
HOLD_LIST = {"allOf", "anyOf", "oneOf", "prefixItems"}
_FLAGS = {"nullable", "x-nullable", "readOnly", "writeOnly"}
_KEYWORDS = {
    *(*_NUMBERS, *_COUNTS, *_VALUES, *HOLD_ONE, *HOLD_MAP, *HOLD_LIST, *_FLAGS),
    *("$ref", "pattern", "format", "discriminator", "additionalItems", "dependencies"),
}
_ANNOTATIONS = {
    *("title", "description", "example", "examples", "default", "xml"),
    *("definitions", "$defs", "contentSchema"),
}


def check_keys(node: Node) -> None:
    """Refuses what was clearly meant to be checked, and would not be."""
    for key in ("nullable", "additionalProperties"):
        if isinstance(node["properties"][key].value, bool):
            node["properties"][key].refuse("this is no property. Check its indentation.")
    unknown = node.value.keys() - _KEYWORDS - _ANNOTATIONS
    for key in sorted(key for key in unknown if not key.startswith("x-")):
        entry = node[key]
        if key in ("$dynamicRef", "$recursiveRef"):
            entry.refuse("this is not supported. Use $ref.")
        if hint := misspelling(key, _KEYWORDS - node.value.keys() - {"readOnly"}):
            entry.refuse(f"a schema has no such key.{hint}")
        is_schema = str(entry["type"].value) in TYPES or is_reference(entry.value)
        if is_schema or key in ("content", "schema", "paths"):
            entry.refuse("a schema has no such key. If it is a property, put it below properties.")


def is_nullable(node: Node) -> bool:
    """By intent. To the letter, 3.0's `nullable` does nothing beside `$ref`, `allOf` or `enum`."""
    for flag in node.value.keys() & _FLAGS:
        if not isinstance(node.value[flag], bool):
            node[flag].refuse("must be true or false.")
    bare = [each.value for each in node["allOf"].items() if each["type"].value is None]
    listed = node["enum"].value
    return (isinstance(listed, list) and None in listed) or any(
        child(each, flag) is True
        for each in (node.value, *bare)
        for flag in ("nullable", "x-nullable")
    )


def assertions(node: Node) -> JsonObject:
    """The keywords that hold no other schema."""
    written = node.value
    schema = _limits(node)
    if "type" in written and written["type"] != "file":
        schema["type"] = _types(node["type"])
    if "const" in written:
        schema["const"] = written["const"]
    if listed := node["enum"].items():
        schema["enum"] = _enum(listed, schema.get("type", [*TYPES]))
    if written.get("required") and "in" not in written:  # Swagger's parameters are also schemas
        schema["required"] = property_names(node["required"])
    if needs := node["dependentRequired"].entries():
        schema["dependentRequired"] = {name: property_names(each) for name, each in needs.items()}
    if str(written.get("format")) in FORMATS:
        schema["format"] = written["format"]
    if written.get("pattern") is not None:
        pattern = usable_pattern(node["pattern"], node["pattern"].text())
        schema |= {"pattern": pattern} if pattern else {}
    return schema


def _limits(node: Node) -> JsonObject:
    keys = node.value.keys() & {*_NUMBERS, *_COUNTS, "uniqueItems"}
    limits = {key: node.value[key] for key in sorted(keys)}
    for exclusive, limit in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(limits.get(exclusive), bool) and limits.pop(exclusive) and limit in limits:
            limits[exclusive] = limits.pop(limit)
    for key, value in limits.items():
        if key == "uniqueItems":
            if not isinstance(value, bool):
                node[key].refuse("must be true or false.")
        elif type(value) not in (int, float):
            node[key].refuse(f"must be a number, not {compact(value)[:40]}.")
        elif key in _COUNTS and not (0 <= value < 2**64 and value == int(value)):
            node[key].refuse("must be a whole number, 0 or more.")
        elif key == "multipleOf" and value <= 0:
            node[key].refuse("must be more than 0.")
    return limits


def _types(node: Node) -> list[str]:
    written = node.value if isinstance(node.value, list) and node.value else [node.value]
    names = ["null" if name is None and name is not node.value else str(name) for name in written]
    for name in names:
        if name not in TYPES:
            hint = did_you_mean(name.lower(), TYPES) if node.value else ' Quote "null".'
            node.refuse(f"must be one of {', '.join(TYPES)}.{hint}")
    return list(dict.fromkeys(names))


def _enum(listed: list[Node], types: list[str]) -> list[Any]:
    validator = jsonschema_rs.Draft202012Validator({"type": types})
    for each in listed:
        if each.value is not None and not validator.is_valid(each.value):
            wanted = " or ".join(TYPES[name] for name in types)
            each.refuse(f"{compact(each.value)[:40]} is not {wanted}, which the type requires.")
    return [each.value for each in listed]


def property_names(node: Node) -> list[str]:
    if not isinstance(node.resolved().value, list):
        node.refuse("must be a list of property names, beside the object's properties.")
    names = [str(e.value) if type(e.value) is int else e.text() for e in node.items()]
    return list(dict.fromkeys(names))
