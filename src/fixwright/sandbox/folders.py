"""A job's folders on the host. What a job leaves in them is untrusted, so no link is followed."""

import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from fixwright.disk.files import locked
from fixwright.disk.space import DiskFull, is_full, raise_if_lack_of_space
from fixwright.domain.errors import Refusal
from fixwright.domain.tree import EXECUTABLE, SUBMODULE, SYMLINK, Tree, path_parts, visible
from fixwright.sandbox.protocol import Folders

ABANDONED_S = 3_600
"""A younger folder is spared even if nobody holds it: a container can outlive its maker."""
SCARCE_BYTES = 64 * 1024 * 1024

_PREFIX = "fixwright-job-"
_IN_USE = "in-use.lock"


class TooLarge(Exception):
    """A file that a job left is larger than the reader will take."""


@contextmanager
def fresh_folders(environment: Path | None = None) -> Iterator[Folders]:
    """Empty folders, inside one that only we can enter."""
    _remove_abandoned()
    root = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
    try:
        for name in ("tree", "scratch", "tmp", "environment"):
            (root / name).mkdir()
        with locked(root / _IN_USE):
            yield Folders(
                root / "tree", root / "scratch", root / "tmp", environment or root / "environment"
            )
    finally:
        was_full = is_full(root.parent)
        remove(root)
        if was_full and is_full(root.parent, SCARCE_BYTES):  # so it was not the job that filled it
            raise DiskFull(root.parent)


def _remove_abandoned() -> None:
    """Remove the folders of processes that were killed during a job, whose locks are free."""
    for root in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            found = root.lstat()
            is_ours = stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
            if is_ours and time.time() - found.st_mtime > ABANDONED_S:
                with locked(root / _IN_USE, wait=False):
                    remove(root)


def remove(folder: Path) -> None:
    """Remove as much as can be removed. What a job left behind never makes this raise."""
    try:
        shutil.rmtree(folder)
    except FileNotFoundError:
        pass
    except (OSError, RecursionError):
        # A job can leave folders that are locked or very deep. Neither command follows links.
        for command in (["chmod", "-R", "u+rwX"], ["rm", "-rf"]):
            subprocess.run([*command, str(folder)], capture_output=True, check=False)


def write_tree(tree: Tree, folder: Path) -> None:
    """Every folder is made before any link, so that nothing is written through one."""
    try:
        places = {
            folder.joinpath(*path_parts(path)): entry for path, entry in visible(tree).items()
        }
        for parent in {place.parent for place in places}:
            parent.mkdir(parents=True, exist_ok=True)

        for place, entry in places.items():
            if entry.mode == SYMLINK:
                place.symlink_to(os.fsdecode(entry.data))
            elif entry.mode == SUBMODULE:
                place.mkdir(exist_ok=True)
            else:
                with place.open("xb") as file:
                    file.write(entry.data)
                place.chmod(0o755 if entry.mode == EXECUTABLE else 0o644)
    except (OSError, ValueError) as error:
        raise_if_lack_of_space(error)
        raise Refusal("bad_tree", f"The files cannot be laid out for a run: {error}") from None


def fetch(folder: Path, name: str, limit: int) -> bytes | None:
    """A plain file's bytes, reached through no link; None if there is no such file."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # opening a pipe must not wait
    with ExitStack() as opened:
        descriptor = None
        try:
            for part in (str(folder), *path_parts(name)):
                descriptor = os.open(part, flags, dir_fd=descriptor)
                opened.callback(os.close, descriptor)
        except OSError:
            return None

        assert descriptor is not None
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            return None
        if found.st_size > limit:
            raise TooLarge(name)
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(found.st_size)


def everything_in(folder: Path) -> Iterator[Path]:
    """The folder and all that it holds. Links are listed and not followed."""
    yield folder
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            yield Path(parent, name)


def is_direct(folder: Path, path: Path) -> bool:
    """Whether `path`, which is in `folder`, is no link and lies behind none."""
    name = path.relative_to(folder)
    return not any((folder / step).is_symlink() for step in (*reversed(name.parents), name))


def copy_readable(path: Path, copy: Path) -> None:
    """One of the host's own files or folders, with its links followed."""
    if path.is_dir():
        shutil.copytree(path, copy, ignore=_broken_links)
    else:
        shutil.copy(path, copy)


def _broken_links(folder: str, names: list[str]) -> list[str]:
    """`ignore_dangling_symlinks` would resolve a relative link from the working directory."""
    return [name for name in names if not Path(folder, name).exists()]
