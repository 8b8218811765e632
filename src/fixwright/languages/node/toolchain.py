"""Node: the base's packages are installed once, and each run links to them."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, timedelta
from importlib.resources import files
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.text import one_line
from fixwright.domain.tree import Entry, Tree, own_part, tree_id
from fixwright.languages.node.engines import node_for, required_node, suits
from fixwright.languages.node.managers import (
    files_for_npm,
    files_for_own_manager,
    is_locked,
    needed_packages,
    needs_packages,
    own_manager,
    package_folders,
)
from fixwright.sandbox.dependencies import basic, logins_in, without_login
from fixwright.sandbox.folders import is_direct
from fixwright.sandbox.protocol import SYSTEM_PATH, Folders
from fixwright.sandbox.toolchain import Installation, Toolchain, connection_settings
from fixwright.settings.environment import inherited

_MODULES = "node_modules"
_NO_BROWSERS = {"CYPRESS_INSTALL_BINARY": "0", "PUPPETEER_SKIP_DOWNLOAD": "1"}

_SCRIPTS = {
    name: Entry(files(__package__).joinpath(name).read_bytes())
    for name in ("install.sh", "build_packages.cjs")
}


class NodeToolchain(Toolchain):
    def __init__(self, base: Tree, host_tools: bool, day: date | None = None) -> None:
        self._base = base = own_part(base)
        self._host_tools = host_tools
        self._before = {"npm_config_before": str(day + timedelta(days=1))} if day else {}
        self._folders = package_folders(base)
        settings = {name.lower(): value for name, value in inherited().items()}
        self._registry = settings.get("npm_config_registry", "")
        self._login = _login_setting(self._registry)

        self._node: Path | None = None
        self._version = ""
        self._npm = Path("npm")
        if host_tools:
            self._node, self._version = node_for(base)
            beside = shutil.which("npm", path=self._node.parent)  # the one on PATH may be a shim
            if npm := beside or shutil.which("npm"):
                self._npm = Path(npm).resolve()

        # The others let a project's settings send a login elsewhere, or run code beside it.
        self._manager = [] if self._login else own_manager(base, self._version)
        self._files = {
            **files_for_npm(base, has_login=bool(self._login)),
            **(files_for_own_manager(base, self._registry) if self._manager else {}),
            **_SCRIPTS,
            "needed": Entry("\n".join(needed_packages(base)).encode()),
            "notes": Entry("".join(self._notes()).encode()),
        }

    def _notes(self) -> Iterator[str]:
        if self._version and not suits(self._base, self._version):
            asked = one_line(required_node(self._base), 60)
            yield f"The project asks for Node {asked}, and PATH has none, so {self._version} ran.\n"
        if self._login and own_manager(self._base):
            yield "Only npm is given the registry's login, so it chose the versions.\n"
        if day := self._before.get("npm_config_before"):
            yield f"The newest packages do not suit the base, so those from before {day} ran.\n"

    def cache_key(self) -> object:
        wanted = tree_id(self._files) if needs_packages(self._base) else None
        tools = [str(self._node), self._version, self._manager]
        return [wanted, without_login(self._registry) or None, tools]

    def as_of(self, day: date) -> Toolchain | None:
        is_open = needs_packages(self._base) and not is_locked(self._base)
        return NodeToolchain(self._base, self._host_tools, day) if is_open else None

    def installation(self, inside: Folders) -> Installation | None:
        if not needs_packages(self._base):
            return None
        if self._node and not self._npm.is_absolute():
            message = "This project's dependencies need `npm`, which is not on PATH. Install it."
            raise Refusal("no_toolchain", message)

        registry = {"npm_config_registry": without_login(self._registry)} if self._registry else {}
        settings = {**_NO_BROWSERS, **registry, **self._before, **connection_settings()}
        return Installation(
            command=[
                "/bin/sh",
                "install.sh",
                str(self._npm),
                str(inside.environment),
                *self._manager,
            ],
            files={**self._files, "login": Entry(self._login.encode())},
            variables={"PATH": self._path(), "CI": "true", **settings},
            advice="Check its package.json and lock, and the registry (npm_config_registry).",
            logins=self._registry,
        )

    def readable(self) -> Sequence[Path]:
        if self._node is None:
            return []
        beside = (self._node.parents[1] / name for name in ("lib", "include"))
        npm = [self._npm.parents[1]] if self._npm.name == "npm-cli.js" else []
        return [self._node.parent, *beside, *npm]

    def variables(self, tree: Tree, inside: Folders, owner: Mapping[str, str]) -> dict[str, str]:
        return {
            "PATH": f"{inside.tree}/{_MODULES}/.bin:{self._path()}",
            "CI": "true",  # so that a missing snapshot fails, and is not written
            "npm_config_update_notifier": "false",
            **owner,
        }

    def prepare_run(self, tree: Tree, folders: Folders, inside: Folders) -> list[Path]:
        """A real folder of links, because bundlers keep their caches in node_modules."""
        for folder in self._folders:
            modules = folders.environment / folder / _MODULES
            for package in _packages(modules) if is_direct(folders.environment, modules) else ():
                place = package.relative_to(folders.environment)
                link = folders.tree / place
                if os.path.lexists(link) or any(str(each) in tree for each in place.parents):
                    continue  # the tree's own, or behind a link that may lead anywhere
                link.parent.mkdir(parents=True, exist_ok=True)
                # npm links a workspace's package relatively, which here leads to the tree's copy.
                is_own = package.is_symlink()
                link.symlink_to(package.readlink() if is_own else inside.environment / place)
        return [folders.tree / folder / _MODULES for folder in self._folders]

    def _path(self) -> str:
        return f"{self._node.parent}:{SYSTEM_PATH}" if self._node else SYSTEM_PATH


def _login_setting(registry: str) -> str:
    """As `.npmrc` gives one: for that registry alone."""
    place = without_login(registry).partition(":")[2].rstrip("/")
    return "".join(f'{place}/:_auth="{basic(*login)}"' for login in logins_in(registry))


def _packages(modules: Path) -> Iterator[Path]:
    for path in modules.glob("*"):
        is_scope = path.name.startswith("@") and not path.is_symlink()
        yield from path.glob("*") if is_scope else [path]
