"""Off the main path, in Chromium, at a desk and on a phone."""

import re
import time

import pytest
from playwright.sync_api import expect

from fixwright.admin.skills import seed_skills
from fixwright.capabilities.evidence import Shown, ShownObservation
from fixwright.domain.case import Ending
from fixwright.domain.errors import Problem
from fixwright.domain.profile import Budget
from fixwright.domain.spend import Cost
from fixwright.settings import Settings
from fixwright.store.memory import Activity, Episode
from fixwright.store.tables import metadata
from fixwright_agents.coordinator.admission import _open_by_priority
from tests.store.records import GAVE_UP, collect, opened, violation
from tests.store.test_case_list import REQUEST, add
from tests.store.test_statistics import seen
from tests.support.incidents import Incident, install, minute
from tests.support.viewer import DESKTOP, PHONE, alive, browser, press, viewer_of, watched_page


@pytest.fixture(scope="module")
def chromium():
    with browser() as launched:
        yield launched


@pytest.fixture
def viewer(served):
    """One server for all, since making one takes longer than a test. Its database is emptied."""
    with served.node.store.database.write() as connection:
        for table in metadata.tables.values():
            connection.execute(table.delete())
    install(served.node.settings)
    alive(served.node.store)
    return served


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    install(settings := Settings(home=tmp_path_factory.mktemp("home")))
    with viewer_of(settings) as made:
        yield made


@pytest.fixture
def store(viewer):
    return viewer.node.store


@pytest.fixture(params=[DESKTOP, PHONE], ids=["desktop", "phone"])
def page(request, chromium, viewer):
    options = {"viewport": request.param, "base_url": viewer.url, "timezone_id": "Asia/Tokyo"}
    with watched_page(chromium, **options) as made:
        made.clock.install()
        made.request.get(viewer.link(), max_redirects=0)
        yield made
        assert made.evaluate("document.documentElement.scrollWidth") <= request.param["width"]


@pytest.fixture
def incident(viewer, store):
    """Its rollback waits."""
    return Incident(viewer.node.settings, store).investigated().asked().ended("awaiting_approval")


def goes_on(incident):
    incident.store.cases.resume(incident.case)
    return incident


def admit(viewer):
    node = viewer.node
    _open_by_priority(node, node.trust.profile("shop"), node.store.cases.backlogs("shop"))


def refresh(page):
    page.clock.fast_forward(6_000)


def said(page, text):
    expect(page.locator("#flash")).to_contain_text(text)
    expect(page.locator("#flash")).to_be_in_viewport(ratio=1)


def rows(page):
    return [each.get_attribute("id")[5:] for each in page.locator("#all tbody tr").all()]


def test_a_denied_rollback_takes_a_reason_and_offers_a_repair_or_asking_again(page, incident):
    page.goto(f"/cases/{incident.id}")
    page.get_by_role("button", name="Deny", exact=True).click()
    page.get_by_label("Reason").fill("A migration is <running>.")
    refresh(page)
    press(page, "Yes, deny")
    said(page, "Denied: Roll shop/checkout back")
    expect(page.locator("#decision")).to_contain_text("A migration is <running>.")

    goes_on(incident).ended("denied")
    page.goto("/overview")
    expect(page.locator("#queue")).to_contain_text("1 alert still fires. The defect is still in")
    page.locator("#queue").get_by_role("link", name="Open").click()
    expect(page.get_by_role("button", name="Open a repair case")).to_be_visible()
    press(page, "Ask again")

    expect(page.locator("#alerts")).to_contain_text("firing")
    page.get_by_role("link", name="See the new case").click()
    expect(page.locator("#outcome .badge")).to_have_text("running")
    expect(page.locator("#alerts")).to_contain_text("firing")
    expect(page.locator(f"#retried-{incident.id}")).to_be_visible()


def test_a_call_that_waits_cannot_be_dismissed(page, viewer, incident):
    for path in ("/cases", f"/cases/{incident.id}"):
        page.goto(path)
        expect(page.get_by_text("Nothing is done until a person approves")).to_be_visible()
        expect(page.get_by_role("button", name="Dismiss")).to_have_count(0)
    with viewer.client() as client:
        assert client.post(f"/api/cases/{incident.id}/dismiss").status_code == 400


def test_two_clicks_dismiss_one_case_and_that_can_be_undone(page, store):
    for name in "abc":
        add(store, name, "failed", reason="It broke.")
    page.goto("/cases")
    button = page.locator("#waits-b").get_by_role("button", name="Dismiss")
    button.scroll_into_view_if_needed()
    box = button.bounding_box()
    press(page, "Dismiss", within="#waits-b")
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    said(page, "Case b is dismissed")
    assert [name for name in "abc" if store.dismissals.get(name, "failed")] == ["b"]
    expect(page.locator("#waiting-heading")).to_have_text("Waits for you 2")
    press(page, "Undo", within="#flash")
    expect(page.locator("#waiting-heading")).to_have_text("Waits for you 3")


