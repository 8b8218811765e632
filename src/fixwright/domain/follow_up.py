"""What is recorded and said about a case after its first ending."""

from typing import Literal

from fixwright.domain.case import Case, Outcome
from fixwright.domain.forge import ChangeRequest
from fixwright.domain.markup import code, prose
from fixwright.domain.record import Record, digest_of
from fixwright.domain.tree import Patch, tree_id

BASE_MOVED, HELD = "base_moved", "held"
TAKEN_OVER = "taken-over"
"""The key of the comment that says that a person has pushed."""
STATUS = "status"
"""The key of the one comment on an issue."""

_STATUS_TEXTS: dict[Outcome, str] = {
    "draft_pr_opened": "A fix is ready for review in {}, with its proof.",
    "existing_remediation": "A run shows that {} already fixes this.",
    "merged": "The fix in {} is merged.",
    "declined": "The fix in {} was closed without merging. Label this issue again for a new one.",
    "awaiting_approval": "A fix is verified and reviewed, and waits for approval to be pushed.",
    "denied": "A fix was found, and a person chose not to have it pushed.",
    "already_fixed": "This is already fixed on the base branch.",
    "not_reproduced": "I could not reproduce this.",
    "no_defect": "I found no defect.",
    "needs_human": "This needs a person.",
    "over_budget": "I stopped, because the case's budget ran out.",
}
_EXPLAINED = "not_reproduced", "no_defect"  # an agent that gives up may quote any error


class Deferred(Record):
    """A proved candidate that publication could not take as it stood."""

    candidate: str
    why: Literal["base_moved", "held"]


class Round(Record):
    """One revision of an open pull request."""

    candidate: str
    """What the pull request held when it began."""
    requests: list[ChangeRequest]


class FollowUp(Record):
    """How far a case has been followed. If it is lost, checks are repeated, but no effect is."""

    said: dict[str, str] = {}
    """By key, a digest of the comment as it was last posted."""
    judged_through: int = 0
    """The last observation that was checked for traffic from the fixed revision."""


def change_digest(patch: Patch) -> str:
    written = {path: entry for path, entry in patch.items() if entry}
    return digest_of([tree_id(written), sorted(patch.keys() - written.keys())])


def status_comment(case: Case) -> str:
    """Anyone may read an issue, so an error's own message stays out of it."""
    said = "I am working on this."
    if ending := case.ending:
        number = ending.pull_request.reference if ending.pull_request else ""
        said = _STATUS_TEXTS.get(ending.outcome, "I could not finish.").format(number)
        if ending.refusal:
            said += f" The error was {code(ending.refusal)}."
        elif ending.outcome in _EXPLAINED:
            said += f" {prose(ending.reason)}"
    return f"**fixwright**: {said}\n\n{code(f'fixwright case {case.id}')} has the details."
