"""What plain code finds out about a failed run on the base branch, before any agent starts."""

from fixwright.capabilities.publication import FindRuns, ReadFailure
from fixwright.capabilities.workspace import DiagnoseRun, ReproduceComplaint
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import UNRESOLVED, Ending
from fixwright.domain.failed_runs import (
    Diagnosis,
    ending_after,
    ending_without_repair,
    green_since,
    report_of,
)
from fixwright.domain.forge import CiRun
from fixwright.domain.trigger import FailedRunTrigger
from fixwright.mesh.node import Call
from fixwright.mesh.tokens import Scope
from fixwright_agents.coordinator.precheck import precheck


def failed_run_ending(call: Call) -> Ending | None:
    """None if tests are broken, and it takes an agent. The case then has its report."""
    trigger = call.case.trigger
    assert isinstance(trigger, FailedRunTrigger)
    run = trigger.run
    # A run that passed when it was started again may well be flaky, which is worth saying.
    if (green := later_green(call)) and green.commit != run.commit:
        return ending_after(green)

    failure = call.ask(ReadFailure(run=run))
    diagnosis = call.ask(
        DiagnoseRun(commit=run.commit, last_green=trigger.last_green, failure=failure)
    )
    if not diagnosis.broken:
        return ending_without_repair(diagnosis, run)

    report = call.records.bug_report.set_once(report_of(diagnosis, run))
    if not call.ask(ReproduceComplaint()).failing:
        reason = f"{report.report} They pass again at the head of the branch."
        return Ending(outcome="already_fixed", reason=reason)
    return _tried_before(call, diagnosis, report) or precheck(call)


def later_green(call: Call) -> CiRun | None:
    trigger = call.case.trigger
    assert isinstance(trigger, FailedRunTrigger)
    runs = call.node.mesh.ask(FindRuns(), Scope(service=trigger.service)).runs
    return green_since(runs, trigger.run)


def _tried_before(call: Call, diagnosis: Diagnosis, report: BugReport) -> Ending | None:
    """Each push to a red branch fails again. That is no reason to pay for another attempt."""
    case = call.case
    for earlier in [] if case.retry_of else call.store.cases.of_group(case.trigger.key):
        ending = earlier.ending
        is_given_up = ending and ending.outcome in (*UNRESOLVED, "declined", "denied")
        known = call.store.records(earlier.id).diagnosis.get()
        if ending and is_given_up and known and known.is_same_breakage(diagnosis):
            reason = f"{report.report} Case {earlier.id} left that unfixed."
            if ending.outcome in UNRESOLVED:
                return Ending(outcome="needs_human", reason=reason)
            return Ending(outcome=ending.outcome, reason=reason, linked_case=earlier.id)
    return None
