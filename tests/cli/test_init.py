import json

import pytest
from typer.testing import CliRunner

from fixwright.adapters.git import git
from fixwright.adapters.profile_file import load_profile
from fixwright.cli.app import app


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "repository").mkdir()
    git(tmp_path / "repository", "init", "--quiet")
    return tmp_path / "repository"


def init(*arguments):
    return CliRunner().invoke(app, ["init", *map(str, arguments)])


def test_the_draft_describes_a_service_in_a_subfolder(repository):
    folder = repository / "apps/My Shop 🛒"
    for name in ("shop/app.py", "main.py", "venv/x.py", "docs/conf.py", "docs/API.md", "README.md"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()

    done = init(folder, "--json")
    profile = load_profile(folder / "fixwright.yaml")

    assert (done.exit_code, json.loads(done.stdout)["profile"]["service"]) == (0, "my-shop")
    assert (profile.repository, profile.root) == (str(repository), "apps/My Shop 🛒")
    assert profile.contract.path == "docs/API.md"
    assert profile.changes.allow == ["/*.py", "shop/**", "tests/**"]


def test_the_drafts_comments_are_a_valid_profile_once_uncommented(repository):
    init(repository)
    path = repository / "fixwright.yaml"
    text = path.read_text()
    for start in ("evidence:", "rules:", "replay:", "  "):
        text = text.replace(f"\n# {start}", f"\n{start}")
    path.write_text(text)

    profile = load_profile(path)
    assert (profile.evidence.private, len(profile.rules)) == (["request.email"], 1)
    assert profile.replay.command == "python checks/replay.py"


def test_a_profile_is_replaced_only_by_force(repository):
    path = repository / "fixwright.yaml"
    path.write_text("mine")

    assert (init(repository).exit_code, path.read_text()) == (2, "mine")
    assert (init(repository, "--force").exit_code, load_profile(path).service) == (0, "repository")


@pytest.mark.parametrize("folder", ["..", "absent", ".git"])
def test_a_folder_outside_a_work_tree_is_bad_input(repository, folder):
    done = init(repository / folder)

    assert done.exit_code == 2
    assert "not a folder of a git repository" in done.stderr
