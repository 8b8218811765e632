"""The review agent's one capability."""

from fixwright.capabilities.agents import PullRequestText, ReviewCandidate, Reviewed
from fixwright.capabilities.preflight import Role
from fixwright.capabilities.workspace import GetReviewBundle
from fixwright.domain.profile import Profile
from fixwright.domain.proofs import Review
from fixwright.domain.redaction import redact
from fixwright.harness.briefs import Evidence
from fixwright.harness.loop import Harness
from fixwright.harness.model_client import write_prose
from fixwright.harness.templates import render
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_agents.review.agent import PROMPTS, Opinion, reviewer
from fixwright_agents.review.second_opinion import ROLE, second_opinion


def _roles(profile: Profile) -> list[Role]:
    return [Role("review", render(PROMPTS, "instructions"), Opinion), ROLE]


component = Component("review", agents=_roles)


@component.capability(effect="write", roles=["coordinator"], job=True)
def review_candidate(call: Call, ask: ReviewCandidate) -> Reviewed:
    """Have a verified candidate judged. The verdict on it is final."""
    review = call.proofs(Review).get(ask.candidate) or _review(call, ask.candidate)
    return Reviewed(candidate=review.candidate, verdict=review.verdict, summary=review.summary)


def _review(call: Call, candidate: str) -> Review:
    receipt, envelope = call.verified(candidate)
    second = second_opinion(call, candidate)
    harness = Harness(reviewer(call, receipt, second), call)
    opinion = harness.run()
    call.note("review", f"{opinion.verdict} {candidate}: {opinion.summary}")
    if opinion.verdict == "approve" and (draft := call.records.drafts.get(candidate)):
        request = _account_request(call, candidate, draft, opinion)
        call.records.accounts.add(candidate, write_prose(harness.model_client, request, draft))
    review = Review(
        case=receipt.case,
        base=receipt.base,
        tree=receipt.tree,
        candidate=candidate,
        receipt=envelope.digest,
        planner=harness.execution.planner,
        verdict=opinion.verdict,
        summary=redact(opinion.summary),
        answers=opinion.answers,
        also_changes=redact(opinion.also_changes),
        still_wrong=redact(opinion.still_wrong),
        second_opinion=second,
    )
    return call.attest(candidate, review)


def _account_request(call: Call, candidate: str, draft: PullRequestText, opinion: Opinion) -> str:
    """The verdict is given by now, so the repairer's notes cannot sway it."""

    def diff_of(name: str) -> str:
        return call.ask(GetReviewBundle(candidate=name, context=2)).diff

    revising = call.records.rounds.latest()
    return render(
        PROMPTS,
        "account",
        problem=Evidence(call).problem,
        draft=draft,
        opinion=opinion,
        diff=diff_of(candidate),
        revising=revising,
        before=diff_of(revising.candidate) if revising else "",
    )
