"""Packs a commit's files as one service may see them, with its submodules and LFS objects."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fixwright.capabilities.source import Snapshot
from fixwright.disk.space import DiskFull
from fixwright.domain.errors import Refusal
from fixwright.domain.links import Linked, Pointer, links_in, pointer_in
from fixwright.domain.record import digest
from fixwright.domain.service_view import ServiceView, is_within
from fixwright.domain.tree import SUBMODULE, Entry, Tree, pack, tree_id
from fixwright.git import Mirror, Repository
from fixwright.git.origin import Origin, Unavailable
from fixwright.git.repository import inside
from fixwright.git.work_tree import ATTRIBUTES, in_lfs

MAX_BYTES = 512 * 1024 * 1024
"""Of one commit's submodules and LFS files together. Each run gets a copy of them."""
MAX_NESTED = 10

_TOO_LARGE = f"With it, submodules and LFS files come to over {MAX_BYTES // 2**20} MiB."


def snapshot_of(
    repository: Repository,
    commit: str,
    view: ServiceView,
    keep: Callable[[bytes], str],
    *,
    base: str,
    cache: Path,
    mirror_of: Callable[[str, Path], Mirror],
) -> Snapshot:
    """`keep` stores bytes, and gives their digest. `cache` holds the mirrors of submodules.

    Submodules and LFS objects are fetched from the addresses that `base` gives, unless the commit
    is of `base`'s own history.
    """
    own = repository.own_files(commit, view)
    shared = {
        **_git_files_above(repository, commit, view),
        **repository.shared_files(commit, view),
    }

    linked = None
    if links := links_in({**own, **shared}):
        files = {view.from_top(path): link for path, link in links.items()}
        trusted = commit if repository.contains(base, commit) else base
        collector = _Collector(view)
        collector.collect(Origin(repository, cache, mirror_of), files, commit, trusted, ())
        linked = collector.linked
    return Snapshot(
        commit=commit,
        tree=tree_id(own),
        blob=keep(pack(own)),
        shared=keep(pack(shared)) if shared else None,
        linked=keep(linked.packed()) if linked else None,
        committed=repository.day_of(commit),
    )


def _git_files_above(repository: Repository, commit: str, view: ServiceView) -> Tree:
    """What lies above the service's folders, and decides how they are checked out."""
    found = {
        **repository.files_above(commit, view.places, ATTRIBUTES, ".gitignore"),
        **repository.submodules_above(commit, view.include),
    }
    outside = (path for path in found if not is_within(path, view.root))
    return {view.from_root(path): found[path] for path in outside if not view.hides(path)}


@dataclass
class _Collector:
    """Fetches what submodules and LFS pointers stand for, or notes why it cannot."""

    view: ServiceView
    linked: Linked = field(default_factory=Linked)
    bytes_left: int = MAX_BYTES

    def collect(
        self, origin: Origin, files: Tree, commit: str, base: str, within: tuple[str, ...]
    ) -> None:
        """`within` holds the paths of the submodules that lead from the top to this repository."""
        links = links_in(files)
        for path, link in links.items():
            if link.mode == SUBMODULE:
                try:
                    self._submodule(origin, link, base, (*within, path))
                except Refusal as refusal:
                    self.linked.add_missing("/".join([*within, path]), link, _cause(refusal))

        pointers = {path: found for path, link in links.items() if (found := pointer_in(link))}
        attributes = origin.repository.files_above(commit, pointers, ATTRIBUTES)
        if tracked := {path: pointers[path] for path in in_lfs(attributes, pointers)}:
            self._lfs_files(origin, files, tracked, base, "/".join(within))

    def _submodule(self, origin: Origin, link: Entry, base: str, within: tuple[str, ...]) -> None:
        place, path, commit = "/".join(within), within[-1], link.data.decode()
        settings = origin.repository.settings_in(base, ".gitmodules")
        keys = (key for key, value in settings.items() if value.rstrip("/") == path)
        section = next((key.removesuffix(".path") for key in keys if key.endswith(".path")), None)
        at_base = origin.repository.submodule_at(base, path)
        if (section is None and at_base) or self.view.hides(f"{place}/"):
            return  # with no address, a checkout leaves its folder empty too
        if section is None or at_base is None:
            raise Unavailable("The base has no such submodule, and a change gives no address.")
        if len(within) > MAX_NESTED:
            raise Unavailable(f"It lies within {MAX_NESTED} other submodules.")

        name = section.removeprefix("submodule.")
        is_updated = settings.get(f"{section}.update") != "none"
        url = settings.get(f"{section}.url") if is_updated else None
        its = origin.submodule(name, path, url, commit)
        stored = its.repository.own_files(commit, ServiceView())
        files = {each: entry for each, entry in stored.items() if self._shows(f"{place}/{each}")}
        self._reserve(sum(len(entry.data) for entry in files.values()))
        if links_in(files) and not its.repository.commit_of(at_base):
            # Its own addresses are those of the commit that the base has it at.
            its = origin.submodule(name, path, url, commit, at_base)
        self.collect(its, files, commit, at_base, within)
        self.linked.add_submodule(place, link, files)

    def _shows(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        governed = folder if name == ATTRIBUTES else path  # or a submodule, with a place within it
        is_wanted = any(
            is_within(path, place) or is_within(place, governed) for place in self.view.places
        )
        return is_wanted and not self.view.hides(path)

    def _lfs_files(
        self, origin: Origin, files: Tree, pointers: dict[str, Pointer], base: str, folder: str
    ) -> None:
        wanted, causes = {}, {}
        for path, pointer in sorted(pointers.items(), key=lambda item: item[1].size):
            try:
                self._reserve(pointer.size)
                wanted[path] = pointer
            except Unavailable as refusal:
                causes[path] = str(refusal)

        server = origin.repository.settings_in(base, ".lfsconfig").get("lfs.url")
        stores = list(origin.lfs_stores(server))
        found = {path: _object_in(stores, pointer) for path, pointer in wanted.items()}
        cause = "Its server did not give it."
        if absent := [path for path, data in found.items() if data is None]:
            try:
                origin.download({path: files[path] for path in absent}, server)
            except Refusal as refusal:  # the others may have arrived
                cause = _cause(refusal)
            found |= {path: _object_in(stores, wanted[path]) for path in absent}

        for path in pointers:
            if (data := found.get(path)) is None:
                self.linked.add_missing(inside(folder, path), files[path], causes.get(path, cause))
            else:
                self.linked.add_content(inside(folder, path), files[path], data)

    def _reserve(self, size: int) -> None:
        if size > self.bytes_left:
            raise Unavailable(_TOO_LARGE)
        self.bytes_left -= size


def _object_in(stores: Sequence[Path], pointer: Pointer) -> bytes | None:
    oid, size = pointer
    for place in (store / "objects" / oid[:2] / oid[2:4] / oid for store in stores):
        with suppress(OSError):
            if place.stat().st_size == size and digest(data := place.read_bytes()) == oid:
                return data
    return None


def _cause(refusal: Refusal) -> str:
    if isinstance(refusal, DiskFull):
        raise refusal
    return str(refusal)
