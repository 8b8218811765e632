"""A private bare copy of a remote, so that nobody's work tree or index is ever touched."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from fixwright import faults
from fixwright.disk.caches import hold
from fixwright.disk.files import locked, remove_older
from fixwright.domain.errors import Credential, Outage, Refusal
from fixwright.domain.record import digest
from fixwright.domain.tree import SUBMODULE, Patch
from fixwright.git.command import authored, git
from fixwright.git.repository import Repository, damaged, inside
from fixwright.settings.environment import variable

ABANDONED_S = 60

_FETCH = ("fetch", "--update-shallow", "--quiet")
_KEEP_PACKS = {"fetch.unpackLimit": "1"}
"""A pack arrives whole or not at all. Loose objects can leave a commit without its files."""
_PUSH_REJECTED = re.compile(r"rejected\]|Permission to \S+ denied|access to \w+ not granted")
_ONLY_BY_NAME = re.compile(r"not our ref|unadvertised object|does not support shallow")
_LOCKED = re.compile(r"\.lock': File exists")
_TEMPORARY = re.compile(
    rf"{_LOCKED.pattern}|No space left on device|unable to create temporary object"
)
_LOGIN_REFUSED = re.compile(
    r"Authentication failed|could not read (Username|Password)|returned error: 40[13]"
    r"|Permission denied \(|Permission to \S+ denied|access to \w+ not granted|Repository not found"
)

Login = Callable[[], Mapping[str, str]]


class Mirror(Repository):
    """Our own bare copy of a remote. `login` gives the git configuration that lets us in."""

    def __init__(self, cache: Path, remote: str, login: Login = dict, *, key: str = "") -> None:
        """`key` names the copy in the cache, so that different logins can have separate copies."""
        super().__init__(cache / f"{digest((key or remote).encode())[:16]}.git")
        self.remote, self._login = remote, login
        hold(self._folder, self)

    def _with_login(self, *arguments: str, allow: tuple[int, ...] = (0,)) -> str:
        env = self.variables(_KEEP_PACKS)
        return git(self._folder, *arguments, env=env, allow=allow).decode(errors="replace")

    def variables(self, config: Mapping[str, str]) -> dict[str, str]:
        """`config` and our login as variables, so a token is in no file and on no command line."""
        first, env = int(variable("GIT_CONFIG_COUNT") or 0), dict[str, str]()
        for number, (key, value) in enumerate({**config, **self._login()}.items(), first):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
            env["GIT_CONFIG_COUNT"] = str(number + 1)
        return env

    def sibling(self, remote: str) -> "Mirror":
        """Another repository, reached with this one's login, and kept apart from other logins'."""
        may_redirect = f"http.{self.remote}.followRedirects" not in self._login()
        if not (may_redirect or re.search(r"\.git(/|$)", remote)):
            remote = f"{remote.rstrip('/')}.git"  # GitLab would redirect to this

        def login() -> dict[str, str]:
            own, its = f"http.{self.remote}.", f"http.{remote}."
            return {key.replace(own, its): value for key, value in self._login().items()}

        return Mirror(self._folder.parent, remote, login, key=f"{self._folder.stem} {remote}")

    def lfs_store(self) -> Path:
        return self._folder.with_suffix(".lfs").absolute()

    def fetch(self) -> None:
        with self._fetching():
            refs = "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"
            self._ask_remote(*_FETCH, "--prune", "--", self.remote, *refs)

    def fetch_branch(self, branch: str) -> bool:
        """Fetch one branch. False if the remote has none of that name."""
        ref = f"refs/heads/{branch}"
        with self._fetching():
            if exists := ref in self._ask_remote("ls-remote", "--", self.remote, ref).split():
                self._ask_remote(*_FETCH, "--no-tags", "--", self.remote, f"+{ref}:{ref}")
        return exists

    def fetch_commit(self, commit: str) -> None:
        """Fetch one commit, without its history if the remote allows that."""
        if self.commit_of(commit):
            return
        try:
            with self._fetching():
                pin = f"{commit}:refs/pinned/{commit}"
                self._ask_remote(*_FETCH, "--depth=1", "--no-tags", "--", self.remote, pin)
        except Refusal as refusal:
            if not _ONLY_BY_NAME.search(str(refusal)):
                raise
            self.ensure(commit)

    @contextmanager
    def _fetching(self) -> Iterator[None]:
        with locked(self._folder.with_suffix(".lock")):
            if not (self._folder / "objects").exists():
                self._make()
            try:
                with faults.around("git.fetch"):
                    yield
            except Refusal as refusal:
                if _LOCKED.search(str(refusal)):  # a killed git's locks would stop every fetch
                    for pattern in ("*.lock", "refs/**/*.lock"):
                        remove_older(self._folder.glob(pattern), ABANDONED_S)
                raise

    def _make(self) -> None:
        """Create it aside and rename it, so that a mirror that exists is complete."""
        with tempfile.TemporaryDirectory(dir=self._folder.parent) as scratch:
            made = Path(scratch, "linked")
            if not self._link(made):
                made = Path(scratch, "empty")
                git(made.parent, "init", "--bare", "--quiet", made.name)
            with faults.around("cache.mirror"):
                shutil.rmtree(self._folder, ignore_errors=True)
                made.rename(self._folder)

    def _link(self, to: Path) -> bool:
        """Hard links to a local repository's objects cost next to nothing, whatever its size."""
        if not Path(self.remote).is_dir():
            return False
        try:
            git(to.parent, "clone", "--bare", "--local", "--quiet", "--", self.remote, to.name)
        except Refusal:
            return False
        # In a partial clone, a fetch finds out now what it lacks.
        return not any(to.glob("objects/pack/*.promisor"))

    def _ask_remote(self, *arguments: str) -> str:
        try:
            return self._with_login(*arguments)
        except Refusal as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Refusal) -> Refusal:
        if error.code != "git_failed":  # the login's own
            return error
        if "repository corruption on the remote side" in str(error):
            return self._damaged(str(error))
        message = f"Cannot reach the repository {self.remote}. {error}"
        return Outage("repository_unavailable", message, credential=_refused_credential(error))

    def _damaged(self, said: str) -> Refusal:
        """Delete this copy, or it would stay damaged after the remote is repaired."""
        shutil.rmtree(self._folder, ignore_errors=True)
        return damaged(self.remote, said)

    def default_branch(self) -> str:
        for line in self._ask_remote(
            "ls-remote", "--symref", "--", self.remote, "HEAD"
        ).splitlines():
            if line.startswith("ref: refs/heads/"):
                return line.removeprefix("ref: refs/heads/").partition("\t")[0]
        raise Refusal("no_revision", f"{self.remote} has no default branch; set `base_branch`.")

    def ensure(self, commit: str) -> None:
        """Have that commit here, fetching only if it is not."""
        if not self.commit_of(commit):
            self.fetch()
        if not self.commit_of(commit):  # a detached HEAD may be on no branch
            pin = f"{commit}:refs/pinned/{commit}"
            with self._fetching():
                self._with_login(*_FETCH, "--", self.remote, pin, allow=(0, 1, 128))
        if not self.commit_of(commit):
            raise Refusal("no_revision", f"{self.remote} has no commit {commit}.")

    def commit(
        self,
        parent: str,
        root: str,
        patch: Patch,
        message: str,
        at: float,
        after: str | None = None,
    ) -> str:
        """A commit that is `parent` with `patch` laid over `root`. Its parent may be `after`."""
        rows = []
        for path, entry in patch.items():
            mode, name = "0", "0" * len(parent)
            if entry and entry.mode == SUBMODULE:
                mode, name = entry.mode, entry.data.decode()
            elif entry:
                mode, name = entry.mode, self._write(entry.data, "hash-object", "-w", "--stdin")
            rows.append(f"{mode} {name}\t{path}\0")

        with tempfile.TemporaryDirectory() as scratch:
            env = {"GIT_INDEX_FILE": f"{scratch}/index"}
            changes = "".join(rows).encode(errors="surrogateescape")
            git(self._folder, "read-tree", self.tree_id(parent, root), env=env)
            git(self._folder, "update-index", "-z", "--index-info", stdin=changes, env=env)
            tree = self._write(b"", "write-tree", env=env)

        tree = self._grafted(parent, root, tree)
        arguments = "commit-tree", "--no-gpg-sign", "-p", after or parent, tree
        return self._write(message.encode(), *arguments, env=authored(at))

    def empty_merge(self, commit: str, other: str, message: str) -> str:
        """A merge of `other` into `commit` that changes no file, and has `commit`'s time."""
        at = float(self.run("log", "-1", "--no-show-signature", "--format=%ct", commit))
        arguments = "commit-tree", "--no-gpg-sign", "-p", commit, "-p", other, f"{commit}^{{tree}}"
        return self._write(message.encode(), *arguments, env=authored(at))

    def _write(self, stdin: bytes, *arguments: str, env: Mapping[str, str] | None = None) -> str:
        """Run a command that writes an object, and return the object's id."""
        return git(self._folder, *arguments, stdin=stdin, env=env).decode().strip()

    def _grafted(self, commit: str, folder: str, tree: str) -> str:
        """The commit's tree with that one as `folder`. Only the folders above it are read."""
        while folder := inside(folder, ""):
            folder, _, name = folder.rpartition("/")
            ending = b"\t" + os.fsencode(name)
            rows = git(self._folder, "ls-tree", "-z", self.tree_id(commit, folder)).split(b"\0")
            rows = [row for row in rows[:-1] if row[row.index(b"\t") :] != ending]
            rows.append(b"040000 tree " + tree.encode() + ending)
            tree = self._write(b"\0".join(rows) + b"\0", "mktree", "-z")
        return tree

    def create_branch(self, branch: str, commit: str, *options: str) -> None:
        self.push(self.remote, branch, commit, None, *options)

    def push(self, to: str, branch: str, commit: str, over: str | None, *options: str) -> None:
        """Only if the branch is exactly at `over`, or absent, so nobody's commit is overwritten."""
        ref = f"refs/heads/{branch}"
        options = f"--force-with-lease={ref}:{over or ''}", "--no-follow-tags", *options
        try:
            self._with_login("push", *options, "--", to, f"{commit}:{ref}")
        except Refusal as error:
            if _PUSH_REJECTED.search(str(error)) and not _TEMPORARY.search(str(error)):
                message = f"{to} refused {branch}. {error}"
                raise Refusal(
                    "push_refused", message, credential=_refused_credential(error)
                ) from None
            raise self._unavailable(error) from None


class AnonymousMirror(Mirror):
    """For an address in a repository's own files, which gets none of the operator's logins."""

    def __init__(self, cache: Path, remote: str) -> None:
        nothing = dict.fromkeys(("credential.helper", f"http.{remote}.extraHeader"), "")
        super().__init__(cache, remote, lambda: nothing, key=f"anonymous {remote}")

    def variables(self, config: Mapping[str, str]) -> dict[str, str]:
        return super().variables(config) | {"GIT_ASKPASS": ""}

    def sibling(self, remote: str) -> Mirror:
        return AnonymousMirror(self._folder.parent, remote)


def _refused_credential(error: Refusal) -> Credential | None:
    return "git" if _LOGIN_REFUSED.search(str(error)) else None
