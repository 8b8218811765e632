"""A real case's page: a model fails once, then mends the garage, and the push is held."""

import io
import shutil
import zipfile

import pytest
from sqlalchemy import delete, update

from fixwright.bundle.check import check_bundle
from fixwright.domain.case import Ending
from fixwright.domain.errors import Refusal
from fixwright.domain.forge import ChangeRequest
from fixwright.domain.gate import CheckResult, Note
from fixwright.domain.proofs import Answer, Receipt, Review
from fixwright.domain.tree import Entry, pack, unpack
from fixwright.mesh import decisions
from fixwright.mesh.node import Call
from fixwright.mesh.signing import SigningKey
from fixwright.mesh.tokens import Scope
from fixwright.mesh.trust import key_file
from fixwright.settings import load_settings
from fixwright.settings.modes import Daemon
from fixwright.store.tables import files
from tests.support import garage as scripted
from tests.support.hosted import script_a_repair, script_a_revision
from tests.support.loopback import eventually
from tests.support.provider import Provider, concludes, plans, says
from tests.support.viewer import viewer_of
from tests.web.viewer.test_case_list import MARKUP, page, press

pytestmark = pytest.mark.slow

PLATE = "ZZ-9876-QX"


@pytest.fixture(scope="module")
def held(tmp_path_factory, cache):
    garage = scripted.Garage(tmp_path_factory.mktemp("held"), cache)
    with pytest.MonkeyPatch.context() as patch, Provider().serving() as provider:
        patch.setenv("GARAGE_TOKEN", scripted.TOKEN)
        test = scripted.REGRESSION.replace("1150", f"1150, {MARKUP!r}")
        provider.script("coordinator", plans(scripted.PROPOSE, scripted.REVIEW, scripted.PUBLISH))
        provider.script(
            "repair",
            scripted.stage_and_verify(edits=scripted.edits(fix="hours * RATE", test=test)),
            scripted.stage_and_verify(edits=scripted.edits(test=test)),
        )
        provider.script("synthesis", says({"title": "Once", "cause": f"`fee` is {MARKUP}"}))
        provider.script("review", concludes(verdict="approve", summary=MARKUP, answers=[]))
        with garage.serving_feed():
            garage.serving = garage.commit({"CONTRACT.md": f"A voucher comes off once. {MARKUP}"})
            garage.write_profile(publication={"hold": True})
            garage.park(hours=2)
            garage.park(hours=4, voucher=50, plate=PLATE)
            garage.observations[-1]["request"]["note"] = MARKUP
            return garage.home, garage.run(provider, mode=Daemon())["id"]


class Seen:
    """A copy of that home, which a test may damage."""

    def __init__(self, viewer, case_id):
        self.node, self.client, self.id = viewer.node, viewer.client(), case_id
        self.records, self.path = viewer.node.store.records(case_id), f"/cases/{case_id}"

    def story(self):
        return self.client.get(f"/api{self.path}").raise_for_status().json()

    def page(self):
        return page(self.client, self.path)

    def refile(self, kind, body, name="c2"):
        own = files.c.kind == kind, files.c.name == name
        assert self.node.store.database.change(update(files).where(*own).values(body=body))

    def proof(self, kind):
        return self.node.trust.open(self.records.proofs(kind).get("c2"), kind)

    def signed(self, proof):
        return SigningKey.load(key_file(self.node.settings, proof.signer)).attest(proof)


@pytest.fixture
def seen(held, tmp_path):
    home = shutil.copytree(held[0], tmp_path / "home", symlinks=True)
    with viewer_of(load_settings(home=home)) as viewer:
        yield Seen(viewer, held[1])


def test_the_story_is_told_in_order_as_text_and_with_nothing_private(seen):
    story, html = seen.story(), seen.page()
    lead, (failed,) = story["attempts"]["lead"], story["attempts"]["others"]
    (breach,) = story["occasion"]["observations"][0]["breaches"]

    assert (breach["got"], breach["expected"]) == (1000, 1150)
    assert story["occasion"]["contract"]["text"].endswith(MARKUP)
    assert (lead["candidate"], lead["held"], lead["problem"]) == ("c2", True, None)
    assert MARKUP in lead["outputs"]["red"]
    assert failed["receipt"]["report"]["verdict"] == "rejected"
    assert {ground["tone"] for ground in story["grounds"]} == {"good"}
    assert [each["role"] for each in story["executions"]] == [
        "coordinator",
        "repair",
        "blind-tests",
        "review",
    ]
    assert PLATE not in f"{story}{html}"
    order = "status change cause effects grounds observed contract runs replay review attempts"
    places = [html.index(f'id="{section}"') for section in order.split()]
    assert places == sorted(places)
    assert '<span class="keyword">return</span>' in html
    assert " style=" not in html


def test_originals_are_plain_text_and_only_the_cases_own(seen):
    red = seen.story()["attempts"]["lead"]["receipt"]["report"]["runs"][1]["log"]
    log = seen.client.get(f"{seen.path}/logs/{red}")
    other = seen.node.store.blobs.put(b"Something else.")

    assert (MARKUP in log.text, log.headers["Content-Type"]) == (True, "text/plain; charset=utf-8")
    assert f"+    return {scripted.FIX}" in seen.client.get(f"{seen.path}/candidates/c2/diff").text
    assert seen.client.get(f"{seen.path}/logs/{other}").status_code == 404


def test_the_bundle_passes_the_check_with_the_key_that_the_page_names(seen, tmp_path):
    with zipfile.ZipFile(io.BytesIO(seen.client.get(f"{seen.path}/bundle.zip").content)) as archive:
        archive.extractall(tmp_path / "out")
        text = "".join(archive.read(name).decode() for name in archive.namelist())

    checked = check_bundle(tmp_path / "out" / f"fixwright-{seen.id}", seen.node.key.public)

    assert (checked.problems, checked.fingerprint) == ([], seen.story()["bundle_key"])
    assert PLATE not in text


