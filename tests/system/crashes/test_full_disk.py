"""The home and the temporary folder are on a small tmpfs, in the test's own mount namespace."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from fixwright.cli.terminal import Terminal
from fixwright.disk.files import write_whole
from fixwright.disk.space import DiskFull
from fixwright.domain.tree import Entry
from fixwright.git import git
from fixwright.sandbox.folders import fresh_folders, write_tree
from tests.support.crashes.points import Outage
from tests.support.crashes.trial import TWO, Trial
from tests.support.monorepo import Monorepo
from tests.support.parts import require

pytestmark = pytest.mark.guarantee

DISK = "TEST_SMALL_DISK"
MOUNT = f'mount -t tmpfs -o size=96m,mode=1777 small "${DISK}" && exec "$@"'


@pytest.fixture
def disk(request, tmp_path, tmp_path_factory):
    """None in the outer test, which has then run itself again where the disk is mounted."""
    if DISK in os.environ:
        return Path(os.environ[DISK])
    folder = tmp_path_factory.mktemp("disk")  # short, or every process would start from scratch
    inside = ["unshare", "--mount", "sh", "-c", MOUNT, "sh"]
    options = {"env": os.environ | {DISK: str(folder)}, "cwd": request.config.rootpath}
    can_mount = shutil.which("unshare") and not subprocess.call([*inside, "true"], **options)
    require(can_mount, "leave to mount in a namespace of its own")
    require(shutil.which("bwrap"), "bubblewrap")  # a skip in there would count as a pass
    flags = "--all", "-qs", "--tb=short", f"--basetemp={tmp_path / 'inner'}"
    again = "-m", "pytest", *flags, request.node.nodeid
    done = subprocess.run([*inside, sys.executable, *again], stdout=subprocess.PIPE, **options)
    print(said := done.stdout.decode())
    assert done.returncode == 0, said.partition("= FAILURES =")[2][:5_000]
    return None


def fill(ballast):
    with suppress(OSError), ballast.open("ab", buffering=0) as file:
        while True:
            file.write(bytes(1024 * 1024))


@pytest.mark.slow(sampled=False)
def test_the_disk_fills_after_each_write_and_effect(disk, points, tmp_path, cache):
    if disk is None:
        return
    ballast = disk / "ballast"
    with (
        Trial(tmp_path, cache, points, home=disk / "home") as trial,
        Outage(lambda: fill(ballast), ballast.unlink, 1) as full,
    ):
        trial.env |= {"TMPDIR": str(disk), "TEST_KNOWN_RUNS": ""}  # the runs meet the full disk too
        trial.open_shop(TWO)
        trial.run_until(trial.store.cases.listed)
        points.arm(full, "*:after*", but="call.*")

        trial.finish()

        assert points.hit("git.push*")
        assert "There is no space left" in trial.output
        assert list(disk.glob("home/**/*.part")) == []


@pytest.mark.slow
def test_a_run_counts_unless_others_had_filled_the_disk(disk, monkeypatch):
    if disk is None:
        return
    monkeypatch.setattr(tempfile, "tempdir", str(disk))

    with fresh_folders() as folders:
        fill(folders.tmp / "its-own")
    with pytest.raises(DiskFull, match=str(disk)), fresh_folders():
        fill(disk / "ballast")

    (page := disk / "page.md").touch()
    with pytest.raises(OSError, match="No space left"):
        write_whole(page, "new")
    assert sorted(disk.iterdir()) == [disk / "ballast", page]


@pytest.mark.slow
def test_git_and_a_tree_are_not_blamed_for_a_full_disk_beside_their_own(disk, tmp_path):
    if disk is None:
        return
    mono = Monorepo(tmp_path / "mono.git")
    mono.commit({"fees.py": "RATE = 300\n"})
    mono.git("init", "--quiet", "--bare", str(disk / "copy.git"))
    index = {"GIT_INDEX_FILE": str(disk / "index")}
    fill(disk / "ballast")

    with pytest.raises(DiskFull, match="git read-tree"):
        git(mono.folder, "read-tree", "main", env=index)
    with pytest.raises(DiskFull):
        git(disk / "copy.git", "fetch", str(mono.folder), "main", allow=(0, 1, 128))
    with pytest.raises(DiskFull):
        write_tree({"fees.py": Entry(b"RATE = 300\n")}, disk / "tree")


def test_progress_that_cannot_be_written_stops_nothing(monkeypatch):
    require(Path("/dev/full").exists(), "/dev/full")
    with io.TextIOWrapper(io.FileIO("/dev/full", "w")) as full:
        monkeypatch.setattr(sys, "stderr", full)
        terminal = Terminal(as_json=False)
        terminal.warn("while it is full")

    monkeypatch.setattr(sys, "stderr", freed := io.StringIO())
    terminal.warn("afterwards")
    assert freed.getvalue().endswith("warning: afterwards\n")
