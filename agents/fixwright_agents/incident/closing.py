"""Ends an incident: waits for the signals to recover, which needs no model, and closes the case."""

import time

from fixwright.capabilities.analysis import MeasureRecovery, RunAnalysis
from fixwright.capabilities.operations import GetIncident, GetRawMetrics, RollbackDeployment
from fixwright.domain.actions import APPROVAL_REQUIRED, UNANSWERED, Standing
from fixwright.domain.case import Ending
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.incident import (
    ChangePoint,
    Figures,
    IncidentFinding,
    Recovery,
    Watch,
    WatchEnd,
)
from fixwright.domain.instants import seconds_of
from fixwright.harness import names
from fixwright.incidents import incident_settings
from fixwright.incidents.outcome import ending_of
from fixwright.mesh.cases import inherit_repair, open_repair
from fixwright.mesh.node import Call
from fixwright.store.approvals import standings

POLLS = 30


def last_sent(call: Call) -> Standing | None:
    sent = (s for s in reversed(standings(call.records)) if s.state in ("done", "unknown"))
    return next(sent, None)


def recovery_after(call: Call, action: Standing) -> Recovery | None:
    """The result of a finished watch, from the workspace's signed figures."""
    seen = call.records.watch_ends.get(action.action.id)
    figures = call.proofs(Figures).get(seen.run) if seen else None
    return Recovery(**figures.values) if figures and figures.method == "recovery" else None


def await_recovery(call: Call) -> Recovery:
    recovery_s = incident_settings(call.profile).recovery_s
    if (action := last_sent(call)) is None:
        raise Refusal("not_found", "Nothing has been done yet, so there is nothing to check.")
    if (known := recovery_after(call, action)) is not None:
        return known

    watch = _watch(call, action, recovery_s)
    before = _change_point(call)
    ask = call.node.mesh.ask  # not `call.ask`, which would return the first poll's answer again
    while True:
        now = seconds_of(ask(GetIncident(), call.scope).now)
        table = ask(GetRawMetrics(), call.scope).table
        run = ask(MeasureRecovery(table=table, since=watch.since, incident=before), call.scope)
        recovery = Recovery(**run.values)
        is_late = now >= seconds_of(watch.since) + recovery_s or time.time() > watch.until
        if recovery.verdict == "recovered" or is_late:
            call.records.watch_ends.add(action.action.id, WatchEnd(run=run.run))
            return recovery
        time.sleep(recovery_s / POLLS)


def _watch(call: Call, action: Standing, recovery_s: float) -> Watch:
    value = action.result.value if action.result else None
    since = call.node.mesh.ask(GetIncident(), call.scope).now
    if value and action.action.capability == RollbackDeployment.capability():
        since = min(since, value["at"])  # by our clock, if Prometheus was away
    watch = Watch(since=since, until=time.time() + recovery_s)
    return call.records.watches.add(action.action.id, watch)


def _change_point(call: Call) -> str:
    """The built-in analysis of the incident. It is run now if no investigator ran it."""
    runs = (name for name, each in call.proofs(Figures).items() if each.method == "change_point")
    if run := next(runs, None):
        return run
    first = next(iter(call.records.tables.all()), None) or call.ask(GetRawMetrics()).table
    return call.ask(RunAnalysis(table=first)).run


def _obstacle(call: Call, action: Standing) -> str | None:
    """The last error of the action's step, other than a missing approval."""
    journal = call.store.journal
    faults = [
        attempt.problem.message
        for execution in journal.executions(call.case.id)
        for attempt in journal.attempts(execution.id)
        if names.step_call(execution.id, attempt.phase, attempt.step) == action.action.id
        if attempt.problem and attempt.problem.code not in (APPROVAL_REQUIRED, UNANSWERED)
    ]
    return faults[-1] if faults else None


def _measured(call: Call) -> tuple[Recovery | None, ChangePoint | None]:
    """Figures that no longer verify, as after a change of keys, must not keep a case open."""
    try:
        found = [each for each in call.proofs(Figures).values() if each.method == "change_point"]
    except Outage:
        raise
    except Refusal as refusal:
        call.note("error", f"The case's figures are set aside. {refusal}")
        return None, None
    sent = last_sent(call)
    recovery = recovery_after(call, sent) if sent else None
    return recovery, ChangePoint(**found[-1].values) if found else None


def close(call: Call, conclusion: IncidentFinding | Refusal) -> Ending:
    actions = standings(call.records)
    obstacle = _obstacle(call, actions[-1]) if actions else None
    ending = ending_of(actions, *_measured(call), conclusion, obstacle)

    inherit_repair(call.store, call.case)
    incidents = call.profile.incidents
    is_blamed = isinstance(conclusion, IncidentFinding) and conclusion.deployment
    if ending.outcome == "mitigated" and is_blamed and incidents and incidents.open_repair:
        repair = open_repair(call.node, call.store, call.case, "`incidents.open_repair`")
        call.note_once("repair", f"case {repair} is opened")
    call.store.journal.abandon(call.case.id, Refusal("case_closed", ending.reason).problem)
    call.note_once("outcome", f"{ending.outcome}: {ending.reason}")
    call.store.cases.close(call.case, ending)
    return ending
