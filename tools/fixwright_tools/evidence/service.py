"""HTTP to the service under maintenance, at the addresses that its profile names and no others."""

import json
import os
from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx

from fixwright.capabilities.evidence import FeedPage
from fixwright.domain.errors import Refusal
from fixwright.domain.observation import Malformed, read_observation, whole_numbers
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import conceal, redact_document

TIMEOUT_S = 20
UNAVAILABLE = "service_unavailable"


def read_feed(profile: Profile, after: str | None, limit: int) -> FeedPage:
    query = {"limit": str(limit)} | ({"after": after} if after else {})
    url = _configured(profile.evidence.feed, "feed")
    page = _get(profile, url, query, most_bytes=2 * limit * profile.limits.observation_bytes)
    if not isinstance(page, dict) or not isinstance(page.get("observations"), list):
        raise Refusal("bad_evidence", f"{url} did not answer with {{observations, next}}.")

    observations, invalid = [], []
    for raw in page["observations"]:
        try:
            observations.append(read_observation(raw, profile.limits))
        except Malformed as fault:
            name = raw.get("id") if isinstance(raw, dict) else None
            invalid.append(f"observation {ascii(name)[:60]}: {fault}")
    cursor = page.get("next")
    return FeedPage(
        observations=observations,
        invalid=invalid,
        next=None if cursor in (None, "") else str(cursor),
    )


def read_record(profile: Profile, record_id: str) -> Any:
    segment = quote(record_id, safe="")
    if not segment.strip("."):
        segment = segment.replace(".", "%2E")
    url = _configured(profile.evidence.record, "record").replace("{record_id}", segment)
    return _document(profile, url)


def read_release(profile: Profile) -> Any:
    return _document(profile, _configured(profile.evidence.release, "release"))


def _configured(url: str | None, name: str) -> str:
    if url is None:
        raise Refusal("not_configured", f"The profile has no `evidence.{name}`.")
    return url


def _document(profile: Profile, url: str) -> Any:
    document = _get(profile, url, {}, profile.limits.observation_bytes)
    try:
        return redact_document(whole_numbers(document, profile.limits.observation_depth))
    except Malformed as fault:
        raise Refusal("bad_evidence", f"{url}: {fault}") from None


def _get(profile: Profile, url: str, query: Mapping[str, str], most_bytes: int) -> Any:
    body = bytearray()
    try:
        address = httpx.URL(url).copy_merge_params(query) if query else url
        with _client().stream("GET", address, headers=_credentials(profile)) as response:
            _check_status(profile, url, response.status_code)
            for chunk in response.iter_bytes():
                body += chunk
                if len(body) > most_bytes:
                    raise Refusal("too_large", f"{url} sent more than {most_bytes:,} bytes.")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        why = str(error) or type(error).__name__
        raise Refusal(UNAVAILABLE, f"Cannot reach {url}: {why}", retryable=True) from None

    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise Refusal("bad_evidence", f"{url} did not answer with JSON.") from None


@cache
def _client() -> httpx.Client:
    return httpx.Client(timeout=TIMEOUT_S)  # follows no redirect: the token goes nowhere else


def _credentials(profile: Profile) -> dict[str, str]:
    if (name := profile.evidence.token_env) is None:
        return {}
    if not (token := os.environ.get(name, "").strip()):
        message = f"{name} is not set, and `evidence.token_env` names it."
        raise Refusal("no_token", message, credential="service")
    conceal(token)
    return {"Authorization": f"Bearer {token}"}


def _check_status(profile: Profile, url: str, status: int) -> None:
    if status == HTTPStatus.OK:
        return
    message = f"{url} answered HTTP {status}."
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        advice = f"Check {profile.evidence.token_env or '`evidence.token_env`'}."
        raise Refusal("no_token", f"{message} {advice}", credential="service")
    passing = status >= HTTPStatus.INTERNAL_SERVER_ERROR or status == HTTPStatus.TOO_MANY_REQUESTS
    raise Refusal(UNAVAILABLE if passing else "bad_evidence", message, retryable=passing)
