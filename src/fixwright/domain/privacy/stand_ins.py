"""Stand-ins: the same shape as the value, the same every time, and no way back.

A text is replaced word by word, and letter case plays no part in the choice. So a name has the same
stand-in alone, in a path, inside a sentence and after the service has changed its case.
"""

import hashlib
import hmac
import ipaddress
import re
import string
import unicodedata
from collections.abc import Callable
from datetime import date, timedelta
from functools import cache, lru_cache
from typing import Any

ESCAPE = (
    r"\\[nrt]|\\[bBdDsSwW](?![^\W_])"
    r"|%(?:2[0-9A-Fa-f]|3[A-Fa-f]|40|5[B-Fb-f]|60|7[B-Eb-e])|&(?:amp|[lg]t|quot|[#]x?\d\d);"
)
"""White space and punctuation, as JSON, a pattern, a URL or HTML spells it."""
UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
DATE = r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
TIME = r"\d\d?:\d\d(?::\d\d)?"
ZONE = r"(?:Z|[+-]\d\d:?\d\d)?"
MOMENT = rf"(?:{DATE})(?:[T ]{TIME}(?:\.\d+)?{ZONE})?"
PYTHON_DATE = r"\d{4},[ ]\d\d?,[ ]\d\d?"
IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
IPV6 = r"(?:[0-9a-fA-F]{1,4}:){7}[0-9a-fA-F]{1,4}|(?=[0-9a-fA-F:]*\d)[0-9a-fA-F:]*::[0-9a-fA-F:]*"

CREDENTIAL_SHAPE, PIN_SHAPE = "Aaaaaaaa-9999aaa", 999_999
"""Long and mixed enough for the usual rules about passwords."""
DAYS_MOVED = 1_000
SHUFFLED_DIGITS = 3
"""Numbers this short are permuted. Hashed, `order-5` and `order-6` might get one stand-in."""
INT32_DIGITS = 10

_PIECE = re.compile(
    rf"""(?x) (?P<kept> {ESCAPE} )
    | (?P<uuid> {UUID} ) (?![^\W_])
    | (?P<day> {DATE} ) (?: (?P<between> [T ] ) (?P<hour> {TIME} ) (?P<part> \.\d+ )?
                            (?P<zone> {ZONE} ) )? (?![^\W_])
    | (?P<call> {PYTHON_DATE} ) (?!\w)
    | (?P<ip> {IPV4} (?!\.?\w) | (?<![\w:]) (?:{IPV6}) (?![\w:]) )
    | (?P<time> {TIME} ) (?![\w:])
    | (?P<domain> @ (?:[^\W_][\w-]*\.)+ ) (?P<top> [A-Za-z]{{2,3}} ) (?![^\W_])
    | (?P<digits> [0-9]++ (?:[ .-][0-9]++)* ) (?![^\W_])
    | (?P<word> [^\W_]+ )
    """
)
_HEX = re.compile(r"(?=.*\d)[0-9a-f]{8,}")


