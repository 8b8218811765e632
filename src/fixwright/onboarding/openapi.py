"""Finds and reads a service's OpenAPI file in the owner's checkout."""

import re
from collections.abc import Iterable
from pathlib import Path

from fixwright.disk.files import decoded, read_text
from fixwright.domain.record import JsonObject
from fixwright.domain.secret_files import holds_secrets
from fixwright.domain.service_view import ServiceView

OPENING_BYTES = 64 * 1024
FILES_OPENED = 500

_DATA = re.compile(r"(?i)\.(json|ya?ml)$")
_NAMED_SO = re.compile(r"(?i)openapi|swagger")
_VERSION = re.compile(r"""(?m)(?:^|[{,])\s*["']?(?:openapi|swagger)["']?\s*:\s*["']?[23]\.""")
_OF_OTHERS = re.compile(
    r"(?i)(^|/)(tests?|__tests__|fixtures?|testdata|examples?|vendor|third.party|node_modules)/"
)


def find_openapi(folder: Path, paths: Iterable[str]) -> list[str]:
    """The files that declare an OpenAPI version, the likeliest first."""

    def declares_one(path: str) -> bool:
        file = folder / path
        if file.is_symlink() or not file.is_file():
            return False
        with file.open("rb") as stream:  # with sorted keys, the version comes after much else
            text = decoded(stream.read(-1 if _NAMED_SO.search(path) else OPENING_BYTES))
        return bool(_VERSION.search(text))

    data = (p for p in paths if _DATA.search(p) and not (_OF_OTHERS.search(p) or holds_secrets(p)))
    likely = sorted(data, key=lambda path: (not _NAMED_SO.search(path), path.count("/"), path))
    return [*filter(declares_one, likely[:FILES_OPENED])]


def read_openapi(top: Path, view: ServiceView, path: str) -> JsonObject:
    """`top` is the repository's. Raises `BadInput`."""
    from fixwright.checks.openapi import load  # slow to import, and few have a file

    def read(name: str) -> str | None:
        file = top.resolve() / name
        is_plain = file.is_file() and file.resolve() == file  # a link could lead anywhere
        return read_text(file) if is_plain and not view.conceals(name) else None

    return load(view.from_top(path), read)
