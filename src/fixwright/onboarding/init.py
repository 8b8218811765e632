"""`fixwright init`: a first profile, and the steps that bring the service's crashes to fixwright.

Rules and checks are drafted only where there is a contract or a sample of observations.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from fixwright.checks.triage import Triage
from fixwright.disk.files import read_text, write_whole
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.observation import Observation
from fixwright.domain.privacy.policy import likely_private
from fixwright.domain.profile import PROFILE_FILE, Evidence, Limits, Profile
from fixwright.domain.profile.file import load_profile
from fixwright.domain.progress import Progress
from fixwright.domain.record import JsonObject, explain
from fixwright.domain.redaction import redact
from fixwright.domain.service_view import ServiceView
from fixwright.domain.spend import Cost
from fixwright.git import Repository, git, top_of
from fixwright.harness.planners import planner_for
from fixwright.intake.files import read_sample
from fixwright.onboarding.checks import propose_checks
from fixwright.onboarding.openapi import read_openapi
from fixwright.onboarding.profile_text import OwnProfile, draft
from fixwright.onboarding.rules import Trial, propose
from fixwright.onboarding.survey import Survey
from fixwright.one_shot.repository_profile import may_send
from fixwright.settings import Settings
from fixwright.settings.environment import require_the_meant_provider

SAMPLED = 5_000
OPENAPI_FILES = 5


def draft_profile(
    settings: Settings,
    progress: Progress,
    folder: Path,
    sample: Path | None,
    private: Sequence[str],
    accepts: Callable[[Trial], bool],
    *,
    force: bool,
) -> JsonObject:
    """Writes the profile, or adds to it. `accepts` is asked about each proposal."""
    asked = "rev-parse", "--is-inside-work-tree"
    if not folder.is_dir() or git(folder, *asked, allow=(0, 128)).strip() != b"true":
        raise BadInput(f"{folder.absolute()} is not a folder of a git repository.")
    path = folder / PROFILE_FILE
    if path.exists() and not force:
        raise BadInput(f"{path} already exists. Pass --force to add to it.")
    own = OwnProfile.at(path)

    survey = Survey(folder, partial(may_send, settings))
    seen, faults = read_sample(sample, Limits(), SAMPLED) if sample else ([], [])
    for fault in faults[:10]:
        progress.warn(fault)
    for_rules = bool(seen) or survey.has_contract
    from_middleware = bool(seen) and {"method", "path"} <= seen[-1].request.keys()
    values = survey.settings() | (survey.settings_for_rules() if for_rules else {})
    if named := _private(private):
        values["evidence"] = {"private": named}
    # The built-in replay driver sends only what the middleware records, and cannot sign in.
    if (seen and not from_middleware) or any(each.result.get("status") == 401 for each in seen):
        values.pop("replay", None)
    openapi, document = _openapi(folder, survey, seen, own)
    if openapi:
        # Beside an OpenAPI file, a README is not worth its place in every prompt.
        prose = values.get("contract", {}) if survey.has_contract else {}
        values["contract"] = {**prose, "openapi": openapi["path"]}

    trials, cost = list[Trial](), None
    if seen:
        survey.notes += _revision_notes(folder, seen[-1].revision)
        already = own.profile.evidence.private if own else ()
        masked = sorted({*named, *likely_private(seen), *already})
        trials, cost = _proposed(progress, settings, folder, survey, seen, masked, own)
        trials += propose_checks(folder, seen, document)
    taken = [each for each in trials if accepts(each)]
    accepted = [it for each in taken if (it := each.rule or each.check)]
    others = [it for each in trials if (it := each.rule or each.check) and each not in taken]
    write = own.merged if own else draft
    text = write(values, accepted, others, for_rules=for_rules, from_middleware=from_middleware)
    if path.exists() and not own:
        text += "".join(f"# {line.removeprefix('# ')}\n" for line in read_text(path).splitlines())
    write_whole(path, text)

    if for_rules and not (
        taken or (openapi and not trials) or (own and own.profile.finds_violations)
    ):
        todo = "Uncomment the rules and checks that you accept" if trials else "Write `rules`"
        survey.notes.append(f"{todo}, and try them with `fixwright triage FILE`.")
    return {
        "path": str(path),
        "profile": load_profile(path).model_dump(mode="json", exclude_unset=True),
        "notes": survey.notes,
        "telemetry": survey.telemetry().plain(),
        "openapi": openapi,
        "proposals": [each.plain() | {"accepted": each in taken} for each in trials],
        "usage": cost.plain() if cost else None,
    }


def _revision_notes(folder: Path, revision: str) -> list[str]:
    if Repository.holding(folder)[0].reported(revision) is None:
        return [f"The revision {revision} names no commit. Map it under `revisions`."]
    return []


def _openapi(
    folder: Path, survey: Survey, seen: Sequence[Observation], own: OwnProfile | None
) -> tuple[JsonObject, JsonObject] | tuple[None, None]:
    """Of the file that describes most of the sample: what it would flag there, and its content."""
    named = own and own.profile.contract.openapi
    view = ServiceView.of(own.profile) if own else ServiceView(survey.root)
    found = []
    for path in [named] if named else survey.openapi_files[:OPENAPI_FILES]:
        try:
            document = read_openapi(top_of(folder), view, path)
        except BadInput as fault:
            survey.notes.append(f"An OpenAPI file cannot be used. {fault}")
            continue
        triage = Triage(Profile(version=1, service=survey.service), document)
        for line, each in enumerate(seen, 1):
            triage.add(line, each)
        report = triage.report()
        if seen and report.uncovered == len(seen):
            survey.notes.append(f"{path} describes no answer of the sample, so it is not used.")
        else:
            found.append(({"path": path, **report.plain()}, document))
    return min(found, key=lambda each: each[0]["uncovered"]) if found else (None, None)


def _private(named: Sequence[str]) -> list[str]:
    try:
        return Evidence(private=list(named)).private
    except ValidationError as error:
        raise BadInput(f"--{explain(error)}") from None


def _proposed(
    progress: Progress,
    settings: Settings,
    folder: Path,
    survey: Survey,
    seen: list[Observation],
    private: list[str],
    own: OwnProfile | None,
) -> tuple[list[Trial], Cost | None]:
    """If the model fails there are no proposals, but the rest of the draft is still written."""
    if settings.planner_name != "model":
        return [], None
    if not survey.is_inside(contract := folder / survey.contract):
        progress.warn(f"No rules are proposed, since there is no {contract} in the repository.")
        return [], None
    if own and (view := ServiceView.of(own.profile)).hides(view.from_top(survey.contract)):
        progress.warn(f"No rules are proposed, since the profile hides {contract}.")
        return [], None
    require_the_meant_provider(settings.planner_name)
    progress.say((f"Asking {settings.plan_model} for rules from {contract}...", "dim"))
    try:
        return propose(planner_for(settings), folder, read_text(contract), seen, private)
    except Refusal as refusal:
        progress.warn(f"No rules are proposed. {redact(str(refusal))}")
        return [], None
