"""Replay within a case: whether it can be trusted, and what it says beyond the case's sample."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fixwright.capabilities.evidence import EARLIER
from fixwright.capabilities.publication import LocateRemediation
from fixwright.capabilities.source import ResolveRevisions
from fixwright.capabilities.workspace import Checked, ReplayedResult, ReplayedResults, ReplayUse
from fixwright.domain.errors import Refusal
from fixwright.domain.gate import Replayed
from fixwright.domain.observation import Observation
from fixwright.domain.proofs import Coverage
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.tree import Tree, patched
from fixwright.gate.calibration import Answer
from fixwright.gate.replay import Comparison, Replayer, ReplayFailed
from fixwright.gate.replay_verdict import cannot_run, left_out_of
from fixwright.languages.commands import files_named
from fixwright_tools.workspace.case_workspace import CaseWorkspace

PAGE = 2_000
"""How many of a case's violations one job checks."""
BATCH = 500
MOST_BATCHES = 60


def with_driver(workspace: CaseWorkspace, tree: Tree) -> Tree:
    """Another commit's files with the base's driver, which that commit may be older than."""
    named = files_named(workspace.profile.replay.driver) if workspace.profile.replay else set()
    driver = {path: workspace.base[path] for path in named & workspace.base.keys()}
    return tree if driver.items() <= tree.items() else patched(tree, driver)


def references(workspace: CaseWorkspace) -> list[Tree]:
    """The trees on which replay may show that it does what the service did."""
    if not (workspace.profile.replay and workspace.replay_set.observations):
        return []
    return [*served_by(workspace, workspace.call.ask(ResolveRevisions()).serving), workspace.base]


def served_by(workspace: CaseWorkspace, commit: str | None) -> list[Tree]:
    """That commit with the base's driver, and with its own if that is another."""
    with _suppress_missing():
        if commit:
            own = workspace.at(commit)
            return [own] if (driven := with_driver(workspace, own)) is own else [driven, own]
    return []


@contextmanager
def _suppress_missing() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if refusal.code not in ("no_revision", "not_found"):
            raise


def compare_commits(
    workspace: CaseWorkspace, sent: ReplaySet, old: Tree, new: Tree, known: Sequence[Tree] = ()
) -> Comparison:
    """With the base's driver, or else with their own: the base's may not fit older code."""
    replayer = Replayer(workspace.environment, workspace.profile, sent, known)
    before, after = with_driver(workspace, old), with_driver(workspace, new)
    try:
        return replayer.compare(before, after)
    except ReplayFailed:
        if before is old and after is new:
            raise
        return replayer.compare(old, new)


def _replayer(workspace: CaseWorkspace) -> Replayer:
    known = references(workspace)
    return Replayer(workspace.environment, workspace.profile, workspace.replay_set, known)


def calibrate(workspace: CaseWorkspace) -> ReplayUse:
    sent = workspace.replay_set
    try:
        untold = _replayer(workspace).excluded(workspace.base)
    except ReplayFailed as failure:
        why = cannot_run(workspace.public(failure.shown(sent.masker)))
        return ReplayUse(runs=False, suspects=[], left_out=[why])
    return ReplayUse(
        suspects=[name for name in sent.suspects if name not in untold],
        left_out=[workspace.public(sentence) for sentence in left_out_of(sent, untold)],
    )


def calibrated_set(workspace: CaseWorkspace) -> ReplaySet:
    """The case's observations, with only those that count as suspects and as healthy."""
    sent = workspace.replay_set
    with workspace.replaying():
        untold = _replayer(workspace).excluded(workspace.base)
    suspects = [name for name in sent.suspects if name not in untold]
    if sent.suspects and not suspects:
        raise Refusal("replay_not_used", workspace.public(" ".join(left_out_of(sent, untold))))
    healthy = [name for name in sent.healthy if name not in untold]
    return sent.model_copy(update={"suspects": suspects, "healthy": healthy})


def results_on(workspace: CaseWorkspace, tree: Tree) -> ReplayedResults:
    sent = workspace.replay_set
    replayer = _replayer(workspace)
    with workspace.replaying():
        untold, answers = replayer.excluded(workspace.base), replayer.answers(tree)
    calibration = replayer.calibration(workspace.base)
    results = [
        ReplayedResult(
            observation=name,
            result=sent.masked(answers[name].result, "result"),
            raised=calibration.described(answers[name]) if answers[name].exception else None,
            breaches=[] if name in untold else calibration.breaches(name, answers[name]),
            proves_nothing=untold.get(name),
        )
        for name in sent.suspects
    ]
    return ReplayedResults(results=results, stderr=workspace.public(replayer.stderr(tree)))


