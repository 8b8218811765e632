"""Reading cases: the list, and one case in detail. No component needs to be running."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fixwright.disk.files import write_whole
from fixwright.domain.actions import Consent
from fixwright.domain.case import Case
from fixwright.domain.errors import Refusal
from fixwright.domain.incident import Figures
from fixwright.domain.instants import instant
from fixwright.domain.proofs import Approval, Coverage, Receipt, Review
from fixwright.domain.record import JsonObject
from fixwright.harness.planners.offline import RecordedReply, Recording
from fixwright.mesh.trust import TrustStore
from fixwright.settings import Settings
from fixwright.store.flags import remarks_in
from fixwright.store.observations import CHECKS, Feed
from fixwright.store.orphans import close_orphans
from fixwright.store.store import Store
from fixwright.store.summary import held, summary
from fixwright.store.waiting import Wait, waits_of

_SIGNED = Receipt, Review, Coverage, Approval, Figures, Consent


def open_store(settings: Settings) -> Store:
    """The store, once the cases of one-shot commands that were killed have been closed."""
    store = Store.open(settings.database)
    close_orphans(store)
    return store


def overview(settings: Settings, service: str | None, limit: int | None) -> JsonObject:
    store = open_store(settings)
    cases = [summary(store, case) for case in store.cases.listed(service, limit=limit)]
    feeds = [
        _feed(settings, store, feed)
        for feed in _feeds(settings, store)
        if service in (None, feed.name)
    ]
    return {"cases": cases, "services": feeds}


def _feeds(settings: Settings, store: Store) -> list[Feed]:
    """A service that starts paused, or has no feed, is never read and so has no row."""
    feeds = {feed.name: feed for feed in store.observations.feeds()}
    for name in TrustStore(settings.config).services():
        if not settings.collect or store.schedule.problem(name) or store.alerts.waiting(name):
            feeds.setdefault(name, Feed(name=name))
    return [feeds[name] for name in sorted(feeds)]


def _feed(settings: Settings, store: Store, feed: Feed) -> JsonObject:
    tallies, profile = store.observations.tallies(feed.name), None
    with suppress(Refusal):  # it may no longer be installed
        profile = TrustStore(settings.config).profile(feed.name)
    waits = waits_of(store, feed.name, profile, settings.most_open_cases)
    waits += [Wait(title=f"alert {alert.name}") for alert in store.alerts.waiting(feed.name)]
    return {
        "service": feed.name,
        "paused": not feed.collects(settings.collect),
        "held_back": feed.held_back,
        "cases_left": feed.cases_left,
        "collected_at": instant(feed.collected_at) if feed.collected_at else None,
        "problem": feed.problem,
        "forge_problem": store.schedule.problem(feed.name),
        "observations": {each.name: each.total for each in tallies if each.kind == "standing"},
        "errors": [each.plain() for each in tallies if each.is_error],
        "checks": {each.name: each.total for each in tallies if each.kind == CHECKS},
        "openapi": remarks_in(tallies, profile),
        "reread": next((each.plain() for each in tallies if each.is_reread), None),
        "waiting": [each.title for each in waits],
        "waits": [each.plain() for each in waits],
    }


def detail_of(store: Store, case: Case, *, full: bool) -> JsonObject:
    records = store.records(case.id)
    finding, crash = records.finding.get(), records.crash
    return summary(store, case) | {
        "events": [event.plain() for event in store.journal.events(case_id=case.id)],
        "executions": list(_executions(store, case, full)),
        "held": held(store, case),
        "stack_trace": crash.trace if crash else None,
        "alerts": [each.plain() for each in store.alerts.of_case(case.id)],
        "finding": finding.plain() if finding else None,
        "proofs": {
            kind.kind(): [each.plain() for each in records.proofs(kind).all().values()]
            for kind in _SIGNED
        },
    }


def _executions(store: Store, case: Case, full: bool) -> Iterator[JsonObject]:
    for execution in store.journal.executions(case.id):
        data = execution.model_dump(mode="json", exclude={"opening", "case_id"})
        data |= {"skills": execution.opening.skills, "recalled": execution.opening.recalled}
        if full:
            data["plans"] = [each.plain() for each in store.journal.plans(execution.id)]
            data["attempts"] = [each.plain() for each in store.journal.attempts(execution.id)]
            data["calls"] = [each.plain() for each in store.model_calls.of_execution(execution.id)]
        yield data


def save_recording(store: Store, case: Case, file: Path, note: str) -> None:
    replies = [
        RecordedReply(
            role=execution.role,
            execution=execution.ordinal,
            call=call.name,
            text=call.reply.text,
            finish_reason=call.reply.finish_reason,
        )
        for execution in store.journal.executions(case.id)
        for call in store.model_calls.of_execution(execution.id)
        if call.reply
    ]
    write_whole(file, Recording(note=note, replies=replies).model_dump_json(indent=1) + "\n")
