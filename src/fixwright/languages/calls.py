"""What a language supplies to compare old with new: a probe that makes the tests' calls again.

The probe decides nothing. It reports each call with the values in its arguments, and repeats it
with whichever of them the gate has changed.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, TypeAlias

from pydantic import BaseModel

from fixwright.domain.record import Record
from fixwright.domain.tree import Tree
from fixwright.languages.crashes import Probed

ORDERS, REPORT = "calls.json", "calls.jsonl"

Value: TypeAlias = bool | int | float | str | list[int] | None
"""A list stands for a collection, and holds the positions of its items. A date is a number."""
Lines: TypeAlias = tuple[int, int]
"""The first and the last."""


class Variations(Record):
    """First the call is repeated as it was, and then with each change, twice to show chance."""

    changes: Sequence[tuple[int, Value]]
    """A position in the call's `values`, and the value to put there."""
    seconds: float


class Orders(Record):
    changed: Mapping[str, Sequence[Lines]] = {}
    """Every changed source file, with its functions that hold a change."""
    sources: Sequence[str] = ()
    """The project's files, less its tests."""
    deciding: Sequence[str] = ()
    """The test functions whose calls come first."""
    task: Literal["record", "vary", "lines"] = "record"
    variations: Mapping[str, Variations] = {}
    """By a call's key."""
    seconds: float = 0
    """For recording the calls of the tests that do not decide."""


class Answer(BaseModel):
    """A line of the probe's report. It comes out of the sandbox, and is untrusted."""

    key: str = ""
    """The same for the same call in any run. A line with none gives only `lines`."""
    variation: int | None = None
    """A position in `Variations.changes`."""
    test: str = ""
    case: str = ""
    """The test function, and its id with its case. Empty if the probe cannot tell."""
    function: str = ""
    is_outer: bool = False
    """A test made the call, and not the project."""
    call: str = ""
    values: list[tuple[str, Value]] = []
    """Each with its place in the arguments. Only for a call as the test made it."""
    result: str = ""
    """Equal for equal results. If `raised` is set, the message."""
    raised: str = ""
    origin: str = ""
    """The project's function that the exception came from."""
    is_deliberate: bool = False
    """The project's own statement raised it."""
    hangs: bool = False
    is_blind: bool = False
    """Something stopped the probe during a test."""
    lines: dict[str, list[int]] = {}
    """Those that ran, in the changed files."""

    @property
    def outcome(self) -> str:
        """What is compared. A message may be reworded."""
        if self.hangs:
            return "no answer in time"
        return f"raises {self.raised}" if self.raised else self.result

    @property
    def returns(self) -> bool:
        return not (self.raised or self.hangs)


class CallProbe(ABC):
    @abstractmethod
    def install(self, tree: Tree, orders: Orders) -> Probed:
        """The caller adds the orders, as the scratch file `ORDERS`."""

    @abstractmethod
    def command(self, command: Sequence[str]) -> Sequence[str]:
        """The runner's command, changed so that it loads the probe."""

    @abstractmethod
    def statements(self, path: str, text: str) -> Sequence[Lines]:
        """The statements in functions that the probe can see run, without those inside them."""
