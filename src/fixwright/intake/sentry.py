"""Sentry's events: as an SDK sends them in an envelope, and as Sentry forwards them by webhook.

Only an event's exception has to be well formed. A field beside it that is not is passed over.
"""

import ast
import logging
import math
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from http import HTTPStatus
from itertools import count
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from fixwright.domain.errors import Parked, Refusal
from fixwright.domain.fields import lookup
from fixwright.domain.instants import instant, seconds_of
from fixwright.domain.observation import MOST_FRAMES, UNKNOWN, Observation, Raised
from fixwright.domain.record import JsonObject, Record, digest_of, explain
from fixwright.domain.traces import TracePart
from fixwright.intake.common import telemetry
from fixwright.intake.common.bodies import (
    MOST_VALUES,
    read_object,
    require_few_values,
    unreadable,
    values_in,
)
from fixwright.intake.common.telemetry import Link, frame_of, name_of, pairs_of
from fixwright.intake.protocol import (
    JSON,
    Delivery,
    DsnKey,
    Received,
    Reply,
    Route,
    Signature,
    Stored,
    Telemetry,
)

log = logging.getLogger(__name__)

SECRET = "SENTRY_WEBHOOK_SECRET"
MOST_ITEMS = 1_000

_READ = "event", "transaction", "span", "session", "sessions"
_KEY_IN_HEADER = re.compile(r"\bsentry_key=\s*([^\s,]+)")
_KEY_IN_DSN = re.compile(r"\w+://([^:@/]+)")
_PROJECT = re.compile(r"/api/0/projects/[^/]+/([^/]+)/")
_METHOD = re.compile(r"^[A-Z]+ ")
_FRAMEWORK = re.compile(
    r"(?:flask|flask_rest\w+|django\.core\.handlers|rest_framework|ninja|starlette|fastapi|aiohttp"
    r"|falcon|litestar|quart|sanic|tornado\.web|sentry_sdk\.integrations)\b"
)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")
_WORDS = {"None": None, "True": True, "False": False}
_STRING = re.compile(r"'(?>(?:[^'\\]++|\\.)*)'|\"(?>(?:[^\"\\]++|\\.)*)\"")
_NULL_IS_EMPTY = BeforeValidator(lambda given: given or {})


class _Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Frame(_Lenient):
    abs_path: str | None = None
    filename: str | None = None
    module: str | None = None
    function: str | None = None
    lineno: int | None = None
    colno: int | None = None
    in_app: bool | None = None
    vars: Any = None

    @property
    def path(self) -> str:
        return self.abs_path or self.filename or self.module or ""


class _Stack(_Lenient):
    frames: list[_Frame | None] | None = None
    left_out: int = 0

    @model_validator(mode="before")
    @classmethod
    def _innermost(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(frames := given.get("frames"), list)):
            return given
        return {"frames": frames[-MOST_FRAMES:], "left_out": max(len(frames) - MOST_FRAMES, 0)}


class _Mechanism(_Lenient):
    handled: bool | None = None
    exception_id: int | None = None
    parent_id: int | None = None


class _Exception(_Lenient):
    type: str | None = None
    module: str | None = None
    value: Annotated[str, BeforeValidator(lambda given: "" if given is None else str(given))] = ""
    mechanism: Annotated[_Mechanism, _NULL_IS_EMPTY] = _Mechanism()
    stacktrace: Annotated[_Stack, _NULL_IS_EMPTY] = _Stack()

    @property
    def frames(self) -> list[_Frame]:
        return [each for each in self.stacktrace.frames or () if each]


class _Exceptions(_Lenient):
    values: list[_Exception | None] | None = Field(None, max_length=MOST_ITEMS)


class Ingested(Record):
    id: str | None = None
    """That of the event, if there was one with an exception."""


class Forwarded(Record):
    service: str | None
    """None if the delivery holds no event, or its project is no service here."""


def routes() -> list[Route]:
    dsn = DsnKey(
        scheme="sentry_key",
        description="`Sentry sentry_key=` and the DSN's key.",
        header="X-Sentry-Auth",
        in_header=_key_in_header,
        parameter="sentry_key",
        in_body=_key_in_envelope,
    )
    route = partial(Route, is_telemetry=True, refuse=_refuse)
    from_sdk = partial(
        route,
        parameters={"project": "Any number."},
        credential=dsn,
        accepts_compressed=True,
        status=HTTPStatus.OK,
        answers=Ingested,
    )
    return [
        from_sdk(
            path="/api/{project}/envelope/",
            aliases=["/api/{project}/envelope"],
            name="sentry_envelope",
            description="Take an envelope from a Sentry SDK. Only events with an exception are "
            "kept.",
            accepts={"text/plain": {}},
            read=partial(_receive_from_sdk, read_envelope),
        ),
        from_sdk(
            path="/api/{project}/store/",
            name="sentry_event",
            description="Take an event from an older Sentry SDK, which puts it in no envelope.",
            accepts={JSON: {"type": "object"}},
            read=partial(_receive_from_sdk, read_event),
        ),
        route(
            path="/webhooks/sentry",
            name="sentry_webhook",
            description=f"Take an error or an issue alert, signed with {SECRET}.",
            credential=Signature("sentry_signature", SECRET, header="Sentry-Hook-Signature"),
            accepts={JSON: {"type": "object", "description": "As Sentry sends it."}},
            read=_receive_webhook,
            answers=Forwarded,
        ),
    ]


