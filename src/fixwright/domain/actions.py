"""A destructive call, from the brief that asks for it to its result.

The agent stores an `Action` and waits. A person's answer is a `Consent`, which only the registry
can sign. The tool stores `Sent` before it acts and a `Result` after, so a `Sent` with no `Result`
means that nobody knows what happened.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fixwright.domain.errors import Outage, Problem, Refusal
from fixwright.domain.instants import to_the_second
from fixwright.domain.proofs import Signed
from fixwright.domain.record import JsonObject, Record, digest_of

APPROVAL_REQUIRED = "approval_required"
DENIED = "denied"
UNANSWERED = "unanswered"
OUTCOME_UNKNOWN = "outcome_unknown"
DELAYED = "delayed"

FEWEST_WORDS = 5


class Unsent(Outage):
    """A destructive call met an outage, and is certain to have changed nothing."""

    def __init__(self, why: Refusal) -> None:
        super().__init__(why.code, str(why))


def _substantial(text: str) -> str:
    if len(set(re.findall(r"\w+", text.casefold()))) < FEWEST_WORDS:
        raise ValueError("too thin for a person to decide by: write a full sentence")
    return text.strip()


def _graded(text: str) -> str:
    if not re.match(r"(high|medium|low)\b", text, re.IGNORECASE):
        raise ValueError("start with high, medium or low, and then say why")
    return text


Sentence = Annotated[str, Field(max_length=2_000), AfterValidator(_substantial)]


class Brief(Record):
    """All that a person needs in order to decide."""

    evidence: Sentence = Field(description="what was measured, and when")
    mechanism: Sentence = Field(description="how the cause produces it")
    expected_effect: Sentence
    risk: Sentence
    reversibility: Sentence
    confidence: Annotated[Sentence, AfterValidator(_graded)] = Field(
        description="high, medium or low, and why"
    )

    @model_validator(mode="after")
    def _says_six_things(self) -> Self:
        texts = [text.casefold() for text in self.plain().values()]
        if len(set(texts)) < len(texts):
            raise ValueError("two fields say the same: each answers a question of its own")
        return self


class Preview(Record):
    """What a call would do, in the tool's own words. No model has a part in it."""

    summary: str
    warnings: list[str] = []


class Action(Record):
    id: str
    """The id of the one call that may carry it out."""
    role: str
    capability: str
    arguments: JsonObject
    brief: Brief
    preview: Preview | None
    asked_at: float
    lapses_at: float

    @property
    def digest(self) -> str:
        return digest_of(self.plain())

    @property
    def summary(self) -> str:
        return self.preview.summary if self.preview else f"Call {self.capability}."


class Consent(Signed):
    """A person's answer to one action."""

    predicate_type = "urn:fixwright:consent:1"
    signer = "registry"

    call: str
    capability: str
    arguments: str
    """Their digest."""
    shown: str
    """The digest of the action, as the person read it."""
    brief: Brief
    approved: bool
    by: str
    at: float
    expires_at: float
    reason: str = Field("", exclude_if=lambda text: not text)

    @property
    def subject(self) -> dict[str, str]:
        return {"sha256": self.shown}


class Sent(Record):
    attempt: str
    capability: str
    arguments: str
    """Their digest."""


class Result(Record):
    value: JsonObject | None = None
    problem: Problem | None = None


State = Literal["waiting", "lapsed", "denied", "approved", "done", "refused", "unknown"]


class Standing(Record):
    """One action, and how far it has come."""

    action: Action
    state: State
    consent: Consent | None
    result: Result | None


def state_of(
    action: Action, consent: Consent | None, sent: Sent | None, result: Result | None, now: float
) -> State:
    if result and result.problem:
        return "unknown" if result.problem.code == OUTCOME_UNKNOWN else "refused"
    if result or sent:
        return "done" if result else "unknown"
    if consent is None:
        return "waiting" if now < action.lapses_at else "lapsed"
    if not consent.approved:
        return "denied"
    return "approved" if now < consent.expires_at else "lapsed"


def require_consent(
    consent: Consent | None, case: str, call: str, capability: str, arguments: str, now: float
) -> Consent:
    """The consent, if it allows this very call at this moment."""
    if consent is None:
        why = "no person has approved this call"
    elif (consent.case, consent.call, consent.capability) != (case, call, capability):
        why = "the approval is of another call"
    elif consent.arguments != arguments:
        why = "the approval is of other arguments"
    elif not consent.approved:
        why = f"{consent.by} denied it"
    elif now >= consent.expires_at:
        why = f"the approval expired at {to_the_second(consent.expires_at)}"
    else:
        return consent
    raise Refusal(APPROVAL_REQUIRED, f"{capability} is destructive, and {why}.")
