"""Calling a forge's API when any answer may be lost, or a rate limit may be reached.

A read is simply asked again. A write is sent only from inside `retry`, by a function that first
looks whether it is still needed, so that trying again never does it twice.
"""

import time
from collections.abc import Callable, Collection
from typing import Any, Protocol, TypeVar

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from fixwright.domain.errors import Credential, Outage, Parked, Refusal

ATTEMPTS = 4
FIRST_WAIT_S = 60
LONGEST_WAIT_S = 3600

Json = dict[str, Any]
T = TypeVar("T")


class Unanswered(Exception):
    """The request may or may not have had its effect."""


class Denied(Refusal):
    """The forge received the request and refused it. `reason` is its own, in lower case."""

    def __init__(
        self, message: str, status: int, reason: str, credential: Credential | None = None
    ) -> None:
        super().__init__("forge_refused", message, credential=credential)
        self.status = status
        self.reason = reason


class Reader(Protocol):
    def get(self, path: str) -> Json: ...

    def find(self, path: str, absent: Collection[int] = (404,)) -> Json | None:
        """None if the forge answers with one of those statuses."""
        try:
            return self.get(path)
        except Denied as denied:
            if denied.status in absent:
                return None
            raise


def retry(attempt: Callable[[], T], server: str, first_pause_s: float) -> T:
    retrying = Retrying(
        retry=retry_if_exception_type(Unanswered),
        stop=stop_after_attempt(ATTEMPTS),
        wait=wait_exponential(multiplier=first_pause_s),
        reraise=True,
    )
    try:
        return retrying(attempt)
    except Unanswered as last:
        message = f"{server} failed {ATTEMPTS} times in a row. {last}"
        raise Outage("repository_unavailable", message) from None


class RateLimits:
    """The accounts on one forge that the whole process holds off."""

    def __init__(self, forge: str) -> None:
        self._forge = forge
        self._held_until: dict[str, float] = {}
        self._strikes: dict[str, int] = {}

    def note_answered(self, account: str) -> None:
        self._strikes.pop(account, None)

    def note_reached(self, account: str, asked_wait_s: float | None) -> None:
        strikes = self._strikes[account] = self._strikes.get(account, 0) + 1
        wait_s = FIRST_WAIT_S * 2 ** (strikes - 1) if asked_wait_s is None else asked_wait_s
        self._held_until[account] = time.monotonic() + min(wait_s, LONGEST_WAIT_S)

    def wait_out(self, account: str, max_wait_s: float) -> None:
        """Raises `Parked` if that would take any longer."""
        wait_s = self._held_until.get(account, 0) - time.monotonic()
        if wait_s > max_wait_s:
            message = f"{self._forge}'s rate limit is reached. Work resumes in {wait_s:.0f} s."
            raise Parked("repository_unavailable", message, wait_s)
        if wait_s > 0:
            time.sleep(wait_s)
