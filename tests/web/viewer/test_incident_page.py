"""An incident's page, and its chart."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markupsafe import escape

from fixwright.settings import Settings
from fixwright.web.viewer.cases.chart import Moment, chart_of
from tests.support.incidents import MARKUP, Incident, install, minute
from tests.support.viewer import viewer_of


@pytest.fixture(scope="module")
def viewer(tmp_path_factory):
    settings = Settings(home=tmp_path_factory.mktemp("home"))
    install(settings)
    with viewer_of(settings) as served:
        yield served


@pytest.fixture(scope="module")
def client(viewer):
    with viewer.client("reader") as made:
        yield made


@pytest.fixture
def incident(viewer):
    return Incident(viewer.node.settings, viewer.node.store)


def sections(page):
    return re.findall(r'<section class="card stack" id="([\w-]+)"', page)


def table(values):
    return "\n".join(["time,p95_ms", *(f"{minute(n)},{value}" for n, value in values.items())])


def test_a_mitigated_incident_is_told_in_order_and_linked_to_its_repair(viewer, client, incident):
    incident.mitigated()
    with viewer.client() as approver:
        approver.post(f"/api/cases/{incident.id}/repair").raise_for_status()
    repair = viewer.node.store.links.get(incident.id, "repair").to_case

    page = client.get(f"/cases/{incident.id}").text
    assert sections(page) == [
        *("signals", "figures", "finding", "decision", "recovery", "repair", "alerts"),
        *("signatures", "bundle"),
    ]
    for text in ("Checkout is slow", "200 ms", "700 ms", "caused an incident", MARKUP):
        assert escape(text) in page
    assert (MARKUP in page, 'id="forged"' in page) == (False, False)
    assert f'href="/cases/{incident.id}"' in client.get(f"/cases/{repair}").text

    chart = client.get(f"/api/cases/{incident.id}").json()["incident"]["chart"]
    minutes = {mark["kind"]: round(mark["x"] * 69 / 100) for mark in chart["marks"]}
    assert minutes == {"deployment": 8, "suspect": 32, "onset": 33, "rollback": 62}
    assert client.get(f"/cases/{incident.id}/tables/m1").text.count("\n") == 62
    assert client.get(f"/cases/{incident.id}/tables/m9").status_code == 404


def test_an_incident_with_nothing_on_file_yet_has_a_page(client, incident):
    page = client.get(f"/cases/{incident.alerted().id}").text
    assert sections(page) == ["signals", "alerts", "bundle"]


def test_mitigated_is_a_good_outcome_to_filter_by(client, incident):
    incident.mitigated()
    page = client.get("/cases?outcome=mitigated").text
    assert (f"case-{incident.id}" in page, 'badge good">mitigated' in page) == (True, True)


def test_an_agents_script_is_shown_with_what_it_printed(client, incident):
    incident.investigated().figured("a2", "script", "m1", {"worst": 701}, script=f"# {MARKUP}")
    page = client.get(f"/cases/{incident.id}").text
    assert (escape(f"# {MARKUP}") in page, escape('"worst": 701') in page) == (True, True)


@pytest.mark.parametrize("forgery", [{"signer": "registry"}, {"csv": "0" * 64}])
def test_figures_that_are_forged_or_of_other_samples_are_not_shown(client, incident, forgery):
    values = {"verdict": "recovered", "samples": 9}
    incident.investigated().figured("a2", "recovery", "m1", values, **forgery)

    page = client.get(f"/cases/{incident.id}").text
    assert ("recovery" in sections(page), 'id="forged"' in page) == (False, True)


def test_an_empty_cell_and_a_missing_row_both_break_the_line():
    chart = chart_of([table({0: 1, 1: 2, 2: "", 3: 4, 4: 4, 5: "NaN", 6: 0, 9: 2, 10: 2})], [])
    assert chart.lines[0].path == "M0 75.0h0L10 50.0M30 0.0h0L40 0.0M60 100.0h0M90 50.0h0L100 50.0"


def test_a_later_table_adds_only_newer_samples_and_a_later_rollback_is_in_view():
    rollback = Moment(kind="rollback", label="", detail="", at=minute(4))
    chart = chart_of([table({0: 1, 1: 1}), table({1: 2, 2: 2})], [rollback])
    assert (chart.lines[0].path, chart.marks[0].x) == ("M0 50.0h0L25 50.0L50 0.0", 100)


@given(
    st.dictionaries(st.integers(0, 10**6), st.floats() | st.text("1e-x. ")),
    st.text('time,\n"\0 19-:T'),
)
def test_whatever_a_table_holds_every_point_is_inside_the_drawing(values, noise):
    if chart := chart_of([table(values), noise], []):
        numbers = re.findall(r"[^MLh ]+", "".join(line.path for line in chart.lines))
        assert all(0 <= float(each) <= 100 for each in numbers)
        assert len(chart.ticks) <= 6
