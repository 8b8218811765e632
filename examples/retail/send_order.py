"""The test driver: sends orders to a running retail service and prints what it stored.

python send_order.py healthy | wrong | repeat
python send_order.py --sku TEA-100 --quantity 3 --promotion-code WELCOME100

The tokens come from RETAIL_ORDER_TOKEN and RETAIL_EVIDENCE_TOKEN.
"""

import argparse
import os
import sys
import uuid
from dataclasses import dataclass

import httpx

HEALTHY = [
    {"sku": "COFFEE-250", "quantity": 2},
    {"sku": "COFFEE-250", "quantity": 1, "promotion_code": "WELCOME100"},
    {"sku": "FILTER-40", "quantity": 10},
    {"sku": "MUG-01", "quantity": 20, "promotion_code": "STOCKUP15"},
]
WRONG = {
    "sku": "COFFEE-250",
    "quantity": 5,
    "promotion_code": "WELCOME100",
    "customer_email": "first.customer@example.com",
}
REPEAT = {
    "sku": "TEA-100",
    "quantity": 3,
    "promotion_code": "WELCOME100",
    "customer_email": "second.customer@example.com",
}
SCENARIOS = {"healthy": HEALTHY, "wrong": [WRONG], "repeat": [REPEAT]}


@dataclass(frozen=True)
class Shop:
    url: str
    order_token: str
    evidence_token: str

    def send(self, order: dict) -> dict:
        """Place `order`, under a fresh id unless it has one, and return what was stored.

        For a refusal or a conflict, the service's answer is returned beside the order's fields.
        """
        order = {"order_id": f"order-{uuid.uuid4().hex[:8]}", **order}
        with httpx.Client(base_url=self.url, trust_env=False) as client:
            answer = client.post("/orders", json=order, headers=_bearer(self.order_token))
            if answer.status_code in (409, 422):
                return {**order, "status": "malformed", **answer.json()}
            answer.raise_for_status()
        return self.stored(order["order_id"])

    def stored(self, order_id: str) -> dict | None:
        url, headers = f"{self.url}/orders/{order_id}", _bearer(self.evidence_token)
        answer = httpx.get(url, headers=headers, trust_env=False)
        if answer.status_code == 404:
            return None
        return {"status": "accepted", **answer.raise_for_status().json()}

    def attempt(self, number: int) -> dict | None:
        """The order that was sent `number`th, counting from 1, beside the service's answer."""
        url = f"{self.url}/observations?after={number - 1}&limit=1"
        answer = httpx.get(url, headers=_bearer(self.evidence_token), trust_env=False)
        for seen in answer.raise_for_status().json()["observations"]:
            return {**seen["result"], "promotion_code": None, **seen["request"]}
        return None

    def send_healthy(self) -> list[dict]:
        return [self.send(order) for order in HEALTHY]

    def send_wrong(self) -> dict:
        return self.send(WRONG)

    def send_repeat(self) -> dict:
        return self.send(REPEAT)


def describe(order: dict) -> str:
    """One line about what `Shop.send` or `Shop.attempt` returned."""
    promotion = f" with {order['promotion_code']}" if order.get("promotion_code") else ""
    what = f"{order['order_id']}: {order['quantity']} x {order['sku']}{promotion}"
    if order["status"] == "accepted":
        return f"{what}: stored {order['total_cents']:,} cents, writes: {order['writes']}"
    why = order.get("reason") or order.get("detail")
    return f"{what}: {order['status']}" + (f" ({why})" if why else "")


def _bearer(token: str) -> dict:
    return {"Authorization": f"Bearer {token}"}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scenario", nargs="?", choices=SCENARIOS)
    parser.add_argument("--url", default="http://127.0.0.1:8080")
    parser.add_argument("--sku")
    parser.add_argument("--quantity", type=int)
    parser.add_argument("--promotion-code")
    parser.add_argument("--customer-email")
    parser.add_argument("--order-id")
    flags = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    url, scenario = flags.pop("url"), flags.pop("scenario", None)
    if not scenario and "sku" not in flags:
        parser.error("name a scenario, or give --sku")

    try:
        shop = Shop(url, os.environ["RETAIL_ORDER_TOKEN"], os.environ["RETAIL_EVIDENCE_TOKEN"])
    except KeyError as error:
        parser.error(f"set {error.args[0]}")
    try:
        for order in SCENARIOS.get(scenario, [{"quantity": 1}]):
            print(describe(shop.send({**order, **flags})))
    except httpx.HTTPError as error:
        sys.exit(f"{url}: {error}")


if __name__ == "__main__":
    main()
