"""A Node project's manifest, and the call to a test runner that its `test` script makes."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import dropwhile, groupby
from typing import Any

import yaml
from pathspec import GitIgnoreSpec

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree, text_at
from fixwright.languages.hints import job_that_tests

SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")

_PROGRAMS = {name: name for name in ("mocha", "jest", "vitest", "ava", "tape")}
_PROGRAMS |= {"_mocha": "mocha", "tap": "node-tap"}
"""The runner that each program is."""
_TEST_SCRIPTS = ("test:unit", "unit", "tests-only", "test:ci", "test:node")
_IN_CI = re.compile(r"\b(npm|yarn|pnpm|bun|npx)\b.*(test|jest|mocha|ava\b)")
_ONLY_CHECKS = re.compile(r'"(noEmit|emitDeclarationOnly)"\s*:\s*true')
_LAUNCHERS = ("npx", "nyc", "c8", "istanbul", "cross-env", "env", "yarn", "pnpm", "bunx")
_WRAPPERS = ("node", "dotenv", "dotenvx", "env-cmd")
"""Launchers that stay in the command, because their options matter to the tests."""
_CALLS_SCRIPT = re.compile(r"(?:npm|yarn|pnpm|bun)(?: -\S+)*(?: run| run-script)?(?: -\S+)* (\S+)")
_BUILDS = re.compile(r"tsc\b(?!.*--noEmit)|(npm|yarn|pnpm)( run)? (build|compile)\S*$")
_MIGRATES = re.compile(r"\b(migrate|migration:run|seed|db:\w+|db push)\b")
_SEPARATOR = re.compile(r"[;&|\n]+")
_KEYWORDS = ("then", "else", "do", "exec")
_SHELL = re.compile(r"#!.*\b(ba|da|z)?sh\b")
_VARIABLE = re.compile(r"[A-Za-z_]\w*=")
_IN_PACKAGES = re.compile(r"\b(pnpm|yarn)( -\S+)* (-r|--recursive|--filter|-F|workspaces?)\b")
_DEEPEST_SCRIPT = 4

_WITH_VALUE = re.compile(
    r"""-[rRuOtsgfjc]$|--(
      require|import|(experimental-)?loader|conditions|env-file|test-(name|skip)-pattern
    | test-(reporter(-destination)?|timeout|concurrency|coverage-\w+)
    | reporters?|reporter-options?|ui|timeouts?|slow|grep|fgrep|jobs|config|opts|file|ignore|exclude
    | extension|globals?|compilers|retries|package|node-option|watch-\w+
    | env|environment|rootDir|root|dir|project|pool|mode|preset|maxWorkers|outputFile|retry
    | test[A-Z]\w+|setupFiles\w*|coverage(Reporters|Directory|Provider)|collectCoverageFrom
    )$""",
    re.VERBOSE,
)
_SET_BY_THE_GATE = re.compile(
    r"""-[bwRO]$|--(no-)?(
      bail|watch.*|reporters?|reporter-options?|test-reporter.*|json|outputFile.*|parallel|jobs
    | (experimental-test-|test-)?coverage.*|collectCoverage.*|colors?|update(Snapshot)?|run
    | onlyChanged|changed|forbid-pending|fail-zero|inspect.*|test-timeout|testTimeout|typecheck|tap
    )$""",
    re.VERBOSE,
)
_MOCHA_SETTINGS = re.compile(r"\.mocharc\.\w+|test/mocha\.opts")
_RUNNER_SETTINGS = re.compile(r"(jest|vite|vitest)\.config\.\w+")


@dataclass(frozen=True)
class Call:
    runner: str
    program: Sequence[str]
    """With any variables before it, as `env` takes them."""
    arguments: Sequence[str] = ()
    builds: Sequence[str] = field(default=())
    """Shell commands that the script runs first, to compile what it tests or fill its database."""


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


def workspace_folders(tree: Tree) -> list[str]:
    """The folders of the packages that npm's, Yarn's or pnpm's workspace holds."""
    listed: Any = manifest_of(tree).get("workspaces")
    with suppress(yaml.YAMLError):
        listed = yaml.safe_load(text_at(tree, "pnpm-workspace.yaml")) or listed
    listed = listed.get("packages") if isinstance(listed, dict) else listed
    if not isinstance(listed, list):
        return []
    patterns = (re.sub(r"^(!?)(?:\./)?(.*?)/?$", r"\1/\2/package.json", str(p)) for p in listed)
    spec = GitIgnoreSpec.from_lines(patterns)
    manifests = (p for p in tree if p.endswith("/package.json") and "node_modules/" not in p)
    return sorted(posixpath.dirname(path) for path in manifests if spec.match_file(path))


