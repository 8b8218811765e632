"""Serves one component as a FastAPI app. Every call passes the same checks, in this order:

the token, the caller's role, the body's size, its digest, its shape, and any approval it needs.
"""

import logging
import os
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property, partial
from http import HTTPStatus
from importlib.metadata import version

import anyio
from fastapi import FastAPI, Request, Response
from opentelemetry.trace import SpanKind
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.routing import Route

from fixwright.capabilities.contract import Done
from fixwright.capabilities.registry import Deregister, Heartbeat, Register
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.record import JsonObject, canonical
from fixwright.mesh import guard, tokens
from fixwright.mesh.client import COMPONENT_HEADER, REGISTRY
from fixwright.mesh.component import CapabilityTable, Component
from fixwright.mesh.node import Call, Node
from fixwright.mesh.routes import (
    Responses,
    json_body,
    read_body,
    refusal,
    refusal_response,
    refusals,
    signature_in,
)
from fixwright.mesh.telemetry.tracing import trace_headers
from fixwright.mesh.tokens import Claims
from fixwright.mesh.workers import Workers, as_refusal
from fixwright.store.queue import Work

log = logging.getLogger(__name__)

LONG_POLL_S = 10
CONCURRENT_CALLS = 200
REGISTER_RETRY_S = 0.2
DEREGISTER_S = 2

SIGNED = signature_in(
    "Authorization",
    "signed_call",
    "`Fixwright `, then in base64 a DSSE envelope in which the caller signs this very call.",
)
STILL_RUNNING: Responses = {
    202: {"model": Done, "description": "It goes on. Repeat the same call."}
}


