"""What one language needs of a sandbox: its tools, and the base revision's dependencies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from fixwright.domain.tree import Tree
from fixwright.sandbox.environment import TestEnvironment
from fixwright.sandbox.protocol import Folders
from fixwright.settings.environment import variable

CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")


@dataclass(frozen=True)
class Installation:
    """One job, with a network, that fills the environment's folder."""

    command: Sequence[str]
    files: Tree
    """Its working directory: all that it sees of the project."""
    variables: Mapping[str, str]
    advice: str
    """What to check when it fails."""
    readable: Sequence[Path] = field(default=())
    """Files of the host that only the installer needs."""
    logins: str = field(default="", repr=False)
    """Addresses with the logins that are in `files`. The command deletes that file at once."""


class Toolchain:
    """By default the tools are the system's or the image's, and nothing is installed."""

    def cache_key(self) -> object:
        """The environment's cache key, as JSON. Projects with equal keys share one environment."""
        return "nothing"

    def as_of(self, day: date) -> "Toolchain | None":
        """With the versions of that day, if the project leaves any open."""
        return None

    def around(self, environment: TestEnvironment, base: Tree) -> TestEnvironment:
        """The environment to use, where a tree may need more than the base's dependencies."""
        return environment

    def installation(self, inside: Folders) -> Installation | None:
        """How to fill the environment; None leaves it empty."""
        return None

    def readable(self) -> Sequence[Path]:
        """The host's files that the installer and every run must see."""
        return ()

    def variables(self, tree: Tree, inside: Folders, owner: Mapping[str, str]) -> dict[str, str]:
        """What a run adds to the plain variables, with the owner's own merged in."""
        return dict(owner)

    def prepare_run(self, tree: Tree, folders: Folders, inside: Folders) -> list[Path]:
        """Add what a run needs to its fresh folders, such as links into the environment.

        Returns the paths that it added to the tree.
        """
        return []


def connection_settings() -> dict[str, str]:
    """Our proxy and certificate variables, which any installer may see.

    A proxy with a login goes only by its name in lower case, which a requirement cannot expand.
    """
    settings = {}
    for name in (*_PROXIES, *map(str.lower, _PROXIES), *CERTIFICATES):
        if value := variable(name):
            settings[name.lower() if name in _PROXIES and "@" in value else name] = value
    return settings
