"""`evidence export` of real cases, with secrets planted wherever text can come from."""

import base64
import errno
import json
import shutil
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fixwright.bundle.export import write_bundle
from fixwright.cli.app import app
from fixwright.domain.instants import instant
from fixwright.domain.proofs import Coverage
from fixwright.domain.record import digest
from fixwright.mesh.signing import SigningKey
from fixwright.mesh.trust import ensure_identity, key_file
from fixwright.settings import load_settings
from fixwright.store.store import Store
from tests.store.records import collect, opened, violation
from tests.support import garage as scripted
from tests.support.parts import require
from tests.support.provider import KEY, concludes, plans

PLANTED = ["ghp_0123456789abcdefghij", "10.20.30.40", "db.prod.internal", "/home/ada"]
NOISE = " ".join(PLANTED)
SCRUBBED = "[redacted] [private-address] [internal-host] [home]"
MARKUP = "<script>alert(1)</script>"


def load(folder, path):
    return json.loads((folder / path).read_text())


def all_text(folder):
    """Every file, and what every envelope holds."""
    texts = [path.read_text() for path in folder.rglob("*") if path.is_file()]
    envelopes = [json.loads(text) for text in texts if text.startswith('{\n "payloadType"')]
    return "\n".join([*texts, *(base64.b64decode(each["payload"]).decode() for each in envelopes)])


@pytest.fixture
def settings(tmp_path, monkeypatch):
    monkeypatch.setenv("FIXWRIGHT_HOME", str(tmp_path / "state"))
    return load_settings()


@pytest.fixture
def store(settings):
    """It holds the running case `abc`, and its home has no profile and no key."""
    store = Store.open(settings.database)
    collect(store, violation("o0", email="ada@example.com"), cursor="first")
    opened(store, "abc", "o1")
    yield store
    store.database.close()


@pytest.mark.guarantee
@pytest.mark.slow
def test_a_models_case_is_exported_whole_with_nothing_private(garage, provider, evidence, tmp_path):
    test = scripted.REGRESSION.replace("1150", f"1150, {NOISE + MARKUP!r}")
    summary = f"Right. {NOISE} {MARKUP}"
    provider.script("coordinator", plans(scripted.PROPOSE, scripted.REVIEW, scripted.PUBLISH))
    provider.script(
        "repair",
        scripted.stage_and_verify(edits=scripted.edits(fix="hours * RATE", test=test)),
        scripted.stage_and_verify(edits=scripted.edits(test=f"# {scripted.TOKEN}\n{test}")),
    )
    provider.script("synthesis", scripted.ACCOUNT)
    provider.script("review", concludes(verdict="approve", summary=summary, answers=[]))
    case = garage.run(provider, image="ghcr.io/acme/fixwright@sha256:1234")
    garage.profile.unlink()
    out = tmp_path / "new" / "bundle"

    status, answer = evidence("export", case["id"][:6], out, "--home", garage.home)

    assert (status, answer["problems"], answer["notes"], answer["proofs"]) == (0, [], [], 4)
    assert evidence("check", out, "--key", garage.home / "config/identities/operator.json")[0] == 0

    text = all_text(out)
    secret = SigningKey.load(garage.home / "keys/evidence.pem").secret("stand-ins").hex()
    private = [*PLANTED, KEY, scripted.TOKEN, secret, "AB-1234-CD", "127.0.0.1", str(tmp_path)]
    assert [each for each in private if each in text] == []
    assert f'"summary":"Right. {SCRUBBED}' in text
    assert '"verdict":"rejected"' in text

    healthy, suspect = sorted(load(out, "observations.json"), key=lambda each: each["suspect"])
    assert (healthy["id"], suspect["id"]) == ("stay-1", "stay-2")
    assert suspect["breaches"][0]["expected"] == 1150
    assert suspect["request"]["plate"] in provider.told("repair")

    repair = load(out, "executions/002-repair.json")
    capabilities = [each["capability"] for each in repair["attempts"]]
    assert (len(repair["plans"]), capabilities) == (2, ["stage_candidate", "verify_candidate"] * 2)
    assert len(load(out, "model-calls/002-repair.json")) == 2
    assert f"+    return {scripted.FIX}\n" in (out / "candidates/c2.diff").read_text()
    assert load(out, "case.json")["published"]["candidate"] == "c2"

    ran = {each.pop("component"): each for each in load(out, "versions.json")["components"]}
    assert ran.keys() >= {"coordinator", "repair", "review", "workspace", "publication"}
    assert ran["review"]["fixwright"] == version("fixwright")
    assert ran["review"]["image"] == "ghcr.io/acme/fixwright@sha256:1234"
    assert {span["trace_id"] for span in load(out, "trace.json")} == {case["trace_id"]}

    page = (out / "index.html").read_text()
    assert "<script" not in page
    assert f"Right. {SCRUBBED} &lt;script&gt;" in page

    listed = load(out, "manifest.json")["manifest"]["files"]
    altered = {path for path, each in listed.items() if each["original"] != each["exported"]}
    assert "candidates/c2.diff" in altered
    assert not {path for path in altered if path.startswith(("receipts/", "reviews/"))}
    for path in (path for path in altered if path.startswith("logs/")):
        assert listed[path]["original"].startswith(Path(path).stem)
        assert (out / path).read_text().endswith("digest: secret=[redacted]]\n")
    assert any(path.startswith("logs/") for path in altered)


