"""The commands that run a single case: `fix` and `verify`, and `mcp`, which offers them."""

import shlex
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from fixwright.cli.cases import spend
from fixwright.cli.command import command
from fixwright.cli.terminal import Status, Terminal, columns
from fixwright.domain.text import one_line

if TYPE_CHECKING:
    from fixwright.domain.gate import GateReport
    from fixwright.domain.record import JsonObject
    from fixwright.settings import Settings

commands = Typer()

TESTS_SHOWN = 10

Root = Annotated[str | None, Option(help="Use the project in this folder of a larger repository.")]
Suite = Annotated[
    list[str] | None, Option(help="Run only the tests under this path. May be repeated.")
]
Runner = Annotated[
    str | None, Option(help="Use this test runner, not the profile's or the detected one.")
]
TestCommand = Annotated[
    str | None,
    Option("--command", help="Start the tests with this. It may write JUnit XML to {report}."),
]
AllowTestChanges = Annotated[
    bool, Option("--allow-test-changes", help="Treat a changed test as a caution, not a rejection.")
]


@command(
    commands,
    "fix",
    json="a case, with `cautions` and `fail_to_pass`",
    sandbox=True,
    allow_secret=True,
    mode="Command",
)
def fix(
    settings: "Settings",
    terminal: Terminal,
    repository: Annotated[
        str, Argument(metavar="REPO", help="A folder, a git URL, or an issue's URL.")
    ],
    report: Annotated[str | None, Option(help="Say what is wrong, or give an issue's URL.")] = None,
    report_file: Annotated[
        Path | None, Option(help="Read the report from this file, or from stdin with -.")
    ] = None,
    test: Annotated[
        list[str] | None, Option(help="Name a committed test that fails. May be repeated.")
    ] = None,
    base: Annotated[str, Option(help="Start from this revision.")] = "HEAD",
    root: Root = None,
    suite: Suite = None,
    runner: Runner = None,
    test_command: TestCommand = None,
    allow_test_changes: AllowTestChanges = False,
) -> None:
    """Repair a bug, from a report or a failing test, and publish the proved fix as a branch."""
    from fixwright.domain.case import HAS_OPEN_PULL_REQUEST
    from fixwright.one_shot.fix import FixRequest, run_fix

    request = FixRequest(
        repository=repository,
        report=report,
        report_file=report_file,
        tests=test or [],
        base=base,
        root=root,
        suite=suite or [],
        runner=runner,
        command=test_command,
        allow_test_changes=allow_test_changes,
    )
    case = run_fix(settings, terminal, request)
    status = Status.COULD_NOT_TELL
    if case["outcome"] in HAS_OPEN_PULL_REQUEST:
        status = Status.DONE
    elif case["outcome"] in ("not_reproduced", "no_defect", "already_fixed"):
        status = Status.NEGATIVE
    terminal.answer(case, _fix_lines(case, settings), status)


def _fix_lines(case: "JsonObject", settings: "Settings") -> Iterator[str]:
    request = case["pull_request"]
    if case["outcome"] == "draft_pr_opened":
        yield f"\n# {request['title']}\n\n{request['body']}"
    yield f"{case['outcome']}: {case['reason']}"
    yield f"Spent:       {spend(case)}"
    if request:
        where = shlex.quote(request["repository"])
        is_local = Path(request["repository"]).is_dir()
        show = f"git -C {where} show" if is_local else f"git fetch {where}"
        is_page = request["url"].startswith("http") and "/pull/" in request["url"]
        yield f"The change:  {request['url'] if is_page else f'{show} ' + request['branch']}"
    is_named = "home" in settings.model_fields_set
    home = f" --home {shlex.quote(str(settings.home))}" if is_named else ""
    yield f"The case:    fixwright case {case['id']}{home}"


