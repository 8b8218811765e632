"""Errors that people and callers see. Each has a stable code and says what to do."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, Literal, Self, cast

from fixwright.domain.record import Record
from fixwright.domain.redaction import redact

Credential = Literal[
    "service", "github", "gitlab", "git", "model", "prometheus", "kubernetes", "mcp"
]


class Problem(Record):
    """An error as it travels and as it is stored."""

    code: str
    message: str
    retryable: bool = False


class Refusal(Exception):
    """Something cannot be done. Asking again will not help, unless this is an `Outage`.

    `Refusal(..., retryable=True)` returns an `Outage`.
    `credential` says which one is missing or was refused. It does not travel with the problem, so
    only the component that holds the credential counts the failure.
    """

    def __new__(cls, *args: Any, **options: Any) -> Self:
        kind = Outage if cls is Refusal and options.get("retryable") else cls
        return cast(Self, Exception.__new__(kind, *args))

    def __init__(
        self,
        code: str,
        message: str,
        *,
        retryable: bool = False,
        credential: Credential | None = None,
    ) -> None:
        self.credential = credential
        retryable = retryable or isinstance(self, Outage)
        self.problem = Problem(code=code, message=redact(message), retryable=retryable)
        super().__init__(self.problem.message)

    @property
    def code(self) -> str:
        return self.problem.code

    @staticmethod
    def of(problem: Problem) -> "Refusal":
        if problem.code == "bad_input":
            return BadInput(problem.message)
        return Refusal(problem.code, problem.message, retryable=problem.retryable)


class Outage(Refusal):
    """A temporary failure: the same request is worth trying again."""


class BadInput(Refusal):
    """A file, flag or setting that a person has to correct."""

    def __init__(self, message: str) -> None:
        super().__init__("bad_input", message)


class Parked(Outage):
    """The job cannot go on yet. It resumes by itself after `wait_s`."""

    def __init__(self, code: str, message: str, wait_s: float) -> None:
        super().__init__(code, message)
        self.wait_s = wait_s


class Held(Parked):
    """The work waits for a person. Their answer wakes it, and `wait_s` is only a fallback."""

    CODE = "held"

    def __init__(self, message: str, wait_s: float) -> None:
        super().__init__(self.CODE, message, wait_s)


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to append to an error, or nothing when no known name is close."""
    close = get_close_matches(name, sorted(known), n=1, cutoff=cutoff)
    return f" Did you mean {close[0]}?" if close else ""
