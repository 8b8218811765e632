"""Replay within a case: whether it can be trusted, and what it says of observations beyond the
case's sample."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from fixwright.capabilities.evidence import EARLIER, Sample
from fixwright.capabilities.publication import LocateRemediation
from fixwright.capabilities.source import ResolveRevisions
from fixwright.capabilities.workspace import Checked, ReplayedResult, ReplayUse
from fixwright.domain.errors import Refusal
from fixwright.domain.gate import Replayed
from fixwright.domain.observation import Observation
from fixwright.domain.proofs import Coverage
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.tree import Tree, patched
from fixwright.store.claims import Claims
from fixwright_tools.workspace.calibration import Answer
from fixwright_tools.workspace.desk import Desk
from fixwright_tools.workspace.gate.commands import files_named
from fixwright_tools.workspace.gate.replay_verdict import cannot_run, left_out_of
from fixwright_tools.workspace.replay import Comparison, Replayer, ReplayFailed

PAGE = 2_000
"""How many of a case's violations one job checks."""
BATCH = 500
MOST_BATCHES = 60


def with_driver(desk: Desk, tree: Tree) -> Tree:
    """Another commit's files with the base's driver, which that commit may be older than."""
    named = files_named(desk.profile.replay.driver) if desk.profile.replay else set()
    driver = {path: desk.base[path] for path in named & desk.base.keys()}
    return tree if driver.items() <= tree.items() else patched(tree, driver)


def references(desk: Desk) -> list[Tree]:
    """The trees on which replay may show that it does what the service did."""
    if not (desk.profile.replay and desk.replay_set.observations):
        return []
    return [*served_by(desk, desk.call.ask(ResolveRevisions()).serving), desk.base]


def served_by(desk: Desk, commit: str | None) -> list[Tree]:
    """That commit with the base's driver, and with its own if that is another."""
    with _unless_gone():
        if commit:
            own = desk.at(commit)
            return [own] if (driven := with_driver(desk, own)) is own else [driven, own]
    return []


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if refusal.code not in ("no_revision", "not_found"):
            raise


def compare_commits(
    desk: Desk, sent: ReplaySet, old: Tree, new: Tree, known: Sequence[Tree] = ()
) -> Comparison:
    """With the base's driver, or else with their own: the base's may not fit older code."""
    replayer = Replayer(desk.bench, desk.profile, sent, known)
    before, after = with_driver(desk, old), with_driver(desk, new)
    try:
        return replayer.compare(before, after)
    except ReplayFailed:
        if before is old and after is new:
            raise
        return replayer.compare(old, new)


def calibrate(desk: Desk) -> ReplayUse:
    sent = desk.replay_set
    try:
        untold = Replayer(desk.bench, desk.profile, sent, references(desk)).untold(desk.base)
    except ReplayFailed as failure:
        why = cannot_run(desk.public(failure.shown(sent.masker)))
        return ReplayUse(runs=False, suspects=[], left_out=[why])
    return ReplayUse(
        suspects=[name for name in sent.suspects if name not in untold],
        left_out=[desk.public(sentence) for sentence in left_out_of(sent, untold)],
    )


def calibrated_set(desk: Desk) -> ReplaySet:
    """The case's observations, with only those that count as suspects and as healthy."""
    sent = desk.replay_set
    with desk.replaying():
        untold = Replayer(desk.bench, desk.profile, sent, references(desk)).untold(desk.base)
    suspects = [name for name in sent.suspects if name not in untold]
    if sent.suspects and not suspects:
        raise Refusal("replay_not_used", desk.public(" ".join(left_out_of(sent, untold))))
    healthy = [name for name in sent.healthy if name not in untold]
    return sent.model_copy(update={"suspects": suspects, "healthy": healthy})


def results_on(desk: Desk, tree: Tree) -> list[ReplayedResult]:
    sent = desk.replay_set
    replayer = Replayer(desk.bench, desk.profile, sent, references(desk))
    with desk.replaying():
        untold, answers = replayer.untold(desk.base), replayer.answers(tree)
    calibration = replayer.calibration(desk.base)
    return [
        ReplayedResult(
            observation=name,
            result=sent.hidden(answers[name].result, "result"),
            raised=calibration.described(answers[name]) if answers[name].exception else None,
            breaches=[] if name in untold else calibration.breaches(name, answers[name]),
            proves_nothing=untold.get(name),
        )
        for name in sent.suspects
    ]


def witnesses(desk: Desk, among: list[str]) -> list[str]:
    """Those that replay as recorded with the case's fix, and go wrong in its way without it."""
    case = desk.call.case
    published = desk.call.store.pull_requests.published(case.id)
    if published is None:
        return []
    sent, fixed = _set_of(desk, among), desk.tree(published.candidate)
    replayer = Replayer(desk.bench, desk.profile, sent)
    try:
        untold, before = replayer.disagreements(fixed), replayer.answers(desk.base)
    except ReplayFailed:
        return []

    calibration, own = replayer.calibration(desk.base), desk.replay_set
    rules = RuleBook(desk.profile.rules)
    crashes = [Answer.recorded(own.observation(name)) for name in own.suspects]

    def would_have_failed(name: str) -> bool:
        recorded, then = Answer.recorded(sent.observation(name)), before[name]
        if recorded.crashed or then.lack:
            return False
        if case.policy.is_crash:
            return any(calibration.is_same_crash(crash, then) for crash in crashes)
        broken = rules.judge(sent.observation(name).model_copy(update={"result": then.result}))
        return not set(broken.broken_rules).isdisjoint(case.trigger.broken_rules)

    return [name for name in sent.suspects if name not in untold and would_have_failed(name)]


