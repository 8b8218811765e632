from contextlib import closing

import pytest
from fastapi.testclient import TestClient

from fixwright.mesh.component import load_component
from fixwright.mesh.host import Host
from fixwright.mesh.node import Node
from tests.support.github import GitHub
from tests.support.hosted import WEBHOOK_SECRET, Hosted, configured


@pytest.fixture
def hosted(garage, tmp_path, monkeypatch):
    with configured(GitHub(tmp_path / "github"), monkeypatch) as github:
        yield Hosted(garage, github)


@pytest.fixture
def deliver(garage, hosted, monkeypatch):
    """Posts to the registry's own route, beside the running components."""
    monkeypatch.setenv("GITHUB_WEBHOOK_SECRET", WEBHOOK_SECRET)

    def post(headers, body):
        with closing(Node("registry", garage.settings())) as node:
            client = TestClient(Host(load_component("registry"), node).app)
            return client.post("/webhooks/github", headers=headers, content=body)

    return post
