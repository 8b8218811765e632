"""The commands that start components: `demo`, `up` and `serve`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from fixwright.cli.cases import action_lines, table
from fixwright.cli.command import command
from fixwright.cli.terminal import Status, Terminal

if TYPE_CHECKING:
    from fixwright.demo import DemoContext
    from fixwright.domain.record import JsonObject
    from fixwright.settings import Settings

commands = Typer()

Port = Annotated[
    int, Option(min=0, max=65535, help="Listen on this port. With 0, any free one is used.")
]
ViewerPort = Annotated[
    int, Option(min=0, max=65535, help="Serve the viewer on this port. With 0, on any free one.")
]
Host = Annotated[str, Option(help="Listen on this address.")]


@command(
    commands,
    "demo",
    json="`cases`, `components`, `home`, and with --keep `viewer` and `commands`; for "
    "retry-delay also `baseline`, `candidate` and `scenarios`; for incident also `brief`, "
    "`p95_ratio` and `rollbacks`",
    sandbox=True,
    mode="Demo",
)
def demo(
    settings: "Settings",
    terminal: Terminal,
    name: Annotated[
        str, Argument(help="An example's name, such as crash, or a folder with a demo.py.")
    ],
    rules: Annotated[
        bool, Option(help="Use the example's rules. Without them, a model judges by the contract.")
    ] = True,
    defect: Annotated[
        list[str] | None, Option(help="Plant this defect, not the usual one. May be repeated.")
    ] = None,
    decide: Annotated[
        Literal["approve", "deny", "none"],
        Option(help="Give this answer when a destructive call waits for a person."),
    ] = "none",
    keep: Annotated[
        bool, Option("--keep", help="Print the viewer's link, and stay up until Ctrl-C.")
    ] = False,
    port: ViewerPort = 0,
) -> None:
    """Run an example service, and take its defect to a draft pull request or a rollback."""
    from fixwright.demo import DemoOptions, running_demo

    options = DemoOptions(rules=rules, defects=defect or [], decide=decide, keep=keep, port=port)
    with running_demo(settings, terminal, name, options) as context:
        if context.viewer:
            _report_demo(context, terminal)
            context.keep_running()
            return
    _report_demo(context, terminal)


def _report_demo(context: "DemoContext", terminal: Terminal) -> None:
    from fixwright.demo import REPLAYED
    from fixwright.domain.case import UNRESOLVED

    result = context.result()
    cases = result["cases"]
    lines = [*_demo_lines(cases, result["home"]), *context.lines]
    if result["planner"] == "replay":
        lines += ["", REPLAYED]
    if context.viewer:
        for what, line in context.commands.items():
            lines += ["", f"{what}, from another terminal:", f"  {line}"]
        lines += ["", f"The viewer: {context.viewer}", "Everything stays up until Ctrl-C."]

    outcomes = {case["outcome"] for case in cases}
    status = Status.NEGATIVE
    if not outcomes or outcomes.intersection(UNRESOLVED):
        status = Status.COULD_NOT_TELL
    elif "draft_pr_opened" in outcomes or any(case["actions"] for case in cases):
        status = Status.DONE
    terminal.answer(result, lines, status)


def _demo_lines(cases: list["JsonObject"], home: str) -> Iterator[str]:
    for case in cases:
        if case["outcome"] == "draft_pr_opened":
            request = case["pull_request"]
            where = shlex.quote(request["repository"])
            yield f"\n# {request['title']}\n\n{request['body']}"
            yield f"The change:  git -C {where} show {request['branch']}"
        elif case["origin"] == "alert":
            yield from (
                line for action in case["actions"] for line in action_lines(case["id"], action)
            )
            yield f"\nCase {case['id']} is {case['outcome']}. {case['reason']}"
        elif case["origin"] not in ("feed", "exception"):
            continue
        elif not case["pull_request"]:
            yield f"\nCase {case['id']} ended {case['outcome']}. {case['reason']}"
        if not case["linked_case"]:
            yield f"The case:    fixwright case {case['id']} --home {shlex.quote(home)}"
    yield from ["", *table(cases)] if cases else ["No case was opened."]


@command(
    commands,
    "up",
    json="`url`, `viewer`, `components`, `services`, `planner`, and `planners` by service",
    sandbox=True,
)
def up(
    settings: "Settings",
    terminal: Terminal,
    profile: Annotated[
        list[Path] | None,
        Option(
            help="Maintain the service of this profile. May be repeated. The default is "
            "./fixwright.yaml, or else the profiles of the last run."
        ),
    ] = None,
    port: ViewerPort = 8420,
) -> None:
    """Run every component as a process, and maintain the service until stopped."""
    from fixwright.admin.supervisor import run_all
    from fixwright.admin.tokens import OWN_LINK_DAYS

    def ready(data: "JsonObject") -> None:
        planner = data["planner"]
        own_key = [name for name, its in data["planners"].items() if its != planner]
        lines = [
            f"{len(data['components'])} components are up; the registry is at {data['url']}.",
            f"Maintaining {', '.join(data['services']) or 'nothing'} with the {planner} planner.",
            *(f"{name} has a key of its own, and the model planner." for name in own_key),
            f"The viewer: {data['viewer']}",
            f"That link lasts {OWN_LINK_DAYS} days. For one that stays, run "
            "`fixwright token create NAME --role approver`.",
            f"State and logs are in {settings.home}. Ctrl-C stops.",
        ]
        terminal.answer(data, lines)

    run_all(settings, terminal, profile or [], port, ready)


@command(commands, "serve", json="`name`, `pid` and `url`", sandbox=True)
def serve(
    settings: "Settings",
    terminal: Terminal,
    name: Annotated[str, Argument(help="The name of an installed component.")],
    host: Host = "127.0.0.1",
    port: Port = 0,
    url: Annotated[str | None, Option(help="Tell other components to call this address.")] = None,
    profile: Annotated[
        list[Path] | None, Option(help="Install this profile first. May be repeated.")
    ] = None,
) -> None:
    """Run one component, which joins the registry of the same home."""
    from fixwright.admin.process import run_standalone

    def ready(url: str) -> None:
        terminal.answer({"name": name, "pid": os.getpid(), "url": url}, [f"{name} is at {url}"])

    run_standalone(settings, name, (host, port), url, profile or [], ready)
