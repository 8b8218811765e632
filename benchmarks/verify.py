"""How long `fixwright verify` takes, with its cache filled, beside one plain run of the suite.

    python benchmarks/verify.py [--seconds N]
    python benchmarks/verify.py REPO --base REV --head REV [--allow-test-changes] [--large]

With no repository, it generates one whose suite computes for about N seconds. Times are wall
time, start-up included, so run it on a quiet machine. The plain run is of the head, in the same
sandbox and environment. A first `verify`, which is not timed, fills the cache with the
dependencies and the baseline. `--large` leaves out the plain run.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from fixwright.domain.profile import Profile
from fixwright.domain.service_view import ServiceView
from fixwright.git.repository import Repository
from fixwright.languages.environment import open_environment
from fixwright.languages.registry import run_suite

FILES, CASES = 10, 20

SOURCE = """\
def total(count):
    return sum(number for number in range(count))


def double(number):
    return number * number
"""
TESTS = """\
import pytest

import sums


@pytest.mark.parametrize("count", range({count}, {count} + {cases}))
def test_total(count):
    assert sums.total(count) == count * (count - 1) // 2
"""
NEW_TEST = "\n\ndef test_double():\n    assert sums.double(3) == 6\n"


def git(repository: Path, *arguments: str) -> bytes:
    author = ("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid")
    return subprocess.check_output(["git", "-C", repository, *author, *arguments])


def commit(repository: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (repository / name).write_text(text)
    git(repository, "add", "--all")
    git(repository, "commit", "--quiet", "--no-gpg-sign", "--message", "Change")


def generate(repository: Path, seconds: float) -> None:
    """Two commits: a suite, then a fix that adds a test to one of its files."""
    started = time.process_time()
    sum(number for number in range(5_000_000))
    per_second = 5_000_000 / (time.process_time() - started)
    tests = TESTS.format(count=int(per_second * seconds / (FILES * CASES)), cases=CASES)

    repository.mkdir()
    git(repository, "init", "--quiet")
    commit(repository, {"sums.py": SOURCE, **{f"test_{n}.py": tests for n in range(FILES)}})
    fixed = SOURCE.replace("number * number", "number * 2")
    commit(repository, {"sums.py": fixed, "test_0.py": tests + NEW_TEST})


def time_plain_run(folder: Path, base: str, head: str, cache: Path) -> tuple[float, int]:
    repository, profile = Repository(folder), Profile(version=1, service="benchmark")
    before, after = (
        repository.own_files(repository.commit_of(revision) or revision, ServiceView())
        for revision in (base, head)
    )
    environment = open_environment(before, profile, cache=cache, committed=repository.day_of(base))
    run = run_suite(environment, after, profile)
    if run.cut_short:
        sys.exit(f"The suite does not finish: {run.cut_short}")
    return run.seconds, len(run.results)


def time_verify(*arguments: str | Path) -> tuple[float, int]:
    """Its seconds, and the most bytes that its own process held."""
    command = [sys.executable, "-m", "fixwright", "verify", "--json", *arguments]
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as answer:
        process = psutil.Popen(command, stdout=answer, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            answer.seek(0)
            sys.exit(f"The change was not verified:\n{answer.read()}")
    return time.perf_counter() - started, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", nargs="?", type=Path, metavar="REPO")
    parser.add_argument("--base", default="HEAD~1", metavar="REV")
    parser.add_argument("--head", default="HEAD", metavar="REV")
    parser.add_argument("--allow-test-changes", action="store_true")
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--seconds", type=float, default=20, metavar="N")
    asked = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        home, repository = Path(scratch, "home"), asked.repository or Path(scratch, "generated")
        if not asked.repository:
            generate(repository, asked.seconds)

        arguments = [repository, "--base", asked.base, "--head", asked.head, "--home", home]
        arguments += ["--allow-test-changes"] if asked.allow_test_changes else []
        time_verify(*arguments)
        verify_s, peak = time_verify(*arguments)
        print(f"fixwright verify {verify_s:6.1f} s, in {peak / 2**20:.0f} MiB")
        if not asked.large:
            plain_s, tests = time_plain_run(repository, asked.base, asked.head, home / "cache")
            print(f"one plain run    {plain_s:6.1f} s, {tests:,} tests")
            print(f"verify takes {verify_s / plain_s:.2f} times as long")


if __name__ == "__main__":
    main()
