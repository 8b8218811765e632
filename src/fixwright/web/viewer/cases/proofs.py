"""A case's proofs and approvals, verified with the configured keys.

A proof that fails its check is listed, and is never used.
"""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from fixwright.domain.actions import Action, Brief, Consent, Result, State, state_of
from fixwright.domain.case import Case
from fixwright.domain.errors import Refusal
from fixwright.domain.incident import Figures, Table
from fixwright.domain.proofs import Approval, Coverage, Envelope, Proof, Receipt, Review, Signed
from fixwright.domain.record import JsonObject, Record, digest, digest_of
from fixwright.mesh.node import Node
from fixwright.mesh.signing import key_id, named_key
from fixwright.store.store import Store

_UNREADABLE = ValueError, LookupError, TypeError, RecursionError

ProofT = TypeVar("ProofT", bound=Signed)


class SignatureCheck(Record):
    kind: str
    name: str
    signer: str
    key: str | None
    """The id of the signer's key that it names, or else of the one in use."""
    tree: str | None
    ok: bool
    problem: str | None


@dataclass
class Consents:
    """A case's verified consents, each by the name that it is stored under."""

    node: Node
    case_id: str

    def __post_init__(self) -> None:
        self.checks: list[SignatureCheck] = []
        self._runs: dict[str, Receipt] = {}
        self.receipts: dict[str, Receipt] = {}
        self.consents = self._open(Consent)

    @cached_property
    def tables(self) -> dict[str, Table]:
        return self.node.store.records(self.case_id).tables.all()

    def problem_with(self, kind: type[Signed], name: str) -> str | None:
        own = (each for each in self.checks if (each.kind, each.name) == (kind.kind(), name))
        return next((each.problem for each in own), None)

    def _open(self, kind: type[ProofT]) -> dict[str, ProofT]:
        held = {}
        for name, body in self.node.store.records(self.case_id).proofs(kind).unchecked().items():
            key = proof = None
            try:
                signer = self.node.trust.identity(kind.signer)
                key = key_id(signer.public_key)
                envelope = Envelope.model_validate(body)
                key = key_id(named_key(envelope, signer.keys) or signer.public_key)
                proof = self.node.trust.open(envelope, kind)
                problem = self._mismatch(name, proof)
            except Refusal as refusal:
                problem = str(refusal)
            except _UNREADABLE:
                problem = f"It cannot be read as a signed {kind.kind()}."

            if proof and not problem:
                held[name] = proof
                if isinstance(proof, Receipt):
                    self._runs[envelope.digest] = proof
            check = SignatureCheck(
                kind=kind.kind(),
                name=name,
                signer=kind.signer,
                key=key,
                tree=proof.tree if isinstance(proof, Proof) else None,
                ok=not problem,
                problem=problem,
            )
            self.checks.append(check)
        return held

    def _mismatch(self, name: str, proof: Signed) -> str | None:
        """A genuine proof can still be stored under the wrong case or name."""
        if proof.case != self.case_id:
            return f"It is of another case, {proof.case}."
        if isinstance(proof, Receipt | Review) and name.partition(" ")[0] != proof.candidate:
            return f"It is of another candidate, {proof.candidate}."
        if isinstance(proof, Review):
            run = self._runs.get(proof.receipt)
            if not run or (run.base, run.tree) != (proof.base, proof.tree):
                return "Its signature holds, but the receipt that it reviews is not proved here."
        if isinstance(proof, Approval):
            run = self.receipts.get(name)
            if run and run.tree != proof.tree:
                return "It is of other files than the receipt is."
        return self._record_mismatch(name, proof)

    def _record_mismatch(self, name: str, proof: Signed) -> str | None:
        if isinstance(proof, Consent):
            action = self.node.store.records(self.case_id).actions.get(name)
            answers = proof.call, proof.shown, proof.arguments
            if not action or answers != (name, action.digest, digest_of(action.arguments)):
                return "It answers another action than the one on file."
        if isinstance(proof, Figures):
            table = self.tables.get(proof.table)
            if not table or digest(table.csv.encode()) != proof.csv:
                return f"It is of other samples than table {proof.table} holds."
        return None


class Proofs(Consents):
    """A case's verified proofs of every kind."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.receipts = self._open(Receipt)
        self.reviews = self._open(Review)
        self.coverage = self._open(Coverage)
        self.approvals = self._open(Approval)
        self.figures = self._open(Figures)

    def receipt_of(self, candidate: str) -> Receipt | None:
        """Its verdict; or failing that, the last run that could not tell."""
        runs = [each for each in self.receipts.values() if each.candidate == candidate]
        return self.receipts.get(candidate) or next(reversed(runs), None)


class Decision(Record):
    approved: bool
    by: str
    at: float
    reason: str


class ActionView(Record):
    """A destructive call, before and after a person decides it."""

    case: str
    service: str
    id: str
    digest: str
    """To be sent as `action` with an answer."""
    role: str
    capability: str
    summary: str
    warnings: list[str]
    arguments: JsonObject
    brief: Brief
    asked_at: float
    lapses_at: float
    alerts: int
    firing: int
    state: State
    decision: Decision | None
    not_genuine: str | None
    """Why the stored answer failed verification. No other answer can replace it."""
    result: Result | None

    @property
    def waits(self) -> bool:
        return self.state == "waiting"


def action_view(store: Store, case: Case, action: Action, proofs: Consents) -> ActionView:
    records, alerts = store.records(case.id), store.alerts.of_case(case.id)
    consent = proofs.consents.get(action.id)
    sent, result = records.sent.get(action.id), records.results.get(action.id)
    not_genuine = proofs.problem_with(Consent, action.id)
    state = state_of(action, consent, sent, result, time.time())
    if state == "waiting" and not_genuine:
        state = "refused"
    elif state in ("waiting", "approved") and case.has_ended:
        state = "lapsed"

    return ActionView(
        **action.model_dump(exclude={"preview"}),
        case=case.id,
        service=case.service,
        digest=action.digest,
        summary=action.summary,
        warnings=action.preview.warnings if action.preview else [],
        alerts=len(alerts),
        firing=sum(alert.ends_at is None for alert in alerts),
        state=state,
        decision=consent and Decision.model_validate(consent, from_attributes=True),
        not_genuine=not_genuine,
        result=result,
    )
