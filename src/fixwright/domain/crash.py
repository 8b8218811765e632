"""Where in the repository a crash happened."""

from itertools import groupby

from fixwright.domain.record import Record
from fixwright.domain.text import counted


class CrashSite(Record):
    """An exception and the innermost function of the repository that it passed through.

    Lines are those of the case's base, and the path is relative to the profile's `root`.
    """

    type: str
    path: str
    function: str
    """Empty for a function that has no name."""
    line: int | None
    lines: tuple[int, int] | None
    """The first and last line of that function, if it was found."""


class LocatedFrame(Record):
    path: str
    """From `root` if it is in the repository."""
    function: str
    line: int | None
    in_repository: bool = False
    is_dependency: bool = False

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        is_known = self.in_repository or self.is_dependency
        note = "" if is_known else " (not found in the repository)"
        return f"{place} in {self.function or '<anonymous>'}{note}"


class Excerpt(Record):
    """The source of one frame."""

    path: str
    first: int
    last: int
    line: int | None
    text: str
    variables: dict[str, object]
    commits: list[str]
    """The last few that touched these lines."""

    @property
    def numbered(self) -> str:
        """With an arrow at the frame's line."""
        width = len(str(self.last))
        return "\n".join(
            f"{'→' if number == self.line else ' '} {number:>{width}}  {text}"
            for number, text in enumerate(self.text.split("\n"), self.first)
        )

    @property
    def failing_line(self) -> str:
        lines = self.text.split("\n")[self.line - self.first :] if self.line else []
        return lines[0].strip() if lines else ""


class Crash(Record):
    """One occurrence, with stand-ins for what is private."""

    observation: str
    type: str
    message: str
    frames: list[LocatedFrame]
    """The outermost first."""
    related: list[str]
    """The exceptions that caused it, or that it was wrapped in."""
    site: CrashSite | None
    excerpts: list[Excerpt]
    """The innermost first."""

    @property
    def trace(self) -> str:
        """Of each run of dependencies' frames, only the last is spelt out."""
        lines = []
        for is_dependency, frames in groupby(self.frames, lambda each: each.is_dependency):
            run = [text for text, _ in groupby(map(str, frames))]
            if is_dependency and run[1:]:
                run = [f"({counted(len(run) - 1, 'frame')} in dependencies)", run[-1]]
            lines += [f"  {each}" for each in run]
        chained = (f"Chained with {each}" for each in self.related)
        return "\n".join([*lines, f"{self.type}: {self.message}".rstrip(": "), *chained])
