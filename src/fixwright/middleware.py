"""Reports what an ASGI or WSGI app was asked, what it answered and how it crashed, to fixwright.

    application = WSGIMiddleware(application)    # or ASGIMiddleware

This file needs only the standard library of Python 3.9, so it can be copied into any service. It
does nothing until FIXWRIGHT_OBSERVATIONS_URL is set, to an address or to a file's path.

A request pays for a copy of its two bodies, and a crash for a bounded copy of its frames. A thread
does the rest, and when that falls behind, observations are dropped. One that cannot be recorded
whole is dropped too, since a missing field would pass for a defect. A crash is shortened instead.
"""

from __future__ import annotations

import atexit
import base64
import functools
import gzip
import hashlib
import hmac
import importlib
import io
import json
import logging
import math
import os
import random
import re
import sys
import sysconfig
import threading
import time
import traceback
import uuid
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from http.client import HTTPException
from itertools import islice
from types import FrameType, TracebackType
from typing import Any, Optional
from urllib.error import HTTPError
from urllib.parse import parse_qs
from urllib.request import (
    HTTPRedirectHandler,
    ProxyHandler,
    Request,
    build_opener,
    getproxies_environment,
)

OBSERVATION_BYTES, BODY_BYTES, BODY_DEPTH, ENCODINGS = 256 * 1024, 64 * 1024, 30, 4
CAUSES, FRAMES, LABEL_CHARACTERS, MESSAGE_CHARACTERS = 4, 100, 500, 4_000
VALUES, VALUE_ITEMS, VALUE_DEPTH, VALUE_CHARACTERS = 800, 30, 3, 200
WAITING = 500
BATCH_BYTES = 1024 * 1024
EVERY_S, LONGEST_PAUSE_S, TIMEOUT_S, TRIES = 0.5, 8, 5, 3
EXIT_S, HOUR_S = 5, 3600
FILTERED = "[Filtered]"

_CALLER_HEADERS = "authorization", "x-api-key", "cookie", "x-forwarded-for"
_USER_CLAIMS = "sub", "id", "userId", "user_id", "uid"
_BASIC = re.compile(r"(?ai)basic +([a-z\d+/]+)=*")
_JWT = re.compile(r"(?a)[\w-]+\.([\w-]+)=*\.[\w=-]*")
_SESSION_COOKIE = re.compile(
    r"(?i)(?:^|;)\s*(?![^=;]*[cx]srf)[^=;]*(?:sess|sid|auth|token)[^=;]*=([^;]+)"
)
_CREDENTIAL = re.compile(r"(?i)passw|secret|token|api.?key|authorization|cookie|credential")
_LIBRARY = re.compile(
    r"^<|[/\\](site|dist)-packages[/\\]|^" + re.escape(sysconfig.get_path("stdlib") + os.sep)
)
_WORD = re.compile(r"[a-z_-]*|v\d+")
_ID = re.compile(r"(?i)\d+|(?=.*\d)[\da-f-]{8,}")

Caught = tuple[BaseException, Optional[TracebackType]]  # noqa: UP045

log = logging.getLogger("fixwright.middleware")


