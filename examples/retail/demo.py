"""The driver behind `fixwright demo retail`. It sends orders, and tells fixwright nothing else."""

import itertools
import secrets
import sys
from pathlib import Path

from defects import DEFECTS, Visit, sources, traffic
from send_order import Shop, describe

from fixwright.demo import DemoContext

__all__ = ["DEFECTS", "run"]

SERVE = [sys.executable, "-m", "uvicorn", "--factory", "retail.app:create_app"]
SEND = [sys.executable, str(Path(__file__).with_name("send_order.py"))]
ORDER = ["--sku", "TEA-100", "--quantity", "4", "--promotion-code", "WELCOME100"]


def run(demo: DemoContext) -> None:
    shop = open_shop(demo)
    order_ids, attempts = (f"order-{n}" for n in itertools.count(1)), itertools.count(1)

    def place(visit: Visit) -> None:
        """Once, even if the demo is run again on the same home."""
        order_id = next(order_ids)
        for order in visit:
            number = next(attempts)
            if not shop.attempt(number):
                shop.send({"order_id": order_id, **order})
            demo.say("  " + describe(shop.attempt(number)))

    orders = {name: traffic(name, demo.defects) for name in demo.defects}
    for name, own in orders.items():
        for visit in [*own.healthy, *own.wrong]:
            place(visit)
        if not own.wrong:
            demo.say(f"No order shows {name} apart from the other defects.")
    demo.maintain(shop.url, {"RETAIL_EVIDENCE_TOKEN": shop.evidence_token})

    if any(case.ending.outcome == "draft_pr_opened" for case in demo.settle()):
        for own in orders.values():
            if own.wrong and own.again:
                demo.say("The same defect again, in another order:")
                place(own.again[0])
                demo.settle()


def open_shop(demo: DemoContext) -> Shop:
    revision = demo.make_repository(
        leave_out=["demo.py", "defects.py", "send_order.py"], rewrite=sources(demo.defects)
    )
    order_token, evidence_token = secrets.token_urlsafe(), secrets.token_urlsafe()
    tokens = {"RETAIL_ORDER_TOKEN": order_token, "RETAIL_EVIDENCE_TOKEN": evidence_token}
    url = demo.serve(
        lambda descriptor: [*SERVE, "--fd", str(descriptor)],
        {
            "RETAIL_DATABASE": str(demo.folder / "ledger.db"),
            "RETAIL_REVISION": revision,
            **tokens,
        },
    )
    demo.say(f"The service is at {url}, serving {revision[:12]}.")
    demo.offer("Send another order", [*SEND, "--url", url, *ORDER], tokens)
    return Shop(url, order_token, evidence_token)
