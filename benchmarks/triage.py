"""How fast `fixwright triage` is with 8 rules, beside the cost of only parsing the same JSON.

    python benchmarks/triage.py [--observations N]

It reads N observations, and then ten times as many, as JSON Lines from a pipe. Times are CPU time,
start-up included, so that other work on the machine counts for little.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psutil
from measure import peak_mib, print_table

PRICES = {"COFFEE-250": 1000, "TEA-100": 650, "FILTER-40": 335, "MUG-01": 1299}
WRONG_ONE_IN = 100
BLOCK = 100 * WRONG_ONE_IN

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
PARSE_ONLY = "import json, sys\nfor line in sys.stdin: json.loads(line)"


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


def blocks(count: int) -> Iterator[bytes]:
    """One block again and again with new ids, since making each line costs a third of judging."""
    chance = random.Random(0)
    lines = [json.dumps(observation(n, chance)) + "\n" for n in range(min(count, BLOCK))]
    for start in range(0, count, BLOCK):
        block = "".join(lines[: count - start])
        yield block.replace('"o-', f'"o-{start}-').replace('"order-', f'"order-{start}-').encode()


def measure(count: int, *arguments: str) -> Measured:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        Path(folder, "fixwright.yaml").write_text(PROFILE)
        child = subprocess.Popen(
            [sys.executable, *arguments], stdin=subprocess.PIPE, stdout=output, cwd=folder
        )
        with child.stdin as pipe:
            pipe.writelines(blocks(count))
            peak = peak_mib(psutil.Process(child.pid))  # that of `wait4` would include our own
        _, child.returncode, used = os.wait4(child.pid, 0)
        output.seek(0)
        return Measured(output.read(), used.ru_utime + used.ru_stime, peak)


def rows(count: int) -> Iterator[list[str]]:
    triage = measure(count, "-m", "fixwright", "triage", "--json", "-")
    report, wrong = json.loads(triage.output), len(range(0, count, WRONG_ONE_IN))
    if (report.get("violating"), report.get("healthy")) != (wrong, count - wrong):
        sys.exit(f"triage gave the wrong answer: {report}")

    parsing = measure(count, "-c", PARSE_ONLY)
    for name, run in ("`fixwright triage`", triage), ("only parsing the JSON", parsing):
        rate = count / run.cpu_s
        yield [name, f"{count:,}", f"{run.cpu_s:.1f}", f"{rate:,.0f}", f"{run.peak_mib:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--observations", type=int, default=1_000_000, metavar="N")
    count = parser.parse_args().observations

    header = "", "observations", "CPU time (s)", "a second", "peak memory (MiB)"
    print_table(header, (row for size in (count, 10 * count) for row in rows(size)))


if __name__ == "__main__":
    main()
