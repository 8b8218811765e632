"""The commands that show cases, and those with which a person answers one."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from fixwright.cli.command import CaseId, command
from fixwright.cli.terminal import Terminal, columns
from fixwright.domain.text import counted, one_line, spelt_out

if TYPE_CHECKING:
    from fixwright.domain.case import Case
    from fixwright.domain.record import JsonObject
    from fixwright.settings import Settings

commands = Typer()

WAITS_SHOWN = 20
_NEXT = "A running fixwright takes it from here."
_DECISION = "`case`, `approved`, and `action` or `candidate`"

By = Annotated[str | None, Option(help="Record this name. The default is your login.")]
Digest = Annotated[
    str | None, Option(metavar="DIGEST", help="Answer this request, if the case has several.")
]


@command(
    commands,
    "cases",
    json="`cases`, each with `cause`, `next_step`, `options` and `waits` (for a person); and "
    "`services`, each with `paused`, `cases_left`, `held_back`, `holds` (each with its `cause`, "
    "`next_step` and `options`) and `waits` (each `{title, why, harm}`, the worst first)",
)
def list_cases(
    settings: "Settings",
    terminal: Terminal,
    service: Annotated[str | None, Option(help="List only the cases of this service.")] = None,
    limit: Annotated[int | None, Option(min=1, help="List only this many, the newest.")] = None,
) -> None:
    """List the cases, what waits for you, and what holds each service back."""
    from fixwright.admin.cases import overview

    data = overview(settings, service, limit)
    advice = f"No cases in {settings.home}. Try `fixwright up` or `fixwright demo retail`."
    empty = "No cases yet." if settings.mode.on_cluster else advice
    lines = table(data["cases"]) if data["cases"] else [empty]
    lines += _waiting_lines([each for each in data["cases"] if each["waits"]])
    for feed in data["services"]:
        lines += _service_lines(feed)
    terminal.answer(data, lines)


@command(
    commands,
    "case",
    json="a case as in `cases`, with `events`, `executions`, `proofs`, `held`, `alerts` and "
    "`finding`",
)
def show_case(
    settings: "Settings",
    terminal: Terminal,
    case_id: CaseId,
    full: Annotated[bool, Option("--full", help="Show every prompt, plan and attempt.")] = False,
    retry: Annotated[bool, Option("--retry", help="Look at it again in a new case.")] = False,
    record: Annotated[
        Path | None, Option(help="Save the model's replies in this file, for replay.")
    ] = None,
) -> None:
    """Show one case: what happened, what it cost, and its pull request."""
    from fixwright.admin.cases import detail_of, open_store, save_recording

    if retry:
        from fixwright.admin.operator import retry_case

        retry_case(settings, case_id)
    store = open_store(settings)
    case = store.cases.find(case_id)
    detail = detail_of(settings, store, case, full=full)
    if record:
        save_recording(store, case, record, note=f"{case.subject}; {spend(detail)}")
    terminal.answer(detail, _case_lines(case, detail, full))


@command(commands, "approve", json=_DECISION)
def approve(
    settings: "Settings", terminal: Terminal, case_id: CaseId, by: By = None, action: Digest = None
) -> None:
    """Allow what a case waits for: a destructive call, or a held push. `case ID` shows it."""
    from fixwright.admin.operator import decide

    data, sentence = decide(settings, case_id, by, action, approved=True)
    terminal.answer(data, [f"{sentence} {_NEXT}"])


@command(commands, "deny", json=_DECISION)
def deny(
    settings: "Settings",
    terminal: Terminal,
    case_id: CaseId,
    by: By = None,
    action: Digest = None,
    reason: Annotated[str, Option(help="Say why, for the record and for the agent.")] = "",
) -> None:
    """Refuse what a case waits for: a destructive call, or a held push."""
    from fixwright.admin.operator import decide

    data, sentence = decide(settings, case_id, by, action, approved=False, reason=reason)
    terminal.answer(data, [f"{sentence} {_NEXT}"])


@command(commands, "repair", json="`case` and `repair_case`")
def repair(settings: "Settings", terminal: Terminal, case_id: CaseId) -> None:
    """Open a repair case from an incident's finding."""
    from fixwright.admin.operator import repair_finding

    data = repair_finding(settings, case_id)
    terminal.answer(data, [f"Case {data['repair_case']} is opened for its repair. {_NEXT}"])


@command(commands, "revise", json="`case` and `request`")
def revise(
    settings: "Settings",
    terminal: Terminal,
    case_id: CaseId,
    text: Annotated[str, Argument(help="A description of what should change.")],
    by: By = None,
) -> None:
    """Request changes to a case's open pull request."""
    from fixwright.admin.operator import request_changes

    data = request_changes(settings, case_id, text, by)
    terminal.answer(data, [f"The change is requested. {_NEXT}"])


def spend(case: "JsonObject") -> str:
    usage = case["usage"]
    if not usage["model_calls"]:
        return "no model call"
    tokens = f"{usage['input_tokens']:,} in, {usage['output_tokens']:,} out"
    price = "price unknown" if usage["usd"] is None else f"${usage['usd']:.4f}"
    return f"{counted(usage['model_calls'], 'model call')}, {tokens}, {price}"


