"""The repair agent's one capability."""

from fixwright.capabilities.agents import Account, Findings, Proposal, ProposeRepair
from fixwright.capabilities.evidence import GetSuspects
from fixwright.capabilities.workspace import GetReviewBundle
from fixwright.domain.text import excerpt
from fixwright.harness.loop import Harness
from fixwright.harness.synthesis import synthesise
from fixwright.harness.templates import render
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_agents.repair.agent import PROMPTS, repairer

component = Component("repair")

DIFF_CHARACTERS = 12_000


@component.capability(effect="write", roles=["coordinator"], job=True)
def propose_repair(call: Call, ask: ProposeRepair) -> Proposal:
    """Have the repair agent find the cause and verify a fix with a regression test. It sees the
    wrong observations, the contract and earlier reviews. Gives `candidate`, or null and why not."""
    if findings := call.ask(GetSuspects()).admissible(ask.findings):
        call.dossier.file("findings", call.id, Findings(findings=findings))

    harness = Harness(repairer(call, ask), call)
    repair = harness.run()
    if repair.candidate is not None:
        diff = call.ask(GetReviewBundle(candidate=repair.candidate, context=3)).diff
        request = render(PROMPTS, "account", repair=repair, diff=excerpt(diff, DIFF_CHARACTERS))
        draft = Account(title=repair.title or ask.problem, cause=repair.explanation or ask.problem)
        call.dossier.file("account", repair.candidate, synthesise(harness.counsel, request, draft))
    return Proposal(candidate=repair.candidate, explanation=repair.explanation)