FORGERIES = {
    "another key": lambda seen: SigningKey().attest(seen.proof(Receipt)).plain(),
    "another case": lambda seen: seen.signed(
        seen.proof(Receipt).model_copy(update={"case": "other"})
    ).plain(),
    "another candidate": lambda seen: seen.records.envelopes("receipt").get("c1").plain(),
    "no envelope": lambda seen: [MARKUP],
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_bad_receipt_shows_as_failed_and_nothing_rests_on_it(seen, forgery):
    seen.refile("receipt", FORGERIES[forgery](seen))

    story, html = seen.story(), seen.page()

    failed = [(each["kind"], each["name"]) for each in story["signatures"] if not each["ok"]]
    assert failed == [("receipt", "c2"), ("review", "c2")]
    assert [ground["tone"] for ground in story["grounds"]] == ["bad"]
    assert "A signature check failed" in html
    assert not any(claim in html for claim in ("Why trust this patch", "/approve"))


def test_files_that_are_not_the_receipts_tree_are_not_vouched_for(seen):
    swapped = seen.node.store.blobs.put(pack({"garage/fees.py": Entry(b"RATE = 0\n")}))
    tree, base = seen.proof(Receipt).tree, seen.proof(Receipt).base
    seen.refile("candidate", {"base": base, "tree": tree, "written": swapped, "deleted": []})

    assert "not the tree that the receipt names" in seen.page()
    assert "Why this patch is not proved" in seen.page()


def test_a_base_that_hides_the_change_is_not_vouched_for_and_cannot_be_approved(seen):
    store, receipt = seen.node.store, seen.proof(Receipt)
    snapshot = store.records(receipt.case).snapshots.get("")
    source = {
        "garage/fees.py": store.records(receipt.case).patch(receipt.candidate)["garage/fees.py"]
    }
    hiding = store.blobs.put(pack(unpack(store.blobs.get(snapshot.blob)) | source))
    seen.refile("snapshot", snapshot.plain() | {"blob": hiding}, name="")

    assert "Why this patch is not proved" in seen.page()
    with pytest.raises(Refusal, match="not against the base"):
        answer(seen, receipt.case)


def test_a_push_that_can_no_longer_happen_is_not_offered_and_a_recurrence_is_said(seen):
    cases, case_id = seen.node.store.cases, seen.proof(Receipt).case
    cases.advance(cases.get(case_id), Ending(outcome="recurred", reason="It broke again."))

    assert seen.story()["grounds"][0]["claim"] == "The defect came back"
    assert "/approve" not in seen.page()
    with pytest.raises(Refusal, match="has ended"):
        answer(seen, case_id)


def answer(seen, case_id):
    call = Call(seen.node, seen.node.store, "1", "registry", Scope(case=case_id))
    return decisions.decide_push(call, "Owner", approved=True)


def test_a_review_that_has_gone_is_missed(seen):
    seen.node.store.database.change(delete(files).where(files.c.kind == "review"))

    assert seen.story()["grounds"][-1]["claim"] == "A proof is missing"
    assert "Not reviewed" in seen.page()


def test_each_caution_has_its_answer_beside_it(seen):
    receipt, review = seen.proof(Receipt), seen.proof(Review)
    more = {
        "cautions": [Note(code=code, message=MARKUP) for code in ("first_doubt", "second_doubt")],
        "checks": [CheckResult(id="lint", status="passed")],
    }
    run = seen.signed(receipt.model_copy(update={"report": receipt.report.model_copy(update=more)}))
    said = {"receipt": run.digest, "answers": [Answer(caution="first_doubt", answer="It is fine.")]}
    seen.refile("receipt", run.plain())
    seen.refile("review", seen.signed(review.model_copy(update=said)).plain())

    html = seen.page()

    order = "Extra checks", "First doubt.</", "It is fine.", "Second doubt.</", "No reviewer has"
    assert list(order) == sorted(order, key=html.index)
    assert "2 cautions to read" in html


def test_a_case_is_followed_from_approval_through_a_round_to_its_duplicate(garage, provider):
    garage.write_profile(publication={"poll_s": 0.3, "hold": True})
    script_a_repair(provider)
    script_a_revision(provider)
    with garage.maintained(provider, mode=Daemon()), viewer_of(garage.settings()) as viewer:
        seen = Seen(viewer, garage.ended()["id"])
        approve = f"/approvals/{seen.id}/approve"
        assert press(seen.client, seen.path, approve).headers["Location"] == seen.path
        eventually(lambda: seen.story()["case"]["state"] == "draft_pr_opened")
        assert "Owner approved the push" in seen.page()

        garage.park(hours=3, voucher=20)
        again = Seen(viewer, garage.ended(2)["id"])
        assert again.story()["related"]["original"]["id"] == seen.id
        assert [each["id"] for each in seen.story()["related"]["duplicates"]] == [again.id]
        assert "fixes it" in again.page()

        seen.records.change_requests.add("r", ChangeRequest(key="r", by="Ann", text=MARKUP))
        eventually(lambda: seen.story()["attempts"]["lead"]["held"])
        assert "The pull request holds it now" in seen.page()
        press(seen.client, seen.path, approve)
        eventually(lambda: "I have pushed a revision" in seen.page())

        story = seen.story()
        assert (story["attempts"]["lead"]["candidate"], story["waits"]) == ("c2", True)
        assert story["proposed"]["rounds"][0]["requests"][0]["by"] == "Ann"
        assert all(each["ok"] for each in story["signatures"])
