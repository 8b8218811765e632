"""Reads a chat completion. Providers report failure in many ways, HTTP 200 among them."""

import json
import math
from typing import Any

from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.redaction import redact
from fixwright.domain.spend import Cost, Reply, Served
from fixwright.domain.text import one_line
from fixwright.planners.planner import MODEL_FAILED, MODEL_UNAVAILABLE, NoReply

Price = tuple[float, float]
"""Dollars for one input token and for one output token."""

_ADVICE = {
    401: "Check OPENROUTER_API_KEY.",
    402: "The key is out of credit.",
    404: "Check the model's name and FIXWRIGHT_MODEL_BASE_URL.",
}
_UNTIL_THE_KEY_IS_MENDED = (401, 402)
_MAY_HAVE_RUN = (408, 504)


def priced(input_tokens: int, output_tokens: int, price: Price | None) -> Cost:
    usd = input_tokens * price[0] + output_tokens * price[1] if price else None
    return Cost(input_tokens=input_tokens, output_tokens=output_tokens, usd=usd)


def read_completion(body: bytes, price: Price | None) -> Reply:
    data = _decoded(body)
    cost = _cost(data, price)

    def unusable(why: str, *, retryable: bool = True) -> NoReply:
        return NoReply(MODEL_FAILED, f"The provider {why}", retryable=retryable, cost=cost)

    if not isinstance(data, dict):
        raise unusable(f"sent no completion: {_quoted(body) or 'an empty body'}")
    for place in ("error", "choices.0.error"):
        if (error := lookup(data, place)) not in (MISSING, None):
            raise unusable(f"reported: {_message(error)}")
    if lookup(data, "choices.0") is MISSING:
        raise unusable(f"sent no choices: {_quoted(body)}")

    finish, text = (
        lookup(data, f"choices.0.{key}") for key in ("finish_reason", "message.content")
    )
    refusal = lookup(data, "choices.0.message.refusal")
    if finish == "content_filter" or (isinstance(refusal, str) and refusal):
        said = one_line(refusal) if isinstance(refusal, str) else "its content filter"
        raise unusable(f"refused to answer: {said}", retryable=False)
    text = text if isinstance(text, str) else ""
    if finish == "error" or (not text.strip() and finish != "length"):
        raise unusable("sent an empty or broken reply.")
    return Reply(
        text=text.encode(errors="replace").decode(),
        finish_reason=_name(finish),
        cost=cost,
        served=_served(data),
    )


def refused(status: int, body: bytes, retry_after: str | None) -> NoReply:
    data = _decoded(body)
    error = lookup(data, "error")
    said = _quoted(body) if error is MISSING else _message(error)
    wait_s = _amount(retry_after)

    retryable = lookup(error, "availability.retryable")
    if not isinstance(retryable, bool):
        retryable = status in (408, 409, 429) or status >= 500 or (status == 402 and bool(wait_s))
    advice = "" if retryable else _ADVICE.get(status, "")
    fault = NoReply(
        MODEL_UNAVAILABLE if retryable or status in _UNTIL_THE_KEY_IS_MENDED else MODEL_FAILED,
        f"The provider answered HTTP {status}: {said} {advice}".strip(),
        retryable=retryable,
        cost=None if status in _MAY_HAVE_RUN else Cost(),
        wait_s=wait_s or 0,
    )
    if status in _UNTIL_THE_KEY_IS_MENDED and not retryable:
        fault.credential = "model"
    return fault


def read_prices(body: bytes) -> dict[str, Price]:
    """The prices in a `GET /models` reply. A router lists -1, which is no price."""
    models = lookup(_decoded(body), "data")
    prices = {}
    for model in models if isinstance(models, list) else ():
        sent, received = (_amount(lookup(model, f"pricing.{k}")) for k in ("prompt", "completion"))
        if sent is not None and received is not None:
            prices[str(model.get("id"))] = sent, received
    return prices


def _cost(data: Any, price: Price | None) -> Cost | None:
    sent, received, usd = (
        _amount(lookup(data, f"usage.{key}"))
        for key in ("prompt_tokens", "completion_tokens", "cost")
    )
    if not sent or received is None:  # no prompt is empty, so zero means that nobody counted
        return None
    cost = priced(int(sent), int(received), price)
    return cost if usd is None else cost.model_copy(update={"usd": usd})


def _served(data: Any) -> Served:
    def tokens(key: str) -> int | None:
        amount = _amount(lookup(data, f"usage.{key}"))
        return None if amount is None else int(amount)

    return Served(
        id=_name(lookup(data, "id")),
        model=_name(lookup(data, "model")),
        cache_read_tokens=tokens("prompt_tokens_details.cached_tokens"),
        cache_write_tokens=tokens("prompt_tokens_details.cache_write_tokens"),
        reasoning_tokens=tokens("completion_tokens_details.reasoning_tokens"),
    )


def _name(value: Any) -> str | None:
    if not isinstance(value, str):
        return None
    return one_line(redact(value.encode(errors="replace").decode()), 200)


def _amount(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def _decoded(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None


def _message(error: Any) -> str:
    message = lookup(error, "message")
    return one_line(str(error if message is MISSING else message), 500)


def _quoted(body: bytes) -> str:
    return one_line(body.decode(errors="replace"), 500)
