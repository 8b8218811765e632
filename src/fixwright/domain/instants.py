"""Timestamps in one spelling, so that sorting them as text sorts them to the nanosecond."""

import re
from datetime import UTC, datetime
from decimal import Decimal

_IN_UTC = re.compile(r"(\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d)(?:\.([0-9]{1,9}))?(?:Z|\+00:00)?")
_FRACTION = re.compile(r"(?<=\d:\d\d:\d\d)[.,](\d+)")
_EPOCH = re.compile(r"(\d{10}|\d{13}|\d{16}|\d{19})(\.\d+)?")
_YEAR_FIRST = re.compile(r"\d{4}")
_AROUND_OFFSET = re.compile(r"(?:GMT|UTC)\s*(?=[+-]\d)|\s*\([A-Za-z ]+\)$", re.IGNORECASE)
_LEAP_SECOND = re.compile(r"(?<=\d:\d\d:)60(?!\d)")
NANOSECONDS = 10**9


def instant(seconds: float) -> str:
    """A Unix time as RFC 3339 in UTC, with nine decimals."""
    moment = datetime.fromtimestamp(seconds, UTC)
    return _spell(moment, f"{moment.microsecond:06}")


def to_the_second(seconds: float) -> str:
    """A Unix time as people and models read it."""
    return f"{instant(seconds)[:19]}Z"


def seconds_of(text: str) -> float:
    return datetime.fromisoformat(normalise(text)).timestamp()


def normalise(text: str) -> str:
    """Any unambiguous spelling of a time as `instant` spells it. No offset means UTC."""
    text = text.strip()
    if ":60" in text:
        text = _LEAP_SECOND.sub("59", text)
    if usual := _IN_UTC.fullmatch(text):
        datetime.fromisoformat(usual[1])
        return f"{usual[1]}.{(usual[2] or '').ljust(9, '0')}Z"

    if epoch := _EPOCH.fullmatch(text):
        seconds, rest = divmod(int(Decimal(text).scaleb(19 - len(epoch[1]))), NANOSECONDS)
        return _spell(datetime.fromtimestamp(seconds, UTC), f"{rest:09}")

    fraction = _FRACTION.search(text)
    whole = _FRACTION.sub("", text, count=1)
    try:
        moment = datetime.fromisoformat(whole.upper())
    except ValueError:
        moment = _parse_loosely(whole)
    return _spell(moment, fraction[1] if fraction else "")


def _parse_loosely(text: str) -> datetime:
    from dateutil import parser

    def known_zone(name: str | None, offset: int | None) -> int:
        if name and offset is None:
            raise ValueError(name)
        return offset or 0

    if re.search(r"\d[ A-Za-z]*[+-]\d\d?(:?\d\d)?( \(.*\))?$", text):
        text = _AROUND_OFFSET.sub("", text)  # dateutil would read GMT+1 as an hour behind

    # A part that the text leaves out comes from the default, so two defaults expose it.
    defaults = datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC)
    orders = False, not _YEAR_FIRST.match(text)
    try:
        readings = {
            parser.parse(text, default=default, dayfirst=day_first, tzinfos=known_zone)
            for default, day_first in zip(defaults, orders, strict=True)
        }
    except (ValueError, OverflowError):
        raise ValueError(f"{text[:40]!r} is not a time; write 2026-01-31T09:30:00Z") from None
    if len(readings) > 1:
        raise ValueError(f"{text[:40]!r} could be more than one day; write 2026-01-31T09:30:00Z")
    return readings.pop()


def _spell(moment: datetime, fraction: str) -> str:
    if offset := moment.utcoffset():
        try:
            moment -= offset
        except OverflowError:
            raise ValueError("the time is out of range") from None
    return f"{moment.isoformat()[:19]}.{fraction[:9]:0<9}Z"
