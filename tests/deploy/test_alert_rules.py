"""Each way of going wrong raises its own alerts and no other, as `promtool test rules` sees it."""

import re

import pytest
import yaml

from deployer import CHECKOUT
from tests.support.monitoring import OWN_RULES, promtool

STEP_S, STEPS = 240, 120
"""Eight hours."""
NOW = f"1+{STEP_S}x{STEPS}"
RISING = f"0+1x{STEPS}"
LATELY = f"0x{STEPS - 4} 1 2 3 3"

HEALTHY = {
    "database_up": 1,
    "services": 1,
    "component_instances component=coordinator": 1,
    "component_instances component=repair": 2,
    "queue_age_seconds component=repair": 5,
    "service_info service=shop source=feed": 1,
    "collection_enabled service=shop": 1,
    "collection_failing service=shop": 0,
    "collection_held_back service=shop": 0,
    "collection_last_success_timestamp_seconds service=shop": NOW,
    "feed_lag_seconds service=shop": 5,
    "forge_failing service=shop": 0,
    "observations_total service=shop standing=healthy": f"0+100x{STEPS}",
    "observations_total service=shop standing=invalid": RISING,
    "credential_failures_total service=shop credential=github": 7,
    "case_age_seconds service=shop": 600,
    "case_outcomes_total service=shop outcome=failed": f"9x{STEPS - 3} 10 11 11",
    "verdicts_total service=shop verdict=verified": 4,
    "verdicts_total service=shop verdict=inconclusive": 4,
    "approvals_waiting service=shop": 0,
    "approval_age_seconds service=shop": 0,
    "daily_budget_spent service=shop": 0,
    "message_age_seconds service=shop": 0,
}
LAST_READ = "collection_last_success_timestamp_seconds service=shop"
NO_MORE = {name: 9 for name in HEALTHY if name.startswith("observations_total")}
UNREAD = NO_MORE | {LAST_READ: 1, "feed_lag_seconds service=shop": NOW}
NO_FEED = {"service_info service=shop source=feed": None, "feed_lag_seconds service=shop": None}
POSTED = NO_FEED | {"service_info service=shop source=posted": 1}
GONE = dict.fromkeys(HEALTHY)
OLD_CASE = {"case_age_seconds service=shop": 20_000}

# What differs from health, and what must then be firing after the eight hours.
STORIES = {
    "healthy": ({}, ""),
    "unscraped": (GONE, "Unscraped"),
    "database away": (GONE | {"database_up": 0}, "DatabaseAway"),
    "coordinator dead": (
        UNREAD | {"component_instances component=coordinator": 0},
        "CoordinatorDown CollectionStale",
    ),
    "coordinator never deployed": (
        {"component_instances component=coordinator": None},
        "CoordinatorDown",
    ),
    "tool dead": ({"component_instances component=repair": 0}, "ComponentDown"),
    "no profile": ({"services": 0}, "NoServices"),
    "bad profile": (
        NO_FEED | {"service_info service=shop source=unreadable_profile": 1},
        "ProfileUnreadable",
    ),
    "paused": (UNREAD | {"collection_enabled service=shop": 0}, "CollectionPaused"),
    "never collected": (UNREAD | {LAST_READ: 0}, "NeverCollected"),
    "feed down": (
        UNREAD | {"collection_failing service=shop": 1},
        "CollectionStale CollectionFailing",
    ),
    "feed behind": ({"feed_lag_seconds service=shop": NOW}, "FeedBehind"),
    "held back": (UNREAD | {"collection_held_back service=shop": 1}, "HeldBack"),
    "feed quiet": (NO_MORE, "FeedQuiet"),
    "posted an hour ago": (NO_MORE | POSTED | {LAST_READ: STEP_S * STEPS - 3_600}, ""),
    "posts stopped": (UNREAD | POSTED, "NothingPosted"),
    "never posted": (NO_MORE | POSTED | {LAST_READ: 0}, "NeverCollected"),
    "issues only": (
        NO_MORE | NO_FEED | {LAST_READ: 0, "service_info service=shop source=none": 1},
        "",
    ),
    "all invalid": (
        {"observations_total service=shop standing=healthy": 9},
        "ObservationsUnjudged",
    ),
    "forge away": ({"forge_failing service=shop": 1}, "ForgeFailing"),
    "token refused": (
        {"credential_failures_total service=shop credential=github": LATELY},
        "CredentialFailing",
    ),
    "no worker": ({"queue_age_seconds component=repair": NOW}, "QueueStuck"),
    "case parked": (OLD_CASE, "CaseStuck"),
    "budget spent": (OLD_CASE | {"daily_budget_spent service=shop": 1}, "DailyBudgetSpent"),
    "one parked, another held": (OLD_CASE | {"approvals_waiting service=shop": 1}, "CaseStuck"),
    "nobody answers": (
        {"approvals_waiting service=shop": 1, "approval_age_seconds service=shop": 1e5},
        "ApprovalWaiting",
    ),
    "cases fail": ({"case_outcomes_total service=shop outcome=failed": LATELY}, "CasesFailing"),
    "suite broken": (
        {"verdicts_total service=shop verdict=inconclusive": LATELY},
        "GateInconclusive",
    ),
    "webhook down": ({"message_age_seconds service=shop": NOW}, "MessagesUndelivered"),
}


def series(changes):
    """From two replicas of the registry."""
    for spec, values in (HEALTHY | changes).items():
        name, *labels = spec.split()
        for replica in "ab" if values is not None else "":
            pairs = [*labels, f"instance={replica}", f"pod={replica}", "job=fixwright"]
            written = ",".join('{}="{}"'.format(*pair.split("=")) for pair in pairs)
            samples = values if isinstance(values, str) else f"{values}+0x{STEPS}"
            yield {"series": f"fixwright_{name}{{{written}}}", "values": samples}


def rule_test(story):
    changes, firing = STORIES[story]
    once_each = [{"labels": f'{{alertname="Fixwright{n}"}}', "value": 1} for n in firing.split()]
    asked = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing", about="fixwright"})',
        "eval_time": f"{STEP_S * STEPS}s",
        "exp_samples": once_each,
    }
    given = {"interval": f"{STEP_S}s", "input_series": list(series(changes))}
    return {"name": story, **given, "promql_expr_test": [asked]}


@pytest.mark.slow
def test_each_story_raises_exactly_its_alerts(tmp_path):
    tests = list(map(rule_test, STORIES))
    suite = {"rule_files": [str(OWN_RULES)], "evaluation_interval": f"{STEP_S}s", "tests": tests}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(suite))

    promtool(tmp_path, "test", "rules", "tests.yaml")


def test_every_alert_has_a_story_and_a_line_of_runbook():
    alerts = set(re.findall(r"alert: Fixwright(\w+)", OWN_RULES.read_text()))
    runbook = (CHECKOUT / "docs" / "operations" / "monitoring.md").read_text()

    assert {name for _, firing in STORIES.values() for name in firing.split()} == alerts
    assert set(re.findall(r"(?m)^\| `Fixwright(\w+)`", runbook)) == alerts
