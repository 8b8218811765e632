"""The pages about the installation as a whole: `/registry`, `/skills` and `/memory`."""

import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Literal

from pydantic_core import from_json

from fixwright.capabilities.contract import OPERATOR, Offer
from fixwright.capabilities.registry import Instance
from fixwright.domain.case import Assessment
from fixwright.domain.errors import Refusal
from fixwright.domain.instants import instant
from fixwright.domain.record import JsonObject, Record
from fixwright.harness.skill_files import drift, read_skill_files
from fixwright.mesh.component import load_component
from fixwright.mesh.node import Node
from fixwright.store.memory import Activity, Episode
from fixwright.web.viewer.cases.summary import summary_of
from fixwright.web.viewer.views import Paged, ViewRequest, Views, paged

views = Views()


class Replica(Record):
    instance: str
    url: str
    pid: int
    health: Literal["healthy", "late"]
    """Late once it has missed a heartbeat. When the lease ends, it is no longer listed."""
    lease_ends_at: str


class ComponentStatus(Record):
    name: str
    health: Literal["healthy", "late", "absent"]
    replicas: list[Replica]
    """Empty for the registry, which holds no lease with itself."""
    offered: int
    capabilities: list[Offer]
    missing: list[str]
    """What it is enrolled for, and does not offer now."""


class RegistryPage(Record):
    lease_s: float
    q: str
    """Only the capabilities that have each of these words are listed."""
    components: list[ComponentStatus]


@views.page("/registry", "installation/registry.html", ["q"])
def registry(request: ViewRequest) -> RegistryPage:
    """Every enrolled component, with its replicas and capabilities. `q` searches those."""
    node, settings = request.node, request.node.settings
    leases = defaultdict(list)
    for instance, ends_at in request.store.registrations.leases():
        if instance.realm == settings.mode.realm:
            leases[instance.component].append((instance, ends_at))
    enrolled = {path.stem for path in settings.config.glob("identities/*.json")}

    own = [each.offer for each in load_component(node.name).capabilities.values()]
    itself = ComponentStatus(
        name=node.name,
        health="healthy",
        replicas=[],
        offered=len(own),
        capabilities=own,
        missing=[],
    )
    others = [_component(node, n, leases[n]) for n in sorted(enrolled - {node.name, OPERATOR})]
    words = request.fields.get("q", "").strip()[:200]
    components = [_narrowed(each, words.casefold().split()) for each in (itself, *others)]
    return RegistryPage(lease_s=settings.lease_s, q=words, components=components)


def _narrowed(component: ComponentStatus, words: list[str]) -> ComponentStatus:
    def matches(offer: Offer) -> bool:
        text = f"{component.name} {offer.name} {offer.effect} {offer.description}".casefold()
        return all(word in text for word in words)

    return component.model_copy(update={"capabilities": [*filter(matches, component.capabilities)]})


def _component(node: Node, name: str, leases: list[tuple[Instance, float]]) -> ComponentStatus:
    """A listing is only a row, so only the offers that a caller would trust are shown."""
    try:
        allowed = node.trust.identity(name).named
    except Refusal:
        allowed = []
    listed = (offer for instance, _ in leases for offer in instance.offers)
    offers = {o.name: o for o in listed if o.name in allowed or node.trust.may_find(name, o.name)}

    late_before = time.time() + node.settings.lease_s / 2  # a heartbeat comes every third of it
    replicas = [
        Replica(
            instance=instance.instance,
            url=instance.url,
            pid=instance.pid,
            health="late" if ends_at < late_before else "healthy",
            lease_ends_at=instant(ends_at),
        )
        for instance, ends_at in sorted(leases, key=lambda lease: lease[0].instance)
    ]
    is_healthy = any(each.health == "healthy" for each in replicas)
    return ComponentStatus(
        name=name,
        health="healthy" if is_healthy else "late" if replicas else "absent",
        replicas=replicas,
        offered=len(offers),
        capabilities=list(offers.values()),
        missing=[each for each in allowed if each not in offers],
    )


