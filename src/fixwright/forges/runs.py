"""The runs of the base branch that `ci.repair` watches."""

from fixwright.domain.errors import Refusal
from fixwright.domain.forge import CiRun
from fixwright.forges.protocol import CiRuns, Forge


def runs_of(forge: Forge) -> CiRuns:
    if forge.runs is None:
        raise Refusal("forge_refused", f"`ci.repair` needs GitHub or GitLab, and not {forge.name}.")
    return forge.runs


def counted_runs(forge: Forge) -> list[CiRun]:
    wanted, runs = forge.remote.profile.ci.workflows, runs_of(forge)
    return [
        run for run in runs.finished(forge.remote.base_branch) if not wanted or run.name in wanted
    ]
