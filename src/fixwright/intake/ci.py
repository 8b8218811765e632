"""A failed run on the base branch is a report, if the profile has `ci.repair`."""

from collections.abc import Iterator

from fixwright.capabilities.publication import FindRuns
from fixwright.domain.failed_runs import still_failing
from fixwright.domain.trigger import FailedRunTrigger
from fixwright.intake.protocol import PollContext, Report, Source

SOURCE: Source = "forge"


def poll(context: PollContext) -> Iterator[Report]:
    profile = context.profile
    if not profile.ci.repair:
        return
    for run, last_green in still_failing(context.ask(FindRuns()).runs):
        trigger = FailedRunTrigger(service=profile.service, run=run, last_green=last_green)
        yield Report(trigger, f"{run.id} {run.attempt}", None)
