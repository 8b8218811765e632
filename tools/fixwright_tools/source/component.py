"""The source tool's capabilities."""

from functools import cache
from pathlib import Path

from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.preflight import Checks, Preflight
from fixwright.capabilities.source import (
    Commits,
    CompareRevisions,
    Comparison,
    ContractText,
    DescribeOperations,
    Description,
    Excerpts,
    FileText,
    FindLeads,
    FindReferences,
    Guides,
    ListCommits,
    ListFiles,
    Listing,
    LocateCrash,
    LocatedCrash,
    MappedStack,
    MappedStacks,
    MapStacks,
    MoveBase,
    OpenApiFile,
    OutlineFile,
    ReadContract,
    ReadConventions,
    ReadDefinition,
    ReadFile,
    ReadHistory,
    ReadOpenApi,
    ReadVocabulary,
    ResolveRevisions,
    Revisions,
    SearchCode,
    Snapshot,
    StartingPoints,
    TakeSnapshot,
)
from fixwright.domain.privacy import Vocabulary
from fixwright.domain.record import digest_of
from fixwright.forges import mirror_for
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright.source import guides, reading
from fixwright.source.checkout import Checkout, resolve
from fixwright.source.definitions import outline
from fixwright.source.openapi import described, openapi_file
from fixwright.source.stacks import Release, describe_crash
from fixwright_tools.source import preflight

component = Component("source")

READERS = ["repair", "review"]


@component.capability(
    effect="read", roles=["coordinator", "workspace", "publication"], planned=False
)
def resolve_revisions(call: Call, ask: ResolveRevisions) -> Revisions:
    """The commits that the case is pinned to."""
    return _checkout(call, ask.reported).revisions


@component.capability(effect="write", roles=["workspace"], planned=False)
def move_base(call: Call, ask: MoveBase) -> Revisions:
    """Pin the case to the base branch as it is now."""
    checkout = _checkout(call)
    pins = call.records.revisions.all()
    if checkout.revisions.base != ask.off:
        return checkout.revisions
    moved = resolve(call.profile, checkout.mirror, checkout.revisions.reported)
    return call.records.revisions.add(str(len(pins)), moved)


@component.capability(effect="read", roles=["coordinator", *READERS])
def read_contract(call: Call, ask: ReadContract) -> ContractText:
    """More of the contract."""
    whole = ContractText(path=call.profile.contract.path, text=_checkout(call).contract())
    call.records.contracts.add(digest_of(whole.plain()), whole)  # for the case's page
    # Most samples hold no defect, so the first look at one is kept cheap.
    is_a_first_look = call.case.policy.is_unjudged and not call.records.findings.all()
    most = guides.CONTRACT_CHARACTERS // (5 if is_a_first_look else 1)
    text, omitted = guides.contract_about(whole.text or "", ask.about, most)
    return ContractText(path=whole.path, text=text or None, omitted=omitted)


@component.capability(effect="read", roles=["coordinator"], planned=False)
def read_openapi(call: Call, ask: ReadOpenApi) -> OpenApiFile:
    """The OpenAPI file, or why it cannot be used."""
    file = openapi_file(_checkout(call))
    return OpenApiFile(version=file.version) if file.version == ask.known else file


@component.capability(effect="read", roles=["coordinator", *READERS], planned=False)
def describe_operations(call: Call, ask: DescribeOperations) -> Description:
    """What the OpenAPI file says about those requests."""
    file = openapi_file(_checkout(call))
    return Description(text=described(file, ask.observations, with_schema=ask.with_schema))


@component.capability(effect="read", roles=["evidence"], planned=False)
def read_vocabulary(call: Call, ask: ReadVocabulary) -> Vocabulary:
    """The literals and identifiers of the source, the contract and the rules."""
    checkout = _checkout(call)
    if call.scope.case:  # at its first base, so that its stand-ins stay the same if the base moves
        first = next(iter(call.records.revisions.all().values()))
        checkout = Checkout(call.profile, checkout.mirror, first)
    return checkout.vocabulary()


@component.capability(effect="read", roles=READERS, planned=False)
def read_conventions(call: Call, ask: ReadConventions) -> Guides:
    """The repository's guidance for agents and for contributors."""
    checkout = _checkout(call)
    found = list(guides.conventions(checkout, ask.paths))
    return Guides(found=found, others=guides.other_guides(checkout, found))


@component.capability(effect="read", roles=READERS, planned=False)
def find_leads(call: Call, ask: FindLeads) -> StartingPoints:
    """The files and definitions that a text points to."""
    return reading.find_leads(_checkout(call), ask.text)


@component.capability(effect="read", roles=["repair"])
def list_files(call: Call, ask: ListFiles) -> Listing:
    """With their numbers of lines."""
    return reading.list_files(_checkout(call), ask.under)


