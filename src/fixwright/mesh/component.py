"""Declares a component. A capability's route, schema, listing and span all follow from this."""

import inspect
import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import entry_points
from typing import Any, Protocol, TypeVar, get_type_hints

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from fixwright.capabilities.contract import PREVIEW, Ask, DryRun, Effect, Offer
from fixwright.capabilities.preflight import Role
from fixwright.domain.actions import Preview
from fixwright.domain.errors import BadInput, Refusal, did_you_mean
from fixwright.domain.profile import Profile
from fixwright.domain.record import MOST_FAULTS_READ, JsonObject, Record, explain
from fixwright.domain.schemas import schema_of
from fixwright.mesh import guard
from fixwright.mesh.node import Call, Node

ENTRY_POINTS = "fixwright.components"

FunctionT = TypeVar("FunctionT", bound=Callable[[Call, Any], Record])
Background = Callable[[Node], AbstractContextManager[object]]


@dataclass(frozen=True)
class Capability:
    function: Callable[[Call, Any], Record]
    takes: type[Record]
    gives: type[Record]
    effect: Effect
    roles: Sequence[str]
    planned: bool
    job: bool
    preview: Callable[[Call, Any], Preview] | None = None
    within: Callable[[], AbstractContextManager[object]] = nullcontext
    """Entered around each run, for what the preview and function share, such as a connection."""

    @property
    def is_destructive(self) -> bool:
        return self.effect == "destructive"

    @cached_property
    def offer(self) -> Offer:
        return Offer(
            name=self.function.__name__,
            description=" ".join((self.function.__doc__ or "").split()),
            effect=self.effect,
            roles=list(self.roles),
            planned=self.planned,
            input_schema=schema_of(self.takes),
            output_schema=schema_of(self.gives),
        )

    def read(self, body: bytes) -> Record:
        """Pydantic alone would take "no" for false and true for 1, which the schema does not."""
        if (count := _fields_in(body)) > MOST_FAULTS_READ:  # pydantic would hold an error for each
            raise Refusal("invalid_arguments", f"{count:,} fields are too many")
        try:
            return self.takes.model_validate_json(body, strict=True)
        except ValidationError as error:
            if error.error_count() <= MOST_FAULTS_READ and (ask := self._read_leniently(body)):
                return ask
            raise Refusal("invalid_arguments", explain(error)) from None

    def _read_leniently(self, body: bytes) -> Record | None:
        """What strict mode refuses though the schema allows it, such as 5.0 for an integer."""
        from jsonschema import Draft202012Validator  # slow to import

        with suppress(ValidationError):
            ask = self.takes.model_validate_json(body)
            if Draft202012Validator(self.offer.input_schema).is_valid(json.loads(body)):
                return ask
        return None

    def run(self, call: Call, ask: Record) -> JsonObject:
        def check() -> Preview | None:
            return self.preview(call, ask) if self.preview else None

        def act() -> JsonObject:
            try:
                return self.function(call, ask).plain()
            except SystemExit as error:  # a bug like any other, and no reason to stop serving
                raise RuntimeError("a capability called exit") from error

        with self.within(), _credentials_counted(call):
            if self.is_destructive:
                return guard.once(call, self.offer.name, ask.plain(), check, act)
            return act()

    def rehearsal(self) -> "Capability":
        """`preview_NAME`: the arguments as they will be checked, and what the call would do."""

        def rehearse(call: Call, ask: Record) -> DryRun:
            """What that call would do. Nothing is done."""
            guard.require_known(call, self.offer.name, ask.plain())
            preview = self.preview(call, ask) if self.preview else None
            return DryRun(arguments=ask.plain(), preview=preview)

        rehearse.__name__ = PREVIEW + self.offer.name
        harmless = replace(self, effect="read", planned=False, job=False, preview=None)
        return replace(harmless, function=rehearse, gives=DryRun)


@contextmanager
def _credentials_counted(call: Call) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if refusal.credential:
            call.store.totals.count_credential(call.profile.service, refusal)
        raise


class Finder(Protocol):
    """Finds the capabilities that a component discovers at run time."""

    def watching(self) -> AbstractContextManager[object]:
        """Open for as long as the component serves."""

    def offers(self) -> list[Offer]:
        """As last seen, without waiting. Each names its service."""

    def find(self, call: Call, name: str) -> Capability:
        """The capability of that name. Refuses a caller or a service that may not use it."""


@dataclass(frozen=True)
class Family:
    """Capabilities that come and go, whose names all start with `prefix`."""

    prefix: str
    finder: Callable[[Node, Callable[[], None]], Finder]
    """Takes the node, and a function to call whenever its offers change."""


