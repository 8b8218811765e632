"""The operations of a document, in one form for all versions of OpenAPI."""

import re
from dataclasses import dataclass
from itertools import islice, product
from typing import Any

from fixwright.checks.openapi.node import Node
from fixwright.domain.fields import child
from fixwright.domain.record import JsonObject

MOST_SERVER_URLS = 200

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")
_VERSION = re.compile(r"swagger 2(\.0)*|openapi 3(\.[01](\.\d+)?(-\w+)?)?")
_STATUS = re.compile(r"[1-5](\d\d|XX)|DEFAULT")
_JSON = re.compile(r"(?i)\s*[\w.-]+/([^;]*\+)?json\s*(;.*)?")
_WILDCARD = re.compile(r"\s*(\*|application)/\*\s*(;.*)?")
_HOST = re.compile(r"^([^/]*//[^/]*|localhost\b[^/]*|[^/]*[.:{][^/]*)")
_OF_A_SCHEMA = "type|properties|items|allOf|anyOf|oneOf"
_INDENTATION = "this does not belong at this level. Check its indentation."


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    bases: list[str]
    """What its servers put before the path. The first is the default."""
    node: Node
    path_item: dict[str, Node]
    answers: dict[str, list[Node]]
    """The schemas of a JSON body, any of which will do, by `200`, `2XX` or `DEFAULT`."""

    @property
    def name(self) -> str:
        return f"{self.method} {self.bases[0]}{self.path}"

    @property
    def summary(self) -> str:
        for owner in (self.node.entries(), self.path_item):
            values = [owner[key].value for key in ("summary", "description") if key in owner]
            texts = [" ".join(value.split()) for value in values if isinstance(value, str)]
            if texts := list(dict.fromkeys(filter(None, texts))):
                return " ".join([*(re.sub(r"(?<=\w)$", ".", t) for t in texts[:-1]), texts[-1]])
        return ""

    def inputs(self) -> dict[tuple[str, str], Node]:
        """The schema of each parameter, by where it is sent and its name. A body has no name."""
        shared = self.path_item["parameters"].items() if "parameters" in self.path_item else []
        found = {}
        for parameter in map(Node.resolved, [*shared, *self.node["parameters"].items()]):
            where = parameter["in"].text()
            name = "" if where == "body" else parameter["name"].text()
            found[where, name] = parameter["schema"] if parameter["schema"].value else parameter
        content = self.node["requestBody"].resolved()["content"].entries()
        for media_type in sorted(content, key=lambda each: (bool(_JSON.fullmatch(each)), each)):
            found["body", ""] = content[media_type]["schema"]
        return found


def check_version(document: Any) -> None:
    root = Node({}, document)
    keys = [key for key in ("openapi", "swagger") if root[key].value is not None]
    if len(keys) != 1:
        root.refuse("this is not OpenAPI, which has either `openapi: 3.x` or `swagger: 2.0`.")
    version = root[keys[0]]
    if not _VERSION.fullmatch(f"{keys[0]} {version.value}".strip()):
        version.refuse("only OpenAPI 3.0, OpenAPI 3.1 and Swagger 2.0 can be read.")


def operations_of(document: JsonObject) -> list[Operation]:
    root = Node(document, document)
    root.refuse_misspellings(["paths", "servers", "basePath"])
    root.refuse_misplaced("/.*", _INDENTATION)
    base_path = root["basePath"]
    bases = [_base(base_path.text())] if base_path.value else _bases(root["servers"]) or [""]

    found = []
    for path, item in root["paths"].entries().items():
        if path.startswith("x-"):
            continue
        if not path.startswith("/"):
            item.refuse("a path must start with /.")
        item.refuse_misspellings(_METHODS)
        item.refuse_misplaced("/.*|responses", _INDENTATION)
        entries = item.entries()
        shared = _bases(entries["servers"]) if "servers" in entries else []
        for key, entry in entries.items():
            if key in _METHODS:
                node = entry.resolved()
                own = _bases(node["servers"]) or shared or bases
                found.append(Operation(key.upper(), path, own, node, entries, _answers(node)))
    if not found:
        root["paths"].refuse("there is no operation, so there is nothing to check.")
    _drop_defaults_for_errors(found)
    return sorted(found, key=lambda each: (each.path, each.method))