class Exchange:
    """One request and its response, as raw as they came."""

    def __init__(
        self, method: str, root: str, path: str, query: str, headers: dict[str, str]
    ) -> None:
        self.at, self.method, self.path, self.query = time.time(), method, path, query
        self.headers, self.address, self.user = headers, "", ""
        self.whole_path, self.mount, self.route = root + path, root, ""
        self.parameters: dict[str, Any] = {}
        self.status, self.content_type, self.encoding = 500, "", ""
        self.request_bytes, self.response_bytes = bytearray(), bytearray()
        self.caught: Caught | None = None
        self.logged: Caught | None = None
        self.exception: dict[str, Any] | None = None
        self.django_request: Any = None
        self.has_ended = False
        self.began, self.ended = time.perf_counter(), 0.0

    def respond(self, status: int, headers: dict[str, str]) -> None:
        self.status, self.content_type = status, headers.get("content-type", "").lower()
        self.encoding = headers.get("content-encoding", "identity")

    def record_request(self, data: bytes) -> bytes:
        self.request_bytes += (data or b"")[: BODY_BYTES + 1 - len(self.request_bytes)]
        return data

    def record_response(self, data: bytes) -> bytes:
        if "json" in self.content_type:
            self.response_bytes += data[: BODY_BYTES + 1 - len(self.response_bytes)]
        return data

    def end(self, escaped: BaseException | None) -> None:
        """Copy the frames now and let go of them, since they hold the request's connections."""
        noted, request = self.caught or self.logged, self.django_request
        self.caught = self.logged = self.django_request = None
        self.has_ended, self.ended = True, self.ended or time.perf_counter()
        if request is not None:
            with suppress(Exception):
                self.route = "/" + request.resolver_match.route
                self.mount = request.META["SCRIPT_NAME"].rstrip("/")
        with suppress(Exception):
            if escaped is not None:
                self.exception = Snapshot(self.credentials()).of(escaped, escaped.__traceback__)
            elif noted and self.status >= 500:
                error, trace = _original(*noted)
                self.exception = Snapshot(self.credentials()).of(error, trace)
                self.exception["handled"] = bool(trace and _is_own_frame(trace.tb_frame))

    @property
    def is_crash(self) -> bool:
        return self.status >= 500 or self.exception is not None

    def credentials(self) -> list[str]:
        given = (
            self.headers.get("authorization", "").rpartition(" ")[2],
            self.headers.get("x-api-key"),
        )
        return [*filter(None, given), *_SESSION_COOKIE.findall(self.headers.get("cookie", ""))[:8]]

    def caller(self) -> str:
        """The user if a credential names one, else the credential, else the client's address."""
        if self.user:
            return self.user
        if credential := next(iter(self.credentials()), ""):
            return _user_in(self.headers.get("authorization", ""), credential) or credential
        forwarded = self.headers.get("x-forwarded-for", "").partition(",")[0].strip()
        return (forwarded or self.address or "").removeprefix("::ffff:")

    def request(self, header_names: list[str]) -> dict[str, Any]:
        found: dict[str, Any] = {"method": self.method, "path": self.path}
        if self.query:
            found["query"] = _fields(self.query)
        headers = {name: self.headers[name] for name in header_names if name in self.headers}
        return {**found, **self._read_or_explain(self._request_body), "headers": headers}

    def result(self) -> dict[str, Any]:
        return {"status": self.status, **self._read_or_explain(self._result_body)}

    def _read_or_explain(self, read: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        try:
            return read()
        except ValueError as error:
            if not self.is_crash:
                raise
            return {"unrecorded": _reason(error)}

    def _request_body(self) -> dict[str, Any]:
        kind = self.headers.get("content-type", "").lower()
        length = self.headers.get("content-length", "")
        if "multipart" in kind and self.request_bytes:
            raise ValueError("an upload")
        sent = _whole(self.request_bytes)
        if length.isdecimal() and int(length) != len(sent):
            raise ValueError("a body that the app did not read to its end")
        text = _decompressed(sent, self.headers.get("content-encoding", "")).decode()
        if not text:
            return {}
        try:
            return {"body": _fields(text) if "urlencoded" in kind else _json(kind, text)}
        except ValueError:
            return {"text": text}

    def _result_body(self) -> dict[str, Any]:
        body = _decompressed(_whole(self.response_bytes), self.encoding)
        with suppress(ValueError):
            return {"body": _json(self.content_type, body)}
        return {}

    def operation(self) -> str:
        """The route and not the path, since cases are grouped by it."""
        mount = self.mount.split("/")
        for name, value in reversed(self.parameters.items()):
            exact = [n for n, part in enumerate(mount) if part == str(value)]
            places = exact or [n for n, part in enumerate(mount) if str(value) in part]
            if places and str(value):
                mount[places[-1]] = mount[places[-1]].replace(str(value), f"{{{name}}}", 1)
        prefix = "/".join("{id}" if _ID.fullmatch(part) else part for part in mount)
        route = self.route
        if self.whole_path != self.mount and not route:
            rest = self.whole_path.removeprefix(self.mount).split("/")
            route = "/".join(part if _WORD.fullmatch(part) else "{id}" for part in rest)
        return f"{self.method} {prefix}{route}".replace("\0", "")[:200]


def _user_in(authorization: str, credential: str) -> str:
    """Basic's user or a JWT's, so that one who signs in again is not counted again."""
    with suppress(ValueError, AttributeError, RecursionError):
        if basic := _BASIC.fullmatch(authorization):
            return base64.b64decode(basic[1] + "==").decode().partition(":")[0]
        if jwt := _JWT.fullmatch(credential):
            text = base64.urlsafe_b64decode(jwt[1] + "==").decode()
            ids = map(json.loads(text, parse_int=str, parse_float=str).get, _USER_CLAIMS)
            return next((each for each in ids if each and isinstance(each, str)), "")
    return ""


def _whole(body: bytes | bytearray) -> bytes:
    if len(body) > BODY_BYTES:
        raise ValueError("a body that is too long")
    return bytes(body)


def _decompressed(body: bytes, content_encoding: str) -> bytes:
    names = re.findall(r"(?a)[\w.+-]+", content_encoding.lower()) if body else []
    if len(names) > ENCODINGS:
        raise ValueError("a body in too many encodings")
    for name in reversed(names):
        try:
            body = _DECODERS.get(name, _unknown)(body)
        except ImportError:
            raise ValueError(f"a body in {name[:40]}, which this runtime cannot read") from None
        except Exception:  # each library has errors of its own
            raise ValueError(f"a body that is not valid {name}") from None
        _whole(body)
    return body


# Each of these stops soon after BODY_BYTES, and raises for a body that was cut short.


def _gunzip(body: bytes) -> bytes:
    return gzip.GzipFile(fileobj=io.BytesIO(body)).read(BODY_BYTES + 1)


def _inflate(body: bytes) -> bytes:
    has_header = body[0] & 15 == 8 and int.from_bytes(body[:2], "big") % 31 == 0
    stream = zlib.decompressobj(zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    return _unless_cut(stream.decompress(body, BODY_BYTES + 1), stream.eof)


def _unbrotli(body: bytes) -> bytes:
    stream, plain = _installed("brotli", "brotlicffi").Decompressor(), b""
    if hasattr(stream, "can_accept_more_data"):
        plain = stream.process(body, output_buffer_limit=BODY_BYTES + 1)
    else:  # before 1.2 there is no limit, but one byte gives at most a block
        for start in range(len(body)):
            if len(plain := plain + stream.process(body[start : start + 1])) > BODY_BYTES:
                break
    return _unless_cut(plain, stream.is_finished())


def _unzstd(body: bytes) -> bytes:
    zstd = _installed("compression.zstd", "backports.zstd", "zstandard")
    if zstd.__name__ != "zstandard":
        return bytes(zstd.open(io.BytesIO(body)).read(BODY_BYTES + 1))
    library = zstd.ZstdDecompressor()
    plain: bytes = library.stream_reader(body, read_across_frames=True).read(BODY_BYTES + 1)
    while body and len(plain) <= BODY_BYTES:  # that reader does not notice a cut
        frame = library.decompressobj()
        _unless_cut(frame.decompress(body), frame.eof)
        body = frame.unused_data
    return plain


def _unless_cut(plain: bytes, has_ended: bool) -> bytes:
    if not has_ended and len(plain) <= BODY_BYTES:
        raise EOFError
    return plain


def _installed(*names: str) -> Any:
    for name in names:
        with suppress(ImportError):
            return importlib.import_module(name)
    raise ImportError


def _unknown(_: bytes) -> bytes:
    raise ImportError


_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": _gunzip,
    "x-gzip": _gunzip,
    "deflate": _inflate,
    "br": _unbrotli,
    "zstd": _unzstd,
}


def _json(kind: str, text: str | bytes) -> Any:
    with suppress(RecursionError):
        value = json.loads(text if "json" in kind else "", parse_float=parse_decimal)
        if _is_storable(value, BODY_DEPTH):
            return value
    raise ValueError("JSON that an observation cannot hold")


def parse_decimal(text: str) -> float | str:
    """A decimal that no float holds stays text, which the rules read as a number."""
    nearest = float(text)
    if "e" in text.lower() or Decimal(text) in (Decimal(repr(nearest)), Decimal(f"{nearest:.17g}")):
        return nearest
    return text


def _is_storable(value: Any, depth: int) -> bool:
    if isinstance(value, (dict, list)):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_storable(item, depth - 1) for item in items)
    return not isinstance(value, float) or math.isfinite(value)


