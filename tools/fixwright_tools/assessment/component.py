"""The assessment tool's capabilities."""

from fixwright.capabilities.assessment import (
    Assessments,
    FindAssessments,
    GetAssessment,
    RecordAssessment,
)
from fixwright.domain.case import Assessment
from fixwright.domain.errors import Refusal
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call

component = Component("assessment")

LISTED = 5


@component.capability(effect="read", roles=["coordinator"])
def find_assessments(call: Call, ask: FindAssessments) -> Assessments:
    """Earlier decisions on observations like these. An expired one no longer stands."""
    group = ask.group or call.case.trigger.key
    return Assessments(
        assessments=call.store.assessments.of_group(call.profile.service, group, LISTED)
    )


@component.capability(effect="read", roles=["coordinator"], planned=False)
def get_assessment(call: Call, ask: GetAssessment) -> Assessment:
    """One decision about this service."""
    if found := call.store.assessments.get(call.profile.service, ask.id):
        return found
    raise Refusal("not_found", f"There is no assessment {ask.id}.")


@component.capability(effect="write", roles=["coordinator"], planned=False)
def record_assessment(call: Call, ask: RecordAssessment) -> Assessment:
    """Keep a decision about the case's group. The profile says how long it stands."""
    stands_s = call.profile.assessments.recheck_after_s
    return call.store.assessments.record(
        call.id, call.case, call.caller, ask.decision, ask.facts, stands_s
    )
