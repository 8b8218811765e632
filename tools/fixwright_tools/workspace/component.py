"""The workspace tool's capabilities. Whatever runs code is a job, and survives a restart."""

from functools import partial

from fixwright.capabilities.analysis import Analysis, MeasureRecovery, RunAnalysis
from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.preflight import Check, Checks, Preflight, ProbeSandbox
from fixwright.capabilities.supplied import JudgeChange, Judged, JudgeSubmission
from fixwright.capabilities.workspace import (
    Artifact,
    CalibrateReplay,
    Carried,
    CarryOver,
    CheckBase,
    CheckDuplicate,
    CheckEarlierFix,
    Checked,
    CheckRemediation,
    CheckViolations,
    Covered,
    DiagnoseRun,
    Experiment,
    FindWitnesses,
    Found,
    GetReviewBundle,
    ReadArtifact,
    ReplayedResults,
    ReplaySuspects,
    ReplayUse,
    ReproduceComplaint,
    Reproduced,
    ReviewBundle,
    RunBlindTests,
    RunExperiment,
    SearchForRepair,
    StageCandidate,
    Staged,
    Tried,
    Verification,
    VerifyCandidate,
    Witnesses,
)
from fixwright.domain.edits import apply_edits
from fixwright.domain.errors import Refusal
from fixwright.domain.failed_runs import Diagnosis
from fixwright.domain.proofs import SecondOpinion
from fixwright.domain.tree import tree_id, unified_diff
from fixwright.gate.preflight import sandbox_check
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_tools.workspace import (
    agent_runs,
    analysis,
    existing_fixes,
    preflight,
    replaying,
    verification,
)
from fixwright_tools.workspace.case_workspace import CaseWorkspace
from fixwright_tools.workspace.existing_fixes import FixCheck
from fixwright_tools.workspace.failed_run import diagnosis_of

component = Component("workspace")

ARTIFACT_CHARACTERS = 8_000
CHANGES_TOLD = 2


@component.capability(effect="write", roles=["repair"])
def stage_candidate(call: Call, ask: StageCandidate) -> Staged:
    """Gives a `candidate`, which reads and runs can use in place of the base."""
    workspace = CaseWorkspace(call)
    on = workspace.tree(ask.on)
    edited = apply_edits(on, ask.edits, ask.delete, rename=ask.rename, append=ask.append)
    return workspace.stage(edited)


@component.capability(effect="write", roles=["repair"], job=True)
def verify_candidate(call: Call, ask: VerifyCandidate) -> Verification:
    """The gate: a test must go from red to green, and nothing may break."""
    call.records.patch(ask.candidate)  # refuses an unknown id, before it counts as an attempt
    limit = call.profile.limits.attempts
    if call.records.attempts(call.scope.execution).number_of(ask.candidate) > limit:
        message = f"You have had {limit} candidates verified (limits.attempts). Give your result."
        raise Refusal("no_attempts_left", message)

    report = verification.receipt_for(CaseWorkspace(call), ask.candidate)[1].report
    found = report.behaviour
    return Verification(
        candidate=ask.candidate,
        verdict=report.verdict,
        reasons=report.reasons,
        cautions=report.cautions,
        fail_to_pass=report.fail_to_pass,
        logs={run.name: run.log[:12] for run in report.runs if run.log and report.reasons},
        holes=found.gaps if found else [],
        also_changes=list(map(str, found.differences[:CHANGES_TOLD])) if found else [],
    )


@component.capability(effect="write", roles=["registry"], planned=False, job=True)
def judge_submission(call: Call, ask: JudgeSubmission) -> Judged:
    """Make a candidate of a repair from outside, and put it through the gate."""
    return verification.judge_submission(CaseWorkspace(call), ask)


@component.capability(effect="write", roles=[OPERATOR], planned=False, job=True)
def judge_change(call: Call, ask: JudgeChange) -> Judged:
    """Put the difference between two snapshots through the gate."""
    return verification.judge_change(CaseWorkspace(call), ask)


@component.capability(effect="read", roles=["repair", "review"], job=True)
def run_experiment(call: Call, ask: RunExperiment) -> Experiment:
    """Run a script, a command or tests in the sandbox. Nothing is kept."""
    seen = agent_runs.run_experiment(CaseWorkspace(call), ask)
    call.records.experiments.add(call.id, Tried(by=call.caller, candidate=ask.candidate))
    return seen


@component.capability(effect="read", roles=["review"], planned=False, job=True)
def run_blind_tests(call: Call, ask: RunBlindTests) -> SecondOpinion:
    """Run the second opinion's tests at the base, and with a candidate."""
    return agent_runs.run_blind_tests(CaseWorkspace(call), ask)


@component.capability(effect="write", roles=["coordinator", "repair"], planned=False, job=True)
def reproduce_complaint(call: Call, ask: ReproduceComplaint) -> Reproduced:
    """Get the sandbox ready, and run the complaint's tests at the base."""
    tests = complaint.tests if (complaint := call.records.bug_report.get()) else []
    return call.records.reproduced.get_or_create(
        lambda: agent_runs.reproduce(CaseWorkspace(call), tests)
    )


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def diagnose_run(call: Call, ask: DiagnoseRun) -> Diagnosis:
    """Find a failed run's tests, see whether they always fail, and bisect if they do."""
    return call.records.diagnosis.get_or_create(lambda: diagnosis_of(call, ask))