class StandIns:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret

    def of(self, value: Any) -> Any:
        """Type, length, punctuation, case and script stay, and a number's sign and magnitude."""
        if isinstance(value, str):
            return _PIECE.sub(self._piece, value)
        if type(value) not in (int, float):
            return value
        mantissa, mark, exponent = str(value).partition("e")
        return type(value)(self._number(mantissa) + mark + exponent)

    def of_credential(self, value: Any) -> Any:
        """Nothing stays but the type: not even the length."""
        if type(value) in (int, float):
            return self._between(PIN_SHAPE // 10 + 1, PIN_SHAPE + 1, f"pin {value}")
        if not isinstance(value, str) or not value:
            return value
        noise = self._noise(f"credential {value}", len(CREDENTIAL_SHAPE))
        return "".join(map(_like, CREDENTIAL_SHAPE, noise))

    def _piece(self, found: re.Match[str]) -> str:
        if found["uuid"]:  # its version and its variant stay
            other = self._word(found[0].replace("-", ""), _like_hex)
            other = "-".join((other[:8], other[8:12], other[12:16], other[16:20], other[20:]))
            return other[:14] + found[0][14] + other[15:19] + found[0][19] + other[20:]
        if found["day"]:
            day = self._date(found["day"])
            if not found["hour"]:
                return day
            time = self._time(found["hour"]) + self._number(found["part"] or "")
            return day + found["between"] + time + found["zone"]
        if found["domain"]:  # validators know the top-level domains
            return str(self.of(found["domain"])) + found["top"]
        kinds: dict[str | None, Callable[[str], str]] = {
            "kept": str,
            "call": self._date,
            "ip": self._address,
            "time": self._time,
            "digits": self._number,
            "word": self._word,
        }
        return kinds[found.lastgroup](found[0])

    def _word(self, word: str, like: Callable[[str, int], str] | None = None) -> str:
        like = like or (_like_hex if _HEX.fullmatch(word.lower()) else _like)
        return "".join(map(like, word, self._noise(word.lower(), len(word))))

    def _number(self, text: str) -> str:
        """All of its digits count as one number, however they are grouped."""
        digits = re.sub("[^0-9]", "", text)
        significant = digits.lstrip("0")
        other = iter(self._significant(significant).zfill(len(digits)))
        return re.sub("[0-9]", lambda _: next(other), text)

    def _significant(self, digits: str) -> str:
        if not digits or len(digits) > 40:
            return self._word(digits)
        number, low, high = int(digits), 10 ** (len(digits) - 1), 10 ** len(digits)
        if len(digits) <= SHUFFLED_DIGITS:
            return str(_successors(self._secret, low, high)[number])
        if 13 <= len(digits) <= 19 and _check_digit(digits[:-1]) == digits[-1]:  # a card's number
            start = self._significant(digits[:-1])
            return start + _check_digit(start)
        if len(digits) >= INT32_DIGITS:  # it overflows the same integer types
            bits = number.bit_length()
            low, high = max(low, 2 ** (bits - 1)), min(high, 2**bits)
        return str(low + (number - low + self._between(1, high - low, digits)) % (high - low))

    def _date(self, text: str) -> str:
        """A valid date stays valid."""
        first, second, third = map(int, re.findall(r"\d+", text))
        orders = ["ymd"] if re.match(r"\d{4}", text) else ["dmy", "mdy"]
        parts = [dict(zip(order, (first, second, third), strict=True)) for order in orders]
        if not (days := [day for each in parts if (day := _day(each["y"], each["m"], each["d"]))]):
            return self._number(text)

        moved = timedelta(self._between(1, DAYS_MOVED, str(days[0])))
        other = days[0] - moved if days[0].year > 10 else days[0] + moved
        if len(orders) == 1:
            return _refilled(text, [other.year, other.month, other.day])
        return _refilled(text, [other.day % 12 + 1, other.month, other.year])  # in either order

    def _time(self, text: str) -> str:
        hour, *rest = map(int, text.split(":"))
        if hour > 23 or max(rest) > 59:
            return self._number(text)
        hour = (hour + self._between(1, 12, text)) % 12 + hour // 12 * 12 or 1
        return _refilled(text, [hour, *(self._between(0, 60, f"{text} {n}") for n in rest)])

    def _address(self, text: str) -> str:
        try:
            version = ipaddress.ip_address(text).version
        except ValueError:
            return re.sub(r"\w+", lambda part: self._word(part[0]), text)

        def part(found: re.Match[str]) -> str:
            seed, size = f"{text} {found.start()}", len(found[0])
            if version == 6:
                return "".join(map(_like_hex, found[0], self._noise(seed, size)))
            return str(self._between(10 ** (size - 1), min(10**size, 224), seed))

        return re.sub(r"\w+", part, text)

    def _between(self, low: int, high: int, seed: str) -> int:
        return low + int.from_bytes(self._noise(seed, 24)) % max(high - low, 1)

    def _noise(self, seed: str, size: int) -> bytes:
        keyed = hmac.digest(self._secret, seed.encode(errors="replace"), "sha256")
        return hashlib.shake_256(keyed).digest(size)


@lru_cache(maxsize=64)
def _successors(secret: bytes, low: int, high: int) -> dict[int, int]:
    order = sorted(range(low, high), key=lambda n: hmac.digest(secret, b"%d" % n, "sha256"))
    return dict(zip(order, [*order[1:], order[0]], strict=True))


def _check_digit(digits: str) -> str:
    """Luhn's."""
    weighed = (int(each) * (2 - at % 2) for at, each in enumerate(reversed(digits)))
    return str(-sum(sum(divmod(each, 10)) for each in weighed) % 10)


def _day(year: int, month: int, day: int) -> date | None:
    try:
        return date(year, month, day)
    except ValueError:
        return None


def _refilled(text: str, numbers: list[int]) -> str:
    """`text` with those numbers for its own. Python's `date(2024, 1, 5)` takes no leading zero."""
    remaining = iter(numbers)
    return re.sub(
        r"\d+", lambda n: str(next(remaining)).zfill(0 if "," in text else len(n[0])), text
    )


def _like(character: str, noise: int) -> str:
    return _other(character, _alphabet(character), noise)


def _like_hex(character: str, noise: int) -> str:
    return _other(character, "abcdef" if character.isalpha() else string.digits, noise)


def _other(character: str, alphabet: str, noise: int) -> str:
    """Never the character itself, where the alphabet has another."""
    others = alphabet.replace(character.lower(), "") or alphabet
    other = others[noise % len(others)]
    return other.upper() if character.isupper() else other


@cache
def _alphabet(character: str) -> str:
    """The lower-case characters of the same kind and script, which take as many bytes."""
    lower = character.lower()[0]
    if lower.isascii():
        if lower.isalnum():
            return string.digits[1:] if lower.isdigit() else string.ascii_lowercase
        return lower

    def kind(each: str) -> tuple[str, str, int]:
        script = unicodedata.name(each, "").partition(" ")[0]
        return unicodedata.category(each), script, len(each.encode(errors="replace"))

    start = ord(lower) // 128 * 128
    block = map(chr, range(start, start + 128))
    alike = (each for each in block if kind(each) == kind(lower) and each.upper().lower() == each)
    return "".join(alike) or lower
