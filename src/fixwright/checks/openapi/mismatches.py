"""Where a value breaks its schema, in the schema's own words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from jsonschema_rs import ValidationError

from fixwright.checks.openapi.keywords import TYPES
from fixwright.checks.openapi.node import Steps
from fixwright.checks.openapi.schemas import Schema, Schemas, branches_of
from fixwright.domain.fields import MISSING, child, leaf_steps
from fixwright.domain.numbers import is_long_decimal
from fixwright.domain.privacy.credentials import CREDENTIAL_MARK, is_credential
from fixwright.domain.record import compact

MUST_CHARACTERS = 160

_MUST = {
    "required": "is required",
    "const": "must be {}",
    "enum": "must be one of {}",
    "format": "must have the format {}",
    "pattern": "must match {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "minItems": "must have a length of at least {}",
    "maxItems": "must have a length of at most {}",
    "minProperties": "must have at least {} properties",
    "maxProperties": "must have at most {} properties",
    "uniqueItems": "must not repeat an item",
    "additionalProperties": "is not a documented property",
    "unevaluatedProperties": "is not a documented property",
    "not": "is not allowed",
}
_ANY_MEMBER = ("items", "additionalProperties", "patternProperties")
_WITH_A_KEY = ("properties", "patternProperties", "dependentSchemas", "prefixItems", "allOf")
_READ_THE_MEMBERS = ("const", "enum", "uniqueItems", "contains", "not")


@dataclass(frozen=True)
class Mismatch:
    field: str
    """Such as `result.body.data.3.author.id`."""
    place: str
    """Such as `data.*.author.id: type`. It has only the file's words, and groups mismatches."""
    must: str
    """Such as `must be an integer`. It never quotes the answer."""


@dataclass(frozen=True)
class Fault:
    steps: Steps
    value: Any
    """`MISSING` for a required property."""
    route: Steps
    """Through the schema: property names, `*`, and the references that were followed."""
    keyword: str
    expected: Any = None

    def mismatch(self) -> Mismatch:
        route: list[str] = []
        for step in self.route:  # a schema that recurs is one place, however deep the value lies
            is_again = step.startswith("#") and step in route
            route = route[: route.index(step) + 1] if is_again else [*route, step]
        names = ".".join(step[1:] for step in route if step.startswith("."))
        field = ".".join(("result", "body", *self.steps))
        return Mismatch(field, f"{names or '(body)'}: {self.keyword}", self._must())

    def _must(self) -> str:
        if self.keyword == "type":
            return "must be " + " or ".join(TYPES[name] for name in self.expected)
        if self.keyword not in _MUST:
            return f"must meet its schema's {self.keyword}"
        values = self.expected if self.keyword == "enum" else [self.expected]
        must = _MUST[self.keyword].format(", ".join(map(compact, values)))
        return must if len(must) <= MUST_CHARACTERS else must[: MUST_CHARACTERS - 3] + "..."


def faults_in(value: Any, schema: Schema, schemas: Schemas, part: Steps) -> list[Fault]:
    """`part` says where the value lies in an observation."""
    if schemas.validator(schema).is_valid(value):
        return []
    try:
        return _Search(schemas, part).faults(schema, value, ())
    except RecursionError:  # hundreds of unions, one within another
        return []


