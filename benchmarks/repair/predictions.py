"""SWE-bench's predictions file, which its own harness judges."""

import json
from collections.abc import Sequence
from pathlib import Path

from benchmarks.repair.results import Result
from fixwright.disk.files import write_whole
from fixwright.git import git

MODEL_NAME = "fixwright"


def predictions(results: Sequence[Result]) -> str:
    rows = (
        {"instance_id": each.id, "model_name_or_path": MODEL_NAME, "model_patch": each.model_patch}
        for each in results
    )
    return "".join(json.dumps(row) + "\n" for row in rows)


def model_patch(copy: Path, base: str, branch: str, paths: Sequence[str]) -> str:
    """The change to those paths, as `git apply` takes it. `copy` is the case's own repository."""
    if not paths:
        return ""
    arguments = "diff-tree", "-r", "--patch", "--binary", base, branch, "--", *paths
    try:
        return git(copy, *arguments).decode()
    except UnicodeDecodeError:  # JSON cannot hold those bytes, and a binary patch is ASCII
        write_whole(copy / ".git/info/attributes", "* -diff\n")
        return git(copy, *arguments).decode()
