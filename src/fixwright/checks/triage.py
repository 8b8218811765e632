"""Counts the results of judging a stream of observations, in constant memory."""

import math
from collections import Counter

from fixwright.checks.across import HOLD_S
from fixwright.checks.checker import Checker
from fixwright.checks.recent import Recent
from fixwright.domain.errors import did_you_mean
from fixwright.domain.fields import leaves
from fixwright.domain.instants import seconds_of
from fixwright.domain.observation import Observation
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.rules import RuleBook

INVALID_SHOWN = 100
IDS_KEPT = 20_000
FIELDS_LEARNED_FROM = 200


class GroupCount(Record):
    operation: str
    rules: list[str]
    count: int
    example: str


class RuleErrors(Record):
    rule: str
    count: int
    example: str


class InvalidRecord(Record):
    line: int
    message: str


class TriageReport(Record):
    total: int
    healthy: int
    violating: int
    uncovered: int
    errored: int
    invalid: int
    groups: list[GroupCount]
    errors: list[RuleErrors]
    invalid_records: list[InvalidRecord]
    """The first `INVALID_SHOWN` of them."""
    out_of_date: dict[str, str]
    """The operations that the OpenAPI file no longer describes, and how."""
    idle_checks: dict[str, str]
    """Those that cannot fail, and why."""
    undecided: int
    """Answers that break that file, where too few tell whether it is out of date."""


class Triage:
    def __init__(self, profile: Profile, openapi: JsonObject | None = None) -> None:
        self._rules = RuleBook(profile.rules)
        self._checker = Checker(profile.checks, openapi) if profile.checks or openapi else None
        self._not_healthy = Recent[str, str](IDS_KEPT)
        """The standings of the latest such observations, since a flag comes later."""
        self._standings: Counter[str] = Counter()
        self._groups: Counter[tuple[str, ...]] = Counter()
        self._errors: Counter[str] = Counter()
        self._examples: dict[tuple[str, ...] | str, str] = {}
        self._invalid: list[InvalidRecord] = []

    def add(self, line: int, observation: Observation) -> None:
        judgement = self._rules.judge(observation)
        standing = judgement.standing
        if self._checker:
            is_checked = self._checker.add(observation, now := seconds_of(observation.at))
            standing = "healthy" if is_checked and standing == "uncovered" else standing
            if is_checked and standing != "healthy":
                self._not_healthy.put(observation.id, standing)
            self._count_flags(self._checker, now - HOLD_S)
        self._standings[standing] += 1
        if judgement.breaches:
            group = (observation.operation, *judgement.broken_rules)
            self._groups[group] += 1
            if group not in self._examples:
                self._examples[group] = f"line {line}: {judgement.breaches[0]}"
        for rule, error in judgement.errors.items():
            self._errors[rule] += 1
            if rule not in self._examples:
                hint = self._hint(rule, error, observation)
                self._examples[rule] = f"line {line}: {error}.{hint}"

    def _count_flags(self, checker: Checker, before: float) -> None:
        for flag in {(f.observation, f.rule): f for f in checker.flags(before)}.values():
            self._standings[self._not_healthy.get(flag.observation, "healthy")] -= 1
            self._standings["violating"] += 1
            self._not_healthy.put(flag.observation, "violating")
            self._groups[flag.operation, flag.rule] += 1
            self._examples.setdefault((flag.operation, flag.rule), f"{flag.observation}: {flag}")

    def add_invalid(self, line: int, message: str) -> None:
        self._standings["invalid"] += 1
        if len(self._invalid) < INVALID_SHOWN:
            self._invalid.append(InvalidRecord(line=line, message=message))

    def _hint(self, rule: str, error: str, observation: Observation) -> str:
        read = self._rules.fields_read()[rule]
        named = {field for field in read if any(repr(key) in error for key in field.split("."))}
        return misspelt_field(named, fields_of([observation]))

    def report(self) -> TriageReport:
        counts, conformance = self._standings, self._checker and self._checker.conformance
        if self._checker:
            self._count_flags(self._checker, math.inf)
        watches = self._checker.across.watches if self._checker else []
        return TriageReport(
            total=counts.total(),
            healthy=counts["healthy"],
            violating=counts["violating"],
            uncovered=counts["uncovered"],
            errored=counts["errored"],
            invalid=counts["invalid"],
            groups=[
                GroupCount(
                    operation=group[0],
                    rules=list(group[1:]),
                    count=n,
                    example=self._examples[group],
                )
                for group, n in self._groups.most_common()
            ],
            errors=[
                RuleErrors(rule=rule, count=n, example=self._examples[rule])
                for rule, n in self._errors.most_common()
            ],
            invalid_records=self._invalid,
            out_of_date=conformance.out_of_date if conformance else {},
            idle_checks={each.check.name: each.fault for each in watches if each.fault},
            undecided=conformance.undecided if conformance else 0,
        )


def fields_of(observations: list[Observation]) -> set[str]:
    """Every path that some of these observations has, with `*` as well as each list index."""
    found: set[str] = set()
    for observation in observations[:FIELDS_LEARNED_FROM]:
        for part in ("request", "result"):
            for path, _ in leaves(getattr(observation, part), part):
                steps = path.split(".")
                for spelling in (steps, ["*" if step.isdecimal() else step for step in steps]):
                    found.update(".".join(spelling[: n + 1]) for n in range(len(steps)))
    return found


def misspelt_field(read: set[str], present: set[str]) -> str:
    """A sentence about the first field that is read but not present, or nothing."""
    for field in sorted(read - present):
        parent, _, name = field.rpartition(".")
        siblings = [
            path.rpartition(".")[2] for path in present if path.rpartition(".")[0] == parent
        ]
        hint = did_you_mean(name, siblings, cutoff=0.5).replace("mean ", f"mean {parent}.")
        return f" It reads {field}, which is not there.{hint}"
    return ""
