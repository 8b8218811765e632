import pytest
from fastapi.testclient import TestClient
from retail.app import create_app

ORDER = {"order_id": "A-1", "sku": "COFFEE-250", "quantity": 2}
SHOP, EVIDENCE = {"Authorization": "Bearer shop"}, {"Authorization": "Bearer evidence"}


@pytest.fixture
def client(monkeypatch):
    monkeypatch.setenv("RETAIL_DATABASE", ":memory:")
    monkeypatch.setenv("RETAIL_ORDER_TOKEN", "shop")
    monkeypatch.setenv("RETAIL_EVIDENCE_TOKEN", "evidence")
    return TestClient(create_app())


def test_an_order_is_stored_and_observed(client):
    assert client.post("/orders", json=ORDER, headers=SHOP).status_code == 201

    assert client.get("/orders/A-1", headers=EVIDENCE).json()["total_cents"] == 2000
    feed = client.get("/observations", headers=EVIDENCE).json()
    assert [seen["request"] for seen in feed["observations"]] == [ORDER]


def test_each_token_opens_only_its_own_routes(client):
    assert client.post("/orders", json=ORDER, headers=EVIDENCE).status_code == 401
    assert client.get("/observations", headers=SHOP).status_code == 401


def test_the_release_reports_the_shops_settings(client):
    settings = client.get("/release", headers=EVIDENCE).json()["settings"]

    assert settings == {"currency": "USD", "max_quantity": 100}
