"""An observation as HTTP: its route, the ids in its path, and when it ran."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from fixwright.domain.observation import Observation, without_ids

PARAMETER = "{}"

_OPERATION = re.compile(r"(GET|POST|PUT|PATCH|DELETE) (/.*)")
_PARAMETER = re.compile(r"[:*].*|.*[{<(\[].*")
_GROUP = re.compile(r"\((?:[^()]|\([^()]*\))*\)")
"""Of a route that is a regular expression. It may hold a slash."""


@dataclass(frozen=True, slots=True)
class Exchange:
    """It holds no body, so that many can be kept."""

    id: str
    revision: str
    caller: str
    route: str
    """Such as `GET /posts/{}`, however the framework spells it."""
    ids: dict[str, str]
    """Each parameter of the path, by the route up to it."""
    address: int
    """A hash of the path and the query."""
    status: int
    start: float
    end: float

    @classmethod
    def of(cls, seen: Observation) -> "Exchange | None":
        """None unless it has a method, a route and a status."""
        route, status = pattern_of(seen.operation), seen.result.get("status")
        if not (route and type(status) is int):
            return None
        path = str(seen.request.get("path") or seen.operation.partition(" ")[2])
        segments = path.partition("?")[0].rstrip("/").split("/")
        ids = {
            prefix: segments[place]
            for prefix, place in _parameters(route)
            if -place <= len(segments)
        }
        address = hash((path, str(seen.request.get("query"))))
        start = datetime.fromisoformat(seen.at).timestamp()
        end = start + (seen.duration_ms or 0) / 1000
        return cls(
            seen.id, seen.revision, seen.caller or "", route, ids, address, status, start, end
        )

    @property
    def is_read(self) -> bool:
        return self.route.startswith("GET")

    @property
    def succeeded(self) -> bool:
        """A 202 only says that the work has been queued."""
        return 200 <= self.status < 300 and self.status != 202

    @property
    def last_id(self) -> str | None:
        return next(reversed(self.ids.values()), None)

    def has_parents_of(self, other: "Exchange") -> bool:
        """Comment 1 of one article need not be comment 1 of another."""
        return all(other.ids.get(prefix, value) == value for prefix, value in self.ids.items())


@lru_cache(maxsize=4_096)
def pattern_of(operation: str) -> str | None:
    found = _OPERATION.fullmatch(without_ids(_GROUP.sub(PARAMETER, operation)))
    if found is None:
        return None
    segments = (each.strip("^$") for each in found[2].rstrip("/$").split("/"))
    path = "/".join(PARAMETER if _PARAMETER.fullmatch(each) else each for each in segments)
    return f"{found[1]} {path or '/'}"


@lru_cache(maxsize=4_096)
def _parameters(route: str) -> list[tuple[str, int]]:
    """Counted from the end, since a path may lack the prefix that the app is mounted under."""
    segments = path_of(route).split("/")
    return [
        ("/".join(segments[:at]), at - len(segments))
        for at, segment in enumerate(segments)
        if segment == PARAMETER
    ]


def path_of(route: str) -> str:
    """The route without its method."""
    return route.partition(" ")[2]


def items_at(value: Any, steps: list[str], path: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects at those steps, where `*` is each of a list, with their paths."""
    if not steps:
        if type(value) is dict:
            yield path, value
    elif steps[0] == "*" and type(value) is list:
        for index, item in enumerate(value):
            yield from items_at(item, steps[1:], f"{path}.{index}")
    elif type(value) is dict and steps[0] in value:
        yield from items_at(value[steps[0]], steps[1:], f"{path}.{steps[0]}")
