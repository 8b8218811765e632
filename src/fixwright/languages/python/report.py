"""Reads what the `reporters` write. It is untrusted."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from fixwright.domain.gate import CheckResult, Status
from fixwright.domain.record import Record
from fixwright.languages.suite import SuiteRun, ending, events_in
from fixwright.sandbox.environment import Run

REPORT = "report.jsonl"

_BEST_FIRST: list[Status] = ["passed", "skipped", "error", "failed"]
_RAN_TO_THE_END = (0, 1, 5, 6)  # passed, failed, nothing to run, too many warnings


class _Event(Record):
    event: Literal["collected", "started", "result", "ended", "reached", "finished"]
    id: str = ""
    status: Status | int = "error"
    message: str = ""
    count: int = 0
    seconds: float = Field(0, ge=0, allow_inf_nan=False)
    probed: bool = False
    outside: dict[str, str] = {}


def read_report(run: Run, plant: str | None, modules: Mapping[str, str], runner: str) -> SuiteRun:
    """`modules` gives the source file that each watched module name should have come from."""
    events = list(events_in(run.files.get(REPORT, b""), _Event))
    results = _worst_results(events)
    last = {event.event: event for event in events}
    ended = [event.id for event in events if event.event == "ended"]

    finished, collected = last.get("finished"), last.get("collected")
    is_whole = (
        finished is not None
        and finished.status in _RAN_TO_THE_END
        and collected is not None
        and len(ended) >= collected.count
    )
    cut_short = None if is_whole else ending(runner, run)
    if cut_short and "started" in last and last["started"].id not in ended:
        test = last["started"].id
        message = f"the run ended during this test: {cut_short}"
        results[test] = CheckResult(id=test, status="failed", message=message)
        cut_short = f"during {test}, {cut_short}"

    planted = {test: each for test, each in results.items() if plant and plant in test}
    results = {test: each for test, each in results.items() if test not in planted}
    caught = any(planted[test].status in ("failed", "error") for test in planted if "::" in test)
    outside = finished.outside if finished else {}
    reaching = frozenset(event.id for event in events if event.event == "reached")
    return SuiteRun(
        results=results,
        log=run.stdout + run.stderr,
        seconds=run.seconds,
        cut_short=cut_short,
        missed_plant=bool(plant) and is_whole and not caught,
        wrong_copies={modules[name]: file for name, file in outside.items() if name in modules},
        durations={e.id: e.seconds for e in events if e.event == "ended" and e.seconds},
        reaching=reaching if finished and finished.probed and "" not in reaching else None,
    )


def _worst_results(events: list[_Event]) -> dict[str, CheckResult]:
    """Setup, call, teardown and each subtest report separately."""
    results: dict[str, CheckResult] = {}
    for event in events:
        if event.event == "result" and not isinstance(event.status, int):
            known = results.get(event.id)
            if not known or _BEST_FIRST.index(event.status) > _BEST_FIRST.index(known.status):
                result = CheckResult(id=event.id, status=event.status, message=event.message)
                results[event.id] = result
    return results
