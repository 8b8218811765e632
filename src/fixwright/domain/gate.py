"""The gate's report on a candidate: its runs, its verdict and the reasons."""

from typing import Any, Literal

from pydantic import SerializerFunctionWrapHandler, model_serializer

from fixwright.domain.record import JsonObject, Record
from fixwright.domain.rules import Breach
from fixwright.domain.text import counted

Verdict = Literal["verified", "rejected", "inconclusive"]
Status = Literal["passed", "failed", "error", "skipped"]
CrashStatus = Literal["seen", "other_driver", "unobserved", "not_seen", "staged", "outage"]


class Note(Record):
    """A reason or a caution: a stable code, and a sentence that a person can act on."""

    code: str
    message: str


class CheckResult(Record):
    """One test, as the runner's report gave it; or one of the profile's extra checks."""

    id: str
    status: Status
    message: str = ""


class RunSummary(Record):
    name: Literal["baseline", "red", "green", "guard"]
    passed: int
    failed: int
    skipped: int
    seconds: float
    repeats: int = 0
    """How many more times the deciding tests were run. The counts above are the first run's,
    but a test that repeats have excused counts as passed."""
    deciding: list[CheckResult] = []
    """The tests that this run's part of the verdict rests on."""
    log: str | None = None
    """The digest of the artifact that holds the run's output."""


class FieldChange(Record):
    field: str
    before: Any = None
    after: Any = None


class Replayed(Record):
    """One suspect observation, sent through the owner's driver on two trees."""

    id: str
    before: list[Breach]
    after: list[Breach]
    changes: list[FieldChange] = []

    @property
    def is_fixed(self) -> bool:
        return bool(self.before) and not self.after


class ReplayReport(Record):
    suspects: list[Replayed]
    healthy: int
    """How many healthy observations were compared as well."""
    disturbed: dict[str, list[FieldChange]] = {}
    """The healthy observations whose result changed."""

    @property
    def unchanged(self) -> int:
        """How many observations had nothing wrong with them, and kept their result."""
        bystanders = [each for each in self.suspects if not each.before and not each.changes]
        return self.healthy - len(self.disturbed) + len(bystanders)


class Isolation(Record):
    """The sandbox as it was probed, with only those limits that it really enforced."""

    sandbox: str
    network: bool
    limits: dict[str, float]
    engine: str | None = None
    image: str | None = None


class CrashProof(Record):
    """What the deciding tests showed of a crash. Only the first three statuses can be verified."""

    type: str
    """Empty for a 5xx with no exception."""
    path: str
    """Empty if no frame of the crash lies in the repository."""
    function: str
    status: CrashStatus
    test: str
    """The deciding test that came closest to showing it."""
    raised: str | None = None
    """The type as that test saw it."""
    still_raised: bool | None = None
    """With the fix, as when it is now answered with a 4xx. None if that is not known."""

    @property
    def sentence(self) -> str:
        place = f"{self.function or 'an anonymous function'} in {self.path}"
        passes = f"passes through {place}" if self.path else "is raised"
        kind = self.type or "an exception"
        endings: dict[CrashStatus, str] = {
            "seen": f" while {self.type} {passes}",
            "other_driver": f" while {self.raised} {passes}, where production had {self.type}",
            "unobserved": f", but whether {kind} {passes} could not be observed",
            "not_seen": f", but no {self.type} {passes}",
            "staged": f", but the {self.raised} that {passes} comes from the test or a mock",
            "outage": " only while something cannot be reached, or does not answer in time",
        }
        return f"On the base, {self.test} fails{endings[self.status]}."


class Difference(Record):
    call: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"`{self.call}` gave `{self.before}` and now gives `{self.after}`"


class Hole(Record):
    """An edit of the fix that passes the tests, and yet behaves differently."""

    place: str
    line: str
    """As the edit leaves it."""
    shown_by: Difference
    """`before` is the fix's result, and `after` the edit's."""

    def __str__(self) -> str:
        seen = self.shown_by
        return (
            f"With `{self.line}` at {self.place} the tests still pass, though `{seen.call}` "
            f"then gives `{seen.after}` and not `{seen.before}`."
        )


class Behaviour(Record):
    """What the change does beyond its own test."""

    inputs: int
    """How many calls were made on both sides."""
    differing: int
    """How many of those differ, besides the deciding tests' own."""
    differences: list[Difference]
    """Some of those, of each kind, smallest first."""
    mutants: int
    holes: list[Hole]
    unrun_lines: list[str]
    """The changed statements that no test runs."""
    seconds: float

    @property
    def gaps(self) -> list[str]:
        """What the tests would let by, in sentences."""
        unrun = f"No test runs the change at {', '.join(self.unrun_lines)}."
        return [*map(str, self.holes), *([unrun] if self.unrun_lines else [])]

    @property
    def summary(self) -> str:
        if not self.inputs:
            return "No call was compared between the old code and the new."
        return (
            f"Of {counted(self.inputs, 'call')} made with the old code and the new, "
            f"{self.differing:,} differ besides the deciding tests' own."
        )


class GateReport(Record):
    verdict: Verdict
    reasons: list[Note] = []
    cautions: list[Note] = []
    source_files: list[str] = []
    test_files: list[str] = []
    fail_to_pass: list[str] = []
    failing_at_base: list[str] = []
    left_out: list[str] = []
    """What was not run or not checked, in sentences."""
    runs: list[RunSummary] = []
    replay: ReplayReport | None = None
    isolation: Isolation | None = None
    checks: list[CheckResult] = []
    """The profile's `tests.checks`, by name. One that fails at the base too is `skipped`."""
    crash: CrashProof | None = None
    behaviour: Behaviour | None = None

    @model_serializer(mode="wrap")
    def _without_unused_fields(self, serialize: SerializerFunctionWrapHandler) -> JsonObject:
        """Omit newer fields when empty, since an older release rejects unknown fields."""
        fields: JsonObject = serialize(self)
        later = ("checks", "crash", "behaviour")
        return {name: value for name, value in fields.items() if value or name not in later}
