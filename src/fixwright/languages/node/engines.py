"""Chooses a Node that the project's `engines` allows. Only major versions are told apart."""

import re
from contextlib import suppress
from pathlib import Path

from fixwright.domain.errors import Refusal
from fixwright.domain.tree import Tree
from fixwright.languages.node.package_json import manifest_of, section
from fixwright.languages.toolchains import ask, on_path

IMAGES = (22, 24, 20, 26)

_BOUND = re.compile(r"([<>]=?)?\s*[v^~=]*(\d{1,4})([.\dx*]*)")


def required_node(base: Tree) -> str:
    return section(manifest_of(base), "engines").get("node", "")


def suits(base: Tree, version: str) -> bool:
    major = _major(version)
    choices = re.sub(r"(\S+) - ", r">=\1 <=", required_node(base)).split("||")
    return any(all(_meets(major, *bound) for bound in _BOUND.findall(each)) for each in choices)


def _major(version: str) -> int:
    return int(version.lstrip("v").partition(".")[0])


def _meets(major: int, sign: str, number: str, rest: str) -> bool:
    if sign.startswith(">"):
        return major >= int(number) + (sign == ">" and not rest)
    if sign.startswith("<"):
        return major <= int(number) - (sign == "<" and not rest.strip(".0"))
    return major == int(number)


def node_for(base: Tree) -> tuple[Path, str]:
    """The path and version of the first on PATH that suits, or else of the first."""
    first = _asked("node")
    for program in () if suits(base, first[1]) else on_path("node"):
        with suppress(Refusal):
            other = _asked(program)
            if suits(base, other[1]) and _major(other[1]) >= min(IMAGES):
                return other
    return first


def image_of_node(base: Tree) -> str:
    major = next((each for each in IMAGES if suits(base, str(each))), IMAGES[0])
    return f"docker.io/library/node:{major}"


def _asked(program: str) -> tuple[Path, str]:
    path, version = ask(program, "-p", r"process.execPath + '\n' + process.version")
    return Path(path).resolve(), version
