"""The part of a CI job's log that says why it failed."""

import re

from fixwright.domain.redaction import redact

LOG_LIMIT = 2_500
LINE_LIMIT = 400
LINES_AFTER = 3

_WINDOW = 16_000  # what is redacted, on each side of the error, before it is cut to size
_COLOUR = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_TIMESTAMP = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?", re.MULTILINE)


def useful_end(log: str, error_marker: str) -> str:
    """What led to the last error. After it comes only the runner's cleaning up."""
    log = _TIMESTAMP.sub("", _COLOUR.sub("", log))
    at = log.rfind(error_marker) if error_marker in log else len(log)
    before = log[:at] if at <= _WINDOW else log[at - _WINDOW : at].partition("\n")[2]
    after = redact(log[at : at + _WINDOW]).splitlines()[: 1 + LINES_AFTER]
    lines = [
        line if len(line) <= LINE_LIMIT else f"{line[:LINE_LIMIT]}…"
        for line in (*redact(before).splitlines(), *after)
        if line.strip()
    ]
    text = "\n".join(lines)
    return text if len(text) <= LOG_LIMIT else text[-LOG_LIMIT:].partition("\n")[2]
