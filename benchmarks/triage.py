"""How fast `fixwright triage` is with 8 rules, beside the cost of only parsing the same JSON.

    python benchmarks/triage.py [--observations N]

Times are CPU time, start-up included, so that other work on the machine counts for little.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PRICES = {"COFFEE-250": 1000, "TEA-100": 650, "FILTER-40": 335, "MUG-01": 1299}
WRONG_ONE_IN = 100
MIB = 1024 * 1024

PROFILE = """\
version: 1
service: shop
rules:
  - {name: accepted, when: operation == "create_order", holds: result.status == "accepted"}
  - {name: one-write, when: operation == "create_order", holds: result.writes == 1}
  - {name: never-negative, holds: result.total_cents >= 0}
  - {name: quantity-in-range, holds: request.quantity >= 1 && request.quantity <= 100}
  - name: sku-as-requested
    when: result.status == "accepted"
    expect: {result.sku: request.sku}
  - name: quantity-as-requested
    when: result.status == "accepted"
    expect: {result.quantity: request.quantity}
  - name: no-promotion
    when: "!has(request.promotion_code)"
    expect: {result.total_cents: result.unit_price_cents * request.quantity}
  - name: promotion-once
    when: has(request.promotion_code) && request.promotion_code == "WELCOME100"
    expect: {result.total_cents: result.unit_price_cents * request.quantity - 100}
"""
PARSE_ONLY = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"


@dataclass(frozen=True)
class Measured:
    output: bytes
    cpu_s: float
    peak_mib: float


def observation(number: int, chance: random.Random) -> dict[str, object]:
    sku, quantity = chance.choice(list(PRICES)), chance.randint(1, 9)
    request = {"order_id": f"order-{number}", "sku": sku, "quantity": quantity}
    total = PRICES[sku] * quantity + (number % WRONG_ONE_IN == 0)
    if chance.random() < 0.3:
        request["promotion_code"] = "WELCOME100"
        total -= 100
    return {
        "id": f"o-{number}",
        "at": f"2026-01-31T09:30:00.{number % 10**9:09}Z",
        "revision": "4d841f5",
        "operation": "create_order",
        "request": request,
        "result": {
            "status": "accepted",
            "sku": sku,
            "quantity": quantity,
            "unit_price_cents": PRICES[sku],
            "total_cents": total,
            "writes": 1,
        },
    }


def measure(*arguments: str | Path, folder: Path) -> Measured:
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen([sys.executable, *arguments], stdout=output, cwd=folder)
        _, child.returncode, used = os.wait4(child.pid, 0)
        output.seek(0)
        peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Measured(output.read(), used.ru_utime + used.ru_stime, peak / MIB)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--observations", type=int, default=200_000, metavar="N")
    count = parser.parse_args().observations

    with tempfile.TemporaryDirectory() as scratch:
        folder, chance = Path(scratch), random.Random(0)
        file = folder / "observations.jsonl"
        (folder / "fixwright.yaml").write_text(PROFILE)
        with file.open("w") as stream:
            stream.writelines(json.dumps(observation(n, chance)) + "\n" for n in range(count))

        triage = measure("-m", "fixwright", "triage", "--json", file, folder=folder)
        parsing = measure("-c", PARSE_ONLY, file, folder=folder)

    report, wrong = json.loads(triage.output), len(range(0, count, WRONG_ONE_IN))
    if (report.get("violating"), report.get("healthy")) != (wrong, count - wrong):
        sys.exit(f"triage gave the wrong answer: {report}")

    print(f"{count:,} observations, 8 rules, {wrong:,} violations")
    for name, run in ("fixwright triage", triage), ("json.loads only", parsing):
        rate = f"{count / run.cpu_s:9,.0f} a second"
        print(f"{name:16} {run.cpu_s:6.2f} s of CPU {rate} {run.peak_mib:5.0f} MiB at peak")


if __name__ == "__main__":
    main()
