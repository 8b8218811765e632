"""What was deleted is gone."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from fixwright.checks.across.verdicts import Failure
from fixwright.checks.across.watch import Watch
from fixwright.checks.exchange import Exchange
from fixwright.domain.observation import Observation

WATCHED_IN_A_LIST = 50

_MAY_CHANGE = re.compile(r"(?i)updat|modif|delet|remov|archiv|stat(us|e)|seen|version|etag")
_TIME_OR_UUID = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:|[\da-f]{8}-[\da-f]{4}-")


class _Listed(NamedTuple):
    """An item as an answer showed it, among the ids of all its items."""

    exchange: Exchange
    content: dict[str, int]
    among: list[str]


@dataclass(slots=True)
class _Deleted:
    delete: Exchange
    content: dict[str, int]
    compared_in: tuple[str, ...] = ()


class Gone(Watch):
    def _add(self, exchange: Exchange, seen: Observation) -> None:
        if exchange.route in self._after:
            if exchange.succeeded and (name := exchange.last_id):
                self._note_deletion(name, exchange)
            return

        items = list(self._items(exchange, seen))
        names = [name for name, _, _ in items]
        for name, path, item in items:
            now = _Listed(exchange, _content(item), names)
            self._remember("shown", name, exchange, now)
            if exchange.is_read and (deleted := self._recall("deleted", name, exchange)):
                self._note_listed(name, deleted, now, path, item)
        if exchange.is_read and (exchange.succeeded or exchange.status in (404, 410)):
            self._note_absences(exchange, names)

    def _note_deletion(self, name: str, delete: Exchange) -> None:
        before: _Listed | None = self._recall("shown", name, delete)
        if (
            before
            and before.exchange.start < delete.start
            and delete.has_parents_of(before.exchange)
        ):
            self._remember("deleted", name, delete, _Deleted(delete, before.content))
            self._expect_to_leave(name, before)
        else:
            self._remember("deleted", name, delete, _Deleted(delete, {}))

    def _note_listed(
        self, name: str, deleted: _Deleted, now: _Listed, path: str, item: dict[str, Any]
    ) -> None:
        pair, route = self._pair(name, deleted.delete, now.exchange), now.exchange.route
        shared = deleted.content.keys() & now.content.keys()
        # A database may hand the id out again, to an item that was not seen being made.
        is_another = any(deleted.content[key] != now.content[key] for key in shared)
        if is_another or not (pair and pair.is_sound(self._writes)):
            return

        self._expect_to_leave(name, now)
        # With a name that callers choose, and no time in it, it may have been made again alike.
        is_unique = name.isdecimal() or any(_TIME_OR_UUID.match(item[key]) for key in shared)
        is_certain = bool(shared) and is_unique and not self.check.per_caller
        flag = self._flag(pair, f"{path}.{self.check.id}", "must be gone, since {} removed it")
        failure = Failure(pair, flag, is_certain=is_certain)
        if route not in deleted.compared_in and self.verdicts.stands(failure):
            deleted.compared_in += (route,)
            self._fail(failure)

    def _expect_to_leave(self, name: str, listed: _Listed) -> None:
        read = listed.exchange
        leaving = self._recall("leaving", read.address, read) or {}
        leaving[name, read.caller] = listed
        if len(leaving) > WATCHED_IN_A_LIST:
            del leaving[next(iter(leaving))]
        self._remember("leaving", read.address, read, leaving)

    def _note_absences(self, read: Exchange, names: list[str]) -> None:
        leaving: dict[tuple[str, str], _Listed] = self._recall("leaving", read.address, read) or {}
        for (name, caller), listed in [each for each in leaving.items() if each[0][0] not in names]:
            if read.start < listed.exchange.start or not _has_left(name, listed, read, names):
                continue
            del leaving[name, caller]
            deleted: _Deleted | None = self._recall("deleted", name, read)
            pair = deleted and self._pair(name, deleted.delete, read)
            if pair and pair.is_sound(self._writes):
                if listed.exchange.start > pair.first.end:
                    self.verdicts.note_caught_up(pair)
                self._pass(pair)


def _has_left(name: str, then: _Listed, read: Exchange, names: list[str]) -> bool:
    """An item is also absent once it is on another page, and from another caller's feed."""
    at, others, now = then.among.index(name), set(then.among) - {name}, set(names)
    is_enclosed = len(now.intersection(then.among[max(at - 1, 0) : at + 2])) == 2
    if read.caller == then.exchange.caller:
        return is_enclosed or len(names) < len(then.among)
    return bool(others) and (others == now or (is_enclosed and others <= now))


def _content(item: dict[str, Any]) -> dict[str, int]:
    """The texts that tell it from another item with its id."""
    return {key: hash(text) for key, text in item.items() if type(text) is str and _stays(key)}


@lru_cache(maxsize=4_096)
def _stays(key: str) -> bool:
    return not _MAY_CHANGE.search(key)
