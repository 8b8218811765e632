"""One request to the service and its result, as the service reports it, with any exception."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError

from fixwright.domain.fields import leaves
from fixwright.domain.instants import normalise
from fixwright.domain.profile import Limits
from fixwright.domain.record import JsonObject, Record, compact, digest, explain

MOST_FRAMES = 100
MESSAGE_CHARACTERS = 4_000

Label = Annotated[str, Field(max_length=500)]

_INSTALLED = re.compile(
    r""".*(?:^|[/\\])(?:(?:site|dist)-packages|node_modules|pkg/mod|vendor(?=/.*\.go$))[/\\](?P<within>.+)
    | .*@v\d[^/]*/.*\.go$
    | (?:node:|internal/.*\.js$|<|native$)
    | .*[/\\](?:lib(?:64)?/python[\d.]+|Python\d+\\Lib|(?:local|lib)/go[-\d.]*/src)[/\\]""",
    re.VERBOSE,
)
_installed = lru_cache(maxsize=4_096)(_INSTALLED.match)
_DECORATION = re.compile(r"^(?:async |new )+| \[as .*|\[\.\.\.\]")
_NAME = re.compile(r"(?!func\d+$)(?!\d)[\w$#]+")

NAME_CHARACTERS = 200
MARK_CHARACTERS = 12
UNKNOWN = "unknown"
"""The revision or the operation, where a sender names none."""
_MARK = re.compile(rf"~[0-9a-f]{{{MARK_CHARACTERS}}}$")
_NO_ENVELOPE = (
    "it has none of id, at, revision, operation, request and result; "
    'a list of observations stands alone, or under "observations"'
)

Name = Annotated[str, Field(min_length=1, max_length=NAME_CHARACTERS, pattern=r"^[^\x00]*$")]

ID_PLACEHOLDER = "{id}"

_ID = re.compile(r"(?i)(?<=/)(?:\d+|[0-9a-f-]{32,36}|(?=[a-f]*\d)[0-9a-f]{12,})(?=/|$)")


# An exception's paths are the deployed ones, and all of it is private.
class Frame(Record):
    path: Label
    function: Label = ""
    """Empty for a function that has no name."""
    line: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    column: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """From 1. Only a source map needs it."""
    variables: dict[str, object] = {}
    """JSON values. What is not JSON is its `repr`."""

    @property
    def name(self) -> str:
        """The function as the source spells it, without its class or package. Empty if unnamed."""
        name = _DECORATION.sub("", self.function).rpartition(".")[2]
        return name if _NAME.fullmatch(name) else ""

    @property
    def owner(self) -> str:
        """The class or object that the runtime gives before its name, if any."""
        return _DECORATION.sub("", self.function).rpartition(".")[0].rpartition(".")[2]

    @property
    def is_installed(self) -> bool:
        """It lies in the runtime or among the installed packages, as a service's own code may."""
        return _installed(self.path) is not None

    @property
    def import_path(self) -> str | None:
        """Of an installed package's file: its path below the folder that holds the packages."""
        found = _installed(self.path)
        return found["within"] if found else None


class Raised(Record):
    type: Annotated[Label, Field(min_length=1)]
    """With its module if that is known, as in `sqlalchemy.exc.IntegrityError`."""
    message: Annotated[str, Field(max_length=MESSAGE_CHARACTERS)] = ""
    frames: Annotated[list[Frame], Field(max_length=MOST_FRAMES)] = []
    """The outermost first, so the last is where it was raised."""
    handled: bool = False
    """The service's own code caught it. It is then a crash only if its request failed."""
    cause: "Raised | None" = None

    @property
    def name(self) -> str:
        """The type without its module, which senders spell in different ways."""
        return self.type.rpartition(".")[2] or self.type

    @property
    def chain(self) -> list["Raised"]:
        """Itself, then its cause, and so on."""
        return [self, *(self.cause.chain if self.cause else [])]


def _if_it_is_a_name(value: Any) -> Any:
    """A feed may have a field of its own by that name, in another shape."""
    return value if type(value) in (str, int) and 0 < len(str(value)) <= NAME_CHARACTERS else None


def _if_it_is_a_duration(value: Any) -> Any:
    return value if type(value) in (int, float) and 0 <= value < 2**53 else None


def _if_it_has_frames(value: Any) -> Any:
    is_ours = isinstance(value, Raised) or (isinstance(value, dict) and "frames" in value)
    return value if is_ours else None


