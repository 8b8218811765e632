"""Installs a project's dependencies once, in a sandbox that has a network and none of our keys.

An environment is built beside its place in the cache and renamed into it, so one that exists is
whole. The installer sees the list of requirements and nothing else of the project.
"""

import fcntl
import os
import platform
import stat
import sys
from pathlib import Path

import uv

from fixwright.domain.errors import Refusal
from fixwright.domain.profile import Limits
from fixwright.domain.record import digest_of
from fixwright.domain.text import excerpt
from fixwright_tools.workspace.sandbox.folders import everything_in, fresh_folders, remove
from fixwright_tools.workspace.sandbox.job import INTERPRETER, Job, Sandbox, plain_variables
from fixwright_tools.workspace.sandbox.requirements import Requirements

_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_FROM_PIP = {"PIP_INDEX_URL": "UV_INDEX_URL", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL"}
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_CONNECTION = ("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_HTTP_TIMEOUT", "UV_INDEX_STRATEGY")

_INSTALL = """
set -e
"$1" venv --quiet --relocatable --no-project --python "$2" "$3"
"$1" pip install --quiet --compile-bytecode --python "$3" -r packages.txt -c constraints.txt
"""


def prepare(sandbox: Sandbox, requirements: Requirements, limits: Limits, cache: Path) -> Path:
    """The folder of an environment that meets `requirements`."""
    settings = installer_settings()
    decided_by = [
        requirements.plain(),
        [settings.get(name) for name in _INDEXES],
        [str(INTERPRETER), sys.version, platform.machine(), _INSTALL],
        sandbox.isolation(limits).sandbox,  # a run with no sandbox could have altered its own
    ]
    folder = cache.resolve() / "environments" / digest_of(decided_by)[:32]
    if folder.exists():
        return folder

    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            remove(partial)  # left by a process that was killed
            partial.mkdir()
            try:
                _install(sandbox, requirements, limits, partial, settings)
                _seal(partial)
                partial.rename(folder)
            finally:
                remove(partial)
    return folder


def installer_settings() -> dict[str, str]:
    """The only variables of ours that the installer sees: index, proxy and certificates."""
    settings = {ours: os.environ[pips] for pips, ours in _FROM_PIP.items() if pips in os.environ}
    names = (*_INDEXES, *_PROXIES, *map(str.lower, _PROXIES), *_CERTIFICATES, *_CONNECTION)
    for name, value in os.environ.items():
        is_login = name.startswith("UV_INDEX_") and name.endswith(("_USERNAME", "_PASSWORD"))
        if value and (name in names or is_login):
            settings[name] = value
    return settings


def _install(
    sandbox: Sandbox, wanted: Requirements, limits: Limits, target: Path, settings: dict[str, str]
) -> None:
    installer = Path(uv.find_uv_bin()).resolve()
    certificates = [Path(settings[name]).absolute() for name in _CERTIFICATES if name in settings]
    # An owner who holds tests to a few seconds or processes does not mean the installer.
    limits = Limits(
        job_s=max(limits.job_s, Limits().job_s),
        memory_mib=max(limits.memory_mib, 2 * Limits().memory_mib),
    )

    with fresh_folders(target) as folders:
        (folders.tree / "packages.txt").write_text("\n".join(wanted.indexes + wanted.packages))
        (folders.tree / "constraints.txt").write_text("\n".join(wanted.constraints))
        inside = sandbox.inside(folders)
        arguments = map(str, (installer, INTERPRETER, inside.environment))
        variables = {"UV_NO_CONFIG": "1", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
        job = Job(
            folders,
            ["/bin/sh", "-c", _INSTALL, "install", *arguments],
            plain_variables(inside) | variables | settings,
            limits,
            writes_environment=True,
            network=True,
            readable=[installer, *certificates],
        )
        run = sandbox.run(job)

    if run.exit_code != 0:
        why = f"stopped by limits.{run.stopped_by}" if run.stopped_by else run.stderr.strip()
        raise Refusal(
            "dependencies_failed",
            "The base revision's dependencies could not be installed. Check what it declares, "
            f"and the index settings (UV_DEFAULT_INDEX). The installer said:\n{excerpt(why, 2000)}",
        )


def _seal(environment: Path) -> None:
    """Make every file ours, readable by any job and writable by none."""
    for path in everything_in(environment):
        if os.geteuid() == 0:
            os.lchown(path, 0, 0)
        mode = path.lstat().st_mode
        if stat.S_ISDIR(mode):
            path.chmod(0o755)
        elif stat.S_ISREG(mode):
            path.chmod(0o555 if mode & stat.S_IXUSR else 0o444)
