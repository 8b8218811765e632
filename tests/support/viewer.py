"""The viewer of a home, served on loopback, and a browser to look at it with."""

import os
import re
import shutil
import threading
from contextlib import closing, contextmanager
from dataclasses import dataclass

import httpx
import uvicorn

from fixwright.capabilities.registry import Instance
from fixwright.mesh.component import load_component
from fixwright.mesh.host import Host
from fixwright.mesh.node import Node
from fixwright.mesh.serving import listen, url_of
from fixwright.mesh.trust import ensure_identity
from fixwright.web.viewer.auth import Authenticator
from tests.support.parts import require

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 760}
PATIENCE_MS = int(os.environ.get("TEST_PATIENCE_MS", "240000"))
QUIET = "--disable-background-networking", "--disable-component-update", "--disable-quic"


@dataclass
class Viewer:
    node: Node
    url: str

    def token(self, role="approver", name="Owner"):
        return Authenticator(self.node).issue(name, role)

    def link(self, role="approver"):
        return f"{self.url}/signin?token={self.token(role)}"

    def client(self, role="approver"):
        headers = {"Authorization": f"Bearer {self.token(role)}"}
        return httpx.Client(base_url=self.url, trust_env=False, timeout=60, headers=headers)


def alive(store):
    """As if the agents were running, for a test that takes their steps itself."""
    for name in ("coordinator", "incident"):
        listing = Instance(component=name, instance="1", url="", pid=1, offers=[], realm="")
        store.registrations.add(listing, 3_600)


@contextmanager
def viewer_of(settings):
    registry = load_component("registry")
    ensure_identity(settings, "registry", registry.capabilities)
    with closing(Node("registry", settings)) as node, listen("127.0.0.1", 0) as listener:
        url = url_of(listener)
        config = uvicorn.Config(Host(registry, node).app, log_config=None, lifespan="off")
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            yield Viewer(node, url)
        finally:
            server.should_exit = True
            thread.join()


@contextmanager
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    require(program, "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=list(QUIET))


@contextmanager
def watched_page(chromium, **options):
    """Fails the test if a page breaks its content policy, throws, or loads from another host."""
    from playwright.sync_api import expect

    expect.set_options(timeout=PATIENCE_MS)
    with chromium.new_context(**options) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda line: faults.extend(re.findall(".*Security Policy.*", line.text)))
        page.on("request", lambda asked: faults.extend(re.findall(r"//(?!127\.).*", asked.url)))
        yield page
    assert faults == []


def press(page, name, within=None):
    """Send a form, and wait for the page that follows."""
    with page.expect_navigation():
        page.locator(within or "body").get_by_role("button", name=name, exact=True).first.click()
