"""Keeps credentials out of whatever is stored, traced, prompted or posted."""

import re
import time
from typing import Any

MARK = "[redacted]"
SHORTEST_SECRET = 6  # replacing anything shorter would mangle ordinary words
DAY_S = 86_400

SHAPES = re.compile(
    r"""
      \b(?:gh[pousr]_|github_pat_)[\w.-]{15,}\w
    | \bsk-[\w-]{16,}
    | \bxox[abprs]-[\w-]{10,}
    | fwv_[0-9a-f]{12}_[0-9a-f]{8,}
    | \bAKIA[0-9A-Z]{16}\b
    | (?<=[Bb]earer\ )[\w.~+/=-]{16,}
    | (?<=[Aa]uthorization:\ Basic\ )[\w+/=]{8,}
    | \beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*
    | (?<=://)(?:[^/\s:@"']*:[^/\s"']+|[\w-]{20,})(?=@)
    | -----BEGIN\ [A-Z ]*PRIVATE\ KEY-----(?:[^-]|-(?!-))*(?:-----END\ [A-Z ]*PRIVATE\ KEY-----)?
    """,
    re.VERBOSE,
)
_NAMES = re.compile(r"passw|secret|token|credential|(?:api|access|private)[_-]?key", re.IGNORECASE)
_known: set[str] = set()
_passing: dict[str, float] = {}
"""Until when each short-lived secret is concealed."""


def conceal(secret: str | None) -> None:
    """Have `redact` remove this value too, though it has no recognisable shape."""
    if secret and len(secret.split("://", 1)[-1]) >= SHORTEST_SECRET:  # a scheme is no secret
        _known.add(secret)


def conceal_for_a_day(secret: str) -> None:
    """As `conceal`, for a token that is renewed hourly. Each one kept would slow every `redact`."""
    now = time.monotonic()
    for old, until in _passing.copy().items():
        if until < now and old != secret:
            _passing.pop(old, None)
    if len(secret) >= SHORTEST_SECRET:
        _passing[secret] = now + DAY_S


def redact(text: str) -> str:
    for secret in sorted([*_known, *_passing], key=len, reverse=True):
        text = text.replace(secret, MARK)
    return SHAPES.sub(MARK, text)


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
