"""Reading and writing GitHub's API, by the rules of `forges/api.py`.

Lists are paged here. PyGithub's `PaginatedList` sends the same headers for every page and takes a
304 for an empty page, so with it each poll would spend the rate limit.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar
from urllib.parse import quote, urlencode

from fixwright import faults, lease
from fixwright.domain.errors import Refusal
from fixwright.forges.api import Denied as ForgeDenied
from fixwright.forges.api import Json, Reader, Unanswered, retry
from fixwright.forges.cache import LruCache
from fixwright.forges.github.address import Address
from fixwright.forges.github.transport import Reply, exchange, note_rate_limit, rate_limits

PAGE = 100
DENIED_S = 5 * 60
_CREDENTIAL_ERRORS = "resource not accessible", "saml enforcement", "suspended"

T = TypeVar("T")

_replies: LruCache[Reply] = LruCache(32 * 1024 * 1024)
_denials: LruCache[tuple[float, str, Reply]] = LruCache(2000)


class Credential(Protocol):
    @property
    def name(self) -> str:
        """What a message calls it."""

    @property
    def account(self) -> str:
        """Whose rate limit it spends. It holds no secret."""

    def token(self) -> str | None: ...

    def renew(self) -> bool:
        """Drop a token that GitHub refused. False if there is no other to be had."""


class Denied(ForgeDenied):
    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message, reply.status, reply.error_message.lower())
        self.reply = reply
        if self.status == 403 and any(words in self.reason for words in _CREDENTIAL_ERRORS):
            self.credential = "github"


@dataclass(frozen=True)
class Client(Reader):
    address: Address
    credential: Credential
    retry_s: float
    """The first pause after a lost answer."""
    max_wait_s: float
    """A rate limit is waited out if that takes no longer. Otherwise the call is `Parked`."""

    def path(self, *parts: str | int) -> str:
        """The path of something in the repository."""
        return "/".join([f"/repos/{self.address.slug}", *(quote(str(part)) for part in parts)])

    def read(self, url: str) -> Reply:
        return self.retry(lambda: self._read_once(url))

    def get(self, path: str) -> Json:
        found: Json = self.read(path).data
        return found

    def read_optional(self, url: str) -> Reply:
        """As `read`, but a 403 or a 404 stands for some minutes without being asked again."""
        key = self.credential.account, url
        if (known := _denials.get(key)) and time.monotonic() - known[0] < DENIED_S:
            raise Denied(*known[1:])
        try:
            return self.read(url)
        except Denied as denied:
            if denied.status in (403, 404):
                _denials.put(key, (time.monotonic(), str(denied), denied.reply))
            raise

    def each(self, path: str, under: str | None = None, **query: str) -> Iterator[Json]:
        """Every item of a list. Some lists come wrapped in an object, `under` a field."""
        return _items(self.read, path, under, query)

    def each_if_allowed(self, path: str, under: str | None = None, **query: str) -> Iterator[Json]:
        """As `each`, but empty if the credential or the owner's plan does not reach that far."""
        try:
            yield from _items(self.read_optional, path, under, query)
        except Denied as denied:
            if denied.status not in (403, 404):
                raise

    @property
    def graphql_url(self) -> str:
        return f"{self.address.api.removesuffix('/v3')}/graphql"

    def graphql(self, query: str, **variables: str | int) -> Json:
        """The whole answer to a query. Its `errors` come with a 200."""
        body: Json = {"query": query, "variables": variables} if variables else {"query": query}
        answer: Json = self.retry(lambda: self._send("POST", self.graphql_url, body).data)
        return answer

    def write(self, method: str, path: str, body: Json | None = None) -> Any:
        with lease.outside_effect(f"github.{faults.caller_of(__name__)}"):
            return self._send(method, path, body).data

    def retry(self, attempt: Callable[[], T]) -> T:
        return retry(attempt, f"GitHub at {self.address.api}", self.retry_s)

    def _read_once(self, url: str) -> Reply:
        """An answer of "not modified" costs no rate limit."""
        key = self.credential.account, url
        known = _replies.get(key)
        reply = self._send("GET", url, etag=known.headers["etag"] if known else None)
        if known and reply.status == 304:
            return Reply(known.status, known.headers | reply.headers, known.text)
        if "etag" in reply.headers and not _is_full_last_page(reply):
            _replies.put(key, reply, len(reply.text) + 2048)
        return reply

    def _send(
        self, method: str, url: str, body: Json | None = None, etag: str | None = None
    ) -> Reply:
        api, credential = self.address.api, self.credential
        rate_limits.wait_out(credential.account, self.max_wait_s)
        reply = exchange(api, credential.token(), method, url, body, etag)
        if reply.status == 401 and credential.renew():
            reply = exchange(api, credential.token(), method, url, body, etag)

        if note_rate_limit(credential.account, reply):
            rate_limits.wait_out(credential.account, self.max_wait_s)
            raise Unanswered("Its rate limit is reached.")
        if reply.status == 401:
            message = f"{api} does not accept {credential.name}: {reply.error_message}."
            advice = "Set a credential that is valid there."
            raise Refusal("no_token", f"{message} {advice}", credential="github")
        if reply.status >= 300 and reply.status != 304:
            asked = f"{method} {url.partition('?')[0]}"
            said = f"{reply.status}, {reply.error_message.rstrip('.')}"
            raise Denied(f"GitHub refused {asked} ({said}).{self._advice(reply)}", reply)
        return reply

    def _advice(self, reply: Reply) -> str:
        slug, name = self.address.slug, self.credential.name
        if reply.status < 400:
            return f" {slug} has moved: put its new address in the profile."
        if reply.status not in (403, 404):
            return ""
        needed = reply.headers.get("x-accepted-github-permissions", "").replace(";", " or")
        scopes = reply.headers.get("x-accepted-oauth-scopes")
        needs = f"the scope {scopes}" if scopes else "more access"
        if needed:
            needs = f"the permission {needed}"
        absent = "Either it does not exist, or it" if reply.status == 404 else "It"
        return f" {absent} needs {needs} on {slug}; fixwright used {name}."


def forget_denials() -> None:
    _denials.clear()


def _items(
    read: Callable[[str], Reply], path: str, under: str | None, query: dict[str, str]
) -> Iterator[Json]:
    url: str | None = f"{path}?{urlencode({**query, 'per_page': PAGE})}"
    while url:
        reply = read(url)
        yield from reply.data[under] if under else reply.data
        url = reply.next_page


def _is_full_last_page(reply: Reply) -> bool:
    """Such a page can gain a successor and keep its ETag, so it is never remembered."""
    data = reply.data
    lists = data.values() if isinstance(data, dict) else [data]
    return not reply.next_page and any(isinstance(x, list) and len(x) >= PAGE for x in lists)
