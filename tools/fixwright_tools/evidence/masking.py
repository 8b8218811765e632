"""Masks with the installation's secret and the service's vocabulary, and finds private values."""

import time
from functools import lru_cache
from typing import Any

from fixwright.capabilities.evidence import EARLIER, POOL, FindPrivate, PrivateValue
from fixwright.capabilities.source import ReadVocabulary
from fixwright.domain.fields import leaves
from fixwright.domain.observation import Observation
from fixwright.domain.privacy import FieldPolicy, Masker, Vocabulary
from fixwright.domain.rules import unindexed
from fixwright.mesh.node import Call, Node
from fixwright.mesh.tokens import Scope

FRESH_S = 60
"""Outside a case, the repository is fetched for its vocabulary at most this often."""

_NAMES_THE_RELEASE = "revision", "image", "version", "commit", "sha", "tag", "build", "release"

RECENT = 2_000


def secret_of(call: Call) -> str:
    """What the stand-ins are derived from."""
    return call.node.key.secret("stand-ins").hex()


def vocabulary_for(call: Call) -> Vocabulary:
    if call.scope.case:
        return call.ask(ReadVocabulary())
    return _latest(call.node, call.profile.service, int(time.monotonic() // FRESH_S))


@lru_cache(maxsize=16)
def _latest(node: Node, service: str, period: int) -> Vocabulary:
    return node.mesh.ask(ReadVocabulary(), Scope(service=service))


def masked_release(reported: Any, vocabulary: Vocabulary, secret: str) -> Any:
    """Its name and its numeric settings are no customer's. Other text may be anything."""
    numbers = [unindexed(p) for p, value in leaves(reported, "record") if type(value) is not str]
    policy = FieldPolicy(public=[f"record.{name}" for name in _NAMES_THE_RELEASE], read=numbers)
    path = "record" if isinstance(reported, dict | list) else "record.release"
    return Masker(policy, vocabulary, secret.encode()).field(reported, path)


def private_values_in(call: Call, ask: FindPrivate) -> list[PrivateValue]:
    """All that was masked in the case's sample; of other traffic, what is always private."""
    stored, policy = call.store.observations, FieldPolicy.of(call.profile)
    secret = secret_of(call).encode()
    others = stored.newest(call.profile.service, RECENT)
    others += stored.of_case(ask.case, POOL) if ask.case else []
    sample = _sample(call, ask.case) if ask.case else []
    words = _vocabulary(call, ask.case) if ask.case and sample else Vocabulary()

    found = {}
    of_sample = Masker(policy, words, secret, sample)
    for masker in Masker(policy, words, secret, others=others), of_sample:
        for text, value, stand_in in masker.occurrences(ask.text):
            found[text] = PrivateValue(
                field=value.field if value.kind == "listed" else masker.path(value.field),
                text=text,
                stand_in=stand_in,
                in_sample=masker is of_sample,
            )
    return list(found.values())


def _vocabulary(call: Call, case_id: str) -> Vocabulary:
    """In that case's trace, though the caller may be at work on no case."""
    scope = Scope(case=case_id)
    with Call(call.node, call.store, call.id, call.caller, scope).resumed("find private values"):
        return call.node.mesh.ask(ReadVocabulary(), scope)


def _sample(call: Call, case_id: str) -> list[Observation]:
    """All that the case's runs may have been sent."""
    stored, service = call.store.observations, call.profile.service
    sample = call.store.records(case_id).sample.get()
    sent = sample.named if sample else []
    earlier = [each for name in sent for each in stored.earlier(service, name, EARLIER)]
    return [*stored.get(service, sent), *earlier]
