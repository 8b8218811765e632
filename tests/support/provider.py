"""A strict double of a model's provider: OpenRouter, unless it is given another `Endpoint`.

An unscripted call, a reply left over, or a schema that any provider refuses fails the test.
"""

import json
import threading
from collections import defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import combinations

from openrouter.components import ChatRequest, ChatResult

from tests.support.loopback import Response, http_server

KEY = "sk-or-v1-0123456789abcdef0123456789abcdef"
INPUT_TOKENS, OUTPUT_TOKENS, USD = 1_000, 100, 0.002

_OPENINGS = {
    "You coordinate": "coordinator",
    "You repair": "repair",
    "You propose a check": "check",
    "You review": "review",
    "You write a second opinion": "second-opinion",
    "You lead": "incident",
    "You measure": "performance",
    "You assess": "deployments",
    "You read diffs": "code",
    "Write the title": "synthesis",
    "Write the report": "synthesis",
    "You write checks": "rules",
    "An engineer called": "auxiliary",
}
_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf"}
_FIELDS = {"model", "messages", "response_format", "reasoning_effort"}
_TRIAL = "This checks a connection"


@dataclass(frozen=True)
class Endpoint:
    """What one kind of endpoint refuses, with a 400 in a real one's words. No test fails by it."""

    fields: frozenset = frozenset({*_FIELDS, "max_tokens", "max_completion_tokens", "provider"})
    schema_error: str | None = None
    takes_parts: bool = True
    has_system_role: bool = True
    most_output: int = 128_000
    context: int = 400_000
    cuts_silently: bool = False

    def refusal(self, request):
        limit = request.get("max_tokens") or request["max_completion_tokens"]
        size = tokens_in(request["messages"])
        if "max_tokens" in request.keys() - self.fields:
            return (
                "Unsupported parameter: 'max_tokens' is not supported with this model. "
                "Use 'max_completion_tokens' instead."
            )
        if unknown := sorted(request.keys() - self.fields):
            return f"Unrecognized request argument supplied: {unknown[0]}"
        if self.schema_error and "response_format" in request:
            return self.schema_error
        if not self.takes_parts and _cache_marks(request):
            return "messages.0.content: Input should be a valid string"
        if not self.has_system_role and request["messages"][0]["role"] == "system":
            return (
                "Unsupported value: 'messages[0].role' does not support 'system' with this model."
            )
        if limit > self.most_output:
            return (
                f"max_tokens is too large: {limit}. This model supports at most "
                f"{self.most_output} completion tokens, whereas you provided {limit}."
            )
        if size + limit > self.context and not self.cuts_silently:
            return (
                f"This model's maximum context length is {self.context} tokens. However, you "
                f"requested {size + limit} tokens ({size} in the messages, {limit} in the "
                "completion). Please reduce the length of the messages or completion."
            )
        return None

    def as_read(self, request, reply):
        """Ollama keeps the system message and the latest that fit. Only its count shows it."""
        first, *rest = request["messages"]
        while len(rest) > 1 and tokens_in([first, *rest]) > self.context:
            del rest[0]
        read = min(tokens_in([first, *rest]), self.context)
        usage = {"prompt_tokens": read, "completion_tokens": OUTPUT_TOKENS}
        return Response(reply.body | {"system_fingerprint": "fp_ollama", "usage": usage})


OPENROUTER = Endpoint()
OPENAI = Endpoint(fields=frozenset({*_FIELDS, "max_completion_tokens"}))
OLLAMA = Endpoint(fields=frozenset({*_FIELDS, "max_tokens"}), context=4_096, cuts_silently=True)


def text_of(message):
    content = message["content"]
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def tokens_in(messages):
    return sum(len(text_of(message)) for message in messages) * 2 // 7


def says(text, finish_reason="stop", *, usd=USD, **counts):
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
    usage |= {"total_tokens": INPUT_TOKENS + OUTPUT_TOKENS} | ({"cost": usd} if usd else {})
    message = {"role": "assistant", "content": text if isinstance(text, str) else json.dumps(text)}
    completion = {
        "id": "gen-1",
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "system_fingerprint": None,
        "choices": [{"index": 0, "finish_reason": finish_reason, "message": message}],
        "usage": usage | counts,
    }
    ChatResult.model_validate(completion)
    return Response(completion)


def fails(status, message, **headers):
    return Response({"error": {"code": status, "message": message}}, status, headers)


def step(name, capability, after=(), /, **arguments):
    return {"capability": capability, **arguments, "id": name, "after": list(after)}


def plans(*steps, reasoning=""):
    return says({"reasoning": reasoning, "steps": list(steps), "result": None})


def concludes(**result):
    return says({"reasoning": "", "steps": [], "result": result})


NO_OPINION = concludes(path="", content="The script has none.")


