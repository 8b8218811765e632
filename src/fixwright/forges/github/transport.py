"""One request through PyGithub, sent once, and GitHub's two rate limits.

PyGithub's own retry is off: it sends a POST again without looking, and may sleep for an hour.
"""

import json
import re
import threading
import time
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from fixwright.domain.errors import Refusal
from fixwright.domain.text import one_line
from fixwright.forges.api import Json, RateLimits, Unanswered

if TYPE_CHECKING:
    from github.Requester import Requester

API_VERSION = "2022-11-28"  # every Enterprise Server has it, and it has `merge_commit_sha`
TIMEOUT_S = 20
BETWEEN_WRITES_S = 1  # as GitHub asks, to stay under its secondary limit

rate_limits = RateLimits("GitHub")

_thread = threading.local()
_write_lock = threading.Lock()
_last_write: dict[str, float] = {}


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str]
    text: str

    @property
    def data(self) -> Any:
        return json.loads(self.text) if self.text else None

    @property
    def next_page(self) -> str | None:
        link = re.search(r'<([^>]+)>;\s*rel="next"', self.headers.get("link", ""))
        return link[1] if link else None

    @property
    def error_message(self) -> str:
        """GitHub puts it in `message`, in `errors`, or in both."""
        try:
            errors = self.data.get("errors") or []
            parts = [self.data.get("message", ""), *map(_message_of, errors)]
        except (ValueError, AttributeError):
            return "no explanation"
        return one_line(" ".join(parts), 500)


def exchange(
    api: str, token: str | None, method: str, url: str, body: Json | None, etag: str | None
) -> Reply:
    headers = {"Accept": "application/vnd.github+json"} | ({"If-None-Match": etag} if etag else {})
    if method != "GET":
        _pace(api)
    try:
        answer = _requester(api, token).requestJson(method, url, headers=headers, input=body)
    except OSError as error:
        raise Unanswered(one_line(str(error), 300)) from None
    except RuntimeError as error:  # a redirect to another host or scheme
        raise Refusal("forge_refused", f"Check GITHUB_API_URL. {error}") from None

    reply = Reply(*answer)
    if reply.status >= 500 or reply.status == 408:
        raise Unanswered(f"It answered {reply.status}.")
    if reply.status < 300 and reply.status != 204:
        try:
            json.loads(reply.text)
        except ValueError:
            raise Unanswered("Its answer was not JSON.") from None
    return reply


def _requester(api: str, token: str | None) -> "Requester":
    """PyGithub keeps the request in flight on its connection, so each thread has its own."""
    from github import Auth, Github

    if getattr(_thread, "key", None) != (api, token):
        _thread.requester = Github(
            auth=Auth.AppAuthToken(token) if token else None,  # "Bearer", which suits every kind
            base_url=api,
            timeout=TIMEOUT_S,
            user_agent="fixwright",
            retry=None,
            seconds_between_requests=None,
            seconds_between_writes=None,
            api_version=API_VERSION,
        ).requester
        _thread.key = api, token
    requester: Requester = _thread.requester
    return requester


def _pace(api: str) -> None:
    url = urlsplit(api)
    if url.scheme == "http" or url.hostname in ("localhost", "127.0.0.1", "::1"):
        return
    with _write_lock:
        if api in _last_write:
            time.sleep(max(0, _last_write[api] + BETWEEN_WRITES_S - time.monotonic()))
        _last_write[api] = time.monotonic()


def _message_of(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    return str(error.get("message") or f"{error.get('field')} is {error.get('code')}")


def note_rate_limit(account: str, reply: Reply) -> bool:
    """Whether `reply` is a rate limit. If so, the whole process holds off that account."""
    if not _is_limit(reply):
        rate_limits.note_answered(account)
        return False
    rate_limits.note_reached(account, _asked_wait_s(reply))
    return True


def _is_limit(reply: Reply) -> bool:
    if reply.status != 403:
        return reply.status == 429
    return (
        "retry-after" in reply.headers
        or reply.headers.get("x-ratelimit-remaining") == "0"
        or any(words in reply.error_message.lower() for words in ("rate limit", "abuse detection"))
    )


def _asked_wait_s(reply: Reply) -> float | None:
    try:
        if "retry-after" in reply.headers:
            return float(reply.headers["retry-after"])
        if reply.headers.get("x-ratelimit-remaining") == "0":
            date = reply.headers.get("date")  # GitHub's clock, since ours may be wrong
            now = parsedate_to_datetime(date).timestamp() if date else time.time()
            return max(1, float(reply.headers["x-ratelimit-reset"]) - now)
    except (KeyError, ValueError):
        pass
    return None
