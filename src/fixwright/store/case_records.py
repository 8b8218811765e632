"""What is stored with a case. Each record has a kind and a name, and never changes."""

import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, get_args

from sqlalchemy import ColumnElement, Connection, and_, delete, select

from fixwright.capabilities.agents import Findings, PullRequestText
from fixwright.capabilities.contract import Done
from fixwright.capabilities.evidence import ProposedCheck, Sample, Shown, Uncovered
from fixwright.capabilities.operations import Incident, Rollouts
from fixwright.capabilities.source import ContractText, LocatedCrash, Revisions, Snapshot
from fixwright.capabilities.workspace import (
    BlindTests,
    Candidate,
    Checked,
    ReplayUse,
    Reproduced,
    Tried,
)
from fixwright.domain.actions import Action, Result, Sent
from fixwright.domain.bug_report import BugReport
from fixwright.domain.case import Runtime, SpanBatch
from fixwright.domain.crash import Crash
from fixwright.domain.errors import Refusal
from fixwright.domain.failed_runs import Diagnosis
from fixwright.domain.follow_up import HELD, Deferred, Round
from fixwright.domain.forge import ChangeRequest
from fixwright.domain.gate import Verdict
from fixwright.domain.incident import AnalysisRequest, IncidentFinding, Table, Watch, WatchEnd
from fixwright.domain.notice import Kind, Notice
from fixwright.domain.proofs import Envelope, Receipt, Signed
from fixwright.domain.record import Record, digest
from fixwright.domain.service_view import ReadScope
from fixwright.domain.tree import Patch, unpack
from fixwright.domain.trigger import read_trigger
from fixwright.store.database import Database, Queries, RecordT
from fixwright.store.metrics import Totals
from fixwright.store.notices import Notices
from fixwright.store.search import Terms, shown_of_record
from fixwright.store.tables import blobs, cases, dismissals, files

# The kinds that queries across cases look for.
ACTION, CHECKED_THROUGH, SAMPLE, SPANS = "action", "checked through", "sample", "spans"

BLOB_FRESH_S = 3_600


@dataclass(frozen=True)
class Records(Generic[RecordT]):
    """A case's records of one kind, by name. The first to be added under a name stays."""

    database: Database
    case_id: str
    kind: str
    shape: type[RecordT]

    def add(self, name: str, record: RecordT) -> RecordT:
        """Returns what is stored, which is an earlier record if there was one."""
        values = {"kind": self.kind, "name": name, "body": record.plain(), "at": time.time()}
        with self.database.write() as connection:
            if self.database.insert_new(connection, files, case_id=self.case_id, **values):
                shown = shown_of_record(self.kind, values["body"])
                Terms(self.database).add_within(connection, self.case_id, shown)
                self._announce(connection, name, record)
        return self.get(name) or record

    def add_numbered(self, prefix: str, record: RecordT) -> str:
        """Its name, such as `c2`: that of an equal record, or else the first that is free."""
        number = 1
        while self.add(f"{prefix}{number}", record) != record:
            number += 1
        return f"{prefix}{number}"

    def remove(self, name: str) -> None:
        """For a record that was added ahead of an effect which then did not happen."""
        self.database.change(delete(files).where(self._own, files.c.name == name))

    def get(self, name: str) -> RecordT | None:
        row = self.database.row(select(files.c.body).where(self._own, files.c.name == name))
        return self.shape.model_validate(row.body) if row else None

    def get_or_create(self, name: str, make: Callable[[], RecordT]) -> RecordT:
        return self.get(name) or self.add(name, make())

    def all(self) -> dict[str, RecordT]:
        """Oldest first."""
        return {name: self.shape.model_validate(body) for name, body in self.unchecked().items()}

    def latest(self) -> RecordT | None:
        return next(reversed(self.all().values()), None)

    def unchecked(self) -> dict[str, Any]:
        """As they are stored, for a reader that must cope with a damaged one."""
        rows = self.database.rows(select(*files.c["seq", "name", "body"]).where(self._own))
        # With ORDER BY, SQLite would walk every case's records of this kind, by the other index.
        return {row.name: row.body for row in sorted(rows, key=lambda row: row.seq)}

    def _announce(self, connection: Connection, name: str, record: Record) -> None:
        """Counts a receipt's verdict, or queues the notice that an approval is needed."""
        verdict = _claimed_verdict(record) if self.kind == Receipt.kind() else None
        approval = _approval_needed(record)
        own = select(*cases.c["service", "trigger"]).where(cases.c.id == self.case_id)
        if not (verdict or approval) or (case := connection.execute(own).first()) is None:
            return
        if verdict:
            Totals(self.database).add_within(connection, case.service, {("verdict", verdict): 1})
        if approval:  # whoever dismissed the case has not seen this
            connection.execute(delete(dismissals).where(dismissals.c.case_id == self.case_id))
        if approval and not read_trigger(case.trigger).policy.is_one_shot:
            kind, detail = approval
            about = {"service": case.service, "case": self.case_id, "at": time.time()}
            notice = Notice(kind=kind, detail=detail, which=name, **about)
            Notices(self.database).put_within(connection, notice)

    @property
    def _own(self) -> ColumnElement[bool]:
        return and_(files.c.case_id == self.case_id, files.c.kind == self.kind)


