import random

import jsonschema
import pytest

from fixwright.checks.openapi import Mismatch
from fixwright.domain.fields import MISSING, lookup
from tests.checks.openapi.samples import (
    INTEGER,
    STRING,
    api_of,
    document,
    having,
    places,
    ref,
    seen,
)

NULL = {"type": "null"}
PETS = [ref("Cat"), ref("Dog")]
NAMED = {
    "Text": STRING,
    "Secret": STRING | {"writeOnly": True},
    "Login": {"properties": {"code": ref("Secret")}},
    "Tree": having(id=INTEGER, children={"items": ref("Tree")}),
    "Cat": having(kind={"enum": ["cat", "Cat"]}, lives=INTEGER),
    "Dog": having(kind={"enum": ["Dog"]}, tricks=INTEGER),
    "Shape": {"oneOf": [ref("Box"), ref("Ball")], "discriminator": {"propertyName": "kind"}},
    "Box": {"allOf": [ref("Shape"), having(side=INTEGER)]},
    "Ball": {"allOf": [ref("Shape"), having(radius=INTEGER)]},
}
BY_KIND = {"oneOf": PETS, "discriminator": {"propertyName": "kind", "mapping": {"cat": "Cat"}}}
LONG = "0.12345678901234567890123"


@pytest.mark.parametrize(
    ("schema", "body"),
    [
        (STRING | {"nullable": True, "enum": ["a"]}, None),
        (STRING | {"x-nullable": True}, None),
        (STRING | {"enum": ["a", None]}, None),
        (ref("Text") | {"nullable": True}, None),
        ({"allOf": [ref("Text"), {"nullable": True}]}, None),
        ({"minimum": 1, "exclusiveMinimum": False}, 1),
        (having(code=ref("Secret")), {}),
        ({"allOf": [ref("Login"), {"required": ["code"]}]}, {}),
        (INTEGER, 1.0),
        ({"multipleOf": 0.01}, 19.99),
        ({"type": "number"}, LONG),
        ({"oneOf": [{"type": "number"}, NULL]}, LONG),
        ({"oneOf": [INTEGER, {"type": "number"}]}, 1),
        (ref("Shape"), {"kind": "Box", "side": 1}),
        ({"format": "date-time"}, "2026-01-31T09:30:00.123456"),
        ({"format": "uuid"}, "0A" * 16),
        ({"format": "email"}, ""),
        ({"not": {"format": "email"}}, ""),
        ({"pattern": r"^\w+$"}, "zoë"),
        ({"pattern": "^.{1,65535}$"}, "a"),
        pytest.param({"pattern": "(?=.*x)a"}, "a" * 60_000, id="quadratic"),
        ({"pattern": "^[a-z]+$", "maxLength": 5, "enum": ["a"]}, "Bearer [credential-1]"),
        ({"anyOf": [{"type": "string", "format": "uuid"}, NULL]}, "[credential-1]"),
        ({"uniqueItems": True}, ["[credential-1]"] * 2),
        (having(pin={"minimum": 1000}), {"pin": 1}),
        ({"if": having(pin={"minimum": 1000}), "else": False}, {"pin": 1}),
    ],
)
@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_a_sound_answer_raises_no_alarm(version, schema, body):
    assert places(api_of(document(schema, version, **NAMED)), body) == []


