"""What a language supplies for the proof of a crash: a probe, and its exception handlers."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fixwright.domain.tree import Tree

Action = Literal["ignores", "gives_none", "gives_constant", "falls_back", "fails", "answers"]
"""`fails` passes the exception on or answers 5xx. `answers` is a 4xx or another exception."""

CLIENT_ERROR = re.compile(
    r"(?i)(?<![\w.])(?<!\[:)(?<!\(0, )4[0-2]\d\b|HTTP_4\d\d|bad_?request|not_?found\b|forbidden"
    r"|unauthori[sz]ed|unprocessable|\.conflict\b"
)
_SERVER_ERROR = re.compile(r"(?i)(?<![\w.])50[0-4]\b|HTTP_50\d|server_?error")
_SUCCESS = re.compile(r"(?<![\w.])20[0-4]\b|HTTP_20\d|\.OK\b")
HOUSEKEEPING_NAME = re.compile(
    r"(?i)\b(_?log(?!(?-i:in|ic|o))\w*|console|print\w*|debug|warn\w*|rollback"
    r"|capture_?(exception|message))\b"
)
_HOUSEKEEPING_CALL = re.compile(
    HOUSEKEEPING_NAME.pattern + r"[\w.]*\((?>(?:[^()]|\((?>(?:[^()]|\([^()]*\))*)\))*)\)"
)
PLAIN_ERROR = re.compile(r"(new Error|RuntimeError|Exception)\b")
"""No framework answers such an exception with a 4xx."""
REPLY_FUNCTION = re.compile(
    r"(?i)(^|\.)(jsonify|\w*response|dict|list|set|json|send\w*|end|status|code|resolve)$"
)


class Function(NamedTuple):
    name: str
    first: int
    last: int


@dataclass(frozen=True)
class Probed:
    """A tree that is ready to be run with a probe."""

    tree: Tree
    scratch_files: Mapping[str, bytes]
    functions: Mapping[str, Sequence[Function]] = field(default_factory=dict)
    """The functions of each probed file, unless the probe reports them itself."""


class CrashProbe(ABC):
    """Reports the exceptions that pass through functions, in the form that the gate reads."""

    report: str
    """The scratch file that it writes."""
    mock_frame: re.Pattern[str]
    """Matches the file of a stack frame in a mocking library."""
    library_frame: re.Pattern[str]
    """Matches the file of a stack frame outside the project."""
    stack_has_callers = False
    """A reported stack goes on through the callers of the probed function."""

    @abstractmethod
    def install(self, tree: Tree, paths: Sequence[str], test_files: Sequence[str]) -> Probed:
        """Prepare to watch the functions in `paths` while `test_files` run."""

    def command(self, command: Sequence[str]) -> Sequence[str]:
        """The runner's command, changed so that it loads the probe."""
        return command

    def blind_spot(self, line: str) -> str | None:
        """Why an exception at this line of source cannot be seen, if it cannot."""
        return None

    def is_fixture_file(self, path: str) -> bool:
        """Whether this is test code, though the runner counts it as configuration."""
        return False


@dataclass(frozen=True)
class Handler:
    path: str
    line: int
    action: Action
    block: tuple[int, int] | None = None
    """The lines of the statement that it belongs to. None for a handler of the whole app."""
    catches: Sequence[str] = ()
    """Empty if it catches everything."""
    is_broad: bool = True
    """Any slip in the guarded code would be caught by it."""
    key: object = field(default=None, repr=False)
    """Its syntax, with that of the code that it guards."""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


def action_by_status(text: str, old: str) -> Action | None:
    """What a handler does, by the HTTP status in it. Lines that `old` lacks are read first."""
    text, old = _HOUSEKEEPING_CALL.sub("", text), _HOUSEKEEPING_CALL.sub("", old)
    had = set(map(str.strip, old.splitlines()))
    code = [re.sub(r"(^|\s)(#|//).*", "", line) for line in text.splitlines()]
    for lines in ("\n".join(line for line in code if line.strip() not in had), "\n".join(code)):
        if CLIENT_ERROR.search(lines):
            return "answers"
        if _SUCCESS.search(lines):
            return "gives_constant"
        if _SERVER_ERROR.search(lines):
            return "fails"
    return None


def app_wide(action: Action) -> Action:
    """A framework answers 200 for whatever such a handler gives it without a status."""
    return "ignores" if action in ("gives_none", "gives_constant") else action


def strongest(actions: Sequence[Action]) -> Action:
    if "fails" in actions and {"gives_none", "gives_constant"} & set(actions):
        return "falls_back"  # it picks out some errors, and passes on the rest
    order: list[Action] = ["answers", "fails", "falls_back", "gives_constant", "gives_none"]
    return next((action for action in order if action in actions), "ignores")
