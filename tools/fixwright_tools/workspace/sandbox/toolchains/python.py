"""Python: uv installs what the base declares, and sees nothing else of the project."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Entry, Tree
from fixwright_tools.workspace.bench import IMPORTABLE
from fixwright_tools.workspace.sandbox.job import INTERPRETER, Folders
from fixwright_tools.workspace.sandbox.requirements import requirements_of
from fixwright_tools.workspace.sandbox.toolchain import Installation, connection_settings
from fixwright_tools.workspace.sandbox.toolchains.python_tools import python_tools

_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_FROM_PIP = {"PIP_INDEX_URL": "UV_INDEX_URL", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL"}
_CONNECTION = ("UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_HTTP_TIMEOUT", "UV_INDEX_STRATEGY")

_INSTALL = """
set -e
"$1" venv --quiet --relocatable --no-project --python "$2" "$3"
"$1" pip install --quiet --compile-bytecode --python "$3" -r packages.txt -c constraints.txt
"""


class Python:
    def __init__(self, base: Tree, profile: Profile, host_tools: bool) -> None:
        self._wanted = requirements_of(base)
        self._settings = installer_settings()
        self._tools = python_tools(host_tools=host_tools)

    def decided_by(self) -> object:
        indexes = [self._settings.get(name) for name in _INDEXES]
        return [self._wanted.plain(), indexes, str(INTERPRETER), sys.version, _INSTALL]

    def installation(self, inside: Folders) -> Installation:
        tools, wanted = self._tools, self._wanted
        arguments = (tools.uv, tools.python, str(inside.environment))
        variables = {"UV_NO_CONFIG": "1", "UV_LINK_MODE": "copy", "UV_PYTHON_DOWNLOADS": "never"}
        return Installation(
            command=[*tools.prefix, "/bin/sh", "-c", _INSTALL, "install", *arguments],
            files={
                "packages.txt": Entry("\n".join(wanted.indexes + wanted.packages).encode()),
                "constraints.txt": Entry("\n".join(wanted.constraints).encode()),
            },
            variables=variables | self._settings,
            advice="Check what it declares, and the index settings (UV_DEFAULT_INDEX).",
            readable=tools.readable,
        )

    def readable(self) -> Sequence[Path]:
        return ()

    def variables(self, tree: Tree, inside: Folders, owner: Mapping[str, str]) -> dict[str, str]:
        imports = [owner["PYTHONPATH"]] if "PYTHONPATH" in owner else []
        if "src/__init__.py" not in tree and any(path.startswith("src/") for path in tree):
            imports.append(str(inside.tree / "src"))
        imports += [str(inside.tree), str(inside.scratch / IMPORTABLE)]

        return {
            "VIRTUAL_ENV": str(inside.environment),
            "PYTHONDONTWRITEBYTECODE": "1",
            **owner,
            "PYTHONPATH": ":".join(imports),
        }

    def furnish(self, tree: Tree, folders: Folders, inside: Folders) -> None:
        pass


def installer_settings() -> dict[str, str]:
    """The only variables of ours that the installer sees: index, proxy and certificates."""
    settings = {ours: os.environ[pips] for pips, ours in _FROM_PIP.items() if pips in os.environ}
    for name, value in os.environ.items():
        is_login = name.startswith("UV_INDEX_") and name.endswith(("_USERNAME", "_PASSWORD"))
        if value and (name in (*_INDEXES, *_CONNECTION) or is_login):
            settings[name] = value
    return settings | connection_settings()
