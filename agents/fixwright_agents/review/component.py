"""The review agent's one capability."""

from fixwright.capabilities.agents import ReviewCandidate, Reviewed
from fixwright.capabilities.preflight import Role
from fixwright.domain.profile import Profile
from fixwright.domain.proofs import Review
from fixwright.domain.redaction import redact
from fixwright.harness.loop import Harness
from fixwright.harness.templates import render
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_agents.review.agent import PROMPTS, Opinion, reviewer


def _roles(profile: Profile) -> list[Role]:
    return [Role("review", render(PROMPTS, "instructions"), Opinion)]


component = Component("review", agents=_roles)


@component.capability(effect="write", roles=["coordinator"], job=True)
def review_candidate(call: Call, ask: ReviewCandidate) -> Reviewed:
    """Have the review agent judge a verified candidate. Its signed verdict is final for that
    candidate."""
    review = call.proofs(Review).get(ask.candidate) or _review(call, ask.candidate)
    return Reviewed(candidate=review.candidate, verdict=review.verdict, summary=review.summary)


def _review(call: Call, candidate: str) -> Review:
    receipt, envelope = call.verified(candidate)
    harness = Harness(reviewer(call, receipt), call)
    opinion = harness.run()
    call.note("review", f"{opinion.verdict} {candidate}: {opinion.summary}")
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
    )
    return call.attest(candidate, review)
