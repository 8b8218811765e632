"""Deciding a held push in the viewer, and who cannot."""

import re
import secrets
import time
from contextlib import closing

import pytest

from fixwright.bundle.check import check_bundle
from fixwright.bundle.export import bundle_of, write_bundle
from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.registry import (
    CreateViewerToken,
    DecidePush,
    ListViewerTokens,
    RevokeViewerToken,
)
from fixwright.capabilities.workspace import Candidate
from fixwright.domain.case import Ending
from fixwright.domain.follow_up import Deferred
from fixwright.domain.gate import GateReport
from fixwright.domain.proofs import Approval, Receipt
from fixwright.domain.record import digest
from fixwright.domain.tree import Entry, pack
from fixwright.mesh import tokens
from fixwright.mesh.component import installed_components
from fixwright.mesh.node import Node
from fixwright.mesh.signing import SigningKey
from fixwright.mesh.tokens import Claims, Scope
from fixwright.mesh.trust import ensure_identity, key_file
from fixwright.settings import Settings
from fixwright.settings.modes import Daemon
from tests.mesh.network import operator_of, refusal_of
from tests.store.records import case
from tests.support.loopback import eventually
from tests.support.viewer import viewer_of

pytestmark = pytest.mark.guarantee


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    ensure_identity(settings, "workspace")
    with viewer_of(settings) as served:
        yield served


@pytest.fixture(scope="module")
def client(viewer):
    with viewer.client() as made:
        yield made


def hold(viewer, case_id=None, candidate="c1", title="Take <b>it</b> off once", signer="workspace"):
    """What the workspace and publication leave on file when a push is held."""
    store = viewer.node.store
    if case_id is None:
        opened = case(case_id := secrets.token_hex(5))
        store.cases.open_supplied(opened)
        store.cases.close(opened, Ending(outcome="awaiting_approval", reason="It is held."))
    records, trees = store.records(case_id), {"base": "b" * 40, "tree": "c" * 40}
    written = store.blobs.put(pack({"shop/fees.py": Entry(candidate.encode())}))
    about = {"case": case_id, "candidate": candidate, "root": ".", "profile": "p", "at": "now"}
    receipt = Receipt(report=GateReport(verdict="verified"), **about, **trees)
    key = SigningKey.load(key_file(viewer.node.settings, signer))

    records.candidates.add(candidate, Candidate(written=written, deleted=["old.py"], **trees))
    records.envelopes("receipt").add(candidate, key.attest(receipt))
    records.accounts.add(candidate, PullRequestText(title=title, cause="It was multiplied."))
    records.deferrals.add(f"{candidate} held", Deferred(candidate=candidate, why="held"))
    return case_id


def listed(client, which, case_id):
    items = client.get("/api/approvals").json()[which]["items"]
    return [each for each in items if each["case"] == case_id]


def approval_of(viewer, case_id):
    envelope = viewer.node.store.records(case_id).envelopes("approval").get("c1")
    return envelope and viewer.node.trust.open(envelope, Approval)


def test_the_form_signs_what_the_command_line_would_under_the_persons_name(viewer, client):
    mine, twin = hold(viewer), hold(viewer)
    [push], page = listed(client, "waiting", mine), client.get("/approvals").text
    assert (push["service"], push["written"], push["deleted"]) == (
        "shop",
        ["shop/fees.py"],
        ["old.py"],
    )
    assert "Take &lt;b&gt;it" in page

    page = client.get(f"/cases/{mine}").text
    form = {"form_secret": re.search(r'"form_secret" value="(\w+)"', page)[1], "candidate": "c1"}
    answer = client.post(f"/approvals/{mine}/approve", data=form | {"then": "//a.invalid"})
    with operator_of(viewer.node.settings, viewer.url) as operator:
        operator.mesh.ask(DecidePush(approved=True, by="Owner"), Scope(case=twin))

    assert (answer.status_code, answer.headers["Location"]) == (303, "/overview")
    signed = [approval_of(viewer, each).model_dump(exclude={"case", "at"}) for each in (mine, twin)]
    assert signed[0] == signed[1]
    assert listed(client, "waiting", mine) == []
    assert listed(client, "decided", mine)[0]["decision"]["by"] == "Owner"


