"""What the owner's replay says about a candidate: a pure function of its report."""

from dataclasses import dataclass, field

from fixwright.domain.gate import Note, Replayed, ReplayReport
from fixwright.domain.rules import RuleBook
from fixwright.domain.suspects import ReplaySet
from fixwright.domain.text import counted
from fixwright_tools.workspace.gate.notes import listed
from fixwright_tools.workspace.replay import unexpected_changes


@dataclass
class ReplayVerdict:
    report: ReplayReport | None = None
    reasons: list[Note] = field(default_factory=list)
    cautions: list[Note] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def judge_replay(report: ReplayReport, replay_set: ReplaySet, rules: RuleBook) -> ReplayVerdict:
    verdict = ReplayVerdict(report)
    # With no broken rule and no finding, in the feed or in the replay, nothing says what is right.
    held = [
        each
        for each in report.suspects
        if each.before
        or replay_set.breaches(rules, each.id, replay_set.observation(each.id).result)
    ]
    if free := [each.id for each in report.suspects if each.changes and each not in held]:
        verdict.left_out.append(
            f"No rule or finding says what is right for {listed(free)}: "
            "the replay reports what changed there, and does not judge it."
        )

    _judge_suspects(verdict, held)
    _judge_side_effects(verdict, report)
    return verdict


def _judge_suspects(verdict: ReplayVerdict, held: list[Replayed]) -> None:
    unmended = _breaches([each for each in held if each.before and each.after])
    unseen = [each.id for each in held if not each.before]

    if held and len(unseen) == len(held):
        message = (
            f"Replayed at the base, these break no rule: {listed(unseen)}. The base may already "
            "hold a fix, or the defect may need state that the driver does not set up."
        )
        verdict.reasons.append(Note(code="not_reproduced", message=message))
    elif held and not any(each.mended for each in held):
        message = f"Replayed with the candidate, these are still wrong: {unmended}. Mend the cause."
        verdict.reasons.append(Note(code="not_mended", message=message))
    else:
        if unmended:
            message = f"The candidate mends only some observations. Still wrong: {unmended}."
            verdict.cautions.append(Note(code="partly_mended", message=message))
        if unseen:
            sentence = f"Replayed at the base, these break no rule: {listed(unseen)}."
            verdict.left_out.append(sentence)


def _judge_side_effects(verdict: ReplayVerdict, report: ReplayReport) -> None:
    worse = [
        each
        for each in report.suspects
        if {breach.rule for breach in each.after} - {breach.rule for breach in each.before}
    ]
    if worse:
        message = (
            "With the candidate these break a rule that they keep at the base: "
            f"{_breaches(worse)}. Keep every rule."
        )
        verdict.reasons.append(Note(code="broke_rule", message=message))

    if disturbed := report.disturbed:
        fields = {name: ", ".join(each.field for each in disturbed[name]) for name in disturbed}
        message = (
            f"The candidate changes the result of {counted(len(fields), 'healthy observation')}: "
            f"{listed(list(fields), fields.__getitem__)}. Change only what is wrong."
        )
        verdict.reasons.append(Note(code="disturbed_healthy", message=message))

    changes = (unexpected_changes(each) for each in report.suspects if each.before)
    if unexpected := sorted({change.field for each in changes for change in each}):
        message = (
            f"The replay also changed {listed(unexpected)}, which no broken rule is about. "
            "Check that this follows from the fix."
        )
        verdict.cautions.append(Note(code="unexpected_change", message=message))


def _breaches(suspects: list[Replayed]) -> str:
    said = {each.id: ", ".join(f"{b.rule}: {b}" for b in each.after) for each in suspects}
    return listed(list(said), said.__getitem__)
