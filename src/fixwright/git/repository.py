"""Reading a repository's objects."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path, PurePosixPath

from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.revisions import COMMIT, guessed_names, mapped_names
from fixwright.domain.secret_files import holds_secrets
from fixwright.domain.service_view import ServiceView, is_within
from fixwright.domain.tree import (
    SUBMODULE,
    SYMLINK,
    WITHHELD,
    Entry,
    Tree,
    folders_above,
    hash_object,
    lines_of,
    visible,
)
from fixwright.git.command import git

PATHS_AT_ONCE = 500
COMMITS_AT_ONCE = 50
COMMITS_SEARCHED = 1_000

_NO_PLAIN_NAME = re.compile(r"[:^~\0]|@\{|^@$")
"""Git would read `:/word`, `main~3` or `@{1}` as a search."""
_UNREADABLE = re.compile(
    r"(?i)(could not|unable to) (read|unpack) \S*[0-9a-f]{40}|unable to read tree|not a tree object"
    r"|bad (tree )?object|is corrupt|is empty|inflate:|promisor remote"
)
_OWN_SCOPES = "local", "worktree"
_PLAIN_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode"
    r"|symlinks|\w*crlf|eol|sparsecheckout\w*|hookspath|worktree|\w*cache|fsmonitor|editor|longpaths"
    r"|\w*index|commitgraph|compression|excludesfile|whitespace|quotepath|abbrev|commentchar)"
    r"|remote\..+\.(url|fetch|push\w*|promisor|partialclonefilter|tagopt|mirror|prune\w*|\w+-[\w-]+)"
    r"|remote\.pushdefault|submodule\.(.*(url|active|branch|ignore)|recurse)"
    r"|http\.(.+\.)?(extraheader|postbuffer|version)|protocol\.version|gc\.(?!.*hook).+"
    r"|fetch\.(prune\w*|parallel|writecommitgraph|showforcedupdates|unpacklimit|fsckobjects)"
    r"|(add|advice|am|apply|blame|branch|checkout|color|commit|diff|extensions|feature|filter|format"
    r"|gitflow|github|gpg|grep|gui|i18n|index|init|lfs|log|maintenance|merge|notes|pack|pull|push"
    r"|rebase|receive|rerere|sendemail|stash|status|tag|user|worktree)(tool)?\..+"
)
"""Settings that cannot give a fetch a program or a proxy. An include could, so is not listed."""
_TOO_SHORT = re.compile(r"(?i)(.*-g)?[0-9a-f]{1,6}")


@dataclass(frozen=True)
class Repository:
    """Reads objects, and changes nothing."""

    _folder: Path

    @classmethod
    def holding(cls, place: Path) -> tuple["Repository", str]:
        """The repository that `place` lies in, and the path of `place` within it."""
        found = git(place, "rev-parse", "--absolute-git-dir", "--show-prefix")
        folder, prefix, *_ = os.fsdecode(found).split("\n")
        repository = cls(Path(folder))
        repository._require_plain_fetching()
        return repository, prefix.rstrip("/")

    def _require_plain_fetching(self) -> None:
        """Any read of a partial clone may fetch, by programs and proxies that its config names."""
        rows = self.run("config", "-z", "--list", "--name-only", "--show-scope").split("\0")
        scopes, keys = rows[:-1:2], rows[1::2]
        own = [key for scope, key in zip(scopes, keys, strict=True) if scope in _OWN_SCOPES]
        unknown = [key for key in own if not _PLAIN_SETTING.fullmatch(key)]
        if unknown and any(key.endswith((".promisor", ".partialclone")) for key in own):
            raise Refusal(
                "damaged_repository",
                f"It is a partial clone, and git might use its own {unknown[0]} to fetch what it "
                "lacks. Clone it with no --filter.",
            )

    def run(self, *arguments: str, allow: tuple[int, ...] = (0,)) -> str:
        return git(self._folder, *arguments, allow=allow).decode(errors="replace")

    def git_folders(self) -> list[Path]:
        """Its own, and the one that it shares if it is a linked work tree."""
        return [self._folder, self._folder / self.run("rev-parse", "--git-common-dir").rstrip("\n")]

    def top(self) -> Path:
        """The folder that git would clone."""
        shared = self.git_folders()[-1].resolve()
        return shared.parent if shared.name == ".git" else shared

    def lfs_store(self) -> Path:
        return self.git_folders()[-1] / (self._setting("lfs.storage") or "lfs")

    def cloned_from(self) -> str:
        """The URL of `origin`, or else of its first remote; empty if it has none."""
        names = "origin", *self.run("remote").split()
        return next(filter(None, (self._setting(f"remote.{name}.url") for name in names)), "")

    def _setting(self, key: str) -> str:
        return self.run("config", "--get", key, allow=(0, 1)).strip()

    def settings_in(self, commit: str, path: str) -> dict[str, str]:
        """A committed file in the form of git's configuration, such as `.gitmodules`."""
        options = "--file", "-", "--no-includes", "--null", "--list"
        text = self.read(commit, path)
        rows = os.fsdecode(git(self._folder, "config", *options, stdin=text)) if text else ""
        return {key: value for key, _, value in (row.partition("\n") for row in rows.split("\0"))}

    @property
    def is_shallow(self) -> bool:
        return self.run("rev-parse", "--is-shallow-repository").strip() == "true"

    def commit_of(self, revision: str) -> str | None:
        if not self._folder.exists():
            return None
        arguments = "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}"
        return self.run("rev-parse", *arguments, allow=(0, 1, 128)).strip() or None

    def branch_of(self, revision: str) -> str | None:
        """The local branch that `revision` names, if it names one."""
        arguments = "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", revision
        name = self.run("rev-parse", *arguments, allow=(0, 1, 128)).strip()
        return name.removeprefix("refs/heads/") if name.startswith("refs/heads/") else None

    def merge_base(self, left: str, right: str) -> str | None:
        return self.run("merge-base", left, right, allow=(0, 1)).strip() or None

    def fork_point(self, base: str, head: str) -> str | None:
        """Their merge base. None if they have none, or if a shallow clone hides it."""
        if fork := self.merge_base(base, head):
            return fork
        self._objects("rev-list", "--count", base, head)  # a lost commit hides it too
        heading = self.run("cat-file", "commit", head).partition("\n\n")[0]
        return base if f"parent {base}" in heading.split("\n") else None

    def contains(self, head: str, commit: str) -> bool:
        return self.merge_base(head, commit) == commit

    def day_of(self, commit: str) -> date | None:
        """When it was committed, in UTC. None if its clock was past all reason."""
        seconds = self.run("rev-list", "-1", "--timestamp", commit).split()[0]
        return datetime.fromtimestamp(int(seconds), UTC).date() if len(seconds) <= 10 else None

    def tree_id(self, commit: str, root: str) -> str:
        folder = inside(root, "")
        name = f"{commit}:{folder and folder + '/'}"  # with the slash, no file or link will do
        if found := self.run("rev-parse", "--verify", "--quiet", name, allow=(0, 1)).strip():
            return found
        self._ls_tree(commit, folder or ".")
        raise Refusal("no_revision", f"Commit {commit[:12]} has no folder {root}.")

    def has(self, commit: str, path: str) -> bool:
        name = f"{commit}:{path}"
        return bool(self.run("rev-parse", "--verify", "--quiet", name, allow=(0, 1, 128)))

    def read(self, commit: str, path: str) -> bytes | None:
        try:
            return git(self._folder, "cat-file", "blob", f"{commit}:{path}")
        except Outage:
            raise
        except Refusal as error:
            if self._ls_tree(commit, path).split()[1:2] == [b"blob"]:
                raise self._damaged(f"{path} cannot be read. {error}") from None
            return None

    def _ls_tree(self, commit: str, path: str) -> bytes:
        """Its row, or nothing. Unlike `rev-parse`, this tells an absent path from a lost tree."""
        is_inside = not path.startswith("/") and ".." not in path.split("/")
        if not (path and is_inside and self.commit_of(commit)):
            return b""
        return self._objects("ls-tree", commit, "--", path)

    def is_link(self, commit: str, path: str) -> bool:
        return self._ls_tree(commit, path).startswith(SYMLINK.encode())

    def submodule_at(self, commit: str, path: str) -> str | None:
        row = self._ls_tree(commit, path).decode(errors="replace").split()
        return row[2] if row[:1] == [SUBMODULE] else None

    def submodules_above(self, commit: str, paths: Iterable[str]) -> Tree:
        """The submodules that these paths lie in."""
        folders = {folder for path in paths for folder in folders_above(path)}
        found = {folder: self.submodule_at(commit, folder) for folder in folders}
        return {folder: Entry(name.encode(), SUBMODULE) for folder, name in found.items() if name}

    def files_above(self, commit: str, paths: Iterable[str], *names: str) -> Tree:
        """The files of those names in every folder above these paths, such as `.gitattributes`."""
        folders = {folder for path in paths for folder in PurePosixPath(path).parents}
        places = sorted(str(folder / name) for folder in folders for name in names)
        found = (self._files(commit, some, lambda _: False) for some in _in_batches(places))
        wanted = set(places)
        return {path: entry for some in found for path, entry in some.items() if path in wanted}

    def own_files(self, commit: str, view: ServiceView) -> Tree:
        """Those in `root`. The hidden ones are not read, and still count in the tree's id."""
        tree_id = self.tree_id(commit, view.root)
        return self._files(tree_id, [], lambda path: view.hides(view.from_top(path)))

    def shared_files(self, commit: str, view: ServiceView) -> Tree:
        """Those in `include`, named from `root`."""
        if not view.include:
            return {}
        found = visible(self._files(commit, view.include, view.hides))
        outside = (path for path in found if not is_within(path, view.root))
        return {view.from_root(path): found[path] for path in outside}

    def shown_files(self, commit: str, view: ServiceView) -> Tree:
        """All that an agent may read: the service's own files, and the shared ones."""
        own = visible(self.own_files(commit, view))
        files = {**own, **self.shared_files(commit, view)}
        secret = (path for path in files if holds_secrets(path))
        concealed = {path for path in secret if view.conceals(view.from_top(path))}
        return {path: entry for path, entry in files.items() if path not in concealed}

    def _files(self, tree: str, places: Sequence[str], hides: Callable[[str], bool]) -> Tree:
        """Every file as it is stored: unlike `git archive`, no attribute drops or rewrites one."""
        files, wanted = {}, {}
        for row in self._objects("ls-tree", "-r", "-z", tree, "--", *places).split(b"\0")[:-1]:
            about, _, path = row.decode(errors="surrogateescape").partition("\t")
            mode, _, name = about.split()
            files[path] = Entry(name.encode(), WITHHELD + mode if hides(path) else mode)
            if files[path].mode not in (SUBMODULE, WITHHELD + mode):
                wanted[path] = name

        blobs = self._objects("cat-file", "--batch", stdin="\n".join(wanted.values()).encode())
        position = 0
        for path, name in wanted.items():
            start = blobs.index(b"\n", position) + 1
            size = blobs[position:start].split()[-1]
            data = blobs[start : start + int(size)] if size.isdigit() else None
            # Git does not check, so a corrupt object would be tested as if it were the file.
            algorithm = "sha1" if len(name) == 40 else "sha256"
            if data is None or hash_object(b"blob", data, algorithm).hex() != name:
                raise self._damaged(f"The content of {path}, {name[:12]}, is missing or corrupt.")
            files[path], position = Entry(data, files[path].mode), start + len(data) + 1
        return files

    def _objects(self, *arguments: str, stdin: bytes = b"", allow: tuple[int, ...] = (0,)) -> bytes:
        """For a command that reads only objects which the repository should have."""
        try:
            return git(self._folder, *arguments, stdin=stdin, allow=allow)
        except Refusal as error:
            raise self._damaged(str(error)) if _UNREADABLE.search(str(error)) else error from None

    def _damaged(self, said: str) -> Refusal:
        if not self.run("config", "--get-regexp", r"\.promisor$|\.partialclone$", allow=(0, 1)):
            return damaged(str(self.top()), said)
        return Refusal(
            "damaged_repository",
            f"{self.top()} is a partial clone, and cannot fetch what it lacks. {said} With its "
            "remote in reach, run `git fetch --refetch --no-filter`.",
        )

    def reported(self, revision: str | None, forms: Mapping[str, str] | None = None) -> str | None:
        """As `commit_reported`, but None if the revision names no commit."""
        try:
            return self.commit_reported(revision, forms or {}) if revision else None
        except Refusal as refusal:
            if refusal.code != "no_revision":
                raise
            return None

    def commit_reported(
        self, revision: str, forms: Mapping[str, str], *, branches: bool = True
    ) -> str:
        """The commit that a service means by `revision`. Where a form fits, nothing is guessed."""
        mapped = mapped_names(revision, forms)
        names, found = mapped or guessed_names(revision), {}
        for name in names:
            may_be_branch = branches and (bool(mapped) or name == revision)
            if (commit := self._named(name)) and (may_be_branch or not self.branch_of(name)):
                found[commit] = name
                if not mapped:
                    break
        if len(found) == 1:
            return next(iter(found))

        said = f"The repository has no commit or tag {revision}."
        if found:
            both = " and to ".join(sorted(found.values()))
            said = f"`revisions` maps {revision} to {both}, which are different commits."
        elif short := next(filter(self._starts_several, names), None):
            said = f"{revision} is ambiguous: the ids of several commits start with {short}."
        elif mapped:
            either = " or ".join(mapped)
            said = f"`revisions` maps {revision} to {either}, which is no commit or tag."
        raise Refusal("no_revision", said)

    def _named(self, name: str) -> str | None:
        if _NO_PLAIN_NAME.search(name):
            return None
        if _TOO_SHORT.fullmatch(name):
            return self.commit_of(f"refs/tags/{name}") or self.commit_of(f"refs/heads/{name}")
        return self.commit_of(name)

    def _starts_several(self, name: str) -> bool:
        if not (self._folder.exists() and re.fullmatch(COMMIT, name)):
            return False
        objects = self.run("rev-parse", f"--disambiguate={name}").split()
        return len({*filter(None, map(self.commit_of, objects))}) > 1

    def changed(self, base: str, head: str, *places: str) -> list[str]:
        return [_readable(path) for path in self._changed(base, head, places)]

    def _changed(self, base: str, head: str, places: Sequence[str]) -> list[str]:
        return self._names("diff-tree", "-r", "-z", "--name-only", base, head, "--", *places)

    def _names(self, *arguments: str, allow: tuple[int, ...] = (0,)) -> list[str]:
        """Exact enough to be given back to git, whatever their encoding."""
        return os.fsdecode(self._objects(*arguments, allow=allow)).split("\0")[:-1]

    def changed_outside(self, base: str, head: str, root: str) -> list[str]:
        return [path for path in self.changed(base, head) if not is_within(path, root)]

    def diff(self, base: str, head: str, view: ServiceView, under: str = "") -> str:
        """With paths from the top. It says nothing of a hidden file, even as a rename's source."""
        places = view.under(under)
        changed = self._changed(base, head, places) if places else []
        if concealed := list(filter(view.conceals, changed)):
            # A file that was once a folder, or is now, would bring in what that folder holds.
            above = {folder for path in concealed for folder in folders_above(path)}
            places = [path for path in changed if view.shows(path) and path not in above]
        options = "diff-tree", "-p", "-M", "--no-ext-diff", "--no-color", base, head, "--"
        patches = (self._objects(*options, *some) for some in _in_batches(places))
        return b"".join(patches).decode(errors="replace")

    def history(self, head: str, view: ServiceView, under: str = "") -> Iterator[str]:
        """A line for each commit, the newest first, but for those that change only hidden files."""
        places = view.under(under)
        for skipped in range(0, COMMITS_SEARCHED if places else 0, COMMITS_AT_ONCE):
            page = f"--skip={skipped}", f"-{COMMITS_AT_ONCE}", "--format=%h %as %s"
            listed = self._objects("rev-list", *page, head, "--", *places)
            rows = lines_of(listed.decode(errors="replace"))
            for heading, line in zip(rows[::2], rows[1::2], strict=True):
                if not view.hide or self._shows_in(heading.split()[1], view, places):
                    yield line.rstrip("\r\n")
            if len(rows) < 2 * COMMITS_AT_ONCE:
                return

    def _shows_in(self, commit: str, view: ServiceView, places: Sequence[str]) -> bool:
        arguments = "diff-tree", "-r", "-z", "-c", "--root", "--name-only", "--no-commit-id"
        return any(map(view.shows, self._names(*arguments, commit, "--", *places)))

    def search(
        self, commit: str, view: ServiceView, pattern: str, under: str = "", context: int = 0
    ) -> Iterator[str]:
        """Matches as `path:line:text`; with `context`, under their path. Paths are from `root`."""
        places, prefix = view.under(under), f"{commit}:"
        grep, sought = ("grep", "-IE", "--no-color"), ("-e", pattern, commit, "--")
        found = self._names(*grep, "-lz", *sought, *places, allow=(0, 1)) if places else []
        paths = list(filter(view.shows, (each.removeprefix(prefix) for each in found)))

        # Git quotes an odd name in a heading, so each is taken from the list, which is in order.
        names, name = (_readable(view.from_root(path)) for path in paths), ""
        options = "-n", "--no-column", "--heading", f"-C{context}"
        for some in _in_batches(paths):
            for line in lines_of(self.run(*grep, *options, *sought, *some)):
                if line.startswith(prefix):
                    name = next(names)
                    if context:
                        yield name
                else:
                    yield line.rstrip() if context else f"{name}:{line.rstrip()}"


def damaged(place: str, said: str) -> Refusal:
    return Refusal(
        "damaged_repository",
        f"The repository {place} is damaged. {said} `git fsck` lists what it has lost, and "
        "`git fetch --refetch` or a new clone brings that back.",
    )


def inside(root: str, path: str) -> str:
    """A path under the profile's `root`, as the repository spells it."""
    return "/".join(part for part in (root, path.strip("/")) if part not in ("", "."))


def _readable(path: str) -> str:
    return os.fsencode(path).decode(errors="replace")


def _in_batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    """As many as a command line takes. With no paths there is no batch: git would read them all."""
    return (paths[start : start + PATHS_AT_ONCE] for start in range(0, len(paths), PATHS_AT_ONCE))
