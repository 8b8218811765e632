"""The driver behind `fixwright demo crash`. All that fixwright learns comes from Sentry's SDK."""

import sys

from readers import visits

from fixwright.cli.stage import Stage

SERVE = [sys.executable, "-m", "uvicorn", "--factory", "bookshelf.app:create_app"]


def run(stage: Stage) -> None:
    revision = stage.make_repository(leave_out=["demo.py", "readers.py", "recording.json"])
    stage.maintain()
    url = stage.serve(
        lambda descriptor: [*SERVE, "--fd", str(descriptor)],
        {
            "BOOKSHELF_DATABASE": str(stage.folder / "bookshelf.db"),
            "SENTRY_DSN": stage.dsn(),
            "SENTRY_RELEASE": revision,
        },
    )
    stage.say(f"The service is at {url}, serving {revision[:12]}.")

    for line in visits(url):
        stage.say(f"  {line}")
    stage.follow()
