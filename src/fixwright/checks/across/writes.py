"""The recent writes, by everything that each may have changed."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from typing import Any

from fixwright.checks.exchange import Exchange
from fixwright.checks.recent import Recent
from fixwright.domain.observation import Observation

SUBJECTS = 20_000
KEPT_OF_EACH = 8
NAMED_BY_ONE = 100
CLOCK_SKEW_S = 0.1

_START = attrgetter("start")
_ID_FIELD = re.compile(r"(?i)(id|slug|key|name)s?$")


def own(caller: str, item: str = "") -> str:
    """The subject of a caller's writes that name that item, or of all of them."""
    return f"\0{caller}\0{item}"


class Writes:
    """A subject is an id of any kind. Post 5 is taken for user 5, which only costs a comparison."""

    def __init__(self, id_fields: Collection[str], *, by_caller: bool) -> None:
        self._by_caller = by_caller
        self._is_id = lru_cache(maxsize=4_096)(
            lambda name: name in id_fields or bool(_ID_FIELD.search(name))
        )
        self._by_subject = Recent[str, list[Exchange]](SUBJECTS)
        self._forgotten = 0.0

    def add(self, write: Exchange, seen: Observation) -> None:
        bodies = (self._ids_in(part.get("body")) for part in (seen.request, seen.result))
        named = (each for ids in bodies for each in islice(ids, NAMED_BY_ONE))
        items = {*write.ids.values(), *named}
        theirs = (own(write.caller, each) for each in items if self._by_caller)
        for subject in {own(write.caller), *items, *theirs}:
            kept = sorted([*self._by_subject.get(subject, ()), write], key=_START)[-KEPT_OF_EACH:]
            if dropped := self._by_subject.put(subject, kept):
                self._forgotten = max(self._forgotten, min(dropped[-1].end, write.start))

    def between(self, subject: str, first: Exchange, last: Exchange, lead_s: float) -> bool:
        """Whether another write ran between the start of one and the end of the other."""
        start = min(first.start, last.start - lead_s)
        for write in self._by_subject.get(subject, ()):
            skew = 0 if write.caller == first.caller else CLOCK_SKEW_S
            overlaps = write.end + skew >= start and write.start - skew <= last.end
            if overlaps and write is not last and (write is not first or start < first.start):
                return True
        return False

    def may_have_forgotten(self, subject: str, first: Exchange) -> bool:
        kept = self._by_subject.get(subject, [])
        is_cut = len(kept) == KEPT_OF_EACH and kept[0].start > first.start
        return is_cut or self._forgotten >= first.start

    def _ids_in(self, value: Any, name: str = "", depth: int = 3) -> Iterator[str]:
        if type(value) is dict and depth:
            for key, item in value.items():
                yield from self._ids_in(item, key, depth - 1)
        elif type(value) is list:
            for item in value:
                yield from self._ids_in(item, name, depth)
        elif type(value) in (str, int) and self._is_id(name):
            yield str(value)[:200]
