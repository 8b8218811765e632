"""The driver behind `fixwright demo retail`. It sends orders, and tells fixwright nothing else."""

import secrets
import sys

from send_order import HEALTHY, REPEAT, WRONG, Shop, describe

SERVE = [sys.executable, "-m", "uvicorn", "--factory", "retail.app:create_app"]


def run(stage) -> None:
    revision = stage.make_repository(leave_out=["demo.py", "send_order.py"])
    order_token, evidence_token = secrets.token_urlsafe(), secrets.token_urlsafe()
    url = stage.serve(
        lambda descriptor: [*SERVE, "--fd", str(descriptor)],
        {
            "RETAIL_DATABASE": str(stage.folder / "ledger.db"),
            "RETAIL_REVISION": revision,
            "RETAIL_ORDER_TOKEN": order_token,
            "RETAIL_EVIDENCE_TOKEN": evidence_token,
        },
    )
    stage.say(f"The service is at {url}, serving {revision[:12]}.")
    shop = Shop(url, order_token, evidence_token)

    def place(number: int, order: dict) -> None:
        """Once, even if the demo is run again on the same home."""
        order = {"order_id": f"order-{number}", **order}
        stage.say("  " + describe(shop.stored(order["order_id"]) or shop.send(order)))

    for number, order in enumerate([*HEALTHY, WRONG], 1):
        place(number, order)
    stage.maintain(url, {"RETAIL_EVIDENCE_TOKEN": evidence_token})

    if any(case.ending.outcome == "draft_pr_opened" for case in stage.settle()):
        stage.say("The same defect again, with another product and quantity:")
        place(len(HEALTHY) + 2, REPEAT)
        stage.settle()