class _Search:
    def __init__(self, schemas: Schemas, part: Steps) -> None:
        self._schemas, self._part = schemas, part
        self._unions: dict[tuple[int, Steps], list[Fault]] = {}

    def faults(self, schema: Schema, value: Any, at: Steps) -> list[Fault]:
        errors = self._schemas.validator(schema).iter_errors(value)
        return [fault for error in errors for fault in self._explain(error, schema, value, at)]

    def _explain(self, error: ValidationError, top: Schema, value: Any, at: Steps) -> list[Fault]:
        for step in error.instance_path:
            key = _key(value, step)
            value, at = child(value, key), (*at, key)
        owner, keyword, route = self._follow(top, error.evaluation_path[2:])

        if keyword == "else" and branches_of(owner):
            return [
                Fault(each.steps, each.value, route + each.route, each.keyword, each.expected)
                for each in self._of_union(owner, value, at)
            ]
        kind = error.kind.name
        if kind == "required":
            name = str(error.kind.as_dict()["property"])
            return [Fault((*at, name), MISSING, (*route, f".{name}"), kind)]
        if keyword in ("additionalProperties", "unevaluatedProperties") and type(value) is dict:
            names = error.kind.as_dict().get("unexpected") or value
            return [Fault((*at, name), value[name], route, keyword) for name in names]
        if kind not in ("falseSchema", keyword, "contains", "propertyNames"):
            return []  # a pattern took too long
        if kind == "falseSchema":
            return [Fault(at, value, route, "not")]
        fault = Fault(at, value, route, keyword, owner[keyword])
        return [] if self._is_in_doubt(fault) else [fault]

    def _follow(self, schema: Any, path: Sequence[str | int]) -> tuple[Any, str, Steps]:
        """The schema that has the failed keyword, that keyword, and the route to them."""
        owner, keyword, route = schema, "", []
        steps = iter(path)
        for keyword in map(str, steps):
            if owner is not schema and self._is_member(owner, schema):
                route.append(".*")
            owner, schema = schema, schema.get(keyword)
            if keyword == "propertyNames":
                break
            if keyword == "$ref":
                route.append(schema)
                schema = self._schemas.definition(schema)
            elif keyword in _WITH_A_KEY:
                key = _key(schema, next(steps))
                schema = child(schema, key)
                if keyword not in ("allOf", "dependentSchemas"):
                    route.append(".*" if keyword == "patternProperties" else f".{key}")
        return owner, keyword, tuple(route)

    @staticmethod
    def _is_member(owner: Any, schema: Any) -> bool:
        return any(owner.get(keyword) is schema for keyword in _ANY_MEMBER)

    def _of_union(self, union: Schema, value: Any, at: Steps) -> list[Fault]:
        """The faults against the branch that the value was most likely meant for."""
        if (key := (id(union), at)) not in self._unions:
            self._unions[key] = []  # a branch may extend the union itself
            attempts = [self.faults(branch, value, at) for branch in branches_of(union)]
            self._unions[key] = _closest(attempts, at)
        return self._unions[key]

    def _is_in_doubt(self, fault: Fault) -> bool:
        """What was recorded may differ from what was sent, or the schema has two readings."""
        value, keyword = fault.value, fault.keyword
        is_number = isinstance(value, str) and is_long_decimal(value)
        if keyword == "type":
            return is_number and "number" in fault.expected
        if keyword == "pattern" and not value.isascii() and "\\w" in fault.expected:
            return True  # in the service's own language, \w may match any letter
        if isinstance(value, dict | list) and keyword not in _READ_THE_MEMBERS:
            return False
        return any(_may_be_replaced(*leaf) for leaf in leaf_steps(value, *self._part, *fault.steps))


def _may_be_replaced(steps: Steps, value: Any) -> bool:
    if isinstance(value, str) and CREDENTIAL_MARK.search(value):
        return True
    return type(value) in (str, int, float) and is_credential(steps)


def _closest(attempts: list[list[Fault]], at: Steps) -> list[Fault]:
    def own(faults: list[Fault], keyword: str) -> Iterator[Fault]:
        return (each for each in faults if each.steps == at and each.keyword == keyword)

    def distance(faults: list[Fault]) -> tuple[int, ...]:
        near = [each for each in faults if len(each.steps) <= len(at) + 1]
        wrong_tags = sum(each.keyword in ("const", "enum") for each in near)
        return any(own(faults, "type")), wrong_tags, len(near), len(faults)

    if all(any(own(faults, "type")) for faults in attempts):
        wrong = [next(own(faults, "type")) for faults in attempts]
        types = dict.fromkeys(name for each in wrong for name in each.expected)
        return [Fault(at, wrong[0].value, (), "type", [*types])]
    return min(attempts, key=distance)


def _key(container: Any, step: str | int) -> str:
    """The validator gives a key such as `007` as a number."""
    if isinstance(step, str) or not isinstance(container, dict) or str(step) in container:
        return str(step)
    return next((key for key in container if key.lstrip("+0") == str(step).lstrip("0")), str(step))
