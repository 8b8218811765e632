"""The commands that get a service ready: its observations, its profile, and checks of both."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from fixwright.cli.command import command
from fixwright.cli.terminal import Status, Terminal, columns
from fixwright.domain.text import counted

if TYPE_CHECKING:
    from fixwright.capabilities.preflight import Check
    from fixwright.domain.record import JsonObject
    from fixwright.onboarding.rules import Trial
    from fixwright.settings import Settings

commands = Typer()
notify = Typer(help="Try the webhook that notifies people.", no_args_is_help=True)
commands.add_typer(notify, name="notify")

Sample = Annotated[
    Path | None, Option(metavar="FILE", help="Use the service's observations in this file.")
]
Own = Annotated[bool, Option("--own", help="Trust the profile as your own, as `up` would.")]


@command(commands, "middleware", json="`source`")
def middleware(
    _settings: "Settings",
    terminal: Terminal,
    language: Annotated[
        Literal["python", "node"],
        Option(help="`python` is for ASGI and WSGI, and `node` for Express, Fastify and Nest."),
    ] = "python",
) -> None:
    """Print the middleware: one file, to save in a service that has no feed."""
    from importlib.resources import files

    name = "middleware.cjs" if language == "node" else "middleware.py"
    source = files("fixwright").joinpath(name).read_text()
    terminal.answer({"source": source}, source.splitlines())


@command(
    commands,
    "init",
    json="`path`, `profile`, `notes`, `usage`, `telemetry` (`{language, found, steps}`), "
    "`openapi` (`path`, and what `triage` gives) and "
    "`proposals` (each `{name, says, rule, check, problem, covers, flags, example, accepted}`)",
    allow_secret=True,
)
def init(
    settings: "Settings",
    terminal: Terminal,
    folder: Annotated[Path, Argument(help="The service's folder.")] = Path(),
    sample: Sample = None,
    private: Annotated[
        list[str] | None,
        Option(metavar="FIELD", help="Treat this field as private too. May be repeated."),
    ] = None,
    accept: Annotated[
        bool, Option("--accept-rules", help="Accept the proposed rules and checks unasked.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Add to an existing profile.")] = False,
) -> None:
    """Draft a fixwright.yaml from the repository and a sample, with checks and a model's rules."""
    from fixwright.onboarding.init import draft_profile

    def accepts(trial: "Trial") -> bool:
        _show_trial(terminal, trial)
        if accept or not trial.is_usable or not sys.stdin.isatty():
            return accept and trial.is_usable
        terminal.say("  Accept it? [y/N]")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    draft = draft_profile(settings, terminal, folder, sample, private or [], accepts, force=force)
    if accept and not (draft["proposals"] or (sample and settings.planner_name == "model")):
        terminal.warn("No rules are proposed: that takes a model's key and a --sample.")
    lines = [f"Wrote {draft['path']}.", *(f"- {note}" for note in draft["notes"]), ""]
    if openapi := draft["openapi"]:
        tried = _triage_lines(openapi) if openapi["total"] else ["Pass --sample to try it."]
        lines += [f"Answers are checked against {openapi['path']}.", *tried, ""]
    lines += _telemetry_lines(draft["telemetry"])
    terminal.answer(draft, [*lines, "", "Then `fixwright preflight` checks it all."])


def _show_trial(terminal: Terminal, trial: "Trial") -> None:
    terminal.say("\n", (trial.name, "bold"), f': "{trial.says}"')
    if proposal := trial.rule or trial.check:
        for key, value in proposal.model_dump(exclude_defaults=True, exclude={"name"}).items():
            if isinstance(value, dict):
                sign = "==" if key == "expect" else "at"
                value = [f"{a} {sign} {b}" for a, b in value.items()]
            terminal.say(f"  {key}: {'; '.join(value) if isinstance(value, list) else value}")
        example = f", such as {trial.example}" if trial.example else ""
        counts = f"covers {trial.covers:,}, and flags {len(trial.flags):,}"
        terminal.say(f"  In the sample it {counts}{example}")
    if trial.problem:
        terminal.say((f"  {trial.problem}", "yellow"))


