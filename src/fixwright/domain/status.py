"""Why a case stands as it does, and what a person can do about it.

The viewer, the commands and chat messages all show these words. `holds.py` has those for a service.
"""

import re
import shlex
from dataclasses import dataclass
from typing import Literal, get_args

from fixwright.domain.actions import Action
from fixwright.domain.case import TRAFFIC_RESULTS, Case, Ending, Outcome, PullRequest
from fixwright.domain.errors import Held, Problem
from fixwright.domain.instants import to_the_second
from fixwright.domain.record import Record
from fixwright.domain.spend import OVER_BUDGET
from fixwright.domain.text import counted

Progress = Literal["running", "parked", "awaiting_review"]
"""The state of a case that has no outcome yet."""
STATES: tuple[str, ...] = *get_args(Progress), *get_args(Outcome)

START_IT = "Start fixwright with `fixwright up`. On a cluster, find out why that pod is down."
AFTER_DAILY_BUDGET = "Work resumes by itself at 00:00 UTC, or soon after you raise that budget."

_LABELS = {
    "draft_pr_opened": "draft opened",
    "existing_remediation": "duplicate",
    "needs_human": "needs a person",
    "awaiting_approval": "waits for a person",
}
_BEFORE_A_RETRY: dict[Outcome, str] = {
    "recurred": "The fix was not enough. If no new case opens by itself,",
    "already_fixed": "Deploy the base branch. If the fault stays,",
    "declined": "The fault is still there. Fix it by hand, or for another fix,",
    "denied": "The fault is still there. Fix it by hand, or for another fix,",
    "no_defect": "Nothing to do if you agree. If not,",
    "not_reproduced": "Nothing to do if you agree. If not,",
    "over_budget": "Raise that budget in the profile, and then",
    "needs_human": "Fix it by hand, or change what stopped the agents and",
    "failed": "Put that right, and then",
    "rejected": "Correct the change, and then",
    "inconclusive": "Put right what kept the gate from telling, and then",
}
_BY_ORIGINAL: dict[Outcome | None, str] = {
    "declined": "That fix has been declined since, so the fault is still there.",
    "confirmed_fixed": "Nothing to do. That fix is deployed, and holds.",
    "recurred": "That fix was merged, and was not enough. Its case says what follows.",
}
_NOTHING_TO_RETRY = "Wait for it to show again. Its observations are gone, so it cannot be retried."


def label_of(state: str) -> str:
    return _LABELS.get(state, state.replace("_", " "))


class Option(Record):
    """One thing that a person can do now."""

    kind: Literal["decide", "review", "merge", "retry", "repair", "follow", "resume"]
    label: str
    command: str = ""
    url: str = ""
    """A page on the forge."""
    case: str = ""
    """Another case to look at."""


class Status(Record):
    cause: str
    """It may quote an error, a model or a person."""
    next_step: str
    """Only fixwright's own words."""
    options: list[Option] = []


@dataclass(frozen=True)
class Retry:
    by: str
    case: str | None = None
    """The case that took over, once there is one."""
    delay: Status | None = None
    """What keeps that case from opening."""


@dataclass(frozen=True)
class Situation:
    """A case, and whatever has happened around it."""

    case: Case
    progress: Progress = "running"
    parked_by: Problem | None = None
    absent: str = ""
    """The component that should work on it, if none is running."""
    action: Action | None = None
    """The destructive call that waits for an answer."""
    held: str | None = None
    """The candidate whose push waits for one."""
    has_observations: bool = False
    retry: Retry | None = None
    later: str | None = None
    """A later case about the same fault."""
    firing: int = 0
    """How many of its alerts still fire."""
    is_blamed: bool = False
    """Its finding names a deployment."""
    repair: Case | None = None
    """The latest case for that finding."""
    other_incident: str | None = None
    """The one that is open for the same service."""
    original: Outcome | None = None
    """Of the case whose pull request it duplicates."""
    base_branch: str = ""
    is_checkout: bool = False
    """Its pull request is a branch in a local repository that has a working tree."""


