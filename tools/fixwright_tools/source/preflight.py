"""Checks the repository against what the profile says of it."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from fixwright.capabilities.preflight import Check, CheckWarning, check
from fixwright.domain.errors import Refusal
from fixwright.domain.observation import UNKNOWN, Raised
from fixwright.domain.text import counted
from fixwright.mesh.node import Call
from fixwright.source.checkout import Checkout
from fixwright.source.openapi import contract_of, openapi_file
from fixwright.source.stacks import Release

TRIED = 200


def checks(call: Call, checkout: Callable[[], Checkout]) -> list[Check]:
    profile = call.profile
    reached = check("repository", lambda: _repository(checkout()))
    if reached.status != "ok":
        return [reached]

    found = [reached]
    names_one = profile.contract.model_fields_set - {"openapi"}
    if names_one or ((profile.rules or profile.evidence.sample) and not profile.contract.openapi):
        found.append(check("contract", lambda: _contract(checkout())))
    if profile.contract.openapi:
        found.append(check("openapi", lambda: _openapi(checkout(), call)))
    if profile.hide:
        found.append(check("hide", lambda: _hidden(checkout())))
    for newest in call.store.observations.newest(profile.service, 1):
        found.append(check("revision", partial(_revision, checkout(), newest.revision)))
        if newest.exception:
            found.append(
                check("frames", partial(_frames, checkout(), newest.revision, newest.exception))
            )
    return found


def _repository(checkout: Checkout) -> str:
    at, files = checkout.revisions, checkout.tree
    for place in checkout.view.include:
        mirror = checkout.mirror
        if not (mirror.has(at.base, place) or mirror.submodules_above(at.base, [place])):
            message = f"`include` names {place}, which {at.branch} lacks."
            raise Refusal("no_revision", f"{message} Name it from the repository's top.")
    shared = sum(path.startswith("../") for path in files)
    own = counted(len(files) - shared, "file") + (f" and {shared:,} shared" if shared else "")
    return f"{own} on {at.branch} at {at.base[:12]}"


def _contract(checkout: Checkout) -> str:
    path = checkout.profile.contract.path
    if text := checkout.contract():
        return f"{path}, {counted(len(text.split()), 'word')}"
    is_hidden = checkout.view.hides(checkout.view.from_top(path))
    why = "listed in `hide`" if is_hidden else "not committed"
    raise CheckWarning(f"{path} is {why}; agents will have no contract.")


def _openapi(checkout: Checkout, call: Call) -> str:
    file = openapi_file(checkout)
    if (api := contract_of(file)) is None:
        raise Refusal("bad_openapi", file.problem or "")
    said = f"{file.path}, {counted(len(api.operations), 'operation')}"
    if not (seen := call.store.observations.newest(call.profile.service, TRIED)):
        return said
    checked = [*filter(None, map(api.check, seen))]
    if not checked:
        raise CheckWarning(f"{said}, but it describes none of {counted(len(seen), 'answer')}.")
    broken = sum(bool(each.mismatches) for each in checked)
    return f"{said}; {broken:,} of {counted(len(checked), 'answer')} that it describes disagree"


def _hidden(checkout: Checkout) -> str:
    view = checkout.view
    listing = "ls-tree", "-r", "-z", "--name-only", checkout.revisions.base, "--"
    paths = checkout.mirror.run(*listing, *view.places).split("\0")[:-1]
    for pattern in view.hide:
        alone = replace(view, hide=(pattern,))
        if not pattern.startswith("!") and not any(map(alone.hides, paths)):
            raise CheckWarning(
                f"`{pattern}` hides nothing in `root` or `include`. Check its spelling."
            )
    return f"{counted(sum(map(view.hides, paths)), 'file')} kept from agents and runs"


def _frames(checkout: Checkout, revision: str, raised: Raised) -> str:
    release = Release(checkout, revision)
    frames = [frame for each in raised.chain for frame in each.frames]
    mapped = [each for each in map(release.mapped, frames) if each]
    if not mapped and any(not each.is_installed for each in frames):
        raise CheckWarning(
            "No frame of the last crash is a file of the repository. Check `root`; bundled "
            "JavaScript needs `node --enable-source-maps`."
        )
    return f"the last crash has {counted(len(mapped), 'frame')} in the repository"


def _revision(checkout: Checkout, reported: str) -> str:
    if reported == UNKNOWN:
        raise CheckWarning(
            "The service names no release, so a crash that comes back cannot be told from an old "
            "one. Set SENTRY_RELEASE, OpenTelemetry's service.version or FIXWRIGHT_REVISION."
        )
    try:
        commit = checkout.mirror.commit_reported(reported, checkout.profile.revisions)
    except Refusal as refusal:
        raise CheckWarning(
            f"The service reports {reported}, which names no commit. {refusal} Until `revisions` "
            "maps it, cases replay on the base branch, and no fix can be confirmed in traffic."
        ) from None
    return f"{reported} is commit {commit[:12]}"
