"""`/cases/ID`: the evidence, the change, its proofs and its history."""

from contextlib import suppress

from fixwright.bundle.keys import fingerprint
from fixwright.capabilities.evidence import Shown, ShownObservation
from fixwright.capabilities.source import ContractText, Revisions
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Case, PullRequest
from fixwright.domain.crash import Crash, Impact
from fixwright.domain.errors import Problem, Refusal
from fixwright.domain.failed_runs import Bisection
from fixwright.domain.follow_up import TAKEN_OVER, Round
from fixwright.domain.forge import ChangeRequest, CiRun
from fixwright.domain.profile import Rule
from fixwright.domain.proofs import Coverage
from fixwright.domain.record import Record
from fixwright.domain.trigger import FailedRunTrigger, FindingTrigger
from fixwright.mesh.node import Node
from fixwright.store.case_list import CaseList, Dismissal
from fixwright.store.journal import Event
from fixwright.store.orphans import close_orphans
from fixwright.store.store import Store
from fixwright.web.viewer.cases.candidates import Attempts, attempts_of
from fixwright.web.viewer.cases.checklist import ChecklistItem, changes_since_proof, checklist
from fixwright.web.viewer.cases.incident import IncidentView, incident_of
from fixwright.web.viewer.cases.proofs import ActionView, Proofs, SignatureCheck, action_view
from fixwright.web.viewer.cases.summary import CaseRow, CaseSummary, row_of, rows_of, summary_of
from fixwright.web.viewer.executions.transcript import ExecutionHead
from fixwright.web.viewer.views import ViewRequest, Views

MAX_EVENTS = 300
MAX_DUPLICATES = 10
_PULL_REQUEST_EVENTS = "published", "round", "comment", "decision"

views = Views()


class Evidence(Record):
    """What opened a case, and its contract. Never read from the intake, which is unmasked."""

    observations: list[ShownObservation]
    """The sample of suspects, with stand-ins for private fields."""
    healthy: int
    complaint: BugReport | None
    run: CiRun | None
    bisection: Bisection | None
    crash: Crash | None
    impact: Impact | None
    contract: ContractText | None
    """As the agents last read it."""
    rules: list[Rule]
    """The broken ones, as the profile has them now."""
    profile_changed: bool
    revisions: Revisions | None


def _evidence(node: Node, case: Case) -> Evidence:
    records = node.store.records(case.id)
    shown = records.shown.get() or Shown(observations=[])
    diagnosis = records.diagnosis.get()
    rules, changed = [], False
    with suppress(Refusal):  # the service is no longer installed, or never was
        profile = node.trust.profile(case.service)
        rules = [rule for rule in profile.rules if rule.name in case.trigger.broken_rules]
        changed = bool(rules) and profile.digest != case.profile

    return Evidence(
        observations=[each for each in shown.observations if each.suspect],
        healthy=sum(not each.suspect for each in shown.observations),
        complaint=records.bug_report.get(),
        run=case.trigger.run if isinstance(case.trigger, FailedRunTrigger) else None,
        bisection=diagnosis.bisection if diagnosis else None,
        crash=records.crash,
        impact=node.store.crashes.of_case(case),
        contract=records.contracts.latest(),
        rules=rules,
        profile_changed=changed,
        revisions=records.revisions.latest(),
    )


class PullRequestView(Record):
    """A pull request, and what has happened to it."""

    pull_request: PullRequest
    own: bool
    rounds: list[Round]
    unanswered: list[ChangeRequest]
    life: list[Event]


class Related(Record):
    original: CaseRow | None
    """The case whose pull request answers this one."""
    duplicates: list[CaseRow]
    duplicate_count: int
    retry_of: list[CaseRow]
    """The cases that were retried, and that this one took over from."""
    retried_as: CaseRow | None
    fixed_before: CaseRow | None
    """The case whose merged fix this fault has come back after."""
    next: CaseRow | None
    """The group's next case, other than a duplicate or this one's retry."""
    incident: CaseRow | None
    """The one whose finding this case repairs."""
    repair: CaseRow | None


class ExecutionRow(ExecutionHead):
    problem: Problem | None


