"""Requests and their answers as a few short lines, in order, for a model or a person to follow."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import urlencode

from fixwright.checks.exchange import Exchange
from fixwright.domain.instants import seconds_of
from fixwright.domain.observation import Observation
from fixwright.domain.record import compact

LONG_TEXT, KEPT_TEXT, LONG_LINE = 60, 24, 3_500
LONG_LIST_CHARACTERS, KEPT_ITEMS, MOST_KEYS = 600, 3, 60
CUT = "…"

NAMING = "id", "slug", "uuid", "key", "_id", "username", "name"

_UNTELLING = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d|https?://")
"""Stand-ins for times keep no order, so they would only mislead. Those for links say nothing."""


def transcript(
    observations: Sequence[Observation], notes: Mapping[str, Sequence[tuple[str, str]]] = {}
) -> str:
    """`notes` has, by observation, the fields to keep in view and what to say of each."""
    in_paths = {v for each in observations if (x := Exchange.of(each)) for v in x.ids.values()}
    shortener, lines = _Shortener(in_paths), []
    callers = list(dict.fromkeys(each.caller for each in observations if each.caller))
    for number, seen in enumerate(observations, 1):
        own = notes.get(seen.id, ())
        shortener.begin(number, [field for field, _ in own])
        who = f" caller{callers.index(seen.caller) + 1}" if seen.caller else ""
        after_s = seconds_of(seen.at) - seconds_of(observations[0].at)
        line = f"#{number}{who} +{after_s:.1f}s {_exchange(seen, shortener)}"
        lines.append(line if len(line) <= LONG_LINE else f"{line[:LONG_LINE]}{CUT}({len(line)})")
        lines += (f"   WRONG: {said}" for _, said in own)
    return "\n".join(lines)


def _exchange(seen: Observation, shortener: "_Shortener") -> str:
    def text(value: Any, path: str) -> str:
        return compact(shortener.of(value, path))

    request, result = seen.request, seen.result
    if not ({"method", "path"} <= request.keys() and "status" in result):
        return f"{seen.operation} {text(request, 'request')} -> {text(result, 'result')}"

    query = request.get("query")
    address = (
        f"{request['path']}?{urlencode(query, True)}" if type(query) is dict else request["path"]
    )
    asked = [compact(f"{request['method']} {address}"[:300])[1:-1]]
    if type(headers := request.get("headers")) is dict and headers.keys() - {"content-type"}:
        asked.append(f"headers={text(headers, 'request.headers')}")
    asked += (
        text(request[part], f"request.{part}") for part in ("body", "text") if part in request
    )
    is_refused = type(result["status"]) is int and result["status"] >= 400
    is_telling = "body" in result and not (is_refused and not shortener.has_kept)
    answer = f" {text(result['body'], 'result.body')}" if is_telling else ""
    return f"{' '.join(asked)} -> {compact(result['status'])}{answer}"


class _Shortener:
    """Leaves out long texts, most of a long list, and what an earlier answer has shown."""

    def __init__(self, in_paths: Collection[str]) -> None:
        self._in_paths = in_paths
        self._shown: dict[tuple[object, ...], tuple[int, dict[str, Any]]] = {}
        self._number, self._kept = 0, list[str]()

    def begin(self, number: int, kept: list[str]) -> None:
        self._number, self._kept = number, kept

    @property
    def has_kept(self) -> bool:
        return bool(self._kept)

    def of(self, value: Any, path: str) -> Any:
        if type(value) is dict:
            return self._object(value, path)
        if type(value) is list:
            return self._list(value, path)
        if _is_untelling(value) and path.startswith("result.body") and path not in self._kept:
            return CUT
        if type(value) is str and len(value) > (KEPT_TEXT + 8 if " " in value else LONG_TEXT):
            is_needed = value in self._in_paths or (path in self._kept and len(value) < 500)
            return value if is_needed else f"{value[:KEPT_TEXT]}{CUT}({len(value)})"
        return value

    def _object(self, item: dict[str, Any], path: str) -> dict[str, Any]:
        naming = [key for key in NAMING if type(item.get(key)) in (str, int)]
        identity = (*item, *(item[key] for key in naming[:1]))
        number, before = self._shown.get(identity, (0, {}))
        if naming and path.startswith("result"):
            self._shown[identity] = self._number, item
        else:
            before = {}

        def is_news(key: str, value: Any) -> bool:
            is_same = key in before and (before[key] == value or _is_untelling(value))
            is_same = is_same and type(value) is not bool
            return not is_same or key in naming[:2] or self._leads_to_kept(f"{path}.{key}")

        news = [key for key, value in item.items() if is_news(key, value)]
        shown = {key: self.of(item[key], f"{path}.{key}") for key in news[:MOST_KEYS]}
        if len(news) > MOST_KEYS:
            return {**shown, CUT: f"{len(news) - MOST_KEYS} more"}
        return shown if len(news) == len(item) else {**shown, CUT: f"as #{number}"}

    def _list(self, items: list[Any], path: str) -> list[Any]:
        """An item that is left out before a kept one leaves a mark, so that indices hold."""
        chosen = list(range(len(items)))
        if len(compact(items)) > LONG_LIST_CHARACTERS:
            needed = [at for at in chosen if self._leads_to_kept(f"{path}.{at}")]
            of_note = [at for at in chosen[:MOST_KEYS] if self._is_in_a_path(items[at])]
            chosen = needed or [*dict.fromkeys([*of_note, *chosen[:KEPT_ITEMS]])][:KEPT_ITEMS]
        end = max(chosen, default=-1) + 1
        shown = [self.of(items[at], f"{path}.{at}") if at in chosen else CUT for at in range(end)]
        return shown if end == len(items) else [*shown, f"{CUT}{len(items) - end} more"]

    def _is_in_a_path(self, item: Any) -> bool:
        return type(item) is dict and any(str(item.get(key)) in self._in_paths for key in NAMING)

    def _leads_to_kept(self, path: str) -> bool:
        return any(f"{field}.".startswith(f"{path}.") for field in self._kept)


def _is_untelling(value: Any) -> bool:
    return type(value) is str and bool(_UNTELLING.match(value))
