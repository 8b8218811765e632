"""Jinja templates, and the filters that format numbers, times and outcomes.

Everything is escaped unless it is `Markup`, and a missing value is an error.
"""

import json
import re
from datetime import UTC, datetime
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape

from fixwright.domain.record import compact
from fixwright.domain.status import label_of
from fixwright.domain.text import counted, spelt_out

_TONES = {
    "good": {
        *("draft_pr_opened", "merged", "confirmed_fixed", "existing_remediation", "already_fixed"),
        *("verified", "approve", "passed", "completed", "healthy", "ok"),
        *("mitigated", "recovered", "resolved", "done"),
    },
    "bad": {
        *("failed", "recurred", "rejected", "reject", "error", "violating"),
        *("degraded", "firing", "refused", "unknown"),
    },
    "waiting": {
        *("needs_human", "awaiting_approval", "awaiting_review", "over_budget", "parked"),
        *("inconclusive", "request_changes", "paused", "expired", "denied"),
    },
    "live": {"running"},
}
_WORDS = {"request_changes": "changes requested", "approve": "approved", "reject": "rejected"}
_CODE_OR_TIME = re.compile(
    r"(?s)(?<!`)(`{1,9})(?!`)(?P<code>.+?)(?<!`)\1(?!`)"
    r"|\b(?P<time>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z)"
)
_MARKDOWN = MarkdownIt("js-default").disable(["image", "link", "autolink", "reference"])
"""No HTML, and nothing that leads or loads anywhere."""


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(template).render(values).encode(errors="replace")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("fixwright.web.viewer"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (
        tone,
        words,
        moment,
        utc,
        prose,
        markdown,
        duration,
        dollars,
        number,
        figure,
        pretty,
        exact,
        counted,
        compact,
    )
    environment.globals["flash"] = None
    environment.filters.update({each.__name__: each for each in filters})
    return environment


def tone(state: str) -> str:
    return next((name for name, states in _TONES.items() if state in states), "plain")


def words(state: str) -> str:
    return _WORDS.get(state) or label_of(state)


def _in_utc(at: float | str) -> datetime:
    when = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at, UTC)
    return when.astimezone(UTC) if when.tzinfo else when.replace(tzinfo=UTC)


def utc(at: float | str) -> str:
    """The one spelling of a time. Agents, charts and commands all keep to UTC, so pages do too."""
    return f"{_in_utc(at):%Y-%m-%d %H:%M:%S} UTC"


def moment(at: float | str | None) -> Markup:
    if at is None:
        return Markup("")
    stamp = _in_utc(at).isoformat(timespec="seconds")
    return Markup('<time datetime="{}">{}</time>').format(stamp, utc(at))


def prose(text: str, limit: int = 8_000) -> Markup:
    """Anybody's text, with its backticks set as code and its times spelt as the page's are."""
    if len(text) > limit:
        text = text[:limit].rstrip() + "…"
        text += "`" * (text.count("`") % 2)
    parts, done = [], 0
    for found in _CODE_OR_TIME.finditer(text):
        parts += [escape(text[done : found.start()]), _set(found)]
        done = found.end()
    return Markup("").join([*parts, escape(text[done:])])


def _set(found: re.Match[str]) -> Markup:
    try:
        return moment(found["time"]) or Markup("<code>{}</code>").format(found["code"])
    except ValueError:  # it only looks like a time
        return escape(found[0])


def markdown(text: str) -> Markup:
    """Its headings go below those of the page."""
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        if token.type in ("heading_open", "heading_close"):
            token.tag = "h3"
        token.attrs.pop("style", None)
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 1:
        return f"{seconds * 1000:.0f} ms"
    if seconds < 60:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {rest} s"
    hours = minutes // 60
    return f"{hours} h {minutes % 60} min" if hours < 48 else f"{hours // 24} d {hours % 24} h"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "price unknown"
    return f"${usd:,.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def number(value: float) -> str:
    return f"{value:,}"


def figure(value: float) -> str:
    """A measurement, to about three digits."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def exact(value: Any) -> str:
    return spelt_out(pretty(value))
