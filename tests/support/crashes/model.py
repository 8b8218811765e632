"""A provider that answers from the retail recordings, however often a question comes."""

import json
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from fixwright.domain.errors import Refusal
from tests.support.loopback import eventually
from tests.support.provider import NO_OPINION, Provider, says

RECORDINGS = Path(__file__).parents[2] / "system" / "recordings"
DEFECT_OF_RULE = {"promotion-once": "promotion-per-unit", "capped-promotion": "rounding-down"}


@dataclass(frozen=True)
class Question:
    case: str
    role: str
    name: str


class Recorded(Provider):
    """It complains of a request that has no open reservation, or whose reply was saved before."""

    def __init__(self):
        super().__init__()
        self.store = None
        self.asked = Counter()
        """Each request is charged, whatever becomes of its reply."""
        self.deliver = lambda question, reply: reply

    def reply_to(self, role, request):
        question, defect = self._question_in(request["messages"])
        self.asked[question] += 1
        if role == "second-opinion":
            return lambda: self.deliver(question, NO_OPINION)
        for reply in json.loads((RECORDINGS / f"{defect}.json").read_text())["replies"]:
            if reply["call"] == question.name and role in (reply["role"], "synthesis"):
                return lambda: self.deliver(question, says(reply["text"]))
        raise AssertionError(f"{question} was not expected: {self.last_message(role)}")

    def _question_in(self, messages):
        calls = eventually(self._calls)
        reserved = [each for each in calls if each[2].prompt["messages"] == messages]
        assert reserved, f"nothing is reserved for {messages[-1]}"
        question, case, _ = reserved[-1]
        same = [call for asked, _, call in calls if asked == question]
        assert not any(call.reply for call in same), f"{question} has a saved reply"
        assert len(same) > self.asked[question], f"{question} is sent more often than reserved"
        return question, DEFECT_OF_RULE[case.trigger.broken_rules[0]]

    def _calls(self):
        try:
            return [
                (Question(case.id, execution.role, call.name), case, call)
                for case in self.store.cases.listed()
                for execution in self.store.journal.executions(case.id)
                for call in self.store.model_calls.of_execution(execution.id)
            ]
        except Refusal:  # the database is away
            return None
