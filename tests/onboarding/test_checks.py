"""`init` and `triage` on a service with an OpenAPI file and stored data."""

import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from fixwright.cli.app import app
from fixwright.domain.profile.file import load_profile
from fixwright.git import git
from tests.support.notes import ALL, CHECKS, ONE, OPENAPI, Notes

PROFILE = Path("fixwright.yaml")


@pytest.fixture(autouse=True)
def _repository(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    git(tmp_path, "init", "--quiet")
    Path("docs").mkdir()
    Path("docs/api.yml").write_text(yaml.safe_dump(OPENAPI))
    Path("package.json").write_text('{"dependencies": {"swagger": "0.7.5"}}')
    Path("README.md").write_text("Notes.")
    Path("app.py").write_text("ROUTE = '/users/notes/star'\ndone = made = stars = starred = 0\n")
    git(tmp_path, "add", "app.py")


def sample(count=600, **conditions):
    lines = (each.model_dump_json() for each in Notes(**conditions).traffic(count))
    Path("seen.jsonl").write_text("\n".join(lines))
    return "seen.jsonl"


def run(*arguments):
    return CliRunner().invoke(app, arguments)


def test_init_finds_the_file_and_shows_what_it_would_flag():
    done = run("init", "--sample", sample(defect="untyped"))

    profile = load_profile(PROFILE)
    assert (profile.contract.files, profile.checks) == (["docs/api.yml"], [])
    assert "OpenAPI note.text: type" in done.stdout
    assert "#   - name: notes-read-back\n" in PROFILE.read_text()


def test_nothing_private_is_written_into_the_profile():
    lines = []
    for seen in Notes().traffic(300):
        seen.request["path"] = f"/users/marisol{seen.request['path']}"
        if "note" in seen.result.get("body", {}):
            seen.result["body"]["note"] = {
                **seen.result["body"]["note"],
                "quintanilla": seen.caller < "caller-4",
            }
        operation = seen.operation.replace(" /", " /users/marisol/")
        lines.append(seen.model_copy(update={"operation": operation}).model_dump_json())
    Path("seen.jsonl").write_text("\n".join(lines))

    run("init", "--sample", "seen.jsonl", "--accept-rules")

    text = PROFILE.read_text()
    assert ("notes-read-back" in text, "marisol" in text, "quintanilla" in text) == (
        True,
        False,
        False,
    )


def test_a_workspace_that_serves_with_express_is_offered_the_middleware():
    Path("apps/api").mkdir(parents=True)
    Path("apps/api/package.json").write_text('{"dependencies": {"express": "5"}}')
    Path("apps/api/index.js").touch()

    assert "middleware --language node" in run("init").stdout


def test_accepted_checks_catch_a_later_defect_with_no_model():
    run("init", "--sample", sample(), "--accept-rules")
    clean = run("triage", sample(seed=1), "--json")
    wrong = run("triage", sample(seed=1, defect="listed"), "--json")

    assert (clean.exit_code, json.loads(clean.stdout)["uncovered"]) == (0, 0)
    report = json.loads(wrong.stdout)
    [group] = report["groups"]
    assert (wrong.exit_code, group["operation"]) == (1, ALL)
    assert (group["rules"], group["count"]) == (["notes-deleted-are-gone"], report["violating"])
    assert report["total"] == len(Path("seen.jsonl").read_text().splitlines())


@pytest.mark.parametrize(
    "contract", ["", "contract: {path: README.md}\n", "contract:\n  path: README.md\n"]
)
def test_they_are_added_to_a_profile_once(contract):
    PROFILE.write_text(f"version: 1\nservice: notes  # ours\n{contract}")

    for _ in range(2):
        assert run("init", "--force", "--sample", sample(300), "--accept-rules").exit_code == 0

    profile = load_profile(PROFILE)
    assert (profile.contract.openapi, len(profile.checks)) == ("docs/api.yml", 4)
    assert "# ours" in PROFILE.read_text()


@pytest.mark.parametrize(
    "slip", [{"id": "ID"}, {"fields": ["txet"]}, {"shown": {ALL: "result.body.*"}}]
)
def test_a_check_that_cannot_fail_is_named(slip):
    PROFILE.write_text(
        yaml.safe_dump({"version": 1, "service": "notes", "checks": [CHECKS[0].plain() | slip]})
    )

    done = run("triage", sample(150))

    assert (done.exit_code, 'Check "read_back" cannot fail' in done.stdout) == (3, True)


def test_a_file_that_is_out_of_date_is_no_violation():
    Path("docs/api.yml").write_text(yaml.safe_dump(OPENAPI).replace("integer", "string"))
    PROFILE.write_text("version: 1\nservice: notes\ncontract: {openapi: docs/api.yml}\n")

    done, few = run("triage", sample(200)), run("triage", sample(12))

    assert (done.exit_code, done.stdout.count(f"out of date for {ONE}:")) == (0, 1)
    assert (few.exit_code, "too few to tell" in few.stdout) == (3, True)


@pytest.mark.parametrize(
    "target", ["../../outside.yml", "link.yml", "../.env", "http://127.0.0.1:9/a"]
)
def test_a_reference_out_of_the_repository_is_refused(target, tmp_path):
    for file in (tmp_path.parent / "outside.yml", tmp_path / ".env"):
        file.write_text("type: object\n")
    Path("docs/link.yml").symlink_to(tmp_path.parent / "outside.yml")
    document = json.loads(
        json.dumps(OPENAPI).replace('{"type": "integer"}', json.dumps({"$ref": target}))
    )
    Path("docs/api.yml").write_text(yaml.safe_dump(document))

    drafted = run("init", "--json")
    PROFILE.write_text("version: 1\nservice: notes\ncontract: {openapi: docs/api.yml}\n")
    done = run("triage", sample(5))

    assert "cannot be used" in "".join(json.loads(drafted.stdout)["notes"])
    assert (done.exit_code, "docs/api.yml" in done.stderr) == (2, True)
