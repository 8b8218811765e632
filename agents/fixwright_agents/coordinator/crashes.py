"""What plain code can say of a crash: before an agent starts on it, and after its fix is merged."""

from fixwright.capabilities.evidence import GetSuspects
from fixwright.capabilities.publication import ListRemediations
from fixwright.capabilities.source import LocateCrash, ResolveRevisions
from fixwright.capabilities.workspace import ReproduceComplaint
from fixwright.domain.case import Case, Ending
from fixwright.domain.crash import Crash, Impact
from fixwright.domain.text import one_line
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.closing import advance, linked
from fixwright_agents.coordinator.confirmation import REVISIONS, fixed_among
from fixwright_agents.coordinator.precheck import precheck


def known_crash_ending(call: Call) -> Ending | None:
    """None if it takes an agent. By then the sandbox is ready, and nothing has been spent."""
    case = call.case
    call.ask(GetSuspects())  # stores the sample, from which the crash is located
    crash = call.ask(LocateCrash()).crash
    if case.policy.is_outage and not case.retry_of:
        what = f" {crash.type}: {one_line(crash.message).rstrip('.')}." if crash else ""
        reason = (
            f"This is an outage, which no change to the code would prevent.{what} "
            "If the code is at fault after all, retry the case."
        )
        return Ending(outcome="no_defect", reason=reason)

    if ending := _by_an_earlier_pull_request(call) or precheck(call):
        return ending
    if case.planner == "offline" and not call.profile.replay:
        reason = (
            f"{_where(case.subject, crash)} Only a model can repair a crash. "
            "Set OPENROUTER_API_KEY, and retry the case."
        )
        return Ending(outcome="needs_human", reason=reason)
    call.ask(ReproduceComplaint())
    return None


def _where(subject: str, crash: Crash | None) -> str:
    site = crash and crash.site
    return f"{subject}, at line {site.line}." if site and site.line else f"{subject}."


def _by_an_earlier_pull_request(call: Call) -> Ending | None:
    """The same frames are the same defect, so no run is needed to show it."""
    case = call.case
    known = set(map(_request_of, call.store.cases.of_group(case.trigger.key))) - {None}
    listed = call.ask(ListRemediations(state="all")).pull_requests if known else []
    request = next((each for each in listed if (each.case or each.number) in known), None)
    if request is None or (request.state == "closed" and case.retry_of):
        return None
    if request.state != "merged":
        return linked(call, request.number, "It is for the same crash.")

    is_known = request.case and call.ask(ResolveRevisions()).serving
    if is_known and not _crashes_despite(call, call.store.cases.get(request.case)):
        return linked(call, request.number, "The service does not run it yet.")
    return None


def _request_of(case: Case) -> str | int | None:
    """One of ours goes by the case that opened it, and a person's by its number."""
    ending = case.ending
    if not (ending and ending.pull_request):
        return None
    if ending.outcome == "existing_remediation" and not ending.linked_case:
        return ending.pull_request.number
    return ending.linked_case or case.id


def has_recurred(call: Call, merged: Ending) -> bool:
    """If it crashes in a revision that has the fix, say so. That revision gets a new case."""
    impacts = _crashes_despite(call, call.case)
    if impacts:
        revision, impact = next(iter(impacts.items()))
        reason = f"Revision {one_line(revision, 40)} has the fix, and there it has hurt {impact}."
        with call.resumed("recurred"):
            ending = merged.advanced_to("recurred", reason)
            advance(call, ending, releasing=impacts.keys())
    return bool(impacts)


def _crashes_despite(call: Call, merged: Case) -> dict[str, Impact]:
    """By revision, the latest first: the same crash where that case's fix is deployed."""
    crashes, key = call.store.crashes, merged.trigger.key
    impacts = crashes.by_revision(key)
    # A name such as `main` may have the fix by now, but had not when it first crashed.
    later = impacts.keys() - crashes.revisions_before(key, merged.closed_at or 0) - {""}
    newest = sorted(later, key=lambda name: -impacts[name].last_at)[:REVISIONS]
    return {name: impacts[name] for name in fixed_among(call, merged.id, newest)}