@command(
    commands,
    "verify",
    json="`verdict`, `reasons` and `cautions` (each `{code, message}`), `fail_to_pass`, `runs`, "
    "`left_out`, `case_id`, and `checks` and `behaviour` if those ran",
    sandbox=True,
    allow_secret=True,
    mode="Command",
)
def verify(
    settings: "Settings",
    terminal: Terminal,
    repository: Annotated[str, Argument(metavar="REPO", help="A folder, or a git URL.")],
    base: Annotated[str, Option(help="Name the revision that has the defect.")],
    head: Annotated[str, Option(help="Name the revision with the fix and its test.")] = "HEAD",
    root: Root = None,
    suite: Suite = None,
    runner: Runner = None,
    test_command: TestCommand = None,
    allow_test_changes: AllowTestChanges = False,
    summary: Annotated[
        Path | None, Option(metavar="FILE", help="Append the verdict to this file, as Markdown.")
    ] = None,
) -> None:
    """Prove that a change, by any author, turns a failing test green and breaks nothing."""
    from fixwright.cli import job_summary
    from fixwright.domain.errors import Refusal
    from fixwright.one_shot.verify import VerifyRequest, run_verify

    def summarise(paragraphs: Iterable[str]) -> None:
        if summary:
            job_summary.append(summary, paragraphs)

    request = VerifyRequest(
        repository=repository,
        base=base,
        head=head,
        root=root,
        suite=suite or [],
        runner=runner,
        command=test_command,
        allow_test_changes=allow_test_changes,
    )
    summarise([])  # a file that cannot be written is refused before the work, not after it
    try:
        done = run_verify(settings, terminal, request)
    except Refusal as refusal:
        summarise(job_summary.of_refusal(refusal))
        raise
    summarise(job_summary.of_report(done.report, done.base, done.head, done.case_id))
    statuses = {"verified": Status.DONE, "rejected": Status.NEGATIVE}
    status = statuses.get(done.report.verdict, Status.COULD_NOT_TELL)
    terminal.answer(done.flattened(), _verify_lines(done.report, done.case_id), status)


def _verify_lines(report: "GateReport", case_id: str) -> Iterator[str]:
    yield report.verdict
    for kind, notes in (("reason", report.reasons), ("caution", report.cautions)):
        for note in notes:
            yield textwrap.indent(f"{kind} {note.code}: {note.message}", "  ")

    if report.runs:
        rows = [
            (run.name, str(run.passed), str(run.failed), str(run.skipped), f"{run.seconds:.1f}")
            for run in report.runs
        ]
        yield from ["", *columns([("RUN", "PASSED", "FAILED", "SKIPPED", "SECONDS"), *rows])]
    if found := report.behaviour:
        yield from [f"\n{found.summary}", *(f"  {each}" for each in found.differences), *found.gaps]
    if report.checks:
        yield from ["\nChecks:", *(f"  {each.status} {each.id}" for each in report.checks)]
    if turned := report.fail_to_pass:
        yield "\nFrom red to green:"
        yield from (f"  {one_line(test)}" for test in turned[:TESTS_SHOWN])
        if len(turned) > TESTS_SHOWN:
            yield f"  and {len(turned) - TESTS_SHOWN} more"
    if report.left_out:
        yield from ["\nLeft out:", *(f"  {sentence}" for sentence in report.left_out)]
    yield f"\nLogs and the signed receipt: fixwright evidence export {case_id} FOLDER"


@command(commands, "mcp", json=None, sandbox=True, allow_secret=True)
def mcp(
    settings: "Settings",
    terminal: Terminal,
    allow: Annotated[
        list[str] | None,
        Option(help="Let agents use this folder or git URL. May be repeated. The default is `.`."),
    ] = None,
    runner: Runner = None,
    test_command: TestCommand = None,
    allow_test_changes: Annotated[
        bool, Option("--allow-test-changes", help="Let an agent ask to change existing tests.")
    ] = False,
) -> None:
    """Offer verify, fix and the cases to a coding agent, as an MCP server over stdio."""
    from fixwright.mcp.server import run_mcp

    run_mcp(settings, terminal, allow or ["."], runner, test_command, allow_test_changes)
