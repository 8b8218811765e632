"""A home, a backup, bundles and a recording of commit d4a6b27 open whole. See README.md."""

import html
import json
import re
import shutil
import tarfile
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import pytest
from typer.testing import CliRunner

from fixwright.cli.app import app
from fixwright.git import git
from fixwright.mesh.component import installed_components, load_component
from fixwright.mesh.in_process import in_process
from fixwright.mesh.trust import install_profiles
from fixwright.settings import load_settings
from fixwright.store.backup import copy_of
from fixwright.store.store import Store
from tests.store.conftest import postgres  # noqa: F401
from tests.support.garage import ACCOUNT, APPROVES, FIX, REGRESSION
from tests.support.loopback import eventually
from tests.support.parts import require
from tests.support.provider import KEY, plans, step
from tests.support.viewer import viewer_of

pytestmark = pytest.mark.guarantee


@pytest.fixture
def released(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("d4a6b27.tar.xz")) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)  # since 3.11.4
        archive.extractall(tmp_path / "released")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FIXWRIGHT_HOME", str(tmp_path / "released/home"))
    return tmp_path / "released"


@pytest.fixture
def shown(released):
    return json.loads((released / "shown.json").read_bytes())


@pytest.fixture(params=["home", "backup on sqlite", "backup on postgresql"])
def settings(request, released, tmp_path, monkeypatch):
    if request.param == "backup on postgresql":
        address = request.getfixturevalue("postgres").new_database()
        monkeypatch.setenv("FIXWRIGHT_DATABASE_URL", address)
    if request.param != "home":
        monkeypatch.setenv("FIXWRIGHT_HOME", str(tmp_path / "restored"))
        fixwright("restore", released / "backup.zip")
    return load_settings()


