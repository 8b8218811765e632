"""The viewer as a person meets it, in Chromium."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from fixwright.settings import Settings
from tests.support.garage import FIX, PROPOSE, PUBLISH, REVIEW, edits
from tests.support.incidents import ARGUMENTS, MARKUP, Incident, install
from tests.support.parts import require
from tests.support.provider import KEY, concludes, plans, says, step
from tests.support.viewer import DESKTOP, PATIENCE_MS, PHONE, browser, viewer_of, watched_page

pytestmark = pytest.mark.slow

RECORDING = Path(__file__).parents[2] / "system" / "recordings" / "promotion-per-unit.json"
SCREENS = "/overview", "/cases", "/approvals", "/registry", "/skills", "/memory"


def markup(origin):
    return f"<img src=/{origin} onerror=window.ran=1><script>window.ran=1</script><b id={origin}>"


@pytest.fixture
def page(request):
    viewport = getattr(request, "param", DESKTOP)
    with browser() as chromium, watched_page(chromium, viewport=viewport) as made:
        yield made


@pytest.fixture
def may_go_on(provider):
    """A model's recorded replies, none of which is given until this is set."""
    event = threading.Event()

    def in_its_time(text):
        event.wait(PATIENCE_MS / 1000)
        return says(text)

    for reply in json.loads(RECORDING.read_text())["replies"]:
        role = "synthesis" if reply["call"] == "synthesis" else reply["role"]
        provider.script(role, partial(in_its_time, reply["text"]))
    return event


@pytest.fixture
def demo(tmp_path, cache, provider, may_go_on):
    """The link that `demo --keep` prints, as soon as it does, and a way to read its answer."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    require(shutil.which("bwrap"), "bubblewrap")
    model = {"OPENROUTER_API_KEY": KEY, "FIXWRIGHT_MODEL_BASE_URL": provider.url}
    env = os.environ | model | {"FIXWRIGHT_CACHE_DIR": str(cache)}
    command = [sys.executable, "-m", "fixwright", "demo", "retail", "--keep", "--home", tmp_path]
    command += "--json", "--port", str(port)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=env, **pipes) as process:
        try:
            links = (re.search(rf"http://\S+:{port}/signin\S+", line) for line in process.stderr)
            yield next(filter(None, links))[0], lambda: json.loads(process.stdout.readline())
        finally:
            process.terminate()  # SIGINT is ignored where the tests run as a background job
            process.stderr.read()


@pytest.mark.parametrize("page", [DESKTOP, PHONE], ids=["desktop", "phone"], indirect=True)
def test_a_live_demo_from_the_first_page_to_a_prompt_and_another_order(page, demo, may_go_on):
    link, answer = demo
    page.goto(link)
    assert page.url.endswith("/overview")
    page.locator("#at-work a.title").last.click()
    expect(page.locator("#outcome .badge")).to_have_text("running")

    page.evaluate("window.sameDocument = true")
    may_go_on.set()
    expect(page.locator("#outcome .badge")).to_have_text("draft opened")
    assert page.evaluate("window.sameDocument")
    expect(page.locator("#change")).to_contain_text("return promotion.amount_cents * line.quantity")
    expect(page.locator("#grounds")).to_contain_text("Every signature holds")

    green = page.get_by_label("Output of the green run").text_content()
    assert ("passed" in green, "failed" in green, "planted" in green) == (True, False, False)

    page.get_by_role("link", name="Repair", exact=True).first.click()
    node = page.get_by_role("link", name=re.compile("verify_candidate")).first
    node.focus()
    page.keyboard.press("Enter")
    opened = page.locator(node.get_attribute("href"))
    expect(opened.get_by_text('"verdict": "verified"')).to_be_visible()

    page.get_by_role("link", name="Plan 1: prompt and reply").first.click()
    expect(page.locator("#message-1")).to_contain_text("You repair")
    expect(page.locator("#reply")).to_contain_text("retail/pricing.py")

    send = answer()["commands"]["Send another order"]
    page.goto(urljoin(link, "/cases"))
    expect(page.locator("main")).to_contain_text("violating 2")
    subprocess.run(["/bin/sh", "-c", send], check=True)
    expect(page.locator("main")).to_contain_text("violating 3")


def test_markup_in_an_order_a_file_and_a_reply_stays_text_and_needs_a_sign_in(
    garage, provider, page
):
    garage.observations[1]["request"]["note"] = markup("order")
    garage.write_profile(evidence={"public": "request.note"})
    changed = edits(fix=f"{FIX}  # {markup('file')}")
    provider.script("coordinator", plans(PROPOSE, REVIEW, PUBLISH))
    provider.script(
        "repair",
        plans(
            step("stage", "stage_candidate", edits=changed),
            step("verify", "verify_candidate", candidate="${stage.candidate}"),
            reasoning=markup("reply"),
        ),
    )
    provider.script("synthesis", says({"title": markup("reply"), "cause": markup("reply")}))
    provider.script("review", concludes(verdict="approve", summary=markup("reply"), answers=[]))
    case = garage.run(provider)

    with viewer_of(garage.settings()) as viewer:
        repair = viewer.node.store.journal.executions(case["id"])[1].id
        story, steps = f"/cases/{case['id']}", f"/executions/{repair}"
        paths = [*SCREENS, story, steps, f"{steps}?flow=full", f"{steps}/calls/1", f"{steps}/logs"]
        for path in [*paths, f"{story}/bundle.zip", f"/api{story}"]:
            assert page.goto(viewer.url + path).status == 401
            assert "garage" not in page.content()

        page.goto(viewer.url + story)
        page.get_by_label("Token").fill(viewer.token("reader"))
        page.keyboard.press("Enter")
        page.wait_for_selector("#outcome")
        for origin in ("order", "file", "reply"):
            assert markup(origin) in page.locator("main").text_content()

        for path in paths:
            assert page.goto(viewer.url + path).status == 200
            assert page.locator("main img, main script, #order, #file, b#reply").count() == 0
            assert page.evaluate("window.ran") is None
            page.set_viewport_size({"width": 390, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= 390, path

        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_an_incident_is_read_and_approved_and_its_markup_stays_text(tmp_path, page):
    install(settings := Settings(home=tmp_path))
    with viewer_of(settings) as viewer:
        incident = Incident(settings, viewer.node.store).investigated()
        incident.asked(ARGUMENTS | {"note": MARKUP * 9}).ended("awaiting_approval")
        story = f"{viewer.url}/cases/{incident.id}"

        page.set_viewport_size({"width": 390, "height": 800})
        page.goto(viewer.link())
        page.goto(story)
        assert MARKUP in page.locator(".request").text_content()
        assert page.locator("main img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        expect(page.locator("#chart path")).to_have_count(2)

        page.get_by_role("link", name="Read and decide").click()
        page.get_by_role("button", name="Approve", exact=True).click()
        page.get_by_role("button", name="Yes, approve").click()
        expect(page.locator("#decision")).to_contain_text("approved by Owner")

        page.evaluate("window.sameDocument = true")
        viewer.node.store.cases.resume(incident.case)
        incident.done().measured().ended("mitigated")
        expect(page.locator("#outcome .badge")).to_have_text("mitigated")
        expect(page.locator("#recovery")).to_contain_text("recovered")
        assert page.evaluate("[window.sameDocument, window.ran]") == [True, None]
