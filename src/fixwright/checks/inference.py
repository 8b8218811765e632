"""Proposes checks across requests from the routes and ids of a sample, and tries them on it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fixwright.checks.across import HOLD_S, CrossChecker
from fixwright.checks.across.read_back import sent_item
from fixwright.checks.across.unchanged import idempotency_key
from fixwright.checks.across.watch import mark
from fixwright.checks.exchange import PARAMETER, Exchange
from fixwright.checks.resources import Request, Resource, View, path_of, resources_in, views_in
from fixwright.domain.fields import leaf_steps
from fixwright.domain.flag import Flag
from fixwright.domain.instants import seconds_of
from fixwright.domain.observation import Observation
from fixwright.domain.privacy.credentials import is_credential
from fixwright.domain.profile import CrossCheck

_RESTLESS_NAME = re.compile(r"(?i)updat|modif|version|revision|etag|seen|views?(_?count)?$")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:")
_PLAIN_NAME = re.compile(r"[\w-]+")


@dataclass(frozen=True)
class Tried:
    check: CrossCheck
    """With the allowance for caches that the sample asks for."""
    compared: int
    flags: list[Flag]
    failures: list[Flag]
    """Also those that are too few to open a case."""


def try_checks(checks: Sequence[CrossCheck], sample: Sequence[Observation]) -> list[Tried]:
    """Twice, since the first run may find a cache only after it has flagged its answers."""
    patient = [
        watch.check.model_copy(update={"stale_s": round(watch.verdicts.longest_allowance_s, 1)})
        for watch in _run(checks, sample)[0].watches
    ]
    checker, flags = _run(patient, sample)
    return [
        Tried(
            watch.check,
            watch.verdicts.compared,
            [each for each in flags if each.rule == watch.check.name],
            list(watch.verdicts.unexplained),
        )
        for watch in checker.watches
    ]


def _run(
    checks: Sequence[CrossCheck], sample: Sequence[Observation]
) -> tuple[CrossChecker, list[Flag]]:
    checker, flags = CrossChecker(checks), list[Flag]()
    for seen in sorted(sample, key=lambda each: each.at):
        checker.add(seen, now := seconds_of(seen.at))
        flags += checker.flags(now - HOLD_S)
    return checker, [*flags, *checker.flags(math.inf)]


def infer_checks(sample: Sequence[Observation]) -> list[CrossCheck]:
    requests = [(exchange, each) for each in sample if (exchange := Exchange.of(each))]
    views = views_in(requests)
    resources = resources_in(requests, views)
    inference = _Inference([each for each in requests if each[0].succeeded], resources)
    checks = [each for resource in resources for each in inference.of(resource)]
    checks += inference.of_callers(views, {route for each in checks for route in each.after})

    taken = Counter[str]()
    for at, check in enumerate(checks):
        taken[check.name] += 1
        if (count := taken[check.name]) > 1:
            checks[at] = check.model_copy(update={"name": f"{check.name}-{count}"})
    return checks


class _Inference:
    def __init__(self, successes: Sequence[Request], resources: Sequence[Resource]) -> None:
        self._resources = resources
        self._by_route = defaultdict[str, list[Observation]](list)
        for exchange, seen in successes:
            self._by_route[exchange.route].append(seen)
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
            if write[:2] in ("PU", "PA") and PARAMETER not in path and _spelt(write) not in covered:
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
        is_a_link = (
            f"POST {item}" in self._writes and f"POST {resource.collection}" not in self._writes
        )
        is_anywhere = resource.is_home and not is_a_link
        views = [v for v in resource.views.values() if is_anywhere or resource.owns(v.route)]
        if _reads(views):
            yield _check(
                f"{noun}-deleted-are-gone",
                "gone",
                [f"DELETE {item}"],
                views,
                id=resource.id_field,
                per_caller=is_a_link and PARAMETER not in resource.collection,
            )

    def _read_back(
        self, noun: str, writes: list[str], views: list[View], id_field: str | None
    ) -> Iterator[CrossCheck]:
        """Of the fields that have read back at least once. Others may be read-only."""
        shown = {
            (key, mark(value))
            for view in _reads(views)
            for _, item in view.items
            for key, value in item.items()
        }
        fields_of = {
            write: {
                key
                for seen in self._by_route[write]
                for key, value in sent_item(seen)[1].items()
                if (key, mark(value)) in shown and _is_comparable(key) and key != id_field
            }
            for write in writes
        }
        if after := [write for write in writes if fields_of[write]]:
            fields = sorted(set[str]().union(*fields_of.values()))
            views = [*_reads(views), *(each for each in views if each.route in after)]
            yield _check(f"{noun}-read-back", "read_back", after, views, id=id_field, fields=fields)

    def _unchanged(
        self, noun: str, writes: list[str], views: list[View], id_field: str
    ) -> Iterator[CrossCheck]:
        restless = {
            key
            for view in views
            for _, item in view.items
            for key, value in item.items()
            if type(value) is dict or _RESTLESS_NAME.search(key) or _TIME.match(str(value))
        }
        keys = {key for view in views for _, item in view.items for key in item}
        fields = sorted(filter(_is_comparable, keys - restless))
        if fields and (after := [*filter(self._is_idempotent, writes)]):
            views = [
                v for v in views if v.route in after or (v in _reads(views) and "*" not in v.place)
            ]
            if views:
                name = f"{noun}-repeats-change-nothing"
                yield _check(name, "unchanged", after, views, id=id_field, fields=fields)

    def _is_idempotent(self, write: str) -> bool:
        """A PUT; either of a pair such as like and unlike; or a request with a key."""
        path = path_of(write)
        is_switch = {f"POST {path}", f"DELETE {path}"} <= {*self._writes} and PARAMETER in path
        has_key = any(map(idempotency_key, self._by_route[write]))
        return write.startswith("PUT") or has_key or (is_switch and not path.endswith(PARAMETER))

    def _same(self, noun: str, views: list[View], id_field: str) -> Iterator[CrossCheck]:
        """Of the true-or-false fields that differ between callers, such as `liked`."""
        values = defaultdict[tuple[str, Any], dict[str, bool]](dict)
        for view in views:
            for exchange, item in view.items:
                for steps, value in leaf_steps(item):
                    if type(value) is bool and all(map(_is_comparable, steps)):
                        values[".".join(steps), str(item.get(id_field))][exchange.caller] = value
        fields = sorted({name for (name, _), seen in values.items() if len({*seen.values()}) > 1})
        if fields and len(views) > 1 and _reads(views):
            name = f"{noun}-look-the-same-everywhere"
            yield _check(name, "same", [], views, id=id_field, fields=fields)


def _check(name: str, expect: Any, after: list[str], views: list[View], **more: Any) -> CrossCheck:
    shown = {_spelt(each.route): each.place for each in sorted(views, key=lambda v: v.route)}
    return CrossCheck(
        name=name, expect=expect, after=sorted(map(_spelt, after)), shown=shown, **more
    )


def _reads(views: Sequence[View]) -> list[View]:
    return [each for each in views if each.route.startswith("GET")]


def _is_comparable(key: str) -> bool:
    is_name = _PLAIN_NAME.fullmatch(key) and not key.isdecimal()
    return bool(is_name) and not is_credential(("result", key))


def _spelt(route: str) -> str:
    return route.replace(PARAMETER, "{id}")


def _noun(path: str) -> str:
    return next(
        (each for each in reversed(path.split("/")) if each not in ("", PARAMETER)), "items"
    )[:60]
