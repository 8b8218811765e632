"""Running git, and what needs no `Repository`: a work tree's status, and merging files."""

import os
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from fixwright.disk.space import DiskFull, is_full
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.text import excerpt, one_line
from fixwright.domain.tree import SUBMODULE, SYMLINK, Entry
from fixwright.settings.environment import inherited

TIMEOUT_S = 300
AUTHOR = "fixwright", "fixwright@localhost"

_KEPT = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG", "GIT_ASKPASS", "GIT_EXEC_PATH")
_NO_SPACE = re.compile(
    rb"(?im)^(fatal|error): (?!remote).*"
    rb"(no space left on device|disk quota exceeded|out of diskspace|write new.index file)$"
)
"""By the time that git has ended, the disk may have room again. A remote's lines are not meant."""


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    env: Mapping[str, str] | None = None,
    allow: tuple[int, ...] = (0,),
) -> bytes:
    """Run git in `folder`, ignoring variables such as GIT_DIR that point at another repository."""
    if any("\0" in each for each in arguments):
        raise Refusal("git_failed", f"git {arguments[0]} cannot be given a NUL character.")
    kept = {
        name: value
        for name, value in inherited().items()
        if not name.startswith("GIT_") or name.startswith(_KEPT)
    }
    fixed = {"GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
    # A repository's own configuration may name programs, which would run with our variables.
    no_programs = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")
    settings = (*no_programs, "-c", "core.quotePath=false")
    was_full = is_full(folder)
    try:
        done = subprocess.run(
            ["git", "-C", str(folder), *settings, *arguments],
            input=stdin,
            capture_output=True,
            env={**kept, **fixed, **(env or {})},
            timeout=TIMEOUT_S,
        )
    except FileNotFoundError:
        raise Refusal("git_failed", "git is not installed.") from None
    except subprocess.TimeoutExpired:
        message = f"git {arguments[0]} took more than {TIMEOUT_S} s."
        raise Outage("git_failed", message) from None
    if done.returncode and _NO_SPACE.search(done.stderr):
        raise DiskFull(f"git {arguments[0]} in {folder}")
    if done.returncode not in allow:
        if was_full or is_full(folder):
            raise DiskFull(folder)
        said = one_line(excerpt(done.stderr.decode(errors="replace"), 1000), 1100)
        raise Refusal("git_failed", f"git {arguments[0]}: {said}")
    return done.stdout


def top_of(place: Path) -> Path:
    """The folder that git would clone to get the repository that `place` lies in."""
    top = git(place, "rev-parse", "--show-toplevel", allow=(0, 128))
    return Path(os.fsdecode(top or git(place, "rev-parse", "--absolute-git-dir")).rstrip("\n"))


def uncommitted(top: Path, root: str) -> list[str]:
    """The paths under `root` that differ from HEAD. No filter runs, and nothing is refreshed."""
    filters = git(top, "config", "-z", "--name-only", "--get-regexp", r"^filter\.", allow=(0, 1))
    off = [f"--config-env={key}=OFF" for key in os.fsdecode(filters).split("\0")[:-1]]
    arguments = "status", "--porcelain", "-z", "--no-renames", "--ignore-submodules", "--", root
    rows = git(top, *off, *arguments, env={"GIT_OPTIONAL_LOCKS": "0", "OFF": ""}, allow=(0, 128))
    return [os.fsdecode(row[3:]) for row in rows.split(b"\0")[:-1]]


def merge_text(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Both sides' changes to one file; None if they conflict, or it is not text."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, files = Path(scratch), {"ours": ours, "base": base, "theirs": theirs}
        for name, data in files.items():
            (folder / name).write_bytes(data)
        try:
            return git(folder, "merge-file", "--stdout", *files)
        except Outage:
            raise
        except Refusal:
            return None


class MergeConflict(Exception):
    """Both sides changed the same lines of a file."""


def merge_entry(
    path: str, base: Entry | None, ours: Entry | None, theirs: Entry | None
) -> Entry | None:
    """Merge one file with its mode, as git would. None is a file that is absent."""
    if theirs in (base, ours):
        return ours
    if not (base and ours and theirs) or {SYMLINK, SUBMODULE} & {base.mode, ours.mode, theirs.mode}:
        raise MergeConflict(path)
    if (data := merge_text(base.data, ours.data, theirs.data)) is None:
        raise MergeConflict(path)
    return Entry(data, theirs.mode if ours.mode == base.mode else ours.mode)


def authored(at: float) -> dict[str, str]:
    """Git's variables for a commit by fixwright. A fixed time makes the commit repeatable."""
    name, email = AUTHOR
    values = {"NAME": name, "EMAIL": email, "DATE": f"@{int(at)} +0000"}
    return {f"GIT_{who}_{key}": values[key] for who in ("AUTHOR", "COMMITTER") for key in values}
