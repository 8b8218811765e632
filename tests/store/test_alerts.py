"""From a delivery's bytes to a case's row."""

import json

from fixwright.domain.trigger import AlertTrigger
from fixwright.intake.alert import read_delivery
from fixwright.store.alerts import joining
from tests.store.records import case


def deliver(store, **changes):
    sent = {"status": "firing", "labels": {}, "startsAt": "2026-03-04T15:08:00Z", **changes}
    (alert,), _ = read_delivery(json.dumps({"alerts": [sent]}).encode())
    return store.alerts.deliver("web", alert)


def admit(store, case_id):
    trigger = AlertTrigger(service="web", name="Slow")
    incident = case(case_id).model_copy(update={"trigger": trigger})
    return store.cases.open_supplied(incident, per_hour=6, joining=joining("web", case_id))


def test_a_fingerprint_that_no_text_column_takes_is_kept_and_known_again(store):
    assert [deliver(store, fingerprint="a\0b") for _ in range(2)] == [True, False]


def test_a_replica_that_finds_the_alerts_taken_opens_no_second_incident(store):
    deliver(store)

    assert [admit(store, "first"), admit(store, "second")] == [True, False]
    assert [each.id for each in store.cases.listed()] == ["first"]
    assert store.alerts.open_incident("web") == "first"
