"""The coordinator's capabilities, and its collector."""

from collections.abc import Callable

from fixwright.capabilities.agents import (
    FollowUpResult,
    InvestigateCase,
    ResumePublication,
    ReviewCandidate,
    RevisePullRequest,
)
from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.preflight import Check, CheckPlanner, Role
from fixwright.capabilities.supplied import PublishSubmission
from fixwright.domain.case import Ending
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Profile
from fixwright.harness.loop import Harness
from fixwright.harness.preflight import planner_check
from fixwright.harness.templates import render
from fixwright.mesh.cases import with_own_planner
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.agent import PROMPTS, coordinator
from fixwright_agents.coordinator.closing import Conclusion, advance, close, ending_of
from fixwright_agents.coordinator.collector import collecting
from fixwright_agents.coordinator.crashes import known_crash_ending
from fixwright_agents.coordinator.failed_runs import failed_run_ending
from fixwright_agents.coordinator.notifications import add_notifications
from fixwright_agents.coordinator.precheck import precheck
from fixwright_agents.coordinator.publishing import publish, push_revision, revise


def _roles(profile: Profile) -> list[Role]:
    instructions = render(PROMPTS, "instructions", complaint=None, rounds=profile.limits.rounds)
    return [Role("coordinator", instructions, Conclusion)]


component = Component("coordinator", agents=_roles)
component.background(collecting)
add_notifications(component)


@component.capability(effect="write", roles=["coordinator", OPERATOR], planned=False, job=True)
def investigate_case(call: Call, ask: InvestigateCase) -> Ending:
    """See a case to its outcome. Admission queues this for each case that it opens, and `fix`
    asks for it."""
    call = with_own_planner(call)
    return _run_and_close(call, lambda: _investigate(call))


@component.capability(effect="write", roles=["registry"], planned=False, job=True)
def publish_submission(call: Call, ask: PublishSubmission) -> Ending:
    """Have a verified submission reviewed, and publish it if it is approved. Nothing is planned."""

    def review_and_publish() -> Ending:
        review = call.ask(ReviewCandidate(candidate=ask.candidate))
        if review.verdict != "approve":
            return Ending(
                outcome="rejected", reason=f"The review says {review.verdict}: {review.summary}"
            )
        return publish(call, ask.candidate)

    return _run_and_close(call, review_and_publish)


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def revise_pull_request(call: Call, ask: RevisePullRequest) -> FollowUpResult:
    """Answer one round's requests for changes. The case's own budget pays for it."""
    return FollowUpResult(text=revise(call, ask.round))


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def resume_publication(call: Call, ask: ResumePublication) -> FollowUpResult:
    """Go on with a push that was held, now that a person has decided."""
    ending = call.case.ending
    if ending and ending.outcome == "awaiting_approval":
        advance(call, _ending(call, lambda: publish(call, ask.candidate)))
    elif (latest := call.records.rounds.latest()) and latest.candidate != ask.candidate:
        return FollowUpResult(text=push_revision(call, ask.candidate))
    return FollowUpResult(text="")


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def check_planner(call: Call, ask: CheckPlanner) -> Check:
    """Say which planner runs here, and whether its prices are known."""
    return planner_check(call.node.settings, call.profile)


def _run_and_close(call: Call, work: Callable[[], Ending]) -> Ending:
    if call.case.ending:
        return call.case.ending
    ending = _ending(call, work)
    close(call, ending)
    return ending


def _ending(call: Call, work: Callable[[], Ending]) -> Ending:
    try:
        return work()
    except Refusal as refusal:
        if call.node.settings.mode.waits_out(refusal.problem):
            raise
        return ending_of(call, refusal)


def _investigate(call: Call) -> Ending:
    # A resumed case may have published by now, and must not take its own work for a duplicate.
    if not call.store.journal.executions(call.case.id):
        call.note_once("opened", call.case.subject)
        policy = call.case.policy
        check = known_crash_ending if policy.is_crash else precheck
        check = failed_run_ending if policy.awaits_green else check
        if ending := check(call):
            return ending
    conclusion = Harness(coordinator(call), call).run()
    if deferred := call.records.deferred():
        return publish(call, deferred[0])
    return ending_of(call, conclusion)
