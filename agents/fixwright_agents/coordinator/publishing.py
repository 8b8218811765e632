"""Takes a candidate to the forge without a planner: a held or outdated push, or a revision.

Each call is a job, so a restart finds the same answers again.
"""

from fixwright.capabilities.agents import ProposeRepair, ReviewCandidate
from fixwright.capabilities.publication import PublishDraft, PublishRevision
from fixwright.capabilities.workspace import CarryOver
from fixwright.domain.case import Ending, NoRepair
from fixwright.domain.errors import Refusal
from fixwright.domain.follow_up import BASE_MOVED, HELD
from fixwright.domain.markup import prose
from fixwright.domain.text import counted
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.closing import Conclusion, advance, ending_of

_UNCHANGED = "The pull request stays as it is."
_SAID_IN_PUBLIC = {"push_refused": "The push was refused.", "denied": "A person denied the push."}


def publish(call: Call, candidate: str) -> Ending:
    """Publication refuses for good once the base has moved too often, so this ends."""
    while True:
        try:
            call.ask(PublishDraft(candidate=candidate))
        except Refusal as refusal:
            if refusal.code == HELD:
                return Ending(outcome="awaiting_approval", reason=str(refusal))
            if refusal.code == "denied":
                return Ending(outcome="denied", reason=str(refusal))
            if refusal.code != BASE_MOVED:
                raise
        else:
            return ending_of(call, Conclusion(conclusion="published", reason=""))

        carried = call.ask(CarryOver(candidate=candidate))
        if carried.candidate is None:
            outcome: NoRepair = "already_fixed" if carried.gone else "needs_human"
            return Ending(outcome=outcome, reason=carried.explanation)
        candidate = carried.candidate
        if (review := call.ask(ReviewCandidate(candidate=candidate))).verdict != "approve":
            reason = f"On the newer base, the review says {review.verdict}: {review.summary}"
            return Ending(outcome="needs_human", reason=reason)


def revise(call: Call, name: str) -> str:
    """One round of repair, review and push, with proofs of its own. Returns a comment's text."""
    rounds, limits = call.records.rounds.all(), call.profile.limits
    if name not in rounds:
        raise Refusal("not_found", f"This case has no round of revision {name[:100]!r}.")
    if list(rounds).index(name) >= limits.revisions:
        used = counted(limits.revisions, "round")
        return f"I have had my {used} of revision (`limits.revisions`). {_UNCHANGED}"
    if call.case.planner == "offline":
        return f"No model works on this case, and only a model can act on a request. {_UNCHANGED}"

    problem = "Changes are requested to the pull request."
    for _ in range(limits.rounds):
        proposal = call.ask(ProposeRepair(problem=problem))
        if proposal.candidate in (None, rounds[name].candidate):
            return f"**No change.** {prose(proposal.explanation)}"
        review = call.ask(ReviewCandidate(candidate=str(proposal.candidate)))
        if review.verdict == "approve":
            return push_revision(call, review.candidate)
        if review.verdict == "reject":
            break
        problem = f"Candidate {review.candidate} of the revision was not approved."
    return f"My own review did not approve the revision: {prose(review.summary)} {_UNCHANGED}"


def push_revision(call: Call, candidate: str) -> str:
    try:
        request = call.ask(PublishRevision(candidate=candidate))
    except Refusal as refusal:
        if refusal.code == HELD:
            return "A revision is verified and reviewed, and waits for `fixwright approve`."
        if refusal.code in ("denied", "branch_taken", "push_refused", "not_open", "private_value"):
            why = _SAID_IN_PUBLIC.get(refusal.code, str(refusal))
            call.note("error", str(refusal))
            return f"I did not push the revision. {prose(why)}"
        raise
    if (ending := call.case.ending) and ending.outcome == "draft_pr_opened":
        advance(call, ending.model_copy(update={"pull_request": request}))
    account = call.records.accounts.get(candidate)
    done = "I have pushed a revision, verified and reviewed anew. The description has its proof."
    if (published := call.store.pull_requests.published(call.case.id)) and published.empty_commit:
        done += " CI waits again: the description's first line says what starts it."
    return f"{done}\n\n{prose(account.cause)}" if account else done
