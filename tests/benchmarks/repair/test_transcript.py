from benchmarks.repair.transcript import transcript_of


def call(at, *messages, reply=None):
    return {
        "name": f"plan-{at}",
        "at": at,
        "model": "a/b",
        "input_tokens": 1200,
        "output_tokens": 30,
        "prompt": {"messages": [{"role": "user", "content": text} for text in messages]},
        "reply": reply and {"text": reply, "finish_reason": "stop"},
        "problem": None if reply else {"message": "The provider is down."},
    }


def test_calls_are_in_order_and_each_shows_only_what_is_new():
    coordinator = [call(1, "BRIEF", reply="PLAN"), call(3, "BRIEF", "PLAN", "RESULTS")]
    executions = [
        {"id": "a", "role": "coordinator", "ordinal": 1, "calls": coordinator},
        {"id": "b", "role": "repair", "ordinal": 1, "calls": [call(2, "TASK", reply="PATCH")]},
    ]

    text = transcript_of("bug", {"outcome": None, "reason": None, "executions": executions})

    shouted = [line for line in text.splitlines() if line.isupper()]
    assert shouted == ["BRIEF", "PLAN", "TASK", "PATCH", "RESULTS"]
    assert "a/b: 1,200 tokens in, 30 out. New messages: 1 of 3." in text
    assert text.endswith("The provider is down.\n")