def _approval_needed(record: Record) -> tuple[Kind, str] | None:
    if isinstance(record, Action):
        return "held_call", record.summary
    if isinstance(record, Deferred) and record.why == HELD:
        return "held_push", f"Candidate {record.candidate} is verified and reviewed."
    return None


def _claimed_verdict(record: Record) -> str | None:
    """The signature is not checked, because a count authorises nothing."""
    if isinstance(record, Envelope):
        with suppress(ValueError, LookupError, TypeError):
            verdict = record.unverified_predicate()["report"]["verdict"]
            return verdict if verdict in get_args(Verdict) else None
    return None


@dataclass(frozen=True)
class Single(Generic[RecordT]):
    """A kind of which a case has at most one."""

    _records: Records[RecordT]

    def get(self) -> RecordT | None:
        return self._records.get("")

    def set_once(self, record: RecordT) -> RecordT:
        return self._records.add("", record)

    def get_or_create(self, make: Callable[[], RecordT]) -> RecordT:
        return self._records.get_or_create("", make)


@dataclass(frozen=True)
class Counter:
    """Counts names, so that work which is repeated after a restart is counted once."""

    _records: Records[Done]

    def number_of(self, name: str) -> int:
        self._records.add(name, Done())
        return list(self._records.all()).index(name) + 1


