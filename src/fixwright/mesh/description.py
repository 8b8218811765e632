"""The status of each refusal, and what an OpenAPI description says of refusals and credentials."""

from http import HTTPStatus
from typing import Any

from fastapi import params
from fastapi.security import APIKeyHeader, HTTPBearer

from fixwright.domain.errors import Problem
from fixwright.domain.record import JsonObject

_STATUS = {
    "unauthenticated": HTTPStatus.UNAUTHORIZED,
    "forbidden": HTTPStatus.FORBIDDEN,
    "approval_required": HTTPStatus.FORBIDDEN,
    "not_found": HTTPStatus.NOT_FOUND,
    "too_large": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "compressed": HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
    "invalid_arguments": HTTPStatus.UNPROCESSABLE_ENTITY,
    "internal": HTTPStatus.INTERNAL_SERVER_ERROR,
}
_OTHERS = {
    HTTPStatus.CONFLICT: "Any other refusal. Asking again will not help.",
    HTTPStatus.SERVICE_UNAVAILABLE: "A passing failure. Ask again, after any `Retry-After`.",
}

Responses = dict[int | str, dict[str, Any]]


def status_of(problem: Problem) -> HTTPStatus:
    otherwise = HTTPStatus.SERVICE_UNAVAILABLE if problem.retryable else HTTPStatus.CONFLICT
    return _STATUS.get(problem.code, otherwise)


def refusal(status: HTTPStatus, meaning: str) -> Responses:
    return {status.value: {"model": Problem, "description": meaning}}


def refusals() -> Responses:
    """Every status that `status_of` gives."""
    described: Responses = {}
    for status in sorted({*_STATUS.values(), *_OTHERS}):
        codes = " or ".join(f"`{code}`" for code in _STATUS if _STATUS[code] == status)
        described |= refusal(status, codes or _OTHERS[status])
    return described


def json_body(schema: JsonObject, *, required: bool = True) -> JsonObject:
    """For a route that reads its own body, so that it can do so after the token and in bounds."""
    content = {"application/json": {"schema": schema}}
    return {"requestBody": {"required": required, "content": content}}


def bearer_token(name: str, description: str) -> params.Depends:
    """Only describes it. The route checks it, and refuses in our own shape."""
    return params.Security(HTTPBearer(scheme_name=name, description=description, auto_error=False))


def signature_in(header: str, name: str, description: str) -> params.Depends:
    scheme = APIKeyHeader(name=header, scheme_name=name, description=description, auto_error=False)
    return params.Security(scheme)