def fixwright(*arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json"])
    assert done.exit_code == 0, done.output or done.exception
    return json.loads(done.stdout)


def narrowed(now, then):
    """`now` without the keys that `then` lacks, at any depth: a release may add."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(narrowed, now, then))
    return now


def migrated(table, row):
    """The row as today's schema has it. A migration that changes a stored value says so here."""
    if table == "cases":  # 0011
        origin = row.pop("origin")
        row["kind"] = {"feed": "violation", "verify": "change", "fix": "report"}.get(origin, origin)
    if table == "groups":  # 0011: a case that has no observations holds its own trigger
        return row if row["latest_case"] else None
    if table == "retention":  # 0015: nothing here is older than its one row, so no other changes
        return None
    return row


def members(released, folder):
    with zipfile.ZipFile(released / "backup.zip") as backup:
        names = [name for name in backup.namelist() if name.startswith(f"{folder}/")]
        assert names
        return {name.partition("/")[2]: backup.read(name) for name in names}


def test_every_row_and_file_is_there(released, settings, tmp_path):
    store = Store.open(settings.database)
    with closing(store.database), copy_of(store.database, tmp_path) as copy:
        tables = {name: [*map(json.loads, lines)] for name, lines in copy.tables.items()}

    for table, lines in members(released, "tables").items():
        rows = [*filter(None, (migrated(table, json.loads(each)) for each in lines.splitlines()))]
        kept = tables.get(table, [])
        lost = [row for row in rows if not any(narrowed(now, row) == row for now in kept)]
        assert (table, lost, len(kept)) == (table, [], len(rows))
    for folder in ("keys", "config", "traces", "pull-requests", "profiles"):
        place = settings.profiles if folder == "profiles" else settings.home / folder
        for name, data in members(released, folder).items():
            assert (place / name).read_bytes() == data


@pytest.mark.slow
def test_commands_pages_and_signatures_say_what_they_said(settings, shown, tmp_path):
    for command, then in shown["commands"].items():
        now = fixwright(*command.split())
        if "services" in then:  # one that nothing has come from is now listed too
            names = [each["service"] for each in then["services"]]
            now["services"] = [each for each in now["services"] if each["service"] in names]
        assert narrowed(now, then) == then, command

    with (
        viewer_of(settings) as viewer,
        httpx.Client(base_url=viewer.url, timeout=120, trust_env=False) as web,
    ):

        def get(path, token="valid"):
            return web.get(path, headers={"Authorization": f"Bearer {shown['tokens'][token]}"})

        assert get("/api/cases", "revoked").status_code == 401
        pages = {path: get(path).raise_for_status() for path in shown["pages"]}

    for case in shown["commands"]["cases"]["cases"]:
        path = f"/cases/{case['id']}"
        page = html.unescape(re.sub("<[^>]*>", "", pages[path].text))
        assert case["id"] in pages["/cases"].text
        assert case["reason"].replace("`", "") in page.replace("`", "")
        assert "signature check failed" not in page

    for name, then in shown["bundles"].items():
        fixwright("evidence", "export", then["case"], tmp_path / name)
        checked = fixwright("evidence", "check", tmp_path / name)
        assert (checked["ok"], checked["proofs"]) == (True, then["proofs"])


@pytest.mark.parametrize(("name", "form"), [("1", 1), ("2", 2), ("incident", 1)])
def test_a_bundle_checks_as_it_did(released, shown, name, form):
    bundle, then = released / "bundles" / name, shown["bundles"][name]
    signer = released / "home/config/identities/operator.json"

    checked = fixwright("evidence", "check", bundle, "--key", signer)

    assert narrowed(checked, then) == then | {"key_matched": True}
    assert f'"format": {form}' in (bundle / "manifest.json").read_text()


@contextmanager
def running(settings):
    require(shutil.which("bwrap"), "bubblewrap")
    names = sorted(installed_components().keys() - {"registry"}, key="coordinator".__eq__)
    with in_process(settings, map(load_component, names)) as node:
        yield node


def require_the_fix(repository, case):
    assert case["outcome"] == "draft_pr_opened", case["reason"]
    branch = case["pull_request"]["branch"]
    assert git(repository, "show", f"{branch}:garage/fees.py").decode().strip().endswith(FIX)
    assert git(repository, "show", f"{branch}:tests/test_voucher.py").decode() == REGRESSION


@pytest.mark.slow
@pytest.mark.parametrize("settings", ["home", "backup on postgresql"], indirect=True)
def test_parked_cases_resume_to_their_drafts(released, settings, shown, provider, cache):
    """One has its receipt and waits for a review. The other has only staged its candidate."""
    parked = [case for case in shown["commands"]["cases"]["cases"] if case["state"] == "parked"]
    assert [case["service"] for case in parked] == ["unreviewed", "unverified"]
    install_profiles(settings, [released / case["service"] / "fixwright.yaml" for case in parked])
    provider.script("repair", plans(step("verify", "verify_candidate", candidate="c1")))
    provider.script("synthesis", ACCOUNT)
    provider.script("review", APPROVES, APPROVES)
    model = {"OPENROUTER_API_KEY": KEY, "model_base_url": provider.url}

    with running(load_settings(cache_dir=cache, retry_s=0.01, park_s=0.2, **model)) as node:
        eventually(lambda: all(node.store.cases.get(case["id"]).ending for case in parked))

    for case in parked:
        require_the_fix(released / case["service"] / "repository", fixwright("case", case["id"]))


@pytest.mark.slow
def test_a_recording_replays_to_its_draft(released, shown, garage):
    then = shown["commands"]["cases"]["cases"][0]

    case = garage.run(planner="replay", recording=released / "recording.json")

    require_the_fix(garage.repository, case)
    assert case["pull_request"]["title"] == then["pull_request"]["title"]


def test_the_first_page_and_the_search_know_the_earlier_cases(settings):
    with viewer_of(settings) as viewer, viewer.client() as client:
        cases, statistics = viewer.node.store.cases.listed(), viewer.node.store.statistics
        published = [case for case in cases if case.ending and case.ending.published]
        drafts = sum(each["draft_pr_opened"] for each in statistics.pull_requests(0).values())
        assert drafts == len(published) > 0
        assert viewer.node.store.harm.worst("", 10_000, 9)

        for case in published:
            request = case.ending.pull_request
            found = client.get("/api/cases", params={"q": f"#{request.number} {request.branch}"})
            assert case.id in [each["id"] for each in found.json()["cases"]]
        assert client.get("/overview").status_code == 200
