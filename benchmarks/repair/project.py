"""A case's project as the gate sees it: its profile, and its files before and after the fix."""

import tempfile
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from benchmarks.repair.cases import Bug, CommitBug, SweBenchBug
from benchmarks.repair.clones import Clone
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.service_view import ServiceView
from fixwright.domain.tree import Tree, patch_between
from fixwright.git import Repository, git, inside
from fixwright.one_shot.project import Project as CommandProject
from fixwright.settings import load_settings


@dataclass(frozen=True)
class Project:
    profile: Profile
    base: Tree
    fixed: Tree
    test_files: list[str]
    """Those that the case names or its `test_patch` changes, from the project's root."""
    committed: date | None = None
    """The base's date, by which an old project gets the dependencies of its time."""


def project_of(bug: Bug, clone: Clone) -> Project:
    profile = _profile(bug, clone)
    base = tree_at(clone.repository, clone.base, profile.root)
    if isinstance(bug, SweBenchBug):
        fixed, test_files = _applied(bug, clone, base, profile.root)
    else:
        fixed, test_files = _committed(bug, clone, base, profile.root)
    return Project(profile, base, fixed, test_files, clone.repository.day_of(clone.base))


def _committed(bug: CommitBug, clone: Clone, base: Tree, root: str) -> tuple[Tree, list[str]]:
    fixed = tree_at(clone.repository, bug.fix, root)
    known = {inside(root, path): path for path in (*base, *fixed)}
    for file in bug.test_files:
        if file not in known:
            raise BadInput(f"test_files: the project has no {file}, before the fix or after it.")
    return fixed, [known[file] for file in bug.test_files]


def _applied(bug: SweBenchBug, clone: Clone, base: Tree, root: str) -> tuple[Tree, list[str]]:
    """The patches are applied in a copy, since git writes objects as it applies them."""
    with tempfile.TemporaryDirectory(prefix="repair-") as scratch:
        copy = Path(scratch, "copy")
        clone.fetch_base(copy, "--depth=1")
        git(copy, "read-tree", clone.base)

        def apply(field: str, patch: str) -> Tree:
            text = patch if patch.endswith("\n") else f"{patch}\n"
            try:
                git(copy, "apply", "--cached", "--whitespace=nowarn", stdin=text.encode())
            except Refusal as refusal:
                raise BadInput(f"{field}: it does not apply to the base. {refusal}") from None
            return tree_at(Repository(copy), git(copy, "write-tree").decode().strip(), root)

        test_files = list(patch_between(base, apply("test_patch", bug.test_patch)))
        return apply("patch", bug.patch), test_files


def tree_at(repository: Repository, revision: str, root: str) -> Tree:
    return repository.own_files(revision, ServiceView(root))


def _profile(bug: Bug, clone: Clone) -> Profile:
    """The base's own profile under the case's flags, read as the commands read it."""
    place, flags = str(clone.git_dir), {"tests": {"select": bug.suite or None}}
    project = CommandProject(place, clone.repository, place, bug.root, load_settings())
    with tempfile.TemporaryDirectory() as folder:
        return project.profile(clone.base, Path(folder), {}, flags)