@component.capability(effect="read", roles=READERS)
def read_file(call: Call, ask: ReadFile) -> FileText:
    """Up to 400 lines."""
    return reading.read_lines(_files_of(call, ask.candidate), ask.path, ask.start, ask.end)


@component.capability(effect="read", roles=READERS)
def read_definition(call: Call, ask: ReadDefinition) -> Excerpts:
    """Its source."""
    return reading.read_definition(_files_of(call, ask.candidate), ask.name, ask.under)


@component.capability(effect="read", roles=["repair"])
def find_references(call: Call, ask: FindReferences) -> Listing:
    """Each use, with the definition that it is in."""
    return reading.find_references(_files_of(call, ask.candidate), ask.name, ask.under)


@component.capability(effect="read", roles=READERS)
def search_code(call: Call, ask: SearchCode) -> Listing:
    """Matching lines, with `context` around each."""
    return reading.search(_files_of(call, ask.candidate), ask.pattern, ask.under, ask.context)


@component.capability(effect="read", roles=["repair"])
def outline_file(call: Call, ask: OutlineFile) -> Listing:
    """Its definitions, with their lines."""
    return reading.listing(outline(ask.path, _checkout(call).text(ask.path)))


@component.capability(effect="read", roles=["repair"])
def read_history(call: Call, ask: ReadHistory) -> Listing:
    """The last commits to a path."""
    return reading.history(_checkout(call), ask.path, ask.commit)


@component.capability(effect="read", roles=["coordinator"], planned=False)
def map_stacks(call: Call, ask: MapStacks) -> MappedStacks:
    """What each of these exceptions groups by."""
    checkout = _checkout(call)
    releases = {name: Release(checkout, name) for name in {each.revision for each in ask.stacks}}
    mapped = []
    for stack in ask.stacks:
        release = releases[stack.revision]
        raised = release.culprit(stack.exception)
        mapped.append(MappedStack(type=raised.name, places=release.places(raised)))
    return MappedStacks(stacks=mapped)


@component.capability(
    effect="read", roles=["coordinator", *READERS, "workspace", "publication"], planned=False
)
def locate_crash(call: Call, ask: LocateCrash) -> LocatedCrash:
    """The newest exception of the case's sample, with its frames as they lie at the base."""
    shown = call.records.shown.get()
    seen = [each for each in shown.observations if each.suspect] if shown else []
    if not (seen and call.case.policy.is_crash):
        return LocatedCrash(crash=None)
    checkout = _checkout(call)
    return call.records.crashes.get_or_create(
        call.records.base_name, lambda: LocatedCrash(crash=describe_crash(checkout, seen[-1]))
    )


@component.capability(effect="read", roles=["operations"], planned=False)
def compare_revisions(call: Call, ask: CompareRevisions) -> Comparison:
    """What changed in the service's folder between two deployed revisions."""
    mirror = mirror_for(call.profile, _cache(call))
    return reading.compare(mirror, call.profile, ask.before, ask.after)


@component.capability(effect="read", roles=["workspace"], planned=False)
def list_commits(call: Call, ask: ListCommits) -> Commits:
    """The base branch's commits from `since` to `until`, to bisect."""
    return Commits(commits=_checkout(call).commits(ask.since, ask.until))


@component.capability(effect="read", roles=["workspace"], planned=False)
def take_snapshot(call: Call, ask: TakeSnapshot) -> Snapshot:
    """The service's files at a commit, without their history, stored by digest."""
    checkout = _checkout(call)
    commit = ask.commit or checkout.revisions.base
    return checkout.snapshot(commit, call.store.blobs.put, _cache(call))


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def preflight_source(call: Call, ask: Preflight) -> Checks:
    """Try the repository, the service's part of it, the contract and the reported revision."""
    return Checks(checks=preflight.checks(call, cache(lambda: _checkout(call))))


def _checkout(call: Call, reported: str | None = None) -> Checkout:
    """At the case's pinned revisions. Outside a case, at the base branch as it is now."""
    profile = call.profile
    mirror = mirror_for(profile, _cache(call))
    if call.scope.case is None:
        return Checkout(profile, mirror, resolve(profile, mirror, reported))

    def pin() -> Revisions:
        newest = call.store.observations.of_case(call.case.id, 2)
        return resolve(profile, mirror, newest[-1].revision if newest else None)

    revisions = call.records.revisions.get_or_create(call.records.base_name, pin)
    return Checkout(profile, mirror, revisions)


def _files_of(call: Call, candidate: str | None) -> Checkout:
    checkout = _checkout(call)
    if candidate is None:
        return checkout
    return checkout.with_patch(call.records.patch(candidate, on=checkout.revisions.base))


def _cache(call: Call) -> Path:
    return call.node.settings.cache / "source"
