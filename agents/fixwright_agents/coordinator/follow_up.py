"""Follows each case from its first ending to its last. It needs no model, and is safe to repeat.

awaiting_approval ─► draft_pr_opened ─► merged ─► confirmed_fixed │ recurred
                  └► denied          └► declined

Each service's forge is polled on a timer, or at once when a webhook or a command asks. A webhook
only prompts a poll: what is true, and who may ask for what, is read from the forge itself.
"""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Literal

from fixwright.capabilities.agents import FollowUpResult, ResumePublication, RevisePullRequest
from fixwright.capabilities.contract import Ask
from fixwright.capabilities.publication import (
    Comment,
    LookAtPullRequest,
    PullRequestProgress,
    ReleaseCi,
)
from fixwright.domain.case import FIX_PENDING, UNRESOLVED, Ending, Outcome
from fixwright.domain.errors import Refusal
from fixwright.domain.failed_runs import ending_after
from fixwright.domain.follow_up import HELD, STATUS, TAKEN_OVER, FollowUp, Round, status_comment
from fixwright.domain.forge import CiRun
from fixwright.domain.markup import code, prose
from fixwright.domain.profile import Profile
from fixwright.domain.proofs import Approval
from fixwright.domain.record import digest
from fixwright.intake.registered import polling_intakes
from fixwright.mesh.node import Call, Node
from fixwright.mesh.telemetry.tracing import trace_headers
from fixwright.mesh.tokens import Scope
from fixwright.mesh.workers import as_refusal
from fixwright.store.queue import Job, Work
from fixwright.store.traffic import Traffic
from fixwright_agents.coordinator.closing import advance
from fixwright_agents.coordinator.confirmation import ending_from_traffic
from fixwright_agents.coordinator.crashes import has_recurred
from fixwright_agents.coordinator.failed_runs import later_green
from fixwright_agents.coordinator.polling import run_poll

log = logging.getLogger(__name__)

TICK_S = 1

_VERDICTS: dict[Outcome, str] = {
    "confirmed_fixed": "Confirmed in traffic.",
    "recurred": "The defect has come back.",
}
_TAKEN_OVER_TEXT = (
    "Someone has pushed to this branch, so the proof in the description is no longer of its head. "
    "I will not push to it again. `fixwright verify` can prove the new head."
)
_MERGED_WHILE_HELD = (
    "When this was merged, it still had the empty commit that held CI back. See that CI ran for "
    "the merge; if it did not, the next push to the base branch starts it."
)


def follow(node: Node, service: str) -> None:
    schedule, lease_s = node.store.schedule, node.settings.lease_s
    with suppress(Refusal):  # the collector reports a bad profile, and an unreachable database
        profile = node.trust.profile(service)
        every_s = profile.publication.poll_s
        with schedule.holding(service, lease_s=lease_s, every_s=every_s) as is_ours:
            if not is_ours:
                return
            problem = _poll(node, profile)
            if problem != schedule.problem(service):
                if problem:
                    log.warning("following %s: %s", service, problem)
                schedule.report(service, problem)


def _poll(node: Node, profile: Profile) -> str | None:
    """Return the first problem. One case's failure keeps no other waiting."""
    problems = [
        _problem_of(partial(run_poll, node, profile, each)) for each in polling_intakes("forge")
    ]
    for case_id, progress in node.store.follow_ups.followed(profile.service).items():
        problems.append(_problem_of(CaseFollower(node, case_id, progress).reconcile))
    return next(filter(None, problems), None)


def _problem_of(work: Callable[[], object]) -> str | None:
    try:
        work()
    except Exception as error:
        return str(as_refusal(error))
    return None


