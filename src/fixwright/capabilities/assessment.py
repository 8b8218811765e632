"""Decisions about a group of observations."""

from pydantic import Field

from fixwright.capabilities.contract import Ask
from fixwright.domain.case import Assessment
from fixwright.domain.record import Record


class Assessments(Record):
    assessments: list[Assessment]
    """The newest first."""


class FindAssessments(Ask[Assessments]):
    group: str | None = Field(None, description="default: this case's")


class GetAssessment(Ask[Assessment]):
    id: int


class RecordAssessment(Ask[Assessment]):
    decision: str = Field(max_length=200)
    facts: list[str] = Field(max_length=20)
