"""The observations that a case is about, and what their results should have been."""

from functools import cached_property
from typing import Any

from pydantic import Field

from fixwright.domain.fields import MISSING, lookup, same
from fixwright.domain.flag import Flag
from fixwright.domain.observation import Observation
from fixwright.domain.privacy import FieldPolicy, Masker, Vocabulary
from fixwright.domain.profile import ResultField
from fixwright.domain.record import JsonObject, Record
from fixwright.domain.rules import Breach, RuleBook

CONTRACT_READING = "contract, as a model read it"
CANNOT_EVALUATE = "the rule can be evaluated"


class ContractFinding(Record):
    """A model's reading of the prose contract, for an observation that breaks no rule."""

    observation: str = Field(description="its id or number")
    field: ResultField = Field(description="from result, as in result.body.lines.0.total")
    expected: str | int | float | bool | None = Field(description="null if it should be absent")

    def breach(self, seen: Observation) -> Breach | None:
        got = lookup(vars(seen), self.field)
        if same(got, self.expected) or (got is MISSING and self.expected is None):
            return None
        outcome = {"missing": self.field} if got is MISSING else {"got": got}
        return Breach(rule=CONTRACT_READING, field=self.field, expected=self.expected, **outcome)


class ReplaySet(Record):
    """What to send through the owner's driver. It holds private fields as they came."""

    observations: list[Observation]
    """In the order they happened: suspects, healthy ones, and those related to either."""
    suspects: list[str]
    healthy: list[str]
    earlier: dict[str, list[str]] = {}
    """For a suspect or a healthy observation, the related ones that must be sent before it."""
    findings: list[ContractFinding] = []
    flags: list[Flag] = []
    policy: FieldPolicy = FieldPolicy()
    vocabulary: Vocabulary = Vocabulary()
    secret: str = ""
    """What the stand-ins are derived from."""

    @cached_property
    def masker(self) -> Masker:
        return Masker(self.policy, self.vocabulary, self.secret.encode(), self.observations)

    def masked(self, value: Any, path: str) -> Any:
        """The value at `path` as anyone may see it."""
        return self.masker.field(value, path)

    def masked_breaches(
        self, rules: RuleBook, observation_id: str, result: JsonObject
    ) -> list[Breach]:
        """`breaches`, as anyone may see them."""
        return [self._masked_breach(each) for each in self.breaches(rules, observation_id, result)]

    def _masked_breach(self, breach: Breach) -> Breach:
        if breach.field is None:
            return breach
        got, expected = (self.masked(each, breach.field) for each in (breach.got, breach.expected))
        if breach.rule == CONTRACT_READING:  # as the model wrote it
            expected = self.masker.if_known(breach.expected)
        values = {"expected": expected, "got": got}
        if breach.condition:  # a flag, whose path may lead through keys that are data
            path = self.masker.path(breach.field)
            values |= {"field": path, "missing": breach.missing and path}
        return breach.model_copy(update=values)

    def observation(self, observation_id: str) -> Observation:
        return next(each for each in self.observations if each.id == observation_id)

    def breaches(self, rules: RuleBook, observation_id: str, result: JsonObject) -> list[Breach]:
        """What would be wrong if that observation had this result. An error is never healthy."""
        seen = self.observation(observation_id).model_copy(update={"result": result})
        judgement = rules.judge(seen)
        unsure = [Breach(rule=rule, condition=CANNOT_EVALUATE) for rule in judgement.errors]
        read = (each.breach(seen) for each in self.findings if each.observation == observation_id)
        by_id = {each.id: each for each in self.observations} if self.flags else {}
        flagged = (each.breach(by_id) for each in self.flags if each.observation == observation_id)
        return [*judgement.breaches, *unsure, *filter(None, read), *flagged]
