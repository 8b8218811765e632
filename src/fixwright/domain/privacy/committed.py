"""The secrets in a committed file such as `.env`, which a run may read and print."""

import re
from collections.abc import Iterator

from fixwright.domain.privacy.credentials import credentials_in, marks_credential
from fixwright.domain.privacy.known import SHORTEST_TELLING
from fixwright.domain.privacy.wording import WORDS

_SETTING = re.compile(
    r"""(?:export\s+)?["']?(?P<name>[\w./:@-]+?)["']?\s*(?:=|:\s)\s*(?P<value>.+)"""
)
_QUOTED = re.compile(r"""(["'])(.*)\1""")


def secrets_in(text: str) -> Iterator[str]:
    """The values in such a file, less the likes of `production`, which any output may hold."""
    for line in map(str.strip, text.splitlines()):
        setting = None if line.endswith("=") else _SETTING.fullmatch(line)
        name, value = (setting["name"], setting["value"]) if setting else ("", line)
        if line.startswith("#") and not setting:
            continue
        value = quoted[2] if (quoted := _QUOTED.match(value)) else value.partition(" #")[0].strip()
        words = re.findall(r"[^\W\d_]+", value)
        is_ordinary = all(word.lower() in WORDS for word in words)
        if marks_credential(name):
            is_ordinary = value.lower() in WORDS
        if len(value) >= SHORTEST_TELLING and not is_ordinary:
            yield from [value, *(part for part in value.split("\\n") if len(part) > 20)]
        inner = (value[start:end].rpartition(":")[2] for start, end, _ in credentials_in(value))
        yield from (s for s in inner if len(s) >= SHORTEST_TELLING and s.lower() not in WORDS)
