"""`/webhooks/FORGE`. A delivery is stored before it is answered, and only ever prompts a poll."""

from contextlib import suppress
from http import HTTPStatus

import anyio
from fastapi import APIRouter, Request, Response
from starlette.datastructures import Headers

from fixwright import forges
from fixwright.domain.errors import Refusal
from fixwright.domain.record import Record, canonical, digest
from fixwright.forges.protocol import Provider, Webhook
from fixwright.intake.common.bodies import read_json
from fixwright.mesh.node import Node
from fixwright.mesh.routes import json_body, read_body, refusal_response, refusals, signature_in
from fixwright.mesh.workers import as_refusal
from fixwright.settings.environment import variable


class Received(Record):
    duplicate: bool


def routes(node: Node) -> APIRouter:
    router = APIRouter(prefix="/webhooks", responses=refusals())
    for provider in forges.providers():
        if provider.webhook:
            _add_route(router, node, provider, provider.webhook)
    return router


def _add_route(router: APIRouter, node: Node, provider: Provider, webhook: Webhook) -> None:
    name, secret = provider.name, webhook.secret_variable
    signed = signature_in(webhook.signature_header, f"{name}_signature", f"Made with {secret}.")
    header = {"in": "header", "required": True, "schema": {"type": "string", "minLength": 1}}
    inputs = json_body({"description": f"The event, as {provider.title} sends it."})
    inputs["parameters"] = [
        {"name": each, **header} for each in (webhook.delivery_header, webhook.event_header)
    ]

    @router.post(
        f"/{name}",
        name=name,
        description=f"Take one delivery, signed with {secret}.",
        dependencies=[signed],
        response_model=Received,
        status_code=HTTPStatus.ACCEPTED,
        openapi_extra=inputs,
    )
    async def receive(request: Request) -> Response:
        try:
            body = await read_body(request, node.settings.request_bytes)
            received = await anyio.to_thread.run_sync(_store, node, webhook, request.headers, body)
        except Exception as error:
            return refusal_response(as_refusal(error))
        answer = canonical(received.plain())
        return Response(answer, HTTPStatus.ACCEPTED, media_type="application/json")


def _store(node: Node, webhook: Webhook, headers: Headers, body: bytes) -> Received:
    if not (secret := variable(webhook.secret_variable)):
        raise Refusal("not_found", f"No webhook is taken until {webhook.secret_variable} is set.")
    if not webhook.is_signed(secret, body, headers.get(webhook.signature_header, "")):
        raise Refusal(
            "unauthenticated", f"The delivery is not signed with {webhook.secret_variable}."
        )
    required = webhook.delivery_header, webhook.event_header
    delivery, event = (headers.get(name, "")[:100] for name in required)
    if not (delivery and event):
        raise Refusal("invalid_arguments", f"{' and '.join(required)} are required.")

    payload, to_wake = read_json(webhook.json_in(body)), []
    for service in node.trust.services():
        with suppress(Refusal):  # one bad profile keeps no other service waiting
            if webhook.concerns(node.trust.profile(service), event, payload):
                to_wake.append(service)
    repository = webhook.repository_in(payload)
    key = f"{delivery} {digest(body)}"  # on GitLab, events that one hook set off share its id
    is_new = node.store.schedule.record_webhook(key, event, repository, to_wake)
    return Received(duplicate=not is_new)
