"""The routes that need no sign-in: signing in and out, and the static files."""

from functools import cache
from http import HTTPStatus
from importlib.resources import files
from urllib.parse import parse_qsl

import anyio
from fastapi import APIRouter, Request, Response

from fixwright.domain.errors import Refusal
from fixwright.mesh.routes import read_body
from fixwright.web.viewer.auth import (
    SESSION_S,
    SIGN_OUT,
    Authenticator,
    is_from_our_page,
    public_refusal,
)
from fixwright.web.viewer.rendering import render
from fixwright.web.viewer.responses import HEADERS, HOME, address_of, html, local_path, redirect

_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


def public_routes(auth: Authenticator) -> APIRouter:
    router = APIRouter()

    @router.get("/", include_in_schema=False)
    def home() -> Response:
        return redirect(HOME)

    @router.api_route("/signin", methods=["GET", "POST"], include_in_schema=False)
    async def sign_in(request: Request) -> Response:
        """From the form, or from a printed link. The token then leaves the address bar."""
        try:
            body = (await read_body(request, 8_192)).decode(errors="replace")
        except Refusal:
            body = ""
        fields = dict(request.query_params) | dict(parse_qsl(body))
        return await anyio.to_thread.run_sync(_sign_in, auth, request, fields)

    @router.post("/signout", include_in_schema=False)
    def sign_out(request: Request) -> Response:
        if not is_from_our_page(request):
            return redirect(HOME)
        try:
            auth.end_session(request)
        except Refusal as refusal:
            problem = f"You are still signed in. {public_refusal(refusal)}"
            return sign_in_page(request, problem)
        response = redirect(SIGN_OUT if auth.proxy.person(request) else HOME)
        response.delete_cookie(auth.cookie)
        return response

    @router.get("/static/{name}", include_in_schema=False)
    def static(name: str) -> Response:
        if (data := _static_files().get(name)) is None:
            return Response(status_code=HTTPStatus.NOT_FOUND, headers=HEADERS)
        headers = HEADERS | {"Cache-Control": "max-age=60"}
        return Response(data, headers=headers, media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    return router


def sign_in_page(request: Request, problem: str = "", then: str | None = None) -> Response:
    then = local_path(then or (address_of(request) if request.method == "GET" else HOME))
    page = render("signin.html", person=None, path="/signin", problem=problem, then=then)
    return html(page, HTTPStatus.UNAUTHORIZED)


def _sign_in(auth: Authenticator, request: Request, fields: dict[str, str]) -> Response:
    token, then = fields.get("token", "").strip(), local_path(fields.get("then", ""))
    if auth.proxy.person(request):
        return redirect(then)
    if request.method == "POST" and not is_from_our_page(request):
        return sign_in_page(request, "That form is not from this page. Try again here.", then)
    try:
        cookie = auth.begin_session(token)
    except Refusal as refusal:
        return sign_in_page(request, str(public_refusal(refusal)) if token else "", then)

    response = redirect(then)
    secure = "https" in (request.url.scheme, request.headers.get("X-Forwarded-Proto"))
    response.set_cookie(
        auth.cookie, cookie, SESSION_S, secure=secure, httponly=True, samesite="lax"
    )
    return response


@cache
def _static_files() -> dict[str, bytes]:
    found = (files(__package__) / "static").iterdir()
    return {f.name: f.read_bytes() for f in found if f.name.rpartition(".")[2] in _MEDIA_TYPES}
