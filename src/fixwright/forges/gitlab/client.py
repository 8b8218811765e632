"""Reading and writing GitLab's API through python-gitlab, by the rules of `forges/api.py`.

Its own retries are off: it would send a POST again without looking, and sleep through a rate limit.
Lists are paged here, so that a page whose answer is lost is asked for again, and of the same host.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, urlencode, urlsplit

import gitlab
import requests

from fixwright import faults, lease
from fixwright.domain.errors import Credential, Refusal
from fixwright.domain.record import digest
from fixwright.domain.text import one_line
from fixwright.forges.api import Denied, Json, RateLimits, Reader, Unanswered, retry
from fixwright.forges.cache import LruCache
from fixwright.forges.gitlab.credentials import Token, Tokens, no_token

TIMEOUT_S = 20
PAGE = 100
DEVELOPER = 30

T = TypeVar("T")

_thread = threading.local()
_rate_limits = RateLimits("GitLab")
_own_ids: LruCache[int] = LruCache(100)


class Client(Reader):
    """One project's API. It keeps the project's settings and roles, so make one for each task."""

    def __init__(self, tokens: Tokens, retry_s: float, max_wait_s: float) -> None:
        """A rate limit is waited out if that takes no longer. Otherwise the call is `Parked`."""
        self.tokens = tokens
        self.address = tokens.address
        self._retry_s = retry_s
        self._max_wait_s = max_wait_s
        self._roles: dict[int, int] = {}

    def path(self, *parts: str | int) -> str:
        """The path of something in the project."""
        return "/".join(["/projects", quote(self.address.path, safe=""), *map(str, parts)])

    @cached_property
    def project(self) -> Json:
        return self.get(self.path())

    @property
    def own_id(self) -> int:
        account = self._account(self.tokens.to_read())
        if not (known := _own_ids.get(account)):
            known = int(self.get("/user")["id"])
            _own_ids.put(account, known)
        return known

    def role_of(self, user: int) -> int:
        """The access level, with what groups give. It is 0 for anyone who is no active member."""
        if user not in self._roles:
            member = self.find(self.path("members/all", user)) or {}
            is_active = member.get("state") == "active"
            is_active &= member.get("membership_state", "active") == "active"
            self._roles[user] = member["access_level"] if is_active else 0
        return self._roles[user]

    def can_write(self, user: Json | None) -> bool:
        return user is not None and self.role_of(user["id"]) >= DEVELOPER

    def get(self, path: str, token: Token | None = None) -> Json:
        found: Json = self._read(path, token)[0]
        return found

    def each(self, path: str, **query: str) -> Iterator[Json]:
        page = urlencode({**query, "per_page": PAGE})
        while page:
            items, following = self._read(f"{path}?{page}")
            yield from items
            page = urlsplit(following).query

    def each_if_allowed(self, path: str, **query: str) -> Iterator[Json]:
        """As `each`, but empty if the project has that feature turned off."""
        try:
            yield from self.each(path, **query)
        except Denied as denied:
            if denied.status != 403 or denied.credential:
                raise

    def end_of(self, path: str, size: int) -> str:
        """The last whole lines of a text, within that many bytes."""

        def attempt() -> str:
            end, deadline = b"", time.monotonic() + TIMEOUT_S
            with self._send(self.tokens.to_read(), "GET", path, streamed=True) as response:
                try:
                    for chunk in response.iter_content(size):
                        end = (end + chunk)[-size:]
                        if time.monotonic() > deadline:
                            raise Refusal("forge_refused", "It is too long, or comes too slowly.")
                except OSError as error:
                    raise Unanswered(one_line(str(error), 300)) from None
            return (end.partition(b"\n")[2] if len(end) == size else end).decode(errors="replace")

        return self.retry(attempt)

    def write(self, method: str, path: str, body: Json | None = None) -> Any:
        token = self.tokens.to_write()
        _rate_limits.wait_out(self._account(token), self._max_wait_s)  # the lease may end meanwhile
        with lease.outside_effect(f"gitlab.{faults.caller_of(__name__)}"):
            return _json_of(self._send(token, method, path, body))

    def retry(self, attempt: Callable[[], T]) -> T:
        return retry(attempt, f"GitLab at {self.address.host}", self._retry_s)

    def _read(self, path: str, token: Token | None = None) -> tuple[Any, str]:
        """With the address of the next page, if there is one."""

        def attempt() -> tuple[Any, str]:
            response = self._send(token or self.tokens.to_read(), "GET", path)
            return _json_of(response), response.links.get("next", {}).get("url", "")

        return self.retry(attempt)

    def _account(self, token: Token | None) -> str:
        return f"{self.address.host} {digest(token.value.encode()) if token else ''}"

    def _send(
        self,
        token: Token | None,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        streamed: bool = False,
    ) -> requests.Response:
        host, account = self.address.host, self._account(token)
        _rate_limits.wait_out(account, self._max_wait_s)
        response = _exchange(host, token, method, path, body, streamed)
        status = response.status_code
        if status == 429:
            _rate_limits.note_reached(account, _asked_wait_s(response))
            _rate_limits.wait_out(account, self._max_wait_s)
            raise Unanswered("Its rate limit is reached.")
        _rate_limits.note_answered(account)
        if status < 300:
            return response

        reason, used = _reason_in(response), token.name if token else "no token"
        if status >= 500 or status == 408:
            raise Unanswered(f"It answered {status}.")
        if status == 409:  # it is locked by another request, or exists and is not listed yet
            raise Unanswered(f"It answered {status}, {reason}.")
        if status == 401:
            raise no_token(f"{host} does not accept {used}: {reason}. Set a valid token.")
        refused = f"GitLab refused {method} {path.partition('?')[0]} ({status}, {reason})."
        credential: Credential | None = "gitlab" if "insufficient_scope" in reason else None
        raise Denied(refused + self._advice(status, used), status, reason.lower(), credential)

    def _advice(self, status: int, used: str) -> str:
        project = self.address.path
        if status < 400 or status == 405:
            return f" If {project} has moved, put its new address in the profile. Check GITLAB_URL."
        if status not in (403, 404):
            return ""
        subject = "Either it does not exist, or it" if status == 404 else "It"
        needs = f"the scope api and the role Developer on {project}"
        return f" {subject} needs {needs}; fixwright used {used}."


class _Session(requests.Session):
    """Follows no redirect, and keeps the response, which python-gitlab's errors leave out."""

    last: requests.Response

    def resolve_redirects(self, *args: Any, **options: Any) -> Any:
        return iter(())

    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        self.last = super().send(request, **options)
        return self.last


