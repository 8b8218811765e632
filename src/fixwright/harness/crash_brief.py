"""What every agent is told of a crash."""

from fixwright.capabilities.evidence import GetSuspects
from fixwright.capabilities.source import LocateCrash
from fixwright.domain.record import compact
from fixwright.harness.templates import render
from fixwright.mesh.node import Call


def crash_brief(call: Call, *, with_source: bool) -> str:
    """Empty for a case that is no crash."""
    if not call.case.policy.is_crash:
        return ""
    sample = call.ask(GetSuspects()).sample
    crash = call.ask(LocateCrash()).crash
    # The request that goes with the frames comes first.
    requests = sorted(sample, key=lambda each: bool(crash and each.id != crash.observation))
    distinct = {compact([each.operation, each.request]): each for each in reversed(requests)}
    requests = [each for each in requests if each in distinct.values()]
    return render(
        "fixwright.harness",
        "crash",
        case=call.case,
        crash=crash,
        impact=call.store.crashes.of_case(call.case),
        requests=requests[: 3 if with_source else 1],
        with_source=with_source,
    )
