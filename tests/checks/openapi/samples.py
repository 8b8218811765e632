"""Small OpenAPI files, and observations of the services that they describe."""

import json
from typing import Any

from fixwright.checks.openapi import OpenApi, load
from fixwright.domain.observation import Observation

INTEGER, STRING = {"type": "integer"}, {"type": "string"}


def ref(name: str) -> dict[str, Any]:
    return {"$ref": f"#/components/schemas/{name}"}


def having(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "required": [*properties], "properties": properties}


def json_of(schema: Any, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema}}}


def answering(schema: Any, **more: Any) -> dict[str, Any]:
    return {"responses": {"200": json_of(schema)}, **more}


def document(schema: Any, version: str = "3.0.3", **named: Any) -> dict[str, Any]:
    paths = {"/things": {"get": answering(schema)}}
    return {"openapi": version, "paths": paths, "components": {"schemas": named}}


def api_of(main: Any, others: dict[str, Any] | None = None) -> OpenApi:
    """Each file is text, or a value to write as JSON. The result goes through JSON as if stored."""
    files = {"api/openapi.yaml": main, **(others or {})}
    texts = {path: v if isinstance(v, str) else json.dumps(v) for path, v in files.items()}
    return OpenApi(json.loads(json.dumps(load("api/openapi.yaml", texts.get), sort_keys=True)))


def seen(
    body: Any, path: str = "/things", route: str = "", status: int = 200, **request: Any
) -> Observation:
    return Observation(
        id="o-1",
        at="2026-01-31T09:30:00Z",
        revision="4d841f5",
        operation=f"GET {route or path}",
        request={"method": "GET", "path": path, **request.pop("sent", {}), **request},
        result={"status": status, "body": body},
    )


def places(api: OpenApi, body: Any, **options: Any) -> list[str] | None:
    checked = api.check(seen(body, **options))
    return checked and [each.place for each in checked.mismatches]
