import pytest
from retail.ledger import Ledger
from retail.orders import create_order


def place(ledger=None, **fields):
    request = {"order_id": "A-1", "sku": "COFFEE-250", "quantity": 1, **fields}
    return create_order(ledger or Ledger(), request)


@pytest.mark.parametrize(("quantity", "total"), [(3, 3000), (12, 11_400), (60, 52_800)])
def test_larger_orders_earn_a_volume_discount(quantity, total):
    assert place(quantity=quantity)["total_cents"] == total


@pytest.mark.parametrize(
    ("code", "quantity", "total"),
    [("WELCOME100", 1, 900), ("STOCKUP15", 2, 2000), ("STOCKUP15", 12, 9690)],
)
def test_promotions_lower_the_total(code, quantity, total):
    assert place(promotion_code=code, quantity=quantity)["total_cents"] == total


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"sku": "CAKE"}, "unknown_sku"),
        ({"quantity": 0}, "bad_quantity"),
        ({"quantity": 101}, "bad_quantity"),
        ({"promotion_code": "FREE"}, "unknown_promotion"),
    ],
)
def test_a_refused_order_is_not_stored(fields, reason):
    assert place(**fields) == {"status": "refused", "reason": reason, "writes": 0}


def test_an_order_id_is_written_once():
    ledger = Ledger()
    first = place(ledger)

    assert place(ledger) == first
    assert place(ledger, quantity=2) == {"status": "conflict", "writes": 1}
