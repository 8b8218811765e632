"""The checklist of why a patch can or cannot be trusted, made only from verified proofs."""

from collections.abc import Iterator
from typing import Literal

from fixwright.domain.case import Case
from fixwright.domain.gate import GateReport, Note
from fixwright.domain.proofs import Review
from fixwright.domain.record import Record
from fixwright.domain.text import counted, one_line
from fixwright.web.viewer.cases.candidates import Attempt
from fixwright.web.viewer.cases.proofs import SignatureCheck

Tone = Literal["good", "waiting", "bad"]


class ChecklistItem(Record):
    tone: Tone
    claim: str
    detail: str
    section: str
    """The part of the page that shows it."""


def checklist(attempt: Attempt | None, checks: list[SignatureCheck]) -> list[ChecklistItem]:
    found: list[ChecklistItem] = []
    if attempt and attempt.receipt:
        report = attempt.receipt.report
        found += [*_gate(report), *_replay(report), *_sandbox(report), *_cautions(report)]
        if attempt.review or report.verdict == "verified":
            found += _review(attempt.review)
    if attempt and (attempt.receipt or attempt.published or not all(each.ok for each in checks)):
        found += _signatures(attempt, checks)
    return found


def changes_since_proof(
    case: Case, attempt: Attempt | None, *, taken_over: bool
) -> Iterator[ChecklistItem]:
    """What has happened that the proofs cannot know of."""
    if not (attempt and attempt.receipt and case.ending):
        return
    if case.ending.outcome == "recurred":
        yield _item("bad", "The defect came back", case.ending.reason, "outcome")
    elif case.ending.outcome == "already_fixed":
        yield _item("waiting", "It is no longer needed", case.ending.reason, "outcome")
    if taken_over:
        detail = "The proof is of fixwright's last commit, and not of the branch's head."
        yield _item("bad", "Someone has pushed since", detail, "outcome")
    if case.ending.pull_request and not case.ending.published:
        detail = "Another pull request answers this case. This proof is not of that one."
        yield _item("waiting", "This patch was never pushed", detail, "outcome")


def _item(tone: Tone, claim: str, detail: str, section: str) -> ChecklistItem:
    return ChecklistItem(tone=tone, claim=claim, detail=one_line(detail, 160), section=section)


def _named(notes: list[Note]) -> str:
    return ", ".join(note.code.replace("_", " ") for note in notes).capitalize() + "."


def _gate(report: GateReport) -> Iterator[ChecklistItem]:
    if report.verdict != "verified":
        why = _named(report.reasons)
        if report.verdict == "rejected":
            yield _item("bad", "The gate rejected it", why, "runs")
        else:
            yield _item("waiting", "The gate could not tell", why, "runs")
        return

    turned = f"{counted(len(report.fail_to_pass), 'test')} went from red to green"
    yield _item("good", turned, "Failing on the base, and passing with the change.", "runs")
    if (crash := report.crash) and crash.status == "seen":
        yield _item("good", "A test meets the very crash", crash.sentence, "crash")
    for green in (run for run in report.runs if run.name == "green"):
        detail = f"{counted(green.passed, 'test')} passed with the change."
        if report.failing_at_base:
            detail += f" {len(report.failing_at_base):,} already failed on the base."
        yield _item("good", "No test broke", detail, "runs")


def _replay(report: GateReport) -> Iterator[ChecklistItem]:
    if (replay := report.replay) is None:
        return
    fixed = sum(each.is_fixed for each in replay.suspects)
    wrong = [each for each in replay.suspects if each.after]
    detail = f"In replay, {counted(replay.unchanged, 'other')} did not change."
    if wrong:
        detail = f"Still wrong: {len(wrong):,}. {detail}"
    if replay.disturbed:
        detail = f"It altered {counted(len(replay.disturbed), 'healthy one')}. {detail}"
    tone: Tone = "waiting" if wrong else "good"
    if replay.disturbed or not fixed:
        tone = "bad"
    which = counted(fixed, "observation") if fixed else "No observation"
    yield _item(tone, f"{which} became correct", detail, "replay")


def _sandbox(report: GateReport) -> Iterator[ChecklistItem]:
    if (isolation := report.isolation) is None:
        return
    if isolation.sandbox == "none":
        yield _item("waiting", "It ran with no sandbox", "The tests could reach the host.", "runs")
    elif isolation.network:
        yield _item("waiting", "Its sandbox had a network", f"In {isolation.sandbox}.", "runs")
    else:
        detail = f"In {isolation.sandbox}, with no network."
        yield _item("good", "It ran in a sandbox", detail, "runs")


def _cautions(report: GateReport) -> Iterator[ChecklistItem]:
    if report.cautions:
        claim = f"{counted(len(report.cautions), 'caution')} to read"
        yield _item("waiting", claim, _named(report.cautions), "cautions")


def _review(review: Review | None) -> Iterator[ChecklistItem]:
    if review is None:
        yield _item("waiting", "Not reviewed", "No agent has judged the change.", "change")
    elif review.verdict != "approve":
        said = "rejected it" if review.verdict == "reject" else "asked for changes"
        yield _item("bad", f"The review {said}", review.summary, "review")
    elif review.planner == "offline":
        detail = "The offline review checks only the receipt and the scope."
        yield _item("waiting", "No model read the change", detail, "review")
    else:
        claim = "A replayed review" if review.planner == "replay" else "A model's review"
        yield _item("good", f"{claim} approved it", review.summary, "review")


def _signatures(attempt: Attempt, checks: list[SignatureCheck]) -> Iterator[ChecklistItem]:
    if failed := [each for each in checks if not each.ok]:
        claim = f"{counted(len(failed), 'signature check')} failed"
        yield _item("bad", claim, failed[0].problem or "", "signatures")
    elif attempt.problem:
        yield _item("bad", "The change is not proved", attempt.problem, "change")
    elif (attempt.published or attempt.held) and not attempt.review:
        detail = "Publication needs a review, and none is on file."
        yield _item("bad", "A proof is missing", detail, "change")
    elif attempt.receipt:
        detail = "Checked just now. The receipt names the very files shown here."
        yield _item("good", "Every signature holds", detail, "signatures")
