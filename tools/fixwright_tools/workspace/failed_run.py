"""Runs the tests of a failed CI run, at its commit and at earlier ones."""

from fixwright.capabilities.source import ListCommits
from fixwright.capabilities.workspace import DiagnoseRun
from fixwright.domain.errors import Refusal
from fixwright.domain.failed_runs import Diagnosis
from fixwright.domain.text import counted
from fixwright.gate.diagnosis import Suite, diagnose
from fixwright.languages.registry import runner_for
from fixwright.mesh.node import Call
from fixwright_tools.workspace.case_workspace import CaseWorkspace


def diagnosis_of(call: Call, ask: DiagnoseRun) -> Diagnosis:
    """Only commits of the base branch are listed, so no stranger's dependencies are installed."""

    def suite_at(commit: str) -> Suite:
        workspace = CaseWorkspace(call, commit)
        return Suite(
            workspace.environment, runner_for(workspace.base, call.profile), workspace.base
        )

    commits = call.ask(ListCommits(until=ask.commit, since=ask.last_green)).commits
    try:
        found = diagnose(ask.failure, commits, suite_at)
    except Refusal as refusal:
        if refusal.code != "base_cannot_run":
            raise
        raise Refusal(refusal.code, CaseWorkspace(call).public(str(refusal))) from None
    if (bisection := found.bisection).first_bad:
        done = f"{counted(bisection.runs, 'run')} over {counted(bisection.commits, 'commit')}"
        call.note("bisect", f"{bisection.first_bad} is the first bad one, by {done}")
    return found
