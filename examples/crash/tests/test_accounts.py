def test_an_address_signs_up_once(reader):
    login = {"email": "reader@example.com", "password": "another one"}

    assert reader.post("/readers", json=login).status_code == 409
    assert reader.post("/sessions", json=login).status_code == 401


def test_a_shelf_needs_a_session(reader):
    assert reader.get("/shelf", headers={"Authorization": "Bearer guess"}).status_code == 401
