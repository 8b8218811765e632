"""One case's workspace: its base, its candidates, and an environment to run them on."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TypeVar

from fixwright.capabilities.contract import Done
from fixwright.capabilities.evidence import GetReplaySet
from fixwright.capabilities.publication import PullRequestRefs
from fixwright.capabilities.source import LocateCrash, Snapshot, TakeSnapshot
from fixwright.capabilities.workspace import Candidate, Staged
from fixwright.domain.crash import CrashSite
from fixwright.domain.errors import Refusal
from fixwright.domain.gate import CheckResult, GateReport, Note
from fixwright.domain.links import Linked, Missing, links_in
from fixwright.domain.privacy import replaced, secrets_in
from fixwright.domain.redaction import MARK, redact, spellings
from fixwright.domain.secret_files import holds_secrets
from fixwright.domain.service_view import ServiceView
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.tree import (
    Entry,
    Tree,
    pack,
    patch_between,
    patched,
    screened,
    tree_id,
    unpack,
    whole,
)
from fixwright.gate.incomplete import may_be_used, refusal_for
from fixwright.gate.replay import ReplayFailed
from fixwright.gate.scope import out_of_bounds
from fixwright.git.work_tree import as_added
from fixwright.languages.environment import open_environment
from fixwright.mesh.node import Call, scrubber_for
from fixwright.sandbox.environment import TestEnvironment

MessageT = TypeVar("MessageT", Note, CheckResult)


class CaseWorkspace:
    def __init__(self, call: Call, commit: str | None = None) -> None:
        """With `commit`, that earlier commit of the base branch stands in for the base."""
        self.call, self.profile, self._commit = call, call.profile, commit
        self._linked = Linked()
        """The submodules and LFS objects of every commit that has been read here."""

    @cached_property
    def snapshot(self) -> Snapshot:
        if self._commit or self.call.scope.case is None:
            return self.call.ask(TakeSnapshot(commit=self._commit))
        records = self.call.records
        return records.snapshots.get_or_create(
            records.base_name, lambda: self.call.ask(TakeSnapshot())
        )

    @cached_property
    def base(self) -> Tree:
        files = self.files_of(self.snapshot)
        if self.snapshot.linked is None and links_in({**self._shared, **files}):
            # An earlier release pinned this snapshot, and fetched none of them.
            self.files_of(self.call.ask(TakeSnapshot(commit=self.snapshot.commit)))
        return files

    def at(self, commit: str) -> Tree:
        if commit == self.snapshot.commit:
            return self.base
        return self.files_of(self.call.ask(TakeSnapshot(commit=commit)))

    def files_of(self, snapshot: Snapshot) -> Tree:
        if snapshot.linked:
            self._linked.update(Linked.unpacked(self.call.store.blobs.get(snapshot.linked)))
        return screened(unpack(self.call.store.blobs.get(snapshot.blob)))

    def head_of(self, request: PullRequestRefs) -> Tree:
        """A closed pull request's commit may be gone, but its candidate is still stored."""
        if not request.case:
            return self._without_tampering(self.at(request.merge_base), self.at(request.head))
        if request.state != "closed":
            return self.at(request.head)
        patch = self.call.store.records(request.case).patch(request.candidate)
        return patched(self.at(request.merge_base), patch)

    def _without_tampering(self, before: Tree, after: Tree) -> Tree:
        """A person's change, less edits that could sway its check. Any size or scope will do."""

        def is_allowed(path: str, entry: Entry | None) -> bool:
            notes = out_of_bounds(before, patched(before, {path: entry}), self.profile)
            return all(note.code in ("outside_scope", "too_large") for note in notes)

        patch = patch_between(before, after)
        return patched(
            before, {path: each for path, each in patch.items() if is_allowed(path, each)}
        )

    @cached_property
    def _shared(self) -> Tree:
        return unpack(self.call.store.blobs.get(blob)) if (blob := self.snapshot.shared) else {}

    @cached_property
    def environment(self) -> TestEnvironment:
        self.missing_from(self.base)
        return open_environment(
            self.base,
            self.profile,
            cache=self.call.node.settings.cache,
            sandbox=self.call.node.settings.sandbox,
            shared=self._shared,
            linked=self._linked,
            committed=self.snapshot.committed,
        )

    def missing_from(self, tree: Tree) -> list[Missing]:
        """The submodules and LFS files that could not be fetched. Refuses if a run needs one."""
        root = self.profile.root
        base, files = {**self._shared, **self.base}, {**self._shared, **tree}
        old, new = (dict.fromkeys(self._linked.missing(each, root)) for each in (base, files))
        if not (missing := list(old | new)):
            return []
        changed = set(map(ServiceView.of(self.profile).from_top, patch_between(base, files)))
        readable = self._linked.filled(files, root)
        if needed := [m for m in missing if m.path in changed or may_be_used(m, readable)]:
            raise refusal_for(needed)
        return missing

    def changed_in_submodules(self, tree: Tree) -> list[str]:
        old, new = (self._linked.filled(each, self.profile.root) for each in (self.base, tree))
        return [path for path in patch_between(old, new) if not (path in tree or path in self.base)]

    @cached_property
    def replay_set(self) -> ReplaySet:
        if not self.call.case.policy.is_replayed:
            return ReplaySet(observations=[], suspects=[], healthy=[])
        return self.call.ask(GetReplaySet())

    @cached_property
    def named_tests(self) -> list[str]:
        """The existing tests that this case is to fix, if its report names any."""
        reproduced = self.call.records.reproduced.get()
        return reproduced.tests if reproduced else []

    @cached_property
    def crash_site(self) -> CrashSite | None:
        """None unless the case is a crash. What production did not report is left empty."""
        if not self.call.case.policy.is_crash:
            return None
        crash = self.call.ask(LocateCrash()).crash
        if crash and crash.site:
            return crash.site
        raised = crash.type if crash else ""
        return CrashSite(type=raised, path="", function="", line=None, lines=None)

    def tree(self, candidate_id: str | None) -> Tree:
        """That candidate's files, or with None the base's."""
        if candidate_id is None:
            return self.base
        return patched(self.base, self.call.records.patch(candidate_id, on=self.snapshot.commit))

    def stage(self, tree: Tree) -> Staged:
        """Add an agent's candidate. Refuse now what the gate would reject without running it."""
        tree = self.as_added(tree)
        if refusals := out_of_bounds(self.base, tree, self.profile):
            raise Refusal(refusals[0].code, " ".join(note.message for note in refusals))
        return Staged(
            candidate=self.add_candidate(tree), files=list(patch_between(self.base, tree))
        )

    def as_added(self, tree: Tree) -> Tree:
        """With the edited files as `git add` would store them, given the base's attributes."""
        from_top, patch = ServiceView.of(self.profile).from_top, patch_between(self.base, tree)
        edited = {from_top(path): entry for path, entry in patch.items() if entry}
        base = {from_top(path): entry for path, entry in {**self._shared, **self.base}.items()}
        added = as_added(base, edited)
        return patched(tree, {path: added[from_top(path)] for path in patch if patch[path]})

    def add_candidate(self, tree: Tree) -> str:
        """The id of the candidate that has these files, which is stored if it is new."""
        patch = patch_between(whole(self.base), whole(tree))
        written = pack({path: entry for path, entry in patch.items() if entry})
        candidate = Candidate(
            base=self.snapshot.commit,
            tree=tree_id(tree),
            written=self.call.store.blobs.put(written),
            deleted=[path for path, entry in patch.items() if entry is None],
        )
        return self.call.records.candidates.add_numbered("c", candidate)

    def public(self, text: str) -> str:
        """Mask and redact text from the sandbox, so that it can be stored and shown."""
        return self.without_secrets(self.replay_set.masker.text(text))

    def without_secrets(self, text: str) -> str:
        return redact(replaced(text, self._committed_secrets))

    @cached_property
    def _committed_secrets(self) -> dict[str, str]:
        """A run can read the repository's `.env`, and may print it."""
        files = self._linked.filled({**self._shared, **self.base}, self.profile.root)
        texts = (entry.text or "" for path, entry in files.items() if holds_secrets(path))
        secrets = (secret for text in texts for secret in secrets_in(text))
        return {each: MARK for secret in secrets for each in spellings(secret)}

    def public_report(self, report: GateReport) -> GateReport:
        """Only messages quote the sandbox. Codes and ids stay exact, whatever a customer typed."""

        def clean(notes: list[MessageT]) -> list[MessageT]:
            return [
                each.model_copy(update={"message": self.public(each.message)}) for each in notes
            ]

        runs = [run.model_copy(update={"deciding": clean(run.deciding)}) for run in report.runs]
        notes = {"reasons": clean(report.reasons), "cautions": clean(report.cautions)}
        return report.model_copy(update={"runs": runs, "checks": clean(report.checks), **notes})

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """Mask a driver's failure, which may quote the observation that it was sent."""
        try:
            yield
        except ReplayFailed as failure:
            message = self.public(failure.shown(self.replay_set.masker))
            raise Refusal(failure.code, message) from None

    def keep_log(self, text: str) -> str:
        """Store a log. Its digest is signed, so one that a bundle would scrub gets a salt."""
        node, text = self.call.node, self.public(text)
        data = text.encode(errors="replace")
        if scrubber_for(node.settings).text(text) != text:
            salt = node.key.keyed_digest(data)
            data += f"\n[salt of this log's digest: secret={salt}]\n".encode()
        name = self.call.store.blobs.put(data)
        self.call.records.logs.add(name, Done())
        return name

    def log(self, prefix: str) -> str:
        """One of this case's logs, and no other blob: one may hold a later commit's files."""
        for name in self.call.records.logs.all():
            if name.startswith(prefix):
                return self.call.store.blobs.get(name).decode()
        raise Refusal("not_found", f"This case has no log {prefix}.")
