"""The observations that a case works from. They are chosen once, so every agent sees the same."""

from collections import defaultdict
from functools import cached_property, partial
from typing import Any

from fixwright.capabilities.evidence import (
    EARLIER,
    POOL,
    Sample,
    Shown,
    ShownObservation,
    Suspect,
)
from fixwright.checks.sessions import MOST_REQUESTS, sample_around
from fixwright.checks.transcript import transcript
from fixwright.domain.errors import Refusal, did_you_mean
from fixwright.domain.flag import Flag
from fixwright.domain.observation import Observation, varied
from fixwright.domain.privacy import FieldPolicy, Masker, Vocabulary
from fixwright.domain.record import JsonObject
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.text import one_line
from fixwright.mesh.node import Call
from fixwright_tools.evidence.masking import secret_of, vocabulary_for

VIOLATIONS = 5
FLAGGED = 3
NEARBY = 300
HEALTHY = 10


class CaseSample:
    def __init__(self, call: Call) -> None:
        self._call, self._observations = call, call.store.observations
        self._service = call.case.service
        self.ids = call.records.sample.get_or_create(self._choose)

    def _choose(self) -> Sample:
        case = self._call.case
        pool = self._observations.of_case(case.id, POOL)
        if case.policy.is_observed and not pool:
            raise _observations_gone()
        chosen = [each.id for each in self._suspects_in(pool)]
        healthy = self._observations.healthy(case.service, POOL) if case.policy.is_replayed else []
        healthy = [each for each in healthy if each.id not in chosen]
        flags = self._call.store.flags.of(case.service, chosen)
        return Sample(
            suspects=chosen,
            healthy=[each.id for each in varied(healthy, HEALTHY)],
            through=pool[-1].id if pool else None,
            before_flags=[name for flag in flags for name in flag.after],
        )

    def _suspects_in(self, pool: list[Observation]) -> list[Observation]:
        case = self._call.case
        if not case.policy.is_unjudged:
            return varied(pool, FLAGGED if case.policy.is_flagged else VIOLATIONS)
        # The newest first, since the requests around an old one may have been pruned.
        chosen = [*varied(pool, MOST_REQUESTS), *self._observations.novel(case.id, MOST_REQUESTS)]
        nearby = partial(self._observations.nearby, case.service, limit=NEARBY)
        return sample_around(reversed(chosen), nearby)

    @cached_property
    def replay_set(self) -> ReplaySet:
        sample = self.ids
        earlier = {
            name: [each.id for each in self._observations.earlier(self._service, name, EARLIER)]
            for name in [*sample.suspects, *sample.healthy]
        }
        wanted = {*sample.named, *(name for names in earlier.values() for name in names)}
        observations = self._observations.get(self._service, wanted)
        left = {each.id for each in observations}
        if sample.suspects and left.isdisjoint(sample.suspects) and not self._call.case.ending:
            raise _observations_gone()

        replay_set = _with_public_ids(
            ReplaySet(
                observations=observations,
                suspects=[name for name in sample.suspects if name in left],
                healthy=[name for name in sample.healthy if name in left],
                earlier={name: names for name, names in earlier.items() if names},
                flags=self._call.store.flags.of(self._service, sample.suspects),
                policy=FieldPolicy.of(self._call.profile),
                vocabulary=vocabulary_for(self._call) if observations else Vocabulary(),
                secret=secret_of(self._call),
            )
        )
        if uncovered := self._call.records.uncovered.get():
            suspects = [name for name in replay_set.suspects if name in uncovered.suspects]
            replay_set = replay_set.model_copy(update={"suspects": suspects})
        if findings := list(self._call.records.findings.all().values()):
            real = [  # a model names a value by its stand-in
                each.model_copy(update={"expected": replay_set.masker.real(each.expected)})
                for each in findings[-1].findings
            ]
            replay_set = replay_set.model_copy(update={"findings": real})
        self._call.records.shown.get_or_create(lambda: self._shown(replay_set))
        return replay_set

    def _shown(self, replay_set: ReplaySet) -> Shown:
        rules = RuleBook(self._call.profile.rules)
        observations = [
            ShownObservation(
                at=seen.at,
                revision=seen.revision,
                suspect=seen.id in replay_set.suspects,
                **vars(_masked(replay_set, rules, seen)),
            )
            for seen in map(replay_set.observation, [*replay_set.suspects, *replay_set.healthy])
        ]
        return Shown(observations=observations)

    def observation(self, name: str) -> Observation:
        if name not in self.replay_set.suspects:
            hint = did_you_mean(name, self.replay_set.suspects)
            raise Refusal("not_found", f"This case has no observation {name}.{hint}")
        return self.replay_set.observation(name)

    def suspects(self) -> list[Suspect]:
        """Once all have expired or been erased, as they were first shown."""
        rules, replay_set = RuleBook(self._call.profile.rules), self.replay_set
        if not replay_set.suspects and (shown := self._call.records.shown.get()):
            fields = set(Suspect.model_fields)
            return [
                Suspect(**o.model_dump(include=fields)) for o in shown.observations if o.suspect
            ]
        return [
            _masked(replay_set, rules, seen)
            for seen in map(replay_set.observation, replay_set.suspects)
        ]

    def transcript(self) -> str:
        """Of a sample, or of each flagged suspect after the requests that show it to be wrong."""
        sent, rules = self.replay_set, RuleBook(self._call.profile.rules)
        if not (sent.flags or self._call.case.policy.is_unjudged):
            return ""
        named = dict.fromkeys([*(name for f in sent.flags for name in f.after), *sent.suspects])
        shown = [
            sent.masker.observation(seen).model_copy(update={"caller": seen.caller})
            for seen in sorted(map(sent.observation, named), key=lambda each: each.at)
        ]
        notes = defaultdict[str, list[tuple[str, str]]](list)
        for seen in map(sent.observation, sent.suspects):
            for breach in sent.masked_breaches(rules, seen.id, seen.result):
                notes[seen.id].append((breach.field or "", one_line(str(breach), 400)))
        return transcript(shown, notes)

    def traffic(self, limit: int) -> list[Observation]:
        """The sample as it came, among the requests around it."""
        own = self._observations.get(self._service, self.ids.suspects)
        around = self._observations.nearby(self._service, own[-1], limit) if own else []
        return list({each.id: each for each in (*own, *around)}.values())

    def masker_of(self, observations: list[Observation]) -> Masker:
        sent = self.replay_set
        return Masker(sent.policy, sent.vocabulary, sent.secret.encode(), observations)

    def masked_record(self, stored: Any) -> Any:
        sent = self.replay_set
        policy = sent.policy.for_record(stored)
        masker = Masker(policy, sent.vocabulary, sent.secret.encode(), sent.observations)
        return masker.field(stored, "record")


