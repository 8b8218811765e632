"""A strict double of OpenRouter. An unscripted call, or a reply left over, fails the test."""

import json
import threading
from collections import defaultdict, deque
from contextlib import contextmanager

from openrouter.components import ChatRequest, ChatResult

from tests.support.loopback import Response, http_server

KEY = "sk-or-v1-0123456789abcdef0123456789abcdef"
INPUT_TOKENS, OUTPUT_TOKENS, USD = 1_000, 100, 0.002

_OPENINGS = {
    "You coordinate": "coordinator",
    "You repair": "repair",
    "You review": "review",
    "You lead": "incident",
    "You measure": "performance",
    "You weigh": "deployments",
    "You read diffs": "code",
    "Write the title": "synthesis",
    "Write the report": "synthesis",
    "This checks a connection": "preflight",
    "You write checks": "rules",
    "An engineer called": "auxiliary",
}
_KEYWORDS = {"type", "properties", "required", "additionalProperties", "items", "enum", "anyOf"}


def says(text, finish_reason="stop", *, usd=USD):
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
        "usage": usage,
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


class Provider:
    def __init__(self):
        self.url = None
        self.prices, self.credit = {}, None
        self.requests = defaultdict(list)
        self.complaints = []
        self._script = defaultdict(deque)
        self._lock = threading.Lock()

    def script(self, role, *replies):
        """Each reply is a `Response`, or a function that makes one when its turn comes."""
        self._script[role].extend(replies)

    def reply_to(self, role, request):
        assert self._script[role], f"{role} was not expected: {self.last_message(role)}"
        return self._script[role].popleft()

    def told(self, role, call=-1):
        """All the text of that role's request."""
        return "\n".join(message["content"] for message in self.requests[role][call]["messages"])

    def last_message(self, role, call=-1):
        return self.requests[role][call]["messages"][-1]["content"]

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
        try:
            assert (method, path) == ("POST", "/api/v1/chat/completions"), path
            request = json.loads(body)
            _check(request)
            opening = request["messages"][0]["content"]
            role = next((r for start, r in _OPENINGS.items() if opening.startswith(start)), "agent")
            with self._lock:
                self.requests[role].append(request)
                reply = self.reply_to(role, request)
        except (AssertionError, ValueError) as error:
            self.complaints.append(str(error))
            return fails(400, str(error))
        return reply() if callable(reply) else reply


def _check(request):
    ChatRequest.model_validate(request)
    assert request.keys() <= {"model", "messages", "max_tokens", "response_format", "provider"}
    assert request["provider"] == {"require_parameters": True, "data_collection": "deny"}
    assert all(message["content"] for message in request["messages"])
    if "response_format" in request:
        wanted = request["response_format"]["json_schema"]
        assert wanted["strict"]
        assert wanted["schema"]["type"] == "object"
        assert _properties(wanted["schema"], depth=1) <= 100


def _properties(schema, depth):
    """How many there are, asserting on the way that the tightest strict mode takes the schema."""
    assert schema, "an empty schema is open"
    assert schema.keys() <= _KEYWORDS, schema.keys() - _KEYWORDS
    if schema.get("type") == "object":
        assert depth <= 5
        assert schema["additionalProperties"] is False
        assert schema["required"] == list(schema["properties"])
        return sum(1 + _properties(each, depth + 1) for each in schema["properties"].values())
    inner = [schema["items"]] if "items" in schema else schema.get("anyOf", [])
    return sum(_properties(each, depth) for each in inner)