def _receive_from_sdk(read: Callable[[bytes, bytes], Telemetry], delivery: Delivery) -> Received:
    found = read(delivery.body, delivery.caller_key_of(delivery.service))

    def answer(_: Stored) -> Ingested:
        if found.faults:  # what could be read has been stored all the same
            raise unreadable(found.faults[0])
        waiting = [part.observation for part in found.parts if part.observation.exception]
        events = [*found.observations, *waiting]
        return Ingested(id=events[0].id if events else None)

    return Received(found, answer)


def _receive_webhook(delivery: Delivery) -> Received:
    """One address gets all of an organisation's projects. It may say `?PROJECT=SERVICE`."""
    passed_over = Received(None, lambda _: Forwarded(service=None))
    if (event := _event_in_webhook(delivery.body)) is None:
        return passed_over
    project, services = _project_of(event), delivery.services()
    if project in delivery.query or project in services:
        service = delivery.profile_of(delivery.query.get(project, project)).service
        found = _read_event(event, delivery.caller_key_of(service))
        return Received(found, lambda _: Forwarded(service=service), service)

    only = services[0] if len(services) == 1 else None
    message = (
        f"Sentry's project {project!r} was passed over, since no service has its name. To take its "
        f"events, add ?{project}={only or 'SERVICE'} to the webhook's address."
    )
    _warn_once(message)
    if only and not delivery.query:  # it may well be this service, so `cases` says so too
        return Received(Telemetry(faults=[message]), passed_over.answer, only)
    return passed_over


@lru_cache(maxsize=1_000)
def _warn_once(text: str) -> None:
    """Sentry shows nobody the answer, so the log has to say it."""
    log.warning("%s", text)


def _refuse(refusal: Refusal, _status: HTTPStatus, _headers: Mapping[str, str]) -> Reply:
    reply = Reply.of(refusal.problem)
    if not isinstance(refusal, Parked):
        return reply
    return reply._replace(headers={"X-Sentry-Rate-Limits": f"{math.ceil(refusal.wait_s)}::key"})


def _key_in_header(header: str) -> str:
    found = _KEY_IN_HEADER.search(header)
    return found[1] if found else ""


def _key_in_envelope(start: bytes) -> str:
    with suppress(Refusal):
        dsn = read_object(start.partition(b"\n")[0], "The envelope's header").get("dsn")
        if found := _KEY_IN_DSN.match(str(dsn)):
            return found[1]
    return ""


def read_envelope(data: bytes, key: bytes) -> Telemetry:
    """`key` is for hashing callers. Where the envelope breaks off, what came before it stands."""
    end = _end_of_line(data, 0)
    header = read_object(data[:end], "The envelope's header")
    reading = Telemetry()
    trace = _object(header.get("trace"))
    is_traced = trace.get("sampled", "sample_rate" in trace) in ("true", True)
    _add_release(reading, trace)
    try:
        for kind, payload, what in _items(data, end + 1):
            try:
                if kind == "event":
                    event = read_object(payload, what)
                    event.setdefault("event_id", header.get("event_id"))
                    _add_event(reading, event, key, is_traced)
                elif kind in ("transaction", "span"):
                    with suppress(Refusal):
                        reading.parts += _requests_in(read_object(payload, what))
                else:
                    with suppress(Refusal):
                        _add_release(reading, _object(read_object(payload, what).get("attrs")))
            except Refusal as refusal:
                reading.faults.append(str(refusal))
    except Refusal as refusal:
        reading.faults.append(str(refusal))
    return reading


def read_event(data: bytes, key: bytes) -> Telemetry:
    """As older SDKs send it, with no envelope."""
    return _read_event(read_object(data, "The event"), key)


def _read_event(event: JsonObject, key: bytes) -> Telemetry:
    reading = Telemetry()
    _add_event(reading, event, key, is_traced=False)
    return reading


