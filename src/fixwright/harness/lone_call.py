"""One structured call to a model, for a command that a person runs outside any case."""

import time

from pydantic import ValidationError

from fixwright import faults
from fixwright.domain.errors import Refusal
from fixwright.domain.plan import InvalidPlan
from fixwright.domain.record import explain
from fixwright.domain.redaction import redact
from fixwright.domain.schemas import schema_of, strict
from fixwright.domain.spend import OVER_BUDGET, Cost, Reply
from fixwright.harness.agent import ResultT
from fixwright.harness.replies import read_json
from fixwright.planners.planner import MODEL_FAILED, Message, NoReply, Planner, Prompt, Purpose

TRIES = 2
MOST_WAIT_S = 10


def ask_once(
    planner: Planner, purpose: Purpose, request: str, shape: type[ResultT], most_usd: float
) -> tuple[ResultT, Cost | None]:
    """There is no case to charge, so the call is made only if its most fits in `most_usd`."""
    messages = [Message(role="user", content=redact(request))]
    prompt = Prompt("operator", 1, purpose, purpose, messages, strict(schema_of(shape)), str)
    quote = planner.quote(prompt)
    if quote and quote.usd and quote.usd > most_usd:
        message = (
            f"One call could cost ${quote.usd:.2f}, and budget.usd_per_case is ${most_usd:.2f}."
        )
        raise Refusal(OVER_BUDGET, message)

    with faults.outside(f"model.{purpose}"):
        reply = _answer(planner, prompt)
    try:
        return shape.model_validate(read_json(reply)), reply.cost
    except (InvalidPlan, ValidationError) as error:
        why = explain(error) if isinstance(error, ValidationError) else str(error)
        raise Refusal(
            MODEL_FAILED, f"The reply is not the JSON that was asked for. {why}"
        ) from None


def _answer(planner: Planner, prompt: Prompt) -> Reply:
    """Only a try that cost nothing is made again."""
    for _ in range(TRIES - 1):
        try:
            return planner.answer(prompt)
        except NoReply as fault:
            if not fault.problem.retryable or fault.cost != Cost():
                raise
            time.sleep(min(fault.wait_s, MOST_WAIT_S))
    return planner.answer(prompt)