def _telemetry_lines(telemetry: "JsonObject") -> Iterator[str]:
    found = " and ".join(f"{name} in {path}" for name, path in telemetry["found"].items())
    yield f"Found {found or 'neither Sentry nor OpenTelemetry'}. To send crashes to fixwright:"
    for number, step in enumerate(telemetry["steps"], 1):
        yield f"\n{number}. {step['do']}"
        if step["lines"]:
            yield from ["", *(f"    {line}".rstrip() for line in step["lines"].splitlines())]


@command(
    commands, "preflight", json="`ok` and `checks`", sandbox=True, allow_secret=True, mode="Command"
)
def preflight(
    settings: "Settings",
    terminal: Terminal,
    profile: Annotated[
        Path | None, Option(help="Check this profile. The default is ./fixwright.yaml.")
    ] = None,
    sample: Sample = None,
    own: Own = False,
) -> None:
    """Check a profile and everything that it names."""
    from fixwright.onboarding.preflight import run_checks

    report_checks(terminal, run_checks(settings, terminal, profile, sample, own))


def report_checks(terminal: Terminal, checks: list["Check"]) -> None:
    ok = all(each.status != "failed" for each in checks)
    data = {"ok": ok, "checks": [each.plain() for each in checks]}
    rows = [(each.status, each.name, each.detail) for each in checks]
    terminal.answer(data, columns(rows), Status.of(ok))


@command(notify, "test", json="`sent` and `detail`")
def notify_test(
    settings: "Settings",
    terminal: Terminal,
    profile: Annotated[
        Path | None, Option(help="Use the webhook of this profile's service, if it has its own.")
    ] = None,
    own: Own = False,
) -> None:
    """Send one trial message, and say what the webhook answered."""
    from fixwright.onboarding.preflight import send_trial_message

    check = send_trial_message(settings, profile, own)
    sent = check.status == "ok"
    terminal.answer({"sent": sent, "detail": check.detail}, [check.detail], Status.of(sent))


@command(commands, "triage", json="the count of each kind of observation, `groups` and `errors`")
def triage(
    _settings: "Settings",
    terminal: Terminal,
    file: Annotated[Path, Argument(help="A file of JSON Lines, JSON or CSV, or - for stdin.")],
    profile: Annotated[Path, Option(help="Use the rules and checks of this profile.")] = Path(
        "fixwright.yaml"
    ),
) -> None:
    """Run the profile's rules, checks and OpenAPI file over a file of observations."""
    from fixwright.onboarding.triage import triage_file

    report = triage_file(terminal, profile, file)
    unsure = (
        Status.COULD_NOT_TELL
        if report.errored or report.invalid or report.undecided or report.idle_checks
        else Status.DONE
    )
    status = Status.NEGATIVE if report.groups else unsure
    terminal.answer(report.plain(), _triage_lines(report.plain()), status)


def _triage_lines(report: "JsonObject") -> Iterator[str]:
    kinds = "healthy", "violating", "uncovered", "errored", "invalid"
    counts = ", ".join(f"{report[kind]:,} {kind}" for kind in kinds)
    yield f"{counted(report['total'], 'observation')}: {counts}"
    if report["groups"]:
        rows = [
            (f"{group['count']:,}", group["operation"], ", ".join(group["rules"]), group["example"])
            for group in report["groups"]
        ]
        yield from ["", *columns([("COUNT", "OPERATION", "BROKEN RULES", "FOR EXAMPLE"), *rows])]
    for errors in report["errors"]:
        times, first = counted(errors["count"], "time"), errors["example"]
        yield f'Rule "{errors["rule"]}" could not be evaluated {times}, first at {first}'
    for name, why in report["idle_checks"].items():
        yield f'Check "{name}" cannot fail: {why}.'
    for operation, why in report["out_of_date"].items():
        yield f"The OpenAPI file is out of date for {operation}: {why}."
    if undecided := report["undecided"]:
        yield (
            f"The OpenAPI file disagrees with {counted(undecided, 'more answer')}, of operations "
            "with too few to tell whether it is out of date."
        )
