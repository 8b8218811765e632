from fixwright.checks.inference import infer_checks
from fixwright.checks.trial import try_checks
from tests.support.notes import ALL, ONE, Notes, exchange


def tried(traffic):
    return {each.check.name: each for each in try_checks(infer_checks(traffic), traffic)}


def test_every_kind_is_found_from_routes_and_ids():
    found = tried(Notes().traffic(600))

    assert {name: (each.check.after, each.check.fields) for name, each in found.items()} == {
        "notes-deleted-are-gone": (["DELETE /notes/{id}"], []),
        "notes-read-back": (["POST /notes", "PUT /notes/{id}"], ["done", "text"]),
        "notes-repeats-change-nothing": (
            ["PUT /notes/{id}", "PUT /notes/{id}/star"],
            ["done", "id", "starred", "stars", "text"],
        ),
        "notes-look-the-same-everywhere": ([], ["done", "starred"]),
    }
    assert found["notes-read-back"].check.shown[ALL] == "result.body.notes.*"
    assert all(each.compared > 10 and not each.flags for each in found.values())


def test_a_defect_in_the_sample_is_shown_and_not_learned():
    found = tried(Notes(defect="listed").traffic(800))

    assert [name for name, each in found.items() if each.flags] == ["notes-deleted-are-gone"]


def test_a_cache_in_the_sample_becomes_the_allowance():
    found = tried(Notes(cache_s=90).traffic(2_000))

    assert found["notes-read-back"].check.stale_s > 90
    assert not any(each.flags for each in found.values())


def test_two_things_of_one_shape_with_the_same_ids_stay_apart():
    traffic = []
    for n in range(1, 6):
        for kind in ("tags", "shelves"):
            item = {"id": n, "name": f"{kind} {n}"}
            traffic += [
                exchange(f"{kind}{n}a", n, f"GET /{kind}", None, [item]),
                exchange(f"{kind}{n}b", n + 0.5, f"DELETE /{kind}/{n}", None, None, 204),
            ]

    assert [[*each.shown] for each in infer_checks(traffic)] == [["GET /shelves"], ["GET /tags"]]


def test_leaving_a_second_collection_does_not_delete_the_item():
    traffic = []
    for n in range(1, 6):
        item = {"id": n, "text": f"note {n}"}
        traffic += [
            exchange(f"{n}a", n, f"GET /notes/{n}", None, item),
            exchange(f"{n}b", n + 0.2, f"POST /me/pins/{n}", None, None, 204),
            exchange(f"{n}c", n + 0.4, "GET /me/pins", None, [item]),
            exchange(f"{n}d", n + 0.6, f"DELETE /me/pins/{n}", None, None, 204),
        ]

    [check] = infer_checks(traffic)

    assert (check.per_caller, ONE in check.shown) == (True, False)


def test_a_caller_s_own_item_needs_no_id_and_its_password_is_left_out():
    sent = {"bio": "hello", "password": "hunter2", "role": "admin"}
    shown = {"bio": "hello", "password": "hunter2", "role": "user"}
    traffic = [exchange(1, 0, "PUT /me", sent, shown), exchange(2, 1, "GET /me", None, shown)]

    [check] = infer_checks(traffic)

    assert (check.expect, check.id, check.fields) == ("read_back", None, ["bio"])


def test_observations_that_are_not_http_give_none():
    assert infer_checks([exchange(1, 0, "GET /a", None, {"id": 1}, operation="checkout")]) == []


def test_a_bin_is_not_held_to_what_was_deleted():
    traffic = []
    for n in range(1, 6):
        item = {"id": n, "text": f"note {n}"}
        traffic += [
            exchange(f"{n}a", n, f"GET /notes/{n}", None, item),
            exchange(f"{n}b", n + 0.2, f"DELETE /notes/{n}", None, None, 204),
            exchange(f"{n}c", n + 0.4, "GET /trash", None, [item]),
        ]

    assert [[*each.shown] for each in infer_checks(traffic)] == [[ONE]]


def test_fields_are_found_in_envelopes_and_those_only_sent_back_are_left_out():
    def shown(n, title):
        return {"type": "notes", "id": n, "attributes": {"title": f"{title} {n}", "likes": n}}

    traffic = []
    for n in range(1, 6):
        traffic += [
            exchange(f"{n}a", n, f"GET /notes/{n}", None, {"data": shown(n, "old")}),
            exchange(f"{n}b", n + 0.2, f"PATCH /notes/{n}", {"data": shown(n, "new")}, None, 204),
            exchange(f"{n}c", n + 0.4, f"GET /notes/{n}", None, {"data": shown(n, "new")}),
            exchange(f"{n}d", n + 0.6, "GET /notes", None, {"data": {"items": [shown(n, "new")]}}),
        ]

    [check] = infer_checks(traffic)

    assert (check.fields, check.shown[ALL]) == (["attributes.title"], "result.body.data.items.*")
