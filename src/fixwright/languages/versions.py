"""Chooses between the newest dependencies and those of the base's date, by a sample of its tests.

The newest come first, since a service that pins nothing is deployed with them.
"""

from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from fixwright.disk.caches import in_use
from fixwright.disk.files import write_whole
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree
from fixwright.languages.registry import runner_for
from fixwright.languages.suite import files_within
from fixwright.sandbox.environment import TestEnvironment, TimeLimited

RECENT = timedelta(days=30)
SAMPLE_FILES = 8
SAMPLE_S = 40
FEW = 5

Open = Callable[[], TestEnvironment]


def is_old(day: date) -> bool:
    return day < datetime.now(UTC).date() - RECENT


def newest_or_dated(
    base: Tree, profile: Profile, choice: Path, newest: Open, dated: Open
) -> TestEnvironment:
    """The dated one only if fewer tests fail in it. The file `choice` remembers which."""
    with in_use(choice):
        if not choice.exists():
            failing = _share_failing(base, profile, newest)
            is_better = failing > 0 and _share_failing(base, profile, dated) < failing
            if failing > 1 and not is_better:
                return newest()  # which says why it cannot be installed
            write_whole(choice, "dated" if is_better else "newest")
        return dated() if choice.read_text() == "dated" else newest()


def _share_failing(base: Tree, profile: Profile, opened: Open) -> float:
    """More than all, where nothing can be installed.

    A few failures among files that load count as none: they may be the very defect.
    """
    try:
        runner, environment = runner_for(base, profile), TimeLimited(opened(), SAMPLE_S)
        files = files_within(filter(runner.holds_tests, base), profile.tests.select or ["."])
        files = sorted(files, key=lambda path: len(base[path].data))[len(files) // 4 :]
        run = runner.run(environment, base, only=files[:: len(files) // SAMPLE_FILES + 1])
    except Outage:
        raise
    except Refusal:
        return 2
    if run.cut_short and not run.timed_out:
        return 1
    failing = [test for test in run.failing if not run.was_stopped(test)]
    if len(failing) < FEW and all("::" in test for test in failing):
        return 0
    return len(failing) / max(len(run.results), 1)
