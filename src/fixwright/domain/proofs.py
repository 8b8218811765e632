"""The signed statements: a receipt, a review, an approval, and proof that a fix already exists."""

import base64
import json
from abc import abstractmethod
from typing import Any, ClassVar, Literal

from pydantic import Field

from fixwright.domain.errors import Refusal
from fixwright.domain.gate import GateReport, Replayed
from fixwright.domain.record import Record, digest_of


class Signature(Record):
    keyid: str
    sig: str


class Envelope(Record):
    """DSSE. Until its signature is checked, it is only bytes that someone stored."""

    payloadType: str  # noqa: N815
    payload: str
    signatures: list[Signature]

    @property
    def digest(self) -> str:
        return digest_of([self.payloadType, self.payload])

    def unverified_predicate(self) -> Any:
        """What it claims, for counts and listings. Raises if it holds no in-toto statement."""
        return json.loads(base64.b64decode(self.payload))["predicate"]


class Signed(Record):
    """The predicate of an in-toto statement about one case."""

    predicate_type: ClassVar[str]
    signer: ClassVar[str]

    case: str

    @classmethod
    def kind(cls) -> str:
        """The record kind under which its envelopes are stored."""
        return cls.__name__.lower()

    @property
    @abstractmethod
    def subject(self) -> dict[str, str]:
        """The digest of what it is about, by algorithm."""


class Proof(Signed):
    """A statement about a tree of files."""

    base: str
    tree: str
    """Git's id for the tree at the profile's `root`."""

    @property
    def subject(self) -> dict[str, str]:
        return {"gitTree": self.tree}


class Receipt(Proof):
    predicate_type = "urn:fixwright:verification:1"
    signer = "workspace"

    candidate: str
    head: str | None = None
    """The commit that has this tree, where the change came as one."""
    base_tree: str | None = None
    """The base's tree, so that a diff can be checked. The first release's receipts lack it."""
    root: str
    profile: str
    """The `standard` of the profile that it was held to."""
    at: str
    report: GateReport


class Answer(Record):
    caution: str
    answer: str


ReviewVerdict = Literal["approve", "request_changes", "reject"]


SECOND_OPINION = "second_opinion"
"""The caution that a reviewer answers for its own tests' disagreements."""


class Disagreement(Record):
    """A test of the second opinion's that the candidate does not pass."""

    test: str
    passes_at_base: bool
    message: str


class SecondOpinion(Record):
    """How the tests fared that the reviewer wrote before it saw the change."""

    passed: int = 0
    reproduced: int = 0
    """Those of `passed` that fail at the base."""
    disagreements: list[Disagreement] = []
    was_shown: bool = False
    """The repairer has seen them, since an earlier candidate failed one."""
    left_out: str = ""
    """Why none was run, if none was."""


class Review(Proof):
    predicate_type = "urn:fixwright:review:1"
    signer = "review"

    candidate: str
    receipt: str
    """The digest of the receipt's envelope: a review is of one run, and never transfers."""
    planner: str
    verdict: ReviewVerdict
    summary: str
    answers: list[Answer] = []
    also_changes: str = Field("", exclude_if=lambda text: not text)
    still_wrong: str = Field("", exclude_if=lambda text: not text)
    second_opinion: SecondOpinion | None = Field(None, exclude_if=lambda seen: seen is None)


class Coverage(Proof):
    """The same check on the commit `base` and on a later one, `head`."""

    predicate_type = "urn:fixwright:coverage:1"
    signer = "workspace"

    head: str
    pull_request: int | None = None
    suspects: list[Replayed] = []
    fail_to_pass: list[str] = []
    still_failing: list[str] = []
    untold: list[str] = []
    """The wrong observations about which replay could not tell."""

    @property
    def fixed(self) -> list[str]:
        return [suspect.id for suspect in self.suspects if suspect.is_fixed]

    @property
    def covers(self) -> bool:
        """Something was wrong on `base`, and nothing is on `head`."""
        still_wrong = self.still_failing or any(suspect.after for suspect in self.suspects)
        return bool(self.fixed or self.fail_to_pass) and not still_wrong and not self.untold


class Approval(Proof):
    """A person's answer to a push that the profile holds back."""

    predicate_type = "urn:fixwright:approval:1"
    signer = "registry"

    change: str
    """A digest of the changed files. So it holds on a later base, if those are the same."""
    approved: bool
    by: str
    at: str
    reason: str = Field("", exclude_if=lambda text: not text)


def reason_given(by: str, reason: str) -> str:
    """A sentence to append to a person's decision, or nothing."""
    return f" {by}'s reason: “{reason}”" if reason else ""


def require_verified(receipt: Receipt, case: str, candidate: str) -> None:
    if (receipt.case, receipt.candidate) != (case, candidate):
        message = f"The receipt is of candidate {receipt.candidate} in case {receipt.case}."
        raise Refusal("wrong_receipt", message)
    if receipt.report.verdict != "verified":
        reasons = " ".join(reason.message for reason in receipt.report.reasons)
        message = f"Candidate {receipt.candidate} is {receipt.report.verdict}. {reasons}"
        raise Refusal("not_verified", message)


def require_approved(review: Review, receipt: Receipt, receipt_digest: str) -> None:
    reviewed = review.case, review.base, review.tree, review.receipt
    if reviewed != (receipt.case, receipt.base, receipt.tree, receipt_digest):
        message = f"The review is not of this run of candidate {receipt.candidate}."
        raise Refusal("wrong_review", message)
    if review.verdict != "approve":
        raise Refusal("not_approved", f"The review says {review.verdict}: {review.summary}")
