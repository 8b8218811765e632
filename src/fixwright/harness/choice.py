"""The planner that the settings ask for, with the service's own key if it has one."""

import math
from functools import cache

from pydantic import SecretStr, ValidationError

from fixwright.adapters.files import read_text
from fixwright.adapters.named_secrets import own_secret, planner_name_for
from fixwright.capabilities.preflight import Check, Doubt, check
from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.profile import Profile
from fixwright.domain.record import Record, explain
from fixwright.domain.redaction import redact
from fixwright.harness.lone_call import ask_once
from fixwright.planners.offline import OfflinePlanner
from fixwright.planners.planner import Planner
from fixwright.planners.replay import Recording, ReplayPlanner
from fixwright.settings import Settings

_TRIAL = 'This checks a connection. Reply with the JSON object {"ready": true}.'


class _Ready(Record):
    ready: bool


def planner_for(settings: Settings, profile: Profile | None = None) -> Planner:
    return _planner(_as_service(settings, profile) if profile else settings)


def _as_service(settings: Settings, profile: Profile) -> Settings:
    if planner_name_for(settings, profile) == "model" and (
        key := own_secret(profile, "model_key_env")
    ):
        return settings.model_copy(update={"model_api_key": SecretStr(key)})
    return settings


@cache
def _planner(settings: Settings) -> Planner:
    """Made once for each key, so that executions share its connections and its prices."""
    if settings.planner_name == "offline":
        return OfflinePlanner()

    if settings.planner_name == "replay":
        if settings.recording is None:
            raise BadInput("The planner is `replay`, but FIXWRIGHT_RECORDING names no file.")
        try:
            return ReplayPlanner(Recording.model_validate_json(read_text(settings.recording)))
        except ValidationError as error:
            raise BadInput(f"{settings.recording} is not a recording: {explain(error)}") from None

    if settings.model_api_key is None:
        raise BadInput("The planner is `model`, but OPENROUTER_API_KEY is not set.")
    from fixwright.planners.openai_compatible import ModelPlanner  # a second to import

    return ModelPlanner(settings)


def planner_check(settings: Settings, profile: Profile) -> Check:
    return check("planner", lambda: _examine(settings, profile))


def _examine(settings: Settings, profile: Profile) -> str:
    settings, variable = _as_service(settings, profile), profile.credentials.model_key_env
    planner = planner_for(settings)
    if variable and planner.name != "model":
        raise Doubt(f"FIXWRIGHT_PLANNER is {planner.name}, so {variable} is not used.")
    if planner.name == "offline" and (profile.evidence.sample or not profile.rules):
        raise Doubt("Offline, only broken rules can be repaired. Set OPENROUTER_API_KEY.")
    if planner.name != "model":
        return planner.name

    from fixwright.planners.openai_compatible import ModelPlanner

    models = ModelPlanner(settings)
    names = list(dict.fromkeys(models.models.values()))
    for name, purpose in {
        name: purpose for purpose, name in reversed(models.models.items())
    }.items():
        try:
            ask_once(models, purpose, _TRIAL, _Ready, math.inf)
        except Refusal as refusal:
            raise Refusal(refusal.code, f"{name}: {redact(str(refusal))}") from None

    credit = models.credit()
    if credit is not None and credit < profile.budget.usd_per_case:
        most = f"a case may spend ${profile.budget.usd_per_case:.2f}"
        raise Doubt(f"The key has ${credit:.2f} of credit left, and {most}.")
    if unpriced := [name for name in names if models.price(name) is None]:
        raise Doubt(
            f"No price is known for {', '.join(unpriced)}, so only the token limit binds. "
            "Set FIXWRIGHT_MODEL_PRICES."
        )
    left = "" if credit is None else f"; the key has ${credit:.2f} left"
    whom = f" to {variable}" if variable else ""
    return f"{', '.join(names)} answered{whom} at {settings.model_base_url}{left}"
