"""What was deleted is gone."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from fixwright.checks.across.verdicts import Failure
from fixwright.checks.across.watch import Memory, Shared, Watch
from fixwright.checks.exchange import Exchange
from fixwright.domain.observation import Observation
from fixwright.domain.profile import CrossCheck

WATCHED_IN_A_LIST = 20

_MAY_CHANGE = re.compile(r"(?i)updat|modif|seen|version|etag")
_DELETED = re.compile(r"(?i)(?<!un)(deleted|removed|archived|trashed)")
_STATE = re.compile(r"(?i)delet|remov|archiv|trash|stat(us|e)|active|enabled|visible|hidden")
_TIME_OR_UUID = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:|[\da-f]{8}-[\da-f]{4}-")


class _Shown(NamedTuple):
    content: dict[str, int]
    """Hashes of the texts that tell it from another item with its id, and of its state."""
    callers: tuple[str, ...]
    """The first and the last few who were shown that."""
    place: "_Place"


class _Place(NamedTuple):
    """Where an item stood in an answer."""

    exchange: Exchange
    neighbours: tuple[str, ...]
    length: int
    others: int
    """The sum of the hashes of the other items' ids."""

    def is_vacated(self, read: Exchange, names: list[str]) -> bool:
        """An item is also absent once it is on another page, and from another caller's feed."""
        if len(self.neighbours) == 2 and all(each in names for each in self.neighbours):
            return True
        if read.caller == self.exchange.caller:
            return len(names) < self.length
        return bool(names) and sum(map(hash, names)) == self.others


@dataclass(slots=True)
class _Deleted:
    delete: Exchange
    before: _Shown | None
    compared_in: tuple[str, ...] = ()


class Gone(Watch):
    def __init__(self, check: CrossCheck, shared: Shared) -> None:
        super().__init__(check, shared)
        self._shown: Memory[_Shown] = self._memory(shared.read)
        self._deleted: Memory[_Deleted] = self._memory(shared.written)
        self._leaving: Memory[dict[tuple[str, str], _Place]] = self._memory(shared.written)
        """By address, and then by id and caller: the deleted items that were last seen there."""

    def _add(self, exchange: Exchange, seen: Observation) -> None:
        if exchange.route in self._after:
            if exchange.succeeded and (name := exchange.last_id):
                self._note_deletion(name, exchange)
            return

        items = [each for each in self._items(exchange, seen) if not _is_tombstone(each[2])]
        names = [name for name, _, _ in items]
        total = sum(map(hash, names))
        for at, (name, path, item) in enumerate(items):
            neighbours = *names[max(at - 1, 0) : at], *names[at + 1 : at + 2]
            now = self._note_shown(
                name, item, _Place(exchange, neighbours, len(names), total - hash(name))
            )
            if exchange.is_read and (deleted := self._deleted.get(name, exchange)):
                self._note_still_shown(name, deleted, now, path, item)
        if exchange.is_read and (exchange.succeeded or exchange.status in (404, 410)):
            self._note_absences(exchange, names)

    def _note_shown(self, name: str, item: dict[str, Any], place: _Place) -> _Shown:
        content, caller = _content(item), place.exchange.caller
        before = self._shown.get(name, place.exchange)
        callers = before.callers if before and _agree(before.content, content) else ()
        if caller not in callers:
            callers = *callers[:1], *callers[1:][-4:], caller
        self._shown.put(name, place.exchange, now := _Shown(content, callers, place))
        return now

    def _note_deletion(self, name: str, delete: Exchange) -> None:
        before = self._shown.get(name, delete)
        read = before.place.exchange if before else delete
        if before and read.start < delete.start and delete.has_parents_of(read):
            self._deleted.put(name, delete, _Deleted(delete, before))
            self._expect_to_leave(name, before.place)
        else:
            self._deleted.put(name, delete, _Deleted(delete, None))

    def _note_still_shown(
        self, name: str, deleted: _Deleted, now: _Shown, path: str, item: dict[str, Any]
    ) -> None:
        read, before = now.place.exchange, deleted.before
        # An id may be handed out again, and each tenant may have an item with the same one.
        if before and not _agree(before.content, now.content):
            return
        if deleted.delete.caller not in (read.caller, *(before.callers if before else ())):
            return
        pair = self._pair(name, deleted.delete, read)
        if not (pair and pair.is_sound(self._writes)):
            return

        self._expect_to_leave(name, now.place)
        # With a name that callers choose, and no time in it, it may have been made again alike.
        shared = before.content.keys() & now.content.keys() if before else ()
        is_unique = name.isdecimal() or any(_TIME_OR_UUID.match(str(item[key])) for key in shared)
        is_certain = bool(shared) and is_unique and not self.check.per_caller
        flag = self._flag(pair, f"{path}.{self.check.id}", "must be gone, since {} removed it")
        failure = Failure(pair, flag, is_certain=is_certain)
        if read.route not in deleted.compared_in and self.verdicts.stands(failure):
            deleted.compared_in += (read.route,)
            self._fail(failure)

    def _expect_to_leave(self, name: str, place: _Place) -> None:
        read = place.exchange
        leaving = self._leaving.get(read.address, read) or {}
        leaving[name, read.caller] = place
        if len(leaving) > WATCHED_IN_A_LIST:
            del leaving[next(iter(leaving))]
        self._leaving.put(read.address, read, leaving)

    def _note_absences(self, read: Exchange, names: list[str]) -> None:
        leaving = self._leaving.get(read.address, read) or {}
        for (name, caller), place in list(leaving.items()):
            if (
                name in names
                or read.start < place.exchange.start
                or not place.is_vacated(read, names)
            ):
                continue
            del leaving[name, caller]
            deleted = self._deleted.get(name, read)
            pair = self._pair(name, deleted.delete, read) if deleted else None
            if pair and pair.is_sound(self._writes):
                # An author leaves a feed with their last post, which says nothing of a cache.
                is_embedded = "*" in self._places[read.route][:-1]
                if place.exchange.start > pair.first.end and not is_embedded:
                    self.verdicts.note_caught_up(pair)
                self._pass(pair)


def _content(item: dict[str, Any]) -> dict[str, int]:
    return {key: hash(str(value)) for key, value in item.items() if _tells(key, type(value) is str)}


@lru_cache(maxsize=4_096)
def _tells(key: str, is_text: bool) -> bool:
    return bool(_STATE.search(key)) or (is_text and not _MAY_CHANGE.search(key))


def _agree(left: dict[str, int], right: dict[str, int]) -> bool:
    return left == right or all(right.get(key, value) == value for key, value in left.items())


def _is_tombstone(item: dict[str, Any]) -> bool:
    """It says itself that it was deleted."""
    return any(item[key] for key in _marks_of_deletion(tuple(item)))


@lru_cache(maxsize=256)
def _marks_of_deletion(keys: tuple[str, ...]) -> list[str]:
    return [*filter(_DELETED.search, keys)]
