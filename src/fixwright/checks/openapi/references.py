"""Makes one document of an OpenAPI file and all that it refers to within the repository.

Afterwards every `$ref` and discriminator mapping is a pointer into that document.
"""

import posixpath
import re
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn
from urllib.parse import unquote

from fixwright.checks.openapi.node import (
    INCLUDED,
    MOST_HOPS,
    Flaw,
    Steps,
    is_reference,
    pointer_to,
    steps_of,
)
from fixwright.checks.openapi.syntax import parse
from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.fields import MISSING, child, leaf_steps
from fixwright.domain.record import JsonObject

MOST_FILES = 2_000
MOST_CHARACTERS = 16_000_000
MOST_VALUES = 1_000_000
REFERENCE_CHARACTERS = 2_000

_OUTSIDE = re.compile(r"[A-Za-z][\w+.-]*:|[/\\~]|\.\.(/|$)")
_DIALECT = re.compile(r"https?://(json-schema\.org|spec\.openapis\.org/oas)/.*")
_COMPONENT_NAME = re.compile(r"(?!.*\.(json|ya?ml)$)[^/#:\\]+")
_DATA = {"example", "default", "const", "value", "description", "summary", "links"}
"""A `$ref` below one of these keywords bears on no answer, and may be no reference at all."""
_NAMED = {
    *("properties", "patternProperties", "dependentSchemas", "definitions", "$defs"),
    *("schemas", "responses", "parameters", "requestBodies", "headers", "examples"),
}
"""The keys below one of these are the author's names, not keywords."""


class _Place(NamedTuple):
    file: str
    steps: Steps = ()

    def below(self, *steps: str) -> "_Place":
        return _Place(self.file, (*self.steps, *steps))

    def refuse(self, cause: str) -> NoReturn:
        raise BadInput(Flaw(self.steps, cause).describe(self.file))


