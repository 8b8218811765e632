"""Order lines and volume discounts. All money is in whole cents."""

from dataclasses import dataclass

VOLUME_TIERS = ((50, 12), (10, 5))  # (units, percent off), best first


def percent_of(cents: int, percent: int) -> int:
    return (cents * percent + 50) // 100


def volume_percent(quantity: int) -> int:
    for units, percent in VOLUME_TIERS:
        if quantity >= units:
            return percent
    return 0


@dataclass(frozen=True)
class Line:
    unit_price_cents: int
    quantity: int

    @property
    def subtotal_cents(self) -> int:
        return self.unit_price_cents * self.quantity

    @property
    def volume_discount_cents(self) -> int:
        return percent_of(self.subtotal_cents, volume_percent(self.quantity))

    @property
    def spend_cents(self) -> int:
        return self.subtotal_cents - self.volume_discount_cents