def test_retrying_an_older_case_names_the_one_that_got_its_observations(page, viewer, store):
    store.cases.close(opened(store, "older", "o1"), GAVE_UP)
    collect(store, violation("o2", revision="r2"), cursor="2")
    store.cases.close(opened(store, "newer"), GAVE_UP)
    page.goto("/cases/older")
    with page.expect_navigation():
        page.get_by_role("button", name="Retry").dblclick()
    said(page, "Retried.")

    admit(viewer)
    refresh(page)
    page.get_by_role("link", name="See the new case").click()

    new = store.cases.get(page.url.rpartition("/")[2])
    assert (new.retry_of, store.observations.of_case(new.id, 9)[0].id) == ("older", "o1")
    expect(page.locator("#retried-older")).to_be_visible()


def test_at_the_hourly_limit_a_retry_says_when_it_frees(page, viewer, store):
    store.cases.close(first := opened(store, "first", "o1"), GAVE_UP)
    for number in range(5):
        add(store, f"n{number}", "no_defect")
    page.goto("/cases/first")
    press(page, "Retry")
    admit(viewer)

    frees = time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(first.opened_at + 3_601))
    for path, part in (("/cases/first", "#status"), ("/cases", "#holds"), ("/overview", "#holds")):
        page.goto(path)
        expect(page.locator(part)).to_contain_text("the limit is 6 (budget.cases_per_hour)")
        expect(page.locator(part)).to_contain_text(f"The next can open at {frees}")


def test_a_stale_form_and_a_wrong_address_lead_to_how_things_stand(page, incident):
    page.clock.pause_at(time.time() + 1)
    page.goto(f"/cases/{incident.id}")
    page.get_by_role("button", name="Deny", exact=True).click()
    incident.answered(approved=True)
    press(page, "Yes, deny")
    said(page, "Nothing was done. Ada approved it already.")
    expect(page.locator("#decision")).to_contain_text("approved by Ada")

    for path in ("/nothing", "/cases/none", f"/cases/{incident.id}/retry"):
        assert page.goto(path).status == 404
        expect(page.get_by_role("heading")).to_have_text("Nothing is here")
    page.get_by_role("link", name="All cases").click()
    assert rows(page) == [incident.id]


def test_filters_agree_with_the_rows_and_outlast_an_action(page, store):
    add(store, "stuck", "failed")
    add(store, "fine", "no_defect")
    page.goto("/cases?service=shop")
    for outcome in ("failed", "no_defect"):
        page.get_by_label("Outcome").select_option(outcome)
        press(page, "Search")
    page.go_back()
    expect(page.get_by_label("Outcome")).to_have_value("failed")
    assert rows(page) == ["stuck"]

    press(page, "Pause")
    said(page, "Collection of shop is paused")
    assert (page.url.partition("?")[2], rows(page)) == ("service=shop&outcome=failed", ["stuck"])
    page.goto("/cases?service=shop")
    press(page, "Dismiss")
    assert page.url.endswith("/cases?service=shop")


def test_a_search_finds_a_service_an_outcome_an_order_a_number_and_a_branch(page, store):
    request = REQUEST.model_copy(update={"branch": "fixwright/77ab"})
    add(store, "other", "failed")
    add(store, "it", "existing_remediation", service="retail", pull_request=request)
    about = {"id": "1", "operation": "o", "result": {}, "breaches": [], "revision": "r"}
    order = ShownObservation(request={"order": "A-5521"}, at=minute(0), suspect=True, **about)
    store.records("it").shown.set_once(Shown(observations=[order]))

    page.goto("/cases")
    for words in ("retail", "duplicate", "A-5521", "#1", "fixwright/77ab"):
        page.get_by_role("searchbox").fill(words)
        press(page, "Search")
        assert rows(page) == ["it"], words


def test_a_fault_that_returns_is_linked_both_ways(page, store):
    add(store, "fixed", "confirmed_fixed", about="order", pull_request=REQUEST)
    add(store, "back", about="order")

    page.goto("/cases/fixed")
    expect(page.locator("#outcome")).to_contain_text("The fault has come back")
    page.get_by_role("link", name="See the new case").click()
    page.locator("#returned").get_by_role("link", name="case fixed").click()
    expect(page.locator("#outcome .badge")).to_have_text("confirmed fixed")


def test_memory_says_that_a_rollback_waits_for_a_person(page, store, incident):
    about = {"case_id": incident.id, "service": "shop", "role": "incident", "execution": "e"}
    doing = {"doing": "running rollback_deployment", "expires_at": time.time() + 600}
    store.memory.announce(Activity(**about, **doing))

    page.goto("/memory")

    expect(page.locator("#activity .badge")).to_have_text("waits for a person")
    expect(page.locator("#activity")).not_to_contain_text("running")


def test_one_dialog_opens_in_view_and_escape_or_cancel_closes_it(page, incident):
    page.goto(f"/cases/{incident.id}")
    dialog, approve, deny = page.locator("dialog[open]"), *page.locator(".request button[id]").all()
    box = (deny.scroll_into_view_if_needed(), deny.bounding_box())[1]
    approve.click()
    expect(dialog).to_be_in_viewport(ratio=1)
    page.mouse.click(box["x"] + 2, box["y"] + 2)
    expect(dialog).to_have_accessible_name("Approve this?")

    page.keyboard.press("Escape")
    expect(dialog).to_have_count(0)
    expect(approve).to_be_focused()
    approve.click()
    page.keyboard.press("Enter")  # Cancel has the focus
    expect(dialog).to_have_count(0)
    assert incident.records.envelopes("consent").all() == {}


