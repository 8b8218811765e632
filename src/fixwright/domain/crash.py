"""Where in the repository a crash happened."""

from fixwright.domain.record import Record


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
