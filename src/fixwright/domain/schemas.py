"""JSON Schema in three forms: whole for checking, strict for providers, terse for prompts."""

from functools import lru_cache
from typing import Any

from pydantic import BaseModel

from fixwright.domain.record import JsonObject, compact

_SCALARS = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "null"}


def schema_of(model: type[BaseModel]) -> JsonObject:
    """The model's schema with every `$ref` written out. One that recurs accepts anything."""
    schema = dict(_with_references(model))
    definitions = schema.pop("$defs", {})

    def inline(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if not isinstance(node.get("$ref"), str):
            return {key: inline(value, within) for key, value in node.items()}

        name = node["$ref"].rpartition("/")[2]
        target = {} if name in within else inline(definitions[name], (*within, name))
        target.pop("description", None)  # a class's docstring is written for maintainers
        return target | {key: value for key, value in node.items() if key != "$ref"}

    return dict(inline(schema, ()))


@lru_cache(maxsize=256)
def _with_references(model: type[BaseModel]) -> JsonObject:
    return model.model_json_schema()


class NotStrict(ValueError):
    """The schema allows values that strict structured output cannot describe."""


def strict(schema: JsonObject) -> JsonObject:
    """The subset that every provider's strict mode takes. Bounds are enforced locally instead."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return {"anyOf": [strict(choice) for choice in choices]}

    kind = schema.get("type")
    if kind == "array":
        return {"type": kind, "items": strict(schema.get("items", {}))}
    if kind == "object" and schema.get("additionalProperties") is False:
        required = schema.get("required", ())
        return closed_object(
            {
                name: strict(field) if name in required else nullable(strict(field))
                for name, field in schema.get("properties", {}).items()
            }
        )
    if kind in _SCALARS:
        values = _values(schema)
        return {"type": kind, "enum": values} if values else {"type": kind}
    raise NotStrict(compact(schema)[:100])


def closed_object(properties: JsonObject) -> JsonObject:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def nullable(schema: JsonObject) -> JsonObject:
    choices = schema.get("anyOf", [schema])
    null = {"type": "null"}
    return {"anyOf": choices if null in choices else [*choices, null]}


def without_nulls(value: Any, schema: JsonObject) -> Any:
    """Undo `strict`: it makes a model write null for an optional field that it leaves out."""
    choices = schema.get("anyOf") or schema.get("oneOf") or [schema]
    keys = set(value) if isinstance(value, dict) else set()
    for choice in sorted(choices, key=lambda choice: len(keys ^ set(choice.get("properties", ())))):
        if isinstance(value, list) and "items" in choice:
            return [without_nulls(item, choice["items"]) for item in value]
        if isinstance(value, dict) and "properties" in choice:
            return {
                name: without_nulls(item, choice["properties"].get(name, {}))
                for name, item in value.items()
                if item is not None or name in choice.get("required", ())
            }
    return value


def signature(schema: JsonObject, *, depth: int = 4) -> str:
    """A type as a programmer would jot it, in about a fifth of the tokens of its schema."""
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return "|".join(signature(choice, depth=depth) for choice in choices)
    if values := _values(schema):
        return "|".join(map(compact, values))
    if schema.get("type") == "array":
        return f"[{signature(schema.get('items', {}), depth=depth)}]"
    if "properties" not in schema or depth == 0:
        named = str(schema.get("type", "any"))
        return _SCALARS.get(named, named)

    fields = []
    for name, field in schema["properties"].items():
        kind = signature(field, depth=depth - 1)
        if name not in schema.get("required", ()):
            name, kind = f"{name}?", kind.removesuffix("|null")
        note = f" ({field['description']})" if "description" in field else ""
        fields.append(f"{name}: {kind}{note}")
    return "{" + ", ".join(fields) + "}"


def _values(schema: JsonObject) -> list[Any]:
    return [schema["const"]] if "const" in schema else list(schema.get("enum", []))
