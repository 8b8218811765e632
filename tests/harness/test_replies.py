"""A plan's schema, and the shapes in which a plan is read."""

import json
from pathlib import Path
from typing import Literal

import jsonschema
import pytest

from fixwright.capabilities.contract import Done, Offer
from fixwright.domain.plan import InvalidPlan
from fixwright.domain.record import Record, canonical
from fixwright.domain.schemas import closed_object, nullable, schema_of
from fixwright.domain.spend import Reply
from fixwright.harness.replies import as_written, plan_schema, read_plan, system_message
from fixwright.mesh.component import installed_components, load_component
from tests.support.provider import check_schema

RECORDINGS = Path(__file__).parents[1] / "system" / "recordings"
RESULT = schema_of(Done)


class Find(Record):
    words: str
    under: str | None = None
    kinds: list[str] = ["code"]
    skip: list[str] = []
    most: int = 5


class Numbered(Record):
    id: int


class Square(Record):
    name: str
    side: int


class Circle(Record):
    name: str
    radius: int


class Draw(Record):
    shape: Square | Circle


class On(Record):
    state: Literal["on"]


class Off(Record):
    state: Literal["off"]


class Switch(Record):
    to: On | Off | None = None


def offer(takes, name=None):
    """With its keys sorted, as it is when it has come through the registry."""
    return Offer(
        name=name or takes.__name__.lower(),
        description="",
        effect="read",
        roles=[],
        planned=True,
        input_schema=json.loads(canonical(schema_of(takes))),
        output_schema={},
    )


OFFERS = {each.name: each for each in map(offer, (Find, Numbered, Draw, Switch))}


def read(*steps):
    return read_plan(Reply(text=json.dumps({"steps": steps})), OFFERS, RESULT)


def test_what_the_schema_makes_a_model_write_reads_back_without_the_blanks():
    find = {"words": "", "under": "", "kinds": [], "skip": [], "most": None}
    steps = [
        {"capability": "find", **find, "id": "a", "after": []},
        {"capability": "numbered", "arguments": '{"id": 7}', "id": "b", "after": []},
        {"capability": "switch", "to": {"state": "on"}, "id": "c", "after": ["a"]},
    ]
    schema = plan_schema(OFFERS.values(), RESULT)
    check_schema(schema)
    jsonschema.validate({"reasoning": "", "steps": steps, "result": None}, schema)

    plan = read(*steps)

    arguments = [{"words": "", "kinds": []}, {"id": 7}, {"to": {"state": "on"}}]
    assert [step.arguments for step in plan.steps] == arguments
    assert read_plan(Reply(text=as_written(plan)), OFFERS, RESULT) == plan
    assert list(schema["properties"]["steps"]["items"]["anyOf"][0]["properties"]) == list(steps[0])


def test_an_agent_whose_steps_need_no_order_is_not_told_how_to_give_one():
    offers = OFFERS.values()

    told = system_message("You help.", offers, RESULT, 5, "", is_ordered=False).content

    assert "after" not in told + str(plan_schema(offers, RESULT, is_ordered=False))
    assert '"id": "a", "after": []}]' in system_message("You help.", offers, RESULT, 5, "").content


def test_the_prompt_says_which_arguments_go_in_a_string():
    told = system_message("You help.", OFFERS.values(), RESULT, 5, "").content

    assert "For numbered, draw, write the arguments as one JSON object inside a string" in told


@pytest.mark.parametrize(("takes", "most"), [(Find, 7), (Numbered, 24)])
def test_a_schema_past_any_providers_bounds_is_not_sent(takes, most):
    offers = [offer(takes, f"tool_{number}") for number in range(most + 1)]

    check_schema(plan_schema(offers[:most], RESULT))
    assert plan_schema(offers, RESULT) is None


def test_an_argument_in_the_wrong_place_is_a_fault_and_is_not_dropped():
    with pytest.raises(InvalidPlan, match="under: Extra inputs"):
        read({"capability": "find", "arguments": {"words": "a"}, "under": "src", "id": "a"})


def test_recorded_replies_with_nested_arguments_mean_what_they_did():
    components = map(load_component, installed_components())
    known = {name: c for each in components for name, c in each.capabilities.items()}
    offers = {name: each.offer for name, each in known.items()}
    recording = json.loads((RECORDINGS / "first-price.json").read_text())
    steps = [
        step for each in recording["replies"] for step in json.loads(each["text"]).get("steps", ())
    ]

    plan = read_plan(Reply(text=json.dumps({"steps": steps})), offers, RESULT)

    assert len(plan.steps) > 5
    for step, recorded in zip(plan.steps, steps, strict=True):
        takes = known[step.capability].takes
        given = {name: value for name, value in recorded["arguments"].items() if value is not None}
        assert takes(**step.arguments) == takes(**given)


TEXT = {"type": "string"}


@pytest.mark.parametrize(
    ("properties", "fault"),
    [
        (
            {"a": {"anyOf": [closed_object({"b": TEXT}), closed_object({"b": TEXT, "c": TEXT})]}},
            "first",
        ),
        ({f"a{number}": nullable(TEXT) for number in range(17)}, "union types"),
        ({"a": closed_object({f"b{n}": TEXT for n in range(25)}) | {"required": []}}, "optional"),
        ({"a": closed_object({"b": TEXT}) | {"required": []}}, "every key"),
        ({"a": TEXT | {"minLength": 1}}, "not permitted"),
    ],
)
def test_the_double_refuses_what_providers_refuse(properties, fault):
    with pytest.raises(AssertionError, match=fault):
        check_schema(closed_object(properties))
