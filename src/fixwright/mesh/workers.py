"""Runs a component's jobs: claims each from the queue, renews its lease, records its end."""

import logging
import threading
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import ParamSpec

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_exponential

from fixwright import lease
from fixwright.disk.space import DiskFull, is_lack_of_space
from fixwright.domain.errors import Held, Outage, Parked, Refusal
from fixwright.domain.record import JsonObject, canonical
from fixwright.domain.redaction import redact
from fixwright.mesh.component import CapabilityTable
from fixwright.mesh.node import Call, Node
from fixwright.mesh.telemetry.tracing import mark_failed
from fixwright.mesh.tokens import Scope
from fixwright.store.approvals import waiting
from fixwright.store.queue import Job, LeaseLost, Work
from fixwright.store.store import Store

log = logging.getLogger(__name__)

IDLE_POLL_S = 0.25
QUIET_POLL_S = 2
"""How often a component that nobody is waiting for looks for jobs that others have left."""

P = ParamSpec("P")


class Workers:
    def __init__(self, capabilities: CapabilityTable, node: Node) -> None:
        component = capabilities.component
        self._component, self._capabilities, self._node = component, capabilities, node
        self._queue, self._settings = node.store.queue, node.settings
        offered = component.capabilities.values()
        self._lane = component.name + (
            f"@{node.settings.mode.realm}" if node.settings.mode.realm else ""
        )
        # An agent waits for the work that it gives itself, so that work has workers of its own.
        self._lanes = [self._lane]
        if any(each.job and component.name in each.roles and each.planned for each in offered):
            self._lanes.append(f"{self._lane}/inner")
        self._held: dict[tuple[str, int], Job] = {}
        self._changed = threading.Condition()
        self._stopping = False
        self._asked_at = -float("inf")
        # With no job declared, the queue is left alone until a caller submits or polls one.
        self._expects_jobs = any(each.job for each in offered)

    def submit(self, work: Work, wait_s: float) -> JsonObject | None:
        """The result of that work, queued if it is new; None if it is not done within `wait_s`."""
        self._expects_jobs = True
        was_quiet, self._asked_at = self._is_quiet(), time.monotonic()
        if is_new := self._queue.get(work.id) is None:
            self._queue.put(self._lane_of(work), work)
        if is_new or was_quiet:
            self._signal()

        deadline = time.monotonic() + wait_s
        while (job := self._job_for(work)).state != "done":
            if job.problem and job.available_at > time.time():
                raise Parked(job.problem.code, job.problem.message, job.available_at - time.time())
            if self._stopping or time.monotonic() > deadline:
                return None
            self._asked_at = time.monotonic()
            with self._changed:
                self._changed.wait(IDLE_POLL_S)

        if job.problem:
            raise Refusal.of(job.problem)
        return job.result

    def _lane_of(self, work: Work) -> str:
        is_own = work.caller == self._component.name and work.execution is not None
        return self._lanes[-1] if is_own else self._lane

    def _job_for(self, work: Work) -> Job:
        job = self._queue.get(work.id)
        asked = {"capability", "arguments", "caller", "case", "service"}
        if job is None or job.work.model_dump(include=asked) != work.model_dump(include=asked):
            raise Refusal("conflict", f"Call {work.id} was first made with other arguments.")
        return job

    @contextmanager
    def running(self) -> Iterator[None]:
        dispatcher = threading.Thread(target=self._dispatch, name="dispatcher", daemon=True)
        dispatcher.start()
        try:
            yield
        finally:
            self.stop()
            dispatcher.join()
            for job in list(self._held.values()):  # so that the next holder need not wait
                with suppress(LeaseLost, Refusal):
                    self._queue.hand_back(job)

    def stop(self) -> None:
        """Claim nothing more, and let waiting callers go."""
        self._stopping = True
        self._signal()

    def _signal(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def _dispatch(self) -> None:
        lease_s = self._settings.lease_s
        renewed_at, last_error = time.monotonic(), ""
        while not self._stopping:
            try:
                if time.monotonic() - renewed_at > lease_s / 3:
                    self._renew_leases()
                    renewed_at = time.monotonic()
                if self._expects_jobs and (job := self._claim()):
                    self._held[job.work.id, job.fence] = job
                    threading.Thread(target=self._work, args=[job], daemon=True).start()
                    continue
                last_error = ""
            except Exception as error:
                if str(error) != last_error:  # or an outage would fill the log
                    log.warning("cannot reach the queue: %s", as_refusal(error))
                last_error = str(error)
            with self._changed:
                poll_s = QUIET_POLL_S if self._is_quiet() else IDLE_POLL_S
                self._changed.wait(min(poll_s, lease_s / 6))

    def _is_quiet(self) -> bool:
        """One with background work is never quiet, since it queues jobs with no caller."""
        is_asked = time.monotonic() - self._asked_at < QUIET_POLL_S
        return not (is_asked or self._component.backgrounds)

    def _claim(self) -> Job | None:
        busy = Counter(self._lane_of(job.work) for job in list(self._held.values()))
        for lane in self._lanes:
            is_free = busy[lane] < self._settings.workers
            if is_free and (job := self._queue.claim(lane, self._settings.lease_s)):
                return job
        return None

    def _renew_leases(self) -> None:
        for job in list(self._held.values()):
            with suppress(LeaseLost):
                self._queue.renew(job, self._settings.lease_s)

    def _work(self, job: Job) -> None:
        work = job.work
        try:
            with self._node.telemetry.span(f"job {work.capability}", work.case, parent=work.trace):
                self._run_or_report(job)
        finally:
            del self._held[work.id, job.fence]
            self._signal()

    def _run_or_report(self, job: Job) -> None:
        try:
            self._run_and_record(job)
        except LeaseLost as error:
            mark_failed(error)
            log.warning("job %s is now another worker's", job.work.id)
        except Exception as error:
            mark_failed(error)
            log.exception("cannot record the end of job %s; its lease will run out", job.work.id)

    def _run_and_record(self, job: Job) -> None:
        work = job.work
        scope = Scope(case=work.case, service=work.service, execution=work.execution)
        call = Call(self._node, Store(self._queue.fenced(job)), work.id, work.caller, scope)
        try:
            if job.lapses >= self._settings.most_lapses:
                message = f"{work.capability} was interrupted {job.lapses} times in a row."
                raise Refusal("crashed", message)
            capability = self._capabilities.find(call, work.capability)
            with lease.enforced(call.store.database.require_writable):
                result = capability.run(call, capability.read(canonical(work.arguments)))
        except LeaseLost:
            raise
        except Exception as error:
            self._park_or_fail(call, job, as_refusal(error))
        else:
            self._record(self._queue.finish, job, result)

    def _park_or_fail(self, call: Call, job: Job, error: Refusal) -> None:
        if isinstance(error, Held):
            self._record(self._queue.park, job, error.problem, error.wait_s)
            if waiting(call.records) is None:  # the answer came while nothing was parked to wake
                self._queue.wake(call.case.id)
            return

        mark_failed(error)
        if not self._settings.mode.waits_out(error.problem):
            final = error.problem.model_copy(update={"retryable": False})
            self._record(self._queue.fail, job, final)
            return
        wait_s = error.wait_s if isinstance(error, Parked) else self._settings.park_s
        if job.work.case:
            with suppress(Refusal):
                call.note("parked", f"for {wait_s:.0f} s: {error}")
        self._record(self._queue.park, job, error.problem, wait_s)

    def _record(self, ending: Callable[P, None], *args: P.args, **kwargs: P.kwargs) -> None:
        """Wait out a short outage of the database, or the job's work would be done again."""
        Retrying(
            retry=retry_if_exception_type(Outage),
            wait=wait_exponential(self._settings.retry_s, max=self._settings.lease_s / 10),
            stop=stop_after_delay(self._settings.lease_s),
            reraise=True,
        )(ending, *args, **kwargs)


def as_refusal(error: Exception) -> Refusal:
    """Any failure as a `Refusal`. Only a bug's traceback is worth logging."""
    if isinstance(error, Refusal):
        return error
    if is_lack_of_space(error):
        return DiskFull(getattr(error, "filename", None) or "a file")
    # Redacted here, because a one-shot command has no log formatter to do it.
    log.error("unexpected error\n%s", redact("".join(traceback.format_exception(error))))
    return Refusal("internal", f"Unexpected {type(error).__name__}; the component's log has more.")