@dataclass
class Component:
    name: str
    capabilities: dict[str, Capability] = field(default_factory=dict)
    backgrounds: list[Background] = field(default_factory=list)
    routers: list[Callable[[Node], APIRouter]] = field(default_factory=list)
    """Routes for callers outside the mesh. Each does its own authentication."""
    missing_page: Callable[[Node, Request], Response | None] = lambda node, request: None
    """Its answer to a browser that asks for a path with no route."""
    family: Family | None = None
    agents: Callable[[Profile], Sequence[Role]] = lambda profile: ()
    """The agents for that service. `preflight` sends the model each one's request."""

    @property
    def registers(self) -> list[str]:
        """The names that its identity must allow it to offer."""
        prefixes = [self.family.prefix, PREVIEW + self.family.prefix] if self.family else []
        return sorted([*self.capabilities, *(f"{prefix}*" for prefix in prefixes)])

    def capability(
        self,
        *,
        roles: Sequence[str],
        effect: Effect = "destructive",
        planned: bool = True,
        job: bool = False,
        preview: Callable[[Call, Any], Preview] | None = None,
    ) -> Callable[[FunctionT], FunctionT]:
        """Offer `def name(call: Call, ask: Input) -> Output`; planners read its docstring.

        Only callers in `roles` are served, and their planners see it only if `planned`.
        A `job` runs under a lease and starts again if its process dies, so it must be idempotent.

        A destructive one runs only with a person's approval, and at most once. Its `preview` says
        what a call would do or refuses it: before the person is asked, and again before it runs.
        It raises a final `Refusal` only if it knows that nothing has changed.
        """

        def declare(function: FunctionT) -> FunctionT:
            name, hints = function.__name__, get_type_hints(function)
            takes, gives = hints[list(inspect.signature(function).parameters)[1]], hints["return"]
            if not (function.__doc__ and issubclass(takes, Record) and issubclass(gives, Record)):
                raise TypeError(f"{name} needs a docstring, and must take and return a Record")
            if issubclass(takes, Ask) and (takes.capability(), takes.reply_type()) != (name, gives):
                raise TypeError(f"{name} does not match what {takes.__name__} asks for")
            self.add(Capability(function, takes, gives, effect, roles, planned, job, preview))
            return function

        return declare

    def add(self, capability: Capability) -> None:
        """A destructive call is a job, so that whoever lost its answer can ask for it again."""
        added = [capability]
        if capability.is_destructive:
            added = [replace(capability, job=True), capability.rehearsal()]
        self.capabilities |= {each.function.__name__: each for each in added}

    def background(self, start: Background) -> Background:
        """Keep this context open for as long as the component serves."""
        self.backgrounds.append(start)
        return start


def installed_components() -> dict[str, str]:
    """The module of each installed component, by name. Nothing is imported."""
    return {point.name: point.module for point in entry_points(group=ENTRY_POINTS)}


def load_component(name: str) -> Component:
    for point in entry_points(group=ENTRY_POINTS, name=name):
        try:
            component = point.load()
        except (Exception, SystemExit) as error:
            why = f"{type(error).__name__}: {error}"
            raise Refusal("unavailable", f"{name} cannot start: {point.value}: {why}") from error
        if not isinstance(component, Component) or component.name != name:
            raise BadInput(f"The entry point {point.value} is not a Component named {name}.")
        return component
    known = installed_components()
    hint = did_you_mean(name, known) or f" There are: {', '.join(sorted(known))}."
    raise BadInput(f"No component named {name} is installed.{hint}")


class CapabilityTable:
    """A running component's capabilities: those that it declares, and those that it finds."""

    def __init__(self, component: Component, node: Node) -> None:
        self.component = component
        self.changed = threading.Event()
        """Set when the offers must be sent to the registry again."""
        self._finder = component.family.finder(node, self.changed.set) if component.family else None

    @property
    def may_have_jobs(self) -> bool:
        return bool(self._finder) or any(each.job for each in self.component.capabilities.values())

    def watching(self) -> AbstractContextManager[object]:
        return self._finder.watching() if self._finder else nullcontext()

    def offers(self) -> list[Offer]:
        declared = [each.offer for each in self.component.capabilities.values()]
        return declared + (self._finder.offers() if self._finder else [])

    def find(self, call: Call, name: str) -> Capability:
        """A destructive capability is a job and has a preview, whether declared or found."""
        if declared := self.component.capabilities.get(name):
            return declared
        if self._finder is None:
            raise Refusal("not_found", f"{self.component.name} has no capability {name}.")

        found = self._finder.find(call, name.removeprefix(PREVIEW))
        if name.startswith(PREVIEW):
            return found.rehearsal()
        return replace(found, job=True) if found.is_destructive else found


def _fields_in(body: bytes) -> int:
    """At the top of a JSON object. A body with too few colons to matter is not parsed."""
    with suppress(ValueError, RecursionError):
        if body.count(b":") > MOST_FAULTS_READ and isinstance(found := json.loads(body), dict):
            return len(found)
    return 0
