"""A schema as its author wrote it, with its references written out, for a model to read."""

from collections.abc import Iterator
from typing import Any

from fixwright.checks.openapi.node import Node, is_reference, steps_of
from fixwright.domain.record import compact

MOST_LEVELS = 60

_CUT = "... (cut)"
_NOISE = ("example", "examples", "xml", "externalDocs", "mapping", "$id", "$schema", "$defs")
_PROSE = ("description", "title")


def excerpt_of(schemas: list[Node], most: int) -> str:
    """If it is too long, the descriptions go first, and then the end."""
    values = [each.value for each in schemas]
    whole = values[0] if len(values) == 1 else {"anyOf": values}
    for left_out, note in ((_NOISE, ""), (_NOISE + _PROSE, " (descriptions cut)")):
        text = ""
        for piece in _Writer(schemas[0], left_out).pieces(whole, (), ()):
            text += piece
            if len(text) > most:
                break
        if len(text + note) <= most:
            return text + note
    return text[: most - len(_CUT)] + _CUT if most >= len(_CUT) else ""


class _Writer:
    """It writes piece by piece, since references can make the whole far too long to build."""

    def __init__(self, node: Node, left_out: tuple[str, ...]) -> None:
        self._node, self._left_out = node, left_out

    def pieces(self, value: Any, keys: tuple[str, ...], within: tuple[str, ...]) -> Iterator[str]:
        while is_reference(value):
            reference = value["$ref"]
            siblings = {key: item for key, item in value.items() if key != "$ref"}
            if reference in within:
                value = {"recursive": "".join(steps_of(reference)[-1:])} | siblings
                break
            within, target = (*within, reference), self._node.at(reference).value
            value = target | siblings if isinstance(target, dict) else target

        if len(keys) > MOST_LEVELS:
            yield _CUT
        elif isinstance(value, list):
            yield "["
            for at, item in enumerate(value):
                yield "," if at else ""
                yield from self.pieces(item, (*keys, ""), within)
            yield "]"
        elif isinstance(value, dict):
            are_names = keys[-1:] == ("properties",)
            shown = [key for key in value if are_names or self._is_shown(key)]
            yield "{"
            for at, key in enumerate(shown):
                yield f"{',' if at else ''}{compact(key)}:"
                if not are_names and key in ("enum", "const", "default"):
                    yield compact(value[key])
                else:
                    yield from self.pieces(value[key], (*keys, "" if are_names else key), within)
            yield "}"
        else:
            yield compact(value)

    def _is_shown(self, key: str) -> bool:
        return key not in self._left_out and (key == "x-nullable" or not key.startswith("x-"))