@dataclass(frozen=True)
class _Remedy:
    """Code that a case says puts its violations right."""

    compare: Callable[[ReplaySet], Comparison]
    proved: Sequence[Replayed] = ()
    is_pull_request: bool = False

    def puts_right(self, replayed: Replayed) -> bool:
        """A pull request may be older than the defect, and right without mending anything."""
        return replayed.mended if self.is_pull_request else not replayed.after


def check_violations(desk: Desk, candidate: str | None, after: int) -> Checked:
    """Replay the case's next violations on everything that it holds to be their remedy."""
    held = Claims(desk.call.store.database).held(desk.call.case.id, after, PAGE)
    remedies = list(_remedies(desk, candidate))
    proved = {each.id for remedy in remedies for each in remedy.proved if remedy.puts_right(each)}
    public, wrong = desk.replay_set.masker.id, set[str]()
    left = [name for name in held.values() if public(name) not in proved]

    for remedy in remedies:
        replayed = list(_in_batches(desk, remedy, left))
        right = {each.id for each in replayed if remedy.puts_right(each)}
        wrong |= {each.id for each in replayed if each.after}
        left = [name for name in left if name not in right]
    return Checked(
        through=max(held, default=after),
        right=len(held) - len(left),
        wrong=[name for name in left if name in wrong],
        untold=[name for name in left if name not in wrong],
    )


def _remedies(desk: Desk, candidate: str | None) -> Iterator[_Remedy]:
    call, known = desk.call, references(desk)

    def between(old: Tree, new: Tree, known: Sequence[Tree]) -> Callable[[ReplaySet], Comparison]:
        return lambda sent: compare_commits(desk, sent, old, new, known)

    proofs = call.proofs(Coverage).values()
    if candidate:
        report = call.verified(candidate)[0].report.replay
        own = between(desk.base, desk.tree(candidate), known)
        yield _Remedy(own, report.suspects if report else ())

    mending = {p.pull_request: p for p in proofs if p.pull_request and (p.mended or p.covers)}
    for number, proof in mending.items():
        with _unless_gone():
            head = desk.head_of(call.ask(LocateRemediation(number=number)))
            compare = between(desk.at(proof.base), head, ())
            yield _Remedy(compare, proof.suspects, is_pull_request=True)

    if not candidate:
        at_base = [p for p in proofs if p.head == desk.snapshot.commit and not p.pull_request]
        proved = [each for proof in at_base for each in proof.suspects]
        yield _Remedy(between(desk.base, desk.base, known), proved)


def _in_batches(desk: Desk, remedy: _Remedy, names: list[str]) -> Iterator[Replayed]:
    """One observation can stop the driver, or spoil the state for others. Those are sent again."""
    batches = deque(names[start : start + BATCH] for start in range(0, len(names), BATCH))
    sample = desk.call.dossier.get("sample", "", Sample)
    healthy = sample.healthy if sample else []
    for _ in range(MOST_BATCHES):
        if not batches:
            return
        batch = batches.popleft()
        try:
            told = remedy.compare(_set_of(desk, batch, healthy)).report.suspects
        except ReplayFailed:
            half = len(batch) // 2
            batches += [batch[:half], batch[half:]] if half else []
            continue
        yield from told
        settled = {each.id for each in told}
        if settled and (rest := [name for name in batch if name not in settled]):
            batches.append(rest)


def with_earlier(desk: Desk, seen: Sequence[Observation]) -> list[Observation]:
    """Those observations, after the related ones that must be sent before them."""
    intake, service = desk.call.store.intake, desk.profile.service
    if not (desk.profile.replay and desk.profile.replay.related_by):
        return list(seen)
    own = {each.id for each in seen}
    earlier = {each.id for name in own for each in intake.earlier(service, name, EARLIER)}
    stored = intake.get(service, own | earlier)
    found = {each.id for each in stored}
    return [*stored, *(each for each in seen if each.id not in found)]


def _set_of(desk: Desk, suspects: Sequence[str], healthy: Sequence[str] = ()) -> ReplaySet:
    """By their stored ids. Its masker does not know them, so show nothing that replay says."""
    seen = desk.call.store.intake.get(desk.profile.service, {*suspects, *healthy})
    is_stored = {each.id for each in seen}.__contains__
    return desk.replay_set.model_copy(
        update={
            "observations": with_earlier(desk, seen),
            "suspects": list(filter(is_stored, suspects)),
            "healthy": list(filter(is_stored, healthy)),
        }
    )
