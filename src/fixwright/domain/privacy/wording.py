"""The wording of runtimes, databases and libraries, which is public wherever it is not a value.

It is a fixed list, and is not read from the installed packages: those hold lists of people's names,
and lack the words of the interpreter and of the database server.
"""

import builtins
import errno
import re
from importlib.resources import files

_PLAIN, _ALSO_NAMES = (
    frozenset(re.sub("#.*", "", part).split())
    for part in files(__package__).joinpath("wording.txt").read_text().split("\n\n")
)
WORDS = _PLAIN | _ALSO_NAMES

RUNTIME_NAMES = frozenset(
    {
        *(name for name, value in vars(builtins).items() if isinstance(value, type)),
        *errno.errorcode.values(),
        *("None", "True", "False", "null", "true", "false", "undefined", "nil", "NaN", "Infinity"),
        *("string", "number", "boolean", "integer", "bigint", "array", "function", "symbol"),
        *("Object", "Array", "String", "Number", "Date", "Promise", "Buffer", "Map", "Set"),
        *("Decimal", "UUID", "date", "datetime", "timedelta", "time", "nan", "inf", "length"),
        *("ascii", "utf-8", "utf8", "latin-1", "charmap", "ENOTFOUND", "EAI_AGAIN", "E11000"),
        *("[Filtered]", "[redacted]", "[object Object]"),
    }
)
"""Public as a whole value in a message or a variable, quoted or not."""

_PROTOCOL = re.compile(
    r"""(?x) GET | POST | PUT | PATCH | DELETE | HEAD | OPTIONS | \*/\*
    | (?: application/(?:[a-z]+\+)?(?:json|xml|pdf|octet-stream|x-www-form-urlencoded|x-ndjson)
        | text/(?:plain|html|csv|xml) | multipart/form-data | image/(?:png|jpeg|gif|webp) )
      (?i: ;\ ?charset=utf-?8 )?
    | (?: localhost | 127\.0\.0\.1 | \[::1\] ) (?::\d+)?
    | (?: (?: gzip | deflate | br | zstd | identity | keep-alive | chunked ) ,?\ ? )+
    | \[Filtered\] | \[redacted\]
    """
)
_INFLECTED = re.compile(r"(?:un|re|non)?([a-z]{4,}?)(?:e?s|ed|ing|ly|able|al|ions?|ations?|ment)?")
_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W_]+")


def is_protocol(value: str) -> bool:
    """A word of HTTP, such as a method or a media type, or an SDK's mark for what it left out."""
    return bool(_PROTOCOL.fullmatch(value))


def is_runtimes(word: str) -> bool:
    """A word of the list, or in lower case another form of one: `operational`, `retried`."""
    if word.lower() in WORDS:
        return True
    stem = found[1] if (found := _INFLECTED.fullmatch(word)) else ""
    return not _PLAIN.isdisjoint((stem, f"{stem}e", re.sub("i$", "y", stem))) and bool(stem)


def is_also_a_name(word: str) -> bool:
    return word.lower() in _ALSO_NAMES


def parts_of(identifier: str) -> list[str]:
    """The words of `snake_case`, `camelCase`, `kebab-case` or `dotted.names`."""
    return _PARTS.findall(identifier)
