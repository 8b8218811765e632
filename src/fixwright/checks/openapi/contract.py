"""Loads an OpenAPI file, and checks answers against it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from fixwright.checks.openapi.echoes import Echoes
from fixwright.checks.openapi.excerpts import excerpt_of
from fixwright.checks.openapi.mismatches import Mismatch, faults_in
from fixwright.checks.openapi.node import Flaw, Node
from fixwright.checks.openapi.operations import Operation, check_version, operations_of
from fixwright.checks.openapi.references import Bundler
from fixwright.checks.openapi.routes import Routes
from fixwright.checks.openapi.schemas import Schema, Schemas
from fixwright.domain.errors import BadInput
from fixwright.domain.observation import Observation
from fixwright.domain.record import JsonObject

MOST_MISMATCHES = 20

_JUDGED = re.compile(r"[23][0-9][0-9]")
"""A 4xx answers a caller's own bad request, and a 5xx is a crash."""


@dataclass(frozen=True)
class Checked:
    operation: str
    status: int
    mismatches: list[Mismatch]


def load(path: str, read: Callable[[str], str | None]) -> JsonObject:
    """The file at `path` and all that it refers to, as one document. Raises `BadInput`.

    `read` gives the text of a file by its path from the repository's top, or None.
    """
    try:
        bundler = Bundler(path, read)
        check_version(bundler.root)
        document = bundler.bundle()
        schemas = Schemas(document, unsent="writeOnly")
        answers = [nodes for each in operations_of(document) for nodes in each.answers.values()]
        schemas.definitions({"allOf": [schemas.rewrite(nodes) for nodes in answers if nodes]})
    except Flaw as flaw:
        raise BadInput(flaw.describe(path)) from None
    return document


class OpenApi:
    """What `load` gave. Each schema is compiled when an answer first needs it."""

    def __init__(self, document: JsonObject) -> None:
        operations = operations_of(document)
        self.operations = [each.name for each in operations]
        self._routes = Routes(operations)
        self._schemas = Schemas(document, unsent="writeOnly")
        self._echoes = Echoes(document)
        self._rewritten: dict[int, Schema] = {}

    def check(self, seen: Observation) -> Checked | None:
        """None when the file says nothing that applies to this answer."""
        match = self._routes.match(seen) if "body" in seen.result else None
        if not match or not (nodes := _schemas_for(match.operation, seen)):
            return None
        if id(nodes) not in self._rewritten:
            self._rewritten[id(nodes)] = self._schemas.rewrite(nodes)

        schema, by_place = self._rewritten[id(nodes)], dict[str, Mismatch]()
        if faults := faults_in(seen.result["body"], schema, self._schemas, ("result", "body")):
            for fault in self._echoes.without(faults, match, seen.request):
                mismatch = fault.mismatch()
                by_place.setdefault(mismatch.place, mismatch)
        mismatches = [by_place[place] for place in sorted(by_place)[:MOST_MISMATCHES]]
        return Checked(match.operation.name, int(seen.result["status"]), mismatches)

    def summary(self, seen: Observation) -> str:
        """The operation's summary and description on one line, or nothing."""
        match = self._routes.match(seen)
        return match.operation.summary if match else ""

    def excerpt(self, seen: Observation, most: int) -> str:
        """The schema of that answer in at most `most` characters, or nothing."""
        match = self._routes.match(seen)
        nodes = _schemas_for(match.operation, seen) if match else []
        return excerpt_of(nodes, most) if nodes else ""


def _schemas_for(operation: Operation, seen: Observation) -> list[Node]:
    status = str(seen.result.get("status"))
    if not _JUDGED.fullmatch(status):
        return []
    keys = [status, f"{status[0]}XX", *(["DEFAULT"] if status.startswith("2") else [])]
    return next((operation.answers[key] for key in keys if key in operation.answers), [])