class Host:
    def __init__(self, component: Component, node: Node) -> None:
        self.component, self.node = component, node
        self._capabilities = CapabilityTable(component, node)
        self.workers = Workers(self._capabilities, node)
        self._threads = anyio.CapacityLimiter(CONCURRENT_CALLS)
        self._ready = threading.Event()

    @cached_property
    def app(self) -> FastAPI:
        component = self.component
        app = FastAPI(
            title=f"fixwright {component.name}",
            version=version("fixwright"),
            docs_url=None,
            redoc_url=None,
            telemetry={"tracing": False, "metrics": False, "logs": False},  # see tracing.py
            exception_handlers={HTTPException: self._no_such_page},
        )
        app.get("/healthz")(self._health)
        unlisted = refusal(HTTPStatus.SERVICE_UNAVAILABLE, "It is not in the registry yet.")
        app.get("/readyz", response_model=dict[str, str], responses=unlisted)(self._readiness)
        for name, capability in component.capabilities.items():
            app.post(
                f"/capabilities/{name}",
                operation_id=name,
                description=capability.offer.description,
                response_model=capability.gives,
                responses=(STILL_RUNNING if capability.job else {}) | refusals(),
                dependencies=[SIGNED],
                openapi_extra=json_body(capability.offer.input_schema),
            )(self._serve)
        if component.family:
            app.post("/capabilities/{name}", include_in_schema=False)(self._serve)
        for make_router in component.routers:
            app.include_router(make_router(self.node))
        return app

    def capabilities_app(self) -> Starlette:
        """For in-process use. It has no pages or OpenAPI description, so it is built quickly."""
        names = ["{name}"] if self.component.family else self.component.capabilities
        routes = [Route(f"/capabilities/{name}", self._serve, methods=["POST"]) for name in names]
        return Starlette(routes=routes, exception_handlers={HTTPException: _no_such_route})

    async def _no_such_page(self, request: Request, error: Exception) -> Response:
        page = await anyio.to_thread.run_sync(self.component.missing_page, self.node, request)
        return page or await _no_such_route(request, error)

    async def _health(self) -> dict[str, str]:
        """The process answers."""
        return {"component": self.component.name}

    async def _readiness(self) -> Response:
        """It has been listed in the registry. A later outage there does not take that back."""
        if self._ready.is_set():
            return Response(canonical(await self._health()), media_type="application/json")
        message = f"{self.component.name} is not in the registry yet."
        return refusal_response(Outage("unavailable", message))

    async def _serve(self, request: Request) -> Response:
        name = request.url.path.rpartition("/")[2]
        try:
            claims = self._authenticate(name, request.headers.get("Authorization", ""))
            body = await read_body(request, self.node.settings.request_bytes)
            tokens.check_body(claims, body)
            answer = partial(self._answer, claims, body, dict(request.headers))
            result = await anyio.to_thread.run_sync(
                answer, limiter=self._threads, abandon_on_cancel=True
            )
        except Exception as error:
            response = refusal_response(as_refusal(error))
        else:
            status = HTTPStatus.ACCEPTED if result is None else HTTPStatus.OK
            response = Response(canonical(result or {}), status, media_type="application/json")
        response.headers[COMPONENT_HEADER] = self.component.name
        return response

    def _authenticate(self, name: str, header: str) -> Claims:
        """A capability that is found at run time has its roles checked by its finder."""
        claims = tokens.authenticate(header, self.node.trust, self.component.name, name)
        declared = self.component.capabilities.get(name)
        if declared and not declared.offer.serves(claims.caller):
            raise Refusal("forbidden", f"{name} does not serve {claims.caller}.")
        return claims

    def _answer(self, claims: Claims, body: bytes, headers: dict[str, str]) -> JsonObject | None:
        name, scope = claims.capability, claims.scope
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": claims.id,
            "fixwright.caller": claims.caller,
        }
        with self.node.telemetry.span(
            name, scope.case, parent=headers, kind=SpanKind.SERVER, attributes=attributes
        ):
            try:
                return self._run(claims, body)
            except Exception as error:
                raise as_refusal(error) from None  # here, so that its log line has the trace

    def _run(self, claims: Claims, body: bytes) -> JsonObject | None:
        name, scope = claims.capability, claims.scope
        call = Call(self.node, self.node.store, claims.id, claims.caller, scope)
        capability = self._capabilities.find(call, name)
        ask = capability.read(body)
        if scope.case:
            log.info("%s called by %s", name, claims.caller)
        if not capability.job:
            return capability.run(call, ask)

        if capability.is_destructive and self.node.store.queue.get(claims.id) is None:
            guard.require_approval(call, name, ask.plain())  # and again, when its job runs
        work = Work(
            id=claims.id,
            capability=name,
            arguments=ask.plain(),
            caller=claims.caller,
            trace=trace_headers(),
            **scope.plain(),
        )
        return self.workers.submit(work, LONG_POLL_S)

    @contextmanager
    def running(self, url: str) -> Iterator[None]:
        """Everything but the HTTP server: workers, the listing in the registry, backgrounds."""
        with ExitStack() as stack:
            stack.callback(self.node.close)
            stack.enter_context(self._capabilities.watching())
            if self._capabilities.may_have_jobs:
                stack.enter_context(self.workers.running())
            if self.component.name == REGISTRY:
                self._ready.set()
            else:
                stack.enter_context(self._listed(url))
            for start in self.component.backgrounds:
                stack.enter_context(start(self.node))
            yield

    @contextmanager
    def _listed(self, url: str) -> Iterator[None]:
        instance, stop = uuid.uuid4().hex[:12], threading.Event()
        changed = self._capabilities.changed

        def keep_listed() -> None:
            listed, last_problem = None, ""
            while not stop.is_set():
                try:
                    offers = self._capabilities.offers()
                    register = Register(instance=instance, url=url, pid=os.getpid(), offers=offers)
                    self.node.mesh.ask(
                        Heartbeat(instance=instance) if offers == listed else register
                    )
                    listed, last_problem = offers, ""
                    self._ready.set()
                except Exception as error:  # whatever it is, this thread has to try again
                    if str(error) != last_problem:
                        log.warning("not in the registry: %s", error)
                    listed, last_problem = None, str(error)
                wait_s = REGISTER_RETRY_S if listed is None else self.node.settings.lease_s / 3
                if changed.wait(wait_s):
                    changed.clear()
            with suppress(Exception):  # failing that, the lease runs out
                self.node.mesh.ask(Deregister(instance=instance))

        thread = threading.Thread(target=keep_listed, name="heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            changed.set()
            thread.join(DEREGISTER_S)


async def _no_such_route(request: Request, _error: Exception) -> Response:
    return refusal_response(
        Refusal("not_found", f"There is no {request.method} {request.url.path}.")
    )
