"""Finds in a sample which operations show the same items, and which field names them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from fixwright.checks.exchange import PARAMETER, Exchange, items_at, path_of
from fixwright.domain.fields import leaves
from fixwright.domain.observation import Observation

Request = tuple[Exchange, Observation]
Item = dict[str, Any]


@dataclass
class View:
    """A place in one operation's answers, with the objects that the sample has there."""

    route: str
    place: str
    items: list[tuple[Exchange, Item]] = field(default_factory=list)

    def by_id(self, id_field: str) -> dict[str, Item]:
        named = ((item.get(id_field), item) for _, item in self.items)
        return {str(name): item for name, item in named if type(name) in (str, int)}


@dataclass
class Resource:
    collection: str
    """The route up to its ids, such as `/api/posts`."""
    id_field: str
    views: dict[str, View]
    """By route. Those of the collection itself come first."""
    is_home: bool = True
    """False for a second collection of the same items, such as the users that one follows."""

    def owns(self, route: str) -> bool:
        return path_of(route) in (self.collection, f"{self.collection}/{PARAMETER}")


def views_in(requests: Sequence[Request], is_name: Callable[[str], bool]) -> list[View]:
    """`is_name` tells a field's name from a key that is data."""
    found: dict[tuple[str, str], View] = {}
    for exchange, seen in requests:
        for place in (
            _places(seen.result.get("body"), "result.body", is_name) if exchange.succeeded else ()
        ):
            view = found.setdefault((exchange.route, place), View(exchange.route, place))
            items = items_at(seen.result, place.split(".")[1:], "")
            view.items += ((exchange, item) for _, item in items)
    return [each for each in found.values() if each.items]


def _places(value: Any, path: str, is_name: Callable[[str], bool], depth: int = 2) -> Iterator[str]:
    """An item is the body or lies in an envelope or two, alone or in a list."""
    if type(value) is list:
        yield f"{path}.*"
    elif type(value) is dict:
        yield path
        for key in filter(is_name, value) if depth else ():
            yield from _places(value[key], f"{path}.{key}", is_name, depth - 1)


def resources_in(
    requests: Sequence[Request], views: Sequence[View], is_name: Callable[[str], bool]
) -> list[Resource]:
    ids_in = defaultdict[str, set[str]](set)
    for exchange, _ in requests:
        for collection, name in exchange.ids.items() if exchange.succeeded else ():
            ids_in[collection].add(name)

    def home_first(collection: str) -> tuple[bool, int, int, str]:
        has_items = any(each.route == f"GET {collection}/{PARAMETER}" for each in views)
        return not has_items, collection.count("/"), -len(ids_in[collection]), collection

    found: list[Resource] = []
    for collection in sorted(ids_in, key=home_first):
        if resource := _resource(collection, ids_in[collection], views, is_name):
            own = [each for route, each in resource.views.items() if resource.owns(route)]
            resource.is_home = not any(each.views.get(own[0].route) is own[0] for each in found)
            found.append(resource)
    return found


def _resource(
    collection: str, ids: set[str], views: Sequence[View], is_name: Callable[[str], bool]
) -> Resource | None:
    resource = Resource(collection, "", {})
    options = [
        (view, key)
        for view in views
        if resource.owns(view.route)
        for key in sorted({key for _, item in view.items for key in item if is_name(key)})
        if not ids.isdisjoint(view.by_id(key))
    ]
    if not options:
        return None

    def likelihood(option: tuple[View, str]) -> tuple[bool, int, bool, int]:
        """A foreign key may hold the same small numbers, but is not the id in the item's path."""
        view, key = option
        return (
            _is_named_by(view, key),
            -view.place.count("."),
            key == "id",
            len(ids & view.by_id(key).keys()),
        )

    first, resource.id_field = max(options, key=likelihood)
    known = first.by_id(resource.id_field)
    resource.views[first.route] = first
    for view in sorted(views, key=lambda each: (not resource.owns(each.route), len(each.place))):
        theirs = view.by_id(resource.id_field)
        if view.route not in resource.views and _are_the_same(known, theirs, resource.id_field):
            resource.views[view.route] = view
            known = theirs | known
    return resource


def _is_named_by(view: View, key: str) -> bool:
    is_of_one = view.route.endswith(PARAMETER) and "*" not in view.place
    named = Counter(str(item.get(key)) == exchange.last_id for exchange, item in view.items)
    return is_of_one and 4 * named[True] > named.total()  # a route may take an id or a name


def _are_the_same(ours: dict[str, Item], theirs: dict[str, Item], id_field: str) -> bool:
    """Tags and categories may have one shape and the same ids, so their texts decide."""

    def is_alike(left: Item, right: Item) -> bool:
        left, right = dict(leaves(left, "")), dict(leaves(right, ""))
        shared = left.keys() & right.keys()
        texts = [
            left[k] == right[k] for k in shared - {f".{id_field}", ".type"} if type(left[k]) is str
        ]
        is_one_shape = 2 * len(shared) >= min(len(left), len(right))
        return is_one_shape and (any(texts) or not (texts or str(left[f".{id_field}"]).isdecimal()))

    alike = Counter(is_alike(ours[name], theirs[name]) for name in ours.keys() & theirs.keys())
    return alike[True] > alike[False]
