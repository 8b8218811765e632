"""The viewer's HTTP routes: every view as HTML and as JSON.

Each request for a view passes the same checks: who it is from, then what they may do.
"""

import hmac
import json
from contextlib import nullcontext, suppress
from http import HTTPStatus
from typing import get_type_hints
from urllib.parse import parse_qsl

import anyio
from fastapi import APIRouter, Request, Response

from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.record import JsonObject, Record, canonical, digest
from fixwright.mesh.node import Node
from fixwright.mesh.routes import (
    bearer_token,
    json_body,
    read_body,
    refusal,
    refusal_response,
    refusals,
)
from fixwright.mesh.workers import as_refusal
from fixwright.web.viewer import approvals, installation, overview
from fixwright.web.viewer.auth import (
    Authenticator,
    Session,
    bearer,
    is_from_our_page,
    public_refusal,
)
from fixwright.web.viewer.cases import actions, detail, listing
from fixwright.web.viewer.entrance import public_routes, sign_in_page
from fixwright.web.viewer.executions import pages
from fixwright.web.viewer.rendering import render
from fixwright.web.viewer.responses import (
    FLASH_S,
    HEADERS,
    HOME,
    Flash,
    address_of,
    html,
    local_path,
    redirect,
)
from fixwright.web.viewer.views import ActionResult, Route, ViewRequest

FORM_BYTES = 64 * 1024
API = "/api"
VIEWS = [
    route
    for module in (overview, listing, detail, actions, pages, approvals, installation)
    for route in module.views.routes
]
TOKEN = bearer_token("viewer_token", "From `fixwright token create`. To act takes an approver's.")
BAD_INPUT = refusal(HTTPStatus.BAD_REQUEST, "`bad_input`")
POLL_HEADER = "X-Refresh"
"""A page that refreshes itself sends it, so as not to take the message meant for another tab."""


def routes(node: Node) -> APIRouter:
    auth = Authenticator(node)
    router = public_routes(auth)
    for route in VIEWS:
        methods = ["POST" if route.kind == "action" else "GET"]
        handler = _Handler(node, auth, route, as_json=False).handle
        router.add_api_route(route.path, handler, methods=methods, include_in_schema=False)
        if route.kind != "file":
            router.add_api_route(
                API + route.path,
                _Handler(node, auth, route, as_json=True).handle,
                methods=methods,
                operation_id=f"viewer_{route.function.__name__}",
                description=route.function.__doc__,
                response_model=get_type_hints(route.function)["return"],
                responses=BAD_INPUT | refusals(),
                dependencies=[TOKEN],
                openapi_extra=_openapi_inputs(route),
            )
    return router


def _openapi_inputs(route: Route) -> JsonObject:
    text = {"type": "string"}
    names = (part.strip("{}") for part in route.path.split("/") if part.startswith("{"))
    path = [{"name": name, "in": "path", "required": True, "schema": text} for name in names]
    if route.kind == "action":
        fields = dict.fromkeys(route.fields, text)
        schema = {"type": "object", "properties": fields, "additionalProperties": text}
        return {"parameters": path} | json_body(schema, required=False)
    query = [{"name": name, "in": "query", "schema": text} for name in route.fields]
    return {"parameters": path + query}


def missing_page(node: Node, request: Request) -> Response | None:
    if request.method != "GET" or "text/html" not in request.headers.get("Accept", ""):
        return None
    session, problem = None, Refusal("not_found", f"There is no page {request.url.path[:200]}.")
    with suppress(Refusal):
        session = Authenticator(node).session(request)
    return _error_response(request, problem, session, as_json=False)


