"""Real cases, after pruning and after a restore."""

import json
import re
import shutil
from contextlib import closing

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from fixwright.admin.backup import run_backup
from fixwright.cli.app import app
from fixwright.cli.terminal import Terminal
from fixwright.domain.spend import DAY_S
from fixwright.store import tables
from fixwright.store.retention.cases import MARK
from fixwright.store.store import Store
from tests.support.garage import ACCOUNT, APPROVES, PROPOSE, PUBLISH, REVIEW, stage_and_verify
from tests.support.loopback import eventually
from tests.support.provider import plans
from tests.support.viewer import viewer_of


def fixwright(garage, *arguments):
    done = CliRunner().invoke(app, [*map(str, arguments), "--json", "--home", str(garage.home)])
    assert done.exit_code == 0, done.output or done.exception
    return json.loads(done.stdout)


def script_a_repair(provider, *reviews):
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script("repair", stage_and_verify())
    provider.script("synthesis", ACCOUNT)
    provider.script("review", *reviews)


def let_pass(garage, days):
    times = {
        tables.cases: "closed_at",
        tables.events: "at",
        tables.observations: "stored_at",
        tables.blobs: "used_at",
    }
    store = Store.open(garage.settings().database)
    with closing(store.database):
        for table, name in times.items():
            store.database.change(update(table).values({name: table.c[name] - days * DAY_S}))


def require_proved(garage, case_id, folder):
    """Returns each page that the case leads to."""
    fixwright(garage, "evidence", "export", case_id, folder)
    assert fixwright(garage, "evidence", "check", folder)["ok"]

    pages, left = {}, {f"/cases/{case_id}"}
    with viewer_of(garage.settings()) as viewer, viewer.client() as client:
        while left:
            path = left.pop()
            pages[path] = client.get(path).raise_for_status().text
            links = re.findall(rf'href="(/executions/[^"#]+|/cases/{case_id}/[^"#]+)', pages[path])
            left |= set(links) - pages.keys()
    assert "A signature check failed" not in pages[f"/cases/{case_id}"]
    assert "not the tree that the receipt names" not in pages[f"/cases/{case_id}"]
    return pages


@pytest.mark.slow
def test_after_pruning_duplicates_are_still_proved_and_receipts_still_verify(
    garage, provider, tmp_path
):
    script_a_repair(provider, APPROVES)
    first = garage.run(provider)
    let_pass(garage, 40)
    removed = fixwright(garage, "prune")["removed"]
    assert (removed["expired_observations"], removed["trimmed_cases"]) == (2, 0)

    with garage.maintained():
        garage.park(hours=3, voucher=20)
        second = garage.ended(2)
        garage.git("branch", "--quiet", "-D", *garage.branches)
        garage.store.schedule.wake("garage")
        eventually(lambda: not garage.store.follow_ups.followed("garage"))
    assert (second["outcome"], second["linked_case"]) == ("existing_remediation", first["id"])

    let_pass(garage, 40)
    before = fixwright(garage, "case", first["id"])
    foreseen, removed = (fixwright(garage, "prune", *f)["removed"] for f in (["--dry-run"], []))
    assert (foreseen, removed["trimmed_cases"]) == (removed, 2)

    after = fixwright(garage, "case", first["id"])
    assert after["events"].pop()["kind"] == "pruned"
    assert after == before
    require_proved(garage, second["id"], tmp_path / "second")
    pages = require_proved(garage, first["id"], tmp_path / "first")
    assert "removed for their age" in pages[f"/cases/{first['id']}"]
    assert [MARK in text for path, text in pages.items() if "/calls/" in path] == [True] * 4

    with garage.maintained():  # what a person closed is known by its pruned case
        garage.serving = garage.commit({"NOTES": "A new revision."})
        garage.park(hours=5, voucher=20)
        assert garage.ended(3)["outcome"] == "declined"


@pytest.mark.guarantee
@pytest.mark.slow
@pytest.mark.parametrize("original", ["is lost at once", "publishes before it is lost"])
def test_a_case_in_flight_resumes_from_a_backup_and_has_one_pull_request(
    garage, provider, tmp_path, original
):
    file, untouched = tmp_path / "backup.zip", tmp_path / "untouched"

    def back_up_and_approve():
        run_backup(garage.settings(), Terminal(as_json=True), file)
        shutil.copytree(garage.repository, untouched)
        return APPROVES

    script_a_repair(provider, back_up_and_approve, APPROVES)
    provider.script("synthesis", ACCOUNT)  # only what came after the backup is asked for again
    first = garage.run(provider, lease_s=6)
    garage.home.rename(garage.home.with_name("lost"))  # a thread may still be closing its files
    if original == "is lost at once":
        shutil.rmtree(garage.repository)
        untouched.rename(garage.repository)

    garage.home = tmp_path / "restored"
    fixwright(garage, "restore", file)
    assert fixwright(garage, "case", first["id"])["outcome"] is None
    again = garage.run(provider)

    assert (again["id"], again["outcome"]) == (first["id"], "draft_pr_opened")
    assert garage.branches == [first["pull_request"]["branch"]]
    require_proved(garage, first["id"], tmp_path / "bundle")


@pytest.mark.guarantee
@pytest.mark.slow
def test_a_fix_that_was_published_after_the_backup_is_not_published_again(garage, tmp_path):
    Store.open(garage.settings().database).database.close()
    fixwright(garage, "backup", tmp_path / "backup.zip")
    first = garage.run()

    garage.home = tmp_path / "restored"
    fixwright(garage, "restore", tmp_path / "backup.zip")
    again = garage.run()

    assert garage.branches == [first["pull_request"]["branch"]]
    assert again["outcome"] == "existing_remediation"
