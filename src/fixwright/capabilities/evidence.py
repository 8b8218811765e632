"""What the running service says and what it stored."""

from typing import Any

from pydantic import Field

from fixwright.capabilities.contract import Ask
from fixwright.domain.errors import Refusal
from fixwright.domain.fields import lookup, same
from fixwright.domain.observation import Observation, Raised
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.rules import Breach
from fixwright.domain.suspects import CONTRACT_READING, ContractFinding, ReplaySet

POOL = 200
"""A case's sample is drawn from so many of its observations: half the oldest, half the newest."""
EARLIER = 20
"""How many related observations a replay sends before each of its own."""

BAD_EVIDENCE, UNAVAILABLE = "bad_evidence", "service_unavailable"
"""The codes of a service's answer that cannot be used, and of a fault that may pass."""


class FeedPage(Record):
    observations: list[Observation]
    invalid: list[str]
    next: str | None

    @property
    def size(self) -> int:
        return len(self.observations) + len(self.invalid)


class ReadFeed(Ask[FeedPage]):
    after: str | None = None
    limit: int = 500


class Suspect(Record):
    """An observation with stand-ins for its private values, and the checks that it failed."""

    id: str
    operation: str
    request: JsonObject
    result: JsonObject
    breaches: list[Breach]
    exception: Raised | None = None


class ShownObservation(Suspect):
    at: str
    revision: str
    suspect: bool
    """False for a healthy one that replay compares."""


class Shown(Record):
    """A case's sample as anyone may see it, stored while the profile still says what is private."""

    observations: list[ShownObservation]


class Suspects(Record):
    count: int
    """All that the case holds; `sample` is a bounded, varied part of them."""
    sample: list[Suspect]
    through: str | None
    """The newest observation that the sample was drawn from."""
    transcript: str = ""
    """The sample in order, with the requests around it, where one request does not show enough."""

    def admissible(self, findings: list[ContractFinding]) -> list[ContractFinding]:
        """Where a rule is broken, it alone says what is right. Otherwise findings must."""
        if any(each.rule != CONTRACT_READING for seen in self.sample for each in seen.breaches):
            return []
        if not findings:
            raise Refusal("no_findings", "No rule is broken, so say what is wrong in `findings`.")

        return [self._checked(each) for each in findings]

    def _checked(self, finding: ContractFinding) -> ContractFinding:
        """A model names an observation by its id, or by its number in the transcript."""
        named = {f"{sign}{n}": seen for n, seen in enumerate(self.sample, 1) for sign in ("#", "")}
        seen = ({**named, **{each.id: each for each in self.sample}}).get(finding.observation)
        if seen is None:
            raise Refusal("bad_finding", f"This case has no observation {finding.observation}.")
        if same(lookup({"result": seen.result}, finding.field), finding.expected):
            raise Refusal("bad_finding", f"{finding.observation} already has that {finding.field}.")
        return finding.model_copy(update={"observation": seen.id})


class Sample(Record):
    """The ids behind `Suspects`, as they are stored with the case."""

    suspects: list[str]
    healthy: list[str]
    through: str | None
    before_flags: list[str] = Field([], exclude_if=lambda ids: not ids)
    """The earlier requests that show a flagged suspect to be wrong."""

    @property
    def named(self) -> list[str]:
        return [*self.suspects, *self.healthy, *self.before_flags]


class Uncovered(Record):
    """The suspects that are left to repair, when pull requests already fix the others."""

    suspects: list[str]


class GetSuspects(Ask[Suspects]):
    pass


class GetReplaySet(Ask[ReplaySet]):
    pass


class Routes(Record):
    routes: list[str]
    """One for each operation, in their order."""


class GetRoutes(Ask[Routes]):
    operations: list[str]


class StoredRecord(Record):
    observation: str
    stored: Any


class GetStoredRecord(Ask[StoredRecord]):
    observation: str


class Release(Record):
    reported: Any


class GetRelease(Ask[Release]):
    pass


class ServiceRules(Record):
    rules: list[JsonObject]


class GetRules(Ask[ServiceRules]):
    pass


class ProposedCheck(Record):
    """An addition to the profile, and what it made of the traffic around the case's sample."""

    text: str
    requests: int
    covers: int
    flags: int


class TryCheck(Ask[ProposedCheck]):
    text: str


class PrivateValue(Record):
    field: str
    text: str
    """The private value, as the text spells it. So the caller learns none that it did not have."""
    stand_in: str
    in_sample: bool
    """It is of an observation in the case's sample."""


class PrivateValues(Record):
    found: list[PrivateValue]


class FindPrivate(Ask[PrivateValues]):
    text: str
    case: str | None = None
    """Whose sample to look in, besides the service's latest observations."""
