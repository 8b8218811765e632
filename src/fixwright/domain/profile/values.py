"""Kinds of value that several sections of the profile take."""

import re
import shlex
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator

from fixwright.domain.tree import checked_path


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _splits(command: str) -> str:
    if not shlex.split(command):
        raise ValueError("the command is empty")
    return command


def _inside(path: str) -> str:
    path = path.removeprefix("./").rstrip("/") or "."
    return path if path == "." else checked_path(path)


def dotted(field: Any) -> Any:
    """`lines[0]` as `lines.0`, and `lines[*]` or `lines[]` as `lines.*`."""
    if not isinstance(field, str):
        return field
    return re.sub(r"\[(\d+|\*?)\]", lambda index: f".{index[1] or '*'}", field)


def matching(pattern: str, expected: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"must be {expected}")
        return value

    return AfterValidator(check)


ONE_OR_MORE = BeforeValidator(_as_list, json_schema_input_type=list[str] | str)
Command = Annotated[str, AfterValidator(_splits)]
Url = Annotated[str, matching(r"https?://\S+", "an http:// or https:// address")]
Variable = Annotated[str, matching(r"[A-Za-z_]\w*", "a variable's name")]
Inside = Annotated[str, AfterValidator(_inside)]
Patterns = Annotated[list[str], ONE_OR_MORE]
Slug = Annotated[str, matching(r"\w[\w.-]{0,62}", "up to 63 letters, digits, '.', '_' or '-'")]