def _fields(text: str) -> dict[str, Any]:
    pairs = parse_qs(text, keep_blank_values=True).items()
    return {name: values[0] if len(values) == 1 else values for name, values in pairs}


def _reason(why: Exception | str) -> str:
    return "a body that is not UTF-8" if isinstance(why, UnicodeError) else str(why)


class Snapshot:
    """An exception as bounded JSON. It calls no variable's `repr`, which could run a query."""

    def __init__(self, credentials: list[str]) -> None:
        self._credentials = [each for each in credentials if len(each) >= 8]
        self._values_left = VALUES
        self._seen: list[BaseException] = []

    def of(self, error: BaseException, trace: TracebackType | None) -> dict[str, Any]:
        kind = type(error)
        is_group = any(base.__name__ == "BaseExceptionGroup" for base in kind.__mro__)
        if is_group:  # of a task group, where the first failure cancels the others
            first = error.exceptions[0]  # type: ignore[attr-defined]
            return self.of(first, first.__traceback__)

        self._seen.append(error)
        name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        found = {"type": name[-LABEL_CHARACTERS:], "frames": self._frames(trace)}
        with suppress(Exception):
            found["message"] = self._text(str(error), MESSAGE_CHARACTERS)
        cause = error.__cause__ if error.__suppress_context__ else error.__context__
        if cause is None or len(self._seen) > CAUSES or any(cause is e for e in self._seen):
            return found
        return {**found, "cause": self.of(cause, cause.__traceback__)}

    def _frames(self, trace: TracebackType | None) -> list[dict[str, Any]]:
        """From the innermost, which so gets the variables. A long stack keeps its own frames."""
        stack = [each for each in traceback.walk_tb(trace) if each[0].f_globals is not globals()]
        frames: list[dict[str, Any]] = []
        for frame, line in reversed(stack):
            is_own, code = _is_own_frame(frame), frame.f_code
            if len(frames) < (FRAMES if is_own or len(stack) <= FRAMES else FRAMES // 2):
                path, function = code.co_filename[-LABEL_CHARACTERS:], code.co_name
                frames.append({"path": path, "function": function[:LABEL_CHARACTERS], "line": line})
                if is_own and self._values_left > 0 and frame.f_locals is not frame.f_globals:
                    with suppress(Exception):  # another thread may change what is being copied
                        frames[-1]["variables"] = self._named(frame.f_locals.items(), VALUE_DEPTH)
        return frames[::-1]

    def _named(self, pairs: Any, depth: int) -> dict[str, Any]:
        found = {}
        for key, value in islice(pairs, VALUE_ITEMS):
            name = str(self._value(key, 0))
            is_secret = _CREDENTIAL.search(name) and issubclass(type(value), (str, bytes))
            found[name] = FILTERED if is_secret and value else self._value(value, depth)
        return {**found, "...": "..."} if len(pairs) > len(found) else found

    def _value(self, value: Any, depth: int) -> Any:
        kind = type(value)  # isinstance would wake a lazy object
        self._values_left -= 1
        if issubclass(kind, Enum):
            return f"{kind.__name__}.{value._name_}"
        if issubclass(kind, str):
            return self._text(value, VALUE_CHARACTERS)
        if value is None or kind is bool or (kind is int and value.bit_length() <= 64):
            return value
        if kind is float:
            return value if math.isfinite(value) else repr(value)
        if kind in (Decimal, date, datetime, timedelta, uuid.UUID):
            return self._text(repr(value), VALUE_CHARACTERS)
        if depth > 0 and self._values_left > 0:
            with suppress(AttributeError):
                return self._parts(value, depth - 1)
        return f"<{kind.__name__}>"

    def _parts(self, value: Any, depth: int) -> Any:
        """Of a collection, or of an object of the service's own."""
        kind = type(value)
        if issubclass(kind, dict):
            return self._named(dict.items(value), depth)
        for base in (list, tuple, set, frozenset):
            if issubclass(kind, base):
                items = islice(base.__iter__(value), VALUE_ITEMS)
                more = ["..."] if base.__len__(value) > VALUE_ITEMS else []
                return [*(self._value(item, depth) for item in items), *more]
        module = sys.modules.get(kind.__module__)
        if not _is_own(kind.__module__, getattr(module, "__file__", None)):
            return f"<{kind.__name__}>"
        stored = object.__getattribute__(value, "__dict__")
        public = {name: each for name, each in stored.items() if str(name)[:1] != "_"}
        return {"__class__": kind.__name__, **self._named(public.items(), depth)}

    def _text(self, text: str, most: int) -> str:
        text = str.__getitem__(text, slice(most + max(map(len, self._credentials), default=1)))
        for credential in self._credentials:
            text = text.replace(credential, FILTERED)
        return text if len(text) <= most else text[: most - 3] + "..."


def _original(error: BaseException, trace: TracebackType | None) -> Caught:
    """A framework may raise and catch an exception of its own while it handles the service's."""

    def reaches_the_service(each: TracebackType | None) -> bool:
        return any(_is_own_frame(frame) for frame, _ in traceback.walk_tb(each))

    earlier = error.__context__
    if earlier and reaches_the_service(earlier.__traceback__) and not reaches_the_service(trace):
        return earlier, earlier.__traceback__
    return error, trace


def _is_own_frame(frame: FrameType) -> bool:
    module = frame.f_globals.get("__name__") or ""
    return module != __name__ and _is_own(module, frame.f_code.co_filename)


def _is_own(module: str, path: str | None) -> bool:
    """A service that is installed among its libraries is the package that holds this file."""
    is_beside = module.partition(".")[0] == __name__.partition(".")[0]
    return is_beside or not _LIBRARY.search(path or "<built-in>")


def _line_within_limit(observation: dict[str, Any], is_crash: bool) -> bytes:
    """The observation as a line. A crash gives up its parts until it fits."""
    for shorten in (_without_bodies, _without_variables, _with_few_frames, None):
        line = json.dumps(observation).encode() + b"\n"
        if len(line) <= OBSERVATION_BYTES:
            return line
        if shorten is None or not is_crash:
            break
        shorten(observation)
    raise ValueError("an observation that is too long")


def _without_bodies(observation: dict[str, Any]) -> None:
    request, why = observation["request"], "an observation that is too long"
    method, path = request["method"][:LABEL_CHARACTERS], request["path"][:LABEL_CHARACTERS]
    observation["request"] = {"method": method, "path": path, "unrecorded": why}
    observation["result"] = {"status": observation["result"]["status"], "unrecorded": why}


def _without_variables(observation: dict[str, Any]) -> None:
    raised = observation.get("exception")
    while raised:
        for frame in raised["frames"]:
            frame.pop("variables", None)
        raised = raised.get("cause")


def _with_few_frames(observation: dict[str, Any]) -> None:
    del observation["exception"]["frames"][:-10]
    observation["exception"].pop("cause", None)


# A framework turns an exception into a 500 before any middleware around it can see it. So a few
# functions that run meanwhile are made to tell the request's exchange first, and are not changed.

_current: ContextVar[Exchange] = ContextVar("fixwright.exchange")


def _note_caught(exchange: Exchange, *arguments: Any) -> None:
    given = (each for each in arguments if issubclass(type(each), Exception))
    error = next(given, sys.exc_info()[1])
    if isinstance(error, Exception):
        exchange.caught = error, error.__traceback__  # Starlette clears it afterwards


def _note_logged(exchange: Exchange, *arguments: Any) -> None:
    """The general way: nearly everything that answers 500 logs or prints the exception."""
    record = arguments[1]
    is_record = isinstance(record, logging.LogRecord)
    error = record.exc_info[1] if is_record and record.exc_info else sys.exc_info()[1]
    if isinstance(error, Exception) and not (is_record and record.levelno < logging.WARNING):
        exchange.logged = error, error.__traceback__


def _note_flask_route(exchange: Exchange, *_: Any) -> None:
    request = sys.modules["flask"].request
    exchange.mount, exchange.route = request.script_root, request.url_rule.rule


def _note_django_request(exchange: Exchange, _: Any, request: Any) -> None:
    exchange.django_request = request  # which has its route only afterwards


_HOOKS: dict[str, Callable[..., None]] = {
    "logging:Logger.handle": _note_logged,
    "traceback:TracebackException.__init__": _note_logged,
    "flask:Flask.preprocess_request": _note_flask_route,
    "flask:Flask.handle_user_exception": _note_caught,
    "flask:Flask.handle_exception": _note_caught,
    "werkzeug.wrappers:Response.__init__": _note_caught,
    "django.core.handlers.base:BaseHandler.resolve_request": _note_django_request,
    "django.http.response:HttpResponseBase.__init__": _note_caught,
    "starlette._exception_handler:_lookup_exception_handler": _note_caught,
    "starlette.responses:Response.init_headers": _note_caught,
}


def _install_hooks() -> None:
    """Each once, and only in what the service has imported."""
    for target in list(_HOOKS):
        module, _, name = target.partition(":")
        *owners, attribute = name.split(".")
        with suppress(KeyError, AttributeError):
            owner = functools.reduce(getattr, owners, sys.modules[module])
            setattr(owner, attribute, _hooked(getattr(owner, attribute), _HOOKS.pop(target)))


def _hooked(function: Callable[..., Any], note: Callable[..., None]) -> Callable[..., Any]:
    @functools.wraps(function)
    def hooked(*arguments: Any, **named: Any) -> Any:
        exchange = _current.get(None)
        if exchange is not None and not exchange.has_ended:
            with suppress(Exception):
                note(exchange, *arguments)
        return function(*arguments, **named)

    return hooked


class _NoRedirect(HTTPRedirectHandler):
    """It would be followed with a GET, and a sign-in page would pass for success."""

    def redirect_request(self, *_: Any) -> None:
        return None


class Observer:
    """`headers` are the request headers to record, and `paths` is a pattern for the paths to watch.

    `caller` is given the WSGI environ or the ASGI scope after the app, and returns the user's id.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        revision: str | None = None,
        headers: Iterable[str] = (),
        paths: str = "",
        share: float = 1,
        environment: str | None = None,
        caller: Callable[[Any], object] | None = None,
        caller_key: str | None = None,
    ) -> None:
        self.url = url or _setting("OBSERVATIONS_URL")
        self.revision = revision or _setting("REVISION") or "unknown"
        self.environment = environment or _setting("ENVIRONMENT")
        self.headers = ["content-type", *(name.lower() for name in headers)]
        self.dropped = 0
        self._token, self._caller = token or _setting("OBSERVATIONS_TOKEN"), caller
        self._key = (caller_key or _setting("CALLER_KEY") or self._token).encode() or os.urandom(32)
        self._paths, self._share, self._chance = re.compile(paths), share, random.SystemRandom()
        self._reset()
        if hasattr(os, "register_at_fork"):  # a server may load the app, and then fork its workers
            os.register_at_fork(after_in_child=self._reset)
        if self.url:
            _install_hooks()

    def _reset(self) -> None:
        self._crashes: deque[Exchange] = deque()  # apart, so that other traffic cannot crowd it
        self._others: deque[Exchange] = deque()
        self._unsent: list[bytes] = []
        self._failures, self._at_once = 0, 2 * WAITING
        self._started, self._sending = threading.Lock(), threading.Lock()
        self._logged_at, self._drops_logged, self._why = -float("inf"), self.dropped, ""

    def watches(self, method: str, path: str) -> bool:
        return bool(self.url and method not in ("HEAD", "OPTIONS") and self._paths.match(path))

    def put(self, exchange: Exchange, context: Any, escaped: Exception | None = None) -> None:
        exchange.end(escaped)
        if self._caller:
            with suppress(Exception):
                user = self._caller(context)
                exchange.user = "" if user is None else str(user)
        if not (exchange.is_crash or self._is_sampled(exchange)):
            return
        queue = self._crashes if exchange.is_crash else self._others
        if len(queue) >= WAITING:
            self._drop(1, "a full queue")
        else:
            queue.append(exchange)
        if self._started.acquire(blocking=False):
            try:
                threading.Thread(target=self._keep_sending, name="fixwright", daemon=True).start()
                atexit.register(self.finish)
            except RuntimeError:  # no thread can be started just now
                self._started.release()

    def _is_sampled(self, exchange: Exchange) -> bool:
        """Whole callers, so that a session has no gaps. Every process draws the same each hour."""
        if self._share >= 1:
            return True
        if not (caller := self._hashed_caller(exchange)):
            return self._chance.random() < self._share
        drawn = hashlib.sha256(f"{caller} {int(exchange.at // HOUR_S)}".encode()).digest()
        return int.from_bytes(drawn[:4], "big") < self._share * 2**32

    def _hashed_caller(self, exchange: Exchange) -> str | None:
        name = exchange.caller().encode(errors="replace")
        return hmac.new(self._key, name, "sha256").hexdigest()[:32] if name else None

    def _keep_sending(self) -> None:
        while True:
            is_filling = len(self._crashes) + len(self._others) >= WAITING / 10
            pause_s = min(EVERY_S * 2 ** min(self._failures, 10), LONGEST_PAUSE_S)
            time.sleep(0 if is_filling and not self._failures else pause_s)
            self.flush(TIMEOUT_S)

    def flush(self, timeout_s: float = TIMEOUT_S) -> None:
        """Send what is waiting now, up to the first batch that fails."""
        if not self._sending.acquire(timeout=timeout_s):
            return
        try:
            while self._send_a_batch(timeout_s):
                self._log_drops()
            self._log_drops()
        finally:
            self._sending.release()

    def finish(self) -> None:
        """The process is ending, so this is the last chance for what waits."""
        deadline = time.monotonic() + EXIT_S
        while self._waiting and (left_s := deadline - time.monotonic()) > 0:
            self.flush(left_s / 2)
            time.sleep(min(EVERY_S, left_s) if self._waiting else 0)
        if lost := self._waiting:
            log.warning("%d observations could not be sent before the process ended.", lost)

    @property
    def _waiting(self) -> int:
        return len(self._crashes) + len(self._others) + len(self._unsent)

    def _send_a_batch(self, timeout_s: float) -> bool:
        """Returns whether to go on."""
        self._fill()
        if not (lines := self._unsent[: self._at_once]):
            return False
        try:
            self._deliver(b"".join(lines), timeout_s)
        except Exception as error:
            if getattr(error, "code", None) == 413 and len(lines) > 1:
                self._at_once = len(lines) // 2
                return True
            self._failures += 1
            if self._is_worth_keeping(error):
                if self._failures == TRIES:
                    log.warning("Observations are waiting, since they cannot be sent: %s", error)
                return False
            self._drop(len(lines), error)
        del self._unsent[: len(lines)]
        self._failures = 0
        return True

    def _is_worth_keeping(self, error: Exception) -> bool:
        """A batch waits for a receiver that is away. One that comes twice is stored once."""
        if not isinstance(error, HTTPError):
            return isinstance(error, (OSError, HTTPException)) and self._is_remote
        if error.code == 500:  # the batch itself may be the cause, so it gives way to newer ones
            is_full = max(len(self._crashes), len(self._others)) >= WAITING
            return self._failures < TRIES or not is_full
        return error.code > 500 or error.code in (404, 408, 409, 425, 429)

    def _fill(self) -> None:
        """Make the next batch, unless one still waits."""
        size = BATCH_BYTES if self._unsent else 0
        while (queue := self._crashes or self._others) and size < BATCH_BYTES:
            try:
                self._unsent.append(self._line(queue[0]))
                size += len(self._unsent[-1])
            except Exception as error:
                self._drop(1, error)
            queue.popleft()  # only now, or `finish` could find nothing waiting

    def _line(self, exchange: Exchange) -> bytes:
        at = datetime.fromtimestamp(exchange.at, timezone.utc)  # noqa: UP017
        observation = {
            "id": uuid.uuid4().hex,
            "at": at.isoformat(timespec="microseconds"),
            "duration_ms": round((exchange.ended - exchange.began) * 1000, 3),
            "revision": self.revision,
            "operation": exchange.operation(),
            "request": exchange.request(self.headers),
            "result": exchange.result(),
            "exception": exchange.exception,
            "caller": self._hashed_caller(exchange),
            "environment": self.environment or None,
        }
        given = {name: value for name, value in observation.items() if value is not None}
        return _line_within_limit(given, exchange.is_crash)

    @property
    def _is_remote(self) -> bool:
        return self.url.startswith(("http://", "https://"))

    def _deliver(self, data: bytes, timeout_s: float) -> None:
        if not self._is_remote:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
            with os.fdopen(os.open(self.url, flags, 0o600), "ab", buffering=0) as file:
                file.write(data)
            return

        request = Request(self.url, data, {"Content-Type": "application/jsonl"})
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        # On macOS, asking the system for its proxies can crash a process that was forked.
        opener = build_opener(ProxyHandler(getproxies_environment()), _NoRedirect)
        opener.open(request, timeout=timeout_s).close()

    def _drop(self, count: int, why: Exception | str) -> None:
        self._why = _reason(why)
        self.dropped += count

    def _log_drops(self) -> None:
        """Never from a request, since a log can block."""
        if self.dropped > self._drops_logged and time.monotonic() - self._logged_at > 60:
            self._logged_at, self._drops_logged = time.monotonic(), self.dropped
            log.warning("%d observations dropped so far, the last for: %s", self.dropped, self._why)


def _setting(name: str) -> str:
    return os.environ.get(f"FIXWRIGHT_{name}", "").strip()


class ASGIMiddleware:
    def __init__(self, app: Any, **options: Any) -> None:
        self.app, self.observer = app, Observer(**options)

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        exchange = self._begin(scope)
        if exchange is None:
            return await self.app(scope, receive, self._finishing(scope, send))  # type: ignore[no-any-return]
        is_whole = has_left = False

        async def recording_receive() -> Any:
            message = await receive()
            with suppress(Exception):
                exchange.record_request(message.get("body", b""))
            return message

        async def recording_send(message: Any) -> None:
            nonlocal is_whole, has_left
            try:
                await send(message)
            except OSError:
                has_left = True
                raise
            with suppress(Exception):
                if message["type"] == "http.response.start":
                    exchange.respond(message["status"], _text(message.get("headers", ())))
                    _note_caught(exchange)
                elif message["type"] == "http.response.body":
                    exchange.record_response(message.get("body", b""))
                    is_whole = not message.get("more_body")
                    exchange.ended = time.perf_counter()  # a background task may run on

        def end(escaped: Exception | None = None) -> None:
            if not has_left and (is_whole or escaped is not None):
                with suppress(Exception):
                    _note_asgi_route(exchange, scope)
                self.observer.put(exchange, scope, escaped)

        entered = _current.set(exchange)
        try:
            await self.app(scope, recording_receive, recording_send)
        except BaseException as error:
            end(error if isinstance(error, Exception) else None)
            raise
        finally:
            _current.reset(entered)
        return end()

    def _finishing(self, scope: Any, send: Any) -> Any:
        """Uvicorn ends by raising its signal again, so no `atexit` function runs."""

        async def finishing_send(message: Any) -> None:
            if message["type"].startswith("lifespan.shutdown"):
                self.observer.finish()  # it blocks, but no request is left to wait
            await send(message)

        return finishing_send if scope.get("type") == "lifespan" else send

    def _begin(self, scope: Any) -> Exchange | None:
        with suppress(Exception):
            root, path = _root_and_path(scope)
            if scope["type"] == "http" and self.observer.watches(scope["method"], path):
                query = scope.get("query_string", b"").decode(errors="replace")
                exchange = Exchange(scope["method"], root, path, query, _text(scope["headers"]))
                exchange.address = (scope.get("client") or [""])[0]
                return exchange
        return None


def _root_and_path(scope: Any) -> tuple[str, str]:
    """Some servers start the path with the root, and some do not."""
    root, path = scope.get("root_path", "").rstrip("/"), scope["path"]
    return root, path[len(root) :] if path.startswith(f"{root}/") else path


def _note_asgi_route(exchange: Exchange, scope: Any) -> None:
    """Starlette's route knows only the end of the path. Mounts and routers took what is before."""
    route, parameters = scope.get("route"), dict(scope.get("path_params", {}))
    if "path_template" in scope:  # Litestar
        exchange.route = scope["path_template"]
        return
    if route is not None and not hasattr(route, "routes"):
        own = "".join(str(parameters.pop(name, "")) for name in route.param_convertors)
        proxy = scope.get("app_root_path", scope.get("root_path", ""))
        whole = "".join(_root_and_path({"root_path": proxy, "path": exchange.whole_path}))
        exchange.mount = whole.rsplit("/", (route.path + own).count("/"))[0]
        exchange.route = route.path
    elif not exchange.route:
        exchange.mount = _root_and_path(scope)[0]
    exchange.parameters = parameters


def _text(headers: Any) -> dict[str, str]:
    return {name.decode("latin-1").lower(): value.decode("latin-1") for name, value in headers}


class WSGIMiddleware:
    def __init__(self, app: Any, **options: Any) -> None:
        self.app, self.observer = app, Observer(**options)
        names = [*self.observer.headers, "content-length", "content-encoding", *_CALLER_HEADERS]
        keys = {name: "HTTP_" + name.upper().replace("-", "_") for name in names}
        self._keys = {**keys, "content-type": "CONTENT_TYPE", "content-length": "CONTENT_LENGTH"}

    def __call__(self, environ: Any, start_response: Any) -> Any:
        exchange = self._begin(environ)
        if exchange is None:
            return self.app(environ, start_response)

        def respond(status: str, headers: Any, *more: Any, **named: Any) -> Any:
            write = start_response(status, headers, *more, **named)
            with suppress(Exception):
                exchange.respond(int(status[:3]), {name.lower(): value for name, value in headers})
                exc_info = more[0] if more else named.get("exc_info")
                _note_caught(exchange, *(exc_info or ()))
            return lambda data: write(exchange.record_response(data))

        def end(escaped: Exception | None = None) -> None:
            with suppress(Exception):
                if not exchange.route:
                    exchange.mount = _decoded(environ, "SCRIPT_NAME").rstrip("/")
                    exchange.route = environ["bottle.route"].rule
            self.observer.put(exchange, environ, escaped)

        entered = _current.set(exchange)
        try:
            response = self.app(environ, respond)
        except Exception as error:
            exchange.respond(500, {})
            end(error)
            raise
        finally:
            _current.reset(entered)
        if (
            exchange.encoding
            and "json" not in exchange.content_type
            and _is_file(response, environ)
        ):
            end()
            return response  # untouched, so that a server can still send it its quick way
        kind = _SizedResponse if hasattr(response, "__len__") else _Response
        return kind(response, exchange, end)

    def _begin(self, environ: Any) -> Exchange | None:
        with suppress(Exception):
            method, path = environ["REQUEST_METHOD"], _decoded(environ, "PATH_INFO") or "/"
            if self.observer.watches(method, path):
                sent = {name: str(environ[k]) for name, k in self._keys.items() if environ.get(k)}
                root = _decoded(environ, "SCRIPT_NAME").rstrip("/")
                exchange = Exchange(method, root, path, environ.get("QUERY_STRING", ""), sent)
                exchange.address = environ.get("REMOTE_ADDR", "")
                environ["wsgi.input"] = _Input(environ["wsgi.input"], exchange.record_request)
                return exchange
        return None


def _decoded(environ: Any, key: str) -> str:
    return str(environ.get(key, "").encode("latin-1").decode(errors="replace"))


def _is_file(response: Any, environ: Any) -> bool:
    wrapper = environ.get("wsgi.file_wrapper")  # uWSGI's is a function, and gives the file back
    return hasattr(response, "fileno") or (
        isinstance(wrapper, type) and isinstance(response, wrapper)
    )


class _Input:
    """Sees what the app reads, and reads nothing itself."""

    def __init__(self, stream: Any, record: Callable[[bytes], bytes]) -> None:
        self._stream, self._record = stream, record

    def read(self, *size: int, **named: int) -> bytes:
        return self._record(self._stream.read(*size, **named))

    def readline(self, *size: int, **named: int) -> bytes:
        return self._record(self._stream.readline(*size, **named))

    def readlines(self, *hint: int, **named: int) -> list[bytes]:
        return [self._record(line) for line in self._stream.readlines(*hint, **named)]

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def __iter__(self) -> Iterator[bytes]:
        return self

    def __next__(self) -> bytes:
        return next(iter(self.readline, b""))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class _Response:
    def __init__(self, chunks: Any, exchange: Exchange, end: Callable[..., None]) -> None:
        self._chunks, self._exchange, self._end = chunks, exchange, end

    def __iter__(self) -> Iterator[bytes]:
        has_begun = False
        try:
            for chunk in self._chunks:
                with suppress(Exception):
                    self._exchange.record_response(chunk)
                has_begun = has_begun or bool(chunk)
                yield chunk
        except Exception as error:
            if not has_begun:  # the server will answer 500
                self._exchange.respond(500, {})
            self._end(error)
            raise
        self._end()

    def close(self) -> None:
        if self._exchange.encoding and self._exchange.is_crash and not self._exchange.has_ended:
            self._end()  # the client has left
        getattr(self._chunks, "close", tuple)()


class _SizedResponse(_Response):
    """A server works out Content-Length for a response of one piece."""

    def __len__(self) -> int:
        return len(self._chunks)
