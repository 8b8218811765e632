"""The evidence tool's capabilities."""

from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.evidence import (
    FeedPage,
    FindPrivate,
    GetRelease,
    GetReplaySet,
    GetRoutes,
    GetRules,
    GetStoredRecord,
    GetSuspects,
    PrivateValues,
    ProposedCheck,
    ReadFeed,
    Release,
    Routes,
    ServiceRules,
    StoredRecord,
    Suspects,
    TryCheck,
)
from fixwright.capabilities.preflight import Checks, Preflight
from fixwright.domain.errors import Refusal
from fixwright.domain.privacy import route_of
from fixwright.domain.suspects import ReplaySet
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright_tools.evidence import preflight, proposals, service
from fixwright_tools.evidence.masking import (
    masked_release,
    private_values_in,
    secret_of,
    vocabulary_for,
)
from fixwright_tools.evidence.sample import CaseSample

component = Component("evidence")


@component.capability(effect="read", roles=["coordinator", "workspace", OPERATOR], planned=False)
def read_feed(call: Call, ask: ReadFeed) -> FeedPage:
    """One page of the service's feed, private fields and all: it is for rules and replay."""
    return service.read_feed(call.profile, ask.after, ask.limit)


@component.capability(
    effect="read",
    roles=["coordinator", "repair", "review", "workspace", "publication"],
    planned=False,
)
def get_suspects(call: Call, ask: GetSuspects) -> Suspects:
    """A varied sample of the case's observations, with stand-ins for private values."""
    sample = CaseSample(call)
    return Suspects(
        count=call.store.observations.count(call.case.id),
        sample=sample.suspects(),
        through=sample.ids.through,
        transcript=sample.transcript(),
    )


@component.capability(effect="read", roles=["coordinator"], planned=False)
def get_routes(call: Call, ask: GetRoutes) -> Routes:
    """Each operation as a public route, with one placeholder for every id or private segment."""
    words = vocabulary_for(call)
    return Routes(routes=[route_of(each, words) for each in ask.operations])


@component.capability(effect="read", roles=["workspace"], planned=False)
def get_replay_set(call: Call, ask: GetReplaySet) -> ReplaySet:
    """That sample, some healthy observations and the earlier ones related to both, as they came."""
    return CaseSample(call).replay_set


@component.capability(effect="read", roles=["coordinator", "publication"])
def get_stored_record(call: Call, ask: GetStoredRecord) -> StoredRecord:
    """What the service really stored for an observation."""
    sample = CaseSample(call)
    record_id = sample.observation(ask.observation).record_id
    if record_id is None:
        raise Refusal("not_found", f"Observation {ask.observation} names no record.")
    stored = service.read_record(call.profile, record_id)
    return StoredRecord(observation=ask.observation, stored=sample.masked_record(stored))


@component.capability(effect="read", roles=["publication", "coordinator"], planned=False)
def find_private(call: Call, ask: FindPrivate) -> PrivateValues:
    """The private values that a text holds."""
    if ask.case and call.store.cases.get(ask.case).service != call.profile.service:
        raise Refusal("forbidden", f"Case {ask.case} is of another service.")
    return PrivateValues(found=private_values_in(call, ask))


@component.capability(effect="read", roles=["coordinator"])
def get_release(call: Call, ask: GetRelease) -> Release:
    """The revision, image and settings that the service reports."""
    reported = service.read_release(call.profile)
    return Release(reported=masked_release(reported, vocabulary_for(call), secret_of(call)))


@component.capability(effect="read", roles=["coordinator", "repair"])
def get_rules(call: Call, ask: GetRules) -> ServiceRules:
    """The owner's rules, in CEL."""
    return ServiceRules(
        rules=[rule.model_dump(exclude_defaults=True) for rule in call.profile.rules]
    )


@component.capability(effect="read", roles=["repair"], planned=False)
def try_check(call: Call, ask: TryCheck) -> ProposedCheck:
    """What a proposed rule or check makes of the traffic around the case's sample."""
    return proposals.tried(CaseSample(call), ask.text)


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def preflight_evidence(call: Call, ask: Preflight) -> Checks:
    """Try the feed, the rules against it, and the record and release routes."""
    stored = call.store.observations.newest(call.profile.service, preflight.READ)
    return Checks(checks=preflight.checks(call.profile, stored))
