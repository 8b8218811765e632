"""The registry: the catalog of live components, the skills, and the routes for outside callers."""

import time

from fixwright.capabilities.contract import ANYONE, OPERATOR, Done
from fixwright.capabilities.registry import (
    Addresses,
    Answered,
    BindSkills,
    Catalog,
    CreateViewerToken,
    DecideAction,
    Decided,
    DecidePush,
    Deregister,
    Discover,
    Heartbeat,
    Instance,
    IssuedToken,
    ListSkills,
    ListViewerTokens,
    Locate,
    PublishSkill,
    Register,
    RevokeViewerToken,
    Skills,
    SkillVersion,
    TokenList,
)
from fixwright.domain.errors import Refusal
from fixwright.domain.skill import read_skill
from fixwright.domain.spend import DAY_S
from fixwright.ingest import settling
from fixwright.mesh import decisions
from fixwright.mesh.client import REGISTRY
from fixwright.mesh.component import Component
from fixwright.mesh.node import Call
from fixwright.web import intakes, metrics, submissions, webhook_routes
from fixwright.web.viewer import routes as viewer_routes
from fixwright.web.viewer.auth import Authenticator

component = Component(REGISTRY, missing_page=viewer_routes.missing_page)
component.routers += [
    module.routes
    for module in (
        intakes,
        submissions,
        webhook_routes,
        metrics,
        viewer_routes,
    )
]
component.background(settling)


def _alive(call: Call) -> list[Instance]:
    realm = call.node.settings.mode.realm
    return [each for each in call.store.registrations.alive() if each.realm == realm]


@component.capability(effect="write", roles=[ANYONE], planned=False)
def register(call: Call, ask: Register) -> Done:
    """List the caller's capabilities until its lease runs out."""
    others = [each for each in _alive(call) if each.component != call.caller]
    taken = {o.name: each.component for each in others for o in each.offers if not o.service}
    trust = call.node.trust
    offers = []
    for offer in ask.offers:
        if not trust.may_offer(call.caller, offer.name):
            if trust.identity(call.caller).has_prefix_of(offer.name):
                continue  # another component has that name; the other offers still stand
            raise Refusal("forbidden", f"{call.caller} may not offer {offer.name}.")
        if offer.name in taken:
            raise Refusal("conflict", f"{taken[offer.name]} already offers {offer.name}.")
        offers.append(offer)

    listing = dict(ask) | {"offers": offers}
    instance = Instance(component=call.caller, realm=call.node.settings.mode.realm, **listing)
    call.store.registrations.add(instance, call.node.settings.lease_s)
    return Done()


@component.capability(effect="write", roles=[ANYONE], planned=False)
def heartbeat(call: Call, ask: Heartbeat) -> Done:
    """Renew the caller's lease."""
    if not call.store.registrations.renew(call.caller, ask.instance, call.node.settings.lease_s):
        raise Refusal("not_found", "The lease has run out. Register again.")
    return Done()


@component.capability(effect="write", roles=[ANYONE], planned=False)
def deregister(call: Call, ask: Deregister) -> Done:
    """Leave the catalog now."""
    call.store.registrations.remove(call.caller, ask.instance)
    return Done()


@component.capability(effect="read", roles=[ANYONE], planned=False)
def discover(call: Call, ask: Discover) -> Catalog:
    """Every live instance, with what it offers."""
    return Catalog(instances=_alive(call))


@component.capability(effect="read", roles=[ANYONE], planned=False)
def locate(call: Call, ask: Locate) -> Addresses:
    """Every live instance's address, with only the names of what it offers."""
    return Catalog(instances=_alive(call)).addresses()


@component.capability(effect="write", roles=[OPERATOR], planned=False)
def publish_skill(call: Call, ask: PublishSkill) -> SkillVersion:
    """Add a version of a skill. That binds it to nobody."""
    try:
        return call.store.skills.publish(read_skill(ask.text))
    except ValueError as error:
        raise Refusal("invalid_arguments", str(error)) from None


@component.capability(effect="write", roles=[OPERATOR], planned=False)
def bind_skills(call: Call, ask: BindSkills) -> Done:
    """Give a role exactly these versions, from its next execution on."""
    call.store.skills.bind(ask.role, ask.versions)
    return Done()


@component.capability(effect="read", roles=[ANYONE], planned=False)
def list_skills(call: Call, ask: ListSkills) -> Skills:
    """The latest version of each skill, and the versions that each role is given."""
    return call.store.skills.listed()


@component.capability(effect="write", roles=[OPERATOR], planned=False)
def decide_push(call: Call, ask: DecidePush) -> Decided:
    """Sign a person's answer to the case's held push. The first answer stands."""
    return decisions.decide_push(call, ask.by, approved=ask.approved, reason=ask.reason)


@component.capability(effect="write", roles=[OPERATOR], planned=False)
def decide_action(call: Call, ask: DecideAction) -> Answered:
    """Sign a person's answer to a destructive call. The first answer stands."""
    return decisions.decide_action(
        call, ask.by, approved=ask.approved, seen=ask.seen, reason=ask.reason
    )


@component.capability(effect="write", roles=[OPERATOR], planned=False)
def create_viewer_token(call: Call, ask: CreateViewerToken) -> IssuedToken:
    """Let a person into the viewer. The token is in this reply, and nowhere else."""
    expires_at = time.time() + ask.days * DAY_S if ask.days else None
    record, token = Authenticator(call.node).grant(ask.name, ask.role, expires_at, call=call.id)
    return IssuedToken(record=record, token=token)


@component.capability(effect="read", roles=[OPERATOR], planned=False)
def list_viewer_tokens(call: Call, ask: ListViewerTokens) -> TokenList:
    """Who has been given a token, oldest first."""
    return TokenList(tokens=call.store.viewer_tokens.listed())


@component.capability(effect="write", roles=[OPERATOR], planned=False)
def revoke_viewer_token(call: Call, ask: RevokeViewerToken) -> TokenList:
    """End the token with that id, or else every token in that name. Lists those that it ended."""
    tokens = call.store.viewer_tokens
    known = tokens.listed()
    meant = [t for t in known if t.id == ask.which] or [t for t in known if t.name == ask.which]
    if not meant:
        message = f"No token has the id or name {ask.which[:200]}. `fixwright token list` has them."
        raise Refusal("not_found", message)
    ending = {each.id for each in meant if each.revoked_at is None}
    for token_id in ending:
        tokens.revoke(token_id)
    return TokenList(tokens=[each for each in tokens.listed() if each.id in ending])
