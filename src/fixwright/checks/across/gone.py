"""What was deleted is gone."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from fixwright.checks.across.verdicts import Failure
from fixwright.checks.across.watch import Watch
from fixwright.checks.exchange import Exchange
from fixwright.domain.observation import Observation

WATCHED_IN_A_LIST = 20

_MAY_CHANGE = re.compile(r"(?i)updat|modif|delet|remov|archiv|stat(us|e)|seen|version|etag")
_TIME_OR_UUID = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:|[\da-f]{8}-[\da-f]{4}-")


class _Listed(NamedTuple):
    """Where an item stood in an answer."""

    exchange: Exchange
    content: dict[str, int]
    length: int
    following: str | None


@dataclass(slots=True)
class _Deleted:
    delete: Exchange
    before: _Listed | None
    stale_in: dict[str, _Listed] = field(default_factory=dict)
    compared_in: set[str] = field(default_factory=set)


class Gone(Watch):
    def _add(self, exchange: Exchange, seen: Observation) -> None:
        if exchange.route in self._after:
            if exchange.succeeded and (name := exchange.last_id):
                before: _Listed | None = self._recall("shown", name, exchange)
                self._remember("deleted", name, exchange, _Deleted(exchange, before))
                if before:
                    self._expect_to_leave(name, before)
            return

        items = list(self._items(exchange, seen))
        names = [name for name, _, _ in items]
        for (name, path, item), following in zip(items, [*names[1:], None], strict=False):
            now = _Listed(exchange, _content(item), len(items), following)
            self._remember("shown", name, exchange, now)
            if exchange.is_read and (deleted := self._recall("deleted", name, exchange)):
                self._note_listed(name, deleted, now, path, item)
        if exchange.is_read and (exchange.succeeded or exchange.status in (404, 410)):
            self._note_absences(exchange, names)

    def _note_listed(
        self, name: str, deleted: _Deleted, now: _Listed, path: str, item: dict[str, Any]
    ) -> None:
        pair, route = self._pair(name, deleted.delete, now.exchange), now.exchange.route
        before = deleted.before.content if deleted.before else {}
        shared = before.keys() & now.content.keys()
        # A database may hand the id out again, to an item that was not seen being made.
        if not (pair and pair.is_sound(self._writes)) or any(
            before[key] != now.content[key] for key in shared
        ):
            return

        deleted.stale_in[route] = now
        self._expect_to_leave(name, now)
        # With a name that callers choose, and no time in it, it may have been made again alike.
        is_unique = name.isdecimal() or any(_TIME_OR_UUID.match(item[key]) for key in shared)
        is_certain = bool(shared) and is_unique and not self.check.per_caller
        flag = self._flag(pair, f"{path}.{self.check.id}", "must be gone, since {} removed it")
        failure = Failure(pair, flag, is_certain=is_certain)
        if route not in deleted.compared_in and self.verdicts.stands(failure):
            deleted.compared_in.add(route)
            self._fail(failure)

    def _expect_to_leave(self, name: str, listed: _Listed) -> None:
        read = listed.exchange
        leaving = {**(self._recall("leaving", read.address, read) or {}), name: listed}
        self._remember("leaving", read.address, read, dict([*leaving.items()][-WATCHED_IN_A_LIST:]))

    def _note_absences(self, read: Exchange, names: list[str]) -> None:
        leaving: dict[str, _Listed] = self._recall("leaving", read.address, read) or {}
        for name in leaving.keys() - names:
            listed, deleted = leaving.pop(name), self._recall("deleted", name, read)
            is_on_a_later_page = len(names) == listed.length and listed.following not in names
            pair = deleted and self._pair(name, deleted.delete, read)
            if is_on_a_later_page or not (pair and pair.is_sound(self._writes)):
                continue
            if (stale := deleted.stale_in.get(read.route)) is None:
                self._pass(pair)
            elif self._is_same_view(name, stale.exchange, read):
                self.verdicts.note_caught_up(pair)

    def _is_same_view(self, name: str, first: Exchange, last: Exchange) -> bool:
        """A feed also loses an item when it is another caller's, or they unfollow its author."""
        pair = self._pair(name, first, last, any_own_write=True)
        return bool(pair and first.caller == last.caller and pair.is_sound(self._writes))


def _content(item: dict[str, Any]) -> dict[str, int]:
    """The texts that tell it from another item with its id."""
    return {key: hash(text) for key, text in item.items() if type(text) is str and _stays(key)}


@lru_cache(maxsize=4_096)
def _stays(key: str) -> bool:
    return not _MAY_CHANGE.search(key)
