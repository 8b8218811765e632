"""`/registry`, `/skills` and `/memory`."""

import time

import pytest

from fixwright.admin.skills import seed_skills
from fixwright.capabilities.registry import Instance
from fixwright.domain.skill import read_skill
from fixwright.mesh.trust import ensure_identity
from fixwright.settings import Settings
from fixwright.store.memory import Activity, Episode
from tests.mesh.network import Toy
from tests.store.records import case
from tests.support.viewer import viewer_of

MARKUP = "<img src=x>"


@pytest.fixture
def viewer(tmp_path):
    with viewer_of(Settings(home=tmp_path)) as served:
        yield served


@pytest.fixture
def client(viewer):
    with viewer.client("reader") as made:
        yield made


def shows_as_text(client, path):
    page = client.get(path).text
    return "&lt;img src=x&gt;" in page and MARKUP not in page


def test_empty_screens_say_what_to_do(client):
    for path, advice in {
        "/approvals": "hold: true",
        "/registry": "fixwright up",
        "/skills": "fixwright skills sync",
        "/memory": "fixwright demo retail --keep",
    }.items():
        assert advice in client.get(path).text


def test_health_goes_by_leases_and_offers_by_enrolment(viewer, client):
    toy = Toy().component.capabilities.values()
    offers = [each.offer.model_copy(update={"description": MARKUP}) for each in toy]
    for name in ("well", "slow", "gone", "apart", "operator"):
        ensure_identity(viewer.node.settings, name, ["shout", "sing"])
    for name, instance, lease_s, realm in (
        ("well", "a", 3_600, ""),
        ("well", "b", 14, ""),
        ("slow", "a", 14, ""),
        ("apart", "a", 3_600, "one-shot"),
        ("gone", "a", -1, ""),
    ):
        listing = {"url": "unused", "pid": 1, "offers": offers, "realm": realm}
        viewer.node.store.registrations.add(
            Instance(component=name, instance=instance, **listing), lease_s
        )

    members = {each["name"]: each for each in client.get("/api/registry").json()["components"]}

    assert {name: each["health"] for name, each in members.items()} == {
        "registry": "healthy",
        "well": "healthy",
        "slow": "late",
        "gone": "absent",
        "apart": "absent",
    }
    assert [each["health"] for each in members["well"]["replicas"]] == ["healthy", "late"]
    assert [each["name"] for each in members["well"]["capabilities"]] == ["shout"]
    assert members["gone"]["missing"] == ["shout", "sing"]
    assert "decide_push" in [each["name"] for each in members["registry"]["capabilities"]]
    assert shows_as_text(client, "/registry")


def test_a_new_version_of_a_skill_is_drift_and_is_given_to_nobody(viewer, client):
    shelf, name = viewer.node.store.skills, "repair-a-defect"
    seed_skills(shelf)
    assert client.get("/api/skills").json()["drift"] == []

    shelf.publish(read_skill(f"---\nname: {name}\ndescription: Ours.\n---\n{MARKUP}"))
    view = client.get("/api/skills").json()

    [versions] = [each["versions"] for each in view["skills"] if each["name"] == name]
    assert [(v["version"], v["roles"], v["built_in"]) for v in versions] == [
        (2, [], False),
        (1, ["repair"], True),
    ]
    assert view["drift"] == [
        f"{name} differs from version 2 in the registry.",
        f"repair is given version 1 of {name}, not the latest.",
    ]
    assert shows_as_text(client, "/skills")


def test_episodes_are_paged_within_one_service(viewer, client):
    for number in range(50):
        about = {"case_id": "c", "group_key": "g", "role": "repair", "summary": MARKUP}
        service = "shop" if number % 2 else "garage"
        episode = Episode(execution=f"e{number}", service=service, at=number, **about)
        viewer.node.store.memory.remember(episode)

    view = client.get("/api/memory?service=shop").json()
    rest = client.get(f"/api/memory{view['episodes']['next']}").json()["episodes"]

    executions = [each["execution"] for each in view["episodes"]["items"] + rest["items"]]
    assert executions == [f"e{number}" for number in range(49, 0, -2)]
    assert (view["services"], rest["next"]) == (["garage", "shop"], None)
    assert 'href="/executions/e49"' in client.get("/memory").text
    assert shows_as_text(client, "/memory")
    assert "past the end" in client.get("/memory?episodes=9").text
    for page in ("0", "-1", "x", "²", "9" * 30):
        assert client.get("/memory", params={"episodes": page}).status_code == 400


def test_activity_lapses_and_an_expired_assessment_says_so(viewer, client):
    store, about = viewer.node.store, {"case_id": "c", "service": "shop", "role": "repair"}
    for name, left_s in (("now", 3_600), ("before", -1)):
        until = time.time() + left_s
        store.memory.announce(Activity(execution=name, doing=MARKUP, expires_at=until, **about))
        store.assessments.record(name, case("c"), "coordinator", "no_defect", [MARKUP], left_s)

    view = client.get("/api/memory").json()

    assert [each["execution"] for each in view["activity"]["items"]] == ["now"]
    assert [each["expired"] for each in view["assessments"]["items"]] == [True, False]
    assert client.get("/api/memory?service=garage").json()["assessments"]["items"] == []
    assert shows_as_text(client, "/memory")


def test_an_episodes_result_is_taken_apart_even_if_it_was_cut(viewer, client):
    whole = f'order breaks total; {{"title":"{MARKUP}","answers":[],"sure":false}}'
    about = {"case_id": "c", "service": "shop", "group_key": "g", "role": "repair", "at": 1}
    for name, summary in (("a", whole), ("b", whole[:33] + "…"), ("c", whole[:-4] + "…")):
        viewer.node.store.memory.remember(Episode(execution=name, summary=summary, **about))

    read = client.get("/api/memory").json()["episodes"]["items"]

    assert [(each["subject"], each["result"]) for each in read] == [
        ("order breaks total", {"title": MARKUP, "answers": [], "sure": False}),
        ("order breaks total", {"title": "<im…"}),
        ("order breaks total", {"title": MARKUP, "answers": []}),
    ]
    assert shows_as_text(client, "/memory")
