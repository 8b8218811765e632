"""The list of cases and its actions, and the pages of cases that have no proof."""

import re

import pytest

from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Ending
from fixwright.domain.errors import Problem
from fixwright.domain.forge import IssueLink
from fixwright.domain.grouping import Batch
from fixwright.mesh.trust import install_profiles
from fixwright.settings import load_settings
from tests.store.records import GAVE_UP, case, collect, opened, violation
from tests.store.test_case_list import add
from tests.support.triggers import trigger_of
from tests.support.viewer import alive, viewer_of

MARKUP = "<script>alert(1)</script>"


@pytest.fixture
def viewer(tmp_path):
    settings = load_settings(home=tmp_path / "home")
    (tmp_path / "shop.yaml").write_text("version: 1\nservice: shop\n")
    install_profiles(settings, [tmp_path / "shop.yaml"])
    with viewer_of(settings) as served:
        yield served


@pytest.fixture
def store(viewer):
    return viewer.node.store


@pytest.fixture
def client(viewer):
    with viewer.client() as signed_in:
        yield signed_in


def page(client, path, **query):
    text = client.get(path, params=query).raise_for_status().text
    assert MARKUP not in text
    return text


def press(client, path, action):
    """Send that page's form, as a browser would."""
    form = re.search(rf'action="{action}">(.*?)</form>', page(client, path), re.S)[1]
    return client.post(action, data=dict(re.findall(r'name="(\w+)" value="(.*?)"', form)))


def test_an_empty_list_says_what_to_do_next(viewer, client):
    assert "fixwright preflight" in page(client, "/cases")
    press(client, "/cases", "/collection/shop/pause")
    assert "fixwright collect on" in page(client, "/cases")
    install_profiles(viewer.node.settings, [])
    assert "fixwright demo retail" in page(client, "/cases")


def test_pages_lead_through_every_case_and_back(store, client):
    names = [add(store, f"n{number:02}", "no_defect").id for number in range(60)][::-1]

    def listed(**query):
        answer = client.get("/api/cases", params=query).json()
        return [each["id"] for each in answer["cases"]], answer["newer"], answer["older"]

    assert listed() == listed(after=names[25]) == (names[:25], None, names[24])
    assert listed(before=names[24]) == listed(after=names[50]) == (names[25:50], *names[25:50:24])
    assert listed(before=names[49]) == (names[50:], names[50], None)
    assert f"/cases?q=total&amp;before={names[24]}" in page(client, "/cases", q="total")
    assert client.get("/api/cases", params={"q": "total"}).json()["waiting"] is None
    assert "No case matches" in page(client, "/cases", q=MARKUP, service=MARKUP)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/cases?outcome=faild", 400),
        ("/overview?days=0", 400),
        ("/overview?days=91", 400),
        (f"/cases?q={'x' * 201}", 400),
        ("/cases?before=none", 404),
        ("/cases/none", 404),
        ("/cases/%00/bundle.zip", 404),
        ("/cases/none/candidates/c1/diff", 404),
    ],
)
def test_a_bad_address_is_refused(client, path, status):
    assert client.get(path).status_code == status


def test_dismissing_takes_a_case_off_what_waits_and_changes_no_outcome(viewer, store, client):
    add(store, "stuck", "failed", reason=MARKUP)
    add(store, "fine", "no_defect")
    assert viewer.client("reader").post("/api/cases/stuck/dismiss").status_code == 403
    assert "/dismiss" not in page(viewer.client("reader"), "/cases")

    assert press(client, "/cases", "/cases/stuck/dismiss").headers["Location"] == "/cases"
    client.post("/api/cases/stuck/dismiss").raise_for_status()

    assert client.get("/api/cases").json()["waiting"]["count"] == 0
    assert store.cases.get("stuck").ending.outcome == "failed"
    assert [event.kind for event in store.journal.events()] == ["dismissed"]
    assert "Owner dismissed this" in page(client, "/cases/stuck")
    assert client.post("/api/cases/fine/dismiss").status_code == 400
    assert client.post("/api/cases/stuck/dismiss", json={"state": "parked"}).status_code == 409


