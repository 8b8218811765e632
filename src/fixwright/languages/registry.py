"""Finds the language of a file or a project, and the runner that the project's tests need.

Languages are loaded by name from `domain/runners.py`, so nothing here imports one.
"""

import json
import posixpath
import re
import shlex
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import cast

from fixwright.domain.errors import BadInput, Refusal
from fixwright.domain.profile import PROFILE_FILE, Profile
from fixwright.domain.record import digest
from fixwright.domain.runners import RUNNERS, folder_of, runners_in
from fixwright.domain.text import one_line
from fixwright.domain.tree import Tree, own_part
from fixwright.languages.hints import job_that_tests
from fixwright.languages.protocol import NEVER, Language, Runner
from fixwright.languages.suite import SuiteRun
from fixwright.sandbox.environment import TestEnvironment

_UNKNOWN = Language()
_TESTS = re.compile(r"\b(test|check|rspec|prove|bats|phpunit|ctest)\b")
_SAMPLE_SETTINGS = re.compile(r"\.?env[._-](example|sample|template|dist)|(example|sample)\.env")


@cache
def languages() -> Sequence[Language]:
    return list(dict.fromkeys(map(language_of_runner, RUNNERS)))


@cache
def language_of_runner(name: str) -> Language:
    return cast(Language, resolve_name(f"{__package__}.{folder_of(name)}.language:LANGUAGE"))


@cache
def runner_class(name: str) -> type[Runner]:
    return cast(type[Runner], resolve_name(f"{__package__}.{RUNNERS[name]}"))


@cache
def runners_digest() -> str:
    """Of this package's files, since another release may name or judge tests differently."""
    paths = sorted(Path(__file__).parent.rglob("*.*"))
    return digest(b"".join(path.read_bytes() for path in paths if path.suffix in (".py", ".cjs")))


def language_of_file(path: str) -> Language:
    return next((each for each in languages() if each.source.search(path)), _UNKNOWN)


def language_of(base: Tree, profile: Profile) -> Language:
    """The language whose toolchain and dependencies the project's runs need."""
    runner = _chosen(base, profile) or _shown(base) or next(iter(RUNNERS))
    language = language_of_runner(runner)
    if language.source is not NEVER:
        return language

    # The runner serves any language, so the command or the manifests must tell.
    for each in languages():
        if each.command.search(profile.tests.command or ""):
            return each
    declared = [each for each in languages() if base.keys() & each.manifests]
    return max(declared, key=lambda each: _weight(base, each), default=language)


def detect(base: Tree, profile: Profile) -> str:
    """The runner's name: the profile's, else the one that the base shows."""
    if runner := _chosen(base, profile) or _shown(base):
        return runner
    raise Refusal("no_runner", _why_no_runner(base, profile))


def _why_no_runner(base: Tree, profile: Profile) -> str:
    """What was found instead, and the line that would work."""
    if profile.tests.command:
        found, command = "No runner is known to be started by that command.", profile.tests.command
    else:
        own = (each.test_script(base) for each in languages())
        lines = (line.strip() for line in job_that_tests(base, _TESTS) if _TESTS.search(line))
        command = one_line(next(filter(None, (*own, *lines)), ""), 200)
        found = f"The base shows no tests for any runner ({', '.join(RUNNERS)})."
        found += f" It seems to run them with `{command}`." if command else ""

    manifests = [name for each in languages() for name in each.manifests]
    if folder := _folder_that_declares(base, manifests):
        root = posixpath.normpath(f"{profile.root}/{folder}")
        return (
            f"{found} There is a project in {folder}: pass `--root {root}`, or set `root: {root}`."
        )
    tap, junit = (_as_one_command(f"{command or 'COMMAND'}{x}") for x in ("", " OPTION {report}"))
    return (
        f"{found} If that prints TAP, put `tests: {{runner: tap, command: {tap}}}` in "
        f"{PROFILE_FILE}. If an option has it write JUnit XML, put `tests: {{command: {junit}}}`. "
        "The flags --runner and --command do the same."
    )


def _as_one_command(script: str) -> str:
    return json.dumps(
        shlex.join(["sh", "-c", script]) if re.search(r"[&|;<>$]", script) else script
    )


def _folder_that_declares(base: Tree, manifests: Sequence[str]) -> str | None:
    """The outermost that has a manifest, unless the root has one."""
    folders = {posixpath.dirname(path) for path in base if posixpath.basename(path) in manifests}
    return (
        min(folders, key=lambda folder: (bool(folder), folder.count("/"), folder), default=None)
        or None
    )


def runner_for(base: Tree, profile: Profile) -> Runner:
    return runner_class(detect(base, profile))(base, profile)


def run_suite(
    environment: TestEnvironment, tree: Tree, profile: Profile, select: Sequence[str] = ()
) -> SuiteRun:
    """The owner's suite, or only the paths and test ids in `select`."""
    return runner_for(tree, profile).run(environment, tree, select=checked_places(select))


def checked_places(places: Sequence[str]) -> Sequence[str]:
    for item in places:
        if item.startswith(("-", "@", "/")) or "\0" in item:  # a caller may not pass options
            raise BadInput(f"{item!r} is neither a path in the project nor the id of a test.")
    return places


def setup_advice(base: Tree, profile: Profile) -> str | None:
    """For a suite that does not run: what the base suggests that the profile lacks."""
    base, tests = own_part(base), profile.tests
    if nearest := _folder_that_declares(base, language_of(base, profile).manifests):
        root = posixpath.normpath(f"{profile.root}/{nearest}")
        return f"Only a folder declares dependencies. If it is the service, set `root: {root}`."

    sample = min(filter(_SAMPLE_SETTINGS.fullmatch, base), default=None)
    if sample and not (tests.env or tests.setup):
        return (
            f"A run has none of the variables in {sample}. Give those that it needs under "
            f"`tests.env`, or set `tests.setup: cp {sample} .env`."
        )
    return None


def _chosen(base: Tree, profile: Profile) -> str | None:
    tests = profile.tests
    if tests.runner or not tests.command:
        return tests.runner
    started = (name for name in reversed(RUNNERS) if runner_class(name).is_started_by(tests, base))
    return next(started, None)


def _shown(base: Tree) -> str | None:
    evidence = {name: runner_class(name).evidence_in(base) for name in RUNNERS}
    best = (
        max(reversed(runners_in(folder)), key=evidence.__getitem__)
        for folder in dict.fromkeys(map(folder_of, RUNNERS))
    )
    found = [name for name in best if evidence[name]]
    return max(found, key=lambda name: _weight(base, language_of_runner(name)), default=None)


def _weight(base: Tree, language: Language) -> tuple[bool, int, bool]:
    """Of several languages, the one with a manifest at the root wins, then that with most tests."""
    tests = [
        path
        for path in filter(language.test_file.search, base)
        if not any(each.installed_file.search(path) for each in languages())
    ]
    is_declared = bool(base.keys() & language.manifests)
    return is_declared and bool(tests), len(tests), is_declared
