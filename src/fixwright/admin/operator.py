"""What a person tells a running fixwright: decisions on cases, and collection on or off."""

import getpass
import secrets
from contextlib import AbstractContextManager, closing, suppress

from fixwright.capabilities.contract import OPERATOR
from fixwright.capabilities.registry import DecideAction, DecidePush
from fixwright.domain.actions import Action
from fixwright.domain.bug_report import REPORT_CHARACTERS
from fixwright.domain.case import Case
from fixwright.domain.errors import BadInput, did_you_mean
from fixwright.domain.forge import ChangeRequest
from fixwright.domain.record import JsonObject
from fixwright.domain.redaction import redact
from fixwright.domain.text import one_line
from fixwright.mesh.cases import open_repair, retry
from fixwright.mesh.in_process import in_process
from fixwright.mesh.node import Node
from fixwright.mesh.tokens import Scope
from fixwright.mesh.trust import TrustStore
from fixwright.settings import Settings
from fixwright.store.approvals import standings, waiting
from fixwright.store.store import Store
from fixwright.store.summary import held_candidate

MAX_CASES = 1_000_000


def operator_node(settings: Settings) -> AbstractContextManager[Node]:
    """The command line's node in the mesh, for a command that needs only the registry.

    On a cluster it calls the registry's pod. Elsewhere nothing needs to be running.
    """
    return closing(Node(OPERATOR, settings)) if settings.mode.on_cluster else in_process(settings)


def decide(
    settings: Settings,
    prefix: str,
    by: str | None,
    action: str | None,
    *,
    approved: bool,
    reason: str = "",
) -> tuple[JsonObject, str]:
    """Answers a destructive call or a held push. Returns the decision, and a sentence for it."""
    said = "approved" if approved else "denied"
    with operator_node(settings) as operator:
        case = operator.store.cases.find(prefix)
        scope = Scope(case=case.id)
        by = decider_name(by)
        if meant := _action_meant(operator.store, case, action):
            ask = DecideAction(seen=meant.digest, approved=approved, by=by, reason=reason)
            done = operator.mesh.ask(ask, scope)
            return {"case": case.id, **done.plain()}, f"It is {said}: {meant.summary}"
        push = operator.mesh.ask(DecidePush(approved=approved, by=by, reason=reason), scope)
        return {"case": case.id, **push.plain()}, f"Candidate {push.candidate} is {said}."


def _action_meant(store: Store, case: Case, digest: str | None) -> Action | None:
    """None for a held push. If there are several calls, the person has to say which one."""
    records = store.records(case.id)
    actions = [each.action for each in standings(records)]
    if digest is None and (not actions or (held_candidate(store, case) and not waiting(records))):
        return None
    match [each for each in actions if each.digest.startswith(digest or "")]:
        case [one]:
            return one
        case []:
            listed = f"`fixwright case {case.id}` has its requests."
            raise BadInput(f"--action {digest} is no request of that case. {listed}")
    raise BadInput(f"Say which request you mean, with --action. `fixwright case {case.id}` has it.")


def repair_finding(settings: Settings, prefix: str) -> JsonObject:
    with operator_node(settings) as operator:
        incident = operator.store.cases.find(prefix)
        opened = open_repair(operator, operator.store, incident, decider_name(None))
    return {"case": incident.id, "repair_case": opened}


def retry_case(settings: Settings, prefix: str) -> None:
    with operator_node(settings) as operator:
        retry(operator, operator.store, operator.store.cases.find(prefix), decider_name(None))


def request_changes(settings: Settings, prefix: str, text: str, by: str | None) -> JsonObject:
    text = text.encode(errors="replace").decode().replace("\r\n", "\n").strip()
    if not text or len(text) > REPORT_CHARACTERS:
        raise BadInput(f"Say what should change, in up to {REPORT_CHARACTERS:,} characters.")
    store = Store.open(settings.database)
    case = store.cases.find(prefix)
    if not (case.ending and case.ending.outcome == "draft_pr_opened"):
        state = case.ending.outcome if case.ending else "still running"
        raise BadInput(f"Case {case.id} has no open pull request of its own: it is {state}.")
    if case.service not in TrustStore(settings.config).services():
        raise BadInput(f"No profile is installed for {case.service}, so nothing follows this case.")

    key = f"revise:{secrets.token_hex(6)}"
    request = ChangeRequest(key=key, by=decider_name(by), text=redact(text))
    store.records(case.id).change_requests.add(key, request)
    store.schedule.wake(case.service)
    return {"case": case.id, "request": request.plain()}


def decider_name(given: str | None) -> str:
    if name := one_line(given or "", 200).strip():
        return name
    with suppress(KeyError, OSError):
        return getpass.getuser()
    raise BadInput("Say who you are, with --by NAME.")


def switch_collection(
    settings: Settings, service: str | None, cases: int | None, *, paused: bool
) -> list[str]:
    """Returns the services that were switched."""
    if cases is not None and paused:
        raise BadInput("--cases goes with `collect on`. `collect off` admits none.")
    if cases is not None and not 1 <= cases <= MAX_CASES:
        raise BadInput(f"--cases: give a number from 1 to {MAX_CASES:,}, or leave it out.")

    installed = TrustStore(settings.config).services()
    if service and installed and service not in installed:
        raise BadInput(f"No profile is installed for {service}.{did_you_mean(service, installed)}")
    if not (services := [service] if service else installed):
        raise BadInput(f"No profile is installed in {settings.home}. Name one with --service.")

    store = Store.open(settings.database)
    for name in services:
        store.observations.pause(name, paused, cases, lasting=settings.switch_lasts)
    return services
