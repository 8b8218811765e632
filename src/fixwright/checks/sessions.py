"""Chooses the requests that a model judges together: a caller's session, or an item's history."""

from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter

from fixwright.checks.exchange import Exchange
from fixwright.checks.transcript import NAMING, transcript
from fixwright.domain.fields import leaf_steps
from fixwright.domain.observation import Observation

CHARACTERS = 4_700
"""With the contract and the instructions, one judgement then takes under 5,000 tokens."""
MOST_REQUESTS = 20
SESSION_GAP_S = 1_800

_TIME = attrgetter("at")


def sample_around(
    chosen: Iterable[Observation], nearby: Callable[[Observation], Sequence[Observation]]
) -> list[Observation]:
    """In order: the session of the first that was chosen, and of others while there is room."""
    sample: list[Observation] = []
    for anchor in chosen:
        ranked = _most_telling_first(anchor, nearby)
        own_writes = [each for each in ranked if each.caller == anchor.caller and _is_write(each)]
        for seen in ranked[: 2 * MOST_REQUESTS]:
            # A write that was left out would make a right answer look wrong.
            first, last = sorted([seen.at, anchor.at])
            between = (each for each in own_writes if first <= each.at <= last)
            longer = sorted({o.id: o for o in (*sample, seen, *between)}.values(), key=_TIME)
            if not sample or (
                len(longer) <= MOST_REQUESTS and len(transcript(longer)) <= CHARACTERS
            ):
                sample = longer
            elif seen is anchor:
                return sample
    return sample


def _is_write(seen: Observation) -> bool:
    exchange = Exchange.of(seen)
    return bool(exchange and exchange.succeeded and not exchange.is_read)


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
