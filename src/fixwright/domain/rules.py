"""Judges an observation against the owner's rules, and infers the types of the fields they read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fixwright.domain import cel
from fixwright.domain.cel import EACH, Expression
from fixwright.domain.fields import MISSING, child
from fixwright.domain.observation import Observation
from fixwright.domain.profile import Rule
from fixwright.domain.record import Record, compact

Standing = Literal["healthy", "violating", "uncovered", "errored"]

_LITERAL = re.compile(r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' """, re.VERBOSE)
_FIELD = r"(?<![\w.])((?:request|result)(?:\.\w+)+)(?![\w.(])"
_JOINED = r"\s*(?:[=!<>]=|[<>+])\s*"
_AS_TEXT = [
    re.compile(pattern)
    for pattern in (
        rf'{_FIELD}(?:{_JOINED}|\s+in\s*[\[{{]\s*)""(?!\s*\.size)',
        rf'""{_JOINED}{_FIELD}',
        r"((?:request|result)(?:\.\w+)+)\.(?:startsWith|endsWith|contains|matches|size)\(",
        rf"\b(?:size|startsWith|endsWith|contains|matches)\(\s*{_FIELD}\s*\)",
        rf'\{{\s*""[^{{}}]*\}}\s*\[\s*{_FIELD}\s*\]',
    )
]
_AS_NUMBER = [
    re.compile(pattern)
    for pattern in (
        rf"{_FIELD}(?:\s*[-*/%]|{_JOINED}-?\d)",
        rf"(?:[-*/%]\s*|(?<![\w.])\d[\d.]*{_JOINED}){_FIELD}",
        rf"\b(?:abs|ceil|decimal|double|floor|round|sum)\(\s*{_FIELD}\s*[,)]",
    )
]
_OF_NUMBERS = re.compile(r"\b(?:abs|ceil|decimal|double|floor|int|max|min|round|sum)(?=\()")
_ARITHMETIC = re.compile(r"[\d.,\s()+*/%-]*[\d*/%-][\d.,\s()+*/%-]*")
_ALIKE = re.compile(rf"{_FIELD}\s*[=!]=\s*{_FIELD}")
_OUTCOME = re.compile(rf"(?:^|[?:])\s*(?:{_FIELD}|\"\")\s*(?=$|:)")
_MACRO = re.compile(r"([\w.*]+)\.(?:all|exists|exists_one|map|filter)\(\s*(\w+)\s*,")


class Breach(Record):
    """One check that failed. An `expect` has a `field`, a `holds` a `condition`, a flag both."""

    rule: str
    field: str | None = None
    condition: str | None = None
    expected: Any = None
    got: Any = None
    missing: str | None = None

    @property
    def is_a_demand(self) -> bool:
        """It says what the field must be like, and not its right value."""
        return bool(self.field and self.condition) and self.expected is None

    def __str__(self) -> str:
        if self.missing:
            return f"{self.missing} is missing"
        if self.field and self.condition:
            right = "" if self.expected is None else f": {compact(self.expected)}"
            return f"{self.field} is {compact(self.got)}, but {self.condition}{right}"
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
        self._rules = [_CompiledRule(rule) for rule in rules]

    def judge(self, observation: Observation) -> Judgement:
        run = cel.Evaluation(vars(observation))
        covered = False
        breaches: list[Breach] = []
        errors: dict[str, str] = {}
        for rule in self._rules:
            run.ambiguities.clear()
            try:
                if rule.when and not _is_true(rule.when, run):
                    continue
            except cel.FAULTS as error:
                errors[rule.name] = _describe(error)
                continue
            covered = True
            for check in rule.checks:  # one that cannot be evaluated hides no other
                try:
                    if breach := check.breach(run):
                        breaches.append(rule.confirmed(check, breach, run))
                except cel.FAULTS as error:
                    errors[rule.name] = _describe(error)
        return Judgement(covered, breaches, errors)

    def fields_read(self) -> dict[str, set[str]]:
        """For each rule, the fields that it needs an observation to have."""
        return {rule.name: rule.fields() for rule in self._rules}


class _Check:
    """A `holds`, or with a `field`, one line of an `expect`."""

    def __init__(self, rule: str, source: str, field: str | None = None) -> None:
        self.rule, self.expression, self.field = rule, Expression(source), field
        self._steps = field.split(".") if field else []

    @property
    def condition(self) -> str:
        """An `expect`, written as a `holds`."""
        field = "".join(
            f".{step}"
            if step.isidentifier()
            else f"[{step if step.isdecimal() else compact(step)}]"
            for step in self._steps
        )
        source = self.expression.source.strip()
        ends_comment = "\n" if "//" in source else ""
        return f"{field[1:]} == ({source}{ends_comment})"

    def breach(self, run: cel.Evaluation) -> Breach | None:
        source = self.expression.source
        try:
            if self.field:
                return self._unexpected(self.field, run)
            return (
                None if _is_true(self.expression, run) else Breach(rule=self.rule, condition=source)
            )
        except cel.MissingField as error:
            if not error.path or error.path[0] != "result":
                raise
            condition = f"{self.field} == {source}" if self.field else source
            return Breach(rule=self.rule, condition=condition, missing=".".join(error.path))

    def _unexpected(self, field: str, run: cel.Evaluation) -> Breach | None:
        expected = self.expression.run(run)
        got: Any = run.variables
        for step in self._steps:
            got = child(got, step)
        if got is not MISSING and cel.is_as_expected(run, field, got, expected):
            return None
        outcome = {"missing": field} if got is MISSING else {"got": got}
        return Breach(rule=self.rule, field=field, expected=cel.to_json(expected), **outcome)