OptionalName = Annotated[Name | None, BeforeValidator(_if_it_is_a_name, json_schema_input_type=Any)]


class Observation(Record):
    # Feeds carry fields of their own, and those are no reason to distrust the rest.
    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    id: Name
    at: Annotated[str, AfterValidator(normalise)]
    revision: Name
    operation: Name
    request: JsonObject
    result: JsonObject
    record_id: Name | None = None
    exception: Annotated[
        Raised | None, BeforeValidator(_if_it_has_frames, json_schema_input_type=Raised | Any)
    ] = None
    caller: OptionalName = None
    """A keyed hash of who asked."""
    environment: OptionalName = None
    duration_ms: Annotated[
        float | None, BeforeValidator(_if_it_is_a_duration, json_schema_input_type=Any)
    ] = None
    """From `at` until the answer had been sent."""


class Malformed(ValueError):
    """The envelope is not that of an observation."""


def too_large(limit: int) -> Malformed:
    return Malformed(f"larger than limits.observation_bytes ({limit:,})")


def too_deep() -> Malformed:
    return Malformed("nested deeper than limits.observation_depth")


def read_observation(raw: Any, limits: Limits, size: int | None = None) -> Observation:
    """Check a decoded record. Pass its `size` in bytes if known, to save measuring it."""
    if not isinstance(raw, dict):
        raise Malformed("an observation is a JSON object")

    raw = well_formed(raw, limits.observation_depth)
    for name in ("id", "revision", "record_id", "caller"):
        if type(number := raw.get(name)) is float and number.is_integer():
            raw[name] = int(number)
    if size is None:
        size = len(compact(raw).encode(errors="replace"))
    if size > limits.observation_bytes:
        raise too_large(limits.observation_bytes)
    try:
        return Observation.model_validate(raw)
    except ValidationError as error:
        if raw.keys().isdisjoint(Observation.model_fields):
            raise Malformed(_NO_ENVELOPE) from None
        raise Malformed(explain(error)) from None


def well_formed(value: Any, depth: int) -> Any:
    """`value` with no half of a surrogate pair. Raises `Malformed` if JSON cannot hold it."""
    kind = type(value)
    if kind is str:
        return value if value.isascii() else value.encode(errors="replace").decode()
    if kind is float and not math.isfinite(value):
        raise Malformed(f"{value} is not a JSON number")
    if kind is not dict and kind is not list:
        return value

    if depth == 0:
        raise too_deep()
    if kind is list:
        return [well_formed(item, depth - 1) for item in value]
    return {
        key if key.isascii() else well_formed(key, 0): (
            item  # most values need nothing done, and a call for each costs more than the test
            if type(item) is int or (type(item) is str and item.isascii())
            else well_formed(item, depth - 1)
        )
        for key, item in value.items()
    }


def with_mark(name: str, mark: str) -> str:
    """A longer id, for an observation whose own id is taken."""
    return f"{stem_of(name)}~{digest(f'{name} {mark}'.encode())[:MARK_CHARACTERS]}"


def stem_of(name: str) -> str:
    """The part of an id that `with_mark` keeps."""
    return _MARK.sub("", name)[: NAME_CHARACTERS - MARK_CHARACTERS - 1]


def varied(observations: Sequence[Observation], limit: int) -> list[Observation]:
    """At most `limit` of them, in order: the first, then each time the least like those chosen."""
    if len(observations) <= limit:
        return list(observations)

    traits = [
        {(path, compact(value)) for path, value in leaves(each.request, each.operation)}
        for each in observations
    ]
    novelty = dict.fromkeys(range(len(observations)), math.inf)
    for _ in range(limit):
        chosen = max(novelty, key=novelty.__getitem__)
        del novelty[chosen]
        for index in novelty:
            novelty[index] = min(novelty[index], len(traits[index] ^ traits[chosen]))
    return [each for index, each in enumerate(observations) if index not in novelty]


def without_ids(operation: str) -> str:
    """Such as `GET /users/{id}`, since ids would split one defect into many groups."""
    return _ID.sub(ID_PLACEHOLDER, operation.partition("?")[0]) if "/" in operation else operation


def route_matches(route: str, operation: str) -> bool:
    """Whether that operation is one of those that `route` stands for."""
    pattern = "[^/]*".join(map(re.escape, route.split(ID_PLACEHOLDER)))
    return re.fullmatch(pattern, without_ids(operation)) is not None
