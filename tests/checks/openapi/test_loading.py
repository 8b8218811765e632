import pytest

from fixwright.checks.openapi import load, references
from fixwright.domain.errors import BadInput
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
)
from tests.support.loopback import Response, http_server

HEAD = """\
openapi: 3.0
paths:
  /things:
    get:
      responses:
        200:
          content:
            application/json:
              schema: """


def responding(response, key="200", **top):
    return (top or {"openapi": "3.0.3"}) | {
        "paths": {"/things": {"get": {"responses": {key: response}}}}
    }


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ("{enum: [yes, no, on, NO]}", "NO", False),
        ("{type: string, enum: [2026-01-31, 12:30, 007, 1_000]}", "12:30", "750"),
        ("{enum: [True, ~, 1e3, 0x10]}", 1000, "1e3"),
        ("{enum: [!!str 1, '2']}", "1", 1),
        ("{required: [200, on], properties: {1.10: {type: string}}}", {"200": 1, "on": 1}, {}),
        ("{properties: {1.10: {type: string}}}", {"1.1": 1}, {"1.10": 1}),
        ("{properties: {a: &a {type: string}, b: *a}}", {"b": ""}, {"b": 1}),
        ("{x-a: &a {type: string, minimum: 1}, type: integer, <<: *a}", 1, 0),
        ("{x-a: &a {type: string}, x-b: &b {type: integer}, <<: [*a, *b]}", "", 1),
    ],
)
def test_yaml_is_read_as_version_1_2(schema, good, bad):
    api = api_of(HEAD + schema)
    assert places(api, good) == []
    assert places(api, bad)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + HEAD.replace("\n", "\r\n") + "{type: integer}\r\n",
        "---\n" + HEAD + "{type: integer}\n---\n",
        "swagger: 2.0\npaths: {/things: {get: {responses: {200: {schema: {type: integer}}}}}}",
        '\ufeff{\n\t"swagger": "2.0", "info": "\\ud83d\\ude00", "paths": {"/things": {"get":\n'
        '\t{"responses": {"200": {"schema": {"type": "integer", "example": NaN}}}}}}}',
    ],
)
def test_a_file_is_read_as_people_save_it(text):
    assert places(api_of(text), "1") == ["(body): type"]


def test_flaws_that_bear_on_no_answer_are_let_be():
    schema = INTEGER | {"example": {"$ref": "https://example.org"}, "default": "none", "unit": "s"}
    flawed = answering(schema, operationId="twice", requestBody=json_of({"type": "text"}))
    api = api_of(
        {"openapi": "3.0.0", "paths": {"/things": {"get": flawed}, "/{a}": {"get": flawed}}}
    )
    assert places(api, "1", sent={"body": "1"}) == ["(body): type"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
DOUBLING = {f"S{n}": {"allOf": [ref(f"S{n + 1}")] * 2} for n in range(40)} | {"S40": STRING}


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ("", "api/openapi.yaml: this is not OpenAPI"),
        ("[1]", "this is not OpenAPI"),
        ("a: 1\n\tb: 2", ":2: this is not YAML.*not tabs"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("a:\n\xa0 b: 2", ":2: .*no-break space"),
        ("```yaml\na: 1", "backticks"),
        (document({"maximum": None}), "must be a number, not null"),
        ("a: \x00", "this is not YAML"),
        ("a: 1\n---\nb: 2", ":3: a second YAML document"),
        ("a: !include b.yaml", ":1: YAML reads !include as a tag"),
        ("200: a\n'200': b", ":2: 200 is set twice"),
        ('{"a": 1,\n "a": 2}', ":2: a is set twice"),
        ("a: &a [*a]", r"\*a names no anchor"),
        pytest.param(BOMB, "aliases add over 4,000,000", id="aliases"),
        pytest.param("[" * 100_000, "nested more than 100", id="deep JSON"),
        pytest.param("a: " + "[" * 110 + "]" * 110, "nested more than 100", id="deep YAML"),
        ("openapi: 4.0.0", "openapi: only OpenAPI 3.0"),
        ("openapi: 3.1.0", "paths: there is no operation"),
        ("openapi: 3.1.0\npaths: [a]", "paths: must be a mapping"),
        ("openapi: 3.1.0\npaths: {things: {}}", "must start with /"),
        (HEAD.replace("get", "GET") + "{}", "Did you mean get"),
        (HEAD.replace("responses", "response") + "{}", "Did you mean responses"),
        (HEAD.replace("      responses", "    responses") + "{}", "indentation"),
        (HEAD + "\n                $ref: #/components/schemas/A", "quote a reference"),
        (HEAD + "{nullable: yes}", "schema.nullable: must be true or false"),
        (responding({}, key="ok"), "responses.ok: a response goes under a status"),
        (responding({"schema": STRING}), "goes below content"),
        (responding(having(a=STRING)), "goes below content"),
        (responding(json_of(STRING), swagger="2.0"), "goes below schema"),
        (responding({"content": {"application/json": STRING}}), "goes below schema"),
        (document(ref("Thnig"), Thing=STRING), "refers to nothing. Did you mean Thing"),
        (document({"$ref": "#components/schemas/A"}, A=STRING), "neither a pointer"),
        (document({"$ref": "a.yaml"}), "api/a.yaml, and the repository has no such file"),
        (document({"$ref": "#/paths/~1things/get/responses/200"}), "a schema has no such key"),
        (document(ref("A"), A=ref("B"), B=ref("A")), "circle"),
        (document(ref("S0"), **DOUBLING), "over 10,000 schemas"),
        (document(ref("A"), A={"type": "strng"}), "components.schemas.A.type: .*mean string"),
        (document({"requried": ["a"]}), "Did you mean required"),
        (document({"required": True}), "must be a list of property names"),
        (document({"type": "object", "name": STRING}), "put it below properties"),
        (document({"properties": {"a": "string"}}), "properties.a: must be a schema"),
        (document({"properties": {"nullable": True}}), "indentation"),
        (document(STRING | {"enum": [1.1]}), "enum.0: 1.1 is not a string"),
        (document({"maximum": "1,000"}), "must be a number"),
        (document({"minLength": -1}), "must be a whole number"),
        (document({"pattern": "(a"}), "not a regular expression"),
        (document({"pattern": "/^a$/"}), "without the slashes"),
    ],
)
def test_an_unclear_file_is_refused_with_the_place_and_the_cause(main, message):
    with pytest.raises(BadInput, match=message):
        api_of(main)