def would_have_failed(workspace: CaseWorkspace, among: list[str]) -> list[str]:
    """Those that replay as recorded with the case's fix, and show its defect without it."""
    case = workspace.call.case
    published = workspace.call.store.pull_requests.published(case.id)
    if published is None:
        return []
    sent, fixed = _set_of(workspace, among), workspace.tree(published.candidate)
    replayer = Replayer(workspace.environment, workspace.profile, sent)
    try:
        untold, before = replayer.disagreements(fixed), replayer.answers(workspace.base)
    except ReplayFailed:
        return []

    calibration, own = replayer.calibration(workspace.base), workspace.replay_set
    rules = RuleBook(workspace.profile.rules)
    crashes = [Answer.recorded(own.observation(name)) for name in own.suspects]

    def fails_at_base(name: str) -> bool:
        recorded, then = Answer.recorded(sent.observation(name)), before[name]
        if recorded.crashed or then.missing_dependency:
            return False
        if case.policy.is_crash:
            return any(calibration.is_same_crash(crash, then) for crash in crashes)
        broken = rules.judge(sent.observation(name).model_copy(update={"result": then.result}))
        return not set(broken.broken_rules).isdisjoint(case.trigger.broken_rules)

    return [name for name in sent.suspects if name not in untold and fails_at_base(name)]


@dataclass(frozen=True)
class _Fix:
    """Code that a case claims to fix its violations."""

    old: Tree
    new: Tree
    references: Sequence[Tree]
    proved: Sequence[Replayed] = ()
    is_pull_request: bool = False

    def resolves(self, replayed: Replayed) -> bool:
        """A pull request may be older than the defect, and correct without fixing anything."""
        return replayed.is_fixed if self.is_pull_request else not replayed.after


def check_violations(workspace: CaseWorkspace, candidate: str | None, after: int) -> Checked:
    """Replay the case's next violations on all code that it claims to fix them."""
    held = workspace.call.store.rechecks.held(workspace.call.case.id, after, PAGE)
    fixes = list(_claimed_fixes(workspace, candidate))
    proved = {each.id for fix in fixes for each in fix.proved if fix.resolves(each)}
    public = workspace.replay_set.masker.id
    left = [name for name in held.values() if public(name) not in proved]

    wrong = set[str]()
    for fix in fixes:
        replayed = list(_in_batches(workspace, fix, left))
        right = {each.id for each in replayed if fix.resolves(each)}
        wrong |= {each.id for each in replayed if each.after}
        left = [name for name in left if name not in right]
    return Checked(
        through=max(held, default=after),
        right=len(held) - len(left),
        wrong=[name for name in left if name in wrong],
        untold=[name for name in left if name not in wrong],
    )


def _claimed_fixes(workspace: CaseWorkspace, candidate: str | None) -> Iterator[_Fix]:
    call, known = workspace.call, references(workspace)
    proofs = call.proofs(Coverage).values()
    if candidate:
        report = call.verified(candidate)[0].report.replay
        yield _Fix(
            workspace.base, workspace.tree(candidate), known, report.suspects if report else ()
        )

    fixing = {p.pull_request: p for p in proofs if p.pull_request and (p.fixed or p.covers)}
    for number, proof in fixing.items():
        with _suppress_missing():
            head = workspace.head_of(call.ask(LocateRemediation(number=number)))
            yield _Fix(workspace.at(proof.base), head, (), proof.suspects, is_pull_request=True)

    if not candidate:
        at_base = [p for p in proofs if p.head == workspace.snapshot.commit and not p.pull_request]
        proved = [each for proof in at_base for each in proof.suspects]
        yield _Fix(workspace.base, workspace.base, known, proved)


def _in_batches(workspace: CaseWorkspace, fix: _Fix, names: list[str]) -> Iterator[Replayed]:
    """One observation can stop the driver, or spoil the state for others. Those are sent again."""
    batches = deque(names[start : start + BATCH] for start in range(0, len(names), BATCH))
    sample = workspace.call.records.sample.get()
    healthy = sample.healthy if sample else []
    for _ in range(MOST_BATCHES):
        if not batches:
            return
        batch = batches.popleft()
        sent = _set_of(workspace, batch, healthy)
        try:
            told = compare_commits(
                workspace, sent, fix.old, fix.new, fix.references
            ).report.suspects
        except ReplayFailed:
            half = len(batch) // 2
            if half:
                batches += [batch[:half], batch[half:]]
            continue
        yield from told
        settled = {each.id for each in told}
        if settled and (rest := [name for name in batch if name not in settled]):
            batches.append(rest)


def with_earlier(workspace: CaseWorkspace, seen: Sequence[Observation]) -> list[Observation]:
    """Those observations, after the related ones that must be sent before them."""
    store, service = workspace.call.store.observations, workspace.profile.service
    if not (workspace.profile.replay and workspace.profile.replay.related_by):
        return list(seen)
    own = {each.id for each in seen}
    earlier = {each.id for name in own for each in store.earlier(service, name, EARLIER)}
    stored = store.get(service, own | earlier)
    found = {each.id for each in stored}
    return [*stored, *(each for each in seen if each.id not in found)]


def _set_of(
    workspace: CaseWorkspace, suspects: Sequence[str], healthy: Sequence[str] = ()
) -> ReplaySet:
    """By their stored ids. Its masker does not know them, so show nothing that replay says."""
    seen = workspace.call.store.observations.get(workspace.profile.service, {*suspects, *healthy})
    stored = {each.id for each in seen}
    return workspace.replay_set.model_copy(
        update={
            "observations": with_earlier(workspace, seen),
            "suspects": [name for name in suspects if name in stored],
            "healthy": [name for name in healthy if name in stored],
        }
    )
