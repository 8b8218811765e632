"""Tells which faults of an answer only repeat what was wrong with the caller's own request."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from fixwright.checks.openapi.mismatches import Fault, faults_in
from fixwright.checks.openapi.node import Flaw, Steps
from fixwright.checks.openapi.operations import Operation
from fixwright.checks.openapi.routes import Match
from fixwright.checks.openapi.schemas import Schema, Schemas
from fixwright.checks.openapi.syntax import MOST_LEVELS
from fixwright.domain.fields import MISSING, child
from fixwright.domain.observation import well_formed
from fixwright.domain.record import JsonObject, canonical

_TOO_COMMON: tuple[Any, ...] = (MISSING, None, True, False, "", [], {})
"""Such a value is an echo only under the same name. To Python, 0 and 1 are among them."""


class Echoes:
    def __init__(self, document: JsonObject) -> None:
        self._schemas = Schemas(document, unsent="readOnly")
        self._inputs: dict[int, dict[tuple[str, str], Schema]] = {}

    def without(self, faults: list[Fault], match: Match, request: JsonObject) -> list[Fault]:
        wrong = {_mark(steps, value) for steps, value in self._wrong_values(match, request)}
        return [each for each in faults if not wrong or _mark(each.steps, each.value) not in wrong]

    def _wrong_values(self, match: Match, request: JsonObject) -> Iterator[tuple[Steps, Any]]:
        sent = {
            "path": match.arguments,
            "query": request.get("query"),
            "header": request.get("headers"),
            "formData": request.get("body"),
        }
        for (where, name), schema in self._inputs_of(match.operation).items():
            if where == "body":
                if "body" in request:
                    faults = faults_in(request["body"], schema, self._schemas, ("request", "body"))
                    yield from ((each.steps, each.value) for each in faults)
                continue
            text = child(sent.get(where), name.lower() if where == "header" else name)
            readings = [] if text is MISSING else _readings(text)
            if not any(map(self._schemas.validator(schema).is_valid, readings)):
                for reading in readings:
                    members = reading if isinstance(reading, list) else []
                    yield from (((name,), value) for value in [reading, *members])

    def _inputs_of(self, operation: Operation) -> dict[tuple[str, str], Schema]:
        """An unclear schema is left out: no request can be said to break it."""
        if id(operation) not in self._inputs:
            found = self._inputs[id(operation)] = {}
            with suppress(Flaw):
                for key, node in operation.inputs().items():
                    with suppress(Flaw):
                        self._schemas.validator(schema := self._schemas.rewrite([node]))
                        found[key] = schema
        return self._inputs[id(operation)]


def _readings(sent: Any) -> list[Any]:
    """A parameter arrives as text, which may stand for a number or a list."""
    texts = sent.split(",") if isinstance(sent, str) else sent if isinstance(sent, list) else [sent]
    return [sent, _decoded(sent), texts, list(map(_decoded, texts))]


def _decoded(text: Any) -> Any:
    with suppress(ValueError, TypeError, RecursionError):
        return well_formed(json.loads(text), MOST_LEVELS)
    return text


def _mark(steps: Steps, value: Any) -> tuple[str, bytes]:
    """Equal for a value that was sent and for its echo."""
    name = next((step for step in reversed(steps) if not step.isdecimal()), "")
    name = re.sub(r"[-_]", "", name).lower() if value in _TOO_COMMON else ""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return name, b"" if value is MISSING else canonical(value)