@pytest.mark.slow
def test_a_case_from_verify_needs_no_profile(garage, evidence, tmp_path, monkeypatch):
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.setenv("FIXWRIGHT_CACHE_DIR", str(garage.cache))
    monkeypatch.setenv("FIXWRIGHT_HOME", str(garage.home))
    fixed = scripted.FILES["garage/fees.py"].replace(scripted.DEFECT, scripted.FIX)
    garage.commit({"garage/fees.py": fixed, "tests/test_voucher.py": scripted.REGRESSION})
    command = ["verify", str(garage.repository), "--base", garage.serving, "--json"]
    case_id = json.loads(CliRunner().invoke(app, command).stdout)["case_id"]

    status, answer = evidence("export", case_id, "out")

    assert (status, answer["proofs"]) == (0, 1)
    assert load(tmp_path, "out/case.json")["outcome"] == "verified"
    assert load(tmp_path, "out/observations.json") == []
    assert "tests/test_voucher.py::test_voucher_once" in (tmp_path / "out/index.html").read_text()


def test_a_running_case_exports_what_it_has_and_never_a_raw_observation(store, evidence, tmp_path):
    store.journal.note("abc", "coordinator", "opened", "from 10.0.0.1")

    assert evidence("export", "abc", "out")[0] == 0

    out = tmp_path / "out"
    events = (out / "events.json").read_text()
    assert "ada@example.com" not in all_text(out)
    assert "had not ended when it was exported" in (out / "index.html").read_text()
    listed = load(out, "manifest.json")["manifest"]["files"]["events.json"]
    assert (listed["exported"], listed["size"]) == (digest(events.encode()), len(events))
    guessed = events.replace("[private-address]", "10.0.0.1")
    assert listed["original"] not in (digest(guessed.encode()), listed["exported"])


def test_spans_from_every_component_order_to_the_nanosecond(store, settings, evidence, tmp_path):
    second = int(time.time())

    def line(name, nanoseconds, case="abc"):
        start = second * 10**9 + nanoseconds
        ids = {"context": {"trace_id": "0x1", "span_id": "0x2"}, "parent_id": None}
        rest = {"status": {}, "attributes": {"fixwright.case": case}, "resource": "laptop-of-ada"}
        return json.dumps({"name": name, "start_ns": start, "end_ns": start, **ids, **rest}) + "\n"

    traces = settings.home / "traces"
    traces.mkdir()
    (traces / "a.jsonl").write_text(line("third", 10) + line("first", 1) + line("torn", 0)[:-9])
    (traces / "b.jsonl").write_text(line("second", 2) + line("another case's", 3, "abcd"))

    evidence("export", "abc", "out")

    spans = load(tmp_path, "out/trace.json")
    assert [span["name"] for span in spans] == ["first", "second", "third"]
    assert spans[0]["started_at"] == instant(second).replace("0Z", "1Z")
    assert "laptop-of-ada" not in all_text(tmp_path / "out")


def test_an_envelope_that_holds_something_private_is_withheld(store, settings, evidence, tmp_path):
    ensure_identity(settings, "workspace")
    proof = Coverage(case="abc", base="a", head="b", tree="c", fail_to_pass=["test[10.0.0.1]"])
    envelope = SigningKey.load(key_file(settings, "workspace")).attest(proof)
    store.records("abc").envelopes("coverage").add("one", envelope)

    status, answer = evidence("export", "abc", "out")

    held = load(tmp_path, "out/coverage/001.json")
    assert (status, answer["proofs"], held["withheld"]) == (0, 0, envelope.digest)
    assert held["statement"]["predicate"]["fail_to_pass"] == ["test[[private-address]]"]
    assert answer["notes"][0].endswith("only the bundle's signer vouches for it")


def test_a_forged_proof_stays_on_the_record_and_fails(store, settings, evidence, tmp_path):
    ensure_identity(settings, "workspace")
    forged = SigningKey().attest(Coverage(case="abc", base="a", head="b", tree="c"))
    store.records("abc").envelopes("coverage").add("one", forged)

    status, answer = evidence("export", "abc", "out")

    fault = "coverage/001.json: is not signed by the workspace key that the manifest names"
    assert (status, answer["problems"]) == (1, [fault])
    assert "Nothing below rests on it" in (tmp_path / "out/index.html").read_text()


def test_export_fills_an_empty_folder_and_overwrites_nothing(store, evidence, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "file").write_text("mine")
    assert evidence("export", "abc", "out")[0] == 0
    before = all_text(tmp_path / "out")

    refused = [("abc", "out"), ("abc", "file"), ("abc", "file/under"), ("unknown", "new")]

    assert [evidence("export", *arguments)[0] for arguments in refused] == [2] * 4
    assert (all_text(tmp_path / "out"), (tmp_path / "file").read_text()) == (before, "mine")
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize("exists", [False, True])
def test_a_write_that_fails_leaves_nothing_behind(tmp_path, exists):
    if exists:
        (tmp_path / "out").mkdir()

    with pytest.raises(OSError, match=f"Errno {errno.ENAMETOOLONG}"):
        write_bundle({"first": b"1", "x" * 300: b"2"}, tmp_path / "out")

    assert [path.name for path in tmp_path.rglob("*")] == ["out"] * exists


def test_an_export_that_was_killed_leaves_its_folder_free(tmp_path):
    killed = """
import os, pathlib
from fixwright import faults
from fixwright.bundle.export import write_bundle
faults.watch(lambda point: os._exit(9))
write_bundle({"a": b"1"}, pathlib.Path())
"""
    assert subprocess.call([sys.executable, "-c", killed], cwd=tmp_path) == 9
    assert any(tmp_path.iterdir())

    write_bundle({"b": b"2"}, tmp_path)

    assert [path.name for path in tmp_path.iterdir()] == ["b"]