class CaseRecords:
    """The strings here are stored, so they cannot change without a migration."""

    def __init__(self, database: Database, case_id: str) -> None:
        self._database, self._case_id = database, case_id
        kind = self._kind

        # What the case is about.
        self.bug_report = Single(kind("complaint", BugReport))
        self.sample = Single(kind(SAMPLE, Sample))
        self.shown = Single(kind("shown", Shown))
        self.uncovered = Single(kind("uncovered", Uncovered))
        self.reproduced = Single(kind("reproduced", Reproduced))
        self.diagnosis = Single(kind("diagnosis", Diagnosis))
        self.reach = Single(kind("reach", ReadScope))
        self.findings = kind("findings", Findings)
        self.contracts = kind("contract", ContractText)
        self.replay_uses = kind("replay", ReplayUse)

        # One for each base that the case has had, by `base_name`.
        self.revisions = kind("revisions", Revisions)
        self.snapshots = kind("snapshot", Snapshot)
        self.crashes = kind("crash", LocatedCrash)

        # Its repair and its pull request.
        self.candidates = kind("candidate", Candidate)
        self.drafts = kind("draft", PullRequestText)
        self.blind_tests = Single(kind("blind tests", BlindTests))
        self.proposed_check = Single(kind("proposed check", ProposedCheck))
        self.accounts = kind("account", PullRequestText)
        self.experiments = kind("experiment", Tried)
        self.logs = kind("log", Done)
        self.checks = kind("checked", Checked)
        self.checked_through = kind(CHECKED_THROUGH, Done)
        self.deferrals = kind("deferred", Deferred)
        self.change_requests = kind("change_request", ChangeRequest)
        self.rounds = kind("revision", Round)

        # An incident.
        self.incident = Single(kind("incident", Incident))
        self.rollouts = Single(kind("rollouts", Rollouts))
        self.finding = Single(kind("finding", IncidentFinding))
        self.readings = Counter(kind("reading", Done))
        self.tables = kind("table", Table)
        self.analyses = kind("analysis", AnalysisRequest)

        # Destructive calls, by the call's id.
        self.actions = kind(ACTION, Action)
        self.sent = kind("sent", Sent)
        self.results = kind("result", Result)
        self.watches = kind("watch", Watch)
        self.watch_ends = kind("recovery", WatchEnd)

        # The processes that worked on it.
        self.runtimes = kind("runtime", Runtime)
        self.spans = kind(SPANS, SpanBatch)

    def proofs(self, signed: type[Signed]) -> Records[Envelope]:
        """Their signatures are not checked here."""
        return self.envelopes(signed.kind())

    def envelopes(self, kind: str) -> Records[Envelope]:
        return self._kind(kind, Envelope)

    def attempts(self, execution: str | None) -> Counter:
        """The candidates that one execution has sent to the gate."""
        return Counter(self._kind(f"attempt {execution}", Done))

    def repair_rounds(self, revision: int) -> Counter:
        """The calls to the repairer: before publication, or for that revision of the request."""
        return Counter(self._kind(f"round{revision or ''}", Done))

    @property
    def base_name(self) -> str:
        return next(reversed(self.revisions.unchecked()), "")

    @property
    def crash(self) -> Crash | None:
        """As it was last located. That is done again for each base."""
        located = self.crashes.latest()
        return located.crash if located else None

    def deferred(self, why: str | None = None) -> list[str]:
        """The candidates that publication has deferred, oldest first."""
        deferrals = self.deferrals.all().values()
        return [each.candidate for each in deferrals if why in (None, each.why)]

    def patch(self, candidate_id: str, on: str | None = None) -> Patch:
        """With `on`, it must be a change to that commit."""
        candidates = self.candidates.all()
        if (candidate := candidates.get(candidate_id)) is None:
            known = ", ".join(candidates) or "none yet"
            raise Refusal("not_found", f"There is no candidate {candidate_id}. Staged: {known}.")
        if on not in (None, candidate.base):
            raise Refusal("stale_candidate", f"Candidate {candidate_id} is of an earlier base.")
        written = unpack(Blobs(self._database).get(candidate.written))
        return {**dict.fromkeys(candidate.deleted), **written}

    def _kind(self, name: str, shape: type[RecordT]) -> Records[RecordT]:
        return Records(self._database, self._case_id, name, shape)


class Blobs(Queries):
    """Bytes that a case's records name by digest: snapshots, patches and logs."""

    def put(self, data: bytes) -> str:
        """Pruning spares a blob that was put lately, though no record names it yet."""
        name, now = digest(data), time.time()
        fresh = blobs.c.digest == name, blobs.c.used_at > now - BLOB_FRESH_S
        if self._database.row(select(blobs.c.digest).where(*fresh)) is None:
            values = {"digest": name, "data": zlib.compress(data, 1), "used_at": now}
            row = self._database.insert(blobs).values(values)
            self._database.change(
                row.on_conflict_do_update(index_elements=["digest"], set_={"used_at": now})
            )
        return name

    def get(self, name: str) -> bytes:
        row = self._database.row(select(blobs.c.data).where(blobs.c.digest == name))
        if row is None:
            raise Refusal("not_found", f"There is no blob {name}.")
        data = zlib.decompress(row.data)
        if digest(data) != name:
            raise Refusal("corrupt_blob", f"Blob {name} does not match its digest.")
        return data