@pytest.mark.parametrize(
    ("schema", "body", "field", "place", "must"),
    [
        (STRING, None, "", "(body): type", "must be a string"),
        (INTEGER, True, "", "(body): type", "must be an integer"),
        (INTEGER, LONG, "", "(body): type", "must be an integer"),
        ({"items": having(a=STRING)}, [{"a": ""}, {}, {}], ".1.a", "*.a: required", "is required"),
        (having(token=INTEGER), {"token": "[credential-1]"}, ".token", "token: type", None),
        (having(auth=having(a=STRING)), {"auth": {}}, ".auth.a", "auth.a: required", None),
        ({"additionalProperties": STRING}, {"007": 1}, ".007", "*: type", None),
        ({"patternProperties": {"^a": STRING}}, {"ana": 1}, ".ana", "*: type", None),
        ({"additionalProperties": False}, {"ana": 1}, ".ana", "(body): additionalProperties", None),
        ({"propertyNames": {"maxLength": 1}}, {"ana": 1}, "", "(body): propertyNames", None),
        ({"properties": {"items": False}}, {"items": 1}, ".items", "items: not", "is not allowed"),
        ({"items": [STRING, INTEGER]}, ["", ""], ".1", "1: type", None),
        ({"dependencies": {"a": ["b"]}}, {"a": 1}, ".b", "b: required", None),
        ({"minimum": 1, "exclusiveMinimum": True}, 1, "", None, "must be more than 1"),
        ({"multipleOf": 0.01}, 0.1 + 0.2, "", None, "must be a multiple of 0.01"),
        ({"enum": ["a", 1]}, "b", "", "(body): enum", 'must be one of "a", 1'),
        ({"format": "date-time"}, "Sat, 31 Jan 2026", "", "(body): format", None),
        ({"pattern": r"^[\w-.]+$"}, "a b", "", "(body): pattern", None),
        ({"pattern": "^(?!a)"}, "a", "", "(body): pattern", 'must match "^(?!a)"'),
        ({"pattern": "^((?=a)a|aa)+(?!a)(?!b)"}, "a" * 200 + "b", "", "(body): pattern", None),
        ({"pattern": "^(a+)+$"}, "a" * 200 + "!", "", "(body): pattern", None),
        ({"anyOf": [STRING, NULL]}, 1, "", "(body): type", "must be a string or null"),
        ({"anyOf": [NULL, having(a=STRING)]}, {"a": 1}, ".a", "a: type", None),
        ({"oneOf": PETS}, {"kind": "Dog", "lives": 9}, ".tricks", "tricks: required", None),
        (BY_KIND, {"kind": "cat", "tricks": 1}, ".lives", "lives: required", None),
        (BY_KIND, {"kind": "fox", "tricks": 1}, ".kind", "kind: enum", None),
        (ref("Shape"), {"kind": "Ball", "side": 1}, ".radius", "radius: required", None),
        (
            ref("Tree"),
            {"id": 1, "children": [{"id": 2, "children": [{"id": "3", "children": []}]}]},
            ".children.0.children.0.id",
            "id: type",
            None,
        ),
    ],
)
@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_a_mismatch_says_where_and_what(version, schema, body, field, place, must):
    [found] = api_of(document(schema, version, **NAMED)).check(seen(body)).mismatches
    assert found == Mismatch(f"result.body{field}", place or found.place, must or found.must)


@pytest.mark.parametrize(("version", "expected"), [("3.0.3", []), ("3.1.0", ["(body): maxLength"])])
def test_keywords_beside_a_reference_apply_only_in_3_1(version, expected):
    api = api_of(document(ref("Text") | {"maxLength": 1}, version, **NAMED))
    assert places(api, "ab") == expected


def test_mismatches_are_bounded():
    api = api_of(document({"required": [f"p{n}" for n in range(100)]}))
    assert len(places(api, {})) == 20


@pytest.mark.parametrize(("leaf", "expected"), [("k4", []), (7, ["kind: const"])])
def test_unions_within_unions_do_not_multiply_the_work(leaf, expected):
    children = {"items": ref("Node")}
    node = {"oneOf": [having(children=children, kind={"const": f"k{n}"}) for n in range(5)]}
    body = {"children": [], "kind": leaf}
    for _ in range(14):
        body = {"children": [body], "kind": "k4"}
    assert places(api_of(document(ref("Node"), "3.1.0", Node=node)), body) == expected


def any_schema(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        simple = [STRING, INTEGER, NULL, {"type": "object"}, {"enum": [1, "a"]}, {"minimum": 2}]
        return rng.choice([*simple, {"required": ["a"]}, {"uniqueItems": True}, True, False])
    one, other = any_schema(rng, depth - 1), any_schema(rng, depth - 1)
    options = [
        *({key: one} for key in ("items", "contains", "not", "propertyNames")),
        *({key: one} for key in ("unevaluatedProperties", "unevaluatedItems")),
        *({key: [one, other]} for key in ("allOf", "anyOf", "prefixItems")),
        {"properties": {"a": one, "7": other}},
        {"properties": {"a": one}, "additionalProperties": other},
        {"patternProperties": {"^s": one}},
        {"dependentSchemas": {"a": one}},
        {"if": one, "then": other},
        {"if": one, "else": other},
        {"contains": one, "maxContains": 1},
        {"items": ref("Top")},
    ]
    return rng.choice(options) | rng.choice([{}, *options])


def any_value(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice([1, 2, 2.5, "a", "sam", None, True])
    if rng.random() < 0.4:
        return [any_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return {key: any_value(rng, depth - 1) for key in rng.sample(["a", "7", "sam"], 2)}


@pytest.mark.parametrize("seed", range(4))
def test_the_verdict_agrees_with_another_validator_and_quotes_no_answer(seed):
    rng = random.Random(seed)
    for _ in range(100):
        written = document(ref("Top"), "3.1.0", Top=any_schema(rng, 3))
        api, oracle = api_of(written), jsonschema.Draft202012Validator(written | ref("Top"))
        for body in (any_value(rng, 3) for _ in range(10)):
            answer = seen(body)
            found = api.check(answer).mismatches
            assert oracle.is_valid(body) == (not found), (written["components"], body)
            for each in found:
                assert "sam" not in each.place + each.must
                is_missing = lookup(answer.plain(), each.field) is MISSING
                assert is_missing == each.place.endswith("required")
