"""A case's model calls as Markdown, in order, with each message shown once."""

import json
from collections.abc import Iterator

from fixwright.domain.record import JsonObject
from fixwright.domain.text import fenced


def transcript_of(name: str, case: JsonObject) -> str:
    """`case` is what `fixwright case ID --full --json` prints."""
    parts = [f"# {name}: {case['outcome'] or 'unfinished'}", case["reason"]]
    calls = [(execution, call) for execution in case["executions"] for call in execution["calls"]]
    shown: dict[str, set[tuple[int, str]]] = {}
    for execution, call in sorted(calls, key=lambda pair: pair[1]["at"]):
        parts.append(f"## {execution['role']} {execution['ordinal']}, {call['name']}")
        parts += _exchange(call, shown.setdefault(execution["id"], set()))
    return "\n\n".join(filter(None, parts)) + "\n"


def _exchange(call: JsonObject, shown: set[tuple[int, str]]) -> Iterator[str]:
    """Adds to `shown` each message's place in the conversation and its text."""
    messages = call["prompt"]["messages"]
    new = {at: each for at, each in enumerate(messages) if (at, each["content"]) not in shown}
    shown.update((at, each["content"]) for at, each in new.items())

    tokens = f"{call['input_tokens']:,} tokens in, {call['output_tokens']:,} out"
    yield f"{call['model']}: {tokens}. New messages: {len(new)} of {len(messages)}."
    for message in new.values():
        yield from (f"### {message['role']}", fenced(message["content"]))

    if reply := call["reply"]:
        shown.add((len(messages), reply["text"]))
        yield from (f"### reply ({reply['finish_reason']})", _readable(reply["text"]))
    else:
        yield from ("### no reply", call["problem"]["message"] if call["problem"] else "")


def _readable(text: str) -> str:
    try:
        return fenced(json.dumps(json.loads(text), indent=1, ensure_ascii=False), "json")
    except ValueError:
        return fenced(text)
