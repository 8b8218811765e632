"""axe-core on every screen, light and dark. `TEST_SCREENSHOTS=DIR` also saves a picture of each."""

import os
import shutil
import time
from pathlib import Path

import pytest

from fixwright.domain.errors import Problem
from fixwright.domain.failed_runs import Bisection, Commit, Diagnosis, report_of
from fixwright.domain.forge import CiRun
from fixwright.domain.trigger import FailedRunTrigger
from tests.store.records import work
from tests.support.hosted import script_a_repair
from tests.support.incidents import Incident
from tests.support.parts import require
from tests.support.senders import installed
from tests.support.viewer import DESKTOP, PHONE, alive, browser, press, viewer_of, watched_page

pytestmark = pytest.mark.slow

AXE = ["axe-core@4.14.1"]
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .flatMap((each) => each.nodes.map((node) => `${each.id}: ${node.html.slice(0, 150)}`))"""


@pytest.fixture(scope="module")
def axe(cache):
    require(shutil.which("npm"), "npm")
    npm = ["npm", "install", "--prefix=.", "--ignore-scripts", "--no-audit", *AXE]
    return (installed(cache, AXE, npm) / "node_modules/axe-core/axe.min.js").read_text()


def incidents(viewer):
    def asking():
        return Incident(viewer.node.settings, viewer.node.store).investigated().asked()

    made = {
        "mitigated": asking().answered().done().measured().ended("mitigated"),
        "denied": asking().answered(approved=False, reason="Not now.").ended("denied"),
        "rollback": asking().ended("awaiting_approval"),
    }
    return {name: f"/cases/{incident.id}" for name, incident in made.items()}


def repaired(viewer, case_id):
    """That case's screens, after its fault has come back and the new case has been parked."""
    store = viewer.node.store
    fixed = store.cases.get(case_id)
    for state in ("merged", "confirmed_fixed"):
        store.cases.advance(store.cases.get(case_id), fixed.ending.advanced_to(state, "It holds."))
    again = fixed.model_copy(update={"id": "back", "opened_at": time.time(), "ending": None})
    store.cases.open_supplied(again, ("coordinator", work("back")))
    down = Problem(code="unavailable", message="The model's provider answers 503.")
    store.queue.park(store.queue.claim("coordinator", 60), down, 600)

    steps = f"/executions/{store.journal.executions(case_id)[1].id}"
    return {
        "fixed": f"/cases/{case_id}",
        "parked": "/cases/back",
        "execution": steps,
        "flow": f"{steps}?flow=full",
        "call": f"{steps}/calls/1",
        "logs": f"{steps}/logs",
    }


def red_main(viewer, case_id):
    store, tests = viewer.node.store, ["tests/test_voucher.py::test_voucher_once"]
    run = CiRun(id=7, name="ci.yml", url="https://example.com/7", commit="c" * 40, passed=False)
    culprit = Commit(id="b" * 40, subject="Take the voucher off each hour")
    found = Diagnosis(broken=tests, bisection=Bisection(first_bad=culprit, commits=100, runs=7))
    trigger = FailedRunTrigger(service="garage", run=run, last_green="a" * 40)
    own = {"id": "red", "trigger": trigger, "ending": None}
    store.cases.open_supplied(
        store.cases.get(case_id).model_copy(update=own), ("coordinator", work("red"))
    )
    store.records("red").diagnosis.set_once(found)
    store.records("red").bug_report.set_once(report_of(found, run))
    return {"red-main": "/cases/red"}


def violations(page, axe, name):
    found = []
    page.evaluate(axe)
    for scheme, viewport in (("light", DESKTOP), ("dark", PHONE), ("dark", DESKTOP)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size(viewport)
        if folder := os.environ.get("TEST_SCREENSHOTS"):
            page.screenshot(
                path=Path(folder, f"{name}-{scheme}-{viewport['width']}.png"), full_page=True
            )
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"], name
        page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
        found += [f"{name}, {scheme}: {each}" for each in page.evaluate(SERIOUS)]
    return found


def test_no_screen_has_a_serious_violation(garage, provider, axe):
    script_a_repair(provider)
    case_id = garage.run(provider)["id"]
    with (
        viewer_of(garage.settings()) as viewer,
        browser() as chromium,
        watched_page(chromium) as page,
    ):
        alive(viewer.node.store)
        viewer.node.store.observations.pause("garage", True)
        screens = {name: f"/{name}" for name in ("overview", "cases", "approvals", "registry")}
        screens |= {name: f"/{name}" for name in ("skills", "memory", "nothing")}
        screens |= repaired(viewer, case_id) | red_main(viewer, case_id) | incidents(viewer)

        page.goto(viewer.url)
        found = violations(page, axe, "signin")
        page.goto(viewer.link())
        for name, path in screens.items():
            page.goto(viewer.url + path)
            found += violations(page, axe, name)
        page.get_by_role("button", name="Deny", exact=True).click()
        found += violations(page, axe, "dialog")
        page.goto(f"{viewer.url}/cases")
        press(page, "Dismiss")
        found += violations(page, axe, "dismissed")

    assert not found, "\n".join(found)


def test_nor_has_a_crash(library, axe):
    with library.maintained():
        library.report(*(library.crashed(caller=f"member-{n % 3}") for n in range(9)))
        case_id = library.ended()["id"]
    with (
        viewer_of(library.settings()) as viewer,
        browser() as chromium,
        watched_page(chromium) as page,
    ):
        page.goto(viewer.link())
        page.goto(f"{viewer.url}/cases/{case_id}")
        assert violations(page, axe, "crash") == []