def _event_in_webhook(body: bytes) -> JsonObject | None:
    """That of `error.created` or of an issue alert. Other deliveries hold none."""
    delivery = read_object(body, "The delivery")
    found = lookup(delivery, "data.error"), lookup(delivery, "data.event")
    return next((each for each in found if isinstance(each, dict)), None)


def _project_of(event: JsonObject) -> str:
    """Its slug, which a forwarded event has only in its address."""
    found = _PROJECT.search(str(event.get("url")))
    return name_of(found[1] if found else event.get("project")) or ""


def _end_of_line(data: bytes, start: int) -> int:
    end = data.find(b"\n", start)
    return len(data) if end < 0 else end


def _items(data: bytes, at: int) -> Iterator[tuple[object, bytes, str]]:
    """The type, the payload and a name for each that is of a type to be read."""
    values = 0
    for number in count(1):
        if at >= len(data):
            return
        if number > MOST_ITEMS:
            raise unreadable(f"The envelope has more than {MOST_ITEMS:,} items.")
        end = _end_of_line(data, at)
        line, at = data[at:end], end + 1
        if not line.strip():
            continue
        header = read_object(line, f"The header of item {number}")
        length = header.get("length")
        if length is None:
            end = _end_of_line(data, at)
        elif type(length) is int and 0 <= length <= max(len(data) - at, 0):
            end = at + length
        else:
            raise unreadable(f"The length of item {number} is not that of the bytes after it.")
        is_read = header.get("type") in _READ
        if len(data) > MOST_VALUES:
            values += values_in(line + data[at:end] if is_read else line)
            require_few_values(values)
        if is_read:
            yield header["type"], data[at:end], f"Item {number}"
        at = end + 1 if data.startswith(b"\n", end) else end


def _add_release(reading: Telemetry, about: JsonObject) -> None:
    reading.releases.update(filter(None, [name_of(about.get("release"))]))


def _add_event(reading: Telemetry, event: JsonObject, key: bytes, is_traced: bool) -> None:
    if not (chain := _chain_in(event)):
        return
    is_caught = chain[0].mechanism.handled is True and event.get("level") != "fatal"
    seconds = _time_of(event.get("timestamp"))
    observation = _observation(event, chain, key, seconds, is_caught)
    trace, span = (name_of(lookup(event, f"contexts.trace.{n}_id")) for n in ("trace", "span"))
    if is_caught and is_traced and trace and span and not observation.result:
        part = TracePart(
            trace=trace, span=span, start=seconds, end=seconds, observation=observation
        )
        reading.parts.append(part)
    else:
        reading.observations.append(observation)


def _chain_in(event: JsonObject) -> list[_Exception]:
    """The one that was reported, then its cause or its group's first member, and so on."""
    given = event.get("exception") or _panic_in(event)
    if isinstance(given, dict) and "values" not in given and given.keys() & {"type", "value"}:
        given = [given]  # Sentry takes one that stands alone
    try:
        read = _Exceptions.model_validate({"values": given} if isinstance(given, list) else given)
    except ValidationError as error:
        raise unreadable(f"The event's exception cannot be read: {explain(error)}.") from None
    values = [each for each in reversed(read.values or ()) if each]
    if all(each.mechanism.parent_id is None for each in values):
        return values

    values.sort(key=lambda each: each.mechanism.exception_id or 0)
    first_child = {each.mechanism.parent_id: each for each in reversed(values[1:])}
    chain = values[:1]
    while child := first_child.pop(chain[-1].mechanism.exception_id or 0, None):
        chain.append(child)
    return chain


def _panic_in(event: JsonObject) -> list[JsonObject]:
    """Go's SDK reports `panic("text")` as a fatal message, with the stack of its thread."""
    threads = event.get("threads")
    stack = lookup(threads, "0.stacktrace" if isinstance(threads, list) else "values.0.stacktrace")
    if event.get("platform") == "go" and event.get("level") == "fatal" and isinstance(stack, dict):
        return [{"type": "panic", "value": event.get("message"), "stacktrace": stack}]
    return []


