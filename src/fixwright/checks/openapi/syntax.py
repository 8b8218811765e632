"""Reads JSON, or YAML 1.2, as JSON values.

PyYAML only parses here. Its own values are YAML 1.1's, where `no` is false and `200:` a number,
and it allows a key twice and aliases without limit.
"""

import json
import math
import re
from collections import Counter
from contextlib import suppress
from typing import Any, NoReturn

import yaml

from fixwright.domain.errors import BadInput
from fixwright.domain.observation import Malformed, well_formed
from fixwright.domain.record import JsonObject

MOST_LEVELS = 100
MOST_ALIASED_CHARACTERS = 4_000_000

_PARSER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("map", "seq", "null", "bool", "int", "float")}
_TEXT_TAGS = {"tag:yaml.org,2002:str", "tag:yaml.org,2002:timestamp"}
_CONSTANTS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,400})|0x[0-9a-fA-F]{1,300}|0o[0-7]{1,300}")
_DECIMAL = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_HINTS = {
    "\t": " Indent with spaces, not tabs.",
    "\xa0": " Retype the no-break space on this line or the one before.",
    "```": " Remove Markdown's backticks.",
}
_TOO_DEEP = f"it is nested more than {MOST_LEVELS} levels deep."


def parse(path: str, text: str) -> Any:
    text = text.removeprefix("\ufeff")
    is_json = path.lower().endswith(".json")
    if is_json or text.lstrip().startswith(("{", "[")):
        try:
            return _from_json(path, text)
        except json.JSONDecodeError as error:
            if is_json:
                raise BadInput(f"{path}:{error.lineno}: this is not JSON: {error.msg}.") from None
    try:
        return _Yaml(path, text).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        near = "".join(text.split("\n")[max(line - 2, 0) : line])
        hint = "".join(advice for sign, advice in _HINTS.items() if sign in near)
        raise BadInput(f"{path}:{line}: this is not YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise BadInput(f"{path}: this is not YAML: {str(error).splitlines()[0]}.") from None


def _from_json(path: str, text: str) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> JsonObject:
        if len(found := dict(pairs)) < len(pairs):
            with suppress(yaml.YAMLError, UnicodeError):
                _Yaml(path, text).document()  # it refuses the same key, and knows the line
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise BadInput(f"{path}: {key} is set twice.")
        return found

    try:
        value = json.loads(
            text,
            object_pairs_hook=without_repeats,
            parse_int=_scalar,
            parse_float=_scalar,
            parse_constant=str,
        )
        return well_formed(value, MOST_LEVELS)
    except (Malformed, RecursionError):
        raise BadInput(f"{path}: {_TOO_DEEP}") from None


def _scalar(text: str) -> Any:
    """What JSON has no number for stays text, such as `.inf` and `007`."""
    if _INTEGER.fullmatch(text):
        return int(text, 0)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return float(text)
    return _CONSTANTS.get(text, text)


class _Yaml:
    def __init__(self, path: str, text: str) -> None:
        self._path = path
        self._events = yaml.parse(text, _PARSER)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._aliased = 0
        """How many characters longer the text would be with its aliases written out."""

    def document(self) -> Any:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if found is not None and value is not None:
                    self._refuse(event, "a second YAML document starts here; keep one.")
                found = value if found is None else found
        try:
            return well_formed(found, MOST_LEVELS) if self._aliased else found
        except (Malformed, RecursionError):
            raise BadInput(f"{self._path}: {_TOO_DEEP}") from None

    def _value(self, event: Any, level: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if level > MOST_LEVELS:
            self._refuse(event, _TOO_DEEP)
        if event.tag and event.tag not in _TAGS | _TEXT_TAGS:
            self._refuse(event, f"YAML reads {event.tag} as a tag. If it is text, quote it.")

        start, last = event.start_mark.index - self._aliased, event
        if isinstance(event, yaml.ScalarEvent):
            is_text = event.tag in _TEXT_TAGS if event.tag else event.style
            value = event.value if is_text else _scalar(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(last := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(last, level + 1))
        else:
            value, merged = {}, dict[str, Any]()
            while not isinstance(last := next(self._events), yaml.MappingEndEvent):
                self._add_entry(last, value, merged, level + 1)
            value = merged | value
        if event.anchor:
            self._anchors[event.anchor] = value, last.end_mark.index + self._aliased - start
        return value

    def _add_entry(self, event: Any, own: JsonObject, merged: JsonObject, level: int) -> None:
        read = self._value(event, level)
        if isinstance(read, dict | list):
            self._refuse(event, "a key must be text. Quote it.")
        key = event.value if isinstance(event, yaml.ScalarEvent) else str(read)
        if key.startswith("\xa0"):
            self._refuse(event, "it is indented with a no-break space. Retype it.")
        if key in own:
            self._refuse(event, f"{key} is set twice.")

        value = self._value(next(self._events), level)
        if key != "<<" or getattr(event, "style", None):
            own[key] = value
            return
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                self._refuse(event, "<< can merge only mappings.")
            merged.update(source | merged)

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            self._refuse(event, f"*{event.anchor} names no anchor that ends before it.")
        value, length = self._anchors[event.anchor]
        self._aliased += length
        if self._aliased > MOST_ALIASED_CHARACTERS:
            self._refuse(event, f"aliases add over {MOST_ALIASED_CHARACTERS:,} characters.")
        return value

    def _refuse(self, event: Any, cause: str) -> NoReturn:
        raise BadInput(f"{self._path}:{event.start_mark.line + 1}: {cause}")
