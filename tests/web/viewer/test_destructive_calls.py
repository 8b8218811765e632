"""Deciding a destructive call in the viewer, and what is shown of it afterwards."""

import re

import pytest
from markupsafe import escape

from fixwright.domain.actions import OUTCOME_UNKNOWN, Consent
from fixwright.domain.errors import Refusal
from fixwright.domain.plan import Plan, Step
from fixwright.harness import names
from fixwright.settings import Settings
from fixwright.store.journal import Execution, Opening
from tests.support.incidents import ARGUMENTS, BRIEF, MARKUP, Incident, install, minute
from tests.support.viewer import viewer_of

pytestmark = pytest.mark.guarantee


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    install(settings)
    with viewer_of(settings) as served:
        yield served


@pytest.fixture(scope="module")
def client(viewer):
    with viewer.client() as made:
        yield made


@pytest.fixture
def incident(viewer):
    return Incident(viewer.node.settings, viewer.node.store).alerted()


def listed(client, which, incident):
    items = client.get("/api/approvals").json()[which]["items"]
    return [each for each in items if each["case"] == incident.id]


def consent_of(viewer, incident):
    envelope = incident.records.envelopes("consent").get(incident.action.id)
    return envelope and viewer.node.trust.open(envelope, Consent)


def answer(client, incident, word="approve", **fields):
    fields = {"action": incident.action.digest} | fields
    return client.post(f"/api/approvals/{incident.id}/{word}", json=fields)


def test_its_page_shows_all_that_a_decision_needs_as_text(client, incident):
    action = incident.asked().ended("awaiting_approval").action

    page = client.get(f"/cases/{incident.id}").text
    shown = action.summary, *action.preview.warnings, *BRIEF.plain().values()
    for text in (*shown, '"to_revision": 3', "lapses", action.digest):
        assert escape(text) in page, text
    assert MARKUP not in page
    assert "verified and reviewed" not in client.get("/cases").text


def test_an_argument_cannot_hide_or_reorder_its_text(client, incident):
    incident.asked({"name": "caf\xe9\u202e\u200b"})
    assert "caf\xe9\\u202e\\u200b" in client.get(f"/cases/{incident.id}").text


def test_it_says_when_the_alerts_have_resolved_meanwhile(client, incident):
    path = f"/cases/{incident.asked().id}"
    assert "resolved meanwhile" not in client.get(path).text

    incident.alerted(ends_at=minute(50))
    assert "resolved meanwhile" in client.get(path).text


def test_the_form_signs_the_action_that_was_shown_under_the_persons_name(viewer, client, incident):
    page = client.get(f"/cases/{incident.asked().id}").text
    form = dict(re.findall(r'name="(form_secret|action|then)" value="([^"]+)"', page))
    path = f"/approvals/{incident.id}/approve"

    assert client.post(path, data=form | {"form_secret": "0"}).status_code == 403
    assert client.post(path, data=form).headers["Location"] == f"/cases/{incident.id}"

    consent = consent_of(viewer, incident)
    assert (consent.approved, consent.by, consent.shown) == (True, "Owner", incident.action.digest)
    assert listed(client, "actions", incident) == []
    assert listed(client, "past_actions", incident)[0]["state"] == "approved"


def test_the_first_answer_stands(viewer, client, incident):
    assert answer(client, incident.asked(), "deny").is_success
    assert answer(client, incident).status_code == 400
    assert not consent_of(viewer, incident).approved


def test_a_reader_or_an_answer_to_something_else_decides_nothing(viewer, client, incident):
    with viewer.client("reader") as reader:
        assert "/approve" not in reader.get(f"/cases/{incident.asked().id}").text
        assert answer(reader, incident).status_code == 403
    assert answer(client, incident, action="0" * 64).status_code == 409
    assert answer(client, incident, candidate="c1").status_code == 400
    assert consent_of(viewer, incident) is None


@pytest.mark.parametrize(
    ("story", "state"),
    [
        (lambda it: it.asked(lapses_in=-1), "lapsed"),
        (lambda it: it.asked().ended("failed"), "lapsed"),
        (lambda it: it.asked().answered(expires_at=0), "lapsed"),
        (lambda it: it.asked().answered(approved=False), "denied"),
        (lambda it: it.asked().answered().done(), "done"),
        (lambda it: it.asked().answered().sent(), "unknown"),
        (lambda it: it.asked().answered().done(Refusal(OUTCOME_UNKNOWN, "?").problem), "unknown"),
        (lambda it: it.asked().answered().done(Refusal("stale", "Moved.").problem), "refused"),
    ],
)
def test_what_came_of_each_call_is_listed(client, incident, story, state):
    story(incident)

    assert listed(client, "actions", incident) == []
    assert [each["state"] for each in listed(client, "past_actions", incident)] == [state]
    assert f"past-{incident.id}" in client.get("/approvals").text
    assert "/approve" not in client.get(f"/cases/{incident.id}").raise_for_status().text


@pytest.mark.parametrize(
    "forgery",
    [{"signer": "workspace"}, {"case": "another"}, {"shown": "0" * 64}, {"call": "another"}],
)
def test_a_forged_answer_is_shown_as_not_genuine(client, incident, forgery):
    incident.asked().answered(**forgery)

    [past] = listed(client, "past_actions", incident)
    assert (past["decision"], past["state"], bool(past["not_genuine"])) == (None, "refused", True)
    page = client.get(f"/cases/{incident.id}").text
    assert ("not genuine" in page, 'id="forged"' in page, "Ada" in page) == (True, True, False)


def test_a_case_of_any_origin_shows_its_call(viewer, client):
    repair = Incident(viewer.node.settings, viewer.node.store, "issue").asked()

    assert len(listed(client, "actions", repair)) == 1
    assert "Waits for a decision" in client.get(f"/cases/{repair.id}").text


def test_an_execution_says_that_it_waits_and_shows_the_brief(viewer, client, incident):
    journal, opening = (
        viewer.node.store.journal,
        Opening(guidance="", skills={}, brief="", recalled=[]),
    )
    about = {"role": "incident", "ordinal": 1, "planner": "offline", "status": "running"}
    journal.begin(Execution(id="e1", case_id=incident.id, opening=opening, started_at=0, **about))
    step = Step(id="undo", capability="rollback_deployment", arguments=ARGUMENTS, brief=BRIEF)
    journal.add_plan("e1", 1, Plan(reasoning="", steps=[step]))
    incident.asked(call=names.step_call("e1", 1, "undo"))

    page = client.get("/executions/e1").text
    assert ("It waits for a person" in page, escape(BRIEF.evidence) in page) == (True, True)
    assert client.get("/api/executions/e1").json()["phases"][0]["steps"][0]["held"]

    answer(client, incident)
    assert "waits for a person" not in client.get("/executions/e1").text
