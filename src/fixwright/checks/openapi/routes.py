"""Finds the operation that a request was for."""

import glob
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from urllib.parse import unquote

from fixwright.checks.openapi.node import Flaw, Steps
from fixwright.checks.openapi.operations import Operation
from fixwright.domain.observation import Observation

_VARIABLE = re.compile(r"\{([^{}]*)\}")
_PLACEHOLDER = re.compile(r"[{<(*]|/[:\[](?!credential-)")
"""In any framework's template."""
_WORD = re.compile(r"[A-Za-z]+([-_.][A-Za-z]+){0,2}|v\d+")
_ORIGIN = re.compile(r"^\w+://[^/]*")


@dataclass(frozen=True)
class Match:
    operation: Operation
    arguments: dict[str, str]
    """The values of the path's parameters."""


@dataclass(frozen=True)
class _Route:
    operation: Operation
    patterns: dict[int, str]
    """The segments that hold a variable, by position, as `fnmatch` patterns."""
    names: dict[int, str]
    """The parameters that are a whole segment, by position."""
    rank: tuple[int, ...]
    """Of the routes that match, the lowest is meant."""

    def accepts(self, segments: Steps, fixed: set[str]) -> bool:
        return all(
            fnmatchcase(segments[at], pattern) for at, pattern in self.patterns.items()
        ) and all(
            segments[at] not in fixed or self._lists(name, segments[at])
            for at, name in self.names.items()
        )

    def _lists(self, name: str, value: str) -> bool:
        with suppress(Flaw, KeyError):
            listed = self.operation.inputs()["path", name].resolved()["enum"].items()
            return any(each.value == value for each in listed)
        return False


class Routes:
    def __init__(self, operations: list[Operation]) -> None:
        self._routes: dict[tuple[str, int], dict[tuple[int, ...], dict[Steps, list[_Route]]]]
        """By method and length, then by where the literal segments are, then by those."""
        self._routes = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        for operation in operations:
            for prefix, distance in _prefixes(operation.bases).items():
                self._add(operation, (*prefix, *_segments(operation.path)), distance)

    def _add(self, operation: Operation, segments: Steps, distance: int) -> None:
        patterns, names, looseness = {}, {}, []
        for at, segment in enumerate(segments):
            literals = _VARIABLE.split(segment)[::2]
            if len(literals) > 1:
                patterns[at] = "?*".join(map(glob.escape, literals))
            if whole := _VARIABLE.fullmatch(segment):
                names[at] = whole[1]
            looseness.append((at in patterns) + (at in names))
        positions = tuple(at for at in range(len(segments)) if at not in patterns)
        shape = self._routes[operation.method, len(segments)][positions]
        route = _Route(operation, patterns, names, (distance, *looseness))
        shape[tuple(segments[at] for at in positions)].append(route)

    def match(self, seen: Observation) -> Match | None:
        """None where two operations fit equally well, as well as where none does."""
        verb, _, template = seen.operation.rpartition(" ")
        method = str(seen.request.get("method") or verb).upper()
        path = _ORIGIN.sub("", str(seen.request.get("path") or template)).partition("?")[0]
        segments = _segments(path)
        fixed = _fixed_segments(template if "/" in template else path)

        ranked = [
            ((route.rank, route.operation.path.endswith("/") != path.endswith("/")), route)
            for route in self._candidates(method, segments)
            if route.accepts(segments, fixed)
        ]
        if not ranked:
            return None
        best, route = min(ranked, key=lambda pair: pair[0])
        if any(rank == best and other.operation is not route.operation for rank, other in ranked):
            return None
        return Match(route.operation, {name: segments[at] for at, name in route.names.items()})

    def _candidates(self, method: str, segments: Steps) -> Iterator[_Route]:
        for positions, routes in self._routes.get((method, len(segments)), {}).items():
            yield from routes.get(tuple([segments[at] for at in positions]), ())


def _segments(path: str) -> Steps:
    segments = filter(None, path.split("/"))
    return tuple(map(unquote, segments) if "%" in path else segments)


def _prefixes(bases: list[str]) -> dict[Steps, int]:
    """What may precede a path at the service, with how far that is from what the file says.

    A proxy may strip a base, or the start of it, and may add `/api`.
    """
    found: dict[Steps, int] = {}
    for base in map(_segments, bases):
        changed = [(("api", *base), 1), *((base[cut:], cut) for cut in range(len(base) + 1))]
        for prefix, distance in changed:
            found[prefix] = min(distance, found.get(prefix, distance))
    return found


def _fixed_segments(template: str) -> set[str]:
    """Those that the service's own route spells out, which are therefore no parameter's value.

    With no placeholder it is either such a route or a raw path, so only its words count.
    """
    segments = {segment.strip("^$?") for segment in _segments(template)}
    if _PLACEHOLDER.search(template):
        return {each for each in segments if not _PLACEHOLDER.search(f"/{each}")}
    return set(filter(_WORD.fullmatch, segments))
