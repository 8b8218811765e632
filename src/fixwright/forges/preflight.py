"""Whether a change may be published to a forge, and what a push there would start."""

from functools import partial

from fixwright.capabilities.preflight import Check, CheckWarning, check
from fixwright.domain.errors import Refusal
from fixwright.forges.protocol import Forge
from fixwright.forges.runs import counted_runs


def require_publishable(forge: Forge, planner: str | None) -> None:
    """Refuse unless what that planner made may be published there."""
    remote = forge.remote
    if planner == "offline" and remote.is_server and not remote.profile.publication.allow_offline:
        raise Refusal(
            "forge_refused",
            f"No model wrote or reviewed this change, so it does not go to {forge.name}. Set "
            "OPENROUTER_API_KEY, or `publication.allow_offline: true` in the profile.",
        )
    forge.require_usable()


def preflight(forge: Forge, planner: str) -> list[Check]:
    checks = forge.preflight()
    checks.append(check("forge", partial(_try_a_push, forge, planner)))
    if checks[-1].status != "failed" and forge.remote.is_server:
        checks.append(check("CI", partial(_examine_ci, forge)))
    if checks[-1].status != "failed" and forge.remote.profile.ci.repair:
        checks.append(check("base branch", partial(_examine_runs, forge)))
    return checks


def _examine_runs(forge: Forge) -> str:
    if not (names := sorted({run.name for run in counted_runs(forge)})):
        raise CheckWarning("It has no finished run. Check any names under `ci.workflows`.")
    return f"A failure of {', '.join(names)} opens a case."


def _try_a_push(forge: Forge, planner: str) -> str:
    require_publishable(forge, planner)
    prefix = forge.remote.profile.publication.branch_prefix
    forge.remote.push(f"{prefix}preflight", forge.remote.base_head, None, "--dry-run")
    return f"drafts go to {prefix}* in {forge.name}"


def _examine_ci(forge: Forge) -> str:
    wanted = forge.remote.profile.publication
    if wanted.hold:
        return "Nothing is pushed until a person approves."
    if not wanted.hold_ci:
        return "It starts on every push: `publication.hold_ci` is false."
    if files := forge.unstoppable_ci(is_draft=wanted.draft):
        raise CheckWarning(
            f"A push would start {', '.join(files)} on code that no person has read, so each "
            f"waits for `fixwright approve`. See {forge.ci_docs}."
        )
    how = forge.how_to_start_ci()
    return f"It waits for a maintainer, who can {how}." if how else "The repository has none."
