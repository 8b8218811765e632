import json

import pytest

from tests.checks.openapi.samples import (
    INTEGER,
    STRING,
    answering,
    api_of,
    document,
    having,
    json_of,
    places,
    ref,
    seen,
)

BROKEN = ["(body): type"]
TEXT, NUMBER = json_of(STRING), json_of(INTEGER)


def api_with(operation, path="/things", **others):
    paths = {path: {"get": operation}} | {f"/{k}": {"get": v} for k, v in others.items()}
    return api_of({"openapi": "3.0.3", "paths": paths})


@pytest.mark.parametrize(
    ("responses", "status", "expected"),
    [
        ({"200": NUMBER, "2XX": TEXT}, 200, []),
        ({"200": NUMBER, "2xx": TEXT}, 201, BROKEN),
        ({"200": {}, "2XX": TEXT}, 200, None),
        ({"200": TEXT}, 201, None),
        ({"302": TEXT}, 302, BROKEN),
        ({"default": TEXT}, 200, BROKEN),
        ({"default": TEXT}, 404, None),
        ({"200": NUMBER, "default": TEXT}, 201, None),
        ({"422": TEXT}, 422, None),
        ({"500": TEXT}, 500, None),
        ({"200": json_of(STRING, "application/vnd.a+json; charset=utf-8")}, 200, BROKEN),
        ({"200": json_of(STRING, "*/*")}, 200, BROKEN),
        ({"200": json_of(STRING, "text/csv")}, 200, None),
        ({"200": json_of(STRING | {"format": "binary"}, "*/*")}, 200, None),
        ({"200": {"content": TEXT["content"] | json_of(INTEGER, "a/b+json")["content"]}}, 200, []),
    ],
)
def test_the_status_and_media_type_choose_the_schema(responses, status, expected):
    assert places(api_with({"responses": responses}), 1, status=status) == expected


def test_a_default_that_describes_errors_elsewhere_judges_no_success():
    other = {"responses": {"200": NUMBER, "default": TEXT}}
    assert places(api_with({"responses": {"default": TEXT}}, other=other), 1) is None


@pytest.mark.parametrize("result", [{"status": 200}, {"status": 200, "unrecorded": "large"}, {}])
def test_an_answer_with_no_recorded_body_is_not_judged(result):
    assert api_of(document(STRING)).check(seen(1).model_copy(update={"result": result})) is None


@pytest.mark.parametrize(
    ("sent", "body", "expected"),
    [
        ({"name": 42}, {"name": 42, "id": 1}, []),
        ({"name": 42}, {"name": 42, "id": "1"}, ["id: type"]),
        ({"name": 42}, {"name": 43, "id": 1}, ["name: type"]),
        ({"name": None}, {"name": None, "id": None}, ["id: type"]),
        ({}, {}, ["id: required"]),
        ({"name": "a"}, {"name": "a", "id": "a"}, ["id: type"]),
    ],
)
def test_an_echo_of_a_bad_body_is_no_mismatch(sent, body, expected):
    thing = having(name=STRING, id=INTEGER | {"readOnly": True})
    api = api_with(answering(having(data=thing), requestBody=json_of(thing)))
    assert places(api, {"data": body}, sent={"body": sent}) == [f"data.{e}" for e in expected]


@pytest.mark.parametrize(
    ("text", "limit", "expected"),
    [("500", 500, []), ("x", "x", []), ("5", 500, ["limit: maximum"]), ("5", "5", ["limit: type"])],
)
def test_an_echo_of_a_bad_parameter_is_no_mismatch(text, limit, expected):
    small = INTEGER | {"maximum": 100}
    operation = {
        "parameters": [{"in": "query", "name": "limit", "required": True, **small}],
        "responses": {"200": {"schema": having(limit=small)}},
    }
    api = api_of({"swagger": "2.0", "paths": {"/things": {"get": operation}}})
    assert places(api, {"limit": limit}, query={"limit": text}) == expected


def test_operations_are_listed_and_summarised():
    api = api_with(answering(STRING, summary="List things", description="Newest\nfirst."))
    assert api.operations == ["GET /things"]
    assert api.summary(seen("", status=500)) == "List things. Newest first."
    assert api.summary(seen("", "/other")) == api.excerpt(seen("", "/other"), 100) == ""


def test_an_excerpt_writes_references_out_and_says_when_it_is_cut():
    tree = {"description": "long " * 20, "example": 1, "properties": {"example": ref("Tree")}}
    api = api_of(document(ref("Tree"), Tree=tree))
    bare = '{"properties":{"example":{"recursive":"Tree"}}}'
    assert json.loads(api.excerpt(seen({}), 500)) == json.loads(bare) | {
        "description": "long " * 20
    }
    assert api.excerpt(seen({}), 100) == f"{bare} (descriptions cut)"
    assert api.excerpt(seen({}), 20) == '{"propertie... (cut)'


def test_an_excerpt_of_a_vast_schema_is_quick():
    named = {f"S{n}": having(a=ref(f"S{n + 1}"), b=ref(f"S{n + 1}")) for n in range(80)}
    assert len(api_of(document(ref("S0"), S80=STRING, **named)).excerpt(seen({}), 9_000)) == 9_000
