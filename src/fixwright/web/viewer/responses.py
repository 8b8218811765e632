"""What every answer of the viewer shares: headers, redirects, and the message after an action."""

import base64
import hmac
import re
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlencode

from fastapi import Request, Response

from fixwright.domain.record import Record
from fixwright.domain.text import one_line

HOME = "/overview"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
FLASH_S = 30
FLASH_CHARACTERS = 400  # a cookie holds 4 KB

_LOCAL_PATH = re.compile(r"/(?!/)[\w./%?=&+#:,*~@-]*", re.ASCII)


def html(page: bytes, status: int = HTTPStatus.OK) -> Response:
    return Response(page, status, HEADERS, "text/html")


def redirect(path: str) -> Response:
    headers = HEADERS | {"Location": local_path(path)}
    return Response(status_code=HTTPStatus.SEE_OTHER, headers=headers)


def local_path(path: str) -> str:
    """One that could lead to another site becomes the home page."""
    return path if _LOCAL_PATH.fullmatch(path) else HOME


def address_of(request: Request) -> str:
    query = urlencode([(name, value) for name, value in request.query_params.items() if value])
    return request.url.path + (f"?{query}" if query else "")


class Flash(Record):
    """What an action did, or why it did nothing. A cookie takes it to the next page."""

    said: str
    is_refusal: bool = False
    undo: str = ""
    case: str = ""

    def to_cookie(self, secret: str) -> str:
        short = self.model_copy(update={"said": one_line(self.said, FLASH_CHARACTERS)})
        body = base64.urlsafe_b64encode(short.model_dump_json().encode()).decode().rstrip("=")
        return f"{body}.{_mac(secret, body)}"

    @classmethod
    def from_cookie(cls, text: str, secret: str) -> "Flash | None":
        """Another program on this host can set cookies too, so it is signed."""
        body, _, mac = text.partition(".")
        if hmac.compare_digest(mac.encode(), _mac(secret, body).encode()):
            with suppress(ValueError):
                return cls.model_validate_json(base64.urlsafe_b64decode(body + "=="))
        return None


def _mac(secret: str, body: str) -> str:
    return hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()[:32]
