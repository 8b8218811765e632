"""Proves that a commit already fixes a case, by running the same check before and after it."""

from collections.abc import Sequence
from dataclasses import dataclass

from fixwright.capabilities.evidence import GetSuspects
from fixwright.capabilities.publication import LocateRemediation, PullRequestRefs
from fixwright.capabilities.source import ResolveRevisions
from fixwright.capabilities.workspace import CheckRemediation, Covered
from fixwright.domain.edits import Edit, apply_edits
from fixwright.domain.errors import Outage, Refusal
from fixwright.domain.gate import GateReport
from fixwright.domain.proofs import Coverage, Receipt
from fixwright.domain.record import digest_of
from fixwright.domain.suspects import ContractFinding
from fixwright.domain.tree import Patch, Tree, patched, tree_id
from fixwright.gate import reproduces
from fixwright.languages.registry import runner_for
from fixwright.languages.suite import file_of
from fixwright_tools.workspace.case_workspace import CaseWorkspace
from fixwright_tools.workspace.replaying import compare_commits, references


@dataclass(frozen=True)
class FixCheck:
    """Runs `tests` if there are any, else replay. Results are signed and cached."""

    workspace: CaseWorkspace
    findings: Sequence[ContractFinding] = ()
    tests: Patch | None = None
    named: Sequence[str] = ()
    """The tests that count, where those files hold others too."""

    @classmethod
    def by_proof(cls, workspace: CaseWorkspace, tree: Tree, report: GateReport) -> "FixCheck":
        """Check with the tests that proved the candidate of this tree and report."""
        proving = set(map(file_of, report.fail_to_pass)) & tree.keys()
        paths = {*report.test_files, *proving} - set(report.source_files)
        named = report.fail_to_pass if workspace.named_tests else ()
        return cls(workspace, tests={path: tree.get(path) for path in paths}, named=named)

    @classmethod
    def by_complaint(cls, workspace: CaseWorkspace, number: int) -> "FixCheck":
        """Check with the named tests as they are today, or else with that pull request's."""
        if named := workspace.named_tests:
            runner = runner_for(workspace.base, workspace.profile)
            files = (p for p in workspace.base if runner.holds_tests(p) or runner.supports_tests(p))
            return cls(workspace, tests={path: workspace.base[path] for path in files}, named=named)

        request = workspace.call.ask(LocateRemediation(number=number))
        earlier = workspace.call.store.records(request.case)
        envelope = earlier.proofs(Receipt).get(request.candidate)
        if envelope is None:
            raise Refusal("no_receipt", f"Pull request {number} has no receipt.")
        tree = patched(workspace.at(request.pull_request.base), earlier.patch(request.candidate))
        receipt = workspace.call.node.trust.open(envelope, Receipt)
        return cls.by_proof(workspace, tree, receipt.report)

    def of_base(self, before: str) -> Covered:
        return self._check(before, self.workspace.snapshot.commit, None)

    def of_pull_request(self, number: int) -> Covered:
        request = self.workspace.call.ask(LocateRemediation(number=number))
        if request.state == "closed" and self.workspace.call.case.asked_for:
            message = f"Pull request {number} was closed, and a person has asked for a new one."
            raise Refusal("closed", message)
        # What was merged may since have been undone, and then it fixes nothing.
        if request.in_base and not (today := self.of_base(request.merge_base)).covers:
            return today.model_copy(update={"suspects": [s for s in today.suspects if s.after]})
        return self._check(request.merge_base, request.head, request)

    def _check(self, before: str, after: str, request: PullRequestRefs | None) -> Covered:
        call, number = self.workspace.call, request.pull_request.number if request else None
        tests = tree_id({path: entry for path, entry in (self.tests or {}).items() if entry})
        name = digest_of([number, before, after, tests, [each.plain() for each in self.findings]])
        proof = call.proofs(Coverage).get(name)
        if proof is None:
            new = self.workspace.head_of(request) if request else self.workspace.base
            subject = Coverage(
                case=call.case.id, base=before, head=after, tree=tree_id(new), pull_request=number
            )
            proof = call.attest(name, self._run(subject, self.workspace.at(before), new))
        return Covered(
            covers=proof.covers,
            suspects=[each for each in proof.suspects if each.before or each.after],
            fail_to_pass=proof.fail_to_pass,
            still_failing=proof.still_failing,
            untold=proof.untold,
        )

    def _run(self, subject: Coverage, old: Tree, new: Tree) -> Coverage:
        workspace = self.workspace
        if self.tests is not None:
            run = reproduces(
                workspace.environment,
                old,
                new,
                self.tests,
                workspace.profile,
                self.named,
                workspace.crash_site,
            )
            seen = {"fail_to_pass": run.fail_to_pass, "still_failing": run.still_failing}
            return subject.model_copy(update=seen)

        # A pull request is judged only by a replay that is faithful where it branched off.
        known = references(workspace) if subject.pull_request is None else []
        real = workspace.replay_set.masker.real  # a model names a value by its stand-in
        findings = [f.model_copy(update={"expected": real(f.expected)}) for f in self.findings]
        asked = workspace.replay_set.model_copy(update={"findings": findings})
        with workspace.replaying():
            found = compare_commits(workspace, asked, old, new, known)
        untold = [n for n in asked.suspects if n in found.excluded and n not in found.unjudged]
        # Only the suspects count. What else the commit changes is its author's business.
        return subject.model_copy(update={"suspects": found.report.suspects, "untold": untold})


def check_pull_request(workspace: CaseWorkspace, ask: CheckRemediation) -> Covered:
    """By replay if that is conclusive, else by the agent's reproducing test."""
    call = workspace.call
    use = call.records.replay_uses.latest()
    why = " ".join(use.left_out) if use else "Replay is not used for this case."
    if call.profile.replay and call.case.policy.is_replayed and (use is None or use.suspects):
        is_crash = call.case.policy.is_crash
        findings = [] if is_crash else call.ask(GetSuspects()).admissible(ask.findings)
        try:
            covered = FixCheck(workspace, findings).of_pull_request(ask.pull_request)
        except Refusal as refusal:
            if refusal.code != "replay_failed":
                raise
            why = f"Replay could not tell: {refusal}"
        else:
            if not (covered.untold and ask.test) or any(each.after for each in covered.suspects):
                return covered
    if ask.test is None:
        raise Refusal("no_test", f"Give a reproducing `test`. {why}")
    tests = apply_edits({}, [Edit(path=ask.test.path, search="", replace=ask.test.content)])
    return FixCheck(workspace, tests=tests).of_pull_request(ask.pull_request)


def check_base(workspace: CaseWorkspace) -> Covered:
    at = workspace.call.ask(ResolveRevisions())
    try:
        return FixCheck(workspace).of_base(at.serving or at.base)
    except Refusal as refusal:
        if isinstance(refusal, Outage) or at.serving in (None, at.base):
            raise
        workspace.call.note("error", f"the serving revision cannot be replayed: {refusal}")
        return FixCheck(workspace).of_base(at.base)
