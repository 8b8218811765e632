"""Expressions with a variable for each field that they read: `result.total` as `result__total`.

Handing CEL a map costs several times what its values do, and most of the time that judging takes.
A flattened expression has the value of the original, or both fail, though in different words.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

from fixwright.domain import cel
from fixwright.domain.expressions import VARIABLES, Expression

Program = Callable[[cel.Context], Any]

_FIELD = r"(request|result)\.([A-Za-z_]\w*)"
_TOKEN = re.compile(rf"has\({_FIELD}\)|{_FIELD}\b(?!\s*\()|(?:\.[\s?]*)?\w+")
_QUOTED = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')""")
_UNUSUAL = re.compile(
    r"""
      // | ` | "{3} | '{3} | \b[bB]?[rR][bB]?["']   # a comment, or another way to quote
    | __ | [(,]\s*(?:request|result)\s*,            # a macro's variable may clash with ours
    | \bhas(?!\(\w)                                 # `has` takes a field, and never a variable
    | \bhas\([\w.]+\s
    """,
    re.VERBOSE,
)


class Flattening:
    """Compiles expressions, and then makes the one context that serves them all."""

    def __init__(self) -> None:
        self._whole: set[str] = set()
        self._read: dict[str, tuple[str, str]] = {}
        self._tested: dict[str, tuple[str, str]] = {}

    def compile(self, expression: Expression) -> Program:
        source = expression.source
        if not _UNUSUAL.search(_QUOTED.sub(lambda text: text[0][0] * 2, source)):
            pieces = _QUOTED.split(source)
            pieces[::2] = [_TOKEN.sub(self._variable, code) for code in pieces[::2]]
            source = "".join(pieces)
        program = cel.compile(source)
        self._whole.update(set(program.variables()) & set(VARIABLES))
        return program.execute

    def _variable(self, token: re.Match[str]) -> str:
        if token[1]:
            self._tested[name := f"has__{token[1]}__{token[2]}"] = token[1], token[2]
        elif token[3]:
            self._read[name := f"{token[3]}__{token[4]}"] = token[3], token[4]
        else:
            name = token[0]
        return name

    def context(self, observation: Mapping[str, Any]) -> cel.Context:
        values = {name: observation[name] for name in self._whole}
        for name, (part, key) in self._read.items():
            if key in (fields := observation[part]):
                values[name] = fields[key]
        for name, (part, key) in self._tested.items():
            values[name] = key in observation[part]
        return cel.Context(values)

    def nested_context(self, observation: Mapping[str, Any]) -> cel.Context:
        """The same fields, for the expressions as they were written."""
        values: dict[str, Any] = {"request": {}, "result": {}}
        for part, key in (*self._read.values(), *self._tested.values()):
            if key in observation[part]:
                values[part][key] = observation[part][key]
        return cel.Context(values | {name: observation[name] for name in self._whole})
