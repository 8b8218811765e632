"""A bench is one project's place to run: a probed sandbox and the base's dependencies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from fixwright.domain.gate import Isolation
from fixwright.domain.tree import Tree

SCRATCH = "/scratch"
"""A writable folder outside the tree, for a run's extra inputs and its outputs."""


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


class Bench(Protocol):
    @property
    def isolation(self) -> Isolation: ...

    def run(
        self,
        tree: Tree,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        put: Mapping[str, bytes] | None = None,
        get: Sequence[str] = (),
        timeout_s: float | None = None,
    ) -> Run:
        """Run `command` at the root of a fresh copy of `tree`, with `python` on its PATH.

        `put` and `get` name files under `SCRATCH`. Safe to call from several threads.
        """
        ...