class _CompiledRule:
    def __init__(self, rule: Rule) -> None:
        self.name = rule.name
        self.when = Expression(rule.when) if rule.when else None
        self.checks = [_Check(rule.name, source, field) for field, source in rule.expect.items()]
        if rule.holds:
            self.checks.append(_Check(rule.name, rule.holds))

    def confirmed(self, failed: _Check, breach: Breach, run: cel.Evaluation) -> Breach:
        """Raises `cel.Ambiguous` if the check passes when the rule is read the other way."""
        if not run.ambiguities:
            return breach
        other = run.otherwise()
        try:
            again = (not self.when or _is_true(self.when, other)) and failed.breach(other)
        except cel.Ambiguous:
            again = None
        except cel.FAULTS:  # read that way it makes no sense
            return breach
        if not again:
            raise cel.Ambiguous((other.ambiguities or run.ambiguities)[-1].advice)

        has_point = "." in compact(breach.got) or any(each.of_decimals for each in run.ambiguities)
        if has_point and again.expected != breach.expected:  # wrong, but the right value is unclear
            return Breach(rule=self.name, condition=failed.condition, missing=breach.missing)
        return breach

    def fields(self) -> set[str]:
        expressions = [*filter(None, [self.when]), *(check.expression for check in self.checks)]
        read = {".".join(path) for expression in expressions for path in expression.paths}
        return read | {check.field for check in self.checks if check.field}


def _is_true(expression: Expression, run: cel.Evaluation) -> bool:
    if type(value := expression.run(run)) is not bool:
        raise cel.EvaluationError(f"{expression.source} gives neither true nor false")
    return value


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, cel.EvaluationError) else "a value is out of range"


@dataclass(frozen=True)
class FieldUse:
    """What the rules take each field to be, for input such as CSV that has no types.

    Paths have no list indices: `result.lines.sku` stands for every line's.
    """

    read: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()
    """Compared with text, used as text, or expected to equal a field that is."""
    nullable: frozenset[str] = frozenset()
    """Expected to be null in some cases."""
    numbers: frozenset[str] = frozenset()
    """Used in arithmetic, compared with a number, or expected to be the result of a sum."""

    def reads(self, path: str) -> bool:
        return any(f"{path}.".startswith(f"{field}.") for field in self.read)


def unindexed(path: str) -> str:
    return ".".join(step for step in path.split(".") if step != EACH and not step.isdecimal())


def field_use(rules: Sequence[Rule]) -> FieldUse:
    read: set[str] = set()
    text: set[str] = set()
    nullable: set[str] = set()
    numbers: set[str] = set()
    alike: list[tuple[str, str]] = []
    for rule in rules:
        for source in filter(None, (rule.when, rule.holds, *rule.expect.values())):
            read.update(unindexed(".".join(path)) for path in Expression(source).paths)
            bare = _bare(source)
            text.update(field for pattern in _AS_TEXT for field in pattern.findall(bare))
            numbers.update(field for pattern in _AS_NUMBER for field in pattern.findall(bare))
            alike += _ALIKE.findall(bare)
            nullable.update(re.findall(rf"{_FIELD}\s*[=!]=\s*null\b", bare))

        for target, source in rule.expect.items():
            field, bare = unindexed(target), _bare(source)
            read.add(field)
            alike += [(field, other or '""') for other in _OUTCOME.findall(bare)]
            if re.search(r"\bnull\b", bare):
                nullable.add(field)
            if _ARITHMETIC.fullmatch(_OF_NUMBERS.sub("", re.sub(_FIELD, "", bare))):
                numbers.add(field)

    text.add('""')
    while linked := {field for pair in alike if text & set(pair) for field in pair} - text:
        text |= linked
    return FieldUse(
        frozenset(read), frozenset(text - {'""'}), frozenset(nullable), frozenset(numbers)
    )


def _bare(source: str) -> str:
    """`source` with empty literals, no indices, and each macro's variable written as its list."""
    source = re.sub(r"""(?<=[\w\]])\[\s*["'](\w+)["']\s*\]""", r".\1", source.strip())
    source = re.sub(r"\[\s*\d+\s*\]", "", _LITERAL.sub('""', source))
    for number in range(len(_MACRO.findall(source))):
        macro = list(_MACRO.finditer(source))[number]
        body = re.sub(rf"(?<![\w.]){macro[2]}\b", macro[1], source[macro.end() :])
        source = source[: macro.end()] + body
    return source
