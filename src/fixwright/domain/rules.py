"""Judges an observation against the owner's rules, with no model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic_core import to_jsonable_python

from fixwright.domain import cel
from fixwright.domain.expressions import Expression
from fixwright.domain.fields import MISSING, child, same
from fixwright.domain.flattening import Flattening
from fixwright.domain.observation import Observation
from fixwright.domain.profile import Rule
from fixwright.domain.record import JsonObject, Record, compact
from fixwright.domain.text import one_line

Standing = Literal["healthy", "violating", "uncovered", "errored"]

_TOO_LARGE = "a number that the rules read is too large for CEL"


class Breach(Record):
    """One check that failed: an `expect` has a `field`, and a `holds` has a `condition`."""

    rule: str
    field: str | None = None
    condition: str | None = None
    expected: Any = None
    got: Any = None
    missing: str | None = None

    def __str__(self) -> str:
        if self.missing:
            return f"{self.missing} is missing"
        if self.field:
            return f"{self.field} is {compact(self.got)}, expected {compact(self.expected)}"
        return f"{self.condition} does not hold"


@dataclass(frozen=True, slots=True)
class Judgement:
    covered: bool
    breaches: list[Breach]
    errors: dict[str, str]
    """Why each rule that could not be evaluated could not be."""

    @property
    def standing(self) -> Standing:
        if self.breaches:
            return "violating"
        if self.errors:
            return "errored"
        return "healthy" if self.covered else "uncovered"

    @property
    def broken_rules(self) -> list[str]:
        return sorted({breach.rule for breach in self.breaches})


class RuleBook:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._flattening = Flattening()
        self._rules = [_CompiledRule(rule, self._flattening) for rule in rules]

    def judge(self, observation: Observation) -> Judgement:
        values = vars(observation)
        covered = False
        breaches: list[Breach] = []
        try:
            context = self._flattening.context(values)
            for rule in self._rules:
                covered |= rule.check_flattened(values, context, breaches)
        except Exception:  # only the rules as written can say why
            return self._judge_as_written(observation)
        return Judgement(covered, breaches, {})

    def _judge_as_written(self, observation: Observation) -> Judgement:
        try:
            context = self._flattening.nested_context(vars(observation))
        except ValueError:  # JSON has no other value that CEL cannot hold
            return Judgement(False, [], {rule.name: _TOO_LARGE for rule in self._rules})

        covered = False
        breaches: list[Breach] = []
        errors: dict[str, str] = {}
        for rule in self._rules:
            try:
                if rule.when is None or _is_true(rule.when, context):
                    covered = True
                    rule.check(observation, context, breaches)
            except Exception as error:  # CEL raises a different built-in for each kind of fault
                errors[rule.name] = _describe(error)
        return Judgement(covered, breaches, errors)

    def fields_read(self) -> dict[str, set[str]]:
        """For each rule, the fields that it needs an observation to have."""
        return {rule.name: rule.fields() for rule in self._rules}


def context_of(observation: Observation) -> cel.Context:
    return cel.Context(vars(observation))


class _CompiledRule:
    def __init__(self, rule: Rule, flattening: Flattening) -> None:
        self.name = rule.name
        self.when = Expression(rule.when) if rule.when else None
        self.checks: list[tuple[str | None, Expression]] = [
            (field, Expression(source)) for field, source in rule.expect.items()
        ]
        if rule.holds:
            self.checks.append((None, Expression(rule.holds)))
        self.expressions = [*filter(None, [self.when]), *(check for _, check in self.checks)]

        self._steps = {field: field.split(".") for field in rule.expect}
        self._flat_when = flattening.compile(self.when) if self.when else None
        self._flat = [(field, flattening.compile(each), each.source) for field, each in self.checks]

    def check_flattened(self, seen: JsonObject, context: cel.Context, found: list[Breach]) -> bool:
        """Add each breach to `found`, and say whether the rule applies. Stops at any failure."""
        if self._flat_when and (applies := self._flat_when(context)) is not True:
            return _boolean(applies, "when")
        for field, program, source in self._flat:
            value = program(context)
            if field:
                self._compare(field, value, seen, found)
            elif value is not True and not _boolean(value, source):
                found.append(Breach(rule=self.name, condition=source))
        return True

    def check(self, observation: Observation, context: cel.Context, found: list[Breach]) -> None:
        """Add each breach to `found`. A check that cannot be evaluated hides no other."""
        failure = None
        for field, expression in self.checks:
            try:
                if field:
                    self._compare(field, expression.evaluate(context), vars(observation), found)
                elif not _is_true(expression, context):
                    found.append(Breach(rule=self.name, condition=expression.source))
            except Exception as error:
                sides = observation.result, observation.request
                if missing := expression.missing_result_field(error, *sides):
                    condition = f"{field} == {expression.source}" if field else expression.source
                    found.append(Breach(rule=self.name, condition=condition, missing=missing))
                else:
                    failure = error
        if failure:
            raise failure

    def _compare(self, field: str, expected: Any, seen: JsonObject, found: list[Breach]) -> None:
        got = seen
        for step in self._steps[field]:
            got = child(got, step)
        if not same(got, expected):
            outcome = {"missing": field} if got is MISSING else {"got": got}
            expected = to_jsonable_python(expected)
            found.append(Breach(rule=self.name, field=field, expected=expected, **outcome))

    def fields(self) -> set[str]:
        read = {".".join(path) for expression in self.expressions for path in expression.paths}
        return read | {field for field, _ in self.checks if field}


def _is_true(expression: Expression, context: cel.Context) -> bool:
    return _boolean(expression.evaluate(context), expression.source)


def _boolean(value: Any, source: str) -> bool:
    if not isinstance(value, bool):
        raise TypeError(f"{source} gives neither true nor false")
    return value


def _describe(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"no field or key {error.args[0]!r}"
    return one_line(str(error).split(". ")[0])