def status_of(now: Situation) -> Status:
    ending = now.case.ending
    if now.action:
        return _asking(now.case, now.action)
    if now.held:
        return _holding(now.case, now.held)
    if ending is None or ending.outcome == "awaiting_approval":
        return _unfinished(now)
    if now.retry and ending.outcome not in ("draft_pr_opened", "merged"):  # its own fix goes on
        return _retried(ending, now.retry)
    if now.case.policy.agent == "incident":
        return _after_incident(now, ending)
    if now.later and ending.outcome in TRAFFIC_RESULTS:
        return _came_back(ending, now.later)
    if ending.outcome == "already_fixed" and now.case.policy.awaits_green:
        request = ending.pull_request
        step = "Close its pull request, unless you want it anyway." if request else "Nothing to do."
        return Status(
            cause=ending.reason, next_step=step, options=[*filter(None, [_review(request)])]
        )
    advise = _without_fix if ending.outcome in _BEFORE_A_RETRY else _with_fix
    next_step, options = advise(now, ending)
    return Status(cause=ending.reason, next_step=next_step, options=[*filter(None, options)])


def _asking(case: Case, action: Action) -> Status:
    return Status(
        cause=f"{action.summary} Nothing is done until a person approves.",
        next_step=f"Read the brief, and approve or deny it by {to_the_second(action.lapses_at)}.",
        options=[_decide(case)],
    )


def _holding(case: Case, candidate: str) -> Status:
    return Status(
        cause=f"Candidate {candidate} is verified and reviewed. "
        "Nothing is pushed until a person approves.",
        next_step="Read the diff, and approve or deny its push.",
        options=[_decide(case)],
    )


def _decide(case: Case) -> Option:
    return Option(kind="decide", label="Read and decide", command=f"fixwright case {case.id}")


def _unfinished(now: Situation) -> Status:
    if now.progress == "awaiting_review":
        return Status(
            cause="It is verified, and has not been reviewed.",
            next_step="Its submitter asks for that with `POST /submissions/SERVICE/KEY/review`.",
        )
    if now.absent:
        return Status(cause=f"No {now.absent} agent is running.", next_step=START_IT)
    if now.parked_by and now.parked_by.code == OVER_BUDGET:
        return Status(cause=now.parked_by.message, next_step=AFTER_DAILY_BUDGET)
    if now.parked_by and now.parked_by.code != Held.CODE:
        next_step = "Put that right if you can. It resumes by itself, and loses nothing."
        return Status(cause=now.parked_by.message, next_step=next_step)
    cause = "Its request no longer waits." if now.case.ending else "It is being worked on."
    return Status(cause=cause, next_step="Nothing to do yet. It goes on by itself.")


def _retried(ending: Ending, retry: Retry) -> Status:
    asked = f"{retry.by} asked for another look."
    if retry.case:
        return Status(
            cause=f"{ending.reason} {asked}",
            next_step=f"It goes on in case {retry.case}.",
            options=[_follow("See the new case", retry.case)],
        )
    if retry.delay:
        cause = f"{asked} No new case has opened yet. {retry.delay.cause}"
        return Status(cause=cause, next_step=retry.delay.next_step, options=retry.delay.options)
    return Status(
        cause=f"{asked} Its observations wait for a new case.",
        next_step="Nothing to do yet. That case opens by itself.",
    )


def _with_fix(now: Situation, ending: Ending) -> tuple[str, list[Option | None]]:
    """The next step of a case that has a pull request or a proved change."""
    request, original = ending.pull_request, ending.linked_case
    match ending.outcome:
        case "draft_pr_opened" if request and not request.page:
            where = "" if now.is_checkout else " in a checkout of the base branch, and push"
            advice = f"Read the change. To accept it, merge its branch{where}."
            return f"{advice} To decline it, delete the branch.", [_merge(now, request)]
        case "draft_pr_opened":
            return "Review the pull request, and merge or close it.", [_review(request)]
        case "existing_remediation":
            first = _follow("See the case with the fix", original) if original else _review(request)
            advice = _BY_ORIGINAL.get(
                now.original, "Merge and deploy that fix, if it is not out yet."
            )
            return advice, [first, _retry(now)]
        case "merged":
            if now.case.policy.awaits_green:
                return "Nothing to do. If the next run fails, that gets a new case.", []
            then = " Traffic then shows whether it holds." if now.case.policy.awaits_traffic else ""
            return f"Deploy it, unless it is out already.{then}", []
        case "confirmed_fixed":
            return "Nothing to do. If the fault comes back, it gets a new case.", []
    return "Review the change, and merge it.", []