class Bundler:
    def __init__(self, path: str, read: Callable[[str], str | None]) -> None:
        self._top, self._read = _Place(posixpath.normpath(path)), read
        self._files: dict[str, Any] = {}
        self._wanted: list[tuple[str, _Place, bool]] = []
        self._characters = self._values = 0
        if _OUTSIDE.match(self._top.file):
            self._top.refuse("the OpenAPI file must be named by its path within the repository.")
        if not self._open(self._top.file):
            self._top.refuse("the repository has no such file.")
        self.root = self._files[self._top.file]

    def bundle(self) -> JsonObject:
        document: JsonObject = self._copy(self.root, self._top, is_named=False)
        included = {}
        while self._wanted:
            key, place, is_named = self._wanted.pop()
            if key not in included:
                included[key] = self._copy(self._along(place)[-1], place, is_named)
        return document | {INCLUDED: included} if included else document

    def _open(self, file: str) -> bool:
        if file not in self._files:
            if (text := self._read(file)) is None:
                return False
            self._characters += len(text)
            if self._characters > MOST_CHARACTERS or len(self._files) == MOST_FILES:
                self._refuse_size(f"{MOST_CHARACTERS:,} characters or {MOST_FILES:,} files")
            self._files[file] = parse(file, text)
        return True

    def _copy(self, value: Any, place: _Place, is_named: bool) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            self._refuse_size(f"{MOST_VALUES:,} values")
        if isinstance(value, list):
            return [self._copy(item, place.below(str(at)), False) for at, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        return {key: self._entry(key, item, place, is_named) for key, item in value.items()}

    def _entry(self, key: str, value: Any, owner: _Place, is_named: bool) -> Any:
        place = owner.below(key)
        if key in ("$ref", "$dynamicRef") and isinstance(value, str):
            return self._pointer(value, place, is_named)
        if is_named:
            return self._copy(value, place, is_named=False)
        if key == "$ref":
            place.refuse("must be text. In YAML, quote a reference that starts with #.")
        if key in ("$schema", "jsonSchemaDialect") and not _DIALECT.fullmatch(str(value)):
            place.refuse(f"{value} is not one of JSON Schema's own dialects. Nothing is fetched.")
        if key == "mapping" and owner.steps[-1:] == ("discriminator",) and isinstance(value, dict):
            return {tag: self._mapped(str(to), place.below(tag)) for tag, to in value.items()}
        if self._is_data(key) or (key in ("enum", "examples") and isinstance(value, list)):
            return value
        return self._copy(value, place, is_named=key in _NAMED)

    def _is_data(self, key: str) -> bool:
        return (
            key in _DATA or key.startswith("x-") or (key == "examples" and "swagger" in self.root)
        )

    def _mapped(self, target: str, place: _Place) -> str:
        if _COMPONENT_NAME.fullmatch(target):
            named = self._top.below("components", "schemas", target)
            return self._pointer_to(self._reach(named, target, place, 0), is_named=False)
        return self._pointer(target, place, is_named=False)

    def _pointer(self, reference: str, place: _Place, is_named: bool) -> str:
        return self._pointer_to(self._locate(reference, place, 0), is_named)

    def _pointer_to(self, target: _Place, is_named: bool) -> str:
        if target.file == self._top.file and not any(map(self._is_data, target.steps)):
            return pointer_to(target.steps)
        key = target.file + pointer_to(target.steps)
        self._wanted.append((key, target, is_named))
        return pointer_to([INCLUDED, key])

    def _locate(self, reference: str, place: _Place, hops: int) -> _Place:
        if len(reference) > REFERENCE_CHARACTERS:
            place.refuse(f"a reference may have at most {REFERENCE_CHARACTERS:,} characters.")
        address, _, fragment = reference.partition("#")
        target = self._file(address, place) if address else _Place(place.file)
        steps = steps_of(f"#{fragment}")
        for resource, _ in self._resources(place) if steps and not address else ():
            if steps[0] in self._along(resource)[-1]:
                target = resource
        if fragment and not fragment.startswith("/"):
            anchors = leaf_steps(self._files[target.file])
            found = [at for at, name in anchors if at[-1:] == ("$anchor",) and name == fragment]
            if len(found) != 1:
                place.refuse(f"{reference} is neither a pointer, with #/, nor one $anchor's name.")
            steps = found[0][:-1]
        return self._reach(target.below(*steps), reference, place, hops)

    def _reach(self, target: _Place, reference: str, place: _Place, hops: int) -> _Place:
        """A pointer may lead through another reference, as where `schemas` is a file of its own."""
        values = self._along(target)
        if values[-1] is not MISSING:
            return target
        depth = values.index(MISSING) - 1
        last, rest = values[depth], target.steps[depth:]
        if not is_reference(last) or hops == MOST_HOPS or len(rest) > MOST_HOPS:
            hint = did_you_mean(rest[0], last) if isinstance(last, dict) else ""
            place.refuse(f"{reference} refers to nothing.{hint}")
        inner = _Place(target.file, (*target.steps[:depth], "$ref"))
        moved = self._locate(last["$ref"], inner, hops + 1)
        return self._reach(moved.below(*rest), reference, place, hops + 1)

    def _file(self, address: str, place: _Place) -> _Place:
        file = place.file
        for step in [*(name for _, name in self._resources(place)), address]:
            step = unquote(step).replace("\\", "/")
            file = posixpath.normpath(posixpath.join(posixpath.dirname(file), step))
            file += "/" if step.endswith("/") else ""
            if (_OUTSIDE.match(step) and not step.startswith("..")) or _OUTSIDE.match(file):
                through = "" if step == unquote(address) else f", by way of the $id {step}"
                place.refuse(
                    f"{address} is outside the repository{through}. Nothing is fetched: "
                    "commit a copy, and refer to it by a relative path."
                )
        if "\0" in file or not self._open(file):
            place.refuse(f"{address} refers to {file}, and the repository has no such file.")
        return _Place(file)

    def _resources(self, place: _Place) -> list[tuple[_Place, str]]:
        """The schemas around it that have an `$id`, which references start from."""
        return [
            (_Place(place.file, place.steps[:depth]), name)
            for depth, value in enumerate(self._along(place))
            if isinstance(name := child(value, "$id"), str) and name.partition("#")[0]
        ]

    def _along(self, place: _Place) -> list[Any]:
        """The values from the top of its file down to it."""
        values = [self._files[place.file]]
        for step in place.steps:
            values.append(child(values[-1], step))
        return values

    def _refuse_size(self, limit: str) -> NoReturn:
        self._top.refuse(f"with all that it refers to, it is over the limit of {limit}.")
