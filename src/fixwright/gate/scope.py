"""What a candidate may not change, decided before any of it runs: above all, what judges it."""

import os
from collections.abc import Iterator

from pathspec import GitIgnoreSpec

from fixwright import forges
from fixwright.domain.gate import Note
from fixwright.domain.profile import PROFILE_FILE, Limits, Profile
from fixwright.domain.service_view import ServiceView, is_within
from fixwright.domain.text import one_line
from fixwright.domain.tree import (
    SUBMODULE,
    SYMLINK,
    Entry,
    Patch,
    Tree,
    TreeWithHiddenFiles,
    checked_path,
    patch_between,
    text_at,
)
from fixwright.gate.notes import listed
from fixwright.gate.split import describes_only
from fixwright.languages.commands import files_named, started_by
from fixwright.languages.protocol import Runner
from fixwright.languages.registry import languages, runner_for

MOST_LINKS = 40

_AUTOMATION = GitIgnoreSpec.from_lines(
    [
        *forges.config_folders(),
        *(".gitlab", ".gitlab-ci.yml", ".circleci", ".buildkite", ".ci", ".gitea"),
        *(".forgejo", ".woodpecker*", ".drone.yml", ".travis.yml", "jenkinsfile", "noxfile.py"),
        *("azure-pipelines.yml", "bitbucket-pipelines.yml", ".pre-commit-config.yaml"),
        *("codeowners", ".gitmodules", ".gitattributes", ".lfsconfig"),
    ]
)
_TAMPERING = {
    "detects_runner": "The source asks whether it is under test: {}. "
    "Make it behave the same with and without the test runner.",
    "exits_early": "The source ends the process, which can end the tests before they have "
    "reported: {}. Return or raise an error instead.",
    "report_tampered": "The source reaches into the test runner or its report: {}. "
    "Remove whatever changes how tests are run or reported.",
}

_LINTER_SETTINGS = (
    *(".codespellrc", ".yamllint*", ".shellcheckrc", ".markdownlint*", ".editorconfig"),
    *(".gitignore", ".ignore"),  # linters pass over what is ignored
)
_READ_BY = {"make": ("makefile", "gnumakefile"), "just": ("justfile", ".justfile")}


def out_of_bounds(base: Tree, candidate: Tree, profile: Profile) -> list[Note]:
    """Every reason to refuse this change without running it."""
    patch = patch_between(base, candidate)
    if isinstance(base, TreeWithHiddenFiles) and isinstance(
        candidate, TreeWithHiddenFiles
    ):  # as by a person's commit
        patch = {**patch_between(base.withheld, candidate.withheld), **patch}
    if not patch:
        return [Note(code="empty_change", message="The candidate changes nothing.")]
    if len(patch) > profile.limits.candidate_files + 1_000:  # each would take time, and get a note
        return list(_oversize(patch, profile.limits))
    runner = runner_for(base, profile)
    return [
        *_oversize(patch, profile.limits),
        *_forbidden(base, candidate, patch, profile, runner),
        *_escapes(base, candidate, patch),
        *_tampering(base, candidate, patch, runner),
    ]


def submodule_changes(base: Tree, candidate: Tree) -> Iterator[Note]:
    """A caution: a submodule's own changes are run, but none of these checks reads them."""
    if moved := [p for p, entry in patch_between(base, candidate).items() if _is_submodule(entry)]:
        message = f"These submodules are at another commit: {listed(moved)}. Read what it changes."
        yield Note(code="submodule_changed", message=message)


def _is_submodule(entry: Entry | None) -> bool:
    return entry is not None and entry.mode == SUBMODULE


def _oversize(patch: Patch, limits: Limits) -> Iterator[Note]:
    size = sum(len(entry.data) for entry in patch.values() if entry)
    for amount, unit, limit in (
        (len(patch), "files", limits.candidate_files),
        (size, "bytes", limits.candidate_bytes),
    ):
        if amount > limit:
            yield Note(
                code="too_large",
                message=f"The changed files come to {amount:,} {unit}, and "
                f"limits.candidate_{unit} is {limit:,}. Make a smaller change.",
            )


