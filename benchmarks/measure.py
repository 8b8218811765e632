"""What the benchmarks share: a process's peak memory, and a table to print."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import psutil

MIB = 1024 * 1024


def peak_mib(process: psutil.Process) -> float:
    """The most that it has held. Outside Linux, what it holds now."""
    status = Path(f"/proc/{process.pid}/status")
    if status.exists() and (peak := re.search(r"VmHWM:\s*(\d+)", status.read_text())):
        return int(peak[1]) / 1024
    return process.memory_info().rss / MIB


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, each row as soon as it is known."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header), flush=True)
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
