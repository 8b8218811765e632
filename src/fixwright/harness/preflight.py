"""`preflight`'s check of the planner: it sends each role's largest request, with a dummy brief."""

import math
from collections.abc import Iterator

from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.contract import Offer
from fixwright.capabilities.preflight import Check, CheckWarning, Role, check
from fixwright.domain.errors import Refusal
from fixwright.domain.plan import InvalidPlan
from fixwright.domain.profile import Profile
from fixwright.domain.record import JsonObject
from fixwright.domain.schemas import schema_of, strict
from fixwright.harness.model_client import answer_to
from fixwright.harness.planners import planner_for, with_service_key
from fixwright.harness.planners.planner import (
    MODEL_FAILED,
    AskAgain,
    Message,
    Planner,
    Prompt,
    Purpose,
)
from fixwright.harness.replies import plan_schema, read_json, system_message
from fixwright.harness.results import READ_RESULT
from fixwright.mesh.component import installed_components, load_component
from fixwright.settings import Settings

TRIAL = "This checks a connection, and there is no case. "
_PLAN = TRIAL + 'Reply with exactly {"reasoning": "Ready.", "steps": [], "result": null}'
_ACCOUNT = TRIAL + 'Reply with exactly {"title": "Ready", "cause": "Ready."}'
_SUMMARY = TRIAL + "Reply with one word."


def planner_check(settings: Settings, profile: Profile) -> Check:
    return check("planner", lambda: _examine(settings, profile))


def _examine(settings: Settings, profile: Profile) -> str:
    settings, variable = with_service_key(settings, profile), profile.credentials.model_key_env
    planner = planner_for(settings)
    if variable and planner.name != "model":
        raise CheckWarning(f"FIXWRIGHT_PLANNER is {planner.name}, so {variable} is not used.")
    if planner.name == "offline" and (profile.evidence.sample or not profile.rules):
        raise CheckWarning("Offline, only broken rules can be repaired. Set OPENROUTER_API_KEY.")
    if planner.name != "model":
        return planner.name

    from fixwright.harness.planners.openai_compatible import ModelPlanner  # slow to import

    models, prompts = ModelPlanner(settings), list(trials(profile))
    doubts = [doubt for prompt in prompts for doubt in _try(models, prompt)]

    names, credit = list(dict.fromkeys(models.models.values())), models.credit()
    if credit is not None and credit < profile.budget.usd_per_case:
        most = f"a case may spend ${profile.budget.usd_per_case:.2f}"
        doubts.append(f"The key has ${credit:.2f} of credit left, and {most}.")
    if unpriced := [name for name in names if models.price(name) is None]:
        doubts.append(
            f"No price is known for {', '.join(unpriced)}, so only the token limit applies. "
            "Set FIXWRIGHT_MODEL_PRICES."
        )
    if doubts:
        raise CheckWarning(" ".join(doubts))
    roles = ", ".join(prompt.role for prompt in prompts if prompt.purpose == "plan")
    left = "" if credit is None else f"; the key has ${credit:.2f} left"
    whom = f" to {variable}" if variable else ""
    return f"{', '.join(names)} answered{whom} at {settings.model_base_url} ({roles}){left}"


def trials(profile: Profile) -> Iterator[Prompt]:
    """A prompt for each agent that would work for that service, then for the two smaller models."""
    components = [load_component(name) for name in sorted(installed_components())]
    planned = [c.offer for each in components for c in each.capabilities.values() if c.planned]
    for component in components:
        offers = [offer for offer in planned if offer.serves(component.name)]
        for role in component.agents(profile):
            yield _plan_trial(role, offers, profile)
    yield _trial("auxiliary", "auxiliary", [], _SUMMARY, None)
    yield _trial("synthesis", "synthesis", [], _ACCOUNT, strict(schema_of(PullRequestText)))


def _plan_trial(role: Role, offers: list[Offer], profile: Profile) -> Prompt:
    if role.only is not None:
        offers = [each for each in offers if each.name in {ask.capability() for ask in role.only}]
    offers, result = [*offers, READ_RESULT], schema_of(role.result)
    system = system_message(role.instructions, offers, result, profile.limits.phases, guidance="")
    return _trial(role.name, "plan", [system], _PLAN, plan_schema(offers, result))


def _trial(
    role: str, purpose: Purpose, before: list[Message], request: str, schema: JsonObject | None
) -> Prompt:
    messages = [*before, Message(role="user", content=request)]
    return Prompt(role, 1, "preflight", purpose, messages, schema, str)


def _try(planner: Planner, prompt: Prompt) -> list[str]:
    """Warnings about what had to be left out of the request before it was answered."""
    changes: list[AskAgain] = []
    try:
        reply = answer_to(planner, prompt, math.inf, changes.append)
        if prompt.wants_json:
            read_json(reply)
    except InvalidPlan as invalid:
        message = f"The reply is not the JSON that was asked for. {invalid}"
        raise Refusal(MODEL_FAILED, f"{_named(planner, prompt)}: {message}") from None
    except Refusal as refusal:
        raise Refusal(refusal.code, f"{_named(planner, prompt)}: {refusal}") from None
    return [f"{prompt.role}: {change}" for change in changes if change.is_loss]


def _named(planner: Planner, prompt: Prompt) -> str:
    return f"{planner.model_for(prompt)}, for {prompt.role}"
