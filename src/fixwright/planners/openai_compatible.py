"""The product's planner: any OpenAI-compatible endpoint, and OpenRouter by default."""

import math
import time
from contextlib import suppress
from typing import Any

import httpx2
import openai

from fixwright.domain.fields import lookup
from fixwright.domain.record import JsonObject, canonical
from fixwright.domain.spend import Cost, Reply
from fixwright.planners.completions import Price, priced, read_completion, read_prices, refused
from fixwright.planners.planner import MODEL_UNAVAILABLE, NoReply, Prompt, Purpose
from fixwright.settings import Settings

BYTES_PER_TOKEN = 3  # on the high side for prose and code, as a reservation must be
SHORT_REPLY_TOKENS = 2_000
PRICES_TIMEOUT_S = 10
PRICES_FRESH_S = 86_400
MILLION = 1_000_000
NO_LIST = (404, 405, 501)
COME_BACK_LATER = (408, 429, 502, 503, 504)

ROUTING = {"provider": {"require_parameters": True, "data_collection": "deny"}}
PROVIDERS = {"openrouter.ai": "openrouter", "api.openai.com": "openai"}


class ModelPlanner:
    name = "model"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._listed: dict[str, Price] = {}
        self._listed_at = -math.inf
        self.models: dict[Purpose, str] = {
            "plan": settings.plan_model,
            "auxiliary": settings.auxiliary_model,
            "synthesis": settings.synthesis_model,
        }
        self._client = openai.OpenAI(
            api_key=settings.model_api_key.get_secret_value() if settings.model_api_key else "",
            base_url=settings.model_base_url,
            timeout=settings.model_timeout_s,
            max_retries=0,  # the harness retries, so that every try is reserved and recorded
            default_headers={"X-OpenRouter-Title": "fixwright"},
        )
        self.provider = PROVIDERS.get(self._client.base_url.host, "openai_compatible")

    def model_for(self, prompt: Prompt) -> str:
        return self.models[prompt.purpose]

    def price(self, model: str) -> Price | None:
        with suppress(NoReply):
            return self._price(model)
        return None

    def _price(self, model: str) -> Price | None:
        """While the list is away, no call is made unpriced: the dollar budgets would not bind."""
        if configured := self._settings.model_prices.get(model):
            return configured[0] / MILLION, configured[1] / MILLION
        try:
            is_stale = time.monotonic() - self._listed_at > PRICES_FRESH_S
            if is_stale and (listed := self._list_prices()) is not None:
                self._listed, self._listed_at = self._listed | listed, time.monotonic()
        except NoReply:
            if self._listed_at == -math.inf:
                raise
        return self._listed.get(model)

    def _list_prices(self) -> dict[str, Price] | None:
        """None if it is refused, as for a wrong key, so that the next call asks again."""
        try:
            listing = self._client.models.with_raw_response.list(timeout=PRICES_TIMEOUT_S)
        except openai.APIStatusError as error:
            if error.status_code in COME_BACK_LATER:
                raise self._unpriced(f"HTTP {error.status_code}") from None
            return {} if error.status_code in NO_LIST else None
        except openai.APIError as error:
            raise self._unpriced(str(error.__cause__ or error)) from None
        return read_prices(listing.content)

    def _unpriced(self, why: str) -> NoReply:
        message = (
            f"Cannot reach the provider at {self._settings.model_base_url} for its prices: {why}. "
            "With FIXWRIGHT_MODEL_PRICES set, they are not asked for."
        )
        return NoReply(MODEL_UNAVAILABLE, message, retryable=True, cost=Cost())

    def credit(self) -> float | None:
        """The dollars that the key may still spend, if it has a limit and the provider says."""
        try:
            said = self._client.get("/key", cast_to=object, options={"timeout": PRICES_TIMEOUT_S})
        except (openai.APIError, ValueError):
            return None
        left = lookup(said, "data.limit_remaining")
        return float(left) if type(left) in (int, float) else None

    def quote(self, prompt: Prompt) -> Cost:
        request = self._request(prompt)
        estimate = math.ceil(len(canonical(request)) / BYTES_PER_TOKEN)
        return priced(estimate, request["max_tokens"], self._price(request["model"]))

    def answer(self, prompt: Prompt) -> Reply:
        request = self._request(prompt)
        try:
            body = self._exchange(request)
        except openai.APIStatusError as error:
            wait = error.response.headers.get("Retry-After")
            raise refused(error.status_code, error.response.content, wait) from None
        except (openai.APIConnectionError, httpx2.HTTPError, TimeoutError) as error:
            raise self._lost(error) from None
        return read_completion(body, self.price(request["model"]))

    def _request(self, prompt: Prompt) -> JsonObject:
        most = self._settings.model_max_tokens
        request: dict[str, Any] = {
            "model": self.model_for(prompt),
            "messages": [message.plain() for message in prompt.messages],
            "max_tokens": most if prompt.purpose == "plan" else min(most, SHORT_REPLY_TOKENS),
        }
        if prompt.schema:
            schema = {"name": prompt.purpose, "strict": True, "schema": prompt.schema}
            request["response_format"] = {"type": "json_schema", "json_schema": schema}
        if self._settings.model_routing:
            request["extra_body"] = ROUTING
        return request

    def _exchange(self, request: JsonObject) -> bytes:
        """The client's timeout is for each read, and keep-alive bytes would reset it for ever."""
        deadline = time.monotonic() + self._settings.model_timeout_s
        body = bytearray()
        with self._client.chat.completions.with_streaming_response.create(**request) as response:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
        return bytes(body)

    def _lost(self, error: Exception) -> NoReply:
        cause = error.__cause__ or error
        never_sent = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        if not never_sent and isinstance(cause, TimeoutError | httpx2.TimeoutException):
            limit = self._settings.model_timeout_s
            message = f"The provider did not answer in FIXWRIGHT_MODEL_TIMEOUT_S ({limit:g} s)."
        else:
            message = f"Cannot reach the provider at {self._settings.model_base_url}: {cause}"
        cost = Cost() if never_sent else None
        return NoReply(MODEL_UNAVAILABLE, message, retryable=True, cost=cost)
