"""An on-call engineer denies a rollback, asks again, and has the defect taken up."""

import pytest
from playwright.sync_api import expect

from tests.support.viewer import DESKTOP, PHONE, browser, press, viewer_of, watched_page

pytestmark = pytest.mark.slow


def deny(page, reason):
    page.get_by_role("button", name="Deny", exact=True).click()
    page.get_by_label("Reason").fill(reason)
    press(page, "Yes, deny")
    expect(page.locator("#outcome .badge")).to_have_text("denied")
    expect(page.locator("#outcome")).to_contain_text("1 alert still fires")
    expect(page.locator("#outcome")).to_contain_text(f"Owner's reason: “{reason}”")


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_denied_incident_is_taken_to_its_repair_case(on_call, viewport):
    with (
        on_call().running(more=["coordinator", "assessment", "publication"]) as watch,
        viewer_of(watch.settings) as viewer,
        browser() as chromium,
        watched_page(chromium, viewport=viewport) as page,
    ):
        watch.fire()
        page.goto(viewer.link())
        page.get_by_role("link", name="Decide").click()
        deny(page, "Not during the sale.")

        press(page, "Ask again")
        page.get_by_role("link", name="See the new case").click()
        deny(page, "Fix it forward.")

        press(page, "Open a repair case")
        page.get_by_role("link", name="See the repair").click()
        expect(page.locator("#reported")).to_contain_text("TIMEOUT_S = 30")
        expect(page.locator("#outcome")).to_contain_text("Only a model can work from a report")

        press(page, "Retry")  # as after a key has been set
        page.get_by_role("link", name="See the new case").click()
        expect(page.locator("#reported")).to_contain_text("TIMEOUT_S = 30")
        assert [each["origin"] for each in watch.cases()] == [
            "alert",
            "alert",
            "finding",
            "finding",
        ]
        assert page.evaluate("document.documentElement.scrollWidth") <= viewport["width"]
