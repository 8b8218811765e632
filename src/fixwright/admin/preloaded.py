"""Imported by the fork server alone: work that each component would repeat at every start."""

import gc
from contextlib import suppress
from importlib import import_module

YOUNG_OBJECTS = 20_000  # at the default, the imports would start hundreds of collections
IMPORTED_ON_USE = (
    "anyio._backends._asyncio",
    "httpcore",
    "pydantic.v1",
    "uvicorn.protocols.http.auto",
)
"""Libraries import these only when first used, so each process would import them for itself."""


def _prepare() -> None:
    from fixwright.domain.errors import Refusal
    from fixwright.http_client import http_client
    from fixwright.intake.registered import intakes
    from fixwright.mesh.component import installed_components, load_component

    for module in IMPORTED_ON_USE:
        import_module(module)
    intakes()
    http_client(1, internal=True).close()  # loads the certificates
    for name in installed_components():
        with suppress(Refusal):  # its own process says why it cannot start
            for capability in load_component(name).capabilities.values():
                _ = capability.offer  # makes its schemas, and keeps them


gc.set_threshold(YOUNG_OBJECTS)
_prepare()
gc.freeze()
