"""Runs one plan. Ready steps run together, and each attempt is saved before it is used."""

import contextvars
import itertools
import queue
import threading
import time
from collections.abc import Callable

from tenacity import Retrying, retry_if_result, stop_after_attempt, wait_exponential

from fixwright.capabilities.contract import PREVIEW, DryRun
from fixwright.disk.space import DISK_FULL
from fixwright.domain.actions import DENIED, UNANSWERED, Action, Brief
from fixwright.domain.errors import Held, Parked, Problem, Refusal
from fixwright.domain.plan import Plan, Step, StepResult, ordering, resolve
from fixwright.domain.proofs import reason_given
from fixwright.domain.record import JsonObject
from fixwright.domain.spend import OVER_BUDGET
from fixwright.domain.text import one_line
from fixwright.harness import names
from fixwright.harness.planners.planner import MODEL_FAILED, MODEL_UNAVAILABLE
from fixwright.harness.results import READ_RESULT, read_result
from fixwright.mesh.guard import consent_of
from fixwright.mesh.node import Call
from fixwright.store.journal import Attempt

TRIES = 3
PLANNER_CHANGED = "planner_changed"

# No plan can work around these, so they end or park the execution and the planner never sees them.
BEYOND_PLANNING = {
    OVER_BUDGET,
    MODEL_FAILED,
    MODEL_UNAVAILABLE,
    PLANNER_CHANGED,
    DISK_FULL,
    "unavailable",
    "database_unavailable",
    "repository_unavailable",
}

RECHECK_S = 300


class Phase:
    def __init__(
        self, call: Call, execution: str, number: int, still_working: Callable[[], None]
    ) -> None:
        self._call, self._execution, self._number = call, execution, number
        self._still_working = still_working
        self._saved = {each.step: each for each in call.store.journal.attempts(execution, number)}

    def run(self, plan: Plan, earlier: dict[str, StepResult]) -> list[StepResult]:
        """If a step raises, those already running finish first, and no other starts."""
        steps = {step.id: step for step in plan.steps}
        known, order = dict(earlier), ordering(plan)
        finished: queue.SimpleQueue[StepResult | Exception] = queue.SimpleQueue()
        running, failure = 0, None

        def work(step: Step, results: dict[str, StepResult]) -> None:
            try:
                finished.put(self._result(step, results))
            except Exception as error:
                finished.put(error)

        order.prepare()
        while running or (order.is_active() and not failure):
            for name in () if failure else order.get_ready():
                # Daemon threads: a process that is told to stop does not wait for a long step.
                traced = contextvars.copy_context().run
                threading.Thread(
                    target=traced, args=[work, steps[name], dict(known)], daemon=True
                ).start()
                running += 1

            outcome = finished.get()
            running -= 1
            if isinstance(outcome, Exception):
                failure = failure or outcome
            else:
                known[outcome.step.id] = outcome
                order.done(outcome.step.id)
        if failure:
            raise failure
        return [known[name] for name in steps]

    def _result(self, step: Step, known: dict[str, StepResult]) -> StepResult:
        attempt = self._saved.get(step.id)
        if attempt is None or _is_retryable(attempt):
            attempt = self._with_retries(step, known)
        if attempt.problem and attempt.problem.code in BEYOND_PLANNING:
            raise Refusal.of(attempt.problem)
        return StepResult(step=step, value=attempt.result, problem=attempt.problem)

    def _with_retries(self, step: Step, known: dict[str, StepResult]) -> Attempt:
        if step.brief is None:  # a destructive step gets here each time that its job is woken
            self._call.note("step", _described(step))
        numbers = itertools.count(1)
        retrying = Retrying(
            retry=retry_if_result(_is_retryable),
            stop=stop_after_attempt(TRIES),
            wait=wait_exponential(self._call.node.settings.retry_s),
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        return retrying(lambda: self._attempt(step, known, is_last=next(numbers) == TRIES))

    def _attempt(self, step: Step, known: dict[str, StepResult], *, is_last: bool) -> Attempt:
        started_at, arguments = time.time(), step.arguments

        def save(result: JsonObject | None, problem: Problem | None) -> Attempt:
            attempt = Attempt(
                execution=self._execution,
                phase=self._number,
                step=step.id,
                capability=step.capability,
                arguments=arguments,
                started_at=started_at,
                ended_at=time.time(),
                result=result,
                problem=problem,
            )
            self._call.store.journal.add_attempt(attempt)
            return attempt

        try:
            arguments = resolve(step, known)
            result = self._invoke(step, arguments, known)
        except Held:
            raise
        except Parked as parked:
            save(None, parked.problem)
            raise
        except Refusal as refusal:
            problem = refusal.problem
        else:
            return save(result, None)

        if is_last and problem.code not in BEYOND_PLANNING:
            problem = problem.model_copy(update={"retryable": False})  # the planner decides now
        attempt = save(None, problem)
        kind = "skipped" if problem.code == "skipped" else "error"
        self._call.note(kind, f"{step.capability}: {one_line(problem.message)}")
        return attempt

    def _invoke(
        self, step: Step, arguments: JsonObject, known: dict[str, StepResult]
    ) -> JsonObject:
        if step.capability == READ_RESULT.name:
            return read_result(arguments, known)
        call_id = names.step_call(self._execution, self._number, step.id)  # a retry rejoins it
        if step.brief:
            wait_for_approval(self._call, call_id, step.capability, arguments, step.brief)
            self._call.note("step", _described(step))
        return self._call.node.mesh.call(
            step.capability,
            arguments,
            self._call.scope,
            call_id=call_id,
            while_waiting=self._still_working,
        )


def _is_retryable(attempt: Attempt) -> bool:
    return attempt.problem is not None and attempt.problem.retryable


def _described(step: Step) -> str:
    plain = (value for value in step.arguments.values() if isinstance(value, str | int))
    shown = " ".join(str(value) for value in plain if not str(value).startswith("${"))
    return one_line(f"{step.capability} {shown}", 90)


def wait_for_approval(
    call: Call, call_id: str, capability: str, arguments: JsonObject, brief: Brief
) -> None:
    """Returns once a person has approved. Until then the job is parked, and holds no worker.

    This only avoids a call that the tool would refuse: the tool makes the check that counts.
    """
    action = call.records.actions.get(call_id)
    if action is None:
        action = _request_approval(call, call_id, capability, arguments, brief)

    consent = consent_of(call, call_id)
    if consent is None and time.time() < action.lapses_at:
        raise held_for(action)
    if consent is None:
        raise Refusal(UNANSWERED, "Nobody answered within approvals.wait_s. Go on without it.")
    if not consent.approved:
        why = reason_given(consent.by, consent.reason)
        raise Refusal(DENIED, f"{consent.by} denied it.{why} Go on without it.")


def held_for(action: Action) -> Held:
    left_s = max(action.lapses_at - time.time(), 0)
    return Held(f"Waiting for approval: {action.summary}", min(left_s, RECHECK_S))


def _request_approval(
    call: Call, call_id: str, capability: str, arguments: JsonObject, brief: Brief
) -> Action:
    rehearsal = DryRun(**call.node.mesh.call(PREVIEW + capability, arguments, call.scope))
    action = Action(
        id=call_id,
        role=call.role,
        capability=capability,
        arguments=rehearsal.arguments,
        brief=brief,
        preview=rehearsal.preview,
        asked_at=time.time(),
        lapses_at=time.time() + call.profile.approvals.wait_s,
    )
    action = call.records.actions.add(call_id, action)
    call.note("held", action.summary)
    return action