def declared_major(tree: Tree, package: str) -> int | None:
    manifest = manifest_of(tree)
    versions = section(manifest, "dependencies") | section(manifest, "devDependencies")
    found = re.match(r"[\^~=]?(\d{1,4})\b", versions.get(package, ""))
    return int(found[1]) if found else None


def runner_call(tree: Tree, command: str | None = None) -> Call | None:
    """The call to a runner in `command`. By default: in the `test` script, CI, or a like script."""
    if command:
        return _widest_call(tree, command)
    scripts = section(manifest_of(tree), "scripts")
    own = _widest_call(tree, f"{scripts.get('pretest', '')} ; {scripts.get('test', '')}")
    if own or not scripts:
        return own
    in_ci = [
        line for line in job_that_tests(tree, _IN_CI) if _IN_CI.search(line) and "$" not in line
    ]
    others = (*in_ci, *(scripts[name] for name in _TEST_SCRIPTS if name in scripts))
    calls = filter(None, (_widest_call(tree, script) for script in others))
    return min(calls, key=lambda call: bool(_paths(call)), default=None)


def _widest_call(tree: Tree, script: str) -> Call | None:
    """Of the calls to the first runner, one that names no files, or else the first."""
    calls = list(_calls(tree, script))
    same = (call for call in calls if call.runner == calls[0].runner)
    return min(same, key=lambda call: bool(_paths(call)), default=None)


def _calls(tree: Tree, script: str) -> Iterator[Call]:
    builds: list[str] = []
    exported: list[str] = []
    for words in _commands(script, tree):
        if words[0] == "export":
            exported += (word for word in words if _VARIABLE.match(word) and "$" not in word)
        elif call := _as_call([*exported, *words], [*builds]):
            yield call
        elif _BUILDS.match(line := shlex.join(words)):
            if not _only_checks_types(words, tree):
                builds.append(re.sub(r"^(yarn|pnpm)( run)?", "npm run", line))
        elif _MIGRATES.search(line):
            builds.append(shlex.join(["env", *exported, *words]))


def _only_checks_types(words: list[str], tree: Tree) -> bool:
    settings = next((word for word in words if word.endswith(".json")), "tsconfig.json")
    return words[0] == "tsc" and bool(
        _ONLY_CHECKS.search(text_at(tree, posixpath.normpath(settings)))
    )


def _paths(call: Call) -> list[str]:
    named = (words[0] for option, words in _grouped(call.arguments) if not option)
    return [word for word in named if call.runner != "vitest" or word not in ("run", "watch")]


def _commands(script: str, tree: Tree, depth: int = 0) -> Iterator[list[str]]:
    """Each simple command, with those of any script that it calls."""
    scripts = section(manifest_of(tree), "scripts")
    for words in _split(script):
        line = " ".join(words)
        called = _CALLS_SCRIPT.search(line)
        if depth == _DEEPEST_SCRIPT or _BUILDS.match(line):
            yield words
        elif called and called[1] in scripts:
            before = shlex.join(filter(_VARIABLE.match, line[: called.start()].split()))
            after = shlex.join(words[words.index("--") + 1 :] if "--" in words else [])
            yield from _commands(f"{before} {scripts[called[1]]} {after}", tree, depth + 1)
        elif text := _shell_script(words, tree):
            variables = list(filter(_VARIABLE.match, words))
            for inner in _commands(text, tree, depth + 1):
                if inner[0] == "export":
                    yield inner
                elif "$" not in "".join(inner):  # only a shell could expand that
                    yield [*variables, *inner]
        else:
            yield words