def _observation(
    event: JsonObject, chain: list[_Exception], key: bytes, seconds: float, is_caught: bool
) -> Observation:
    sent, user = _object(event.get("request")), _object(event.get("user"))
    tags = dict(pairs_of(event.get("tags")))
    headers = {name.lower(): value for name, value in pairs_of(sent.get("headers"))}
    method = _text(sent.get("method")).upper()
    path, query = telemetry.split_url(_text(sent.get("url")))
    query = sent.get("query_string") or query
    request = telemetry.request_of(method, path, query, headers, sent.get("data"))

    transaction = _text(event.get("transaction") or tags.get("transaction"))
    task = transaction or _text(lookup(event, "extra.celery-job.task_name"))
    route = _METHOD.sub("", transaction)
    is_route = request and route.startswith("/") and telemetry.split_url(route)[0] != path
    is_route = is_route or lookup(event, "transaction_info.source") == "route"
    result = telemetry.status_of(lookup(event, "contexts.response.status_code"))
    handled = is_caught and not (request and not result and _was_caught_by_framework(chain[0]))
    clues = (
        *(user.get(name) for name in ("id", "email", "username")),
        headers.get("authorization"),
        user.get("ip_address"),
        _text(headers.get("x-forwarded-for")).partition(",")[0],
        lookup(sent, "env.REMOTE_ADDR"),
    )
    return Observation(
        id=name_of(_text(event.get("event_id")).replace("-", "").lower()) or digest_of(event)[:32],
        at=instant(seconds),
        revision=name_of(event.get("release") or tags.get("sentry:release")) or UNKNOWN,
        operation=telemetry.operation_of(method, route if is_route else "", path, task),
        request=request,
        result=result,
        exception=_raised(chain, handled, is_python=event.get("platform") == "python"),
        caller=telemetry.caller_of(key, clues),
        environment=name_of(event.get("environment") or tags.get("environment")),
    )


def _was_caught_by_framework(exception: _Exception) -> bool:
    """A Python traceback starts where it was caught. If the framework caught it, and an error
    handler then thought it worth reporting, the request did not do what it was asked."""
    return any(_FRAMEWORK.match(each.module or "") for each in exception.frames[:1])


def _raised(chain: list[_Exception], handled: bool, is_python: bool) -> Raised:
    """A library's variables are most of an event, and hold the request's credentials. They are kept
    only if the service is itself installed as one."""
    variables = _Reprs() if is_python else telemetry.Variables()
    links = []
    for exception in chain:
        kept = exception.frames
        frames = [frame_of(f.path, f.function or "", f.lineno, f.colno) for f in kept]
        own = [at for at, f in enumerate(frames) if kept[at].in_app or not f.is_installed]
        for at in reversed(own or range(len(kept))):
            if found := _object(kept[at].vars):
                frames[at] = frames[at].model_copy(update={"variables": variables.bounded(found)})
        name, module = exception.type or "", exception.module
        if is_python and name and module not in (None, "", "builtins", "__main__"):
            name = f"{module}.{name}"
        links.append(Link(name, exception.value, frames, exception.stacktrace.left_out))
    return telemetry.chain_of(links, handled=handled)


class _Reprs(telemetry.Variables):
    """Python's SDK sends each value as its `repr`."""

    def read(self, text: str) -> object:
        if _STRING.fullmatch(text):
            return _unescaped(text) if "\\" in text else text[1:-1]
        if number := _NUMBER.fullmatch(text):
            return float(text) if number[1] else int(text)
        return _WORDS.get(text, text)


def _unescaped(literal: str) -> str:
    with suppress(SyntaxError, ValueError), warnings.catch_warnings(action="ignore"):
        return str(ast.literal_eval(literal)).encode(errors="replace").decode()
    return literal


def _requests_in(item: JsonObject) -> Iterator[TracePart]:
    """A transaction, or a streamed span, says how the request of a handled exception ended."""
    spans = item.get("items")
    if not isinstance(spans, list):
        spans = [item | _object(lookup(item, "contexts.trace")) | {"is_segment": True}]
    for span in (each for each in spans if isinstance(each, dict) and each.get("is_segment")):
        data = _object(span.get("attributes") or span.get("data"))
        status = data.get("http.response.status_code")
        result = telemetry.status_of(
            status, lookup(status, "value"), lookup(span, "contexts.response.status_code")
        )
        trace, span_id = name_of(span.get("trace_id")), name_of(span.get("span_id"))
        if result and trace and span_id:
            end = _time_of(span.get("end_timestamp") or span.get("timestamp"))
            served = Observation(
                id=span_id,
                at=instant(end),
                revision=UNKNOWN,
                operation=UNKNOWN,
                request={},
                result=result,
            )
            yield TracePart(
                trace=trace,
                span=span_id,
                start=_time_of(span.get("start_timestamp")),
                end=end,
                observation=served,
                outcome="failed" if result["status"] >= 500 else "succeeded",
                wait_s=None,
            )


def _time_of(given: object) -> float:
    with suppress(ValueError, OverflowError):
        if isinstance(given, int | float):
            return telemetry.plausible_time(given)
        return telemetry.plausible_time(seconds_of(_text(given)[:40]) if given else 0)
    return telemetry.plausible_time(0)


def _object(value: object) -> JsonObject:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
