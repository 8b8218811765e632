"""The cache of mirrors, dependencies and baselines. An entry that nobody holds may be evicted.

An entry is every name in its folder that shares a stem: `ID.git`, `ID.lock`, `ID.partial`. Each
user takes a shared lock on `ID.use`, whose time is that of the last use.
"""

import fcntl
import os
import re
import time
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from fixwright.disk.files import held
from fixwright.disk.space import Freed, remove, size_of

FOLDERS = "environments", "baselines", "source", "publication"
RESTING_S = 3_600
"""An entry stays this long after its last use whatever its size, as a case has pauses."""

_OURS = re.compile(r"[0-9a-f]{16}|[0-9a-f]{32}|tmp\w{8}")


@contextmanager
def in_use(entry: Path) -> Iterator[None]:
    """Keep an entry from being evicted. It need not exist yet."""
    with held(entry.with_suffix(".use"), fcntl.LOCK_SH) as mark:
        os.utime(mark)
        try:
            yield
        finally:
            os.utime(mark)


def hold(entry: Path, user: object) -> None:
    """Keep it for as long as `user` lives."""
    stack = ExitStack()
    stack.enter_context(in_use(entry))
    weakref.finalize(user, stack.close)


@dataclass(frozen=True, order=True)
class _Entry:
    used_at: float
    mark: Path
    size: int
    whole: bool


def evict(cache: Path, *, before: float, most_bytes: int, dry_run: bool = False) -> Freed:
    """Remove entries last used `before`, and then the least recently used until the rest fit."""
    entries = sorted(_entries(cache, dry_run))
    excess = sum(each.size for each in entries) - most_bytes
    freed = Freed()
    for entry in entries:
        is_due = excess > 0 or entry.used_at < before or not entry.whole
        if is_due and entry.used_at < time.time() - RESTING_S and _remove_unused(entry, dry_run):
            excess -= entry.size
            freed += Freed(1, entry.size)
    return freed


def _entries(cache: Path, dry_run: bool) -> Iterator[_Entry]:
    for folder in (cache / name for name in FOLDERS):
        stems = {path.name.partition(".")[0] for path in folder.glob("*")}
        for stem in filter(_OURS.fullmatch, stems):
            mark = folder / f"{stem}.use"
            if not mark.exists() and not dry_run:  # with no record of use, its age starts now
                mark.touch()
            parts, used_at = _parts(mark), time.time()
            with suppress(FileNotFoundError):
                used_at = mark.stat().st_mtime
            whole = not stem.startswith("tmp") and any(p.suffix in ("", ".git") for p in parts)
            yield _Entry(used_at, mark, sum(map(size_of, parts)), whole)


def _parts(mark: Path) -> list[Path]:
    return [path for path in mark.parent.glob(f"{mark.stem}*") if path != mark]


def _remove_unused(entry: _Entry, dry_run: bool) -> bool:
    """False if it is held, or has been used since it was measured."""
    with suppress(BlockingIOError), held(entry.mark, fcntl.LOCK_EX | fcntl.LOCK_NB) as mark:
        if os.fstat(mark).st_mtime != entry.used_at:
            return False
        if not dry_run:
            gone = entry.mark.with_suffix(".gone")
            remove(gone)
            for part in _parts(entry.mark):
                remove(part.rename(gone))  # so that a kill leaves no half under its real name
            entry.mark.unlink()
        return True
    return False
