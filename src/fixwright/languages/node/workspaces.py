"""A workspace whose packages each have a `test` script. Each is run in turn, in its own folder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from fixwright.domain.profile import Profile
from fixwright.domain.tree import Tree
from fixwright.languages.calls import CallProbe
from fixwright.languages.crashes import CrashProbe
from fixwright.languages.node.language import LANGUAGE
from fixwright.languages.node.package_json import is_script, runner_call, workspace_folders
from fixwright.languages.protocol import Runner, RunnerMatch, RunRequest, Tampering
from fixwright.languages.registry import runner_class
from fixwright.languages.suite import SuiteRun, is_under, joined
from fixwright.sandbox.environment import Run, TestEnvironment, Wrapper

_IN_FOLDER = 'cd "./$0" && PATH=$PWD/node_modules/.bin:$PATH && exec "$@"'


class Workspaces(Runner):
    def __init__(self, base: Tree, profile: Profile) -> None:
        super().__init__(base, profile)
        tests = profile.tests.model_copy(update={"select": [], "command": None})
        inner = profile.model_copy(update={"tests": tests})
        self._members = {
            folder: runner_class(name)(_inside(base, folder), inner)
            for folder, name in _runners(base).items()
        }

    @classmethod
    def evidence_in(cls, base: Tree) -> RunnerMatch:
        return RunnerMatch.CALLED if _runners(base) and not runner_call(base) else RunnerMatch.NONE

    def unrun_packages(self) -> Sequence[str]:
        others = (folder for folder in workspace_folders(self._base) if folder not in self._members)
        packages = {folder: _inside(self._base, folder) for folder in others}
        return [
            folder
            for folder, files in packages.items()
            if LANGUAGE.test_script(files) and any(map(LANGUAGE.test_file.search, files))
        ]

    def _member_for(self, path: str) -> tuple[Runner | None, str]:
        """The runner of the innermost package that holds it, and its path from there."""
        folder = max((f for f in self._members if path.startswith(f"{f}/")), key=len, default="")
        return self._members.get(folder), path.removeprefix(f"{folder}/")

    def holds_tests(self, path: str) -> bool:
        member, inner = self._member_for(path)
        return member is not None and member.holds_tests(inner)

    def supports_tests(self, path: str) -> bool:
        member, inner = self._member_for(path)
        return member.supports_tests(inner) if member else bool(LANGUAGE.test_file.search(path))

    def protected_role(self, path: str) -> str | None:
        member, inner = self._member_for(path)
        return LANGUAGE.protected_role(path) or (member.protected_role(inner) if member else None)

    def tampering(self, path: str, old: str, new: str) -> Sequence[Tampering]:
        return LANGUAGE.tampering(path, old, new) if is_script(path) else ()

    def probe_for(self, path: str) -> CrashProbe | None:
        member = self._member_for(path)[0] or next(iter(self._members.values()), None)
        return member.probe_for(path) if member else None

    def call_probe_for(self, path: str) -> CallProbe | None:
        member = self._member_for(path)[0] or next(iter(self._members.values()), None)
        return member.call_probe_for(path) if member else None

    def _run(self, environment: TestEnvironment, tree: Tree, request: RunRequest) -> SuiteRun:
        runs = []
        for folder, member in self._members.items():
            select = _from(folder, request.select or self._profile.tests.select or None)
            only = _from(folder, request.only)
            if [] not in (select, only):
                there, files = _InFolder(environment, tree, folder), _inside(tree, folder)
                run = member.run(there, files, select=select or (), only=only, plant=request.plant)
                runs.append(_named_from_the_top(run, folder))
        return joined(runs)


@dataclass
class _InFolder(Wrapper):
    """Takes the files of one package, and runs them within the whole workspace."""

    whole: Tree
    folder: str

    def run(self, tree: Tree, command: Sequence[str], **options: Any) -> Run:
        files = {**self.whole, **{f"{self.folder}/{path}": tree[path] for path in tree}}
        command = ["/bin/sh", "-c", _IN_FOLDER, self.folder, *command]
        return self.environment.run(files, command, **options)


def _runners(base: Tree) -> dict[str, str]:
    calls = {folder: runner_call(_inside(base, folder)) for folder in workspace_folders(base)}
    return {folder: call.runner for folder, call in calls.items() if call}


def _inside(tree: Tree, folder: str) -> Tree:
    return {p.removeprefix(f"{folder}/"): tree[p] for p in tree if p.startswith(f"{folder}/")}


def _from(folder: str, places: Sequence[str] | None) -> list[str] | None:
    """Those that concern the package, as it names them. None for all of it."""
    if places is None or any(is_under(folder, place) for place in places):
        return None
    bare = (place.removeprefix("./") for place in places)
    return [place.removeprefix(f"{folder}/") for place in bare if is_under(place, folder)]


def _named_from_the_top(run: SuiteRun, folder: str) -> SuiteRun:
    results = (r.model_copy(update={"id": f"{folder}/{r.id}"}) for r in run.results.values())
    ending = run.cut_short and f"in {folder}, {run.cut_short}"
    return replace(run, results={each.id: each for each in results}, cut_short=ending)
