"""Removes credentials from everything that is stored, traced, prompted or posted.

Three modules hide things:

- `redaction`, this one, removes credentials, known by their format or value. It applies everywhere.
- `scrubbing` also removes host names, private addresses and home paths from what is signed or sent.
- `privacy` replaces production data, such as a customer's email, with stable stand-ins.
"""

import json
import re
import time
from collections.abc import Collection
from typing import Any

MARK = "[redacted]"
SHORTEST_SECRET = 6  # replacing anything shorter would mangle ordinary words
DAY_S = 86_400

SHAPES = re.compile(
    r"""
      (?: \b | (?<=\\[nrt]) )  # in JSON, the letter before a word may be that of a line end
      (?: (?:gh[pousr]_|github_pat_|glpat-)[\w.-]{15,}\w
        | gl(?:dt|rtr?|cbt|ptt|oas|ft|imt|agent|soat|ffct|wt)-[\w.-]{19,}\w
        | sk-[\w-]{16,}
        | [sr]k_live_[0-9A-Za-z]{16,}
        | xox[abprs]-[\w-]{10,}
        | A[KS]IA[0-9A-Z]{16}\b
        | AIza[\w-]{35}
        | npm_[0-9A-Za-z]{36}
        | pypi-AgE[\w-]{50,}
        | eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]* )
    | fwv_[0-9a-f]{12}_[0-9a-f]{8,}
    | (?<=[Bb]earer\ )[\w.~+/=-]{16,}
    | (?<=[Aa]uthorization:\ Basic\ )[\w+/=]{8,}
    | (?<=://)(?:[^/\s:@"']*:[^/\s"']+|[\w-]{20,})(?=@)
    | -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----(?:[^-]|-(?!-))*(?:-----END\ [A-Z ]*PRIVATE\ KEY-----)?
    """,
    re.VERBOSE,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----((?:[^-]|-(?!-))*)-----END")
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{16,}=*")
_NAMES = re.compile(r"passw|secret|token|credential|(?:api|access|private)[_-]?key", re.IGNORECASE)
_known: set[str] = set()
_short_lived: dict[str, float] = {}
"""Until when each short-lived secret is concealed."""


def spellings(secret: str) -> set[str]:
    """As it is, and as Python or JSON would write it inside a string."""
    in_json = (json.dumps(secret, ensure_ascii=each)[1:-1] for each in (True, False))
    return {secret, repr(secret)[1:-1], repr(secret + '"')[1:-2], *in_json}


def conceal(secret: str | None) -> None:
    """Have `redact` remove this value too, though it has no recognisable shape."""
    if secret and len(secret.split("://", 1)[-1]) >= SHORTEST_SECRET:  # a scheme is no secret
        _known.update(spellings(secret))


def conceal_for_a_day(secret: str) -> None:
    """As `conceal`, for a token that is renewed hourly. Each one kept would slow every `redact`."""
    now = time.monotonic()
    for old, until in _short_lived.copy().items():
        if until < now and old != secret:
            _short_lived.pop(old, None)
    if len(secret) >= SHORTEST_SECRET:
        _short_lived[secret] = now + DAY_S


def redact(text: str) -> str:
    for secret in sorted([*_known, *_short_lived], key=len, reverse=True):
        text = text.replace(secret, MARK)
    return SHAPES.sub(MARK, text)


def private_key_lines(text: str) -> set[str]:
    """Quoted without its first line, a private key has no shape that `redact` could find."""
    return {line for body in _PRIVATE_KEY.findall(text) for line in _KEY_LINE.findall(body)}


def without_lines(text: str, key_lines: Collection[str]) -> str:
    return _KEY_LINE.sub(lambda found: MARK if found[0] in key_lines else found[0], text)


def secrets_of(text: str) -> list[str]:
    """What a model that reads this file may see `MARK` in place of."""
    shaped = [found[0] for found in SHAPES.finditer(text)]
    known = [secret for secret in (*_known, *_short_lived) if secret in text]
    return [*dict.fromkeys([*shaped, *known, *sorted(private_key_lines(text))])]


def redact_document(value: Any) -> Any:
    """Settings and records name their secrets, so any text under such a name goes too."""
    if isinstance(value, dict):
        return {
            key: MARK if isinstance(item, str) and _NAMES.search(key) else redact_document(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redact_document(item) for item in value]
    return redact(value) if isinstance(value, str) else value
