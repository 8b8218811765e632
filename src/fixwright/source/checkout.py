"""The repository as one case may see it: its pinned base, and nothing later."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

from fixwright.capabilities.source import Revisions, Snapshot
from fixwright.disk.files import decoded
from fixwright.domain.errors import Refusal, did_you_mean
from fixwright.domain.failed_runs import Commit
from fixwright.domain.privacy import Vocabulary, is_source, profile_texts, vocabulary_of
from fixwright.domain.profile import Profile
from fixwright.domain.redaction import redact
from fixwright.domain.service_view import ServiceView
from fixwright.domain.tree import SYMLINK, Patch, Tree
from fixwright.forges import mirror_of
from fixwright.forges.remote import base_of
from fixwright.git import Mirror, inside
from fixwright.git.snapshots import snapshot_of

LINKS_FOLLOWED = 4
COMMITS_BISECTED = 200
_DOCUMENT = re.compile(r"\.(md|mdc|rst|txt)$")
"""Only to such a file may a link lead out of the service."""

_shown_files = lru_cache(maxsize=4)(Mirror.shown_files)


def resolve(profile: Profile, mirror: Mirror, reported: str | None) -> Revisions:
    """Fetch, and find the commits of the base, the contract and the `reported` revision."""
    mirror.fetch()
    branch, base = base_of(profile, mirror)
    contract = mirror.commit_of(profile.contract.revision or base)
    if contract is None:
        message = (
            f"`contract.revision` is {profile.contract.revision}, which {mirror.remote} lacks."
        )
        raise Refusal("no_revision", message)
    serving = mirror.reported(reported, profile.revisions)
    return Revisions(
        branch=branch, base=base, contract=contract, reported=reported, serving=serving
    )


class Checkout:
    def __init__(self, profile: Profile, mirror: Mirror, revisions: Revisions) -> None:
        self.profile, self.mirror, self.revisions = profile, mirror, revisions
        self.view = ServiceView.of(profile)
        mirror.ensure(revisions.base)

    @property
    def tree(self) -> Tree:
        return _shown_files(self.mirror, self.revisions.base, self.view)

    def tree_at(self, commit: str) -> Tree:
        """The files of another commit, never shown to an agent. Empty if it has no such service."""
        is_there = self.view.root == "." or self.mirror.has(commit, self.view.root)
        return _shown_files(self.mirror, commit, self.view) if is_there else {}

    def with_patch(self, patch: Patch) -> "Checkout":
        """As a candidate would leave it. No branch has the commit that this makes."""
        commit = self.mirror.commit(self.revisions.base, self.view.root, patch, "candidate", 0)
        return Checkout(
            self.profile, self.mirror, self.revisions.model_copy(update={"base": commit})
        )

    def snapshot(self, commit: str, keep: Callable[[bytes], str], cache: Path) -> Snapshot:
        self.mirror.ensure(commit)
        base = self.revisions.base
        return snapshot_of(
            self.mirror, commit, self.view, keep, base=base, cache=cache, mirror_of=mirror_of
        )

    def commits(self, since: str | None, until: str) -> list[Commit]:
        """Both ends, and between them each that the base branch itself made to the service.

        Without a `since` in its history, it starts with the oldest of the last few hundred.
        """
        mirror = self.mirror
        last = mirror.commit_of(until)
        if not (last and mirror.contains(self.revisions.base, last)):
            raise Refusal("no_revision", f"{self.revisions.branch} has no commit {until[:40]}.")
        first = since and mirror.commit_of(since)
        first = first if first and mirror.contains(last, first) else None

        def listed(*arguments: str) -> list[Commit]:
            rows = mirror.run("log", "--first-parent", "-z", "--format=%H %s", *arguments)
            parts = (row.partition(" ") for row in reversed(rows.split("\0")) if row)
            return [Commit(id=name, subject=redact(subject)) for name, _, subject in parts]

        span = f"{first}..{last}" if first else f"-{COMMITS_BISECTED}"
        between = listed(span, last, "--", *self.view.places)
        ends = listed("-1", first) if first else [], listed("-1", last)
        return list({each.id: each for each in (*ends[0], *between, *ends[1])}.values())

    def guide(self, commit: str, path: str) -> str | None:
        """A document for contributors, such as the contract. It may lie outside the service."""
        for _ in range(LINKS_FOLLOWED):
            data = None if self.view.conceals(path) else self.mirror.read(commit, path)
            if not (data and self.mirror.is_link(commit, path)):
                return decoded(data) if data else None
            path = posixpath.normpath(posixpath.join(posixpath.dirname(path), decoded(data)))
            if not (self.view.shows(path) or _DOCUMENT.search(path)):
                break
        return None

    def text(self, path: str) -> str:
        tree, path = self.tree, path.removeprefix("./")
        if path not in tree:
            raise Refusal("not_found", f"There is no file {path}.{did_you_mean(path, tree)}")
        is_link = tree[path].mode == SYMLINK and _DOCUMENT.search(path)
        text = self.guide(self.revisions.base, self.view.from_top(path)) if is_link else None
        if (text := text or tree[path].text) is None:
            raise Refusal("not_text", f"{path} is not a text file.")
        return text.replace("\r\n", "\n")

    def contract(self) -> str | None:
        self.mirror.ensure(self.revisions.contract)
        return self.guide(
            self.revisions.contract, inside(self.view.root, self.profile.contract.path)
        )

    def require_within(self, under: str) -> None:
        if not self.view.under(under):
            raise Refusal("forbidden", f"{under} is outside the service.")

    def vocabulary(self) -> Vocabulary:
        """The words that need no stand-in, because the service's source has them."""
        prose = self.contract() or "", *profile_texts(self.profile)
        openapi = self.profile.contract.openapi
        return _vocabulary_at(self.mirror, self.revisions.base, self.view, prose, openapi)


@lru_cache(maxsize=16)
def _vocabulary_at(
    mirror: Mirror, commit: str, view: ServiceView, prose: tuple[str, ...], openapi: str | None
) -> Vocabulary:
    files = mirror.shown_files(commit, view)
    texts = {
        path.lstrip("./"): entry.text or "" for path, entry in files.items() if is_source(path)
    }
    # It may have any name, in any folder.
    if openapi and openapi in files and not is_source(openapi):
        texts["openapi.yaml"] = files[openapi].text or ""
    return vocabulary_of(texts, prose)
