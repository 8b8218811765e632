"""The viewer, `cases`, `case` and chat give one answer to why nothing is happening."""

import html
import json
import re

import pytest
from typer.testing import CliRunner

from fixwright.cli.app import app
from fixwright.domain.errors import Problem
from fixwright.domain.instants import to_the_second
from fixwright.mesh.cases import inherit_repair, open_repair, retry
from fixwright.status import Statuses
from fixwright.store.case_list import CaseList
from fixwright_agents.coordinator.admission import _open_by_priority
from fixwright_agents.coordinator.notifications import deliver
from tests.store.records import GAVE_UP, collect, opened, together, violation
from tests.support.chat import channel
from tests.support.incidents import Incident, install, minute
from tests.support.installation import installed
from tests.support.viewer import alive, viewer_of


@pytest.fixture
def chat():
    with channel() as double:
        yield double


@pytest.fixture
def viewer(tmp_path, chat):
    settings = installed(tmp_path, {"shop": {"budget": {"cases_per_hour": 1}}}, notify_url=chat.url)
    with viewer_of(settings) as served:
        alive(served.node.store)
        yield served


def command(viewer, *arguments):
    result = CliRunner().invoke(app, [*arguments, "--home", str(viewer.node.settings.home)])
    assert result.exit_code == 0, result.output
    return result.stdout


def bare(text):
    """Without what each surface adds to set code and times."""
    text = (
        html.unescape(re.sub(r"</?(code|time)[^>]*>", "", text)).replace("`", "").replace("'", "")
    )
    return " ".join(re.sub(r"(\d) (\d\d:\d\d:\d\d) UTC", r"\1T\2Z", text).split())


def everywhere(viewer, chat, case_id):
    while viewer.node.store.notices.backlogs():
        deliver(viewer.node, pace_s=0)
    with viewer.client() as client:
        pages = [client.get(path).text for path in ("/overview", "/cases", f"/cases/{case_id}")]
    commands = command(viewer, "cases"), command(viewer, "case", case_id)
    return [bare(each) for each in (*pages, *commands, chat.messages[-1])]


def holds_of(viewer):
    node = viewer.node
    return [each.kind for each in Statuses(node.store, node.settings).of_service("shop").holds]


def test_a_denied_incident_has_the_same_words_everywhere(viewer, chat):
    install(viewer.node.settings)
    incident = Incident(viewer.node.settings, viewer.node.store).investigated().asked()
    incident.answered(approved=False).ended("denied")

    (case,) = json.loads(command(viewer, "cases", "--json"))["cases"]

    assert (case["waits"], case["cause"].split(".")[0]) == (True, "1 alert still fires")
    for shown in everywhere(viewer, chat, incident.id):
        assert bare(case["cause"]) in shown
        assert bare(case["next_step"]) in shown


def test_a_retry_at_the_hourly_limit_says_so_everywhere_and_when_it_frees(viewer, chat):
    node, store = viewer.node, viewer.node.store
    store.cases.close(first := opened(store, "first", "o1"), GAVE_UP)
    store.notices.drop("shop")

    command(viewer, "case", "first", "--retry")
    for _ in range(2):
        _open_by_priority(node, node.trust.profile("shop"), store.cases.backlogs("shop"))

    for shown in everywhere(viewer, chat, "first"):
        assert "1 case in the last hour, and the limit is 1 (budget.cases_per_hour)" in shown
        assert f"The next can open at {to_the_second(first.opened_at + 3_601)}" in shown
    assert len(chat.messages) == 1


def test_each_thing_that_holds_a_service_back_is_found(viewer):
    store = viewer.node.store
    assert holds_of(viewer) == []

    opened(store, "first", "o1")
    spent = Problem(code="over_budget", message="Today's is spent.")
    store.queue.park(store.queue.claim("coordinator", 9), spent, 60)
    collect(store, violation("o2"), cursor="later")
    store.observations.pause("shop", True)
    store.observations.report_problem("shop", "The feed is down.")
    store.observations.hold_back("shop", True)
    store.registrations.remove("coordinator", "1")

    assert holds_of(viewer) == [
        *("not_running", "paused", "feed", "backlog", "daily_budget", "cases_per_hour")
    ]
    assert "No coordinator agent is running" in command(viewer, "case", "first")


def test_an_incident_waits_until_it_is_answered_whatever_alert_comes_after(viewer):
    install(settings := viewer.node.settings)
    store = viewer.node.store
    mitigated = Incident(settings, store).mitigated()
    stuck = Incident(settings, store).investigated().ended("needs_human")
    Incident(settings, store).alerted(ends_at=minute(50)).ended("not_reproduced")

    def waiting():
        return [each.id for each in CaseList(store.database).waiting("", 9)[0]]

    assert waiting() == [stuck.id, mitigated.id]
    for each in (mitigated, stuck):
        open_repair(viewer.node, store, store.cases.get(each.id), "Ann")
    assert waiting() == [stuck.id]
    stuck.alerted(ends_at=minute(60))
    assert waiting() == []


def test_an_incident_that_is_asked_again_keeps_its_repair(viewer):
    install(settings := viewer.node.settings)
    node, store = viewer.node, viewer.node.store
    first = (
        Incident(settings, store).investigated().asked().answered(approved=False).ended("denied")
    )
    repair = open_repair(node, store, store.cases.get(first.id), "Ann")
    links = together(3, lambda _: retry(node, store, store.cases.get(first.id), "Ann"))
    (again,) = store.cases.among([each.to_case for each in links])
    store.records(again.id).finding.set_once(first.records.finding.get())

    inherit_repair(store, again)

    assert open_repair(node, store, again, "Bo") == repair
    assert len(store.cases.listed()) == 3
