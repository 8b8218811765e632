"""What a planner is sent again with each call. Old results are folded away."""

from dataclasses import dataclass, field

from fixwright.harness.planners.planner import Message

FOLD_AT, FOLD_TO = 32_000, 16_000
"""In characters of results. Many are folded at once, since each fold empties a provider's cache."""
SHORT = 500


@dataclass
class _Turn:
    number: int
    plan: str
    mark: str
    results: dict[str, str]
    """By heading."""
    is_folded: bool = False

    @property
    def size(self) -> int:
        return 0 if self.is_folded else sum(map(len, self.results.values()))

    @property
    def text(self) -> str:
        return "\n\n".join(
            f"## {heading}\n{self._folded(heading, body) if self.is_folded else body}"
            for heading, body in self.results.items()
        )

    def _folded(self, heading: str, body: str) -> str:
        step = f"{self.number}.{heading.partition(' ')[0]}"
        return body if len(body) <= SHORT else f"[Folded. read_result has it as step {step}.]"


@dataclass
class Conversation:
    brief: str
    _turns: list[_Turn] = field(default_factory=list)

    def add(self, plan: str, mark: str, results: dict[str, str]) -> None:
        """`mark` is the plan's fingerprint."""
        self._turns.append(_Turn(len(self._turns) + 1, plan, mark, results))
        if self._size > FOLD_AT:
            for turn in self._turns[:-1]:
                turn.is_folded |= self._size > FOLD_TO

    @property
    def _size(self) -> int:
        return sum(turn.size for turn in self._turns)

    def shows(self, mark: str) -> bool:
        """Whether the results of that plan can still be read here."""
        return any(turn.mark == mark and not turn.is_folded for turn in self._turns)

    @property
    def has_folds(self) -> bool:
        return any(turn.is_folded for turn in self._turns)

    def messages(self) -> list[Message]:
        messages = [Message(role="user", content=self.brief)]
        for turn in self._turns:
            messages.append(Message(role="assistant", content=turn.plan))
            messages.append(Message(role="user", content=turn.text))
        return messages
