"""The `fixwright` program: its groups of commands, and the flags that come before a command."""

import gc
import signal
import sys
import traceback
from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from fixwright.cli import access, admin, cases, evidence, onboarding, one_shot, running
from fixwright.cli.command import Home, Json, global_flags
from fixwright.cli.terminal import Status

YOUNG_OBJECTS = 20_000  # at the default, a command's imports start hundreds of collections

app = Typer(
    help="Notice what breaks a service's contract, repair it, and propose the fix with its proof."
    "\n\nExit status: 0 done, 1 a negative answer, 2 bad input, 3 could not tell.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (one_shot, running, onboarding, cases, evidence, access, admin):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fixwright {version('fixwright')}")
        raise Exit


@app.callback()
def _global_flags(
    home: Home = None,
    as_json: Json = False,
    env_file: Annotated[
        Path | None,
        Option(help="Read settings from this file, not ./.env. [env: FIXWRIGHT_ENV_FILE]"),
    ] = None,
    _version: Annotated[
        bool, Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    global_flags.update(home=home, as_json=as_json, env_file=env_file)


def main() -> None:
    """Exit status 1 is kept for a negative answer, so a crash exits with 3."""
    gc.set_threshold(YOUNG_OBJECTS)
    for ending in (signal.SIGTERM, signal.SIGHUP):  # so that whatever was started is stopped
        if signal.getsignal(ending) != signal.SIG_IGN:
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="fixwright")
    except SystemExit as end:  # typer and rich exit with 1 too, as when a pipe is closed
        is_crash = end.code == 1 and not isinstance(end.code, Status)
        sys.exit(Status.COULD_NOT_TELL if is_crash else end.code)
    except Exception:  # raised outside a command, or while reporting another error
        traceback.print_exc()
        sys.exit(Status.COULD_NOT_TELL)
