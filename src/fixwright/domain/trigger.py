"""What a case is about. Each kind gives its group's key, its title and its policy.

Other code and SQL read the policy, and never list kinds.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Annotated, ClassVar, Literal, get_args

from pydantic import Field, TypeAdapter

from fixwright.domain.forge import CiRun
from fixwright.domain.record import JsonObject, Record, digest_of

Origin = Literal[
    "feed", "exception", "submission", "verify", "fix", "issue", "alert", "finding", "ci"
]
Quota = Literal["defects", "outages", "incidents", "runs"]


@dataclass(frozen=True)
class Policy:
    origin: Origin
    """What commands and pages call it."""
    agent: Literal["coordinator", "incident", None] = "coordinator"
    """The agent that takes it to its outcome. With none, whoever opened it does."""
    brief: Literal["observations", "crash", "complaint", None] = None
    """What that agent is told."""
    quota: Quota | None = None
    """The hourly limit that it counts against."""
    is_observed: bool = False
    """It holds observations, which a retry hands to a new case."""
    is_replayed: bool = False
    """The service's traffic is replayed on its candidates."""
    is_crash: bool = False
    is_one_defect: bool = False
    """Its group is narrow, so a pull request for some of it answers the rest."""
    is_outage: bool = False
    """A dependency was down, so no agent works on it unless a person retries it."""
    is_unjudged: bool = False
    """Nothing says that it is wrong until a model has read the contract."""
    is_asked_for: bool = False
    """A person wants this very case, so a pull request that was closed does not answer it."""
    is_one_shot: bool = False
    """A person waits at a terminal, and the case lives only as long as their command."""
    has_issue: bool = False
    """Its progress is reported on an issue."""
    awaits_green: bool = False
    """It is about a failed run, so its report is made by running tests, and a green run ends it."""
    instead_of_retry: str = ""
    """What to do instead, if it cannot be retried."""

    @property
    def is_flagged(self) -> bool:
        """Its observations were found wrong only once stored, in a way that replay cannot judge."""
        return self.is_observed and not self.is_replayed

    @property
    def is_defect(self) -> bool:
        """It is about a fault in the code, which agents are to repair."""
        return self.brief is not None and not self.is_outage

    @property
    def awaits_traffic(self) -> bool:
        """After a merge, the service's traffic shows whether the fix holds."""
        return self.is_observed and not self.is_unjudged


_OBSERVED = Policy(
    "feed", brief="observations", quota="defects", is_observed=True, is_replayed=True
)
_CRASH = replace(_OBSERVED, origin="exception", brief="crash", is_crash=True, is_one_defect=True)


class BaseTrigger(Record):
    policy: ClassVar[Policy]

    service: str

    @property
    @abstractmethod
    def about(self) -> str:
        """What distinguishes it from others of its kind. A case's JSON gives it as `operation`."""

    @property
    def broken_rules(self) -> list[str]:
        return []

    @property
    def key(self) -> str:
        """Its group. Triggers with one key are one defect, until a run shows otherwise."""
        return _key_of(self.service, self.about, *self.broken_rules)

    @property
    def title(self) -> str:
        return f"{self.policy.origin} {self.about}"


@lru_cache(maxsize=1024)
def _key_of(service: str, about: str, *details: str) -> str:
    return digest_of([service, about, details])[:24]


class RouteTrigger(BaseTrigger):
    """Observations of one operation. Input values play no part in it."""

    operation: str

    @property
    def about(self) -> str:
        return self.operation


class ViolationTrigger(RouteTrigger):
    policy = _OBSERVED

    kind: Literal["violation"] = "violation"
    rules: list[str]

    @property
    def broken_rules(self) -> list[str]:
        return self.rules

    @property
    def title(self) -> str:
        return f"{self.operation} breaks {', '.join(self.rules)}"


class FlagTrigger(RouteTrigger):
    """Answers that break one place in the OpenAPI file, or one check across requests.

    What is wrong with them depends on other requests and on stored data, so replay cannot tell.
    """

    policy = replace(_OBSERVED, is_replayed=False, is_one_defect=True)

    kind: Literal["flag"] = "flag"
    rule: str

    @property
    def broken_rules(self) -> list[str]:
        return [self.rule]

    @property
    def key(self) -> str:
        return _key_of(self.service, self.operation, "", self.kind, self.rule)

    @property
    def title(self) -> str:
        return f"{self.operation} breaks {self.rule}"


class SampleTrigger(RouteTrigger):
    policy = replace(_OBSERVED, is_unjudged=True)

    kind: Literal["sample"] = "sample"

    @property
    def title(self) -> str:
        return f"{self.operation}, sampled"


class ServerErrorTrigger(RouteTrigger):
    """A 5xx that came with no exception."""

    policy = _CRASH

    kind: Literal["server_error"] = "server_error"
    status: int

    @property
    def key(self) -> str:
        return _key_of(self.service, self.operation, "", self.kind, str(self.status))

    @property
    def title(self) -> str:
        return f"{self.operation} answers {self.status}"


