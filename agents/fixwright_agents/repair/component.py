"""The repair agent's one capability."""

from fixwright.capabilities.agents import Findings, Proposal, ProposeRepair, PullRequestText
from fixwright.capabilities.evidence import GetSuspects
from fixwright.capabilities.preflight import Role
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.harness.loop import Harness
from fixwright.harness.templates import render
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_agents.repair.agent import PROMPTS, Repair, repairer
from fixwright_agents.repair.proposed_check import ROLE, propose_check


def _roles(profile: Profile) -> list[Role]:
    return [
        Role("repair", render(PROMPTS, "instructions"), Repair),
        *([ROLE] if profile.evidence.sample else []),
    ]


component = Component("repair", agents=_roles)


@component.capability(effect="write", roles=["coordinator"], job=True)
def propose_repair(call: Call, ask: ProposeRepair) -> Proposal:
    """The repairer sees the evidence and earlier reviews. Gives a verified `candidate`, or why
    not."""
    bug_report = call.records.bug_report.get()
    limit = call.profile.limits.rounds
    revisions = len(call.records.rounds.all())  # each has rounds of its own
    has_no_rule = bug_report or call.case.policy.is_crash
    if not has_no_rule and (findings := call.ask(GetSuspects()).admissible(ask.findings)):
        call.records.findings.add(call.id, Findings(findings=findings))
    if call.records.repair_rounds(revisions).number_of(call.id) > limit:
        message = f"The repairer has had {limit} rounds (limits.rounds). End with `needs_human`."
        raise Refusal("no_rounds_left", message)

    repair = Harness(repairer(call, ask), call).run()
    if repair.candidate is None:
        dismissed = repair.dismissed if has_no_rule else None
        return Proposal(candidate=None, explanation=repair.explanation, dismissed=dismissed)

    if call.case.policy.is_unjudged:
        propose_check(call, ask.problem)
    revising = call.records.rounds.latest()
    title = "Make the requested changes" if revising else f"Fix: {ask.problem}"
    draft = PullRequestText(title=repair.title or title, cause=repair.explanation or ask.problem)
    call.records.drafts.add(repair.candidate, draft)
    return Proposal(candidate=repair.candidate, explanation=repair.explanation)
