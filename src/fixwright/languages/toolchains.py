"""What toolchains share: finding tools on this machine, and using an image that has everything."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.text import one_line
from fixwright.domain.tree import Tree
from fixwright.sandbox.environment import TestEnvironment
from fixwright.sandbox.protocol import Folders, plain_variables
from fixwright.sandbox.toolchain import Toolchain
from fixwright.settings.environment import inherited

ANSWER_S = 60

_SHIMS = ".fixwright-bin"
"""Last on PATH, for an image that has `python3` and no `python`."""


def on_path(name: str) -> list[str]:
    """Every program of that name, in the order of our PATH."""
    found = (shutil.which(name, path=folder) for folder in os.get_exec_path())
    return list(dict.fromkeys(filter(None, found)))


def ask(program: str, *arguments: str, **variables: str) -> list[str]:
    """The lines that a tool on our PATH prints about itself. It sees nothing of the project."""
    found = shutil.which(program)
    if found is None:
        message = f"This project's tests need `{program}`, which is not on PATH. Install it."
        raise Refusal("no_toolchain", message)
    installed = Path(found).stat()
    return _answer(found, (installed.st_ino, installed.st_mtime_ns), *arguments, **variables)


@cache
def _answer(program: str, _version: object, *arguments: str, **variables: str) -> list[str]:
    """`_version` is only part of the cache's key, so an upgraded program is asked again."""
    try:
        return subprocess.run(
            [program, *arguments],
            cwd="/",
            env={**inherited(), **variables},
            capture_output=True,
            text=True,
            timeout=ANSWER_S,
            check=True,
        ).stdout.splitlines()
    except (OSError, subprocess.SubprocessError) as error:
        message = f"{program} does not work ({one_line(str(error), 300)}). Install it again."
        raise Refusal("no_toolchain", message) from None


class Preinstalled(Toolchain):
    """For `tests.dependencies: image`: a toolchain's variables, with nothing installed."""

    def __init__(self, toolchain: Toolchain) -> None:
        self._toolchain = toolchain

    def cache_key(self) -> object:
        return "image"

    def around(self, environment: TestEnvironment, base: Tree) -> TestEnvironment:
        return self._toolchain.around(environment, base)

    def variables(self, tree: Tree, inside: Folders, owner: Mapping[str, str]) -> dict[str, str]:
        variables = {
            name: value
            for name, value in self._toolchain.variables(tree, inside, owner).items()
            if name in owner or not Path(value).is_relative_to(inside.environment)  # it is empty
        }
        path = variables.get("PATH", plain_variables(inside)["PATH"])
        return variables | {"PATH": f"{path}:{inside.tmp / _SHIMS}"}

    def prepare_run(self, tree: Tree, folders: Folders, inside: Folders) -> list[Path]:
        python = folders.tmp / _SHIMS / "python"
        python.parent.mkdir()
        python.write_text('#!/bin/sh\nexec python3 "$@"\n')
        python.chmod(0o755)
        return []
