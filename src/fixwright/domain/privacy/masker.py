"""Gives a case's observations their stand-ins: the same one for a value wherever it stands."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal
from urllib.parse import quote, unquote

from fixwright.domain.fields import routes
from fixwright.domain.observation import Observation
from fixwright.domain.privacy.credentials import (
    credential_in_field,
    credentials_in,
    credentials_of,
    is_credential,
    marks_credential,
    unquoted,
)
from fixwright.domain.privacy.known import (
    SHORTEST_KNOWN,
    SHORTEST_TELLING,
    SPELLINGS,
    Known,
    replaced,
)
from fixwright.domain.privacy.messages import is_repr, values_in_message
from fixwright.domain.privacy.policy import FieldPolicy
from fixwright.domain.privacy.spans import Span, merged, rewritten, shifted
from fixwright.domain.privacy.stand_ins import MOMENT, UUID, StandIns
from fixwright.domain.privacy.urls import is_url, values_in_operation, values_in_url
from fixwright.domain.privacy.vocabulary import (
    SMALL_DIGITS,
    Vocabulary,
    is_small_number,
    rule_texts,
    vocabulary_of,
)
from fixwright.domain.privacy.wording import RUNTIME_NAMES, parts_of
from fixwright.domain.profile import Profile
from fixwright.domain.scrubbing import HOME, HOME_FOLDER
from fixwright.domain.stack import MESSAGE_CHARACTERS, Frame, Raised

Steps = tuple[str, ...]

VARIABLES = "exception"
"""The first step to a frame's variable."""

PASSING_SECRET = secrets.token_bytes()
"""For stand-ins that need match none of another process."""

_NUMBER_OR_DATE = re.compile(rf"[-+]?[\d.,]+(e[-+]?\d+)?|{MOMENT}|\d\d:\d\d(:\d\d)?")
_SAYS_WHY = re.compile(
    r"(?i)result\.(.*[._])?(errors?|detail|reason|exception)(\.\d+)?(\.(msg|message))?"
)
_SERIAL = re.compile(
    rf"(?P<prefix>[A-Za-z_-]*?)[-_:.]?(?:[\d_:.-]*|{UUID}|[0-9a-f]{{8,}}|[0-9A-Z]{{26}})"
)
_FRAME = re.compile(
    r"""(?xm) ^\ *File\ "[^"\n]+",\ line\ \d+.* (?:\n\ {4}.*)*
    | ^\ +at\ .*(?::\d+|<anonymous>)\)?(?:\ \{)?$ | ^\t\S+\.go:\d+.*"""
)
"""A frame of a printed stack trace, with the source that Python quotes under it."""
_ENCODED_LETTER = re.compile(r"%[C-Fc-f][0-9A-Fa-f]%[89ABab]")


@dataclass(frozen=True)
class Hidden:
    """A value that has a stand-in."""

    value: str
    field: str
    why: Literal["credential", "listed", "default"]