def _bases(servers: Node) -> list[str]:
    """A variable takes each of its values. With no `enum` it also stays a variable."""
    urls = []
    for server in servers.items():
        url = server["url"].text()
        choices = {}
        for name, variable in server["variables"].entries().items():
            listed = [each.value for each in variable["enum"].items()] or [f"{{{name}}}"]
            values = [variable["default"].value, *listed]
            choices[f"{{{name}}}"] = [str(value) for value in values if value is not None]
        names = sorted(choices, key=url.find)  # the last varies first, and the path comes last
        for chosen in islice(product(*map(choices.__getitem__, names)), MOST_SERVER_URLS):
            urls.append(url)
            for name, value in zip(names, chosen, strict=True):
                urls[-1] = urls[-1].replace(name, value)
    return list(dict.fromkeys(_base(_HOST.sub("", url.strip())) for url in urls))


def _base(path: str) -> str:
    return "".join(f"/{segment}" for segment in path.strip().split("/") if segment)


def _answers(operation: Node) -> dict[str, list[Node]]:
    operation.refuse_misspellings(["responses"])
    operation.refuse_misplaced("|".join([*_METHODS, "/.*", _STATUS.pattern]), _INDENTATION)
    found = {}
    for key, response in operation["responses"].entries().items():
        if key.startswith("x-"):
            continue
        if not _STATUS.fullmatch(status := key.upper()):
            response.refuse("a response goes under a status such as 200, 2XX or default.")
        if status in found:
            response.refuse(f"{status} is set twice.")
        if status[0] in "23D":
            found[status] = _schemas(response.resolved(), operation)
    return found


def _schemas(response: Node, operation: Node) -> list[Node]:
    response.refuse_misspellings(["content", "schema"])
    response.refuse_misplaced(_STATUS.pattern, _INDENTATION)
    if "swagger" in response.document:
        response.refuse_misplaced(f"content|{_OF_A_SCHEMA}", "a response's body goes below schema.")
        produces = operation["produces"].value or response.document.get("produces") or "*/*"
        media_types = produces if isinstance(produces, list) else [produces]
        offered = dict.fromkeys(map(str, media_types), response["schema"])
    else:
        cause = "a response's body goes below content, its media type, and schema."
        response.refuse_misplaced(f"schema|{_OF_A_SCHEMA}|(?!x-).*/.*", cause)
        offered = {key: _schema(media) for key, media in response["content"].entries().items()}
    chosen = [key for key in offered if _JSON.fullmatch(key)]
    chosen = chosen or [key for key in offered if _WILDCARD.fullmatch(key)]
    schemas = [offered[key] for key in sorted(chosen)]
    if any(_is_unconstrained(schema.resolved().value) for schema in schemas):
        return []
    return [each for at, each in enumerate(schemas) if each not in schemas[:at]]


def _schema(media: Node) -> Node:
    if "/" not in media.steps[-1]:
        media.refuse("must be a media type, such as application/json.")
    media.refuse_misspellings(["schema"])
    media.refuse_misplaced(_OF_A_SCHEMA, "a response's body goes below schema.")
    return media.resolved()["schema"]


def _is_unconstrained(schema: Any) -> bool:
    return schema is None or child(schema, "type") == "file" or child(schema, "format") == "binary"


def _drop_defaults_for_errors(operations: list[Operation]) -> None:
    """A `default` beside a 2xx describes errors, and so does the same schema anywhere else."""
    for_errors = []
    for each in operations:
        if any(status.startswith("2") for status in each.answers):
            schemas = [schema.value for schema in each.answers.pop("DEFAULT", [])]
            for_errors += [schema for schema in schemas if schema not in for_errors]
    for each in operations:
        if any(schema.value in for_errors for schema in each.answers.get("DEFAULT", [])):
            del each.answers["DEFAULT"]
