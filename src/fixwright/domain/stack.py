"""An exception as a service reported it. Paths are the deployed ones, and all of it is private."""

import re
from functools import lru_cache
from typing import Annotated

from pydantic import Field

from fixwright.domain.record import Record

MOST_FRAMES = 100
MESSAGE_CHARACTERS = 4_000

Label = Annotated[str, Field(max_length=500)]

_INSTALLED = re.compile(
    r""".*(?:^|[/\\])(?:(?:site|dist)-packages|node_modules|pkg/mod|vendor(?=/.*\.go$))[/\\](?P<within>.+)
    | .*@v\d[^/]*/.*\.go$
    | (?:node:|internal/.*\.js$|<|native$)
    | .*[/\\](?:lib(?:64)?/python[\d.]+|Python\d+\\Lib|(?:local|lib)/go[-\d.]*/src)[/\\]""",
    re.VERBOSE,
)
_installed = lru_cache(maxsize=4_096)(_INSTALLED.match)
_DECORATION = re.compile(r"^(?:async |new )+| \[as .*|\[\.\.\.\]")
_NAME = re.compile(r"(?!func\d+$)(?!\d)[\w$#]+")


class Frame(Record):
    path: Label
    function: Label = ""
    """Empty for a function that has no name."""
    line: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    column: Annotated[int, Field(ge=0, lt=2**31)] | None = None
    """From 1. Only a source map needs it."""
    variables: dict[str, object] = {}
    """JSON values. What is not JSON is its `repr`."""

    @property
    def name(self) -> str:
        """The function as the source spells it, without its class or package. Empty if unnamed."""
        name = _DECORATION.sub("", self.function).rpartition(".")[2]
        return name if _NAME.fullmatch(name) else ""

    @property
    def owner(self) -> str:
        """The class or object that the runtime gives before its name, if any."""
        return _DECORATION.sub("", self.function).rpartition(".")[0].rpartition(".")[2]

    @property
    def is_installed(self) -> bool:
        """It lies in the runtime or among the installed packages, as a service's own code may."""
        return _installed(self.path) is not None

    @property
    def import_path(self) -> str | None:
        """Of an installed package's file: its path below the folder that holds the packages."""
        found = _installed(self.path)
        return found["within"] if found else None


class Raised(Record):
    type: Annotated[Label, Field(min_length=1)]
    """With its module if that is known, as in `sqlalchemy.exc.IntegrityError`."""
    message: Annotated[str, Field(max_length=MESSAGE_CHARACTERS)] = ""
    frames: Annotated[list[Frame], Field(max_length=MOST_FRAMES)] = []
    """The outermost first, so the last is where it was raised."""
    handled: bool = False
    """The service's own code caught it. It is then a crash only if its request failed."""
    cause: "Raised | None" = None

    @property
    def name(self) -> str:
        """The type without its module, which senders spell in different ways."""
        return self.type.rpartition(".")[2] or self.type

    @property
    def chain(self) -> list["Raised"]:
        """Itself, then its cause, and so on."""
        return [self, *(self.cause.chain if self.cause else [])]
