"""The `TestEnvironment` that lays each run out on disk, for a sandbox to mount or to copy."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import ValidationError

from fixwright.disk.caches import in_use
from fixwright.disk.space import raise_if_lack_of_space
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.gate import Isolation
from fixwright.domain.links import Linked
from fixwright.domain.profile import Limits
from fixwright.domain.record import digest_of
from fixwright.domain.tree import Entry, Tree, tree_id, visible
from fixwright.git.work_tree import check_out, ignore
from fixwright.sandbox.environment import (
    FETCHED_BYTES,
    POSITION,
    SCRATCH,
    Position,
    ReadPosition,
    Run,
)
from fixwright.sandbox.folders import TooLarge, fetch, fresh_folders, write_tree
from fixwright.sandbox.protocol import Folders, Job, Sandbox, plain_variables
from fixwright.sandbox.services import Prelude
from fixwright.sandbox.toolchain import Toolchain

POSITION_BYTES = 4096
NOTES_BYTES = 2000

_NAMES_SCRATCH = re.compile(rf"(?<![\w./-]){SCRATCH}(?![\w.-])")

_ANY_OWNER = {
    "GIT_CONFIG_COUNT": "1",
    "GIT_CONFIG_KEY_0": "safe.directory",
    "GIT_CONFIG_VALUE_0": "*",
}
"""In a pod, or through a virtual machine's mount, the tree's folder is not the job's own."""


@dataclass(frozen=True)
class Layout:
    folder: str = "."
    shared: Tree = field(default_factory=dict, compare=False)
    linked: Linked = field(default_factory=Linked, compare=False)
    identity: tuple[str, ...] = ()

    @classmethod
    def around(cls, root: str, base: Tree, shared: Tree, linked: Linked) -> "Layout":
        missing = (each.path for each in linked.missing({**shared, **base}, root))
        return cls(root, shared, linked, (tree_id(shared), *missing))

    def narrowed(self, folders: Folders) -> Folders:
        """As a toolchain knows them: its tree is the service's folder."""
        return replace(folders, tree=folders.tree / self.folder)

    def filled(self, tree: Tree) -> Tree:
        """With the files of its submodules, and the content of its LFS files."""
        return self.linked.filled(tree, self.folder)

    def check_out(self, tree: Tree, folders: Folders) -> None:
        """`tree` and the shared files, as a repository of one commit."""
        try:
            self.narrowed(folders).tree.mkdir(parents=True, exist_ok=True)
            check_out(self._from_top(visible({**self.shared, **tree})), folders.tree, self.linked)
        except Outage:
            raise
        except (OSError, Refusal) as error:
            raise_if_lack_of_space(error)
            raise Refusal("bad_tree", f"The files cannot be laid out for a run: {error}") from None

    def write(self, tree: Tree, folders: Folders) -> None:
        """Only those files, exactly as they are."""
        self.narrowed(folders).tree.mkdir(parents=True, exist_ok=True)
        write_tree(self._from_top(tree), folders.tree)

    def _from_top(self, tree: Tree) -> Tree:
        """`tree` names its files from the service's folder, and only a shared one may leave it."""
        if self.folder == ".":
            return tree
        places = {path: f"{self.folder}/{path}" for path in tree}
        places |= {path: posixpath.normpath(places[path]) for path in self.shared if path in tree}
        return {places[path]: entry for path, entry in tree.items()}


@dataclass(frozen=True)
class LocalEnvironment:
    sandbox: Sandbox
    toolchain: Toolchain = field(compare=False)  # the environment is named after it
    dependencies: Path
    limits: Limits
    owner_variables: tuple[tuple[str, str], ...]
    layout: Layout = field(default_factory=Layout)
    prelude: Prelude = field(default_factory=Prelude)
    kit: Mapping[str, bytes] = field(default_factory=dict, compare=False)
    """Files of our own that every run is given, as `put` gives them."""

    @property
    def isolation(self) -> Isolation:
        return self.sandbox.isolation(self.limits)

    @property
    def identity(self) -> str:
        settings = [self.isolation.plain(), self.limits.plain(), self.owner_variables]
        layout = [self.layout.folder, self.layout.identity]
        return digest_of([self.dependencies.name, settings, layout, repr(self.prelude)])

    @property
    def left_out(self) -> Sequence[str]:
        notes = fetch(self.dependencies, "left-out.txt", FETCHED_BYTES) or b""
        return notes[:NOTES_BYTES].decode(errors="replace").splitlines()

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
        limits = self.limits
        if timeout_s is not None and timeout_s < limits.job_s:
            job_s = self.prelude.stretched(timeout_s, limits.job_s)
            limits = limits.model_copy(update={"job_s": job_s})

        with in_use(self.dependencies), fresh_folders(self.dependencies) as folders:
            self.layout.check_out(tree, folders)
            tree = self.layout.filled(tree)
            given = {**self.kit, **(put or {})}
            write_tree({_in_scratch(name): Entry(given[name]) for name in given}, folders.scratch)

            inside = self.layout.narrowed(self.sandbox.inside(folders))
            added = self.toolchain.prepare_run(tree, self.layout.narrowed(folders), inside)
            ignore(folders.tree, added)
            command = [_NAMES_SCRATCH.sub(lambda _: str(inside.scratch), word) for word in command]
            job = Job(
                folders,
                self.prelude.before(command),
                self._variables(tree, inside),
                limits,
                stdin,
                readable=[*self.toolchain.readable(), *self.prelude.readable],
                wanted=[_in_scratch(name) for name in get],
                workdir=self.layout.folder,
                sidecars=self.prelude.sidecars,
            )
            if on_start:
                on_start(lambda: _position(folders.scratch))
            return _with_files(self.prelude.check(self.sandbox.run(job)), folders.scratch, get)

    def _variables(self, tree: Tree, inside: Folders) -> dict[str, str]:
        return {
            **plain_variables(inside),
            **({} if self.sandbox.host_tools else _ANY_OWNER),
            **dict(self.prelude.variables),
            **self.toolchain.variables(tree, inside, dict(self.owner_variables)),
            "FIXWRIGHT_SCRATCH": str(inside.scratch),
        }


def _in_scratch(name: str) -> str:
    return name.removeprefix(SCRATCH + "/")


def _with_files(run: Run, scratch: Path, names: Sequence[str]) -> Run:
    files, stopped_by = {}, run.stopped_by
    for name in names:
        try:
            if (data := fetch(scratch, _in_scratch(name), FETCHED_BYTES)) is not None:
                files[name] = data
        except TooLarge:
            stopped_by = stopped_by or "fetched_bytes"
    return replace(run, files=files, stopped_by=stopped_by, position=_position(scratch))


def _position(scratch: Path) -> Position | None:
    try:
        return Position.model_validate_json(fetch(scratch, POSITION, POSITION_BYTES) or b"")
    except (TooLarge, ValidationError):
        return None
