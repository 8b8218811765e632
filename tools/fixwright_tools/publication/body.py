"""A pull request's body. Only the cause and what the review says are a model's words."""

from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from fixwright.capabilities.agents import PullRequestText
from fixwright.capabilities.evidence import GetStoredRecord, GetSuspects, Suspect
from fixwright.capabilities.publication import Remediation
from fixwright.capabilities.source import ResolveRevisions
from fixwright.capabilities.workspace import Checked, CheckViolations
from fixwright.domain import markup
from fixwright.domain.bug_report import BugReport
from fixwright.domain.errors import Refusal
from fixwright.domain.fields import MISSING, lookup
from fixwright.domain.instants import to_the_second
from fixwright.domain.proofs import Receipt, Review
from fixwright.domain.record import compact
from fixwright.domain.rules import Breach
from fixwright.domain.suspects import CONTRACT_READING
from fixwright.domain.text import counted
from fixwright.forges.protocol import Forge
from fixwright.mesh.node import Call

SUSPECTS_SHOWN = 3
TESTS_LISTED = 5

_SIDES = {
    "baseline": ("base", "base"),
    "red": ("base", "this change"),
    "green": ("this change", "this change"),
    "guard": ("this change", "base"),
}


def write_body(
    call: Call,
    forge: Forge,
    receipt: Receipt,
    review: Review,
    account: PullRequestText,
    *,
    checked: list[Remediation] | None = None,
    revised: str | None = None,
) -> str:
    """A first draft has the pull requests that were `checked`, and a revision its own account."""
    report, suspects = receipt.report, call.ask(GetSuspects())
    wrong = [each for each in suspects.sample if each.breaches][:SUSPECTS_SHOWN]
    wrong = wrong[:1] if suspects.transcript else wrong  # that has them all
    red = [test for run in report.runs if run.name == "red" for test in run.deciding]
    body = _template().render(
        case=call.case,
        account=account,
        revised=revised,
        receipt=receipt,
        report=report,
        review=review,
        checked=checked,
        suspects=suspects,
        count=suspects.count,
        wrongs=[(each, _rows(call, receipt, each)) for each in wrong],
        proposed=call.records.proposed_check.get(),
        by_reading=any(b.rule == CONTRACT_READING for each in wrong for b in each.breaches),
        revisions=call.ask(ResolveRevisions()),
        base_moved=forge.remote.base_head != receipt.base,
        violations=_violations(call, receipt),
        contract=call.profile.contract,
        complaint=call.records.bug_report.get(),
        closes=issue_of(call.records.bug_report.get(), forge),
        crash=call.records.crash,
        impact=call.store.crashes.of_case(call.case),
        red=[test for test in red if test.id in report.fail_to_pass],
        answers={answer.caution: answer.answer for answer in review.answers},
        sides=_SIDES,
        listed=TESTS_LISTED,
    )
    return markup.fitted(markup.no_ci_skips(body))


def issue_of(complaint: BugReport | None, forge: Forge) -> int | None:
    """The issue that a case is about, if it is on this forge."""
    link = complaint and complaint.issue
    return link.number if link and forge.issues and forge.issues.has(link) else None


def template_text() -> str:
    """What a body may say whatever the case."""
    return files("fixwright_tools.publication").joinpath("templates", "body.md").read_text()


def _violations(call: Call, receipt: Receipt) -> Checked | None:
    """How the case's other violations fare with this change, if replay proved it."""
    if (
        receipt.report.replay
        and call.records.replay_uses.latest()
        and call.case.trigger.broken_rules
    ):
        with suppress(Refusal):  # the body then claims only the sample
            return call.ask(CheckViolations(candidate=receipt.candidate))
    return None


def _rows(call: Call, receipt: Receipt, suspect: Suspect) -> list[dict[str, str]]:
    record = None
    with suppress(Refusal):  # the body then says that the value is only as reported
        record = call.ask(GetStoredRecord(observation=suspect.id)).stored
    return [_row(receipt, suspect, record, breach) for breach in suspect.breaches]


def _row(receipt: Receipt, suspect: Suspect, record: Any, breach: Breach) -> dict[str, str]:
    def value(item: Any) -> str:
        return markup.code(compact(item))

    if breach.field is None:
        stored, expected = f"{value(suspect.result)}, as reported", "it holds"
    else:
        found = lookup(record, breach.field.removeprefix("result."))
        reported = "nothing" if breach.missing else value(breach.got)
        stored = f"{reported}, as reported" if found is MISSING else value(found)
        expected = (
            f"it {markup.plain(breach.condition or '')}"
            if breach.is_a_demand
            else value(breach.expected)
        )

    replay = receipt.report.replay
    now = "not replayed"
    for replayed in replay.suspects if replay else ():
        if replayed.id == suspect.id and replayed.before:
            now = expected if replayed.is_fixed else "still wrong"
    what = breach.field or breach.condition or ""
    return {"what": what, "rule": breach.rule, "stored": stored, "expected": expected, "now": now}


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("fixwright_tools.publication"),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(code=markup.code, prose=markup.prose, block=markup.block)
    environment.filters.update(cell=markup.cell, json=compact, counted=counted, time=to_the_second)
    return environment.get_template("body.md")
