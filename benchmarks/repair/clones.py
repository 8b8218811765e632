"""Finds a case's clone, which is only read, and copies from it what the agents may see."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.repair.cases import Bug, CommitBug
from fixwright.domain.errors import BadInput, Refusal
from fixwright.git import Mirror, Repository, git

GITHUB = "https://github.com/"
SOME_HISTORY = 100


@dataclass(frozen=True)
class Clone:
    repository: Repository
    base: str

    @property
    def git_dir(self) -> Path:
        return self.repository.git_folders()[0].absolute()

    def copy_base(self, folder: Path) -> None:
        """Make a repository of the base and its history, with no later object or way back here.

        If the clone lacks some old object, the copy has less history.
        """
        try:
            self.fetch_base(folder)
        except Refusal:
            try:
                self.fetch_base(folder, f"--depth={SOME_HISTORY}")
            except Refusal:
                self.fetch_base(folder, "--depth=1")
        git(folder, "reset", "--quiet", "--hard", self.base)

    def fetch_base(self, folder: Path, *options: str) -> None:
        """Make a new repository of the base's objects, and check nothing out."""
        folder.mkdir()
        git(folder, "init", "--quiet", "--initial-branch=main")
        # Unlike `git clone`, which copies a local store whole, this sends only what is reachable.
        options += "--quiet", "--no-tags", "--no-write-fetch-head", "--update-shallow"
        try:
            git(folder, "fetch", *options, "--", str(self.git_dir), self.base)
        except Refusal as refusal:
            shutil.rmtree(folder)
            problem = f"{self.git_dir} cannot supply every file of {self.base[:12]}."
            raise BadInput(f"base: {problem} Use a whole clone. {refusal}") from None


def find_clone(clones: Path | None, bug: Bug, cache: Path) -> Clone:
    """The first of the case's usual places that holds its commits. With no such place, GitHub."""
    revisions = {"base": bug.base, **({"fix": bug.fix} if isinstance(bug, CommitBug) else {})}
    problem = None
    for place in _places(clones, bug) if clones else ():
        git_dir = git(place, "rev-parse", "--absolute-git-dir").decode().rstrip("\n")
        repository = Repository(Path(git_dir))
        commits = {field: repository.commit_of(each) for field, each in revisions.items()}
        if (base := commits["base"]) and all(commits.values()):
            return Clone(repository, base)
        field = next(field for field, commit in commits.items() if not commit)
        problem = f"{field}: {place} has no commit {revisions[field]}."
    if problem:
        raise BadInput(f"Case {bug.id}: {problem}")

    mirror = Mirror(cache / "source", f"{GITHUB}{bug.repo}.git")
    try:
        for revision in revisions.values():
            mirror.ensure(revision)
    except Refusal as refusal:
        raise BadInput(f"Case {bug.id}: {refusal} A clone under --clones would do.") from None
    return Clone(mirror, mirror.commit_of(bug.base) or bug.base)


def _places(clones: Path, bug: Bug) -> Iterator[Path]:
    names = bug.repo, bug.repo.replace("/", "+"), bug.repo.rpartition("/")[2], bug.id
    for folder in (clones / f"{name}{suffix}" for name in names for suffix in ("", ".git")):
        for place in folder, folder / "repo", folder / "repo.git":
            is_bare = (place / "HEAD").is_file() and (place / "objects").is_dir()
            if is_bare or (place / ".git").exists():
                yield place
