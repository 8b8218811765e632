"""Finding components, the skills that their roles are given, and what people may do."""

from pydantic import Field, field_validator

from fixwright.capabilities.contract import Ask, Done, Offer, ReplyT
from fixwright.domain.record import Record
from fixwright.domain.skill import Skill
from fixwright.domain.viewers import LONGEST_NAME, Role, ViewerToken, is_name


class RegistryAsk(Ask[ReplyT]):
    """Goes to the configured address, since the registry cannot be found through itself."""


class Register(RegistryAsk[Done]):
    instance: str
    url: str
    pid: int
    offers: list[Offer]


class Heartbeat(RegistryAsk[Done]):
    instance: str


class Deregister(RegistryAsk[Done]):
    instance: str


class Address(Record):
    component: str
    url: str
    capabilities: list[str]


class Addresses(Record):
    """All that a caller needs of the catalog, which with its schemas is many times the size."""

    instances: list[Address]


class Instance(Record):
    component: str
    instance: str
    url: str
    pid: int
    offers: list[Offer]
    realm: str = ""

    def address(self) -> Address:
        names = [offer.name for offer in self.offers]
        return Address(component=self.component, url=self.url, capabilities=names)


class Catalog(Record):
    instances: list[Instance]

    def addresses(self) -> Addresses:
        return Addresses(instances=[instance.address() for instance in self.instances])

    def planned_for(self, role: str, service: str | None = None) -> dict[str, Offer]:
        """What that role's planner may use, in an order that keeps its prompt cacheable."""
        instances = sorted(self.instances, key=lambda instance: instance.component)
        offers = [offer for instance in instances for offer in instance.offers]
        shared = {offer.name: offer for offer in offers if offer.service is None}
        own = [each for each in offers if each.service == service and each.name not in shared]
        usable = (each for each in [*shared.values(), *own] if each.planned and each.serves(role))
        return {offer.name: offer for offer in usable}


class Discover(RegistryAsk[Catalog]):
    pass


class Locate(RegistryAsk[Addresses]):
    pass


class SkillVersion(Record):
    skill: Skill
    version: int


class PublishSkill(RegistryAsk[SkillVersion]):
    text: str


class BindSkills(RegistryAsk[Done]):
    role: str
    versions: dict[str, int]


class Skills(Record):
    latest: list[SkillVersion]
    bound: dict[str, list[SkillVersion]]


class ListSkills(RegistryAsk[Skills]):
    pass


class Decided(Record):
    candidate: str
    approved: bool


class DecidePush(RegistryAsk[Decided]):
    approved: bool
    by: str = Field(min_length=1, max_length=200)
    reason: str = ""


class Answered(Record):
    action: str
    summary: str
    approved: bool
    by: str


class DecideAction(RegistryAsk[Answered]):
    seen: str
    """The digest of the action that the person was shown."""
    approved: bool
    by: str = Field(min_length=1, max_length=200)
    reason: str = ""


class IssuedToken(Record):
    record: ViewerToken
    token: str = Field(repr=False)


class CreateViewerToken(RegistryAsk[IssuedToken]):
    name: str
    role: Role = "reader"
    days: int | None = Field(None, ge=1, le=3_650)

    @field_validator("name")
    @classmethod
    def _readable(cls, name: str) -> str:
        if not is_name(name):
            raise ValueError(f"write one line of up to {LONGEST_NAME} characters")
        return name


class TokenList(Record):
    tokens: list[ViewerToken]


class ListViewerTokens(RegistryAsk[TokenList]):
    pass


class RevokeViewerToken(RegistryAsk[TokenList]):
    which: str
    """A token's id, or a name."""
