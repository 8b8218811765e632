"""What the shop sells, and how much of it one order may hold."""

MAX_QUANTITY = 100

PRICES_CENTS = {"COFFEE-250": 1000, "TEA-100": 650, "FILTER-40": 335, "MUG-01": 1299}


def unit_price(sku: str) -> int | None:
    return PRICES_CENTS.get(sku)
