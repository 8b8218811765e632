"""Shows step results to a planner. A shortened result says that it is shortened."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pydantic import Field, ValidationError

from fixwright.capabilities.contract import ANYONE, Offer
from fixwright.domain.errors import Refusal
from fixwright.domain.plan import Plan, Step, StepResult
from fixwright.domain.record import JsonObject, Record, compact, explain
from fixwright.domain.schemas import schema_of
from fixwright.domain.spend import Reply
from fixwright.domain.text import excerpt, fenced
from fixwright.harness import names
from fixwright.harness.model_client import ModelClient
from fixwright.harness.planners.planner import Message
from fixwright.harness.templates import render

TEXT_CHARACTERS = 16_000
RESULT_CHARACTERS = 24_000
SUMMARY_INPUT_CHARACTERS = 48_000
SUMMARY_WORDS = 500


class ReadResult(Record):
    step: str
    start: int = Field(0, ge=0)


READ_RESULT = Offer(
    name="read_result",
    description="A shortened or folded output as it was, from character `start`.",
    effect="read",
    roles=[ANYONE],
    planned=True,
    input_schema=schema_of(ReadResult),
    output_schema={},
)


def read_result(arguments: JsonObject, results: dict[str, StepResult]) -> JsonObject:
    try:
        ask = ReadResult.model_validate(arguments)
    except ValidationError as error:
        raise Refusal("invalid_arguments", explain(error)) from None
    if ask.step not in results:
        raise Refusal("not_found", f"No earlier step has the id {ask.step}.")
    result = results[ask.step]
    whole = result.problem.message if result.problem else format_result(result.value)
    return {"size": len(whole), "text": whole[ask.start : ask.start + TEXT_CHARACTERS]}


def format_result(
    value: Any, limit: int | None = None, write: Callable[[Any], str] = compact
) -> str:
    """JSON, with each text of several lines set out below it: escaped code is hard to copy."""
    blocks: list[str] = []

    def lift(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: lift(each) for key, each in item.items()}
        if isinstance(item, list):
            return [lift(each) for each in item]
        if isinstance(item, str) and limit:
            item = excerpt(item, limit)
        if not isinstance(item, str) or "\n" not in item:
            return item
        blocks.append(fenced(item, f"text-{len(blocks) + 1}"))
        return f"<text-{len(blocks)}>"

    return "\n".join([write(lift(value)), *blocks])


def show(
    number: int, plan: Plan, results: list[StepResult], model_client: ModelClient
) -> dict[str, str]:
    """One phase's results as the planner is to read them, by heading."""
    return {
        f"{each.step.id} ({each.step.capability})": as_shown(
            each, partial(_summary, number, plan, each.step, model_client)
        )
        for each in results
    }


def as_shown(result: StepResult, summarise: Callable[[str], Reply]) -> str:
    if problem := result.problem:
        return f"error {problem.code}: {excerpt(problem.message, TEXT_CHARACTERS)}"

    text, whole = format_result(result.value, TEXT_CHARACTERS), format_result(result.value)
    original = f"read_result has all {len(whole):,} characters"
    if len(text) <= RESULT_CHARACTERS:
        return text if text == whole else f"[Excerpt; {original}.]\n{text}"

    reply = summarise(text)
    lossy = ", and lossy: the summary was itself cut at the length limit" if reply.cut_short else ""
    return f"[Summary{lossy}; {original}.]\n{excerpt(reply.text, TEXT_CHARACTERS)}"


def is_shortened(result: StepResult) -> bool:
    if result.problem:
        return len(result.problem.message) > TEXT_CHARACTERS
    whole = format_result(result.value)
    return len(whole) > RESULT_CHARACTERS or format_result(result.value, TEXT_CHARACTERS) != whole


def _summary(number: int, plan: Plan, step: Step, model_client: ModelClient, text: str) -> Reply:
    question = render(
        "fixwright.harness",
        "summary",
        capability=step.capability,
        arguments=step.arguments,
        reasoning=plan.reasoning,
        words=SUMMARY_WORDS,
        text=excerpt(text, SUMMARY_INPUT_CHARACTERS),
    )
    return model_client.ask(
        names.summary(number, step.id),
        "auxiliary",
        [Message(role="user", content=question)],
        schema=None,
        offline=lambda: excerpt(text, TEXT_CHARACTERS),
    )
