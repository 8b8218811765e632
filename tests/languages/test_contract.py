"""What every registered language and runner must do. A new one needs no edit here.

Each language's sample project is `tests/languages/FOLDER/sample.py`.
In it, `PROGRAM` must be installed, `TESTS` is the profile's `tests`, and `NEW_TEST` is appended to
`TEST`. `CONFIGURATION` is protected, `TAMPERING` gives `detects_runner`, and `SCRIPT` prints 9.
"""

import ast
import importlib
import json
import re
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
from pydantic import ValidationError

from fixwright.domain.profile import profile_schema
from fixwright.domain.runners import RUNNERS, folder_of
from fixwright.gate.scope import out_of_bounds
from fixwright.gate.split import split
from fixwright.languages.environment import image_for, toolchain_for
from fixwright.languages.protocol import Language, Runner, RunnerMatch
from fixwright.languages.registry import (
    detect,
    language_of,
    language_of_file,
    language_of_runner,
    runner_class,
    runner_for,
)
from tests.support.languages import codes, judged
from tests.support.parts import require
from tests.support.projects import changed, environment_for, profile_of, tree_of

PACKAGE = Path(str(files("fixwright")))
FOLDERS = list(dict.fromkeys(map(folder_of, RUNNERS)))


class Project:
    """A sample: `FILES` with a defect in `SOURCE`, which `FIX` corrects and `NEW_TEST` shows."""

    def __init__(self, folder):
        self.folder = folder
        self.sample = sample = importlib.import_module(f"tests.languages.{folder}.sample")
        self.base = tree_of(sample.FILES)
        self.profile = profile_of(tests=sample.TESTS)
        self.runner = runner_for(self.base, self.profile)
        self.language = language_of(self.base, self.profile)
        self.fixed = changed(self.base, {sample.SOURCE: sample.FIX})
        self.candidate = self.with_tests(self.base[sample.TEST].text + sample.NEW_TEST)

    def with_tests(self, text):
        return changed(self.fixed, {self.sample.TEST: text})

    def refusals(self, files):
        return codes(out_of_bounds(self.base, changed(self.candidate, files), self.profile))

    def environment(self, cache):
        require(shutil.which(self.sample.PROGRAM), self.sample.PROGRAM)
        return environment_for(self.base, self.profile, cache)


@pytest.fixture(params=FOLDERS)
def project(request):
    return Project(request.param)


@pytest.mark.parametrize("name", RUNNERS)
def test_a_registered_runner_loads_and_a_profile_may_name_it(name):
    tests = {"runner": name, "command": "check {report}" if name == "junit" else "check"}

    assert isinstance(runner_for({}, profile_of(tests=tests)), Runner)
    assert isinstance(language_of_runner(name), Language)
    assert runner_class(name).evidence_in({}) == RunnerMatch.NONE
    assert f'"{name}"' in json.dumps(profile_schema())


def test_a_profile_that_names_another_runner_is_told_which_there_are():
    with pytest.raises(ValidationError) as refusal:
        profile_of(tests={"runner": "nose"})

    assert all(repr(name) in str(refusal.value) for name in RUNNERS)


def test_a_project_is_recognised(project):
    runner = detect(project.base, project.profile)

    assert folder_of(runner) == project.folder
    assert project.language is language_of_runner(runner)
    assert language_of_file(project.sample.SOURCE).name == project.language.name
    assert image_for(project.base, project.profile, "container")


def test_a_fix_needs_no_other_environment_than_its_base(project):
    before, after = (
        json.dumps(toolchain_for(tree, project.profile, host_tools=False).cache_key())
        for tree in (project.base, project.candidate)
    )

    assert before == after


def test_a_change_is_split_into_source_and_tests(project):
    change = split(project.base, project.candidate, project.runner)

    assert change.source_files == [project.sample.SOURCE]
    assert change.test_files == [project.sample.TEST]
    assert not change.edits[project.sample.TEST].altered


def test_removing_a_test_is_altering_it(project):
    change = split(project.candidate, project.fixed, project.runner)

    assert change.edits[project.sample.TEST].altered


def test_a_helper_in_this_language_may_not_be_altered_under_any_runner(project):
    sample = project.sample
    helper = f"tests/fixtures/helper{Path(sample.SOURCE).suffix}"
    for other in map(Project, FOLDERS):
        base = changed(other.base, {helper: sample.FILES[sample.SOURCE]})

        change = split(base, changed(base, {helper: sample.FIX}), other.runner)

        assert change.edits[helper].altered, other.folder


def test_the_runners_configuration_is_protected(project):
    assert project.refusals({}) == []
    assert project.refusals({project.sample.CONFIGURATION: "changed"}) == ["protected_path"]


def test_source_that_tampers_with_the_run_is_refused(project):
    assert project.refusals(project.sample.TAMPERING) == ["detects_runner"]


def test_a_file_that_is_not_valid_source_raises_nothing(project):
    path, language, text = project.sample.SOURCE, project.language, "\ufeff)( \0 '"

    assert language.can_parse(path) != language.parses(path, text.encode())
    assert language.parses(path, project.base[path].data)
    assert not language.edited_tests(path, text, text).altered
    assert not [*language.handlers(path, text, ""), *language.compared_literals(text)]
    assert language.missing_name(text, frozenset()) is None


def test_an_agents_script_runs(project, cache):
    run = project.language.run_script(
        project.environment(cache), project.base, project.sample.SCRIPT, 60
    )

    assert run.stdout.strip() == "9", run.stderr


def test_a_fix_is_verified_and_no_log_shows_the_planted_test(project, cache):
    sample = project.sample
    files = {path: project.candidate[path].text for path in (sample.SOURCE, sample.TEST)}

    report = judged(project.base, files, cache, sample.PROGRAM, tests=sample.TESTS)

    assert (report.verdict, len(report.fail_to_pass)) == ("verified", 1), report.reasons
    assert report.fail_to_pass[0].startswith(f"{project.sample.TEST}::")


def imports_in(paths):
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_text()))]
    plain = {each.name for node in nodes if isinstance(node, ast.Import) for each in node.names}
    froms = (node for node in nodes if isinstance(node, ast.ImportFrom))
    return plain | {f"{node.module}.{each.name}" for node in froms for each in node.names}


@pytest.mark.parametrize("folder", FOLDERS)
def test_neither_the_gate_nor_shared_code_nor_another_language_imports_it(folder):
    paths = [*PACKAGE.glob("gate/**/*.py"), *PACKAGE.glob("languages/**/*.py")]
    outside = [path for path in paths if PACKAGE / "languages" / folder not in path.parents]
    prefix = f"fixwright.languages.{folder}."

    assert [name for name in imports_in(outside) if f"{name}.".startswith(prefix)] == []


def test_the_gate_parses_no_source_itself():
    imported = imports_in(PACKAGE.glob("gate/**/*.py"))

    assert [name for name in imported if re.search(r"^ast\b|tree_sitter|syntax_trees", name)] == []
