"""Promotion codes and what they are worth."""

from dataclasses import dataclass

from retail.pricing import Line, percent_of


@dataclass(frozen=True)
class Promotion:
    amount_cents: int = 0
    percent: int = 0
    cap_cents: int = 0
    minimum_spend_cents: int = 0


PROMOTIONS = {
    "WELCOME100": Promotion(amount_cents=100),
    "STOCKUP15": Promotion(percent=15, cap_cents=2500, minimum_spend_cents=10_000),
}


def promotion_discount(promotion: Promotion, line: Line) -> int:
    if line.spend_cents < promotion.minimum_spend_cents:
        return 0
    if promotion.percent:
        return min(percent_of(line.spend_cents, promotion.percent), promotion.cap_cents)
    return promotion.amount_cents * line.quantity
