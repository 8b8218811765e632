"""Each candidate of a case with its diff and proofs, and which one the case rests on."""

from dataclasses import dataclass
from functools import lru_cache

from fixwright.capabilities.agents import PullRequestText
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.follow_up import HELD
from fixwright.domain.proofs import Approval, Receipt, Review
from fixwright.domain.record import Record
from fixwright.domain.text import excerpt
from fixwright.domain.tree import Tree, patched, tree_id, unpack
from fixwright.store.case_records import Blobs
from fixwright.store.store import Store
from fixwright.store.summary import held_candidate
from fixwright.web.viewer.cases.diffs import Diff, diff_of
from fixwright.web.viewer.cases.proofs import Proofs

LEAD_LINES, OTHER_LINES = 1_500, 200
LEAD_OUTPUT, OTHER_OUTPUT = 12_000, 2_000
MAX_OTHERS = 8


class Attempt(Record):
    candidate: str
    published: bool
    held: bool
    """It waits for a person to approve or deny its push."""
    account: PullRequestText | None
    diff: Diff | None
    problem: str | None
    """Why its files cannot be shown, or are not those that its receipt names."""
    receipt: Receipt | None
    outputs: dict[str, str]
    """By run, shortened."""
    review: Review | None
    approval: Approval | None


class Attempts(Record):
    lead: Attempt | None
    others: list[Attempt]
    count: int


def attempts_of(store: Store, proofs: Proofs) -> Attempts:
    records = store.records(proofs.case_id)
    staged, accounts = records.candidates.all(), records.accounts.all()
    drafts = records.drafts.all()
    names = list(staged)
    publication, deferred = store.pull_requests.published(proofs.case_id), records.deferred(HELD)
    published = publication.candidate if publication else None
    held = held_candidate(store, store.cases.get(proofs.case_id))
    verified = [n for n, each in proofs.receipts.items() if each.report.verdict == "verified"]
    judged = [each.candidate for each in proofs.receipts.values()]
    pins = list(records.revisions.all().values())
    on_the_last_base = [
        name for name, each in staged.items() if pins[1:] and each.base == pins[-1].base
    ]
    best = on_the_last_base or deferred or verified or judged or names
    lead = held or published or next(reversed(best), None)

    def attempt(name: str) -> Attempt:
        receipt, leads = proofs.receipt_of(name), name == lead
        diff, problem = _files(store, proofs, name, LEAD_LINES if leads else OTHER_LINES)
        # A rebased candidate uses the account of its original.
        inherited = next(reversed(accounts.values()), None) if name in (held, published) else None
        return Attempt(
            candidate=name,
            published=name == published,
            held=name == held,
            account=accounts.get(name) or drafts.get(name, inherited),
            diff=diff,
            problem=problem,
            receipt=receipt,
            outputs=_outputs(store, receipt, LEAD_OUTPUT if leads else OTHER_OUTPUT),
            review=proofs.reviews.get(name),
            approval=proofs.approvals.get(name),
        )

    others = [name for name in names if name != lead][-MAX_OTHERS:]
    return Attempts(
        lead=attempt(lead) if lead else None, others=[*map(attempt, others)], count=len(names)
    )


def _files(store: Store, proofs: Proofs, name: str, lines: int) -> tuple[Diff | None, str | None]:
    try:
        diff, base, tree = shown_change(stored_change(store, proofs.case_id, name), lines)
    except Outage:
        raise
    except Refusal as refusal:
        return None, str(refusal)
    receipt = proofs.receipt_of(name)
    if receipt and (receipt.tree != tree or receipt.base_tree not in (None, base)):
        return diff, "These files are not the tree that the receipt names."
    return diff, None


def _outputs(store: Store, receipt: Receipt | None, characters: int) -> dict[str, str]:
    outputs: dict[str, str] = {}
    for run in receipt.report.runs if receipt else ():
        if run.log and run.name in ("red", "green"):
            try:
                text = store.blobs.get(run.log).decode(errors="replace")
            except Refusal as refusal:
                text = str(refusal)
            outputs[run.name] = excerpt(text, characters)
    return outputs


@dataclass(frozen=True)
class StoredChange:
    blobs: Blobs
    base: str
    written: str
    deleted: tuple[str, ...]

    def trees(self) -> tuple[Tree, Tree]:
        base, written = unpack(self.blobs.get(self.base)), unpack(self.blobs.get(self.written))
        return base, patched(base, {**dict.fromkeys(self.deleted), **written})


def stored_change(store: Store, case_id: str, name: str) -> StoredChange:
    records = store.records(case_id)
    candidate = records.candidates.get(name)
    bases = {each.commit: each.blob for each in records.snapshots.all().values()}
    if candidate is None or candidate.base not in bases:
        raise Refusal("not_found", f"Case {case_id} has no files of a candidate {name}.")
    return StoredChange(
        store.blobs, bases[candidate.base], candidate.written, tuple(candidate.deleted)
    )


@lru_cache(maxsize=64)
def shown_change(change: StoredChange, max_lines: int) -> tuple[Diff, str, str]:
    """Its diff, and the ids of the trees before and after. Cached, since live pages poll."""
    base, head = change.trees()
    return diff_of(base, head, max_lines), tree_id(base), tree_id(head)