def test_other_files_are_brought_in():
    main = {
        "openapi": "3.1.0",
        "paths": {"/things": {"$ref": "paths/all%20things.yaml"}},
        "components": {"schemas": {"$ref": "../shared/index.json"}},
    }
    thing = having(default={"$ref": "#/Id"}, kind={"enum": {"$ref": "kinds.yaml"}})
    thing["properties"]["parts"] = {"items": {"$ref": "#/Thing"}}
    others = {
        "api/paths/all things.yaml": {
            "get": answering({"$ref": "../openapi.yaml#/components/schemas/Thing"})
        },
        "shared/index.json": {"Thing": thing, "Id": INTEGER},
        "shared/kinds.yaml": "- a\n- b",
    }
    body = {"default": 1, "kind": "c", "parts": [{"default": "1", "kind": "a"}]}
    assert places(api_of(main, others), body) == ["default: type", "kind: enum"]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{\n"A": }', "api/a.json:2: this is not JSON"), ('{"A": {"type": 1}}', "api/a.json: A.type")],
)
def test_an_error_names_the_file_that_has_it(text, message):
    with pytest.raises(BadInput, match=message):
        api_of(document({"$ref": "a.json#/A"}), {"api/a.json": text})


@pytest.mark.parametrize("reference", ["#/$defs/id", "#id"])
def test_a_fragment_starts_from_the_nearest_id(reference):
    schema = {"$id": "https://example.org/a", "$defs": {"id": INTEGER | {"$anchor": "id"}}}
    api = api_of(document(schema | having(id={"$ref": reference}), "3.1.0"))
    assert places(api, {"id": "1"}) == ["id: type"]


@pytest.mark.parametrize("limit", ["MOST_FILES", "MOST_CHARACTERS", "MOST_VALUES"])
def test_the_size_is_limited(limit, monkeypatch):
    monkeypatch.setattr(references, limit, 1)
    with pytest.raises(BadInput, match="over the limit"):
        api_of(document({"$ref": "a.json"}), {"api/a.json": STRING})


@pytest.mark.parametrize("address", ["/a.json", "../../a.json", "%2e%2e/..\\a.json", "C:\\a.json"])
def test_no_path_outside_the_repository_is_read(address):
    asked = []

    def read(path):
        asked.append(path)
        return HEAD + f"{{$ref: '{address}'}}"

    with pytest.raises(BadInput, match="outside the repository"):
        load("api/openapi.yaml", read)
    assert asked == ["api/openapi.yaml"]


def test_nothing_is_fetched(tmp_path):
    requests = []

    def record(method, path, headers, body):
        requests.append(path)
        return Response(STRING)

    with http_server(record) as origin:
        url = f"{origin}/a.json"
        for schema in [
            {"$ref": url},
            {"$ref": url.removeprefix("http:")},
            {"$ref": (tmp_path / "a.json").as_uri()},
            {"$dynamicRef": url},
            {"$schema": url},
            {"enum": {"$ref": url}},
            {"$id": url, "items": {"$ref": "b.json"}},
            {"oneOf": [STRING], "discriminator": {"propertyName": "a", "mapping": {"b": url}}},
        ]:
            with pytest.raises(BadInput, match="Nothing is fetched"):
                api_of(document(schema, "3.1.0"), {"api/b.json": STRING})
        harmless = {"$id": url, "const": {"$ref": url}}
        assert places(api_of(document(harmless, "3.1.0")), {"$ref": url}) == []
    assert requests == []
