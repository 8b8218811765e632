"""Chooses a sandbox, and probes it before it is trusted. Each kind has a line in `KINDS`.

The probe is a job that tries to reach a listener and a file which were made for the purpose.
"""

import socket
import sys
from collections.abc import Callable
from functools import cache

from fixwright.disk.space import DiskFull, raise_if_lack_of_space
from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Limits
from fixwright.domain.text import one_line
from fixwright.sandbox.bubblewrap import Bubblewrap
from fixwright.sandbox.container import Container, find_engine
from fixwright.sandbox.folders import fresh_folders
from fixwright.sandbox.protocol import INTERPRETER, Job, Sandbox, plain_variables
from fixwright.sandbox.unconfined import Unconfined
from fixwright.settings.sandbox import cluster_settings


def _kubernetes(image: str) -> Sandbox:
    from fixwright.sandbox.kubernetes.job_sandbox import JobSandbox  # slow to import

    return JobSandbox(cluster_settings(), image)


KINDS: dict[str, Callable[[str], Sandbox]] = {
    "bubblewrap": lambda _: Bubblewrap(),
    "container": lambda image: Container(find_engine(), image),
    "kubernetes": _kubernetes,
    "none": lambda _: Unconfined(),
}
"""Each is given the image that holds the language's tools, which only a container or a pod uses."""


_NO_IMAGE = "bubblewrap", "none"  # probed once, whatever the image
_WITHOUT = "Or pass `--sandbox none` to run the repository's code with no isolation."

_LIMITS = Limits(job_s=30)
_FINISHED = "finished"
_ROUTED = "has a route out"
_IN_PYTHON = f"""
import os, socket, sys
port, file = sys.argv[1:]
with socket.socket() as connection:
    connection.settimeout(2)
    if connection.connect_ex(("127.0.0.1", int(port))) == 0:
        print("reaches the host's network")
if os.path.exists(file):
    print("sees the host's files")
if os.getuid() == 0:
    print("runs as root")
print("{_FINISHED}")
"""

# An image may hold no Python. A shell cannot connect, but can read what the kernel has set up.
_IN_SHELL = f"""
set -e
port=$(printf %04X "$1")
while read -r _ address _ state _; do
  case "$address $state" in *":$port 0A") echo "reaches the host's network";; esac
done < /proc/net/tcp
while read -r device _; do
  case $device in Iface|lo) ;; *) echo "{_ROUTED}"; break;; esac
done < /proc/net/route
if [ -e "$2" ]; then echo "sees the host's files"; fi
while read -r name value _; do
  case $name$value in
    Uid:0) echo "runs as root";;
    CapBnd:*[!0]*) echo "keeps capabilities";;
    NoNewPrivs:0) echo "can gain privileges";;
  esac
done < /proc/self/status
: > written
echo {_FINISHED}
"""


def default_image(kind: str) -> str:
    """An image with Python and git, which the slim ones lack. A cluster has fixwright's own."""
    if kind == "kubernetes":
        return cluster_settings().image
    return f"docker.io/library/python:3.{sys.version_info.minor}"


def choose(kind: str, image: str) -> Sandbox:
    """The sandbox of that kind, once it has passed the probe. `auto` is never `none`."""
    if kind not in ("auto", *KINDS):
        raise Refusal("no_sandbox", f'There is no sandbox "{kind}". Use auto, {", ".join(KINDS)}.')
    if kind == "kubernetes":  # its refusals may be retried, and a cluster has no `none` to offer
        return _probed(kind, image)
    isolating = ["bubblewrap", "container"] if sys.platform == "linux" else ["container"]

    faults = []
    for each in isolating if kind == "auto" else [kind]:
        try:
            return _current(each, "" if each in _NO_IMAGE else image)
        except DiskFull:
            raise
        except Refusal as refusal:
            faults.append(str(refusal))
    raise Refusal("no_sandbox", " ".join(faults if kind == "none" else [*faults, _WITHOUT]))


def _current(kind: str, image: str) -> Sandbox:
    """Probe again if an image has been rebuilt, pulled or pruned since."""
    sandbox = _probed(kind, image)
    if isinstance(sandbox, Container) and not sandbox.is_current():
        _probed.cache_clear()
        return _probed(kind, image)
    return sandbox


@cache
def _probed(kind: str, image: str) -> Sandbox:
    sandbox = KINDS[kind](image)
    check_isolation(sandbox)
    return sandbox


def check_isolation(sandbox: Sandbox) -> None:
    """Refuse unless the sandbox starts, and keeps out what it claims to keep out."""
    claimed = sandbox.isolation(_LIMITS)
    probe = ["/bin/sh", "-c", _IN_SHELL, "probe"]
    if sandbox.host_tools:
        probe = [str(INTERPRETER), "-ISc", _IN_PYTHON]
    try:
        with fresh_folders() as folders, socket.create_server(("127.0.0.1", 0)) as listener:
            file = folders.tree.with_name("host-only")
            file.touch()
            port = str(listener.getsockname()[1])
            command = [*probe, port, str(file)]
            variables = plain_variables(sandbox.inside(folders))
            run = sandbox.run(Job(folders, command, variables, _LIMITS))
    except OSError as error:
        raise_if_lack_of_space(error)
        raise _unusable(sandbox, f"cannot start ({error})") from None

    lines = run.stdout.splitlines()
    if lines[-1:] != [_FINISHED]:
        raise _unusable(sandbox, f"cannot start ({one_line(run.stderr, 400) or 'no output'})")
    # Every pod has a route. What it can reach by that is probed before each run.
    leaks = [line for line in lines[:-1] if (claimed.sandbox, line) != ("kubernetes", _ROUTED)]
    if leaks and claimed.sandbox != "none":
        raise _unusable(sandbox, f"does not isolate: a job {' and '.join(leaks)}")


def _unusable(sandbox: Sandbox, fault: str) -> Refusal:
    return Refusal("no_sandbox", f"The sandbox {fault}. {sandbox.remedy}")
