"""Notes what sort of value each variable holds, the first time that a test reaches each line."""

from __future__ import annotations

from collections import deque
from itertools import islice
from types import FrameType
from typing import Any

MOST_ATTRIBUTES = 32
_SORTS: dict[type, str] = {
    **dict.fromkeys((int, float, bool), "number"),
    **dict.fromkeys((str, bytes), "text"),
    **dict.fromkeys((list, tuple, range, deque), "sequence"),
    **dict.fromkeys((dict, set, frozenset), "table"),
}

_seen: dict[str, dict[str, set[str]]] = {}


def sample(frame: FrameType) -> None:
    """Runs none of the project's code: every value is known by its exact type alone."""
    if frame.f_code.co_name == "<module>":
        return
    seen = _seen.setdefault(f"{frame.f_code.co_filename}:{frame.f_code.co_name}", {})
    for name, value in list(frame.f_locals.items()):
        for path, part in [(name, value), *_parts(name, value)]:
            if part is not None:
                seen.setdefault(path, set()).add(_SORTS.get(type(part), "other"))


def _parts(name: str, value: Any) -> list[tuple[str, Any]]:
    if type(value) in (list, tuple, str):
        return [(f"{name}[]", item) for item in (*value[:2], *value[-2:])]
    try:
        attributes = list(
            islice(object.__getattribute__(value, "__dict__").items(), MOST_ATTRIBUTES)
        )
    except Exception:
        return []
    return [(f"{name}.{attribute}", part) for attribute, part in attributes]


def take(root: str) -> dict[str, dict[str, list[str]]]:
    """What was seen since the last time, under `path:function`."""
    taken = {
        place[len(root) + 1 :]: {name: sorted(sorts) for name, sorts in list(seen.items())}
        for place, seen in list(_seen.items())
    }
    _seen.clear()
    return taken
