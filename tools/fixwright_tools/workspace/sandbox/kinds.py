"""Picks and probes a sandbox. A new kind is one file, and a line in `KINDS`."""

import sys
from collections.abc import Callable
from functools import cache

from fixwright.domain.errors import Refusal
from fixwright_tools.workspace.sandbox.bubblewrap import Bubblewrap
from fixwright_tools.workspace.sandbox.container import Container
from fixwright_tools.workspace.sandbox.engine import find_engine
from fixwright_tools.workspace.sandbox.isolation import check_isolation
from fixwright_tools.workspace.sandbox.job import Sandbox
from fixwright_tools.workspace.sandbox.unconfined import Unconfined

KINDS: dict[str, Callable[[str], Sandbox]] = {
    "bubblewrap": lambda _: Bubblewrap(),
    "container": lambda image: Container(find_engine(), image),
    "none": lambda _: Unconfined(),
}
"""Each is given the image that holds the language's tools, which only a container uses."""

IMAGES = {
    "python": f"docker.io/library/python:3.{sys.version_info.minor}-slim",
    "go": "docker.io/library/golang:1",
    "node": "docker.io/library/node:22",
}
"""By toolchain, for a profile with no `tests.image`."""

_WITHOUT = "Or pass `--sandbox none` to run the repository's code with no isolation."


def choose(kind: str, image: str) -> Sandbox:
    """The sandbox of that kind, once it has passed the probe. `auto` is never `none`."""
    if kind not in ("auto", *KINDS):
        raise Refusal("no_sandbox", f'There is no sandbox "{kind}". Use auto, {", ".join(KINDS)}.')
    isolating = ["bubblewrap", "container"] if sys.platform == "linux" else ["container"]

    faults = []
    for each in isolating if kind == "auto" else [kind]:
        try:
            return _probed(each, image if each == "container" else "")
        except Refusal as refusal:
            faults.append(str(refusal))
    raise Refusal("no_sandbox", " ".join(faults if kind == "none" else [*faults, _WITHOUT]))


@cache
def _probed(kind: str, image: str) -> Sandbox:
    sandbox = KINDS[kind](image)
    check_isolation(sandbox)
    return sandbox