class SkillVersion(Record):
    version: int
    description: str
    body: str
    digest: str
    roles: list[str]
    """Those that are given this version."""
    built_in: bool
    """Its text is that of the file that came with this release."""


class SkillHistory(Record):
    name: str
    versions: list[SkillVersion]
    """The latest first."""


class SkillsPage(Record):
    skills: list[SkillHistory]
    bindings: dict[str, dict[str, int]]
    drift: list[str]


@views.page("/skills", "installation/skills.html")
def skills(request: ViewRequest) -> SkillsPage:
    """Every version of every skill, the roles' bindings, and drift from the built-in files."""
    held, files = request.store.skills.listed(), read_skill_files(None)
    bindings = {
        role: {s.skill.name: s.version for s in given} for role, given in held.bound.items()
    }
    built_in = {skill.digest for skill in files.skills.values()}

    by_name: dict[str, list[SkillVersion]] = {}
    for (name, version), published in request.store.skills.versions().items():
        entry = SkillVersion(
            version=version,
            roles=[role for role, given in bindings.items() if given.get(name) == version],
            built_in=published.skill.digest in built_in,
            **published.skill.model_dump(exclude={"name"}),
        )
        by_name.setdefault(name, []).insert(0, entry)

    histories = [SkillHistory(name=name, versions=versions) for name, versions in by_name.items()]
    return SkillsPage(skills=histories, bindings=bindings, drift=list(drift(files, held)))


class ServiceAssessment(Assessment):
    service: str


class ParsedEpisode(Episode):
    subject: str
    result: JsonObject
    """The summary taken apart. If it holds no result, all of it is `subject`."""


class CaseActivity(Activity):
    state: str
    """`running`, `parked` or `awaiting_approval`."""


class MemoryPage(Record):
    service: str | None
    services: list[str]
    activity: Paged[CaseActivity]
    assessments: Paged[ServiceAssessment]
    episodes: Paged[ParsedEpisode]


@views.page(
    "/memory", "installation/memory.html", ["service", "activity", "assessments", "episodes"]
)
def memory(request: ViewRequest) -> MemoryPage:
    """Of one `service`, or of all. `activity`, `assessments` and `episodes` are page numbers."""
    remembered, service = request.store.memory, request.fields.get("service")
    assessments = partial(remembered.assessments, service)
    return MemoryPage(
        service=service,
        services=remembered.services(),
        activity=paged(
            request, "activity", partial(remembered.activity, service), partial(_activity, request)
        ),
        assessments=paged(request, "assessments", assessments, _with_service),
        episodes=paged(request, "episodes", partial(remembered.episodes, service), _parse_episode),
    )


def _with_service(row: tuple[str, Assessment]) -> ServiceAssessment:
    return ServiceAssessment(service=row[0], **dict(row[1]))


def _activity(request: ViewRequest, row: Activity) -> CaseActivity:
    """What an agent last said that it does is out of date once its case has stopped to wait."""
    case = next(iter(request.store.cases.among([row.case_id])), None)
    now = summary_of(request, case) if case else None
    if now and (now.asks or now.state == "parked"):
        state = "awaiting_approval" if now.asks else now.state
        return CaseActivity(**dict(row) | {"doing": now.status.cause, "state": state})
    return CaseActivity(state="running", **dict(row))


def _parse_episode(episode: Episode) -> ParsedEpisode:
    """A long summary is stored cut short, in the middle of its JSON."""
    subject, mark, rest = episode.summary.partition("; {")
    for end in (rest, rest.removesuffix("…").rstrip("\\")) if mark else ():
        with suppress(ValueError):
            result = from_json("{" + end, allow_partial="trailing-strings")
            return ParsedEpisode(subject=subject, result=result, **dict(episode))
    return ParsedEpisode(subject=episode.summary, result={}, **dict(episode))
