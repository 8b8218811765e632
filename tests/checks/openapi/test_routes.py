import pytest

from tests.checks.openapi.samples import STRING, answering, api_of, seen

PATHS = [
    *("/", "/users", "/users/{id}", "/users/new", "/users/{id}/posts/{post}", "/files/{name}.json"),
    *("/files/{name}", "/both", "/both/", "/twice/{a}", "/twice/{b}"),
]
SORT = {"in": "path", "name": "order", "schema": {"enum": ["newest"]}}


def matched(path, route="", **top):
    paths = {each: {"get": answering(STRING)} for each in PATHS}
    paths["/sorted/{order}"] = {"get": answering(STRING), "parameters": [SORT]}
    paths["/own"] = {"get": answering(STRING, servers=[{"url": "/other"}])}
    checked = api_of({"openapi": "3.0.3", "paths": paths, **top}).check(seen("", path, route))
    return checked and checked.operation.removeprefix("GET ")


@pytest.mark.parametrize(
    ("path", "route", "expected"),
    [
        ("/", "", "/"),
        ("/users/", "", "/users"),
        ("/users/7", "/users/<int:id>", "/users/{id}"),
        ("/users/ana", "/users/:name", "/users/{id}"),
        ("/users/ana/", "/^users/(?P<pk>[^/.]+)/$", "/users/{id}"),
        ("/users/7", "", "/users/{id}"),
        ("/users/a%2Fb", "", "/users/{id}"),
        ("/users/[credential-1]", "", "/users/{id}"),
        ("/users/new", "/users/{id}", "/users/new"),
        ("/users/me", "", None),
        ("/users/me/", "/^users/me/$", None),
        ("/users/me/posts/3", "/users/me/posts/<id>", None),
        ("/sorted/newest", "", "/sorted/{order}"),
        ("/files/a.json", "/files/*", "/files/{name}.json"),
        ("/files/a.csv", "/files/*", "/files/{name}"),
        ("/both", "", "/both"),
        ("/both/", "", "/both/"),
        ("/twice/1", "", None),
        ("/other/own", "", "/other/own"),
        ("/api/users", "", "/users"),
        ("/admin/users", "", None),
    ],
)
def test_a_request_is_judged_by_its_own_operation_or_by_none(path, route, expected):
    assert matched(path, route) == expected


def server(url, **variables):
    return {"servers": [{"url": url, "variables": variables}]}


@pytest.mark.parametrize(
    ("top", "path", "route", "expected"),
    [
        ({"basePath": "/api/v1/"}, "/api/v1/users", "", "/api/v1/users"),
        (server("https://example.org/api/v1"), "/v1/users", "", "/api/v1/users"),
        (server("https://example.org/api/v1"), "/users", "", "/api/v1/users"),
        (server("https://example.org/api/v1"), "/api/v2/users", "", None),
        (server("localhost:3000/v1"), "/v1/users", "", "/v1/users"),
        (server("v1"), "/v1/users", "", "/v1/users"),
        (server("{host}/v1", host={"default": "http://a/b"}), "/b/v1/users", "", "/b/v1/users"),
        (server("/{v}", v={"default": "v1", "enum": ["v1", "v2"]}), "/v2/users", "", "/v1/users"),
        (server("/{v}", v={"default": "v1"}), "/v2/users", "", None),
        (server("/{shop}", shop={"default": "demo"}), "/acme/users", "/<s>/users", "/demo/users"),
    ],
)
def test_a_server_may_put_a_prefix_before_the_path(top, path, route, expected):
    assert matched(path, route, **top) == expected
