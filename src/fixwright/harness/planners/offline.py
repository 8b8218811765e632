"""The planners that need no key. They go through the same loop and checks as a model."""

from fixwright.domain.record import Record
from fixwright.domain.spend import Cost, Reply
from fixwright.harness.names import SYNTHESIS
from fixwright.harness.planners.planner import MODEL_FAILED, NoReply, Prompt


class OfflinePlanner:
    """Answers with the agent's own fixed policy."""

    name = "offline"
    provider = None

    def model_for(self, prompt: Prompt) -> str:
        return self.name

    def fit(self, prompt: Prompt) -> Prompt:
        return prompt

    def quote(self, prompt: Prompt) -> None:
        return None

    def answer(self, prompt: Prompt) -> Reply:
        return Reply(text=prompt.offline())


class RecordedReply(Record):
    role: str
    execution: int
    call: str
    text: str
    finish_reason: str | None = "stop"


class Recording(Record):
    note: str = ""
    replies: list[RecordedReply]


class ReplayPlanner(OfflinePlanner):
    """Answers from a recording, matched by role and call number. The tools still really run."""

    name = "replay"

    def __init__(self, recording: Recording) -> None:
        self._replies = {(each.role, each.execution, each.call): each for each in recording.replies}
        for each in recording.replies:  # the first format had the repairer write this
            if (each.role, each.call) == ("repair", SYNTHESIS):
                self._replies.setdefault(("review", each.execution, SYNTHESIS), each)

    def answer(self, prompt: Prompt) -> Reply:
        recorded = self._replies.get((prompt.role, prompt.ordinal, prompt.name))
        if recorded is None:
            message = f"The recording has no {prompt.name} for {prompt.role} {prompt.ordinal}."
            raise NoReply(MODEL_FAILED, message, cost=Cost())
        return Reply(text=recorded.text, finish_reason=recorded.finish_reason)
