"""What tells a repair from any other edit. The search knows its judge only through this."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from fixwright.domain.edits import Edit
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.search.ranking import Spectrum
from fixwright_tools.workspace.search.splices import Splice


class Flaw(StrEnum):
    """Why an edit was dropped, in words that follow a count."""

    CRASHED = "crashed"
    HUNG = "hung"
    NO_HELP = "mended nothing"
    DISTURBS = "changed a healthy result"
    BREAKS_ANOTHER = "broke another rule"
    BREAKS_VARIED = "broke the rules for a varied request"
    COINCIDENCE = "fitted only the observed values"
    LITTERS = "left dead code behind"
    OUT_OF_SCOPE = "went outside the allowed changes"
    BREAKS_TESTS = "broke an existing test"
    UNPROVED = "could not be shown by a regression test"


@dataclass(frozen=True)
class Fit:
    """How well one edit does."""

    flaw: Flaw | None = None
    mended: tuple[str, ...] = ()
    varied_mended: int = 0
    varied_failing: int = 0
    """How many variations of what it mends fail in the same way on the base."""
    varied_disturbed: int = 0
    """How many variations that kept the rules get another result, which also keeps them."""


@dataclass(frozen=True)
class Symptom:
    """What the oracle saw on the base."""

    failing: Sequence[str]
    """The ids of what has to be mended."""
    checks: Sequence[str]
    """The names of the checks that they fail."""
    spectra: Sequence[Spectrum]
    literals: Sequence[object]


class CannotSearch(Exception):
    """There is nothing to judge edits by. The message says why, for a person."""


class Oracle(Protocol):
    @property
    def symptom(self) -> Symptom: ...

    def judge(self, edits: Sequence[Sequence[Splice]], deadline: float) -> list[Fit]:
        """How each edit of the base does, in order and as far as time allows."""
        ...

    def checks_mended(self, fit: Fit) -> list[str]: ...

    def regression_test(self, repaired: Tree, fit: Fit) -> Edit | None:
        """A new test file that should fail on the base and pass on `repaired`."""
        ...
