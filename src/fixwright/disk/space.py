"""Disk space: measuring it, freeing it, and noticing that it has run out.

Work that fails on a full disk is retried. It is never reported as a test failure.
"""

import errno
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from fixwright.domain.errors import Outage

DISK_FULL = "disk_full"
FULL_BYTES = 1024 * 1024


class DiskFull(Outage):
    def __init__(self, place: object) -> None:
        super().__init__(DISK_FULL, f"There is no space left for {place}.")


def is_lack_of_space(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def raise_if_lack_of_space(error: BaseException) -> None:
    """For a handler that would otherwise blame its input."""
    if is_lack_of_space(error):
        raise DiskFull(getattr(error, "filename", None) or "a file") from None


def is_full(folder: Path, within: int = FULL_BYTES) -> bool:
    try:
        disk = os.statvfs(folder)
    except OSError:
        return False
    if not disk.f_blocks or disk.f_flag & os.ST_RDONLY:
        return False
    blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
    return blocks * disk.f_frsize < within or disk.f_favail == 0 < disk.f_files


@dataclass(frozen=True)
class Freed:
    count: int = 0
    size: int = 0

    def __add__(self, other: "Freed") -> "Freed":
        return Freed(self.count + other.count, self.size + other.size)


def size_of(path: Path) -> int:
    """The size of a file or folder in bytes. Links are not followed."""
    within = () if path.is_symlink() else os.walk(path)
    files = (f"{parent}/{name}" for parent, _, names in within for name in names)
    total = 0
    for each in (str(path), *files):
        with suppress(OSError):
            total += os.lstat(each).st_size
    return total


def remove(path: Path) -> None:
    """Remove a file or a folder, even one with read-only folders in it."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    for parent, folders, _ in os.walk(path):
        for folder in (Path(parent, name) for name in folders):
            if not folder.is_symlink():
                folder.chmod(0o700)
    shutil.rmtree(path)