@component.capability(effect="read", roles=["repair"], job=True)
def replay_suspects(call: Call, ask: ReplaySuspects) -> ReplayedResults:
    """Send the case's observations through the owner's driver."""
    workspace = CaseWorkspace(call)
    return replaying.results_on(workspace, workspace.tree(ask.candidate))


@component.capability(effect="write", roles=["repair"], job=True)
def search_for_repair(call: Call, ask: SearchForRepair) -> Found:
    """Python only: try thousands of one-line edits at no cost in tokens, and stage the best."""
    return agent_runs.find_repair(CaseWorkspace(call), ask)


@component.capability(effect="read", roles=["repair", "review"])
def read_artifact(call: Call, ask: ReadArtifact) -> Artifact:
    """A run's log, from character `start`."""
    text = CaseWorkspace(call).log(ask.digest)
    return Artifact(size=len(text), text=text[ask.start : ask.start + ARTIFACT_CHARACTERS])


@component.capability(effect="read", roles=["repair", "review"], planned=False)
def get_review_bundle(call: Call, ask: GetReviewBundle) -> ReviewBundle:
    """A candidate's diff, and the tree that the diff leads to."""
    workspace = CaseWorkspace(call)
    tree = workspace.tree(ask.candidate)
    return ReviewBundle(diff=unified_diff(workspace.base, tree, ask.context), tree=tree_id(tree))


@component.capability(effect="write", roles=["coordinator"], job=True)
def check_remediation(call: Call, ask: CheckRemediation) -> Covered:
    """Prove, by running it, whether that pull request already fixes this case."""
    return existing_fixes.check_pull_request(CaseWorkspace(call), ask)


@component.capability(effect="write", roles=["publication"], planned=False, job=True)
def check_duplicate(call: Call, ask: CheckDuplicate) -> Covered:
    """Whether that pull request already makes a verified candidate's tests pass."""
    workspace, report = CaseWorkspace(call), call.verified(ask.candidate)[0].report
    check = FixCheck.by_proof(workspace, workspace.tree(ask.candidate), report)
    return check.of_pull_request(ask.pull_request)


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def check_earlier_fix(call: Call, ask: CheckEarlierFix) -> Covered:
    """Whether a pull request for the same complaint passes its tests, or else its own."""
    check = FixCheck.by_complaint(CaseWorkspace(call), ask.pull_request)
    return check.of_pull_request(ask.pull_request)


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def check_base(call: Call, ask: CheckBase) -> Covered:
    """Replay the case on the serving revision and on the base, which may have moved on."""
    return existing_fixes.check_base(CaseWorkspace(call))


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def carry_over(call: Call, ask: CarryOver) -> Carried:
    """Move the case to the newest base, and verify the same change there, if it is still needed."""
    return verification.carry_over(call, ask.candidate)


@component.capability(effect="write", roles=["coordinator"], planned=False, job=True)
def calibrate_replay(call: Call, ask: CalibrateReplay) -> ReplayUse:
    """Find out which of the case's observations replay as they were recorded."""
    use = call.records.replay_uses.get_or_create(
        "", lambda: replaying.calibrate(CaseWorkspace(call))
    )
    if use.left_out:
        call.note_once("replay", " ".join(use.left_out))
    return use


@component.capability(effect="write", roles=["coordinator", "publication"], planned=False, job=True)
def check_violations(call: Call, ask: CheckViolations) -> Checked:
    """Replay a page of the case's violations on its fix, and on the pull requests that cover it."""
    check = partial(replaying.check_violations, CaseWorkspace(call), ask.candidate, ask.after)
    if ask.after:
        return check()
    name = ask.candidate or ""  # the pull request's body and the case's ending both ask for this
    return call.records.checks.get_or_create(name, check)


@component.capability(effect="read", roles=["coordinator"], planned=False)
def find_witnesses(call: Call, ask: FindWitnesses) -> Witnesses:
    """Those of these later observations that the case's base would have got wrong in its way."""
    return Witnesses(observations=replaying.would_have_failed(CaseWorkspace(call), ask.among))


@component.capability(effect="read", roles=["incident"], job=True)
def run_analysis(call: Call, ask: RunAnalysis) -> Analysis:
    """Run pandas on a table in the sandbox, and sign the figures. With no script: find the change
    point, leave out the ramp, and compare settled with settled."""
    return analysis.run_analysis(call, ask)


@component.capability(effect="read", roles=["incident"], planned=False, job=True)
def measure_recovery(call: Call, ask: MeasureRecovery) -> Analysis:
    """Whether the harmed signals have come back since a rollback. Signs the figures."""
    return analysis.measure_recovery(call, ask)


@component.capability(effect="read", roles=[OPERATOR], planned=False, job=True)
def preflight_workspace(call: Call, ask: Preflight) -> Checks:
    """Try the sandbox, the suite and the replay driver on the base, and pandas for incidents."""
    return Checks(checks=preflight.checks(CaseWorkspace(call)))


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def probe_sandbox(call: Call, ask: ProbeSandbox) -> Check:
    """Whether code can be run here in isolation."""
    return sandbox_check(call.node.settings.sandbox)
