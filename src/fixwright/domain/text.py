"""Comparing text, and shortening or quoting it without hiding that it was done."""

import json
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import takewhile

INVISIBLE = " \u00a0\u200b\u200e\u200f\u2060\ufeff"
"""What copying from a page, or joining files, leaves around a word."""


def excerpt(text: str, limit: int) -> str:
    """The start and end of `text`, with a mark that says how much lies between."""
    if len(text) <= limit:
        return text
    half = limit // 2
    omitted = len(text) - 2 * half
    return f"{text[:half]}\n[... {omitted:,} characters omitted ...]\n{text[len(text) - half :]}"


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def exact_line(text: str, limit: int) -> str:
    """As `one_line`, for text in which white space may be the very fault."""
    line = " ⏎ ".join(text.strip("\r\n").splitlines())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def spelt_out(document: str) -> str:
    """The same JSON, with an escape for each character that would hide or reorder text."""
    return "".join(c if c.isprintable() or c == "\n" else json.dumps(c)[1:-1] for c in document)


def backticks_for(text: str, at_least: int) -> str:
    """A run of backticks that nothing in `text` can close."""
    longest = max(map(len, re.findall("`+", text)), default=0)
    return "`" * max(at_least, longest + 1)


def fenced(text: str, label: str = "") -> str:
    fence = backticks_for(text, 3)
    body = text.removesuffix("\n")
    return f"{fence}{label}\n{body}\n{fence}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")


def printable(text: str) -> str:
    """Without control characters: a terminal would obey escape sequences in untrusted text."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", text)


def differences(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """Where each run of changes starts and ends in `old`, and in `new`."""
    same = _shared(old, new)
    tail = _shared(old[same:][::-1], new[same:][::-1])
    matcher = SequenceMatcher(None, old[same : len(old) - tail], new[same : len(new) - tail], False)
    return [
        (same + start, same + end, same + first, same + last)
        for tag, start, end, first, last in matcher.get_opcodes()
        if tag != "equal"
    ]


def _shared(old: Sequence[str], new: Sequence[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False)))