class Masker:
    def __init__(
        self,
        policy: FieldPolicy,
        vocabulary: Vocabulary,
        secret: bytes,
        observations: Sequence[Observation] = (),
    ) -> None:
        """The private values of `observations` are then known by sight in any other text."""
        self._policy, self._stand_ins = policy, StandIns(secret)
        self._words = vocabulary | Vocabulary(terms=frozenset(policy.names))
        self._hidden: dict[str, Hidden] = {}
        self._known = Known(())
        raised = (each for seen in observations if seen.exception for each in seen.exception.chain)
        self._messages = {each.message for each in raised}
        self._learn([each for seen in observations for each in self._hidden_in(seen)])

    @classmethod
    def without_source(cls, profile: Profile, observations: Sequence[Observation]) -> "Masker":
        """For a message outside any case. Its stand-ins match no others."""
        vocabulary = vocabulary_of({}, rule_texts(profile.rules))
        return cls(FieldPolicy.of(profile), vocabulary, PASSING_SECRET, observations)

    @classmethod
    def of_always_private(
        cls, policy: FieldPolicy, words: Vocabulary, secret: bytes, among: Sequence[Observation]
    ) -> "Masker":
        """It knows only the credentials and the listed fields, which are quick to find."""
        found = [
            Hidden(value, "exception" if steps[0] == VARIABLES else ".".join(steps), "credential")
            for seen in among
            for steps, value in credentials_of(seen)
        ]
        masker = cls(policy, words, secret)
        for seen in among if policy.private else ():
            for steps, value in routes({"request": seen.request, "result": seen.result}):
                if policy.private_entry(".".join(steps)):
                    last = masker._hidden_under({steps[-1]: value}, steps[:-1])
                    found += (each for each in last if each.why == "listed")
        masker._learn(found)
        return masker

    def _learn(self, found: Sequence[Hidden]) -> None:
        """Where two values are spelt alike, the more private one counts."""
        for why in ("default", "listed", "credential"):
            some = [each for each in found if each.why == why]
            long = (each for each in some if len(each.value) >= SHORTEST_TELLING)
            self._hidden |= {spell(each.value): each for each in long for spell in SPELLINGS}
            self._hidden |= {each.value: each for each in some}
        self._known = Known(self._hidden)

    def observation(self, seen: Observation) -> Observation:
        """All that may leave of it, once its `id` is public. Who asked is no part of that."""
        return seen.model_copy(
            update={
                "operation": self.operation(seen.operation),
                "request": self.field(seen.request, "request"),
                "result": self.field(seen.result, "result"),
                "record_id": self.field(seen.record_id, "record_id"),
                "exception": seen.exception and self.raised(seen.exception),
                "caller": None,
                "environment": None,
            }
        )

    def field(self, value: Any, path: str) -> Any:
        """`value`, which is found at `path`, with its stand-ins."""
        return self._masked(value, tuple(path.split(".")))

    def path(self, path: str) -> str:
        """A field's path, with stand-ins for the keys that are data."""
        if self._policy.is_read(path):
            return path
        spans = [span for _, span in self._known.found_in(path) if "." in path[slice(*span[:2])]]
        steps = tuple(path.split("."))
        for at, step in enumerate(re.finditer(r"[^.]*(?:\.|$)", path)):
            if at < len(steps) and not self.is_public_key(steps[:at], steps[at]):
                spans.append(Span(*step.span()))
        return self._rewritten(path, spans)

    def raised(self, raised: Raised) -> Raised:
        frames = [self._frame(each) for each in raised.frames]
        message = self.message(raised.message)[:MESSAGE_CHARACTERS]
        cause = raised.cause and self.raised(raised.cause)
        return raised.model_copy(update={"message": message, "frames": frames, "cause": cause})

    def message(self, text: str) -> str:
        """An error's message or a line of a log, with stand-ins for all but its wording."""
        return self._rewritten(text, [*values_in_message(text, self._words), *self._echoes(text)])

    def output(self, text: str) -> str:
        """What a program printed that was sent real values. Its stack traces stay as they are."""
        frames = [HOME_FOLDER.sub(HOME, each) for each in _FRAME.findall(text)]
        said = map(self.message, _FRAME.split(text))
        return "".join(a + b for a, b in zip(said, [*frames, ""], strict=True))

    def operation(self, operation: str) -> str:
        spans = values_in_operation(operation, self._words)
        private = [
            span
            for span in spans
            if not is_small_number(value := operation[span.start : span.end])
            or value in self._hidden
        ]
        return self._rewritten(operation, [*private, *self._credentials(operation)])

    def id(self, name: str) -> str:
        """An observation's id stays if it only counts, and is not also a value in the case."""
        serial = _SERIAL.fullmatch(name)
        words = parts_of(serial["prefix"]) if serial else [name]
        is_plain = all(len(word) == 1 or self._words.is_key(word.lower()) for word in words)
        is_value = any(
            self.is_telling(self._hidden[each]) for each, _ in self._known.found_in(name)
        )
        return name if is_plain and not is_value else str(self._stand_ins.of(name))

    def text(self, text: str) -> str:
        """Text that is not from production, with stand-ins only for the values known to be."""
        return replaced(text, {spelt: stand_in for spelt, _, stand_in in self.sightings(text)})

    def sightings(self, text: str) -> Iterator[tuple[str, Hidden, str]]:
        """Each value that `text` holds by no coincidence: as it is spelt, and its stand-in."""
        for spelt in dict.fromkeys(each for each, _ in self._known.found_in(text)):
            hidden = self._hidden[spelt]
            if self.is_telling(hidden) and spelt not in self._words.terms:
                yield spelt, hidden, self._other(spelt, hidden.why == "credential")

    def if_known(self, value: Any) -> Any:
        """The stand-in of a value that has one in this case. Any other stays."""
        if type(value) in (str, int, float) and (hidden := self._hidden.get(str(value))):
            return self._whole(value, hidden.why == "credential")
        return value

    def real(self, stand_in: Any) -> Any:
        """The value that this stands in for, if it is one's stand-in."""
        if type(stand_in) in (str, int, float) and (value := self._reals.get(str(stand_in))):
            return type(stand_in)(value)
        return stand_in

    def is_telling(self, hidden: Hidden) -> bool:
        """Whether nobody would write it by chance, as one does an ordinary word or a round sum."""
        value = hidden.value
        if len(value) < SHORTEST_TELLING or value in self._words.terms:
            return False
        words, digits = re.findall(r"[^\W\d_]+", value), re.sub(r"\D", "", value)
        is_wording = all(
            self._words.is_wording(word) or self._words.is_code(word) for word in words
        )
        if hidden.why == "listed":
            return not is_wording or bool(digits) or "@" in value
        if hidden.why == "default" and (re.fullmatch(MOMENT, value) or _is_lower_case_word(value)):
            return False
        return not is_wording or len(digits.strip("0")) > SMALL_DIGITS

    @cached_property
    def _reals(self) -> dict[str, str]:
        return {
            self._other(each.value, each.why == "credential"): each.value
            for each in self._hidden.values()
        }

    def _masked(self, value: Any, steps: Steps) -> Any:
        if isinstance(value, dict):
            return {
                self._key(steps, key): self._masked(item, (*steps, key))
                for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._masked(item, (*steps, str(at))) for at, item in enumerate(value)]
        if value is None or isinstance(value, bool) or not (spans := self._spans(value, steps)):
            return value
        if isinstance(value, str):
            return self._rewritten(value, spans)
        return self._whole(value, any(span.is_credential for span in spans))

    def _whole(self, value: Any, is_credential: bool) -> Any:
        return self._stand_ins.of_credential(value) if is_credential else self._stand_ins.of(value)

    def _frame(self, frame: Frame) -> Frame:
        variables = {
            name: self._masked(value, (VARIABLES, name)) for name, value in frame.variables.items()
        }
        path = HOME_FOLDER.sub(HOME, frame.path)
        return frame.model_copy(update={"path": path, "variables": variables})

    def _key(self, steps: Steps, key: str) -> str:
        if self.is_public_key(steps, key):
            return key
        return self._rewritten(key, [Span(0, len(key)), *self._credentials(key)])

    def is_public_key(self, steps: Steps, key: str) -> bool:
        """Whether `key`, under those steps, names a field. Otherwise it is data."""
        if key in self._words.terms or is_small_number(key) or marks_credential(key):
            return True
        path = ".".join(steps)
        if self._policy.is_public(path) and not self._policy.private_entry(path):
            return True
        if steps[-1:] == ("headers",) and re.fullmatch(r"[A-Za-z][A-Za-z0-9-]*", key):
            return True
        return self._words.is_key(key) and not (key in self._hidden and key.isalpha())

    def _spans(self, value: str | int | float, steps: Steps) -> list[Span]:
        """The private parts of one field's value."""
        text, path, is_variable = str(value), ".".join(steps), steps[0] == VARIABLES
        if is_credential(steps) and (spans := credential_in_field(text, is_variable)):
            return spans
        if self._policy.private_entry(path):
            return [Span(0, len(text)), *self._credentials(text)]
        if self._policy.is_public(path):
            return []
        if self._policy.is_read(path) and _NUMBER_OR_DATE.fullmatch(text):
            return []
        if is_variable:
            return self._spans_of_variable(text)
        if self._words.is_public(text) if isinstance(value, str) else is_small_number(text):
            return []
        if is_url(text):
            return [*values_in_url(text, self._words, self._hidden), *self._credentials(text)]
        if text in self._messages or (_SAYS_WHY.fullmatch(path) and " " in text):
            return [*values_in_message(text, self._words), *self._echoes(text)]
        return [Span(0, len(text)), *self._credentials(text)]

    def _spans_of_variable(self, text: str) -> list[Span]:
        start, end, _ = unquoted(text)
        value = text[start:end]
        spans: Iterable[Span]
        if self._words.is_public(value) or value in RUNTIME_NAMES:
            spans = ()
        elif is_url(value):
            spans = values_in_url(value, self._words, self._hidden)
        elif is_repr(value):
            spans = values_in_message(value, self._words, is_prose=False)
        elif value.count(" ") > 1 and any(each.startswith(value) for each in self._messages):
            spans = values_in_message(value, self._words)
        else:
            spans = [Span(0, len(value))]
        return [*shifted(spans, start), *self._echoes(text)]

    def _echoes(self, text: str) -> Iterator[Span]:
        yield from credentials_in(text)
        for spelt, (start, end, _) in self._known.found_in(text):
            yield Span(start, end, self._hidden[spelt].why == "credential")

    def _credentials(self, text: str) -> Iterator[Span]:
        return (span for span in self._echoes(text) if span.is_credential)

    def _rewritten(self, text: str, spans: Iterable[Span]) -> str:
        return rewritten(text, spans, self._other)

    def _other(self, text: str, is_credential: bool) -> str:
        if is_credential:
            known = self._hidden.get(text)
            return str(self._stand_ins.of_credential(known.value if known else text))
        if _ENCODED_LETTER.search(text):
            return quote(self._stand_ins.of(unquote(text)), safe="+")
        return str(self._stand_ins.of(text))

    def _hidden_in(self, seen: Observation) -> Iterator[Hidden]:
        found = [
            *self._hidden_under(seen.request, ("request",)),
            *self._hidden_under(seen.result, ("result",)),
        ]
        for raised in seen.exception.chain if seen.exception else ():
            spans = [
                *values_in_message(raised.message, self._words),
                *credentials_in(raised.message),
            ]
            found += self._hidden_at(raised.message, spans, (VARIABLES, "message"))
            for name, value in (item for f in raised.frames for item in f.variables.items()):
                # A library's `mode = "strict"` must not take that word out of every message.
                each = self._hidden_under(value, (VARIABLES, name))
                found += (e for e in each if e.why != "default" or not self._words.is_key(e.value))
        spans = list(values_in_operation(seen.operation, self._words))
        found += self._hidden_at(seen.operation, spans, ("operation",))
        for each in found:
            is_id = each.why == "default" and is_small_number(each.value)
            if len(each.value) >= SHORTEST_KNOWN and not is_id:
                yield each

    def _hidden_under(self, value: Any, steps: Steps) -> Iterator[Hidden]:
        if isinstance(value, dict):
            for key, item in value.items():
                if not self.is_public_key(steps, key):
                    yield from self._hidden_at(key, [Span(0, len(key))], steps)
                yield from self._hidden_under(item, (*steps, key))
        elif isinstance(value, list):
            for at, item in enumerate(value):
                yield from self._hidden_under(item, (*steps, str(at)))
        elif value is not None and not isinstance(value, bool):
            yield from self._hidden_at(str(value), self._spans(value, steps), steps)

    def _hidden_at(self, text: str, spans: Sequence[Span], steps: Steps) -> Iterator[Hidden]:
        entry = self._policy.private_entry(".".join(steps)) if spans else None
        for start, end, is_secret in merged(spans, len(text)):
            value = text[start:end]
            for each in dict.fromkeys([value, unquote(value)]):
                why = "credential" if is_secret else "listed" if entry else "default"
                yield Hidden(each, entry or ".".join(steps), why)


def _is_lower_case_word(value: str) -> bool:
    return value.isalpha() and value.islower()
