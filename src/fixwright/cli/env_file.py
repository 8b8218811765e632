"""Settings from `./.env`, beneath those of the environment."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from fixwright.adapters.files import read_text
from fixwright.adapters.git import git
from fixwright.cli.terminal import Terminal
from fixwright.domain.errors import did_you_mean
from fixwright.domain.text import INVISIBLE
from fixwright.settings import Settings

ENV_FILE = Path(".env")

_OURS = re.compile(r"(?i)(FIXWRIGHT|OPEN_?ROUTER|GITHUB|OTEL)_.*|.*_(TOKEN|KEY|PASSWORD)")
"""The file may serve another program too, whose variables are no business of ours."""
_TYPOGRAPHIC = re.compile("[\u2018\u201c\u201e](.*)[\u2019\u201c\u201d]")
_OPENING_QUOTE = re.compile(r"""[^=]*=\s*(['"]?)""")
_SHELL = re.compile(r"\$[{(]|^\$[A-Z_]+(/|$)|^`.*`$| [A-Z_]+=|;$")


def load_env_file(terminal: Terminal, path: Path = ENV_FILE) -> None:
    if not path.is_file():
        return
    # A committed file is the repository's word, and could send the model's key anywhere.
    if git(path.parent, "ls-files", "--", path.name, allow=(0, 128)):
        terminal.warn(f"{path} is tracked by git, so it is not read.")
        return

    values: dict[str, str] = {}
    for line, entry in _entries(read_text(path)):
        name = (entry.key or "").strip(INVISIBLE)
        if entry.value is None or not re.fullmatch(r"[\w.-]+", name):
            terminal.warn(f"{path}:{line}: this is not NAME=value, so it is passed over.")
            continue

        value, quote = entry.value, _OPENING_QUOTE.findall(entry.original.string)[0]
        if not quote:
            value = value.strip(INVISIBLE)
            value = quoted[1] if (quoted := _TYPOGRAPHIC.fullmatch(value)) else value
        if _OURS.fullmatch(name) and (doubt := _doubt(name, value, quote, values.get(name))):
            terminal.warn(f"{path}:{line}: {name} {doubt}")
        values[name] = value
    for name, value in values.items():
        os.environb.setdefault(name.encode(), value.encode())  # as UTF-8, whatever the locale


def _entries(text: str) -> Iterator[tuple[int, Binding]]:
    """All but comments, by line. A quote that is left open spoils only its own line."""
    lines, start = text.split("\n"), 0
    while start < len(lines):
        skipped, start = start, len(lines)
        for entry in parse_stream(io.StringIO("\n".join(lines[skipped:]))):
            blank = entry.original.string.removesuffix(entry.original.string.lstrip())
            line = skipped + entry.original.line + blank.count("\n")
            if entry.error or entry.key:
                yield line, entry
            if entry.error and "\n" in entry.original.string.strip():
                start = line
                break


def _doubt(name: str, value: str, quote: str, earlier: str | None) -> str | None:
    """It never shows the value, which may be a secret."""
    if earlier and earlier != value:
        return "is set again, and this later value counts."
    if quote != "'" and _SHELL.search(value):
        return "is taken as it is written, since no shell reads it. If that is meant, use 'quotes'."

    part = name.upper().removeprefix("FIXWRIGHT_")
    prefix = name.upper().removesuffix(part)
    if prefix and re.fullmatch(r"[1-9]\d{0,2}\.000", value):
        return "has a decimal point. Write a thousand as 1000."
    known = [*map(str.upper, Settings.model_fields), "OPENROUTER_API_KEY"]
    if any(f"{part}_".startswith(f"{each}_") for each in known):
        return None
    hint = did_you_mean(part, known[:-1] if prefix else known[-1:], cutoff=0.88)
    return f"is not a setting.{hint.replace('mean ', f'mean {prefix}')}" if hint else None
