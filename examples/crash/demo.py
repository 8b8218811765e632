"""The driver behind `fixwright demo crash`. All that fixwright learns comes from Sentry's SDK."""

import sys
from pathlib import Path

from readers import visits

from fixwright.demo import DemoContext

SERVE = [sys.executable, "-m", "uvicorn", "--factory", "bookshelf.app:create_app"]
VISIT = [sys.executable, str(Path(__file__).with_name("readers.py"))]


def run(demo: DemoContext) -> None:
    revision = demo.make_repository(leave_out=["demo.py", "readers.py", "recording.json"])
    demo.maintain()
    url = demo.serve(
        lambda descriptor: [*SERVE, "--fd", str(descriptor)],
        {
            "BOOKSHELF_DATABASE": str(demo.folder / "bookshelf.db"),
            "SENTRY_DSN": demo.dsn(),
            "SENTRY_RELEASE": revision,
        },
    )
    demo.say(f"The service is at {url}, serving {revision[:12]}.")
    demo.offer("Make it crash again", [*VISIT, url])

    for line in visits(url):
        demo.say(f"  {line}")
    demo.follow()
