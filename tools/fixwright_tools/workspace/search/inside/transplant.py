"""Gives a loaded function new code, so that every name that it was imported under sees the edit."""

from __future__ import annotations
import __future__

import gc
import os
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FunctionType

from .project import ROOT


class Functions:
    """The project's functions that are alive now."""

    def __init__(self) -> None:
        self._by_code: dict[int, list[FunctionType]] = defaultdict(list)
        self._by_place: dict[tuple[str, int, str], list[CodeType]] = defaultdict(list)
        for each in gc.get_objects():
            if type(each) is FunctionType and each.__code__.co_filename.startswith(str(ROOT)):
                code = each.__code__
                path = os.path.relpath(code.co_filename, ROOT)
                self._by_code[id(code)].append(each)
                self._by_place[path, code.co_firstlineno, code.co_name].append(code)

    def transplant(self, path: str, line: int, name: str, source: str) -> None:
        """`source` defines the function on its old line. A ValueError says that it cannot fit."""
        for old in self._by_place.get((path, line, name), ()):
            flags = old.co_flags & __future__.annotations.compiler_flag
            unit = compile(source, old.co_filename, "exec", flags, dont_inherit=True)
            new = next(c for c in _within(unit) if (c.co_firstlineno, c.co_name) == (line, name))
            self._replace(old, new)

    def _replace(self, old: CodeType, new: CodeType) -> None:
        """Closures that the old code has already made get their new code too."""
        successors: dict[str, list[CodeType]] = defaultdict(list)
        for code in _within(new):
            successors[code.co_name].append(code)
        for code in _within(old):
            successor = successors[code.co_name].pop(0) if successors[code.co_name] else code
            for function in self._by_code.get(id(code), ()):
                if successor.co_freevars != code.co_freevars:
                    raise ValueError(f"{code.co_name} would close over other variables")
                function.__code__ = successor


def _within(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _within(constant)
