"""Finds the plain values in a call's arguments, changes one, and describes what comes back."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from datetime import date, timedelta
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from hashlib import sha256
from itertools import islice
from types import FunctionType, MemberDescriptorType
from typing import Any, NamedTuple

DEEPEST = 4
ITEMS_ENTERED, MOST_ITEMS = 3, 200
LONGEST = 1500
MOST_PARTS = 600
OWNER_LENGTH = 120

REST, KEYWORDS = object(), object()
"""In place of a default, for `*args` and `**kwargs`."""

_SCALARS = (type(None), bool, int, float, str)
_COLLECTIONS = (list, tuple, dict)
_UNCHANGING = (type, Enum, date, timedelta, Decimal, Fraction, range, frozenset)
_ADDRESS = re.compile(r" at 0x\w+| id='\d+'")


class Recipe(NamedTuple):
    """How a test made an object. Changing the object itself could give one that cannot exist."""

    made: object
    """Held, so that no other object gets its id."""
    name: str
    make: Callable[[dict[str, Any]], object]
    arguments: dict[str, Any]
    defaults: Mapping[str, Any]


recipes: dict[int, Recipe] = {}


def values_in(value: Any, place: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    """Each as JSON, after the keys that lead to it."""
    kind = type(value)
    if kind in _SCALARS:
        if value == value and not (kind is str and len(value) > LONGEST):
            yield place, value
    elif kind is bytes:
        yield from values_in(value.decode("latin-1"), place)
    elif kind in (Decimal, Fraction):
        yield from values_in(float(value), place)
    elif isinstance(value, (date, timedelta)):
        yield place, value.toordinal() if isinstance(value, date) else value.total_seconds()
    elif len(place) <= DEEPEST:
        if place and kind in _COLLECTIONS and len(value) <= MOST_ITEMS:
            yield place, list(range(len(value)))
        parts = _parts(value)
        is_data = place and kind in _COLLECTIONS
        for key in islice(parts, ITEMS_ENTERED if is_data else None):
            yield from values_in(parts[key], (*place, key))


def _parts(value: Any) -> dict[Any, Any]:
    if type(value) in _COLLECTIONS:
        return value if type(value) is dict else dict(enumerate(value[:ITEMS_ENTERED]))
    return recipes[id(value)].arguments if id(value) in recipes else {}


def changed(value: Any, place: tuple[Any, ...], new: Any) -> Any:
    """A copy, with `new` at that place. Only what leads there is copied."""
    if not place:
        return _like(value, new)
    key, kind = place[0], type(value)
    part = changed(_parts(value)[key], place[1:], new)
    if kind in (list, tuple):
        return kind([*value[:key], part, *value[key + 1 :]])
    parts = {**_parts(value), key: part}
    return parts if kind is dict else _made(recipes[id(value)], parts)


def _like(old: Any, new: Any) -> Any:
    kind = type(old)
    if isinstance(new, list):
        items = list(old.items() if kind is dict else old)
        return kind(items[at] for at in new)
    if kind is bytes and isinstance(new, str):
        return new.encode("latin-1", "replace")
    if type(new) not in (int, float):
        return new
    if isinstance(old, date):
        return old + timedelta(days=int(new) - old.toordinal())
    if isinstance(old, timedelta):
        return timedelta(seconds=new)
    return kind(str(new)) if kind in (Decimal, Fraction) else new


def copied(value: Any) -> Any:
    """Raises `TypeError` if it holds an object that cannot be made again."""
    kind = type(value)
    if kind is dict:
        return {key: copied(item) for key, item in value.items()}
    if kind in (list, tuple, set):
        return kind(map(copied, value))
    if kind in (*_SCALARS, bytes, object, FunctionType) or isinstance(value, _UNCHANGING):
        return value
    if id(value) not in recipes:
        raise TypeError
    return _made(recipes[id(value)], copied(recipes[id(value)].arguments))


def can_be_copied(value: Any) -> bool:
    """If not, only a fork can keep one call from altering it for the next."""
    try:
        return described(copied(value)) == described(value)
    except Exception:
        return False


def _made(recipe: Recipe, arguments: dict[str, Any]) -> object:
    made = recipe.make(arguments)
    recipes[id(made)] = recipe._replace(made=made, arguments=arguments)
    return made


def as_called(name: str, arguments: dict[str, Any], defaults: Mapping[str, Any]) -> str:
    owner = ""
    words: list[str] = []
    for key, value in arguments.items():
        default = defaults.get(key, NotImplemented)
        if key == "self" and "." in name:
            owner, name = f"{cut(_as_written(value), OWNER_LENGTH)}.", name.rpartition(".")[2]
        elif default is REST:
            words += map(_as_written, value)
        elif default is KEYWORDS:
            words += (f"{keyword}={_as_written(each)}" for keyword, each in value.items())
        elif key != "cls" and value is not default:
            words.append(f"{key}={_as_written(value)}")
    return f"{owner}{name}({', '.join(words)})"


def _as_written(value: Any) -> str:
    recipe = recipes.get(id(value))
    return as_called(recipe.name, recipe.arguments, recipe.defaults) if recipe else described(value)


def described(value: Any) -> str:
    """Like `repr`, without what varies by chance or is private, and with all that is public."""
    text = _Description().of(value, 0)
    digest = sha256(text.encode(errors="replace")).hexdigest()[:8]
    return text if len(text) <= LONGEST else f"{cut(text, LONGEST)} ({digest})"


def cut(text: str, length: int) -> str:
    """At a space, since half a secret could not be masked."""
    return text if len(text) <= length else text[:length].rpartition(" ")[0] + " …"


class _Description:
    def __init__(self) -> None:
        self._left = MOST_PARTS
        self._seen: list[object] = []

    def of(self, value: Any, depth: int) -> str:
        self._left -= 1
        kind = type(value)
        if kind is float:
            return repr(float(f"{value:.12g}"))
        if kind in _SCALARS:
            return repr(value)
        if self._left < 0 or depth > 2 * DEEPEST:
            return "…"
        if kind is dict:
            items = islice(value.items(), MOST_ITEMS)
            pairs = (f"{self.of(k, depth + 1)}: {self.of(v, depth + 1)}" for k, v in items)
            return "{" + ", ".join(pairs) + "}"
        if kind in (list, tuple, set, frozenset):
            parts = [self.of(each, depth + 1) for each in islice(value, MOST_ITEMS)]
            marks = "[]" if kind is list else "()" if kind is tuple else "{}"
            return marks[0] + ", ".join(sorted(parts) if marks == "{}" else parts) + marks[1]
        return self._of_object(value, depth)

    def _of_object(self, value: Any, depth: int) -> str:
        kind = type(value)
        is_opaque = isinstance(value, (Enum, str, *_COLLECTIONS)) or hasattr(value, "__name__")
        is_opaque |= isinstance(value, (*_UNCHANGING, re.Pattern, complex, slice))
        members = (pair for each in kind.__mro__ for pair in vars(each).items())
        slots = (name for name, member in members if isinstance(member, MemberDescriptorType))
        names = [] if is_opaque else [*slots, *getattr(value, "__dict__", ())]
        public = [name for name in names if name[:1] != "_" and hasattr(value, name)]
        if not public:
            text = _ADDRESS.sub("", repr(value))
            is_named = is_opaque or kind.__name__ in text or kind.__module__ == "builtins"
            return text if is_named else f"{kind.__name__}({text})"
        if any(value is each for each in self._seen):
            return f"<{kind.__name__}>"
        self._seen.append(value)
        parts = (f"{name}={self.of(getattr(value, name), depth + 1)}" for name in public)
        return f"{kind.__name__}({', '.join(parts)})"
