"""What the repair search found, and what it tried on the way."""

from pydantic import Field

from fixwright.domain.edits import Edit
from fixwright.domain.record import Record


class SearchResult(Record):
    edits: list[Edit] = Field([], description="The fix, with a new test if it needs one; or empty.")
    cause: str = Field("", description="Where the defect is, and what the fix changes.")
    title: str = Field("", max_length=71, description="A title for the pull request.")
    tried: str = Field(description="What was ranked and run, and why near misses were dropped.")
    candidates: int = Field(0, description="How many edits were run.")
    seconds: float = 0