class CaseFollower:
    def __init__(self, node: Node, case_id: str, progress: FollowUp) -> None:
        self._node = node
        self._id = case_id
        self._progress = progress
        self._records = node.store.records(case_id)
        self._scope = Scope(service=self._call.case.service)

    @property
    def _call(self) -> Call:
        """A fresh one each time, since the case's ending moves on."""
        return Call(self._node, self._node.store, self._id, self._node.name, Scope(case=self._id))

    def _ending(self, outcome: Outcome) -> Ending | None:
        ending = self._call.case.ending
        return ending if ending and ending.outcome == outcome else None

    def reconcile(self) -> None:
        self._save()  # from here on it is followed, whatever its outcome becomes
        try:
            is_busy = self._start_jobs()
            self._follow(is_busy)
        except Refusal as refusal:
            if refusal.code != "elsewhere":  # `fix` published it in some other clone
                raise
            self._save(over=True)
            return

        case = self._call.case
        if case.policy.has_issue:
            self._comment(STATUS, status_comment(case), on="issue")
        pending = set(FIX_PENDING)
        if case.policy.awaits_traffic:
            pending.add("merged")
        is_settled = case.ending and case.ending.outcome not in pending
        if is_settled and not (is_busy or self._awaits_green()):
            self._save(over=True)

    def _follow(self, is_busy: bool) -> None:
        # Asked first, so that a run which our own merge turned green is seen after that merge.
        green = later_green(self._call) if self._awaits_green() else None
        if opened := self._ending("draft_pr_opened"):
            self._follow_pull_request(opened, is_busy)
        if green and not is_busy and self._awaits_green():
            self._end_as_green(green)
        if (merged := self._ending("merged")) and self._call.case.policy.awaits_traffic:
            self._check_traffic(merged)
        for outcome, lead in _VERDICTS.items():
            if ending := self._ending(outcome):
                self._comment("verdict", f"{lead} {prose(ending.reason)}")

    def _awaits_green(self) -> bool:
        """A green run says nothing about a flaky test, and a later case takes this one's place."""
        case = self._call.case
        if not (case.policy.awaits_green and case.ending and self._call.profile.ci.repair):
            return False
        if case.ending.outcome in FIX_PENDING:
            return True
        diagnosis = self._records.diagnosis.get()
        is_latest = self._node.store.cases.of_group(case.trigger.key, 1)[0].id == case.id
        is_broken = diagnosis is None or bool(diagnosis.broken)
        return case.ending.outcome in UNRESOLVED and is_latest and is_broken

    def _end_as_green(self, green: CiRun) -> None:
        ending = ending_after(green, self._call.case.ending)
        if ending.pull_request:
            self._comment("green", f"{prose(ending.reason)} This may no longer be needed.")
        self._advance(ending)

    def _start_jobs(self) -> bool:
        """Start what a round or a person's decision calls for; return whether any is under way."""
        decided = self._call.proofs(Approval, but_revoked=True)
        asks: dict[str, Ask[FollowUpResult]] = {
            f"round-{name}": RevisePullRequest(round=name) for name in self._records.rounds.all()
        }
        held = self._records.deferred(HELD)
        for candidate in held:
            if candidate in decided:
                asks[f"held-{candidate}"] = ResumePublication(candidate=candidate)

        jobs = {key: self._job(key, ask) for key, ask in asks.items()}
        for key, job in jobs.items():
            if job and job.state == "done":
                self._report(key, job)
        return any(job is None or job.state != "done" for job in jobs.values())

    def _awaits_decision(self) -> bool:
        """No round starts meanwhile, so what a person approves is what they have read."""
        held = self._records.deferred(HELD)
        return bool(held) and held[-1] not in self._call.proofs(Approval, but_revoked=True)

    def _job(self, key: str, ask: Ask[FollowUpResult]) -> Job | None:
        queue, name = self._node.store.queue, self._node.name
        if job := queue.get(f"{self._id}.{key}"):
            return job
        with self._call.resumed(key):
            about = {"caller": name, "case": self._id, "service": None, "trace": trace_headers()}
            named = {"id": f"{self._id}.{key}", "capability": ask.capability()}
            queue.put(name, Work.model_validate({**named, "arguments": ask.plain(), **about}))
        return None

    def _report(self, key: str, job: Job) -> None:
        if job.problem is None:
            if text := FollowUpResult.model_validate(job.result).text:
                self._comment(key, text)
        elif held := self._ending("awaiting_approval"):
            failed = {
                "outcome": "failed",
                "reason": job.problem.message,
                "refusal": job.problem.code,
            }
            self._advance(held.model_copy(update=failed))
        elif self._node.store.pull_requests.published(self._id):
            text = f"I could not revise this. The error was {code(job.problem.code)}."
            self._comment(key, text, private=job.problem.message)

    def _follow_pull_request(self, opened: Ending, is_busy: bool) -> None:
        at = self._node.mesh.ask(LookAtPullRequest(case=self._id), self._scope)
        if not at.is_ours and at.state == "open":
            self._comment(TAKEN_OVER, _TAKEN_OVER_TEXT)
        elif at.state == "open" and not is_busy:  # a round under way may replace the head
            if at.is_ci_held:
                self._release_ci()
            # A decision may have come during the poll.
            if not self._awaits_decision() and not self._start_jobs():
                self._begin_round(at)
        elif at.state != "open":
            if at.state == "merged" and at.is_ci_held:
                self._comment("merged-while-held", _MERGED_WHILE_HELD)
            number = opened.pull_request.number if opened.pull_request else "?"
            pushed = "" if at.is_ours else " Someone had pushed to it since its proof."
            if at.state == "merged":
                ending = opened.advanced_to("merged", f"Pull request {number} was merged.{pushed}")
            else:
                reason = f"A person closed pull request {number}.{pushed}"
                ending = opened.advanced_to("declined", reason)
            self._advance(ending)

    def _release_ci(self) -> None:
        if self._node.mesh.ask(ReleaseCi(case=self._id), self._scope).released:
            with self._call.resumed("ci released"):
                self._call.note("published", "CI is started, as a maintainer asked")

    def _begin_round(self, at: PullRequestProgress) -> None:
        rounds = self._records.rounds.all()
        answered = {request.key for each in rounds.values() for request in each.requests}
        asked = [*self._records.change_requests.all().values(), *at.requests]
        if new := [request for request in asked if request.key not in answered]:
            name = str(len(rounds) + 1)
            self._records.rounds.add(name, Round(candidate=at.candidate, requests=new))
            with self._call.resumed("changes requested"):
                self._call.note("round", f"{name}, for {', '.join(each.by for each in new)}")
            self._start_jobs()

    def _check_traffic(self, merged: Ending) -> None:
        call = self._call
        traffic = Traffic(call.store.database, call.case.service, self._progress.judged_through)
        if call.case.policy.is_crash and has_recurred(call, merged):
            return
        if verdict := ending_from_traffic(call, merged, traffic):
            self._advance(verdict)
        if call.case.policy.is_flagged:
            return  # an observation is flagged some time after it is stored, so all are read again
        self._progress = self._progress.model_copy(update={"judged_through": traffic.through})
        self._save()

    def _advance(self, ending: Ending) -> None:
        call = self._call
        with call.resumed(ending.outcome):
            advance(call, ending)

    def _comment(
        self,
        key: str,
        text: str,
        *,
        on: Literal["issue", "pull_request"] = "pull_request",
        private: str = "",
    ) -> None:
        """`private` goes only into the case's own record."""
        mark = digest(text.encode())[:16]
        if self._progress.said.get(key) == mark:
            return
        call = self._call
        with call.resumed("comment"):
            try:
                call.ask(Comment(case=self._id, on=on, key=key, text=text))
            except Refusal as refusal:
                if refusal.code not in ("forge_refused", "private_value"):
                    raise
                text = "" if refusal.code == "private_value" else text  # a note is logged
                private = f"{private} It was not posted: {refusal}"  # as on a locked conversation
            call.note("comment", f"{text} {private}".strip())
        self._progress = self._progress.model_copy(
            update={"said": self._progress.said | {key: mark}}
        )
        self._save()

    def _save(self, *, over: bool = False) -> None:
        self._node.store.follow_ups.save(self._id, self._progress, over=over)