def _split(script: str) -> Iterator[list[str]]:
    """The words of each simple command, whichever branch it is in."""
    script = re.sub(r"(?m)(^|[ \t])#.*|\\\n", " ", script)
    lexer = shlex.shlex(script, posix=True, punctuation_chars=";&|\n")
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = [token for token in lexer if token not in ("$@", "$*")]
    except ValueError:
        return

    for is_separator, words in groupby(tokens, lambda token: bool(_SEPARATOR.fullmatch(token))):
        if not is_separator and (command := list(dropwhile(_KEYWORDS.__contains__, words))):
            yield command


def _shell_script(words: list[str], tree: Tree) -> str | None:
    """The text of the project's shell script that this command runs, if it runs one."""
    named = (word for word in words if not _VARIABLE.match(word))
    path = next((word for word in named if word not in ("sh", "bash", "env", "cross-env")), "")
    entry = tree.get(posixpath.normpath(path))
    text = entry.text if entry else None
    return text if text and (path.endswith(".sh") or _SHELL.match(text)) else None


def _as_call(words: list[str], builds: Sequence[str]) -> Call | None:
    names = [SCRIPT.sub("", posixpath.basename(word)) for word in words]
    first = next((n for n, word in zip(names, words, strict=True) if not _VARIABLE.match(word)), "")
    if first not in (*_PROGRAMS, *_LAUNCHERS, *_WRAPPERS, "tsx"):
        return None
    if _IN_PACKAGES.search(" ".join(words)):
        return None

    for index, name in enumerate(names):
        variables = list(filter(_VARIABLE.match, words[:index]))
        rest = [word for word in words[index + 1 :] if word != "--"]
        if name in ("node", "tsx") and "--test" in rest:
            rest.remove("--test")
            return Call("node", [*variables, name], rest, builds)
        if name in _PROGRAMS and not _VARIABLE.match(words[index]):
            start = next((at for at in range(index) if names[at] in _WRAPPERS), None)
            program = [name.lstrip("_")] if start is None else words[start : index + 1]
            return Call(_PROGRAMS[name], [*variables, *program], rest, builds)
    return None


@dataclass(frozen=True)
class ScriptCommand:
    program: Sequence[str]
    options: Sequence[str]
    paths: Sequence[str]
    """The files, folders and patterns that the project's script names."""
    settings: str
    """The text of the runner's configuration."""


def command_of(base: Tree, profile: Profile, runner: str) -> ScriptCommand:
    command = profile.tests.command
    call = runner_call(base, command)
    if call is None or call.runner != runner:
        call = Call(runner, shlex.split(command or runner))

    options: list[str] = []
    for option, words in _grouped(call.arguments):
        if option and not _SET_BY_THE_GATE.match(option) and (option != "-u" or runner == "mocha"):
            options += words

    # What a build prints is in the log, and whether it worked shows in the tests.
    build = ["/bin/sh", "-c", "; ".join([*call.builds, 'exec "$@"']), runner] if call.builds else []
    return ScriptCommand(
        [*build, "env", *call.program], options, _paths(call), _settings(base, runner)
    )


def _grouped(arguments: Sequence[str]) -> Iterator[tuple[str | None, list[str]]]:
    """Each option by name with its value, and each other word with no name."""
    ahead = list(arguments)
    while ahead:
        word = ahead.pop(0)
        if not word.startswith("-"):
            yield None, [word]
            continue
        following = ahead[0] if ahead else "-"
        is_value = _WITH_VALUE.match(word) or re.fullmatch(r"\d+%?|true|false", following)
        has_value = is_value and "=" not in word and not following.startswith("-")
        yield word.partition("=")[0], [word, ahead.pop(0)] if has_value else [word]


def _settings(base: Tree, runner: str) -> str:
    pattern = _MOCHA_SETTINGS if runner == "mocha" else _RUNNER_SETTINGS
    texts = [base[path].text or "" for path in base if pattern.fullmatch(path)]
    return "\n".join([*texts, json.dumps(manifest_of(base).get(runner, ""))])
