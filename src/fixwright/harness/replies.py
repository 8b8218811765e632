"""The shape of a planner's reply: the schema that a provider is given, and the local checks."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from jsonschema import Draft202012Validator
from pydantic import ValidationError

from fixwright.capabilities.contract import Offer
from fixwright.domain.actions import Brief
from fixwright.domain.errors import did_you_mean
from fixwright.domain.plan import InvalidPlan, Plan, Step, reference
from fixwright.domain.record import JsonObject, compact, explain
from fixwright.domain.schemas import (
    NotStrict,
    closed_object,
    is_within_bounds,
    nullable,
    schema_of,
    strict,
    without_blanks,
)
from fixwright.domain.spend import Reply
from fixwright.domain.text import one_line
from fixwright.harness.planners.planner import Message
from fixwright.harness.templates import render

_TEXT = {"type": "string"}
_STEP_KEYS = Step.model_fields.keys()
_FENCED = re.compile(r"^(`{3,})\w*[ \t]*\n(.*?)\n?\1[ \t]*$", re.DOTALL | re.MULTILINE)


def plan_schema(
    offers: Iterable[Offer], result: JsonObject, *, is_ordered: bool = True
) -> JsonObject | None:
    """None if some provider would refuse it for its size. The prompt gives the shape too."""
    kinds = [_step_schema(offer, is_ordered) for offer in offers]
    steps = {"type": "array", "items": {"anyOf": kinds} if kinds else {"type": "null"}}
    schema = closed_object({"reasoning": _TEXT, "steps": steps, "result": nullable(strict(result))})
    return schema if is_within_bounds(schema) else None


def _step_schema(offer: Offer, is_ordered: bool) -> JsonObject:
    """The capability comes first: it tells the provider which arguments must follow."""
    arguments = _inline_arguments(offer)
    return closed_object(
        {
            "capability": {"type": "string", "enum": [offer.name]},
            **({"arguments": _TEXT} if arguments is None else arguments),
            **({"brief": strict(schema_of(Brief))} if offer.effect == "destructive" else {}),
            "id": _TEXT,
            **({"after": {"type": "array", "items": _TEXT}} if is_ordered else {}),
        }
    )


def _inline_arguments(offer: Offer) -> JsonObject | None:
    """None if strict mode cannot describe them, or one is named like a step's own key.

    None too for a capability found at run time, whose schema no provider is known to take.
    """
    if offer.service:
        return None
    try:
        fields: JsonObject = strict(offer.input_schema)["properties"]
    except NotStrict:
        return None
    return None if fields.keys() & _STEP_KEYS else fields


def as_written(plan: Plan) -> str:
    """A plan in the shape that is asked for, since a model copies its earlier replies."""
    return compact(plan.plain() | {"steps": [_as_written(step) for step in plan.steps]})


def _as_written(step: Step) -> JsonObject:
    clashes = step.arguments.keys() & _STEP_KEYS
    return {
        "capability": step.capability,
        **({"arguments": compact(step.arguments)} if clashes else step.arguments),
        **({"brief": step.brief.plain()} if step.brief else {}),
        "id": step.id,
        **({"after": step.after} if step.after else {}),
    }


def read_json(reply: Reply) -> Any:
    """The reply's one JSON value, bare or in a code fence. A truncated reply is refused."""
    if reply.cut_short:
        raise InvalidPlan("Your reply was cut off at the length limit. Send a shorter one.")

    text = reply.text.strip()
    fences = [] if text.startswith("{") else _FENCED.findall(text)
    try:
        value = json.loads(fences[0][1] if len(fences) == 1 else text, strict=False)
        json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
    except (ValueError, RecursionError) as error:
        raise InvalidPlan(f"Your reply is not valid JSON ({error}). Send one object.") from None
    return value


def read_plan(reply: Reply, offers: Mapping[str, Offer], result: JsonObject) -> Plan:
    data = read_json(reply)
    if isinstance(data, dict) and isinstance(data.get("steps"), list):
        data["steps"] = [_normalised(step, offers) for step in data["steps"]]
    if isinstance(data, dict):
        data = {key: value for key, value in data.items() if value is not None}
        data["result"] = without_blanks(data.get("result"), result)
    try:
        plan = Plan.model_validate(data)
    except ValidationError as error:
        raise InvalidPlan(f"Your reply does not have the right shape: {explain(error)}") from None

    for step in plan.steps:
        _check_step(step, offers)
    return plan


def _normalised(written: Any, offers: Mapping[str, Offer]) -> Any:
    """Arguments may be beside `capability`, or under `arguments`, as an object or in a string."""
    if not isinstance(written, dict):
        return written
    beside = {key: value for key, value in written.items() if key not in _STEP_KEYS}
    step = {key: value for key, value in written.items() if key in _STEP_KEYS and value is not None}
    if "arguments" in step:  # then any other key is an error
        step |= {key: value for key, value in beside.items() if value is not None}
    if isinstance(step.setdefault("arguments", beside), str):
        step["arguments"] = read_json(Reply(text=step["arguments"]))
    if offer := offers.get(str(step.get("capability"))):
        if not offer.service:  # or it had no strict form, and a null is meant
            step["arguments"] = without_blanks(step["arguments"], offer.input_schema)
        if offer.effect != "destructive":
            step.pop("brief", None)
    return step


def _check_step(step: Step, offers: Mapping[str, Offer]) -> None:
    if step.capability not in offers:
        hint = did_you_mean(step.capability, offers)
        raise InvalidPlan(f"Step {step.id}: you have no capability {step.capability}.{hint}")
    if offers[step.capability].effect == "destructive" and step.brief is None:
        raise InvalidPlan(f"Step {step.id} is destructive, so it needs a `brief`.")

    validator = Draft202012Validator(offers[step.capability].input_schema)
    for fault in validator.iter_errors(step.arguments):
        if not reference(fault.instance):  # its value is checked by the tool, once it is known
            where = ".".join(map(str, fault.absolute_path)) or step.capability
            raise InvalidPlan(f"Step {step.id}, {where}: {one_line(fault.message)}")


def system_message(
    instructions: str,
    offers: Collection[Offer],
    result: JsonObject,
    phases: int | None,
    guidance: str,
    *,
    is_ordered: bool = True,
) -> Message:
    content = render(
        "fixwright.harness",
        "system",
        instructions=instructions,
        result=result,
        phases=phases,
        offers=offers,
        in_a_string=[offer.name for offer in offers if _inline_arguments(offer) is None],
        brief=schema_of(Brief),
        guidance=guidance,
        is_ordered=is_ordered,
    )
    return Message(role="system", content=content)
