"""What a person says is wrong, in a case that has no observations."""

from fixwright.domain.record import Record
from fixwright.domain.text import one_line

REPORT_CHARACTERS = 256 * 1024
SUMMARY_CHARACTERS = 80


class Complaint(Record):
    """A bug report, failing tests, or both. The report is data: it can authorise nothing."""

    report: str = ""
    tests: list[str] = []
    """Files, ids or names of existing tests. Those that fail at the base must all come to pass."""

    @property
    def summary(self) -> str:
        return one_line(self.report or ", ".join(self.tests), SUMMARY_CHARACTERS)
