"""The benchmarks still run, at a size too small to say anything about speed."""

import subprocess
import sys
from pathlib import Path

import pytest

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"


def table_of(command):
    script, *flags = command.split()
    output = subprocess.check_output([sys.executable, BENCHMARKS / script, *flags], text=True)
    return [line[2:-2].split(" | ") for line in output.splitlines() if line.startswith("| ")][1:]


def test_triage_is_measured_at_both_sizes_beside_parsing():
    assert [row[:2] for row in table_of("triage.py --observations 1050")] == [
        ["`fixwright triage`", "1,050"],
        ["only parsing the JSON", "1,050"],
        ["`fixwright triage`", "10,500"],
        ["only parsing the JSON", "10,500"],
    ]


@pytest.mark.slow
def test_the_checks_find_the_one_defect_at_both_sizes():
    rows = table_of("checks.py --observations 20000 --callers 100 --only triage")

    assert [(row[1], int(row[4]) > 0) for row in rows] == [("100", True), ("1,000", True)]


@pytest.mark.slow
def test_a_component_and_the_fleet_are_measured_in_both_homes():
    rows = table_of("startup.py --services 1 --cases 2 --idle 0.1 --only source up")
    resident = {
        name: [*map(int, rss.replace(",", "").split(" / "))] for name, _, _, rss, *_ in rows
    }

    assert list(resident) == ["registry", "source", "up"]
    assert min(resident["up"]) > max(resident["registry"]) + max(resident["source"]) > 0
