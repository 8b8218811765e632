"""An intake is a module that knows one outside format, and neither web server nor database.

A `ReceivingIntake` declares routes. `web.receiver` authenticates each request, bounds it, hands it
to the route's `read`, and stores what that found before it asks for the answer.

A `PollingIntake` has a generator. The coordinator's `polling` runs it on a timer, and stores each
thing that it yields before it asks for the next.

Either may find the same thing twice. An observation with the id, time and content of a stored
one is a repeat, so take the id and the time from the input, never from the clock.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Literal, NamedTuple, Protocol, runtime_checkable

from fixwright.capabilities.contract import Ask, ReplyT
from fixwright.domain.bug_report import BugReport
from fixwright.domain.deduplication import Checkpoint
from fixwright.domain.errors import Refusal
from fixwright.domain.incident import Alert
from fixwright.domain.observation import Malformed, Observation
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject, Record, canonical
from fixwright.domain.traces import TracePart
from fixwright.domain.trigger import Trigger

JSON = "application/json"

# What any intake can find.


@dataclass(frozen=True)
class Observed:
    """Whole observations, which the rules judge. `records` is read a page at a time."""

    records: Iterable[Observation | Malformed]


@dataclass
class Telemetry:
    """Exceptions and the requests that they hurt. It holds too little for a rule to judge."""

    observations: list[Observation] = field(default_factory=list)
    parts: list[TracePart] = field(default_factory=list)
    """What cannot be judged without the rest of its trace."""
    faults: list[str] = field(default_factory=list)
    """What is wrong with each item that could not be read."""
    releases: set[str] = field(default_factory=set)
    """The revisions that it names, also where nothing went wrong."""


@dataclass(frozen=True)
class Alerts:
    """Each goes to the services whose `incidents.match` its labels fit."""

    alerts: Sequence[Alert]


Found = Observed | Telemetry | Alerts


@dataclass
class Stored:
    """The result of storing `Observed` or `Alerts`. Telemetry is not counted."""

    new: int = 0
    repeated: int = 0
    invalid: int = 0
    faults: list[str] = field(default_factory=list)
    """What is wrong with the first few invalid ones."""
    unmatched: list[str] = field(default_factory=list)
    """The names of alerts that fit no service."""


# Receiving. A credential's `scheme` is its name in the OpenAPI description.


@dataclass(frozen=True)
class ObserverToken:
    """A bearer token from `fixwright token create SERVICE --role observer`. It names a service."""


@dataclass(frozen=True)
class DsnKey:
    """That token as the key of a DSN: in a header, else in the query, else in the body's start."""

    scheme: str
    description: str
    header: str
    in_header: Callable[[str], str]
    parameter: str
    in_body: Callable[[bytes], str]


@dataclass(frozen=True)
class SharedToken:
    """A bearer token that the operator has put in an environment variable."""

    scheme: str
    variable: str


@dataclass(frozen=True)
class Signature:
    """A header with the body's HMAC-SHA256 in hexadecimal, keyed by an environment variable."""

    scheme: str
    variable: str
    header: str


Credential = ObserverToken | DsnKey | SharedToken | Signature


@dataclass(frozen=True)
class Delivery:
    """An authenticated request, and what an intake may ask about the installed services."""

    headers: Mapping[str, str]
    query: Mapping[str, str]
    body: bytes
    """Decompressed, and within FIXWRIGHT_REQUEST_BYTES."""
    service: str
    """The one that the credential names. Empty for a shared token or a signature."""
    services: Callable[[], Sequence[str]]
    profile_of: Callable[[str], Profile]
    caller_key_of: Callable[[str], bytes]
    """The key with which to hash who called a service."""


class Reply(NamedTuple):
    body: bytes
    media_type: str
    headers: Mapping[str, str] = {}

    @classmethod
    def of(cls, record: Record) -> "Reply":
        return cls(canonical(record.plain()), JSON)


@dataclass(frozen=True)
class Received:
    found: Found | None
    answer: Callable[[Stored], Record | Reply]
    """Called once `found` is stored. It may still raise a `Refusal`."""
    service: str = ""
    """Whose observations or telemetry they are. It counts only if the credential names none."""


@dataclass(frozen=True)
class Encodings:
    """For the OpenAPI description of a route whose answers and refusals are not our records."""

    schemas: Mapping[str, JsonObject]
    success: str
    refusal: str


def problem_reply(refusal: Refusal, _status: HTTPStatus, _headers: Mapping[str, str]) -> Reply:
    return Reply.of(refusal.problem)


@dataclass(frozen=True, kw_only=True)
class Route:
    """A POST route on the viewer's address."""

    path: str
    aliases: Sequence[str] = ()
    """Other spellings of the path, which the description leaves out."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    """The description of each `{parameter}` in the path."""
    name: str
    description: str
    credential: Credential
    accepts: Mapping[str, JsonObject]
    """The body's schema, by media type. It is only described, and `read` gets any body."""
    accepts_compressed: bool = False
    is_telemetry: bool = False
    """It counts against FIXWRIGHT_TELEMETRY_PER_S, and refuses with the statuses that Sentry and
    OTLP agree on. A small body is read on the event loop, so `read` must be quick."""
    read: Callable[[Delivery], Received]
    """Raises a `Refusal` if the body cannot be read at all."""
    status: HTTPStatus = HTTPStatus.ACCEPTED
    answers: type[Record] | Encodings
    refuse: Callable[[Refusal, HTTPStatus, Mapping[str, str]], Reply] = problem_reply
    """Is given the status, and the request's headers."""


@runtime_checkable
class ReceivingIntake(Protocol):
    def routes(self) -> Sequence[Route]: ...


# Polling.

Source = Literal["service", "forge"]
"""A service is polled every `evidence.poll_s`, unless too many of its violations wait for a case.
A forge is polled every `publication.poll_s`, and whenever a webhook comes from it."""


@dataclass(frozen=True)
class Report:
    """A repair is called for. While the service has no room for it, it is not stored, so each
    poll has to find it again."""

    trigger: Trigger
    occurrence: int | str | None
    """Tells this request from an earlier one with the same trigger. Each gets one case."""
    bug_report: BugReport | None
    """None if the case has to find out what is wrong."""


@dataclass(frozen=True)
class FeedPosition:
    """Where the service's feed was left. A service has one, and only the `feed` intake moves it."""

    cursor: str | None
    checkpoint: Checkpoint
    has_problem: bool
    """The last poll failed."""
    observed_at: float | None
    """The service's own time for the newest observation that was read."""


@dataclass(frozen=True)
class FeedAdvance:
    """A page, and the position after it. They are stored together, or not at all."""

    observations: Sequence[Observation]
    invalid: Sequence[str]
    cursor: str | None
    checkpoint: Checkpoint
    is_last: bool
    problem: str | None


@dataclass(frozen=True)
class FeedRewind:
    """The feed is to be read again from its start."""

    why: str
    checkpoint: Checkpoint


Polled = Found | Report | FeedAdvance | FeedRewind


class Asker(Protocol):
    def __call__(self, ask: Ask[ReplyT], /) -> ReplyT: ...


@dataclass(frozen=True)
class PollContext:
    profile: Profile
    ask: Asker
    """Calls a capability for this service. The tools hold the credentials."""
    position: FeedPosition


@runtime_checkable
class PollingIntake(Protocol):
    SOURCE: Source

    def poll(self, context: PollContext) -> Iterator[Polled]:
        """A `Refusal` is shown as the service's problem, and the next poll tries again."""


Intake = ReceivingIntake | PollingIntake
