"""Placing an order: check it, price it, and store it once."""

import hashlib
import json

from retail.catalog import MAX_QUANTITY, unit_price
from retail.ledger import Ledger
from retail.pricing import Line
from retail.promotions import PROMOTIONS, promotion_discount


def create_order(ledger: Ledger, request: dict) -> dict:
    with ledger.transaction():
        result = _place(ledger, request)
        result["writes"] = ledger.writes(request["order_id"])
        ledger.observe("create_order", request, result)
    return result


def _place(ledger: Ledger, request: dict) -> dict:
    if reason := _refusal(request):
        return {"status": "refused", "reason": reason}

    order_id, digest = request["order_id"], _digest(request)
    known = ledger.digest(order_id)
    if known is None:
        ledger.add(order_id, digest, _priced(request), request.get("customer_email"))
    elif known != digest:
        return {"status": "conflict"}
    return {"status": "accepted", **ledger.order(order_id)}


def _refusal(request: dict) -> str | None:
    if unit_price(request["sku"]) is None:
        return "unknown_sku"
    if not 1 <= request["quantity"] <= MAX_QUANTITY:
        return "bad_quantity"
    if "promotion_code" in request and request["promotion_code"] not in PROMOTIONS:
        return "unknown_promotion"
    return None


def _digest(request: dict) -> str:
    terms = [request["sku"], request["quantity"], request.get("promotion_code")]
    return hashlib.sha256(json.dumps(terms).encode()).hexdigest()


def _priced(request: dict) -> dict:
    line = Line(unit_price(request["sku"]), request["quantity"])
    code = request.get("promotion_code")
    discount = promotion_discount(PROMOTIONS[code], line) if code else 0
    return {
        "sku": request["sku"],
        "quantity": line.quantity,
        "promotion_code": code,
        "unit_price_cents": line.unit_price_cents,
        "volume_discount_cents": line.volume_discount_cents,
        "total_cents": line.spend_cents - discount,
    }
