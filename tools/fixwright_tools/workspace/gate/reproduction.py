"""Whether someone else's change already makes our reproducing tests pass."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Patch, Tree, patched
from fixwright_tools.workspace.bench import Bench
from fixwright_tools.workspace.gate.runners import runner_for


@dataclass(frozen=True)
class Reproduction:
    fail_to_pass: list[str]
    still_failing: list[str]
    """Tests that fail after the change, or failed before it and are not shown to pass."""
    log: str


def reproduces(
    bench: Bench, before: Tree, after: Tree, tests: Patch, profile: Profile
) -> Reproduction:
    """Lay the files in `tests` over both trees, and run only those."""
    runner = runner_for(before, profile)
    files = [path for path, entry in tests.items() if entry and runner.holds_tests(path)]
    if not files:
        return Reproduction([], [], "None of the files is one that the test runner collects.")

    select = [f"./{path}" for path in files]  # so that no name can be read as an option
    with ThreadPoolExecutor(1) as pool:
        started = pool.submit(runner.run, bench, patched(before, tests), select=select, only=files)
        green = runner.run(bench, patched(after, tests), select=select, only=files, plant=True)
        red = started.result()

    log = f"[before]\n{red.log}\n[after]\n{green.log}"
    if green.cut_short or green.missed_plant:
        why = green.cut_short or "a test that was planted to fail was not reported as failing"
        return Reproduction([], red.failing, f"{log}\nThe second run proves nothing: {why}.")

    mended = [test for test in green.passing if red.failed(test)]
    unproved = [test for test in red.failing if "::" in test and not green.passed(test)]
    return Reproduction(mended, list(dict.fromkeys(green.failing + unproved)), log)