def test_the_first_answer_stands(viewer, client):
    case_id = hold(viewer)
    denial = {"candidate": "c1", "reason": "Not\r\n before the release."}
    too_long = denial | {"reason": "x" * 501}
    assert client.post(f"/api/approvals/{case_id}/deny", json=too_long).status_code == 400
    for _ in range(2):
        assert client.post(f"/api/approvals/{case_id}/deny", json=denial).is_success

    late = client.post(f"/api/approvals/{case_id}/approve", json={"candidate": "c1"})
    assert (late.status_code, late.json()["message"]) == (400, "Owner denied candidate c1 already.")
    stored = approval_of(viewer, case_id)
    assert (stored.approved, stored.reason) == (False, "Not before the release.")
    assert len(viewer.node.store.journal.events(case_id=case_id)) == 1


def test_only_the_candidate_that_waits_can_be_decided(viewer, client):
    case_id = hold(viewer, hold(viewer), "c2")
    path = f"/api/approvals/{case_id}/approve"

    assert [each["candidate"] for each in listed(client, "waiting", case_id)] == ["c2"]
    assert client.post(path, json={"candidate": "c1"}).status_code == 409
    assert client.post(path, json={"candidate": " "}).status_code == 400
    assert listed(client, "decided", case_id) == []


def test_a_candidate_with_no_genuine_receipt_cannot_be_approved(viewer, client):
    case_id = hold(viewer, signer="registry")
    assert client.post(f"/api/approvals/{case_id}/approve", json={"candidate": "c1"}).is_error
    assert approval_of(viewer, case_id) is None


def test_a_decision_copied_from_another_case_is_not_shown_as_one(viewer, client):
    real, other, store = hold(viewer), hold(viewer), viewer.node.store
    client.post(f"/api/approvals/{real}/approve", json={"candidate": "c1"})
    store.records(other).envelopes("approval").add(
        "c1", store.records(real).envelopes("approval").get("c1")
    )

    assert listed(client, "decided", other)[0]["decision"] is None
    assert "signature does not hold" in client.get("/approvals").text


def test_a_case_that_is_over_waits_for_nobody(viewer, client):
    case_id, cases = hold(viewer), viewer.node.store.cases
    cases.advance(cases.get(case_id), Ending(outcome="merged", reason="It was merged."))
    assert listed(client, "waiting", case_id) == []


def test_a_reader_is_offered_no_button(viewer):
    with viewer.client("reader") as reader:
        page = reader.get(f"/cases/{hold(viewer)}").text
    assert ("An approver has to decide" in page, "/approve" in page) == (True, False)


@pytest.mark.parametrize("name", sorted(installed_components()))
def test_no_component_can_approve_or_make_a_token(viewer, client, name):
    case_id = hold(viewer)
    scope, settings = Scope(case=case_id), viewer.node.settings
    ensure_identity(settings, name)
    with closing(Node(name, settings.model_copy(update={"registry_url": viewer.url}))) as node:
        for ask in (
            DecidePush(approved=True, by="Owner"),
            CreateViewerToken(name="Owner", role="approver"),
            ListViewerTokens(),
            RevokeViewerToken(which="Owner"),
        ):
            assert refusal_of(node.mesh.ask, ask, scope).code == "forbidden"

    body = b'{"candidate":"c1"}'
    call = {"id": "1", "caller": name, "audience": "registry", "capability": "decide_push"}
    claims = Claims(body=digest(body), scope=scope, expires_at=time.time() + 60, **call)
    signed = tokens.sign(node.key, claims)
    for header in (signed, signed.replace(tokens.SCHEME, "Bearer ")):
        for path in (f"/approvals/{case_id}/approve", f"/api/approvals/{case_id}/approve"):
            headers = {"Authorization": header, "Cookie": ""}
            assert client.post(path, content=body, headers=headers).status_code == 401
    assert approval_of(viewer, case_id) is None


@pytest.mark.slow
def test_an_approval_in_the_viewer_lets_the_push_go_and_is_in_the_bundle(garage, tmp_path):
    garage.write_profile(publication={"hold": True})
    with garage.maintained(mode=Daemon()), viewer_of(garage.settings()) as viewer:
        case_id = garage.ended()["id"]
        with viewer.client() as client:
            [push] = listed(client, "waiting", case_id)
            assert ("garage/fees.py" in push["written"], garage.branches) == (True, [])
            client.post(f"/api/approvals/{case_id}/approve", json={"candidate": push["candidate"]})

        eventually(lambda: garage.cases()[0]["outcome"] == "draft_pr_opened")
        node = viewer.node
        files = bundle_of(node.settings, node.store, node.store.cases.get(case_id), node.key)

    write_bundle(files, tmp_path / "bundle")
    assert check_bundle(tmp_path / "bundle").problems == []
    assert "approvals/001.json" in files
    assert b"Approved</b> by Owner" in files["index.html"]
