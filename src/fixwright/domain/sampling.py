"""Picks, as observations come in, those around which a model will judge a session."""

import zlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from fixwright.domain.crash import has_crashed
from fixwright.domain.observation import Observation, without_ids
from fixwright.domain.rules import Standing

SESSION = 10
"""About how many requests are judged around one that has a caller."""
AHEAD = 20
"""How many picks ahead of the share what is new may go."""

_ROUNDING = 1e-9


@dataclass(frozen=True, slots=True)
class Candidate:
    standing: Standing
    shape: int
    cost: int = 1
    has_crashed: bool = False

    @classmethod
    def of(cls, seen: Observation, standing: Standing) -> "Candidate":
        shape = repr([seen.revision, without_ids(seen.operation), _shape(seen.result)])
        status = seen.result.get("status")
        shape += str(status) if type(status) is int else ""
        cost = SESSION if seen.caller and "path" in seen.request else 1
        return cls(standing, zlib.crc32(shape.encode(errors="replace")), cost, has_crashed(seen))

    @property
    def is_wrong(self) -> bool:
        return self.has_crashed or self.standing == "violating"


def sample(
    candidates: Sequence[Candidate], share: float, credit: float, known: Collection[int]
) -> tuple[dict[int, int | None], float]:
    """Pick `share` of those that break no rule. Returns the credit left, after their indices, each
    with its shape if that is not yet `known`.

    The credit carries over, so that the share holds however the feed is cut into pages. What is new
    borrows against it and goes first. Next come those that no rule vouches for.
    """
    rest = {at: each for at, each in enumerate(candidates) if not each.is_wrong}
    credit += share * len(rest)
    chosen: dict[int, int | None] = {}
    seen = set(known)
    for at, each in rest.items():
        if each.shape not in seen and credit > -AHEAD * each.cost:
            seen.add(each.shape)
            chosen[at], credit = each.shape, credit - each.cost

    for at in sorted(rest.keys() - chosen, key=lambda at: (rest[at].standing == "healthy", at)):
        if credit >= (1 - _ROUNDING if rest[at].standing == "healthy" else _ROUNDING):
            chosen[at], credit = None, credit - rest[at].cost
    return chosen, credit


def _shape(value: Any, depth: int = 5) -> Any:
    """Its keys and types. Of a list only the first item counts, and keys that are data do not."""
    if type(value) is dict and depth:
        names = sorted(key for key in value if key.replace("-", "_").isidentifier())
        return [(key, _shape(value[key], depth - 1)) for key in names]
    if type(value) is list and depth:
        return [_shape(item, depth - 1) for item in value[:1]]
    return "number" if type(value) in (int, float) else type(value).__name__
