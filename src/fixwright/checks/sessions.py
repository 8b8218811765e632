"""Chooses the requests that a model judges together: a caller's session, or an item's history."""

from collections.abc import Callable, Iterable, Sequence

from fixwright.checks.exchange import Exchange
from fixwright.checks.transcript import NAMING, transcript
from fixwright.domain.fields import leaf_steps
from fixwright.domain.observation import Observation

CHARACTERS = 4_700
"""With the contract and the instructions, one judgement then takes under 5,000 tokens."""
MOST_REQUESTS = 20
SESSION_GAP_S = 1_800


def sample_around(
    chosen: Iterable[Observation], nearby: Callable[[Observation], Sequence[Observation]]
) -> list[Observation]:
    """In order: the session of the first that was chosen, and of others while there is room."""
    sample: dict[str, Observation] = {}
    for anchor in chosen:
        for seen in _most_telling_first(anchor, nearby):
            longer = sorted({**sample, seen.id: seen}.values(), key=lambda each: each.at)
            if sample and (len(longer) > MOST_REQUESTS or len(transcript(longer)) > CHARACTERS):
                return list(sample.values())
            sample = {each.id: each for each in longer}
    return list(sample.values())


def _most_telling_first(
    anchor: Observation, nearby: Callable[[Observation], Sequence[Observation]]
) -> list[Observation]:
    """Itself; its caller's requests for its items; their writes; what else bears on those items;
    the rest of the session. Of each, the nearest first."""
    if (own := Exchange.of(anchor)) is None:
        return [anchor]
    items = _names(anchor, own)

    def rank(seen: Observation) -> tuple[int, float] | None:
        other = Exchange.of(seen)
        if other is None or seen.id == anchor.id or seen.revision != anchor.revision:
            return None
        if (distance_s := abs(other.start - own.start)) > SESSION_GAP_S:
            return None
        if own.caller and other.caller == own.caller:
            if not items.isdisjoint(other.ids.values()):
                return 0, distance_s
            if other.succeeded and not other.is_read:
                return 1, distance_s
            return (3 if items.isdisjoint(_names(seen, other)) else 2), distance_s
        is_same_item = not own.ids.items().isdisjoint(other.ids.items())
        is_history = is_same_item and other.succeeded and not (other.is_read and own.caller)
        return (2, distance_s) if is_history else None

    ranked = [(place, seen) for seen in nearby(anchor) if (place := rank(seen))]
    return [anchor, *(seen for _, seen in sorted(ranked, key=lambda each: each[0]))]


def _names(seen: Observation, exchange: Exchange) -> set[str]:
    """Whatever may be the id of an item that it names or shows."""
    values = (value for steps, value in leaf_steps(seen.result) if steps and steps[-1] in NAMING)
    return {*exchange.ids.values(), *map(str, values)}
