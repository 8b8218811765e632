"""Calls a capability by name, at the address that the registry lists for it."""

import time
import uuid
from collections.abc import Callable
from http import HTTPStatus

import httpx

from fixwright.capabilities.contract import Ask, ReplyT
from fixwright.capabilities.registry import (
    Address,
    Addresses,
    Catalog,
    Discover,
    Locate,
    RegistryAsk,
)
from fixwright.domain.errors import Held, Outage, Parked, Problem, Refusal
from fixwright.domain.record import JsonObject, canonical, digest
from fixwright.http_client import http_client
from fixwright.mesh import tokens
from fixwright.mesh.signing import SigningKey
from fixwright.mesh.telemetry.tracing import trace_headers
from fixwright.mesh.tokens import Claims, Scope
from fixwright.mesh.trust import TrustStore

REGISTRY = "registry"
COMPONENT_HEADER = "Fixwright-Component"
ADDRESSES_FRESH_S = 2
TIMEOUT = httpx.Timeout(360, connect=5)  # longer than git may take behind a capability
REGISTRY_TIMEOUT = httpx.Timeout(10, connect=5)
ASK_AGAIN_S = 0.05  # a component that is stopping answers at once that the job goes on
NO_SCOPE = Scope()


class Mesh:
    def __init__(
        self,
        name: str,
        key: Callable[[], SigningKey],
        trust: TrustStore,
        registry_url: Callable[[], str],
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self._name, self._key, self._trust, self._registry_url = name, key, trust, registry_url
        self._http = http_client(TIMEOUT, internal=True, transport=transport)
        self._addresses = Addresses(instances=[])
        self._addresses_at = -float("inf")

    def ask(
        self, ask: Ask[ReplyT], scope: Scope = NO_SCOPE, *, call_id: str | None = None
    ) -> ReplyT:
        name, arguments = ask.capability(), ask.plain()
        if isinstance(ask, RegistryAsk):
            call_id = call_id or uuid.uuid4().hex
            reply = _read(
                self._post(REGISTRY, self._registry_url(), name, arguments, scope, call_id)
            )
        else:
            reply = self.call(name, arguments, scope, call_id=call_id)
        return ask.reply_type().model_validate(reply)

    def call(
        self,
        capability: str,
        arguments: JsonObject,
        scope: Scope,
        *,
        call_id: str | None = None,
        while_waiting: Callable[[], None] = lambda: None,
    ) -> JsonObject:
        """Call it, and while it answers that its job is still running, ask again."""
        call_id = call_id or uuid.uuid4().hex
        while True:
            response = self._post_to_any(capability, arguments, scope, call_id)
            if response.status_code != HTTPStatus.ACCEPTED:
                return _read(response)
            while_waiting()
            time.sleep(ASK_AGAIN_S)

    def catalog(self, scope: Scope = NO_SCOPE) -> Catalog:
        catalog = self.ask(Discover(), scope)
        self._addresses, self._addresses_at = catalog.addresses(), time.monotonic()
        return catalog

    def addresses(self, *, fresh: bool = True) -> Addresses:
        if fresh or time.monotonic() - self._addresses_at > ADDRESSES_FRESH_S:
            self._addresses, self._addresses_at = self.ask(Locate()), time.monotonic()
        return self._addresses

    def close(self) -> None:
        self._http.close()

    def _post_to_any(
        self, capability: str, arguments: JsonObject, scope: Scope, call_id: str
    ) -> httpx.Response:
        """Try each replica that is listed, and then any that a fresh listing adds."""
        failure = Outage("unavailable", f"No component offers {capability}.")
        tried = set()
        for fresh in (False, True):
            for instance in self._addresses_or_last(fresh).instances:
                component, url = instance.component, instance.url
                if url not in tried and self._answers_for(instance, capability):
                    tried.add(url)
                    try:
                        return self._post(component, url, capability, arguments, scope, call_id)
                    except _Unreachable as error:
                        failure = error
        raise failure

    def _answers_for(self, instance: Address, capability: str) -> bool:
        """A component that finds capabilities at run time is asked even for an unlisted one."""
        is_listed = capability in instance.capabilities
        may = self._trust.may_offer if is_listed else self._trust.may_find
        return may(instance.component, capability)

    def _addresses_or_last(self, fresh: bool) -> Addresses:
        """Components that are already known can still be called while the registry is down."""
        try:
            return self.addresses(fresh=fresh)
        except Outage:
            if fresh:
                raise
            self._addresses_at = time.monotonic()
            return self._addresses

    def _post(
        self,
        audience: str,
        url: str,
        capability: str,
        arguments: JsonObject,
        scope: Scope,
        call_id: str,
    ) -> httpx.Response:
        body = canonical(arguments)
        claims = Claims(
            id=call_id,
            caller=self._name,
            audience=audience,
            capability=capability,
            body=digest(body),
            scope=scope,
            expires_at=time.time() + tokens.VALID_S,
        )
        headers = {
            "Authorization": tokens.sign(self._key(), claims),
            "Content-Type": "application/json",
            **trace_headers(),
        }
        try:
            answer = self._http.post(
                f"{url.rstrip('/')}/capabilities/{capability}",
                content=body,
                headers=headers,
                timeout=REGISTRY_TIMEOUT if audience == REGISTRY else TIMEOUT,
            )
        except (httpx.RequestError, httpx.InvalidURL) as error:
            raise _Unreachable(audience, str(error) or type(error).__name__) from None
        if answer.headers.get(COMPONENT_HEADER) != audience:
            raise _Unreachable(audience, f"something else listens at {url}")
        return answer


class _Unreachable(Outage):
    def __init__(self, component: str, why: str) -> None:
        super().__init__("unavailable", f"{component} did not answer: {why}")


def _read(response: httpx.Response) -> JsonObject:
    if response.status_code == HTTPStatus.OK:
        return dict(response.json())
    problem = Problem.model_validate(response.json())
    if wait := response.headers.get("Retry-After"):
        if problem.code == Held.CODE:
            raise Held(problem.message, float(wait))
        raise Parked(problem.code, problem.message, float(wait))
    raise Refusal.of(problem)
