"""Where a repository's code runs. A new kind of sandbox is one file, and a line in `KINDS`."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.gate import Isolation
from fixwright.domain.profile import Limits, Profile
from fixwright.domain.tree import Tree
from fixwright_tools.workspace.bench import Bench
from fixwright_tools.workspace.sandbox.bubblewrap import Bubblewrap
from fixwright_tools.workspace.sandbox.environment import prepare
from fixwright_tools.workspace.sandbox.isolation import check_isolation
from fixwright_tools.workspace.sandbox.job import Sandbox
from fixwright_tools.workspace.sandbox.local_bench import LocalBench
from fixwright_tools.workspace.sandbox.toolchains import toolchain_for
from fixwright_tools.workspace.sandbox.unconfined import Unconfined

KINDS: dict[str, Callable[[], Sandbox]] = {
    "auto": Bubblewrap,
    "bubblewrap": Bubblewrap,
    "none": Unconfined,
}


def probe(sandbox: str = "auto") -> Isolation:
    """The isolation on offer, with the default limits, or a `no_sandbox` refusal."""
    return _probed(sandbox).isolation(Limits())


def open_bench(base: Tree, profile: Profile, *, cache: Path, sandbox: str = "auto") -> Bench:
    """A place to run any tree of this project, with the dependencies that `base` declares."""
    probed = _probed(sandbox)
    toolchain = toolchain_for(base, profile, host_tools=probed.host_tools)
    environment = prepare(probed, toolchain, profile, cache)
    variables = tuple(profile.tests.env.items())
    return LocalBench(probed, toolchain, environment, profile.limits, variables)


@cache
def _probed(kind: str) -> Sandbox:
    if kind not in KINDS:
        raise Refusal("no_sandbox", f'There is no sandbox "{kind}". Use {", ".join(KINDS)}.')
    sandbox = KINDS[kind]()
    check_isolation(sandbox)
    return sandbox
