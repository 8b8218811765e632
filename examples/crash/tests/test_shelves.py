def test_each_reader_has_a_shelf_of_their_own(reader, sign_in):
    reader.post("/books", json={"title": "Emma", "pages": 474})

    assert reader.get("/books").json() == [{"title": "Emma", "pages": 474, "rating": None}]
    assert sign_in("other@example.com").get("/books").json() == []


def test_an_empty_shelf_has_no_average(reader):
    assert reader.get("/shelf").json() == {"books": 0, "pages": 0, "average_rating": None}


def test_a_shelf_adds_up_its_books(reader):
    reader.post("/books", json={"title": "Emma", "pages": 474, "rating": 5})
    reader.post("/books", json={"title": "Kim", "pages": 366, "rating": 2})

    assert reader.get("/shelf").json() == {"books": 2, "pages": 840, "average_rating": 3.5}
