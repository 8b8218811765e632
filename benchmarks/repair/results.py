"""What became of each case, and the totals of a run."""

from collections.abc import Sequence
from statistics import median
from typing import Self

from pydantic import Field

from benchmarks.repair.judge import Judgement
from fixwright.domain.case import Usage
from fixwright.domain.record import JsonObject, Record


class Result(Record):
    id: str
    outcome: str | None = None
    reason: str | None = None
    planner: str | None = None
    usage: Usage | None = None
    input_tokens_by_role: dict[str, int] = {}
    seconds: float | None = None
    """The wall time of `fixwright fix`, with the dependencies already installed."""
    published: bool = False
    cautions: list[JsonObject] = []
    fail_to_pass: list[str] = []
    """The patch's own proof, as against the hidden tests."""
    judgement: Judgement | None = None
    error: str | None = None
    """Why the case could not be run or judged to its end."""
    model_patch: str = Field("", exclude=True)
    """For the predictions file alone."""

    @property
    def verdict(self) -> str:
        return self.judgement.verdict if self.judgement else "error"


class Totals(Record):
    cases: int
    repaired: int
    unjudgeable: int
    errors: int
    median_input_tokens: float | None
    """Over every case that ran, repaired or not."""
    median_repair_input_tokens: float | None
    """The repairer's alone, over the cases in which it called a model."""
    usd: float | None
    verified: int
    verified_but_wrong: int
    wrong_with_caution: int

    @classmethod
    def of(cls, results: Sequence[Result]) -> Self:
        verdicts = [result.verdict for result in results]
        wrong = [result for result in results if result.verdict == "not_repaired"]
        usages = [result.usage for result in results if result.usage]
        prices = [usage.usd for usage in usages if usage.usd is not None]
        repairs = [n for each in results if (n := each.input_tokens_by_role.get("repair"))]
        return cls(
            cases=len(results),
            repaired=verdicts.count("repaired"),
            unjudgeable=verdicts.count("unjudgeable"),
            errors=sum(result.error is not None for result in results),
            median_input_tokens=median(each.input_tokens for each in usages) if usages else None,
            median_repair_input_tokens=median(repairs) if repairs else None,
            usd=round(sum(prices), 8) if len(prices) == len(usages) else None,
            verified=sum(result.published for result in results),
            verified_but_wrong=len(wrong),
            wrong_with_caution=sum(bool(result.cautions) for result in wrong),
        )


def summary(results: Sequence[Result]) -> JsonObject:
    return {"cases": [result.plain() for result in results], "totals": Totals.of(results).plain()}