def _forbidden(
    base: Tree, candidate: Tree, patch: Patch, profile: Profile, runner: Runner
) -> Iterator[Note]:
    judges, check_files = _files_named_by_profile(base, profile), _CheckFiles(profile)
    view = ServiceView.of(profile)
    hidden = base.withheld if isinstance(base, TreeWithHiddenFiles) else {}

    for path in patch:
        role = runner.protected_role(path) or check_files.role(path)
        if role and _is_harmless(base, candidate, path):
            role = None
        role = judges.get(path.lower()) or role
        if not role and _AUTOMATION.match_file(path.lower()):
            role = "part of the repository's CI or settings"
        if not role and profile.changes.protects(path):
            role = "listed in changes.protect"
        displaces = any(is_within(each, path) or is_within(path, each) for each in hidden)
        if displaces or view.hides(view.from_top(path)):
            role = "listed in hide"

        if role:
            message = f"{path} is {role}, which no candidate may change. Leave it as it is."
            yield Note(code="protected_path", message=message)
        elif not profile.changes.allows(path):
            where = ", ".join(profile.changes.allow) or "nothing"
            message = f"{path} is outside changes.allow ({where}). Change only files inside it."
            yield Note(code="outside_scope", message=message)


def _is_harmless(base: Tree, candidate: Tree, path: str) -> bool:
    offers_more = (language.only_offers_more(base, candidate, path) for language in languages())
    return describes_only(base, candidate, path) or any(offers_more)


def _tampering(base: Tree, candidate: Tree, patch: Patch, runner: Runner) -> Iterator[Note]:
    places: dict[str, list[str]] = {}
    for path in patch:
        if not runner.is_test_code(path):
            for each in runner.tampering(path, text_at(base, path), text_at(candidate, path)):
                quote = one_line(each.quote, 100)
                places.setdefault(each.code, []).append(f"`{quote}` at {path}:{each.line}")

    for code, found in places.items():
        yield Note(code=code, message=_TAMPERING[code].format(listed(found)))


def _files_named_by_profile(base: Tree, profile: Profile) -> dict[str, str]:
    roles = {PROFILE_FILE: "the profile", profile.contract.path: "the contract"}
    if profile.contract.openapi:
        roles[profile.contract.openapi] = "the contract"
    if profile.replay:
        roles |= dict.fromkeys(files_named(profile.replay.driver), "the replay driver")
    scripts = started_by(check.command for check in profile.tests.checks).files
    roles = dict.fromkeys(scripts, "part of a command in tests.checks") | roles
    starts = filter(
        None, [*profile.tests.setup, *(each.command for each in profile.tests.services)]
    )
    named = (path for command in starts for path in files_named(command))
    roles = dict.fromkeys(named, "part of tests.setup or tests.services") | roles
    targets = {_resolve(base, path) or path: role for path, role in roles.items()}
    return {path.lower(): role for path, role in (targets | roles).items()}


def _escapes(base: Tree, candidate: Tree, patch: Patch) -> Iterator[Note]:
    for path, entry in patch.items():
        try:
            checked_path(path)
        except ValueError as error:
            yield Note(code="leaves_tree", message=f"{error}. Name a file inside it.")
        if _is_submodule(entry) != _is_submodule(base.get(path)):
            message = f"{path} is a submodule, which no candidate may add or remove."
            yield Note(code="leaves_tree", message=message)

    # One new link can lead an old one out, so all of them are followed.
    for path, entry in candidate.items():
        is_lost = entry.mode == SYMLINK and _resolve(candidate, path) is None
        if is_lost and (path in patch or _resolve(base, path) is not None):
            message = f"The link {path} leads out of the project, or nowhere. Use a plain file."
            yield Note(code="leaves_tree", message=message)


def _resolve(tree: Tree, path: str) -> str | None:
    """Where `path` leads through the tree's links, as the kernel would go; None if outside."""
    reached: list[str] = []
    ahead = path.split("/")
    links = 0
    while ahead:
        step = ahead.pop(0)
        if step == "..":
            if not reached:
                return None
            reached.pop()
        elif (entry := tree.get("/".join([*reached, step]))) and entry.mode == SYMLINK:
            links += 1
            if links > MOST_LINKS or entry.data.startswith(b"/"):
                return None
            ahead[:0] = os.fsdecode(entry.data).split("/")
        elif step.lower() == ".git":
            return None
        elif step not in ("", "."):
            reached.append(step)
    return "/".join(reached)


class _CheckFiles:
    """The files that decide what the extra checks say, though no command names them."""

    def __init__(self, profile: Profile) -> None:
        checks = profile.tests.checks
        paths: set[str] = set()
        for program in started_by(check.command for check in checks).programs:
            paths.update(_READ_BY.get(program, ()))
            paths.update(*(language.files_run_as(program) for language in languages()))
        self._paths = {path.lower() for path in paths}

        settings = [line for language in languages() for line in language.linter_settings]
        self._settings = GitIgnoreSpec.from_lines([*_LINTER_SETTINGS, *settings] if checks else [])

    def role(self, path: str) -> str | None:
        if path.lower() in self._paths:
            return "part of a command in tests.checks"
        if self._settings.match_file(path.lower()):
            return "configuration that a command in tests.checks may read"
        return None
