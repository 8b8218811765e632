"""Work that one agent delegates to another."""

from pydantic import Field

from fixwright.capabilities.contract import Ask
from fixwright.domain.case import Ending
from fixwright.domain.proofs import ReviewVerdict
from fixwright.domain.record import Record
from fixwright.domain.suspects import Finding


class InvestigateCase(Ask[Ending]):
    pass


class Account(Record):
    """The prose of a pull request. It explains a candidate, and proves nothing about it."""

    title: str = Field(min_length=1)
    cause: str = Field(min_length=1)


class Proposal(Record):
    candidate: str | None
    explanation: str


class ProposeRepair(Ask[Proposal]):
    problem: str = Field(description="the wrong behaviour, and the contract's clause")
    findings: list[Finding] = Field([], description="needed when no rule is broken")


class Findings(Record):
    findings: list[Finding]


class Reviewed(Record):
    candidate: str
    verdict: ReviewVerdict
    summary: str


class ReviewCandidate(Ask[Reviewed]):
    candidate: str
