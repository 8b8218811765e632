"""The script of `action/gitlab.yml`, run with the variables that GitLab sets. Two of its lines are
replaced: `install` has the Action's test, and `sandbox` changes the system."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.checkouts import Host
from tests.support.garage import DEFECT, FILES, FIX, REGRESSION, Garage
from tests.support.parts import require
from tests.support.projects import files_in

TOP = Path(__file__).parents[2]
HEADER, BODY = yaml.safe_load_all((TOP / "action/gitlab.yml").read_text())
INPUTS, JOB = HEADER["spec"]["inputs"], BODY["fixwright-verify"]
(SCRIPT,) = JOB["script"]
TOKEN = "a-job-token"
SOURCE = {"garage/fees.py": FILES["garage/fees.py"].replace(DEFECT, FIX)}
AS_SHELL = "$(touch${IFS}made)"

INSTALLED = f'ln -s "{sys.prefix}" fixwright/venv'
RECORDER = """#!/bin/sh
[ "$1" = verify ] || exit 0
git -C "$2" rev-parse refs/change/base refs/change/head >"$SEEN/commits"
printf '%s\\n' "$@" >"$SEEN/arguments"
env >"$SEEN/environment"
cat "$GIT_CONFIG_GLOBAL" "$2/config" >"$SEEN/config"
printf '\\033[0Ksection_start:1:a[collapsed=true]\\r\\033[0K' >&2
echo '{"verdict": "inconclusive", "case_id": "c"}'
"""
"""In place of `fixwright`, where only what it is given matters."""


class Pipeline:
    """A merge request to a private project. The private copy of fixwright is beside it."""

    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache
        self.origin, self.host = Garage(folder, cache), Host(folder)
        self.host.private = {"acme/garage", "acme/fixwright"}
        self.host.token = f"gitlab-ci-token:{TOKEN}"
        self.workspace, self.temp, self.seen = (folder / name for name in ("build", "tmp", "seen"))
        self.results = self.workspace / JOB["artifacts"]["paths"][0]
        for each in (self.results, self.temp, self.seen):
            each.mkdir(parents=True)
        (self.results / "left.md").write_text("An earlier job's.\n")
        (self.workspace / ".env").write_text("FIXWRIGHT_WORKERS=hijacked\n")

    def propose(self, files):
        origin, git = self.origin, self.origin.git
        self.fork = origin.commit({"NOTES.md": "Before the fork.\n"})
        git("switch", "--quiet", "--orphan", "judge")
        self.judge = origin.commit({"action/run.sh": (TOP / "action/run.sh").read_text()})
        git("switch", "--quiet", "--detach", "main")
        self.head = origin.commit(files)
        git("update-ref", "refs/merge-requests/1/head", self.head)
        git("switch", "--quiet", "main")
        self.target = origin.commit({"LATER.md": "After the fork.\n"})
        parents = "-p", self.target, "-p", self.head
        self.merged = git("commit-tree", "-m", "Merge", *parents, "HEAD^{tree}").strip()
        git("update-ref", "refs/merge-requests/1/merge", self.merged)
        for name in self.host.private:
            served = self.folder / f"{name}.git"
            git("clone", "--quiet", "--mirror", origin.repository, served)
            git("-C", served, "config", "uploadpack.allowFilter", "true")

    def run(self, install, inputs=(), **predefined):
        url = self.host.url
        given = {name: each.get("default") for name, each in INPUTS.items()}
        given |= {"source": f"{url}/acme/fixwright.git", "commit": self.judge, **dict(inputs)}
        variables = {
            **os.environ,
            "GITLAB_CI": "true",
            "CI_SERVER_URL": url,
            "CI_PROJECT_URL": f"{url}/acme/garage",
            "CI_PROJECT_DIR": str(self.workspace),
            "CI_JOB_TOKEN": TOKEN,
            "CI_REGISTRY_PASSWORD": TOKEN,
            "CI_REPOSITORY_URL": url.replace("//", f"//{self.host.token}@") + "/acme/garage.git",
            "CI_COMMIT_SHA": self.head,
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.fork,
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": "",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": AS_SHELL,
            "CI_MERGE_REQUEST_TITLE": AS_SHELL,
            "TMPDIR": str(self.temp),
            "SEEN": str(self.seen),
            "FIXWRIGHT_CACHE_DIR": str(self.cache),
            **predefined,
        }
        for name, entry in JOB["variables"].items():
            text = entry["value"] if isinstance(entry, dict) else entry
            variables[name] = re.sub(r"\$\[\[ inputs\.(\S+) ]]", lambda it: given[it[1]], text)
        script, count = re.subn(r"bash \S+ install\n.* sandbox", lambda _: install, SCRIPT)
        assert count == 1
        return subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=self.workspace,
            env=variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run_recorded(self, inputs=(), **predefined):
        programs = self.folder / "recorder/bin"
        programs.mkdir(parents=True)
        (programs / "python").symlink_to(sys.executable)
        (programs / "fixwright").write_text(RECORDER)
        (programs / "fixwright").chmod(0o755)
        return self.run(f'ln -s "{programs.parent}" fixwright/venv', inputs, **predefined)


@pytest.fixture
def pipeline(tmp_path, cache):
    pipeline = Pipeline(tmp_path, cache)
    with pipeline.host.serving():
        yield pipeline


@pytest.mark.parametrize("is_merged_result", [False, True])
def test_the_head_is_judged_from_the_merge_base(pipeline, is_merged_result):
    pipeline.propose(SOURCE)
    merged_result = {
        "CI_COMMIT_SHA": pipeline.merged,
        "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": pipeline.head,
        "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": pipeline.target,
    }

    done = pipeline.run_recorded(**merged_result if is_merged_result else {})

    assert done.returncode == 1, done.stdout
    assert "fixwright: error: The change is inconclusive" in done.stdout
    assert (pipeline.seen / "commits").read_text().split() == [pipeline.fork, pipeline.head]


def test_verify_gets_no_token_and_text_stays_text(pipeline):
    pipeline.propose({**SOURCE, "action/run.sh": "touch made\n"})

    done = pipeline.run_recorded({"suite": f"{AS_SHELL}\ntests", "fail-on": "rejected"})

    assert done.returncode == 0, done.stdout
    arguments = (pipeline.seen / "arguments").read_text().splitlines()
    assert {f"--suite={AS_SHELL}", "--suite=tests"} <= set(arguments)
    assert not list(pipeline.folder.rglob("made"))
    assert TOKEN.encode() not in b"".join([done.stdout.encode(), *files_in(pipeline.seen).values()])
    assert "section_start" in done.stdout
    assert "\x1b" not in done.stdout
    assert not list(pipeline.temp.iterdir())
    assert not (pipeline.results / "left.md").exists()


def test_a_branchs_pipeline_fails_with_advice(pipeline):
    pipeline.propose(SOURCE)

    done = pipeline.run_recorded(CI_MERGE_REQUEST_DIFF_BASE_SHA="")

    assert done.returncode == 2
    assert "Run this in a merge request pipeline." in done.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("test", "status", "said"),
    [({"tests/test_voucher.py": REGRESSION}, 0, "fixwright: verified"), ({}, 1, "no_failing_test")],
)
def test_the_verdict_ends_the_job_and_is_among_its_artifacts(pipeline, test, status, said):
    require(shutil.which("bwrap"), "bubblewrap")
    pipeline.propose(SOURCE | test)

    done = pipeline.run(INSTALLED)

    assert done.returncode == status, done.stdout
    assert said in done.stdout
    assert said in (pipeline.results / "summary.md").read_text()
    assert any((pipeline.results / "evidence").iterdir())


def test_shellcheck_accepts_the_script_and_no_input_is_written_into_it():
    require(shutil.which("shellcheck"), "shellcheck")
    command = ["shellcheck", "--shell=bash", "-"]

    done = subprocess.run(command, input=f"set -e\n{SCRIPT}", capture_output=True, text=True)

    assert done.stdout + done.stderr == ""
    assert "$[[" not in SCRIPT


def test_the_documented_snippet_fits_the_inputs():
    page = (TOP / "docs/reference/gitlab.md").read_text()
    snippet = yaml.safe_load(re.search(r"```yaml\n(include:.*?)```", page, re.S)[1])

    required = {name for name, each in INPUTS.items() if "default" not in each}
    assert required <= snippet.pop("include")[0]["inputs"].keys() <= INPUTS.keys()
    assert snippet.keys() == BODY.keys()