def _without_fix(now: Situation, ending: Ending) -> tuple[str, list[Option | None]]:
    if now.later:
        later = _follow("See the later case", now.later)
        return f"Case {now.later} has taken this up since.", [later, _retry(now)]

    advice = _BEFORE_A_RETRY[ending.outcome]
    if ending.refusal and ending.outcome != "over_budget":
        advice = "Put that right (`fixwright preflight` checks the set-up), and then"
    how = "retry it." if _retry(now) else now.case.policy.instead_of_retry or _NOTHING_TO_RETRY
    return f"{advice} {how[0].lower()}{how[1:]}", [_retry(now)]


def _came_back(ending: Ending, case_id: str) -> Status:
    return Status(
        cause=f"The fault has come back.\n{ending.reason}",
        next_step=f"It goes on in case {case_id}.",
        options=[_follow("See the new case", case_id)],
    )


def _after_incident(now: Situation, ending: Ending) -> Status:
    """Leads with the present: whether the service suffers, and whether the defect is there."""
    present = [_service_now(now, ending)]
    steps, options = [], []
    repaired = now.repair.ending.outcome if now.repair and now.repair.ending else None
    if now.is_blamed and repaired not in ("merged", "already_fixed"):
        present.append("The defect is still in the repository.")

    if now.repair:
        steps.append(f"Its repair is case {now.repair.id}.")
        options.append(_follow("See the repair", now.repair.id))
    elif now.is_blamed:
        steps.append("Open a repair case, to have the defect fixed in the code.")
        command = f"fixwright repair {now.case.id}"
        options.append(Option(kind="repair", label="Open a repair case", command=command))
    elif ending.refusal:
        steps.append("The investigation did not finish. Put right what stopped it.")
    elif ending.outcome == "not_reproduced":
        steps.append("The signals show no harm, so check the alert's rule.")
    else:
        steps.append("No deployment is blamed, so find the cause by hand.")

    if now.firing and now.other_incident:
        steps.append(f"Case {now.other_incident} is looking into the service now.")
        options.append(_follow("See that incident", now.other_incident))
    elif now.firing and ending.outcome != "mitigated":
        label = "Ask again" if ending.outcome == "denied" else "Look again"
        steps.append(f"While the alert fires, you can also have the agents {label.lower()}.")
        command = f"fixwright case {now.case.id} --retry"
        options.append(Option(kind="retry", label=label, command=command))
    cause = f"{' '.join(present)}\n{ending.reason}"
    return Status(cause=cause, next_step=" ".join(steps), options=options)


def _service_now(now: Situation, ending: Ending) -> str:
    if ending.outcome == "mitigated":
        return "The service has recovered."
    if now.firing:
        return f"{counted(now.firing, 'alert')} still {'fires' if now.firing == 1 else 'fire'}."
    return "No alert fires any more."


def _retry(now: Situation) -> Option | None:
    policy = now.case.policy
    if policy.instead_of_retry or (policy.is_observed and not now.has_observations):
        return None
    return Option(kind="retry", label="Retry", command=f"fixwright case {now.case.id} --retry")


def _follow(label: str, case_id: str) -> Option:
    return Option(kind="follow", label=label, case=case_id, command=f"fixwright case {case_id}")


def _review(request: PullRequest | None) -> Option | None:
    if request and request.page:
        return Option(kind="review", label=f"Open pull request {request.number}", url=request.page)
    return None


def _merge(now: Situation, request: PullRequest) -> Option:
    remote = re.sub(r"^(https?://)[^/]*@", r"\1", request.repository)  # a login is stored redacted
    commands = [["git", "pull", "--no-rebase", remote, request.branch]]
    if now.is_checkout:
        switch = [["git", "switch", now.base_branch]] if now.base_branch else []
        commands = [["cd", request.repository], *switch, ["git", "merge", request.branch]]
    return Option(kind="merge", label="Merge it", command=" && ".join(map(shlex.join, commands)))
