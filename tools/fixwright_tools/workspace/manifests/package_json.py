"""A Node project's manifest, and the call to a test runner that its `test` script comes to."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fixwright.domain.tree import Tree

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")

_PROGRAMS = {"mocha": "mocha", "_mocha": "mocha", "jest": "jest", "vitest": "vitest"}
_LAUNCHERS = ("npx", "nyc", "c8", "istanbul", "cross-env", "env", "node", "yarn", "pnpm")
_CALLS_SCRIPT = re.compile(r"(?:npm|yarn|pnpm)(?: -\S+)*(?: run| run-script)?(?: -\S+)* (\S+)")
_BUILDS = re.compile(r"tsc\b(?!.*--noEmit)|(npm|yarn|pnpm)( run)? (build|compile)\S*$")
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_DEEPEST_SCRIPT = 4


@dataclass(frozen=True)
class Call:
    runner: str
    program: Sequence[str]
    """With any variables before it, as `env` takes them."""
    arguments: Sequence[str] = ()
    builds: Sequence[str] = field(default=())
    """Shell commands that the script runs first, to compile what it tests."""


def manifest_of(tree: Tree, path: str = "package.json") -> dict[str, Any]:
    """Nothing, if the file is absent or is not a JSON object."""
    try:
        manifest = json.loads(tree[path].data)
    except (KeyError, ValueError, RecursionError):
        return {}
    return manifest if isinstance(manifest, dict) else {}


def section(manifest: Mapping[str, Any], name: str) -> dict[str, str]:
    found = manifest.get(name)
    items = found.items() if isinstance(found, dict) else ()
    return {key: value for key, value in items if isinstance(value, str)}


def is_script(path: str) -> bool:
    return bool(SCRIPT.search(path)) and "node_modules" not in path.split("/")


def runner_call(tree: Tree, command: str | None = None) -> Call | None:
    """The first call to a runner in `command`, by default the project's `test` script."""
    scripts = section(manifest_of(tree), "scripts")
    default = f"{scripts.get('pretest', '')} ; {scripts.get('test', '')}"
    builds: list[str] = []
    for words in _commands(command or default, scripts):
        if call := _as_call(words, builds):
            return call
        if _BUILDS.match(line := shlex.join(words)):
            builds.append(re.sub(r"^(yarn|pnpm)( run)?", "npm run", line))
    return None


def _commands(script: str, scripts: Mapping[str, str], depth: int = 0) -> Iterator[list[str]]:
    """Each simple command, with those of any script that it calls."""
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|")
    lexer.whitespace_split = True
    try:
        tokens = [*lexer, ";"]
    except ValueError:
        return

    words: list[str] = []
    for token in tokens:
        if token not in (";", "&&", "||", "|", "&"):
            words.append(token)
            continue
        line = " ".join(words)
        called = _CALLS_SCRIPT.search(line)
        if called and called[1] in scripts and depth < _DEEPEST_SCRIPT and not _BUILDS.match(line):
            before = shlex.join(filter(_VARIABLE.match, line[: called.start()].split()))
            after = shlex.join(words[words.index("--") + 1 :] if "--" in words else [])
            yield from _commands(f"{before} {scripts[called[1]]} {after}", scripts, depth + 1)
        elif words:
            yield words
        words = []


def _as_call(words: list[str], builds: Sequence[str]) -> Call | None:
    names = [SCRIPT.sub("", posixpath.basename(word)) for word in words]
    first = next((n for n, word in zip(names, words, strict=True) if not _VARIABLE.match(word)), "")
    if first not in (*_PROGRAMS, *_LAUNCHERS, "tsx"):
        return None

    for index, name in enumerate(names):
        variables = list(filter(_VARIABLE.match, words[:index]))
        rest = [word for word in words[index + 1 :] if word != "--"]
        if name in ("node", "tsx") and "--test" in rest:
            rest.remove("--test")
            return Call("node", [*variables, name], rest, builds)
        if name in _PROGRAMS and not _VARIABLE.match(words[index]):
            by_node = "node" in names[:index]  # with options such as --experimental-vm-modules
            program = words[names.index("node") : index + 1] if by_node else [_PROGRAMS[name]]
            return Call(_PROGRAMS[name], [*variables, *program], rest, builds)
    return None