def _with_public_ids(sent: ReplaySet) -> ReplaySet:
    """An id may be data, such as an order's number, and every report and receipt names one."""
    names = {each.id: sent.masker.id(each.id) for each in sent.observations}

    def public(ids: list[str]) -> list[str]:
        return [names[each] for each in ids if each in names]

    def after(flag: Flag) -> JsonObject:
        is_whole = all(each in names for each in flag.after)  # or one has been erased
        return {"after": public(flag.after), "expected_at": flag.expected_at if is_whole else None}

    return sent.model_copy(
        update={
            "observations": [o.model_copy(update={"id": names[o.id]}) for o in sent.observations],
            "suspects": public(sent.suspects),
            "healthy": public(sent.healthy),
            "flags": [
                flag.model_copy(update={"observation": names[flag.observation], **after(flag)})
                for flag in sent.flags
                if flag.observation in names
            ],
            "earlier": {names[to]: public(ids) for to, ids in sent.earlier.items() if to in names},
        }
    )


def _observations_gone() -> Refusal:
    return Refusal(
        "observations_gone", "The case's observations have been erased, or have expired."
    )


def _masked(replay_set: ReplaySet, rules: RuleBook, seen: Observation) -> Suspect:
    shown = replay_set.masker.observation(seen)
    return Suspect(
        id=seen.id,
        operation=shown.operation,
        request=shown.request,
        result=shown.result,
        breaches=replay_set.masked_breaches(rules, seen.id, seen.result),
        exception=shown.exception,
    )
