"""Before any model is asked: ends the case if a run shows that there is nothing new to repair."""

from fixwright.capabilities.evidence import Uncovered
from fixwright.capabilities.publication import ListRemediations, Remediation, recent
from fixwright.capabilities.source import ResolveRevisions
from fixwright.capabilities.workspace import (
    CalibrateReplay,
    CheckBase,
    CheckEarlierFix,
    CheckRemediation,
    ReplayUse,
    ReproduceComplaint,
)
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Ending
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.proofs import Coverage
from fixwright.domain.text import counted
from fixwright.mesh.node import Call
from fixwright_agents.coordinator.closing import linked


def precheck(call: Call) -> Ending | None:
    if report := call.records.bug_report.get():
        return _precheck_report(call, report)
    trigger = call.case.trigger
    use = (
        call.ask(CalibrateReplay()) if call.profile.replay and trigger.policy.is_replayed else None
    )
    if trigger.policy.is_unjudged:
        return None
    requests = recent(call.ask(ListRemediations(state="all")).pull_requests)
    if call.case.retry_of:
        requests = [each for each in requests if each.state != "closed"]
    if use and use.suspects:
        return _precheck_by_replay(
            call, use, sorted(requests, key=lambda each: each.group != trigger.key)
        )

    # Nothing can be proved without a model, so a person's refusal stands for the whole group.
    own = [each for each in requests if each.group == trigger.key]
    if own and all(each.state == "closed" for each in own):
        what = "crash" if trigger.policy.is_crash else "broken rules"
        return linked(call, own[0].number, f"It was for the same {what}.")
    return None


def not_fixing(call: Call) -> set[int]:
    """The pull requests on which replay has shown that some of the case is still wrong."""
    left = call.records.uncovered.get()
    return {
        proof.pull_request
        for proof in call.proofs(Coverage).values()
        if proof.pull_request is not None
        and any(each.after and (not left or each.id in left.suspects) for each in proof.suspects)
    }


def _precheck_report(call: Call, report: BugReport) -> Ending | None:
    if not report.tests and call.case.planner == "offline":
        reason = "Only a model can work from a report. Set OPENROUTER_API_KEY"
        is_command = call.case.policy.is_one_shot
        reason += ", or commit a failing test and name it with --test." if is_command else "."
        return Ending(outcome="needs_human", reason=reason)

    at_base = call.ask(ReproduceComplaint())
    if report.tests and not at_base.failing:
        base = call.ask(ResolveRevisions()).base[:12]
        how = f"{counted(at_base.passed, 'test')} passed" if at_base.passed else "all were skipped"
        return Ending(outcome="not_reproduced", reason=f"No named test fails at {base}: {how}.")

    for request in call.ask(ListRemediations()).pull_requests:
        is_same_report = call.store.records(request.case).bug_report.get() == report
        if is_same_report and call.ask(CheckEarlierFix(pull_request=request.number)).covers:
            how = "Its tests fail before it and pass after. Delete its branch to get a new one."
            return linked(call, request.number, how)
    return None


def _precheck_by_replay(call: Call, use: ReplayUse, requests: list[Remediation]) -> Ending | None:
    call.note("replay", "the observations on the base")
    at_base = call.ask(CheckBase())
    fixed = any(each.is_fixed for each in at_base.suspects)
    wrong = [each.id for each in at_base.suspects if each.after] + at_base.untold
    if not wrong:
        for request in (each for each in requests if each.state == "merged"):
            if _fixed_by(call, request):
                return linked(call, request.number, "The service does not run it yet.")
        return _right_at_base(call, fixed=fixed)

    # Defects that break the same rules share a group, so it may take several to cover a case.
    left = wrong
    covering = []
    for request in requests:
        if not set(left) & set(use.suspects):
            break
        if covered := _fixed_by(call, request) & set(left):
            left = [name for name in left if name not in covered]
            covering.append(request)
    if not left:
        first, *rest = sorted(covering, key=lambda each: each.state == "closed")
        also = "".join(f" Pull request {each.number} covers others." for each in rest)
        how = f"Replayed, the observations are wrong before it and right after.{also}"
        return linked(call, first.number, how)
    if covering or fixed:
        call.records.uncovered.set_once(Uncovered(suspects=left))
        counting = [name for name in use.suspects if name in left]
        call.records.replay_uses.add("uncovered", use.model_copy(update={"suspects": counting}))
    return None


def _fixed_by(call: Call, request: Remediation) -> set[str]:
    call.note("replay", f"the observations on pull request {request.number}")
    try:
        covered = call.ask(CheckRemediation(pull_request=request.number))
    except Refusal as refusal:
        # A person's pull request may hold anything, so any refusal to replay it is expected.
        is_expected = request.author and not isinstance(refusal, Outage)
        if not is_expected and refusal.code not in ("replay_failed", "no_revision", "no_test"):
            raise
        call.note("error", f"pull request {request.number} cannot be replayed: {refusal}")
        return set()
    return {each.id for each in covered.suspects if each.is_fixed}


def _right_at_base(call: Call, *, fixed: bool) -> Ending:
    at = call.ask(ResolveRevisions())
    if fixed:
        return Ending(
            outcome="already_fixed",
            reason=f"Replayed, the observations are wrong on the serving revision {at.reported} "
            f"and right on the base {at.base[:12]}. Deploy it.",
        )
    return Ending(
        outcome="not_reproduced",
        reason=f"Replayed on {at.base[:12]}, the observations give what was recorded, and that "
        "keeps the rules as they are now.",
    )
