"""The defects that `fixwright demo retail --defect NAME` can plant, and orders that show them.

The demo's repository leaves this file out: agents read that repository, and here are the answers.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from send_order import HEALTHY, REPEAT, WRONG

EXAMPLE = Path(__file__).parent
COFFEE, TEA, FILTERS, MUG = "COFFEE-250", "TEA-100", "FILTER-40", "MUG-01"
WELCOME, STOCKUP = "WELCOME100", "STOCKUP15"

Order = dict[str, Any]
Visit = list[Order]
"""What one customer sends under one `order_id`: an order, then any retries."""


@dataclass(frozen=True)
class Traffic:
    healthy: list[Visit]
    """Near misses, which a repair that goes too far would change."""
    wrong: list[Visit]
    """They all break the same rules, and so make one case."""
    again: list[Visit]
    """The first is sent once there is a pull request. The rest stand in for it: see `traffic`."""


@dataclass(frozen=True)
class Defect:
    path: str
    sound: str
    faulty: str
    traffic: Traffic


def order(quantity: int, sku: str, code: str | None = None) -> Visit:
    return [{"sku": sku, "quantity": quantity} | ({"promotion_code": code} if code else {})]


PRICE_TABLE = """
PRICES_CENTS = {"COFFEE-250": 1000, "TEA-100": 650, "FILTER-40": 335, "MUG-01": 1299}


def unit_price(sku: str) -> int | None:
    return PRICES_CENTS.get(sku)
"""
PRODUCT_LIST = """
PRODUCTS = [
    {"sku": "COFFEE-250", "price_cents": 1000},
    {"sku": "TEA-100", "price_cents": 650},
    {"sku": "FILTER-40", "price_cents": 335},
    {"sku": "MUG-01", "price_cents": 1299},
]


def unit_price(sku: str) -> int | None:
    matches = [product for product in PRODUCTS if product["sku"] == sku]
    if not matches:
        return None
    return PRODUCTS[0]["price_cents"]
"""
OWN_CAP = """
        return min(percent_of(line.spend_cents, promotion.percent), promotion.cap_cents)
"""
SHARED_CAP = """
        allowance = promotion.cap_cents - line.volume_discount_cents
        return min(percent_of(line.spend_cents, promotion.percent), allowance)
"""

SHIPPED = "promotion-per-unit"
"""The one that the example's files have. It comes first below, which makes it the default."""