class _Handler:
    """One view, as a page or as JSON."""

    def __init__(self, node: Node, auth: Authenticator, route: Route, *, as_json: bool) -> None:
        self._node, self._auth, self._route, self._as_json = node, auth, route, as_json
        self._flash_cookie = f"{auth.cookie}_said"

    async def handle(self, request: Request) -> Response:
        session = None
        try:
            session = await anyio.to_thread.run_sync(self._auth.session, request)
            body = await read_body(request, FORM_BYTES, "the viewer's limit in bytes")
            response = await anyio.to_thread.run_sync(self._answer, request, body, session)
        except Exception as error:
            response = _error_response(request, as_refusal(error), session, as_json=self._as_json)
        response.headers.update(HEADERS)
        return response

    def _answer(self, request: Request, body: bytes, session: Session) -> Response:
        is_action = self._route.kind == "action"
        if is_action and not self._as_json:
            return self._submit(request, session, _form_fields(request, body, session))
        fields = _json_fields(request, body) if is_action else dict(request.query_params)
        result = self._run(request, session, fields)
        if not isinstance(result, Record):
            return result
        if self._as_json:
            return Response(canonical(result.plain()), media_type="application/json")
        return self._show(request, session, result)

    def _run(self, request: Request, session: Session, fields: dict[str, str]) -> Record | Response:
        person = session.person
        if self._route.kind == "action" and not person.may_act:
            raise Refusal("forbidden", f"{person.name} is a reader. Only an approver may do that.")
        given = {name: value for name, value in fields.items() if value.strip()}
        asked, database = ViewRequest(self._node, person, given), self._node.store.database
        with database.one_connection() if self._route.kind == "page" else nullcontext():
            return self._route.function(asked, **request.path_params)

    def _submit(self, request: Request, session: Session, fields: dict[str, str]) -> Response:
        """A form from a stale page leads to how things stand now, and says why nothing was done."""
        case = request.path_params.get("case_id", "")
        try:
            result = self._run(request, session, fields)
            assert isinstance(result, ActionResult)
            then, flash = result.then, Flash(said=result.said, undo=result.undo, case=case)
        except Refusal as refusal:
            if refusal.code not in ("bad_input", "conflict"):
                raise
            then = fields.get("then") or (f"/cases/{case}" if case else HOME)
            flash = Flash(said=str(refusal), is_refusal=True, case=case)
        response, cookie = redirect(then), flash.to_cookie(session.form_secret)
        response.set_cookie(self._flash_cookie, cookie, FLASH_S, httponly=True, samesite="lax")
        return response

    def _show(self, request: Request, session: Session, view: Record) -> Response:
        is_poll = POLL_HEADER in request.headers
        cookie = "" if is_poll else request.cookies.get(self._flash_cookie, "")
        frame = _frame(request, session) | {"flash": Flash.from_cookie(cookie, session.form_secret)}
        response = _with_etag(request, render(self._route.template, view=view, **frame))
        if cookie:
            response.delete_cookie(self._flash_cookie)
        return response


def _frame(request: Request, session: Session | None) -> JsonObject:
    """What every template is given."""
    return {
        "person": session.person if session else None,
        "form_secret": session.form_secret if session else "",
        "path": request.url.path,
        "here": local_path(address_of(request)),
    }


def _form_fields(request: Request, body: bytes, session: Session) -> dict[str, str]:
    fields = dict(parse_qsl(body.decode(errors="replace")))
    given, wanted = fields.pop("form_secret", "").encode(), session.form_secret.encode()
    if not (is_from_our_page(request) and hmac.compare_digest(given, wanted)):
        raise Refusal("forbidden", "That form is not from this page. Reload it, and try again.")
    return fields


def _json_fields(request: Request, body: bytes) -> dict[str, str]:
    """A cookie is not enough here, ours or a proxy's: a browser would send it for any site."""
    if not bearer(request):
        raise Refusal(
            "unauthenticated", "Send a token from `fixwright token create` as a bearer token."
        )
    try:
        fields = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not all(isinstance(each, str) for each in fields.values()):
        raise BadInput("The body must be a JSON object whose values are text.")
    return fields


def _with_etag(request: Request, page: bytes) -> Response:
    """Answers 304 if the page is unchanged: a live page polls every few seconds."""
    tag = f'"{digest(page)[:24]}"'
    unchanged = request.headers.get("If-None-Match") == tag
    response = Response(status_code=HTTPStatus.NOT_MODIFIED) if unchanged else html(page)
    response.headers["ETag"] = tag
    return response


def _error_response(
    request: Request, refusal: Refusal, session: Session | None, *, as_json: bool
) -> Response:
    refusal = refusal if session else public_refusal(refusal)
    response = refusal_response(refusal)
    if isinstance(refusal, BadInput):
        response.status_code = HTTPStatus.BAD_REQUEST
    if as_json:
        return response
    if refusal.code == "unauthenticated":
        return sign_in_page(request)
    about = {
        "status": HTTPStatus(response.status_code),
        "case": request.path_params.get("case_id"),
        "is_action": request.method == "POST",
    }
    page = render("refused.html", problem=refusal.problem, **about, **_frame(request, session))
    return html(page, response.status_code)
