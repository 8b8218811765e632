import pytest

from fixwright.domain.admission import Backlog, admit
from fixwright.domain.case import Case, Ending
from fixwright.domain.trigger import SampleTrigger, ServerErrorTrigger, ViolationTrigger


@pytest.mark.parametrize(
    ("latest", "differences", "decision"),
    [
        (None, {}, "open"),
        ("active", {}, "join"),
        ("active", {"rules": []}, "wait"),
        ("needs_human", {}, "join"),
        ("declined", {"linked": "another"}, "join"),
        ("declined", {}, "open"),
        ("needs_human", {"new_revision": True}, "open"),
        ("needs_human", {"retry": True}, "open"),
        ("needs_human", {"profile": "edited"}, "open"),
        ("needs_human", {"stands": False}, "open"),
        ("draft_pr_opened", {}, "open"),
        ("existing_remediation", {}, "join"),
        ("existing_remediation", {"settles": ["o1"]}, "open"),
        ("no_defect", {"rules": []}, "open"),
        ("draft_pr_opened", {"crash": True, "new_revision": True, "stands": False}, "join"),
        ("declined", {"crash": True, "stands": False}, "join"),
        ("declined", {"crash": True, "retry": True}, "open"),
        ("needs_human", {"crash": True, "new_revision": True}, "join"),
        ("needs_human", {"crash": True, "stands": False}, "open"),
        ("merged", {"crash": True, "new_revision": True}, "join"),
        ("recurred", {"crash": True}, "open"),
        ("existing_remediation", {"crash": True, "new_revision": True}, "open"),
    ],
)
def test_waiting_observations_join_open_or_wait(latest, differences, decision):
    get = differences.get
    about, rules = {"service": "shop", "operation": "order"}, get("rules", ["total"])
    group = ViolationTrigger(**about, rules=rules) if rules else SampleTrigger(**about)
    if get("crash"):
        group = ServerErrorTrigger(**about, status=500)
    ending = None
    if latest not in (None, "active"):
        ending = Ending(
            outcome=latest, reason="", settles=get("settles"), linked_case=get("linked")
        )
    case = latest and Case(
        id="c",
        trigger=group,
        profile="p",
        planner="offline",
        trace_id="t",
        opened_at=0,
        ending=ending,
    )
    backlog = Backlog(group, case, get("new_revision", False), get("retry", False))

    facts = {"assessment_stands": get("stands", True)}
    assert admit(backlog, profile=get("profile", "p"), **facts) == decision