def test_approvals_lead_to_the_chart_and_then_the_recovery_and_the_repair(page, incident):
    page.goto("/approvals")
    page.get_by_role("link", name="Read and decide").click()
    expect(page.locator("#chart")).to_be_visible()
    page.get_by_role("button", name="Approve", exact=True).click()
    press(page, "Yes, approve")
    said(page, "Approved")
    expect(page.locator("#decision")).to_be_in_viewport()

    goes_on(incident).done().measured().ended("mitigated")
    refresh(page)

    expect(page.locator("#recovery")).to_contain_text("recovered")
    lead = "mitigated The service has recovered. The defect is still in the repository."
    expect(page.locator("#outcome")).to_contain_text(lead)
    expect(page.locator("#glance a").first).to_have_text("Recovered")
    press(page, "Open a repair case")
    page.get_by_role("link", name="See the repair").click()
    expect(page.locator("#reported")).to_contain_text("Revision 4 of shop/checkout caused an")


def test_an_incident_has_one_zone_wherever_it_is_read(page, store, incident):
    ending = Ending(outcome="needs_human", reason=f"From {minute(33)}, p95 rose.")
    goes_on(incident).store.cases.close(incident.case, ending)
    page.goto(f"/cases/{incident.id}")

    text = page.locator("main").inner_text()
    onsets = re.findall(r"\S+ \d+:03:00\S* \S+", text)

    assert {each.strip(",.") for each in onsets} == {"2026-03-01 15:03:00 UTC"}
    assert len(onsets) >= 2
    assert not re.search(r"\dT\d\d:|[AP]M\b", text)
    expect(page.locator("#chart")).to_contain_text("15:30 UTC")


def test_a_cookie_is_of_no_use_after_signing_out(page):
    page.goto("/cases")
    cookies = page.context.cookies()
    press(page, "Sign out")
    page.context.add_cookies(cookies)

    assert page.goto("/cases").status == 401


def test_an_ended_case_refreshes_and_a_lost_connection_is_in_view(page, store):
    add(store, "it", "failed", reason="It broke. " * 300)
    page.goto("/cases/it")
    page.locator("#bundle").scroll_into_view_if_needed()
    page.context.set_offline(True)
    refresh(page)
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

    store.dismissals.add("it", "failed", "Bo")
    page.context.set_offline(False)
    refresh(page)
    expect(page.locator("#dismissed")).to_contain_text("Bo dismissed this")
    expect(page.get_by_role("alert")).to_be_hidden()


def test_backticks_results_and_capabilities_are_set_for_people(page, store):
    seed_skills(store.skills)
    add(store, "it", "failed", reason="Set `tests.command`.")
    about = {"case_id": "it", "service": "shop", "group_key": "g", "role": "review", "at": 1}
    cut = 'order; {"verdict":"approve","answers":[{"caution":"wide","answer":"`fee` is fi…'
    store.memory.remember(Episode(execution="e", summary=cut, **about))

    for path in ("/cases", "/cases/it", "/skills", "/memory", "/registry"):
        page.goto(path)
        prose = page.locator("main").inner_text()
        assert ("`" in prose, '{"' in prose and path != "/skills") == (False, False), path

    page.get_by_role("searchbox").fill("Viewer TOKEN")
    press(page, "Search")
    expect(page.locator(".offer > code")).to_have_count(3)


def test_the_first_page_says_what_a_service_has_had(page, store):
    collect(store, *(seen(f"o{n}", f"caller-{n % 3}") for n in range(5)))
    fix = Ending(outcome="draft_pr_opened", reason="It is proved.", pull_request=REQUEST)
    store.cases.close(own := opened(store, "own"), fix)
    store.cases.advance(store.cases.get("own"), fix.advanced_to("merged", "It is merged."))
    parked = add(store, "parked", service="bank")
    while (job := store.queue.claim("coordinator", 60)).work.id != "parked":
        pass
    store.queue.park(job, Problem(code="unavailable", message="The model is down."), 60)
    for each in (own, parked):
        call = {"execution": "e", "name": each.id, "model": "m", "prompt": {}}
        store.model_calls.reserve(each, Budget(), Cost(usd=0.25), **call)

    page.goto("/")
    expect(page.locator("#total dt + dd")).to_have_text(
        ["2", "1", "1", "0", "0", re.compile(r"s$"), "$0.50"]
    )
    expect(page.locator("#queue")).to_contain_text("The model is down.")
    page.locator("#by-service").get_by_role("link", name="shop").click()
    page.get_by_role("link", name="7 days").click()
    expect(page.locator("#total-cost")).to_contain_text("$0.25")
    expect(page.locator("#worst td")).to_contain_text(
        ["order breaks total", "3", "5", "new", "merged"]
    )
