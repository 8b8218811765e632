"""Chooses the Python that a project asks for: ours if it will do, one on PATH, or one from uv."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import uv
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from fixwright.domain.errors import Refusal
from fixwright.domain.tree import Tree, text_at
from fixwright.languages.toolchains import ask, on_path
from fixwright.sandbox.protocol import INTERPRETER

OURS = sys.version_info.minor
MINORS = range(8, 20)
"""From the oldest that the reporters run on."""

_YEAR_OF_MINOR_0 = 2011
"""Since 3.8 there has been one release each October."""

_REQUIRED = re.compile(
    r"""(?m)(?:requires-python|python_requires|^python)\s*=\s*["']?([<>=!~^\d][^"'\n]*)"""
)
_ABOUT = "import os, sys; print(os.path.realpath(sys._base_executable)); print(sys.version)"


@dataclass(frozen=True)
class Interpreter:
    minor: int = OURS
    path: Path = INTERPRETER
    version: str = sys.version

    @property
    def readable(self) -> list[Path]:
        return [self.path, *(self.path.parents[1] / name for name in ("lib", "lib64", "include"))]

    @property
    def has_wheels_from(self) -> date:
        """Earlier versions of most packages cannot be installed for it."""
        return date(_YEAR_OF_MINOR_0 + self.minor + 1, 3, 1)


def wanted_minors(base: Tree, day: date | None = None) -> list[int]:
    """Best first: nearest to `.python-version`, else to the one in use on `day`, else to ours."""
    pinned = re.search(r"(?m)^\W*(?:c?python\W?)?3\.(\d+)", text_at(base, ".python-version"))
    in_use = min(OURS, day.year - _YEAR_OF_MINOR_0 - 1 - (day.month < 7)) if day else OURS
    best = int(pinned[1]) if pinned else in_use
    ranges = _required(base)
    allowed = [minor for minor in MINORS if any(_allows(each, minor) for each in ranges)]
    return sorted(allowed or MINORS, key=lambda minor: (abs(minor - best), -minor))


def interpreter_for(base: Tree, day: date | None = None) -> Interpreter:
    minors = wanted_minors(base, day)
    for minor in minors:
        if minor == OURS:
            return Interpreter()
        for program in on_path(f"python3.{minor}"):
            with suppress(Refusal):  # a version manager's shim for one that is not switched on
                return _asked(minor, program)
        is_only_pinned = minor == minors[0] and not any(_required(base))
        if is_only_pinned and minor > OURS:  # nothing says that an older one would do
            with suppress(Refusal):
                return _from_uv(minor)
    return _from_uv(minors[0])


def _from_uv(minor: int) -> Interpreter:
    program, version = uv.find_uv_bin(), f"3.{minor}"
    try:
        ask(program, "python", "install", "--no-config", "--no-bin", version)
        found = ask(program, "python", "find", "--no-config", "--managed-python", version)
    except Refusal:
        raise Refusal(
            "no_toolchain",
            f"This project needs Python {version}. No `python{version}` is on PATH, and uv could "
            f"not download it. Install it, for example with `uv python install {version}`.",
        ) from None
    return _asked(minor, found[0])


def _asked(minor: int, program: str) -> Interpreter:
    path, version, *_ = ask(program, "-Ic", _ABOUT)
    return Interpreter(minor, Path(path), version)


def _required(base: Tree) -> list[SpecifierSet]:
    """The ranges that the project allows, of which any one will do."""
    texts = (text_at(base, name) for name in ("pyproject.toml", "setup.cfg", "setup.py"))
    found = _REQUIRED.search("\n".join(texts))
    try:
        return list(_ranges(found[1] if found else ""))
    except InvalidSpecifier:
        return [SpecifierSet()]


def _ranges(text: str) -> Iterator[SpecifierSet]:
    """Poetry also has `^3.9`, `~3.9`, `3.9.*`, `||`, and a space for a comma."""
    for choice in text.split("||"):
        choice = re.sub(r"^(?:~(?!=))?(\d+\.\d+)[.\d*]*$", r"==\1.*", choice.strip())
        yield SpecifierSet(re.sub(r"(?<=[\d*]) +(?=[<>!])", ",", choice.replace("^", ">=")))


def _allows(versions: SpecifierSet, minor: int) -> bool:
    """`<=3.12` is meant to let 3.12 in, and `>3.11` to keep 3.11 out."""
    is_above = any(each.operator == ">" and each.version == f"3.{minor}" for each in versions)
    return not is_above and any(f"3.{minor}.{patch}" in versions for patch in range(30))
