import pytest
from bookshelf.app import create_app
from fastapi.testclient import TestClient


@pytest.fixture
def app(tmp_path):
    return create_app(str(tmp_path / "bookshelf.db"))


@pytest.fixture
def sign_in(app):
    """Gives a client for a new reader."""

    def signed_in(email):
        client, login = TestClient(app), {"email": email, "password": "correct horse"}
        client.post("/readers", json=login)
        token = client.post("/sessions", json=login).json()["token"]
        client.headers["Authorization"] = f"Bearer {token}"
        return client

    return signed_in


@pytest.fixture
def reader(sign_in):
    return sign_in("reader@example.com")
