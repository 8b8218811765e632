"""Declaring a view: its page, its JSON route and its checks all follow from one function."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, Literal, TypeVar
from urllib.parse import urlencode

from fastapi import Response

from fixwright.domain.errors import BadInput
from fixwright.domain.record import Record
from fixwright.domain.viewers import Person
from fixwright.mesh.node import Node
from fixwright.status import Statuses
from fixwright.store.database import Window
from fixwright.store.store import Store

ViewT = TypeVar("ViewT", bound=Callable[..., Record | Response])
Kind = Literal["page", "action", "file"]
RowT = TypeVar("RowT")
ItemT = TypeVar("ItemT")

PAGE = 20


@dataclass(frozen=True)
class ViewRequest:
    """A request from someone who has signed in."""

    node: Node
    person: Person
    fields: Mapping[str, str]
    """The query's fields, or for an action its form's. Blank ones are left out."""

    @property
    def store(self) -> Store:
        return self.node.store

    @cached_property
    def statuses(self) -> Statuses:
        return Statuses(self.store, self.node.settings, self.node.trust)

    def done(self, said: str, otherwise: str, *, undo: str = "") -> "ActionResult":
        """It leads back to where the person was, or `otherwise` if the request does not say."""
        return ActionResult(said=said, then=self.fields.get("then", otherwise), undo=undo)


class ActionResult(Record):
    said: str
    then: str
    """The path of the page that shows the result."""
    undo: str
    """The path of the action that reverses it, if one does."""


@dataclass(frozen=True)
class Route:
    kind: Kind
    path: str
    function: Callable[..., Record | Response]
    template: str
    fields: Sequence[str]
    """The query or form fields that it reads, for the OpenAPI description."""


@dataclass
class Views:
    """Each function takes a `ViewRequest`, and then its path's parameters by name, as text."""

    routes: list[Route] = field(default_factory=list)

    def page(
        self, path: str, template: str, fields: Sequence[str] = ()
    ) -> Callable[[ViewT], ViewT]:
        """`GET path` renders the record as `view`, and `GET /api/path` gives it as JSON."""
        return self._declare("page", path, template, fields)

    def action(self, path: str, fields: Sequence[str] = ()) -> Callable[[ViewT], ViewT]:
        """`POST path` from a form, or `POST /api/path` with JSON. Only an approver may.

        Doing it twice must be the same as doing it once.
        """
        return self._declare("action", path, "", [*fields, "then"])

    def file(self, path: str) -> Callable[[ViewT], ViewT]:
        """`GET path` answers with a download."""
        return self._declare("file", path, "", ())

    def _declare(
        self, kind: Kind, path: str, template: str, fields: Sequence[str]
    ) -> Callable[[ViewT], ViewT]:
        def declare(function: ViewT) -> ViewT:
            self.routes.append(Route(kind, path, function, template, fields))
            return function

        return declare


class Paged(Record, Generic[ItemT]):
    items: list[ItemT]
    page: int
    previous: str | None
    next: str | None
    """The query that asks for it."""


def paged(
    request: ViewRequest,
    field: str,
    read: Callable[[Window], list[RowT]],
    show: Callable[[RowT], ItemT],
) -> Paged[ItemT]:
    """The page of a list that the query's `field` asks for. A view may have several lists."""
    asked = request.fields.get(field, "1")
    if not (asked.isascii() and asked.isdigit() and len(asked) <= 6 and int(asked)):
        raise BadInput(f"`{field}` is the number of a page, from 1 to 999999.")
    page = int(asked)
    rows = read(Window((page - 1) * PAGE, PAGE + 1))

    def query(number: int) -> str:
        return "?" + urlencode({**request.fields, field: number})

    return Paged(
        items=[show(row) for row in rows[:PAGE]],
        page=page,
        previous=query(page - 1) if page > 1 else None,
        next=query(page + 1) if len(rows) > PAGE else None,
    )


def plain_text(text: str) -> Response:
    return Response(text.encode(errors="replace"), media_type="text/plain")