def table(cases: list["JsonObject"]) -> list[str]:
    rows = [("CASE", "SERVICE", "OUTCOME", "SEEN", "SPEND", "BRANCH OR REASON")]
    for case in cases:
        request, state = case["pull_request"], case["outcome"] or case["state"]
        last = request["branch"] if request else one_line(case.get("cause") or case["reason"] or "")
        seen = f"{case['observations']:,}"
        rows.append((case["id"], case["service"], state, seen, spend(case), last))
    return columns(rows)


def _waiting_lines(cases: list["JsonObject"]) -> Iterator[str]:
    for case in cases[-WAITS_SHOWN:]:
        yield f"\nCase {case['id']} waits for you."
        yield from (f"  {line}" for line in _status_lines(case))
    if more := len(cases[WAITS_SHOWN:]):
        yield f"\nAnd {more:,} older ones wait, which --json lists."


def _status_lines(status: "JsonObject") -> Iterator[str]:
    yield one_line(status["cause"], 4_000)
    yield f"Next: {status['next_step']}"
    for option in status["options"]:
        yield f"{option['label']}: {option['command'] or option['url']}"


def _service_lines(feed: "JsonObject") -> Iterator[str]:
    counts = ", ".join(f"{total:,} {name}" for name, total in feed["observations"].items())
    read = f"last read {feed['collected_at'][:19]}Z" if feed["collected_at"] else "never read"
    notes = [counts or "no observations", read]
    if feed["paused"]:
        notes.append("paused")
    if feed["cases_left"] is not None:
        notes.append(f"{counted(feed['cases_left'], 'case')} left")
    yield f"\n{feed['service']}: {'; '.join(notes)}"
    for hold in feed["holds"]:
        cause, *rest = _status_lines(hold)
        yield from (f"  {cause}", *(f"    {line}" for line in rest))
    if reread := feed["reread"]:
        times = counted(reread["total"], "time")
        yield f"  the feed was read again from its start {times}, last {reread['example']}"
    if checks := feed["checks"]:
        yield f"  the checks have covered {checks['covered']:,}, and flagged {checks['flagged']:,}"
    yield from (f"  {remark}" for remark in feed["openapi"])
    for error in feed["errors"]:
        what = "invalid" if error["kind"] == "standing" else f'errors of rule "{error["name"]}"'
        yield f"  {error['total']:,} {what}, such as {error['example']}"
    for wait in feed["waits"][:WAITS_SHOWN]:
        harm = f": {wait['harm']}" if wait["harm"] else ""
        yield f"  waiting for a case: {wait['title']}{harm}"
    if more := len(feed["waits"][WAITS_SHOWN:]):
        yield f"  and {more:,} more wait, which --json lists"


def _case_lines(case: "Case", detail: "JsonObject", full: bool) -> Iterator[str]:
    yield f"Case {case.id} of {case.service}: {case.subject}"
    yield from columns(
        [
            ("outcome", detail["outcome"] or detail["state"]),
            ("observations", f"{detail['observations']:,}"),
            *([("hurt", _impact(detail["impact"]))] if detail["impact"] else []),
            ("planner", f"{case.planner}; {spend(detail)}"),
            ("trace", case.trace_id),
        ]
    )
    yield from ("", *_status_lines(detail))
    if detail["stack_trace"]:
        yield f"\n{detail['stack_trace']}"
    yield ""
    for event in detail["events"]:
        when = f"{event['at'] - case.opened_at:7.1f}s"
        yield f"{when}  {event['component']:<12}{event['kind']:<10}{one_line(event['text'])}"

    for execution in detail["executions"] if full else ():
        yield f"\nExecution {execution['id']} of {execution['role']}"
        yield textwrap.indent(json.dumps(execution, indent=1, ensure_ascii=False), "  ")
    if request := detail["pull_request"]:
        yield f"\n# {request['title']}\n{request['branch']} in {request['repository']}\n"
        yield request["body"]
    if push := detail["held"]:
        yield f"\n# Candidate {push['candidate']} waits for `approve` or `deny`\n\n{push['diff']}"
    for action in detail["actions"]:
        yield from action_lines(case.id, action)
    if finding := detail["finding"]:
        yield f"\n# Finding\n{finding['summary']}"


def _impact(impact: "JsonObject") -> str:
    callers = f" from {counted(impact['callers'], 'caller')}" if impact["callers"] else ""
    seen = f"first seen {impact['first_seen'][:19]}Z, last {impact['last_seen'][:19]}Z"
    return f"{counted(impact['requests'], 'request')}{callers}; {seen}"


def action_lines(case_id: str, action: "JsonObject") -> Iterator[str]:
    """A destructive call, as a person has to read it before deciding."""
    from fixwright.domain.record import compact

    yield f"\n# {one_line(action['summary'], 1_000)}"
    rows = [
        ("call", f"{action['capability']} {spelt_out(compact(action['arguments']))}"),
        *(("WARNING", warning) for warning in action["warnings"]),
        *((name.replace("_", " "), text) for name, text in action["brief"].items()),
        ("state", action["state"] + (f", answered by {action['by']}" if action["by"] else "")),
    ]
    for name, text in rows:
        yield textwrap.fill(text, 100, initial_indent=f"{name:<17}", subsequent_indent=" " * 17)
    if action["state"] == "waiting":
        yield f"To allow it: fixwright approve {case_id} --action {action['digest'][:12]}"
