"""The routes for the telemetry that a service already sends. They share its allowance."""

from fastapi import APIRouter

from fixwright.mesh.node import Node
from fixwright.registry import otlp_routes, sentry_routes
from fixwright.registry.receiver import Receiver


def routes(node: Node) -> APIRouter:
    router, receiver = APIRouter(), Receiver(node)
    router.include_router(sentry_routes.routes(node, receiver))
    router.include_router(otlp_routes.routes(receiver))
    return router
