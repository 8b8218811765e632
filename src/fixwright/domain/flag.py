"""What is wrong with an observation by the OpenAPI file, or by the requests before it."""

from collections.abc import Mapping

from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.observation import Observation
from fixwright.domain.record import Record
from fixwright.domain.rules import Breach


class Flag(Record):
    """It holds no value, so that erasing an observation leaves none behind in another."""

    observation: str
    operation: str
    """As the profile or the OpenAPI file spells it."""
    rule: str
    """The check's name, or the place in the schema."""
    field: str
    must: str
    """What is asked of the field, such as "must be an integer"."""
    after: list[str] = []
    """The earlier observations that show it."""
    expected_at: str | None = None
    """Where the last of those has the right value."""

    def __str__(self) -> str:
        return f"{self.field} {self.must}"

    def breach(self, observations: Mapping[str, Observation]) -> Breach:
        got = lookup(vars(observations[self.observation]), self.field)
        values = {"missing": self.field} if got is MISSING else {"got": got}
        if self.expected_at and (earlier := observations.get(self.after[-1])):
            values["expected"] = lookup(vars(earlier), self.expected_at)
        return Breach(rule=self.rule, field=self.field, condition=self.must, **values)