DEFECTS = {
    SHIPPED: Defect(
        "retail/promotions.py",
        sound="return promotion.amount_cents\n",
        faulty="return promotion.amount_cents * line.quantity\n",
        traffic=Traffic(
            healthy=[[each] for each in HEALTHY],
            wrong=[[WRONG]],
            again=[[REPEAT], order(3, COFFEE, WELCOME)],
        ),
    ),
    "first-price": Defect(
        "retail/catalog.py",
        sound=PRICE_TABLE,
        faulty=PRODUCT_LIST,
        traffic=Traffic(
            healthy=[
                order(2, COFFEE),
                order(1, COFFEE, WELCOME),
                order(12, COFFEE, STOCKUP),
                order(1, "CAKE"),
                order(0, TEA),
            ],
            wrong=[order(3, TEA), order(20, FILTERS), order(1, MUG, WELCOME)],
            again=[order(4, MUG)],
        ),
    ),
    "largest-quantity": Defect(
        "retail/orders.py",
        sound='if not 1 <= request["quantity"] <= MAX_QUANTITY:',
        faulty='if request["quantity"] not in range(1, MAX_QUANTITY):',
        traffic=Traffic(
            healthy=[
                order(0, COFFEE),
                order(1, COFFEE),
                order(99, COFFEE),
                order(101, COFFEE),
                order(101, TEA, STOCKUP),
                order(250, FILTERS),
                order(100, "CAKE"),
            ],
            wrong=[order(100, COFFEE), order(100, TEA, STOCKUP), order(100, FILTERS, WELCOME)],
            again=[order(100, MUG), order(100, COFFEE, WELCOME)],
        ),
    ),
    "digest-omits-promotion": Defect(
        "retail/orders.py",
        sound='[request["sku"], request["quantity"], request.get("promotion_code")]',
        faulty='[request["sku"], request["quantity"]]',
        traffic=Traffic(
            healthy=[
                order(3, COFFEE) + order(3, COFFEE),
                order(1, COFFEE, WELCOME) + order(1, COFFEE, WELCOME),
                order(4, COFFEE) + order(5, COFFEE),
                order(6, COFFEE) + order(6, TEA),
            ],
            wrong=[
                order(2, TEA) + order(2, TEA, WELCOME),
                order(12, COFFEE, STOCKUP) + order(12, COFFEE, WELCOME),
            ],
            again=[
                order(1, MUG, WELCOME) + order(1, MUG),
                order(1, COFFEE, WELCOME) + order(1, COFFEE),
            ],
        ),
    ),
    "volume-boundary": Defect(
        "retail/pricing.py",
        sound="if quantity >= units:",
        faulty="if quantity > units:",
        traffic=Traffic(
            healthy=[
                order(9, COFFEE),
                order(11, COFFEE),
                order(49, COFFEE),
                order(51, COFFEE),
                order(1, MUG, WELCOME),
                order(20, TEA, STOCKUP),
            ],
            wrong=[order(10, COFFEE), order(50, COFFEE), order(10, TEA, WELCOME)],
            again=[order(50, TEA), order(50, COFFEE)],
        ),
    ),
    "rounding-down": Defect(
        "retail/pricing.py",
        sound="(cents * percent + 50) // 100",
        faulty="cents * percent // 100",
        traffic=Traffic(
            healthy=[
                order(3, FILTERS),
                order(12, COFFEE, STOCKUP),
                order(18, TEA, STOCKUP),  # 15% is 1,667.25
                order(11, MUG),  # 5% is 714.45
                order(52, FILTERS),  # 12% is 2,090.40
            ],
            wrong=[
                order(11, COFFEE, STOCKUP),  # 1,567.50
                order(13, COFFEE, STOCKUP),  # 1,852.50, which half-to-even gets wrong
                order(8, MUG, STOCKUP),  # 1,558.80
            ],
            again=[order(14, FILTERS), order(11, COFFEE, STOCKUP)],
        ),
    ),
    "early-minimum-spend": Defect(
        "retail/promotions.py",
        sound="if line.spend_cents < promotion.minimum_spend_cents:",
        faulty="if line.subtotal_cents < promotion.minimum_spend_cents:",
        traffic=Traffic(
            healthy=[
                order(9, COFFEE, STOCKUP),
                order(12, COFFEE, STOCKUP),
                order(8, MUG, STOCKUP),
                order(32, FILTERS, STOCKUP),  # a spend of 10,184
                order(16, TEA),
                order(1, COFFEE, WELCOME),
            ],
            wrong=[
                order(10, COFFEE, STOCKUP),  # 10,000 before the volume discount, 9,500 after
                order(16, TEA, STOCKUP),
                order(30, FILTERS, STOCKUP),
            ],
            again=[order(31, FILTERS, STOCKUP), order(10, COFFEE, STOCKUP)],
        ),
    ),
    "combined-cap": Defect(
        "retail/promotions.py",
        sound=OWN_CAP,
        faulty=SHARED_CAP,
        traffic=Traffic(
            healthy=[
                order(2, COFFEE, STOCKUP),
                order(12, COFFEE, STOCKUP),
                order(18, TEA, STOCKUP),
                order(60, COFFEE),
                order(1, MUG, WELCOME),
            ],
            wrong=[
                order(14, COFFEE, STOCKUP),  # under the cap, but for the volume discount
                order(20, MUG, STOCKUP),  # over it
                order(60, COFFEE, STOCKUP),  # the volume discount alone is over it
            ],
            again=[order(40, TEA, STOCKUP), order(30, COFFEE, STOCKUP)],
        ),
    ),
}


def sources(names: Collection[str]) -> dict[str, str]:
    """The files to rewrite, by path, for a service that has these defects and no other."""
    files: dict[str, str] = {}
    for name, defect in DEFECTS.items():
        if (name in names) == (name == SHIPPED):
            continue
        old, new = (defect.sound, defect.faulty) if name in names else (defect.faulty, defect.sound)
        text = files.get(defect.path) or (EXAMPLE / defect.path).read_text()
        if text.count(old) != 1:
            raise LookupError(f"{name} needs {defect.path} to have this once: {old!r}")
        files[defect.path] = text.replace(old, new)
    return files


def traffic(name: str, planted: Collection[str]) -> Traffic:
    """That defect's visits, less those that the other planted defects have a say in.

    An order that two defects spoil stays wrong after either repair, and so can prove neither.
    """
    own, others = DEFECTS[name].traffic, set(planted) - {name}
    if not others:
        return own

    visits = [*own.healthy, *own.wrong, *own.again]
    shared = [
        visit
        for without, with_others in (({name}, planted), ((), others))  # before its repair, after
        for visit, alone, together in zip(
            visits, answers(without, visits), answers(with_others, visits), strict=True
        )
        if alone != together
    ]
    return Traffic(*([each for each in part if each not in shared] for part in vars(own).values()))


def answers(names: Collection[str], visits: Sequence[Visit]) -> list[list[Order]]:
    """For each visit, the results that a service with these defects gives."""
    requests = "\n".join(
        json.dumps({"id": number, "request": {"order_id": str(number), **each}})
        for number, visit in enumerate(visits)
        for each in visit
    )
    with tempfile.TemporaryDirectory() as folder:
        for part in ("retail", "checks"):
            shutil.copytree(EXAMPLE / part, Path(folder, part), ignore=lambda *_: ["__pycache__"])
        for path, text in sources(names).items():
            Path(folder, path).write_text(text)
        driver = [sys.executable, "checks/replay.py"]
        lines = subprocess.check_output(driver, cwd=folder, input=requests, text=True).splitlines()
    results = (json.loads(line)["result"] for line in lines)
    return [[next(results) for _ in visit] for visit in visits]