def test_retrying_frees_the_observations_once(store, client):
    store.cases.close(opened(store, "first", "o1"), GAVE_UP)

    assert press(client, "/cases/first", "/cases/first/retry").status_code == 303

    assert store.cases.backlogs("shop")[0].retry_asked
    assert "Owner asked for another look" in page(client, "/cases/first")
    assert client.post("/api/cases/first/retry").json()["said"].endswith("waits for a new case.")
    assert [event.kind for event in store.journal.events()] == ["retry"]


def test_collection_is_switched_and_its_problems_are_shown(store, client):
    collect(store, violation("o1"))
    store.observations.report_problem("shop", f"The feed said {MARKUP}")
    store.schedule.take("shop", "me", lease_s=9, every_s=9)
    store.schedule.report("shop", "The forge is down.")

    press(client, "/cases", "/collection/shop/pause")
    (shop,) = client.get("/api/cases").json()["services"]
    assert (shop["paused"], shop["waiting"], shop["usd_per_day"]) == (True, 1, 10)
    assert shop["observations"] == {"healthy": 0, "violating": 1, "uncovered": 0}
    assert all(said in page(client, "/cases") for said in ("The feed said", "The forge is down."))

    press(client, "/cases", "/collection/shop/resume")
    assert store.observations.feed("shop").collects(by_default=False)
    assert client.post("/api/collection/shoop/pause").status_code == 404


def test_undoing_a_pause_keeps_the_allowance_of_cases(store, client):
    store.observations.pause("shop", False, cases_left=2)

    undo = client.post("/api/collection/shop/pause").json()["undo"]
    client.post(f"/api{undo}").raise_for_status()

    assert (store.observations.feed("shop").paused, store.observations.feed("shop").cases_left) == (
        False,
        2,
    )


def test_a_running_case_is_live_and_shows_nothing_from_the_intake(store, client):
    collect(store, violation("o1", email="ann@example.com"))
    opened(store, "going")
    alive(store)
    assert 'data-live="2"' in page(client, "/cases/going")

    store.queue.park(store.queue.claim("coordinator", 9), Problem(code="down", message=MARKUP), 9)

    assert "It resumes by itself" in page(client, "/cases/going")
    assert client.get("/api/cases").json()["waiting"]["by_state"] == {"parked": 1}
    assert "ann@" not in page(client, "/cases/going") + client.get("/api/cases/going").text


@pytest.mark.parametrize("origin", ["issue", "fix", "verify", "submission"])
def test_every_origin_has_a_page_before_and_after_it_ends(store, client, origin):
    made = case("other").model_copy(update={"trigger": trigger_of(origin)})
    if origin in ("issue", "fix"):
        link = IssueLink(repository="acme/shop", number=7, url="javascript:alert(1)")
        complaint = BugReport(report=f"Wrong {MARKUP}\n\nIn detail.", tests=[MARKUP], issue=link)
        store.records("other").bug_report.set_once(complaint)
    store.cases.open_supplied(made)
    running = page(client, "/cases/other")
    store.cases.close(made, Ending(outcome="failed", reason=f"`{MARKUP}`"))

    ended = page(client, "/cases/other") + page(client, "/cases")

    assert ("What was reported" if origin in ("issue", "fix") else "What was supplied") in running
    assert "/retry" not in ended
    assert "javascript:" not in ended
    assert client.get("/cases/other/bundle.zip").status_code == 200


def test_a_rules_error_is_counted_but_not_quoted(viewer, client):
    intake, fault = (
        viewer.node.store.observations,
        ("rule_error", "vip", "no key 'ann@example.com'"),
    )
    intake.save(intake.feed("shop"), Batch(cursor="1", sample_credit=0, faults=[fault]))

    assert "errors of rule <code>vip</code>" in page(client, "/cases")
    assert "ann@" not in page(client, "/cases") + client.get("/api/cases").text
