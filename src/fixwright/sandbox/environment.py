"""An environment is one project's place to run: a probed sandbox and the base's dependencies."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from pydantic import Field

from fixwright.domain.gate import Isolation
from fixwright.domain.record import Record
from fixwright.domain.text import counted
from fixwright.domain.tree import Tree

SCRATCH = "/scratch"
"""A writable folder outside the tree, for a run's extra inputs and its outputs.

A command's arguments may name it as it is written here. Not every sandbox can mount it at this
path, so a script finds it in `$FIXWRIGHT_SCRATCH`, and finds the tree as its working directory.
"""

IMPORTABLE = "lib"
"""Python modules that are put in this folder of `SCRATCH` can be imported."""

FETCHED_BYTES = 64 * 1024 * 1024
"""The largest file that `get` brings back."""

POSITION = "position.json"
"""The file of `SCRATCH` in which a test runner may keep its `Position`."""


class Position(Record):
    """How far a run of tests has come."""

    done: int = Field(ge=0, lt=10**9)
    total: int = Field(0, ge=0, lt=10**9)
    """Zero if the runner does not know."""
    at: str = ""
    """The test or the file that is running."""

    def __str__(self) -> str:
        is_known = self.total >= max(self.done, 1)
        return (
            f"{self.done:,} of {counted(self.total, 'test')}"
            if is_known
            else counted(self.done, "test")
        )


ReadPosition = Callable[[], Position | None]


@dataclass(frozen=True)
class Run:
    """What came back from the sandbox. All of it is untrusted."""

    exit_code: int | None
    stopped_by: str | None
    """The name of the limit that ended the run, if one did."""
    stdout: str
    stderr: str
    files: Mapping[str, bytes]
    seconds: float
    position: Position | None = None


class TestEnvironment(Protocol):
    @property
    def isolation(self) -> Isolation: ...

    @property
    def identity(self) -> str:
        """The same, in any process, for two environments that would run a tree alike."""
        ...

    @property
    def left_out(self) -> Sequence[str]:
        """Where it differs from what the project declares, in the installer's sentences."""
        ...

    def run(
        self,
        tree: Tree,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        put: Mapping[str, bytes] | None = None,
        get: Sequence[str] = (),
        timeout_s: float | None = None,
        on_start: Callable[[ReadPosition], None] | None = None,
    ) -> Run:
        """Run `command` at the root of a fresh checkout of `tree`, with `python` on its PATH.

        The tree's root and its `src` folder are on the import path. `put` and `get` name files
        relative to `SCRATCH`; one that the run did not leave as a plain file is not in `files`.
        `timeout_s` can only shorten the profile's limit. Safe to call from several threads.
        `on_start` is given a function that tells how far the run has come.
        """
        ...


@dataclass
class Wrapper:
    """The base of an environment that only changes how another is asked to run."""

    environment: TestEnvironment

    @property
    def isolation(self) -> Isolation:
        return self.environment.isolation

    @property
    def identity(self) -> str:
        return self.environment.identity

    @property
    def left_out(self) -> Sequence[str]:
        return self.environment.left_out


@dataclass
class TimeLimited(Wrapper):
    timeout_s: float

    def run(self, tree: Tree, command: Sequence[str], **options: Any) -> Run:
        options["timeout_s"] = min(self.timeout_s, options.get("timeout_s") or self.timeout_s)
        return self.environment.run(tree, command, **options)


@dataclass
class Instrumented(Wrapper):
    """Adds a probe or a plugin to each run, and keeps the runs."""

    command: Callable[[Sequence[str]], Sequence[str]]
    """Gives the command to run in place of the one asked for."""
    files: Mapping[str, bytes]
    report: str
    """The file to bring back."""
    deadline: float | None = None
    runs: list[Run] = field(default_factory=list)

    def run(
        self,
        tree: Tree,
        command: Sequence[str],
        *,
        put: Mapping[str, bytes] | None = None,
        get: Sequence[str] = (),
        **options: Any,
    ) -> Run:
        if self.deadline is not None:
            left = max(0.01, self.deadline - time.monotonic())
            options["timeout_s"] = min(left, options.get("timeout_s") or left)
        put = {**(put or {}), **self.files}
        get = sorted({*get, self.report})
        run = self.environment.run(tree, self.command(command), put=put, get=get, **options)
        self.runs.append(run)
        return run
