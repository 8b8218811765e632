"""Puts what has come in into its final group, which takes a look at the repository."""

from collections.abc import Collection

from fixwright.capabilities.source import MappedStack, MapStacks, Stack
from fixwright.domain.failures import server_status
from fixwright.domain.observation import Observation
from fixwright.domain.outage import is_outage
from fixwright.domain.routes import without_ids
from fixwright.domain.stack import Raised
from fixwright.domain.trigger import ExceptionTrigger, ServerErrorTrigger, Trigger
from fixwright.mesh.node import Node
from fixwright.mesh.tokens import Scope

AT_ONCE = 100


def group_crashes(node: Node, service: str) -> None:
    crashes = node.store.crashes
    while pending := crashes.ungrouped(service, AT_ONCE):
        stacks = {
            fingerprint: Stack(revision=each.revision, exception=_bare(each.exception))
            for fingerprint, each in pending.items()
            if each.exception
        }
        ask, scope = MapStacks(stacks=[*stacks.values()]), Scope(service=service)
        mapped = dict(zip(stacks, node.mesh.ask(ask, scope).stacks if stacks else (), strict=True))
        routes = _routes(node, service, {each.operation for each in pending.values()})
        triggers = {
            fingerprint: _trigger(service, each, mapped.get(fingerprint), routes[each.operation])
            for fingerprint, each in pending.items()
        }
        crashes.regroup(service, triggers)


def _routes(node: Node, service: str, operations: Collection[str]) -> dict[str, str]:
    return {each: without_ids(each) for each in operations}


def _trigger(service: str, seen: Observation, stack: MappedStack | None, route: str) -> Trigger:
    if stack is None or seen.exception is None:
        status = server_status(seen) or 500
        return ServerErrorTrigger(service=service, operation=route, status=status)
    if is_outage(seen.exception):
        return ExceptionTrigger(service=service, type=stack.type, places=[], is_outage=True)
    operation = "" if stack.places else route
    return ExceptionTrigger(
        service=service, type=stack.type, places=stack.places, operation=operation
    )


def _bare(raised: Raised) -> Raised:
    frames = [each.model_copy(update={"variables": {}}) for each in raised.frames]
    return Raised(type=raised.type, frames=frames, cause=raised.cause and _bare(raised.cause))
