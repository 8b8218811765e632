"""A value in an OpenAPI document that knows where it is, so that an error can say so."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any, NoReturn
from urllib.parse import quote, unquote

from fixwright.domain.errors import did_you_mean
from fixwright.domain.fields import MISSING, child
from fixwright.domain.record import JsonObject

Steps = tuple[str, ...]

INCLUDED = "x-fixwright-included"
"""Holds what references brought in, each under its `file#pointer`."""
MOST_HOPS = 50


class Flaw(Exception):
    """Something in the document leaves it unclear what an answer must be."""

    def __init__(self, steps: Steps, cause: str) -> None:
        super().__init__(cause)
        self.steps = steps

    def describe(self, path: str) -> str:
        steps = self.steps
        if steps[:1] == (INCLUDED,) and len(steps) > 1:
            path, steps = steps[1].rpartition("#")[0], (*steps_of(steps[1]), *steps[2:])
        return f"{path}: {'.'.join(steps)}: {self}" if steps else f"{path}: {self}"


def pointer_to(steps: Iterable[str]) -> str:
    escaped = (step.replace("~", "~0").replace("/", "~1") for step in steps)
    return "#" + "".join(f"/{quote(step, safe='')}" for step in escaped)


def steps_of(reference: str) -> Steps:
    escaped = unquote(reference.rpartition("#")[2]).split("/")[1:]
    return tuple(step.replace("~1", "/").replace("~0", "~") for step in escaped)


def is_reference(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("$ref"), str)


def misspelling(key: str, known: Collection[str]) -> str:
    """A sentence that names the key that was meant, or nothing."""
    return "" if key.startswith("x-") else did_you_mean(key.lower(), known, cutoff=0.82)


@dataclass(frozen=True)
class Node:
    document: JsonObject
    value: Any
    """None where the document has nothing."""
    steps: Steps = ()

    def __getitem__(self, key: str) -> "Node":
        value = child(self.value, key)
        return Node(self.document, None if value is MISSING else value, (*self.steps, key))

    def at(self, reference: str) -> "Node":
        node = Node(self.document, self.document)
        for step in steps_of(reference):
            node = node[step]
        return node

    def resolved(self) -> "Node":
        """What it refers to, or itself."""
        node = self
        for _ in range(MOST_HOPS):
            if not is_reference(node.value):
                return node
            node = node.at(node.value["$ref"])
        raise Flaw(self.steps, "its references go round in a circle.")

    def entries(self) -> dict[str, "Node"]:
        """Those of a mapping: the ones that it refers to, and its own."""
        target = self.resolved()
        if not isinstance(target.value, dict | None):
            target.refuse("must be a mapping of names to values.")
        found = {key: target[key] for key in target.value or ()}
        if target is not self:
            found |= {key: self[key] for key in self.value if key != "$ref"}
        return found

    def items(self) -> list["Node"]:
        target = self.resolved()
        if not isinstance(target.value, list | None):
            target.refuse("must be a list.")
        return [target[str(index)] for index in range(len(target.value or ()))]

    def text(self) -> str:
        if not isinstance(self.value, str):
            self.refuse("must be text.")
        return self.value

    def refuse_misspellings(self, known: Collection[str]) -> None:
        """Unknown keys are ignored, but the author of a near miss thinks that it is checked."""
        entries = self.entries()
        for key in sorted(entries.keys() - known):
            if hint := misspelling(key, set(known) - entries.keys()):
                entries[key].refuse(f"OpenAPI has no such key.{hint}")

    def refuse_misplaced(self, keys: str, cause: str) -> None:
        """`keys` is a pattern for those that belong at another level."""
        for key, entry in self.entries().items():
            if re.fullmatch(keys, key):
                entry.refuse(cause)

    def refuse(self, cause: str) -> NoReturn:
        raise Flaw(self.steps, cause)
