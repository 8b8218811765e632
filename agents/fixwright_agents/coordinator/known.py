"""Ends a case with no model when replay shows that there is nothing new to repair."""

from fixwright.capabilities.publication import ListRemediations, Remediation
from fixwright.capabilities.workspace import CheckBase, CheckRemediation
from fixwright.domain.case import Ending
from fixwright.domain.proofs import Coverage
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.closing import covered_ending, linked


def known_ending(call: Call) -> Ending | None:
    group = call.case.group
    requests = call.ask(ListRemediations(state="all")).pull_requests
    requests.sort(key=lambda each: each.group != group.key)  # the likeliest first

    if not group.sampled and call.profile.replay and (ending := _by_replay(call, requests)):
        return ending

    latest = next((each for each in requests if each.group == group.key), None)
    if latest and latest.state == "closed" and not group.sampled and not call.case.retry_of:
        reason = (
            f"A person closed pull request {latest.number}. Retry this case to propose another."
        )
        return linked(call, "declined", reason, latest.number)
    return None


def _by_replay(call: Call, requests: list[Remediation]) -> Ending | None:
    call.note("replay", "the observations on the base")
    call.ask(CheckBase())
    at_base = [each for each in call.proofs(Coverage).values() if each.pull_request is None][-1]
    reproduces = any(suspect.after for suspect in at_base.suspects)

    # A merged pull request is no answer to a defect that the base has anyway.
    for request in requests:
        if request.state == ("open" if reproduces else "merged"):
            call.note("replay", f"the observations on pull request {request.number}")
            call.ask(CheckRemediation(pull_request=request.number))
            if ending := covered_ending(call):
                return ending

    if reproduces:
        return None
    if at_base.mended:
        return Ending(
            outcome="already_fixed",
            reason=f"The rules break on the serving revision {at_base.base[:12]} and hold on the "
            f"base {at_base.head[:12]}. Deploy it.",
        )
    return Ending(
        outcome="not_reproduced",
        reason=f"Replayed on {at_base.head[:12]}, the observations keep the rules. The cause may "
        "lie in data or settings that the replay driver does not have.",
    )
