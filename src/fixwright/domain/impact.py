"""How much harm a crash has done, in a size that does not grow with it."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b

from fixwright.domain.instants import instant
from fixwright.domain.record import JsonObject
from fixwright.domain.text import counted

EXACT_CALLERS = 1_024
_HASHES = 2**48


@dataclass(frozen=True)
class Impact:
    requests: int
    caller_hashes: list[int]
    """The smallest few. How closely they lie gives the number of all, to within about 3%."""
    first_at: float
    last_at: float

    @classmethod
    def of_one(cls, caller: str | None, at: float) -> "Impact":
        hashes = [int(blake2b(caller.encode(), digest_size=6).hexdigest(), 16)] if caller else []
        return cls(1, hashes, at, at)

    @classmethod
    def total(cls, parts: Iterable["Impact"]) -> "Impact":
        parts = list(parts)
        return cls(
            sum(each.requests for each in parts),
            sorted({one for each in parts for one in each.caller_hashes})[: EXACT_CALLERS + 1],
            min(each.first_at for each in parts),
            max(each.last_at for each in parts),
        )

    @property
    def is_exact(self) -> bool:
        return len(self.caller_hashes) <= EXACT_CALLERS

    @property
    def callers(self) -> int:
        """0 where the service does not say who asked."""
        if self.is_exact:
            return len(self.caller_hashes)
        return min(self.requests, round(EXACT_CALLERS * _HASHES / self.caller_hashes[-1]))

    def plain(self) -> JsonObject:
        seen = {"first_seen": instant(self.first_at), "last_seen": instant(self.last_at)}
        return {"requests": self.requests, "callers": self.callers, **seen}

    def __str__(self) -> str:
        about = "" if self.is_exact else "about "
        callers = f" from {about}{counted(self.callers, 'caller')}" if self.callers else ""
        return counted(self.requests, "request") + callers
