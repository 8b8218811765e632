"""Judges observations as they come in, and puts each crash, violation or sample in its group."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Literal

from fixwright.domain.cel import FAULTS, Expression
from fixwright.domain.crash import fingerprint, has_crashed, is_ignored
from fixwright.domain.observation import Observation, without_ids
from fixwright.domain.privacy import FieldPolicy, Masker, storable
from fixwright.domain.profile import Profile
from fixwright.domain.record import digest_of
from fixwright.domain.rules import RuleBook, Standing
from fixwright.domain.sampling import Candidate, sample
from fixwright.domain.trigger import SampleTrigger, Trigger, ViolationTrigger


@dataclass(frozen=True, slots=True)
class Judged:
    observation: Observation
    standing: Standing | Literal["crashed"]
    related: str | None
    trigger: Trigger | None
    group_key: str | None = None
    """Of a crash, which has no trigger yet: its fingerprint, or the key that this is mapped to."""
    new_shape: int | None = None
    """Of a sample that is the first of its revision, operation or shape."""


@dataclass
class Batch:
    """What is stored in one transaction: a page of a feed, or what came in a request."""

    cursor: str | None
    sample_credit: float | None
    """None leaves it as it is."""
    judged: list[Judged] = field(default_factory=list)
    faults: list[tuple[str, str, str]] = field(default_factory=list)
    """Kind, name and message of each invalid record and each rule that could not be evaluated."""
    crashes: list[Judged] = field(default_factory=list)
    """As they came. Most are only counted, so `storable` is left for the few that are kept."""
    storable: Callable[[Observation], Observation] = lambda each: each
    ids_may_recur: bool = True
    """A service's own ids may start again. Those of telemetry are random, and its times are not
    always the sender's."""


def judge_observations(
    profile: Profile,
    observations: Sequence[Observation],
    invalid: Sequence[str],
    credit: float,
    known_among: Callable[[set[int]], Collection[int]] = lambda shapes: (),
) -> Batch:
    """`credit` is the part of a sample that earlier pages left over, and `known_among` says which
    shapes they have sampled."""
    rules = RuleBook(profile.rules)
    judgements = [rules.judge(each) for each in observations]
    sampled: dict[int, int | None] = {}
    if share := profile.evidence.sample:
        candidates = [*map(Candidate.of, observations, (each.standing for each in judgements))]
        known = known_among({each.shape for each in candidates})
        sampled, credit = sample(candidates, share, credit, known)
    related_by = profile.replay and profile.replay.related_by
    relation = Expression(related_by) if related_by else None
    trigger_of = cache(partial(_trigger, profile.service))
    examples: dict[str, str] = {}

    batch = Batch(None, credit, storable=storable_for(profile))
    batch.faults += [("standing", "invalid", message) for message in invalid]
    for index, (observation, judgement) in enumerate(zip(observations, judgements, strict=True)):
        related = _related(relation, observation) if relation else None
        # A rule says more about a bare 5xx than its status does, and frames say more than either.
        is_violation = judgement.breaches and not observation.exception
        if not is_violation and _is_reportable_crash(profile, observation):
            batch.crashes.append(_crash(observation, related))
            continue

        trigger = None
        if judgement.breaches or index in sampled:
            trigger = trigger_of(observation.operation, *judgement.broken_rules)
        stored, shape = batch.storable(observation), sampled.get(index)
        batch.judged.append(Judged(stored, judgement.standing, related, trigger, new_shape=shape))
        for rule, why in judgement.errors.items():
            if rule not in examples:  # one is kept of a page, and masking takes time
                examples[rule] = Masker.without_source(profile, [observation]).message(why)
            batch.faults.append(("rule_error", rule, examples[rule]))
    return batch


def judge_failures(profile: Profile, observations: Sequence[Observation]) -> Batch:
    """For telemetry, which holds too little of a result for any rule to judge it."""
    batch = Batch(None, None, storable=storable_for(profile), ids_may_recur=False)
    for each in {each.id: each for each in observations}.values():
        if _is_reportable_crash(profile, each):
            batch.crashes.append(_crash(each, None))
        else:
            batch.faults.append(("standing", "ignored" if has_crashed(each) else "handled", ""))
    return batch


def storable_for(profile: Profile) -> Callable[[Observation], Observation]:
    return partial(storable, policy=FieldPolicy.of(profile), is_replayed=bool(profile.replay))


def _is_reportable_crash(profile: Profile, observation: Observation) -> bool:
    return has_crashed(observation) and not is_ignored(observation, profile.exceptions)


def _crash(observation: Observation, related: str | None) -> Judged:
    return Judged(observation, "crashed", related, None, fingerprint(observation))


def _trigger(service: str, operation: str, *rules: str) -> Trigger:
    operation = without_ids(operation)
    if rules:
        return ViolationTrigger(service=service, operation=operation, rules=[*rules])
    return SampleTrigger(service=service, operation=operation)


def _related(related_by: Expression, observation: Observation) -> str | None:
    try:
        value = related_by.evaluate(vars(observation))
    except FAULTS:  # an observation without that field is related to none
        return None
    return None if value is None else digest_of(value)[:24]
