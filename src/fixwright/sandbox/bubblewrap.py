"""The Linux sandbox: new namespaces, over a root that holds only what a job needs.

An ordinary user's job runs in a user namespace, where its processes are counted apart. No process
limit binds root, so root builds the mounts, which may lie in folders that only it can enter, and
the job then really becomes another user.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.gate import Isolation
from fixwright.domain.profile import KIB, Limits
from fixwright.sandbox.environment import Run
from fixwright.sandbox.launch import hand_over, identity_files, outermost, write_launcher
from fixwright.sandbox.protocol import INSIDE, INTERPRETER, Job, Sandbox, enforced
from fixwright.sandbox.watchdog import OWN_PROCESSES, supervise

LAUNCHER = "/launch"

_PROGRAMS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include")
_SYSTEM = (
    *(f"{prefix}/{name}" for prefix in ("", "/usr", "/usr/local") for name in _PROGRAMS),
    *("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", "/etc/mime.types"),
    *("/etc/protocols", "/etc/services", "/etc/ssl/certs", "/etc/ssl/cert.pem"),
    *("/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates"),
)
_NAME_SERVICE = ("/etc/hosts", "/etc/resolv.conf", "/etc/nsswitch.conf")
_ALLOW_IN_APPARMOR = (
    "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }' "
    "| sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)


class Bubblewrap(Sandbox):
    host_tools = True
    remedy = (
        "bubblewrap needs user namespaces. Ubuntu 23.10 and later restrict them with AppArmor; to "
        f"allow them for bwrap alone, run `{_ALLOW_IN_APPARMOR}`. In a container, its seccomp and "
        "AppArmor profiles must allow namespaces."
    )

    def __init__(self) -> None:
        if sys.platform != "linux":
            raise Refusal("no_sandbox", "bubblewrap needs Linux. Use `--sandbox container`.")
        program = shutil.which("bwrap")
        if program is None:
            advice = "Install it, for example with `sudo apt-get install bubblewrap`."
            raise Refusal("no_sandbox", f"bubblewrap is not installed. {advice}")
        self._program = program

    def isolation(self, limits: Limits) -> Isolation:
        return Isolation(sandbox="bubblewrap", network=False, limits=enforced(limits))

    def run(self, job: Job) -> Run:
        user, group = hand_over(job)
        if os.geteuid() == 0:
            rights = ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
            become = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups"]
            become += ["--inh-caps=-all", "--no-new-privs"]
        else:
            rights, become = ["--unshare-user"], []

        # A little over the limit, so that the watchdog sees it passed and names it.
        processes = job.limits.processes + 2 * OWN_PROCESSES
        command = [
            *(self._program, *rights, "--die-with-parent", "--new-session"),
            *("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
            *(() if job.network else ("--unshare-net",)),
            *("--hostname", "localhost", *_mounts(job, user, group), "--", *become),
            *("prlimit", "--core=0", f"--nproc={processes}"),
            f"--data={job.limits.memory_mib * KIB * KIB}",
            *("env", f"--chdir={INSIDE.tree}", "/bin/sh", LAUNCHER, *job.command),
        ]
        return supervise(command, job)


def _mounts(job: Job, user: int, group: int) -> Iterator[str]:
    folders = job.folders
    yield from ("--proc", "/proc", "--dev", "/dev")
    yield from ("--bind", str(folders.tmp), str(INSIDE.tmp), "--bind", str(folders.tmp), "/dev/shm")
    yield from ("--bind", str(folders.tree), str(INSIDE.tree))
    yield from ("--bind", str(folders.scratch), str(INSIDE.scratch))
    yield "--bind" if job.writes_environment else "--ro-bind"
    yield from (str(folders.environment), str(INSIDE.environment))

    for path in _readable(job):
        for parent in reversed(path.parents[:-1]):  # left to bwrap, these could be private
            yield from ("--dir", str(parent))
        yield from ("--ro-bind", str(path), str(path))

    yield from ("--ro-bind", str(write_launcher(job)), LAUNCHER)
    for file in identity_files(job, user, group):
        yield from ("--ro-bind", str(file), f"/etc/{file.name}")
    yield from ("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/")


def _readable(job: Job) -> list[Path]:
    """The host's paths that the job may read."""
    python = (INTERPRETER.parents[1] / name for name in _PROGRAMS)
    system = map(Path, _SYSTEM + (_NAME_SERVICE if job.network else ()))
    return outermost([*system, *python, INTERPRETER, *job.readable])
