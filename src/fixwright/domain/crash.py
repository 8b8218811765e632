"""Crashes: what counts as one, its fingerprint, its impact, and its place in the repository."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from hashlib import blake2b
from itertools import groupby
from typing import ClassVar

from fixwright.domain.instants import instant
from fixwright.domain.observation import Observation, Raised, without_ids
from fixwright.domain.profile import Exceptions
from fixwright.domain.record import JsonObject, Record, digest_of
from fixwright.domain.text import counted

GATEWAY_STATUSES = frozenset({502, 503, 504})

_INFRASTRUCTURE_TYPES = re.compile(
    r"""(?x)
      Connection(?:Refused|Reset|Aborted|Closed|Lost|Failure|TimedOut|(?:DoesNotExist)?Error)
    | ^ConnectError$ | CannotConnect | BrokenPipe | ClientDisconnect | ClientAbort | UnreadablePost
    | ServerDisconnected | RemoteDisconnected | TooManyConnections | AdminShutdown
    | ^(?:Read|Write|Connect|Pool|Network|Socket|Gateway|API)?Timeout$ | Timeout(?:Error|Exception)$
    | [dD]eadlineExceeded | ServiceUnavailable | MaxRetriesPerRequest
    | HostNot(?:Found|Reachable) | NameResolution | ^gaierror$
    | ServerSelection | MongoNetwork | AutoReconnect | PrismaClientInitialization
    | ^E(?:CONN[A-Z]+|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NETUNREACH|NOSPC)$
    """
)
# For types that stand for defects too, as a driver's does for a missing column.
_INFRASTRUCTURE_MESSAGES = re.compile(
    r"""(?ix)
      connection\ (?:refused|reset|timed\ out|terminated|failed|already\ closed|is\ closed)
    | (?:could\ not|can't|cannot|unable\ to|failed\ to)\ (?:connect\ to|translate\ host)
    | can't\ reach\ database | timeout\ exceeded\ when\ trying\ to\ connect
    | connection\ to\ server\ .*failed | server\ (?:closed\ the\ connection|has\ gone\ away)
    | lost\ connection | terminating\ connection | closed\ unexpectedly | too\ many\ connections
    | database\ system\ is\ (?:starting\ up|shutting\ down|in\ recovery)
    | unable\ to\ open\ database | database\ is\ locked | disk\ i/o\ error | no\ space\ left
    | network\ is\ unreachable | no\ route\ to\ host | socket\ hang\ up | request\ aborted
    | buffering\ timed\ out | timeout\ of\ \d+ms\ exceeded
    | i/o\ timeout | deadline\ exceeded | context\ canceled | broken\ pipe
    | \bE(?:CONNREFUSED|CONNRESET|TIMEDOUT|PIPE|NOTFOUND|AI_AGAIN|HOSTUNREACH|NOSPC)\b
    """
)
_PROGRAMMING_ERRORS = re.compile(
    r"(?:Type|Attribute|Name|UnboundLocal|Key|Index|Value|ZeroDivision|Assertion|Reference|Range"
    r"|Syntax|Validation|Integrity|Data|Programming)Error"
)

EXACT_CALLERS = 1_024
_HASHES = 2**48


def server_status(observation: Observation) -> int | None:
    """Its HTTP status, if that is a 5xx."""
    status = observation.result.get("status")
    return int(status) if isinstance(status, int | float) and 500 <= status < 600 else None


def has_crashed(observation: Observation) -> bool:
    raised = observation.exception
    return bool(server_status(observation) or (raised and not raised.handled))


def is_ignored(observation: Observation, settings: Exceptions) -> bool:
    """A 5xx with no exception has its status for a type."""
    raised = observation.exception
    types = [raised.type, raised.name] if raised else [str(server_status(observation))]
    environment = (observation.environment or "").casefold()
    return any(fnmatchcase(name, each) for name in types for each in settings.ignore_types) or any(
        environment and fnmatchcase(environment, each.casefold())
        for each in settings.ignore_environments
    )


def fingerprint(observation: Observation) -> str:
    """Crashes with one fingerprint are sure to be of one group, so only one has to be mapped."""
    raised, route = observation.exception, without_ids(observation.operation)
    if raised is None:
        return digest_of([observation.revision, route, server_status(observation)])[:24]
    own = [frame for each in raised.chain for frame in each.frames if not frame.is_installed]
    stacks = [(each.name, _places(each)) for each in raised.chain]
    return digest_of(
        [observation.revision, is_infrastructure_failure(raised), stacks, "" if own else route]
    )[:24]


def _places(raised: Raised) -> list[tuple[object, ...]]:
    """The line number tells apart functions that have one name, or none."""
    innermost = next((each for each in reversed(raised.frames) if not each.is_installed), None)
    return [
        (
            each.path,
            each.function,
            *((each.line, each.column) if each is innermost or not each.name else ()),
        )
        for each in raised.frames
    ]


def is_infrastructure_failure(raised: Raised) -> bool:
    """It, or what caused it, is a lost connection, a timeout or a full disk.

    A mistake in the code that handles one is a defect like any other.
    """
    for each in raised.chain:
        if is_programming_error(each):
            return False
        if _INFRASTRUCTURE_TYPES.search(each.name) or _INFRASTRUCTURE_MESSAGES.search(each.message):
            return True
    return False


def is_programming_error(raised: Raised) -> bool:
    """Its type is one that only code or its data causes. Node's `fetch` misuses one of them."""
    return bool(_PROGRAMMING_ERRORS.fullmatch(raised.name)) and raised.message != "fetch failed"


@dataclass(frozen=True)
class Impact:
    """How much harm a crash has done, in a size that does not grow with it."""

    exact_callers: ClassVar[int] = EXACT_CALLERS

    requests: int
    caller_hashes: list[int]
    """The smallest few. How closely they lie gives the number of all, to within about 3%."""
    first_at: float
    last_at: float

    @classmethod
    def of_one(cls, caller: str | None, at: float) -> "Impact":
        hashes = [int(blake2b(caller.encode(), digest_size=6).hexdigest(), 16)] if caller else []
        return cls(1, hashes, at, at)

    @classmethod
    def total(cls, parts: Iterable["Impact"]) -> "Impact":
        parts = list(parts)
        return cls(
            sum(each.requests for each in parts),
            sorted(set[int]().union(*(each.caller_hashes for each in parts)))[
                : cls.exact_callers + 1
            ],
            min(each.first_at for each in parts),
            max(each.last_at for each in parts),
        )

    @property
    def is_exact(self) -> bool:
        return len(self.caller_hashes) <= self.exact_callers

    @property
    def callers(self) -> int:
        """0 where the service does not say who asked."""
        if self.is_exact:
            return len(self.caller_hashes)
        return min(self.requests, round(self.exact_callers * _HASHES / self.caller_hashes[-1]))

    def plain(self) -> JsonObject:
        seen = {"first_seen": instant(self.first_at), "last_seen": instant(self.last_at)}
        return {"requests": self.requests, "callers": self.callers, **seen}

    def __str__(self) -> str:
        about = "" if self.is_exact else "about "
        callers = f" from {about}{counted(self.callers, 'caller')}" if self.callers else ""
        return counted(self.requests, "request") + callers


class CrashSite(Record):
    """An exception and the innermost function of the repository that it passed through.

    Lines are those of the case's base, and the path is relative to the profile's `root`.
    """

    type: str
    path: str
    function: str
    """Empty for a function that has no name."""
    line: int | None
    lines: tuple[int, int] | None
    """The first and last line of that function, if it was found."""


class LocatedFrame(Record):
    path: str
    """From `root` if it is in the repository."""
    function: str
    line: int | None
    in_repository: bool = False
    is_dependency: bool = False

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        is_known = self.in_repository or self.is_dependency
        note = "" if is_known else " (not found in the repository)"
        return f"{place} in {self.function or '<anonymous>'}{note}"


class Excerpt(Record):
    """The source of one frame."""

    path: str
    first: int
    last: int
    line: int | None
    text: str
    variables: dict[str, object]
    commits: list[str]
    """The last few that touched these lines."""

    @property
    def numbered(self) -> str:
        """With an arrow at the frame's line."""
        width = len(str(self.last))
        return "\n".join(
            f"{'→' if number == self.line else ' '} {number:>{width}}  {text}"
            for number, text in enumerate(self.text.split("\n"), self.first)
        )

    @property
    def failing_line(self) -> str:
        lines = self.text.split("\n")[self.line - self.first :] if self.line else []
        return lines[0].strip() if lines else ""


class Crash(Record):
    """One occurrence, with stand-ins for what is private."""

    observation: str
    type: str
    message: str
    frames: list[LocatedFrame]
    """The outermost first."""
    related: list[str]
    """The exceptions that caused it, or that it was wrapped in."""
    site: CrashSite | None
    excerpts: list[Excerpt]
    """The innermost first."""

    @property
    def trace(self) -> str:
        """Of each run of dependencies' frames, only the last is spelt out."""
        lines = []
        for is_dependency, frames in groupby(self.frames, lambda each: each.is_dependency):
            run = [text for text, _ in groupby(map(str, frames))]
            if is_dependency and run[1:]:
                run = [f"({counted(len(run) - 1, 'frame')} in dependencies)", run[-1]]
            lines += [f"  {each}" for each in run]
        chained = (f"Chained with {each}" for each in self.related)
        return "\n".join([*lines, f"{self.type}: {self.message}".rstrip(": "), *chained])