def _exchange(
    host: str, token: Token | None, method: str, path: str, body: Json | None, streamed: bool
) -> requests.Response:
    if getattr(_thread, "key", None) != (host, token):
        _thread.key, _thread.session = (host, token), _Session()
        _thread.api = gitlab.Gitlab(
            host,
            private_token=token.value if token else None,
            timeout=TIMEOUT_S,
            user_agent="fixwright",
            retry_transient_errors=False,
            session=_thread.session,
        )
    api: gitlab.Gitlab = _thread.api
    session: _Session = _thread.session
    try:
        with suppress(gitlab.GitlabHttpError, gitlab.GitlabAuthenticationError):
            api.http_request(method, path, post_data=body, streamed=streamed, obey_rate_limit=False)
    except OSError as error:
        raise Unanswered(one_line(str(error), 300)) from None
    return session.last


def _json_of(response: requests.Response) -> Any:
    try:
        return None if response.status_code == 204 else response.json()
    except ValueError:
        raise Unanswered("Its answer was not JSON.") from None


def _reason_in(response: requests.Response) -> str:
    """`message` is a text, a list, or a list for each field. A token's faults are OAuth's."""
    try:
        answer = response.json()
        parts = [answer.get(key) for key in ("message", "error", "error_description")]
    except (ValueError, AttributeError):
        parts = []
    return one_line(_flat(parts), 500).rstrip(".") or "no explanation"


def _flat(message: Any) -> str:
    if isinstance(message, dict):
        return "; ".join(f"{field} {_flat(said)}" for field, said in message.items())
    if isinstance(message, list):
        return "; ".join(_flat(each) for each in message if each)
    return str(message)


def _asked_wait_s(response: requests.Response) -> float | None:
    """The limits on single routes, such as the one on comments, may send no such header."""
    asked = response.headers.get("Retry-After", "")
    return float(asked) if asked.isdecimal() else None
