"""Proposes checks across requests from the routes and ids of a sample."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from pydantic import ValidationError

from fixwright.checks.across.read_back import sent_item
from fixwright.checks.across.unchanged import idempotency_key
from fixwright.checks.across.watch import mark
from fixwright.checks.exchange import PARAMETER, Exchange, items_at, path_of
from fixwright.checks.resources import (
    Item,
    Request,
    Resource,
    View,
    resources_in,
    views_in,
)
from fixwright.domain.observation import Observation
from fixwright.domain.privacy.credentials import is_credential
from fixwright.domain.profile import CrossCheck

_RESTLESS_NAME = re.compile(r"(?i)updat|modif|version|revision|etag|seen|views?(_?count)?$")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_PLAIN_NAME = re.compile(r"(?!\d+$)[\w-]+")


def infer_checks(
    sample: Sequence[Observation], is_public: Callable[[str], bool] = lambda key: True
) -> list[CrossCheck]:
    """A profile is committed, so the checks name only keys that are public."""

    @cache
    def is_name(key: str) -> bool:
        return bool(_PLAIN_NAME.fullmatch(key)) and is_public(key) and not is_credential(("", key))

    requests = [(x, each) for each in sample if (x := Exchange.of(each)) and x.succeeded]
    views = views_in(requests, is_name)
    resources = resources_in(requests, views, is_name)
    inference = _Inference(requests, resources, is_name)
    checks = [each for resource in resources for each in inference.of(resource)]
    checks += inference.of_callers(views, {route for each in checks for route in each.after})

    taken = Counter[str]()
    for at, check in enumerate(checks):
        taken[check.name] += 1
        if (count := taken[check.name]) > 1:
            checks[at] = check.model_copy(update={"name": f"{check.name}-{count}"})
    return checks


class _Inference:
    def __init__(
        self,
        successes: Sequence[Request],
        resources: Sequence[Resource],
        is_name: Callable[[str], bool],
    ) -> None:
        self._resources, self._is_name = resources, is_name
        self._by_route = defaultdict[str, list[Request]](list)
        for request in successes:
            self._by_route[request[0].route].append(request)
        self._writes = [each for each in self._by_route if not each.startswith("GET")]

    def of(self, resource: Resource) -> Iterator[CrossCheck]:
        noun, views = _noun(resource.collection), [*resource.views.values()]
        item = f"{resource.collection}/{PARAMETER}"
        if f"DELETE {item}" in self._writes:
            yield from self._gone(noun, resource, item)
        if resource.is_home:
            writes = [w for w in self._writes if self._is_of(w, resource) or path_of(w) == item]
            yield from self._read_back(noun, writes, views, resource.id_field)
            yield from self._unchanged(noun, writes, views, resource.id_field)
            yield from self._same(noun, views, resource.id_field)

    def of_callers(self, views: Sequence[View], covered: set[str]) -> Iterator[CrossCheck]:
        """For a route such as `PUT /me`, where no id says whose item it is."""
        for write in self._writes:
            path = path_of(write)
            if (
                write.startswith(("PUT", "PATCH"))
                and PARAMETER not in path
                and write not in covered
            ):
                own = [each for each in views if path_of(each.route) == path]
                for place in dict.fromkeys(each.place for each in own if "*" not in each.place):
                    there = [each for each in own if each.place == place]
                    if checks := [*self._read_back(_noun(path), [write], there, None)]:
                        yield from checks
                        break

    def _is_of(self, write: str, resource: Resource) -> bool:
        """Editing a post is no write to the author that its answer shows."""
        owners = [each for each in self._resources if each.is_home and each.owns(write)]
        return write in resource.views and (not owners or any(e is resource for e in owners))

    def _gone(self, noun: str, resource: Resource, item: str) -> Iterator[CrossCheck]:
        # One does not POST to an item's own id to make it, but does to follow it or to like it.
        is_made_there = (
            f"POST {item}" not in self._writes or f"POST {resource.collection}" in self._writes
        )
        is_home = resource.is_home and is_made_there
        deleted = {x.last_id: x.start for x, _ in reversed(self._by_route[f"DELETE {item}"])}

        def is_a_bin(view: View) -> bool:
            """It shows items only once they are deleted. A list that keeps them had them before."""
            named = ((x, str(each.get(resource.id_field))) for x, each in view.items)
            was_after = [x.start > deleted[name] for x, name in named if name in deleted]
            return bool(was_after) and all(was_after) and not resource.owns(view.route)

        views = [v for v in resource.views.values() if is_home or resource.owns(v.route)]
        if _reads(views := [each for each in views if not is_a_bin(each)]):
            about = {
                "id": resource.id_field,
                "per_caller": not is_home and item.count(PARAMETER) == 1,
            }
            yield from _check(
                f"{noun}-deleted-are-gone", "gone", [f"DELETE {item}"], views, **about
            )

    def _read_back(
        self, noun: str, writes: list[str], views: list[View], id_field: str | None
    ) -> Iterator[CrossCheck]:
        """Of the fields that some write has changed. A caller may send back read-only ones too."""
        first_shown: dict[tuple[str, str, int | None], float] = {}
        for view in _reads(views):
            for read, item in view.items:
                for name, value in self._fields(item):
                    key = str(item.get(id_field) if id_field else read.caller), name, mark(value)
                    first_shown[key] = min(read.start, first_shown.get(key, read.start))

        sent_by, written = defaultdict[str, set[str]](set), defaultdict[str, set[int | None]](set)
        places = {each.route: each.place.split(".")[1:] for each in views}
        for write, seen in (each for route in writes for each in self._by_route[route]):
            answered = next(items_at(seen.result, places.get(write.route, ["none"]), ""), ("", {}))[
                1
            ]
            item_id = str(answered.get(id_field, write.last_id) if id_field else write.caller)
            for name, value in self._fields(sent_item(seen)[1]):
                sent_by[write.route].add(name)
                if first_shown.get((item_id, name, mark(value)), 0) >= write.start:
                    written[name].add(mark(value))

        # One that is always sent the same, such as JSON:API's `type`, would prove nothing.
        least = min(2, max(map(len, written.values()), default=0))
        fields = sorted(
            name for name, marks in written.items() if len(marks) >= least and name != id_field
        )
        if after := [write for write in writes if sent_by[write].intersection(fields)]:
            views = [*_reads(views), *(each for each in views if each.route in after)]
            yield from _check(
                f"{noun}-read-back", "read_back", after, views, id=id_field, fields=fields
            )

    def _unchanged(
        self, noun: str, writes: list[str], views: list[View], id_field: str
    ) -> Iterator[CrossCheck]:
        after = [*filter(self._is_idempotent, writes)]
        views = [v for v in views if v.route in after or (_reads([v]) and "*" not in v.place)]
        values = [
            each for view in views for _, item in view.items for each in self._fields(item, 1)
        ]
        restless = {
            name for name, value in values if type(value) is dict or _TIME.match(str(value))
        }
        if after and (fields := sorted({name for name, _ in values} - restless)):
            name = f"{noun}-repeats-change-nothing"
            yield from _check(name, "unchanged", after, views, id=id_field, fields=fields)

    def _is_idempotent(self, write: str) -> bool:
        """A PUT; either of a pair such as like and unlike; or a request with a key."""
        path = path_of(write)
        is_switch = {f"POST {path}", f"DELETE {path}"} <= {*self._writes} and PARAMETER in path
        has_key = any(idempotency_key(seen) for _, seen in self._by_route[write])
        return write.startswith("PUT") or has_key or (is_switch and not path.endswith(PARAMETER))

    def _same(self, noun: str, views: list[View], id_field: str) -> Iterator[CrossCheck]:
        """Of the true-or-false fields that differ between callers, such as `liked`."""
        values = defaultdict[tuple[str, str], dict[str, bool]](dict)
        for view in views:
            for exchange, item in view.items:
                for name, value in self._fields(item):
                    if type(value) is bool:
                        values[name, str(item.get(id_field))][exchange.caller] = value
        fields = sorted({name for (name, _), seen in values.items() if len({*seen.values()}) > 1})
        if fields and _reads(views):
            name = f"{noun}-look-the-same-everywhere"
            yield from _check(name, "same", [], views, id=id_field, fields=fields)

    def _fields(self, item: Item, depth: int = 3) -> Iterator[tuple[str, Any]]:
        """Those worth comparing, by their dotted names."""
        for key, value in item.items():
            if not self._is_name(key) or _RESTLESS_NAME.search(key):
                continue
            if type(value) is dict and depth > 1:
                yield from (
                    (f"{key}.{name}", each) for name, each in self._fields(value, depth - 1)
                )
            else:
                yield key, value


def _check(
    name: str, expect: Any, after: list[str], views: list[View], **more: Any
) -> Iterator[CrossCheck]:
    """None if a profile could not hold it, as with a space in a route."""
    shown = {_spelt(each.route): each.place for each in sorted(views, key=lambda v: v.route)}
    with suppress(ValidationError):
        yield CrossCheck(
            name=name, expect=expect, after=sorted(map(_spelt, after)), shown=shown, **more
        )


def _reads(views: Sequence[View]) -> list[View]:
    return [each for each in views if each.route.startswith("GET")]


def _spelt(route: str) -> str:
    return route.replace(PARAMETER, "{id}")


def _noun(path: str) -> str:
    words = [each for each in path.split("/") if each not in ("", PARAMETER)]
    return words[-1][:60] if words else "items"