class Provider:
    def __init__(self):
        self.url, self.endpoint = None, OPENROUTER
        self.refusals = []
        """What the endpoint said to each request that it refused."""
        self.prices, self.credit = {}, None
        self.requests = defaultdict(list)
        self.complaints = []
        self._script = defaultdict(deque)
        self._lock = threading.Lock()

    def script(self, role, *replies):
        """Each reply is a `Response`, or a function that makes one when its turn comes."""
        self._script[role].extend(replies)

    def reply_to(self, role, request):
        if role == "preflight" and not self._script[role]:
            return says({"reasoning": "Ready.", "steps": [], "result": None})
        if role == "second-opinion" and not self._script[role]:
            return NO_OPINION
        if role == "check" and not self._script[role]:
            return concludes(yaml="")
        assert self._script[role], f"{role} was not expected: {self.last_message(role)}"
        return self._script[role].popleft()

    def told(self, role, call=-1):
        """All the text of that role's request."""
        return "\n".join(map(text_of, self.requests[role][call]["messages"]))

    def last_message(self, role, call=-1):
        return text_of(self.requests[role][call]["messages"][-1])

    @contextmanager
    def serving(self, host="127.0.0.1"):
        with http_server(self._answer, host) as url:
            self.url = f"{url}/api/v1"
            yield self
        assert not self.complaints
        assert not {role: len(left) for role, left in self._script.items() if left}

    def _answer(self, method, path, headers, body):
        if headers.get("Authorization") != f"Bearer {KEY}":
            return fails(401, "No auth credentials found")
        if (method, path) == ("GET", "/api/v1/models"):
            return Response({"data": [{"id": n, "pricing": p} for n, p in self.prices.items()]})
        if (method, path) == ("GET", "/api/v1/key"):
            return Response({"data": {"label": "tests", "limit_remaining": self.credit}})
        if (method, path) == ("GET", "/api/api/ps"):  # Ollama's /api/ps lies beside its /v1
            return Response(
                {"models": [{"name": "m:latest", "context_length": self.endpoint.context}]}
            )
        try:
            assert (method, path) == ("POST", "/api/v1/chat/completions"), path
            request = json.loads(body)
            _check(request)
            if refusal := self.endpoint.refusal(request):
                self.refusals.append(refusal)
                return fails(400, refusal)
            role = _role_of(request["messages"])
            with self._lock:
                self.requests[role].append(request)
                reply = self.reply_to(role, request)
        except (AssertionError, ValueError) as error:
            self.complaints.append(str(error))
            return fails(400, str(error))
        reply = reply() if callable(reply) else reply
        return self.endpoint.as_read(request, reply) if self.endpoint.cuts_silently else reply


def _role_of(messages):
    if text_of(messages[-1]).startswith(_TRIAL):
        return "preflight"
    opening = text_of(messages[0])
    return next((role for start, role in _OPENINGS.items() if opening.startswith(start)), "agent")


def _check(request):
    ChatRequest.model_validate(request)
    assert request.keys() <= OPENROUTER.fields
    assert ("max_tokens" in request) != ("max_completion_tokens" in request)
    assert all(map(text_of, request["messages"]))
    assert _cache_marks(request) <= 4, "A maximum of 4 blocks with cache_control may be provided."
    if "provider" in request:
        assert request["provider"] == {"require_parameters": True, "data_collection": "deny"}
    if "response_format" in request:
        wanted = request["response_format"]["json_schema"]
        assert wanted["strict"]
        check_schema(wanted["schema"])


def _cache_marks(request):
    parts = (each["content"] for each in request["messages"] if isinstance(each["content"], list))
    return sum("cache_control" in part for content in parts for part in content)


def check_schema(schema):
    """Asserts that the strict modes of OpenAI, Azure and Anthropic all take it."""
    assert schema.get("type") == "object", "schema must be a JSON Schema of 'type: \"object\"'"
    parts = list(_parts(schema, depth=1))
    objects = [each for each in parts if each.get("type") == "object"]
    unions = [each for each in parts if "anyOf" in each or isinstance(each["type"], list)]
    optional = sum(len(each["properties"].keys() - each.get("required", ())) for each in objects)

    assert len(unions) <= 16, "Schemas contains too many parameters with union types (limit: 16)"
    assert optional <= 24, "Schemas contains too many optional parameters (limit: 24)"
    assert sum(len(each["properties"]) for each in objects) <= 100, "more than 100 properties"
    assert sum(len(each.get("enum", ())) for each in parts) <= 500, "more than 500 enum values"
    for each in objects:
        assert each.get("additionalProperties") is False, "'additionalProperties' must be false"
        assert each.get("required") == list(each["properties"]), "'required' must have every key"
    for union in unions:
        firsts = [[*each.get("properties", {}).items()][:1] for each in union.get("anyOf", ())]
        for ((name, one),), ((other_name, other),) in combinations(filter(None, firsts), 2):
            tags = one.get("enum", []), other.get("enum", [])
            assert name != other_name or (len(tags[0]) == len(tags[1]) == 1 and one != other), (
                "Objects provided via 'anyOf' must not share identical first keys."
            )


def _parts(schema, depth):
    assert schema.keys() & {"type", "anyOf"}, "schema must have a 'type' key"
    assert schema.keys() <= _KEYWORDS, f"{schema.keys() - _KEYWORDS} is not permitted"
    assert "anyOf" not in schema or len(schema) == 1, "anyOf may have no keyword beside it"
    assert schema.get("anyOf") != [], "anyOf must not be empty"
    assert depth <= 5 or "properties" not in schema, "more than 5 levels of nesting"
    yield schema
    for each in schema.get("properties", {}).values():
        yield from _parts(each, depth + 1)
    for each in [schema["items"]] if "items" in schema else schema.get("anyOf", []):
        yield from _parts(each, depth)