class Place(Record):
    path: str
    function: str
    """Empty if it has no name, and its line in the source is not known."""


class ExceptionTrigger(BaseTrigger):
    policy = _CRASH

    kind: Literal["exception"] = "exception"
    type: str
    places: list[Place]
    """The innermost first. They are the deployed ones if none lies in the repository."""
    operation: str = ""
    """Only where no function is known, as when a framework refuses what a handler returned."""

    @property
    def about(self) -> str:
        where = f"on {self.operation}" if self.operation else f"in {self.places[0].function}"
        return f"{self.type} {where}" + (f" ({self.places[0].path})" if self.places else "")

    @property
    def key(self) -> str:
        places = (part for each in self.places for part in (each.path, each.function))
        return _key_of(self.service, self.type, "", self.kind, self.operation, *places)

    @property
    def title(self) -> str:
        return self.about


class OutageTrigger(BaseTrigger):
    """One outage breaks every function that it meets, so their frames play no part in it."""

    policy = replace(_CRASH, quota="outages", is_outage=True)

    kind: Literal["outage"] = "outage"
    symptom: str
    """An exception's type, or a route and its status."""

    @property
    def about(self) -> str:
        return f"{self.symptom}, an outage"

    @property
    def title(self) -> str:
        return self.about


class ReportTrigger(BaseTrigger):
    """A bug report or failing tests, given to `fix`."""

    policy = Policy(
        "fix",
        agent=None,
        brief="complaint",
        is_asked_for=True,
        is_one_shot=True,
        instead_of_retry="Run `fix` again.",
    )

    kind: Literal["report"] = "report"
    summary: str

    @property
    def about(self) -> str:
        return self.summary


class IssueTrigger(BaseTrigger):
    policy = Policy(
        "issue",
        brief="complaint",
        quota="defects",
        is_asked_for=True,
        has_issue=True,
        instead_of_retry="Take the label off its issue, and put it on again.",
    )

    kind: Literal["issue"] = "issue"
    repository: str
    number: int

    @property
    def about(self) -> str:
        return f"{self.repository}#{self.number}"


class FailedRunTrigger(BaseTrigger):
    """Its cases count apart, so that a busy branch which stays red keeps no crash waiting."""

    policy = Policy("ci", brief="complaint", quota="runs", awaits_green=True)

    kind: Literal["failed_run"] = "failed_run"
    run: CiRun
    last_green: str | None
    """The commit of the last run of that name to pass."""

    @property
    def about(self) -> str:
        return self.run.name

    @property
    def key(self) -> str:
        return _key_of(self.service, self.about, "", self.kind)

    @property
    def title(self) -> str:
        return f"{self.run.name} fails at {self.run.commit[:12]}"


class AlertTrigger(BaseTrigger):
    policy = Policy("alert", agent="incident", quota="incidents")

    kind: Literal["alert"] = "alert"
    name: str

    @property
    def about(self) -> str:
        return self.name


class FindingTrigger(BaseTrigger):
    """The defect that an incident's rollback has left in the repository."""

    policy = Policy("finding", brief="complaint", is_asked_for=True)

    kind: Literal["finding"] = "finding"
    incident: str

    @property
    def about(self) -> str:
        return self.incident


class SubmissionTrigger(BaseTrigger):
    """A repair that a client has posted."""

    policy = Policy(
        "submission", agent=None, is_replayed=True, instead_of_retry="Submit the change again."
    )

    kind: Literal["submission"] = "submission"
    task_key: str

    @property
    def about(self) -> str:
        return self.task_key


class ChangeTrigger(BaseTrigger):
    """Somebody's change, given to `verify`."""

    policy = Policy(
        "verify", agent=None, is_one_shot=True, instead_of_retry="Verify the change again."
    )

    kind: Literal["change"] = "change"
    commits: str

    @property
    def about(self) -> str:
        return self.commits


AnyTrigger = (
    ViolationTrigger
    | FlagTrigger
    | SampleTrigger
    | ServerErrorTrigger
    | ExceptionTrigger
    | OutageTrigger
    | ReportTrigger
    | IssueTrigger
    | FailedRunTrigger
    | AlertTrigger
    | FindingTrigger
    | SubmissionTrigger
    | ChangeTrigger
)
Trigger = Annotated[AnyTrigger, Field(discriminator="kind")]

_READER = TypeAdapter[AnyTrigger](Trigger)


def read_trigger(stored: JsonObject) -> Trigger:
    return _READER.validate_python(stored)


def kinds_where(holds: Callable[[Policy], bool]) -> list[str]:
    """For SQL: the kinds whose policy satisfies the predicate."""
    kinds = get_args(AnyTrigger)
    return [each.model_fields["kind"].default for each in kinds if holds(each.policy)]
