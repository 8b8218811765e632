"""Components inside one process, for one-shot commands. Calls pass the same checks as over HTTP."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager

import httpx
from anyio.from_thread import BlockingPortal, start_blocking_portal
from starlette.applications import Starlette

from fixwright.capabilities.contract import OPERATOR
from fixwright.domain.errors import Refusal
from fixwright.mesh.client import REGISTRY, Mesh
from fixwright.mesh.component import Component, load_component
from fixwright.mesh.host import Host
from fixwright.mesh.node import Node
from fixwright.mesh.trust import ensure_identity
from fixwright.settings import Settings

DOMAIN = "in-process.invalid"
START_S = 60


class _AsgiTransport(httpx.BaseTransport):
    def __init__(self, portal: BlockingPortal) -> None:
        self._portal = portal
        self.apps: dict[str, Starlette] = {}

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        app = self.apps.get(str(request.url.join("/")).rstrip("/"))
        if app is None:
            raise httpx.ConnectError("it is not in this process")

        async def exchange() -> httpx.Response:
            response = await httpx.ASGITransport(app).handle_async_request(request)
            content = await response.aread()
            return httpx.Response(response.status_code, headers=response.headers, content=content)

        try:
            return self._portal.call(exchange)
        except RuntimeError:
            raise httpx.ConnectError("it has stopped") from None


@contextmanager
def in_process(settings: Settings, components: Iterable[Component] = ()) -> Iterator[Node]:
    """Run the registry and those components; yield the operator's own node."""
    components = list(components)
    settings = settings.model_copy(update={"registry_url": f"http://{REGISTRY}.{DOMAIN}"})
    with ExitStack() as stack:
        transport = _AsgiTransport(stack.enter_context(start_blocking_portal()))
        urls = []
        for component in [load_component(REGISTRY), *components]:
            ensure_identity(settings, component.name, component.registers)
            host = Host(component, Node(component.name, settings, transport))
            urls.append(f"http://{component.name}.{DOMAIN}")
            transport.apps[urls[-1]] = host.capabilities_app()
            stack.enter_context(host.running(urls[-1]))

        ensure_identity(settings, OPERATOR)
        operator = stack.enter_context(closing(Node(OPERATOR, settings, transport)))
        wait_until_listed(operator.mesh, urls[1:])
        yield operator


def wait_until_listed(
    mesh: Mesh, urls: Collection[str], meanwhile: Callable[[], None] = lambda: None
) -> None:
    deadline = time.monotonic() + START_S
    while missing := set(urls) - {each.url for each in mesh.addresses().instances}:
        if time.monotonic() > deadline:
            raise Refusal("unavailable", f"{min(missing)} did not register in {START_S} s.")
        meanwhile()
        time.sleep(0.05)