class CasePage(Record):
    case: CaseSummary
    planner: str
    trace_id: str
    waits: bool
    dismissal: Dismissal | None
    grounds: list[ChecklistItem]
    occasion: Evidence
    incident: IncidentView | None
    actions: list[ActionView]
    attempts: Attempts
    coverage: list[Coverage]
    signatures: list[SignatureCheck]
    proposed: PullRequestView | None
    related: Related
    executions: list[ExecutionRow]
    events: list[Event]
    earlier_events: int
    """How many are left out. The bundle has them all."""
    bundle_key: str


@views.page("/cases/{case_id}", "cases/case.html")
def show_case(request: ViewRequest, case_id: str) -> CasePage:
    """What was seen, what was changed, and the proof, with each signature checked anew."""
    node, store = request.node, request.store
    close_orphans(store)
    case = store.cases.get(case_id)
    head = summary_of(request, case)
    proofs = Proofs(node, case.id)
    attempts = attempts_of(store, proofs)
    events = store.journal.events(case_id=case.id)
    taken_over = TAKEN_OVER in store.follow_ups.of(case.id).said
    since = changes_since_proof(case, attempts.lead, taken_over=taken_over)
    asked = store.records(case.id).actions.all().values()
    actions = [action_view(store, case, each, proofs) for each in asked]
    return CasePage(
        case=head,
        planner=case.planner,
        trace_id=case.trace_id,
        waits=CaseList(store.database).waits(case.id, head.state),
        dismissal=store.dismissals.get(case.id, head.state),
        grounds=[*since, *checklist(attempts.lead, proofs.checks)],
        occasion=_evidence(node, case),
        incident=incident_of(store, proofs, actions) if case.policy.agent == "incident" else None,
        actions=actions,
        attempts=attempts,
        coverage=list(proofs.coverage.values()),
        signatures=proofs.checks,
        proposed=_proposed(store, case, events),
        related=_related(store, case),
        executions=[ExecutionRow.of(each) for each in store.journal.executions(case.id)],
        events=events[-MAX_EVENTS:],
        earlier_events=max(0, len(events) - MAX_EVENTS),
        bundle_key=fingerprint(node.key.public),
    )


def _proposed(store: Store, case: Case, events: list[Event]) -> PullRequestView | None:
    own, records = store.pull_requests.published(case.id), store.records(case.id)
    request = (case.ending and case.ending.pull_request) or (own and own.pull_request)
    if request is None:
        return None
    rounds = list(records.rounds.all().values())
    answered = {asked.key for each in rounds for asked in each.requests}
    requests = records.change_requests.all().values()
    later_endings = [each for each in events if each.kind == "outcome"][1:]
    life = [each for each in events if each.kind in _PULL_REQUEST_EVENTS or each in later_endings]
    return PullRequestView(
        pull_request=request,
        own=own is not None,
        rounds=rounds,
        unanswered=[each for each in requests if each.key not in answered],
        life=life[-MAX_EVENTS:],
    )


def _related(store: Store, case: Case) -> Related:
    cases = CaseList(store.database)

    def shown(other: Case | None) -> CaseRow | None:
        return row_of(store, other) if other else None

    def named(case_id: str | None) -> CaseRow | None:
        """A person's pull request has no case, and an old case may have been pruned."""
        return shown(next(iter(store.cases.among([case_id] if case_id else [])), None))

    duplicates, count = cases.duplicates(case.id, MAX_DUPLICATES)
    retry, repair = store.links.get(case.id, "retry"), store.links.get(case.id, "repair")
    retried_as, later = retry.to_case if retry else None, cases.later(case)
    return Related(
        original=named(case.ending.linked_case if case.ending else None),
        duplicates=rows_of(store, duplicates),
        duplicate_count=count,
        retry_of=[*filter(None, map(named, store.links.retried_into(case.id)))],
        retried_as=named(retried_as),
        fixed_before=shown(cases.fixed_before(case)),
        next=shown(later) if later and later.id != retried_as else None,
        incident=named(case.trigger.incident if isinstance(case.trigger, FindingTrigger) else None),
        repair=named(store.links.last_retry(repair.to_case or "")) if repair else None,
    )
