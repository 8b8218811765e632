"""A case's project as the gate sees it: its profile, and its files before and after the fix."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.repair.cases import Bug
from benchmarks.repair.clones import Clone
from fixwright.adapters.git import Repository, inside
from fixwright.adapters.profile_file import load_profile
from fixwright.domain.errors import BadInput
from fixwright.domain.profile import PROFILE_FILE, Profile
from fixwright.domain.tree import Tree


@dataclass(frozen=True)
class Project:
    profile: Profile
    base: Tree
    fixed: Tree
    test_files: list[str]
    """Those that the case names, from the project's root."""


def project_of(bug: Bug, clone: Clone) -> Project:
    profile = _committed_profile(clone, bug.root) or Profile(version=1, service=bug.id)
    root = bug.root or profile.root
    tests = profile.tests.model_copy(update={"select": bug.suite or profile.tests.select})
    base, fixed = (tree_at(clone.repository, commit, root) for commit in (clone.base, clone.fix))

    known = {inside(root, path): path for path in (*base, *fixed)}
    for file in bug.test_files:
        if file not in known:
            raise BadInput(f"test_files: the project has no {file}, before the fix or after it.")
    test_files = [known[file] for file in bug.test_files]
    return Project(
        profile.model_copy(update={"root": root, "tests": tests}), base, fixed, test_files
    )


def tree_at(repository: Repository, revision: str, root: str) -> Tree:
    return repository.tree(repository.tree_id(revision, root))


def _committed_profile(clone: Clone, root: str | None) -> Profile | None:
    for path in dict.fromkeys([inside(root or "", PROFILE_FILE), PROFILE_FILE]):
        if (data := clone.repository.read(clone.base, path)) is None:
            continue
        with tempfile.TemporaryDirectory() as folder:
            copy = Path(folder, PROFILE_FILE)
            copy.write_bytes(data)
            profile = load_profile(copy)
        if path != PROFILE_FILE or root in (None, profile.root):
            return profile
    return None
