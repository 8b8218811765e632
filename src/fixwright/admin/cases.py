"""Reading cases: the list, and one case in detail. No component needs to be running."""

from collections.abc import Iterator
from pathlib import Path

from fixwright.disk.files import write_whole
from fixwright.domain.actions import Consent
from fixwright.domain.case import Case
from fixwright.domain.incident import Figures
from fixwright.domain.instants import instant
from fixwright.domain.proofs import Approval, Coverage, Receipt, Review
from fixwright.domain.record import JsonObject
from fixwright.harness.planners.offline import RecordedReply, Recording
from fixwright.settings import Settings
from fixwright.status import ServiceStatus, Statuses
from fixwright.store.case_list import CaseList
from fixwright.store.flags import remarks_in
from fixwright.store.observations import CHECKS
from fixwright.store.orphans import close_orphans
from fixwright.store.store import Store
from fixwright.store.summary import held, summary

_SIGNED = Receipt, Review, Coverage, Approval, Figures, Consent


def open_store(settings: Settings) -> Store:
    """The store, once the cases of one-shot commands that were killed have been closed."""
    store = Store.open(settings.database)
    close_orphans(store)
    return store


def overview(settings: Settings, service: str | None, limit: int | None) -> JsonObject:
    store = open_store(settings)
    statuses = Statuses(store, settings)
    cases = [
        _with_status(store, statuses, case) for case in store.cases.listed(service, limit=limit)
    ]
    names = (name for name in statuses.services() if service in (None, name))
    return {"cases": cases, "services": [_service(store, statuses.of_service(n)) for n in names]}


def _with_status(store: Store, statuses: Statuses, case: Case) -> JsonObject:
    fields = summary(store, case)
    waits = CaseList(store.database).waits(case.id, fields["outcome"] or fields["state"])
    return fields | statuses.of_case(case).plain() | {"waits": waits}


def _service(store: Store, service: ServiceStatus) -> JsonObject:
    feed = service.feed
    tallies = store.observations.tallies(feed.name)
    return {
        "service": feed.name,
        "paused": service.paused,
        "held_back": feed.held_back,
        "holds": [each.plain() for each in service.holds],
        "cases_left": feed.cases_left,
        "collected_at": instant(feed.collected_at) if feed.collected_at else None,
        "problem": feed.problem,
        "forge_problem": service.forge_problem,
        "observations": {each.name: each.total for each in tallies if each.kind == "standing"},
        "errors": [each.plain() for each in tallies if each.is_error],
        "checks": {each.name: each.total for each in tallies if each.kind == CHECKS},
        "openapi": remarks_in(tallies, service.profile),
        "reread": next((each.plain() for each in tallies if each.is_reread), None),
        "waiting": [each.title for each in service.waits],
        "waits": [each.model_dump(include={"title", "why", "harm"}) for each in service.waits],
    }


def detail_of(settings: Settings, store: Store, case: Case, *, full: bool) -> JsonObject:
    records = store.records(case.id)
    finding, crash = records.finding.get(), records.crash
    return _with_status(store, Statuses(store, settings), case) | {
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
