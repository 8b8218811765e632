"""Has a model propose rules from the prose contract, and tries each on the sample."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from fixwright.domain.fields import leaf_steps
from fixwright.domain.observation import Observation
from fixwright.domain.privacy import (
    PROCESS_SECRET,
    FieldPolicy,
    Masker,
    Vocabulary,
    is_source,
    route_of,
    vocabulary_of,
)
from fixwright.domain.profile import Budget, CrossCheck, Rule
from fixwright.domain.record import JsonObject, Record, compact, explain
from fixwright.domain.rules import Breach, RuleBook
from fixwright.domain.spend import Cost
from fixwright.domain.text import one_line
from fixwright.git import git
from fixwright.harness.model_client import ask_once
from fixwright.harness.planners.planner import Planner
from fixwright.harness.templates import render

MAX_RULES = 8
OPERATIONS_SHOWN, FIELDS_SHOWN, VALUES_SHOWN = 20, 40, 6


class Expectation(Record):
    field: str
    value: str


class Proposed(Record):
    name: str
    says: str = Field(description="the contract's own words")
    when: str
    expect: list[Expectation]
    holds: str | None


class Proposals(Record):
    rules: list[Proposed]


class Trial(Record):
    """A proposed rule or check, and what it makes of the sample."""

    name: str
    says: str
    rule: Rule | None = None
    check: CrossCheck | None = None
    problem: str | None = None
    covers: int = 0
    flags: list[str] = []
    example: str | None = None

    @property
    def is_usable(self) -> bool:
        return bool(self.rule or self.check) and self.problem is None


def propose(
    planner: Planner,
    folder: Path,
    contract: str,
    seen: Sequence[Observation],
    private: Sequence[str],
) -> tuple[list[Trial], Cost | None]:
    words = vocabulary_of(source_in(folder), [contract])
    masker = Masker(FieldPolicy(private=list(private)), words, PROCESS_SECRET, seen)
    shapes = dict(_shapes(seen, words, masker))
    request = render(__package__, "rules", contract=contract, shapes=shapes, most=MAX_RULES)
    said, cost = ask_once(planner, "plan", request, Proposals, Budget().usd_per_case)
    unique = {one_line(each.name, 100): each for each in said.rules[:MAX_RULES]}
    return [tried(name, each, seen, masker) for name, each in unique.items()], cost


def source_in(folder: Path) -> dict[str, str]:
    listed = git(folder, "ls-files", "-z").decode(errors="replace").split("\0")
    files = {path: folder / path for path in listed if is_source(path)}
    return {path: f.read_text(errors="replace") for path, f in files.items() if f.is_file()}


def tried(name: str, said: Proposed, seen: Sequence[Observation], masker: Masker) -> Trial:
    about: JsonObject = {"name": name, "says": one_line(said.says, 300)}
    checks = {"when": _line(said.when), "holds": _line(said.holds)}
    try:
        rule = Rule(
            name=name, expect={e.field: _line(e.value) or "" for e in said.expect}, **checks
        )
    except ValidationError as error:
        return Trial(**about, problem=f"It is not a valid rule: {explain(error)}")

    rules = RuleBook([rule])
    judged = [(each, rules.judge(each)) for each in seen]
    broken = [(each, found.breaches[0]) for each, found in judged if found.breaches]
    errors = [found.errors[name] for _, found in judged if found.errors]
    problem = errors and f"It cannot be evaluated on {len(errors)}: {masker.message(errors[0])}"
    return Trial(
        **about,
        rule=rule,
        problem=problem or None,
        covers=sum(found.covered for _, found in judged),
        flags=[each.id for each, _ in broken],
        example=_example(*broken[0], masker) if broken else None,
    )


def _line(expression: str | None) -> str | None:
    return " ".join(part.strip() for part in (expression or "").splitlines()).strip() or None


def _example(seen: Observation, breach: Breach, masker: Masker) -> str:
    values = [breach.got, breach.expected]
    is_public = not breach.field or masker.field(values, breach.field) == values
    return f"{seen.id}: {one_line(str(breach) if is_public else f'{breach.field} is wrong', 200)}"


def _shapes(
    seen: Sequence[Observation], words: Vocabulary, masker: Masker
) -> Iterator[tuple[str, list[str]]]:
    """For each route, a line for each field."""
    by_route: dict[str, list[Observation]] = defaultdict(list)
    for each in seen:
        by_route[route_of(each.operation, words)].append(each)
    for route in sorted(by_route, key=lambda route: -len(by_route[route]))[:OPERATIONS_SHOWN]:
        values: dict[str, list[tuple[Any, bool]]] = defaultdict(list)
        for each in by_route[route]:
            for steps, value in leaf_steps({"request": each.request, "result": each.result}):
                path = ".".join(steps)
                values[_general(steps, masker)].append((value, masker.field(value, path) == value))
        fields = list(values.items())[:FIELDS_SHOWN]
        yield route, [_field(path, found, len(by_route[route])) for path, found in fields]


def _general(steps: Sequence[str], masker: Masker) -> str:
    """With `*` for each index, and for each key that is data."""
    return ".".join(
        step if not step.isdecimal() and masker.is_public_key(tuple(steps[:at]), step) else "*"
        for at, step in enumerate(steps)
    )


def _field(path: str, values: list[tuple[Any, bool]], total: int) -> str:
    """Each value comes with whether it is public."""
    kinds = sorted({type(each).__name__.replace("NoneType", "null") for each, _ in values})
    optional = ", sometimes absent" if len(values) < total else ""
    public = Counter(compact(each) for each, is_public in values if is_public)
    shown = [text for text, _ in public.most_common(VALUES_SHOWN)]
    examples = f"such as {', '.join(shown)}" if shown else "private"
    return f"{path}: {'|'.join(kinds)}{optional}, {examples}"
