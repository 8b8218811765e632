"""The replay driver: observations in, `{id, result}` out, as JSON Lines, from an empty ledger."""

import json
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from retail.ledger import Ledger
from retail.orders import create_order


def main() -> None:
    ledger = Ledger()
    for line in filter(str.strip, sys.stdin):
        seen = json.loads(line)
        result = create_order(ledger, seen["request"])
        print(json.dumps({"id": seen["id"], "result": result}), flush=True)


if __name__ == "__main__":
    main()
